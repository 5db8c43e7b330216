//! The fields of a delegate's output that hookrules forwards to Claude Code without interpreting them.
//!
//! Claude Code discards the entire reply if one field has the wrong type, and also ignores a reply that sets the field
//! `async`. So a field is forwarded only if it is listed here, with its type and its events from `sdk.d.ts` in Claude
//! Code's SDK.
//!
//! A delegate is a rule with the `delegate` action, which passes the event to a hook script. A guard is a rule that can
//! deny the event or ask the user.

use serde_json::{Map, Value};

use super::event::Event;
use super::journal_record::{JournalRecord, Outcome};
use super::response::{DispatchResult, PassthroughField, RuleMessage};
use crate::base::json;
use crate::rules::events::{EventName, ReplyKind};

/// The maximum size of a field that is forwarded with a denial or an ask. A larger field could make the reply too large
/// for the host to read.
const MAX_FIELD_BYTES_WITH_DECISION: usize = 64 << 10;

const PERMISSION_DECISION_PATH: &str = "hookSpecificOutput.permissionDecision";
const INTERRUPT_PATH: &str = "hookSpecificOutput.decision.interrupt";
const UPDATED_PERMISSIONS_PATH: &str = "hookSpecificOutput.decision.updatedPermissions";

/// Returns true if Claude Code accepts `value` at the dotted `path` of a reply to `event`.
pub fn is_valid_field(path: &str, value: &Value, event: &EventName) -> bool {
    use EventName::*;
    let Some(specific_path) = path.strip_prefix("hookSpecificOutput.") else {
        return match path {
            "continue" => value.is_boolean(),
            "stopReason" | "terminalSequence" => value.is_string(),
            _ => false,
        };
    };
    match (specific_path, event) {
        ("permissionDecision", PreToolUse | PreSkillShellCommand) => value == "defer",
        ("decision.interrupt", PermissionRequest)
        | ("retry", PermissionDenied)
        | ("reloadSkills", SessionStart)
        | ("suppressOriginalPrompt", UserPromptSubmit | UserPromptExpansion) => value.is_boolean(),
        ("classifierContext", PostToolUse)
        | ("initialUserMessage", SessionStart)
        | ("sessionTitle", SessionStart | UserPromptSubmit)
        | ("displayContent", MessageDisplay)
        | ("worktreePath", WorktreeCreate) => value.is_string(),
        ("watchPaths", SessionStart | CwdChanged | FileChanged) => is_array_of(value, Value::is_string),
        ("decision.updatedPermissions", PermissionRequest) => is_array_of(value, is_permission_update),
        ("action", Elicitation | ElicitationResult) => is_one_of(value, &["accept", "decline", "cancel"]),
        ("content", Elicitation | ElicitationResult) => value.is_object(),
        _ => false,
    }
}

fn is_array_of(value: &Value, is_valid_item: fn(&Value) -> bool) -> bool {
    value.as_array().is_some_and(|items| items.iter().all(is_valid_item))
}

fn is_one_of(value: &Value, allowed_values: &[&str]) -> bool {
    value.as_str().is_some_and(|text| allowed_values.contains(&text))
}

/// Returns true if `update` is a valid element of `updatedPermissions`.
fn is_permission_update(update: &Value) -> bool {
    let is_valid_permission_rule =
        |rule: &Value| rule["toolName"].is_string() && rule.get("ruleContent").is_none_or(Value::is_string);
    let has_valid_arguments = match update["type"].as_str() {
        Some("addRules" | "replaceRules" | "removeRules") => {
            is_array_of(&update["rules"], is_valid_permission_rule)
                && is_one_of(&update["behavior"], &["allow", "deny", "ask"])
        }
        Some("setMode") => {
            is_one_of(&update["mode"], &["default", "acceptEdits", "bypassPermissions", "plan", "dontAsk", "auto"])
        }
        Some("addDirectories" | "removeDirectories") => is_array_of(&update["directories"], Value::is_string),
        _ => false,
    };
    let destinations = ["userSettings", "projectSettings", "localSettings", "session", "cliArg"];
    has_valid_arguments && is_one_of(&update["destination"], &destinations)
}

/// Moves the fields that are compatible with the final decision into the reply, and journals the others.
pub fn merge_compatible_fields(event: &Event, fields: Vec<PassthroughField>, response: &mut DispatchResult) {
    // Deny a call that one delegate defers (`permissionDecision` is `defer`) and another rewrites. The host ignores the
    // new input of a deferred call, and the guards have evaluated only the new input.
    if let Some(deferral) = fields.iter().find(|field| field.path == PERMISSION_DECISION_PATH)
        && response.delegate_output.input.is_some()
        && response.get_highest_priority_reply() != Some(ReplyKind::Deny)
    {
        let text =
            format!("{} defers a call whose input another delegate rewrites", deferral.record.format_qualified_name());
        let record = JournalRecord { outcome: Outcome::Denied, reason: text.clone(), ..deferral.record.clone() };
        response.records.push(record.clone());
        response.messages.push(RuleMessage { kind: ReplyKind::Deny, text, record });
    }
    for field in fields {
        if let Some(reason) = find_conflict(&field, event, response) {
            let reason = format!("the delegate's `{}` is dropped: {reason}", field.get_name());
            response.records.push(JournalRecord { outcome: Outcome::Dropped, reason, ..field.record });
        } else {
            let mut reply = Map::new();
            json::insert_at_path(&mut reply, &field.path, field.value);
            json::merge_values(&mut response.delegate_output.passthrough_reply, reply.into());
        }
    }
}

/// Returns the reason why `field` cannot be in a reply with the decision of `response`.
fn find_conflict(field: &PassthroughField, event: &Event, response: &DispatchResult) -> Option<String> {
    use EventName::{PermissionRequest, PreToolUse, UserPromptSubmit};
    let iter_blocking_messages =
        || response.messages.iter().filter(|message| matches!(message.kind, ReplyKind::Deny | ReplyKind::Ask));
    let is_blocked = iter_blocking_messages().next().is_some();
    let is_compatible = match field.path.as_str() {
        PERMISSION_DECISION_PATH => !is_blocked,
        INTERRUPT_PATH => is_blocked,
        UPDATED_PERMISSIONS_PATH => response.is_approved && !is_blocked,
        // On PreToolUse, PermissionRequest and UserPromptSubmit the host applies the decision and then ends the turn.
        // On Stop, `continue` makes the host skip the denial. So on all other events, forward these fields only if no
        // other rule blocks the event.
        "continue" | "stopReason" if !matches!(event.name, PreToolUse | PermissionRequest | UserPromptSubmit) => {
            iter_blocking_messages()
                .all(|message| message.record.format_qualified_name() == field.record.format_qualified_name())
        }
        _ => true,
    };
    if !is_compatible {
        Some("the field conflicts with the decision of the other rules".into())
    } else if is_blocked && field.value.to_string().len() > MAX_FIELD_BYTES_WITH_DECISION {
        Some(format!(
            "the field is larger than {MAX_FIELD_BYTES_WITH_DECISION} bytes, and the reply has a denial or an ask"
        ))
    } else {
        None
    }
}
