//! Divides the source text of a word into literal text and expansions.

use super::quoting::{DOUBLE_QUOTE_ESCAPES, measure_protected_text};

pub struct Segment<'a> {
    pub kind: SegmentKind<'a>,
    /// The literal text, or the source text of an expansion.
    pub text: &'a str,
    pub is_quoted: bool,
}

pub enum SegmentKind<'a> {
    Literal,
    /// `$NAME` or `${NAME}`.
    Parameter(&'a str),
    /// `${NAME…}`. The first field is the name, and the second is the operator or subscript that follows it.
    ModifiedParameter(&'a str, &'a str),
    /// `$(…)` or a command in backticks.
    CommandSubstitution,
    ProcessSubstitution,
    /// An expansion that is not evaluated. It may run code that a variable contains, as `${a@P}` and `$[a]` do.
    Unsupported,
}

/// Where the text that is divided into segments appears.
#[derive(Clone, Copy, PartialEq)]
pub enum WordContext {
    Argument,
    /// The value of an assignment or a here-string, which is neither split into fields nor matched against files.
    Scalar,
    /// The content of a heredoc, in which quotes have no meaning.
    Heredoc,
}

pub fn is_name_character(character: char) -> bool {
    character.is_ascii_alphanumeric() || character == '_'
}

pub fn split_into_segments(word: &str, context: WordContext) -> Vec<Segment<'_>> {
    let mut segments = Vec::new();
    let mut remainder = word;
    let mut is_quoted = context == WordContext::Heredoc;
    while let Some(first) = remainder.chars().next() {
        let build_literal = |text, is_quoted| Segment { kind: SegmentKind::Literal, text, is_quoted };
        let (segment, length) = match first {
            '"' if context != WordContext::Heredoc => {
                is_quoted = !is_quoted;
                (build_literal("", true), 1)
            }
            '\'' if !is_quoted => {
                let content = remainder[1..].split('\'').next().unwrap_or_default();
                (build_literal(content, true), remainder.len().min(content.len() + 2))
            }
            '\\' => match remainder[1..].chars().next() {
                Some('\n') => (build_literal("", is_quoted), 2),
                Some(next) if !is_quoted || DOUBLE_QUOTE_ESCAPES.contains(next) => {
                    (build_literal(&remainder[1..1 + next.len_utf8()], true), 1 + next.len_utf8())
                }
                _ => (build_literal("\\", true), 1),
            },
            _ => {
                let (kind, length) = classify_segment(remainder, is_quoted);
                (Segment { kind, text: &remainder[..length], is_quoted }, length)
            }
        };
        segments.push(segment);
        remainder = &remainder[length..];
    }
    segments
}

/// Returns the kind and the length of the expansion or the literal text at the start of `text`.
fn classify_segment(text: &str, is_quoted: bool) -> (SegmentKind<'_>, usize) {
    match text.as_bytes() {
        [b'$', b'(', ..] | [b'`', ..] => classify_substitution(text, SegmentKind::CommandSubstitution),
        [b'<' | b'>', b'(', ..] if !is_quoted => classify_substitution(text, SegmentKind::ProcessSubstitution),
        [b'$', b'{', ..] => {
            let length = measure_protected_text(text).unwrap_or(text.len());
            let content = text[2..length].strip_suffix('}').unwrap_or_default();
            let kind = match content.split_at(measure_parameter_name(content, usize::MAX)) {
                ("", _) => SegmentKind::Unsupported,
                (name, "") => SegmentKind::Parameter(name),
                (name, modifier) => SegmentKind::ModifiedParameter(name, modifier),
            };
            (kind, length)
        }
        [b'$', b'[', ..] => (SegmentKind::Unsupported, 2),
        // These are zsh's flags for the expansion of a parameter.
        [b'$', b'~' | b'=' | b'^' | b'+', ..] => {
            (SegmentKind::Unsupported, text.len() - text[2..].trim_start_matches(is_name_character).len())
        }
        // A backslash and a newline may hide the start of an expansion.
        [b'$', b'\\', b'\n', ..] => (SegmentKind::Unsupported, 1),
        [b'$', b'\'' | b'"', ..] if !is_quoted => (SegmentKind::Unsupported, 1),
        [b'$', ..] => {
            let (name, after) = text[1..].split_at(measure_parameter_name(&text[1..], 1));
            // zsh treats `$a[1]`, `$a:h` and `$#a` as one expansion, and allows letters outside ASCII in a name.
            let has_zsh_suffix = after.starts_with(|next: char| next == '[' || !next.is_ascii() || next == '\\')
                && !after.starts_with("\\\"")
                || after.strip_prefix(':').is_some_and(|modifier| modifier.starts_with(is_name_character))
                || (name == "#" && after.starts_with(is_name_character));
            let kind = match name {
                "" if after.starts_with(char::is_alphabetic) => SegmentKind::Unsupported,
                "" => SegmentKind::Literal,
                _ if has_zsh_suffix => SegmentKind::ModifiedParameter(name, ""),
                _ => SegmentKind::Parameter(name),
            };
            (kind, 1 + name.len())
        }
        _ => {
            let is_special = |byte: u8| matches!(byte, b'"' | b'\'' | b'\\' | b'$' | b'`' | b'<' | b'>');
            (SegmentKind::Literal, text.bytes().skip(1).position(is_special).map_or(text.len(), |offset| offset + 1))
        }
    }
}

fn classify_substitution<'a>(text: &str, kind: SegmentKind<'a>) -> (SegmentKind<'a>, usize) {
    let length = measure_protected_text(text).unwrap_or(text.len());
    // `length` may be wrong if the substitution contains a comment, a heredoc, `case` or `$'`. The later text would
    // then be parsed incorrectly, so the segment is classified as unsupported.
    let is_end_uncertain = ["#", "<<", "case", "$'"].iter().any(|syntax| text[..length].contains(syntax));
    (if is_end_uncertain { SegmentKind::Unsupported } else { kind }, length)
}

/// Returns the length of the parameter name at the start of `text`. A number has at most `max_digit_count` digits.
fn measure_parameter_name(text: &str, max_digit_count: usize) -> usize {
    match text.bytes().next() {
        Some(b'0'..=b'9') => text.bytes().take(max_digit_count).take_while(u8::is_ascii_digit).count(),
        Some(b'@' | b'*' | b'?' | b'$' | b'#' | b'!' | b'-') => 1,
        _ => text.find(|character| !is_name_character(character)).unwrap_or(text.len()),
    }
}
