//! Executes the side effects that the engine requests, for `hook` and `fire`.

use std::io::{self, Write};
use std::time::Instant;

use super::commands::CommandRunner;
use super::environment::LiveEnvironment;
use crate::base::paths;
use crate::base::time::{Duration, Time};
use crate::engine::effects::{AppendRequest, CommandCall, CommandResult, Effects, SchedulerRequest, SubmitResult};
use crate::engine::event::Event;
use crate::engine::ids::JobId;
use crate::engine::journal_record::{JournalRecord, Origin, Outcome};
use crate::engine::response::PartialResponse;
use crate::engine::timeout_budget::HostTimeout;
use crate::scheduler::request::Request;
use crate::store::inbox::InboxRecord;
use crate::store::stored_command::JobContext;
use crate::store::{Store, journal};
use crate::sys::clock::{self, Deadline};
use crate::sys::fs::{canonicalize_path, open_to_append};
use crate::worker::client::{self, SubmitError};

/// The process that waits for the effects.
#[derive(Clone, Copy)]
pub enum Caller {
    /// A host that runs `hookrules hook`. It started the hook at `started_at` and waits for at most `timeout`.
    /// `deadline` limits the hook's waits for locks and for the worker.
    Host { started_at: Instant, timeout: HostTimeout, deadline: Deadline },
    /// `hookrules fire`. A job's timer fires immediately, the job bypasses limits, and a repeated event is not a
    /// duplicate.
    Cli,
}

pub struct LiveEffects<'a> {
    event: &'a Event,
    environment: &'a LiveEnvironment<'a>,
    store: &'a Store,
    caller: Caller,
    /// The jobs that were submitted to the worker.
    pub jobs: Vec<JobId>,
    /// The number of the response's records that are already in the journal.
    journaled_record_count: usize,
}

impl<'a> LiveEffects<'a> {
    pub fn new(event: &'a Event, environment: &'a LiveEnvironment<'a>, store: &'a Store, caller: Caller) -> Self {
        Self { event, environment, store, caller, jobs: Vec::new(), journaled_record_count: 0 }
    }

    /// Writes the `records` that are not yet in the journal.
    pub fn write_journal_records(&mut self, records: &[JournalRecord]) -> io::Result<()> {
        journal::write_records(self.store, &records[self.journaled_record_count..], self.get_deadline())?;
        self.journaled_record_count = records.len();
        Ok(())
    }

    fn get_deadline(&self) -> Deadline {
        match self.caller {
            Caller::Host { deadline, .. } => deadline,
            Caller::Cli => Deadline::NONE,
        }
    }

    fn build_inbox_records(&self, event: &Event, scheduler_requests: &[SchedulerRequest]) -> Vec<InboxRecord> {
        if scheduler_requests.is_empty() {
            return Vec::new();
        }
        let nonce = clock::generate_nonce();
        let mut records = Vec::new();
        let mut flush_records = Vec::new();
        for scheduler_request in scheduler_requests {
            let mut request = Request::from_scheduler_request(scheduler_request, event, nonce);
            if let (Caller::Cli, Request::Submit(job, fingerprint)) = (self.caller, &mut request) {
                *fingerprint = None;
                job.bypasses_limits = true;
                if job.timing.is_some() {
                    flush_records.push(Request::Flush(job.ids.key).into());
                }
            }
            let context = if let SchedulerRequest::Submit(job_request) = scheduler_request {
                Some(JobContext::new(job_request, event))
            } else {
                None
            };
            records.push(InboxRecord { request, context });
        }
        records.append(&mut flush_records);
        records
    }

    /// Returns a runner for the event's commands. If the caller is a host, first journals the records of
    /// `partial_response`, because the user or the host may terminate the hook while it waits for the commands.
    fn prepare_command_runner<'b>(
        &'b mut self,
        remaining_timeouts: &'b [Duration],
        partial_response: &'b PartialResponse,
    ) -> CommandRunner<'b> {
        let mut host_timing = None;
        if let Caller::Host { started_at, timeout, deadline } = &mut self.caller {
            // The run time of commands does not count against the hook's own timeout.
            *deadline = Deadline::NONE;
            host_timing = Some((*started_at, *timeout));
            self.write_journal_records(&partial_response.records).ok();
        }
        CommandRunner {
            rule_environment: self.environment,
            store: self.store,
            host_timing,
            remaining_timeouts,
            partial_response,
        }
    }
}

impl Effects for LiveEffects<'_> {
    fn get_current_time(&self) -> Time {
        clock::get_current_time()
    }

    fn submit_requests(&mut self, event: &Event, scheduler_requests: Vec<SchedulerRequest>) -> SubmitResult {
        let records = self.build_inbox_records(event, &scheduler_requests);
        let iter_jobs = || records.iter().filter_map(|record| record.request.get_job());
        let origins: Vec<Origin> = iter_jobs().map(|job| job.origin.clone()).collect();
        self.jobs.extend(iter_jobs().map(|job| job.id));
        let at = self.event.time;
        let journal_records = match client::submit_event_requests(self.store, self.event, records, self.get_deadline())
        {
            Ok(()) => Vec::new(),
            Err(SubmitError::NotStored(error)) if origins.is_empty() => {
                vec![JournalRecord::from_error(at, self.store.describe_error(&error))]
            }
            Err(SubmitError::NotStored(error)) => origins
                .iter()
                .map(|origin| {
                    origin.build_record(at, Outcome::Dropped, self.store.describe_error(&error)).with_notice()
                })
                .collect(),
            Err(SubmitError::NoWorker(error)) => {
                let reason =
                    format!("the worker did not respond ({error}), so the job waits for the project's next event");
                origins.iter().map(|origin| origin.build_record(at, Outcome::Held, &reason)).collect()
            }
        };
        SubmitResult { records: journal_records, admissions: Vec::new() }
    }

    fn append_line(&mut self, append: &AppendRequest) -> io::Result<()> {
        // Reject a confined path that resolves outside the project. A cloned repository could otherwise use a symlink
        // to redirect the append to any of the user's files.
        if append.is_confined
            && paths::strip_directory_prefix(
                &canonicalize_path(&append.path),
                &canonicalize_path(&self.event.project.directory),
            )
            .is_none()
        {
            return Err(io::Error::other("the path resolves through a symlink to a file outside the project"));
        }
        std::fs::create_dir_all(paths::get_parent_directory(&append.path))?;
        open_to_append(&append.path)?.write_all(format!("{}\n", append.line.trim_end_matches('\n')).as_bytes())
    }

    fn run_command(
        &mut self,
        call: &CommandCall,
        remaining_timeouts: &[Duration],
        partial_response: &PartialResponse,
    ) -> Option<CommandResult> {
        Some(self.prepare_command_runner(remaining_timeouts, partial_response).run_command(call))
    }

    fn run_delegates(
        &mut self,
        calls: &[CommandCall],
        remaining_timeouts: &[Duration],
        partial_response: &PartialResponse,
    ) -> Vec<CommandResult> {
        self.prepare_command_runner(remaining_timeouts, partial_response).run_delegates(calls)
    }
}
