//! Matches a pattern against a command for `when.shell` and `unless.shell`, with the arguments in any order.
//!
//! A spec describes the options, operands and subcommands of a known program. See [`crate::shell::program_spec`].

use std::collections::BTreeSet;

use super::{PatternArgument, ShellPattern, parse_flag_cluster};
use crate::base::paths::get_file_name;
use crate::rules::glob::Glob;
use crate::shell::arguments::{
    OptionStatus, ParsedArguments, ParsedOption, find_spec_for_program, strip_package_version,
};
use crate::shell::program_spec::{Arity, OperandKind, OptionSyntax};
use crate::shell::{Argument, Assignment, Command, CommandOrigin};

/// No subcommand has this name, so a glob that matches this name is treated as matching any word.
const WILDCARD_PROBE: &str = "\u{1}";

impl ShellPattern {
    /// Returns true if `command` may match the pattern, which is the test that guards (rules that can block a call)
    /// use. `is_case_insensitive` returns true if the shell finds programs case-insensitively.
    pub fn may_match_command(&self, command: &Command, is_case_insensitive: &dyn Fn() -> bool) -> bool {
        let matches_program =
            |program: &Argument| self.matches_program(program, &|| command.ignores_case || is_case_insensitive());
        if command.is_token_list() {
            return self.matches_later_program(command, 0, &matches_program);
        }
        // A one-word pattern is not matched against a command that was inferred from the arguments of another program,
        // because the pattern `rm` would then match `docker rm`.
        let has_several_words = !self.arguments.is_empty() || !self.assignments.is_empty();
        if command.is_shell_operation()
            || (command.origin == CommandOrigin::Arguments && !has_several_words)
            || !self.matches_assignments(command, |value, glob| value.is_none_or(|value| glob.matches_text(value)))
        {
            return false;
        }
        if matches_program(&command.arguments[0])
            && command.parses.iter().any(|parsed| self.matches_parse(command, parsed))
        {
            return true;
        }
        // Search the later arguments only for programs without a spec. The analysis has already created a separate
        // command for each later argument that names a program with a spec.
        let matches_program_without_spec =
            |program: &Argument| matches_program(program) && find_spec_for_program(program.get_text()).is_none();
        has_several_words
            && command
                .find_first_unrecognized_index()
                .is_some_and(|start| self.matches_later_program(command, start, &matches_program_without_spec))
    }

    /// Returns true if `command` was parsed, runs on this machine, and matches the pattern.
    pub fn matches_command(&self, command: &Command) -> bool {
        command.origin == CommandOrigin::Parsed
            && command.arguments.first().is_some_and(|program| self.matches_program(program, &|| false))
            && self.matches_assignments(command, |value, glob| value.is_some_and(|value| glob.matches_text(value)))
            && command.parses.first().is_some_and(|parsed| self.matches_parse(command, parsed))
    }

    /// Returns true if the pattern, in `unless`, exempts `command`. An option that the spec does not list gives the
    /// command several parses, and the pattern must match all of them. The pattern must also match either none or all
    /// of the command's path operands.
    pub fn exempts_command(&self, command: &Command) -> bool {
        let matches_no_paths_or_all_paths = |parsed: &ParsedArguments| {
            use OperandKind::{Deletes, GitRestore, Reads, ReadsRevisions, ReadsThroughSymlinks, Writes};
            let takes_paths = matches!(
                parsed.operands.kind,
                Reads | ReadsRevisions | ReadsThroughSymlinks | Writes | GitRestore | Deletes
            );
            let mut operands = parsed.operands.indices.iter().map(|&index| &command.arguments[index]);
            let globs = || self.arguments.iter().filter_map(PatternArgument::as_operand);
            let is_matched_by_pattern =
                |operand: &Argument| globs().any(|glob| operand.has_text(|text| glob.matches_text(text)));
            !takes_paths
                || !operands.clone().any(is_matched_by_pattern)
                || operands.all(|operand| is_matched_by_pattern(operand) && !operand.get_text().contains("/.."))
        };
        self.matches_command(command)
            && command.parses.iter().all(matches_no_paths_or_all_paths)
            && command.parses[1..].iter().all(|parsed| self.matches_parse(command, parsed))
    }

    fn matches_program(&self, program: &Argument, ignores_case: &dyn Fn() -> bool) -> bool {
        program.has_text(|path| {
            let name = get_file_name(path);
            let has_uppercase = |text: &str| text.bytes().any(|byte| byte.is_ascii_uppercase());
            self.program.matches_text(name)
                || (name.contains('@') && self.program.matches_text(strip_package_version(name)))
                || ((has_uppercase(name) || has_uppercase(self.program.as_str()))
                    && self.program.to_lowercase().matches_text(&name.to_ascii_lowercase())
                    && ignores_case())
        })
    }

    /// Returns true if `command` has each `NAME=VALUE` assignment of the pattern. `matches_value` receives `None` for
    /// an unknown value.
    fn matches_assignments(&self, command: &Command, matches_value: impl Fn(Option<&str>, &Glob) -> bool) -> bool {
        self.assignments.iter().all(|(expected_name, glob)| {
            let matches = |Assignment { name, value }: &Assignment| {
                name == expected_name && matches_value(value.as_deref(), glob)
            };
            let matches_token = |token: &Argument| {
                token
                    .get_text()
                    .split_once('=')
                    .is_some_and(|(name, value)| name == expected_name && glob.matches_text(value))
            };
            command.assignments.iter().any(matches)
                || (command.is_token_list() && command.arguments.iter().any(matches_token))
        })
    }

    /// Matches the pattern without a spec. The program is the first argument at or after `start_index` for which
    /// `is_program` returns true.
    fn matches_later_program(
        &self,
        command: &Command,
        start_index: usize,
        is_program: &dyn Fn(&Argument) -> bool,
    ) -> bool {
        let Some(offset) = command.arguments[start_index..].iter().position(is_program) else { return false };
        let words = &command.arguments[start_index + offset + 1..];
        self.matches_assignments(command, |value, glob| value.is_none_or(|value| glob.matches_text(value)))
            && self.arguments.iter().all(|argument| argument.is_among_words(words, command.ignores_case))
    }

    /// Returns true if the pattern's arguments match `parsed`, which is one possible parse of the arguments of
    /// `command`.
    fn matches_parse(&self, command: &Command, parsed: &ParsedArguments) -> bool {
        let Some(first_index) = self.match_subcommands(command, parsed) else { return false };
        let view = CommandView::new(self, &command.arguments, parsed, first_index);
        let mut pattern_arguments = self.arguments.iter().peekable();
        while let Some(argument) = pattern_arguments.next() {
            if !view.contains_argument(argument) {
                return false;
            }
            // If the spec says that an option takes a value, the next word of the pattern is that value.
            let takes_value = |option: &&ParsedOption| {
                matches!(option.kind.get_arity(), Arity::One | Arity::Two) && option.status != OptionStatus::Unlisted
            };
            let mut options_with_value =
                view.iter_options().filter(takes_value).filter(|option| argument.names_option(option)).peekable();
            if let Some(glob) = pattern_arguments.peek().and_then(|next| next.as_operand())
                && options_with_value.peek().is_some()
            {
                if !options_with_value.any(|option| view.has_value(option, glob)) {
                    return false;
                }
                pattern_arguments.next();
            }
        }
        true
    }

    /// Matches each word of the pattern that names a subcommand of the spec against the argument in the position of
    /// that subcommand. Returns the index of the first argument that the other words may match, or `None` if a
    /// subcommand differs.
    fn match_subcommands(&self, command: &Command, parsed: &ParsedArguments) -> Option<usize> {
        let mut first_index = 1;
        let globs = self.arguments.iter().filter_map(PatternArgument::as_operand);
        for (level, (spec, glob)) in parsed.iter_specs().zip(globs).enumerate() {
            let mut subcommand_names = spec.subcommands.iter().flat_map(|subcommand| subcommand.names);
            if parsed.program_spec.exposes_option_values || glob.matches_text(WILDCARD_PROBE) {
                break;
            }
            let index = parsed.subcommands.get(level).map(|subcommand| subcommand.index).or(parsed
                .operands
                .indices
                .first()
                .copied());
            let Some(index) = index.filter(|&index| command.arguments[index].has_text(|text| glob.matches_text(text)))
            else {
                return (!subcommand_names.any(|name| glob.matches_text(name))).then_some(first_index);
            };
            // Exclude the options before the subcommand: `git -C dir branch` must not match the pattern `git branch
            // -C`.
            if level == 0
                && !parsed.subcommands.is_empty()
                && !spec.has_global_options
                && self.arguments[0].as_operand().is_some()
            {
                first_index = index;
            }
        }
        Some(first_index)
    }
}

/// The parts of a parsed command that the words of one pattern may match.
struct CommandView<'a> {
    arguments: &'a [Argument],
    parsed: &'a ParsedArguments,
    /// The index of the first argument that a word of the pattern may match.
    first_index: usize,
    /// For each option, true if a later `--no-NAME` cancels it.
    is_negated: Vec<bool>,
    /// For each argument, true if a word of the pattern may match that entire argument.
    is_matchable: Vec<bool>,
    /// The options whose values a word of the pattern may match.
    exposed_options: Vec<&'a ParsedOption>,
}

impl<'a> CommandView<'a> {
    fn new(pattern: &ShellPattern, arguments: &'a [Argument], parsed: &'a ParsedArguments, first_index: usize) -> Self {
        let mut is_matchable: Vec<bool> = (0..arguments.len()).map(|index| index >= first_index).collect();
        let mut is_negated = vec![false; parsed.options.len()];
        let mut negated_names = BTreeSet::new();
        let mut exposed_options = Vec::new();
        for (position, option) in parsed.options.iter().enumerate().rev() {
            if option.status == OptionStatus::Unspecified {
                continue;
            }
            is_negated[position] = option.name.strip_prefix("--").is_some_and(|name| negated_names.contains(name));
            is_matchable[option.index] &= !is_negated[position];
            negated_names.extend(option.name.strip_prefix("--no-"));
            let Some(value) = option.value.as_ref().filter(|_| option.kind.get_arity() != Arity::Variadic) else {
                continue;
            };
            if parsed.program_spec.exposes_option_values {
                exposed_options.push(option);
                continue;
            }
            is_matchable[value.indices.clone()].fill(false);
            if pattern.arguments.iter().any(|argument| argument.names_option(option)) {
                exposed_options.push(option);
            }
        }
        // After `--`, an argument that starts with `--` is an operand, so an option of the pattern must not match it.
        if parsed.operands.spec.is_specified() && parsed.separator_index.is_some() {
            for &index in &parsed.operands.indices {
                is_matchable[index] &= !arguments[index].get_text().starts_with("--");
            }
        }
        Self { arguments, parsed, first_index, is_negated, is_matchable, exposed_options }
    }

    fn iter_options(&self) -> impl Iterator<Item = &'a ParsedOption> {
        let options = self.parsed.options.iter().zip(&self.is_negated);
        options
            .filter(|&(option, &is_negated)| !is_negated && option.index >= self.first_index)
            .map(|(option, _)| option)
    }

    fn has_value(&self, option: &ParsedOption, glob: &Glob) -> bool {
        option.value.as_ref().is_some_and(|value| {
            let argument = &self.arguments[value.indices.start];
            let matches_text = |text: &str| {
                glob.matches_text(text) || text.strip_prefix('=').is_some_and(|text| glob.matches_text(text))
            };
            argument.has_text(|text| text.get(value.offset..).is_some_and(matches_text))
        })
    }

    /// Returns the arguments that no spec classifies: all arguments of a program that takes only operands, and
    /// otherwise those from the start of an inner command or a variadic option.
    fn get_uninterpreted_words(&self) -> &'a [Argument] {
        let variadic_option = self.parsed.options.iter().find(|option| option.kind.get_arity() == Arity::Variadic);
        let start = match self.parsed.operands.spec.option_syntax {
            OptionSyntax::OperandsOnly => Some(1),
            _ => self.parsed.inner_index.or(variadic_option.map(|option| option.index)),
        };
        start.map_or(&[], |start| &self.arguments[start..])
    }

    fn contains_argument(&self, argument: &PatternArgument) -> bool {
        let is_in_parsed_arguments = match argument {
            PatternArgument::AnyOf(alternatives) => {
                return alternatives.iter().any(|alternative| self.contains_argument(alternative));
            }
            PatternArgument::Flags(flags) => self.contains_flags(flags),
            PatternArgument::Word(glob) => self.contains_word(glob),
            PatternArgument::Binding { option: name, value } => {
                let is_uninterpreted =
                    |option: &ParsedOption| option.status == OptionStatus::Unspecified && option.value.is_none();
                self.iter_options().filter(|option| name.matches_text(&option.name)).any(|option| {
                    let words = &self.arguments[option.index..self.arguments.len().min(option.index + 2)];
                    self.has_value(option, value) || (is_uninterpreted(option) && argument.is_among_words(words, false))
                })
            }
        };
        is_in_parsed_arguments || argument.is_among_words(self.get_uninterpreted_words(), false)
    }

    fn contains_flags(&self, flags: &str) -> bool {
        // Without a spec, `-I./src` is more likely an option with a value than a cluster of flags, so it is skipped.
        let is_flag = |option: &&ParsedOption| {
            option.status != OptionStatus::Unspecified
                || parse_flag_cluster(self.arguments[option.index].get_text()).is_some()
        };
        let contains_option =
            |name: &str| self.iter_options().filter(is_flag).any(|option| option.name.strip_prefix('-') == Some(name));
        // First try `flags` as the name of a single option, as in `find -delete`, and then as separate flags.
        contains_option(flags) || (0..flags.len()).all(|offset| contains_option(&flags[offset..=offset]))
    }

    fn contains_word(&self, glob: &Glob) -> bool {
        let mut matchable_arguments =
            self.arguments.iter().zip(&self.is_matchable).filter(|&(_, &is_matchable)| is_matchable);
        matchable_arguments.any(|(argument, _)| argument.has_text(|text| glob.matches_text(text)))
            || self.iter_options().any(|option| glob.matches_text(&option.name))
            || self.exposed_options.iter().any(|option| self.has_value(option, glob))
    }
}

impl PatternArgument {
    /// Returns true if this pattern argument names `option` and specifies no value. In a cluster such as `-xf`, only
    /// the last flag is compared, because only that flag can take a value.
    fn names_option(&self, option: &ParsedOption) -> bool {
        match self {
            Self::AnyOf(alternatives) => alternatives.iter().any(|alternative| alternative.names_option(option)),
            Self::Flags(flags) => {
                option.name.strip_prefix('-').is_some_and(|name| name == flags || name == &flags[flags.len() - 1..])
            }
            Self::Word(glob) => self.may_be_option() && glob.matches_text(&option.name),
            Self::Binding { .. } => false,
        }
    }

    /// Returns true if this pattern argument matches in `words`. No spec describes `words`, so the common conventions
    /// for options are assumed.
    fn is_among_words(&self, words: &[Argument], ignores_case: bool) -> bool {
        let matches_glob = |glob: &Glob, text: &str| {
            glob.matches_text(text) || (ignores_case && glob.to_lowercase().matches_text(&text.to_ascii_lowercase()))
        };
        match self {
            Self::AnyOf(alternatives) => {
                alternatives.iter().any(|alternative| alternative.is_among_words(words, ignores_case))
            }
            Self::Flags(flags) => {
                let options = words.iter().map(Argument::get_text).take_while(|&text| text != "--");
                let clusters = options.filter_map(parse_flag_cluster);
                flags.chars().all(|flag| clusters.clone().any(|cluster| cluster.contains(flag)))
                    || (ignores_case && clusters.clone().any(|cluster| cluster.eq_ignore_ascii_case(flags)))
            }
            Self::Word(glob) => words.iter().any(|word| {
                let option_name =
                    word.get_text().split_once('=').map(|(name, _)| name).filter(|name| name.starts_with('-'));
                word.has_text(|text| matches_glob(glob, text))
                    || option_name.is_some_and(|name| matches_glob(glob, name))
            }),
            Self::Binding { option, value } => words.iter().enumerate().any(|(index, word)| {
                let Some(attached_value) = find_attached_value(option, word.get_text()) else { return false };
                match attached_value {
                    "" => words.get(index + 1).is_some_and(|next| next.has_text(|text| value.matches_text(text))),
                    text => value.matches_text(text.strip_prefix('=').unwrap_or(text)),
                }
            }),
        }
    }
}

/// Returns the text of `word` after the name of `option`, or `None` if `word` does not have that option.
fn find_attached_value<'a>(option: &Glob, word: &'a str) -> Option<&'a str> {
    let name_length = word.find('=').unwrap_or(word.len());
    if option.matches_text(&word[..name_length]) {
        return Some(&word[name_length..]);
    }
    let flag = parse_flag_cluster(option.as_str()).filter(|flags| flags.len() == 1)?;
    let (earlier_flags, value) = word.strip_prefix('-')?.split_once(flag)?;
    earlier_flags.bytes().all(|byte| byte.is_ascii_alphanumeric()).then_some(value)
}
