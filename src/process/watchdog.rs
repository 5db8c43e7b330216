//! A subprocess that kills a command's process group if the process that enforces the command's timeout dies.

use std::fs::File;
use std::io::{self, PipeWriter, Read};

use crate::base::json;
use crate::engine::journal_record::{JournalRecord, Outcome};
use crate::store::{Store, journal};
use crate::sys::clock::{self, Deadline};
use crate::sys::process_group::{Signal, signal_process_group};
use crate::sys::subprocess::{Subcommand, Subprocess};

/// Dropping this value stops the watchdog and leaves the process group running.
pub struct Watchdog {
    subprocess: Subprocess,
    /// The kernel closes this pipe when the current process dies, which triggers the watchdog.
    _stdin: PipeWriter,
}

impl Watchdog {
    /// If the watchdog kills the group `group_id`, it also appends `records` to the journal of `store`.
    pub fn spawn_for_group(group_id: i32, store: &Store, records: &[JournalRecord]) -> io::Result<Self> {
        let input = json::to_json_line(&if store.require_usable().is_ok() { records } else { &[] });
        let group_id = group_id.to_string();
        let arguments = [store.get_root().as_os_str(), group_id.as_ref()];
        let (subprocess, stdin) = Subprocess::spawn_with_input(Subcommand::Watchdog, &arguments, &input, None)?;
        Ok(Self { subprocess, _stdin: stdin })
    }
}

impl Drop for Watchdog {
    fn drop(&mut self) {
        self.subprocess.kill_and_reap();
    }
}

/// The main function of the subprocess. Reads journal records from `stdin` until end of file, which means that the
/// parent process has died. Then kills the process group `group_id` and writes the records.
pub fn run_watchdog(store: &Store, group_id: i32, mut stdin: File) -> io::Result<()> {
    let mut input = Vec::new();
    stdin.read_to_end(&mut input)?;
    signal_process_group(group_id, Signal::SIGKILL);

    let mut records: Vec<JournalRecord> = serde_json::from_slice(&input)?;
    for record in records.iter_mut().filter(|record| record.outcome == Outcome::Interrupted) {
        record.timestamp = clock::get_current_time().to_timestamp();
    }
    journal::write_records(store, &records, Deadline::NONE)
}
