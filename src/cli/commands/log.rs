//! The `log` command, which prints filtered journal records and the output of a job.

use std::io::{self, Write};
use std::time::Duration;

use anyhow::{Context as _, Result, ensure};
use jiff::tz::TimeZone;
use jiff::{Timestamp, civil};
use strum::VariantNames;

use crate::cli::context::Context;
use crate::cli::render::{BOLD, Printer};
use crate::engine::ids::JobId;
use crate::engine::journal_record::{JournalRecord, Outcome};
use crate::rules::units::parse_duration;
use crate::store::journal::{Journal, JournalFollower};
use crate::store::output;
use crate::sys::clock;

const DEFAULT_TERMINAL_RECORD_COUNT: usize = 50;

#[derive(clap::Args)]
pub struct LogArgs {
    #[command(flatten)]
    filter: JournalFilter,
    /// Only the job with this ID or ID prefix, and its output
    #[arg(long, value_name = "ID")]
    job: Option<String>,
    /// Only the last N records [default: 50 on a terminal, else all]
    #[arg(short = 'n', long, value_name = "N")]
    lines: Option<usize>,
    /// Print new records as they are written
    #[arg(short, long)]
    follow: bool,
    /// Print one JSON object per line
    #[arg(long)]
    json: bool,
}

#[derive(clap::Args)]
pub struct JournalFilter {
    /// Start of the time range: a duration before now (2h), a date or a time
    #[arg(long, value_name = "TIME", value_parser = parse_time)]
    since: Option<Timestamp>,
    /// End of the time range: a duration before now, a date or a time
    #[arg(long, value_name = "TIME", value_parser = parse_time)]
    until: Option<Timestamp>,
    /// Only this rule, set or set/rule
    #[arg(long, value_name = "NAME")]
    rule: Option<String>,
    /// Only the session with this ID or ID prefix
    #[arg(long, value_name = "ID")]
    session: Option<String>,
    /// Only these outcomes, such as skipped,failed
    #[arg(long, value_name = "OUTCOME", value_delimiter = ',', value_parser = parse_outcome)]
    outcome: Vec<Outcome>,
}

fn parse_time(text: &str) -> Result<Timestamp> {
    if let Ok(duration) = parse_duration(text) {
        return Ok((clock::get_current_time() - duration).to_timestamp());
    }
    let parse_local_time = || TimeZone::system().to_timestamp(text.parse::<civil::DateTime>().ok()?).ok();
    text.parse()
        .ok()
        .or_else(parse_local_time)
        .context("expected a duration such as 2h, or a time such as 2027-01-02T15:00")
}

/// Parses an outcome, and also accepts the name of the corresponding action, such as `skip` or `deny`.
fn parse_outcome(text: &str) -> Result<Outcome> {
    let text = text.to_lowercase().replace("deny", "denied");
    // The suffixes form the past tense: `warn` to `warned`, `skip` to `skipped` and `log` to `logged`.
    let outcome = ["", "ed", "ped", "ged"].iter().find_map(|suffix| format!("{text}{suffix}").parse().ok());
    outcome.with_context(|| format!("expected one of `{}`", Outcome::VARIANTS.join("`, `")))
}

impl JournalFilter {
    pub fn matches_record(&self, record: &JournalRecord) -> bool {
        self.since.is_none_or(|since| record.timestamp >= since)
            && self.until.is_none_or(|until| record.timestamp <= until)
            && self.rule.as_ref().is_none_or(|name| {
                [&record.rule, &record.set].contains(&name) || *name == record.format_qualified_name()
            })
            && self.session.as_ref().is_none_or(|prefix| record.session.starts_with(prefix))
            && (self.outcome.is_empty() || self.outcome.contains(&record.outcome))
    }
}

impl LogArgs {
    fn matches_record(&self, record: &JournalRecord) -> bool {
        let matches_job = |prefix: &String| record.job.is_some_and(|id| id.to_string().starts_with(prefix));
        self.filter.matches_record(record) && self.job.as_ref().is_none_or(matches_job)
    }

    fn print_record(&self, record: &JournalRecord, out: &mut Printer) -> io::Result<()> {
        if self.json { out.print_json(record) } else { out.print_record(record) }
    }
}

pub fn run_log(args: &LogArgs, context: &Context, out: &mut Printer) -> Result<()> {
    let store = context.require_store()?;
    // The error of an unwritable state directory cannot be in the journal, so synthesize a record for it.
    let store_error_record = store
        .check_writable()
        .err()
        .map(|error| JournalRecord::from_error(clock::get_current_time(), store.describe_error(&error)));
    let journal = match Journal::read_files(store) {
        Err(_) if store_error_record.is_some() => Journal::default(),
        result => result?,
    };
    let follower = if args.follow { Some(JournalFollower::open_at_end(store)?) } else { None };

    let is_terminal_text = out.is_terminal && !args.json;
    let matching_records =
        journal.iter_records().chain(store_error_record).filter(|record| args.matches_record(record));
    let records: Box<dyn Iterator<Item = JournalRecord>> =
        match args.lines.or(is_terminal_text.then_some(DEFAULT_TERMINAL_RECORD_COUNT)) {
            Some(count) => Box::new(matching_records.rev().take(count).collect::<Vec<_>>().into_iter().rev()),
            None => Box::new(matching_records),
        };
    let mut last_job_id: Option<JobId> = None;
    let mut has_printed = false;
    for record in records {
        args.print_record(&record, out)?;
        last_job_id = record.job.or(last_job_id);
        has_printed = true;
    }
    if is_terminal_text && !args.follow && !has_printed {
        out.print_line("No record matches. `hookrules stats` lists the rules that have records.")?;
    }
    if let Some(prefix) = &args.job {
        ensure!(last_job_id.is_some(), "the journal has no job `{prefix}`");
        if let Some(id) = last_job_id.filter(|_| !args.json) {
            out.print_text(&output::read_description(store, id))?;
            let text = output::read_output(store, id);
            out.print_styled(&[(BOLD, if text.is_empty() { "There is no output." } else { "Output:" })])?;
            out.print_text(&text)?;
        }
    }
    match follower {
        Some(follower) => follow_journal(follower, args, out),
        None => Ok(()),
    }
}

fn follow_journal(mut follower: JournalFollower, args: &LogArgs, out: &mut Printer) -> Result<()> {
    loop {
        out.flush()?;
        std::thread::sleep(Duration::from_millis(100));
        for record in follower.read_new_records()?.iter().filter(|record| args.matches_record(record)) {
            args.print_record(record, out)?;
        }
    }
}
