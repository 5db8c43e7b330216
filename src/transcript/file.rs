//! A transcript file: its metrics, and its conversation as the input of a command. A row is one message of the
//! transcript. A rule's checkpoint is the position up to which rows have been delivered to the rule's command.

use std::cell::RefCell;
use std::fs::{self, File};
use std::io;

use super::index::{IndexedRow, NeedsOlderRows, TranscriptIndex};
use super::index_cache::IndexCache;
use super::lines::{self, LineReader};
use super::render::{Conversation, render_line};
use super::sessions;
use crate::base::time::Time;
use crate::engine::environment::{RuleCheckpoint, Transcript, TranscriptCheckpoint, TranscriptError};
use crate::host;
use crate::host::rows::RowId;
use crate::rules::host::Host;
use crate::scheduler::job::Job;
use crate::store::Store;
use crate::store::delivered_rows::{self, DeliveredRowKey};
use crate::sys::clock::Deadline;

pub struct TranscriptFile<'a> {
    path: Option<String>,
    host: Host,
    store: &'a Store,
    deadline: Deadline,
    /// True if the file existed at the time of the event. A missing file is then an error and not an empty transcript.
    existed_at_event_time: bool,
    index: RefCell<Option<TranscriptIndex>>,
}

/// The part of a conversation that is delivered to a command.
#[derive(Default)]
pub struct Delivery {
    /// The checkpoint of the rule after the command has succeeded.
    pub end_checkpoint: TranscriptCheckpoint,
    /// True if undelivered rows remain, because they would have exceeded the size limit of the text.
    pub has_more_rows: bool,
    row_keys: Vec<DeliveredRowKey>,
}

impl Delivery {
    /// Records the delivered rows after the command has succeeded. If the write fails, the checkpoint still applies,
    /// and only a fork of the session receives a row again.
    pub fn record_rows(&self, store: &Store) {
        delivered_rows::record_keys(store, &self.row_keys).ok();
    }
}

impl<'a> TranscriptFile<'a> {
    pub fn new(path: Option<String>, host: Host, store: &'a Store, deadline: Deadline) -> Self {
        Self { path, host, store, deadline, existed_at_event_time: false, index: RefCell::new(None) }
    }

    /// Returns the transcript of `job`, at its new path if the host has moved the file since the job's event.
    pub fn from_job(job: &Job, store: &'a Store) -> Self {
        let is_missing = |path: &&String| job.has_transcript && fs::metadata(path).is_err();
        let moved_path =
            job.transcript.as_ref().filter(is_missing).and_then(|path| sessions::find_moved_transcript(job.host, path));
        let path = moved_path.or_else(|| job.transcript.clone());
        Self { existed_at_event_time: job.has_transcript, ..Self::new(path, job.host, store, Deadline::NONE) }
    }

    /// Returns `None` if the file is missing, or is not a regular file: a pipe, for example, would block.
    fn open_file(&self) -> io::Result<Option<File>> {
        let path = self.path.as_ref().filter(|path| fs::metadata(path).is_ok_and(|metadata| metadata.is_file()));
        path.map(File::open).transpose()
    }

    /// Runs `query` on the index. Returns the default value if the file never existed.
    fn query_index<T: Default>(
        &self,
        query: impl Fn(&TranscriptIndex, &File) -> Result<T, NeedsOlderRows>,
    ) -> Result<T, TranscriptError> {
        let path = self.path.as_deref().unwrap_or("");
        let Some(file) = self.open_file()? else {
            return if self.existed_at_event_time {
                Err(TranscriptError::Missing(path.into()))
            } else {
                Ok(T::default())
            };
        };
        let cache = IndexCache { file: &file, path, host: self.host, store: self.store, deadline: self.deadline };
        cache.query_index(&mut self.index.borrow_mut(), |index| query(index, &file))
    }

    /// Returns the first line of the file, which need not be a message. The result is empty if the file cannot be read.
    pub fn read_first_row(&self) -> Vec<u8> {
        let mut first_line = Vec::new();
        if let Ok(Some(file)) = self.open_file() {
            let capture_line = |line: &[u8], _| {
                first_line = line.to_vec();
                false
            };
            LineReader::new(&file).visit_lines(0, capture_line).ok();
        }
        first_line
    }

    /// Calls `visit` with each of `rows` and its rendered text, until `visit` returns false.
    fn visit_texts<'r>(
        &self,
        file: &File,
        rows: impl Iterator<Item = &'r IndexedRow>,
        mut visit: impl FnMut(&IndexedRow, String) -> bool,
    ) -> io::Result<()> {
        let format = host::get_adapter(self.host).transcripts;
        let mut buffer = Vec::new();
        for row in rows {
            lines::read_line_at(file, row.offset, row.length, &mut buffer)?;
            if !visit(row, render_line(format, &buffer)) {
                break;
            }
        }
        Ok(())
    }

    /// Returns the first non-empty text of `rows`.
    fn find_first_text<'r>(&self, file: &File, rows: impl Iterator<Item = &'r IndexedRow>) -> io::Result<String> {
        let mut first_text = String::new();
        self.visit_texts(file, rows, |_, text| {
            first_text = text;
            first_text.is_empty()
        })?;
        Ok(first_text)
    }

    /// Returns the `rows` that have not been delivered to the rule in another session.
    fn filter_undelivered<'r>(
        &self,
        rows: &'r [IndexedRow],
        checkpoint: RuleCheckpoint,
    ) -> impl Iterator<Item = &'r IndexedRow> + use<'r> {
        let delivered_keys = delivered_rows::filter_delivered(
            self.store,
            rows.iter().map(|row| DeliveredRowKey::new(checkpoint.rule, row.id)),
        );
        rows.iter().filter(move |row| {
            delivered_keys.is_empty() || !delivered_keys.contains(&DeliveredRowKey::new(checkpoint.rule, row.id))
        })
    }

    /// Returns the end of the conversation, up to the size limit.
    pub fn render_latest_rows(&self) -> Result<String, TranscriptError> {
        let render_rows = |file: &File, rows: &[IndexedRow]| {
            let mut conversation = Conversation::default();
            self.visit_texts(file, rows.iter().rev(), |_, text| conversation.push_message(text))?;
            Ok::<_, io::Error>(conversation.into_reversed_text())
        };
        let text = self.query_index(|index, file| Ok(Some(render_rows(file, index.get_rows()?))))?;
        Ok(text.transpose()?.unwrap_or_default())
    }

    /// Returns the rows that have not yet been delivered to the rule, up to the size limit.
    pub fn render_new_rows(&self, checkpoint: RuleCheckpoint) -> Result<(String, Delivery), TranscriptError> {
        let render_rows = |file: &File, rows: &[IndexedRow], mut delivery: Delivery| {
            let mut conversation = Conversation::default();
            let mut last_checkpoint = checkpoint.position;
            self.visit_texts(file, self.filter_undelivered(rows, checkpoint), |row, text| {
                delivery.has_more_rows = !conversation.push_message(text);
                if delivery.has_more_rows {
                    delivery.end_checkpoint = last_checkpoint;
                } else {
                    last_checkpoint = row.id.to_checkpoint();
                    delivery.row_keys.push(DeliveredRowKey::new(checkpoint.rule, row.id));
                }
                !delivery.has_more_rows
            })?;
            Ok::<_, io::Error>((conversation.into_text(), delivery))
        };
        let excerpt = self.query_index(|index, file| {
            Ok(Some(render_rows(
                file,
                index.get_rows_after(checkpoint.position)?,
                Self::create_delivery(index, checkpoint)?,
            )))
        })?;
        Ok(excerpt.transpose()?.unwrap_or_default())
    }

    /// Returns a delivery of all rows after the checkpoint, for a command that reads the transcript file itself.
    pub fn create_full_delivery(&self, checkpoint: RuleCheckpoint) -> Result<Delivery, TranscriptError> {
        self.query_index(|index, _| {
            let mut delivery = Self::create_delivery(index, checkpoint)?;
            delivery.row_keys.extend(
                index
                    .get_rows_after(checkpoint.position)?
                    .iter()
                    .map(|row| DeliveredRowKey::new(checkpoint.rule, row.id)),
            );
            Ok(delivery)
        })
    }

    /// Returns a delivery that ends at the last row. Version 0.1.0 stored no row keys, so for a checkpoint of that
    /// version the delivery includes the keys of the preceding rows.
    fn create_delivery(index: &TranscriptIndex, checkpoint: RuleCheckpoint) -> Result<Delivery, NeedsOlderRows> {
        let mut row_keys = Vec::new();
        if RowId::from_checkpoint(checkpoint.position).is_none() {
            let rows = index.get_rows()?;
            let preceding_rows = &rows[..rows.len() - index.get_rows_after(checkpoint.position)?.len()];
            row_keys.extend(preceding_rows.iter().map(|row| DeliveredRowKey::new(checkpoint.rule, row.id)));
        }
        Ok(Delivery { end_checkpoint: index.get_end_checkpoint(), has_more_rows: false, row_keys })
    }

    /// Returns the text of the last row whose text is not empty.
    pub fn render_last_message(&self) -> String {
        let last_text = self.query_index(|index, file| {
            Ok(self.find_first_text(file, index.get_rows()?.iter().rev()).unwrap_or_default())
        });
        last_text.unwrap_or_default()
    }
}

impl Transcript for TranscriptFile<'_> {
    fn get_file_size(&self) -> u64 {
        self.path
            .as_ref()
            .and_then(|path| fs::metadata(path).ok())
            .filter(fs::Metadata::is_file)
            .map_or(0, |file| file.len())
    }

    fn get_end_checkpoint(&self) -> TranscriptCheckpoint {
        self.query_index(|index, _| Ok(index.get_end_checkpoint())).unwrap_or_default()
    }

    fn get_conversation_size(&self) -> Result<u64, TranscriptError> {
        self.query_index(|index, _| Ok(index.conversation_size))
    }

    fn count_prompts(&self) -> Result<u64, TranscriptError> {
        self.query_index(|index, _| Ok(index.prompt_count))
    }

    fn count_prompts_since(&self, checkpoint: RuleCheckpoint) -> Result<u64, TranscriptError> {
        self.query_index(|index, _| {
            let prompts: Vec<_> = index
                .get_rows_after(checkpoint.position)?
                .iter()
                .filter(|row| row.role.is_user_input())
                .copied()
                .collect();
            // Exclude the prompts that were delivered in another session. Only a session without a checkpoint can be a
            // new fork, so other sessions skip this lookup.
            Ok(if checkpoint.position == TranscriptCheckpoint::default() {
                self.filter_undelivered(&prompts, checkpoint).count()
            } else {
                prompts.len()
            } as u64)
        })
    }

    fn get_last_prompt_time(&self) -> Result<Option<Time>, TranscriptError> {
        self.query_index(|index, _| Ok(index.last_prompt_at))
    }

    /// An unreadable transcript counts as having new rows, so that the job starts and fails with the cause.
    fn has_new_rows_since(&self, checkpoint: RuleCheckpoint) -> bool {
        let has_new_rows = self.query_index(|index, file| {
            let rows = self.filter_undelivered(index.get_rows_after(checkpoint.position)?, checkpoint);
            Ok(!self.find_first_text(file, rows).is_ok_and(|text| text.is_empty()))
        });
        has_new_rows.unwrap_or(true)
    }
}
