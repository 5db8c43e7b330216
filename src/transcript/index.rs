//! The index of a transcript: which rows (messages) are active, and their offsets. A row is inactive after the user has
//! rewound the conversation to an earlier point. The index can be stored and extended later.

use std::collections::HashMap;
use std::hash::{BuildHasherDefault, DefaultHasher};

use serde::{Deserialize, Serialize};

use crate::base::digest::Digest;
use crate::base::time::Time;
use crate::engine::environment::TranscriptCheckpoint;
use crate::host::rows::{Line, MessageRole, Row, RowId};

/// The number of rows that [`TranscriptIndex::copy_recent_rows`] retains.
const RECENT_ROW_COUNT: usize = 64;

#[derive(Default, Serialize, Deserialize)]
pub struct TranscriptIndex {
    /// The offset of the next line to index.
    pub offset: u64,
    /// The total size of the active rows in bytes, without attachments.
    pub conversation_size: u64,
    pub prompt_count: u64,
    pub last_prompt_at: Option<Time>,
    /// The active rows, sorted by `first_offset`.
    rows: Vec<IndexedRow>,
    /// Every line that has an ID, including rewound lines.
    line_positions: HashMap<RowId, LinePosition, BuildHasherDefault<DefaultHasher>>,
    /// The `first_offset` of the prompt that started the current turn. This offset identifies the turn.
    turn_offset: Option<u64>,
    /// The ID of the previous row or header. The ID of a row that has none is derived from `previous_id` and the row's
    /// text.
    previous_id: RowId,
    /// The ID of a text that a hook injected and that has not yet appeared as a prompt.
    injected_text_id: Option<RowId>,
    has_recognized_lines: bool,
    has_unrecognized_lines: bool,
    /// If older rows have been omitted, the time of the latest omitted row.
    omitted_until: Option<Time>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct IndexedRow {
    pub id: RowId,
    pub role: MessageRole,
    pub at: Option<Time>,
    /// The offset of the first version of the row.
    first_offset: u64,
    /// The offset of the latest version of the row.
    pub offset: u64,
    /// The length of the latest version's line in bytes, including its newline.
    pub length: u64,
    /// `length` without the bytes of attachments.
    size: u64,
}

impl IndexedRow {
    /// Returns true if a later line with the same ID has replaced the first version of the row.
    pub fn is_revision(&self) -> bool {
        self.offset != self.first_offset
    }
}

#[derive(Clone, Copy, Serialize, Deserialize)]
struct LinePosition {
    first_offset: u64,
    /// The offset of the turn that the line's chain of parents leads to.
    turn_offset: Option<u64>,
}

/// The result depends on rows that [`TranscriptIndex::copy_recent_rows`] has omitted.
#[derive(Debug)]
pub struct NeedsOlderRows;

impl TranscriptIndex {
    /// Returns an empty index. `file_name` seeds the IDs that are derived for rows without an ID, so that they differ
    /// from those of identical rows in other sessions.
    pub fn new(file_name: &str) -> Self {
        Self { previous_id: RowId::new(Digest::from_bytes(file_name)), ..Self::default() }
    }

    /// Returns an index with the counts and only the last `RECENT_ROW_COUNT` rows, which loads quickly and suffices for
    /// most hooks.
    pub fn copy_recent_rows(&self) -> Self {
        let (older_rows, rows) = self.rows.split_at(self.rows.len().saturating_sub(RECENT_ROW_COUNT));
        let start_offset = older_rows.last().map_or(0, |row| row.first_offset + 1);
        Self {
            rows: rows.to_vec(),
            line_positions: self
                .line_positions
                .iter()
                .filter(|(_, position)| position.first_offset >= start_offset)
                .map(|(id, position)| (*id, *position))
                .collect(),
            omitted_until: older_rows.iter().map(|row| row.at.unwrap_or(Time::MIN)).chain(self.omitted_until).max(),
            ..*self
        }
    }

    pub fn is_complete(&self) -> bool {
        self.omitted_until.is_none()
    }

    fn require_complete(&self) -> Result<(), NeedsOlderRows> {
        if self.is_complete() { Ok(()) } else { Err(NeedsOlderRows) }
    }

    pub fn is_format_recognized(&self) -> bool {
        self.has_recognized_lines || !self.has_unrecognized_lines
    }

    /// Indexes the next `line`, which is `length` bytes long including its newline. Returns the row of the line, if
    /// that row is active.
    pub fn add_line(&mut self, line: &Line, length: u64) -> Result<Option<IndexedRow>, NeedsOlderRows> {
        let mut added_row = None;
        match line {
            Line::Injection(text_id) => self.injected_text_id = Some(*text_id),
            Line::Row(row) if row.text_id.is_some() && row.text_id == self.injected_text_id => {
                self.injected_text_id = None
            }
            Line::Row(row) => added_row = self.add_row(row, length)?,
            Line::ParentLink { id, parent } => {
                let turn_offset = self.find_turn_offset(*parent)?;
                self.line_positions.entry(*id).or_insert(LinePosition { first_offset: self.offset, turn_offset });
            }
            Line::Header(id) => self.previous_id = *id,
            Line::RewindTo(id) => {
                self.require_complete()?;
                if let Some(position) = self.line_positions.get(id) {
                    self.truncate_rows(self.count_rows_before(position.first_offset));
                }
            }
            Line::RollBack(turn_count) => {
                self.require_complete()?;
                let prompt_rows = self.rows.iter().enumerate().rev().filter(|(_, row)| row.role == MessageRole::Prompt);
                if let Some((index, _)) = prompt_rows.take(*turn_count).last() {
                    self.truncate_rows(index);
                }
            }
            Line::Remove(ids) => {
                self.require_complete()?;
                for id in ids.iter().rev() {
                    if let Some(index) = self
                        .line_positions
                        .get(id)
                        .and_then(|position| self.find_active_row_index(position.first_offset))
                    {
                        self.remove_rows(index..index + 1);
                    }
                }
            }
            Line::Other | Line::Unrecognized => {}
        }
        match line {
            Line::Unrecognized => self.has_unrecognized_lines = true,
            _ => self.has_recognized_lines = true,
        }
        self.offset += length;
        Ok(added_row)
    }

    fn add_row(&mut self, row: &Row, length: u64) -> Result<Option<IndexedRow>, NeedsOlderRows> {
        let id = row.id.unwrap_or_else(|| {
            RowId::new(Digest::from_bytes(self.previous_id.to_bytes()).chain_bytes(row.body.as_bytes()))
        });
        let at = match row.timestamp.decode_string() {
            Some(text) => text.parse::<jiff::Timestamp>().ok().map(Time::from),
            None => row
                .timestamp
                .to_text()
                .parse()
                .ok()
                .and_then(|ms| jiff::Timestamp::from_millisecond(ms).ok())
                .map(Time::from),
        };
        let size = length.saturating_sub((row.count_attachment_bytes)(row.line) as u64);
        let indexed_row =
            IndexedRow { id, role: row.role, at, first_offset: self.offset, offset: self.offset, length, size };
        if let Some(position) = self.line_positions.get(&id) {
            if let Some(index) = self.find_active_row_index(position.first_offset) {
                let previous_version = self.rows[index];
                self.conversation_size = self.conversation_size + size - previous_version.size;
                self.rows[index] = IndexedRow { offset: self.offset, length, size, ..previous_version };
                return Ok(Some(self.rows[index]));
            }
            // In a format where rows name their parents, a copy of a rewound row does not reactivate that row.
            if row.parent.is_some() {
                return Ok(None);
            }
        } else if row.id.is_some() && self.omitted_until.is_some_and(|until| at.is_none_or(|at| at <= until)) {
            // The row may be a duplicate of an omitted row.
            return Err(NeedsOlderRows);
        }

        let mut turn_offset = self.find_turn_offset(row.parent)?;
        if row.role == MessageRole::Prompt {
            if turn_offset != self.turn_offset {
                self.require_complete()?;
                self.remove_turns_after(turn_offset);
            }
            // The parent of the first prompt is not a line of the file, but a later prompt can also rewind to that
            // parent.
            if let Some(parent) = row.parent {
                self.line_positions.entry(parent).or_insert(LinePosition { first_offset: self.offset, turn_offset });
            }
            turn_offset = Some(self.offset);
            self.turn_offset = turn_offset;
        }
        if row.role.is_user_input() {
            self.prompt_count += 1;
            self.last_prompt_at = at;
        }
        self.conversation_size += size;
        self.line_positions.insert(id, LinePosition { first_offset: self.offset, turn_offset });
        self.previous_id = id;
        self.rows.push(indexed_row);
        Ok(Some(indexed_row))
    }

    /// Returns the turn of `parent`. A line with an unknown parent, such as the first line after a compaction, belongs
    /// to the current turn.
    fn find_turn_offset(&self, parent: Option<RowId>) -> Result<Option<u64>, NeedsOlderRows> {
        match parent.map(|parent| self.line_positions.get(&parent)) {
            Some(Some(position)) => Ok(position.turn_offset),
            Some(None) => self.require_complete().map(|()| self.turn_offset),
            None => Ok(self.turn_offset),
        }
    }

    fn remove_turns_after(&mut self, turn_offset: Option<u64>) {
        let start_index = match turn_offset.map(|first_offset| self.find_active_row_index(first_offset)) {
            Some(Some(index)) => index + 1,
            // Two host processes are writing to one session, and neither rewinds the rows of the other.
            Some(None) => return,
            None => 0,
        };
        if let Some(next_turn_index) = self.rows[start_index..].iter().position(|row| row.role == MessageRole::Prompt) {
            self.truncate_rows(start_index + next_turn_index);
        }
    }

    fn truncate_rows(&mut self, index: usize) {
        self.remove_rows(index..self.rows.len());
    }

    fn remove_rows(&mut self, indices: std::ops::Range<usize>) {
        for row in self.rows.drain(indices) {
            self.conversation_size -= row.size;
            self.prompt_count -= u64::from(row.role.is_user_input());
        }
        self.turn_offset = self.rows.iter().rfind(|row| row.role == MessageRole::Prompt).map(|row| row.first_offset);
        self.last_prompt_at = self.rows.iter().rfind(|row| row.role.is_user_input()).and_then(|row| row.at);
    }

    fn count_rows_before(&self, first_offset: u64) -> usize {
        self.rows.partition_point(|row| row.first_offset < first_offset)
    }

    fn find_active_row_index(&self, first_offset: u64) -> Option<usize> {
        self.rows.binary_search_by_key(&first_offset, |row| row.first_offset).ok()
    }

    pub fn get_end_checkpoint(&self) -> TranscriptCheckpoint {
        self.rows.last().map(|row| row.id.to_checkpoint()).unwrap_or_default()
    }

    pub fn get_rows(&self) -> Result<&[IndexedRow], NeedsOlderRows> {
        self.require_complete().map(|()| self.rows.as_slice())
    }

    /// Returns the active rows after `checkpoint`, or all rows if `checkpoint` is from a file that has been replaced. A
    /// checkpoint is a row ID, or else a byte offset as version 0.1.0 stored it.
    pub fn get_rows_after(&self, checkpoint: TranscriptCheckpoint) -> Result<&[IndexedRow], NeedsOlderRows> {
        let start_offset = match RowId::from_checkpoint(checkpoint) {
            Some(id) => match self.line_positions.get(&id) {
                Some(position) => position.first_offset + 1,
                None => return self.get_rows(),
            },
            None => {
                self.require_complete()?;
                if checkpoint.0 > self.offset { 0 } else { checkpoint.0 }
            }
        };
        Ok(&self.rows[self.count_rows_before(start_offset)..])
    }
}
