//! Records one expanded command with its file accesses, and executes the commands that it starts.

use std::collections::BTreeSet;
use std::rc::Rc;

use super::{Context, Interpreter};
use crate::base::paths;
use crate::shell::arguments::{find_spec_for_program, parse_arguments};
use crate::shell::command::{Assignment, Certainty, Command, CommandOrigin, ResolvedPath};
use crate::shell::limits::MAX_NESTING_DEPTH;
use crate::shell::parsed_command::ParsedCommand;
use crate::shell::program_spec::{OptionKind, ProgramSpec};
use crate::shell::state::ShellState;
use crate::shell::syntax::Dialect;
use crate::shell::value::{Argument, Value};

impl Interpreter<'_> {
    /// Returns the shell state if the command fails. `self.state` becomes the state if it succeeds.
    pub(super) fn execute_command(&mut self, arguments: Vec<Argument>) -> ShellState {
        // The option parser allocates for each character of a cluster such as `-abc`, so a cluster is charged
        // 200 bytes of the budget for each of its bytes.
        let estimate_cost = |argument: &Argument| {
            let is_cluster = argument.get_text().starts_with(['-', '+']) && !argument.get_text().starts_with("--");
            argument.value.estimate_size() * if is_cluster { 200 } else { 1 }
        };
        if arguments.is_empty() || !arguments.iter().all(|argument| self.budget.try_spend(estimate_cost(argument))) {
            return self.state.clone();
        }
        if self.context.nesting_depth > MAX_NESTING_DEPTH && !self.context.is_suffix {
            let text = arguments.iter().map(Argument::get_text).collect::<Vec<_>>().join(" ");
            return self.execute_tokens(&text, Dialect::Posix, "it is nested too deeply");
        }
        let index = self.record_program(arguments);
        if let Some(failure_state) = self.call_function(index).or_else(|| self.execute_builtin(index)) {
            return failure_state;
        }
        let failure_state = self.execute_inner_commands(index);
        if !self.context.is_suffix {
            self.execute_candidate_commands(index);
        }
        failure_state
    }

    /// Parses `arguments`, records the command with its file accesses, and returns its index in `self.commands`.
    fn record_program(&mut self, arguments: Vec<Argument>) -> usize {
        let parses = parse_arguments(self.find_spec(&arguments[0]), &arguments);
        let mut command = self.build_command();
        if arguments[0].value.as_literal().is_none()
            || arguments[0].written_text.is_some() && !arguments[0].get_written_text().starts_with('~')
        {
            command.mark_unanalyzable("its program is the result of an expansion");
        }
        for (parse_index, parsed) in parses.iter().enumerate() {
            let parsed_command = ParsedCommand { arguments: &arguments, parsed };
            let directories = self.apply_directory_options(parsed_command);
            let mut collector = self.build_collector(&directories);
            collector.add_command_accesses(parsed_command);
            let (mut accesses, reason) = (collector.accesses, collector.unanalyzable_reason);
            command.unanalyzable_reason = command.unanalyzable_reason.or(reason);
            if parse_index == 0 {
                command.directories = directories;
            } else {
                let known_paths: BTreeSet<_> =
                    command.accesses.iter().map(|access| (access.kind as u8, &access.target.path)).collect();
                accesses.retain(|access| !known_paths.contains(&(access.kind as u8, &access.target.path)));
                for access in accesses.iter_mut().filter(|access| access.target.certainty == Certainty::Known) {
                    access.target.certainty = Certainty::Possible;
                }
            }
            command.accesses.append(&mut accesses);
        }
        if arguments.iter().any(|argument| matches!(argument.value, Value::Wildcard { .. })) {
            self.wildcard_command_indices.push(self.commands.len());
        }
        let assignments = self.list_assignments();
        self.record_command(Command {
            arguments,
            parses,
            assignments,
            input_text: self.context.input_text.clone(),
            ..command
        })
    }

    /// Returns the spec of `program`. `$SHELL` is treated as bash, and letter case is ignored if the shell's program
    /// lookup ignores it.
    pub(super) fn find_spec(&self, program: &Argument) -> Option<&'static ProgramSpec> {
        let name = match program.get_text() {
            "$SHELL" | "${SHELL}" => "bash",
            path => paths::get_file_name(path),
        };
        find_spec_for_program(name).or_else(|| {
            let spec = find_spec_for_program(&name.contains(char::is_uppercase).then(|| name.to_lowercase())?)?;
            self.environment.is_program_lookup_case_insensitive(&self.state.directories[0].path).then_some(spec)
        })
    }

    /// Returns the directories in which the program runs after options such as `git -C`.
    pub(super) fn apply_directory_options(&mut self, command: ParsedCommand) -> Rc<[ResolvedPath]> {
        let mut directories = self.state.directories.clone();
        for option in command.parsed.options.iter().filter(|option| matches!(option.kind, OptionKind::WorkingDirectory))
        {
            let Some(target) = command.get_option_value(option) else { continue };
            // git applies each `-C` to the previous one, and `env` and `pnpm` use only the last. Both results are
            // included.
            let is_repeated = !Rc::ptr_eq(&directories, &self.state.directories);
            let mut target_directories = self.resolve_directories(&directories, &target);
            if is_repeated {
                target_directories.extend(self.resolve_directories(&self.state.directories.clone(), &target));
            }
            directories = self.limit_directories(target_directories);
        }
        directories
    }

    /// Returns the variables that the script adds to the environment of a program that it starts now.
    pub(super) fn list_assignments(&mut self) -> Vec<Assignment> {
        let mut assignments = self.context.assignments.clone();
        for (name, variable) in self.state.variables.iter().filter(|(_, variable)| variable.is_exported) {
            let to_assignment =
                |value: &Value| Assignment { name: name.to_string(), value: value.as_literal().map(Into::into) };
            assignments.extend(variable.values.iter().map(to_assignment));
        }
        for Assignment { name, value } in &assignments {
            self.budget.try_spend(name.len() + value.as_ref().map_or(0, String::len));
        }
        assignments
    }

    /// Executes a candidate command for each argument of the command at `index` that names a known program, because a
    /// program that has no spec may be a wrapper. An argument that names an unknown program is skipped here, and is
    /// found when a rule's shell pattern is matched.
    fn execute_candidate_commands(&mut self, index: usize) {
        let command = &self.commands[index];
        let Some(first_argument_index) = command.find_first_unrecognized_index() else { return };
        // In `$SUDO rm x` the first word may be empty, so the later words are treated as a token list, in which any
        // token may be a program.
        let origin =
            if command.arguments[0].value.is_unknown() { CommandOrigin::Tokens } else { CommandOrigin::Arguments };
        let context = Context { wrapper_index: Some(index), ..self.build_candidate_context(origin) };
        self.run_in_context(context, |this| {
            if origin == CommandOrigin::Tokens {
                let arguments = this.commands[index].arguments[1..].to_vec();
                this.record_command(Command { arguments, ..this.build_command() });
            }
            this.execute_suffixes(index, first_argument_index);
        });
    }

    /// Returns the context for candidate commands that are derived from a list of arguments or tokens.
    pub(super) fn build_candidate_context(&self, origin: CommandOrigin) -> Context {
        let origin = if origin > self.context.origin { origin } else { self.context.origin };
        Context { origin, is_suffix: true, ..self.context.clone() }
    }

    /// Executes each suffix of the arguments of the command at `index` that starts with a known program, at or after
    /// the argument `first_argument_index`.
    pub(super) fn execute_suffixes(&mut self, index: usize, first_argument_index: usize) {
        for argument_index in first_argument_index..self.commands[index].arguments.len() {
            let suffix = &self.commands[index].arguments[argument_index..];
            if !self.budget.is_exhausted() && self.find_spec(&suffix[0]).is_some() {
                let suffix = suffix.to_vec();
                self.run_in_subshell(|this| this.execute_command(suffix));
            }
        }
    }
}
