//! The side effects that the engine requests. `hook` and `fire` execute them, `explain` skips them, and `test` and
//! `replay` simulate them.
//!
//! A job is the background command of a `spawn` or an `arm` rule. A delegate is a rule with the `delegate` action,
//! which passes the event to a hook script.

use std::io;

use super::environment::{RuleCheckpoint, TranscriptCheckpoint};
use super::event::Event;
use super::ids::{Fingerprint, FiringIds, KeyId, LockId};
use super::journal_record::{JournalRecord, Origin, Outcome};
use super::response::PartialResponse;
use super::template_context::Invocation;
use crate::base::time::{Duration, Time};
use crate::rules::model::{CommandSpec, JobSpec, Throttles};

pub trait Effects {
    fn get_current_time(&self) -> Time;

    /// Submits `requests` to the scheduler. The list may be empty, because even an empty submission resumes the pending
    /// jobs of the event's project.
    fn submit_requests(&mut self, event: &Event, requests: Vec<SchedulerRequest>) -> SubmitResult;

    fn append_line(&mut self, append: &AppendRequest) -> io::Result<()>;

    /// Runs `call` and waits for it to exit. `remaining_timeouts` has the timeouts of the commands that run afterwards.
    /// Returns `None` if this implementation runs no commands.
    fn run_command(
        &mut self,
        call: &CommandCall,
        remaining_timeouts: &[Duration],
        partial_response: &PartialResponse,
    ) -> Option<CommandResult>;
    /// Runs `calls` concurrently, and returns the result of each call. Returns an empty list if this implementation
    /// runs no commands.
    fn run_delegates(
        &mut self,
        calls: &[CommandCall],
        remaining_timeouts: &[Duration],
        partial_response: &PartialResponse,
    ) -> Vec<CommandResult>;
}

pub enum SchedulerRequest {
    Submit(Box<JobRequest>),
    /// Cancels the timer with this key.
    Cancel(KeyId),
    /// Fires the timer with this key immediately.
    Flush(KeyId),
}

/// The request of a `spawn` or an `arm` rule for a job.
pub struct JobRequest {
    pub origin: Origin,
    /// The path of the file that defines the rule.
    pub rule_file: String,
    /// False if the rule is one of the user's rules, which apply in every project.
    pub is_project_rule: bool,
    pub ids: FiringIds,
    pub lock: LockId,
    pub throttles: Throttles,
    pub spec: JobSpec,
    /// True if the job needs the transcript and the transcript is not empty.
    pub has_transcript: bool,
    /// The values that the event adds to `{{collected}}`.
    pub collected: Vec<String>,
    /// The working directory of a command that has no `dir`. `None` selects the project directory.
    pub default_dir: Option<String>,
    /// The value of `{{date}}`, if the command uses it. The value cannot be computed from the payload later.
    pub date: Option<String>,
    /// The values of `{{file}}`, if the command uses it. The values cannot be computed from the payload later.
    pub files: Option<Vec<String>>,
    /// `Some` if a duplicate delivery of the event must be dropped.
    pub fingerprint: Option<Fingerprint>,
}

/// The immediate result of submitting requests. A hook does not wait for the worker, so it receives only failures.
#[derive(Default)]
pub struct SubmitResult {
    pub records: Vec<JournalRecord>,
    /// One element for each request, which is `None` unless the request submits a job. The list is empty in a hook.
    pub admissions: Vec<Option<Admission>>,
}

/// The scheduler's decision on one [`JobRequest`].
pub struct Admission {
    pub outcome: Outcome,
    pub reason: String,
    /// The time at which the job's timer fires.
    pub due_at: Option<Time>,
}

/// A line to append to the `to` file of a `log` rule.
pub struct AppendRequest {
    pub origin: Origin,
    pub path: String,
    pub line: String,
    /// True if the rule names a path inside the project. A symlink must then not resolve outside the project.
    pub is_confined: bool,
}

/// One execution of the command of a `run` rule or a delegate.
pub struct CommandCall<'a> {
    pub origin: &'a Origin,
    pub command: &'a CommandSpec,
    pub invocation: &'a Invocation,
    pub event: &'a Event,
    /// The checkpoint at which the `new_conversation` input starts.
    pub checkpoint: Option<RuleCheckpoint>,
}

pub struct CommandResult {
    pub duration: Duration,
    /// An error if the command could not start or was terminated.
    pub result: Result<CommandExit, CommandError>,
}

pub struct CommandError {
    pub message: String,
    /// True if a value of the event, and not the rule or the system, prevented the command from starting.
    pub is_caused_by_call: bool,
}

pub struct CommandExit {
    pub status: i32,
    /// A delegate's stdout. For `run`, the tail of the combined stdout and stderr, without color codes.
    pub output: String,
    /// A delegate's stderr.
    pub stderr: String,
    /// The transcript position up to which the command received the conversation.
    pub delivered_until: TranscriptCheckpoint,
}
