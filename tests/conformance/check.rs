//! Compares the arity that a program spec lists for each option with the arity measured in each implementation of the
//! program. A command's `path` is the name of its program followed by its subcommands, such as `git log`.

use hookrules::program_spec::Arity;

use crate::commands::{SpecifiedCommand, SpecifiedOption};
use crate::exceptions::{is_accepted_mismatch, is_unprobed_option, may_be_rejected};
use crate::implementations::list_implementations;
use crate::measure::{MeasurementsByImplementation, measure_commands};
use crate::probe::Measurement;
use crate::sandbox::Sandbox;

#[derive(Default)]
pub struct Report {
    pub command_count: usize,
    /// The number of allowlisted options whose arity was confirmed.
    pub allowlisted_option_count: usize,
    /// The number of options in `unsafe_options` whose arity was confirmed.
    pub unsafe_option_count: usize,
    /// The number of options that exceptions.rs exempts.
    pub exempt_option_count: usize,
    /// The number of pairs of an option and an implementation.
    pub measurement_count: usize,
    pub errors: Vec<String>,
}

pub fn check_commands(sandbox: &Sandbox, commands: &[SpecifiedCommand]) -> Report {
    let results = measure_commands(sandbox, commands);
    let mut report = Report::default();
    for command in commands {
        report.add_command(command, &results);
    }
    report
}

impl Report {
    fn add_command(&mut self, command: &SpecifiedCommand, results: &MeasurementsByImplementation) {
        let (path, options) = (&command.path, command.list_options());
        let implementations = list_implementations(path);
        if implementations.is_empty() {
            self.exempt_option_count += options.len();
            return;
        }
        if options.is_empty() {
            return;
        }
        let mut named_measurements = Vec::new();
        for implementation in &implementations {
            let name = implementation.command_line.join(" ");
            match &results[implementation] {
                Ok(measurements) => named_measurements.push((name, measurements)),
                Err(error) => return self.errors.push(format!("{path}: cannot probe `{name}`: {error}")),
            }
        }
        self.command_count += 1;
        for option in options {
            if is_unprobed_option(path, option.name) {
                self.exempt_option_count += 1;
                continue;
            }
            self.measurement_count += named_measurements.len();
            let accepting_implementations: Vec<_> = named_measurements
                .iter()
                .map(|(name, measurements)| (name.as_str(), measurements[option.name]))
                .filter(|(_, measurement)| *measurement != Measurement::Rejected)
                .collect();
            self.add_option(path, option, &accepting_implementations);
        }
    }

    /// `accepting_implementations` has the name and the measurement of each implementation that accepts `option`.
    fn add_option(&mut self, path: &str, option: SpecifiedOption, accepting_implementations: &[(&str, Measurement)]) {
        let SpecifiedOption { name, arity, is_allowlisted } = option;
        if accepting_implementations.is_empty() {
            if may_be_rejected(path, name) {
                self.exempt_option_count += 1;
            } else {
                self.errors.push(format!("{path}: no implementation accepts {name}"));
            }
            return;
        }
        let mismatches: Vec<_> =
            accepting_implementations.iter().filter(|(_, measurement)| !is_consistent(arity, *measurement)).collect();
        // If the implementations disagree, an option in `unsafe_options` is listed with the commonest arity, so it
        // only needs to match one implementation.
        if mismatches.is_empty() || !is_allowlisted && mismatches.len() < accepting_implementations.len() {
            *if is_allowlisted { &mut self.allowlisted_option_count } else { &mut self.unsafe_option_count } += 1;
            return;
        }
        if is_accepted_mismatch(path, name) {
            self.exempt_option_count += 1;
            return;
        }
        for (implementation, measurement) in mismatches {
            let field_name = if is_allowlisted { "options" } else { "unsafe_options" };
            self.errors.push(format!(
                "{path}: {name} has arity {arity:?} in {field_name}, but `{implementation}` gives {measurement:?}"
            ));
        }
    }
}

fn is_consistent(arity: Arity, measurement: Measurement) -> bool {
    matches!(
        (arity, measurement),
        (Arity::Zero | Arity::Optional, Measurement::Consumes(0) | Measurement::EndsParsing)
            | (Arity::One | Arity::Variadic, Measurement::Consumes(1))
            | (_, Measurement::RequiresAttachedValue)
            | (Arity::Two, Measurement::Consumes(2))
    )
}
