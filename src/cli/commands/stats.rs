//! The `stats` command, which charts journal records over time.

use anyhow::Result;

use super::log::JournalFilter;
use crate::cli::context::Context;
use crate::cli::render::Printer;
use crate::cli::render::summary::Summary;
use crate::engine::journal_record::{JournalRecord, Outcome};
use crate::store::journal::Journal;

#[derive(clap::Args)]
pub struct StatsArgs {
    #[command(flatten)]
    filter: JournalFilter,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

/// Returns true if `record` is the result of a rule for an event or a timer, not a later state change of a job.
fn is_firing(record: &JournalRecord) -> bool {
    use Outcome::*;
    !record.rule.is_empty()
        && (record.job.is_none() || matches!(record.outcome, Armed | Queued | Held | Limited | Dropped))
}

pub fn run_stats(args: &StatsArgs, context: &Context, out: &mut Printer) -> Result<()> {
    let mut summary = Summary::default();
    for record in Journal::read_files(context.require_store()?)?
        .iter_records()
        .filter(|record| args.filter.matches_record(record))
    {
        if is_firing(&record) {
            summary.event_times.push(record.timestamp.into());
        }
        summary.add_record(record);
    }
    Ok(if args.json { out.print_json(&summary.into_json("firing")) } else { summary.print_summary("firing", out) }?)
}
