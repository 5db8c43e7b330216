//! The tests that compare specs with the real programs.

use std::env;

use hookrules::program_spec::OptionKind::{Flag, OptionalText, Text, TextPair};
use hookrules::program_spec::{OptionGroup, ProgramSpec};
use hookrules::programs::iter_program_specs;
use regex::Regex;

use crate::check::check_commands;
use crate::commands::list_commands;
use crate::exceptions::is_unprobed_command;
use crate::implementations::list_implementations;
use crate::sandbox::{FILTER_VARIABLE, run_in_sandbox};

#[test]
#[ignore = "needs scripts/install-conformance-programs"]
fn arities_match_real_programs() {
    run_in_sandbox(|sandbox| {
        let filter = Regex::new(&env::var(FILTER_VARIABLE).unwrap_or_default()).unwrap();
        let mut commands = list_commands(iter_program_specs());
        commands.retain(|command| filter.is_match(&command.path));
        let report = check_commands(sandbox, &commands);
        eprintln!(
            "checked {} allowlisted and {} unsafe options of {} commands in {} measurements; \
             exceptions.rs exempts {} further options",
            report.allowlisted_option_count,
            report.unsafe_option_count,
            report.command_count,
            report.measurement_count,
            report.exempt_option_count,
        );
        assert!(report.errors.is_empty(), "{} errors:\n{}", report.errors.len(), report.errors.join("\n"));
        assert!(report.measurement_count > 0, "no option was measured");
    });
}

#[test]
fn each_command_is_probed_or_exempted() {
    let mut command_paths: Vec<_> =
        list_commands(iter_program_specs()).into_iter().map(|command| command.path).collect();
    command_paths.retain(|path| list_implementations(path).is_empty() && !is_unprobed_command(path));
    assert!(command_paths.is_empty(), "add these commands to implementations.rs or exceptions.rs: {command_paths:?}");
}

const fn define_spec(names: &'static [&'static str], options: &'static [OptionGroup]) -> ProgramSpec {
    ProgramSpec { names, options, ..ProgramSpec::DEFAULT }
}

/// Specs in which each option has an incorrect arity or does not exist. Together they use each measurement method.
static WRONG_SPECS: &[ProgramSpec] = &[
    define_spec(&["head"], &[OptionGroup::new(Flag, "-n --nonexistent"), OptionGroup::new(Text, "-q --version")]),
    // `--group-separator` is correct for GNU grep but not for ugrep, and only ugrep has `-g`.
    define_spec(&["grep"], &[OptionGroup::new(Text, "--group-separator --color"), OptionGroup::new(Flag, "-g")]),
    define_spec(&["find"], &[OptionGroup::new(Flag, "-name"), OptionGroup::new(Text, "-print -hidden")]),
    define_spec(&["jq"], &[OptionGroup::new(Text, "--arg"), OptionGroup::new(TextPair, "--indent")]),
    define_spec(&["read"], &[OptionGroup::new(Text, "-p")]),
    define_spec(&["git log"], &[OptionGroup::new(Text, "-U"), OptionGroup::new(OptionalText, "--author")]),
    define_spec(&["git branch"], &[OptionGroup::new(Flag, "--points-at"), OptionGroup::new(Text, "--color")]),
    define_spec(
        &["cargo build"],
        &[OptionGroup::new(Flag, "--bin --jobs"), OptionGroup::new(Text, "-r --nonexistent")],
    ),
    define_spec(&["npm"], &[OptionGroup::new(Flag, "-w --nonexistent"), OptionGroup::new(Text, "--silent")]),
    ProgramSpec { names: &["sort"], unsafe_options: &[OptionGroup::new(Flag, "-o")], ..ProgramSpec::DEFAULT },
];

#[test]
#[ignore = "needs scripts/install-conformance-programs"]
fn wrong_specs_are_reported() {
    run_in_sandbox(|sandbox| {
        let commands = list_commands(WRONG_SPECS);
        let errors = check_commands(sandbox, &commands).errors;
        for command in &commands {
            for option in command.list_options() {
                let (path, name) = (&command.path, option.name);
                let is_reported = errors.iter().any(|error| {
                    error.starts_with(&format!("{path}: {name} has arity "))
                        || name == "--nonexistent" && *error == format!("{path}: no implementation accepts {name}")
                });
                assert!(is_reported, "{path} {name} is not in {errors:#?}");
            }
        }
    });
}
