//! Simulates the job results that are pending delivery to a model, and the process that wakes an idle session.

use std::collections::{BTreeMap, BTreeSet};

use crate::base::digest::Digest;
use crate::base::time::Time;
use crate::engine::event::Event;
use crate::engine::journal_record::{JournalRecord, Outcome};
use crate::engine::response::{DispatchResult, RuleMessage};
use crate::engine::rule_state::RuleStateStore;
use crate::engine::stop_loop_guard;
use crate::rules::events::ReplyKind;
use crate::scheduler::Scheduler;
use crate::scheduler::job::{Job, ReportMode};
use crate::scheduler::results::JobResult;
use crate::scheduler::wake::{PendingResult, WakeDecision, decide_wake};

#[derive(Default)]
pub struct PendingResults {
    /// The pending results, by session ID and then by supersede key: a result replaces an earlier result with the same
    /// key. Each result has the journal record to write if the result wakes the session.
    results_by_session: BTreeMap<String, BTreeMap<Digest, (JobResult, JournalRecord)>>,
    idle_sessions: BTreeSet<String>,
    /// The sessions whose state has changed, and which must be checked for a wake.
    dirty_sessions: BTreeSet<String>,
}

impl PendingResults {
    pub fn remove_superseded(&mut self, job: &Job) {
        if let Some(results) = self.results_by_session.get_mut(&job.origin.session) {
            results.remove(&job.get_result_supersede_key());
        }
    }

    pub fn add_result(&mut self, job: &Job, result: JobResult, now: Time) {
        let record = job.build_record(now, Outcome::Context, stop_loop_guard::WAKE_REASON);
        self.results_by_session
            .entry(job.origin.session.clone())
            .or_default()
            .insert(job.get_result_supersede_key(), (result, record));
        self.dirty_sessions.insert(job.origin.session.clone());
    }

    /// Updates the idle state of the event's session, and moves the pending results that `event` can deliver to
    /// `response`. An event of a subagent delivers no result.
    pub fn apply_event(&mut self, event: &Event, is_interactive: bool, response: &mut DispatchResult) {
        let session_id = event.get_session_id();
        if stop_loop_guard::is_session_idle_after(event, response) && is_interactive {
            self.idle_sessions.insert(session_id.into());
            self.dirty_sessions.insert(session_id.into());
        } else if stop_loop_guard::should_clear_idle_state(&event.name) {
            self.idle_sessions.remove(session_id);
        }
        let Some(results) = self.results_by_session.get_mut(session_id).filter(|_| event.get_agent_id().is_none())
        else {
            return;
        };
        let get_reply_kind =
            |result: &JobResult| if result.report == ReportMode::Warn { ReplyKind::Warn } else { ReplyKind::Context };
        for (_, (result, record)) in
            results.extract_if(.., |_, (result, _)| event.supported_replies.contains(&get_reply_kind(result)))
        {
            response.messages.push(RuleMessage { kind: get_reply_kind(&result), text: result.text, record });
        }
    }

    /// Wakes each idle session in `dirty_sessions` for which a result is due: a wake starts a new turn with that
    /// result. Returns the journal records of the wakes, and of the wakes that the limit has prevented.
    pub fn wake_sessions(
        &mut self,
        scheduler: &Scheduler,
        state_store: &mut dyn RuleStateStore,
        now: Time,
    ) -> Vec<JournalRecord> {
        let mut records = Vec::new();
        for session_id in std::mem::take(&mut self.dirty_sessions) {
            let Some(results) =
                self.results_by_session.get_mut(&session_id).filter(|_| self.idle_sessions.contains(&session_id))
            else {
                continue;
            };
            let due_record = results.iter().find_map(|(&supersede_key, (result, record))| {
                let wakes = result.report == ReportMode::Wake;
                let pending = PendingResult { wakes, job_id: record.job, supersede_key: Some(supersede_key) };
                pending.is_wake_due(scheduler.jobs.iter()).then(|| record.clone())
            });
            let Some(due_record) = due_record else { continue };
            self.idle_sessions.remove(&session_id);
            match decide_wake(&session_id, due_record, now, state_store) {
                WakeDecision::Wake(record) => {
                    results.retain(|_, (result, _)| !result.report.is_for_model());
                    records.push(record);
                }
                WakeDecision::LimitReached(record) => records.push(record),
            }
        }
        records
    }
}
