//! Evaluates the rules on one event and executes their actions, for the subcommands `hook`, `fire`, `explain`, `test`
//! and `replay`.
//!
//! A guard is a rule that can deny the event or ask the user. A delegate is a rule with the `delegate` action, which
//! passes the event to a hook script. A job is the background command of a `spawn` or an `arm` rule. A rule is
//! shadowed, and takes no action, if an earlier rule of its set has consumed the event.

use super::delegates::{DelegateRunner, build_rewritten_event, has_wrapped_command};
use super::effects::{Effects, SchedulerRequest};
use super::environment::RuleEnvironment;
use super::event::Event;
use super::journal_record::Outcome;
use super::pipeline::Pipeline;
use super::plan::{Plan, PlannedRequest};
use super::response::{DispatchResult, PartialResponse};
pub use super::rule_evaluator::ResultScope;
use super::rule_state::RuleStateStore;
use super::{allow, host_adaptation, job_requests, passthrough, permission_request, run_action, stop_loop_guard};
use crate::rules::events::{EventName, ReplyKind};
use crate::rules::model::{Action, Rule};
use crate::rules::set::RuleSet;

/// The inputs that all phases share.
struct Dispatcher<'a> {
    sets: &'a [RuleSet],
    environment: &'a dyn RuleEnvironment,
    state_store: &'a mut dyn RuleStateStore,
    effects: &'a mut dyn Effects,
    result_scope: ResultScope,
}

/// Evaluates `sets` on `original_event`, executes their actions through `effects`, and returns the result.
/// `state_store` contains the throttles and the checkpoints of the rules that have no job.
pub fn dispatch_event(
    original_event: &Event,
    sets: &[RuleSet],
    environment: &dyn RuleEnvironment,
    state_store: &mut dyn RuleStateStore,
    effects: &mut dyn Effects,
    result_scope: ResultScope,
) -> DispatchResult {
    // Ignore a duplicate delivery of a Stop, because its denial would be counted twice.
    if environment.is_duplicate_delivery() && original_event.name.is_stop() {
        return DispatchResult::default();
    }
    let mut dispatcher = Dispatcher { sets, environment, state_store, effects, result_scope };
    let mut plan = Plan::default();
    let event_name = &original_event.name;
    let may_rewrite = event_name.supports_input_rewrite() && sets.iter().any(|set| set.may_delegate(event_name));
    let rewritten_event = if may_rewrite { dispatcher.rewrite_input(original_event, &mut plan) } else { None };
    let event = rewritten_event.as_ref().unwrap_or(original_event);
    // If `rewrite_input` was called, the delegates have already run.
    let is_selected: fn(&Rule) -> bool = if may_rewrite { |rule| !rule.is_delegate() } else { |_| true };
    dispatcher.evaluate_rules(event, is_selected, &mut plan);
    if let Some(rewritten_event) = &rewritten_event {
        dispatcher.check_original_input(original_event, rewritten_event, &mut plan);
    }
    let mut response = dispatcher.execute_plan(event, plan);
    if event.name == EventName::PermissionRequest && response.is_approved {
        permission_request::check_permission_request(
            original_event,
            event,
            sets,
            environment,
            state_store,
            &mut response,
        );
    }
    permission_request::record_ask(event, sets, state_store, &response);
    state_store.release_lock();
    build_response(event, sets, response)
}

impl Dispatcher<'_> {
    /// Runs the delegates before all other rules, which must evaluate the input that the tool will receive. Returns the
    /// event with the new input, or `None` if no delegate has rewritten the input.
    fn rewrite_input(&mut self, event: &Event, plan: &mut Plan) -> Option<Event> {
        let pipeline = Pipeline { event, environment: self.environment, result_scope: self.result_scope };
        for set in self.sets.iter().filter(|set| set.may_delegate(&event.name)) {
            pipeline.plan_rules(set, Rule::is_delegate, self.state_store, plan);
        }
        self.run_delegates(event, plan);
        plan.response.delegate_output.input.as_ref().map(|input| build_rewritten_event(event, input))
    }

    /// Adds the actions of the rules that `is_selected` accepts to `plan`.
    fn evaluate_rules(&mut self, event: &Event, is_selected: fn(&Rule) -> bool, plan: &mut Plan) {
        let pipeline = Pipeline { event, environment: self.environment, result_scope: self.result_scope };
        for set in self.sets {
            pipeline.plan_rules(set, is_selected, self.state_store, plan);
        }
    }

    /// Also evaluates the `deny` and `ask` rules on the original input if a rule has shadowed a delegate, or if the
    /// rewrite has wrapped a command, because a guard cannot match a command inside an unknown wrapper.
    fn check_original_input(&mut self, original_event: &Event, rewritten_event: &Event, plan: &mut Plan) {
        if !plan.response.is_blocked()
            && (plan.has_shadowed_delegate || has_wrapped_command(original_event, rewritten_event, self.environment))
        {
            let is_blocking = |rule: &Rule| matches!(rule.action, Action::Reply(ReplyKind::Deny | ReplyKind::Ask));
            self.evaluate_rules(original_event, is_blocking, plan);
        }
    }

    fn execute_plan(&mut self, event: &Event, mut plan: Plan) -> PartialResponse {
        self.state_store.release_lock();
        // Jobs are submitted first, because a host may kill the hook within milliseconds. The exception is a Stop that
        // may be denied: the turn may then continue, so only cancellations are sent before the decision.
        let may_continue_turn = event.name.is_stop() && plan.may_deny();
        let is_postponed =
            |planned: &PlannedRequest| may_continue_turn && !matches!(planned.request, SchedulerRequest::Cancel(_));
        let (postponed_requests, requests): (Vec<_>, Vec<_>) = plan.requests.drain(..).partition(is_postponed);
        // Inside a job the pipeline plans no requests, and even an empty submission would resume the project's jobs, so
        // nothing is sent.
        if !self.environment.is_inside_job() {
            job_requests::send_requests(event, requests, self.effects, &mut plan.response);
        }
        for append in &plan.appends {
            if let Err(error) = self.effects.append_line(append) {
                let record =
                    append.origin.build_record(event.time, Outcome::Failed, format!("cannot append to `to`: {error}"));
                plan.response.records.push(record.with_notice());
            }
        }
        self.run_delegates(event, &mut plan);
        let Plan { mut response, runs, allow_candidates, .. } = plan;
        run_action::run_commands(runs, event, self.environment, self.state_store, self.effects, &mut response);

        stop_loop_guard::limit_denials(event, self.state_store, &mut response);
        self.state_store.release_lock();
        if response.is_denied() && event.supported_replies.contains(&ReplyKind::Deny) {
            job_requests::suppress_requests(event, postponed_requests, &mut response);
        } else if !postponed_requests.is_empty() {
            job_requests::send_requests(event, postponed_requests, self.effects, &mut response);
        }
        allow::evaluate_allow_rules(event, allow_candidates, self.environment, &mut response);
        response
    }

    fn run_delegates(&mut self, event: &Event, plan: &mut Plan) {
        let runner = DelegateRunner {
            event,
            environment: self.environment,
            state_store: self.state_store,
            response: &mut plan.response,
        };
        runner.run_commands(std::mem::take(&mut plan.delegates), self.sets, self.effects);
    }
}

/// Builds the final response, with only the messages and the delegates' fields that the host supports on `event`.
fn build_response(event: &Event, sets: &[RuleSet], partial_response: PartialResponse) -> DispatchResult {
    let PartialResponse {
        mut rule_results,
        records,
        messages,
        silent_outputs,
        is_approved,
        uncovered_part,
        watched_paths,
        delegate_output,
        passthrough_fields,
    } = partial_response;
    rule_results.sort_unstable_by_key(|rule_result| rule_result.sequence_number);
    let mut response = DispatchResult {
        rule_results,
        records,
        silent_outputs,
        is_approved,
        uncovered_part,
        watched_paths,
        delegate_output,
        ..DispatchResult::default()
    };
    host_adaptation::add_adapted_messages(event, sets, messages, &mut response);
    passthrough::merge_compatible_fields(event, passthrough_fields, &mut response);
    response
}
