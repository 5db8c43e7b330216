//! Connects an [`Installer`] to the command line, and prints its reports.

use std::io;

use anyhow::Result;

use super::context::Context;
use super::render::{Printer, SUCCESS_STYLE, UNSTYLED, WARNING_STYLE};
use crate::base::text::format_count;
use crate::catalog::rule_file::RuleFile;
use crate::host::get_adapter;
use crate::host::layout::InstallScope;
use crate::install::{Frontend, InstallReport, Installer};
use crate::sys::env::get_current_directory;

pub struct CliFrontend<'a> {
    context: &'a Context,
    out: &'a mut Printer,
}

/// Returns an installer for the project in the current directory, which prints to `out`.
pub fn create_installer<'a>(
    context: &'a Context,
    out: &'a mut Printer,
    is_dry_run: bool,
) -> Installer<'a, CliFrontend<'a>> {
    Installer {
        catalog: &context.catalog,
        project: get_current_directory(),
        is_dry_run,
        frontend: CliFrontend { context, out },
    }
}

impl Frontend for CliFrontend<'_> {
    fn show_report(&mut self, report: InstallReport) -> io::Result<()> {
        print_report(report, self.out)
    }

    fn load_rule_files(&self, project: &str) -> Result<Vec<RuleFile>> {
        self.context.load_rule_files(project)
    }

    fn record_change(&self, description: &str) {
        self.context.record_change(description);
    }
}

fn print_report(report: InstallReport, out: &mut Printer) -> io::Result<()> {
    match report {
        InstallReport::Note(note) => out.print_notes([note]),
        InstallReport::PlannedChange { file, new_text } => {
            out.print_line(format!("{} would change like this:", file.display_path))?;
            out.print_diff(file.text.as_deref().unwrap_or(""), new_text, 1, "")
        }
        InstallReport::Registered { host, scope, file, event_count, is_changed } => {
            let summary = format!(
                "for {} of {} in {}.",
                format_count(event_count, "event"),
                host.get_display_name(),
                file.display_path
            );
            if is_changed {
                out.print_styled(&[(SUCCESS_STYLE, "Registered "), (UNSTYLED, &summary)])?;
            } else {
                out.print_line(format!("Already registered {summary}"))?;
            }
            out.print_line(get_adapter(host).setup.get_layout().post_install_note)?;
            if scope == InstallScope::Team {
                out.print_line(
                    "Commit it with the project's rules. Each teammate installs hookrules, and runs `hookrules trust` once.",
                )?;
            }
            Ok(())
        }
        InstallReport::Unregistered { file } => out
            .print_styled(&[(SUCCESS_STYLE, "Removed "), (UNSTYLED, &format!("the hook from {}.", file.display_path))]),
        InstallReport::HookSkipped { file, description, reason } => out.print_styled(&[
            (WARNING_STYLE, "Skipped "),
            (UNSTYLED, &format!("in {}: {description}, because {reason}", file.display_path)),
        ]),
        InstallReport::NothingToImport { file } => {
            out.print_line(format!("There is nothing to import from {}.", file.display_path))
        }
        InstallReport::PlannedImport { hook_count } => {
            out.print_line(format!("hookrules would be registered instead of {}.", format_count(hook_count, "hook")))
        }
        InstallReport::Imported { scope, rules_file, hook_count } => {
            let (hook_count_text, path) = (format_count(hook_count, "hook"), &rules_file.display_path);
            let flag = if scope == InstallScope::Project { " --project" } else { "" };
            let summary = format!("{hook_count_text} into {path}. `hookrules uninstall{flag}` reverts the import.");
            out.print_styled(&[(SUCCESS_STYLE, "Imported "), (UNSTYLED, &summary)])?;
            if scope == InstallScope::Project {
                out.print_notes([format!("{path} contains your local hooks; consider adding it to .gitignore")])?;
            }
            Ok(())
        }
        InstallReport::HooksRestored { file, hook_count } => out.print_styled(&[
            (SUCCESS_STYLE, "Restored "),
            (UNSTYLED, &format!("{} in {}.", format_count(hook_count, "hook"), file.display_path)),
        ]),
    }
}
