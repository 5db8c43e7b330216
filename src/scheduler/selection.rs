//! Selects and starts the next queued job.

use super::circuit_breaker::{BREAKER_SCOPES, BreakerId, BreakerScope, CircuitBreaker};
use super::job::{Job, Phase, TRANSCRIPT_LAG};
use super::state::{Scheduler, SchedulerEnvironment};
use crate::base::time::Time;
use crate::engine::ids::{JobId, LockId};
use crate::engine::journal_record::Outcome;
use crate::engine::rate_limit::{self, LimitReached};
use crate::engine::rule_state::RuleState;
use crate::engine::throttle::{Throttled, require_prompts};

const MAX_RUNNING_COUNT: usize = 16;

impl Scheduler {
    pub(super) fn start_ready_jobs(&mut self, now: Time, environment: &dyn SchedulerEnvironment) {
        while let Some(job) = self.select_next_job(now, environment).and_then(|id| self.jobs.take_job(id)) {
            match self.get_skip_reason(&job, environment) {
                // The job was running when its rule was deleted, and was requeued for a retry or a continuation.
                _ if job.is_rule_deleted && !job.is_retried => {
                    self.retain_and_notify(
                        job,
                        now,
                        Outcome::Dropped,
                        "the rule was removed, or the hook was uninstalled".into(),
                    );
                }
                // The host may not have written the turn to the transcript yet, so check again after the lag.
                Some(_) if job.may_be_ahead_of_transcript(now) => {
                    self.jobs.insert_job(Job { phase: Phase::Backoff { until: job.at + TRANSCRIPT_LAG }, ..job });
                }
                Some(reason) => {
                    self.release_limit_slot(&job);
                    self.finish_job(job, now, Outcome::Skipped, reason);
                }
                None => self.start_job(job, now),
            }
        }
    }

    /// Returns the job to start next, or `None` if no queued job can start. A job that bypasses limits has priority.
    fn select_next_job(&self, now: Time, environment: &dyn SchedulerEnvironment) -> Option<JobId> {
        let held_locks: Vec<LockId> = self.jobs.iter_running().map(|job| job.lock).collect();
        if held_locks.len() >= MAX_RUNNING_COUNT {
            return None;
        }
        let has_environment_variables = |job: &&Job| environment.has_environment_variables(job.id);
        let is_lock_free = |job: &&Job| !held_locks.contains(&job.lock);
        // The global circuit breaker and the rate limit apply to an entire rule, which may have a thousand queues, so
        // test one job per rule instead of each queue.
        let is_rule_blocked = |job: &Job| {
            self.is_blocked_by_breaker(job, BreakerScope::Global, now) || self.check_start_limit(job, now).is_some()
        };
        let first_job_per_rule = self
            .jobs
            .iter_first_queued_per_rule()
            .filter(|job| !is_rule_blocked(job) && !environment.is_rule_disabled(job));
        let queue_heads = first_job_per_rule
            .flat_map(|job| self.jobs.iter_rule_queues(job.ids.rule))
            .filter_map(|mut queue| queue.find(has_environment_variables));
        let next_job = queue_heads
            .filter(is_lock_free)
            .filter(|job| !self.is_delayed(job, now))
            .min_by_key(|job| job.get_priority_key());
        let bypassing_job = self
            .jobs
            .iter_bypassing_limits()
            .filter(is_lock_free)
            .filter(has_environment_variables)
            .min_by_key(|job| job.get_priority_key());
        bypassing_job.or(next_job).map(|job| job.id).filter(|_| !environment.is_paused())
    }

    /// Returns true if a circuit breaker or a rate limit delays `job`.
    pub(super) fn is_delayed(&self, job: &Job, now: Time) -> bool {
        self.find_blocking_breaker(job, now).is_some() || self.check_start_limit(job, now).is_some()
    }

    fn find_blocking_breaker(&self, job: &Job, now: Time) -> Option<&CircuitBreaker> {
        let scope = BREAKER_SCOPES.into_iter().find(|&scope| self.is_blocked_by_breaker(job, scope, now))?;
        self.circuit_breakers.get(&BreakerId::from_job(job, scope))
    }

    /// Returns true if the breaker of `job` for `scope` is open and allows no trial job now. After `open_until`, one
    /// trial job at a time tests whether the failures have stopped.
    fn is_blocked_by_breaker(&self, job: &Job, scope: BreakerScope, now: Time) -> bool {
        let id = BreakerId::from_job(job, scope);
        let open_until = self.circuit_breakers.get(&id).and_then(|breaker| breaker.open_until);
        open_until.is_some_and(|open_until| {
            now < open_until || self.jobs.iter_running().any(|other| BreakerId::from_job(other, scope) == id)
        })
    }

    /// Returns the rate limit of `job` that the recent job starts have reached, if any.
    pub(super) fn check_start_limit(&self, job: &Job, now: Time) -> Option<LimitReached> {
        rate_limit::find_reached_limit(
            job.throttles.iter_limits(),
            &self.rule_states.states.get(&job.ids.get_job_starts_state_id())?.timestamps,
            now,
        )
    }

    /// Returns the reason why the waiting `job` cannot start at `now`.
    pub fn get_blocked_reason(&self, job: &Job, now: Time, environment: &dyn SchedulerEnvironment) -> Option<String> {
        Some(if environment.is_paused() {
            "hookrules is paused".into()
        } else if !job.bypasses_limits && environment.is_rule_disabled(job) {
            "the rule is disabled".into()
        } else if let Some(breaker) = self.find_blocking_breaker(job, now).filter(|_| !job.bypasses_limits) {
            format!("the rule's circuit breaker is open; next attempt in {}", breaker.open_until.unwrap_or(now) - now)
        } else if let Some(reached_limit) = self.check_start_limit(job, now).filter(|_| !job.bypasses_limits) {
            reached_limit.to_string()
        } else if let Some(holder) = self.find_lock_holder(job) {
            format!("job {} holds the lock", holder.id)
        } else if self.jobs.iter_running().count() >= MAX_RUNNING_COUNT {
            format!("{MAX_RUNNING_COUNT} jobs are running")
        } else {
            return None;
        })
    }

    /// Returns the reason to skip `job`, whose transcript checkpoint may have advanced while the job was waiting.
    fn get_skip_reason(&self, job: &Job, environment: &dyn SchedulerEnvironment) -> Option<String> {
        let checkpoint = self.rule_states.get_checkpoint(job.ids);
        let transcript = environment.open_transcript(job);
        // If the transcript is unreadable, the job starts and then fails with the read error.
        if let Some(required_count) = job.throttles.new_prompts.filter(|_| !job.is_continuation)
            && let Err(throttled @ Throttled::TooFewPrompts { .. }) =
                require_prompts(required_count, checkpoint, &*transcript)
        {
            return Some(throttled.to_string());
        }
        (job.reads_new_conversation && !transcript.has_new_rows_since(checkpoint))
            .then(|| "nothing new in the conversation".into())
    }

    pub(super) fn find_lock_holder(&self, job: &Job) -> Option<&Job> {
        self.jobs.iter_running().find(|running| running.lock == job.lock)
    }

    /// If `job` never ran, removes the timestamp of its event from the rule's rate limit.
    pub(super) fn release_limit_slot(&mut self, job: &Job) {
        let Some(counted_at) = job.counted_at.filter(|_| job.run_count == 0) else { return };
        let Some(mut rule_state) = self.rule_states.states.get(&job.ids.get_limit_state_id()).cloned() else { return };
        if let Some(index) = rule_state.timestamps.iter().position(|&timestamp| timestamp == counted_at) {
            rule_state.timestamps.remove(index);
            self.rule_states.insert_state(job.ids.get_limit_state_id(), rule_state);
        }
    }

    fn start_job(&mut self, job: Job, now: Time) {
        let reason = match job.failure_count {
            0 if job.is_continuation => "processing the remaining transcript".into(),
            0 => String::new(),
            failure_count => format!("retry {failure_count} of {}", job.policy.retries),
        };
        if !job.throttles.limits.is_empty() {
            let previous_starts = self
                .rule_states
                .states
                .get(&job.ids.get_job_starts_state_id())
                .map_or(&[][..], |rule_state| &rule_state.timestamps);
            let timestamps = rate_limit::append_timestamp(job.throttles.iter_limits(), previous_starts, now);
            self.rule_states
                .insert_state(job.ids.get_job_starts_state_id(), RuleState::from_timestamps(timestamps, now));
        }
        self.record_outcome(&job, now, Outcome::Started, reason);
        self.outbox.jobs_to_start.push((job.id, self.rule_states.get_checkpoint(job.ids).position));
        self.jobs.insert_job(Job {
            phase: Phase::Running { started_at: now, stop_reason: None },
            run_count: job.run_count + 1,
            ..job
        });
    }
}
