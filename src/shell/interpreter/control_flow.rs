//! Executes scripts, lists, pipelines, branches and loops.

use super::{Context, Interpreter};
use crate::shell::command::{AccessKind, Certainty, Command};
use crate::shell::expansion::build_unknown_value;
use crate::shell::limits::MAX_NESTING_DEPTH;
use crate::shell::state::ShellState;
use crate::shell::syntax::{Connector, Dialect, Node, Word};
use crate::shell::value::Value;

const SYNTAX_ERROR_REASON: &str = "it does not parse";

impl Interpreter<'_> {
    pub(super) fn execute_script(&mut self, text: &str, dialect: Dialect) -> ShellState {
        if dialect == Dialect::PowerShell {
            return self.execute_tokens(text, dialect, "PowerShell is not parsed");
        }
        let statements = self.parse_within_limits(text);
        self.execute_list(statements.iter().map(|statement| (Connector::Always, statement)))
    }

    fn parse_within_limits(&mut self, text: &str) -> Vec<Node> {
        if self.context.nesting_depth > MAX_NESTING_DEPTH {
            return vec![Node::Unparsed(text.into())];
        }
        // The outermost script is not deducted from the budget, so that its size alone does not exhaust the budget that
        // the token fallback needs.
        if self.context.nesting_depth > 0 && !self.budget.try_spend(text.len()) {
            return Vec::new();
        }
        self.parser.parse_script(text)
    }

    pub(super) fn execute_node(&mut self, node: &Node) -> ShellState {
        if !self.budget.try_spend(0) {
            return self.state.clone();
        }
        match node {
            Node::Command(command) => self.execute_simple_command(command),
            Node::List(items) => self.execute_list(items.iter().map(|(connector, node)| (*connector, node))),
            Node::Pipeline(stages) => self.execute_pipeline(stages),
            Node::Negation(inner) => {
                let failure_state = self.execute_node(inner);
                std::mem::replace(&mut self.state, failure_state)
            }
            Node::Subshell(body) => self.run_in_subshell(|this| this.execute_node(body)),
            Node::Substitution(body) => self.run_substitution(|this| this.execute_node(body)),
            Node::NestedScript(text) => self.run_substitution(|this| this.execute_script(text, Dialect::Posix)),
            Node::NestedWords { command, source } => self.execute_nested_words(command, source),
            Node::Redirected(body, redirections) => self.execute_redirected(body, redirections),
            Node::If { condition, then_branch, else_branch } => self.execute_if(condition, then_branch, else_branch),
            Node::Loop { condition, body } => self.repeat_body(|this| {
                this.execute_ignoring_status(condition);
                let exit_state = this.state.clone();
                this.execute_ignoring_status(body);
                this.merge_state(&exit_state);
            }),
            Node::For { variable, words, body } => self.execute_for(variable, words, body),
            Node::Case { words, branches } => self.execute_case(words, branches),
            Node::Function { name, body } => self.define_function(name, body),
            Node::Unparsed(text) => self.execute_tokens(text, Dialect::Posix, SYNTAX_ERROR_REASON),
            Node::Unsupported(construct) => {
                self.record_unanalyzable(format!("{construct} is not analyzed exactly"));
                self.state.clone()
            }
        }
    }

    /// Executes `node`, and continues in the states after both success and failure.
    pub(super) fn execute_ignoring_status(&mut self, node: &Node) {
        let failure_state = self.execute_node(node);
        self.merge_state(&failure_state);
    }

    fn run_substitution(&mut self, execute: impl FnOnce(&mut Self) -> ShellState) -> ShellState {
        self.run_in_context(self.build_nested_context(), |this| this.run_in_subshell(execute))
    }

    /// Parses the text `command` and executes only the substitutions in its words. If that text is not one simple
    /// command, `source` is analyzed as unparsed tokens instead.
    fn execute_nested_words(&mut self, command: &str, source: &str) -> ShellState {
        let statements = self.parse_within_limits(command);
        let [Node::Command(command)] = &statements[..] else {
            return self.execute_tokens(source, Dialect::Posix, SYNTAX_ERROR_REASON);
        };
        self.run_in_context(self.build_nested_context(), |this| {
            for substitution in command.words.iter().flat_map(|word| &word.substitutions) {
                this.execute_ignoring_status(substitution);
            }
        });
        self.state.clone()
    }

    fn execute_list<'node>(&mut self, items: impl Iterator<Item = (Connector, &'node Node)>) -> ShellState {
        let mut failure_state = self.state.clone();
        for (connector, node) in items {
            failure_state = match connector {
                Connector::Always => {
                    self.merge_state(&failure_state);
                    self.execute_node(node)
                }
                Connector::IfSucceeded => {
                    let node_failure_state = self.execute_node(node);
                    self.merge_states(node_failure_state, &failure_state)
                }
                Connector::IfFailed => {
                    let success_state = std::mem::replace(&mut self.state, failure_state);
                    let node_failure_state = self.execute_node(node);
                    self.state = self.merge_states(success_state, &self.state.clone());
                    node_failure_state
                }
            };
        }
        failure_state
    }

    fn execute_pipeline(&mut self, stages: &[Node]) -> ShellState {
        let initial_state = self.state.clone();
        let first_index = self.commands.len();
        for (stage_index, stage) in stages.iter().enumerate() {
            let mut context = self.context.clone();
            if stage_index > 0 {
                context = Context { input_text: None, upstream_indices: first_index..self.commands.len(), ..context };
            }
            self.state = initial_state.clone();
            self.run_in_context(context, |this| this.execute_ignoring_status(stage));
        }
        // zsh runs the last stage in the shell itself, and bash runs it in a subshell.
        self.state = self.merge_states(initial_state, &self.state.clone());
        self.state.clone()
    }

    fn execute_if(&mut self, condition: &Node, then_branch: &Node, else_branch: &Node) -> ShellState {
        let else_state = self.execute_node(condition);
        self.execute_ignoring_status(then_branch);
        let then_state = std::mem::replace(&mut self.state, else_state);
        self.execute_ignoring_status(else_branch);
        self.state = self.merge_states(then_state, &self.state.clone());
        self.state.clone()
    }

    fn execute_case(&mut self, words: &[Word], branches: &[Node]) -> ShellState {
        let mut unanalyzable_reason = None;
        for word in words {
            self.expand_scalar(word, &mut unanalyzable_reason);
        }
        if let Some(unanalyzable_reason) = unanalyzable_reason {
            self.record_unanalyzable(unanalyzable_reason);
        }
        // A branch that ends with `;&` falls through, so each branch may start in the state after the previous one.
        for branch in branches {
            let skipped_state = self.state.clone();
            self.execute_ignoring_status(branch);
            self.merge_state(&skipped_state);
        }
        self.state.clone()
    }

    fn execute_for(&mut self, variable: &str, words: &[Word], body: &Node) -> ShellState {
        let (values, is_exact) = self.list_loop_values(words);
        self.check_assignment(variable, None);
        let final_value = build_unknown_value(&format!("${variable}"), values.iter().filter(|_| !is_exact).cloned());
        let iterate = |this: &mut Self| {
            for value in &values {
                if this.budget.is_exhausted() {
                    return;
                }
                let skipped_state = this.state.clone();
                this.assign_variable(variable, vec![value.clone()]);
                this.execute_ignoring_status(body);
                this.merge_jump_state();
                if !is_exact {
                    // The loop variable is excluded from this merge, which would otherwise accumulate all of its
                    // values.
                    let mut skipped_state = skipped_state;
                    skipped_state.set_variable(variable, vec![value.clone()]);
                    this.merge_state(&skipped_state);
                }
            }
            if !is_exact {
                this.assign_variable(variable, vec![final_value.clone()]);
            }
        };
        if is_exact {
            self.run_jump_target(iterate);
            return self.state.clone();
        }
        self.assign_variable(variable, vec![final_value.clone()]);
        self.repeat_body(iterate)
    }

    /// Returns the values of a loop variable, and true if the loop has exactly those iterations.
    fn list_loop_values(&mut self, words: &[Word]) -> (Vec<Value>, bool) {
        let mut unanalyzable_reason = None;
        let mut values = Vec::new();
        for word in words {
            let alternatives = self.expand_word(word, &mut unanalyzable_reason);
            if alternatives.len() > 1 {
                unanalyzable_reason.get_or_insert_with(|| "a variable has several possible values".into());
            }
            values.extend(alternatives.into_iter().flatten().map(|argument| argument.value));
        }
        let directories = self.state.directories.clone();
        let mut collector = self.build_collector(&directories);
        collector.unanalyzable_reason = unanalyzable_reason;
        let mut expanded_values = Vec::new();
        let mut is_exact = directories.len() == 1;
        for value in values {
            let is_wildcard = matches!(value, Value::Wildcard { .. });
            let matches =
                if is_wildcard { collector.add_access(AccessKind::List, &value, Certainty::Known) } else { Vec::new() };
            // The order of the matches depends on the locale, and zsh skips the loop if there is none.
            is_exact &= value.as_literal().is_some();
            expanded_values.extend(matches.is_empty().then_some(value));
            expanded_values.extend(matches.into_iter().map(Value::Literal));
        }
        let (accesses, unanalyzable_reason) = (collector.accesses, collector.unanalyzable_reason);
        is_exact &= unanalyzable_reason.is_none() && !expanded_values.is_empty();
        if !accesses.is_empty() || unanalyzable_reason.is_some() {
            let index = self.record_command(Command { accesses, unanalyzable_reason, ..self.build_command() });
            self.wildcard_command_indices.push(index);
        }
        if expanded_values.is_empty() {
            expanded_values.push(Value::from_unknown(""));
        }
        (expanded_values, is_exact)
    }

    /// Executes a loop whose iteration count is unknown. A second iteration follows if the first changed the state.
    fn repeat_body(&mut self, iterate: impl Fn(&mut Self)) -> ShellState {
        let mut is_stable = false;
        self.run_jump_target(|this| {
            for _ in 0..2 {
                let previous_state = this.state.clone();
                iterate(this);
                this.merge_jump_state();
                this.state = this.merge_states(previous_state.clone(), &this.state.clone());
                is_stable = this.state == previous_state;
                if is_stable {
                    break;
                }
            }
        });
        if !is_stable {
            self.record_unanalyzable("a loop keeps changing a variable or the working directory");
        }
        self.state.clone()
    }

    /// Runs a loop or a function body. A `break`, `continue` or `return` inside it may also exit the enclosing loops,
    /// as `break 2` does.
    pub(super) fn run_jump_target(&mut self, execute: impl FnOnce(&mut Self)) {
        let outer_jump_state = self.jump_state.take();
        execute(self);
        self.merge_jump_state();
        if let Some(outer_jump_state) = outer_jump_state {
            self.add_jump_state(outer_jump_state);
        }
    }

    /// Merges `state`, the state at a `break`, `continue` or `return`, into `self.jump_state`.
    pub(super) fn add_jump_state(&mut self, state: ShellState) {
        self.jump_state = Some(match self.jump_state.take() {
            Some(earlier_state) => self.merge_states(earlier_state, &state),
            None => state,
        });
    }

    fn merge_jump_state(&mut self) {
        if let Some(jump_state) = self.jump_state.clone() {
            self.merge_state(&jump_state);
        }
    }
}
