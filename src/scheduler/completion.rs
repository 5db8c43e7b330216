//! Handles the completion of a run.

use super::circuit_breaker::{BREAKER_SCOPES, BreakerId, CircuitBreaker};
use super::job::{Job, Phase, ReportMode};
use super::request::Completion;
use super::state::Scheduler;
use crate::base::time::Time;
use crate::engine::environment::TranscriptCheckpoint;
use crate::engine::ids::JobId;
use crate::engine::journal_record::Outcome;
use crate::engine::rule_state::RuleStateValue;

impl Scheduler {
    /// Applies `completion` to job `id`. Does nothing unless run `run_number` of that job is in progress.
    pub(super) fn handle_completion(&mut self, id: JobId, run_number: u32, completion: Completion, now: Time) {
        let Some(Phase::Running { started_at, stop_reason }) =
            self.jobs.get_job(id).filter(|job| job.run_count == run_number).map(|job| job.phase.clone())
        else {
            return;
        };
        let Some(job) = self.jobs.take_job(id) else { return };
        if matches!(completion, Completion::Succeeded { .. }) {
            self.reset_breakers(&job);
        }
        // A job that received a stop request is recorded as cancelled, because it may exit with status 0 without having
        // completed its task.
        if let Some(reason) = stop_reason {
            return self.finish_job(job, now, Outcome::Cancelled, reason);
        }
        match completion {
            Completion::Succeeded { checkpoint, has_remaining_rows } => {
                self.handle_success(job, checkpoint, has_remaining_rows, started_at, now)
            }
            Completion::Failed(reason) => self.handle_failure(job, reason, now),
            Completion::PermanentFailure(reason) => {
                self.handle_failure(Job { failure_count: job.policy.retries, ..job }, reason, now)
            }
            // A job that reports failures to the model is a check, for which a failure is a normal result. No circuit
            // breaker counts the failure, and the job is not retained for a manual retry.
            Completion::FailureReportedToModel(reason) => self.finish_job(job, now, Outcome::Failed, reason),
            Completion::Interrupted => {
                self.retry_or_retain_job(
                    job,
                    Outcome::Interrupted,
                    "the supervisor process exited unexpectedly; the job's exit status is unknown".into(),
                    now,
                );
            }
        }
    }

    /// Stores `checkpoint`, and requeues `job` if transcript rows remain. Otherwise removes `job` and the retryable
    /// jobs that it supersedes.
    fn handle_success(
        &mut self,
        job: Job,
        checkpoint: TranscriptCheckpoint,
        has_remaining_rows: bool,
        started_at: Time,
        now: Time,
    ) {
        if job.uses_checkpoint() {
            self.rule_states.insert_state(job.ids.checkpoint, checkpoint.into_state(now));
        }
        self.record_outcome(&job, now, Outcome::Succeeded, format!("after {}", now - started_at));
        if has_remaining_rows {
            let record = job.build_record(now, Outcome::Queued, "to process the remaining transcript");
            self.outbox.journal_records.push(record);
            if let Some(reached_limit) = self.check_start_limit(&job, now) {
                let reason = format!("processing of the remaining transcript is delayed: {reached_limit}");
                self.outbox.journal_records.push(job.build_record(now, Outcome::Held, reason).with_notice());
            }
            return self.enqueue_job(Job { is_continuation: true, failure_count: 0, bypasses_limits: false, ..job });
        }
        self.discard_job(job.id);
        let superseded_ids: Vec<JobId> = self
            .jobs
            .iter_retryable_with_key(job.get_supersede_key())
            .filter(|older| job.can_supersede(older))
            .map(|older| older.id)
            .collect();
        for id in superseded_ids {
            let Some(older) = self.jobs.take_job(id) else { continue };
            self.finish_job(older, now, Outcome::Cancelled, format!("superseded by job {}", job.id));
        }
    }

    /// Counts the failure in both circuit breakers of `job`, and then retries or retains `job`.
    fn handle_failure(&mut self, job: Job, reason: String, now: Time) {
        let mut breaker_notice = None;
        for scope in BREAKER_SCOPES {
            let id = BreakerId::from_job(&job, scope);
            self.changed_breakers.insert(id);
            breaker_notice = breaker_notice.or(self
                .circuit_breakers
                .entry(id)
                .or_insert_with(|| CircuitBreaker::new(&job, scope))
                .record_failure(&job, now));
        }
        let breaker_notice =
            breaker_notice.map(|reason| job.origin.build_record(now, Outcome::Held, reason).with_notice());
        self.retry_or_retain_job(job, Outcome::Failed, reason, now);
        self.outbox.journal_records.extend(breaker_notice);
    }

    /// Schedules a retry of `job`, or moves it to [`Phase::Retryable`] with `outcome` if no retries remain.
    fn retry_or_retain_job(&mut self, job: Job, outcome: Outcome, reason: String, now: Time) {
        let job = Job { failure_count: job.failure_count + 1, bypasses_limits: false, ..job };
        if job.failure_count <= job.policy.retries {
            let backoff = job.get_backoff_delay();
            self.record_outcome(&job, now, Outcome::Retrying, format!("{reason}; next attempt in {backoff}"));
            self.jobs.insert_job(Job { phase: Phase::Backoff { until: now + backoff }, ..job });
        } else if outcome == Outcome::Failed && job.reports.failure == ReportMode::Silent {
            self.retain_without_notice(job, now, outcome, reason);
        } else {
            self.retain_and_notify(job, now, outcome, reason);
        }
    }

    pub(super) fn reset_breakers(&mut self, job: &Job) {
        for id in BREAKER_SCOPES.map(|scope| BreakerId::from_job(job, scope)) {
            if self.circuit_breakers.remove(&id).is_some() {
                self.changed_breakers.insert(id);
            }
        }
    }
}
