//! The result of the analysis of a shell script: its commands and their file accesses. A guard is a `deny` or `ask`
//! rule, and a wrapper is a program that starts another command, as `sudo` does.

use std::fmt;
use std::rc::Rc;

use serde::{Deserialize, Serialize};
use strum::Display;

use super::arguments::{OptionStatus, ParsedArguments};
use super::value::Argument;
use crate::base::paths;

pub struct Analysis {
    /// In execution order. A wrapper precedes its inner commands.
    pub commands: Vec<Command>,
    /// The reason why `commands` may omit part of the script, or `None` if the analysis is complete.
    pub incomplete_reason: Option<&'static str>,
}

/// A program with its arguments, or an operation of the shell itself.
#[derive(Default)]
pub struct Command {
    /// The program and its arguments. Empty for an operation of the shell, such as an assignment or a redirection.
    pub arguments: Vec<Argument>,
    /// The result of the option parser. A second result follows if the arity of an option is unknown. The list is empty
    /// for an operation of the shell or a token list (see [`Self::is_token_list`]).
    pub parses: Vec<ParsedArguments>,
    /// The variables that the script adds to the program's environment.
    pub assignments: Vec<Assignment>,
    pub origin: CommandOrigin,
    /// The index in [`Analysis::commands`] of the wrapper that starts this command.
    pub wrapper_index: Option<usize>,
    /// True for PowerShell, in which the letter case of programs and options is not significant.
    pub ignores_case: bool,
    pub accesses: Vec<FileAccess>,
    /// The directories in which the command may run, the most likely first.
    pub directories: Rc<[ResolvedPath]>,
    /// The text of a heredoc or a here-string on the command's stdin.
    pub input_text: Option<Rc<str>>,
    /// The reason why the effects of the command are not known exactly.
    pub unanalyzable_reason: Option<String>,
}

/// How the analysis found a command. Only guards match a command that is not `Parsed`.
#[derive(Clone, Copy, Debug, Default, PartialEq, PartialOrd)]
pub enum CommandOrigin {
    #[default]
    Parsed,
    /// The command consists of the later arguments of a program that has no spec and may be a wrapper.
    Arguments,
    /// The command comes from the tokens of text that was not parsed.
    Tokens,
    /// The command runs on another machine or in a container.
    Remote,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Assignment {
    pub name: String,
    /// `None` if the value is unknown.
    pub value: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, Display)]
pub enum AccessKind {
    #[strum(to_string = "reads")]
    Read,
    #[strum(to_string = "writes")]
    Write,
    #[strum(to_string = "deletes")]
    Delete,
    /// Reads the metadata or the directory entries of the path. Only `allow` checks this kind.
    #[strum(to_string = "lists")]
    List,
    /// The path is a token of unparsed text, so it may be read, written or deleted.
    #[strum(to_string = "may access")]
    Unknown,
}

/// How certain it is that a command uses a path, from most to least certain. The [`crate::shell`] module defines
/// "guard" and "cover".
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub enum Certainty {
    /// All rules match the path.
    Known,
    /// The path is an alternative to a known one, as after a `cd` that may fail. Guards match it, and `allow` has to
    /// cover it.
    Possible,
    /// Only guards match the path.
    Guessed,
    /// The path is used only if a directory that the script creates is missing. Guards ignore it, and `allow` has to
    /// cover it.
    Unlikely,
}

#[derive(Clone, Debug, PartialEq)]
pub struct ResolvedPath {
    /// An absolute path. `..` is not removed, because after a symlink it refers to the parent of the symlink's target.
    pub path: String,
    /// The word as it was written, if `path` contains the value of an inherited variable. It is displayed instead of
    /// `path`, because that value may be a secret.
    pub masked_path: Option<String>,
    pub certainty: Certainty,
}

#[derive(Clone, Debug, PartialEq)]
pub struct FileAccess {
    pub kind: AccessKind,
    pub target: ResolvedPath,
}

/// The variables whose values select neither a program to run nor a file to read.
const HARMLESS_VARIABLES: &[&str] = &[
    "CGO_ENABLED",
    "CI",
    "DEBUG",
    "FORCE_COLOR",
    "GOARCH",
    "GOOS",
    "LANG",
    "LC_ALL",
    "LC_COLLATE",
    "NODE_ENV",
    "NO_COLOR",
    "RUST_BACKTRACE",
    "RUST_LOG",
    "TERM",
    "TZ",
];

impl Analysis {
    pub const PANIC_REASON: &str = "the analysis of the script failed because of a bug in hookrules";
    pub const LIMIT_REASON: &str = "the script expands to more commands and paths than hookrules can check";

    /// Returns the incomplete analysis that replaces the result if the analyzer panics.
    pub fn from_panic() -> Self {
        let command = Command { unanalyzable_reason: Some(Self::PANIC_REASON.into()), ..Command::default() };
        Self { commands: vec![command], incomplete_reason: Some(Self::PANIC_REASON) }
    }
}

impl Assignment {
    /// Returns true if the assignment cannot change what a program runs or reads. A locale, a terminal type or a time
    /// zone may be a path, so the value must be known, must not start with `/` or `:`, and must not contain `..`.
    pub fn is_harmless(&self) -> bool {
        HARMLESS_VARIABLES.contains(&self.name.as_str())
            && self.value.as_ref().is_some_and(|value| !value.starts_with(['/', ':']) && !value.contains(".."))
    }
}

impl AccessKind {
    /// Returns true if a condition on this kind applies to an access of the kind `actual`.
    pub fn includes_kind(self, actual: Self) -> bool {
        self == actual || actual == Self::Unknown || (self, actual) == (Self::Write, Self::Delete)
    }

    pub fn is_modifying(self) -> bool {
        Self::Write.includes_kind(self)
    }
}

impl ResolvedPath {
    pub fn from_known(path: String) -> Self {
        Self { path, masked_path: None, certainty: Certainty::Known }
    }

    /// Returns the form of the path that may appear in a rule's `{{file}}` placeholder, the journal or the output of
    /// hookrules.
    pub fn get_display_path(&self) -> &str {
        self.masked_path.as_ref().unwrap_or(&self.path)
    }
}

impl Command {
    pub fn is_shell_operation(&self) -> bool {
        self.arguments.is_empty()
    }

    /// Returns true if the arguments are the tokens of unparsed text, in which any token may be a program.
    pub fn is_token_list(&self) -> bool {
        self.parses.is_empty() && !self.is_shell_operation()
    }

    /// Returns the index of the first argument that may be a wrapped program, if the command may be an unknown wrapper.
    pub fn find_first_unrecognized_index(&self) -> Option<usize> {
        self.parses.iter().filter_map(ParsedArguments::find_first_unrecognized_index).min()
    }

    /// Returns the file name of the program, which is empty for an operation of the shell.
    pub fn get_program_name(&self) -> &str {
        self.arguments.first().map_or("", |program| paths::get_file_name(program.get_text()))
    }

    /// Returns the program, followed by its first subcommand if it has one.
    pub fn format_name(&self) -> String {
        let Some(parsed) = self.parses.first() else { return "(shell syntax)".into() };
        let indices = std::iter::once(0).chain(parsed.subcommands.first().map(|subcommand| subcommand.index));
        indices.map(|index| self.arguments[index].get_written_text()).collect::<Vec<_>>().join(" ")
    }

    /// Returns the reason why no `allow` rule can cover the command, whatever its patterns.
    pub fn get_approval_blocker(&self) -> Option<&str> {
        let may_change_rules = self.get_program_name().starts_with("hookrules");
        self.unanalyzable_reason.as_deref().or(may_change_rules.then_some("it could change the rules"))
    }

    /// Describes the first assignment or option that `allow` covers only if a pattern names it.
    pub fn describe_unlisted_part(&self) -> Option<String> {
        if let Some(Assignment { name, .. }) = self.assignments.iter().find(|assignment| !assignment.is_harmless()) {
            return Some(format!(
                "setting {name} could change what runs, and no `allow` pattern for it names that assignment"
            ));
        }
        let option = self.parses.first()?.options.iter().find(|option| option.status != OptionStatus::Allowlisted)?;
        let argument = self.arguments[option.index].get_written_text();
        Some(format!("`{argument}` is not an allowlisted option, and no `allow` pattern for it names that option"))
    }

    /// Records `reason`, unless the command already has an `unanalyzable_reason`.
    pub fn mark_unanalyzable(&mut self, reason: impl Into<String>) {
        self.unanalyzable_reason.get_or_insert_with(|| reason.into());
    }
}

impl fmt::Display for Command {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (index, text) in self.arguments.iter().map(Argument::get_written_text).enumerate() {
            let separator = if index == 0 { "" } else { " " };
            let quote = if text.contains(' ') { "'" } else { "" };
            write!(formatter, "{separator}{quote}{text}{quote}")?;
        }
        Ok(())
    }
}
