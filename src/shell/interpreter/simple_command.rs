//! Expands the words, assignments and redirections of a simple command.
//!
//! Each `reason` holds the first reason why the command is unanalyzable, so that no `allow` rule may approve it.

use std::rc::Rc;

use super::{Context, Interpreter};
use crate::shell::command::{AccessKind, Assignment, Certainty, Command, CommandOrigin, FileAccess};
use crate::shell::expansion::combine_alternatives;
use crate::shell::quoting::remove_quotes;
use crate::shell::state::ShellState;
use crate::shell::syntax::{Node, Redirection, SimpleCommand, Word};
use crate::shell::tokens::split_into_token_lists;
use crate::shell::value::{Argument, Value};
use crate::shell::word_segments::{SegmentKind, WordContext, is_name_character, split_into_segments};

#[derive(Default)]
struct ExpandedRedirections {
    accesses: Vec<FileAccess>,
    input_text: Option<Rc<str>>,
}

impl Interpreter<'_> {
    pub(super) fn execute_simple_command(&mut self, command: &SimpleCommand) -> ShellState {
        let mut reason = None;
        let alternatives: Vec<_> = command.words.iter().map(|word| self.expand_word(word, &mut reason)).collect();
        let argument_lists =
            combine_alternatives(alternatives, &mut self.budget, |argument| argument.value.estimate_size());
        let mut redirections = self.expand_redirections(&command.redirections, &mut reason);
        let initial_state = self.state.clone();
        let mut context = self.build_redirected_context(&redirections);
        // If the words expand to nothing, the assignments persist as they do without a command.
        let is_assignment_only = argument_lists.iter().all(Vec::is_empty);
        for word in &command.assignments {
            let (name, values) = self.expand_assignment(word, &mut reason);
            if is_assignment_only {
                self.check_assignment(name, values.first().filter(|_| values.len() == 1));
                self.assign_variable(name, values);
            } else {
                let to_assignment =
                    |value: &Value| Assignment { name: name.into(), value: value.as_literal().map(Into::into) };
                context.assignments.extend(values.iter().map(to_assignment));
            }
        }
        if is_assignment_only && !command.assignments.is_empty() && !command.redirections.is_empty() {
            // bash expands the redirections after these assignments, and zsh expands them before.
            let accesses = self.expand_redirections(&command.redirections, &mut reason).accesses;
            if !accesses
                .iter()
                .map(|access| &access.target)
                .eq(redirections.accesses.iter().map(|access| &access.target))
            {
                redirections.accesses.extend(accesses);
            }
        }
        if command.words.is_empty()
            && command.assignments.is_empty()
            && matches!(command.redirections[..], [Redirection::Input(_)])
        {
            reason.get_or_insert_with(|| "zsh starts a pager for an input redirection with no command".into());
        }
        if argument_lists.len() > 1 {
            reason.get_or_insert_with(|| "a variable has several possible values".into());
        }
        let first_index = self.commands.len();
        if argument_lists.first().is_none_or(Vec::is_empty) && (reason.is_some() || !command.redirections.is_empty()) {
            self.record_command(Command { directories: initial_state.directories.clone(), ..self.build_command() });
        }
        let failure_state = self.run_in_context(context, |this| this.execute_argument_lists(argument_lists));
        self.attach_redirections(first_index, redirections, reason, &initial_state, failure_state)
    }

    /// Executes each possible expansion of one command from the same state, and merges the results.
    fn execute_argument_lists(&mut self, mut argument_lists: Vec<Vec<Argument>>) -> ShellState {
        if argument_lists.len() == 1 {
            return self.execute_command(argument_lists.remove(0));
        }
        let initial_state = self.state.clone();
        let first_index = self.commands.len();
        let (mut success_state, mut failure_state) = (initial_state.to_unreachable(), initial_state.to_unreachable());
        for arguments in argument_lists {
            self.state = initial_state.clone();
            let command_failure_state = self.execute_command(arguments);
            success_state = self.merge_states(success_state, &self.state.clone());
            failure_state = self.merge_states(failure_state, &command_failure_state);
        }
        for access in self.commands[first_index..].iter_mut().flat_map(|command| &mut command.accesses) {
            if access.target.certainty == Certainty::Known {
                access.target.certainty = Certainty::Possible;
            }
        }
        self.state = success_state;
        failure_state
    }

    pub(super) fn execute_redirected(&mut self, body: &Node, redirections: &[Redirection]) -> ShellState {
        let mut reason = None;
        let redirections = self.expand_redirections(redirections, &mut reason);
        let initial_state = self.state.clone();
        let index =
            self.record_command(Command { input_text: redirections.input_text.clone(), ..self.build_command() });
        let failure_state =
            self.run_in_context(self.build_redirected_context(&redirections), |this| this.execute_node(body));
        self.attach_redirections(index, redirections, reason, &initial_state, failure_state)
    }

    fn build_redirected_context(&self, redirections: &ExpandedRedirections) -> Context {
        let input_text = redirections.input_text.clone().or_else(|| self.context.input_text.clone());
        Context { input_text, ..self.context.clone() }
    }

    /// Adds the redirected files and `reason` to the command at `index`, and returns the complete failure state.
    fn attach_redirections(
        &mut self,
        index: usize,
        redirections: ExpandedRedirections,
        reason: Option<String>,
        initial_state: &ShellState,
        failure_state: ShellState,
    ) -> ShellState {
        let may_fail_to_open = !redirections.accesses.is_empty();
        if let Some(command) = self.commands.get_mut(index) {
            command.unanalyzable_reason = reason.or(command.unanalyzable_reason.take());
            if command.origin != CommandOrigin::Remote {
                command.accesses.extend(redirections.accesses);
            }
        }
        // If a file cannot be opened, the shell does not run the command.
        if may_fail_to_open { self.merge_states(failure_state, initial_state) } else { failure_state }
    }

    fn expand_redirections(
        &mut self,
        redirections: &[Redirection],
        reason: &mut Option<String>,
    ) -> ExpandedRedirections {
        let mut expanded_redirections = ExpandedRedirections::default();
        for redirection in redirections {
            let (kind, word) = match redirection {
                Redirection::Input(word) => (AccessKind::Read, word),
                Redirection::Output(word) => (AccessKind::Write, word),
                Redirection::HereString(word) => {
                    let values = self.expand_scalar(word, reason);
                    expanded_redirections.input_text =
                        Some(values.iter().map(Value::get_text).collect::<Vec<_>>().join("\n").into());
                    continue;
                }
                Redirection::Heredoc { content, is_expanded } => {
                    self.budget.try_spend(content.text.len());
                    if *is_expanded {
                        self.execute_substitutions(content);
                        self.build_expander(&[], reason).check_heredoc(&content.text);
                    }
                    // An expanded heredoc loses one level of escapes, so that `\$(…)` reaches an inner shell as `$(…)`.
                    let text = if *is_expanded {
                        content.text.replace("\\$", "$").replace("\\`", "`")
                    } else {
                        content.text.clone()
                    };
                    expanded_redirections.input_text = Some(text.into());
                    continue;
                }
            };
            let targets = self.expand_word(word, reason);
            let directories = self.state.directories.clone();
            let mut collector = self.build_collector(&directories);
            for Argument { value, .. } in targets.iter().flatten() {
                let text = value.get_text();
                if matches!(value, Value::Wildcard { .. })
                    || text.starts_with("/dev/tcp/")
                    || text.starts_with("/dev/udp/")
                {
                    collector.mark_unanalyzable(format!("the redirection to `{text}` is not analyzed exactly"));
                }
                collector.add_access(
                    kind,
                    value,
                    if targets.len() == 1 { Certainty::Known } else { Certainty::Possible },
                );
            }
            expanded_redirections.accesses.append(&mut collector.accesses);
            *reason = reason.take().or(collector.unanalyzable_reason);
        }
        expanded_redirections
    }

    /// Returns the name and the possible values of the assignment `word`.
    pub(super) fn expand_assignment<'word>(
        &mut self,
        word: &'word Word,
        reason: &mut Option<String>,
    ) -> (&'word str, Vec<Value>) {
        let outputs = self.execute_substitutions(word);
        let (target, value_text) = word.text.split_once('=').unwrap_or((&word.text, ""));
        let name = target.split(|character| !is_name_character(character)).next().unwrap_or_default();
        let mut expander = self.build_expander(&outputs, reason);
        let mut values = match value_text.strip_prefix('(').and_then(|text| text.strip_suffix(')')) {
            Some(elements) => {
                let words = elements.lines().flat_map(split_into_token_lists).flatten();
                let arguments: Vec<Argument> = words.flat_map(|word| expander.expand_word(word)).flatten().collect();
                list_array_values(&arguments)
            }
            None => expander.expand_scalar(value_text),
        };
        if name != target {
            // `a+=x` and `a[1]=x` keep some of the previous value.
            reason.get_or_insert_with(|| {
                format!("the assignment to `{}` is not analyzed exactly", remove_quotes(target))
            });
            let previous_values =
                self.state.variables.get(name).map_or_else(Vec::new, |variable| variable.values.clone());
            let suffix = values.first().map_or("", Value::get_text).to_owned();
            if self.budget.try_spend(previous_values.iter().map(|value| value.estimate_size() + suffix.len()).sum()) {
                values.extend(
                    previous_values.iter().take(1).map(|value| value.map_text(&|text| [text, &suffix].concat())),
                );
                values.extend(previous_values);
            }
        }
        (name, values)
    }

    /// Executes the substitutions in `word`, and returns the possible results of expanding it.
    pub(super) fn expand_word(&mut self, word: &Word, reason: &mut Option<String>) -> Vec<Vec<Argument>> {
        let outputs = self.execute_substitutions(word);
        self.build_expander(&outputs, reason).expand_word(&word.text)
    }

    pub(super) fn expand_scalar(&mut self, word: &Word, reason: &mut Option<String>) -> Vec<Value> {
        let outputs = self.execute_substitutions(word);
        self.build_expander(&outputs, reason).expand_scalar(&word.text)
    }

    /// Executes the substitutions and the default-value assignments in `word`, and returns the paths that the
    /// substitutions may print.
    fn execute_substitutions(&mut self, word: &Word) -> Vec<Value> {
        let first_index = self.commands.len();
        for substitution in &word.substitutions {
            self.execute_ignoring_status(substitution);
        }
        let output_paths = self.list_output_paths(first_index..self.commands.len());
        self.assign_default_values(word, &output_paths);
        output_paths
    }

    /// Executes the assignment of each `${NAME:=VALUE}` in `word`, whose substitutions may print `output_paths`.
    fn assign_default_values(&mut self, word: &Word, output_paths: &[Value]) {
        if !word.text.contains("${") {
            return;
        }
        for segment in split_into_segments(&word.text, WordContext::Scalar) {
            if let SegmentKind::ModifiedParameter(name, modifier) = segment.kind
                && modifier.trim_start_matches(':').starts_with('=')
            {
                let values = self.build_expander(output_paths, &mut None).expand_scalar(segment.text);
                // The expansion may be in a redirection or a heredoc, which a subshell may evaluate.
                let initial_state = self.state.clone();
                self.assign_variable(name, values);
                self.merge_state(&initial_state);
            }
        }
    }
}

/// Returns the values that represent an array or `"$@"`: all `elements` joined with spaces, and each element alone.
pub(super) fn list_array_values(elements: &[Argument]) -> Vec<Value> {
    let joined_elements = Value::Literal(elements.iter().map(Argument::get_text).collect::<Vec<_>>().join(" "));
    match elements {
        [element] => vec![element.value.clone()],
        _ => std::iter::once(joined_elements).chain(elements.iter().map(|element| element.value.clone())).collect(),
    }
}
