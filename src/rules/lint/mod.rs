//! Semantic checks for rules whose values are individually valid.
//!
//! [`report_errors`] is part of parsing. [`report_warnings`] finds likely mistakes, and runs only in `hookrules check`
//! and `hookrules status`. Each check adds its findings to the diagnostics.

mod command;
mod fields;
mod logic;
mod syntax_mistakes;

use super::condition::Condition;
use super::diagnostic::Diagnostics;
use super::events::{self, EventName, ReplyKind};
use super::model::{Action, ActionKind};
use super::parsed::{ParsedFile, ParsedRule, RuleScope, TemplateKey};
use super::raw::rule::ReportMode;
use super::template::Variable;

pub fn report_errors(parsed: &ParsedRule, scope: RuleScope, diagnostics: &mut Diagnostics) {
    check_reply_support(parsed, diagnostics);
    check_allow_rule(parsed, diagnostics);
    check_placeholder_keys(parsed, diagnostics);
    check_expiry(parsed, diagnostics);
    command::report_errors(parsed, scope, diagnostics);
}

pub fn report_warnings(file: &mut ParsedFile, get_event_fields: fields::EventFieldLookup) {
    let diagnostics = &mut file.diagnostics;
    for parsed in &file.rules {
        fields::report_warnings(parsed, get_event_fields, diagnostics);
        syntax_mistakes::report_warnings(parsed, diagnostics);
        command::report_warnings(parsed, diagnostics);
        logic::check_contradictions(parsed, diagnostics);
        logic::check_timer_events(parsed, diagnostics);
        logic::check_allow_patterns(parsed, diagnostics);
        logic::check_watched_paths(parsed, diagnostics);
    }
    logic::check_shadowed_rules(&file.rules, diagnostics);
}

fn check_allow_rule(parsed: &ParsedRule, diagnostics: &mut Diagnostics) {
    let rule = &parsed.rule;
    if rule.action.get_kind() != ActionKind::Allow {
        return;
    }
    if rule.on.iter().any(|event| *event != EventName::PreToolUse) {
        diagnostics.add_error(parsed.get_span(&parsed.raw.on), "`allow` is for PreToolUse only");
    }
    for (_, span) in parsed.iter_checks().filter(|(check, _)| check.condition.uses_file()) {
        diagnostics
            .add_error(span, "an `allow` cannot test whether `{{file}}` exists")
            .set_help("move the condition to an `ask` rule, which takes precedence");
    }
    let selects_calls = |condition: &Condition| condition.is_call_selector() || matches!(condition, Condition::Tool(_));
    if !rule.checks.iter().any(|check| !check.is_unless && selects_calls(&check.condition)) {
        diagnostics
            .add_error(&parsed.header_span, "this `allow` names no tool, command or path")
            .set_help("add `when.shell`, `when.writes` or `when.tool`");
    }
}

fn check_reply_support(parsed: &ParsedRule, diagnostics: &mut Diagnostics) {
    for key in [&parsed.raw.success, &parsed.raw.failure] {
        let is_run = parsed.rule.action.get_kind() == ActionKind::Run;
        if is_run && key.value == Some(ReportMode::Wake) {
            diagnostics
                .add_error(parsed.get_span(key), "a `run` cannot `wake`: the session waits for it")
                .set_help("use `spawn` or `arm`");
        } else if !is_run && key.value == Some(ReportMode::Deny) {
            diagnostics
                .add_error(parsed.get_span(key), "a job cannot `deny`: it finishes after the hook has replied")
                .set_help("use `context` or `wake`");
        }
    }
    // After a tool has run, the failure of a `run` can still be sent to the model, but the call can no longer be
    // denied.
    let is_post_tool_denial = |event: &EventName| {
        parsed.rule.action.get_kind() == ActionKind::Deny
            && matches!(event, EventName::PostToolUse | EventName::PostToolBatch)
    };
    for (kind, span) in parsed.list_replies() {
        let supports_reply =
            |event: &EventName| event.get_allowed_replies().contains(&kind) && !is_post_tool_denial(event);
        for event in parsed.rule.on.iter().filter(|event| !supports_reply(event)) {
            let supporting_events: Vec<EventName> = EventName::iter_known().filter(supports_reply).collect();
            diagnostics.add_error(span, format!("{event} does not support `{kind}`")).set_help(match (kind, event) {
                (ReplyKind::Context, EventName::Stop) => {
                    "context on Stop would loop: use `deny` to make the model continue".into()
                }
                _ => format!(
                    "the events that support `{kind}` are: {}",
                    events::join_event_names(&supporting_events, ", ")
                ),
            });
        }
    }
}

/// Reports each placeholder that is used in a TOML key that does not allow it.
fn check_placeholder_keys(parsed: &ParsedRule, diagnostics: &mut Diagnostics) {
    for (key, template, span) in parsed.list_templates() {
        for placeholder in template.iter_placeholders() {
            let reason = match placeholder.get_variable() {
                Variable::Collected if !parsed.raw.collect.is_present() => "needs an `arm` rule with `collect`",
                Variable::Collected | Variable::Dir | Variable::ClaudeLogin if key != TemplateKey::CommandOrEnv => {
                    "is allowed only in `command` and `env`"
                }
                Variable::Env(_) if key == TemplateKey::Collect => {
                    "cannot be collected: that would write the environment to disk"
                }
                _ => continue,
            };
            diagnostics.add_error(span, format!("`{placeholder}` {reason}"));
        }
    }
}

/// Reports a job that would expire before its `debounce` delay has elapsed.
fn check_expiry(parsed: &ParsedRule, diagnostics: &mut Diagnostics) {
    if let Action::Job(job) = &parsed.rule.action
        && let Some(timer) = job.timer.as_ref().filter(|timer| timer.debounce >= job.expires)
    {
        diagnostics
            .add_error(
                parsed.get_span(&parsed.raw.debounce),
                format!("the job expires after {}, before its timer fires", job.expires),
            )
            .set_help(format!("set `expires` to more than {}", timer.debounce));
    }
}
