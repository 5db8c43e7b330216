//! One record of the journal, which is the persistent log of the outcomes of rules and of their jobs (background
//! commands).

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use strum::{Display, EnumString, VariantNames};

use super::ids::JobId;
use crate::base::text::truncate_text;
use crate::base::time::{Duration, Time};

const MAX_REASON_BYTES: usize = 2000;
const MAX_NAME_BYTES: usize = 200;

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, Display, EnumString, VariantNames,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Outcome {
    /// A `skip` rule has matched, or there was no new conversation to read.
    Skipped,
    Logged,
    Denied,
    Asked,
    Allowed,
    /// Text was added to the model's context.
    Context,
    Warned,
    /// A command that the session waited for has run.
    Ran,
    /// The action was suppressed or delayed, for example by a pause, a `cooldown` or a circuit breaker.
    Held,
    /// A rate limit or a full queue has rejected the action.
    Limited,
    /// A duplicate, an unsupported reply or a job was discarded.
    Dropped,
    /// The timer of an `arm` rule was set.
    Armed,
    Cancelled,
    Queued,
    Started,
    Succeeded,
    Retrying,
    /// A job or an action has failed.
    Failed,
    Expired,
    Interrupted,
    /// A user has changed which rules are active.
    Changed,
    /// A problem other than a failed action, such as an invalid payload or rule file.
    Error,
}

/// The rule and the event that produced a journal record or a job.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Origin {
    /// The session ID, which is empty if the event has none.
    pub session: String,
    /// The name of the event.
    pub event: String,
    /// The name of the rule set.
    pub set: String,
    /// The name of the rule.
    pub rule: String,
}

/// One outcome in the journal. `session`, `event`, `set` and `rule` are copied from an [`Origin`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct JournalRecord {
    #[serde(rename = "at")]
    pub timestamp: Timestamp,
    pub session: String,
    pub event: String,
    pub set: String,
    pub rule: String,
    pub outcome: Outcome,
    #[serde(rename = "why")]
    pub reason: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub job: Option<JobId>,
    /// The number of milliseconds that the session waited for the rule's command.
    #[serde(rename = "ms", default, skip_serializing_if = "Option::is_none")]
    pub duration_ms: Option<u32>,
    /// If true, the user is also notified of this record in a session.
    #[serde(skip)]
    pub is_notice: bool,
}

impl Origin {
    pub fn new(session: Option<&str>, event: &str, set: &str, rule: &str) -> Self {
        let truncate_name = |text| truncate_text(text, MAX_NAME_BYTES);
        Self {
            session: truncate_name(session.unwrap_or("")),
            event: truncate_name(event),
            set: set.into(),
            rule: truncate_name(rule),
        }
    }

    pub fn build_record(&self, time: Time, outcome: Outcome, reason: impl ToString) -> JournalRecord {
        let Self { session, event, set, rule } = self.clone();
        let reason = truncate_text(&reason.to_string(), MAX_REASON_BYTES);
        JournalRecord {
            timestamp: time.to_timestamp(),
            session,
            event,
            set,
            rule,
            outcome,
            reason,
            job: None,
            duration_ms: None,
            is_notice: false,
        }
    }

    pub fn format_qualified_name(&self) -> String {
        format!("{}/{}", self.set, self.rule)
    }
}

impl JournalRecord {
    /// Returns a record for an error that belongs to no rule.
    pub fn from_error(time: Time, reason: impl ToString) -> Self {
        Origin::default().build_record(time, Outcome::Error, reason)
    }

    pub fn with_duration(self, duration: Duration) -> Self {
        Self { duration_ms: duration.as_millis().try_into().ok(), ..self }
    }

    /// Sets `is_notice`, so that the user is notified of the record.
    pub fn with_notice(self) -> Self {
        Self { is_notice: true, ..self }
    }

    /// Returns `set/rule`, or only `set` if `rule` is empty.
    pub fn format_qualified_name(&self) -> String {
        if self.rule.is_empty() { self.set.clone() } else { format!("{}/{}", self.set, self.rule) }
    }
}
