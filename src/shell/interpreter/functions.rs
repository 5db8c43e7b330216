//! Defines and calls shell functions.

use std::collections::BTreeSet;
use std::rc::Rc;

use super::simple_command::list_array_values;
use super::{Function, Interpreter};
use crate::shell::command::Command;
use crate::shell::state::ShellState;
use crate::shell::syntax::Node;
use crate::shell::value::{Argument, Value};

const POSITIONAL_PARAMETERS: [&str; 10] = ["@", "1", "2", "3", "4", "5", "6", "7", "8", "9"];
/// The name prefixes of the functions that bash or zsh call implicitly.
const SHELL_HOOK_PREFIXES: [&str; 4] = ["command_not_found", "TRAP", "chpwd", "zshexit"];
/// The suffix of a function's pseudo-variable (see [`format_function_key`]). A script cannot assign a variable with
/// this suffix, because a variable name ends at the `=`.
const FUNCTION_KEY_SUFFIX: &str = "=()";
/// Each call adds the depth of its body to the interpreter's stack, so the depth of calls is limited.
const MAX_CALL_DEPTH: usize = 8;

/// Returns the name of the pseudo-variable whose values are the indices of the possible definitions of the function
/// `name`. Because definitions are stored as variables, they are merged across branches and discarded after subshells.
pub(super) fn format_function_key(name: &str) -> String {
    format!("{name}{FUNCTION_KEY_SUFFIX}")
}

impl Interpreter<'_> {
    /// Removes the functions that a child process does not inherit.
    pub(super) fn remove_unexported_functions(&mut self) {
        if !self.functions.is_empty() && self.budget.try_spend(self.state.estimate_table_size()) {
            let variables = Rc::make_mut(&mut self.state.variables);
            variables.retain(|name, variable| variable.is_exported || !name.ends_with(FUNCTION_KEY_SUFFIX));
        }
    }

    /// Defines the function `name`, and executes `body` once to record its commands even if no call is found.
    pub(super) fn define_function(&mut self, name: &str, body: &Rc<Node>) -> ShellState {
        let first_index = self.commands.len();
        self.run_in_subshell(|this| {
            for name in POSITIONAL_PARAMETERS {
                this.assign_variable(name, vec![Value::from_unknown(format!("${name}"))]);
            }
            this.execute_node(body)
        });
        let definition_indices = first_index..self.commands.len();
        self.assign_variable(&format_function_key(name), vec![Value::Literal(self.functions.len().to_string())]);
        self.functions.push(Function {
            name: name.into(),
            body: body.clone(),
            definition_indices,
            is_executing: false,
        });
        self.state.clone()
    }

    /// Executes the function that the command at `command_index` names. Returns `None` if there is none, or if the
    /// name is also that of a known program, which runs if the definition was not reached.
    pub(super) fn call_function(&mut self, command_index: usize) -> Option<ShellState> {
        if self.functions.is_empty() || !self.budget.try_spend(self.functions.len()) {
            return None;
        }
        let definitions = self
            .state
            .variables
            .get(&*format_function_key(self.commands[command_index].arguments[0].get_text()))?
            .clone();
        let arguments = self.commands[command_index].arguments.clone();
        let initial_state = self.state.clone();
        let mut final_state = None;
        for index in definitions.values.iter().filter_map(|value| value.get_text().parse::<usize>().ok()) {
            let function = &self.functions[index];
            if function.is_executing {
                continue;
            }
            if self.functions.iter().filter(|function| function.is_executing).count() >= MAX_CALL_DEPTH {
                self.budget.mark_exhausted();
                break;
            }
            let body = function.body.clone();
            self.functions[index].is_executing = true;
            self.state = initial_state.clone();
            self.set_positional_parameters(&arguments[1..]);
            self.run_in_context(self.build_nested_context(), |this| {
                this.run_jump_target(|this| this.execute_ignoring_status(&body))
            });
            self.functions[index].is_executing = false;
            let earlier_state = final_state.unwrap_or_else(|| initial_state.to_unreachable());
            final_state = Some(self.merge_states(self.state.clone(), &earlier_state));
        }
        self.state = final_state?;
        // The shell restores the caller's positional parameters and the variables that the function declared as local,
        // so the variables from before the call are merged into the state.
        let directories = self.state.directories.clone();
        self.merge_state(&ShellState { directories, ..initial_state });
        (!self.commands[command_index].parses[0].program_spec.is_specified()).then(|| self.state.clone())
    }

    pub(super) fn set_positional_parameters(&mut self, arguments: &[Argument]) {
        self.assign_variable("@", list_array_values(arguments));
        for (index, name) in POSITIONAL_PARAMETERS[1..].iter().enumerate() {
            let value = arguments.get(index).map(|argument| argument.value.clone());
            self.assign_variable(name, vec![value.unwrap_or_else(|| Value::from_unknown(format!("${name}")))]);
        }
    }

    /// Removes the accesses that were recorded at the definition of each function whose calls have all been executed.
    pub(super) fn remove_accesses_of_definitions(&mut self) {
        let may_call_any_function = |command: &Command| {
            command.is_token_list() || command.arguments.first().is_some_and(|program| program.value.is_unknown())
        };
        if self.functions.is_empty() || self.commands.iter().any(may_call_any_function) {
            return;
        }
        // A call that precedes the definition, as in a loop or in another function, has not executed the body.
        let mut earlier_program_names = BTreeSet::new();
        let mut scanned_command_count = 0;
        let mut removable_ranges = Vec::new();
        for Function { name, definition_indices, .. } in &self.functions {
            let unscanned_commands =
                &self.commands[scanned_command_count.min(definition_indices.end)..definition_indices.end];
            earlier_program_names.extend(unscanned_commands.iter().map(|command| command.get_program_name()));
            scanned_command_count = definition_indices.end;
            if !earlier_program_names.contains(name.as_str())
                && !SHELL_HOOK_PREFIXES.iter().any(|prefix| name.starts_with(prefix))
            {
                removable_ranges.push(definition_indices.clone());
            }
        }
        for index in removable_ranges.into_iter().flatten() {
            self.commands[index].accesses.clear();
        }
    }
}
