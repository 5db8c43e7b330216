//! Parses the lines of the journal, which a crash or a full disk may have truncated.

use crate::engine::journal_record::JournalRecord;

pub fn parse_records(bytes: &[u8]) -> impl DoubleEndedIterator<Item = JournalRecord> {
    split_lines(bytes).flat_map(parse_line_records)
}

/// Splits `bytes` into lines. Skips a last line that has no newline, because a process may still be writing that line.
pub fn split_lines(bytes: &[u8]) -> impl DoubleEndedIterator<Item = &[u8]> {
    let mut line_boundaries: Vec<usize> =
        memchr::memchr_iter(b'\n', bytes).map(|newline_index| newline_index + 1).collect();
    line_boundaries.insert(0, 0);
    (1..line_boundaries.len()).map(move |index| &bytes[line_boundaries[index - 1]..line_boundaries[index]])
}

pub fn parse_line_records(line: &[u8]) -> impl DoubleEndedIterator<Item = JournalRecord> {
    parse_line(line).into_iter().flatten()
}

/// Returns the record on `line`. If a full disk or a crash truncated a record, the next record is on the same line, so
/// the result is an error record followed by that next record.
fn parse_line(line: &[u8]) -> [Option<JournalRecord>; 2] {
    let decode = |bytes| str::from_utf8(bytes).ok().and_then(|text| serde_json::from_str::<JournalRecord>(text).ok());
    if let Some(record) = decode(line) {
        return [Some(record), None];
    }
    let next_record = memchr::memmem::rfind(line, br#"{"at":""#).and_then(|start| decode(&line[start..]));
    let timestamp = next_record.as_ref().map(|next_record| next_record.timestamp.into()).unwrap_or_default();
    [Some(JournalRecord::from_error(timestamp, "skipped a truncated record in the journal")), next_record]
}
