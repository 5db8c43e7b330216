//! The adapter for Cursor. It is based on Cursor's documentation, and has not been tested with Cursor.

mod transcript;

use serde_json::{Value, json};

use super::adapter::{Adapter, EnvLookup, PayloadDecoder, ReplyEncoder, Setup};
use super::capabilities::{self, EventSupport, Timeouts};
use super::claude;
use super::layout::{HookCall, Layout, Style};
use super::tools::{
    InputFieldMap, Tool, define_tool, get_input_strings, ignore_input, parse_shell_input_in_directory, resolve_paths,
};
use crate::base::paths;
use crate::base::time::Duration;
use crate::engine::event::{Capabilities, Event, ToolInput};
use crate::engine::payload::Payload;
use crate::engine::response::BlockingDecision;
use crate::rules::events::EventName::{self, *};
use crate::rules::events::ReplyKind::{self, Context, Deny};

pub static ADAPTER: Adapter = Adapter {
    events: &EVENTS,
    common_fields: "session_id transcript_path cwd hook_event_name conversation_id generation_id model cursor_version workspace_roots",
    tools: &TOOLS,
    pathless_tools: "WebFetch WebSearch",
    max_context_utf16_units: 10_000,
    capabilities: Capabilities { can_replace_input: true, ..Capabilities::NONE },
    payloads: &Cursor,
    replies: &Cursor,
    transcripts: &transcript::CursorTranscriptParser,
    setup: &Cursor,
};

/// Like [`capabilities::define_event`], with a native name and Cursor's timeouts. Cursor's default timeout is not
/// documented, so 30 seconds are assumed.
const fn define_event(
    native_name: &'static str,
    event: EventName,
    supported_replies: &'static [ReplyKind],
    fields: &'static str,
) -> EventSupport {
    capabilities::define_event(event, supported_replies, fields).with_native_name(native_name).with_timeouts(Timeouts {
        assumed: Duration::from_seconds(30),
        default: Duration::from_minutes(10),
        max: Duration::from_days(1),
    })
}

// `Ask` is omitted, because Cursor accepts `ask` before a tool call but does not enforce it. One unknown event name
// would invalidate the entire hooks file.
/// The events that the host sends, each with the replies that the host acts on and the event-specific payload fields.
#[rustfmt::skip]
static EVENTS: [EventSupport; 9] = [
    define_event("preToolUse", PreToolUse, &[Deny], "tool_name host_tool_name tool_input tool_use_id"),
    define_event("postToolUse", PostToolUse, &[Context], "tool_name host_tool_name tool_input tool_use_id tool_output tool_response"),
    define_event("postToolUseFailure", PostToolUseFailure, &[], "tool_name host_tool_name tool_input tool_use_id error"),
    define_event("beforeSubmitPrompt", UserPromptSubmit, &[Deny], "prompt attachments"),
    define_event("stop", Stop, &[Deny], "status loop_count stop_hook_active"),
    define_event("subagentStop", SubagentStop, &[Deny], "status loop_count stop_hook_active"),
    define_event("sessionStart", SessionStart, &[Context], "source is_background_agent composer_mode"),
    define_event("sessionEnd", SessionEnd, &[], "reason duration_ms is_background_agent"),
    define_event("preCompact", PreCompact, &[], "trigger"),
];

/// `with_common_name` replaces the tool name in the payload with Claude Code's name. `with_matching_alias` leaves the
/// payload unchanged, and adds a name by which rules match the tool.
static TOOLS: [Tool; 6] = [
    define_tool("Shell", |event| parse_shell_input_in_directory(event, &["working_directory", "cwd"]))
        .with_common_name("Bash"),
    define_tool("Read", parse_file_input),
    define_tool("Write", parse_file_input).with_matching_alias("Edit"),
    define_tool("Delete", parse_delete_input).with_matching_alias("Write"),
    define_tool("Grep", claude::tools::parse_grep_input),
    define_tool("Task", ignore_input).with_common_name("Agent"),
];

/// Pairs of the native name and Claude Code's name of a tool input field.
const INPUT_FIELDS: InputFieldMap = InputFieldMap(&[("path", "file_path")]);

struct Cursor;

fn parse_file_input(event: &Event) -> ToolInput {
    // Cursor's documentation uses both field names.
    let mut paths = get_input_strings(event, &["file_path", "path"]);
    paths.dedup();
    resolve_paths(event, paths)
}

/// Returns a patch that deletes the files in the tool input.
fn parse_delete_input(event: &Event) -> ToolInput {
    match parse_file_input(event) {
        ToolInput::Files(files) => ToolInput::Patch(files.clone(), files),
        input => input,
    }
}

impl PayloadDecoder for Cursor {
    fn matches_payload(&self, payload: &Payload) -> bool {
        !payload.get_field("cursor_version").is_missing()
    }

    fn add_required_fields(&self, payload: &mut Payload, _home: &str, _get_env: EnvLookup) {
        if payload.get_field("session_id").is_missing() {
            payload.copy_field("conversation_id", "session_id");
        }
        // Default `cwd` to the first workspace root. User hooks run in Cursor's user directory, so the working
        // directory of the process does not identify the project.
        if payload.get_string("cwd").is_none() {
            payload.copy_field("workspace_roots.0", "cwd");
        }
        if payload.get_field("hook_event_name").matches_string("stop")
            && payload.get_field("status").matches_string("aborted")
        {
            payload.set_string("hook_event_name", Interrupt.as_str());
        } else if payload.get_field("hook_event_name").matches_string("stop")
            && payload.get_field("status").matches_string("error")
        {
            payload.set_string("hook_event_name", StopFailure.as_str());
        }
    }

    fn add_common_fields(&self, payload: &mut Payload) {
        if payload.get_field("tool_input.file_path").is_missing() {
            INPUT_FIELDS.add_common_names(payload);
        }
        payload.copy_field("tool_output", "tool_response");
        payload.copy_field("error_message", "error");
        if !payload.get_field("loop_count").is_missing() {
            payload.set_json("stop_hook_active", payload.get_field("loop_count").is_truthy().to_string());
        }
        if payload.get_field("hook_event_name").matches_string("SessionStart")
            && payload.get_field("source").is_missing()
        {
            payload.set_string("source", "startup");
        }
    }

    /// Returns the workspace root that contains the path or directory of the event.
    fn get_initial_directory(&self, payload: &Payload, get_env: EnvLookup) -> Option<String> {
        let roots: Vec<String> = payload
            .get_field("workspace_roots")
            .iter_items()
            .filter_map(|root| root.decode_string())
            .map(Into::into)
            .collect();
        let fields =
            ["tool_input.file_path", "tool_input.path", "tool_input.working_directory", "tool_input.cwd", "cwd"];
        let mut event_paths = fields.into_iter().filter_map(|field| payload.get_string(field));
        let containing_root =
            event_paths.find_map(|path| roots.iter().find(|root| paths::strip_directory_prefix(&path, root).is_some()));
        containing_root.or(roots.first()).cloned().or_else(|| get_env("CURSOR_PROJECT_DIR"))
    }

    fn get_shell_marker_variable(&self) -> &'static str {
        "CURSOR_AGENT"
    }

    fn get_session_variables(&self) -> &'static [&'static str] {
        &["CURSOR_PROJECT_DIR", "CURSOR_VERSION", "CURSOR_TRANSCRIPT_PATH", "CURSOR_USER_EMAIL"]
    }

    fn is_interactive(&self, _get_env: EnvLookup, _read_first_transcript_line: &dyn Fn() -> Vec<u8>) -> bool {
        true
    }

    fn get_caveat(&self, condition: &str) -> Option<&'static str> {
        (condition == "interactive")
            .then_some("Cursor does not report whether a session is headless, so every session counts as interactive")
    }
}

impl ReplyEncoder for Cursor {
    /// Writes the decision in Cursor's format and, except on UserPromptSubmit, also in Claude Code's format, because
    /// the hook may be registered in the settings of either host.
    fn write_blocking_decision(&self, event: &EventName, blocking_decision: &BlockingDecision, json: &mut Value) {
        let (BlockingDecision::Deny(reason) | BlockingDecision::Ask(reason)) = blocking_decision;
        *json = match event {
            PreToolUse => json!({"permission": "deny", "user_message": reason, "agent_message": reason}),
            UserPromptSubmit => json!({"continue": false, "user_message": reason}),
            _ => json!({"followup_message": reason}),
        };
        if *event != UserPromptSubmit {
            claude::ADAPTER.replies.write_blocking_decision(event, blocking_decision, json);
        }
    }

    fn write_context(&self, _native_event_name: &str, context: &str, json: &mut Value) {
        json["additional_context"] = context.into();
    }

    fn write_replacement_input(&self, event: &Event, input: Value, json: &mut Value) {
        let has_native_names = !event.payload.get_field("tool_input.path").is_missing();
        json["updated_input"] = if has_native_names { INPUT_FIELDS.to_native_input(event, input) } else { input };
    }
}

impl Setup for Cursor {
    fn get_layout(&self) -> &'static Layout {
        &Layout {
            user_directory: ".cursor",
            project_directory: ".cursor",
            user_file: "hooks.json",
            project_files: &["hooks.json"],
            style: Style::Flat,
            reads_claude_settings: true,
            post_install_note: "hookrules has never been run under Cursor. Try a guard before you rely on it.",
            ..Layout::DEFAULT
        }
    }

    fn build_handler(&self, call: &HookCall) -> Value {
        json!({"command": call.format_command_line(), "timeout": call.timeout.as_seconds()})
    }
}
