//! The last stages of the pipeline for a rule that has matched: checks whether the rule is suppressed or throttled, and
//! plans its action.
//!
//! A guard is a rule that can deny the event or ask the user. A delegate is a rule with the `delegate` action, which
//! passes the event to a hook script. A job is the background command of a `spawn` or an `arm` rule. A rule with a
//! command may be suppressed if the hook runs inside a job, or while `hookrules pause` is in effect.

use std::collections::BTreeSet;

use thiserror::Error;

use super::effects::{AppendRequest, JobRequest, SchedulerRequest};
use super::environment::RuleEnvironment;
use super::ids::{Fingerprint, FiringIds, KeyId, LockId};
use super::journal_record::{JournalRecord, Origin, Outcome};
use super::matcher::Matcher;
use super::plan::{AllowCandidate, ForegroundCommand, PendingAction, Plan, PlannedRequest, RunCommand};
use super::response::{RuleMessage, RuleResult};
use super::rule_state::{RuleStateError, RuleStateStore, read_checkpoint};
use super::run_action;
use super::template_context::{MissingValue, TemplateContext};
use super::throttle::{StateErrorPolicy, ThrottleCheck, Throttled};
use crate::base::digest::Digest;
use crate::base::paths;
use crate::rules::condition::Stage;
use crate::rules::events::EventName;
use crate::rules::events::ReplyKind;
use crate::rules::model::{Action, CommandSpec, JobSpec, Rule, RunSpec, StdinSource, Throttles};
use crate::rules::set::RuleSet;
use crate::rules::template::{Template, Variable};

/// A rule that has matched an event, with the values that are needed to plan its action.
pub struct Firing<'a> {
    pub set: &'a RuleSet,
    pub rule: &'a Rule,
    pub template_context: TemplateContext<'a>,
    pub environment: &'a dyn RuleEnvironment,
    pub origin: Origin,
}

/// The result of a rule that fires.
struct Fired {
    /// The text that `explain` shows for the rule.
    reason: String,
    /// `None` if the result of the rule is already final.
    pending_action: Option<PendingAction>,
}

impl Fired {
    fn from_reason(reason: String) -> Self {
        Self { reason, pending_action: None }
    }

    fn from_action(action: PendingAction, reason: impl Into<String>) -> Self {
        Self { reason: reason.into(), pending_action: Some(action) }
    }
}

/// The reason why a rule that has matched does not fire.
#[derive(Debug, Error)]
enum NotFired {
    #[error("inside a job: HOOKRULES_JOB is set")]
    InsideJob,
    #[error("hookrules is paused")]
    Paused,
    #[error("nothing new in the conversation")]
    NoNewConversation,
    #[error(transparent)]
    Throttled(Throttled),
    #[error(transparent)]
    MissingValue(#[from] MissingValue),
    #[error(transparent)]
    State(#[from] RuleStateError),
}

impl NotFired {
    fn get_stage_and_outcome(&self) -> (Stage, Outcome) {
        match self {
            Self::InsideJob | Self::Paused => (Stage::Suppression, Outcome::Held),
            Self::NoNewConversation => (Stage::Throttle, Outcome::Skipped),
            Self::Throttled(throttled) => (Stage::Throttle, throttled.get_outcome()),
            Self::MissingValue(_) | Self::State(_) => (Stage::Action, Outcome::Failed),
        }
    }
}

impl Firing<'_> {
    /// Adds the rule's action and its completed `rule_result` to `plan`.
    pub fn plan_action(
        &self,
        matcher: &Matcher,
        state_store: &mut dyn RuleStateStore,
        mut rule_result: RuleResult,
        plan: &mut Plan,
    ) {
        match self.try_plan_action(matcher, state_store, &mut rule_result, plan) {
            Ok(Fired { reason, pending_action }) => {
                plan.add_rule_result(RuleResult { has_fired: true, reason, ..rule_result }, pending_action);
            }
            Err(cause) => {
                let (stage, outcome) = cause.get_stage_and_outcome();
                let (event, record) = (self.template_context.event, self.build_record(outcome, &cause));
                if matches!(&cause, NotFired::MissingValue(missing) if missing.is_from_payload)
                    && self.rule.is_guard_on(&event.name)
                    && let Some(message) = run_action::build_unevaluated_ask(event, &record, &record.reason)
                {
                    plan.response.messages.push(message);
                } else {
                    plan.response.records.push(JournalRecord { is_notice: outcome == Outcome::Failed, ..record });
                }
                rule_result.mark_not_fired(stage, cause.to_string());
                plan.add_rule_result(rule_result, None);
            }
        }
    }

    /// Adds the request of `cancel_on` or `flush_on`, which cancel or fire the timer of an `arm` rule, to `plan`.
    /// `build_request` receives the key of the rule's timer.
    pub fn plan_timer_request(&self, build_request: fn(KeyId) -> SchedulerRequest, plan: &mut Plan) {
        match self.build_ids() {
            Ok(ids) => plan.requests.push(PlannedRequest { request: build_request(ids.key), rule_result: None }),
            Err(error) => {
                plan.response
                    .records
                    .push(self.build_record(Outcome::Failed, format!("cannot render the timer's `key`: {error}")));
            }
        }
    }

    fn try_plan_action(
        &self,
        matcher: &Matcher,
        state_store: &mut dyn RuleStateStore,
        rule_result: &mut RuleResult,
        plan: &mut Plan,
    ) -> Result<Fired, NotFired> {
        if self.rule.action.get_command().is_some() {
            let is_allowed_inside_job = || {
                self.rule.is_delegate()
                    && self.template_context.event.name == EventName::PreToolUse
                    && !self.environment.is_inside_nested_delegate()
            };
            if self.environment.is_inside_job() && !is_allowed_inside_job() {
                return Err(NotFired::InsideJob);
            }
            if !self.rule.is_guard_on(&self.template_context.event.name) && self.environment.is_paused() {
                return Err(NotFired::Paused);
            }
        }
        match &self.rule.action {
            Action::Allow if self.template_context.event.name != EventName::PreToolUse => {
                Ok(Fired::from_reason("`allow` applies only on PreToolUse".into()))
            }
            Action::Allow => {
                let root = self.template_context.default_dir.map(Into::into);
                let candidate = AllowCandidate { origin: self.origin.clone(), rule: self.rule.clone(), root };
                Ok(Fired::from_action(PendingAction::Allow(candidate), "the call is approved"))
            }
            Action::Skip => self.plan_skip(matcher, state_store, plan).map(Fired::from_reason),
            Action::Log { to } => self.plan_log(to.as_ref(), state_store, plan).map(Fired::from_reason),
            Action::Reply(kind) => self.plan_reply(*kind, state_store, plan).map(Fired::from_reason),
            Action::Run(run) => self.plan_run(run, state_store, rule_result),
            Action::Delegate(command) => self.plan_delegate(command, state_store, rule_result),
            Action::Job(spec) => self.plan_job(spec, rule_result),
        }
    }

    fn build_record(&self, outcome: Outcome, reason: impl ToString) -> JournalRecord {
        self.origin.build_record(self.template_context.event.time, outcome, reason)
    }

    /// Renders the rule's `key` if the rule needs a key, and returns the IDs under which the rule's state is stored.
    fn build_ids(&self) -> Result<FiringIds, MissingValue> {
        let Self { rule, template_context, .. } = self;
        let needs_key = rule.throttles.once || rule.throttles.cooldown.is_some() || rule.action.get_timer().is_some();
        // A job that reports to the model also uses the rule's `key`, because its pending result is superseded only by
        // a later job with the same key.
        let is_keyed = needs_key || rule.action.reports_to_model();
        let key = match &rule.key {
            Some(key) if is_keyed => template_context.render_text(key)?,
            None if needs_key => template_context.render_text(&Template::create_session_id_template())?,
            _ => String::new(),
        };
        let transcript_path = template_context.event.get_transcript_path().unwrap_or_default();
        Ok(FiringIds::new(&self.set.identity, rule, &key, template_context.event.get_session_id(), &transcript_path))
    }

    /// Checks the throttles of a rule that has no command.
    fn check_throttles(&self, state_store: &mut dyn RuleStateStore, plan: &mut Plan) -> Result<(), NotFired> {
        if self.rule.throttles == Throttles::default() {
            return Ok(());
        }
        let check = ThrottleCheck {
            throttles: &self.rule.throttles,
            ids: self.build_ids()?,
            origin: &self.origin,
            now: self.template_context.event.time,
            advances_checkpoint: true,
            on_state_error: StateErrorPolicy::FailOpen,
        };
        check
            .admit_firing(state_store, self.environment.get_transcript(), &mut plan.response.records)
            .map_err(NotFired::Throttled)
    }

    fn render_message(&self) -> Result<String, MissingValue> {
        self.rule.message.as_ref().map_or(Ok(String::new()), |message| self.template_context.render_text(message))
    }

    /// Journals the `skip`, and returns the journalled reason.
    fn plan_skip(
        &self,
        matcher: &Matcher,
        state_store: &mut dyn RuleStateStore,
        plan: &mut Plan,
    ) -> Result<String, NotFired> {
        let message = self.render_message()?;
        self.check_throttles(state_store, plan)?;
        let details = self
            .rule
            .checks
            .iter()
            .filter_map(|check| matcher.format_skip_details(check))
            .collect::<Vec<_>>()
            .join(", ");
        let reason = if message.is_empty() || details.is_empty() {
            message + &details
        } else {
            format!("{message} ({details})")
        };
        plan.response.records.push(self.build_record(Outcome::Skipped, &reason));
        Ok(reason)
    }

    /// Journals the rule's message, plans to append it to the file `destination`, and returns the message.
    fn plan_log(
        &self,
        destination: Option<&Template>,
        state_store: &mut dyn RuleStateStore,
        plan: &mut Plan,
    ) -> Result<String, NotFired> {
        let message = self.render_message()?;
        let mut append_request = None;
        if let (Some(destination), Some(line)) = (destination, &self.rule.message) {
            let path = self.template_context.render_path(destination)?;
            let is_external_path =
                destination.as_str().starts_with(['/', '~']) || destination.uses_variable(Variable::RulesDir);
            let is_confined = !is_external_path
                && paths::strip_directory_prefix(&path, &self.template_context.event.project.directory).is_some();
            append_request = Some(AppendRequest {
                origin: self.origin.clone(),
                path,
                line: self.template_context.render_line(line)?,
                is_confined,
            });
        }
        self.check_throttles(state_store, plan)?;
        plan.appends.extend(append_request);
        plan.response.records.push(self.build_record(Outcome::Logged, &message));
        Ok(message)
    }

    /// Adds the rule's message to the response as a reply of `kind`, and returns the text of the message.
    fn plan_reply(
        &self,
        kind: ReplyKind,
        state_store: &mut dyn RuleStateStore,
        plan: &mut Plan,
    ) -> Result<String, NotFired> {
        // A guard blocks the event even if its message or its key cannot be rendered.
        let is_guard = matches!(kind, ReplyKind::Deny | ReplyKind::Ask);
        let format_default_reason = || format!("stopped by the hookrules rule {}", self.origin.format_qualified_name());
        let text = match self.render_message() {
            Ok(text) if is_guard && text.trim().is_empty() => format_default_reason(),
            Err(error) if is_guard => format!("{} ({error})", format_default_reason()),
            message => message?,
        };
        match self.check_throttles(state_store, plan) {
            Err(NotFired::MissingValue(_)) if is_guard => {}
            result => result?,
        }
        plan.response.messages.push(RuleMessage {
            kind,
            record: self.build_record(kind.into(), &text),
            text: text.clone(),
        });
        Ok(text)
    }

    fn plan_run(
        &self,
        run: &RunSpec,
        state_store: &mut dyn RuleStateStore,
        rule_result: &mut RuleResult,
    ) -> Result<Fired, NotFired> {
        let foreground = self.plan_command(&run.command, self.template_context, state_store, rule_result)?;
        let [success, failure] =
            [run.success, run.failure].map(|kind| kind.map_or("silent".into(), |kind| kind.to_string()));
        let reason = format!("the hook waits for the command; success is {success}, and failure is {failure}");
        let command = RunCommand { foreground, success: run.success, failure: run.failure };
        Ok(Fired::from_action(PendingAction::Run(command), reason))
    }

    fn plan_delegate(
        &self,
        command: &CommandSpec,
        state_store: &mut dyn RuleStateStore,
        rule_result: &mut RuleResult,
    ) -> Result<Fired, NotFired> {
        // Run in the session's working directory only if it exists, because the session may have deleted it.
        let cwd = Some(self.template_context.event.cwd.as_str()).filter(|cwd| self.environment.is_existing_path(cwd));
        let foreground = self.plan_command(
            command,
            TemplateContext { default_dir: cwd, ..self.template_context },
            state_store,
            rule_result,
        )?;
        let reason = "the hook waits for the command, and forwards its output";
        Ok(Fired::from_action(PendingAction::Delegate(foreground), reason))
    }

    fn plan_command(
        &self,
        command: &CommandSpec,
        template_context: TemplateContext,
        state_store: &mut dyn RuleStateStore,
        rule_result: &mut RuleResult,
    ) -> Result<ForegroundCommand, NotFired> {
        let invocation = template_context.build_invocation(command)?;
        let ids = self.build_ids()?;
        let mut checkpoint = None;
        if command.stdin == StdinSource::NewConversation {
            let stored_checkpoint = read_checkpoint(ids, state_store)?;
            if !self.environment.get_transcript().has_new_rows_since(stored_checkpoint) {
                return Err(NotFired::NoNewConversation);
            }
            checkpoint = Some(stored_checkpoint);
        }
        rule_result.invocation = Some(invocation.clone());
        Ok(ForegroundCommand {
            origin: self.origin.clone(),
            command: command.clone(),
            invocation,
            ids,
            throttles: self.rule.throttles.clone(),
            checkpoint,
            is_guard: self.rule.is_guard_on(&template_context.event.name),
        })
    }

    fn plan_job(&self, spec: &JobSpec, rule_result: &mut RuleResult) -> Result<Fired, NotFired> {
        let ids = self.build_ids()?;
        let mut collected = Vec::new();
        if let Some(collect) = spec.timer.as_ref().and_then(|timer| timer.collect.as_ref()) {
            let mut distinct_values = BTreeSet::new();
            collected = self.template_context.render_arguments(collect)?;
            collected.retain(|value| !value.is_empty() && distinct_values.insert(value.clone()));
        }
        // The invocation is built here only to fail early and to be displayed. The job's supervisor process builds the
        // invocation again.
        rule_result.invocation =
            Some(TemplateContext { collected: &collected, ..self.template_context }.build_invocation(&spec.command)?);
        let lock = match &spec.lock {
            Some(name) => LockId(Digest::from_bytes(self.template_context.render_text(name)?)),
            // Each worktree has its own files, so a project's jobs in two worktrees need not wait for each other.
            None => match self
                .template_context
                .event
                .project
                .get_linked_worktree_root()
                .filter(|_| self.set.ancestor_depth.is_some())
            {
                Some(worktree_root) => LockId(ids.rule.0.chain_bytes(self.environment.resolve_symlinks(worktree_root))),
                None => LockId(ids.rule.0),
            },
        };
        let reads_transcript = spec.command.stdin.is_conversation() || self.rule.throttles.new_prompts.is_some();
        let job = JobRequest {
            origin: self.origin.clone(),
            rule_file: self.set.path.clone(),
            is_project_rule: self.set.ancestor_depth.is_some(),
            ids,
            lock,
            throttles: self.rule.throttles.clone(),
            spec: spec.clone(),
            has_transcript: reads_transcript && self.environment.get_transcript().get_file_size() > 0,
            collected,
            default_dir: self.template_context.default_dir.map(Into::into),
            date: spec.command.uses_variable(Variable::Date).then(|| self.environment.get_local_date()),
            files: spec
                .command
                .uses_variable(Variable::File)
                .then(|| self.template_context.files.unwrap_or(self.template_context.event.get_files()).to_vec()),
            fingerprint: spec
                .timer
                .is_none()
                .then(|| Fingerprint(self.template_context.event.payload.compute_fingerprint(ids.rule.0))),
        };
        Ok(Fired::from_action(PendingAction::Job(Box::new(job)), "submitted to the worker"))
    }
}
