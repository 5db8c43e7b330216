//! Finds values in JSON text without building a tree.
//!
//! A rule needs a few small fields of a payload or a transcript line that can be megabytes long. This module only finds
//! the start and end of each value, and serde_json decodes the requested values. docs/performance.md compares this
//! approach with serde_json's `RawValue`.

use std::borrow::Cow;
use std::ops::Range;

/// Scans one object or array incrementally: a scan can resume after more bytes have been appended to the input.
#[derive(Default)]
pub struct JsonScanner {
    /// The offset of the next byte to scan.
    position: usize,
    /// The number of brackets that are open at `position`.
    depth: usize,
    is_in_string: bool,
}

impl JsonScanner {
    /// Returns the offset in `bytes` of the next bracket, colon or comma of the outermost value.
    pub fn find_next_delimiter(&mut self, bytes: &[u8]) -> Option<usize> {
        loop {
            if self.is_in_string {
                let Some(end) = find_string_end(bytes, self.position) else {
                    self.position = bytes.len();
                    return None;
                };
                self.position = end;
                self.is_in_string = false;
            }
            let byte = *bytes.get(self.position)?;
            self.position += 1;
            let delimiter_depth = self.depth + usize::from(matches!(byte, b'{' | b'['));
            match byte {
                b'{' | b'[' => self.depth += 1,
                b'}' | b']' => self.depth = self.depth.saturating_sub(1),
                b':' | b',' => {}
                _ => {
                    self.is_in_string = byte == b'"';
                    continue;
                }
            }
            if delimiter_depth <= 1 {
                return Some(self.position - 1);
            }
        }
    }

    /// Returns true if every bracket that has been scanned so far is closed.
    pub fn is_closed(&self) -> bool {
        self.depth == 0
    }
}

/// Returns the first offset of `byte` in `bytes`. Input shorter than 4096 bytes bypasses the CPU feature detection of
/// memchr, which in a virtual machine takes longer than scanning a typical payload.
fn find_byte(byte: u8, bytes: &[u8]) -> Option<usize> {
    if bytes.len() < 4096 { memchr::arch::all::memchr::One::new(byte).find(bytes) } else { memchr::memchr(byte, bytes) }
}

/// Returns the offset after the closing quote of the string that contains the offset `start`.
fn find_string_end(bytes: &[u8], mut start: usize) -> Option<usize> {
    loop {
        let quote_offset = start + find_byte(b'"', &bytes[start..])?;
        let backslash_count = bytes[..quote_offset].iter().rev().take_while(|&&byte| byte == b'\\').count();
        start = quote_offset + 1;
        if backslash_count % 2 == 0 {
            return Some(start);
        }
        start = skip_escaped_quotes(bytes, start);
    }
}

/// Advances `start` past complete blocks in which every quote follows a single backslash. Source code contains many
/// `\"`, and stopping at each escaped quote costs more than the search. The test of a block is branchless so that it
/// compiles to vector instructions.
fn skip_escaped_quotes(bytes: &[u8], mut start: usize) -> usize {
    const BLOCK_BYTES: usize = 64;
    while let Some(window) = bytes[start - 2..].first_chunk::<{ BLOCK_BYTES + 2 }>() {
        let may_be_closing_quote =
            |offset: usize| (window[offset + 2] == b'"') & ((window[offset + 1] != b'\\') | (window[offset] == b'\\'));
        if (0..BLOCK_BYTES).fold(false, |is_found, offset| is_found | may_be_closing_quote(offset)) {
            break;
        }
        start += BLOCK_BYTES;
    }
    start
}

/// The text of one JSON value. A missing value is an empty slice, so lookups can be chained.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Json<'a>(&'a [u8]);

impl<'a> Json<'a> {
    pub fn new(bytes: &'a [u8]) -> Self {
        Self(bytes.trim_ascii())
    }

    pub fn as_bytes(self) -> &'a [u8] {
        self.0
    }

    /// Returns the slices between the top-level delimiters, or no slices unless the value starts with `opener`.
    fn iter_segments(self, opener: u8) -> impl Iterator<Item = Json<'a>> {
        let bytes = if self.0.first() == Some(&opener) { self.0 } else { &[] };
        let mut scanner = JsonScanner::default();
        let mut previous_delimiter = scanner.find_next_delimiter(bytes);
        std::iter::from_fn(move || {
            let range: Range<usize> = previous_delimiter? + 1..scanner.find_next_delimiter(bytes)?;
            previous_delimiter = (!scanner.is_closed()).then_some(range.end);
            Some(Json::new(&bytes[range]))
        })
    }

    pub fn iter_items(self) -> impl Iterator<Item = Json<'a>> {
        self.iter_segments(b'[').filter(|item| !item.0.is_empty())
    }

    /// Returns the keys and values of an object. Each key is unquoted, but its escape sequences are not decoded.
    pub fn iter_members(self) -> impl Iterator<Item = (&'a [u8], Json<'a>)> {
        let mut segments = self.iter_segments(b'{');
        std::iter::from_fn(move || Some((segments.next()?.get_raw_string()?, segments.next()?)))
    }

    pub fn get_member(self, key: &str) -> Json<'a> {
        self.iter_members().find(|(name, _)| *name == key.as_bytes()).map_or_else(Json::default, |(_, value)| value)
    }

    /// Returns the items of the array at `key`. Unlike [`Self::get_member`], this method does not first scan the array
    /// for its end.
    pub fn iter_items_at(self, key: &str) -> impl Iterator<Item = Json<'a>> {
        let mut scanner = JsonScanner::default();
        let mut find_array = || loop {
            let (key_delimiter, colon_offset) =
                (scanner.find_next_delimiter(self.0)?, scanner.find_next_delimiter(self.0)?);
            if Json::new(&self.0[key_delimiter + 1..colon_offset]).matches_string(key) {
                return Some(Json::new(&self.0[colon_offset + 1..]));
            }
        };
        find_array().unwrap_or_default().iter_items()
    }

    /// Returns the value of each of `keys`, in one pass over the object.
    pub fn get_members<const N: usize>(self, keys: [&str; N]) -> [Json<'a>; N] {
        let mut values = [Json::default(); N];
        for (name, value) in self.iter_members() {
            if let Some(index) = keys.iter().position(|key| key.as_bytes() == name) {
                values[index] = value;
            }
        }
        values
    }

    /// Returns the bytes between the quotes of a string, without decoding escape sequences.
    pub fn get_raw_string(self) -> Option<&'a [u8]> {
        self.0.strip_prefix(b"\"")?.strip_suffix(b"\"")
    }

    /// Returns true if the value is the string `text`, which must contain no character that JSON escapes.
    pub fn matches_string(self, text: &str) -> bool {
        self.get_raw_string() == Some(text.as_bytes())
    }

    pub fn is_true(self) -> bool {
        self.0 == b"true"
    }

    /// Returns true if the value is absent or `null`.
    pub fn is_missing(self) -> bool {
        matches!(self.0, b"" | b"null")
    }

    /// Returns true unless the value is missing, null, empty, false or 0.
    pub fn is_truthy(self) -> bool {
        match self.0 {
            b"" | b"null" | b"false" | b"\"\"" => false,
            [b'[' | b'{', inner @ .., _] => !inner.trim_ascii().is_empty(),
            [b'"', ..] => true,
            _ => self.to_text().parse() != Ok(0.0),
        }
    }

    pub fn decode_string(self) -> Option<Cow<'a, str>> {
        let raw = self.get_raw_string()?;
        if !raw.contains(&b'\\') {
            return Some(String::from_utf8_lossy(raw));
        }
        // Decode to bytes, because hosts send lone surrogates and serde_json rejects those in a `String`.
        let decoded: serde_bytes::ByteBuf = serde_json::from_slice(self.0).ok()?;
        Some(match String::from_utf8(decoded.into_vec()) {
            Ok(text) => text.into(),
            Err(invalid) => String::from_utf8_lossy(invalid.as_bytes()).into_owned().into(),
        })
    }

    /// Returns the decoded content of a string, or the JSON text of any other value.
    pub fn to_text(self) -> Cow<'a, str> {
        self.decode_string().unwrap_or_else(|| self.to_string().into())
    }

    /// Appends the value to `out`, without the whitespace between tokens.
    pub fn write_compact(self, out: &mut Vec<u8>) {
        let mut position = 0;
        while let Some(&byte) = self.0.get(position) {
            let end =
                if byte == b'"' { find_string_end(self.0, position + 1).unwrap_or(self.0.len()) } else { position + 1 };
            if !byte.is_ascii_whitespace() {
                out.extend_from_slice(&self.0[position..end]);
            }
            position = end;
        }
    }
}

impl std::fmt::Display for Json<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let mut compact = Vec::new();
        self.write_compact(&mut compact);
        f.write_str(&String::from_utf8_lossy(&compact))
    }
}

/// Replaces each escaped lone UTF-16 surrogate in `text` with U+FFFD. JavaScript writes a lone surrogate after it has
/// split a surrogate pair, and serde_json rejects a string that contains one.
pub fn replace_lone_surrogates(text: &[u8]) -> Cow<'_, [u8]> {
    let parse_code_unit = |offset: usize| {
        let digits = str::from_utf8(text.get(offset..offset + 6)?.strip_prefix(b"\\u")?).ok()?;
        u16::from_str_radix(digits, 16).ok()
    };
    let (mut replaced_text, mut offset) = (Cow::Borrowed(text), 0);
    while let Some(distance) = text.get(offset..).and_then(|remainder| find_byte(b'\\', remainder)) {
        offset += distance;
        match parse_code_unit(offset) {
            Some(0xd800..0xdc00) if matches!(parse_code_unit(offset + 6), Some(0xdc00..0xe000)) => offset += 6,
            Some(0xd800..0xe000) => replaced_text.to_mut()[offset + 2..offset + 6].copy_from_slice(b"fffd"),
            _ => {}
        }
        offset += 2;
    }
    replaced_text
}

/// Parses `text` as JSON, after [`replace_lone_surrogates`].
pub fn parse_value(text: &[u8]) -> serde_json::Result<serde_json::Value> {
    serde_json::from_slice(&replace_lone_surrogates(text))
}

pub fn quote_string(text: &str) -> String {
    serde_json::Value::from(text).to_string()
}

/// Sets the field at the dotted `path` in `object` to `value`, and creates missing intermediate objects.
pub fn insert_at_path(object: &mut serde_json::Map<String, serde_json::Value>, path: &str, value: serde_json::Value) {
    let Some((first_key, remainder)) = path.split_once('.') else {
        object.insert(path.into(), value);
        return;
    };
    if let Some(inner_object) = object.entry(first_key).or_insert(serde_json::Map::new().into()).as_object_mut() {
        insert_at_path(inner_object, remainder, value);
    }
}

/// Merges `other` into `value`. Objects are merged key by key, arrays are concatenated and null is ignored. Otherwise
/// `other` replaces `value`.
pub fn merge_values(value: &mut serde_json::Value, other: serde_json::Value) {
    use serde_json::Value::{Array, Null, Object};
    match (value, other) {
        (_, Null) => {}
        (Object(existing), Object(other)) => {
            for (key, inner) in other {
                merge_values(existing.entry(key).or_insert(Null), inner);
            }
        }
        (Array(existing), Array(other)) => existing.extend(other),
        (existing, other) => *existing = other,
    }
}

/// Serializes `value` as one line of JSON, including the newline.
pub fn to_json_line(value: &impl serde::Serialize) -> Vec<u8> {
    let mut line = serde_json::to_vec(value).expect("stored types have only strings as keys");
    line.push(b'\n');
    line
}
