//! Caches and updates the index of a transcript, so that successive hooks read each line only once.

use std::fs::File;
use std::io;

use super::index::{NeedsOlderRows, TranscriptIndex};
use super::lines::LineReader;
use crate::base::digest::Digest;
use crate::base::json::Json;
use crate::base::paths::get_file_name;
use crate::engine::environment::TranscriptError;
use crate::host;
use crate::rules::host::Host;
use crate::store::{Store, cache};
use crate::sys::clock::Deadline;
use crate::sys::fs::{get_inode, read_exact_at};

/// The index is stored only after this many new bytes, because indexing fewer bytes again is cheaper than storing it.
const MIN_BYTES_FOR_STORING: u64 = 256 << 10;
/// A hook reads this many bytes regardless of its deadline, so that a transcript of ordinary size is indexed even on a
/// busy machine.
const MIN_BYTES_PER_HOOK: u64 = 64 << 20;

/// The rows that a cached index contains: only the most recent, or all.
#[derive(Clone, Copy)]
enum IndexExtent {
    Recent,
    Complete,
}

pub struct IndexCache<'a> {
    pub file: &'a File,
    pub path: &'a str,
    pub host: Host,
    pub store: &'a Store,
    pub deadline: Deadline,
}

impl IndexCache<'_> {
    /// Runs `query` on the recent rows, and on the complete index only if `query` needs older rows. `cached_index` is
    /// the index from an earlier call.
    pub fn query_index<T>(
        &self,
        cached_index: &mut Option<TranscriptIndex>,
        query: impl Fn(&TranscriptIndex) -> Result<T, NeedsOlderRows>,
    ) -> Result<T, TranscriptError> {
        let index = cached_index.get_or_insert_with(|| self.load_index(IndexExtent::Recent));
        let needs_older_rows = self.index_new_lines(index, false)?.is_err();
        if !needs_older_rows && let Ok(result) = query(index) {
            return Ok(result);
        }
        *index = self.load_index(IndexExtent::Complete);
        // Storing the index past the line that needed older rows saves the next hook from loading the complete index.
        let result = self.index_new_lines(index, needs_older_rows)?.and_then(|()| query(index));
        Ok(result.expect("a complete index never needs older rows"))
    }

    /// Adds the lines after `index.offset` to `index`. Stores the index if `must_store` is true or at least
    /// `MIN_BYTES_FOR_STORING` were read. The inner result is an error if a line refers to a row that `index` omits.
    fn index_new_lines(
        &self,
        index: &mut TranscriptIndex,
        must_store: bool,
    ) -> Result<Result<(), NeedsOlderRows>, TranscriptError> {
        let format = host::get_adapter(self.host).transcripts;
        let (start_offset, deadline) = (index.offset, self.deadline);
        let mut add_result = Ok(());
        let mut is_timed_out = false;
        LineReader::new(self.file).visit_lines(start_offset, |bytes, length| {
            add_result = index.add_line(&format.parse_line(Json::new(bytes)), length).map(|_| ());
            // Read the clock only once per megabyte.
            let crossed_megabyte = index.offset.saturating_sub(length) >> 20 != index.offset >> 20;
            is_timed_out =
                crossed_megabyte && index.offset - start_offset > MIN_BYTES_PER_HOOK && deadline.has_passed();
            !is_timed_out && add_result.is_ok()
        })?;
        if must_store || index.offset - start_offset >= MIN_BYTES_FOR_STORING {
            self.save_index(index)?;
        }
        if is_timed_out {
            Err(TranscriptError::IndexingTimeout)
        } else if index.is_format_recognized() {
            Ok(add_result)
        } else {
            Err(TranscriptError::UnrecognizedFormat(self.host.get_display_name()))
        }
    }

    fn get_cache_key(&self, extent: IndexExtent) -> Digest {
        Digest::from_bytes(self.host.get_name()).chain_bytes(self.path).chain_bytes([extent as u8])
    }

    fn load_index(&self, extent: IndexExtent) -> TranscriptIndex {
        let stored: Option<(u64, TranscriptIndex)> = cache::load_value(self.store, self.get_cache_key(extent));
        let is_current = |(fingerprint, index): &(u64, TranscriptIndex)| {
            self.compute_fingerprint(index.offset).ok() == Some(*fingerprint)
        };
        stored.filter(is_current).map_or_else(|| TranscriptIndex::new(get_file_name(self.path)), |(_, index)| index)
    }

    fn save_index(&self, index: &TranscriptIndex) -> io::Result<()> {
        let fingerprint = self.compute_fingerprint(index.offset)?;
        let recent_index = index.copy_recent_rows();
        if index.is_complete() && !recent_index.is_complete() {
            cache::save_value(self.store, self.get_cache_key(IndexExtent::Complete), &(fingerprint, index));
        }
        cache::save_value(self.store, self.get_cache_key(IndexExtent::Recent), &(fingerprint, recent_index));
        Ok(())
    }

    /// Returns a digest of the inode and of the 512 bytes before `offset`, to detect a file that was replaced or
    /// rewritten.
    fn compute_fingerprint(&self, offset: u64) -> io::Result<u64> {
        let mut last_bytes = [0; 512];
        let length = offset.min(last_bytes.len() as u64);
        read_exact_at(self.file, &mut last_bytes[..length as usize], offset - length)?;
        Ok(Digest::from_bytes(last_bytes).chain_bytes(get_inode(&self.file.metadata()?).to_le_bytes()).as_u64())
    }
}
