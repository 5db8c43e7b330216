//! The adapter for GitHub Copilot CLI. Events that are registered under Claude Code's names arrive in nearly Claude
//! Code's format.

mod transcript;

use serde_json::{Value, json};

use super::adapter::{self, Adapter, EnvLookup, PayloadDecoder, ReplyEncoder, Setup};
use super::capabilities::{self, EventSupport, Timeouts};
use super::claude;
use super::layout::Layout;
use super::tools::{
    InputFieldMap, Tool, add_stdout, define_tool, ignore_input, parse_first_path_field, parse_patch_input,
    parse_shell_input,
};
use crate::base::time::Duration;
use crate::engine::event::{Capabilities, Event, ToolInput};
use crate::engine::payload::Payload;
use crate::engine::response::BlockingDecision;
use crate::rules::events::EventName::{self, *};
use crate::rules::events::ReplyKind::{self, Ask, Context, Deny};

pub static ADAPTER: Adapter = Adapter {
    events: &EVENTS,
    common_fields: "session_id transcript_path cwd hook_event_name timestamp agent_id agent_type parent_agent_id",
    tools: &TOOLS,
    pathless_tools: PATHLESS_TOOLS,
    max_context_utf16_units: 10_000,
    // `can_approve` is false, because a hook's approval would override the user's `--deny-tool` option.
    capabilities: Capabilities { can_replace_input: true, ..Capabilities::NONE },
    payloads: &Copilot,
    replies: &Copilot,
    transcripts: &transcript::CopilotTranscriptParser,
    setup: &Copilot,
};

/// Like [`capabilities::define_event`], with Copilot CLI's timeouts.
const fn define_event(event: EventName, supported_replies: &'static [ReplyKind], fields: &'static str) -> EventSupport {
    capabilities::define_event(event, supported_replies, fields).with_timeouts(Timeouts {
        assumed: Duration::from_seconds(30),
        default: Duration::from_minutes(10),
        max: Duration::from_days(1),
    })
}

// Copilot CLI never displays a warning from a hook.
/// The events that the host sends, each with the replies that the host acts on and the event-specific payload fields.
#[rustfmt::skip]
static EVENTS: [EventSupport; 12] = [
    define_event(PreToolUse, &[Deny, Ask, Context], "tool_name tool_input"),
    define_event(PostToolUse, &[Deny, Context], "tool_name tool_input tool_result tool_response"),
    define_event(PostToolUseFailure, &[], "tool_name tool_input error"),
    define_event(PermissionRequest, &[Deny], "tool_name host_tool_name tool_input")
        .with_caveat("Copilot CLI sends PermissionRequest for calls that are already approved too"),
    define_event(UserPromptSubmit, &[Deny, Context], "prompt"),
    define_event(Stop, &[Deny], "stop_hook_active stop_reason"),
    define_event(SessionStart, &[Context], "source initial_prompt"),
    define_event(SessionEnd, &[], "reason"),
    define_event(Notification, &[], "message title notification_type"),
    define_event(SubagentStart, &[], ""),
    define_event(SubagentStop, &[Deny], "stop_hook_active stop_reason last_assistant_message"),
    define_event(PreCompact, &[], "trigger custom_instructions"),
];

// Most hooks receive Claude Code's tool names. The native names occur in transcripts and in PermissionRequest.
/// `with_common_name` replaces the tool name in the payload with Claude Code's name. `with_matching_alias` leaves the
/// payload unchanged, and adds a name by which rules match the tool.
static TOOLS: [Tool; 12] = [
    define_tool("Bash", parse_shell_input).with_common_name("Bash"),
    define_tool("powershell", parse_shell_input).with_matching_alias("Bash"),
    define_tool("Edit", parse_edit_input).with_common_name("Edit"),
    define_tool("view", parse_file_input).with_common_name("Read"),
    define_tool("create", parse_file_input).with_common_name("Write"),
    define_tool("str_replace_editor", parse_file_input).with_common_name("Edit"),
    define_tool("apply_patch", parse_patch_input).with_common_name("Edit").with_matching_alias("Write"),
    define_tool("Grep", claude::tools::parse_grep_input).with_common_name("Grep"),
    define_tool("rg", claude::tools::parse_grep_input).with_common_name("Grep"),
    define_tool("Glob", |event| parse_first_path_field(event, &["paths", "path"])).with_common_name("Glob"),
    define_tool("task", ignore_input).with_common_name("Agent"),
    define_tool("web_fetch", ignore_input).with_common_name("WebFetch"),
];

/// The tools that have no command or path argument, separated by spaces.
const PATHLESS_TOOLS: &str = "Agent AskUserQuestion Skill TodoWrite WebFetch WebSearch ask_user \
    fetch_copilot_cli_documentation list_agents list_bash read_agent read_bash report_intent session_store_sql skill sql \
    stop_bash write_agent write_bash";

/// Pairs of the native name and Claude Code's name of a tool input field.
const INPUT_FIELDS: InputFieldMap = InputFieldMap(&[
    ("path", "file_path"),
    ("file_text", "content"),
    ("old_str", "old_string"),
    ("new_str", "new_string"),
]);

struct Copilot;

fn parse_file_input(event: &Event) -> ToolInput {
    parse_first_path_field(event, &["path", "file_path"])
}

/// Parses the input of `Edit`, which is a patch if it has no path.
fn parse_edit_input(event: &Event) -> ToolInput {
    match parse_file_input(event) {
        ToolInput::Files(files) if files.is_empty() => parse_patch_input(event),
        input => input,
    }
}

impl PayloadDecoder for Copilot {
    fn matches_payload(&self, payload: &Payload) -> bool {
        // The transcript path excludes Gemini CLI's payloads, which also have `timestamp` and always have that path.
        !payload.get_field("timestamp").is_missing()
            && payload.get_string("transcript_path").is_none_or(|path| path.ends_with("/events.jsonl"))
    }

    fn is_in_environment(&self, get_env: EnvLookup) -> bool {
        get_env("COPILOT_CLI").is_some()
    }

    fn add_required_fields(&self, payload: &mut Payload, home: &str, get_env: EnvLookup) {
        if payload.get_field("hook_event_name").is_missing() {
            if payload.get_field("hookName").matches_string("permissionRequest") {
                payload.set_string("hook_event_name", PermissionRequest.as_str());
            } else if !payload.get_field("agentName").is_missing() {
                payload.set_string("hook_event_name", SubagentStart.as_str());
            }
            for key in ["session_id", "tool_name", "tool_input"] {
                payload.copy_field(key, key);
            }
        }
        if payload.get_string("agent_id").is_some() {
            payload.copy_field("parent_agent_id", "session_id");
            // Rename a subagent's Stop and UserPromptSubmit, so that rules on the main session's turns do not match
            // them. SubagentStart and SubagentStop are not used as the new names, because Copilot CLI also sends those
            // events.
            match payload.get_string("hook_event_name").as_deref() {
                Some("Stop") => payload.set_string("hook_event_name", "SubagentTurnEnd"),
                Some("UserPromptSubmit") => payload.set_string("hook_event_name", "SubagentPrompt"),
                _ => {}
            }
        }
        if payload.get_field("tool_input").get_raw_string().is_some() {
            payload.set_json("tool_input", format!("{{\"command\":{}}}", payload.get_field("tool_input")));
            payload.set_string("host_tool_name", "apply_patch");
        }
        if let Some(session_id) =
            payload.get_string("session_id").filter(|_| payload.get_field("transcript_path").is_missing())
        {
            let directory = get_env("COPILOT_HOME")
                .filter(|directory| !directory.is_empty())
                .unwrap_or_else(|| format!("{home}/.copilot"));
            payload.set_string("transcript_path", &format!("{directory}/session-state/{session_id}/events.jsonl"));
        }
    }

    fn add_common_fields(&self, payload: &mut Payload) {
        INPUT_FIELDS.add_common_names(payload);
        payload.copy_field("tool_result", "tool_response");
        add_stdout(payload, "text_result_for_llm");
        if payload.get_field("source").matches_string("new") {
            payload.set_string("source", "startup");
        }
    }

    /// Returns `None`, so that `cwd` is used: `cwd` remains the session's initial directory, whereas
    /// `COPILOT_PROJECT_DIR` holds the repository root.
    fn get_initial_directory(&self, _payload: &Payload, _get_env: EnvLookup) -> Option<String> {
        None
    }

    fn get_shell_marker_variable(&self) -> &'static str {
        "COPILOT_CLI"
    }

    fn get_session_variables(&self) -> &'static [&'static str] {
        &["COPILOT_CLI", "COPILOT_CLI_BINARY_VERSION", "COPILOT_HOOK_DIR", "COPILOT_LOADER_PID", "COPILOT_PROJECT_DIR"]
    }

    /// Returns false only if Copilot CLI's variable `COPILOT_CLI` is set and `COPILOT_LOADER_PID` is not.
    fn is_interactive(&self, get_env: EnvLookup, _read_first_transcript_line: &dyn Fn() -> Vec<u8>) -> bool {
        get_env("COPILOT_LOADER_PID").is_some() || get_env("COPILOT_CLI").is_none()
    }
}

impl ReplyEncoder for Copilot {
    fn write_blocking_decision(&self, event: &EventName, blocking_decision: &BlockingDecision, json: &mut Value) {
        match (event, blocking_decision) {
            (PermissionRequest, BlockingDecision::Deny(reason)) => {
                *json = json!({"behavior": "deny", "message": reason})
            }
            _ => claude::ADAPTER.replies.write_blocking_decision(event, blocking_decision, json),
        }
    }

    fn write_context(&self, _native_event_name: &str, context: &str, json: &mut Value) {
        json["additionalContext"] = context.into();
    }

    fn write_replacement_input(&self, event: &Event, input: Value, json: &mut Value) {
        adapter::get_hook_specific_output(event, json)["updatedInput"] = INPUT_FIELDS.to_native_input(event, input);
    }
}

impl Setup for Copilot {
    fn get_layout(&self) -> &'static Layout {
        &Layout {
            user_directory: ".copilot",
            project_directory: ".github",
            directory_variable: Some("COPILOT_HOME"),
            user_file: "hooks/hookrules.json",
            project_files: &["hooks/hookrules.json"],
            reads_claude_settings: true,
            post_install_note: "Copilot CLI shows no message from a hook, so look for notices in `hookrules status`.",
            ..Layout::DEFAULT
        }
    }
}
