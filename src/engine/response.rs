//! The output of one event: a result for each rule, records for the journal, and a reply for the host.
//!
//! A delegate is a rule with the `delegate` action, which passes the event to a hook script.

use jiff::Timestamp;
use serde::Serialize;
use serde_json::Value;

use super::journal_record::{JournalRecord, Outcome};
use super::template_context::Invocation;
use crate::base::text::truncate_text;
use crate::rules::condition::Stage;
use crate::rules::events::ReplyKind;
use crate::rules::model::ActionKind;

const MAX_MESSAGE_BYTES: usize = 9900;

/// The output of the rules during the dispatch of an event, before that output is adapted to the host. The fields
/// correspond to those of [`DispatchResult`].
#[derive(Default)]
pub struct PartialResponse {
    /// The final rule results, in any order. A pending action owns the result of its rule until the action is executed.
    pub rule_results: Vec<RuleResult>,
    pub records: Vec<JournalRecord>,
    pub messages: Vec<RuleMessage>,
    pub silent_outputs: Vec<String>,
    pub is_approved: bool,
    pub uncovered_part: Option<UncoveredPart>,
    pub watched_paths: Vec<String>,
    pub delegate_output: DelegateOutput,
    /// Valid fields from delegates, which have yet to be checked against the final decision.
    pub passthrough_fields: Vec<PassthroughField>,
}

/// The result of dispatching one event.
#[derive(Default)]
pub struct DispatchResult {
    /// The rule results, in the order in which the rules were evaluated.
    pub rule_results: Vec<RuleResult>,
    pub records: Vec<JournalRecord>,
    /// The rules' messages, which [`Self::build_reply`] combines.
    pub messages: Vec<RuleMessage>,
    /// The messages that are deferred to a later event: warnings that the host would not display on this event, and
    /// context that exceeds the size limit of the reply.
    pub deferred: Vec<RuleMessage>,
    /// Lines for the user that name the rules which deny the event.
    pub attributions: Vec<String>,
    /// The output of `run` commands that is not included in the reply. `fire` displays it.
    pub silent_outputs: Vec<String>,
    /// True if `allow` rules or a delegate have approved the tool call.
    pub is_approved: bool,
    /// The part of the call that prevented `allow` rules from approving the call.
    pub uncovered_part: Option<UncoveredPart>,
    pub watched_paths: Vec<String>,
    pub delegate_output: DelegateOutput,
}

/// A field of a delegate's output that hookrules does not interpret.
pub struct PassthroughField {
    /// The dotted path of the field in the reply.
    pub path: String,
    pub value: Value,
    /// The journal record of the delegate.
    pub record: JournalRecord,
}

impl PassthroughField {
    pub fn get_name(&self) -> &str {
        self.path.rsplit_once('.').map_or(&self.path, |(_, name)| name)
    }
}

/// The parts of a reply that only delegates can produce, in Claude Code's format.
#[derive(Clone, Debug, Default)]
pub struct DelegateOutput {
    /// The replacement for the tool input.
    pub input: Option<Value>,
    /// The replacement for the tool output.
    pub output: Option<Value>,
    /// The passthrough fields that are compatible with the decision, as a reply. It is null if there are none.
    pub passthrough_reply: Value,
    /// The text for an event on which the host reads plain stdout and has no equivalent JSON field.
    pub plain_text_output: Vec<String>,
}

#[derive(Clone, Debug, Serialize)]
pub struct RuleResult {
    /// The name of the rule set.
    pub set: String,
    /// The name of the rule.
    pub rule: String,
    pub action: ActionKind,
    #[serde(rename = "fired")]
    pub has_fired: bool,
    /// The stage at which evaluation stopped. `None` if the rule fired, or if an earlier rule shadowed it.
    pub stage: Option<Stage>,
    #[serde(rename = "why")]
    pub reason: String,
    /// The command of the rule, with its placeholders expanded.
    #[serde(flatten)]
    pub invocation: Option<Invocation>,
    /// The time at which the rule's timer would fire.
    #[serde(rename = "due", skip_serializing_if = "Option::is_none")]
    pub due_at: Option<Timestamp>,
    /// True if the rule is not evaluated on events with this name.
    #[serde(skip)]
    pub is_for_other_event: bool,
    /// The index of this result in the order of evaluation.
    #[serde(skip)]
    pub sequence_number: usize,
}

/// The message of one rule to the host.
#[derive(Clone, Debug)]
pub struct RuleMessage {
    pub kind: ReplyKind,
    pub text: String,
    /// The record to write to the journal if the message is included in the reply.
    pub record: JournalRecord,
}

/// The combined reply of all rules to the host.
#[derive(Debug, Default)]
pub struct HostReply {
    pub blocking_decision: Option<BlockingDecision>,
    pub is_approved: bool,
    /// The text for the model.
    pub context: Option<String>,
    /// The text for the user.
    pub warning: Option<String>,
    /// The paths whose changes the host must report as FileChanged events.
    pub watched_paths: Vec<String>,
    pub delegate_output: DelegateOutput,
}

/// A decision that blocks the event, with its reason.
#[derive(Debug)]
pub enum BlockingDecision {
    Deny(String),
    Ask(String),
}

impl From<ReplyKind> for Outcome {
    fn from(kind: ReplyKind) -> Self {
        match kind {
            ReplyKind::Deny => Self::Denied,
            ReplyKind::Ask => Self::Asked,
            ReplyKind::Context => Self::Context,
            ReplyKind::Warn => Self::Warned,
        }
    }
}

impl RuleResult {
    pub fn mark_not_fired(&mut self, stage: Stage, reason: String) {
        self.has_fired = false;
        self.stage = Some(stage);
        self.reason = reason;
    }
}

impl PartialResponse {
    pub fn is_denied(&self) -> bool {
        self.messages.iter().any(|message| message.kind == ReplyKind::Deny)
    }

    /// Returns true if any message is a `deny` or an `ask`.
    pub fn is_blocked(&self) -> bool {
        self.messages.iter().any(|message| matches!(message.kind, ReplyKind::Deny | ReplyKind::Ask))
    }
}

impl DispatchResult {
    pub fn get_highest_priority_reply(&self) -> Option<ReplyKind> {
        self.messages.iter().chain(&self.deferred).map(|message| message.kind).min()
    }

    pub fn build_reply(&self) -> HostReply {
        // A denial takes precedence over an ask.
        let denial = self.join_messages(ReplyKind::Deny).map(BlockingDecision::Deny);
        let blocking_decision = denial.or_else(|| self.join_messages(ReplyKind::Ask).map(BlockingDecision::Ask));
        let is_deferred = self.delegate_output.passthrough_reply["hookSpecificOutput"]["permissionDecision"] == "defer";
        HostReply {
            is_approved: self.is_approved && blocking_decision.is_none() && !is_deferred,
            blocking_decision,
            delegate_output: self.delegate_output.clone(),
            context: self.join_messages(ReplyKind::Context),
            warning: self.join_messages(ReplyKind::Warn),
            watched_paths: self.watched_paths.clone(),
        }
    }

    /// Joins the texts of all messages of `kind` with newlines. Duplicate warnings are omitted.
    fn join_messages(&self, kind: ReplyKind) -> Option<String> {
        let mut texts: Vec<String> = Vec::new();
        if kind == ReplyKind::Warn {
            texts.clone_from(&self.attributions);
        }
        for message in self.messages.iter().filter(|message| message.kind == kind) {
            let text = if kind == ReplyKind::Context {
                message.text.clone()
            } else {
                truncate_text(&message.text, MAX_MESSAGE_BYTES)
            };
            if kind != ReplyKind::Warn || !texts.contains(&text) {
                texts.push(text);
            }
        }
        (!texts.is_empty()).then(|| texts.join("\n"))
    }

    /// Retains up to `max_units` UTF-16 code units of context, and defers the remainder.
    pub fn cap_context(&mut self, max_units: usize) {
        let mut remaining_units = max_units;
        let mut overflow_messages = Vec::new();
        for mut message in std::mem::take(&mut self.messages) {
            let unit_count = message.text.encode_utf16().count() + 1;
            if message.kind != ReplyKind::Context {
                self.messages.push(message);
            } else if unit_count <= remaining_units && overflow_messages.is_empty() {
                remaining_units -= unit_count;
                self.messages.push(message);
            } else if remaining_units == max_units && overflow_messages.is_empty() {
                // The message exceeds the limit of any single reply, so it is split.
                let remainder = message.text.split_off(find_split_offset(&message.text, max_units - 1));
                overflow_messages.push(RuleMessage { text: remainder, ..message.clone() });
                self.messages.push(message);
            } else {
                overflow_messages.push(message);
            }
        }
        self.deferred.splice(..0, overflow_messages);
    }
}

/// Returns the byte offset at which to split `text` so that the first part has at most `max_units` UTF-16 code units.
/// The split follows the last newline if that newline is in the second half of the part.
fn find_split_offset(text: &str, max_units: usize) -> usize {
    let mut unit_count = 0;
    let exceeds_limit = |c: char| {
        unit_count += c.len_utf16();
        unit_count > max_units
    };
    let max_offset = text.find(exceeds_limit).unwrap_or(text.len());
    text[..max_offset]
        .rfind('\n')
        .filter(|&newline_offset| newline_offset > max_offset / 2)
        .map_or(max_offset, |newline_offset| newline_offset + 1)
}

/// A part of a call that no `allow` rule covers.
pub struct UncoveredPart {
    /// The name of the program with its subcommand, or the name of the tool.
    pub name: String,
    pub reason: String,
}
