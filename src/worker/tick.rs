//! One iteration of the worker's loop: read requests, step the scheduler, persist the changes, then execute the outbox.
//!
//! A client (a hook, a supervisor or a CLI command) sends its environment variables in a [`Handshake`] over the socket,
//! publishes its requests as records in the inbox directory, and finishes by closing the connection. The outbox lists
//! the side effects that the scheduler requests. A supervisor is the process that runs one job.

use std::collections::BTreeMap;
use std::io::{self, ErrorKind};

use super::handshake::{Handshake, ResumeScope};
use super::snapshot::DiskSchedulerEnvironment;
use super::state::Worker;
use super::supervisor;
use crate::base::text::format_count;
use crate::base::time::{Duration, Time};
use crate::engine::ids::JobId;
use crate::engine::journal_record::{JournalRecord, Outcome};
use crate::scheduler::Scheduler;
use crate::scheduler::request::{Completion, Request, Rerun};
use crate::store::inbox::{self, RecordError};
use crate::store::journal;
use crate::store::layout::JobFile;
use crate::sys::clock::{self, Deadline};

/// An inbox record that the current tick has processed.
struct ConsumedRecord {
    file_name: String,
    /// The job that the record submitted.
    job_id: Option<JobId>,
}

impl Worker {
    pub fn run_tick(&mut self, now: Time) -> io::Result<()> {
        // The jobs' lock files are checked before the inbox is read, because a supervisor publishes its completion and
        // then unlocks. In the opposite order, a job that has just completed could be recorded as interrupted.
        let interruptions = if now >= self.maintenance.due_at { self.list_interruptions() } else { Vec::new() };
        self.connections.read_available();
        let finished_client_handshakes = self.connections.take_finished_client_handshakes();
        let consumed_records = self.consume_records(&finished_client_handshakes, &interruptions, now)?;
        for request in interruptions {
            self.apply_request(request, now);
        }
        for handshake in &finished_client_handshakes {
            self.resume_jobs(handshake);
        }
        self.rules.reload_rules(&self.store, &mut self.scheduler, now);
        self.run_scheduler_step(|scheduler, disk_state| scheduler.advance_time(now, disk_state));
        if self.has_replaced_outdated_worker && !finished_client_handshakes.is_empty() {
            self.has_replaced_outdated_worker = false;
            self.report_orphaned_jobs();
        }
        self.persist_and_execute(consumed_records, now)
    }

    /// Applies the new inbox records, and returns those to remove from the inbox. `interruptions` is the result of
    /// `list_interruptions`.
    fn consume_records(
        &mut self,
        finished_client_handshakes: &[Handshake],
        interruptions: &[Request],
        now: Time,
    ) -> io::Result<Vec<ConsumedRecord>> {
        let record_names = self.list_new_records();
        if !record_names.is_empty() {
            // A client sends its handshake before it publishes records, so the handshake may have just arrived.
            self.connections.read_available();
        }
        let handshakes: BTreeMap<JobId, &Handshake> = finished_client_handshakes
            .iter()
            .flat_map(|handshake| handshake.jobs.iter().map(move |&id| (id, handshake)))
            .collect();
        let mut consumed_records = Vec::new();
        for name in record_names {
            match inbox::read_request(&self.store, &name) {
                Ok(request) => {
                    let job_id = request.get_job().map(|job| job.id);
                    // A job interrupted by a system shutdown is still stored as running, and a running job cannot be
                    // retried, so its interruption is applied first.
                    if let Request::Rerun(rerun) = &request {
                        let is_for_retried_job = |interruption: &&Request| matches!(interruption, Request::Ended { id, .. } if rerun.ids.contains(id));
                        interruptions
                            .iter()
                            .filter(is_for_retried_job)
                            .for_each(|interruption| self.apply_request(interruption.clone(), now));
                    }
                    self.apply_record(&name, request, &handshakes, now)?;
                    consumed_records.push(ConsumedRecord { file_name: name, job_id });
                }
                Err(RecordError::Truncated) => {
                    self.report_error("skipped a truncated record in the inbox");
                    consumed_records.push(ConsumedRecord { file_name: name, job_id: None });
                }
                Err(RecordError::UnknownFormat) => {
                    self.report_error("the inbox has a request from a newer release: upgrade hookrules");
                    self.unsupported_records.insert(name);
                }
                Err(RecordError::Io(error)) => return Err(error),
            }
        }
        Ok(consumed_records)
    }

    /// Applies `request`, from the inbox record `name`, unless the previous worker applied it. Then assigns the
    /// client's environment variables to the jobs that `request` submits or retries.
    fn apply_record(
        &mut self,
        name: &str,
        mut request: Request,
        handshakes: &BTreeMap<JobId, &Handshake>,
        now: Time,
    ) -> io::Result<()> {
        let mut ids_needing_environment = Vec::new();
        match &mut request {
            Request::Submit(job, _) => {
                // Convert the event's wall clock time to the worker's monotonic clock. A result more than 1 s in the
                // future is replaced by `now`.
                let event_time = job.at + self.clock.get_skew();
                job.at = if event_time > now + Duration::from_seconds(1) { now } else { event_time };
                ids_needing_environment.push(job.id);
                self.rules.watch_rule(job);
            }
            Request::Retry(ids) | Request::Rerun(Rerun { ids, .. }) => ids_needing_environment.clone_from(ids),
            Request::Ended { id, run_number, .. } => {
                if self.scheduler.jobs.get_job(*id).is_some_and(|job| job.is_running() && job.run_count == *run_number)
                {
                    supervisor::remove_run_files(&self.store, *id)?;
                }
            }
            Request::Cancel(..) | Request::Flush(_) | Request::Abort(_) | Request::Uninstalled => {}
        }
        if !self.previously_applied_records.contains(name) {
            self.apply_request(request, now);
        }
        for id in ids_needing_environment {
            let Some(job) = self.scheduler.jobs.get_job(id).filter(|job| !job.is_retryable()) else { continue };
            if !self.can_run(job) {
                let reason = "the worker is in another mount namespace, so the job waits until the worker has exited, \
                    and then for its project's next event";
                let record = job.build_record(now, Outcome::Held, reason).with_notice();
                self.scheduler.outbox.journal_records.push(record);
            } else if let Some(handshake) = handshakes.get(&id).copied().or_else(|| self.connections.find_handshake(id))
            {
                self.job_environments.assign_environment([id], &handshake.environment);
            }
        }
        Ok(())
    }

    /// Returns a [`Completion::Interrupted`] request for each running job whose supervisor and command have exited.
    fn list_interruptions(&self) -> Vec<Request> {
        let jobs = self.scheduler.jobs.iter_running().filter(|job| !supervisor::is_alive(&self.store, job.id));
        jobs.map(|job| Request::Ended { id: job.id, run_number: job.run_count, completion: Completion::Interrupted })
            .collect()
    }

    /// Assigns the environment variables of `handshake` to the jobs in its `resume_scope` that have none, because they
    /// were recovered from disk.
    fn resume_jobs(&mut self, handshake: &Handshake) {
        if self.job_environments.by_job.len() >= self.scheduler.jobs.count_live() {
            return;
        }
        let resumable_jobs =
            self.scheduler.jobs.iter().filter(|job| self.can_run(job)).filter(|job| match &handshake.resume_scope {
                ResumeScope::Nothing => false,
                ResumeScope::Project(project) => project == job.get_project_key(),
                ResumeScope::All => true,
            });
        let ids: Vec<JobId> = resumable_jobs.map(|job| job.id).collect();
        self.job_environments.assign_environment(ids, &handshake.environment);
    }

    /// Reports the jobs whose environment variables were lost when the worker of an older release exited. Environment
    /// variables are never written to disk.
    fn report_orphaned_jobs(&mut self) {
        let pending_jobs = self.scheduler.jobs.iter().filter(|job| job.is_armed() || job.is_waiting());
        let orphan_count = pending_jobs.filter(|job| !self.job_environments.by_job.contains_key(&job.id)).count();
        if orphan_count > 0 {
            self.report_error(format!(
                "an upgrade restarted the worker, so the jobs of projects that have had no event since then \
                 ({}) are waiting for their next event, or for `hookrules retry --all`",
                format_count(orphan_count, "job")
            ));
        }
    }

    fn apply_request(&mut self, request: Request, now: Time) {
        self.run_scheduler_step(|scheduler, disk_state| scheduler.apply_request(request, now, disk_state));
    }

    /// Calls `step` on the scheduler, and drops the environment variables of the jobs that have ended.
    fn run_scheduler_step(&mut self, step: impl FnOnce(&mut Scheduler, &DiskSchedulerEnvironment)) {
        let has_environment_variables = |id| self.job_environments.by_job.contains_key(&id);
        step(
            &mut self.scheduler,
            &DiskSchedulerEnvironment {
                store: &self.store,
                now: clock::get_current_time(),
                has_environment_variables: &has_environment_variables,
            },
        );
        for id in self.scheduler.outbox.ended_ids.drain(..) {
            self.job_environments.by_job.remove(&id);
        }
    }

    /// Writes the journal and the scheduler's changes, removes `consumed_records` from the inbox, and then stops and
    /// starts the jobs that the outbox lists.
    fn persist_and_execute(&mut self, consumed_records: Vec<ConsumedRecord>, now: Time) -> io::Result<()> {
        // The journal is written first, so that a crash can duplicate a record but cannot lose one.
        let mut outbox = std::mem::take(&mut self.scheduler.outbox);
        let start_records: Vec<JournalRecord> =
            outbox.journal_records.extract_if(.., |record| record.outcome == Outcome::Started).collect();
        self.write_journal(outbox.journal_records);

        let changes = self.scheduler.take_changes();
        if changes.count_records() + consumed_records.len() > 0 {
            self.maintenance.last_changed_at = now;
            self.maintenance.is_cleanup_complete = false;
        }
        self.writer
            .append_transaction(changes, consumed_records.iter().map(|record| record.file_name.clone()).collect())?;
        for ConsumedRecord { file_name, job_id } in consumed_records {
            let job_id = job_id.filter(|&id| self.scheduler.jobs.get_job(id).is_some());
            inbox::dequeue_record(&self.store, &file_name, job_id)?;
            self.maintenance.unsynced_payloads.extend(job_id.map(|id| (now, id)));
        }
        self.previously_applied_records.clear();

        for id in outbox.discarded_ids {
            self.store.remove_file(&JobFile::Record.get_path(id))?;
        }
        for id in outbox.jobs_to_stop {
            self.store.touch_file(&JobFile::Stop.get_path(id))?;
        }
        if !outbox.jobs_to_start.is_empty() {
            // Without the sync, a power failure could make a job start a second time.
            self.report_sync_error(self.writer.sync_log());
            self.write_journal(start_records);
        }
        for (id, checkpoint) in outbox.jobs_to_start {
            self.maintenance.run_count_since_prune += 1;
            let job = self.scheduler.jobs.get_job(id).ok_or(ErrorKind::NotFound)?;
            supervisor::spawn_supervisor(
                &self.store,
                job,
                checkpoint,
                self.rules.get_current_command(job),
                &self.job_environments.by_job[&id],
            )?;
        }
        Ok(())
    }

    /// Appends `records` to the journal. A write error is ignored, so that jobs still run.
    fn write_journal(&self, mut records: Vec<JournalRecord>) {
        for record in &mut records {
            record.timestamp = clock::get_current_time().to_timestamp();
        }
        journal::write_records(&self.store, &records, Deadline::NONE).ok();
    }
}
