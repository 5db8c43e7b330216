//! The `record` command, which starts and stops the recording of payloads to a file, the trace.

use anyhow::Result;

use crate::base::time::Duration;
use crate::cli::context::Context;
use crate::cli::render::Printer;
use crate::rules::units::parse_duration;
use crate::store::{layout, recording};
use crate::sys::clock;

#[derive(clap::Args)]
pub struct RecordArgs {
    /// The duration of the recording
    #[arg(value_parser = parse_duration, default_value = "1d")]
    duration: Duration,
    /// Stop, and keep the trace
    #[arg(long, conflicts_with = "duration")]
    stop: bool,
    /// Stop, and delete the trace
    #[arg(long, conflicts_with_all = ["duration", "stop"])]
    delete: bool,
}

pub fn run_record(args: &RecordArgs, context: &Context, out: &mut Printer) -> Result<()> {
    let store = context.require_store()?;
    let now = clock::get_current_time();
    let is_recording = recording::get_end_time(store, now).is_some();
    if args.delete {
        recording::delete_trace(store)?;
        return Ok(out.print_line("Deleted the trace.")?);
    }
    if args.stop {
        if is_recording {
            recording::set_end_time(store, now)?;
        }
        out.print_line("Recording is off.")?;
    } else {
        recording::set_end_time(store, now + args.duration)?;
        out.print_line(format!("Recording for {}, prompts and tool calls included, to:", args.duration))?;
        out.print_line(store.get_path(layout::TRACE)?.display())?;
    }
    let retention_period = recording::RETENTION_PERIOD;
    Ok(out.print_line(format!(
        "`hookrules replay` and `hookrules explain --last` read the trace. \
         The trace will be deleted {retention_period} after the recording ends."
    ))?)
}
