//! Brace expansion: `a{b,c}` and `{1..3}`.

use std::ops::Range;

use super::limits::Budget;
use super::quoting::{iter_unquoted_characters, quote_literal, remove_quotes};
use super::word_segments::is_name_character;

/// A longer sequence is represented by its first member, its last member and a wildcard, which matches the members that
/// exist as files.
const MAX_SEQUENCE_LENGTH: u64 = 1024;

/// Returns the words that `word` expands to, with their quotes. The list is incomplete if `budget` is exhausted.
pub fn expand_braces(word: &str, budget: &mut Budget) -> Vec<String> {
    let mut expanded_words = Vec::new();
    let mut pending_words = vec![word.to_owned()];
    while let Some(word) = pending_words.pop() {
        let Some((range, alternatives)) = find_brace_group(&word) else {
            expanded_words.push(word);
            continue;
        };
        for alternative in alternatives.iter().rev() {
            if !budget.try_spend(word.len() - range.len() + alternative.len()) {
                return expanded_words;
            }
            pending_words.push([&word[..range.start], alternative, &word[range.end..]].concat());
        }
    }
    expanded_words
}

/// Returns true if bash and zsh may expand the braces of `word` differently. They agree on lists without quotes and on
/// ascending sequences of unpadded numbers.
pub fn has_nonportable_braces(word: &str) -> bool {
    let is_number = |text: &str| text.parse::<u32>().is_ok_and(|number| number.to_string() == text);
    let is_portable_sequence =
        |content: &str| content.split_once("..").is_some_and(|(first, last)| is_number(first) && is_number(last));
    let mut open_offsets = Vec::new();
    iter_unquoted_characters(word).any(|(offset, character)| match character {
        // Deeper nesting counts as nonportable, which keeps this scan linear in the length of `word`.
        '{' => {
            open_offsets.push(offset);
            open_offsets.len() > 2
        }
        '}' => open_offsets.pop().is_none_or(|start| {
            let content = &word[start + 1..offset];
            // zsh recognizes a sequence after it has removed quotes and expanded variables.
            content.contains(['$', '`']) || (remove_quotes(content).contains("..") && !is_portable_sequence(content))
        }),
        _ => false,
    })
}

/// Returns `word` with `${NAME}` for each `$NAME` that ends at a delimiter of a brace list. zsh expands variables
/// before braces, so `$a{b,c}` uses the variable `a`, whereas bash uses `ab` and `ac`.
pub fn delimit_variable_names(word: &str) -> String {
    let mut delimited_word = String::new();
    let mut copied_length = 0;
    for (offset, _) in iter_unquoted_characters(word).filter(|(_, character)| *character == '$') {
        let suffix = word[offset + 1..].trim_start_matches(is_name_character);
        let name = &word[offset + 1..word.len() - suffix.len()];
        if !name.is_empty() && suffix.starts_with(['{', ',', '}']) {
            delimited_word.extend([&word[copied_length..offset], "${", name, "}"]);
            copied_length = word.len() - suffix.len();
        }
    }
    delimited_word + &word[copied_length..]
}

/// Returns the range and the alternatives of the expandable group that starts first in `word`.
fn find_brace_group(word: &str) -> Option<(Range<usize>, Vec<String>)> {
    // For each open brace, its offset and then the offsets of its commas.
    let mut open_groups: Vec<Vec<usize>> = Vec::new();
    let mut first_group: Option<Vec<usize>> = None;
    for (offset, character) in iter_unquoted_characters(word) {
        match (character, open_groups.last_mut()) {
            ('{', _) => open_groups.push(vec![offset]),
            (',', Some(delimiter_offsets)) => delimiter_offsets.push(offset),
            ('}', Some(delimiter_offsets)) => {
                let is_expandable =
                    delimiter_offsets.len() > 1 || parse_sequence(&word[delimiter_offsets[0] + 1..offset]).is_some();
                if is_expandable && first_group.as_ref().is_none_or(|first| delimiter_offsets[0] < first[0]) {
                    delimiter_offsets.push(offset);
                    first_group = Some(std::mem::take(delimiter_offsets));
                }
                open_groups.pop();
            }
            _ => {}
        }
    }
    let delimiter_offsets = first_group?;
    let contents = delimiter_offsets.array_windows().map(|&[start, end]| &word[start + 1..end]);
    let alternatives = match delimiter_offsets[..] {
        [start, end] => parse_sequence(&word[start + 1..end])?.list_members(),
        _ => contents.map(Into::into).collect(),
    };
    Some((delimiter_offsets[0]..delimiter_offsets[delimiter_offsets.len() - 1] + 1, alternatives))
}

/// A sequence expression: `{FIRST..LAST}` or `{FIRST..LAST..STEP}`.
struct Sequence {
    first: i64,
    last: i64,
    step: u64,
    /// The width to which numbers are padded with zeros, or `None` for a sequence of characters.
    number_width: Option<usize>,
}

fn parse_sequence(content: &str) -> Option<Sequence> {
    // No valid sequence is longer than 64 bytes, and the limit keeps the scan of nested braces linear.
    let mut parts = (content.len() <= 64).then(|| content.splitn(3, ".."))?;
    let (first, last) = (parts.next()?, parts.next()?);
    let step = parts.next().map_or(Some(1), |step| step.parse::<i32>().ok())?.unsigned_abs().max(1).into();
    if let (Ok(first_number), Ok(last_number)) = (first.parse::<i32>(), last.parse::<i32>()) {
        let is_padded = [first, last].iter().any(|number| number.len() > 1 && number.starts_with('0'));
        let width = if is_padded { first.len().max(last.len()) } else { 0 };
        return Some(Sequence {
            first: first_number.into(),
            last: last_number.into(),
            step,
            number_width: Some(width),
        });
    }
    let (&[first], &[last]) = (first.as_bytes(), last.as_bytes()) else { return None };
    Some(Sequence { first: first.into(), last: last.into(), step, number_width: None })
}

impl Sequence {
    fn list_members(&self) -> Vec<String> {
        let format_member = |member: i64| match self.number_width {
            Some(width) => format!("{member:0width$}"),
            None => quote_literal(&char::from(member as u8).to_string()),
        };
        let step_count = self.first.abs_diff(self.last) / self.step;
        if step_count >= MAX_SEQUENCE_LENGTH {
            return vec![format_member(self.first), "[0-9]*".into(), format_member(self.last)];
        }
        let direction = (self.last - self.first).signum();
        (0..=step_count).map(|index| format_member(self.first + direction * (index * self.step) as i64)).collect()
    }
}
