//! Splits text that was not parsed into lists of tokens, each of which may be a command.

/// A longer list exhausts the budget of the analysis anyway, so the limit only bounds the memory for one list.
const MAX_TOKENS_PER_LIST: usize = 200_000;

/// Returns the tokens of `line`, divided at the operators that separate commands. A quoted string stays in one token
/// with its quotes. A quote that is not closed on the line only ends a token.
pub fn split_into_token_lists(line: &str) -> impl Iterator<Item = Vec<&str>> {
    let mut remainder = line;
    std::iter::from_fn(move || {
        let mut tokens = Vec::new();
        while !remainder.is_empty() && tokens.len() < MAX_TOKENS_PER_LIST {
            let (token, after) = remainder.split_at(measure_token(remainder));
            // A trailing `$` is removed, because it may be the start of `$(`.
            let token = token.trim_end_matches('$');
            if !token.is_empty() {
                tokens.push(token);
            }
            remainder = after.get(1..).unwrap_or_default();
            if after.starts_with([';', '&', '|', '(', ')', '`']) && !tokens.is_empty() {
                break;
            }
        }
        (!tokens.is_empty()).then_some(tokens)
    })
}

/// Returns the length in bytes of the token at the start of `text`.
fn measure_token(text: &str) -> usize {
    let mut offset = 0;
    while let Some(&byte) = text.as_bytes().get(offset) {
        offset += match byte {
            b'\\' => 2,
            b'\'' | b'"' => match text[offset + 1..].find(char::from(byte)) {
                Some(content_length) => content_length + 2,
                None => break,
            },
            b' ' | b'\t' | b'\r' | b'<' | b'>' | b';' | b'&' | b'|' | b'(' | b')' | b'`' => break,
            _ => 1,
        };
    }
    offset.min(text.len())
}

/// Returns `line` without quotes and backslashes and with `;` for each `\n` escape, so that a quoted script is split
/// into tokens too. Returns `None` if `line` has none of those characters.
pub fn strip_quote_characters(line: &str) -> Option<String> {
    const QUOTE_CHARACTERS: [char; 3] = ['\'', '"', '\\'];
    line.contains(QUOTE_CHARACTERS).then(|| line.replace("\\n", ";").replace(QUOTE_CHARACTERS, ""))
}
