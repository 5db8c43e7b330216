//! An abstract interpreter for the syntax tree. It follows every branch, and records each command that may run.
//!
//! A method that executes a node leaves the state after success in [`Interpreter::state`], and returns the state after
//! failure.

mod builtins;
mod commands;
mod control_flow;
mod functions;
mod output;
mod simple_command;
mod token_fallback;
mod wrappers;

use std::ops::Range;
use std::rc::Rc;

use super::command::{Analysis, Assignment, Command, CommandOrigin, ResolvedPath};
use super::environment::ShellEnvironment;
use super::expansion::Expander;
use super::limits::Budget;
use super::operands::AccessCollector;
use super::parser::Parser;
use super::path_resolver::PathResolver;
use super::state::ShellState;
use super::syntax::{Dialect, Node};
use super::value::Value;
use super::wildcards::WildcardExpander;

struct Interpreter<'a> {
    environment: &'a dyn ShellEnvironment,
    home: &'a str,
    parser: Parser,
    wildcards: WildcardExpander<'a>,
    budget: Budget,
    state: ShellState,
    context: Context,
    commands: Vec<Command>,
    functions: Vec<Function>,
    /// The merged states at each `break`, `continue` and `return` so far in the enclosing loops and functions.
    jump_state: Option<ShellState>,
    /// The directories that a `cd` has left, to which `cd -` or `popd` may return.
    previous_directories: Vec<ResolvedPath>,
    /// The indices of the commands that depend on the matches of a wildcard.
    wildcard_command_indices: Vec<usize>,
    /// True if the token fallback, which analyzes unparsed text, exhausted a budget and skipped part of that text.
    has_truncated_tokens: bool,
}

/// What a command inherits from the constructs around it.
#[derive(Clone, Default)]
struct Context {
    origin: CommandOrigin,
    wrapper_index: Option<usize>,
    nesting_depth: usize,
    /// The `NAME=VALUE` prefixes of the command and of its wrappers (the commands that start it, such as `env`).
    assignments: Vec<Assignment>,
    /// The text of a heredoc or a here-string on stdin.
    input_text: Option<Rc<str>>,
    /// The indices of the commands whose output reaches stdin through a pipe.
    upstream_indices: Range<usize>,
    /// True if the command is a suffix of a list of arguments or tokens, whose other suffixes are executed too.
    is_suffix: bool,
}

struct Function {
    name: String,
    body: Rc<Node>,
    /// The indices of the commands that were recorded for the body at its definition.
    definition_indices: Range<usize>,
    is_executing: bool,
}

/// Analyzes the script `text`, which starts in the working directory `directory`. `home` is the home directory. If the
/// analysis exhausts its budget, `text` is analyzed again as unparsed tokens.
pub fn analyze_script(
    text: &str,
    dialect: Dialect,
    directory: &str,
    home: &str,
    environment: &dyn ShellEnvironment,
) -> Analysis {
    let mut interpreter = Interpreter {
        environment,
        home,
        parser: Parser::new(environment.get_subprocess_parser()),
        wildcards: WildcardExpander::new(environment),
        budget: Budget::default(),
        state: ShellState::new(directory),
        context: Context::default(),
        commands: Vec::new(),
        functions: Vec::new(),
        jump_state: None,
        previous_directories: Vec::new(),
        wildcard_command_indices: Vec::new(),
        has_truncated_tokens: false,
    };
    interpreter.execute_script(text, dialect);
    if interpreter.budget.is_exhausted() && !interpreter.has_truncated_tokens {
        (interpreter.budget, interpreter.state) = (Budget::default(), ShellState::new(directory));
        interpreter.execute_tokens(text, Dialect::Posix, "it exceeds a limit of the analysis");
    }
    interpreter.remove_accesses_of_definitions();
    interpreter.mark_stale_wildcards();
    Analysis {
        commands: interpreter.commands,
        incomplete_reason: interpreter.has_truncated_tokens.then_some(Analysis::LIMIT_REASON),
    }
}

impl<'a> Interpreter<'a> {
    /// Runs `execute` in `context`, and restores the current context afterwards.
    fn run_in_context<Output>(&mut self, context: Context, execute: impl FnOnce(&mut Self) -> Output) -> Output {
        let outer_context = std::mem::replace(&mut self.context, context);
        let output = execute(self);
        self.context = outer_context;
        output
    }

    /// Returns the current context, one nesting level deeper.
    fn build_nested_context(&self) -> Context {
        Context { nesting_depth: self.context.nesting_depth + 1, ..self.context.clone() }
    }

    /// Runs `execute` and discards its changes to the state, as a subshell does.
    fn run_in_subshell(&mut self, execute: impl FnOnce(&mut Self) -> ShellState) -> ShellState {
        let (state, jump_state) = (self.state.clone(), self.jump_state.take());
        execute(self);
        (self.state, self.jump_state) = (state.clone(), jump_state);
        state
    }

    /// Merges `other` into the current state.
    fn merge_state(&mut self, other: &ShellState) {
        self.state = self.merge_states(self.state.clone(), other);
    }

    fn merge_states(&mut self, first: ShellState, second: &ShellState) -> ShellState {
        if !first.is_identical_to(second) {
            self.budget.try_spend(first.estimate_merge_cost(second) + second.estimate_merge_cost(&first));
        }
        first.merge_with(second)
    }

    /// Returns a command with no arguments, in the current state and context.
    fn build_command(&self) -> Command {
        Command {
            origin: self.context.origin,
            wrapper_index: self.context.wrapper_index,
            directories: self.state.directories.clone(),
            ..Command::default()
        }
    }

    /// Records `command` and returns its index.
    fn record_command(&mut self, mut command: Command) -> usize {
        self.budget.try_spend(size_of::<Command>());
        if command.origin == CommandOrigin::Remote {
            command.accesses.clear();
        }
        self.commands.push(command);
        self.commands.len() - 1
    }

    /// Records an operation of the shell that `allow` must not cover.
    fn record_unanalyzable(&mut self, reason: impl Into<String>) {
        self.record_command(Command { unanalyzable_reason: Some(reason.into()), ..self.build_command() });
    }

    fn build_expander<'b>(
        &'b mut self,
        substitution_outputs: &'b [Value],
        reason: &'b mut Option<String>,
    ) -> Expander<'b> {
        let Self { state, home, previous_directories, environment, budget, .. } = self;
        Expander {
            state,
            home,
            previous_directories,
            environment: *environment,
            budget,
            substitution_outputs,
            unanalyzable_reason: reason,
        }
    }

    fn build_resolver<'b>(&'b mut self, directories: &'b [ResolvedPath]) -> PathResolver<'b, 'a> {
        let Self { home, environment, wildcards, budget, .. } = self;
        PathResolver { directories, home, environment: *environment, wildcards, budget }
    }

    fn build_collector<'b>(&'b mut self, directories: &'b [ResolvedPath]) -> AccessCollector<'b, 'a> {
        AccessCollector { resolver: self.build_resolver(directories), accesses: Vec::new(), unanalyzable_reason: None }
    }

    /// Marks each command that has a wildcard as unanalyzable if another command modifies a file. Wildcards are matched
    /// against the files that exist before the script runs, so such a modification may change the matches.
    fn mark_stale_wildcards(&mut self) {
        let is_modifying = |command: &Command| command.accesses.iter().any(|access| access.kind.is_modifying());
        let modifying_indices: Vec<usize> =
            (0..self.commands.len()).filter(|&index| is_modifying(&self.commands[index])).collect();
        for &index in &self.wildcard_command_indices {
            if modifying_indices.iter().any(|&modifying_index| modifying_index != index) {
                self.commands[index].mark_unanalyzable("another command may change the matches of its wildcard");
            }
        }
    }
}
