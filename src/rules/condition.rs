//! The conditions of `when` and `unless`, and the stages of rule evaluation (the pipeline) that they belong to.

use std::fmt;

use serde::{Deserialize, Serialize};
use strum::{Display, VariantArray};

use super::glob::{Glob, PathGlob};
use super::host::Host;
use super::regex::Regex;
use super::shell_pattern::ShellPattern;
use super::template::{Template, Variable};
use super::units::{Comparison, Unit};
use crate::shell::AccessKind;

/// The stages of rule evaluation, in ascending order of cost.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Display, VariantArray)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Stage {
    Event,
    Env,
    Cwd,
    /// The conditions on the payload's fields, including the files and shell commands of a tool call.
    Fields,
    Transcript,
    /// Suppresses a rule's command if the event comes from inside a job, or during `hookrules pause`.
    #[serde(rename = "guard")]
    #[strum(serialize = "guard")]
    Suppression,
    /// Applies `cooldown`, `once`, `new_prompts` and `limit`.
    #[serde(rename = "window")]
    #[strum(serialize = "window")]
    Throttle,
    Action,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Condition {
    Host(Vec<Host>),
    /// The globs are in lower case.
    Tool(Vec<Glob>),
    /// The name of an environment variable, and the patterns for its value.
    Env(String, Vec<ValuePattern>),
    Interactive(bool),
    Cwd(Vec<PathGlob>),
    /// Globs for the directory that the session started in.
    Project(Vec<PathGlob>),
    Branch(Vec<Glob>),
    /// Paths, of which at least one must exist.
    Exists(Vec<Template>),
    /// A dotted path into the payload, and the patterns for the value at that path.
    Field(String, Vec<ValuePattern>),
    /// A dotted path into the payload, and the regexes to search for in the text at that path.
    Regex(String, Vec<Regex>),
    /// Globs for the files that a file tool, such as Edit, names.
    File(Vec<PathGlob>),
    Shell(Vec<ShellPattern>),
    /// `reads`, `writes` or `deletes`: globs for the paths that a tool or a shell command accesses in that way.
    Accesses(AccessKind, Vec<PathGlob>),
    Transcript(Measure, Vec<Comparison>),
}

/// A pattern for the value of an environment variable or a payload field.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum ValuePattern {
    /// The TOML value `true` or `false`: whether the variable or field is expected to be set and not empty.
    Present(bool),
    Glob(Glob),
    Comparison(Comparison),
}

/// The quantity of a transcript that a condition compares.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Measure {
    FileSize,
    /// The size of the user and assistant messages.
    ConversationSize,
    PromptCount,
    /// The time since the user's last prompt.
    TurnTime,
}

/// One key of `when` or `unless`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Check {
    pub is_unless: bool,
    pub condition: Condition,
}

impl Measure {
    pub fn get_unit(self) -> Unit {
        match self {
            Self::FileSize | Self::ConversationSize => Unit::Bytes,
            Self::PromptCount => Unit::Number,
            Self::TurnTime => Unit::Time,
        }
    }
}

impl Check {
    /// Returns the full dotted TOML key, such as `when.field.tool_input.command`.
    pub fn format_key(&self) -> String {
        let key = format!("{}.{}", if self.is_unless { "unless" } else { "when" }, self.condition.get_name());
        match &self.condition {
            Condition::Env(path, _) | Condition::Field(path, _) | Condition::Regex(path, _) => format!("{key}.{path}"),
            _ => key,
        }
    }
}

impl Condition {
    /// Returns the condition's TOML key, without `when.` or `unless.`.
    pub fn get_name(&self) -> &'static str {
        match self {
            Self::Host(_) => "host",
            Self::Tool(_) => "tool",
            Self::Env(..) => "env",
            Self::Interactive(_) => "interactive",
            Self::Cwd(_) => "cwd",
            Self::Project(_) => "project",
            Self::Branch(_) => "branch",
            Self::Exists(_) => "exists",
            Self::Field(..) => "field",
            Self::Regex(..) => "regex",
            Self::File(_) => "file",
            Self::Shell(_) => "shell",
            Self::Accesses(AccessKind::Read | AccessKind::List | AccessKind::Unknown, _) => "reads",
            Self::Accesses(AccessKind::Write, _) => "writes",
            Self::Accesses(AccessKind::Delete, _) => "deletes",
            Self::Transcript(Measure::FileSize, _) => "transcript_size",
            Self::Transcript(Measure::ConversationSize, _) => "conversation_size",
            Self::Transcript(Measure::PromptCount, _) => "prompts",
            Self::Transcript(Measure::TurnTime, _) => "turn_time",
        }
    }

    /// Returns true if the condition selects commands or files of a tool call. In an `allow` rule, these conditions
    /// define which commands and files the rule approves.
    pub fn is_call_selector(&self) -> bool {
        matches!(self, Self::File(_) | Self::Shell(_) | Self::Accesses(..))
    }

    pub fn is_path_condition(&self) -> bool {
        matches!(self, Self::File(_) | Self::Accesses(..))
    }

    /// Returns true if this condition is evaluated for the commands or paths that the `when` condition `selector`
    /// matches.
    pub fn is_evaluated_per_match_of(&self, selector: &Self) -> bool {
        match self {
            Self::Cwd(_) => matches!(selector, Self::Shell(_)),
            Self::Branch(_) => selector.is_call_selector(),
            _ => false,
        }
    }

    /// Returns true if this is an `exists` condition with the placeholder `{{file}}`.
    pub fn uses_file(&self) -> bool {
        matches!(self, Self::Exists(paths) if paths.iter().any(|path| path.uses_variable(Variable::File)))
    }

    pub fn get_stage(&self) -> Stage {
        match self {
            Self::Host(_) | Self::Tool(_) => Stage::Event,
            Self::Env(..) | Self::Interactive(_) => Stage::Env,
            Self::Exists(_) if self.uses_file() => Stage::Fields,
            Self::Cwd(_) | Self::Project(_) | Self::Branch(_) | Self::Exists(_) => Stage::Cwd,
            Self::Field(..) | Self::Regex(..) | Self::File(_) | Self::Shell(_) | Self::Accesses(..) => Stage::Fields,
            Self::Transcript(..) => Stage::Transcript,
        }
    }

    /// Returns the text of each alternative. The condition matches if any alternative matches.
    pub fn format_alternatives(&self) -> Vec<String> {
        fn format_items(items: &[impl ToString]) -> Vec<String> {
            items.iter().map(ToString::to_string).collect()
        }
        match self {
            Self::Host(hosts) => format_items(hosts),
            Self::Exists(paths) => format_items(paths),
            Self::Tool(globs) | Self::Branch(globs) => format_items(globs),
            Self::Env(_, patterns) | Self::Field(_, patterns) => format_items(patterns),
            Self::Interactive(flag) => format_items(&[flag]),
            Self::Cwd(globs) | Self::Project(globs) | Self::File(globs) | Self::Accesses(_, globs) => {
                format_items(globs)
            }
            Self::Regex(_, regexes) => format_items(regexes),
            Self::Shell(patterns) => format_items(patterns),
            Self::Transcript(_, comparisons) => format_items(comparisons),
        }
    }
}

/// Formats the expected value.
impl fmt::Display for Condition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "`{}`", self.format_alternatives().join("` or `"))
    }
}

impl fmt::Display for ValuePattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Present(present) => present.fmt(f),
            Self::Glob(glob) => glob.fmt(f),
            Self::Comparison(comparison) => comparison.fmt(f),
        }
    }
}
