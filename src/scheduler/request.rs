//! Requests from hooks, supervisors and CLI commands to the scheduler. They are persisted in the inbox.

use serde::{Deserialize, Serialize};

use super::job::Job;
use crate::base::digest::Digest;
use crate::engine::effects::SchedulerRequest;
use crate::engine::environment::TranscriptCheckpoint;
use crate::engine::event::Event;
use crate::engine::ids::{Fingerprint, JobId, KeyId};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Request {
    /// Submits a job. The event's fingerprint is present if a duplicate delivery must be dropped.
    Submit(Box<Job>, Option<Fingerprint>),
    /// Cancels the timer with this key. The string is the event name, for the journal.
    Cancel(KeyId, String),
    /// Fires the timer with this key immediately.
    Flush(KeyId),
    /// A run of job `id` has ended.
    Ended {
        id: JobId,
        /// The value of [`Job::run_count`] during the run, so that a late or duplicate request can be ignored.
        #[serde(rename = "run")]
        run_number: u32,
        #[serde(rename = "end")]
        completion: Completion,
    },
    /// The representation of a [`Rerun`] in state format 1.
    Retry(Vec<JobId>),
    Rerun(Rerun),
    /// Cancels these jobs manually, and stops those that are running.
    Abort(Vec<JobId>),
    /// The hook is no longer registered with any host.
    Uninstalled,
}

/// A manual retry.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Rerun {
    pub ids: Vec<JobId>,
    /// True if the jobs bypass rate limits and circuit breakers (`--now`).
    #[serde(rename = "is_urgent")]
    pub bypasses_limits: bool,
    /// The mount namespace of the process that requested the retry.
    pub namespace: Option<u64>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Completion {
    Succeeded {
        /// The position in the transcript up to which the command received the conversation.
        #[serde(rename = "mark")]
        checkpoint: TranscriptCheckpoint,
        /// True if part of the conversation remains to be delivered.
        #[serde(rename = "more")]
        has_remaining_rows: bool,
    },
    /// The run failed. The string is the reason, for the journal.
    Failed(String),
    /// The run failed, and a retry would incur the same cost and fail again.
    #[serde(rename = "gave_up")]
    PermanentFailure(String),
    /// The run failed, and the failure is reported to the model of the job's session.
    #[serde(rename = "reported")]
    FailureReportedToModel(String),
    /// The supervisor exited without submitting a completion.
    Interrupted,
}

impl Request {
    /// Builds the request for `scheduler_request`. `nonce` is unique to each delivery of `event`.
    pub fn from_scheduler_request(scheduler_request: &SchedulerRequest, event: &Event, nonce: Digest) -> Self {
        match scheduler_request {
            SchedulerRequest::Submit(job_request) => {
                let id = JobId::new(nonce, job_request.ids.rule);
                Self::Submit(Box::new(Job::new(id, job_request, event)), job_request.fingerprint)
            }
            SchedulerRequest::Cancel(key) => Self::Cancel(*key, event.name.to_string()),
            SchedulerRequest::Flush(key) => Self::Flush(*key),
        }
    }

    /// Returns the job of a [`Self::Submit`] request.
    pub fn get_job(&self) -> Option<&Job> {
        if let Self::Submit(job, _) = self { Some(job) } else { None }
    }
}
