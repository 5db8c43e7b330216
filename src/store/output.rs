//! Stores the output of jobs. The first `HEAD_BYTES` are written immediately, and of the remainder only the last
//! `TAIL_BYTES` are stored.

use std::collections::VecDeque;
use std::fs::{self, File, OpenOptions};
use std::io::Write;

use super::directory::Store;
use super::layout::OUTPUT;
use crate::engine::ids::JobId;

const HEAD_BYTES: u64 = 256 << 10;
const TAIL_BYTES: usize = 256 << 10;

fn get_log_path(job_id: JobId) -> String {
    format!("{OUTPUT}/{job_id}.log")
}

pub fn read_output(store: &Store, job_id: JobId) -> String {
    String::from_utf8_lossy(&store.read_file(&get_log_path(job_id)).unwrap_or_default()).into()
}

/// The last bytes of a stream.
pub struct TailBuffer {
    bytes: VecDeque<u8>,
    max_bytes: usize,
    pub dropped_byte_count: u64,
}

impl TailBuffer {
    pub fn new(max_bytes: usize) -> Self {
        Self { bytes: VecDeque::new(), max_bytes, dropped_byte_count: 0 }
    }

    pub fn push_bytes(&mut self, bytes: &[u8]) {
        self.bytes.extend(bytes);
        let excess_byte_count = self.bytes.len().saturating_sub(self.max_bytes);
        self.bytes.drain(..excess_byte_count);
        self.dropped_byte_count += excess_byte_count as u64;
    }

    pub fn decode_text(&mut self) -> String {
        String::from_utf8_lossy(self.bytes.make_contiguous()).into()
    }
}

pub struct JobOutput<'a> {
    store: &'a Store,
    job_id: JobId,
    file: Option<File>,
    written_byte_count: u64,
    tail: TailBuffer,
}

impl<'a> JobOutput<'a> {
    /// Deletes the output of the job's previous run. If `is_continuation` is true and that output is shorter than
    /// `HEAD_BYTES`, appends to it instead. A continuation is a further run for the transcript rows that exceeded the
    /// size limit of the previous run.
    pub fn new(store: &'a Store, job_id: JobId, is_continuation: bool) -> Self {
        let previous_size =
            store.get_path(&get_log_path(job_id)).and_then(fs::metadata).map_or(0, |metadata| metadata.len());
        let written_byte_count = if is_continuation && previous_size < HEAD_BYTES { previous_size } else { 0 };
        if written_byte_count < previous_size {
            store.remove_file(&get_log_path(job_id)).ok();
        }
        Self { store, job_id, file: None, written_byte_count, tail: TailBuffer::new(TAIL_BYTES) }
    }

    pub fn push_bytes(&mut self, bytes: &[u8]) {
        let remaining_head_bytes = HEAD_BYTES.saturating_sub(self.written_byte_count) as usize;
        let (head, remainder) = bytes.split_at(remaining_head_bytes.min(bytes.len()));
        self.write_bytes(head);
        self.tail.push_bytes(remainder);
    }

    /// Writes the buffered tail. Later output beyond `HEAD_BYTES` is discarded.
    pub fn flush_tail(&mut self) {
        let mut tail = std::mem::replace(&mut self.tail, TailBuffer::new(0));
        if tail.dropped_byte_count > 0 {
            self.write_bytes(format!("\n[hookrules: {} bytes omitted]\n", tail.dropped_byte_count).as_bytes());
        }
        self.write_bytes(tail.bytes.make_contiguous());
    }

    /// Ignores write errors, so that a full disk loses the output but does not fail the job.
    fn write_bytes(&mut self, bytes: &[u8]) {
        if self.file.is_none() && !bytes.is_empty() {
            self.file = self.store.create_file(&get_log_path(self.job_id), OpenOptions::new().append(true)).ok();
        }
        self.written_byte_count += bytes.len() as u64;
        if let Some(file) = &mut self.file {
            file.write_all(bytes).ok();
        }
    }
}

/// Stores where and how the command of the job `job_id` was started, for `log --job`.
pub fn write_description(store: &Store, job_id: JobId, description: &str) {
    store.replace_file(&format!("{OUTPUT}/{job_id}.about"), description.as_bytes()).ok();
}

pub fn read_description(store: &Store, job_id: JobId) -> String {
    String::from_utf8_lossy(&store.read_file(&format!("{OUTPUT}/{job_id}.about")).unwrap_or_default()).into()
}
