//! Loads the persisted scheduler state, and implements the scheduler's environment on the state directory.

use std::io;

use super::{client, supervisor};
use crate::base::time::Time;
use crate::engine::environment::Transcript;
use crate::engine::ids::{JobId, RuleId};
use crate::scheduler::job::Job;
use crate::scheduler::{Scheduler, SchedulerEnvironment};
use crate::store::disabled_rules::DisabledRules;
use crate::store::{Store, inbox, pause, schedule};
use crate::transcript::TranscriptFile;

/// Loads the stored state and applies the pending inbox requests to it in memory, for read-only commands.
pub fn load_scheduler(store: &Store, now: Time) -> io::Result<Scheduler> {
    // The inbox is read first, so that a record that the worker consumes concurrently is found in the schedule.
    let requests: Vec<_> = inbox::list_records(store)
        .into_iter()
        .filter_map(|name| Some((inbox::read_request(store, &name).ok()?, name)))
        .collect();
    let stored = schedule::load_schedule(store)?;
    let mut scheduler = Scheduler::from_snapshot(stored.state, now);
    for (request, name) in requests {
        if !stored.applied_record_names.contains(&name) {
            scheduler.apply_request(request, now, &DiskSchedulerEnvironment::new_read_only(store, now));
        }
    }
    scheduler.outbox = Default::default();
    Ok(scheduler)
}

/// Answers the scheduler's queries from the state directory and the transcripts.
pub struct DiskSchedulerEnvironment<'a> {
    pub store: &'a Store,
    /// The wall clock time.
    pub now: Time,
    /// Returns true if the worker has the environment variables of the given job.
    pub has_environment_variables: &'a dyn Fn(JobId) -> bool,
}

impl<'a> DiskSchedulerEnvironment<'a> {
    /// Assumes that every job has environment variables, because only the worker knows which jobs do.
    pub fn new_read_only(store: &'a Store, now: Time) -> Self {
        Self { store, now, has_environment_variables: &|_| true }
    }
}

impl SchedulerEnvironment for DiskSchedulerEnvironment<'_> {
    fn is_paused(&self) -> bool {
        pause::get_active_pause(self.store, self.now).is_some()
    }

    fn is_rule_disabled(&self, job: &Job) -> bool {
        let rule = &job.origin.rule;
        DisabledRules::load_active(self.store, self.now)
            .is_rule_disabled(rule, |file| RuleId::new(file, rule) == job.ids.rule)
    }

    fn has_environment_variables(&self, id: JobId) -> bool {
        (self.has_environment_variables)(id)
    }

    fn open_transcript<'a>(&'a self, job: &'a Job) -> Box<dyn Transcript + 'a> {
        Box::new(TranscriptFile::from_job(job, self.store))
    }
}

/// Returns true if `job` is stored as running but has no supervisor and no worker, as after a system shutdown.
pub fn is_orphaned(job: &Job, store: &Store) -> bool {
    job.is_running() && !client::is_worker_running(store) && !supervisor::is_alive(store, job.id)
}
