//! Adapts the rules' messages to the replies that the host supports on the event.

use super::event::Event;
use super::journal_record::{JournalRecord, Outcome};
use super::response::{DispatchResult, RuleMessage};
use crate::base::text::truncate_text;
use crate::rules::events::ReplyKind;
use crate::rules::set::RuleSet;

/// Adds `messages` to `response` in the form that the host supports, with a journal record for each. An unsupported
/// `ask` becomes a `deny`, an unsupported warning is deferred to a later event, and any other unsupported message is
/// dropped.
pub fn add_adapted_messages(
    event: &Event,
    sets: &[RuleSet],
    messages: Vec<RuleMessage>,
    response: &mut DispatchResult,
) {
    let host_name = event.host.get_display_name();
    let is_denied = messages.iter().any(|message| message.kind == ReplyKind::Deny);
    for mut message in messages {
        if message.kind == ReplyKind::Ask && !event.supported_replies.contains(&ReplyKind::Ask) {
            let note = format!(" (this needs the user's approval, which {host_name} cannot ask for from a hook)");
            message.kind = ReplyKind::Deny;
            message.text += &note;
            message.record.outcome = Outcome::Denied;
            message.record.reason += &note;
        }
        match message.kind {
            ReplyKind::Warn if !event.can_show_warning() => defer_warning(message, response),
            kind if !event.supported_replies.contains(&kind) => response.records.push(match message.record.outcome {
                Outcome::Failed => message.record.with_notice(),
                _ => JournalRecord {
                    outcome: Outcome::Dropped,
                    reason: format!("{host_name} ignores `{kind}` on {}", event.name),
                    ..message.record
                },
            }),
            kind => {
                if kind == ReplyKind::Deny || (kind == ReplyKind::Ask && !is_denied) {
                    add_attribution(&mut message, event, sets, response);
                }
                response.records.push(message.record.clone());
                response.messages.push(message);
            }
        }
    }
    response.cap_context(event.max_context_utf16_units);
}

fn defer_warning(mut message: RuleMessage, response: &mut DispatchResult) {
    // The warning is displayed during a later event, so prefix the output of a failed command with the rule name and
    // the original event.
    let qualified_name = message.record.format_qualified_name();
    if message.record.outcome == Outcome::Failed && !message.text.contains(&qualified_name) {
        message.text = format!(
            "hookrules: {qualified_name} failed: {} on {}\n{}",
            message.record.reason, message.record.event, message.text
        );
    }
    response.records.push(message.record.clone());
    response.deferred.push(message);
}

/// Shows the user the name of the rule that denies or asks, because the host reports only that a hook blocked the
/// event.
fn add_attribution(message: &mut RuleMessage, event: &Event, sets: &[RuleSet], response: &mut DispatchResult) {
    let JournalRecord { set: set_name, .. } = &message.record;
    let qualified_name = message.record.format_qualified_name();
    let mut same_name_sets = sets.iter().filter(|other| other.get_name() == set_name);
    let is_file_deleted =
        same_name_sets.any(|set| set.is_file_deleted && set.iter_rules().any(|rule| rule.name == message.record.rule));
    // The command that revokes the rule is displayed to the user only, not to the model.
    let mut revoke_hint = String::new();
    if is_file_deleted {
        revoke_hint = format!(
            ". The rule's file is deleted, and the rule remains active until `hookrules trust --revoke {set_name}`"
        );
        message.text += " (the rule's file is deleted, and its trusted version remains active)";
    }
    let includes_rule_name = message.text.contains(&qualified_name);
    if message.kind == ReplyKind::Ask {
        // Append the rule name to the reason, because a warning would be displayed only after the user has answered the
        // permission prompt.
        if !includes_rule_name {
            message.text += &format!(" (asked by the hookrules rule {qualified_name})");
        }
    } else if !includes_rule_name || is_file_deleted {
        // Gemini CLI displays this warning instead of the reason, so the warning includes the reason.
        let reason = truncate_text(message.record.reason.lines().next().unwrap_or(""), 200);
        let text = format!(
            "hookrules: {qualified_name} denied this {}: {}{revoke_hint}",
            event.name,
            reason.trim_end_matches('.')
        );
        if event.can_show_warning() {
            response.attributions.push(text);
        } else {
            response.deferred.push(RuleMessage { kind: ReplyKind::Warn, text, record: message.record.clone() });
        }
    }
}
