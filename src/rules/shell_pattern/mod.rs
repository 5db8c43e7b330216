//! A shell pattern, such as `git push --force`: its syntax, its prefilter, and comparison with other patterns.
//!
//! The prefilter rejects a script without parsing it, if the script lacks a word that the pattern requires.

mod allow;
mod matching;

use std::cmp::Reverse;
use std::fmt;

use serde::{Deserialize, Serialize};

use super::error::ValueError;
use super::glob::{self, Glob};
use crate::base::paths::get_file_name;
use crate::shell::Script;

/// Invisible characters that a pattern may contain if it was copied from a web page.
const ZERO_WIDTH_CHARACTERS: [char; 5] = ['\u{200b}', '\u{200c}', '\u{200d}', '\u{2060}', '\u{feff}'];

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ShellPattern {
    /// The leading `NAME=VALUE` words, each as a name and a glob for the value.
    assignments: Vec<(String, Glob)>,
    program: Glob,
    /// The directory part of the program's path. Only `allow` rules compare this field.
    directory: Option<String>,
    arguments: Vec<PatternArgument>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
enum PatternArgument {
    /// A glob for an operand, a subcommand or the name of an option.
    Word(Glob),
    /// The characters of a cluster such as `-rf`.
    Flags(String),
    /// `--context=prod*`: an option with a glob for its value.
    Binding { option: Glob, value: Glob },
    /// Alternatives that include an option, such as `{-r,--recursive}`.
    AnyOf(Vec<PatternArgument>),
}

/// Returns the characters after the dash if `word` may be a cluster of short options.
fn parse_flag_cluster(word: &str) -> Option<&str> {
    word.strip_prefix('-').filter(|flags| !flags.is_empty() && flags.bytes().all(|byte| byte.is_ascii_alphanumeric()))
}

fn split_assignment(word: &str) -> Option<(&str, &str)> {
    let is_variable_name =
        |name: &str| !name.is_empty() && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
    word.split_once('=').filter(|(name, _)| is_variable_name(name))
}

impl ShellPattern {
    pub fn parse_pattern(text: &str) -> Result<Self, ValueError> {
        let text = text
            .replace(ZERO_WIDTH_CHARACTERS, "")
            .replace(|character: char| !character.is_ascii() && character.is_whitespace(), " ");
        // Backslashes are doubled so that they reach the glob, where they escape a wildcard.
        let words = shlex::split(&text.replace('\\', "\\\\")).ok_or(ValueError::UnclosedQuoteInPattern)?;
        if let Some(operator) = words.iter().find(|word| matches!(word.as_str(), "|" | "||" | "&&" | ">" | ">>" | "<"))
        {
            return Err(ValueError::OperatorInPattern(operator.clone()));
        }
        let mut assignments = Vec::new();
        for (name, value) in words.iter().map_while(|word| split_assignment(word)) {
            assignments.push((name.to_owned(), Glob::parse_pattern(value)?));
        }
        let (program, arguments) = match words[assignments.len()..].split_first() {
            Some((program, arguments)) => (program.as_str(), arguments),
            None if assignments.is_empty() => return Err(ValueError::NoProgram),
            None => ("*", &[][..]),
        };
        Ok(Self {
            assignments,
            program: Glob::parse_pattern(get_file_name(program))?,
            directory: program.rsplit_once('/').map(|(directory, _)| directory.to_owned()),
            arguments: arguments.iter().map(|word| PatternArgument::parse_word(word)).collect::<Result<_, _>>()?,
        })
    }

    /// Returns the globs that must each match some argument of a matching command. The globs of options are excluded,
    /// because a command may abbreviate or cluster its options.
    fn iter_required_globs(&self) -> impl Iterator<Item = &Glob> {
        let operands = self.arguments.iter().filter_map(|argument| match argument {
            PatternArgument::Word(glob) if !glob.as_str().contains("--") && !argument.may_be_option() => Some(glob),
            _ => None,
        });
        std::iter::once(&self.program).chain(operands)
    }

    /// Returns false only if no command of `script` matches. The script is not parsed.
    pub fn may_match_script(&self, script: &Script) -> bool {
        self.iter_required_globs().all(|glob| glob.may_match(|text| script.may_contain(text)))
    }

    /// Returns words of which a matching script contains at least one. If there are several candidate lists, returns
    /// the list whose shortest word is longest, because long words are probably the rarest.
    pub fn list_required_words(&self) -> Option<Vec<&str>> {
        let lists = self.iter_required_globs().filter_map(Glob::list_literals);
        let usable_lists = lists.filter(|words| words.iter().all(|word| !word.is_empty() && !word.contains('\n')));
        usable_lists.max_by_key(|words| (words.iter().map(|word| word.len()).min(), Reverse(words.len())))
    }

    /// Returns true if this pattern certainly matches each command that `other` matches.
    pub fn covers_pattern(&self, other: &Self) -> bool {
        let is_implied = |argument: &PatternArgument| match argument {
            PatternArgument::Flags(flags) => flags.chars().all(|flag| {
                other
                    .arguments
                    .iter()
                    .any(|other| matches!(other, PatternArgument::Flags(flags) if flags.contains(flag)))
            }),
            _ => other.arguments.contains(argument),
        };
        self.assignments.iter().all(|assignment| other.assignments.contains(assignment))
            && self.arguments.iter().all(is_implied)
            && self.program.covers_glob(&other.program)
    }
}

impl PatternArgument {
    fn parse_word(word: &str) -> Result<Self, ValueError> {
        let word_glob = Glob::parse_pattern(word)?;
        let parse_alternative = |alternative: &String| {
            Ok(match (parse_flag_cluster(alternative), alternative.split_once('=')) {
                (Some(flags), _) => Self::Flags(flags.into()),
                (_, Some((option, value))) if option.starts_with('-') => {
                    Self::Binding { option: Glob::parse_pattern(option)?, value: Glob::parse_pattern(value)? }
                }
                _ => Self::Word(Glob::parse_pattern(alternative)?),
            })
        };
        let mut alternatives =
            glob::expand_braces(word).iter().map(parse_alternative).collect::<Result<Vec<_>, ValueError>>()?;
        Ok(match alternatives.len() {
            _ if alternatives.iter().all(|alternative| matches!(alternative, Self::Word(_))) => Self::Word(word_glob),
            1 => alternatives.remove(0),
            _ => Self::AnyOf(alternatives),
        })
    }

    fn may_be_option(&self) -> bool {
        match self {
            Self::Word(glob) => glob.as_str().trim_start_matches('{').starts_with('-') || glob.as_str().contains(",-"),
            Self::Flags(_) | Self::Binding { .. } | Self::AnyOf(_) => true,
        }
    }

    /// Returns the glob if the argument is a pattern for an operand or a subcommand.
    fn as_operand(&self) -> Option<&Glob> {
        match self {
            Self::Word(glob) if !glob.as_str().trim_start_matches('{').starts_with('-') => Some(glob),
            _ => None,
        }
    }
}

impl fmt::Display for ShellPattern {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (name, value) in &self.assignments {
            write!(formatter, "{name}={value} ")?;
        }
        if let Some(directory) = &self.directory {
            write!(formatter, "{directory}/")?;
        }
        self.program.fmt(formatter)?;
        for argument in &self.arguments {
            write!(formatter, " {argument}")?;
        }
        Ok(())
    }
}

impl fmt::Display for PatternArgument {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Word(glob) => glob.fmt(formatter),
            Self::Flags(flags) => write!(formatter, "-{flags}"),
            Self::Binding { option, value } => write!(formatter, "{option}={value}"),
            Self::AnyOf(alternatives) => {
                write!(formatter, "{{{}}}", alternatives.iter().map(Self::to_string).collect::<Vec<_>>().join(","))
            }
        }
    }
}
