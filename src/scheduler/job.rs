//! A job. These types are persisted, so a new field needs a default and must not use a type of the rule language.
//!
//! A job is a command that runs in the background. A `spawn` rule queues its job immediately. An `arm` rule starts a
//! debounce timer, and the job is queued when the timer fires.

use serde::{Deserialize, Serialize};

use crate::base::digest::Digest;
use crate::base::time::{Duration, Time};
use crate::engine::effects::JobRequest;
use crate::engine::event::Event;
use crate::engine::ids::{FiringIds, JobId, LockId};
use crate::engine::journal_record::{JournalRecord, Origin, Outcome};
use crate::rules::host::Host;
use crate::rules::{model, units};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Job {
    pub id: JobId,
    pub origin: Origin,
    /// The path of the file that defines the job's rule.
    pub rule_file: String,
    pub host: Host,
    /// The project directory.
    pub project: String,
    /// The corresponding directory in the main checkout, if `project` is in a linked worktree.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub main_project: Option<String>,
    /// The path of the transcript.
    pub transcript: Option<String>,
    /// True if the job needs the transcript and the transcript existed at the time of the event.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub has_transcript: bool,
    /// The time of the job's event, or of the latest manual retry.
    pub at: Time,
    #[serde(rename = "keys")]
    pub ids: FiringIds,
    /// Jobs with the same lock run one at a time.
    pub lock: LockId,
    #[serde(rename = "windows")]
    pub throttles: JobThrottles,
    pub policy: Policy,
    /// `Some` if the job's rule is an `arm` rule.
    pub timing: Option<Timing>,
    /// True if the command's stdin is the part of the conversation after the rule's transcript checkpoint.
    #[serde(rename = "reads_news")]
    pub reads_new_conversation: bool,
    /// The values of the rule's `collect` key, accumulated from the events that were merged into this job.
    pub collected: Vec<String>,
    /// The size of the stored JSON of the job's event.
    #[serde(rename = "bytes")]
    pub payload_bytes: u64,
    pub phase: Phase,
    /// The number of starts, which distinguishes the results of different runs.
    #[serde(rename = "runs")]
    pub run_count: u32,
    /// The number of failed or interrupted runs. A manual retry or a continuation resets it.
    #[serde(rename = "failures")]
    pub failure_count: u32,
    /// True if the job processes the remainder of a transcript that was too long for one run.
    #[serde(rename = "is_rest")]
    pub is_continuation: bool,
    #[serde(default)]
    pub reports: ReportModes,
    /// `None` in a job that was stored by 0.1.0.
    #[serde(default)]
    pub rule_owner: Option<RuleOwner>,
    /// The digest of the command that the job will run.
    #[serde(default)]
    pub command: Option<Digest>,
    /// The timestamp that the job's event added to the rule's rate limit.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub counted_at: Option<Time>,
    /// The mount namespace of the submitting hook. The job's paths are valid only in that namespace.
    #[serde(default)]
    pub namespace: Option<u64>,
    /// True if a user is waiting for the job, which then bypasses rate limits and circuit breakers.
    #[serde(rename = "is_urgent", default, skip_serializing_if = "std::ops::Not::not")]
    pub bypasses_limits: bool,
    /// True if the user has retried the job manually.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_retried: bool,
    /// True if the job's rule was removed, or the hook was uninstalled.
    #[serde(rename = "has_outlived_rule", default, skip_serializing_if = "std::ops::Not::not")]
    pub is_rule_deleted: bool,
}

/// Whether a rule is from the user's configuration or from a project.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RuleOwner {
    User,
    Project,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct ReportModes {
    pub success: ReportMode,
    pub failure: ReportMode,
}

/// How the result of a job is reported.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ReportMode {
    Silent,
    /// The user is notified.
    Warn,
    /// The model receives the result with the session's next event.
    Context,
    /// The model receives the result, and an idle session starts a turn for it.
    Wake,
}

/// The rule's `cooldown`, `once`, `new_prompts` and `limit` keys.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct JobThrottles {
    pub cooldown: Option<Duration>,
    pub once: bool,
    pub new_prompts: Option<u64>,
    #[serde(alias = "limit", deserialize_with = "deserialize_limits")]
    pub limits: Vec<JobLimit>,
}

/// A rate limit: at most `count` jobs in any period of length `per`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct JobLimit {
    pub count: usize,
    pub per: Duration,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Policy {
    pub busy: WhenBusy,
    /// The maximum number of automatic retries.
    pub retries: u32,
    /// How long after its event the job may still start.
    pub expires: Duration,
}

/// What happens to a new job if another job holds its lock.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum WhenBusy {
    /// The new job waits for the lock.
    Queue,
    /// The new job is discarded.
    Drop,
    /// The job that holds the lock is stopped, and the new job is queued.
    Restart,
}

/// The timer fires `debounce` after the latest event, but at most `max_wait` after it was first armed.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Timing {
    pub debounce: Duration,
    pub max_wait: Option<Duration>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Phase {
    /// The job is waiting for its timer, which fires at `due`.
    Armed {
        /// When the timer was first armed. Rearming does not change this time, from which `max_wait` is measured.
        #[serde(rename = "since")]
        armed_at: Time,
        due: Time,
    },
    /// The job is in the queue of its lock.
    #[serde(rename = "waiting")]
    Queued {
        #[serde(rename = "place")]
        sequence_number: u64,
    },
    /// The job is waiting between a failure and the retry.
    #[serde(rename = "resting")]
    Backoff { until: Time },
    Running {
        #[serde(rename = "since")]
        started_at: Time,
        /// The reason for the stop request, if there was a request.
        #[serde(rename = "stopping")]
        stop_reason: Option<String>,
    },
    /// The job ended without success, and is retained so that the user can retry it.
    #[serde(rename = "kept")]
    Retryable {
        #[serde(rename = "since")]
        retained_at: Time,
        outcome: Outcome,
        #[serde(rename = "why")]
        reason: String,
    },
}

impl Job {
    pub fn new(id: JobId, job_request: &JobRequest, event: &Event) -> Self {
        let JobRequest { spec, throttles, .. } = job_request;
        Self {
            id,
            origin: job_request.origin.clone(),
            rule_file: job_request.rule_file.clone(),
            host: event.host,
            project: event.project.directory.clone(),
            main_project: event.project.get_linked_worktree_root().map(|_| event.project.get_main_checkout_directory()),
            transcript: event.get_transcript_path(),
            has_transcript: job_request.has_transcript,
            at: event.time,
            ids: job_request.ids,
            lock: job_request.lock,
            throttles: JobThrottles {
                cooldown: throttles.cooldown,
                once: throttles.once,
                new_prompts: throttles.new_prompts,
                limits: throttles.limits.iter().copied().map(Into::into).collect(),
            },
            policy: Policy {
                busy: match spec.busy {
                    model::BusyPolicy::Queue => WhenBusy::Queue,
                    model::BusyPolicy::Drop => WhenBusy::Drop,
                    model::BusyPolicy::Restart => WhenBusy::Restart,
                },
                retries: spec.retries,
                expires: spec.expires,
            },
            timing: spec.timer.as_ref().map(|timer| Timing { debounce: timer.debounce, max_wait: timer.max_wait }),
            reads_new_conversation: spec.command.stdin == model::StdinSource::NewConversation,
            collected: job_request.collected.clone(),
            payload_bytes: 0,
            phase: Phase::Queued { sequence_number: 0 },
            run_count: 0,
            failure_count: 0,
            is_continuation: false,
            reports: ReportModes { success: spec.success.into(), failure: spec.failure.into() },
            rule_owner: Some(if job_request.is_project_rule { RuleOwner::Project } else { RuleOwner::User }),
            command: Some(spec.command.compute_digest()),
            counted_at: None,
            namespace: None,
            bypasses_limits: false,
            is_retried: false,
            is_rule_deleted: false,
        }
    }

    pub fn build_record(&self, at: Time, outcome: Outcome, reason: impl ToString) -> JournalRecord {
        JournalRecord { job: Some(self.id), ..self.origin.build_record(at, outcome, reason) }
    }

    /// Returns the project whose events, from any worktree, resume this job after the worker has recovered it.
    pub fn get_project_key(&self) -> &str {
        self.main_project.as_ref().unwrap_or(&self.project)
    }

    pub fn get_expiry_time(&self) -> Time {
        self.at + self.policy.expires
    }

    /// Returns the retry delay: 1 minute after the first failure, multiplied by 4 for each further one, up to 6 hours.
    pub fn get_backoff_delay(&self) -> Duration {
        (Duration::from_minutes(1) * 4_i64.pow(self.failure_count.clamp(1, 8) - 1)).min(Duration::from_hours(6))
    }

    /// Returns the sort key among queued jobs; the lowest starts first. The key is `(is_repeat_run,
    /// sequence_number)`, so under a rate limit first runs precede retries and continuations.
    pub fn get_priority_key(&self) -> (bool, u64) {
        let is_repeat_run = !self.throttles.limits.is_empty() && (self.run_count > 0 || self.is_retried);
        (is_repeat_run, if let Phase::Queued { sequence_number } = self.phase { sequence_number } else { 0 })
    }

    /// Returns a key shared by jobs that can supersede each other: those that read the new conversation of one session,
    /// or those of one timer.
    pub fn get_supersede_key(&self) -> Digest {
        match (self.reads_new_conversation, self.timing) {
            (true, _) => self.ids.checkpoint.0,
            (false, Some(_)) => self.ids.key.0,
            (false, None) => self.id.0,
        }
    }

    /// Returns true if the success of this job makes `older` redundant. Both have the same [`Self::get_supersede_key`].
    pub fn can_supersede(&self, older: &Self) -> bool {
        (self.reads_new_conversation || older.at <= self.at)
            && older.collected.iter().all(|value| self.collected.contains(value))
    }

    /// Returns true if the retention period has ended at `now`, so that not even a retry may use the job's payload.
    pub fn is_past_retention(&self, now: Time) -> bool {
        let retained_since =
            if let Phase::Retryable { retained_at, .. } = self.phase { retained_at } else { self.get_expiry_time() };
        now >= retained_since + RETRY_RETENTION_PERIOD
    }

    /// Returns true if the job has never run, and its Stop event is so recent that the transcript may lack the turn.
    pub fn may_be_ahead_of_transcript(&self, now: Time) -> bool {
        self.run_count == 0 && self.origin.event == "Stop" && (self.at..self.at + TRANSCRIPT_LAG).contains(&now)
    }

    /// Returns true if the job depends on the rule's transcript checkpoint, the position up to which the conversation
    /// has been processed.
    pub fn uses_checkpoint(&self) -> bool {
        self.reads_new_conversation || self.throttles.new_prompts.is_some()
    }

    pub fn is_armed(&self) -> bool {
        matches!(self.phase, Phase::Armed { .. })
    }

    /// Returns true if the job is queued or in backoff. An armed job does not count as waiting.
    pub fn is_waiting(&self) -> bool {
        matches!(self.phase, Phase::Queued { .. } | Phase::Backoff { .. })
    }

    pub fn is_running(&self) -> bool {
        matches!(self.phase, Phase::Running { .. })
    }

    pub fn is_retryable(&self) -> bool {
        matches!(self.phase, Phase::Retryable { .. })
    }
}

impl JobThrottles {
    pub fn iter_limits(&self) -> impl Iterator<Item = units::Limit> {
        self.limits.iter().map(|&JobLimit { count, per }| units::Limit { count, per })
    }

    pub fn to_model(&self) -> model::Throttles {
        let Self { cooldown, once, new_prompts, .. } = *self;
        model::Throttles { cooldown, once, new_prompts, limits: self.iter_limits().collect(), shares_limits: false }
    }
}

impl From<units::Limit> for JobLimit {
    fn from(units::Limit { count, per }: units::Limit) -> Self {
        Self { count, per }
    }
}

/// Accepts a list of limits, or the single limit or null that state format 1 stores.
fn deserialize_limits<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<Vec<JobLimit>, D::Error> {
    #[derive(Deserialize)]
    #[serde(untagged)]
    enum StoredLimits {
        List(Vec<JobLimit>),
        One(Option<JobLimit>),
    }
    Ok(match StoredLimits::deserialize(deserializer)? {
        StoredLimits::List(limits) => limits,
        StoredLimits::One(limit) => limit.into_iter().collect(),
    })
}

impl Default for ReportModes {
    fn default() -> Self {
        Self { success: ReportMode::Silent, failure: ReportMode::Warn }
    }
}

impl ReportMode {
    pub fn is_for_model(self) -> bool {
        matches!(self, Self::Context | Self::Wake)
    }
}

impl From<model::JobReport> for ReportMode {
    fn from(report: model::JobReport) -> Self {
        match report {
            model::JobReport::Silent => Self::Silent,
            model::JobReport::Warn => Self::Warn,
            model::JobReport::Context => Self::Context,
            model::JobReport::Wake => Self::Wake,
        }
    }
}

/// How long a job in [`Phase::Retryable`] is retained.
pub const RETRY_RETENTION_PERIOD: Duration = Duration::from_days(7);
/// The maximum delay after a Stop event until the host has written the turn to the transcript. Until then the end of
/// the turn may be missing, or the entire turn if it was short.
pub const TRANSCRIPT_LAG: Duration = Duration::from_seconds(1);
