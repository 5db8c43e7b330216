//! The adapter for Claude Code. hookrules uses Claude Code's names as its common names, so little translation is
//! needed.

mod events;
pub(super) mod tools;
mod transcript;

use serde_json::{Map, Value, json};

use super::adapter::{self, Adapter, EnvLookup, PayloadDecoder, ReplyEncoder, Setup};
use super::layout::{HookCall, InstallScope, Layout, needs_quoting};
use crate::base::json::Json;
use crate::engine::event::{Capabilities, Event};
use crate::engine::payload::Payload;
use crate::engine::response::BlockingDecision;
use crate::host::adapter::PermanentFailure;
use crate::rules::events::EventName;

pub static ADAPTER: Adapter = Adapter {
    events: &events::EVENTS,
    common_fields: events::COMMON_FIELDS,
    tools: &tools::TOOLS,
    pathless_tools: tools::PATHLESS_TOOLS,
    max_context_utf16_units: 10_000,
    capabilities: Capabilities {
        can_approve: true,
        can_wake: true,
        can_replace_input: true,
        can_replace_output: true,
        is_native: true,
    },
    payloads: &Claude,
    replies: &Claude,
    transcripts: &transcript::ClaudeTranscriptParser,
    setup: &Claude,
};

struct Claude;

impl PayloadDecoder for Claude {
    fn matches_payload(&self, payload: &Payload) -> bool {
        payload.get_string("transcript_path").is_some_and(|path| path.contains("/.claude/projects/"))
    }

    fn is_in_environment(&self, get_env: EnvLookup) -> bool {
        get_env("CLAUDECODE").is_some()
    }

    fn get_shell_marker_variable(&self) -> &'static str {
        "CLAUDECODE"
    }

    fn get_initial_directory(&self, _payload: &Payload, get_env: EnvLookup) -> Option<String> {
        get_env("CLAUDE_PROJECT_DIR")
    }

    fn get_session_variables(&self) -> &'static [&'static str] {
        &[
            "CLAUDECODE",
            "AI_AGENT",
            "CLAUDE_PID",
            "CLAUDE_PROJECT_DIR",
            "CLAUDE_ENV_FILE",
            "CLAUDE_EFFORT",
            "CLAUDE_CODE_SESSION_ID",
            "CLAUDE_CODE_ENTRYPOINT",
            "CLAUDE_CODE_SESSION_ATTENDED",
            "CLAUDE_CODE_CHILD_SESSION",
            "CLAUDE_CODE_CHILD_NOTES_DIR",
            "CLAUDE_CODE_MESSAGING_SOCKET",
            "CLAUDE_CODE_MESSAGING_TOKEN",
            "CLAUDE_CODE_STARTER_READS_FOLDER_SETTINGS",
            "CLAUDE_CODE_PERSONS_COREDUMP_FILTER",
        ]
    }

    fn is_interactive(&self, get_env: EnvLookup, _read_first_transcript_line: &dyn Fn() -> Vec<u8>) -> bool {
        if let Some(attended) = get_env("CLAUDE_CODE_SESSION_ATTENDED") {
            return attended != "0";
        }
        // Older versions report only their entrypoint.
        !get_env("CLAUDE_CODE_ENTRYPOINT").is_some_and(|entrypoint| transcript::is_headless_entrypoint(&entrypoint))
    }
}

impl ReplyEncoder for Claude {
    fn write_blocking_decision(&self, event: &EventName, blocking_decision: &BlockingDecision, json: &mut Value) {
        let (decision, reason) = match blocking_decision {
            BlockingDecision::Deny(reason) => ("deny", reason),
            BlockingDecision::Ask(reason) => ("ask", reason),
        };
        if matches!(event, EventName::PreToolUse | EventName::PreSkillShellCommand | EventName::PreModelSwitch) {
            json["hookSpecificOutput"] = json!({"hookEventName": event.as_str(), "permissionDecision": decision, "permissionDecisionReason": reason});
        } else {
            adapter::write_default_denial(event, blocking_decision, json);
        }
    }

    /// On PermissionRequest, `input` is a member of the decision, so it is written only if `json` already has a
    /// decision.
    fn write_replacement_input(&self, event: &Event, input: Value, json: &mut Value) {
        if event.name != EventName::PermissionRequest {
            adapter::get_hook_specific_output(event, json)["updatedInput"] = input;
        } else if let Some(approval) = json.pointer_mut("/hookSpecificOutput/decision") {
            approval["updatedInput"] = input;
        }
    }
}

impl Setup for Claude {
    fn get_layout(&self) -> &'static Layout {
        &Layout {
            user_directory: ".claude",
            project_directory: ".claude",
            directory_variable: Some("CLAUDE_CONFIG_DIR"),
            extra_file_names: &[".claude.json", ".mcp.json"],
            user_file: "settings.json",
            managed_files: &[
                "/etc/claude-code/managed-settings.json",
                "/Library/Application Support/ClaudeCode/managed-settings.json",
            ],
            // The entry contains a machine-specific path, so it belongs in the file that is not committed.
            project_files: &["settings.local.json", "settings.json"],
            ..Layout::DEFAULT
        }
    }

    fn build_handler(&self, call: &HookCall) -> Value {
        // `args` avoids starting a shell for each event, but is used only for an unquoted path in the user's settings.
        // Claude Code before 2.1.139 ignores `args` and passes `command` to a shell. So does Copilot CLI, which reads a
        // project's Claude Code settings and denies every tool call if the command fails.
        let is_literal_path = call.shell_word.is_none() && !needs_quoting(call.program);
        let mut handler = if is_literal_path && call.scope == InstallScope::User {
            json!({"type": "command", "command": call.program, "args": call.build_arguments()})
        } else {
            json!({"type": "command", "command": call.format_command_line()})
        };
        if call.scope != InstallScope::User || call.has_explicit_timeout() {
            handler["timeout"] = call.timeout.as_seconds().into();
        }
        handler
    }

    fn find_disabling_setting(&self, settings: &Map<String, Value>) -> Option<&'static str> {
        (settings.get("disableAllHooks")? == true).then_some("`disableAllHooks`")
    }

    fn find_managed_disabling_setting(&self, settings: &Map<String, Value>) -> Option<&'static str> {
        let covers_hooks =
            |value: &Value| value == true || value.as_array().is_some_and(|kinds| kinds.contains(&json!("hooks")));
        let restrictions = [
            ("allowManagedHooksOnly", "`allowManagedHooksOnly`"),
            ("strictPluginOnlyCustomization", "`strictPluginOnlyCustomization`"),
        ];
        let restriction = restrictions.into_iter().find(|(key, _)| settings.get(*key).is_some_and(covers_hooks));
        self.find_disabling_setting(settings).or(restriction.map(|(_, display_text)| display_text))
    }

    fn detect_permanent_failure(&self, output: &str) -> Option<PermanentFailure> {
        // With `--output-format json`, the last line is the result of the run.
        let last_line = output.lines().next_back()?;
        let [subtype, denials] = Json::new(last_line.as_bytes()).get_members(["subtype", "permission_denials"]);
        let is_write =
            |denial: Json| ["Write", "Edit"].iter().any(|tool| denial.get_member("tool_name").matches_string(tool));
        if subtype.matches_string("error_max_turns") || last_line.starts_with("Error: Reached max turns") {
            Some(PermanentFailure::MaxTurnsReached)
        } else {
            denials.iter_items().any(is_write).then_some(PermanentFailure::WriteDenied)
        }
    }

    fn build_wake_handler(&self, shell_word: &str) -> Option<Value> {
        Some(json!({
            "type": "command",
            "command": format!("{shell_word} hook --wake"),
            "asyncRewake": true,
            // Without a timeout, the host silently ends the wait after 10 minutes.
            "timeout": 86_400,
            "rewakeMessage": "A hook's background job has ended.",
            "rewakeSummary": "hookrules: a background job has reported",
        }))
    }

    fn find_failure_hint(&self, output: &str) -> Option<&'static str> {
        let needs_login = ["/login", "Not logged in", "Invalid API key"].iter().any(|marker| output.contains(marker));
        needs_login.then_some(
            "the host that a job runs needs its own login, because the session's token is not passed to hooks",
        )
    }
}
