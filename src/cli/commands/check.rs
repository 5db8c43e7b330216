//! The `check` command, which reports all diagnostics of all rule files in one run.
//!
//! A registration is the configuration in a host's settings that makes the host run the hook on some events.

use std::collections::BTreeSet;

use anyhow::Result;
use serde_json::json;

use crate::base::text::format_count;
use crate::catalog::rule_file::{RuleFile, TrustState};
use crate::cli::context::{Context, RuleScan};
use crate::cli::programs;
use crate::cli::render::Printer;
use crate::cli::render::diagnostics::DiagnosticPrinter;
use crate::cli::values::build_host_parser;
use crate::host;
use crate::install::registration::{self, HostRegistration};
use crate::rules::condition::{Check, Condition};
use crate::rules::diagnostic::{Diagnostics, Severity};
use crate::rules::events::{EventName, ReplyKind};
use crate::rules::host::Host;
use crate::rules::lint;
use crate::rules::model::ActionKind;
use crate::rules::parsed::{ParsedFile, ParsedRule};
use crate::sys::env::get_current_directory;

#[derive(clap::Args)]
pub struct CheckArgs {
    /// Directories or files to check instead of the user and project rules
    pub paths: Vec<String>,
    /// Fail on a warning too
    #[arg(long)]
    strict: bool,
    /// Also report features that this host does not support
    #[arg(long, value_parser = build_host_parser(), ignore_case = true)]
    host: Option<Host>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

/// Returns false if there is an error, or a warning with `--strict`.
pub fn run_check(args: &CheckArgs, context: &Context, out: &mut Printer) -> Result<bool> {
    let RuleScan { mut files, notes } = context.scan_current_project()?;
    let mut checker = Checker::new(args.host, &files, context);
    let mut rule_count = 0;
    let mut error_count = 0;
    let mut warning_count = 0;
    let mut json_diagnostics = Vec::new();
    for file in &mut files {
        let mut parsed = checker.check_file(file);
        rule_count += parsed.rules.len();
        let diagnostic_printer = DiagnosticPrinter::new(context.format_display_path(&file.path), &file.text);
        for diagnostic in std::mem::take(&mut parsed.diagnostics).into_sorted() {
            error_count += usize::from(diagnostic.severity == Severity::Error);
            warning_count += usize::from(diagnostic.severity == Severity::Warning);
            if !args.json {
                diagnostic_printer.print_diagnostic(&diagnostic, out)?;
                continue;
            }
            let (line, column) = diagnostic_printer.get_line_and_column(diagnostic.span.start);
            let message = match diagnostic.help {
                Some(help) => format!("{}; {help}", diagnostic.message),
                None => diagnostic.message,
            };
            json_diagnostics.push(json!({
                "severity": diagnostic.severity, "file": diagnostic_printer.path, "line": line, "column": column, "message": message,
            }));
        }
    }
    if args.json {
        out.print_json(&json!({"diagnostics": json_diagnostics, "files": files.len(), "rules": rule_count}))?;
    } else {
        for note in notes.into_iter().chain(context.describe_misplaced_files(&get_current_directory())) {
            out.print_line(format!("note: {note}"))?;
        }
        if files.is_empty() {
            out.print_line("There are no rule files here. `hookrules init` lists the built-in rule sets.")?;
        } else {
            let totals_text = format!("{}, {}", format_count(files.len(), "file"), format_count(rule_count, "rule"));
            out.print_line(format!(
                "{totals_text}: {}, {}",
                format_count(error_count, "error"),
                format_count(warning_count, "warning")
            ))?;
        }
    }
    Ok(error_count == 0 && !(args.strict && warning_count > 0))
}

/// Runs the lints of the rule language, and the checks that depend on this machine and its hosts.
struct Checker<'a> {
    context: &'a Context,
    /// The value of `--host`.
    host: Option<Host>,
    /// `None` if the rule paths come from the command line, because no registered hook would run those rules.
    registrations: Option<Vec<HostRegistration>>,
    /// Warnings about insufficient hook timeouts. Each applies to all files together, and is reported at the first
    /// affected rule.
    timeout_warnings: Vec<(EventName, String)>,
    reported_registration_notes: BTreeSet<String>,
}

impl<'a> Checker<'a> {
    fn new(host: Option<Host>, files: &[RuleFile], context: &'a Context) -> Self {
        let registrations = context
            .uses_default_rules()
            .then(|| registration::find_registrations(&get_current_directory(), &context.catalog));
        let known_registrations = registrations.as_deref().unwrap_or_default();
        let mut hosts: BTreeSet<Host> =
            known_registrations.iter().map(|registration| registration.host).chain(host).collect();
        if hosts.is_empty() {
            hosts.insert(Host::Claude);
        }
        let mut timeout_warnings = Vec::new();
        for event in EventName::iter_known() {
            let timeouts = registration::list_run_timeouts(files, &event);
            for &host in &hosts {
                timeout_warnings.extend(
                    registration::check_timeout_budget(host, known_registrations, &event, &timeouts)
                        .map(|warning| (event.clone(), warning)),
                );
            }
        }
        Self { context, host, registrations, timeout_warnings, reported_registration_notes: BTreeSet::new() }
    }

    /// Takes the parsed form out of `file`, and returns it with the diagnostics of all checks added.
    fn check_file(&mut self, file: &mut RuleFile) -> ParsedFile {
        let trust_problem = file.describe_problem().filter(|_| file.get_trust_state() != TrustState::Invalid);
        let mut parsed = file.take_parsed();
        lint::report_warnings(&mut parsed, host::list_event_fields);
        programs::check_programs(&mut parsed, file, &self.context.catalog.home);
        let mut checked_events = Vec::new();
        for rule in &parsed.rules {
            self.check_timeouts(rule, &mut parsed.diagnostics);
            self.check_registration(rule, &mut checked_events, &mut parsed.diagnostics);
            if let Some(host) = self.host {
                check_host_support(host, rule, &mut parsed.diagnostics);
            }
        }
        if let (Some(problem), Some(first_rule)) = (trust_problem, parsed.rules.first()) {
            parsed.diagnostics.add_diagnostic(
                Severity::Note,
                &first_rule.header_span,
                problem.replace(&file.path, "this file"),
            );
        }
        parsed
    }

    /// If `parsed_rule` is a `run` or `delegate` rule, moves the `timeout_warnings` of its events to `diagnostics`.
    fn check_timeouts(&mut self, parsed_rule: &ParsedRule, diagnostics: &mut Diagnostics) {
        if matches!(parsed_rule.rule.action.get_kind(), ActionKind::Run | ActionKind::Delegate) {
            for (_, warning) in self.timeout_warnings.extract_if(.., |(event, _)| parsed_rule.rule.on.contains(event)) {
                diagnostics.add_warning(parsed_rule.get_span(&parsed_rule.raw.on), warning);
            }
        }
    }

    /// Adds a note for each registration problem of the events of `parsed_rule`, unless that note was already reported.
    /// Skips the events in `checked_events`, and appends the other events to that list.
    fn check_registration(
        &mut self,
        parsed_rule: &ParsedRule,
        checked_events: &mut Vec<EventName>,
        diagnostics: &mut Diagnostics,
    ) {
        let Some(registrations) = &self.registrations else { return };
        for event in parsed_rule.rule.iter_events() {
            if checked_events.contains(event) {
                continue;
            }
            checked_events.push(event.clone());
            for note in registration::check_event_registration(registrations, event) {
                if self.reported_registration_notes.insert(note.clone()) {
                    diagnostics.add_diagnostic(Severity::Note, parsed_rule.get_span(&parsed_rule.raw.on), note);
                }
            }
        }
    }
}

/// Adds a diagnostic for each event, reply or condition of `parsed_rule` that `host` does not fully support. Skips a
/// rule whose `host` condition excludes `host`.
fn check_host_support(host: Host, parsed_rule: &ParsedRule, diagnostics: &mut Diagnostics) {
    let matches_host = |check: &Check| match &check.condition {
        Condition::Host(hosts) => hosts.contains(&host) != check.is_unless,
        _ => true,
    };
    if !parsed_rule.rule.checks.iter().all(matches_host) {
        return;
    }
    let host_name = host.get_display_name();
    let on_span = parsed_rule.get_span(&parsed_rule.raw.on);
    let sends_any_event =
        parsed_rule.rule.on.iter().any(|event| registration::find_registrable_support(host, event).is_some());
    for event in parsed_rule.rule.on.iter().filter(|event| event.is_known()) {
        let Some(support) = registration::find_registrable_support(host, event) else {
            diagnostics.add_diagnostic(
                if sends_any_event { Severity::Note } else { Severity::Warning },
                on_span,
                format!("{host_name} does not send {event}"),
            );
            continue;
        };
        if let Some(caveat) = support.caveat {
            diagnostics.add_diagnostic(Severity::Note, on_span, caveat);
        }
        for (kind, span) in parsed_rule
            .list_replies()
            .into_iter()
            .filter(|(kind, _)| *kind != ReplyKind::Warn && !support.supported_replies.contains(kind))
        {
            let message = match kind {
                ReplyKind::Ask => format!("{host_name} cannot ask from a hook, so this `ask` becomes a deny"),
                _ => format!("{host_name} ignores `{kind}` on {event}"),
            };
            diagnostics.add_warning(span, message);
        }
    }
    for (check, span) in parsed_rule.iter_checks() {
        if let Some(caveat) = host::get_adapter(host).payloads.get_caveat(check.condition.get_name()) {
            diagnostics.add_diagnostic(Severity::Note, span, caveat);
        }
    }
}
