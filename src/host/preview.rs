//! Truncates the tool inputs and tool results of a transcript.

use crate::base::json::Json;
use crate::base::secrets::mask_secrets;
use crate::base::text::truncate_text;

const MAX_PREVIEW_BYTES: usize = 300;

/// Returns a prefix of `value` with its credentials masked. `value` may be megabytes long, so the remainder is not
/// decoded.
pub fn format_preview(value: Json) -> String {
    let raw_bytes = value.get_raw_string().unwrap_or(value.as_bytes());
    let max_length = raw_bytes.len().min(2 * MAX_PREVIEW_BYTES);
    // A prefix that ends inside a JSON escape does not decode. An escape has up to six bytes, so lengths up to six
    // bytes below `max_length` are tried too.
    let decode_prefix =
        |length: usize| Json::new(&[b"\"", &raw_bytes[..length], b"\""].concat()).decode_string().map(String::from);
    let prefix = match value.get_raw_string() {
        Some(_) => (max_length.saturating_sub(6)..=max_length).rev().find_map(decode_prefix).unwrap_or_default(),
        None => Json::new(&raw_bytes[..max_length]).to_string(),
    };
    // Mask before truncating, because a truncated credential no longer matches its pattern.
    truncate_text(&mask_secrets(&if max_length < raw_bytes.len() { prefix + "…" } else { prefix }), MAX_PREVIEW_BYTES)
}
