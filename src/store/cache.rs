//! Caches data that can be recomputed: compiled rules and transcript indexes. A file with an invalid checksum is
//! ignored.

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::directory::Store;
use super::gc;
use super::layout::CACHE;
use crate::base::digest::Digest;

/// The checksum covers the build ID, so it detects both a truncated file and a file that another build wrote.
fn compute_checksum(bytes: &[u8]) -> [u8; 8] {
    Digest::from_bytes(env!("HOOKRULES_BUILD")).chain_bytes(bytes).as_u64().to_le_bytes()
}

pub fn load_value<T: DeserializeOwned>(store: &Store, key: Digest) -> Option<T> {
    let bytes = store.read_file(&format!("{CACHE}/{key}")).ok()?;
    let (value, stored_checksum) = bytes.split_last_chunk()?;
    if *stored_checksum == compute_checksum(value) { postcard::from_bytes(value).ok() } else { None }
}

/// Stores `value` under `key`, and starts garbage collection if it is due. Returns true if `value` was stored.
pub fn save_value(store: &Store, key: Digest, value: &impl Serialize) -> bool {
    let Ok(mut bytes) = postcard::to_vec(value) else { return false };
    bytes.extend(compute_checksum(&bytes));
    let is_stored = store.replace_file(&format!("{CACHE}/{key}"), &bytes).is_ok();
    gc::run_gc_if_due(store);
    is_stored
}
