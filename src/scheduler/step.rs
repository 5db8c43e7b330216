//! The scheduler's two kinds of state transition: applying a request, and advancing the time.

use super::job::{Phase, RETRY_RETENTION_PERIOD};
use super::request::{Request, Rerun};
use super::state::{Scheduler, SchedulerEnvironment};
use crate::base::time::{Duration, Time};
use crate::engine::effects::{Admission, SchedulerRequest};
use crate::engine::ids::RuleStateId;
use crate::engine::journal_record::{JournalRecord, Outcome};
use crate::engine::rule_state::RuleStateStore;
use crate::rules::units::MAX_DURATION;

const MAX_RULE_STATE_COUNT: usize = 20_000;

impl Scheduler {
    pub fn apply_request(&mut self, request: Request, now: Time, environment: &dyn SchedulerEnvironment) {
        match request {
            Request::Submit(job, fingerprint) => self.submit_job(*job, fingerprint, now, environment),
            Request::Cancel(key, event_name) => self.cancel_timer(key, &event_name, now),
            Request::Flush(key) => self.flush_timer(key, now, environment),
            Request::Ended { id, run_number, completion } => self.handle_completion(id, run_number, completion, now),
            Request::Retry(ids) => {
                self.apply_request(Request::Rerun(Rerun { ids, ..Rerun::default() }), now, environment)
            }
            Request::Rerun(rerun) => rerun.ids.iter().for_each(|&id| self.retry_job(id, &rerun, now)),
            Request::Abort(ids) => ids.into_iter().for_each(|id| self.cancel_manually(id, now)),
            Request::Uninstalled => self.handle_uninstall(now),
        }
    }

    /// Applies `request`, which was built from `scheduler_request`, and returns the outcome for the submitted job.
    pub fn apply_and_get_admission(
        &mut self,
        scheduler_request: &SchedulerRequest,
        request: Request,
        now: Time,
        environment: &dyn SchedulerEnvironment,
    ) -> Option<Admission> {
        let id = request.get_job().map(|job| job.id);
        let previous_record_count = self.outbox.journal_records.len();
        self.apply_request(request, now, environment);
        let SchedulerRequest::Submit(_) = scheduler_request else { return None };
        let record = self.outbox.journal_records[previous_record_count..].iter().rfind(|record| record.job == id)?;
        let due = match self.jobs.get_job(id?).map(|job| &job.phase) {
            Some(Phase::Armed { due, .. }) => Some(*due),
            _ => None,
        };
        Some(Admission { outcome: record.outcome, reason: record.reason.clone(), due_at: due })
    }

    /// Processes all deadlines up to `now`. Earlier requests must have been applied, so that a cancellation takes
    /// precedence over its timer.
    pub fn advance_time(&mut self, now: Time, environment: &dyn SchedulerEnvironment) {
        while let Some((_, id)) = self.jobs.get_next_deadline().filter(|&(deadline, _)| deadline <= now) {
            let Some(job) = self.jobs.take_job(id) else { break };
            match job.phase {
                _ if job.is_past_retention(now) => {
                    let record = job.build_record(now, Outcome::Dropped, "the job was not retried within 7 days");
                    self.outbox.journal_records.push(JournalRecord { is_notice: !job.is_retryable(), ..record });
                    self.discard_job(job.id);
                }
                _ if job.get_expiry_time() <= now => {
                    let reason = format!("the job could not start within {} of its event", job.policy.expires);
                    self.retain_and_notify(job, now, Outcome::Expired, reason);
                }
                Phase::Armed { .. } => self.admit_job(job, now, environment),
                _ => self.enqueue_job(job),
            }
        }
        self.start_ready_jobs(now, environment);
        self.prune_expired_state(now);
    }

    /// Returns the time at which [`Self::advance_time`] must next be called, unless a request arrives first.
    pub fn get_next_deadline(&self, now: Time) -> Option<Time> {
        let limit_deadlines = self
            .jobs
            .iter_first_queued_per_rule()
            .filter_map(|job| Some(now + self.check_start_limit(job, now)?.retry_after));
        let has_queued_jobs = self.jobs.iter_first_queued_per_rule().next().is_some();
        let breaker_deadlines = self
            .circuit_breakers
            .values()
            .take_while(|_| has_queued_jobs)
            .filter_map(|breaker| breaker.open_until.filter(|&until| until > now));
        limit_deadlines
            .chain(breaker_deadlines)
            .chain(self.jobs.get_next_deadline().map(|(deadline, _)| deadline))
            .min()
    }

    /// Removes old rule states and circuit breakers, once a day or when [`MAX_RULE_STATE_COUNT`] is exceeded.
    fn prune_expired_state(&mut self, now: Time) {
        let was_pruned_recently =
            self.last_pruned_at.is_some_and(|last_pruned_at| (now - last_pruned_at).abs() < Duration::from_days(1));
        if was_pruned_recently && self.rule_states.states.len() <= MAX_RULE_STATE_COUNT {
            return;
        }
        self.last_pruned_at = Some(now);
        let mut states_oldest_first: Vec<(Time, RuleStateId)> =
            self.rule_states.states.iter().map(|(id, rule_state)| (rule_state.last_used_at, *id)).collect();
        states_oldest_first.sort_unstable();
        // Pruning to 90% of the maximum prevents the next insertion from causing another sort.
        let excess_count = if states_oldest_first.len() > MAX_RULE_STATE_COUNT {
            states_oldest_first.len() - MAX_RULE_STATE_COUNT * 9 / 10
        } else {
            0
        };
        let expired_count = states_oldest_first.partition_point(|&(last_used_at, _)| now - last_used_at > MAX_DURATION);
        for &(_, id) in &states_oldest_first[..excess_count.max(expired_count)] {
            self.rule_states.delete_state(id);
        }
        self.reset_matching_breakers(|breaker| now - breaker.last_failure > RETRY_RETENTION_PERIOD);
    }
}
