//! The scheduler's state, its persistence, and the operations that end a job.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use serde::{Deserialize, Serialize};

use super::circuit_breaker::{BreakerId, CircuitBreaker};
use super::job::{Job, Phase};
use super::job_index::JobIndex;
use crate::base::time::{Duration, Time};
use crate::engine::environment::{Transcript, TranscriptCheckpoint};
use crate::engine::ids::{Fingerprint, JobId, RuleStateId};
use crate::engine::journal_record::{JournalRecord, Outcome};
use crate::engine::rule_state::{InMemoryStateStore, RuleState};

pub const MAX_WAITING_PER_RULE: usize = 1000;
/// A job is dropped as a duplicate if an event with the same fingerprint was received within this time.
pub const DUPLICATE_WINDOW: Duration = Duration::from_seconds(2);
const MAX_RETRYABLE_COUNT: usize = 10_000;
/// The limit on the total size of the stored events of all jobs.
const MAX_PAYLOAD_BYTES: u64 = 1 << 30;

/// The external state that the scheduler queries.
pub trait SchedulerEnvironment {
    /// Returns true if `hookrules pause` is in effect, during which no job starts.
    fn is_paused(&self) -> bool;
    /// Returns true if `pause --rule` has disabled the rule of the job.
    fn is_rule_disabled(&self, _job: &Job) -> bool {
        false
    }
    /// Returns true if job `id` has environment variables. A job recovered from disk has none until a hook or `retry`
    /// supplies them.
    fn has_environment_variables(&self, id: JobId) -> bool;
    fn open_transcript<'a>(&'a self, job: &'a Job) -> Box<dyn Transcript + 'a>;
}

#[derive(Default)]
pub struct Scheduler {
    pub jobs: JobIndex,
    pub outbox: Outbox,
    pub(super) rule_states: InMemoryStateStore,
    pub(super) circuit_breakers: BTreeMap<BreakerId, CircuitBreaker>,
    pub(super) changed_breakers: BTreeSet<BreakerId>,
    /// The time and fingerprint of each recent event, oldest first. `recent_fingerprint_set` has the same fingerprints.
    pub(super) recent_fingerprints: VecDeque<(Time, Fingerprint)>,
    pub(super) recent_fingerprint_set: BTreeSet<Fingerprint>,
    pub(super) last_pruned_at: Option<Time>,
}

/// The side effects that the scheduler requests. The caller drains the outbox after each step.
#[derive(Default)]
pub struct Outbox {
    pub journal_records: Vec<JournalRecord>,
    /// Each job is paired with the transcript checkpoint at which its conversation starts.
    pub jobs_to_start: Vec<(JobId, TranscriptCheckpoint)>,
    pub jobs_to_stop: Vec<JobId>,
    /// Jobs that were removed permanently, whose payloads can be deleted.
    pub discarded_ids: Vec<JobId>,
    /// The jobs in `discarded_ids`, and the jobs that have entered [`Phase::Retryable`].
    pub ended_ids: Vec<JobId>,
}

/// A state delta: `None` deletes the key. A snapshot is a delta applied to the empty state.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Delta {
    pub jobs: BTreeMap<JobId, Option<Job>>,
    #[serde(rename = "memos")]
    pub rule_states: BTreeMap<RuleStateId, Option<RuleState>>,
    #[serde(rename = "brakes")]
    pub circuit_breakers: BTreeMap<BreakerId, Option<CircuitBreaker>>,
}

impl Delta {
    pub fn count_records(&self) -> usize {
        self.jobs.len() + self.rule_states.len() + self.circuit_breakers.len()
    }

    pub fn merge_delta(&mut self, newer: Self) {
        self.jobs.extend(newer.jobs);
        self.rule_states.extend(newer.rule_states);
        self.circuit_breakers.extend(newer.circuit_breakers);
    }
}

impl Scheduler {
    /// Restores the state in `stored`. The clock may have been set back since `stored` was written, so each remaining
    /// delay is clamped to its maximum.
    pub fn from_snapshot(stored: Delta, now: Time) -> Self {
        let mut scheduler = Self::default();
        for mut job in stored.jobs.into_values().flatten() {
            let backoff = job.get_backoff_delay();
            job.at = job.at.min(now);
            match &mut job.phase {
                Phase::Armed { armed_at, due } => {
                    *armed_at = now.min(*armed_at);
                    *due = (*due).min(now + job.timing.map_or(Duration::ZERO, |timing| timing.debounce));
                }
                Phase::Backoff { until } => *until = (*until).min(now + backoff),
                Phase::Retryable { retained_at: time, .. } | Phase::Running { started_at: time, .. } => {
                    *time = now.min(*time)
                }
                Phase::Queued { .. } => {}
            }
            scheduler.jobs.insert_job(job);
        }
        scheduler.jobs.changed_ids.clear();
        scheduler.rule_states.states =
            stored.rule_states.into_iter().filter_map(|(id, rule_state)| Some((id, rule_state?))).collect();
        scheduler.circuit_breakers = stored
            .circuit_breakers
            .into_iter()
            .filter_map(|(id, breaker)| Some((id, breaker?.clamp_times(now))))
            .collect();
        scheduler
    }

    pub fn create_snapshot(&self) -> Delta {
        self.build_delta(
            self.jobs.iter().map(|job| job.id),
            self.rule_states.states.keys().copied(),
            self.circuit_breakers.keys().copied(),
        )
    }

    pub fn count_records(&self) -> usize {
        self.jobs.count_live()
            + self.jobs.count_retryable()
            + self.rule_states.states.len()
            + self.circuit_breakers.len()
    }

    /// Returns the changes since the previous call, for the caller to persist.
    pub fn take_changes(&mut self) -> Delta {
        let jobs = std::mem::take(&mut self.jobs.changed_ids);
        let rule_states = std::mem::take(&mut self.rule_states.changed_ids);
        let circuit_breakers = std::mem::take(&mut self.changed_breakers);
        self.build_delta(jobs, rule_states, circuit_breakers)
    }

    fn build_delta(
        &self,
        jobs: impl IntoIterator<Item = JobId>,
        rule_states: impl IntoIterator<Item = RuleStateId>,
        circuit_breakers: impl IntoIterator<Item = BreakerId>,
    ) -> Delta {
        Delta {
            jobs: jobs.into_iter().map(|id| (id, self.jobs.get_job(id).cloned())).collect(),
            rule_states: rule_states.into_iter().map(|id| (id, self.rule_states.states.get(&id).cloned())).collect(),
            circuit_breakers: circuit_breakers
                .into_iter()
                .map(|id| (id, self.circuit_breakers.get(&id).cloned()))
                .collect(),
        }
    }

    /// Iterates over the circuit breakers that are open.
    pub fn iter_open_breakers(&self) -> impl Iterator<Item = &CircuitBreaker> {
        self.circuit_breakers.values().filter(|breaker| breaker.is_open())
    }

    pub(super) fn reset_matching_breakers(&mut self, should_reset: impl Fn(&CircuitBreaker) -> bool) {
        self.changed_breakers
            .extend(self.circuit_breakers.extract_if(.., |_, breaker| should_reset(breaker)).map(|(id, _)| id));
    }

    pub fn get_rule_state(&self, id: RuleStateId) -> Option<&RuleState> {
        self.rule_states.states.get(&id)
    }

    pub(super) fn record_outcome(&mut self, job: &Job, now: Time, outcome: Outcome, reason: impl ToString) {
        self.outbox.journal_records.push(job.build_record(now, outcome, reason));
    }

    pub(super) fn enqueue_job(&mut self, job: Job) {
        self.jobs
            .insert_job(Job { phase: Phase::Queued { sequence_number: self.jobs.get_next_sequence_number() }, ..job });
    }

    /// Records `outcome` in the journal and removes `job` permanently.
    pub(super) fn finish_job(&mut self, job: Job, now: Time, outcome: Outcome, reason: impl ToString) {
        self.record_outcome(&job, now, outcome, reason);
        self.discard_job(job.id);
    }

    /// Lists job `id` as permanently removed in the outbox. The caller must already have taken it out of `jobs`.
    pub(super) fn discard_job(&mut self, id: JobId) {
        self.outbox.discarded_ids.push(id);
        self.outbox.ended_ids.push(id);
    }

    /// Moves `job` to [`Phase::Retryable`], and notifies the user.
    pub(super) fn retain_and_notify(&mut self, job: Job, now: Time, outcome: Outcome, reason: String) {
        self.outbox.journal_records.push(job.build_record(now, outcome, &reason).with_notice());
        self.retain_job(job, now, outcome, reason);
    }

    pub(super) fn retain_without_notice(&mut self, job: Job, now: Time, outcome: Outcome, reason: String) {
        self.record_outcome(&job, now, outcome, &reason);
        self.retain_job(job, now, outcome, reason);
    }

    fn retain_job(&mut self, job: Job, now: Time, outcome: Outcome, reason: String) {
        self.outbox.ended_ids.push(job.id);
        self.jobs.insert_job(Job {
            phase: Phase::Retryable { retained_at: now, outcome, reason },
            counted_at: None,
            ..job
        });
        self.evict_until_fits(0, now);
    }

    /// Evicts the oldest retryable jobs until the state is within its limits and `required_bytes` of payload fit.
    /// Returns false if no retryable job remains to evict.
    pub(super) fn evict_until_fits(&mut self, required_bytes: u64, now: Time) -> bool {
        while self.jobs.count_retryable() > MAX_RETRYABLE_COUNT
            || self.jobs.get_payload_bytes() + required_bytes > MAX_PAYLOAD_BYTES
        {
            let Some(oldest) = self.jobs.get_oldest_retryable().and_then(|id| self.jobs.take_job(id)) else {
                return false;
            };
            let reason = "evicted and no longer retryable: the job count or payload size limit is reached";
            self.finish_job(oldest, now, Outcome::Dropped, reason);
        }
        true
    }
}
