//! The worker's in-memory state.

use std::collections::{BTreeSet, VecDeque};
use std::fs::File;
use std::io;

use super::connections::Connections;
use super::rule_watcher::RuleWatcher;
use super::upgrade;
use crate::base::text::format_count;
use crate::base::time::Time;
use crate::engine::ids::JobId;
use crate::engine::journal_record::JournalRecord;
use crate::process::environment::Environments;
use crate::scheduler::Scheduler;
use crate::scheduler::job::Job;
use crate::store::layout::WORKER_LOCK;
use crate::store::schedule::{self, ScheduleWriter};
use crate::store::{Store, inbox, journal};
use crate::sys::clock::{self, Deadline, MonotonicClock};
use crate::sys::env::get_mount_namespace;
use crate::sys::socket::UnixListener;

pub struct Worker {
    pub store: Store,
    pub clock: MonotonicClock,
    pub connections: Connections,
    pub scheduler: Scheduler,
    /// Appends the scheduler's changes to the schedule, the log in which its state is persisted.
    pub writer: ScheduleWriter,
    pub job_environments: Environments,
    pub rules: RuleWatcher,
    /// The mount namespace of the worker.
    pub namespace: Option<u64>,
    pub maintenance: MaintenanceState,
    /// The names of the inbox records that the previous worker applied, and may not have removed from the inbox.
    pub previously_applied_records: BTreeSet<String>,
    /// The names of the records written by a newer release, which stay in the inbox for the worker of that release.
    pub unsupported_records: BTreeSet<String>,
    /// True if this worker replaced that of an older release, and has not yet reported the orphaned jobs.
    pub has_replaced_outdated_worker: bool,
    has_reported_sync_error: bool,
    /// The worker lock file, which stays locked until the process exits.
    lock: File,
}

#[derive(Default)]
pub struct MaintenanceState {
    /// The time of the next maintenance.
    pub due_at: Time,
    /// When a tick last changed the scheduler's state or consumed an inbox record.
    pub last_changed_at: Time,
    /// True if, since `last_changed_at`, maintenance has removed all stale pending marker files and found no
    /// unprocessed request.
    pub is_cleanup_complete: bool,
    /// The number of runs started since job output was last pruned.
    pub run_count_since_prune: usize,
    /// The jobs whose payloads are not yet synced, each with the time at which it was received.
    pub unsynced_payloads: VecDeque<(Time, JobId)>,
}

impl Worker {
    /// Creates the worker from the stored schedule, after the worker of an older release, if any, has exited.
    pub fn recover_state(store: Store, listener: UnixListener, lock: File) -> io::Result<Self> {
        let has_replaced_outdated_worker = upgrade::wait_for_outdated_worker(&store)?;
        let clock = MonotonicClock::new();
        let stored = schedule::load_schedule(&store)?;
        let writer = ScheduleWriter::open_log(&store, &stored)?;
        let mut worker = Self {
            connections: Connections::new(listener)?,
            scheduler: Scheduler::from_snapshot(stored.state, clock.get_time()),
            writer,
            job_environments: Environments::default(),
            rules: RuleWatcher::default(),
            namespace: get_mount_namespace(),
            maintenance: MaintenanceState { last_changed_at: clock.get_time(), ..MaintenanceState::default() },
            previously_applied_records: stored.applied_record_names,
            unsupported_records: BTreeSet::new(),
            has_replaced_outdated_worker,
            has_reported_sync_error: false,
            store,
            clock,
            lock,
        };
        worker.scheduler.jobs.iter().for_each(|job| worker.rules.watch_rule(job));
        if stored.truncated_line_count > 0 {
            worker.report_error(format!(
                "skipped {} in the schedule",
                format_count(stored.truncated_line_count, "truncated record")
            ));
        }
        Ok(worker)
    }

    /// Returns false if the state directory has been deleted, or a newer release has taken ownership of it.
    pub fn has_state_ownership(&self) -> bool {
        self.store.is_same_file(WORKER_LOCK, &self.lock)
    }

    /// Returns the names of the inbox records, except `unsupported_records`.
    pub fn list_new_records(&self) -> Vec<String> {
        inbox::list_records(&self.store).into_iter().filter(|name| !self.unsupported_records.contains(name)).collect()
    }

    /// Returns true if `job` is not in the retryable phase, and does not require another mount namespace.
    pub fn can_run(&self, job: &Job) -> bool {
        !job.is_retryable() && job.namespace.zip(self.namespace).is_none_or(|(required, current)| required == current)
    }

    /// Reports the first failed sync to the user. The worker continues, because only a power failure could lose data.
    pub fn report_sync_error(&mut self, result: io::Result<()>) {
        if let Err(error) = result
            && !std::mem::replace(&mut self.has_reported_sync_error, true)
        {
            let directory = self.store.get_root().display();
            let message =
                format!("cannot sync {directory}: {error}. After a power failure, a job may be lost or repeated");
            journal::write_records(
                &self.store,
                &[JournalRecord::from_error(clock::get_current_time(), message).with_notice()],
                Deadline::NONE,
            )
            .ok();
        }
    }

    /// Notifies the user of an error that is not specific to a rule.
    pub fn report_error(&mut self, reason: impl ToString) {
        self.scheduler
            .outbox
            .journal_records
            .push(JournalRecord::from_error(self.clock.get_time(), reason).with_notice());
    }
}
