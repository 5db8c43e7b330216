//! Matches a glob against a text, character by character, with no compilation and no allocation.

/// Selects whether wildcards match `/`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum GlobMode {
    /// `*`, `?` and `[…]` match any character.
    Text,
    /// `*`, `?` and `[…]` do not match `/`.
    Path,
}

/// A text shorter than this is searched byte by byte, because a substring search has a setup cost.
const MIN_BYTES_FOR_SUBSTRING_SEARCH: usize = 64;

/// A byte offset into the pattern and a byte offset into the text.
#[derive(Clone, Copy)]
struct Offsets {
    pattern: usize,
    text: usize,
}

/// Returns true if `pattern` matches the whole of `text`.
///
/// The syntax is `*`, `?`, `[a-z]`, `[!a]`, `[^a]`, `[[:digit:]]` and `\` as the escape character. In either mode, a
/// `**` that is a whole path component matches zero or more components. Braces, an unclosed `[`, a final `\` and a `\`
/// between brackets are literal.
///
/// Only the most recent `*` and the most recent `**/` are retried, so the time is polynomial.
pub fn matches_glob(pattern: &str, text: &str, mode: GlobMode) -> bool {
    let pattern_bytes = pattern.as_bytes();
    let mut current = Offsets { pattern: 0, text: 0 };
    // The backtracking points of the most recent `*` and `**/`: the pattern offset after the wildcard, and the text
    // offset after the text that the wildcard has matched so far.
    let mut star: Option<Offsets> = None;
    let mut recursive_star: Option<Offsets> = None;
    loop {
        // Literals are compared as bytes. A mismatch can leave `current` inside a character, at a literal byte.
        while let Some(&byte) = pattern_bytes.get(current.pattern)
            && !is_metacharacter(byte)
            && text.as_bytes().get(current.text) == Some(&byte)
        {
            current = Offsets { pattern: current.pattern + 1, text: current.text + 1 };
        }
        let mut min_star_end = None;
        if pattern_bytes.get(current.pattern) == Some(&b'*') {
            let star_count = pattern_bytes[current.pattern..].iter().take_while(|&&byte| byte == b'*').count();
            let is_recursive = star_count == 2 && (current.pattern == 0 || pattern_bytes[current.pattern - 1] == b'/');
            current.pattern += star_count;
            match pattern_bytes.get(current.pattern) {
                None if is_recursive => return true,
                Some(b'/') if is_recursive => {
                    current.pattern += 1;
                    (star, recursive_star) = (None, Some(current));
                    continue;
                }
                _ => (star, min_star_end) = (Some(current), Some(current.text)),
            }
        } else if let Some(next) = match_metacharacter(pattern, text, current, mode) {
            current = next;
            continue;
        } else if current.pattern == pattern.len() && current.text == text.len() {
            return true;
        } else if let Some(star) = star {
            min_star_end = text[star.text..].chars().next().map(|character| star.text + character.len_utf8());
        }
        if let (Some(star), Some(min_end)) = (&mut star, min_star_end) {
            // If the `*` has no possible end, fail without retrying the `**/`: a retry would search only a later part
            // of the text, and fail too.
            let Some(end) = find_star_end(&pattern_bytes[star.pattern..], text, min_end) else { return false };
            if mode == GlobMode::Text || !text.as_bytes()[star.text..end].contains(&b'/') {
                star.text = end;
                current = *star;
                continue;
            }
        }
        let Some(recursive_star) = &mut recursive_star else { return false };
        let Some(index) = text.as_bytes()[recursive_star.text..].iter().position(|&byte| byte == b'/') else {
            return false;
        };
        recursive_star.text += index + 1;
        (star, current) = (None, *recursive_star);
    }
}

/// Returns true if `byte` starts a wildcard or an escape sequence.
fn is_metacharacter(byte: u8) -> bool {
    matches!(byte, b'*' | b'?' | b'[' | b'\\')
}

/// Returns the first offset in `text`, at or after `min_end`, at which `remaining_pattern` can start to match after a
/// `*`.
fn find_star_end(remaining_pattern: &[u8], text: &str, min_end: usize) -> Option<usize> {
    let remaining_text = &text.as_bytes()[min_end..];
    let index = match remaining_pattern.iter().position(|&byte| is_metacharacter(byte)) {
        None => remaining_text.strip_suffix(remaining_pattern)?.len(),
        Some(0) => 0,
        Some(_) if remaining_text.len() < MIN_BYTES_FOR_SUBSTRING_SEARCH => {
            remaining_text.iter().position(|&byte| byte == remaining_pattern[0])?
        }
        Some(literal_length) => memchr::memmem::find(remaining_text, &remaining_pattern[..literal_length])?,
    };
    Some(min_end + index)
}

/// Matches a `?`, a class or an escape sequence against one character of `text`, and returns the offsets after both.
/// Returns `None` if they do not match, or if `pattern` has a literal at `start`.
fn match_metacharacter(pattern: &str, text: &str, start: Offsets, mode: GlobMode) -> Option<Offsets> {
    if !is_metacharacter(*pattern.as_bytes().get(start.pattern)?) {
        return None;
    }
    let mut pattern_chars = pattern[start.pattern..].chars();
    let (element, character) = (pattern_chars.next()?, text[start.text..].chars().next()?);
    let is_wildcard_allowed = mode == GlobMode::Text || character != '/';
    let is_match = match element {
        '?' => is_wildcard_allowed,
        '[' => match match_class(pattern_chars.as_str(), character) {
            Some((is_member, remaining_pattern)) => {
                pattern_chars = remaining_pattern.chars();
                is_member && is_wildcard_allowed
            }
            None => character == '[',
        },
        '\\' => character == pattern_chars.next().unwrap_or('\\'),
        _ => false,
    };
    is_match.then(|| Offsets {
        pattern: pattern.len() - pattern_chars.as_str().len(),
        text: start.text + character.len_utf8(),
    })
}

/// Matches `character` against a character class. `class` is the pattern after the `[`. Returns whether the class
/// matches, and the pattern after the `]`. Returns `None` if the class is not closed.
fn match_class(class: &str, character: char) -> Option<(bool, &str)> {
    let negated_members = class.strip_prefix(['!', '^']);
    let mut remaining = negated_members.unwrap_or(class);
    let mut is_member = false;
    // A `]` is literal if it is the first member, so the loop tests for the end after each member.
    loop {
        if let Some((is_in_named_class, after_name)) = match_named_class(remaining, character) {
            is_member |= is_in_named_class;
            remaining = after_name;
        } else {
            let mut chars = remaining.chars();
            let first = chars.next()?;
            let is_range = chars.as_str().strip_prefix('-').is_some_and(|after_dash| !after_dash.starts_with(']'));
            let last = if is_range { chars.nth(1)? } else { first };
            is_member |= (first..=last).contains(&character);
            remaining = chars.as_str();
        }
        if let Some(after_class) = remaining.strip_prefix(']') {
            return Some((is_member != negated_members.is_some(), after_class));
        }
    }
}

/// If `members` starts with a POSIX class such as `[:digit:]`, returns whether that class contains `character`, and
/// the text after the class. The classes contain only ASCII characters.
fn match_named_class(members: &str, character: char) -> Option<(bool, &str)> {
    let after_colon = members.strip_prefix("[:")?;
    let (name, after_name) = after_colon.split_at(after_colon.find(|c: char| !c.is_ascii_lowercase())?);
    let is_member = match name {
        "alnum" => character.is_ascii_alphanumeric(),
        "alpha" => character.is_ascii_alphabetic(),
        "blank" => matches!(character, '\t' | ' '),
        "cntrl" => character.is_ascii_control(),
        "digit" => character.is_ascii_digit(),
        "graph" => character.is_ascii_graphic(),
        "lower" => character.is_ascii_lowercase(),
        "print" => matches!(character, ' '..='~'),
        "punct" => character.is_ascii_punctuation(),
        "space" => matches!(character, '\t'..='\r' | ' '),
        "upper" => character.is_ascii_uppercase(),
        "xdigit" => character.is_ascii_hexdigit(),
        _ => return None,
    };
    Some((is_member, after_name.strip_prefix(":]")?))
}
