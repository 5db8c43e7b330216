//! The `replay` command, which replays a trace (recorded events, one per line) or past sessions against the current
//! rules.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Cursor, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result, bail, ensure};
use serde_json::json;

use super::history::{History, SessionFilter};
use crate::base::text::format_count;
use crate::base::time::{Duration, Time};
use crate::catalog::rule_file::RuleFile;
use crate::cli::context::Context;
use crate::cli::render::Printer;
use crate::cli::render::summary::Summary;
use crate::hook::environment::LiveFileSystem;
use crate::process::shell_parser::parse_in_subprocess;
use crate::rules::set::RuleSet;
use crate::rules::units::parse_duration;
use crate::sim::CommandBehavior;
use crate::sim::simulator::Simulator;
use crate::sim::trace::TraceLine;
use crate::store::recording;
use crate::sys::env::get_current_directory;

/// The maximum payload size of 64 MiB, plus 1 MiB for the other fields of a trace line.
const MAX_LINE_BYTES: u64 = 65 << 20;

#[derive(clap::Args)]
pub struct ReplayArgs {
    /// A file with one event per line, or - for stdin [default: the trace from `hookrules record`]
    trace: Option<PathBuf>,
    /// Replay this project's session transcripts from the last DURATION [default: 30d]
    #[arg(long, conflicts_with = "trace", value_name = "DURATION", value_parser = parse_duration)]
    history: Option<Option<Duration>>,
    /// With --history, the sessions of every project
    #[arg(long, requires = "history")]
    all: bool,
    /// The simulated duration of each job
    #[arg(long, value_name = "DURATION", value_parser = parse_duration, default_value = "0s")]
    job_takes: Duration,
    /// The exit status of each command
    #[arg(long, value_name = "STATUS", default_value_t = 0)]
    job_exit: u8,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub fn run_replay(args: &ReplayArgs, context: &Context, out: &mut Printer) -> Result<()> {
    let files = load_rule_files(context)?;
    let mut simulator = Simulator::new(Time::MIN, parse_in_subprocess);
    simulator.behavior = CommandBehavior { duration: args.job_takes, exit_status: args.job_exit.into() };
    let mut summary = Summary::default();
    let sets: Vec<RuleSet> = files.iter().filter_map(RuleFile::build_on_disk_set).collect();
    let mut history = args.history.map(|period| {
        History::load_sessions(&SessionFilter::new(period.unwrap_or(Duration::from_days(30)), args.all), context)
    });
    if let Some(history) = &mut history {
        sets.iter().for_each(|set| set.iter_rules().for_each(|rule| summary.register_rule(set.get_name(), &rule.name)));
        history.replay_events(&files, context, &mut simulator, &mut summary);
    } else {
        replay_trace(open_trace(args, context)?, &sets, context, &mut simulator, &mut summary)?;
    }
    simulator.run_until_idle();
    summary.add_records(simulator.journal.drain(..));

    let retryable_count = simulator.count_retryable_jobs();
    if args.json {
        let mut json = summary.into_json("event");
        json["retryable"] = retryable_count.into();
        if let Some(history) = history {
            json["sessions"] = history.sessions.len().into();
            json["unread"] =
                history.unreadable_files.iter().map(|(file, reason)| json!({"file": file, "why": reason})).collect();
        }
        return Ok(out.print_json(&json)?);
    }
    if let Some(history) = &history {
        let project_suffix = if args.all { "" } else { " of this project (--all includes every project)" };
        out.print_line(format!("{} found{project_suffix}", format_count(history.sessions.len(), "session")))?;
    }
    summary.print_summary("event", out)?;
    if retryable_count > 0 {
        out.print_line("")?;
        out.print_line(format!("{} would be left for `hookrules retry`.", format_count(retryable_count, "job")))?;
    }
    let unreadable_files = history.iter().flat_map(|history| &history.unreadable_files);
    Ok(out.print_notes(
        unreadable_files.map(|(file, reason)| format!("cannot read {}: {reason}", context.format_display_path(file))),
    )?)
}

fn replay_trace(
    trace: impl Read,
    sets: &[RuleSet],
    context: &Context,
    simulator: &mut Simulator,
    summary: &mut Summary,
) -> Result<()> {
    let working_directory = get_current_directory();
    let mut trace = BufReader::new(trace);
    let mut line_bytes = Vec::new();
    for line_number in 1.. {
        line_bytes.clear();
        if trace.by_ref().take(MAX_LINE_BYTES).read_until(b'\n', &mut line_bytes)? == 0 {
            break;
        }
        let mut replay_line = || {
            ensure!((line_bytes.len() as u64) < MAX_LINE_BYTES, "the line is longer than the limit of 65 MiB");
            let text = str::from_utf8(&line_bytes)?.trim_start_matches('\u{feff}').trim();
            if !text.is_empty() {
                let line: TraceLine = serde_json::from_str(text)?;
                let event = line.decode_event(&context.catalog.home, &working_directory)?;
                summary.event_times.push(event.time);
                line.replay_event(event, simulator, sets, &LiveFileSystem);
            }
            Ok(())
        };
        replay_line().with_context(|| format!("line {line_number} of the trace"))?;
        summary.add_records(simulator.journal.drain(..));
    }
    Ok(())
}

/// Returns the rule files as they are on disk, trusted or not, because `replay` exists to test edits and runs no
/// command.
fn load_rule_files(context: &Context) -> Result<Vec<RuleFile>> {
    let mut files = context.scan_current_project()?.files;
    files.retain(|file| !file.is_non_rule_file());
    match files.iter().find_map(RuleFile::describe_first_error) {
        Some(error) => bail!("{error}"),
        None => Ok(files),
    }
}

fn open_trace(args: &ReplayArgs, context: &Context) -> Result<Box<dyn Read>> {
    Ok(match &args.trace {
        Some(path) if path == Path::new("-") => Box::new(io::stdin()),
        Some(path) => Box::new(File::open(path).with_context(|| format!("cannot read {}", path.display()))?),
        None => {
            let [older_file_bytes, newer_file_bytes] = recording::read_trace(context.require_store()?)?;
            ensure!(
                older_file_bytes.len() + newer_file_bytes.len() > 0,
                "nothing has been recorded: try `--history`, name a trace, or run `hookrules record`"
            );
            Box::new(Cursor::new(older_file_bytes).chain(Cursor::new(newer_file_bytes)))
        }
    })
}
