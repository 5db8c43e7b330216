//! The journal: one JSON line for each action of a rule or a job.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};

use super::directory::Store;
use super::journal_lines::{parse_line_records, parse_records, split_lines};
use super::layout;
use super::notices::{self, Notice, Recipient};
use super::rotating::RotatingFile;
use crate::base::json;
use crate::engine::journal_record::JournalRecord;
use crate::sys::clock::Deadline;

const JOURNAL: RotatingFile =
    RotatingFile { name: layout::JOURNAL, older_name: layout::OLDER_JOURNAL, max_bytes: 8 << 20 };

/// Appends `records` to the journal, and queues a notice for each record that has `is_notice` set.
pub fn write_records(store: &Store, records: &[JournalRecord], deadline: Deadline) -> io::Result<()> {
    if records.is_empty() {
        return Ok(());
    }
    let append_result =
        JOURNAL.append_bytes(store, &records.iter().map(json::to_json_line).collect::<Vec<_>>().concat());
    let new_notices = records.iter().filter(|record| record.is_notice).cloned().map(Notice::from);
    notices::queue_notices(store, Recipient::ANY_SESSION, new_notices, deadline).and(append_result)
}

/// The content of the older journal file and of the current journal file, in that order.
#[derive(Default)]
pub struct Journal([Vec<u8>; 2]);

impl Journal {
    pub fn read_files(store: &Store) -> io::Result<Self> {
        JOURNAL.read_files(store).map(Self)
    }

    /// Returns the records, oldest first. Lines are parsed lazily, from either end.
    pub fn iter_records(&self) -> impl DoubleEndedIterator<Item = JournalRecord> {
        self.0.iter().flat_map(|bytes| parse_records(bytes))
    }

    /// Returns the records that contain `text` among the last `max_line_count` lines, newest first. Other lines are not
    /// parsed.
    pub fn find_recent_records(&self, text: &str, max_line_count: usize) -> impl Iterator<Item = JournalRecord> {
        let finder = memchr::memmem::Finder::new(text);
        let recent_lines = self.0.iter().flat_map(|bytes| split_lines(bytes)).rev().take(max_line_count);
        recent_lines.filter(move |line| finder.find(line).is_some()).flat_map(|line| parse_line_records(line).rev())
    }
}

/// Reads the records that are appended to the journal after [`Self::open_at_end`], even if the journal is rotated.
pub struct JournalFollower<'a> {
    store: &'a Store,
    file: Option<File>,
    buffer: Vec<u8>,
}

impl<'a> JournalFollower<'a> {
    pub fn open_at_end(store: &'a Store) -> io::Result<Self> {
        let mut file = File::open(store.get_path(JOURNAL.name)?).ok();
        if let Some(file) = &mut file {
            file.seek(SeekFrom::End(0))?;
        }
        Ok(Self { store, file, buffer: Vec::new() })
    }

    pub fn read_new_records(&mut self) -> io::Result<Vec<JournalRecord>> {
        let is_current_file = self.file.as_ref().is_some_and(|file| self.store.is_same_file(JOURNAL.name, file));
        if let Some(file) = &mut self.file {
            file.read_to_end(&mut self.buffer)?;
        }
        if !is_current_file {
            self.file = File::open(self.store.get_path(JOURNAL.name)?).ok();
        }
        let records = parse_records(&self.buffer).collect();
        self.buffer.drain(..memchr::memrchr(b'\n', &self.buffer).map_or(0, |newline_index| newline_index + 1));
        Ok(records)
    }
}
