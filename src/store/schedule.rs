//! The state of the scheduler, as a log of changes that only the worker writes.
//!
//! Each line is one transaction, so a line that a crash truncated has no effect.

use std::collections::BTreeSet;
use std::fs::{File, OpenOptions};
use std::io::{self, Write};

use serde::{Deserialize, Serialize};

use super::directory::Store;
use super::layout::{INBOX, SCHEDULE};
use crate::base::json;
use crate::scheduler::{Delta, Scheduler};
use crate::sys::fs::default_if_not_found;
use crate::sys::private_files::sync_file;

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Transaction {
    changes: Delta,
    /// The names of the inbox records that this transaction applied. A record that a crash left in the inbox must not
    /// be applied twice.
    #[serde(rename = "applied")]
    applied_record_names: Vec<String>,
}

#[derive(Default)]
pub struct StoredSchedule {
    pub state: Delta,
    pub applied_record_names: BTreeSet<String>,
    pub truncated_line_count: usize,
    record_count: usize,
}

pub fn load_schedule(store: &Store) -> io::Result<StoredSchedule> {
    let mut stored = StoredSchedule::default();
    for line in default_if_not_found(store.read_file(SCHEDULE))?.split_inclusive(|&byte| byte == b'\n') {
        match serde_json::from_slice::<Transaction>(line).ok().filter(|_| line.ends_with(b"\n")) {
            Some(transaction) => {
                stored.record_count += transaction.changes.count_records() + transaction.applied_record_names.len();
                stored.state.merge_delta(transaction.changes);
                stored.applied_record_names.extend(transaction.applied_record_names);
            }
            None => stored.truncated_line_count += 1,
        }
    }
    Ok(stored)
}

pub struct ScheduleWriter {
    file: File,
    record_count: usize,
}

impl ScheduleWriter {
    pub fn open_log(store: &Store, stored: &StoredSchedule) -> io::Result<Self> {
        let mut file = store.create_file(SCHEDULE, OpenOptions::new().append(true))?;
        if stored.truncated_line_count > 0 {
            // Terminate the truncated line. `load_schedule` skipped that line even if it lacks only its newline, so
            // append `!` to prevent it from parsing later.
            file.write_all(b"!\n")?;
        }
        Ok(Self { file, record_count: stored.record_count + stored.truncated_line_count })
    }

    pub fn append_transaction(&mut self, changes: Delta, applied_record_names: Vec<String>) -> io::Result<()> {
        let record_count = changes.count_records() + applied_record_names.len();
        self.record_count += record_count;
        if record_count == 0 {
            Ok(())
        } else {
            self.file.write_all(&json::to_json_line(&Transaction { changes, applied_record_names }))
        }
    }

    pub fn sync_log(&self) -> io::Result<()> {
        sync_file(&self.file)
    }

    /// Returns the number of records that compaction would remove.
    pub fn count_obsolete_records(&self, scheduler: &Scheduler) -> usize {
        self.record_count.saturating_sub(scheduler.count_records())
    }

    /// Replaces the log with the state of `scheduler`. Every applied record must have been removed from the inbox.
    ///
    /// If this fails, the previous log remains in use. The caller must sync the state directory afterwards.
    pub fn compact_log(&mut self, store: &Store, scheduler: &Scheduler) -> io::Result<()> {
        store.sync_path(INBOX)?;
        let transaction =
            json::to_json_line(&Transaction { changes: scheduler.create_snapshot(), applied_record_names: Vec::new() });
        *self = Self {
            file: store.replace_file_with(SCHEDULE, &transaction, sync_file)?,
            record_count: scheduler.count_records(),
        };
        Ok(())
    }
}
