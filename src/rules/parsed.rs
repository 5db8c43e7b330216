//! The result of parsing a rule file: its rules with their source spans, its tests and its diagnostics.

use super::condition::{Check, Condition};
use super::diagnostic::{Diagnostics, Span};
use super::events::ReplyKind;
use super::model::{Action, Rule};
use super::raw::reader::FromToml;
use super::raw::rule::RawRule;
use super::raw::table::Key;
use super::set::RuleSet;
use super::template::Template;
use super::timeline::TestTimeline;

/// The origin of a rule file.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum RuleScope {
    User,
    Project,
    /// Specified with `--rules`.
    Named,
}

pub struct ParsedFile {
    /// The rules that could be built. They may run only if `diagnostics` has no error.
    pub rules: Vec<ParsedRule>,
    pub tests: Vec<TestTimeline>,
    pub diagnostics: Diagnostics,
}

pub struct ParsedRule {
    pub rule: Rule,
    /// The rule's table, including the keys inherited from `[defaults]`.
    pub raw: Box<RawRule>,
    /// The span of the rule's `[[rule]]` header.
    pub header_span: Span,
    /// The span of each element of `rule.checks`.
    pub check_spans: Vec<Span>,
}

/// The keys that accept templates, grouped by the placeholders that they allow.
#[derive(Clone, Copy, PartialEq)]
pub enum TemplateKey {
    CommandOrEnv,
    /// The TOML key `key`.
    Key,
    Collect,
    /// `message`, `to`, `dir`, `lock` and the `exists` condition.
    Other,
}

impl ParsedFile {
    /// Returns `None` if the file has an error.
    pub fn build_rule_set(&self, path: &str) -> Option<RuleSet> {
        let is_valid = self.diagnostics.find_first_error().is_none();
        is_valid.then(|| RuleSet::new(path, self.iter_rules().cloned().collect()))
    }

    /// Returns the guards (see [`Rule::is_guard_on`]), each restricted to the events that it guards. An earlier rule
    /// that exempts events from a guard is included as a `skip` rule.
    pub fn extract_guards(&self) -> Vec<Rule> {
        let mut guards = Vec::new();
        for rule in self.iter_rules() {
            let on: Vec<_> = rule.on.iter().filter(|event| rule.is_guard_on(event)).cloned().collect();
            if !on.is_empty() {
                guards.push(Rule { on, ..rule.clone() });
            } else if rule.exempts_from_guard {
                guards.push(rule.to_skip_rule());
            }
        }
        guards
    }

    pub fn iter_rules(&self) -> impl Iterator<Item = &Rule> {
        self.rules.iter().map(|parsed| &parsed.rule)
    }
}

impl ParsedRule {
    /// Returns the span of the value of `key`, or the span of the rule's header if `key` is absent.
    pub fn get_span<'a, T: FromToml + Clone>(&'a self, key: &'a Key<T>) -> &'a Span {
        key.get_span_or(&self.header_span)
    }

    pub fn iter_checks(&self) -> impl Iterator<Item = (&Check, &Span)> {
        self.rule.checks.iter().zip(&self.check_spans)
    }

    /// Returns the reply kinds that the rule specifies, with their spans. The default of `failure`, `warn`, is
    /// excluded, because that default falls back to a notice on an event that does not support `warn`.
    pub fn list_replies(&self) -> Vec<(ReplyKind, &Span)> {
        match &self.rule.action {
            Action::Reply(kind) => vec![(*kind, self.get_span(&self.raw.action))],
            Action::Run(_) => {
                let reports = [&self.raw.success, &self.raw.failure].into_iter();
                reports.filter_map(|key| Some((key.value?.to_reply_kind()?, self.get_span(key)))).collect()
            }
            Action::Skip | Action::Allow | Action::Log { .. } | Action::Delegate(_) | Action::Job(_) => Vec::new(),
        }
    }

    /// Returns each template of the rule, with the kind of its key and its span.
    pub fn list_templates(&self) -> Vec<(TemplateKey, &Template, &Span)> {
        let raw = &self.raw;
        let mut keys = vec![(TemplateKey::Key, &raw.key), (TemplateKey::Collect, &raw.collect)];
        keys.extend([&raw.message, &raw.to, &raw.dir, &raw.lock].map(|key| (TemplateKey::Other, key)));
        keys.extend(raw.env.get_entries().iter().map(|(_, key)| (TemplateKey::CommandOrEnv, key)));
        let mut templates: Vec<_> =
            keys.into_iter().filter_map(|(kind, key)| Some((kind, key.value.as_ref()?, self.get_span(key)))).collect();
        for argument in raw.command.value.iter().flat_map(|argv| &argv.0) {
            templates.push((TemplateKey::CommandOrEnv, argument, self.get_span(&raw.command)));
        }
        for (check, span) in self.iter_checks() {
            if let Condition::Exists(paths) = &check.condition {
                templates.extend(paths.iter().map(|path| (TemplateKey::Other, path, span)));
            }
        }
        templates
    }
}
