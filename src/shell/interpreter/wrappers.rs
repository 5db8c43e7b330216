//! Executes the inner commands of wrappers such as `sudo`, `xargs`, `bash -c` and `find -exec`.

use std::ops::Range;
use std::rc::Rc;

use super::{Context, Interpreter};
use crate::shell::arguments::Operands;
use crate::shell::command::{Assignment, CommandOrigin};
use crate::shell::find::{self, FOUND_PATH_PLACEHOLDER};
use crate::shell::inner_commands::{InnerCommand, find_inner_commands};
use crate::shell::limits::MAX_NESTING_DEPTH;
use crate::shell::parsed_command::ParsedCommand;
use crate::shell::program_spec::{ExecutionContext, InnerSyntax, OperandKind, ProgramSpec, WrapperSpec};
use crate::shell::state::{ShellState, Variable};
use crate::shell::syntax::Dialect;
use crate::shell::value::{Argument, Guess, GuessSource, Value};

/// The options with which `xargs` replaces a string in its arguments, instead of appending to them.
const XARGS_REPLACEMENT_OPTIONS: &[&str] = &["-I", "-J", "-i", "--replace"];

/// A command that starts another, with one result of the option parser.
#[derive(Clone, Copy)]
struct Wrapper {
    command_index: usize,
    parse_index: usize,
    spec: WrapperSpec,
}

impl Interpreter<'_> {
    /// Executes the commands that the recorded command at `command_index` starts.
    pub(super) fn execute_inner_commands(&mut self, command_index: usize) -> ShellState {
        let mut failure_state = self.state.clone();
        let mut executed_commands = Vec::new();
        for parse_index in 0..self.commands[command_index].parses.len() {
            let command = &mut self.commands[command_index];
            let parsed = &command.parses[parse_index];
            let inner_commands = find_inner_commands(parsed, &command.arguments);
            let Operands { spec: &ProgramSpec { wrapper: spec, .. }, kind, has_mode_option, ref indices } =
                parsed.operands;
            // `command -v NAME`, `bash FILE` and `git rebase BRANCH` are valid without an inner command.
            let uses_operands = parsed.forwarded_operands.is_some()
                || (kind != OperandKind::Unmodelled
                    && spec.is_some_and(|spec| spec.inner_syntax == InnerSyntax::OptionOnly));
            let is_valid_without_inner_command = has_mode_option || (uses_operands && !indices.is_empty());
            if spec.is_some() && inner_commands.is_empty() && !is_valid_without_inner_command {
                command.mark_unanalyzable("it is a wrapper with no inner command");
            }
            let wrapper = Wrapper { command_index, parse_index, spec: spec.unwrap_or(WrapperSpec::DEFAULT) };
            for inner_command in inner_commands {
                // Nested wrappers with unlisted options would otherwise double the work at each level.
                if parse_index == 0 || !executed_commands.contains(&inner_command) {
                    failure_state = self.execute_inner_command(wrapper, &inner_command);
                    executed_commands.push(inner_command);
                }
            }
        }
        failure_state
    }

    fn execute_inner_command(&mut self, wrapper: Wrapper, inner_command: &InnerCommand) -> ShellState {
        let mut context = Context { wrapper_index: Some(wrapper.command_index), ..self.build_nested_context() };
        // The inner command can be skipped here, because it is a suffix of the same list, and each suffix is executed
        // separately.
        if context.is_suffix && context.nesting_depth > MAX_NESTING_DEPTH {
            return self.state.clone();
        }
        context.is_suffix &= matches!(inner_command, InnerCommand::Command { .. });
        if wrapper.spec.context == ExecutionContext::Remote {
            context.origin = CommandOrigin::Remote;
            self.commands[wrapper.command_index].mark_unanalyzable("its inner command does not run on this machine");
        }
        let execute = |this: &mut Self| match inner_command {
            InnerCommand::Command { assignment_indices, command_indices } => {
                this.execute_inner_program(wrapper, assignment_indices.clone(), command_indices.clone())
            }
            InnerCommand::Script { indices, offset } => this.execute_inner_script(wrapper, indices.clone(), *offset),
            InnerCommand::StdinScript => this.execute_stdin_script(wrapper),
        };
        self.run_in_context(context, |this| {
            if wrapper.spec.context != ExecutionContext::CurrentShell {
                return this.run_in_subshell(|this| {
                    this.state.directories = this.commands[wrapper.command_index].directories.clone();
                    this.remove_unexported_functions();
                    execute(this)
                });
            }
            // `command cd` changes the directory in bash and not in zsh, so the state may also stay as it was.
            let initial_state = this.state.clone();
            let failure_state = execute(this);
            if this.commands[wrapper.command_index].get_program_name() != "eval" {
                this.merge_state(&initial_state);
            }
            failure_state
        })
    }

    fn execute_inner_program(
        &mut self,
        wrapper: Wrapper,
        assignment_indices: Range<usize>,
        command_indices: Range<usize>,
    ) -> ShellState {
        let command = &mut self.commands[wrapper.command_index];
        let mut arguments = command.arguments[command_indices].to_vec();
        for argument in &command.arguments[assignment_indices] {
            let (name, value) = argument.get_text().split_once('=').unwrap_or_default();
            let value = argument.value.as_literal().map(|_| value.into());
            self.context.assignments.push(Assignment { name: name.into(), value });
        }
        let parsed_command =
            ParsedCommand { arguments: &command.arguments, parsed: &command.parses[wrapper.parse_index] };
        if parsed_command.parsed.operands.kind == OperandKind::FindRoots {
            let found_paths = find::list_found_paths(parsed_command);
            command.mark_unanalyzable("the files that it passes to its command are unknown");
            self.substitute_paths(&mut arguments, FOUND_PATH_PLACEHOLDER, &found_paths);
        } else if wrapper.spec.inner_syntax == InnerSyntax::CommandWithInputArguments {
            let mut options = parsed_command.parsed.options.iter();
            let replacement_placeholder =
                options.rfind(|option| XARGS_REPLACEMENT_OPTIONS.contains(&option.name.as_str())).map(|option| {
                    parsed_command
                        .get_option_value(option)
                        .map_or(FOUND_PATH_PLACEHOLDER.into(), |value| value.get_text().to_owned())
                });
            command.mark_unanalyzable("the arguments that it reads from stdin are unknown");
            if replacement_placeholder.is_none() {
                arguments.push(Argument::from_value(Value::Literal(FOUND_PATH_PLACEHOLDER.into())));
            }
            let input_paths = self.list_input_paths();
            self.substitute_paths(
                &mut arguments,
                replacement_placeholder.as_deref().unwrap_or(FOUND_PATH_PLACEHOLDER),
                &input_paths,
            );
        }
        self.execute_command(arguments)
    }

    /// Makes each argument that contains `placeholder` unknown, with one guess (a candidate value) for each of
    /// `paths`, in which that path replaces the first `placeholder`.
    fn substitute_paths(&mut self, arguments: &mut [Argument], placeholder: &str, paths: &[Value]) {
        for argument in arguments.iter_mut().filter(|_| !placeholder.is_empty()) {
            let Some((before, after)) = argument.get_text().split_once(placeholder) else { continue };
            let mut guesses = Vec::new();
            for path in
                paths.iter().take_while(|path| self.budget.try_spend(path.estimate_size() + before.len() + after.len()))
            {
                match path.map_text(&|path| [before, path, after].concat()) {
                    Value::Unknown { guesses: path_guesses, .. } => guesses.extend(path_guesses),
                    value => guesses.push(Guess { value, source: GuessSource::Script }),
                }
            }
            argument.value = Value::Unknown { text: argument.get_text().into(), guesses };
        }
    }

    fn execute_inner_script(&mut self, wrapper: Wrapper, indices: Range<usize>, offset: usize) -> ShellState {
        let command = &mut self.commands[wrapper.command_index];
        let script_arguments = &command.arguments[indices.clone()];
        let text = script_arguments.iter().map(Argument::get_text).collect::<Vec<_>>().join(" ");
        let is_script_known = script_arguments.iter().all(|argument| argument.value.as_literal().is_some());
        // In `sh -c SCRIPT NAME A B`, the arguments after NAME are the positional parameters.
        let parameters = command.arguments.get(indices.end + 1..).unwrap_or_default().to_vec();
        if !is_script_known {
            command.mark_unanalyzable("its script is unknown");
        }
        // `sh` may be dash, in which `a &>FILE b` is two commands and `\'` ends `$'…'`.
        if !matches!(command.get_program_name(), "bash" | "zsh" | "eval")
            && (text.contains("&>") || text.contains("$'"))
        {
            command.mark_unanalyzable("its shell may parse `&>` or `$'` differently");
        }
        self.prepare_inner_shell(wrapper);
        if wrapper.spec.inner_syntax == InnerSyntax::Shell {
            self.set_positional_parameters(&parameters);
        }
        let dialect =
            if wrapper.spec.inner_syntax == InnerSyntax::PowerShell { Dialect::PowerShell } else { Dialect::Posix };
        self.execute_script(&text[offset..], dialect)
    }

    fn execute_stdin_script(&mut self, wrapper: Wrapper) -> ShellState {
        self.commands[wrapper.command_index].mark_unanalyzable("it reads its script from stdin");
        let scripts = self.list_input_texts();
        (self.context.input_text, self.context.upstream_indices) = (None, 0..0);
        self.prepare_inner_shell(wrapper);
        for script in scripts {
            self.run_in_subshell(|this| this.execute_script(&script, Dialect::Posix));
        }
        self.state.clone()
    }

    /// Sets the variables of the shell that `wrapper` starts. A variable that is not exported keeps its values as
    /// possible values, because the outer shell may have expanded it in a heredoc.
    fn prepare_inner_shell(&mut self, wrapper: Wrapper) {
        self.budget.try_spend(self.state.estimate_table_size());
        if wrapper.spec.context != ExecutionContext::CurrentShell {
            for variable in Rc::make_mut(&mut self.state.variables).values_mut() {
                if !variable.is_exported
                    && self.budget.try_spend(variable.values.iter().map(Value::estimate_size).sum())
                {
                    *variable = Rc::new(Variable { may_be_inherited: true, ..Variable::clone(variable) });
                }
            }
        }
        for Assignment { name, value } in self.context.assignments.clone() {
            let value = value.map_or_else(|| Value::from_unknown(format!("${name}")), Value::Literal);
            self.assign_variable(&name, vec![value]);
        }
    }
}
