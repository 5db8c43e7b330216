//! The interface that each host implements: [`Adapter`], and its traits for payloads, replies, transcripts and setup.
//!
//! A row is a transcript line that holds one message. A job is a background command that a rule starts.

use serde_json::{Map, Value, json};

use super::capabilities::EventSupport;
use super::layout::{HookCall, InstalledEntry, Layout, Plugin};
use super::rows::{Line, Row, SegmentKind, SessionMetadata};
use super::tools::Tool;
use crate::base::json::Json;
use crate::base::time::Duration;
use crate::engine::event::{Capabilities, Event};
use crate::engine::payload::Payload;
use crate::engine::response::BlockingDecision;
use crate::rules::events::{EventName, ReplyKind};

/// Describes one host. Claude Code's names for events, tools and fields are the common names, to which each adapter
/// translates its host's native names.
pub struct Adapter {
    pub events: &'static [EventSupport],
    /// The fields that every payload may have, separated by spaces.
    pub common_fields: &'static str,
    pub tools: &'static [Tool],
    /// The tools that have no command or path argument, separated by spaces.
    pub pathless_tools: &'static str,
    /// The maximum length of the context in one reply, in UTF-16 code units.
    pub max_context_utf16_units: usize,
    pub capabilities: Capabilities,
    pub payloads: &'static dyn PayloadDecoder,
    pub replies: &'static dyn ReplyEncoder,
    pub transcripts: &'static dyn TranscriptParser,
    pub setup: &'static dyn Setup,
}

impl Adapter {
    /// Returns `None` if the host does not send `event`.
    pub fn find_event_support(&self, event: &EventName) -> Option<&'static EventSupport> {
        self.events.iter().find(|support| support.event == *event)
    }

    /// Looks up an event by its native `name`, ignoring case.
    pub fn find_support_by_native_name(&self, name: &str) -> Option<&'static EventSupport> {
        self.events.iter().find(|support| support.get_native_name().eq_ignore_ascii_case(name))
    }
}

/// Looks up an environment variable of the session.
pub type EnvLookup<'a> = &'a dyn Fn(&str) -> Option<String>;

/// Decodes a payload and its environment into an event.
pub trait PayloadDecoder: Sync {
    /// Returns true if `payload` has fields or values that are specific to this host.
    fn matches_payload(&self, payload: &Payload) -> bool;
    /// Returns true if this host's session variables are set. That is weak evidence, since nested hosts inherit them.
    fn is_in_environment(&self, _get_env: EnvLookup) -> bool {
        false
    }
    /// Adds `hook_event_name` and the other required fields, if the host omits them.
    fn add_required_fields(&self, _payload: &mut Payload, _home: &str, _get_env: EnvLookup) {}

    /// Returns the subset of `support.supported_replies` that the host acts on in the current session.
    fn get_supported_replies(&self, support: &EventSupport, _get_env: EnvLookup) -> &'static [ReplyKind] {
        support.supported_replies
    }

    /// Returns the name `mcp__SERVER__TOOL` if the native name denotes an MCP (Model Context Protocol) tool in another
    /// format.
    fn get_mcp_name(&self, _native_name: &str, _payload: &Payload) -> Option<String> {
        None
    }
    /// Adds Claude Code's equivalents of the native fields, for rules and commands to read.
    fn add_common_fields(&self, _payload: &mut Payload) {}
    /// Returns the session's initial directory, if the host provides it with every event.
    fn get_initial_directory(&self, payload: &Payload, get_env: EnvLookup) -> Option<String>;

    /// Returns true if `cwd` is always the session's directory, and never the directory of a single tool call.
    fn is_cwd_session_directory(&self) -> bool {
        true
    }

    /// Returns the environment variable that the host sets in the commands that the model runs.
    fn get_shell_marker_variable(&self) -> &'static str;
    /// Returns the session-specific environment variables, which a job must not inherit.
    fn get_session_variables(&self) -> &'static [&'static str];
    /// Returns false if the session is known to be headless (non-interactive).
    fn is_interactive(&self, get_env: EnvLookup, read_first_transcript_line: &dyn Fn() -> Vec<u8>) -> bool;
    /// Returns a limitation to report to the author of a rule that uses the `when` condition `condition_key`.
    fn get_caveat(&self, _condition_key: &str) -> Option<&'static str> {
        None
    }
}

/// Encodes a reply as the JSON that the host reads.
pub trait ReplyEncoder: Sync {
    fn write_blocking_decision(&self, event: &EventName, blocking_decision: &BlockingDecision, json: &mut Value) {
        write_default_denial(event, blocking_decision, json);
    }

    /// Writes to the reply `json` the `context`, which is text that the host passes to the model.
    fn write_context(&self, native_event_name: &str, context: &str, json: &mut Value) {
        json["hookSpecificOutput"]["hookEventName"] = native_event_name.into();
        json["hookSpecificOutput"]["additionalContext"] = context.into();
    }

    /// Writes to the reply `json` the `output` that replaces the tool's output. It is called only if
    /// `capabilities.can_replace_output` is set.
    fn write_replacement_output(&self, event: &Event, output: Value, json: &mut Value) {
        get_hook_specific_output(event, json)["updatedToolOutput"] = output;
    }

    /// Writes to the reply `json` the `input` that replaces the tool's input. It is called only if
    /// `capabilities.can_replace_input` is set.
    fn write_replacement_input(&self, event: &Event, input: Value, json: &mut Value) {
        get_hook_specific_output(event, json)["updatedInput"] = input;
    }
}

/// Parses the lines of a transcript.
pub trait TranscriptParser: Sync {
    /// Classifies one `line` of a transcript.
    fn parse_line<'a>(&self, line: Json<'a>) -> Line<'a>;
    /// Calls `emit` with the kind and the text of each segment of `row`, in order.
    fn visit_segments(&self, row: &Row, emit: &mut dyn FnMut(SegmentKind, &str));
    /// Calls `emit` for each tool call in `row`, with the tool name and the JSON input that a hook would have received.
    fn visit_tool_calls(&self, row: &Row, emit: &mut dyn FnMut(&str, &[u8]));
    /// Returns the session metadata in `line`, which is near the start of the transcript.
    fn parse_session_metadata(&self, line: Json) -> Option<SessionMetadata>;
    /// Returns the globs of the transcripts, relative to the host's user directory. The first glob matches active
    /// sessions.
    fn get_globs(&self) -> &'static [&'static str];
    /// Returns true if transcript file names are unique, so that a moved transcript can be found by its name.
    fn has_unique_names(&self) -> bool {
        true
    }

    /// Returns the maximum delay between an event and the write of the event's rows to the transcript, for a host whose
    /// payload does not indicate whether the rows are written.
    fn get_write_delay(&self) -> Duration {
        Duration::ZERO
    }

    /// Returns the payload field that contains the rows, if the host has no transcript file.
    fn get_inline_field(&self) -> Option<&'static str> {
        None
    }

    /// Returns the name of the directory that has the transcripts of the project at the given path, or `None` unless
    /// the host stores each transcript there under its session id.
    fn get_project_directory_name(&self, _project: &str) -> Option<String> {
        None
    }
    /// Returns the path, relative to the transcript, of the file that stores the session's directory. Returns `None` if
    /// the host has no such file.
    fn get_directory_file(&self) -> Option<&'static str> {
        None
    }
}

/// Describes how the hook is registered with the host, and interprets the output of the host's executable.
pub trait Setup: Sync {
    fn get_layout(&self) -> &'static Layout;
    /// Returns the settings entry that registers the hook for one event.
    fn build_handler(&self, call: &HookCall) -> Value {
        json!({"type": "command", "command": call.format_command_line(), "timeout": call.timeout.as_seconds()})
    }

    /// Returns the plugin that `install` writes, if the host has no command hooks.
    fn get_plugin(&self) -> Option<&'static Plugin> {
        None
    }
    /// Returns a description of the setting that disables the hook, if there is one.
    fn find_disabling_setting(&self, _settings: &Map<String, Value>) -> Option<&'static str> {
        None
    }
    /// Like [`Self::find_disabling_setting`], for the settings that an administrator manages.
    fn find_managed_disabling_setting(&self, settings: &Map<String, Value>) -> Option<&'static str> {
        self.find_disabling_setting(settings)
    }
    /// Returns a diagnostic if the host skips entries of the settings file at `settings_path` because the user has not
    /// approved them in the host. `config_text` is the content of `Layout::config_file`.
    fn check_approvals(&self, _settings_path: &str, _entries: &[InstalledEntry], _config_text: &str) -> Option<String> {
        None
    }
    /// Returns the permanent failure that this host reports in a job's output, regardless of the exit status.
    fn detect_permanent_failure(&self, _output: &str) -> Option<PermanentFailure> {
        None
    }
    /// Returns the `hook --wake` settings entry, which waits after a Stop and resumes the idle session when a job
    /// reports. Returns `None` if the host cannot wake a session. `shell_word` is the path of hookrules, quoted for a
    /// shell.
    fn build_wake_handler(&self, _shell_word: &str) -> Option<Value> {
        None
    }
    /// Returns a hint if a failed job's output is from this host and has a known cause.
    fn find_failure_hint(&self, _output: &str) -> Option<&'static str> {
        None
    }
}

/// A failure that a retry would repeat, reported by a host that a job runs as its command.
#[derive(Clone, Copy, PartialEq, strum::Display)]
pub enum PermanentFailure {
    #[strum(to_string = "the agent reached its turn limit")]
    MaxTurnsReached,
    #[strum(to_string = "the agent was denied a write, and wrote no file")]
    WriteDenied,
}

/// Returns the `hookSpecificOutput` member of `json`, and sets its `hookEventName` if that is missing.
pub fn get_hook_specific_output<'a>(event: &Event, json: &'a mut Value) -> &'a mut Value {
    let output = &mut json["hookSpecificOutput"];
    if output["hookEventName"].is_null() {
        output["hookEventName"] = event.name.as_str().into();
    }
    output
}

/// Writes `blocking_decision` in the default format, which has no `ask`: both variants are written as a denial.
pub fn write_default_denial(event: &EventName, blocking_decision: &BlockingDecision, json: &mut Value) {
    let (BlockingDecision::Deny(reason) | BlockingDecision::Ask(reason)) = blocking_decision;
    if *event == EventName::PermissionRequest {
        json["hookSpecificOutput"] =
            json!({"hookEventName": event.as_str(), "decision": {"behavior": "deny", "message": reason}});
    } else {
        json["decision"] = json!("block");
        json["reason"] = json!(reason);
    }
}
