//! A validated rule, as the engine runs it.
//!
//! These types are not stored state and may change, with one exception: see [`CommandSpec::compute_digest`].

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::{Display, EnumString, VariantArray, VariantNames};

use super::condition::{Check, Condition};
use super::events::{EventName, ReplyKind};
use super::glob::PathGlob;
use super::shell_pattern::ShellPattern;
use super::template::{Template, Variable};
use super::units::Limit;
use crate::base::digest::Digest;
use crate::base::json;
use crate::base::time::Duration;
use crate::shell::AccessKind;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Rule {
    pub name: String,
    /// The events that the rule is evaluated for.
    pub on: Vec<EventName>,
    /// The conditions of `when` and `unless`, in evaluation order.
    pub checks: Vec<Check>,
    pub throttles: Throttles,
    /// Separates the state of a timer, `cooldown` or `once`: each rendered value has its own state.
    pub key: Option<Template>,
    pub message: Option<Template>,
    pub action: Action,
    pub shadowing: ShadowScope,
    /// True if `shadowing` is `All` and a later rule of the set is a guard (see [`Rule::is_guard_on`]) on one of this
    /// rule's events. This rule is then evaluated whenever that guard is evaluated.
    pub exempts_from_guard: bool,
}

/// The later rules of the same set that a rule shadows when it matches an event. A shadowed rule does not fire.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum ShadowScope {
    None,
    /// All later rules that are not guards. See [`Rule::is_guard_on`].
    AllExceptGuards,
    All,
}

/// The settings that limit how often a matching rule fires.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Throttles {
    pub cooldown: Option<Duration>,
    pub once: bool,
    /// The minimum number of prompts since the rule's checkpoint, which is its stored position in the session's
    /// transcript.
    pub new_prompts: Option<u64>,
    pub limits: Vec<Limit>,
    /// True if `limits` comes from `[defaults]`. All rules that inherit the limits then share their counters.
    pub shares_limits: bool,
}

/// The values of `action`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, JsonSchema, Display, EnumString, VariantArray, VariantNames)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase", ascii_case_insensitive)]
pub enum ActionKind {
    Skip,
    Log,
    Spawn,
    Arm,
    Run,
    Deny,
    Ask,
    Context,
    Warn,
    Allow,
    Delegate,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Action {
    Skip,
    Allow,
    Log {
        /// The file to append the message to.
        to: Option<Template>,
    },
    Reply(ReplyKind),
    /// Runs a command, and waits for its result before replying to the host.
    Run(Box<RunSpec>),
    /// Passes the event to a hook script. A rule with this action is called a delegate.
    Delegate(Box<CommandSpec>),
    /// Runs a command in the background. The TOML action is `arm` if the job has a timer, and otherwise `spawn`.
    Job(Box<JobSpec>),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RunSpec {
    pub command: CommandSpec,
    /// The reply that reports the command's output if the command succeeds. `None` represents `silent`, here and in
    /// `failure`.
    pub success: Option<ReplyKind>,
    pub failure: Option<ReplyKind>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct JobSpec {
    pub command: CommandSpec,
    /// The name of a lock: jobs with the same name never run concurrently. `None` selects one lock for the rule.
    pub lock: Option<Template>,
    pub busy: BusyPolicy,
    /// The maximum number of retries after a failure.
    pub retries: u32,
    /// How long after its event the job may still start.
    pub expires: Duration,
    pub timer: Option<Timer>,
    pub success: JobReport,
    pub failure: JobReport,
}

/// How the output of a job is reported: not at all, to the user (`Warn`), to the model (`Context`), or to the model by
/// starting a turn in an idle session (`Wake`).
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum JobReport {
    Silent,
    Warn,
    Context,
    Wake,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CommandSpec {
    #[serde(rename = "words")]
    pub argv: Vec<Template>,
    /// The working directory. `None` selects the project directory.
    pub dir: Option<Template>,
    pub env: Vec<(String, Template)>,
    pub stdin: StdinSource,
    pub timeout: Duration,
    /// The exit statuses that mean success.
    pub ok_exit: Vec<i32>,
}

/// The data that a command receives on stdin.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema, EnumString, VariantNames)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case", ascii_case_insensitive)]
#[schemars(rename = "Input")]
pub enum StdinSource {
    Payload,
    None,
    Conversation,
    NewConversation,
}

/// The behavior of a job when another job holds its lock.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema, EnumString, VariantNames)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case", ascii_case_insensitive)]
#[schemars(rename = "Busy")]
pub enum BusyPolicy {
    Queue,
    Drop,
    Restart,
}

/// Delays a job. Each event that fires the rule arms the timer, which starts or restarts the delay.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Timer {
    /// The delay from the most recent arming until the job runs.
    pub debounce: Duration,
    /// The maximum delay from the first arming until the job runs.
    pub max_wait: Option<Duration>,
    pub cancel_on: Vec<EventName>,
    /// The events that fire the timer immediately.
    pub flush_on: Vec<EventName>,
    /// A value to accumulate for `{{collected}}` while the timer is armed.
    pub collect: Option<Template>,
}

impl Action {
    pub fn get_kind(&self) -> ActionKind {
        match self {
            Self::Skip => ActionKind::Skip,
            Self::Allow => ActionKind::Allow,
            Self::Log { .. } => ActionKind::Log,
            Self::Reply(ReplyKind::Deny) => ActionKind::Deny,
            Self::Reply(ReplyKind::Ask) => ActionKind::Ask,
            Self::Reply(ReplyKind::Context) => ActionKind::Context,
            Self::Reply(ReplyKind::Warn) => ActionKind::Warn,
            Self::Run(_) => ActionKind::Run,
            Self::Delegate(_) => ActionKind::Delegate,
            Self::Job(job) if job.timer.is_some() => ActionKind::Arm,
            Self::Job(_) => ActionKind::Spawn,
        }
    }

    pub fn get_command(&self) -> Option<&CommandSpec> {
        match self {
            Self::Run(run) => Some(&run.command),
            Self::Delegate(command) => Some(command),
            Self::Job(job) => Some(&job.command),
            Self::Skip | Self::Allow | Self::Log { .. } | Self::Reply(_) => None,
        }
    }

    /// Returns true if the action is a job whose output can be sent to the model, as `context` or `wake`.
    pub fn reports_to_model(&self) -> bool {
        let is_for_model = |report| matches!(report, JobReport::Context | JobReport::Wake);
        matches!(self, Self::Job(job) if is_for_model(job.success) || is_for_model(job.failure))
    }

    pub fn can_wake(&self) -> bool {
        matches!(self, Self::Job(job) if job.success == JobReport::Wake || job.failure == JobReport::Wake)
    }

    pub fn get_timer(&self) -> Option<&Timer> {
        if let Self::Job(job) = self { job.timer.as_ref() } else { None }
    }
}

impl CommandSpec {
    /// Claude Code's default hook timeout. A delegate with this timeout may use all the time that the host allows.
    pub const DELEGATE_TIMEOUT: Duration = Duration::from_minutes(10);

    /// Returns a hash of the JSON form of all fields. The digest is stored with jobs and circuit breakers, so the
    /// serialized field names and their order must not change.
    pub fn compute_digest(&self) -> Digest {
        Digest::from_bytes(json::to_json_line(self))
    }

    pub fn iter_templates(&self) -> impl Iterator<Item = &Template> {
        self.argv.iter().chain(&self.dir).chain(self.env.iter().map(|(_, value)| value))
    }

    pub fn uses_variable(&self, variable: Variable) -> bool {
        self.iter_templates().any(|template| template.uses_variable(variable))
    }
}

impl Rule {
    /// Returns true if the rule is a guard on `event`, that is, a rule that can block the event. A `deny` or `ask` rule
    /// is a guard on every event. A `delegate` rule, or a `run` rule that reports with `deny`, is a guard only on the
    /// events that precede a tool call or a prompt.
    pub fn is_guard_on(&self, event: &EventName) -> bool {
        let precedes_call_or_prompt =
            matches!(event, EventName::PreToolUse | EventName::PreSkillShellCommand | EventName::UserPromptSubmit);
        match &self.action {
            Action::Reply(kind) => matches!(kind, ReplyKind::Deny | ReplyKind::Ask),
            Action::Run(run) => precedes_call_or_prompt && [run.success, run.failure].contains(&Some(ReplyKind::Deny)),
            Action::Delegate(_) => precedes_call_or_prompt,
            Action::Skip | Action::Allow | Action::Log { .. } | Action::Job(_) => false,
        }
    }

    pub fn has_when_condition(&self, predicate: impl Fn(&Condition) -> bool) -> bool {
        self.checks.iter().any(|check| !check.is_unless && predicate(&check.condition))
    }

    /// Returns true if `condition` is evaluated for each matched command or path of a tool call, and not once for the
    /// session.
    pub fn is_evaluated_per_call(&self, condition: &Condition) -> bool {
        self.has_when_condition(|selector| condition.is_evaluated_per_match_of(selector))
    }

    /// Returns the patterns of `unless.shell` if `is_unless` is true, and else those of `when.shell`.
    pub fn iter_shell_patterns(&self, is_unless: bool) -> impl Iterator<Item = &ShellPattern> {
        self.checks.iter().filter(move |check| check.is_unless == is_unless).flat_map(|check| match &check.condition {
            Condition::Shell(patterns) => patterns.as_slice(),
            _ => &[],
        })
    }

    /// Returns the globs of each `unless` or `when` condition that applies to an access of the kind `kind`.
    pub fn iter_access_globs(&self, is_unless: bool, kind: AccessKind) -> impl Iterator<Item = &Vec<PathGlob>> {
        self.checks.iter().filter(move |check| check.is_unless == is_unless).filter_map(move |check| {
            match &check.condition {
                Condition::Accesses(condition_kind, globs) if condition_kind.includes_kind(kind) => Some(globs),
                _ => None,
            }
        })
    }

    /// Returns true if the rule may need the transcript. Any command can open the transcript by its path.
    pub fn may_read_transcript(&self) -> bool {
        self.action.get_command().is_some()
            || self.throttles.new_prompts.is_some()
            || self.checks.iter().any(|check| matches!(check.condition, Condition::Transcript(..)))
    }

    pub fn is_guard(&self) -> bool {
        self.on.iter().any(|event| self.is_guard_on(event))
    }

    pub fn is_delegate(&self) -> bool {
        matches!(self.action, Action::Delegate(_))
    }

    /// Returns true if the rule is evaluated for `event`. A delegate requires an exact match, because its script was
    /// written only for the events in `on`.
    pub fn is_evaluated_on(&self, event: &EventName) -> bool {
        self.on
            .iter()
            .any(|rule_event| if self.is_delegate() { rule_event == event } else { rule_event.covers_event(event) })
    }

    /// Returns words of which a shell script must contain at least one for the rule to have any effect. The list is
    /// empty if the rule has no such requirement.
    pub fn list_required_words(&self) -> Vec<&str> {
        // A rule with a timer also handles its `cancel_on` and `flush_on` events, regardless of its conditions.
        if self.action.get_timer().is_some() {
            return Vec::new();
        }
        let patterns = self.checks.iter().find_map(|check| match &check.condition {
            Condition::Shell(patterns) if !check.is_unless => Some(patterns),
            _ => None,
        });
        let word_lists: Option<Vec<_>> =
            patterns.and_then(|patterns| patterns.iter().map(ShellPattern::list_required_words).collect());
        let mut words = word_lists.unwrap_or_default().concat();
        words.sort_unstable();
        words.dedup();
        words
    }

    /// Returns a `skip` rule with the same conditions and shadowing as this rule.
    pub fn to_skip_rule(&self) -> Self {
        match self.action {
            Action::Skip => self.clone(),
            _ => Self { action: Action::Skip, throttles: Throttles::default(), message: None, ..self.clone() },
        }
    }

    /// Returns the unresolved paths that the host must watch in order to send FileChanged for this rule.
    pub fn list_watched_paths(&self) -> Vec<String> {
        let mut paths = Vec::new();
        for check in self.checks.iter().filter(|check| !check.is_unless && self.on.contains(&EventName::FileChanged)) {
            if let Condition::File(globs) = &check.condition {
                paths.extend(globs.iter().flat_map(PathGlob::list_literal_prefixes));
            }
        }
        paths
    }

    /// Returns the events in `on`, `cancel_on` and `flush_on`.
    pub fn iter_events(&self) -> impl Iterator<Item = &EventName> {
        let timer_events =
            self.action.get_timer().into_iter().flat_map(|timer| timer.cancel_on.iter().chain(&timer.flush_on));
        self.on.iter().chain(timer_events)
    }

    pub fn iter_templates(&self) -> impl Iterator<Item = &Template> {
        let action_template = match &self.action {
            Action::Log { to } => to.as_ref(),
            Action::Job(job) => job.lock.as_ref(),
            Action::Skip | Action::Allow | Action::Reply(_) | Action::Run(_) | Action::Delegate(_) => None,
        };
        let collect = self.action.get_timer().and_then(|timer| timer.collect.as_ref());
        let command = self.action.get_command().into_iter().flat_map(CommandSpec::iter_templates);
        self.key.iter().chain(&self.message).chain(action_template).chain(collect).chain(command)
    }
}

impl StdinSource {
    pub fn is_conversation(self) -> bool {
        matches!(self, Self::Conversation | Self::NewConversation)
    }
}
