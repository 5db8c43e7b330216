//! The queue of requests for the worker.
//!
//! A record is a file with one line of JSON, followed by the payload of the hook event. A record is never rewritten:
//! the worker moves it to `jobs/` or deletes it.

use std::fs::{File, OpenOptions};
use std::io::{self, BufRead, BufReader, Read, Write};

use serde::{Deserialize, Serialize};
use thiserror::Error;

use super::directory::Store;
use super::layout::{self, INBOX, JobFile};
use super::stored_command::JobContext;
use crate::base::json;
use crate::engine::ids::JobId;
use crate::scheduler::request::Request;
use crate::sys::clock;

/// The first line of a record.
#[derive(Serialize, Deserialize)]
pub struct InboxRecord {
    pub request: Request,
    /// Present if `request` submits a job.
    #[serde(rename = "launch")]
    pub context: Option<JobContext>,
}

#[derive(Debug, Error)]
pub enum RecordError {
    #[error(transparent)]
    Io(#[from] io::Error),
    /// The first line is not valid JSON, because a crash interrupted the write. [`read_job`] also returns this error
    /// for a complete record that has no `context`.
    #[error("the record is truncated")]
    Truncated,
    /// The record is valid JSON with an unknown schema.
    #[error("the record was written by a newer version of hookrules")]
    UnknownFormat,
}

/// A record that has been written but is not yet visible to the worker.
pub struct UnpublishedRecord {
    name: String,
}

impl From<Request> for InboxRecord {
    fn from(request: Request) -> Self {
        Self { request, context: None }
    }
}

/// Writes `record` and `payload` under a name that the worker ignores until the record is published. `index` orders the
/// records of one process if the clock resolution is too low to do so.
pub fn write_record(
    store: &Store,
    index: usize,
    record: &InboxRecord,
    payload: &[u8],
) -> io::Result<UnpublishedRecord> {
    let name = format!("{:020}-{}-{index:04}", clock::get_unix_nanos(), std::process::id());
    let relative_path = format!("{INBOX}/.{name}");
    let mut file = store.create_file(&relative_path, OpenOptions::new().write(true))?;
    if let Err(error) = file.write_all(&json::to_json_line(record)).and_then(|()| file.write_all(payload)) {
        store.remove_file(&relative_path).ok();
        return Err(error);
    }
    Ok(UnpublishedRecord { name })
}

impl UnpublishedRecord {
    pub fn publish_record(self, store: &Store) -> io::Result<()> {
        store.rename_file(&format!("{INBOX}/.{}", self.name), &format!("{INBOX}/{}", self.name))
    }
}

/// Returns the names of the published records, oldest first.
pub fn list_records(store: &Store) -> Vec<String> {
    store.list_directory(INBOX).into_iter().filter(|name| !layout::is_unpublished(name)).collect()
}

fn open_record(store: &Store, relative_path: &str) -> Result<(InboxRecord, BufReader<File>), RecordError> {
    let mut reader = BufReader::new(File::open(store.get_path(relative_path)?)?);
    let mut line = Vec::new();
    reader.read_until(b'\n', &mut line)?;
    match serde_json::from_slice(&line) {
        Ok(record) => Ok((record, reader)),
        Err(error) if error.is_data() => Err(RecordError::UnknownFormat),
        Err(_) => Err(RecordError::Truncated),
    }
}

pub fn read_request(store: &Store, name: &str) -> Result<Request, RecordError> {
    Ok(open_record(store, &format!("{INBOX}/{name}"))?.0.request)
}

/// Takes the applied record `name` out of the inbox. If the record created a job, `job_id` is its ID and the record is
/// moved to `jobs/`. Otherwise the record is deleted.
pub fn dequeue_record(store: &Store, name: &str, job_id: Option<JobId>) -> io::Result<()> {
    let relative_path = format!("{INBOX}/{name}");
    match job_id {
        Some(id) => store.rename_file(&relative_path, &JobFile::Record.get_path(id)),
        None => store.remove_file(&relative_path),
    }
}

/// Returns the context and the payload of the job `id`.
pub fn read_job(store: &Store, id: JobId) -> Result<(JobContext, Vec<u8>), RecordError> {
    let (record, mut reader) = open_record(store, &JobFile::Record.get_path(id))?;
    let mut payload = Vec::new();
    reader.read_to_end(&mut payload)?;
    Ok((record.context.ok_or(RecordError::Truncated)?, payload))
}
