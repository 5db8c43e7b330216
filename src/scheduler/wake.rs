//! Decides whether a job's result wakes an idle session, for `hook --wake` and for the simulator.
//!
//! To wake a session is to make the host start a turn without a prompt from the user.

use super::job::Job;
use crate::base::digest::Digest;
use crate::base::time::Time;
use crate::engine::ids::JobId;
use crate::engine::journal_record::{JournalRecord, Outcome};
use crate::engine::rule_state::RuleStateStore;
use crate::engine::stop_loop_guard;

/// The result of a job, which has not been delivered to the model yet.
pub struct PendingResult {
    /// True if the rule reports this result with `wake`.
    pub wakes: bool,
    pub job_id: Option<JobId>,
    /// The job's [`Job::get_result_supersede_key`].
    pub supersede_key: Option<Digest>,
}

impl PendingResult {
    /// Returns true if the result requests a wake, and no other job in `jobs` will supersede it.
    pub fn is_wake_due<'a>(&self, mut jobs: impl Iterator<Item = &'a Job>) -> bool {
        let supersedes = |job: &Job| {
            job.can_wake() && Some(job.get_result_supersede_key()) == self.supersede_key && Some(job.id) != self.job_id
        };
        self.wakes && !jobs.any(supersedes)
    }
}

/// Each variant has the journal record of the decision.
pub enum WakeDecision {
    /// Start a turn with all pending results.
    Wake(JournalRecord),
    /// The results stay pending, and are delivered as context with the session's next event.
    LimitReached(JournalRecord),
}

/// Counts a wake of `session` against the limit of consecutive wakes. `result_record` identifies the job and its rule.
pub fn decide_wake(
    session: &str,
    result_record: JournalRecord,
    now: Time,
    rule_states: &mut dyn RuleStateStore,
) -> WakeDecision {
    let build_record = |outcome, reason: &str| JournalRecord {
        timestamp: now.to_timestamp(),
        outcome,
        reason: reason.into(),
        ..result_record
    };
    if stop_loop_guard::count_wake(session, now, rule_states) {
        WakeDecision::Wake(build_record(Outcome::Context, stop_loop_guard::WAKE_REASON))
    } else {
        WakeDecision::LimitReached(build_record(Outcome::Held, stop_loop_guard::WAKE_LIMIT_REASON))
    }
}
