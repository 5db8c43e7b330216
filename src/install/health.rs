//! Diagnoses the settings that prevent a host from running a registered hook.
//!
//! An entry is the JSON object in a host's settings that runs hookrules on one event.

use std::path::Path;

use super::settings::{Registration, Settings};
use crate::catalog::Catalog;
use crate::host::get_adapter;
use crate::host::layout::needs_quoting;
use crate::rules::host::Host;
use crate::sys::fs::is_executable;
use crate::sys::text_file::read_text;

/// One settings file of a host.
pub struct SettingsFile<'a> {
    pub host: Host,
    pub path: &'a str,
    /// The path in the form that the user would type.
    pub display_path: &'a str,
    pub user_directory: &'a str,
    /// The command that rewrites the entries of this file.
    pub install_command: &'a str,
}

impl SettingsFile<'_> {
    /// Returns a diagnostic for each problem in `settings` and its `entries`. Each diagnostic includes the fix.
    pub fn find_problems(&self, settings: &Settings, entries: &[Registration]) -> Vec<String> {
        let Self { host, display_path, install_command, .. } = *self;
        let setup = get_adapter(host).setup;
        let mut problems = Vec::new();
        if let Some(setting) = setup.find_disabling_setting(&settings.get_members()) {
            problems.push(format!("{display_path} has {setting}, so the hook does not run. Remove that setting"));
        }
        if entries.is_empty() {
            return problems;
        }
        if settings.has_comment() && !setup.get_layout().allows_comments {
            problems.push(format!(
                "{display_path} has a comment, so {} ignores the whole file. Remove the comment",
                host.get_display_name()
            ));
        }
        if let Some(problem) = entries.iter().find_map(check_entry) {
            problems.push(format!("{display_path} {problem}. Run {install_command}"));
        }
        let config_text =
            setup.get_layout().config_file.and_then(|name| read_text(&format!("{}/{name}", self.user_directory)).ok());
        let installed_entries: Vec<_> = entries.iter().map(|entry| entry.handler.as_installed_entry()).collect();
        problems.extend(
            setup
                .check_approvals(self.path, &installed_entries, &config_text.unwrap_or_default())
                .map(|problem| format!("{display_path}: {problem}")),
        );
        problems
    }
}

/// Returns a diagnostic if `program` is an absolute path that is missing or not executable.
pub fn check_program(program: &str) -> Option<String> {
    let problem = if Path::new(program).exists() { "is not executable" } else { "does not exist" };
    (program.starts_with('/') && !is_executable(program)).then(|| format!("calls {program}, which {problem}"))
}

/// Returns the first problem of `entry`, as a phrase that follows the path of the settings file in a diagnostic.
fn check_entry(entry: &Registration) -> Option<String> {
    let (program, event, handler) = (&entry.program, &entry.handler.event, &entry.handler.value);
    if let Some(problem) = check_program(program) {
        Some(problem)
    } else if handler["args"].is_array() && needs_quoting(program) {
        Some(format!("calls {program} with `args`, and hosts that ignore `args` cannot start a path that needs quotes"))
    } else if handler["async"] == true || handler["asyncRewake"] == true || !handler["if"].is_null() {
        Some(format!("sets `async`, `asyncRewake` or `if` on the {event} hook, so guards are not enforced"))
    } else if entry.handler.get_matcher().is_some() {
        Some(format!("has a matcher on {event}, so rules receive only some of those events"))
    } else {
        None
    }
}

/// Returns a diagnostic for each setting that disables the hook and is outside the files that hold the hook's entries:
/// in the host's configuration file, or in the settings that an administrator manages.
pub fn find_disabling_settings(host: Host, user_directory: &str, project: &str, catalog: &Catalog) -> Vec<String> {
    let setup = get_adapter(host).setup;
    let layout = setup.get_layout();
    let mut problems = Vec::new();
    if let Some(name) = layout.config_file {
        for path in [format!("{user_directory}/{name}"), format!("{project}/{}/{name}", layout.project_directory)] {
            let config = read_text(&path).ok().and_then(|text| toml::from_str(&text).ok());
            if let Some(setting) = config.and_then(|config| setup.find_disabling_setting(&config)) {
                problems.push(format!(
                    "{} has {setting}, so the hook does not run. Remove that setting",
                    catalog.format_display_path(&path)
                ));
            }
        }
    }
    for path in layout.managed_files {
        let settings = read_text(path).ok().and_then(|text| Settings::parse(&text).ok());
        if let Some(setting) =
            settings.and_then(|settings| setup.find_managed_disabling_setting(&settings.get_members()))
        {
            problems.push(format!("{path} has {setting}, so the hook does not run. Ask its administrator"));
        }
    }
    problems.dedup();
    problems
}
