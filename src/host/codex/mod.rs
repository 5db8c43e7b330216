//! The adapter for Codex CLI.

mod approval;
mod transcript;

use serde_json::{Map, Value, json};

use super::adapter::{Adapter, EnvLookup, PayloadDecoder, ReplyEncoder, Setup, get_hook_specific_output};
use super::capabilities::{EventSupport, Timeouts, define_event};
use super::layout::{HookCall, InstalledEntry, Layout, Style};
use super::tools::{Tool, define_tool, parse_first_path_field, parse_patch_input, parse_shell_input};
use crate::base::json::Json;
use crate::base::paths::get_file_name;
use crate::base::time::Duration;
use crate::engine::event::{Capabilities, Event};
use crate::engine::payload::Payload;
use crate::rules::events::EventName::*;
use crate::rules::events::ReplyKind::{Context, Deny, Warn};

pub static ADAPTER: Adapter = Adapter {
    events: &EVENTS,
    common_fields: "session_id transcript_path cwd hook_event_name turn_id model permission_mode agent_id agent_type",
    tools: &TOOLS,
    pathless_tools: PATHLESS_TOOLS,
    max_context_utf16_units: 10_000,
    capabilities: Capabilities { can_replace_input: true, ..Capabilities::NONE },
    payloads: &Codex,
    replies: &Codex,
    transcripts: &transcript::CodexTranscriptParser,
    setup: &Codex,
};

const ONE_SECOND: Duration = Duration::from_seconds(1);
const THREE_SECONDS: Duration = Duration::from_seconds(3);

// The payload fields are taken from Codex's hook schemas.
/// The events that the host sends, each with the replies that the host acts on and the event-specific payload fields.
#[rustfmt::skip]
static EVENTS: [EventSupport; 12] = [
    define_event(PreToolUse, &[Deny, Context, Warn],
        "tool_name host_tool_name tool_input tool_use_id parent_tool_use_id tool_target_is_remote workspace_cwd review_only"),
    define_event(PostToolUse, &[Deny, Context, Warn],
        "tool_name host_tool_name tool_input tool_use_id parent_tool_use_id tool_target_is_remote workspace_cwd tool_response"),
    define_event(PermissionRequest, &[Deny], "tool_name host_tool_name tool_input"),
    define_event(UserPromptSubmit, &[Deny, Context, Warn], "prompt"),
    define_event(Stop, &[Deny, Warn], "stop_hook_active last_assistant_message"),
    define_event(Interrupt, &[], "")
        .with_timeouts(Timeouts { assumed: ONE_SECOND, default: ONE_SECOND, max: THREE_SECONDS }),
    define_event(SessionStart, &[Context, Warn], "source"),
    define_event(SessionEnd, &[], "reason")
        .with_timeouts(Timeouts { assumed: THREE_SECONDS, default: THREE_SECONDS, max: THREE_SECONDS })
        .with_caveat("an interactive Codex sends SessionEnd 60s after /quit, and waits 3s at most"),
    define_event(SubagentStart, &[Context], ""),
    define_event(SubagentStop, &[Deny], "stop_hook_active agent_transcript_path last_assistant_message"),
    define_event(PreCompact, &[], "trigger"),
    define_event(PostCompact, &[], "trigger"),
];

// Hooks receive `exec_command` as Bash. Codex's `exec` tool runs a script that calls other tools, and hooks receive
// each of those calls separately.
/// `with_common_name` replaces the tool name in the payload with Claude Code's name. `with_matching_alias` leaves the
/// payload unchanged, and adds a name by which rules match the tool.
static TOOLS: [Tool; 4] = [
    define_tool("Bash", parse_shell_input),
    define_tool("exec_command", parse_shell_input).with_common_name("Bash"),
    define_tool("apply_patch", parse_patch_input).with_common_name("Edit").with_matching_alias("Write"),
    define_tool("view_image", |event| parse_first_path_field(event, &["path"])).with_matching_alias("Read"),
];

/// The tools that have no command or path argument, separated by spaces.
const PATHLESS_TOOLS: &str = "clock__curr_time exec followup_task interrupt_agent list_agent_models list_agents \
    list_mcp_resource_templates list_mcp_resources read_mcp_resource request_user_input request_user_input_async \
    send_message send_message_to_user_async sleep spawn_agent update_plan wait wait_agent web_search write_stdin";

struct Codex;

impl PayloadDecoder for Codex {
    /// Matches a payload that has a `turn_id`, or a null transcript path and a `model`, or a transcript that is named
    /// like a Codex transcript (`rollout-*`).
    fn matches_payload(&self, payload: &Payload) -> bool {
        // `cursor_version` excludes Cursor's payloads, which also have `model` and may have no transcript.
        !payload.get_field("turn_id").is_missing()
            || (payload.get_field("transcript_path").as_bytes() == b"null"
                && !payload.get_field("model").is_missing()
                && payload.get_field("cursor_version").is_missing())
            || payload.get_string("transcript_path").is_some_and(|path| get_file_name(&path).starts_with("rollout-"))
    }

    fn get_shell_marker_variable(&self) -> &'static str {
        "CODEX_THREAD_ID"
    }

    fn get_initial_directory(&self, _payload: &Payload, _get_env: EnvLookup) -> Option<String> {
        None
    }

    fn is_cwd_session_directory(&self) -> bool {
        false
    }

    fn get_session_variables(&self) -> &'static [&'static str] {
        &[]
    }

    fn is_interactive(&self, _get_env: EnvLookup, read_first_transcript_line: &dyn Fn() -> Vec<u8>) -> bool {
        ADAPTER
            .transcripts
            .parse_session_metadata(Json::new(&read_first_transcript_line()))
            .is_none_or(|session| session.is_interactive)
    }

    fn get_caveat(&self, condition: &str) -> Option<&'static str> {
        (condition == "file")
            .then_some("Codex reads files through the shell, so `file` matches only edited files and images")
    }
}

impl ReplyEncoder for Codex {
    /// Also sets `permissionDecision` to `allow`, because Codex accepts `updatedInput` only together with `allow`. In
    /// Codex, `allow` does not approve the tool call.
    fn write_replacement_input(&self, event: &Event, input: Value, json: &mut Value) {
        let output = get_hook_specific_output(event, json);
        output["permissionDecision"] = "allow".into();
        output["updatedInput"] = input;
    }
}

impl Setup for Codex {
    fn get_layout(&self) -> &'static Layout {
        &Layout {
            user_directory: ".codex",
            project_directory: ".codex",
            directory_variable: Some("CODEX_HOME"),
            user_file: "hooks.json",
            config_file: Some("config.toml"),
            project_files: &["hooks.json"],
            style: Style::IndexStableGroups,
            post_install_note: "Codex skips a hook until you approve it: open /hooks in codex, and approve each entry.",
            ..Layout::DEFAULT
        }
    }

    fn find_disabling_setting(&self, settings: &Map<String, Value>) -> Option<&'static str> {
        let features = settings.get("features")?;
        (features["hooks"] == false || features["codex_hooks"] == false).then_some("`hooks = false` under `[features]`")
    }

    fn check_approvals(&self, settings_path: &str, entries: &[InstalledEntry], config_text: &str) -> Option<String> {
        let config: Value = toml::from_str(config_text).unwrap_or_default();
        let skipped_events: Vec<&str> = entries
            .iter()
            .filter(|entry| !approval::is_approved(settings_path, entry, &config))
            .map(|entry| entry.event)
            .collect();
        (!skipped_events.is_empty()).then(|| {
            format!("Codex skips the hook on {} until you approve it. Open /hooks in codex", skipped_events.join(", "))
        })
    }

    fn build_handler(&self, call: &HookCall) -> Value {
        let mut handler = json!({"type": "command", "command": call.format_command_line()});
        // `timeout` is set only if required, because Codex skips a changed entry until the user approves the entry
        // again.
        if call.support.event == SessionEnd || call.has_explicit_timeout() {
            handler["timeout"] = call.timeout.as_seconds().into();
        }
        handler
    }
}
