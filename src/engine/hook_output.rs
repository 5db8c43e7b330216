//! Parses the output of a command that was written as a hook.
//!
//! [`DecisionField`] is the only parser of decisions. Its two callers differ in which decision they select:
//! [`HookOutput`] takes the first of Claude Code's fields, as that host does for a delegate, and
//! [`find_blocking_decision`] takes the strictest in the format of any host, for a `run` command.
//!
//! A delegate is a rule with the `delegate` action, which passes the event to a hook script. A guard is a rule that can
//! deny the event or ask the user. A passthrough field is a field that hookrules forwards to the host without
//! interpreting it.

use serde_json::{Map, Value};
use thiserror::Error;

use super::effects::CommandExit;
use super::passthrough::is_valid_field;
use crate::base::json;
use crate::rules::events::{EventName, ReplyKind};

/// The exit status with which a Claude Code hook blocks the event.
const BLOCKING_EXIT_STATUS: i32 = 2;

#[derive(Clone, Copy)]
enum Decision {
    Deny,
    Ask,
    Allow,
    /// The legacy form of `Allow`. Many scripts print it on every event, to report that they do not block.
    Approve,
}

/// The location of a decision and of its reason in a JSON reply.
struct DecisionField {
    /// The keys of the nested objects that contain the field.
    parent_keys: &'static [&'static str],
    name: &'static str,
    /// The sibling fields that may contain the reason, in order of precedence.
    reason_names: &'static [&'static str],
}

const TOOL_DECISION: DecisionField = DecisionField {
    parent_keys: &["hookSpecificOutput"],
    name: "permissionDecision",
    reason_names: &["permissionDecisionReason"],
};
const PERMISSION_REQUEST_DECISION: DecisionField =
    DecisionField { parent_keys: &["hookSpecificOutput", "decision"], name: "behavior", reason_names: &["message"] };
const GENERAL_DECISION: DecisionField = DecisionField { parent_keys: &[], name: "decision", reason_names: &["reason"] };
/// Claude Code's fields, in order of precedence.
const CLAUDE_DECISIONS: [DecisionField; 3] = [TOOL_DECISION, PERMISSION_REQUEST_DECISION, GENERAL_DECISION];
const COPILOT_TOOL_DECISION: DecisionField = DecisionField { parent_keys: &[], ..TOOL_DECISION };
const COPILOT_PERMISSION_REQUEST_DECISION: DecisionField =
    DecisionField { parent_keys: &[], ..PERMISSION_REQUEST_DECISION };
const CURSOR_DECISION: DecisionField = DecisionField {
    parent_keys: &[],
    name: "permission",
    reason_names: &["agent_message", "user_message", "agentMessage", "userMessage"],
};

impl DecisionField {
    fn parse_decision(&self, reply: &Value) -> Option<Decision> {
        match self.get_parent(reply)[self.name].as_str()? {
            "deny" | "block" => Some(Decision::Deny),
            "ask" => Some(Decision::Ask),
            "allow" => Some(Decision::Allow),
            "approve" => Some(Decision::Approve),
            _ => None,
        }
    }

    fn get_reason<'a>(&self, reply: &'a Value) -> Option<&'a str> {
        self.reason_names.iter().find_map(|name| self.get_parent(reply)[name].as_str())
    }

    fn get_parent<'a>(&self, reply: &'a Value) -> &'a Value {
        self.parent_keys.iter().fold(reply, |object, key| &object[key])
    }

    /// Removes the decision and its reason from `parent`. The decision value `defer` is retained, because it is a
    /// passthrough field.
    fn remove_from(&self, parent: &mut Map<String, Value>) {
        take_field(parent, self.name, |decision| decision != "defer");
        for name in self.reason_names {
            take_text(parent, name);
        }
    }
}

/// A denial or an ask in the output of a `run` command.
pub struct ParsedDecision {
    /// `Deny` or `Ask`.
    pub kind: ReplyKind,
    /// Empty if the reply has no reason.
    pub reason: String,
}

/// Returns the highest-priority denial or ask in `output`, which interleaves stdout and stderr. Unless `is_guard` is
/// true, a reply counts only at the start or the end of `output`, because the output of a test run may quote a reply.
pub fn find_blocking_decision(output: &str, event: &EventName, is_guard: bool) -> Option<ParsedDecision> {
    let output = trim_output(output);
    let line_starts =
        std::iter::once(0).chain(output.match_indices("\n{").map(|(newline_offset, _)| newline_offset + 1));
    let output = json::replace_lone_surrogates(output.as_bytes());
    let decisions = line_starts.filter_map(|start| {
        let mut values = serde_json::Deserializer::from_slice(&output[start..]).into_iter::<Value>();
        let reply = values.next()?.ok()?;
        let is_at_boundary = start == 0 || start + values.byte_offset() == output.len();
        select_blocking_decision(&reply, event).filter(|_| is_guard || is_at_boundary)
    });
    decisions.min_by_key(|decision| decision.kind)
}

/// Returns the highest-priority denial or ask in `reply`, which may have the format of any host.
fn select_blocking_decision(reply: &Value, event: &EventName) -> Option<ParsedDecision> {
    let parse_field = |field: DecisionField| match field.parse_decision(reply)? {
        Decision::Deny => Some((ReplyKind::Deny, field.get_reason(reply))),
        Decision::Ask => Some((ReplyKind::Ask, field.get_reason(reply))),
        Decision::Allow | Decision::Approve => None,
    };
    let stop_reason = reply.get("stopReason").map_or(CURSOR_DECISION.get_reason(reply), Value::as_str);
    let cursor_followup = reply["followup_message"].as_str().filter(|text| event.is_stop() && !text.is_empty());
    let decisions = CLAUDE_DECISIONS
        .into_iter()
        .filter_map(parse_field)
        .chain((reply["continue"] == false).then_some((ReplyKind::Deny, stop_reason)))
        .chain(
            [COPILOT_TOOL_DECISION, COPILOT_PERMISSION_REQUEST_DECISION, CURSOR_DECISION]
                .into_iter()
                .filter_map(parse_field),
        )
        .chain(cursor_followup.map(|text| (ReplyKind::Deny, Some(text))));
    decisions
        .map(|(kind, reason)| ParsedDecision { kind, reason: reason.unwrap_or_default().into() })
        .min_by_key(|decision| (decision.kind, decision.reason.is_empty()))
}

/// The exit status and the output of a delegate, as Claude Code interprets them.
#[derive(Default)]
pub struct HookOutput {
    /// The messages, highest priority first. The text of a denial or an ask may be empty.
    pub messages: Vec<(ReplyKind, String)>,
    pub is_approval: bool,
    /// The replacement for the tool input.
    pub input: Option<Value>,
    /// The replacement for the tool output.
    pub output: Option<Value>,
    /// The valid fields that hookrules does not interpret, each with its dotted path.
    pub passthrough_fields: Vec<(String, Value)>,
    /// The names of the fields that are unknown, have the wrong type, or do not apply to the event.
    pub invalid_field_names: Vec<String>,
    /// The plain-text output on PreCompact, which the host passes to the summarizer.
    pub compaction_instructions: Option<String>,
    /// A non-blocking error, which the host reports to the user.
    pub error: Option<HookOutputError>,
    /// True if the JSON output blocked the event. Its `reason` is then used instead of stderr.
    has_blocked: bool,
}

#[derive(Debug, Error)]
pub enum HookOutputError {
    #[error("exit {0}")]
    Status(i32),
    #[error("the JSON reply is ignored, because `{0}` is missing or invalid")]
    InvalidField(&'static str),
}

impl HookOutput {
    /// `is_ok_exit` is true if the rule's `ok_exit` includes the status of `exit`.
    pub fn from_exit(exit: &CommandExit, is_ok_exit: bool, event: &EventName, is_mcp_tool: bool) -> Self {
        let mut parsed = Self::default();
        let output = trim_output(&exit.output);
        match json::parse_value(output.as_bytes()) {
            Ok(reply) if reply.is_object() => match find_invalid_field(&reply, event) {
                None => {
                    parsed.read_decision(&reply, event);
                    parsed.read_other_fields(reply, event, is_mcp_tool);
                }
                Some(field) => parsed.error = Some(HookOutputError::InvalidField(field)),
            },
            _ if is_ok_exit => parsed.read_plain_text(output, event),
            _ => parsed.error = Some(HookOutputError::Status(exit.status)),
        }
        // On PermissionRequest the host ignores the exit status, and reads only the `decision` of a JSON reply.
        let can_block = *event != EventName::PermissionRequest;
        if !is_ok_exit && exit.status == BLOCKING_EXIT_STATUS && can_block && !parsed.has_blocked {
            parsed.error = None;
            parsed.messages.push((get_blocking_kind(event), exit.stderr.trim().into()));
        }
        parsed.messages.sort_by_key(|(kind, _)| *kind);
        parsed
    }

    /// Discards everything except the denials, the asks and the error.
    pub fn retain_blocking_decisions(&mut self) {
        self.messages.retain(|(kind, _)| matches!(kind, ReplyKind::Deny | ReplyKind::Ask));
        *self = Self { messages: std::mem::take(&mut self.messages), error: self.error.take(), ..Self::default() };
    }

    fn read_plain_text(&mut self, output: &str, event: &EventName) {
        use EventName::{PostModelSwitch, PreCompact, SessionStart, UserPromptExpansion, UserPromptSubmit};
        match event {
            _ if output.is_empty() => {}
            SessionStart | UserPromptSubmit | UserPromptExpansion | PostModelSwitch => {
                self.messages.push((ReplyKind::Context, output.into()));
            }
            PreCompact => self.compaction_instructions = Some(output.into()),
            _ => {}
        }
    }

    fn read_decision(&mut self, reply: &Value, event: &EventName) {
        use EventName::{PermissionRequest, PreModelSwitch, PreSkillShellCommand, PreToolUse};
        // A denial or an ask counts in any of these fields. An approval counts only if the event defines the field,
        // which the boolean of each pair indicates.
        let fields = [
            Some((TOOL_DECISION, matches!(event, PreToolUse | PreSkillShellCommand | PreModelSwitch))),
            Some((PERMISSION_REQUEST_DECISION, *event == PermissionRequest)),
            (*event != PermissionRequest).then_some((GENERAL_DECISION, *event == PreToolUse)),
        ];
        let first_decision = fields
            .into_iter()
            .flatten()
            .find_map(|(field, can_approve)| Some((field.parse_decision(reply)?, field.name, can_approve)));
        let Some((decision, field_name, can_approve)) = first_decision else { return };
        let reason = CLAUDE_DECISIONS.iter().find_map(|field| field.get_reason(reply)).unwrap_or_default();
        match decision {
            Decision::Deny => {
                self.has_blocked = true;
                self.messages.push((get_blocking_kind(event), reason.into()));
            }
            Decision::Ask => self.messages.push((ReplyKind::Ask, reason.into())),
            Decision::Allow | Decision::Approve if can_approve => self.is_approval = true,
            Decision::Allow => self.invalid_field_names.push(field_name.into()),
            Decision::Approve => {}
        }
    }

    /// Removes the fields that hookrules interprets from `reply`, and then classifies the remaining fields.
    fn read_other_fields(&mut self, reply: Value, event: &EventName, is_mcp_tool: bool) {
        let Value::Object(mut reply) = reply else { return };
        let is_permission_request = *event == EventName::PermissionRequest;
        let mut specific_output = take_object(&mut reply, "hookSpecificOutput");
        let mut permission_decision = take_object(&mut specific_output, "decision");
        TOOL_DECISION.remove_from(&mut specific_output);
        PERMISSION_REQUEST_DECISION.remove_from(&mut permission_decision);
        GENERAL_DECISION.remove_from(&mut reply);
        specific_output.shift_remove("hookEventName");
        take_field(&mut reply, "suppressOutput", Value::is_boolean);
        if reply.get("continue") != Some(&Value::Bool(false)) {
            reply.shift_remove("continue");
            take_text(&mut reply, "stopReason");
        }
        let is_deferred = specific_output.get("permissionDecision").is_some_and(|decision| decision == "defer");
        if let Some(context) = take_text(&mut specific_output, "additionalContext").filter(|text| !text.is_empty()) {
            // On a Stop, context makes the model continue the turn, so it counts as a denial.
            self.messages.push((if event.is_stop() { ReplyKind::Deny } else { ReplyKind::Context }, context));
        }
        self.messages.extend(take_text(&mut reply, "systemMessage").map(|text| (ReplyKind::Warn, text)));
        // Guards evaluate the new input, so the input is accepted only on the events where the host applies it.
        if is_permission_request && self.is_approval {
            self.input = take_field(&mut permission_decision, "updatedInput", Value::is_object);
        } else if event.supports_input_rewrite() && !is_permission_request && !is_deferred {
            self.input = take_field(&mut specific_output, "updatedInput", Value::is_object);
        }
        if *event == EventName::PostToolUse {
            let mcp_output =
                take_field(&mut specific_output, "updatedMCPToolOutput", |output| is_mcp_tool && !output.is_null());
            self.output =
                take_field(&mut specific_output, "updatedToolOutput", |output| !output.is_null()).or(mcp_output);
        }
        for (prefix, object) in [
            ("", reply),
            ("hookSpecificOutput.", specific_output),
            ("hookSpecificOutput.decision.", permission_decision),
        ] {
            for (name, value) in object {
                let path = format!("{prefix}{name}");
                if !name.contains('.') && is_valid_field(&path, &value, event) {
                    self.passthrough_fields.push((path, value));
                } else {
                    self.invalid_field_names.push(name);
                }
            }
        }
    }
}

fn trim_output(output: &str) -> &str {
    output.trim_start_matches('\u{feff}').trim()
}

/// Returns the reply kind for a delegate that blocks `event`. If `event` cannot be denied, the host shows the reason to
/// the model or to the user.
fn get_blocking_kind(event: &EventName) -> ReplyKind {
    match event {
        EventName::PostToolUseFailure => ReplyKind::Context,
        EventName::TaskCompleted | EventName::TeammateIdle | EventName::Elicitation => ReplyKind::Deny,
        _ if event.get_allowed_replies().contains(&ReplyKind::Deny) => ReplyKind::Deny,
        _ => ReplyKind::Warn,
    }
}

/// Returns the name of the first invalid field, which makes the host ignore the entire reply.
fn find_invalid_field(reply: &Value, event: &EventName) -> Option<&'static str> {
    let is_one_of = |value: Option<&Value>, allowed_values: &[&str]| {
        value.is_none_or(|value| allowed_values.iter().any(|allowed| value == allowed))
    };
    let specific_output = reply.get("hookSpecificOutput");
    let get_specific_field = |name| specific_output.and_then(|specific_output| specific_output.get(name));
    let behavior = get_specific_field("decision").map(|decision| &decision["behavior"]);
    let checks = [
        ("decision", is_one_of(reply.get("decision"), &["approve", "block"])),
        ("reason", reply.get("reason").is_none_or(Value::is_string)),
        ("continue", reply.get("continue").is_none_or(Value::is_boolean)),
        (
            "hookEventName",
            specific_output.is_none_or(|specific_output| specific_output["hookEventName"] == event.as_str()),
        ),
        ("permissionDecision", is_one_of(get_specific_field("permissionDecision"), &["allow", "deny", "ask", "defer"])),
        ("behavior", is_one_of(behavior, &["allow", "deny"])),
        ("updatedInput", get_specific_field("updatedInput").is_none_or(Value::is_object)),
    ];
    checks.into_iter().find(|(_, is_valid)| !is_valid).map(|(field, _)| field)
}

/// Removes the field `key` if `is_valid` accepts its value. An invalid field stays in `object`, to be journalled.
fn take_field(object: &mut Map<String, Value>, key: &str, is_valid: impl Fn(&Value) -> bool) -> Option<Value> {
    if is_valid(object.get(key)?) { object.shift_remove(key) } else { None }
}

fn take_text(object: &mut Map<String, Value>, key: &str) -> Option<String> {
    if let Value::String(text) = take_field(object, key, Value::is_string)? { Some(text) } else { None }
}

fn take_object(object: &mut Map<String, Value>, key: &str) -> Map<String, Value> {
    if let Some(Value::Object(inner)) = object.shift_remove(key) { inner } else { Map::new() }
}
