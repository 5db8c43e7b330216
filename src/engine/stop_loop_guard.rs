//! Counts consecutive denied Stops and wakes, so that no rule can keep the model in an infinite loop. Stop is the event
//! at the end of the model's turn, and a denied Stop continues the turn. A wake starts a new turn in an idle session
//! with a job's result.

use super::event::Event;
use super::ids::RuleStateId;
use super::journal_record::Outcome;
use super::response::{DispatchResult, PartialResponse};
use super::rule_state::{DenialCounter, RuleStateError, RuleStateStore, RuleStateValue};
use crate::base::digest::Digest;
use crate::base::time::Time;
use crate::rules::events::{EventName, ReplyKind};

const MAX_DENIAL_COUNT: u64 = 3;
pub const WAKE_REASON: &str = "the job's result woke the session";
pub const WAKE_LIMIT_REASON: &str =
    "the limit of 3 consecutive denials and wakes is reached; the result is deferred to the session's next event";

/// Returns the state key of a [`DenialCounter`]. `agent_id` is empty for the main thread of the session.
fn build_counter_id(event: &EventName, session_id: &str, agent_id: &[u8]) -> RuleStateId {
    RuleStateId(Digest::from_bytes(event.as_str()).chain_bytes(session_id).chain_bytes(agent_id))
}

fn get_counter_id(event: &Event) -> RuleStateId {
    build_counter_id(&event.name, event.get_session_id(), event.payload.get_field("agent_id").as_bytes())
}

/// The host sets `stop_hook_active` on the Stop that follows a denial or a wake.
fn is_stop_hook_active(event: &Event) -> bool {
    event.payload.get_field("stop_hook_active").is_true()
}

/// Returns the stored counter, or the default if the user has sent a prompt since the last counted wake.
fn read_counter(event: &Event, state_store: &mut dyn RuleStateStore) -> Result<DenialCounter, RuleStateError> {
    let counter = DenialCounter::from_state(&state_store.read_state(get_counter_id(event))?);
    let has_prompt_since_wake = counter.last_wake_at.is_some() && !is_stop_hook_active(event);
    Ok(if has_prompt_since_wake { DenialCounter::default() } else { counter })
}

/// Counts a wake of the session `session_id`. Returns false if the limit is reached, or if the counter cannot be
/// updated.
pub fn count_wake(session_id: &str, now: Time, state_store: &mut dyn RuleStateStore) -> bool {
    let id = build_counter_id(&EventName::Stop, session_id, b"");
    let Ok(state) = state_store.read_state(id) else { return false };
    let count = DenialCounter::from_state(&state).count;
    count < MAX_DENIAL_COUNT
        && state_store
            .write_state(id, DenialCounter { count: count + 1, last_wake_at: Some(now) }.into_state(now))
            .is_ok()
}

/// Returns true if the session is idle after `event`, so that a job result may wake the session.
pub fn is_session_idle_after(event: &Event, response: &DispatchResult) -> bool {
    event.name == EventName::Stop
        && event.capabilities.can_wake
        && response.get_highest_priority_reply() != Some(ReplyKind::Deny)
}

pub fn should_clear_idle_state(event: &EventName) -> bool {
    use EventName::{Interrupt, SessionEnd, StopFailure, UserPromptSubmit};
    matches!(event, UserPromptSubmit | Interrupt | StopFailure | SessionEnd)
}

/// Returns true if `response` contains a denial that [`limit_denials`] will not override.
pub fn has_effective_denial(event: &Event, state_store: &mut dyn RuleStateStore, response: &PartialResponse) -> bool {
    response.is_denied()
        && (!event.name.is_stop()
            || read_counter(event, state_store).is_ok_and(|counter| counter.count < MAX_DENIAL_COUNT))
}

/// Counts the denial of a Stop. Converts the denials in `response` to warnings if the limit is reached or the counter
/// cannot be updated. A Stop that is not denied, or whose denials are converted, resets the counter, unless a wake
/// started the turn.
pub fn limit_denials(event: &Event, state_store: &mut dyn RuleStateStore, response: &mut PartialResponse) {
    if !event.name.is_stop() {
        return;
    }
    let id = get_counter_id(event);
    if response.is_denied() {
        let reason = match read_counter(event, state_store) {
            Ok(counter) if counter.count >= MAX_DENIAL_COUNT => {
                format!("the limit of {MAX_DENIAL_COUNT} consecutive denials is reached")
            }
            Ok(counter) => match state_store
                .write_state(id, DenialCounter { count: counter.count + 1, ..counter }.into_state(event.time))
            {
                Ok(()) => return,
                Err(error) => error.to_string(),
            },
            Err(error) => error.to_string(),
        };
        for message in response.messages.iter_mut().filter(|message| message.kind == ReplyKind::Deny) {
            let reason = format!("the denial of {} is ignored: {reason}", event.name);
            message.kind = ReplyKind::Warn;
            message.text = format!("hookrules: {}: {reason}\n{}", message.record.format_qualified_name(), message.text);
            message.record.outcome = Outcome::Held;
            message.record.reason = reason;
        }
    }
    // Do not reset the counter if a wake has started this turn.
    let is_woken_turn = is_stop_hook_active(event)
        && state_store.read_state(id).is_ok_and(|state| DenialCounter::from_state(&state).last_wake_at.is_some());
    if !is_woken_turn {
        state_store.delete_state(id);
    }
}
