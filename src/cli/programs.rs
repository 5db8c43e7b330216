//! Checks that the programs in rule commands exist on this machine and are executable.

use std::collections::BTreeMap;
use std::path::Path;

use strum::Display;

use crate::base::paths;
use crate::catalog::rule_file::RuleFile;
use crate::rules::condition::{Check, Condition};
use crate::rules::model::{CommandSpec, Rule};
use crate::rules::parsed::{ParsedFile, RuleScope};
use crate::sys::env::get_current_directory;
use crate::sys::fs::{find_on_path, is_executable};

#[derive(Clone, Copy, PartialEq, Display)]
enum ProgramError {
    #[strum(to_string = "is not on PATH")]
    NotOnPath,
    #[strum(to_string = "is not executable")]
    NotExecutable,
    #[strum(to_string = "does not exist")]
    Missing,
}

/// Adds a warning to the diagnostics of `file` for each program or script that a rule's command cannot run.
pub fn check_programs(file: &mut ParsedFile, rule_file: &RuleFile, home: &str) {
    let mut checker = ProgramChecker::new(rule_file, home);
    for parsed_rule in &file.rules {
        let Some(command) = parsed_rule.rule.action.get_command() else { continue };
        for (argument, error) in checker.check_command(command) {
            let help = match argument {
                _ if error == ProgramError::NotExecutable => "run `chmod +x` on it",
                "cd" => "set `dir` instead",
                _ if argument.contains('=') => "set variables with `env.NAME`",
                _ if argument.contains(' ') && argument == command.argv[0].as_str() => {
                    "in a list, each argument is a separate string"
                }
                _ => "the rule fails until the program exists",
            };
            file.diagnostics
                .add_warning(parsed_rule.get_span(&parsed_rule.raw.command), format!("`{argument}` {error}"))
                .set_help(help);
        }
    }
}

/// Returns the rule name and an error message for each unusable program, among the `rules` that can match in the
/// current project.
pub fn find_program_errors<'r>(rules: &'r [Rule], file: &RuleFile, home: &str) -> Vec<(&'r str, String)> {
    let mut checker = ProgramChecker::new(file, home);
    // Skip a rule whose `exists` condition is false here, such as a rule that runs `npm test` in a Rust project.
    let can_match = |check: &Check| match &check.condition {
        Condition::Exists(required_paths) if !check.is_unless => {
            let base_directory = format!("{}{}", get_current_directory(), "/..".repeat(file.source.ancestor_depth));
            let exists = |path: &str| Path::new(&paths::make_absolute(path, &base_directory, home)).exists();
            required_paths.iter().any(|path| path.iter_placeholders().next().is_some() || exists(path.as_str()))
        }
        _ => true,
    };
    let mut errors = Vec::new();
    for rule in rules.iter().filter(|rule| rule.checks.iter().all(can_match)) {
        for (argument, error) in
            rule.action.get_command().map(|command| checker.check_command(command)).unwrap_or_default()
        {
            errors.push((rule.name.as_str(), format!("`{argument}` {error}")));
        }
    }
    errors
}

struct ProgramChecker<'a> {
    /// The directory of the rule file, which is the value of the `{{rules_dir}}` placeholder.
    rules_dir: &'a str,
    home: &'a str,
    scope: RuleScope,
    /// Caches whether each program name is on PATH, because many rules use the same program.
    path_lookup_cache: BTreeMap<String, bool>,
}

impl<'a> ProgramChecker<'a> {
    fn new(file: &'a RuleFile, home: &'a str) -> Self {
        Self {
            rules_dir: paths::get_parent_directory(&file.path),
            home,
            scope: file.source.scope,
            path_lookup_cache: BTreeMap::new(),
        }
    }

    /// Checks the program of `command`, and also its first argument if that argument is a path in `{{rules_dir}}`.
    /// Returns each unusable `argv` element with its error.
    fn check_command<'c>(&mut self, command: &'c CommandSpec) -> Vec<(&'c str, ProgramError)> {
        let mut errors = Vec::new();
        if let Some(program) = command.argv.first()
            && let Some(error) = self.check_program(program.as_str(), command)
        {
            errors.push((program.as_str(), error));
        }
        if let Some(script) = command.argv.get(1).filter(|argument| argument.as_str().starts_with("{{rules_dir}}/"))
            && self.expand_rules_dir(script.as_str()).is_some_and(|path| !Path::new(&path).exists())
        {
            errors.push((script.as_str(), ProgramError::Missing));
        }
        errors
    }

    /// Returns the reason why `program` cannot run. Returns `None` if `program` can run, or if its path cannot be
    /// determined without an event.
    fn check_program(&mut self, program: &str, command: &CommandSpec) -> Option<ProgramError> {
        let program = self.expand_rules_dir(program)?;
        if !program.contains('/') {
            let sets_path_variable = command.env.iter().any(|(name, _)| name == "PATH");
            let is_on_path = self
                .path_lookup_cache
                .entry(program.clone())
                .or_insert_with(|| find_on_path(&program).next().is_some());
            return (!*is_on_path && !sets_path_variable).then_some(ProgramError::NotOnPath);
        }
        let is_resolvable_without_event =
            program.starts_with(['/', '~']) || (self.scope == RuleScope::Project && command.dir.is_none());
        let path = paths::make_absolute(&program, paths::get_parent_directory(self.rules_dir), self.home);
        if !is_resolvable_without_event || is_executable(&path) {
            return None;
        }
        Some(if Path::new(&path).exists() { ProgramError::NotExecutable } else { ProgramError::Missing })
    }

    /// Expands `{{rules_dir}}` in `argument`. Returns `None` if `argument` has a placeholder that depends on the event.
    fn expand_rules_dir(&self, argument: &str) -> Option<String> {
        Some(argument.replacen("{{rules_dir}}", self.rules_dir, 1)).filter(|argument| !argument.contains("{{"))
    }
}
