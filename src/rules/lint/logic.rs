//! Checks for rules, patterns and timer events that can never take effect.

use crate::rules::condition::{Check, Condition, Measure, ValuePattern};
use crate::rules::diagnostic::Diagnostics;
use crate::rules::events::EventName;
use crate::rules::glob::{Glob, PathGlob};
use crate::rules::model::{Action, Rule, ShadowScope};
use crate::rules::parsed::ParsedRule;
use crate::rules::shell_pattern::ShellPattern;
use crate::rules::units::Comparison;

/// The maximum number of other rules or checks that one rule or check is compared with, so that the run time is linear
/// in the file size.
const MAX_COMPARISON_COUNT: usize = 200;

/// Returns true if each item of `narrow` is covered by some item of `wide`. `covers` receives the `wide` item first.
fn is_each_covered<T>(narrow: &[T], wide: &[T], covers: impl Fn(&T, &T) -> bool) -> bool {
    narrow.iter().all(|narrow| wide.iter().any(|wide| covers(wide, narrow)))
}

/// Returns true only if `wide` matches whenever `narrow` matches. False negatives are possible.
fn implies_condition(narrow: &Condition, wide: &Condition) -> bool {
    use Condition::*;
    match (narrow, wide) {
        (Host(a), Host(b)) => is_each_covered(a, b, PartialEq::eq),
        // The value of `{{file}}` depends on the rule's other conditions.
        (Exists(_), _) if narrow.uses_file() => false,
        (Exists(a), Exists(b)) => is_each_covered(a, b, PartialEq::eq),
        (Tool(a), Tool(b)) | (Branch(a), Branch(b)) => is_each_covered(a, b, Glob::covers_glob),
        (Cwd(a), Cwd(b)) | (Project(a), Project(b)) | (File(a), File(b)) => {
            is_each_covered(a, b, PathGlob::covers_glob)
        }
        (Shell(a), Shell(b)) => is_each_covered(a, b, ShellPattern::covers_pattern),
        (Shell(_), Tool(tools)) => tools.iter().any(|tool| tool.matches_text("bash")),
        (Regex(path_a, a), Regex(path_b, b)) => path_a == path_b && is_each_covered(a, b, PartialEq::eq),
        (Env(key_a, a), Env(key_b, b)) | (Field(key_a, a), Field(key_b, b)) => {
            key_a == key_b
                && is_each_covered(a, b, |wide, narrow| match (wide, narrow) {
                    (ValuePattern::Glob(wide), ValuePattern::Glob(narrow)) => wide.covers_glob(narrow),
                    (ValuePattern::Present(true), ValuePattern::Glob(narrow)) => {
                        narrow.as_literal().is_some_and(|text| !matches!(text, "" | "0" | "false"))
                    }
                    _ => wide == narrow,
                })
        }
        (Transcript(measure_a, a), Transcript(measure_b, b)) => {
            measure_a == measure_b
                && iter_sample_values(a.iter().chain(b))
                    .all(|value| !matches_any_comparison(a, value) || matches_any_comparison(b, value))
        }
        _ => narrow == wide,
    }
}

fn matches_any_comparison(comparisons: &[Comparison], value: f64) -> bool {
    comparisons.iter().any(|comparison| comparison.matches_value(value))
}

/// Returns a non-negative integer from each interval in which the results of `comparisons` are constant, so that
/// testing these values is exhaustive.
fn iter_sample_values<'a>(comparisons: impl Iterator<Item = &'a Comparison>) -> impl Iterator<Item = f64> {
    let boundary_values =
        comparisons.flat_map(|comparison| [-1.0, 0.0, 1.0].map(|step| comparison.bound.floor() + step));
    boundary_values.chain([0.0]).filter(|value| *value >= 0.0)
}

/// Returns true only if `a` is a `when` check and no event can pass both `a` and `b`.
fn is_contradictory_pair(a: &Check, b: &Check) -> bool {
    use Condition::*;
    match (&a.condition, &b.condition) {
        _ if a.is_unless => false,
        (when, unless) if b.is_unless => implies_condition(when, unless),
        (Shell(_), File(_)) => true,
        (Shell(_), Tool(_)) => !implies_condition(&a.condition, &b.condition),
        (File(_), Tool(tools)) => tools.iter().all(|tool| tool.as_literal() == Some("bash")),
        (Transcript(Measure::ConversationSize, conversation_sizes), Transcript(Measure::FileSize, file_sizes)) => {
            let sample_sizes: Vec<f64> = iter_sample_values(conversation_sizes.iter().chain(file_sizes)).collect();
            !sample_sizes.iter().any(|&conversation_size| {
                matches_any_comparison(conversation_sizes, conversation_size)
                    && sample_sizes.iter().any(|&file_size| {
                        file_size >= conversation_size && matches_any_comparison(file_sizes, file_size)
                    })
            })
        }
        _ => false,
    }
}

pub fn check_contradictions(parsed: &ParsedRule, diagnostics: &mut Diagnostics) {
    let checks = &parsed.rule.checks;
    for (check, span) in parsed.iter_checks() {
        let key = check.format_key();
        if let Condition::Transcript(_, comparisons) = &check.condition
            && iter_sample_values(comparisons.iter())
                .all(|value| matches_any_comparison(comparisons, value) == check.is_unless)
        {
            diagnostics.add_warning(span, format!("`{key}` excludes every transcript, so this rule never fires"));
        } else if let Some(other) =
            checks.iter().take(MAX_COMPARISON_COUNT).find(|other| is_contradictory_pair(check, other))
        {
            let has_file_condition =
                matches!(check.condition, Condition::File(_)) || matches!(other.condition, Condition::File(_));
            diagnostics.add_warning(span, format!("`{key}` and `{}` contradict each other, so this rule never fires", other.format_key())).set_help(
                if has_file_condition && !other.is_unless {
                    "`file` is for file tools: match a command's files with `when.reads`, `when.writes` or `when.deletes`"
                } else {
                    "all `when` conditions and no `unless` condition must match: change a condition, or write two rules"
                },
            );
        }
    }
}

/// Warns about a per-session timer that is armed on SessionEnd and has a `cancel_on` event that cannot follow
/// SessionEnd.
pub fn check_timer_events(parsed: &ParsedRule, diagnostics: &mut Diagnostics) {
    let Some(timer) = parsed.rule.action.get_timer() else { return };
    if parsed.rule.on == [EventName::SessionEnd]
        && parsed.rule.key.as_ref().is_none_or(|key| key.as_str().contains("session_id"))
        && let Some(event) =
            timer.cancel_on.iter().find(|event| !matches!(event, EventName::SessionStart | EventName::SessionEnd))
    {
        diagnostics
            .add_warning(
                parsed.get_span(&parsed.raw.cancel_on),
                format!("no {event} follows SessionEnd in a session, so nothing cancels this timer"),
            )
            .set_help("to wait until the session is idle, arm the timer on Stop");
    }
}

/// Returns true only if `earlier` matches every event that `later` matches.
fn covers_rule(earlier: &Rule, later: &Rule) -> bool {
    let is_implied = |wide: &Check| {
        later.checks.iter().any(|narrow| match (wide.is_unless, narrow.is_unless) {
            (false, false) => implies_condition(&narrow.condition, &wide.condition),
            (true, true) => implies_condition(&wide.condition, &narrow.condition),
            _ => false,
        })
    };
    later.on.iter().all(|event| earlier.on.contains(event)) && earlier.checks.iter().all(is_implied)
}

/// Warns about each rule that is shadowed: an earlier rule matches all of its events and prevents it from firing.
pub fn check_shadowed_rules(rules: &[ParsedRule], diagnostics: &mut Diagnostics) {
    for (index, later) in rules.iter().enumerate() {
        let preceding_rules = &rules[index.saturating_sub(MAX_COMPARISON_COUNT)..index];
        let required_shadowing = if later.rule.is_guard() || later.rule.exempts_from_guard {
            ShadowScope::All
        } else {
            ShadowScope::AllExceptGuards
        };
        let mut shadowing_rules =
            preceding_rules.iter().map(|parsed| &parsed.rule).filter(|rule| rule.shadowing >= required_shadowing);
        if let Some(earlier) = shadowing_rules.find(|earlier| covers_rule(earlier, &later.rule)) {
            diagnostics
                .add_warning(
                    later.get_span(&later.raw.name),
                    format!("this rule never fires: the earlier rule `{}` shadows it for all events", earlier.name),
                )
                .set_help(format!("move it above `{0}`, or give `{0}` `continue = true`", earlier.name));
        }
    }
}

/// Warns about each `when.shell` pattern of an `allow` rule that can never approve a command.
pub fn check_allow_patterns(parsed: &ParsedRule, diagnostics: &mut Diagnostics) {
    for (check, span) in
        parsed.iter_checks().filter(|(check, _)| parsed.rule.action == Action::Allow && !check.is_unless)
    {
        let Condition::Shell(patterns) = &check.condition else { continue };
        for (pattern, reason) in patterns.iter().filter_map(|pattern| Some((pattern, pattern.find_allow_blocker()?))) {
            diagnostics
                .add_warning(span, format!("`{pattern}` can never approve a command, because {reason}"))
                .set_help("remove the pattern, and allow the command in the host's own permissions");
        }
    }
}

pub fn check_watched_paths(parsed: &ParsedRule, diagnostics: &mut Diagnostics) {
    if parsed.rule.on.contains(&EventName::FileChanged) && parsed.rule.list_watched_paths().is_empty() {
        diagnostics
            .add_warning(
                parsed.get_span(&parsed.raw.on),
                "FileChanged is sent only for watched files, and this rule names no file to watch",
            )
            .set_help("add `when.file` with a file name or a directory, such as \".env\" or \"config/*.toml\"");
    }
}
