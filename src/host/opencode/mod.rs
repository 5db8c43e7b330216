//! The adapter for OpenCode, which has no command hooks. `install` writes the plugin `plugin.js`, which sends the
//! arguments of its event handlers to the hook. This module converts those arguments to the common payload format.

mod transcript;

use serde_json::Value;

use self::transcript::extract_authored_text;
use super::adapter::{Adapter, EnvLookup, PayloadDecoder, ReplyEncoder, Setup};
use super::capabilities::{EventSupport, define_event};
use super::claude;
use super::layout::{Layout, Plugin};
use super::tools::{
    InputFieldMap, Tool, add_stdout, define_tool, ignore_input, parse_first_path_field, parse_patch_input,
    parse_shell_input_in_directory,
};
use crate::engine::delegates::format_tool_output;
use crate::engine::event::{Capabilities, Event, ToolInput};
use crate::engine::payload::Payload;
use crate::engine::response::BlockingDecision;
use crate::rules::events::EventName::{self, *};
use crate::rules::events::ReplyKind::{self, Context, Deny, Warn};

pub static ADAPTER: Adapter = Adapter {
    events: &EVENTS,
    common_fields: "session_id transcript_path cwd hook_event_name agent_id",
    tools: &TOOLS,
    pathless_tools: "invalid plan_enter plan_exit question skill todoread todowrite",
    max_context_utf16_units: 10_000,
    capabilities: Capabilities { can_replace_input: true, can_replace_output: true, ..Capabilities::NONE },
    payloads: &OpenCode,
    replies: &OpenCode,
    transcripts: &transcript::OpenCodeTranscriptParser,
    setup: &OpenCode,
};

/// The plugin sets this variable, because only OpenCode's command-line arguments show whether the session is headless.
const HEADLESS_VARIABLE: &str = "HOOKRULES_OPENCODE_HEADLESS";

/// The events that the host sends, each with the replies that the host acts on and the event-specific payload fields.
#[rustfmt::skip]
static EVENTS: [EventSupport; 13] = [
    define_event(PreToolUse, &[Deny, Warn], "tool_name host_tool_name tool_input tool_use_id"),
    define_event(PostToolUse, &[Deny, Context, Warn], "tool_name host_tool_name tool_input tool_use_id tool_response"),
    define_event(UserPromptSubmit, &[Deny, Context, Warn], "prompt"),
    define_event(Stop, &[Deny, Warn], "stop_hook_active last_assistant_message").with_caveat("a headless OpenCode ignores a denied Stop"),
    define_event(StopFailure, &[Warn], "error"),
    define_event(Interrupt, &[Warn], ""),
    define_event(SessionStart, &[Context, Warn], "source"),
    define_event(SessionEnd, &[], "reason").with_caveat("OpenCode ends its sessions only when it exits"),
    define_event(Notification, &[Warn], "message notification_type"),
    define_event(SubagentStart, &[Context], ""),
    define_event(SubagentStop, &[], "stop_hook_active last_assistant_message"),
    define_event(PreCompact, &[Warn], ""),
    define_event(PostCompact, &[Warn], ""),
];

/// `with_common_name` replaces the tool name in the payload with Claude Code's name. `with_matching_alias` leaves the
/// payload unchanged, and adds a name by which rules match the tool.
static TOOLS: [Tool; 13] = [
    define_tool("bash", |event| parse_shell_input_in_directory(event, &["workdir"])).with_common_name("Bash"),
    define_tool("read", parse_file_input).with_common_name("Read"),
    define_tool("write", parse_file_input).with_common_name("Write"),
    define_tool("edit", parse_file_input).with_common_name("Edit"),
    define_tool("multiedit", parse_file_input).with_common_name("Edit"),
    define_tool("apply_patch", parse_patch_input).with_common_name("Edit").with_matching_alias("Write"),
    define_tool("grep", claude::tools::parse_grep_input).with_common_name("Grep"),
    define_tool("glob", |event| parse_first_path_field(event, &["path"])).with_common_name("Glob"),
    define_tool("list", |event| parse_first_path_field(event, &["path"])).with_common_name("Glob"),
    define_tool("lsp", parse_file_input).with_common_name("LSP"),
    define_tool("task", ignore_input).with_common_name("Agent"),
    define_tool("webfetch", ignore_input).with_common_name("WebFetch"),
    define_tool("websearch", ignore_input).with_common_name("WebSearch"),
];

/// Pairs of the native name and Claude Code's name of a tool input field.
const INPUT_FIELDS: InputFieldMap = InputFieldMap(&[
    ("filePath", "file_path"),
    ("oldString", "old_string"),
    ("newString", "new_string"),
    ("replaceAll", "replace_all"),
    ("patchText", "command"),
]);

struct OpenCode;

fn parse_file_input(event: &Event) -> ToolInput {
    parse_first_path_field(event, &["filePath", "file_path"])
}

/// Returns the event for the plugin handler called `handler_name`, and adds the event-specific fields to `payload`.
fn decode_handler_call(handler_name: &str, is_subagent: bool, payload: &mut Payload) -> EventName {
    match handler_name {
        "tool.execute.before" | "tool.execute.after" => {
            let is_before = handler_name.ends_with("before");
            payload.copy_field("input.tool", "tool_name");
            payload.copy_field("input.callID", "tool_use_id");
            payload.copy_field(if is_before { "output.args" } else { "input.args" }, "tool_input");
            if !is_before {
                payload.copy_field("output", "tool_response");
            }
            if is_before { PreToolUse } else { PostToolUse }
        }
        "chat.message" => match extract_authored_text(payload.get_field("output.parts")).filter(|_| !is_subagent) {
            Some(prompt) => {
                payload.set_string("prompt", &prompt);
                UserPromptSubmit
            }
            None => Other("InternalPrompt".into()),
        },
        "session.start" if is_subagent => SubagentStart,
        "session.start" => {
            payload.set_string("source", if payload.get_field("is_new").is_true() { "startup" } else { "resume" });
            SessionStart
        }
        "session.idle" => decode_idle_event(is_subagent, payload),
        "experimental.session.compacting" => PreCompact,
        "permission.asked" => {
            payload.set_string("notification_type", "permission_prompt");
            payload.set_string("message", "OpenCode needs your permission");
            Notification
        }
        "dispose" if !is_subagent => {
            payload.set_string("reason", "other");
            SessionEnd
        }
        other => Other(other.into()),
    }
}

/// Returns the event for `session.idle`. A session also becomes idle after Esc, an error and `/compact`; the last
/// message distinguishes these cases.
fn decode_idle_event(is_subagent: bool, payload: &mut Payload) -> EventName {
    let [info, parts] =
        payload.get_field("messages").iter_items().last().unwrap_or_default().get_members(["info", "parts"]);
    let error_name = info.get_member("error").get_member("name").decode_string().map(String::from);
    let is_summary = info.get_member("summary").is_true();
    let reply = extract_authored_text(parts).filter(|_| info.get_member("role").matches_string("assistant"));
    // `sent_back` is the plugin's name for `stop_hook_active`.
    payload.copy_field("sent_back", "stop_hook_active");
    if let Some(reply) = reply {
        payload.set_string("last_assistant_message", &reply);
    }
    match error_name.as_deref() {
        _ if is_subagent => SubagentStop,
        Some("MessageAbortedError") => Interrupt,
        Some(error_name) => {
            payload.set_string("error", error_name);
            StopFailure
        }
        None if is_summary => PostCompact,
        None => Stop,
    }
}

impl PayloadDecoder for OpenCode {
    fn matches_payload(&self, payload: &Payload) -> bool {
        payload.get_field("hook_event_name").is_missing() && payload.get_field("hook").get_raw_string().is_some()
    }

    fn add_required_fields(&self, payload: &mut Payload, _home: &str, _get_env: EnvLookup) {
        let Some(handler_name) = payload.get_string("hook").map(String::from) else { return };
        payload.copy_field("directory", "cwd");
        payload.copy_field("input.sessionID", "session_id");
        payload.copy_field("main_session", "session_id");
        let is_subagent = payload.get_field("session") != payload.get_field("main_session");
        if is_subagent {
            payload.copy_field("session", "agent_id");
        }
        let name = decode_handler_call(&handler_name, is_subagent, payload);
        payload.set_string("hook_event_name", name.as_str());
        for key in ["hook", "input", "output", "directory", "session", "main_session", "is_new", "sent_back"] {
            payload.remove_field(key);
        }
    }

    /// Omits `Warn`, and every reply to Stop, in a headless session: `opencode run` displays no warning, and exits
    /// after its first turn.
    fn get_supported_replies(&self, support: &EventSupport, get_env: EnvLookup) -> &'static [ReplyKind] {
        match support.supported_replies {
            supported_replies if self.is_interactive(get_env, &Vec::new) => supported_replies,
            _ if support.event == Stop => &[],
            supported_replies => supported_replies.strip_suffix(&[Warn]).unwrap_or(supported_replies),
        }
    }

    fn add_common_fields(&self, payload: &mut Payload) {
        INPUT_FIELDS.add_common_names(payload);
        add_stdout(payload, "output");
    }

    fn get_initial_directory(&self, _payload: &Payload, _get_env: EnvLookup) -> Option<String> {
        None
    }

    fn get_shell_marker_variable(&self) -> &'static str {
        "OPENCODE"
    }

    fn get_session_variables(&self) -> &'static [&'static str] {
        &["OPENCODE", "OPENCODE_PID", HEADLESS_VARIABLE]
    }

    fn is_interactive(&self, get_env: EnvLookup, _read_first_transcript_line: &dyn Fn() -> Vec<u8>) -> bool {
        get_env(HEADLESS_VARIABLE).is_none_or(|value| value.is_empty())
    }
}

/// Writes replies in the format that `plugin.js` reads.
impl ReplyEncoder for OpenCode {
    fn write_blocking_decision(&self, _event: &EventName, blocking_decision: &BlockingDecision, json: &mut Value) {
        let (BlockingDecision::Deny(reason) | BlockingDecision::Ask(reason)) = blocking_decision;
        json["refusal"] = reason.as_str().into();
    }

    fn write_context(&self, _native_event_name: &str, context: &str, json: &mut Value) {
        json["context"] = context.into();
    }

    fn write_replacement_output(&self, _event: &Event, output: Value, json: &mut Value) {
        json["output"] = format_tool_output(&output).into();
    }

    fn write_replacement_input(&self, event: &Event, input: Value, json: &mut Value) {
        json["input"] = INPUT_FIELDS.to_native_input(event, input);
    }
}

impl Setup for OpenCode {
    fn get_layout(&self) -> &'static Layout {
        &Layout {
            user_directory: ".config/opencode",
            project_directory: ".opencode",
            parent_variable: Some(("XDG_CONFIG_HOME", "opencode")),
            extra_directory_variables: &["OPENCODE_CONFIG_DIR"],
            extra_file_names: &["opencode.json", "opencode.jsonc"],
            user_file: "plugins/hookrules.js",
            project_files: &["plugins/hookrules.js"],
            ..Layout::DEFAULT
        }
    }

    fn get_plugin(&self) -> Option<&'static Plugin> {
        Some(&Plugin { source: include_str!("plugin.js"), declaration: "const HOOKRULES_PROGRAM = " })
    }
}
