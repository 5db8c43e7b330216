//! The JSON object that a host (a coding agent) sends to a hook to describe an event.

use std::borrow::Cow;
use std::ops::Range;

use thiserror::Error;

use crate::base::digest::Digest;
use crate::base::json::{self, Json, JsonScanner};

const BOM: &[u8] = b"\xEF\xBB\xBF";
const MAX_FIELD_COUNT: usize = 10_000;

#[derive(Debug, Error)]
pub enum PayloadError {
    #[error("the payload is empty")]
    Empty,
    #[error("the payload is not a JSON object")]
    NotObject,
    #[error("the payload's JSON is truncated")]
    Truncated,
    #[error("the payload is not valid JSON")]
    Invalid,
    #[error("the payload is not valid JSON after byte {0}")]
    InvalidAfter(usize),
    #[error("the payload has more than {MAX_FIELD_COUNT} top-level fields")]
    TooManyFields,
    #[error("the payload has no `hook_event_name`")]
    NoEventName,
}

/// Finds the end of the first JSON object in a byte stream that arrives in chunks. It uses a [`JsonScanner`] to locate
/// the object's top-level delimiters, from which it builds the [`Payload`].
#[derive(Default)]
pub struct Framer {
    scanner: JsonScanner,
    /// The byte offsets of the object's braces and of its top-level colons and commas.
    delimiter_offsets: Vec<usize>,
}

impl Framer {
    /// Returns true if `bytes`, which is all input received so far, contains the complete object.
    pub fn is_complete(&mut self, bytes: &[u8]) -> Result<bool, PayloadError> {
        if self.delimiter_offsets.is_empty() {
            let trimmed_bytes = bytes.strip_prefix(BOM).unwrap_or(bytes).trim_ascii_start();
            if trimmed_bytes.first().is_some_and(|&first| first != b'{') && !BOM.starts_with(bytes) {
                return Err(PayloadError::NotObject);
            }
        }
        while self.delimiter_offsets.is_empty() || !self.scanner.is_closed() {
            let Some(offset) = self.scanner.find_next_delimiter(bytes) else { return Ok(false) };
            self.delimiter_offsets.push(offset);
            if self.delimiter_offsets.len() > 2 * MAX_FIELD_COUNT {
                return Err(PayloadError::TooManyFields);
            }
        }
        Ok(true)
    }

    pub fn into_payload(mut self, bytes: Vec<u8>) -> Result<Payload, PayloadError> {
        if !self.is_complete(&bytes)? {
            return Err(if self.delimiter_offsets.is_empty() { PayloadError::Empty } else { PayloadError::Truncated });
        }
        let mut original_members = Vec::with_capacity(self.delimiter_offsets.len() / 2);
        for offsets in self.delimiter_offsets.windows(3).step_by(2) {
            original_members
                .push(Member::from_delimiters(offsets, &bytes).ok_or(PayloadError::InvalidAfter(offsets[0]))?);
        }
        // A non-empty object has an odd number of delimiters: the opening brace, and for each member a colon and then a
        // comma or the closing brace.
        let is_empty =
            matches!(self.delimiter_offsets[..], [open, close] if bytes[open + 1..close].trim_ascii().is_empty());
        if self.delimiter_offsets.len().is_multiple_of(2) && !is_empty {
            return Err(PayloadError::Invalid);
        }
        Ok(Payload { bytes, original_members, replacement_members: Vec::new() })
    }
}

#[derive(Clone)]
pub struct Payload {
    bytes: Vec<u8>,
    /// The top-level fields in `bytes`, except for those that have been replaced.
    original_members: Vec<Member>,
    /// The keys and JSON values of the fields that were converted to Claude Code's format for rules and commands.
    replacement_members: Vec<(&'static str, String)>,
}

/// The byte ranges of a field in the payload.
#[derive(Clone)]
struct Member {
    /// The range excludes the quotes.
    key: Range<usize>,
    value: Range<usize>,
}

impl Member {
    /// `offsets` has the offsets in `bytes` of the delimiters before the key, after the key and after the value.
    /// Returns `None` if the member is not valid JSON.
    fn from_delimiters(offsets: &[usize], bytes: &[u8]) -> Option<Self> {
        let trim_range = |from: usize, to: usize| {
            let start = to - bytes[from + 1..to].trim_ascii_start().len();
            start..start + bytes[start..to].trim_ascii_end().len()
        };
        let (key, value) = (trim_range(offsets[0], offsets[1]), trim_range(offsets[1], offsets[2]));
        let is_valid_key = matches!(bytes[key.clone()], [b'"', .., b'"']);
        let is_valid_value = match &bytes[value.clone()] {
            [b'"', .., b'"'] | [b'{', .., b'}'] | [b'[', .., b']'] => true,
            scalar => serde_json::from_slice::<serde::de::IgnoredAny>(scalar).is_ok(),
        };
        let has_valid_delimiters = bytes[offsets[1]] == b':' && matches!(bytes[offsets[2]], b',' | b'}');
        (is_valid_key && is_valid_value && has_valid_delimiters)
            .then(|| Self { key: key.start + 1..key.end - 1, value })
    }
}

/// Compares keys without regard to case and underscores, because hosts use different naming conventions: `session_id`,
/// `sessionId`.
fn is_same_key(actual: &[u8], expected: &str) -> bool {
    fn normalize_key(key: &[u8]) -> impl Iterator<Item = u8> {
        key.iter().filter(|&&byte| byte != b'_').map(u8::to_ascii_lowercase)
    }
    normalize_key(actual).eq(normalize_key(expected.as_bytes()))
}

/// Returns the value of the member named `key`, or else of the last member that [`is_same_key`] matches.
fn find_member<'a>(members: impl Iterator<Item = (&'a [u8], Json<'a>)>, key: &str) -> Json<'a> {
    let mut normalized_match = Json::default();
    for (name, value) in members {
        if name == key.as_bytes() {
            return value;
        } else if is_same_key(name, key) {
            normalized_match = value;
        }
    }
    normalized_match
}

impl Payload {
    pub fn from_bytes(bytes: Vec<u8>) -> Result<Self, PayloadError> {
        Framer::default().into_payload(bytes)
    }

    fn iter_members(&self) -> impl Iterator<Item = (&[u8], Json<'_>)> {
        let original_members = self
            .original_members
            .iter()
            .map(|member| (&self.bytes[member.key.clone()], &self.bytes[member.value.clone()]));
        let replacement_members =
            self.replacement_members.iter().map(|(key, value)| (key.as_bytes(), value.as_bytes()));
        original_members.chain(replacement_members).map(|(key, value)| (key, Json::new(value)))
    }

    /// Returns the value at the dotted `path`, in which a number is an array index.
    pub fn get_field(&self, path: &str) -> Json<'_> {
        let mut keys = path.split('.');
        let top_level_value = find_member(self.iter_members(), keys.next().unwrap_or(path));
        keys.fold(top_level_value, |value, key| match key.parse() {
            Ok(index) if value.as_bytes().starts_with(b"[") => value.iter_items().nth(index).unwrap_or_default(),
            _ => find_member(value.iter_members(), key),
        })
    }

    /// Returns the string at `path`, or `None` if the value is empty or not a string.
    pub fn get_string(&self, path: &str) -> Option<Cow<'_, str>> {
        self.get_field(path).decode_string().filter(|text| !text.is_empty())
    }

    pub fn set_string(&mut self, key: &'static str, text: &str) {
        self.set_json(key, json::quote_string(text));
    }

    /// Copies the value at `path` to the top-level field `key`, if the value exists.
    pub fn copy_field(&mut self, path: &str, key: &'static str) {
        let value = self.get_field(path);
        if !value.is_missing() {
            self.set_json(key, value.to_string());
        }
    }

    pub fn remove_field(&mut self, key: &'static str) {
        self.original_members.retain(|member| self.bytes[member.key.clone()] != *key.as_bytes());
        self.replacement_members.retain(|(name, _)| *name != key);
    }

    /// Sets the top-level field `key`. An empty `json` represents a missing value, and removes the field.
    pub fn set_json(&mut self, key: &'static str, json: String) {
        self.remove_field(key);
        if !json.is_empty() {
            self.replacement_members.push((key, json));
        }
    }

    /// Serializes the payload as one line of JSON, with a trailing newline.
    pub fn to_line(&self) -> Vec<u8> {
        let mut line = Vec::with_capacity(self.bytes.len() + 64);
        for (key, value) in self.iter_members() {
            line.extend_from_slice(if line.is_empty() { b"{\"" } else { b",\"" });
            line.extend_from_slice(key);
            line.extend_from_slice(b"\":");
            value.write_compact(&mut line);
        }
        line.extend_from_slice(if line.is_empty() { b"{}\n" } else { b"}\n" });
        line
    }

    /// Returns a hash that is equal for each delivery of one event. It excludes `timestamp`, which a host may set per
    /// delivery.
    pub fn compute_fingerprint(&self, seed: Digest) -> Digest {
        let stable_members = self.iter_members().filter(|(key, _)| *key != b"timestamp");
        stable_members.fold(seed, |digest, (key, value)| digest.chain_bytes(key).chain_bytes(value.as_bytes()))
    }
}
