//! Simulates the worker, which is the process that schedules jobs (background commands), and the supervisor processes
//! that run the jobs.

use std::collections::BTreeMap;

use super::results::PendingResults;
use super::session::Sessions;
use crate::base::digest::Digest;
use crate::base::time::{Duration, Time};
use crate::engine::effects::{SchedulerRequest, SubmitResult};
use crate::engine::environment::{Transcript, TranscriptCheckpoint};
use crate::engine::event::Event;
use crate::engine::ids::JobId;
use crate::engine::journal_record::JournalRecord;
use crate::rules::model::CommandSpec;
use crate::scheduler::Scheduler;
use crate::scheduler::job::{Job, Phase};
use crate::scheduler::request::{Completion, Request};

/// The duration and the exit status of simulated commands.
#[derive(Clone, Copy, Default)]
pub struct CommandBehavior {
    pub duration: Duration,
    pub exit_status: i32,
}

#[derive(Default)]
pub struct SimulatedWorker {
    pub scheduler: Scheduler,
    pub results: PendingResults,
    commands: BTreeMap<JobId, CommandSpec>,
    running: BTreeMap<JobId, SimulatedRun>,
    submission_count: u64,
}

struct SimulatedRun {
    ends_at: Time,
    /// The ordinal of this run among the runs of the job.
    run_number: u32,
    completion: Completion,
}

impl SimulatedWorker {
    pub fn apply_requests(
        &mut self,
        scheduler_requests: Vec<SchedulerRequest>,
        event: &Event,
        sessions: &Sessions,
    ) -> SubmitResult {
        self.submission_count += 1;
        let nonce = Digest::from_bytes(self.submission_count.to_le_bytes());
        let mut submit_result = SubmitResult::default();
        for scheduler_request in scheduler_requests {
            let request = Request::from_scheduler_request(&scheduler_request, event, nonce);
            if let (SchedulerRequest::Submit(job_request), Some(job)) = (&scheduler_request, request.get_job()) {
                self.commands.insert(job.id, job_request.spec.command.clone());
            }
            submit_result.admissions.push(self.scheduler.apply_and_get_admission(
                &scheduler_request,
                request,
                event.time,
                sessions,
            ));
        }
        submit_result
    }

    pub fn get_next_deadline(&self, now: Time) -> Option<Time> {
        self.running.values().map(|running| running.ends_at).chain(self.scheduler.get_next_deadline(now)).min()
    }

    /// Completes and starts the jobs that are due at `now`, and returns the new journal records.
    pub fn run_tick(&mut self, now: Time, behavior: CommandBehavior, sessions: &Sessions) -> Vec<JournalRecord> {
        for (id, SimulatedRun { run_number, completion, .. }) in
            self.running.extract_if(.., |_, running| running.ends_at <= now)
        {
            let is_running_without_stop_request =
                |job: &&Job| matches!(job.phase, Phase::Running { stop_reason: None, .. });
            let mut completion = completion;
            if let Some(job) = self.scheduler.jobs.get_job(id).filter(is_running_without_stop_request) {
                let (final_completion, result) = job.build_result(completion, "(output)");
                result.into_iter().for_each(|result| self.results.add_result(job, result, now));
                completion = final_completion;
            }
            self.scheduler.apply_request(Request::Ended { id, run_number, completion }, now, sessions);
        }
        self.scheduler.advance_time(now, sessions);
        let outbox = std::mem::take(&mut self.scheduler.outbox);
        for job in outbox.jobs_to_start.iter().filter_map(|&(id, _)| self.scheduler.jobs.get_job(id)) {
            self.results.remove_superseded(job);
            let (duration, completion) = behavior.simulate_command(
                &self.commands[&job.id],
                sessions.get_session(&job.origin.session).get_end_checkpoint(),
            );
            self.running
                .insert(job.id, SimulatedRun { ends_at: now + duration, run_number: job.run_count, completion });
        }
        for id in outbox.jobs_to_stop {
            self.running.entry(id).and_modify(|running| running.ends_at = now);
        }
        for id in outbox.discarded_ids {
            self.commands.remove(&id);
        }
        // The simulation stores nothing, so the set of changed jobs is not needed.
        self.scheduler.jobs.changed_ids.clear();
        outbox.journal_records
    }
}

impl CommandBehavior {
    /// Returns the run time and the result of a job's `command`.
    fn simulate_command(self, command: &CommandSpec, checkpoint: TranscriptCheckpoint) -> (Duration, Completion) {
        if self.duration > command.timeout {
            (command.timeout, Completion::Failed(format!("timed out after {}", command.timeout)))
        } else if command.ok_exit.contains(&self.exit_status) {
            (self.duration, Completion::Succeeded { checkpoint, has_remaining_rows: false })
        } else {
            (self.duration, Completion::Failed(format!("exit {}", self.exit_status)))
        }
    }
}
