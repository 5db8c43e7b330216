//! The `trust` command, which shows the actions of a project's rules and trusts their current text.

use anyhow::{Context as _, Result, ensure};

use super::control;
use crate::base::paths;
use crate::base::text::format_count;
use crate::catalog::discover::RuleSource;
use crate::catalog::rule_file::{RuleFile, TrustState};
use crate::catalog::scan::{scan_related_files, scan_rule_files};
use crate::catalog::trust_store::{TextsByName, TrustStore};
use crate::cli::context::Context;
use crate::cli::render::diagnostics::DiagnosticPrinter;
use crate::cli::render::{BOLD, ERROR_STYLE, Printer, SUCCESS_STYLE, UNSTYLED, format_shell_command};
use crate::engine::ids::RuleId;
use crate::install::registration;
use crate::rules::events;
use crate::rules::model::Action;
use crate::rules::parsed::RuleScope;
use crate::scheduler::job::Job;
use crate::sys::clock;
use crate::sys::env::get_current_directory;
use crate::worker::snapshot;

#[derive(clap::Args)]
pub struct TrustArgs {
    /// Revoke trust in these rule sets, or in all sets, and cancel their jobs
    #[arg(long, value_name = "SET", num_args = 0..)]
    revoke: Option<Vec<String>>,
}

/// Returns false if a file was not trusted because it has an error.
pub fn run_trust(args: &TrustArgs, context: &Context, out: &mut Printer) -> Result<bool> {
    ensure!(context.uses_default_rules(), "rules that are named with --rules need no trust");
    let mut sources = context.find_rule_sources(&get_current_directory());
    sources.retain(|source| source.scope == RuleScope::Project);
    ensure!(!sources.is_empty(), "there is no rules/ or .hookrules/ directory here. User rules need no trust");
    match &args.revoke {
        Some(set_names) => revoke_trust(set_names, &sources, context, out).map(|()| true),
        None => trust_sources(&sources, context, out),
    }
}

/// Trusts the current text of each rule file in `sources`. A file with an error keeps its previously trusted text.
/// Returns false if any file has an error.
fn trust_sources(sources: &[RuleSource], context: &Context, out: &mut Printer) -> Result<bool> {
    let store = context.require_store()?;
    let mut all_succeeded = true;
    let mut events = Vec::new();
    for source in sources {
        let mut trust_store = TrustStore::load_for_source(store, source);
        let mut texts = TextsByName::new();
        for file in scan_related_files(store, source)?.0 {
            events.extend(file.get_parsed().iter_rules().flat_map(|rule| rule.iter_events()).cloned());
            let trusted_text = if file.get_trust_state() == TrustState::Missing {
                retain_deleted_guard(&file, &trust_store, out)?
            } else if let Some(error) = file.get_parsed().diagnostics.find_first_error() {
                all_succeeded = false;
                let display_path = context.format_display_path(&file.path);
                DiagnosticPrinter::new(display_path.clone(), &file.text).print_diagnostic(error, out)?;
                out.print_styled(&[
                    (ERROR_STYLE, "Not trusted: "),
                    (UNSTYLED, &format!("{display_path} has an error")),
                ])?;
                file.fallback
            } else {
                print_trusted_file(&file, context, out)?;
                Some(file.text)
            };
            if let Some(text) = trusted_text {
                texts.insert(paths::get_file_name(&file.path).into(), text);
            }
        }
        trust_store.set_trusted_texts(store, &source.get_identity(), texts).context("cannot update the trust store")?;
    }
    out.print_notes(registration::check_event_registrations(
        &registration::find_registrations(&get_current_directory(), &context.catalog),
        &events,
    ))?;
    Ok(all_succeeded)
}

/// Prints the commands, log files and `allow` conditions of `file`, and records the change in the journal. Prints only
/// one line if `file` is already trusted.
fn print_trusted_file(file: &RuleFile, context: &Context, out: &mut Printer) -> Result<()> {
    let path = context.format_display_path(&file.path);
    if file.get_trust_state() == TrustState::Active {
        return Ok(out.print_line(format!("{path} is already trusted."))?);
    }
    context.record_change(&format!("{} was trusted", file.path));
    out.print_styled(&[
        (SUCCESS_STYLE, "Trusted "),
        (BOLD, &path),
        (UNSTYLED, &format!(" ({})", format_count(file.get_parsed().rules.len(), "rule"))),
    ])?;
    if let Some(trusted_text) = &file.fallback {
        out.print_diff(trusted_text, &file.text, 2, "  ")?;
    }
    for rule in file.get_parsed().iter_rules() {
        let rule_heading = format!("  {} on {}", rule.name, events::join_event_names(&rule.on, ", "));
        if let Some(command) = rule.action.get_command() {
            let env_assignments =
                command.env.iter().map(|(name, value)| format!("{name}={} ", format_shell_command([value.as_str()])));
            let directory_suffix = command.dir.iter().map(|dir| format!("  (in {dir})")).collect::<String>();
            out.print_line(format!(
                "{rule_heading} runs: {}{}{directory_suffix}",
                env_assignments.collect::<String>(),
                format_shell_command(command.argv.iter().map(|argument| argument.as_str()))
            ))?;
        } else if let Action::Log { to: Some(log_path) } = &rule.action {
            out.print_line(format!("{rule_heading} appends to: {log_path}"))?;
        }
    }
    for rule in file.get_parsed().iter_rules().filter(|rule| rule.action == Action::Allow) {
        let condition_texts: Vec<String> =
            rule.checks.iter().map(|check| format!("{} {}", check.format_key(), check.condition)).collect();
        out.print_styled(&[
            (BOLD, &format!("  {} approves without asking: ", rule.name)),
            (UNSTYLED, &condition_texts.join("; ")),
        ])?;
    }
    Ok(())
}

/// If the deleted `file` still has active rules, prints a note and returns the text that is trusted in this checkout.
/// Deleting a file does not deactivate its guards (the rules that can deny an action); only `--revoke` does.
fn retain_deleted_guard(file: &RuleFile, trust_store: &TrustStore, out: &mut Printer) -> Result<Option<String>> {
    if file.build_active_set().is_none() {
        return Ok(None);
    }
    out.print_notes(file.describe_problem())?;
    Ok(trust_store.get_trusted_texts(&file.source.get_identity()).remove(paths::get_file_name(&file.path)))
}

/// Revokes the trust in the sets `set_names`, or in all sets if `set_names` is empty, and cancels their jobs.
fn revoke_trust(set_names: &[String], sources: &[RuleSource], context: &Context, out: &mut Printer) -> Result<()> {
    let store = context.require_store()?;
    let mut files = Vec::new();
    for source in sources {
        files.extend(scan_rule_files(store, source)?.into_iter().filter(|file| !file.is_non_rule_file()));
    }
    let matches_name = |file: &RuleFile, set_name: &str| {
        set_name == file.get_set_name() || paths::get_file_name(set_name) == paths::get_file_name(&file.path)
    };
    for set_name in set_names {
        let known_set_names: Vec<&str> = files.iter().map(RuleFile::get_set_name).collect();
        ensure!(
            files.iter().any(|file| matches_name(file, set_name)),
            "this project has no set `{set_name}`, only: {}",
            known_set_names.join(", ")
        );
    }
    let scheduler = snapshot::load_scheduler(store, clock::get_current_time())?;
    for file in files
        .iter()
        .filter(|file| set_names.is_empty() || set_names.iter().any(|set_name| matches_name(file, set_name)))
    {
        let display_path = context.format_display_path(&file.path);
        let mut trust_store = TrustStore::load_for_source(store, &file.source);
        let was_trusted = trust_store.revoke_file(paths::get_file_name(&file.path));
        trust_store.save_record(store).context("cannot update the trust store")?;
        if !was_trusted {
            out.print_line(format!("{display_path} was not trusted."))?;
            continue;
        }
        context.record_change(&format!("the trust in {} was revoked", file.path));
        let belongs_to_file =
            |job: &&Job| RuleId::new(&file.identity, &job.origin.rule) == job.ids.rule || job.rule_file == file.path;
        let cancelled_count =
            control::abort_jobs(store, scheduler.jobs.iter().filter(belongs_to_file).map(|job| job.id).collect())?;
        out.print_line(format!(
            "{display_path} is no longer trusted; {} cancelled.",
            format_count(cancelled_count, "job")
        ))?;
    }
    Ok(())
}
