//! The trace that `record` writes, and the record of the last event that `status` shows.

use std::fs::OpenOptions;
use std::io::{self, Write};

use serde::{Deserialize, Serialize};

use super::directory::Store;
use super::layout::{LAST_EVENT, OLDER_TRACE, RECORDING, TRACE};
use super::rotating::RotatingFile;
use crate::base::json;
use crate::base::text::truncate_text;
use crate::base::time::{Duration, Time};
use crate::engine::event::Event;

pub const RETENTION_PERIOD: Duration = Duration::from_days(7);
const TRACES: RotatingFile = RotatingFile { name: TRACE, older_name: OLDER_TRACE, max_bytes: 64 << 20 };

/// Returns the end time of the recording, if one is active. Deletes the trace if the recording ended more than
/// `RETENTION_PERIOD` ago.
pub fn get_end_time(store: &Store, now: Time) -> Option<Time> {
    let end_time: Time = serde_json::from_slice(&store.read_file(RECORDING).ok()?).ok()?;
    if now - end_time > RETENTION_PERIOD {
        delete_trace(store).ok();
    }
    (now < end_time).then_some(end_time)
}

pub fn set_end_time(store: &Store, end_time: Time) -> io::Result<()> {
    store.replace_file(RECORDING, &json::to_json_line(&end_time))
}

pub fn delete_trace(store: &Store) -> io::Result<()> {
    store.remove_file(TRACE)?;
    store.remove_file(OLDER_TRACE)?;
    store.remove_file(RECORDING)
}

pub fn append_line(store: &Store, line: &[u8]) -> io::Result<()> {
    TRACES.append_bytes(store, line)
}

/// Returns the content of both trace files, the older first.
pub fn read_trace(store: &Store) -> io::Result<[Vec<u8>; 2]> {
    TRACES.read_files(store)
}

#[derive(Serialize, Deserialize)]
pub struct LastEvent {
    pub at: Time,
    pub event: String,
    pub host: String,
}

pub fn write_last_event(store: &Store, event: &Event) -> io::Result<()> {
    let last_event =
        LastEvent { at: event.time, event: truncate_text(event.name.as_str(), 64), host: event.host.to_string() };
    // This overwrites the previous content without truncating the file. The reader ignores trailing bytes.
    store.create_file(LAST_EVENT, OpenOptions::new().write(true))?.write_all(&json::to_json_line(&last_event))
}

pub fn read_last_event(store: &Store) -> Option<LastEvent> {
    serde_json::Deserializer::from_slice(&store.read_file(LAST_EVENT).ok()?).into_iter().next()?.ok()
}
