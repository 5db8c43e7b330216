//! The `fire` command, which dispatches an event manually and runs its jobs in the worker (the background job
//! process), as the hook does.

use std::collections::BTreeMap;
use std::io;
use std::time::Duration;

use anyhow::{Result, ensure};

use crate::cli::context::Context;
use crate::cli::event_source::{EventSource, get_rule_search_directory};
use crate::cli::render::{BOLD, Printer};
use crate::engine::dispatch::{ResultScope, dispatch_event};
use crate::engine::ids::JobId;
use crate::engine::journal_record::Outcome;
use crate::engine::response::DispatchResult;
use crate::hook::effects::{Caller, LiveEffects};
use crate::store::journal::JournalFollower;
use crate::store::rule_state::DiskRuleStateStore;
use crate::store::{Store, output};
use crate::sys::clock::Deadline;
use crate::worker::client::is_worker_running;

#[derive(clap::Args)]
pub struct FireArgs {
    #[command(flatten)]
    source: EventSource,
}

/// Returns false if a rule file has a problem, or if a command or a job failed or was dropped.
pub fn run_fire(args: &FireArgs, context: &Context, out: &mut Printer) -> Result<bool> {
    let store = context.require_store()?;
    let (event, environment) = args.source.load_event(context)?;
    let mut files = context.load_rule_files(&get_rule_search_directory(&event))?;
    files.retain(|file| !file.is_non_rule_file());
    let problems: Vec<String> = files.iter().filter_map(|file| file.describe_problem()).collect();
    out.print_notes(&problems)?;
    let sets: Vec<_> = files.iter().filter_map(|file| file.build_active_set()).collect();

    let mut follower = JournalFollower::open_at_end(store)?;
    let mut effects = LiveEffects::new(&event, &environment, store, Caller::Cli);
    let mut dispatch_result = dispatch_event(
        &event,
        &sets,
        &environment,
        &mut DiskRuleStateStore::new(store, Deadline::NONE),
        &mut effects,
        ResultScope::MatchedRules,
    );
    // The records are printed below, so no session needs a notice about them.
    for record in &mut dispatch_result.records {
        record.is_notice = false;
    }
    effects.write_journal_records(&dispatch_result.records).ok();
    print_dispatch_result(&dispatch_result, out)?;

    let has_outcome = |outcome| dispatch_result.records.iter().any(|record| record.outcome == outcome);
    // If a job was dropped and no worker is running, no job will complete, so do not wait.
    let were_jobs_lost = has_outcome(Outcome::Dropped) && !is_worker_running(store);
    let have_jobs_succeeded = !were_jobs_lost && wait_for_jobs(&effects.jobs, &mut follower, store, out)?;
    Ok(have_jobs_succeeded
        && !has_outcome(Outcome::Failed)
        && !has_outcome(Outcome::Dropped)
        && !has_outcome(Outcome::Error)
        && problems.is_empty())
}

fn print_dispatch_result(dispatch_result: &DispatchResult, out: &mut Printer) -> io::Result<()> {
    for record in &dispatch_result.records {
        out.print_record(record)?;
    }
    for message in dispatch_result
        .messages
        .iter()
        .chain(&dispatch_result.deferred)
        .filter(|message| message.text != message.record.reason)
    {
        out.print_styled(&[(BOLD, &format!("{}:", message.kind))])?;
        out.print_text(&message.text)?;
    }
    for text in &dispatch_result.silent_outputs {
        out.print_text(text)?;
    }
    if dispatch_result.rule_results.is_empty() {
        out.print_line("No rule fires. `hookrules explain` on the same event shows the reason.")?;
    }
    Ok(())
}

/// Prints the journal records of `job_ids` as they are written, and the output after each run. Returns false unless
/// the last outcome of every job is `Succeeded`, `Skipped` or `Held`.
fn wait_for_jobs(job_ids: &[JobId], follower: &mut JournalFollower, store: &Store, out: &mut Printer) -> Result<bool> {
    use Outcome::*;
    let mut latest_outcomes: BTreeMap<JobId, Outcome> = job_ids.iter().map(|&id| (id, Queued)).collect();
    let mut printed_output_by_job: BTreeMap<JobId, String> = BTreeMap::new();
    while latest_outcomes.values().any(|outcome| matches!(outcome, Armed | Queued | Started)) {
        io::Write::flush(out)?;
        std::thread::sleep(Duration::from_millis(5));
        // Check the worker before reading the journal, so that its final records are read before its exit is reported.
        let has_worker = is_worker_running(store);
        let records = follower.read_new_records()?;
        ensure!(has_worker || !records.is_empty(), "the worker has stopped: see `hookrules status`");
        for record in records {
            let Some(id) = record.job.filter(|id| job_ids.contains(id)) else { continue };
            latest_outcomes.insert(id, record.outcome);
            if matches!(record.outcome, Succeeded | Failed | Retrying | Cancelled) {
                let text = output::read_output(store, id);
                out.print_text(
                    text.strip_prefix(printed_output_by_job.get(&id).map_or("", String::as_str))
                        .unwrap_or(&text)
                        .trim_end(),
                )?;
                printed_output_by_job.insert(id, text);
            }
            let is_routine = record.outcome == Armed || (record.outcome == Queued && record.reason.is_empty());
            if !is_routine {
                out.print_record(&record)?;
            }
        }
    }
    Ok(latest_outcomes.values().all(|outcome| matches!(outcome, Succeeded | Skipped | Held)))
}
