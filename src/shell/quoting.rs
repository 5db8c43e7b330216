//! Scans the quotes, escapes and brackets in the source text of a shell word. Protected text is an escape, a quoted
//! string or an expansion in brackets. Lengths and offsets are in bytes.

/// The characters that a backslash escapes inside double quotes.
pub const DOUBLE_QUOTE_ESCAPES: &str = "$`\"\\\n";

/// Returns `word` without its quotes and escapes. Expansions stay as they were written.
pub fn remove_quotes(word: &str) -> String {
    let mut unquoted_text = String::with_capacity(word.len());
    let mut open_quote = None;
    let mut characters = word.chars().peekable();
    while let Some(character) = characters.next() {
        match (open_quote, character) {
            (None, '\'' | '"') => open_quote = Some(character),
            (Some(quote), _) if character == quote => open_quote = None,
            (None | Some('"'), '\\') => {
                match characters.next_if(|&next| open_quote.is_none() || DOUBLE_QUOTE_ESCAPES.contains(next)) {
                    Some('\n') => {}
                    escaped => unquoted_text.push(escaped.unwrap_or('\\')),
                }
            }
            _ => unquoted_text.push(character),
        }
    }
    unquoted_text
}

/// Returns a word whose value is `text`. It always uses single quotes, so it is also valid next to other text.
pub fn quote_literal(text: &str) -> String {
    format!("'{}'", text.replace('\'', r"'\''"))
}

pub fn is_single_quoted(word: &str) -> bool {
    word.starts_with('\'') && word.ends_with('\'') && word.matches('\'').count() == 2
}

/// Returns true if bash and zsh decode each escape in the `content` of `$'…'` alike.
pub fn has_only_portable_escapes(content: &str) -> bool {
    content.replace("\\\\", "").split('\\').skip(1).all(|escaped| escaped.starts_with(['n', 't', 'r', 'e', '\'', '"']))
}

/// Returns `text` as one double-quoted word, in which only its substitutions are executed.
pub fn enclose_in_double_quotes(text: &str) -> String {
    let mut quoted = String::from('"');
    let mut remainder = text;
    while let Some(character) = remainder.chars().next() {
        let is_protected = remainder.starts_with(['\\', '`']) || remainder.starts_with("$(");
        let length = is_protected.then(|| measure_protected_text(remainder)).flatten().unwrap_or(character.len_utf8());
        if character == '"' {
            quoted.push('\\');
        }
        quoted += &remainder[..length];
        remainder = &remainder[length..];
    }
    // The space prevents a final backslash from escaping the quote.
    quoted + " \""
}

/// The quote that is open at some offset of a word.
#[derive(Clone, Copy, PartialEq)]
pub enum QuoteState {
    Unquoted,
    Single,
    Double,
}

impl QuoteState {
    /// Advances the state past `text`, and returns true if a substitution starts in `text`.
    pub fn scan_for_substitution(&mut self, text: &str) -> bool {
        let mut has_substitution = false;
        let mut bytes = text.bytes().peekable();
        while let Some(byte) = bytes.next() {
            match (*self, byte) {
                (Self::Single, b'\'') | (Self::Double, b'"') => *self = Self::Unquoted,
                (Self::Single, _) => {}
                (_, b'\\') => _ = bytes.next(),
                (Self::Unquoted, b'\'') => *self = Self::Single,
                (Self::Unquoted, b'"') => *self = Self::Double,
                (_, b'`') => has_substitution = true,
                (_, b'$') | (Self::Unquoted, b'<' | b'>') => has_substitution |= bytes.peek() == Some(&b'('),
                _ => {}
            }
        }
        has_substitution
    }
}

/// Returns the length of the construct at the start of `text`, which starts with a quote, a backtick, `(` or `{`.
/// Returns `None` if the construct is not closed. Comments, heredocs and `case` patterns inside it are not recognized.
pub fn measure_enclosed_text(text: &str) -> Option<usize> {
    let mut closing_delimiters: Vec<u8> = Vec::new();
    let mut previous_byte = b' ';
    let mut bytes = text.bytes().enumerate();
    while let Some((offset, byte)) = bytes.next() {
        match (closing_delimiters.last(), byte) {
            (Some(&closing_delimiter), _) if byte == closing_delimiter => _ = closing_delimiters.pop(),
            (Some(b'\''), _) => {}
            (_, b'\\') => _ = bytes.next(),
            (Some(b'`'), _) => {}
            (Some(b'"'), b'(' | b'{') if previous_byte != b'$' => {}
            (Some(b'"'), b'\'') => {}
            (Some(b')'), b'{') if previous_byte != b'$' => {}
            (_, b'(') => closing_delimiters.push(b')'),
            (_, b'{') => closing_delimiters.push(b'}'),
            (_, b'\'' | b'"' | b'`') => closing_delimiters.push(byte),
            _ => {}
        }
        if closing_delimiters.is_empty() {
            return Some(offset + 1);
        }
        previous_byte = byte;
    }
    None
}

/// Returns true if some `$((` in `word` may start a subshell instead of arithmetic.
pub fn may_start_subshell(word: &str) -> bool {
    word.match_indices("$((").any(|(offset, _)| {
        let inner = &word[offset + "$(".len()..];
        // A parenthesis in quotes, in a comment or after a `case` pattern would make the measured length wrong.
        let is_ambiguous = |text: &str| text.contains(['\'', '"', '\\', '#']) || text.contains("case");
        measure_enclosed_text(inner)
            .is_none_or(|length| !inner[length..].starts_with(')') || is_ambiguous(&inner[..length]))
    })
}

/// Returns the scripts between the backticks of `word` that contain an escape, with one level of escapes removed.
/// The shell removes the backslash of `\"` only inside double quotes, so such a script is returned in both forms.
pub fn extract_escaped_backtick_scripts(word: &str) -> Vec<String> {
    let mut scripts = Vec::new();
    let mut open_script: Option<String> = None;
    let mut has_escape = false;
    let mut characters = word.chars();
    while let Some(character) = characters.next() {
        match (character, &mut open_script) {
            ('`', None) => (open_script, has_escape) = (Some(String::new()), false),
            ('`', Some(script)) => {
                scripts.extend(script.contains("\\\"").then(|| script.replace("\\\"", "\"")));
                scripts.extend(open_script.take().filter(|_| has_escape));
            }
            ('\\', None) => _ = characters.next(),
            ('\\', Some(script)) => match characters.next() {
                Some(escaped @ ('`' | '$' | '\\')) => {
                    has_escape = true;
                    script.push(escaped);
                }
                other => script.extend(['\\'].into_iter().chain(other)),
            },
            (_, Some(script)) => script.push(character),
            (_, None) => {}
        }
    }
    scripts
}

/// Returns the length of the escape, the quoted text or the expansion in brackets at the start of `text`, or `None`
/// if `text` starts with an ordinary character. A construct that is not closed extends to the end of `text`.
pub fn measure_protected_text(text: &str) -> Option<usize> {
    let prefix_length = match text.as_bytes() {
        [b'\\', ..] => return Some(text.ceil_char_boundary(2)),
        [b'\'' | b'"' | b'`', ..] => 0,
        [b'$', b'(' | b'{', ..] | [b'<' | b'>', b'(', ..] => 1,
        _ => return None,
    };
    Some(measure_enclosed_text(&text[prefix_length..]).map_or(text.len(), |length| prefix_length + length))
}

/// Returns the characters of `word` that are outside quotes, escapes and expansions, with their offsets.
pub fn iter_unquoted_characters(word: &str) -> impl Iterator<Item = (usize, char)> {
    let mut offset = 0;
    std::iter::from_fn(move || {
        while let Some(length) = measure_protected_text(&word[offset..]) {
            offset += length;
        }
        let character = word[offset..].chars().next()?;
        offset += character.len_utf8();
        Some((offset - character.len_utf8(), character))
    })
}

pub fn has_unquoted_parenthesis(word: &str) -> bool {
    word.contains('(') && iter_unquoted_characters(word).any(|(_, character)| character == '(')
}
