//! Approximates the output of recorded commands, for the commands that consume that output through a pipe or a
//! substitution.

use std::ops::Range;

use super::Interpreter;
use crate::shell::command::{Certainty, Command};
use crate::shell::find;
use crate::shell::parsed_command::ParsedCommand;
use crate::shell::program_spec::OperandKind;
use crate::shell::value::Value;

impl Interpreter<'_> {
    /// Returns the paths that the commands at `indices` may print. No result is [`Value::Unknown`].
    pub(super) fn list_output_paths(&mut self, indices: Range<usize>) -> Vec<Value> {
        let mut paths = Vec::new();
        for command in &self.commands[indices] {
            if !self.budget.try_spend(0) {
                break;
            }
            let printed_paths = list_printed_paths(command).into_iter().filter(|path| !path.is_unknown());
            paths.extend(printed_paths.take_while(|path| self.budget.try_spend(path.estimate_size())));
        }
        paths
    }

    /// Returns the paths that may arrive on stdin.
    pub(super) fn list_input_paths(&mut self) -> Vec<Value> {
        let mut paths = self.list_output_paths(self.context.upstream_indices.clone());
        let words = self.context.input_text.iter().flat_map(|text| text.split_whitespace());
        paths
            .extend(words.take_while(|word| self.budget.try_spend(word.len())).map(|word| Value::Literal(word.into())));
        paths
    }

    /// Returns the literal texts that may arrive on stdin.
    pub(super) fn list_input_texts(&mut self) -> Vec<String> {
        let upstream_texts =
            self.commands[self.context.upstream_indices.clone()].iter().filter_map(format_printed_text);
        let texts = self.context.input_text.as_deref().map(Into::into).into_iter().chain(upstream_texts);
        texts.take_while(|text| self.budget.try_spend(text.len())).collect()
    }
}

fn list_printed_paths(command: &Command) -> Vec<Value> {
    let Some(parsed) = command.parses.first() else { return Vec::new() };
    let parsed_command = ParsedCommand { arguments: &command.arguments, parsed };
    match command.get_program_name() {
        "echo" | "printf" | "ls" | "realpath" | "readlink" => {
            parsed_command.list_operand_values(&parsed.operands).into_iter().cloned().collect()
        }
        "pwd" => {
            let known_directories =
                command.directories.iter().filter(|directory| directory.certainty <= Certainty::Possible);
            known_directories.map(|directory| Value::Literal(directory.path.clone())).collect()
        }
        _ if parsed.operands.kind == OperandKind::FindRoots => find::list_found_paths(parsed_command),
        _ => Vec::new(),
    }
}

/// Returns the text that `command` prints, if its arguments or its heredoc contain that text.
fn format_printed_text(command: &Command) -> Option<String> {
    let separator = match command.get_program_name() {
        "echo" => " ",
        "printf" => "\n",
        _ => return command.input_text.as_deref().map(Into::into),
    };
    let texts =
        command.arguments[1..].iter().map(|argument| argument.get_text()).skip_while(|text| text.starts_with('-'));
    Some(texts.collect::<Vec<_>>().join(separator).replace("\\n", "\n"))
}
