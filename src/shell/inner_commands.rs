//! Locates the commands that a program starts, in its parsed arguments.

use std::ops::Range;

use super::arguments::ParsedArguments;
use super::program_spec::{InnerSyntax, OptionKind};

#[derive(PartialEq)]
pub enum InnerCommand {
    /// The arguments at `command_indices` are a program and its arguments, and those at `assignment_indices` are
    /// `NAME=VALUE` assignments for its environment.
    Command { assignment_indices: Range<usize>, command_indices: Range<usize> },
    /// The arguments at `indices`, joined with spaces and without the first `offset` bytes, are a script.
    Script { indices: Range<usize>, offset: usize },
    /// A shell reads the script from its stdin.
    StdinScript,
}

pub fn find_inner_commands(parsed: &ParsedArguments, arguments: &[impl AsRef<str>]) -> Vec<InnerCommand> {
    let mut inner_commands = Vec::new();
    for option in &parsed.options {
        let Some(value) = option.value.clone() else { continue };
        match option.kind {
            OptionKind::Command => {
                inner_commands.push(InnerCommand::Command { assignment_indices: 0..0, command_indices: value.indices });
            }
            // `env -S` appends its remaining arguments to the words of the option's value.
            OptionKind::ShellScript if parsed.program_spec.names.contains(&"env") => {
                return vec![InnerCommand::Script {
                    indices: value.indices.start..arguments.len(),
                    offset: value.offset,
                }];
            }
            OptionKind::ShellScript => {
                inner_commands.push(InnerCommand::Script { indices: value.indices, offset: value.offset })
            }
            _ => {}
        }
    }
    let Some(wrapper) = parsed.operands.spec.wrapper else { return inner_commands };
    let build_script = |indices| InnerCommand::Script { indices, offset: 0 };
    inner_commands.extend(match (wrapper.inner_syntax, parsed.inner_index) {
        (InnerSyntax::Shell, _) if parsed.is_syntax_check() || !parsed.operands.indices.is_empty() => None,
        (InnerSyntax::Shell, Some(index)) if parsed.has_option(&["-c", "+c"]) => Some(build_script(index..index + 1)),
        (InnerSyntax::Shell, _) => inner_commands.is_empty().then_some(InnerCommand::StdinScript),
        // Without a command, `ssh HOST` starts a shell that reads stdin.
        (InnerSyntax::JoinedScript, None) if wrapper.leading_operand_count > 0 => Some(InnerCommand::StdinScript),
        (_, None) | (InnerSyntax::OptionOnly, _) => None,
        (InnerSyntax::ScriptOperand, Some(index)) => Some(build_script(index..index + 1)),
        (InnerSyntax::JoinedScript | InnerSyntax::PowerShell, Some(index)) => {
            Some(build_script(index..arguments.len()))
        }
        (
            InnerSyntax::Command | InnerSyntax::CommandWithInputArguments | InnerSyntax::CommandAfterSeparator,
            Some(index),
        ) => {
            let program_index = (index..arguments.len()).find(|&index| !is_assignment(arguments[index].as_ref()));
            program_index.map(|program_index| InnerCommand::Command {
                assignment_indices: index..program_index,
                command_indices: program_index..arguments.len(),
            })
        }
    });
    inner_commands
}

fn is_assignment(argument: &str) -> bool {
    argument.split_once('=').is_some_and(|(name, _)| !name.starts_with('-') && !name.contains(['/', ' ']))
}
