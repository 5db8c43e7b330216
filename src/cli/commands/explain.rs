//! The `explain` command, which dispatches an event as the hook does, but without side effects.

use std::io;

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use serde_json::json;

use crate::base::paths;
use crate::base::text::{format_count, truncate_text};
use crate::base::time::{Duration, Time};
use crate::catalog::rule_file::{RuleFile, TrustState};
use crate::cli::context::Context;
use crate::cli::event_source::{EventSource, get_rule_search_directory};
use crate::cli::render::{BOLD, DIM, Printer, SUCCESS_STYLE, UNSTYLED, WARNING_STYLE, format_shell_command};
use crate::engine::dispatch::{ResultScope, dispatch_event};
use crate::engine::effects::{AppendRequest, CommandCall, CommandResult, Effects, SchedulerRequest, SubmitResult};
use crate::engine::environment::RuleEnvironment;
use crate::engine::event::Event;
use crate::engine::journal_record::{JournalRecord, Outcome};
use crate::engine::response::{DispatchResult, PartialResponse, RuleResult};
use crate::host;
use crate::install::registration;
use crate::scheduler::Scheduler;
use crate::scheduler::request::Request;
use crate::shell::{AccessKind, Certainty, CommandOrigin};
use crate::store::Store;
use crate::store::rule_state::DiskRuleStateStore;
use crate::sys::clock::{self, Deadline};
use crate::worker::snapshot::{self, DiskSchedulerEnvironment};

#[derive(clap::Args)]
pub struct ExplainArgs {
    #[command(flatten)]
    source: EventSource,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

/// Applies scheduler requests to a copy of the scheduler, and has no other effect.
struct DryRunEffects<'a> {
    event: &'a Event,
    store: &'a Store,
    scheduler: Scheduler,
}

impl Effects for DryRunEffects<'_> {
    fn get_current_time(&self) -> Time {
        self.event.time
    }

    fn submit_requests(&mut self, event: &Event, scheduler_requests: Vec<SchedulerRequest>) -> SubmitResult {
        let environment = DiskSchedulerEnvironment::new_read_only(self.store, self.event.time);
        let mut submit_result = SubmitResult::default();
        for scheduler_request in scheduler_requests {
            let request = Request::from_scheduler_request(&scheduler_request, event, clock::generate_nonce());
            submit_result.admissions.push(self.scheduler.apply_and_get_admission(
                &scheduler_request,
                request,
                self.event.time,
                &environment,
            ));
        }
        submit_result
    }

    fn append_line(&mut self, _: &AppendRequest) -> io::Result<()> {
        Ok(())
    }

    fn run_command(&mut self, _: &CommandCall, _: &[Duration], _: &PartialResponse) -> Option<CommandResult> {
        None
    }

    fn run_delegates(&mut self, _: &[CommandCall], _: &[Duration], _: &PartialResponse) -> Vec<CommandResult> {
        Vec::new()
    }
}

pub fn run_explain(args: &ExplainArgs, context: &Context, out: &mut Printer) -> Result<()> {
    let store = &context.catalog.store;
    let (event, environment) = args.source.load_event(context)?;
    let project_directory = get_rule_search_directory(&event);
    let mut files = context.load_rule_files(&project_directory)?;
    files.retain(|file| !file.is_non_rule_file() || !file.get_parsed().rules.is_empty());
    let sets: Vec<_> =
        files.iter().filter_map(|file| file.build_on_disk_set().or_else(|| file.build_active_set())).collect();
    let mut effects = DryRunEffects {
        event: &event,
        store,
        scheduler: snapshot::load_scheduler(store, event.time).unwrap_or_default(),
    };
    let mut dispatch_result = dispatch_event(
        &event,
        &sets,
        &environment,
        &mut DiskRuleStateStore::new(store, Deadline::NONE),
        &mut effects,
        ResultScope::AllRules,
    );

    // Sort the results in the order of `sets`, because rules with the `delegate` action may have been evaluated first.
    dispatch_result.rule_results.sort_by_cached_key(|result| sets.iter().position(|set| set.get_name() == result.set));
    let mut notes = list_setup_notes(&event, &files, &project_directory, context);
    notes.extend(list_outcome_notes(&effects.scheduler.outbox.journal_records, &dispatch_result));
    let reply = host::render_reply(&event, &dispatch_result.build_reply());
    let fired_results: Vec<&RuleResult> =
        dispatch_result.rule_results.iter().filter(|result| result.has_fired).collect();
    let accessed_paths = group_accessed_paths(&event, &environment);
    if args.json {
        return Ok(out.print_json(&json!({
            "event": event.name.as_str(), "host": event.host, "session": event.session, "project": event.project.directory,
            "tool": event.tool.as_ref().map(|tool| json!({"names": tool.names, "known": tool.is_known, "files": event.get_files(), "touches": accessed_paths})),
            "fired": fired_results, "rules": dispatch_result.rule_results, "reply": reply, "notes": notes,
        }))?);
    }
    print_rule_results(&event, &dispatch_result.rule_results, &files, context, out)?;
    out.print_line("")?;
    for (access_kind, paths) in &accessed_paths {
        let display_paths: Vec<String> = paths.iter().take(20).map(|path| context.format_display_path(path)).collect();
        out.print_line(format!("The call {access_kind} {}", display_paths.join(", ")))?;
    }
    if fired_results.is_empty() {
        out.print_line("No rule fires.")?;
    } else {
        let names: Vec<_> =
            fired_results.iter().map(|result| format!("{}/{} ({})", result.set, result.rule, result.action)).collect();
        out.print_line(format!("Fires: {}", truncate_text(&names.join(", "), 300)))?;
    }
    // Print the notes before the reply, because they may explain why the hook would not return this reply.
    out.print_notes(notes)?;
    if let Some(reply) = reply {
        out.print_styled(&[(BOLD, "reply: "), (UNSTYLED, &reply.to_string())])?;
    }
    // Leak the rules: the process exits next, and freeing many rules takes a measurable time (docs/performance.md).
    std::mem::forget((files, sets));
    Ok(())
}

/// Returns the paths that the tool call of `event` accesses, keyed by the name of the rule condition that matches each
/// kind of access. A path with an unknown kind of access is listed under every kind.
fn group_accessed_paths(event: &Event, environment: &dyn RuleEnvironment) -> BTreeMap<String, BTreeSet<String>> {
    let commands = event.get_commands(environment).iter().filter(|command| command.origin != CommandOrigin::Arguments);
    let tool_accesses = event.list_tool_accesses();
    let accesses = commands.flat_map(|command| &command.accesses).chain(&tool_accesses);
    let mut paths_by_kind: BTreeMap<String, BTreeSet<String>> = BTreeMap::new();
    for access in accesses.filter(|access| access.target.certainty != Certainty::Unlikely) {
        for kind in [AccessKind::Read, AccessKind::Write, AccessKind::Delete] {
            if access.kind == kind || access.kind == AccessKind::Unknown {
                let path = paths::normalize_if_absolute(access.target.get_display_path());
                paths_by_kind.entry(kind.to_string()).or_default().insert(path);
            }
        }
    }
    paths_by_kind
}

/// Returns the configuration problems that would make the hook behave differently from this dry run.
fn list_setup_notes(event: &Event, files: &[RuleFile], project_directory: &str, context: &Context) -> Vec<String> {
    let mut notes: Vec<String> =
        files.iter().filter_map(|file| file.describe_first_error().or_else(|| file.describe_problem())).collect();
    if files.is_empty() {
        notes.push(format!("there are no rule files for {project_directory}. Run `hookrules init`"));
    }
    if context.uses_default_rules() {
        notes.extend(registration::check_event_registration(
            &registration::find_registrations(project_directory, &context.catalog),
            &event.name,
        ));
    }
    notes.extend(context.describe_misplaced_files(project_directory));
    if let Err(error) = context.require_store() {
        notes.push(error.to_string());
    }
    notes
}

/// Returns notes about the effects that no `RuleResult` shows: cancelled jobs, dropped results and deferred messages.
fn list_outcome_notes(scheduler_records: &[JournalRecord], dispatch_result: &DispatchResult) -> Vec<String> {
    let mut notes = Vec::new();
    for record in scheduler_records.iter().filter(|record| record.outcome == Outcome::Cancelled) {
        notes.push(format!(
            "a timer or a job of {} would be cancelled: {}",
            record.format_qualified_name(),
            record.reason
        ));
    }
    for record in dispatch_result.records.iter().filter(|record| record.outcome == Outcome::Dropped) {
        notes.push(format!("{}: {}", record.format_qualified_name(), record.reason));
    }
    for message in &dispatch_result.deferred {
        notes.push(format!(
            "{}: this `{}` waits for the next event that can deliver it",
            message.record.format_qualified_name(),
            message.kind
        ));
    }
    notes
}

fn print_rule_results(
    event: &Event,
    results: &[RuleResult],
    files: &[RuleFile],
    context: &Context,
    out: &mut Printer,
) -> io::Result<()> {
    let session = event.session.as_deref().unwrap_or("(none)");
    let origin_text = format!(
        " from {}, session {session}, project {}",
        event.host,
        context.format_display_path(&event.project.directory)
    );
    out.print_styled(&[(BOLD, event.name.as_str()), (UNSTYLED, &origin_text)])?;
    for set_results in results.chunk_by(|a, b| a.set == b.set) {
        let event_results: Vec<&RuleResult> = set_results.iter().filter(|result| !result.is_for_other_event).collect();
        if event_results.is_empty() {
            continue;
        }
        let non_live_file = files
            .iter()
            .find(|file| file.get_set_name() == set_results[0].set && file.get_trust_state() != TrustState::Active);
        let trust_suffix = non_live_file.map(|file| format!(" ({}: see the note below)", file.get_trust_state()));
        out.print_line("")?;
        out.print_styled(&[(BOLD, &set_results[0].set), (WARNING_STYLE, &trust_suffix.unwrap_or_default())])?;
        let name_width = event_results.iter().map(|result| result.rule.chars().count()).max().unwrap_or(0).min(40);
        for result in event_results {
            print_rule_result(result, name_width, out)?;
        }
    }
    let other_event_rule_names: Vec<String> = results
        .iter()
        .filter(|result| result.is_for_other_event)
        .map(|result| format!("{}/{}", result.set, result.rule))
        .collect();
    if !other_event_rule_names.is_empty() {
        let names = truncate_text(&other_event_rule_names.join(", "), 300);
        out.print_line("")?;
        out.print_styled(&[(
            DIM,
            &format!("{} on other events: {names}", format_count(other_event_rule_names.len(), "rule")),
        )])?;
    }
    Ok(())
}

fn print_rule_result(result: &RuleResult, name_width: usize, out: &mut Printer) -> io::Result<()> {
    let (style, status_text) = match (result.has_fired, result.stage) {
        (true, _) => (SUCCESS_STYLE, format!("FIRES {}", result.action)),
        (false, Some(stage)) => (UNSTYLED, format!("stops at {stage}")),
        (false, None) => (DIM, "not reached".into()),
    };
    let reason = if result.reason.is_empty() { String::new() } else { format!(": {}", result.reason) };
    out.print_styled(&[
        (UNSTYLED, &format!("  {:<name_width$}  ", result.rule)),
        (style, &status_text),
        (UNSTYLED, &reason),
    ])?;
    let Some(invocation) = result.invocation.as_ref().filter(|_| result.has_fired) else { return Ok(()) };
    out.print_styled(&[
        (DIM, "    command: "),
        (UNSTYLED, &format_shell_command(invocation.command.iter().map(String::as_str))),
    ])?;
    out.print_styled(&[(DIM, "    dir:     "), (UNSTYLED, &invocation.dir)])?;
    if let Some(due_at) = result.due_at {
        out.print_styled(&[(DIM, "    time:    "), (UNSTYLED, &out.format_time(due_at, "%F %T"))])?;
    }
    Ok(())
}
