//! Circuit breakers, which delay the jobs of a rule that fails repeatedly.
//!
//! Two breakers apply to a job. The project breaker covers the rule in the job's project, for errors specific to that
//! project. The global breaker covers the rule in all projects, for outages, and opens only when jobs fail in several
//! projects.

use serde::{Deserialize, Serialize};

use super::job::Job;
use crate::base::digest::{Digest, id_type};
use crate::base::time::{Duration, Time};
use crate::engine::ids::RuleId;

/// The number of consecutive failures that opens a breaker.
const FAILURE_THRESHOLD: u32 = 5;
/// The number of projects in which jobs must have failed before a global breaker opens.
const GLOBAL_PROJECT_THRESHOLD: usize = 3;
/// From this failure count, which takes most of a day to reach, the maximum delay between attempts is 6 hours instead
/// of 1 hour, because hourly attempts are too costly in a long outage.
const LONG_BACKOFF_FAILURE_COUNT: u32 = 30;

id_type! {
    /// Identifies a [`CircuitBreaker`].
    BreakerId
}

#[derive(Clone, Copy, PartialEq)]
pub enum BreakerScope {
    Project,
    Global,
}

pub const BREAKER_SCOPES: [BreakerScope; 2] = [BreakerScope::Global, BreakerScope::Project];

impl BreakerId {
    pub fn from_job(job: &Job, scope: BreakerScope) -> Self {
        match scope {
            BreakerScope::Project => Self(job.ids.rule.0.chain_bytes(job.get_project_key())),
            // Rules that share a rate limit consume the same quota, so they share the global breaker.
            BreakerScope::Global => Self(job.ids.get_limit_state_id().0),
        }
    }
}

/// The persisted state of one circuit breaker.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CircuitBreaker {
    /// The qualified name of the rule.
    pub rule: String,
    /// The number of consecutive failures.
    #[serde(rename = "failures")]
    pub failure_count: u32,
    pub last_failure: Time,
    /// The time at which one trial job may start, or `None` while the breaker is closed.
    #[serde(rename = "until")]
    pub open_until: Option<Time>,
    /// The delay before the next trial job. It doubles, up to a maximum, each time a trial job fails.
    #[serde(rename = "wait")]
    open_duration: Duration,
    /// The project directory, or `None` for a global breaker.
    #[serde(default)]
    pub project: Option<String>,
    /// The first [`GLOBAL_PROJECT_THRESHOLD`] projects in which jobs have failed.
    #[serde(default)]
    failing_projects: Vec<Digest>,
    /// The rule and the command of the last failure.
    #[serde(rename = "last_tried", default)]
    last_failed_command: Option<(RuleId, Digest)>,
}

impl CircuitBreaker {
    pub fn new(job: &Job, scope: BreakerScope) -> Self {
        Self {
            rule: job.origin.format_qualified_name(),
            failure_count: 0,
            last_failure: Time::default(),
            open_until: None,
            open_duration: Duration::from_minutes(1),
            project: (scope == BreakerScope::Project).then(|| job.get_project_key().into()),
            failing_projects: Vec::new(),
            last_failed_command: None,
        }
    }

    pub fn is_open(&self) -> bool {
        self.open_until.is_some()
    }

    /// Returns true if the last failure was in `rule`, with a command other than the current `command`.
    pub fn is_outdated_by(&self, rule: RuleId, command: Digest) -> bool {
        self.last_failed_command
            .is_some_and(|(failed_rule, failed_command)| failed_rule == rule && failed_command != command)
    }

    pub fn format_project_suffix(&self) -> String {
        self.project.as_ref().map(|project| format!(" in {project}")).unwrap_or_default()
    }

    /// Counts a failure of `job`, and returns a message for the user if the failure opens the breaker.
    pub fn record_failure(&mut self, job: &Job, now: Time) -> Option<String> {
        self.failure_count += 1;
        self.last_failure = now;
        self.last_failed_command = job.command.map(|command| (job.ids.rule, command));
        let project = Digest::from_bytes(job.get_project_key());
        if self.failing_projects.len() < GLOBAL_PROJECT_THRESHOLD && !self.failing_projects.contains(&project) {
            self.failing_projects.push(project);
        }
        let has_enough_projects = self.project.is_some() || self.failing_projects.len() == GLOBAL_PROJECT_THRESHOLD;
        match self.open_until {
            None if self.failure_count >= FAILURE_THRESHOLD && has_enough_projects => {
                self.open_until = Some(now + self.open_duration);
                let (failure_count, project_suffix) = (self.failure_count, self.format_project_suffix());
                return Some(format!(
                    "circuit breaker opened{project_suffix} after {failure_count} consecutive failures; \
                     next attempt in 1m"
                ));
            }
            // A failure before `open_until` is from a job that was already running, and not from a trial job.
            Some(open_until) if now >= open_until => {
                let max_duration =
                    Duration::from_hours(if self.failure_count < LONG_BACKOFF_FAILURE_COUNT { 1 } else { 6 });
                self.open_duration = (self.open_duration * 2).min(max_duration);
                self.open_until = Some(now + self.open_duration);
            }
            _ => {}
        }
        None
    }

    /// Clamps the stored times, in case the clock was set back to `now`.
    pub fn clamp_times(self, now: Time) -> Self {
        Self {
            open_until: self.open_until.map(|open_until| open_until.min(now + self.open_duration)),
            last_failure: self.last_failure.min(now),
            ..self
        }
    }
}
