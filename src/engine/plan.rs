//! The actions that the pipeline has selected for one event, before they are executed.

use super::effects::{AppendRequest, CommandCall, JobRequest, SchedulerRequest};
use super::environment::RuleCheckpoint;
use super::event::Event;
use super::ids::FiringIds;
use super::journal_record::Origin;
use super::response::{PartialResponse, RuleResult};
use super::template_context::Invocation;
use crate::rules::events::ReplyKind;
use crate::rules::model::{CommandSpec, Rule, Throttles};

#[derive(Default)]
pub struct Plan {
    pub response: PartialResponse,
    pub requests: Vec<PlannedRequest>,
    /// The lines that `log` rules append to files.
    pub appends: Vec<AppendRequest>,
    pub runs: Vec<Planned<RunCommand>>,
    pub delegates: Vec<Planned<ForegroundCommand>>,
    pub allow_candidates: Vec<Planned<AllowCandidate>>,
    /// True if an earlier rule has shadowed a `delegate` rule, so that the delegate's hook script does not run.
    pub has_shadowed_delegate: bool,
    rule_result_count: usize,
}

/// An action with the result of its rule. The code that executes the action completes `rule_result`, and moves it to
/// [`PartialResponse::rule_results`].
pub struct Planned<T> {
    pub action: T,
    pub rule_result: RuleResult,
}

/// An action whose execution can still change the result of its rule.
pub enum PendingAction {
    Allow(AllowCandidate),
    Run(RunCommand),
    Delegate(ForegroundCommand),
    Job(Box<JobRequest>),
}

pub struct PlannedRequest {
    pub request: SchedulerRequest,
    /// `None` for `cancel_on` and `flush_on`, which produce no rule result.
    pub rule_result: Option<RuleResult>,
}

/// An `allow` rule whose conditions match, apart from those on the tool call, which are evaluated later.
pub struct AllowCandidate {
    pub origin: Origin,
    pub rule: Rule,
    /// The directory of the rule set, if it is an ancestor of the project. Relative globs also resolve against it.
    pub root: Option<String>,
}

/// A command that the session waits for.
pub struct ForegroundCommand {
    pub origin: Origin,
    pub command: CommandSpec,
    pub invocation: Invocation,
    pub ids: FiringIds,
    /// The throttles are checked just before the start, so that a command that never starts is not counted.
    pub throttles: Throttles,
    /// The rule's transcript checkpoint, if the input is `new_conversation`.
    pub checkpoint: Option<RuleCheckpoint>,
    /// True if the rule is a guard on this event: it can deny the event or ask the user.
    pub is_guard: bool,
}

/// The command of a `run` rule, with the kinds of reply for its success and for its failure. `None` means no reply.
pub struct RunCommand {
    pub foreground: ForegroundCommand,
    pub success: Option<ReplyKind>,
    pub failure: Option<ReplyKind>,
}

impl Plan {
    /// Adds the result of the rule that was evaluated last. A pending `action` takes ownership of `rule_result`.
    pub fn add_rule_result(&mut self, mut rule_result: RuleResult, action: Option<PendingAction>) {
        rule_result.sequence_number = self.rule_result_count;
        self.rule_result_count += 1;
        match action {
            None => self.response.rule_results.push(rule_result),
            Some(PendingAction::Allow(action)) => self.allow_candidates.push(Planned { action, rule_result }),
            Some(PendingAction::Run(action)) => self.runs.push(Planned { action, rule_result }),
            Some(PendingAction::Delegate(action)) => self.delegates.push(Planned { action, rule_result }),
            Some(PendingAction::Job(job)) => {
                self.requests
                    .push(PlannedRequest { request: SchedulerRequest::Submit(job), rule_result: Some(rule_result) });
            }
        }
    }

    /// Returns true if a rule has denied the event, or if a pending command can deny it.
    pub fn may_deny(&self) -> bool {
        self.response.is_denied()
            || !self.delegates.is_empty()
            || self.runs.iter().any(|run| [run.action.success, run.action.failure].contains(&Some(ReplyKind::Deny)))
    }
}

impl ForegroundCommand {
    pub fn build_call<'a>(&'a self, event: &'a Event) -> CommandCall<'a> {
        CommandCall {
            origin: &self.origin,
            command: &self.command,
            invocation: &self.invocation,
            event,
            checkpoint: self.checkpoint,
        }
    }
}
