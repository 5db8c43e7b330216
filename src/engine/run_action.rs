//! Runs the commands of `run` rules sequentially, and converts the result of each command into a message.
//!
//! A guard is a rule that can deny the event or ask the user. A rule's checkpoint is the position up to which its
//! command has received the transcript.

use super::effects::{CommandError, CommandExit, Effects};
use super::environment::RuleEnvironment;
use super::event::Event;
use super::journal_record::{JournalRecord, Outcome};
use super::plan::{ForegroundCommand, Planned, RunCommand};
use super::response::{PartialResponse, RuleMessage, RuleResult};
use super::rule_state::{RuleStateStore, RuleStateValue};
use super::throttle::{StateErrorPolicy, ThrottleCheck};
use super::{hook_output, stop_loop_guard};
use crate::base::text::escape_for_terminal;
use crate::base::time::Duration;
use crate::rules::condition::Stage;
use crate::rules::events::ReplyKind;

const MAX_MESSAGE_BYTES: usize = 8000;

/// The reason why a planned command is not started.
pub struct NotStarted {
    pub outcome: Outcome,
    pub reason: String,
}

pub fn run_commands(
    runs: Vec<Planned<RunCommand>>,
    event: &Event,
    environment: &dyn RuleEnvironment,
    state_store: &mut dyn RuleStateStore,
    effects: &mut dyn Effects,
    response: &mut PartialResponse,
) {
    let timeouts: Vec<Duration> = runs.iter().map(|run| run.action.foreground.command.timeout).collect();
    for (index, Planned { action: run, rule_result }) in runs.into_iter().enumerate() {
        let foreground = &run.foreground;
        // The host is waiting for the denial, so no further command may delay it.
        let admission = if stop_loop_guard::has_effective_denial(event, state_store, response) {
            Err(NotStarted { outcome: Outcome::Held, reason: "not started: the event is already denied".into() })
        } else {
            check_throttles(foreground, event, environment, state_store, response)
        };
        if let Err(not_started) = admission {
            record_not_started(foreground, rule_result, not_started, event, response);
            continue;
        }
        response.rule_results.push(rule_result);
        state_store.release_lock();
        let Some(command_result) = effects.run_command(&foreground.build_call(event), &timeouts[index + 1..], response)
        else {
            continue;
        };
        let record = foreground
            .origin
            .build_record(effects.get_current_time(), Outcome::Ran, "")
            .with_duration(command_result.duration);
        match command_result.result {
            Ok(exit) => {
                if add_exit_to_response(&run, &exit, event, record, response) {
                    advance_checkpoint(foreground, &exit, event, state_store);
                }
            }
            Err(error) => response.messages.push(build_error_message(foreground, event, record, &error)),
        }
    }
}

/// Returns the `ask` of a guard that cannot be evaluated because of a value in the tool call, or `None` if `event` does
/// not allow `ask`. Without this `ask`, a model could bypass the guard with, for example, an argument that is too long
/// for `exec`.
pub fn build_unevaluated_ask(event: &Event, record: &JournalRecord, cause: &str) -> Option<RuleMessage> {
    let reason = format!("the guard cannot be evaluated for this call: {cause}");
    let text = format!("hookrules: {}: {reason}", record.format_qualified_name());
    let record = JournalRecord { outcome: Outcome::Asked, reason, ..record.clone() };
    event.name.get_allowed_replies().contains(&ReplyKind::Ask).then_some(RuleMessage {
        kind: ReplyKind::Ask,
        text,
        record,
    })
}

/// Returns the message for a command that did not start or did not finish.
pub fn build_error_message(
    foreground: &ForegroundCommand,
    event: &Event,
    record: JournalRecord,
    error: &CommandError,
) -> RuleMessage {
    if foreground.is_guard
        && error.is_caused_by_call
        && let Some(message) = build_unevaluated_ask(event, &record, &error.message)
    {
        return message;
    }
    build_failure_message(record, &error.message)
}

/// Returns the warning for a command that has failed.
pub fn build_failure_message(record: JournalRecord, reason: &str) -> RuleMessage {
    let text = format!("hookrules: {}: {reason}", record.format_qualified_name());
    RuleMessage {
        kind: ReplyKind::Warn,
        text,
        record: JournalRecord { outcome: Outcome::Failed, reason: reason.into(), ..record },
    }
}

/// Stores `exit.delivered_until` as the rule's checkpoint, if the command's input is `new_conversation`.
pub fn advance_checkpoint(
    foreground: &ForegroundCommand,
    exit: &CommandExit,
    event: &Event,
    state_store: &mut dyn RuleStateStore,
) {
    if foreground.checkpoint.is_some() {
        state_store.write_state(foreground.ids.checkpoint, exit.delivered_until.into_state(event.time)).ok();
    }
}

/// Checks the throttles of a command that is about to start, and counts the start if the throttles permit it.
pub fn check_throttles(
    foreground: &ForegroundCommand,
    event: &Event,
    environment: &dyn RuleEnvironment,
    state_store: &mut dyn RuleStateStore,
    response: &mut PartialResponse,
) -> Result<(), NotStarted> {
    let check = ThrottleCheck {
        throttles: &foreground.throttles,
        ids: foreground.ids,
        origin: &foreground.origin,
        now: event.time,
        // With `new_conversation`, the checkpoint advances when the command succeeds.
        advances_checkpoint: foreground.checkpoint.is_none(),
        on_state_error: StateErrorPolicy::FailClosed,
    };
    check
        .admit_firing(state_store, environment.get_transcript(), &mut response.records)
        .map_err(|throttled| NotStarted { outcome: throttled.get_outcome(), reason: throttled.to_string() })
}

/// Adds the journal record and the final `rule_result` of a command that is not started to `response`.
pub fn record_not_started(
    foreground: &ForegroundCommand,
    mut rule_result: RuleResult,
    NotStarted { outcome, reason }: NotStarted,
    event: &Event,
    response: &mut PartialResponse,
) {
    let record = foreground.origin.build_record(event.time, outcome, &reason);
    response.records.push(JournalRecord { is_notice: outcome == Outcome::Failed, ..record });
    rule_result.mark_not_fired(Stage::Throttle, reason);
    rule_result.invocation = None;
    response.rule_results.push(rule_result);
}

/// Adds the message or the journal record for `exit` to `response`. Returns true if the command has succeeded.
fn add_exit_to_response(
    run: &RunCommand,
    exit: &CommandExit,
    event: &Event,
    record: JournalRecord,
    response: &mut PartialResponse,
) -> bool {
    let (foreground, CommandExit { status, output, .. }) = (&run.foreground, exit);
    let qualified_name = foreground.origin.format_qualified_name();
    let blocking_decision = hook_output::find_blocking_decision(output, &event.name, foreground.is_guard);
    let has_succeeded = blocking_decision.is_none() && foreground.command.ok_exit.contains(status);
    let mut kind = if has_succeeded { run.success } else { run.failure };
    let mut reason = format!("exit {status}");
    let mut output_tail = format_output_tail(output);
    if let Some(blocking_decision) = blocking_decision {
        reason += ", with a blocking JSON reply";
        output_tail = if blocking_decision.reason.trim().is_empty() {
            format!("{qualified_name}: the command blocked the event without a reason")
        } else {
            format_output_tail(&blocking_decision.reason)
        };
        if kind == Some(ReplyKind::Deny) && event.name.get_allowed_replies().contains(&blocking_decision.kind) {
            kind = Some(blocking_decision.kind);
        }
    }
    if kind.is_none() && !output_tail.is_empty() {
        response
            .silent_outputs
            .push(format!("{qualified_name} printed this output, which is not included in the reply:\n{output_tail}"));
    }
    // A successful command with no output produces no context or warning, but a denial still applies.
    if has_succeeded && output_tail.is_empty() && kind != Some(ReplyKind::Deny) {
        kind = None;
    }
    let outcome = match kind {
        Some(kind @ (ReplyKind::Deny | ReplyKind::Ask)) => kind.into(),
        _ if !has_succeeded => Outcome::Failed,
        Some(kind) => kind.into(),
        None => Outcome::Ran,
    };
    // The output is not written to the journal, because it may quote the prompt or a tool's input.
    let record = JournalRecord { outcome, reason, ..record };
    match kind {
        Some(kind) => {
            let text = if output_tail.is_empty() {
                format!("{qualified_name}: the command exited with {status}")
            } else {
                output_tail
            };
            response.messages.push(RuleMessage { kind, text, record });
        }
        None => response.records.push(record),
    }
    has_succeeded
}

/// Returns the last `MAX_MESSAGE_BYTES` of a command's `output`, escaped for display.
pub fn format_output_tail(output: &str) -> String {
    let start = output.ceil_char_boundary(output.len().saturating_sub(MAX_MESSAGE_BYTES));
    let text = escape_for_terminal(output[start..].trim_matches(['\n', '\r']).trim_end());
    if start > 0 { format!("…{text}") } else { text }
}
