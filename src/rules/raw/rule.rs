//! The table of a `[[rule]]`. `[defaults]` uses the same type.

use schemars::JsonSchema;
use strum::{EnumString, VariantNames};

use super::argv::Argv;
use super::conditions::RawConditions;
use super::reader::{Node, Reader};
use super::table::{Partial, Table, table};
use super::values::{Count, List, Named, impl_from_toml_for_enums};
use crate::base::time::Duration;
use crate::rules::events::{EventName, ReplyKind};
use crate::rules::model::{ActionKind, BusyPolicy, JobReport, StdinSource};
use crate::rules::template::Template;
use crate::rules::units::Limit;

table! {
    pub struct RawRule {
        /// Identifies the rule in the journal. Timers, throttles and checkpoints are stored under this name.
        name = "name": String,
        /// The events to match, using Claude Code's event names.
        on = "on": List<EventName>,
        /// Conditions that must all match.
        when = "when": RawConditions,
        /// Conditions that exclude an event if any of them matches.
        unless = "unless": RawConditions,
        /// The action to perform when the rule matches.
        action = "action": ActionKind,
        /// Whether later rules are still evaluated after a match. Default: only for log, context, warn and delegate.
        continues = "continue": bool,
        /// Drop events for this duration after the rule fires, per key.
        cooldown = "cooldown": Duration,
        /// Fire once per key.
        once = "once": bool,
        /// The minimum number of prompts since the rule's checkpoint in the session.
        new_prompts = "new_prompts": Count<1_000_000>,
        /// The maximum number of events, and of job starts, in a sliding window: "20/1h". Shared if set in [defaults].
        limit = "limit": List<Limit>,
        /// The key that separates the state of a timer, cooldown or once. Default: "{{session_id}}".
        key = "key": Template,
        /// The text for the journal, the model or the user.
        message = "message": Template,
        /// A file to append the message to.
        to = "to": Template,
        /// A list of arguments, or one string that is split into arguments. The command is not run by a shell.
        command = "command": Argv,
        /// The command's working directory, which is created if it is missing. Default: the project directory.
        dir = "dir": Template,
        /// Variables to add to the command's environment.
        env = "env": Named<Template>,
        /// The data that the command receives on stdin. Default: payload.
        stdin = "stdin": StdinSource,
        /// The maximum run time of the command. Default: 30m for a job, 30s for run, 10m for delegate.
        timeout = "timeout": Duration,
        /// The exit statuses that mean success. Default: 0.
        ok_exit = "ok_exit": List<Count<255>>,
        /// How the output is reported if the command succeeds. Default: silent.
        success = "success": ReportMode,
        /// How the output is reported if the command fails. Default: warn.
        failure = "failure": ReportMode,
        /// Jobs with the same lock name never run concurrently. Default: one lock for the rule.
        lock = "lock": Template,
        /// The behavior of a job when another job holds its lock. Default: queue.
        busy = "busy": BusyPolicy,
        /// The maximum number of retries of a failed job. Default: 0.
        retries = "retries": Count<1000>,
        /// How long after its event a job may still start. Default: 1d.
        expires = "expires": Duration,
        /// The delay from the most recent arming of the timer until the job runs.
        debounce = "debounce": Duration,
        /// The maximum delay from the first arming until the timer fires, even if the timer is armed again.
        max_wait = "max_wait": Duration,
        /// Events that cancel the timer with the same key, and its job if the job has not started.
        cancel_on = "cancel_on": List<EventName>,
        /// Events that immediately fire the timer with the same key.
        flush_on = "flush_on": List<EventName>,
        /// A value to accumulate for {{collected}} while the timer is armed.
        collect = "collect": Template,
    }
}

/// How the output of a command is reported.
#[derive(Clone, Copy, PartialEq, JsonSchema, EnumString, VariantNames)]
#[schemars(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase", ascii_case_insensitive)]
#[schemars(rename = "Report")]
pub enum ReportMode {
    Silent,
    Warn,
    Context,
    Deny,
    Wake,
}

impl_from_toml_for_enums!(ReportMode);

impl ReportMode {
    pub fn to_reply_kind(self) -> Option<ReplyKind> {
        match self {
            Self::Silent | Self::Wake => None,
            Self::Warn => Some(ReplyKind::Warn),
            Self::Context => Some(ReplyKind::Context),
            Self::Deny => Some(ReplyKind::Deny),
        }
    }

    /// Returns `None` for `Deny`, which a job does not support.
    pub fn to_job_report(self) -> Option<JobReport> {
        match self {
            Self::Silent => Some(JobReport::Silent),
            Self::Warn => Some(JobReport::Warn),
            Self::Context => Some(JobReport::Context),
            Self::Wake => Some(JobReport::Wake),
            Self::Deny => None,
        }
    }
}

const COMMON_KEYS: &[&str] = &["name", "on", "when", "unless", "action", "continue"];
const THROTTLE_KEYS: &[&str] = &["cooldown", "once", "new_prompts", "limit", "key"];
const COMMAND_KEYS: &[&str] = &["command", "dir", "env", "stdin", "timeout", "ok_exit"];
const REPORT_KEYS: &[&str] = &["success", "failure"];
const JOB_KEYS: &[&str] = &["lock", "busy", "retries", "expires"];
const TIMER_KEYS: &[&str] = &["debounce", "max_wait", "cancel_on", "flush_on", "collect"];

impl ActionKind {
    pub fn supports_key(self, key: &str) -> bool {
        let action_keys: &[&[&str]] = match self {
            Self::Skip | Self::Deny | Self::Ask | Self::Context | Self::Warn => &[&["message"]],
            // `allow` accepts neither `THROTTLE_KEYS` nor `continue`, because its result is known only after all rules
            // are evaluated.
            Self::Allow => return key != "continue" && COMMON_KEYS.contains(&key),
            Self::Log => &[&["message", "to"]],
            Self::Run => &[COMMAND_KEYS, REPORT_KEYS],
            Self::Delegate => &[COMMAND_KEYS],
            Self::Spawn => &[COMMAND_KEYS, REPORT_KEYS, JOB_KEYS],
            Self::Arm => &[COMMAND_KEYS, REPORT_KEYS, JOB_KEYS, TIMER_KEYS],
        };
        [COMMON_KEYS, THROTTLE_KEYS].iter().chain(action_keys).any(|keys| keys.contains(&key))
    }

    /// Returns true if a rule with this action inherits `key` from `[defaults]`. Only actions that run a command
    /// inherit throttles. Only `run` inherits `success` and `failure`, because their values may be invalid for a job.
    pub fn inherits_key(self, key: &str) -> bool {
        self.supports_key(key)
            && (self.supports_key("command") || !THROTTLE_KEYS.contains(&key))
            && (self == Self::Run || !REPORT_KEYS.contains(&key))
    }
}

/// Key names from the hosts' settings and from other tools, each with the equivalent rule key.
const KEY_SUGGESTIONS: [(&str, &str); 8] = [
    ("event", "on"),
    ("events", "on"),
    ("matcher", "when.tool"),
    ("reason", "message"),
    ("decision", "action"),
    ("type", "action"),
    ("run", "command"),
    ("if", "when"),
];

impl RawRule {
    pub fn read(node: &Node, reader: &mut Reader) -> Partial<Self> {
        Partial::read_with(node, reader, |name, span, reader| {
            let error = reader.diagnostics.add_error(span, format!("unknown key `{name}`"));
            if RawConditions::KEYS.contains(&name) {
                error.set_help(format!("did you mean `when.{name}`?"));
            } else if let Some((_, suggested_key)) =
                KEY_SUGGESTIONS.iter().find(|(foreign_key, _)| *foreign_key == name)
            {
                error.set_help(format!("did you mean `{suggested_key}`?"));
            } else {
                error.suggest_name(name, Self::KEYS.iter().copied());
            }
        })
    }

    /// Returns the description of `key` in the schema.
    pub fn get_key_description(key: &str) -> String {
        let schema = schemars::schema_for!(Self);
        schema.as_value()["properties"][key]["description"].as_str().unwrap_or_default().into()
    }
}
