//! The hook events, with Claude Code's names, and the reply kinds that each event allows.

use std::fmt;

use serde::{Deserialize, Serialize};
use strum::{Display, EnumIter, EnumString, IntoEnumIterator, IntoStaticStr};

#[derive(Clone, Debug, Eq, Serialize, Deserialize, EnumIter, EnumString, IntoStaticStr)]
#[strum(ascii_case_insensitive)]
pub enum EventName {
    PreToolUse,
    PostToolUse,
    PostToolUseFailure,
    PermissionRequest,
    UserPromptSubmit,
    Stop,
    StopFailure,
    Interrupt,
    SessionStart,
    SessionEnd,
    Notification,
    PostToolBatch,
    SubagentStart,
    SubagentStop,
    PreCompact,
    PostCompact,
    PermissionDenied,
    UserPromptExpansion,
    PreModelSwitch,
    PostModelSwitch,
    Setup,
    TeammateIdle,
    TaskCreated,
    TaskCompleted,
    Elicitation,
    ElicitationResult,
    ConfigChange,
    WorktreeCreate,
    WorktreeRemove,
    InstructionsLoaded,
    CwdChanged,
    FileChanged,
    DirectoryAdded,
    MessageDisplay,
    PreSkillShellCommand,
    /// An unknown event. Hosts add events, and a rule may use an event before hookrules supports that event.
    #[strum(default)]
    Other(String),
}

/// The kind of a reply to the host. The variants are in descending order of priority.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, Display)]
#[strum(serialize_all = "lowercase")]
pub enum ReplyKind {
    Deny,
    Ask,
    /// Text that is added to the model's context.
    Context,
    /// A message for the user.
    Warn,
}

impl EventName {
    pub fn iter_known() -> impl Iterator<Item = Self> {
        Self::iter().filter(Self::is_known)
    }

    pub fn iter_known_names() -> impl Iterator<Item = &'static str> {
        Self::iter_known().map(Into::into)
    }

    pub fn is_known(&self) -> bool {
        !matches!(self, Self::Other(_))
    }

    pub fn as_str(&self) -> &str {
        match self {
            Self::Other(name) => name,
            known => known.into(),
        }
    }

    /// Returns true if a rule on `self` is evaluated for `event`. The host sends a skill's inline shell command as a
    /// separate event, PreSkillShellCommand, which rules on PreToolUse must also check.
    pub fn covers_event(&self, event: &Self) -> bool {
        self == event || matches!((self, event), (Self::PreToolUse, Self::PreSkillShellCommand))
    }

    pub fn overlaps_event(&self, other: &Self) -> bool {
        self.covers_event(other) || other.covers_event(self)
    }

    /// Returns true if the event has no tool call and has a top-level `file_path` field.
    pub fn is_file_event(&self) -> bool {
        matches!(self, Self::FileChanged | Self::ConfigChange | Self::InstructionsLoaded)
    }

    /// Returns true if a hook may replace the input of the event's tool call.
    pub fn supports_input_rewrite(&self) -> bool {
        matches!(self, Self::PreToolUse | Self::PreSkillShellCommand | Self::PermissionRequest)
    }

    pub fn is_stop(&self) -> bool {
        matches!(self, Self::Stop | Self::SubagentStop)
    }

    /// Returns the reply kinds that a rule may use on this event. A host may support only a subset.
    pub fn get_allowed_replies(&self) -> &'static [ReplyKind] {
        use ReplyKind::{Ask, Context, Deny, Warn};
        match self {
            Self::PreToolUse => &[Deny, Ask, Context, Warn],
            Self::PreSkillShellCommand | Self::PreModelSwitch => &[Deny, Ask, Warn],
            Self::PostToolUse | Self::PostToolBatch | Self::UserPromptSubmit | Self::UserPromptExpansion => {
                &[Deny, Context, Warn]
            }
            Self::PostToolUseFailure
            | Self::SessionStart
            | Self::SubagentStart
            | Self::Setup
            | Self::PostModelSwitch => &[Context, Warn],
            Self::Stop
            | Self::SubagentStop
            | Self::PermissionRequest
            | Self::PreCompact
            | Self::ConfigChange
            | Self::TaskCreated => &[Deny, Warn],
            _ => &[Warn],
        }
    }
}

/// Names are compared case-insensitively, including the names of unknown events.
impl PartialEq for EventName {
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Other(name), Self::Other(other)) => name.eq_ignore_ascii_case(other),
            _ => std::mem::discriminant(self) == std::mem::discriminant(other),
        }
    }
}

impl fmt::Display for EventName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}

/// Returns the names of `events`, joined by `separator`.
pub fn join_event_names<'a>(events: impl IntoIterator<Item = &'a EventName>, separator: &str) -> String {
    events.into_iter().map(EventName::as_str).collect::<Vec<_>>().join(separator)
}
