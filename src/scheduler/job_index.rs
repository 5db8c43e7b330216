//! The scheduler's jobs, indexed so that no step has to scan all of them.
//!
//! To modify a job, call `take_job` and then `insert_job`, which keeps the indexes consistent.

use std::collections::{BTreeMap, BTreeSet};

use super::job::{Job, Phase, RETRY_RETENTION_PERIOD};
use crate::base::digest::Digest;
use crate::base::time::Time;
use crate::engine::ids::{JobId, KeyId, LockId, RuleId};

/// Pairs of a [`Job::get_priority_key`] and a job ID, in start order.
type Queue = BTreeSet<((bool, u64), JobId)>;

#[derive(Default)]
pub struct JobIndex {
    by_id: BTreeMap<JobId, Job>,
    deadlines: BTreeSet<(Time, JobId)>,
    /// The timers and waiting jobs of `arm` rules.
    by_key: BTreeSet<(KeyId, JobId)>,
    /// Each rule has one queue for each lock and project (the digest of [`Job::get_project_key`]), so that a condition
    /// that blocks the first job blocks the entire queue.
    queues: BTreeMap<RuleId, BTreeMap<(LockId, Digest), Queue>>,
    /// The queued jobs that bypass rate limits and circuit breakers.
    bypassing_limits: BTreeSet<JobId>,
    waiting_counts: BTreeMap<RuleId, usize>,
    running: BTreeSet<JobId>,
    /// The jobs in [`Phase::Retryable`], ordered by the time at which they entered that phase.
    retryable: BTreeSet<(Time, JobId)>,
    /// The jobs in `retryable`, ordered by [`Job::get_supersede_key`].
    retryable_by_supersede_key: BTreeSet<(Digest, JobId)>,
    armed_count: usize,
    /// The total size of the stored events of all jobs.
    payload_bytes: u64,
    last_sequence_number: u64,
    /// The jobs that have changed since the state was last persisted.
    pub changed_ids: BTreeSet<JobId>,
}

/// Returns the time at which the scheduler must next process `job`.
fn get_deadline(job: &Job) -> Option<Time> {
    match job.phase {
        Phase::Armed { due, .. } => Some(due),
        Phase::Queued { .. } => Some(job.get_expiry_time()),
        Phase::Backoff { until } => Some(until.min(job.get_expiry_time())),
        Phase::Running { .. } => None,
        Phase::Retryable { retained_at, .. } => Some(retained_at + RETRY_RETENTION_PERIOD),
    }
}

fn set_membership<T: Ord>(set: &mut BTreeSet<T>, item: T, is_member: bool) {
    if is_member {
        set.insert(item);
    } else {
        set.remove(&item);
    }
}

impl JobIndex {
    pub fn insert_job(&mut self, job: Job) {
        self.take_job(job.id);
        self.update_indexes(&job, true);
        self.by_id.insert(job.id, job);
    }

    pub fn take_job(&mut self, id: JobId) -> Option<Job> {
        self.by_id.remove(&id).inspect(|job| self.update_indexes(job, false))
    }

    /// Adds `job` to the indexes if `is_present` is true, and otherwise removes it from them.
    fn update_indexes(&mut self, job: &Job, is_present: bool) {
        let id = job.id;
        let rule = job.ids.rule;
        let increment = if is_present { 1 } else { -1 };
        self.changed_ids.insert(id);
        self.payload_bytes = self.payload_bytes.saturating_add_signed(job.payload_bytes as i64 * increment as i64);
        if let Some(deadline) = get_deadline(job) {
            set_membership(&mut self.deadlines, (deadline, id), is_present);
        }
        if job.timing.is_some() && (job.is_armed() || job.is_waiting()) {
            set_membership(&mut self.by_key, (job.ids.key, id), is_present);
        }
        if job.is_waiting() {
            let count = self.waiting_counts.entry(rule).or_default();
            *count = count.saturating_add_signed(increment);
        }
        match job.phase {
            Phase::Armed { .. } => self.armed_count = self.armed_count.saturating_add_signed(increment),
            Phase::Queued { sequence_number } => {
                self.last_sequence_number = self.last_sequence_number.max(sequence_number);
                let queue_key = (job.lock, Digest::from_bytes(job.get_project_key()));
                let queues = self.queues.entry(rule).or_default();
                set_membership(queues.entry(queue_key).or_default(), (job.get_priority_key(), id), is_present);
                if queues[&queue_key].is_empty() {
                    queues.remove(&queue_key);
                }
                if job.bypasses_limits {
                    set_membership(&mut self.bypassing_limits, id, is_present);
                }
            }
            Phase::Backoff { .. } => {}
            Phase::Running { .. } => set_membership(&mut self.running, id, is_present),
            Phase::Retryable { retained_at, .. } => {
                set_membership(&mut self.retryable, (retained_at, id), is_present);
                set_membership(&mut self.retryable_by_supersede_key, (job.get_supersede_key(), id), is_present);
            }
        }
    }

    pub fn get_job(&self, id: JobId) -> Option<&Job> {
        self.by_id.get(&id)
    }

    pub fn iter(&self) -> impl Iterator<Item = &Job> {
        self.by_id.values()
    }

    pub fn iter_running(&self) -> impl Iterator<Item = &Job> {
        self.running.iter().map(|id| &self.by_id[id])
    }

    /// Iterates over the armed and waiting jobs with the timer key `key`.
    pub fn iter_with_key(&self, key: KeyId) -> impl Iterator<Item = &Job> {
        self.by_key.range((key, JobId(Digest::MIN))..=(key, JobId(Digest::MAX))).map(|(_, id)| &self.by_id[id])
    }

    /// Iterates over one queued job of each rule that has queued jobs.
    pub fn iter_first_queued_per_rule(&self) -> impl Iterator<Item = &Job> {
        self.queues.values().filter_map(|queues| queues.values().flatten().next()).map(|(_, id)| &self.by_id[id])
    }

    pub fn iter_rule_queues(&self, rule: RuleId) -> impl Iterator<Item = impl Iterator<Item = &Job>> {
        let queues = self.queues.get(&rule).into_iter().flat_map(BTreeMap::values);
        queues.map(|queue| queue.iter().map(|(_, id)| &self.by_id[id]))
    }

    pub fn iter_bypassing_limits(&self) -> impl Iterator<Item = &Job> {
        self.bypassing_limits.iter().map(|id| &self.by_id[id])
    }

    pub fn iter_retryable_with_key(&self, supersede_key: Digest) -> impl Iterator<Item = &Job> {
        self.retryable_by_supersede_key
            .range((supersede_key, JobId(Digest::MIN))..=(supersede_key, JobId(Digest::MAX)))
            .map(|(_, id)| &self.by_id[id])
    }

    pub fn iter_queued_on_lock(&self, lock: LockId) -> impl Iterator<Item = &Job> {
        let queues =
            self.queues.values().flat_map(move |queues| queues.range((lock, Digest::MIN)..=(lock, Digest::MAX)));
        queues.flat_map(|(_, queue)| queue).map(|(_, id)| &self.by_id[id])
    }

    pub fn get_next_deadline(&self) -> Option<(Time, JobId)> {
        self.deadlines.first().copied()
    }

    pub fn get_oldest_retryable(&self) -> Option<JobId> {
        self.retryable.first().map(|&(_, id)| id)
    }

    pub fn get_next_sequence_number(&self) -> u64 {
        self.last_sequence_number + 1
    }

    pub fn count_waiting(&self, rule: RuleId) -> usize {
        self.waiting_counts.get(&rule).copied().unwrap_or(0)
    }

    pub fn count_armed(&self) -> usize {
        self.armed_count
    }

    pub fn count_retryable(&self) -> usize {
        self.retryable.len()
    }

    /// Counts the jobs that are armed, waiting or running.
    pub fn count_live(&self) -> usize {
        self.by_id.len() - self.retryable.len()
    }

    pub fn get_payload_bytes(&self) -> u64 {
        self.payload_bytes
    }
}
