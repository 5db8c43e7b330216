//! Decides whether a script for sed, awk or jq is free of side effects: it cannot run a command, open a file or read
//! the environment. An `allow` rule approves a command with an inline script only in that case.

use super::program_spec::ScriptLanguage;

/// Each of these lets an awk program run a command, open a file or read the environment.
const UNSAFE_AWK_SYNTAX: &[&str] = &[
    "system",
    "getline",
    "ARGV",
    "ARGC",
    "ENVIRON",
    "SYMTAB",
    "PROCINFO",
    "bindtextdomain",
    "extension",
    "|",
    ">",
    "@",
    "\\\n",
];
/// Each of these lets a jq or yq program read the environment, load a file or evaluate further code. `load` is
/// also the prefix of several yq operators.
const UNSAFE_JQ_NAMES: &[&str] = &[
    "ENV",
    "env",
    "envsubst",
    "eval",
    "get_search_list",
    "import",
    "include",
    "load",
    "modulemeta",
    "strenv",
    "strload",
    "system",
];

pub fn is_side_effect_free(language: ScriptLanguage, script: &str) -> bool {
    match language {
        ScriptLanguage::Pattern => true,
        ScriptLanguage::Sed => !has_ambiguous_trail_byte(script) && validate_sed_commands(script).is_some(),
        ScriptLanguage::Awk => !UNSAFE_AWK_SYNTAX.iter().any(|syntax| script.contains(syntax)),
        ScriptLanguage::Jq => is_side_effect_free_jq(script),
        ScriptLanguage::Code => false,
    }
}

/// Returns true if `script` uses none of [`UNSAFE_JQ_NAMES`]. String literals are searched too, because they may
/// contain code. A name directly after one `.` is a field, as in `.env`.
pub fn is_side_effect_free_jq(script: &str) -> bool {
    let is_name_character = |character: char| character.is_ascii_alphabetic() || character == '_';
    let is_builtin_at = |offset: usize, name: &str| {
        let (before, after) = (&script[..offset], &script[offset + name.len()..]);
        let is_field = before
            .strip_suffix('.')
            .is_some_and(|before_dot| !before_dot.ends_with(|last: char| last == '.' || last.is_ascii_digit()));
        !is_field && !before.ends_with(is_name_character) && (name == "load" || !after.starts_with(is_name_character))
    };
    !UNSAFE_JQ_NAMES.iter().any(|name| script.match_indices(name).any(|(offset, _)| is_builtin_at(offset, name)))
}

/// Returns true if a sed metacharacter directly follows a non-ASCII byte in `script`. In a GBK, Big5 or Shift JIS
/// locale, sed may decode the two bytes as one character, which changes where a regex or a replacement ends.
fn has_ambiguous_trail_byte(script: &str) -> bool {
    script.as_bytes().array_windows().any(|[lead, trail]| !lead.is_ascii() && br"\[]|@".contains(trail))
}

/// Returns `Some` if `script` consists of addresses and the commands `p`, `d`, `q`, `=` and `s`. Returns `None` at any
/// other command, such as `w`, `r` or `e`.
fn validate_sed_commands(mut script: &str) -> Option<()> {
    loop {
        script = script
            .trim_start_matches(|character: char| character.is_ascii_digit() || " \n;,$!{}+~pdq=".contains(character));
        let Some(command) = script.chars().next() else { return Some(()) };
        script = match command {
            '/' => skip_delimited_text(&script[1..], '/')?,
            's' => {
                let delimiter = script[1..].chars().next().filter(|&delimiter| "/|#,:@".contains(delimiter))?;
                let replacement = skip_delimited_text(&script[2..], delimiter)?;
                skip_delimited_text(replacement, delimiter)?.trim_start_matches(['g', 'I'])
            }
            _ => return None,
        };
    }
}

/// Returns the text after the next unescaped `delimiter`.
fn skip_delimited_text(mut text: &str, delimiter: char) -> Option<&str> {
    loop {
        let mut characters = text.chars();
        text = match characters.next()? {
            '\\' => characters.next().map(|_| characters.as_str())?,
            '[' => skip_bracket_expression(characters.as_str(), delimiter)?,
            '\n' => return None,
            character if character == delimiter => return Some(characters.as_str()),
            _ => characters.as_str(),
        };
    }
}

/// Returns the text after the bracket expression whose content starts `text`. Implementations of sed disagree about a
/// `delimiter` inside brackets, so the result is `None` in that case, and for any nested construct except a class such
/// as `[:alpha:]`.
fn skip_bracket_expression(text: &str, delimiter: char) -> Option<&str> {
    let members = text.strip_prefix('^').unwrap_or(text);
    let mut remainder = members.strip_prefix(']').unwrap_or(members);
    loop {
        remainder = &remainder[remainder.find(['[', ']', '\n', delimiter])?..];
        if let Some(after) = remainder.strip_prefix(']') {
            return Some(after).filter(|after| !text[..text.len() - after.len()].contains(delimiter));
        }
        let class_name = remainder.strip_prefix("[:")?;
        remainder =
            class_name.trim_start_matches(|character: char| character.is_ascii_lowercase()).strip_prefix(":]")?;
    }
}
