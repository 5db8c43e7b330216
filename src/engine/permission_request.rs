//! Prevents a delegate's approval on PermissionRequest from overriding the `ask` of a guard on PreToolUse.
//!
//! A delegate is a rule with the `delegate` action, which passes the event to a hook script. A guard is a rule that can
//! deny the event or ask the user. The host sends PreToolUse before a tool call, and PermissionRequest before it
//! prompts the user for that call.

use super::environment::RuleEnvironment;
use super::event::Event;
use super::ids::RuleStateId;
use super::journal_record::{JournalRecord, Outcome};
use super::pipeline::Pipeline;
use super::response::{PartialResponse, RuleMessage};
use super::rule_evaluator::ResultScope;
use super::rule_state::{AskFlag, RuleStateStore, RuleStateValue};
use crate::base::digest::Digest;
use crate::rules::events::{EventName, ReplyKind};
use crate::rules::model::ActionKind;
use crate::rules::set::RuleSet;

/// Returns the state key of the call's [`AskFlag`]. The key hashes the input, because a PermissionRequest has no call
/// id.
fn get_ask_flag_id(event: &Event) -> RuleStateId {
    let input = event.payload.get_field("tool_input").to_string();
    RuleStateId(
        Digest::from_bytes("asked")
            .chain_bytes(event.get_session_id())
            .chain_bytes(event.payload.get_field("tool_name").as_bytes())
            .chain_bytes(input),
    )
}

/// Stores that the decision on the call is `ask`. The flag is needed because an `ask` from a rule's command cannot be
/// recomputed from the rules on PermissionRequest.
pub fn record_ask(event: &Event, sets: &[RuleSet], state_store: &mut dyn RuleStateStore, response: &PartialResponse) {
    let is_ask = response.is_blocked() && !response.is_denied();
    if is_ask && sets.iter().any(|set| set.may_delegate(&EventName::PermissionRequest)) {
        state_store.write_state(get_ask_flag_id(event), AskFlag { is_set: true }.into_state(event.time)).ok();
    }
}

/// Revokes the approval in `response` if a guard has asked about the call or that record is unreadable, if an `ask`
/// guard matches the call, or if any guard matches its rewritten input.
///
/// `event` is `original_event` with the input that the delegates have produced.
pub fn check_permission_request(
    original_event: &Event,
    event: &Event,
    sets: &[RuleSet],
    environment: &dyn RuleEnvironment,
    state_store: &mut dyn RuleStateStore,
    response: &mut PartialResponse,
) {
    let mut pre_tool_use_event = event.with_fields([("hook_event_name", "\"PreToolUse\"".into())]);
    pre_tool_use_event.name = EventName::PreToolUse;
    let pipeline = Pipeline { event: &pre_tool_use_event, environment, result_scope: ResultScope::MatchedRules };
    let guard_actions: Vec<ActionKind> = sets.iter().flat_map(|set| pipeline.list_guard_actions(set)).collect();
    let flag_id = get_ask_flag_id(original_event);
    let has_asked = state_store.read_state(flag_id).map_or(true, |state| AskFlag::from_state(&state).is_set);
    state_store.delete_state(flag_id);
    let is_rewritten = response.delegate_output.input.is_some();
    if !has_asked && guard_actions.iter().all(|action| !is_rewritten && *action != ActionKind::Ask) {
        return;
    }
    response.is_approved = false;
    for record in response.records.iter_mut().filter(|record| record.outcome == Outcome::Allowed) {
        record.outcome = Outcome::Held;
        record.reason = "delegate approval ignored: a PreToolUse guard matches this call".into();
        // The host applies a new input only with an approval.
        if is_rewritten {
            let text = format!(
                "{} rewrites the input of a call that a PreToolUse guard matches",
                record.format_qualified_name()
            );
            let record =
                JournalRecord { outcome: Outcome::Denied, reason: text.clone(), duration_ms: None, ..record.clone() };
            response.messages.push(RuleMessage { kind: ReplyKind::Deny, text, record });
        }
    }
}
