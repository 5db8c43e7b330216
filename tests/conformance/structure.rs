//! Checks that the program specs have well-formed and unique names. These checks need no installed program.

use std::collections::HashSet;

use hookrules::program_spec::OptionKind::{Flag, Text};
use hookrules::program_spec::{OptionGroup, OptionSyntax, ProgramSpec};
use hookrules::programs::iter_program_specs;
use regex::regex;

use crate::commands::list_commands;

fn is_valid_option_name(name: &str, syntax: OptionSyntax) -> bool {
    match syntax {
        OptionSyntax::Getopt => regex!(r"^(-[[:graph:]&&[^-=]]|--[[:alnum:]][\w.-]*)$").is_match(name),
        OptionSyntax::Shell => regex!(r"^([-+][[:alnum:]]|--[[:alnum:]][\w-]*)$").is_match(name),
        OptionSyntax::Unclustered => regex!(r"^--?[[:alnum:]?][\w.-]*$").is_match(name),
        OptionSyntax::OperandsOnly => false,
    }
}

fn find_structural_errors(specs: impl IntoIterator<Item = &'static ProgramSpec>) -> Vec<String> {
    let mut errors = Vec::new();
    let mut command_paths = HashSet::new();
    let specs: Vec<_> = specs.into_iter().collect();
    if specs.iter().any(|spec| spec.names.is_empty()) {
        errors.push("a program spec has no name".to_string());
    }
    for command in list_commands(specs) {
        let (path, spec) = (&command.path, command.spec);
        if !command_paths.insert(path.clone()) {
            errors.push(format!("{path}: the command has more than one spec"));
        }
        if spec.subcommands.iter().any(|subcommand| subcommand.names.is_empty()) {
            errors.push(format!("{path}: a subcommand spec has no name"));
        }
        if spec.names.iter().any(|name| !regex!(r"^([^\s/-][^\s/]*|\(.+\))$").is_match(name)) {
            errors.push(format!("{path}: a name in {:?} is malformed", spec.names));
        }
        let mut option_names = HashSet::new();
        for option in command.list_options() {
            if !option_names.insert(option.name) {
                errors.push(format!("{path}: {} is listed more than once", option.name));
            }
            if !is_valid_option_name(option.name, spec.option_syntax) {
                errors.push(format!("{path}: {} is malformed for the spec's option_syntax", option.name));
            }
        }
    }
    errors
}

#[test]
fn specs_are_well_formed() {
    let errors = find_structural_errors(iter_program_specs());
    assert!(errors.is_empty(), "{}", errors.join("\n"));
}

#[test]
fn malformed_specs_are_reported() {
    static SPECS: &[ProgramSpec] = &[
        ProgramSpec {
            names: &["a", "b c"],
            subcommands: &[ProgramSpec { names: &["x", "x"], ..ProgramSpec::DEFAULT }],
            ..ProgramSpec::DEFAULT
        },
        ProgramSpec {
            names: &["d"],
            options: &[OptionGroup::new(Flag, "-v -long --name=value")],
            unsafe_options: &[OptionGroup::new(Text, "-v")],
            ..ProgramSpec::DEFAULT
        },
    ];
    let errors = find_structural_errors(SPECS);
    for expected in [
        "a: a name in [\"a\", \"b c\"] is malformed",
        "a x: the command has more than one spec",
        "d: -long is malformed for the spec's option_syntax",
        "d: --name=value is malformed for the spec's option_syntax",
        "d: -v is listed more than once",
    ] {
        assert!(errors.iter().any(|error| error == expected), "{expected:?} is not in {errors:#?}");
    }
}
