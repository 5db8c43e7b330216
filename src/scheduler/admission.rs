//! Admission of a submitted job to a timer or a queue.
//!
//! The job of an `arm` rule waits for a debounce timer, which its timer key identifies. Its collected values are those
//! of the rule's `collect` key, accumulated over the events that restarted the timer.

use std::collections::BTreeSet;

use super::circuit_breaker::{BREAKER_SCOPES, BreakerId};
use super::job::{Job, Phase, Timing, WhenBusy};
use super::state::{DUPLICATE_WINDOW, MAX_WAITING_PER_RULE, Scheduler, SchedulerEnvironment};
use crate::base::time::Time;
use crate::engine::ids::{Fingerprint, JobId, KeyId};
use crate::engine::journal_record::Outcome;
use crate::engine::throttle::{StateErrorPolicy, ThrottleCheck, Throttled};

const MAX_TIMER_COUNT: usize = 10_000;
/// A timer whose collected values reach this size fires immediately, while they still fit on a command line.
const MAX_COLLECTED_BYTES: usize = 100_000;

impl Scheduler {
    /// Arms the timer of `job`, or admits `job` if it has no timer. Drops `job` if it is a duplicate or its payload
    /// does not fit. First resets the job's circuit breakers if its command has changed since the last failure.
    pub(super) fn submit_job(
        &mut self,
        job: Job,
        fingerprint: Option<Fingerprint>,
        now: Time,
        environment: &dyn SchedulerEnvironment,
    ) {
        if let Some(command) = job.command {
            let is_outdated = |id| {
                self.circuit_breakers.get(&id).is_some_and(|breaker| breaker.is_outdated_by(job.ids.rule, command))
            };
            if BREAKER_SCOPES.into_iter().any(|scope| is_outdated(BreakerId::from_job(&job, scope))) {
                self.reset_breakers(&job);
            }
        }
        if fingerprint.is_some_and(|fingerprint| self.check_and_record_duplicate(fingerprint, job.at)) {
            self.finish_job(job, now, Outcome::Dropped, "duplicate: the same event was received less than 2s earlier");
        } else if !self.evict_until_fits(job.payload_bytes, now) {
            self.outbox.journal_records.push(
                job.build_record(now, Outcome::Dropped, "the payloads of waiting jobs have reached the 1 GiB limit")
                    .with_notice(),
            );
            self.discard_job(job.id);
        } else if let Some(timing) = job.timing {
            self.arm_timer(job, timing, now, environment);
        } else {
            self.admit_job(job, now, environment);
        }
    }

    /// Returns true if `fingerprint` was received within [`DUPLICATE_WINDOW`] of `event_time`, and otherwise records
    /// the fingerprint.
    fn check_and_record_duplicate(&mut self, fingerprint: Fingerprint, event_time: Time) -> bool {
        while let Some((_, expired)) = self
            .recent_fingerprints
            .pop_front_if(|(received_at, _)| (event_time - *received_at).abs() >= DUPLICATE_WINDOW)
        {
            self.recent_fingerprint_set.remove(&expired);
        }
        let is_new = self.recent_fingerprint_set.insert(fingerprint);
        if is_new {
            self.recent_fingerprints.push_back((event_time, fingerprint));
        }
        !is_new
    }

    fn take_jobs_with_key(&mut self, key: KeyId, predicate: fn(&Job) -> bool) -> Vec<Job> {
        let ids: Vec<JobId> = self.jobs.iter_with_key(key).filter(|job| predicate(job)).map(|job| job.id).collect();
        ids.into_iter().filter_map(|id| self.jobs.take_job(id)).collect()
    }

    /// Replaces the armed job that has the timer key of `job`, and inherits its collected values and its `armed_at`.
    fn arm_timer(&mut self, mut job: Job, timing: Timing, now: Time, environment: &dyn SchedulerEnvironment) {
        let mut armed_at = job.at;
        for previous in self.take_jobs_with_key(job.ids.key, Job::is_armed) {
            if let Phase::Armed { armed_at: first_armed_at, .. } = previous.phase {
                armed_at = first_armed_at;
            }
            self.discard_job(previous.id);
            inherit_collected_values(&mut job, &previous);
        }
        if self.jobs.count_armed() >= MAX_TIMER_COUNT {
            return self.retain_and_notify(
                job,
                now,
                Outcome::Limited,
                format!("{MAX_TIMER_COUNT} timers are already armed"),
            );
        }
        if count_collected_bytes(&job) >= MAX_COLLECTED_BYTES {
            return self.admit_job(job, now, environment);
        }
        let debounce_deadline = job.at + timing.debounce;
        let due = timing.max_wait.map_or(debounce_deadline, |max_wait| debounce_deadline.min(armed_at + max_wait));
        self.record_outcome(&job, now, Outcome::Armed, format!("fires in {} if left alone", due - job.at));
        self.jobs.insert_job(Job { phase: Phase::Armed { armed_at, due }, ..job });
    }

    /// Cancels the armed job with `key`, and also the waiting jobs for which that timer has already fired.
    pub(super) fn cancel_timer(&mut self, key: KeyId, event_name: &str, now: Time) {
        for job in self.take_jobs_with_key(key, |_| true) {
            self.cancel_waiting_job(job, now, &format!("by {event_name}"));
        }
    }

    /// Cancels `job`, which is not running. Unlike an armed job, a waiting job was counted against its rate limit.
    pub(super) fn cancel_waiting_job(&mut self, job: Job, now: Time, reason: &str) {
        if job.is_waiting() {
            self.release_limit_slot(&job);
        }
        self.finish_job(job, now, Outcome::Cancelled, reason);
    }

    /// Fires the timer with `key` immediately.
    pub(super) fn flush_timer(&mut self, key: KeyId, now: Time, environment: &dyn SchedulerEnvironment) {
        for job in self.take_jobs_with_key(key, Job::is_armed) {
            self.admit_job(job, now, environment);
        }
    }

    /// Checks the throttles of `job`, which is from a `spawn` rule or a fired timer, and enqueues it if they pass.
    pub(super) fn admit_job(&mut self, mut job: Job, now: Time, environment: &dyn SchedulerEnvironment) {
        if job.policy.busy == WhenBusy::Drop && self.is_lock_busy(&job, now, environment) {
            return self.finish_job(job, now, Outcome::Dropped, "busy: another job holds the lock");
        }
        let mut throttles = job.throttles.to_model();
        // The rate limit does not reject the job of a timer, because a timer has one waiting job per key however often
        // it fires. The limit only delays the start of that job.
        if job.timing.is_some() || job.bypasses_limits {
            throttles.limits.clear();
        }
        job.counted_at = (!throttles.limits.is_empty()).then_some(now);
        let check = ThrottleCheck {
            throttles: &throttles,
            ids: job.ids,
            origin: &job.origin,
            now,
            // The checkpoint advances when the job succeeds.
            advances_checkpoint: false,
            on_state_error: StateErrorPolicy::FailClosed,
        };
        let admission = check.admit_firing(
            &mut self.rule_states,
            &*environment.open_transcript(&job),
            &mut self.outbox.journal_records,
        );
        match admission {
            Ok(()) => {}
            Err(throttled @ (Throttled::Limit(_) | Throttled::Transcript(_))) => {
                return self.retain_and_notify(job, now, throttled.get_outcome(), throttled.to_string());
            }
            Err(throttled) => return self.finish_job(job, now, Outcome::Held, throttled),
        }
        for id in self.iter_replaced_jobs(&job).map(|older| older.id).collect::<Vec<_>>() {
            let Some(older) = self.jobs.take_job(id) else { continue };
            inherit_collected_values(&mut job, &older);
            self.finish_job(older, now, Outcome::Cancelled, format!("replaced by job {}", job.id));
        }
        if job.policy.busy == WhenBusy::Restart {
            self.stop_conflicting_jobs(&mut job, now);
        }
        if self.jobs.count_waiting(job.ids.rule) >= MAX_WAITING_PER_RULE {
            let reason = format!("{MAX_WAITING_PER_RULE} jobs of the rule are already waiting");
            return self.retain_and_notify(job, now, Outcome::Limited, reason);
        }
        let reason = self.get_blocked_reason(&job, now, environment).unwrap_or_default();
        self.record_outcome(&job, now, Outcome::Queued, reason);
        self.enqueue_job(job);
    }

    /// Returns true if another job holds or awaits the lock of `job`. Queued jobs that `job` will replace, or that
    /// cannot start, are ignored.
    fn is_lock_busy(&self, job: &Job, now: Time, environment: &dyn SchedulerEnvironment) -> bool {
        let is_replaced = |queued: &Job| job.timing.is_some() && queued.ids.key == job.ids.key;
        let can_start =
            |queued: &Job| environment.has_environment_variables(queued.id) && !self.is_delayed(queued, now);
        self.find_lock_holder(job).is_some()
            || self.jobs.iter_queued_on_lock(job.lock).any(|queued| !is_replaced(queued) && can_start(queued))
    }

    /// Iterates over the waiting jobs with the timer key of `job`. A job that has reached [`MAX_COLLECTED_BYTES`] must
    /// run unchanged, so it neither replaces nor is replaced.
    fn iter_replaced_jobs<'a>(&'a self, job: &Job) -> impl Iterator<Item = &'a Job> {
        let can_replace = job.timing.is_some() && count_collected_bytes(job) < MAX_COLLECTED_BYTES;
        self.jobs
            .iter_with_key(job.ids.key)
            .filter(move |older| can_replace && count_collected_bytes(older) < MAX_COLLECTED_BYTES)
    }

    /// For `busy = "restart"`: stops the job that holds the lock of `job`, and cancels the queued jobs of the same rule
    /// that await that lock.
    fn stop_conflicting_jobs(&mut self, job: &mut Job, now: Time) {
        let same_rule_jobs = self.jobs.iter_queued_on_lock(job.lock).filter(|queued| queued.ids.rule == job.ids.rule);
        // A job is not stopped if another session is waiting for its result.
        let reports_to_other_session = |conflicting_job: &&Job| {
            conflicting_job.is_reported_to_model() && conflicting_job.origin.session != job.origin.session
        };
        let conflicting_ids: Vec<JobId> = same_rule_jobs
            .chain(self.find_lock_holder(job))
            .filter(|conflicting_job| !reports_to_other_session(conflicting_job))
            .map(|conflicting_job| conflicting_job.id)
            .collect();
        for id in conflicting_ids {
            if let Some(older) = self.jobs.get_job(id).filter(|older| older.ids.key == job.ids.key) {
                inherit_collected_values(job, older);
            }
            self.abort_job(id, &format!("restarted by job {}", job.id), now);
        }
    }
}

/// Returns the total size of the collected values of `job`, with 8 bytes of overhead for each value.
fn count_collected_bytes(job: &Job) -> usize {
    job.collected.iter().map(|value| value.len() + 8).sum()
}

/// Prepends the collected values of `previous` to those of `job`, without duplicates.
fn inherit_collected_values(job: &mut Job, previous: &Job) {
    let mut new_values = std::mem::replace(&mut job.collected, previous.collected.clone());
    let inherited_values: BTreeSet<&String> = job.collected.iter().collect();
    new_values.retain(|value| !inherited_values.contains(value));
    job.collected.append(&mut new_values);
}
