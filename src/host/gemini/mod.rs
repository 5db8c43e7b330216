//! The adapter for Gemini CLI.

mod prompt;
mod tools;
mod transcript;

use serde_json::{Map, Value, json};

use self::prompt::strip_hook_context;
use super::adapter::{Adapter, EnvLookup, PayloadDecoder, ReplyEncoder, Setup};
use super::capabilities::{EventSupport, define_event};
use super::layout::{HookCall, Layout};
use crate::engine::event::{Capabilities, Event};
use crate::engine::payload::Payload;
use crate::rules::events::EventName::*;
use crate::rules::events::ReplyKind::{Context, Deny, Warn};

pub static ADAPTER: Adapter = Adapter {
    events: &EVENTS,
    common_fields: "session_id transcript_path cwd hook_event_name timestamp",
    tools: &tools::TOOLS,
    pathless_tools: tools::PATHLESS_TOOLS,
    max_context_utf16_units: 10_000,
    capabilities: Capabilities { can_replace_input: true, ..Capabilities::NONE },
    payloads: &Gemini,
    replies: &Gemini,
    transcripts: &transcript::GeminiTranscriptParser,
    setup: &Gemini,
};

// `Ask` is omitted although Gemini CLI supports it, because `ask` hangs a headless session, and a hook cannot detect a
// headless session.
/// The events that the host sends, each with the replies that the host acts on and the event-specific payload fields.
#[rustfmt::skip]
static EVENTS: [EventSupport; 8] = [
    define_event(PreToolUse, &[Deny, Warn], "tool_name host_tool_name tool_input mcp_context original_request_name").with_native_name("BeforeTool"),
    define_event(PostToolUse, &[Deny, Context, Warn], "tool_name host_tool_name tool_input mcp_context original_request_name tool_response")
        .with_native_name("AfterTool"),
    define_event(UserPromptSubmit, &[Deny, Context, Warn], "prompt").with_native_name("BeforeAgent"),
    define_event(Stop, &[Deny, Warn], "prompt prompt_response stop_hook_active last_assistant_message").with_native_name("AfterAgent"),
    define_event(SessionStart, &[Context, Warn], "source"),
    define_event(SessionEnd, &[], "reason"),
    define_event(Notification, &[], "message notification_type details"),
    define_event(PreCompact, &[], "trigger").with_native_name("PreCompress")
        .with_caveat("Gemini CLI sends PreCompact before every model request, whether it compacts or not"),
];

struct Gemini;

impl PayloadDecoder for Gemini {
    fn matches_payload(&self, payload: &Payload) -> bool {
        let name = payload.get_string("hook_event_name").unwrap_or_default();
        ADAPTER.find_support_by_native_name(&name).is_some_and(|support| support.native_name.is_some())
            || payload.get_string("transcript_path").is_some_and(|path| path.contains("/chats/session-"))
    }

    fn is_in_environment(&self, get_env: EnvLookup) -> bool {
        get_env("GEMINI_SESSION_ID").is_some()
    }

    fn get_shell_marker_variable(&self) -> &'static str {
        "GEMINI_CLI"
    }

    /// `native_name` is `mcp_SERVER_TOOL`, truncated to 63 bytes, so the server and tool names in `payload` take
    /// precedence.
    fn get_mcp_name(&self, native_name: &str, payload: &Payload) -> Option<String> {
        let suffix = native_name.strip_prefix("mcp_").filter(|suffix| !suffix.starts_with('_'))?;
        let payload_names =
            payload.get_string("mcp_context.server_name").zip(payload.get_string("mcp_context.tool_name"));
        let (server, tool) =
            payload_names.or_else(|| suffix.split_once('_').map(|(server, tool)| (server.into(), tool.into())))?;
        Some(format!("mcp__{server}__{tool}").replace(|c: char| !c.is_ascii_alphanumeric() && c != '-', "_"))
    }

    fn add_common_fields(&self, payload: &mut Payload) {
        if let Some(prompt) = payload.get_string("prompt").filter(|prompt| prompt.contains("<hook_context>")) {
            payload.set_string("prompt", &strip_hook_context(&prompt));
        }
        if let Some(response) = payload.get_field("prompt_response").decode_string().map(String::from) {
            payload.set_string("last_assistant_message", &response);
        }
        if payload.get_field("notification_type").matches_string("ToolPermission") {
            payload.set_string("notification_type", "permission_prompt");
        }
    }

    fn get_initial_directory(&self, _payload: &Payload, get_env: EnvLookup) -> Option<String> {
        get_env("GEMINI_PROJECT_DIR")
    }

    fn get_session_variables(&self) -> &'static [&'static str] {
        &[
            "GEMINI_SESSION_ID",
            "GEMINI_PROJECT_DIR",
            "GEMINI_CWD",
            "GEMINI_PLANS_DIR",
            "GEMINI_CLI_NO_RELAUNCH",
            "GEMINI_CLI_TRUST_WORKSPACE",
        ]
    }

    fn is_interactive(&self, _get_env: EnvLookup, _read_first_transcript_line: &dyn Fn() -> Vec<u8>) -> bool {
        true
    }

    fn get_caveat(&self, condition: &str) -> Option<&'static str> {
        (condition == "interactive").then_some(
            "Gemini CLI does not report whether a session is headless, so every session counts as interactive",
        )
    }
}

impl ReplyEncoder for Gemini {
    fn write_replacement_input(&self, _event: &Event, input: Value, json: &mut Value) {
        json["hookSpecificOutput"] = json!({"hookEventName": "BeforeTool", "tool_input": input});
    }
}

impl Setup for Gemini {
    fn get_layout(&self) -> &'static Layout {
        &Layout {
            user_directory: ".gemini",
            project_directory: ".gemini",
            parent_variable: Some(("GEMINI_CLI_HOME", ".gemini")),
            user_file: "settings.json",
            allows_comments: true,
            managed_files: &["/etc/gemini-cli/settings.json", "/Library/Application Support/GeminiCli/settings.json"],
            project_files: &["settings.json"],
            post_install_note: "User hooks need no approval. Gemini CLI runs a project's hooks once you trust its directory.",
            ..Layout::DEFAULT
        }
    }

    fn find_disabling_setting(&self, settings: &Map<String, Value>) -> Option<&'static str> {
        let config = settings.get("hooksConfig")?;
        // Gemini CLI identifies an entry that has no name, such as the entry of hookrules, by its command.
        let mut disabled_names = config["disabled"].as_array().into_iter().flatten().filter_map(Value::as_str);
        if config["enabled"] == false {
            Some("`hooksConfig.enabled = false`")
        } else {
            disabled_names.any(|name| name.contains("hookrules")).then_some("hookrules in `hooksConfig.disabled`")
        }
    }

    fn build_handler(&self, call: &HookCall) -> Value {
        // The timeout is in milliseconds. The default of one minute would interrupt a rule's longer-running command.
        json!({"type": "command", "command": call.format_command_line(), "timeout": call.timeout.as_millis()})
    }
}
