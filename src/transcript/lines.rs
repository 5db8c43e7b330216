//! Reads a large file line by line, in bounded memory.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Seek, SeekFrom};

use crate::sys::fs::read_exact_at;

/// A longer line is passed to the caller as an empty line.
const MAX_LINE_BYTES: usize = 64 << 20;
const CHUNK_BYTES: usize = 64 << 10;

/// Returns true if `line` is one complete JSON value. A last line without a newline is used only in that case, because
/// the host may still be writing the line.
fn is_complete_json(line: &[u8]) -> bool {
    serde_json::from_slice::<serde::de::IgnoredAny>(line).is_ok()
}

pub struct LineReader<'a>(BufReader<&'a File>);

impl<'a> LineReader<'a> {
    pub fn new(file: &'a File) -> Self {
        Self(BufReader::with_capacity(CHUNK_BYTES, file))
    }

    /// Calls `visit` with each line from `offset` and its length in the file, until `visit` returns false.
    pub fn visit_lines(&mut self, offset: u64, mut visit: impl FnMut(&[u8], u64) -> bool) -> io::Result<()> {
        let reader = &mut self.0;
        reader.seek(SeekFrom::Start(offset))?;
        // The start of a line that spans more than one chunk.
        let mut partial_line = Vec::new();
        let mut line_length = 0;
        loop {
            let chunk = reader.fill_buf()?;
            if chunk.is_empty() {
                if is_complete_json(&partial_line) {
                    visit(&partial_line, line_length as u64);
                }
                return Ok(());
            }
            let newline_index = memchr::memchr(b'\n', chunk);
            let fragment = &chunk[..newline_index.map_or(chunk.len(), |newline_index| newline_index + 1)];
            let is_within_chunk = line_length == 0 && newline_index.is_some();
            line_length += fragment.len();
            if line_length > MAX_LINE_BYTES {
                partial_line = Vec::new();
            } else if !is_within_chunk {
                partial_line.try_reserve(fragment.len())?;
                partial_line.extend_from_slice(fragment);
            }
            if newline_index.is_some() {
                if !visit(
                    if is_within_chunk { fragment } else { &partial_line },
                    std::mem::take(&mut line_length) as u64,
                ) {
                    return Ok(());
                }
                partial_line.clear();
            }
            let consumed_byte_count = fragment.len();
            reader.consume(consumed_byte_count);
        }
    }
}

/// Reads into `buffer` the line that [`LineReader::visit_lines`] found at `offset`.
pub fn read_line_at(file: &File, offset: u64, length: u64, buffer: &mut Vec<u8>) -> io::Result<()> {
    buffer.resize(length as usize, 0);
    read_exact_at(file, buffer, offset)
}
