//! Formats text for display, and escapes untrusted text so that a terminal or a host does not interpret it.

use std::borrow::Cow;

/// Truncates `text` to at most `max_bytes`, and appends an ellipsis if any text was removed.
pub fn truncate_text(text: &str, max_bytes: usize) -> String {
    if text.len() <= max_bytes { text.into() } else { format!("{}…", &text[..text.floor_char_boundary(max_bytes)]) }
}

/// Formats `count` with the singular or plural of `noun`: `1 job`, `2 jobs`.
pub fn format_count(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// Returns the element of `known_names` of which `input` is most likely a misspelling, if the edit distance is at most
/// a third of the name's length, or 1 for a short name.
pub fn find_closest_name<'a>(input: &str, known_names: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let input = input.to_lowercase();
    let candidates = known_names.into_iter().filter(|name| name.len().abs_diff(input.len()) <= 8);
    let (distance, name) =
        candidates.map(|name| (strsim::damerau_levenshtein(&input, &name.to_lowercase()), name)).min()?;
    (distance <= (name.len() / 3).max(1)).then_some(name)
}

/// Escapes each file mention, `@path`, as `\@path`. A host (a coding agent such as Claude Code) would otherwise attach
/// that file to the conversation, without a permission check.
///
/// Gemini CLI also recognizes a mention in the middle of a word, so email addresses are escaped too.
pub fn escape_mentions(text: &str) -> Cow<'_, str> {
    if !text.contains('@') {
        return text.into();
    }
    let mut escaped = String::with_capacity(text.len() + 16);
    let mut chars = text.chars().peekable();
    while let Some(c) = chars.next() {
        if c == '@' && chars.peek().is_none_or(|next| !matches!(next, ' ' | '\n')) && !escaped.ends_with('\\') {
            escaped.push('\\');
        }
        escaped.push(c);
    }
    escaped.into()
}

/// Escapes file mentions in `json` by writing each `@` as a Unicode escape. In JSON an `@` is always inside a string,
/// so the decoded value is unchanged.
pub fn escape_mentions_in_json(json: &str) -> String {
    json.replace('@', "\\u0040")
}

/// Escapes control and bidirectional formatting characters. The escape sequences are those of JSON, so JSON text stays
/// valid.
pub fn escape_controls(text: &str) -> Cow<'_, str> {
    if text.bytes().all(|byte| (b' '..=b'~').contains(&byte)) {
        return text.into();
    }
    let mut escaped = String::with_capacity(text.len());
    for c in text.chars() {
        match c {
            '\n' | '\r' | '\t' => escaped.extend(c.escape_default()),
            '\0'..' ' | '\x7f'..='\u{9f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}' => {
                escaped += &format!("\\u{:04x}", u32::from(c));
            }
            _ => escaped.push(c),
        }
    }
    escaped.into()
}

/// Applies [`escape_controls`] to `text`, but preserves line breaks and tabs.
pub fn escape_for_terminal(text: &str) -> String {
    let escape_line = |line: &str| line.split('\t').map(escape_controls).collect::<Vec<_>>().join("\t");
    text.lines().map(escape_line).collect::<Vec<_>>().join("\n")
}
