//! Records which transcript rows (messages) have been delivered to the command of each rule. A rule's checkpoint, its
//! position in a transcript, is stored per session. Forking a session copies the rows into a new session that has no
//! checkpoint, so only this record distinguishes the copies from new rows.

use std::collections::BTreeSet;
use std::io;

use super::directory::Store;
use super::layout::{DELIVERED_ROWS, OLDER_DELIVERED_ROWS};
use super::rotating::RotatingFile;
use crate::base::digest::Digest;
use crate::engine::ids::RuleId;
use crate::host::rows::RowId;

const FILES: RotatingFile = RotatingFile { name: DELIVERED_ROWS, older_name: OLDER_DELIVERED_ROWS, max_bytes: 4 << 20 };

/// A digest of one rule ID and one row ID.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct DeliveredRowKey(u64);

impl DeliveredRowKey {
    pub fn new(rule_id: RuleId, row_id: RowId) -> Self {
        Self(Digest::chain_bytes(rule_id.0, row_id.to_bytes()).as_u64())
    }
}

pub fn record_keys(store: &Store, keys: &[DeliveredRowKey]) -> io::Result<()> {
    let bytes: Vec<u8> = keys.iter().flat_map(|key| key.0.to_le_bytes()).collect();
    if bytes.is_empty() { Ok(()) } else { FILES.append_bytes(store, &bytes) }
}

/// Returns the subset of `candidates` that has been recorded.
pub fn filter_delivered(
    store: &Store,
    candidates: impl ExactSizeIterator<Item = DeliveredRowKey>,
) -> BTreeSet<DeliveredRowKey> {
    let files = if candidates.len() == 0 { Default::default() } else { FILES.read_files(store).unwrap_or_default() };
    if files.iter().all(Vec::is_empty) {
        return BTreeSet::new();
    }
    let candidates: BTreeSet<DeliveredRowKey> = candidates.collect();
    let recorded_keys =
        files.iter().flat_map(|bytes| bytes.as_chunks().0).map(|bytes| DeliveredRowKey(u64::from_le_bytes(*bytes)));
    recorded_keys.filter(|key| candidates.contains(key)).collect()
}
