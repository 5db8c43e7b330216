//! Analyzes text that was not parsed. Each token is a candidate program, argument and path.

use std::collections::BTreeSet;

use super::Interpreter;
use crate::shell::command::{AccessKind, Certainty, Command, CommandOrigin};
use crate::shell::limits::Budget;
use crate::shell::powershell;
use crate::shell::state::ShellState;
use crate::shell::syntax::Dialect;
use crate::shell::tokens::{split_into_token_lists, strip_quote_characters};
use crate::shell::value::{Argument, Value};
use crate::shell::word_segments::is_name_character;

impl Interpreter<'_> {
    /// Analyzes `text` as lists of tokens. `reason` states why `text` was not parsed.
    pub(super) fn execute_tokens(&mut self, text: &str, dialect: Dialect, reason: &str) -> ShellState {
        if self.budget.is_exhausted() {
            return self.state.clone();
        }
        self.record_unanalyzable(reason);
        let text =
            if dialect == Dialect::PowerShell { powershell::normalize_script(text) } else { text.replace("\\\n", "") };
        // Generated text often repeats a token list. A repeated list is skipped unless the state has changed, because
        // it would record the same commands.
        let mut executed_lists = BTreeSet::new();
        self.run_in_context(self.build_candidate_context(CommandOrigin::Tokens), |this| {
            for line in text.lines() {
                let stripped_line = strip_quote_characters(line);
                for tokens in std::iter::once(line).chain(stripped_line.as_deref()).flat_map(split_into_token_lists) {
                    if !executed_lists.insert(tokens.join("\0")) {
                        continue;
                    }
                    if !this.budget.try_spend(tokens.iter().map(|token| token.len()).sum()) {
                        return;
                    }
                    let initial_state = this.state.clone();
                    this.execute_token_list(&tokens, dialect);
                    if !this.state.is_identical_to(&initial_state) && this.state != initial_state {
                        executed_lists.clear();
                    }
                }
            }
        });
        self.has_truncated_tokens |= self.budget.is_exhausted();
        self.state.clone()
    }

    fn execute_token_list(&mut self, tokens: &[&str], dialect: Dialect) {
        let arguments = self.expand_tokens(tokens);
        let Some(first_argument) = arguments.first() else { return };
        let is_powershell = dialect == Dialect::PowerShell;
        let translated_tokens = powershell::translate_cmdlet(tokens).filter(|_| is_powershell);
        // In PowerShell the first token is the program, so its spec determines which of the other tokens are paths.
        let has_spec = translated_tokens.is_some() || (is_powershell && self.find_spec(first_argument).is_some());
        let directories = self.state.directories.clone();
        let mut collector = self.build_collector(&directories);
        for argument in arguments.iter().filter(|_| !has_spec) {
            collector.add_access(AccessKind::Unknown, &argument.value, Certainty::Guessed);
        }
        let accesses = collector.accesses;
        let assignments = self.list_assignments();
        let command_index = self.record_command(Command {
            arguments,
            assignments,
            accesses,
            ignores_case: is_powershell,
            ..self.build_command()
        });
        match translated_tokens {
            Some(translated_tokens) => {
                let arguments = self.expand_tokens(&translated_tokens);
                self.execute_optional_command(arguments);
            }
            None => {
                self.execute_suffixes(command_index, 0);
                self.apply_token_effects(command_index);
            }
        }
    }

    /// Returns all possible values of each token, in order.
    fn expand_tokens(&mut self, tokens: &[&str]) -> Vec<Argument> {
        let mut arguments = Vec::new();
        for token in tokens {
            // Each token is expanded with a separate budget, so that one with too many alternatives does not prevent
            // the analysis of the later tokens.
            let shared_budget = std::mem::replace(&mut self.budget, Budget::for_one_token());
            let mut token_arguments: Vec<Argument> = self.build_expander(&[], &mut None).expand_word(token).concat();
            let is_truncated = std::mem::replace(&mut self.budget, shared_budget).is_exhausted();
            if is_truncated {
                self.has_truncated_tokens |= token.contains(['{', '$']);
                token_arguments = vec![Argument::from_value(Value::Literal((*token).into()))];
            }
            let spent_bytes = if is_truncated { Budget::TOKEN_BYTES } else { 0 };
            if !token_arguments
                .iter()
                .all(|argument| self.budget.try_spend(spent_bytes + argument.value.estimate_size()))
            {
                break;
            }
            arguments.append(&mut token_arguments);
        }
        arguments
    }

    /// Adds the directories and the variable values that the token list at `command_index` may set to the state.
    fn apply_token_effects(&mut self, command_index: usize) {
        for argument_index in 0..self.commands[command_index].arguments.len() {
            let suffix = &self.commands[command_index].arguments[argument_index..];
            let (name, values) = match (suffix[0].get_text(), suffix.get(1..3)) {
                _ if self.budget.is_exhausted() => return,
                ("cd" | "pushd", _) => {
                    self.execute_optional_command(suffix[..suffix.len().min(2)].to_vec());
                    continue;
                }
                ("for", Some([variable, _keyword])) => (
                    variable.get_text().to_owned(),
                    suffix[3..].iter().map(|argument| argument.value.clone()).collect(),
                ),
                (text, _) => match text.split_once('=') {
                    Some((name, _)) => (name.to_owned(), vec![suffix[0].value.strip_prefix_bytes(name.len() + 1)]),
                    None => continue,
                },
            };
            if !name.is_empty() && name.chars().all(is_name_character) && !values.is_empty() {
                let initial_state = self.state.clone();
                self.assign_variable(&name, values);
                self.export_variable(&name);
                self.merge_state(&initial_state);
            }
        }
    }

    /// Executes a command that may not run, so that the current state remains possible.
    fn execute_optional_command(&mut self, arguments: Vec<Argument>) {
        let initial_state = self.state.clone();
        self.execute_command(arguments);
        self.merge_state(&initial_state);
    }
}
