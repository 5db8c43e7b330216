//! The worker's periodic maintenance: syncing, cleaning up files, and exiting when idle.
//!
//! The payload of a job is the stored JSON of its event. A pending marker is an empty file by which a hook detects that
//! a project or a timer key has live (armed, waiting or running) jobs.

use std::collections::BTreeSet;
use std::io;
use std::ops::ControlFlow;

use super::client::list_pending_markers;
use super::state::Worker;
use crate::base::time::{Duration, Time};
use crate::engine::ids::JobId;
use crate::scheduler::DUPLICATE_WINDOW;
use crate::store::gc;
use crate::store::layout::{JOBS, JobFile, PENDING, SHUTDOWN_LOCK, SOCKET};
use crate::sys::fs::is_lock_acquired;
use crate::sys::process;

/// This interval is also the maximum delay of a timer after the system resumes, because `poll` does not count
/// suspended time.
const MAINTENANCE_INTERVAL: Duration = Duration::from_seconds(1);
/// The delay before a payload is synced to disk. Most payloads are deleted sooner, and never need a sync.
const SYNC_DELAY: Duration = Duration::from_millis(500);
/// How long the state must be unchanged before an idle worker exits. It is longer than [`DUPLICATE_WINDOW`], because
/// the event fingerprints that detect duplicates are stored only in memory.
const IDLE_TIMEOUT: Duration = Duration::from_millis(DUPLICATE_WINDOW.as_millis() + 200);

impl Worker {
    pub fn get_next_maintenance_time(&self) -> Time {
        let due = self.maintenance.due_at;
        self.maintenance.unsynced_payloads.front().map_or(due, |&(received_at, _)| due.min(received_at + SYNC_DELAY))
    }

    /// `now` is the time of the tick that has just ended. Returns `Break` if the worker must exit.
    pub fn run_maintenance(&mut self, now: Time) -> io::Result<ControlFlow<()>> {
        process::reap_children();
        let result = self.sync_one_payload(now);
        self.report_sync_error(result);
        if now < self.maintenance.due_at {
            return Ok(ControlFlow::Continue(()));
        }
        self.maintenance.due_at = now + MAINTENANCE_INTERVAL;
        let unchanged_duration = now - self.maintenance.last_changed_at;
        let is_idle = unchanged_duration >= IDLE_TIMEOUT
            && self.job_environments.by_job.is_empty()
            && self.scheduler.jobs.iter_running().next().is_none();
        // An obsolete record in the schedule log may contain a finished job's `collect` values, so all obsolete records
        // are removed once the worker is idle or the log has been unchanged for a minute.
        let max_obsolete_count = if is_idle || unchanged_duration > Duration::from_minutes(1) {
            0
        } else {
            self.scheduler.count_records() + 1000
        };
        if self.writer.count_obsolete_records(&self.scheduler) > max_obsolete_count {
            let result = self.writer.compact_log(&self.store, &self.scheduler);
            // The empty path is the state directory itself.
            self.report_sync_error(result.and_then(|()| self.store.sync_path("")));
        }
        if self.maintenance.is_cleanup_complete && !is_idle {
            return Ok(ControlFlow::Continue(()));
        }
        self.report_sync_error(self.store.sync_path(JOBS).and(self.writer.sync_log()));
        self.clean_up_files(is_idle);
        self.update_markers_and_exit_if(is_idle)
    }

    /// Syncs at most one payload per tick, so that a backlog of syncs does not delay a timer.
    fn sync_one_payload(&mut self, now: Time) -> io::Result<()> {
        while let Some((_, id)) =
            self.maintenance.unsynced_payloads.pop_front_if(|(received_at, _)| *received_at + SYNC_DELAY <= now)
        {
            if self.scheduler.jobs.get_job(id).is_some() {
                return self.store.sync_path(&JobFile::Record.get_path(id));
            }
        }
        Ok(())
    }

    /// Prunes old job output and collects garbage, after 50 runs or if `is_idle`. If `is_idle`, also removes all files
    /// in the jobs directory except the payloads of existing jobs.
    fn clean_up_files(&mut self, is_idle: bool) {
        self.job_environments.prune_unused_variables();
        if is_idle || self.maintenance.run_count_since_prune >= 50 {
            self.maintenance.run_count_since_prune = 0;
            gc::prune_output(&self.store);
            gc::run_gc_if_due(&self.store);
        }
        if !is_idle {
            return;
        }
        for name in self.store.list_directory(JOBS) {
            let id = name.strip_suffix(".event").and_then(|id| id.parse().ok());
            if id.is_none_or(|id| self.scheduler.jobs.get_job(JobId(id)).is_none()) {
                self.store.remove_file(&format!("{JOBS}/{name}")).ok();
            }
        }
    }

    /// Makes the pending marker files match the live jobs. Returns `Break` if `is_idle` and no cleanup or request
    /// remains.
    ///
    /// Removing markers and exiting require the shutdown lock, which ensures that no hook is submitting requests.
    fn update_markers_and_exit_if(&mut self, is_idle: bool) -> io::Result<ControlFlow<()>> {
        let live_jobs = self.scheduler.jobs.iter().filter(|job| !job.is_retryable());
        let expected_markers: BTreeSet<String> = live_jobs.flat_map(list_pending_markers).collect();
        let existing_markers: BTreeSet<String> =
            self.store.list_directory(PENDING).into_iter().map(|name| format!("{PENDING}/{name}")).collect();
        for marker in expected_markers.difference(&existing_markers) {
            self.store.touch_file(marker)?;
        }

        let shutdown_lock = self.store.touch_file(SHUTDOWN_LOCK)?;
        if !is_lock_acquired(shutdown_lock.try_lock())? || self.has_requests() {
            return Ok(ControlFlow::Continue(()));
        }
        // The batch size is limited, because hooks are blocked on the shutdown lock during the removal.
        let mut stale_markers = existing_markers.difference(&expected_markers);
        for marker in stale_markers.by_ref().take(500) {
            self.store.remove_file(marker)?;
        }
        // A hook that timed out on the shutdown lock may have published a record since the last check.
        self.maintenance.is_cleanup_complete = stale_markers.next().is_none() && !self.has_requests();
        if !(is_idle && self.maintenance.is_cleanup_complete) {
            return Ok(ControlFlow::Continue(()));
        }
        self.store.remove_file(SOCKET)?;
        // Process exit releases the shutdown lock together with the worker lock.
        std::mem::forget(shutdown_lock);
        Ok(ControlFlow::Break(()))
    }

    fn has_requests(&mut self) -> bool {
        self.connections.read_available();
        !self.connections.is_empty() || !self.list_new_records().is_empty()
    }
}
