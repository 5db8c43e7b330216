//! Parses a script within the limits, and recovers the statements that precede a syntax error.
//!
//! The parsing itself is done by rable, a third-party crate that parses bash.

mod adapter;
mod ambiguities;
mod words;

use super::environment::SubprocessParser;
use super::limits::{MAX_PARSED_BYTES, MAX_SUBPROCESS_PARSE_COUNT};
use super::syntax::Node;

/// The maximum number of attempts to parse a script. After a syntax error, each attempt uses a shorter prefix.
const MAX_PREFIX_ATTEMPT_COUNT: usize = 8;

pub struct Parser {
    subprocess_parser: SubprocessParser,
    remaining_subprocess_count: usize,
}

impl Parser {
    pub fn new(subprocess_parser: SubprocessParser) -> Self {
        Self { subprocess_parser, remaining_subprocess_count: MAX_SUBPROCESS_PARSE_COUNT }
    }

    /// Returns the statements of `text`. The remaining text, if any does not parse, follows them as [`Node::Unparsed`].
    pub fn parse_script(&mut self, text: &str) -> Vec<Node> {
        let parsed_prefix =
            if is_safe_to_parse_in_process(text) { Some(parse_prefix(text)) } else { self.parse_in_subprocess(text) };
        let (mut statements, parsed_bytes) = parsed_prefix.unwrap_or_default();
        if parsed_bytes < text.len() {
            statements.push(Node::Unparsed(text[parsed_bytes..].into()));
        }
        statements
    }

    /// Returns the result of [`parse_prefix`], or `None` if the subprocess fails or no more subprocesses are permitted.
    fn parse_in_subprocess(&mut self, text: &str) -> Option<(Vec<Node>, usize)> {
        self.remaining_subprocess_count = self.remaining_subprocess_count.checked_sub(1)?;
        let Some(bytes) = (self.subprocess_parser)(truncate_to_limit(text)) else {
            // No further subprocess is started, because each could reach the CPU time limit as well.
            self.remaining_subprocess_count = 0;
            return None;
        };
        postcard::from_bytes(&bytes).ok()
    }
}

/// Parses `text` in the current process, and serializes the result for [`Parser`].
pub fn parse_to_bytes(text: &str) -> Vec<u8> {
    postcard::to_vec(&parse_prefix(text)).unwrap_or_default()
}

/// Returns the prefix of `text` whose statements end within `MAX_PARSED_BYTES`.
fn truncate_to_limit(text: &str) -> &str {
    if text.len() <= MAX_PARSED_BYTES { text } else { &text[..find_statement_end(text, MAX_PARSED_BYTES)] }
}

/// Returns true if parsing `text` needs little time and stack, whatever its syntax.
fn is_safe_to_parse_in_process(text: &str) -> bool {
    let count_bytes = |set: &[u8]| text.bytes().filter(|byte| set.contains(byte)).count();
    // rable may read the inside of a bracket more than once, and may recurse for each operator. The limits are
    // 8 KiB of text, 12 opening brackets or backticks, and 300 operator characters.
    text.len() <= 8 << 10 && count_bytes(b"({[`") <= 12 && count_bytes(b";&|!~+-*=?,\n") <= 300
}

/// Returns the statements of the longest prefix of `text` that was found to parse, and the length of that prefix.
fn parse_prefix(text: &str) -> (Vec<Node>, usize) {
    let mut prefix_length = text.len();
    for _ in 0..MAX_PREFIX_ATTEMPT_COUNT {
        match adapter::parse_statements(&text[..prefix_length]) {
            Ok(statements) => return (statements, prefix_length),
            Err(error_offset) => prefix_length = find_statement_end(text, error_offset.min(prefix_length)),
        }
    }
    (Vec::new(), 0)
}

/// Returns the offset of the last statement separator before `end_offset`, or 0 if there is none.
fn find_statement_end(text: &str, end_offset: usize) -> usize {
    let prefix = &text[..text.floor_char_boundary(end_offset)];
    ["\n", ";", "&&", "||"].iter().filter_map(|separator| prefix.rfind(separator)).max().unwrap_or(0)
}
