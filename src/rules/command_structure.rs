//! Classifies the arguments of a rule's `command` as programs, inline scripts, script files and ordinary arguments.
//!
//! A program's spec describes its options and operands: see [`crate::shell::program_spec`].

use super::model::CommandSpec;
use super::template::Template;
use crate::base::paths::get_file_name;
use crate::shell::arguments::{OptionStatus, ParsedArguments, find_spec_for_program, parse_arguments};
use crate::shell::inner_commands::{InnerCommand, find_inner_commands};
use crate::shell::program_spec::{InnerSyntax, OperandKind, OptionKind, ScriptLanguage};

/// The executables of coding agents, including agents that hookrules does not support as hosts.
const AGENT_PROGRAMS: [&str; 8] =
    ["claude", "codex", "gemini", "aider", "opencode", "goose", "cursor-agent", "copilot"];

/// The role of each argument of a command, including the commands inside wrappers such as `env` and `timeout`.
#[derive(Default)]
pub struct CommandStructure<'a> {
    /// The program of each wrapper, outermost first, and then the innermost program.
    pub programs: Vec<&'a Template>,
    /// The arguments that are executed as code, such as the argument after `sh -c`.
    pub scripts: Vec<&'a Template>,
    /// The arguments that are paths of scripts, such as `x.py` in `python x.py`.
    pub script_files: Vec<&'a Template>,
    /// The arguments of the innermost program.
    pub arguments: &'a [Template],
}

impl<'a> CommandStructure<'a> {
    pub fn from_argv(mut argv: &'a [Template]) -> Self {
        let mut structure = Self::default();
        while let Some((program, arguments)) = argv.split_first() {
            structure.programs.push(program);
            structure.arguments = arguments;
            let parses = parse_arguments(find_spec_for_program(program.as_str()), argv);
            match find_inner_commands(&parses[0], argv).pop() {
                Some(InnerCommand::Command { command_indices, .. }) => argv = &argv[command_indices],
                Some(InnerCommand::Script { indices, .. }) => {
                    return Self { scripts: argv[indices].iter().collect(), ..structure };
                }
                Some(InnerCommand::StdinScript) | None => {
                    structure.add_interpreter_arguments(argv, &parses);
                    break;
                }
            }
        }
        structure
    }

    /// If the program of `argv` is a shell, an interpreter, sed or awk, adds its code to `scripts` or `script_files`.
    fn add_interpreter_arguments(&mut self, argv: &'a [Template], parses: &[ParsedArguments]) {
        let parsed = &parses[0];
        let spec = parsed.operands.spec;
        let is_sed_or_awk =
            matches!(spec.operands, OperandKind::ScriptThenReads(ScriptLanguage::Sed | ScriptLanguage::Awk));
        let is_shell = spec.wrapper.is_some_and(|wrapper| wrapper.inner_syntax == InnerSyntax::Shell);
        if !is_sed_or_awk && !is_shell && !spec.is_interpreter() {
            return;
        }
        // An option that the program's spec does not list may take a value, so `argv` can have several parses. Search
        // all of them for an option that supplies a script.
        let Some(script_parse) = parses.iter().find(|parsed| parsed.has_script_option()) else {
            let is_first_operand_code =
                is_sed_or_awk || (spec.operands != OperandKind::MayRead && !parsed.subcommands.is_empty());
            let first_operand = parsed.operands.indices.first().map(|&index| &argv[index]);
            return if is_first_operand_code {
                self.scripts.extend(first_operand)
            } else {
                self.script_files.extend(first_operand)
            };
        };
        for option in &script_parse.options {
            let value_argument = option.value.as_ref().map(|value| &argv[value.indices.start]);
            match option.kind {
                // An interpreter's allowlisted script option takes a module name, as `python -m` does, so its value is
                // not added to `scripts`.
                OptionKind::Script if is_sed_or_awk || option.status != OptionStatus::Allowlisted => {
                    self.scripts.extend(value_argument)
                }
                OptionKind::ScriptFile => self.script_files.extend(value_argument),
                _ => {}
            }
        }
    }
}

impl CommandSpec {
    /// Returns true if `argument`, which must be a reference into `argv`, is executed as code.
    pub fn is_script(&self, argument: &Template) -> bool {
        CommandStructure::from_argv(&self.argv).scripts.iter().any(|script| std::ptr::eq(*script, argument))
    }

    /// Returns the agent that the command starts: as its program, behind a wrapper, or in an inline script.
    pub fn find_agent(&self) -> Option<&'static str> {
        let structure = CommandStructure::from_argv(&self.argv);
        let script_tokens =
            structure.scripts.iter().flat_map(|script| script.as_str().split([' ', '\n', ';', '(', '|']));
        let mut programs =
            structure.programs.iter().map(|argument| argument.as_str()).chain(script_tokens).map(get_file_name);
        programs.find_map(|program| AGENT_PROGRAMS.into_iter().find(|agent| *agent == program))
    }
}
