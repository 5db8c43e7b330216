//! The specs of the known programs, in one file for each family. docs/architecture.md says how to add a spec.
//!
//! In these files, `allow` is the rule action that approves a shell command, and a guard is a `deny` or `ask` rule. An
//! option is allowlisted if it is in the `options` of a spec. If a validator function returns false for a value or for
//! the operands, `allow` does not cover the command. An option that is "absent" is deliberately not listed.

mod builtins;
mod files;
mod git;
mod github;
mod go;
mod interpreters;
mod javascript;
mod network;
mod python;
mod remote;
mod rust;
mod search;
mod shells;
mod system;
mod tasks;
mod text;
mod validators;
mod wrappers;

use super::program_spec::ProgramSpec;

/// The most frequently used families come first, because a lookup is a linear search.
static FAMILIES: &[&[ProgramSpec]] = &[
    git::SPECS,
    text::SPECS,
    search::SPECS,
    builtins::SPECS,
    files::SPECS,
    system::SPECS,
    github::SPECS,
    rust::SPECS,
    go::SPECS,
    javascript::SPECS,
    python::SPECS,
    tasks::SPECS,
    wrappers::SPECS,
    shells::SPECS,
    remote::SPECS,
    network::SPECS,
    interpreters::SPECS,
];

pub fn iter_program_specs() -> impl Iterator<Item = &'static ProgramSpec> {
    FAMILIES.iter().copied().flatten()
}

/// Returns the spec of the program with the file name `name`.
pub fn find_program_spec(name: &str) -> Option<&'static ProgramSpec> {
    iter_program_specs().find(|spec| spec.names.contains(&name))
}
