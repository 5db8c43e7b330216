//! Parses the text of a rule file into rules and tests, and collects all errors.

use std::collections::BTreeSet;

use strum::VariantArray;
use toml::de::DeTable;

use super::condition::{Check, Condition, Stage};
use super::diagnostic::{Diagnostics, Span};
use super::events::{EventName, ReplyKind};
use super::model::{
    Action, ActionKind, BusyPolicy, CommandSpec, JobReport, JobSpec, Rule, RunSpec, ShadowScope, StdinSource,
    Throttles, Timer,
};
use super::parsed::{ParsedFile, ParsedRule, RuleScope};
use super::raw::conditions::RawConditions;
use super::raw::reader::{self, Node, Reader};
use super::raw::rule::{RawRule, ReportMode};
use super::raw::table::{Partial, Table};
use super::{lint, timeline};
use crate::base::time::Duration;

pub fn parse_rule_file(text: &str, scope: RuleScope) -> ParsedFile {
    let mut file = ParsedFile { rules: Vec::new(), tests: Vec::new(), diagnostics: Diagnostics::default() };
    let diagnostics = &mut file.diagnostics;
    let (document, syntax_errors) = DeTable::parse_recoverable(text);
    if !syntax_errors.is_empty() {
        report_syntax_errors(text, &syntax_errors, diagnostics);
        return file;
    }

    let mut defaults = Partial::default();
    let mut rule_nodes: &[Node] = &[];
    let mut test_nodes: &[Node] = &[];
    for (name, span, node) in reader::list_entries(document.get_ref()) {
        match name {
            "defaults" => defaults = read_defaults(node, diagnostics),
            "rule" => rule_nodes = reader::get_items(node),
            "test" => test_nodes = reader::get_items(node),
            _ if RawRule::KEYS.contains(&name) => {
                diagnostics
                    .add_error(&span, format!("`{name}` is outside any rule"))
                    .set_help("put a `[[rule]]` line above it");
            }
            _ => diagnostics
                .add_error(&span, format!("unknown key `{name}`"))
                .suggest_name(name, ["defaults", "rule", "test"]),
        }
    }
    let mut rule_names = BTreeSet::new();
    for node in rule_nodes {
        let raw = RawRule::read(node, &mut Reader::new(diagnostics));
        if let Some(name) = &raw.table.name.value
            && !rule_names.insert(name.clone())
        {
            diagnostics
                .add_error(raw.table.name.get_span_or(&raw.span), format!("another rule is already named `{name}`"))
                .set_help("rename one of the rules: timers, throttles and the journal identify a rule by its name");
        }
        if let Some(rule) = build_rule(raw, &defaults, diagnostics) {
            lint::report_errors(&rule, scope, diagnostics);
            file.rules.push(rule);
        }
    }
    mark_guard_exemptions(&mut file.rules);
    file.tests = test_nodes.iter().filter_map(|node| timeline::read_timeline(node, &rule_names, diagnostics)).collect();
    file
}

/// Reports only the first error of each line, because a single syntax mistake causes several errors on its line.
fn report_syntax_errors(text: &str, errors: &[toml::de::Error], diagnostics: &mut Diagnostics) {
    let mut previous_newline_offset = None;
    for error in errors {
        let span = error.span().unwrap_or_default();
        let newline_offset = memchr::memrchr(b'\n', &text.as_bytes()[..span.start.min(text.len())]);
        if previous_newline_offset != Some(newline_offset) {
            diagnostics.add_error(&span, error.message());
        }
        previous_newline_offset = Some(newline_offset);
    }
}

fn read_defaults(node: &Node, diagnostics: &mut Diagnostics) -> Partial<RawRule> {
    let mut defaults = RawRule::read(node, &mut Reader::new(diagnostics));
    if let Some(spans) = std::mem::take(&mut defaults.table.name).spans {
        diagnostics.add_error(&spans.key, "`name` cannot have a default: rule names must be unique");
    }
    defaults
}

/// Applies `defaults` to `partial`, and builds the rule if it then has all the keys that its action requires.
fn build_rule(
    partial: Partial<RawRule>,
    defaults: &Partial<RawRule>,
    diagnostics: &mut Diagnostics,
) -> Option<ParsedRule> {
    let Partial { table: mut raw, span: header_span, has_error } = partial;
    raw.action.apply_defaults(&defaults.table.action);
    if let Some(action) = raw.action.value {
        report_unsupported_keys(action, &raw, diagnostics);
    }
    let action = raw.action.value;
    let has_explicit_limit = raw.limit.is_present();
    raw.copy_missing_keys(&defaults.table, |key| action.is_none_or(|action| action.inherits_key(key)));
    if has_error || defaults.has_error {
        return None;
    }
    let missing_keys = list_missing_keys(&raw);
    for key in &missing_keys {
        let present_keys = raw.list_present_keys();
        let span = present_keys.iter().find(|(name, _)| name == key).map_or(&header_span, |(_, spans)| &spans.value);
        diagnostics
            .add_error(span, format!("this rule needs `{key}`"))
            .set_help(format!("{key}: {}", RawRule::get_key_description(key)));
    }
    let action = action.filter(|_| missing_keys.is_empty())?;
    let (checks, check_spans) = build_checks(&raw).into_iter().unzip();
    let rule = Rule {
        name: raw.name.clone_value().unwrap_or_default(),
        on: raw.on.to_vec(),
        checks,
        throttles: Throttles {
            cooldown: raw.cooldown.value,
            once: raw.once.value.unwrap_or(false),
            new_prompts: raw.new_prompts.value.map(|count| count.0.into()),
            limits: raw.limit.to_vec(),
            shares_limits: !has_explicit_limit && raw.limit.is_present(),
        },
        key: raw.key.clone_value(),
        message: raw.message.clone_value(),
        action: build_action(action, &raw),
        shadowing: match raw.continues.value {
            Some(true) => ShadowScope::None,
            Some(false) => ShadowScope::All,
            None => get_default_shadowing(action),
        },
        exempts_from_guard: false,
    };
    Some(ParsedRule { rule, raw: Box::new(raw), header_span, check_spans })
}

fn report_unsupported_keys(action: ActionKind, raw: &RawRule, diagnostics: &mut Diagnostics) {
    for (key, spans) in raw.list_present_keys().into_iter().filter(|(key, _)| !action.supports_key(key)) {
        let accepting_actions: Vec<_> =
            ActionKind::VARIANTS.iter().filter(|other| other.supports_key(key)).map(ToString::to_string).collect();
        diagnostics
            .add_error(&spans.key, format!("action `{action}` takes no `{key}`"))
            .set_help(format!("the actions that accept this key are: {}", accepting_actions.join(", ")));
    }
}

/// Returns the required keys that are absent or blank in `raw`.
fn list_missing_keys(raw: &RawRule) -> Vec<&'static str> {
    let program = raw.command.value.as_ref().and_then(|argv| argv.0.first());
    // Each pair is the name of a key, and true if `raw` has a value for that key.
    let command_key = ("command", program.is_some_and(|program| !program.as_str().is_empty()));
    let message_key = ("message", raw.message.is_present());
    let mut required_keys = vec![
        ("name", raw.name.value.as_ref().is_some_and(|name| !name.trim().is_empty())),
        ("on", raw.on.value.as_ref().is_some_and(|events| !events.0.is_empty())),
    ];
    match raw.action.value {
        None => required_keys.push(("action", false)),
        Some(ActionKind::Arm) => required_keys.extend([command_key, ("debounce", raw.debounce.is_present())]),
        Some(ActionKind::Spawn | ActionKind::Run | ActionKind::Delegate) => required_keys.push(command_key),
        Some(ActionKind::Context | ActionKind::Warn) => required_keys.push(message_key),
        Some(ActionKind::Log) if raw.to.is_present() => required_keys.push(message_key),
        Some(ActionKind::Log | ActionKind::Skip | ActionKind::Deny | ActionKind::Ask | ActionKind::Allow) => {}
    }
    required_keys.into_iter().filter(|(_, is_present)| !is_present).map(|(key, _)| key).collect()
}

/// Returns the checks sorted by pipeline stage. For each condition, `when` precedes `unless`.
fn build_checks(raw: &RawRule) -> Vec<(Check, Span)> {
    let mut checks = Vec::new();
    for (table, is_unless) in [(&raw.when, false), (&raw.unless, true)] {
        for (condition, span) in table.value.iter().flat_map(RawConditions::list_conditions) {
            checks.push((Check { is_unless, condition }, span));
        }
    }
    let get_key_index = |condition: &Condition| RawConditions::KEYS.iter().position(|key| *key == condition.get_name());
    let selectors: Vec<Condition> = checks
        .iter()
        .filter(|(check, _)| !check.is_unless && check.condition.is_call_selector())
        .map(|(check, _)| check.condition.clone())
        .collect();
    checks.sort_by_key(|(Check { condition, .. }, _)| {
        // A condition on the matched files or commands follows the conditions that select them.
        let follows_selectors =
            condition.uses_file() || selectors.iter().any(|selector| condition.is_evaluated_per_match_of(selector));
        (
            if follows_selectors { Stage::Fields } else { condition.get_stage() },
            follows_selectors,
            get_key_index(condition),
        )
    });
    checks
}

/// Returns the later rules that a matching rule prevents from firing if it has no `continue` key.
fn get_default_shadowing(action: ActionKind) -> ShadowScope {
    match action {
        ActionKind::Log | ActionKind::Context | ActionKind::Warn | ActionKind::Allow | ActionKind::Delegate => {
            ShadowScope::None
        }
        ActionKind::Spawn | ActionKind::Arm | ActionKind::Run => ShadowScope::AllExceptGuards,
        ActionKind::Skip | ActionKind::Deny | ActionKind::Ask => ShadowScope::All,
    }
}

/// Sets [`Rule::exempts_from_guard`] in each of `rules`.
fn mark_guard_exemptions(rules: &mut [ParsedRule]) {
    let mut later_guarded_events: Vec<EventName> = Vec::new();
    for ParsedRule { rule, .. } in rules.iter_mut().rev() {
        rule.exempts_from_guard = rule.shadowing == ShadowScope::All
            && rule
                .on
                .iter()
                .any(|event| later_guarded_events.iter().any(|guarded_event| event.overlaps_event(guarded_event)));
        for event in rule.on.iter().filter(|event| rule.is_guard_on(event)) {
            if !later_guarded_events.contains(event) {
                later_guarded_events.push(event.clone());
            }
        }
    }
}

fn build_action(action: ActionKind, raw: &RawRule) -> Action {
    match action {
        ActionKind::Skip => Action::Skip,
        ActionKind::Allow => Action::Allow,
        ActionKind::Log => Action::Log { to: raw.to.clone_value() },
        ActionKind::Spawn | ActionKind::Arm => Action::Job(Box::new(build_job(raw))),
        ActionKind::Run => Action::Run(Box::new(RunSpec {
            command: build_command(raw, Duration::from_seconds(30)),
            success: raw.success.value.unwrap_or(ReportMode::Silent).to_reply_kind(),
            failure: raw.failure.value.unwrap_or(ReportMode::Warn).to_reply_kind(),
        })),
        ActionKind::Delegate => Action::Delegate(Box::new(build_command(raw, CommandSpec::DELEGATE_TIMEOUT))),
        ActionKind::Deny => Action::Reply(ReplyKind::Deny),
        ActionKind::Ask => Action::Reply(ReplyKind::Ask),
        ActionKind::Context => Action::Reply(ReplyKind::Context),
        ActionKind::Warn => Action::Reply(ReplyKind::Warn),
    }
}

fn build_job(raw: &RawRule) -> JobSpec {
    JobSpec {
        command: build_command(raw, Duration::from_minutes(30)),
        lock: raw.lock.clone_value(),
        busy: raw.busy.value.unwrap_or(BusyPolicy::Queue),
        retries: raw.retries.value.map_or(0, |count| count.0),
        expires: raw.expires.value.unwrap_or(Duration::from_days(1)),
        success: raw.success.value.and_then(ReportMode::to_job_report).unwrap_or(JobReport::Silent),
        failure: raw.failure.value.and_then(ReportMode::to_job_report).unwrap_or(JobReport::Warn),
        timer: raw.debounce.value.map(|debounce| Timer {
            debounce,
            max_wait: raw.max_wait.value,
            cancel_on: raw.cancel_on.to_vec(),
            flush_on: raw.flush_on.to_vec(),
            collect: raw.collect.clone_value(),
        }),
    }
}

fn build_command(raw: &RawRule, default_timeout: Duration) -> CommandSpec {
    CommandSpec {
        argv: raw.command.clone_value().map(|argv| argv.0).unwrap_or_default(),
        dir: raw.dir.clone_value(),
        env: raw.env.to_pairs(),
        stdin: raw.stdin.value.unwrap_or(StdinSource::Payload),
        timeout: raw.timeout.value.unwrap_or(default_timeout),
        ok_exit: raw
            .ok_exit
            .clone_value()
            .map_or(vec![0], |statuses| statuses.0.iter().map(|status| status.0 as i32).collect()),
    }
}
