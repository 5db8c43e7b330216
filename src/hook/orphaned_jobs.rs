//! Handles, at SessionStart, the jobs that are pending while no worker is running.

use crate::base::text::format_count;
use crate::engine::event::Event;
use crate::scheduler::job::Job;
use crate::scheduler::request::Request;
use crate::store::layout::{JOBS, PENDING};
use crate::store::{Store, gc};
use crate::worker::client::{self, ResumeScope};
use crate::worker::snapshot;

/// Makes the worker delete the payloads that are past their retention period. Returns a warning if a shutdown has left
/// jobs of other projects pending. `event` itself resumes the jobs of its own project.
#[cold]
pub fn check_orphaned_jobs(event: &Event, store: &Store) -> Option<String> {
    let may_have_jobs = !store.list_directory(PENDING).is_empty() || !store.list_directory(JOBS).is_empty();
    if !may_have_jobs || client::is_worker_running(store) {
        return None;
    }
    gc::run_gc_if_due(store);
    let scheduler = snapshot::load_scheduler(store, event.time).ok()?;
    if scheduler.jobs.iter().any(|job| job.is_past_retention(event.time)) {
        // Abort no job: the request only starts the worker, which then deletes the expired payloads.
        client::submit_request(store, Request::Abort(Vec::new()), ResumeScope::Nothing).ok();
    }
    let project_directory = event.project.get_main_checkout_directory();
    let is_orphaned = |job: &&Job| !job.is_retryable() && job.get_project_key() != project_directory;
    let orphaned_count = scheduler.jobs.iter().filter(is_orphaned).count();
    (orphaned_count > 0).then(|| {
        format!(
            "hookrules: the worker is not running, and other projects have {} pending. Run `hookrules retry --all`",
            format_count(orphaned_count, "job")
        )
    })
}
