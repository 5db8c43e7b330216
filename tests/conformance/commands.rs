//! Flattens the tree of specs into a list of commands.

use hookrules::program_spec::{Arity, Forwarding, OptionGroup, ProgramSpec};

/// A program, a subcommand or a list of forwarded arguments, with its spec.
pub struct SpecifiedCommand {
    /// The command path: the program and its subcommands, separated by spaces, as in `git stash list`. For forwarded
    /// arguments it is the name of their spec.
    pub path: String,
    pub spec: &'static ProgramSpec,
}

/// One option of a spec.
#[derive(Clone, Copy, PartialEq)]
pub struct SpecifiedOption {
    pub name: &'static str,
    pub arity: Arity,
    pub is_allowlisted: bool,
}

impl SpecifiedCommand {
    pub fn list_options(&self) -> Vec<SpecifiedOption> {
        let iter_options = |groups: &'static [OptionGroup], is_allowlisted| {
            groups.iter().flat_map(move |group| {
                let arity = group.kind.get_arity();
                group.iter_names().map(move |name| SpecifiedOption { name, arity, is_allowlisted })
            })
        };
        iter_options(self.spec.options, true).chain(iter_options(self.spec.unsafe_options, false)).collect()
    }
}

/// Returns one command for each name of each spec in `specs`, and of their subcommands and forwarded arguments.
pub fn list_commands(specs: impl IntoIterator<Item = &'static ProgramSpec>) -> Vec<SpecifiedCommand> {
    let mut commands = Vec::new();
    for spec in specs {
        for name in spec.names {
            append_commands(name.to_string(), spec, &mut commands);
        }
    }
    commands
}

fn append_commands(path: String, spec: &'static ProgramSpec, commands: &mut Vec<SpecifiedCommand>) {
    commands.push(SpecifiedCommand { path: path.clone(), spec });
    for subcommand in spec.subcommands {
        for name in subcommand.names {
            append_commands(format!("{path} {name}"), subcommand, commands);
        }
    }
    if let Forwarding::AfterSeparator(forwarded_spec) | Forwarding::AfterFirstOperand(forwarded_spec) = spec.forwarding
        && let Some(name) = forwarded_spec.names.first()
    {
        let command = SpecifiedCommand { path: name.to_string(), spec: forwarded_spec };
        // Several commands forward to the same spec, which is appended only once.
        if !commands.iter().any(|other| other.path == command.path && other.list_options() == command.list_options()) {
            append_commands(command.path, forwarded_spec, commands);
        }
    }
}

/// Returns the part of the command path `path` after `prefix`, if `prefix` ends at a word boundary.
pub fn strip_path_prefix<'a>(path: &'a str, prefix: &str) -> Option<&'a str> {
    let suffix = path.strip_prefix(prefix)?;
    if suffix.is_empty() { Some(suffix) } else { suffix.strip_prefix(' ') }
}
