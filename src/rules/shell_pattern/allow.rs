//! Matches a pattern against a command for `allow`, where the command has to start with the words of the pattern.
//!
//! A pattern covers a part of a command if the `allow` rule may approve that part. A spec describes the options,
//! operands and subcommands of a known program. A target is an operand that names a task, as in `make test`.

use std::ops::Range;

use super::{PatternArgument, ShellPattern};
use crate::base::paths::get_file_name;
use crate::rules::glob::{self, Glob};
use crate::shell::arguments::{OptionStatus, ParsedArguments, ParsedOption};
use crate::shell::program_spec::OperandKind;
use crate::shell::{Argument, Assignment, Command, CommandOrigin, Dialect, EmptyEnvironment, Script};

/// Arguments that complete a pattern to a valid command, called a probe. There is a suffix for each form of command
/// line that a program's spec can describe.
const PROBE_SUFFIXES: &[&str] = &["", "x", "p", "x x", "x ]", "1 true", "-- true", "-c true", "-v x", "user.name"];

impl ShellPattern {
    /// Returns true if the pattern covers the program, the assignments, the options and the targets of `command`.
    /// The caller checks the command's paths and its `unanalyzable_reason`.
    pub fn covers_command(&self, command: &Command) -> bool {
        let Some(program) = command.arguments.first() else {
            // A command with no program, such as a redirection of the shell itself, is covered only by the pattern `*`.
            return self.arguments.is_empty() && self.assignments.is_empty() && self.program.as_str() == "*";
        };
        let matches_program = |path: &str| {
            path.rsplit_once('/').map(|(directory, _)| directory) == self.directory.as_deref()
                && self.program.matches_text(get_file_name(path))
        };
        let matches_assignment = |(expected_name, glob): &(String, Glob), Assignment { name, value }: &Assignment| {
            name == expected_name && value.as_ref().is_some_and(|value| glob.matches_text(value))
        };
        let is_covered = |assignment: &Assignment| {
            assignment.is_harmless() || self.assignments.iter().any(|expected| matches_assignment(expected, assignment))
        };
        command.origin == CommandOrigin::Parsed
            && program.has_text(matches_program)
            && self
                .assignments
                .iter()
                .all(|expected| command.assignments.iter().any(|assignment| matches_assignment(expected, assignment)))
            && command.assignments.iter().all(is_covered)
            && command.parses.iter().all(|parsed| self.covers_parse(&command.arguments, parsed))
    }

    /// Returns the arguments without a final `*`, and true if the pattern ends with `*`.
    fn split_final_wildcard(&self) -> (&[PatternArgument], bool) {
        match self.arguments.split_last() {
            Some((PatternArgument::Word(glob), leading_arguments)) if glob.as_str() == "*" => (leading_arguments, true),
            Some(_) => (&self.arguments, false),
            None => (&[], self.program.as_str() == "*"),
        }
    }

    fn covers_parse(&self, arguments: &[Argument], parsed: &ParsedArguments) -> bool {
        // The options before a subcommand do not have to be in the pattern.
        let mut start_indices = std::iter::once(1).chain(parsed.subcommands.first().map(|subcommand| subcommand.index));
        start_indices.any(|start| {
            self.match_prefix(arguments, start).is_some_and(|prefix| self.covers_remainder(parsed, &prefix))
        })
    }

    /// Matches the pattern's arguments, in order and without a final `*`, against `arguments` from `start_index`.
    fn match_prefix(&self, arguments: &[Argument], start_index: usize) -> Option<MatchedPrefix> {
        let mut prefix = MatchedPrefix { indices: start_index..start_index, wildcard_indices: Vec::new() };
        for pattern_argument in self.split_final_wildcard().0 {
            let index = prefix.indices.end;
            prefix.indices.end += pattern_argument.count_matched_arguments(arguments.get(index..)?)?;
            if pattern_argument.has_wildcard_name() {
                prefix.wildcard_indices.push(index);
            }
        }
        Some(prefix)
    }

    /// Returns true if each option, subcommand and target of `parsed` is matched by the pattern or needs no match.
    fn covers_remainder(&self, parsed: &ParsedArguments, prefix: &MatchedPrefix) -> bool {
        let has_final_wildcard = self.split_final_wildcard().1;
        let is_matched_by_pattern = |index: &usize| has_final_wildcard || prefix.indices.contains(index);
        let covers_option = |option: &ParsedOption| match option.status {
            OptionStatus::Allowlisted => true,
            OptionStatus::Unspecified => is_matched_by_pattern(&option.index),
            OptionStatus::Unsafe | OptionStatus::Unlisted => {
                prefix.indices.contains(&option.index) && !prefix.wildcard_indices.contains(&option.index)
            }
        };
        // The pattern `cargo` covers the listed subcommands of cargo, but `git stash` does not cover `git stash drop`.
        let mut subcommands = parsed.subcommands.iter().enumerate();
        let mut operand_lists = std::iter::once(&parsed.operands).chain(&parsed.forwarded_operands);
        parsed.options.iter().all(covers_option)
            && subcommands.all(|(level, subcommand)| {
                is_matched_by_pattern(&subcommand.index) || (level == 0 && subcommand.spec.is_specified())
            })
            && operand_lists.all(|operands| {
                operands.kind != OperandKind::ActionNames || operands.indices.iter().all(is_matched_by_pattern)
            })
    }

    /// If no command that starts with the pattern can be approved, returns the reason as text.
    pub fn find_allow_blocker(&self) -> Option<String> {
        let mut words = vec![self.program.to_string()];
        words.extend(self.split_final_wildcard().0.iter().map(PatternArgument::to_string));
        let mut commands = vec![String::new()];
        for alternatives in words.iter().map(|word| glob::expand_braces(word)) {
            // Report no blocker if the matching commands cannot be enumerated: there are too many, or a word has a
            // wildcard.
            if commands.len() * alternatives.len() > 100
                || alternatives.iter().any(|word| word.contains(['*', '?', '[', '\\']))
            {
                return None;
            }
            let quoted_words: Vec<_> =
                alternatives.iter().map(|word| shlex::try_quote(word).ok()).collect::<Option<_>>()?;
            commands = commands
                .iter()
                .flat_map(|command| quoted_words.iter().map(move |word| format!("{command}{word} ")))
                .collect();
        }
        let probes =
            commands.iter().flat_map(|command| PROBE_SUFFIXES.iter().map(move |suffix| format!("{command}{suffix}")));
        let reasons: Vec<String> = probes.map(find_probe_blocker).collect::<Option<_>>()?;
        // The second probe has an operand, so its reason is not merely that the command is incomplete.
        reasons.into_iter().nth(1)
    }
}

/// Returns the reason that the command line `probe` cannot be approved. Returns `None` if there is no such reason, or
/// if a further subcommand may follow.
fn find_probe_blocker(probe: String) -> Option<String> {
    let script = Script::new(probe, Dialect::Posix, "/", "/");
    let command = script.get_analysis(&EmptyEnvironment).commands.first()?;
    let has_further_subcommand =
        command.parses.first().is_some_and(|parsed| !parsed.operands.spec.subcommands.is_empty());
    command.get_approval_blocker().filter(|_| !has_further_subcommand).map(Into::into)
}

/// The arguments of a command that the words of a pattern have matched.
struct MatchedPrefix {
    indices: Range<usize>,
    /// The indices that a wildcard matched. A wildcard does not cover an unsafe or unlisted option.
    wildcard_indices: Vec<usize>,
}

impl PatternArgument {
    /// Returns the number of leading `arguments` that this word matches, or `None` if it does not match.
    fn count_matched_arguments(&self, arguments: &[Argument]) -> Option<usize> {
        let first = arguments.first()?;
        match self {
            Self::AnyOf(alternatives) => {
                alternatives.iter().find_map(|alternative| alternative.count_matched_arguments(arguments))
            }
            Self::Flags(flags) => (first.get_text().strip_prefix('-') == Some(flags)).then_some(1),
            Self::Word(glob) => first.has_text(|text| glob.matches_text(text)).then_some(1),
            Self::Binding { option, value } => match first.get_text().split_once('=') {
                Some((name, text)) => (option.matches_text(name) && value.matches_text(text)).then_some(1),
                // A next argument that starts with a dash is not accepted as the value, because the arity of `option`
                // may be unknown.
                None => {
                    let text = arguments.get(1)?.get_text();
                    (option.matches_text(first.get_text()) && value.matches_text(text) && !text.starts_with('-'))
                        .then_some(2)
                }
            },
        }
    }

    fn has_wildcard_name(&self) -> bool {
        match self {
            Self::AnyOf(alternatives) => alternatives.iter().any(Self::has_wildcard_name),
            Self::Flags(_) => false,
            Self::Word(glob) | Self::Binding { option: glob, .. } => glob.as_str().contains(['*', '?', '[']),
        }
    }
}
