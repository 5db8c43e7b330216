//! Checks for patterns that are valid but match nothing, because they use the syntax of another pattern language.

use crate::rules::condition::Condition;
use crate::rules::diagnostic::Diagnostics;
use crate::rules::events::EventName;
use crate::rules::parsed::ParsedRule;

/// Returns the values that hosts send in `field` of `event`, if that field is an enumeration.
fn get_known_values(event: &EventName, field: &str) -> Option<&'static [&'static str]> {
    match (event, field) {
        (EventName::SessionStart, "source") => Some(&["startup", "resume", "clear", "compact", "fork"]),
        (EventName::SessionEnd, "reason") => Some(&["clear", "logout", "prompt_input_exit", "resume", "other", "exit"]),
        (EventName::PreCompact | EventName::PostCompact, "trigger") => Some(&["manual", "auto"]),
        (EventName::Setup, "trigger") => Some(&["init", "maintenance"]),
        (EventName::FileChanged, "event") => Some(&["change", "add", "unlink"]),
        (EventName::Interrupt, "reason") => Some(&["stop", "permission_denied", "rewind", "other"]),
        _ => None,
    }
}

/// Adds a warning for each pattern that has a known syntax mistake, or that is not a known value of an enumerated
/// payload field.
pub fn report_warnings(parsed: &ParsedRule, diagnostics: &mut Diagnostics) {
    for (check, span) in parsed.iter_checks() {
        for pattern in check.condition.format_alternatives() {
            if let Some((message, hint)) = find_syntax_mistake(&check.condition, &pattern) {
                diagnostics.add_warning(span, message).set_help(hint);
            } else if let (Condition::Field(field, _), [event]) = (&check.condition, &parsed.rule.on[..])
                && let Some(values) = get_known_values(event, field)
                && pattern.chars().all(|c| c.is_alphabetic() || c == '_')
                && !values.iter().chain(&["true", "false"]).any(|value| *value == pattern)
            {
                diagnostics
                    .add_warning(span, format!("no host is known to send `{pattern}` as the {field}"))
                    .suggest_name(&pattern, values.iter().copied());
            }
        }
    }
}

/// Returns a warning message and a hint if `pattern` has a known mistake.
fn find_syntax_mistake(condition: &Condition, pattern: &str) -> Option<(&'static str, &'static str)> {
    use Condition::*;
    let is_path_condition = matches!(condition, Cwd(_) | Project(_) | File(_) | Exists(_));
    let path_pattern = pattern.trim_start_matches("./");
    Some(match condition {
        Tool(_) if pattern.contains('(') => {
            ("`tool` is only the tool's name", "match a command with `when.shell`, and a file with `when.file`")
        }
        Tool(_) if pattern.contains('|') => {
            ("`tool` takes globs, in which `|` is a literal character", "write a list: [\"Edit\", \"Write\"]")
        }
        Tool(_) if pattern.contains(".*") => {
            ("`tool` takes globs, in which `.` is a literal character", "write `*` for `.*`")
        }
        Shell(_) if pattern.starts_with('^') || pattern.ends_with(":*") => (
            "`shell` takes a program and its arguments, each a glob",
            "write \"npm publish\", or use `regex.tool_input.command`",
        ),
        Shell(_) if pattern.starts_with("Bash(") => {
            ("`shell` takes a command, and not a permission rule", "write \"npm publish\" for \"Bash(npm publish:*)\"")
        }
        Shell(_) if pattern.split(' ').next().is_some_and(|program| program.contains('|')) => {
            ("`shell` takes globs, in which `|` is a literal character", "write \"{curl,wget}\", or a list")
        }
        Shell(_)
            if pattern.split(' ').any(|word| word.starts_with(['\u{2010}', '\u{2011}', '–', '—', '−', '‘', '“'])) =>
        {
            (
                "this pattern has a typographic dash or quote, which a shell treats as an ordinary character",
                "retype it as `-`, `--`, `'` or `\"`",
            )
        }
        Regex(..) if pattern.contains('\u{8}') => {
            ("in double quotes, TOML turns `\\b` into a backspace", "put the regex in single quotes")
        }
        Exists(_) if pattern.contains('*') => ("`exists` takes a path, not a glob", "list the paths"),
        _ if is_path_condition && path_pattern.starts_with('$') => {
            ("variables are not expanded in a path", "write `~` for home; a relative path starts at the project")
        }
        _ if is_path_condition && path_pattern.starts_with('!') => {
            ("a leading `!` does not negate a path", "put it under `unless`")
        }
        _ if is_path_condition && pattern.contains(", ") => {
            ("this is one path, with a comma in it", "write a list: [\"a\", \"b\"]")
        }
        _ => return None,
    })
}
