//! Evaluates one rule: checks its conditions in the order of [`Stage`], and plans its action if they match.
//!
//! A guard is a rule that can deny the event or ask the user. A rule that matches can shadow later rules of its set,
//! which then take no action. A `skipped_commands` parameter has the indices of the shell commands that earlier `skip`
//! rules have matched.

use std::collections::BTreeSet;

use super::actions::Firing;
use super::environment::{RuleEnvironment, TranscriptError};
use super::event::Event;
use super::journal_record::{Origin, Outcome};
use super::locations::LocationMatcher;
use super::matcher::Matcher;
use super::plan::Plan;
use super::response::{RuleMessage, RuleResult};
use super::rule_state::RuleStateStore;
use super::shadowing::Shadowing;
use super::template_context::TemplateContext;
use crate::rules::condition::{Check, Condition, Stage};
use crate::rules::events::{self, ReplyKind};
use crate::rules::model::{Action, ActionKind, Rule};
use crate::rules::set::RuleSet;

/// Selects the rules for which a [`RuleResult`] is produced.
#[derive(Clone, Copy, PartialEq)]
pub enum ResultScope {
    MatchedRules,
    /// Only `explain` uses this, because formatting the reason for each mismatch would slow the hook down.
    AllRules,
}

/// Evaluates the rules of `set` on `event`.
pub struct RuleEvaluator<'a> {
    pub event: &'a Event,
    pub environment: &'a dyn RuleEnvironment,
    pub result_scope: ResultScope,
    pub set: &'a RuleSet,
    /// The directory of the rule set, if it is an ancestor of the project.
    pub root: Option<&'a str>,
}

/// The result of checking a rule's conditions without planning its action.
pub struct RuleMatch {
    pub shadowing: Shadowing,
    /// The action that the rule would take as a guard. It is `None` if the rule is not a guard or does not match.
    pub guard_action: Option<ActionKind>,
}

/// The reason why a rule does not match.
enum Mismatch<'a> {
    /// The rule is not evaluated on events with this name.
    Event,
    /// The first check that has not passed.
    Check(&'a Check),
    UnreadableTranscript(TranscriptError),
    /// The rule is a `deny` or an `ask`, and the analysis of the script is incomplete. The value is the reason why the
    /// analysis is incomplete.
    Inconclusive(&'static str),
}

impl RuleEvaluator<'_> {
    /// Checks the conditions of `rule`. Unlike [`Self::plan_rule`], it produces no action, rule result or journal
    /// record.
    pub fn match_rule(&self, rule: &Rule, skipped_commands: &BTreeSet<usize>) -> RuleMatch {
        let mut matcher = self.build_matcher(rule, skipped_commands);
        match find_mismatch(rule, self.event, &mut matcher) {
            None if !self.is_disabled(rule) => RuleMatch {
                shadowing: Shadowing {
                    scope: rule.shadowing,
                    matched_commands: matcher.selection.list_matched_commands(),
                },
                guard_action: rule.is_guard_on(&self.event.name).then(|| rule.action.get_kind()),
            },
            Some(Mismatch::UnreadableTranscript(_)) => {
                RuleMatch { shadowing: Shadowing::from_error(rule), guard_action: None }
            }
            Some(Mismatch::Inconclusive(_)) => {
                RuleMatch { shadowing: Shadowing::NONE, guard_action: Some(ActionKind::Ask) }
            }
            _ => RuleMatch { shadowing: Shadowing::NONE, guard_action: None },
        }
    }

    /// Checks the conditions of `rule`, and adds its action and its result to `plan`. A rule that matches shadows later
    /// rules even if it is then throttled.
    pub fn plan_rule(
        &self,
        rule: &Rule,
        skipped_commands: &BTreeSet<usize>,
        state_store: &mut dyn RuleStateStore,
        plan: &mut Plan,
    ) -> Shadowing {
        let mut matcher = self.build_matcher(rule, skipped_commands);
        let (stage, reason) = match find_mismatch(rule, self.event, &mut matcher) {
            None | Some(Mismatch::Inconclusive(_)) if self.is_disabled(rule) => {
                let reason = "the rule is disabled by `hookrules pause --rule`";
                plan.response.records.push(self.build_origin(rule).build_record(
                    self.event.time,
                    Outcome::Held,
                    reason,
                ));
                if self.result_scope == ResultScope::MatchedRules {
                    return Shadowing::NONE;
                }
                (Stage::Suppression, reason.into())
            }
            None => {
                let rule_result = self.build_rule_result(rule, None, String::new());
                let files = matcher.selection.list_matched_files();
                self.build_firing(rule, files.as_deref()).plan_action(&matcher, state_store, rule_result, plan);
                return Shadowing {
                    scope: rule.shadowing,
                    matched_commands: matcher.selection.list_matched_commands(),
                };
            }
            Some(Mismatch::UnreadableTranscript(error)) => {
                let record = self.build_origin(rule).build_record(self.event.time, Outcome::Error, &error);
                plan.response.records.push(record.with_notice());
                plan.add_rule_result(self.build_rule_result(rule, Some(Stage::Transcript), error.to_string()), None);
                return Shadowing::from_error(rule);
            }
            Some(Mismatch::Inconclusive(reason)) => {
                let text = format!("the guards cannot be evaluated: {reason}");
                if plan.response.messages.iter().all(|message| message.text != text) {
                    let record = self.build_origin(rule).build_record(self.event.time, Outcome::Asked, &text);
                    plan.response.messages.push(RuleMessage { kind: ReplyKind::Ask, text: text.clone(), record });
                }
                (Stage::Fields, text)
            }
            Some(_) if self.result_scope == ResultScope::MatchedRules => return Shadowing::NONE,
            Some(Mismatch::Event) => (
                Stage::Event,
                format!("on: expected {}, got {}", events::join_event_names(&rule.on, " or "), self.event.name),
            ),
            Some(Mismatch::Check(check)) => {
                let expectation = if check.is_unless { "expected no match for" } else { "expected" };
                let reason = format!(
                    "{}: {expectation} {}, got {}",
                    check.format_key(),
                    check.condition,
                    matcher.format_actual_value(check)
                );
                (check.condition.get_stage(), reason)
            }
        };
        plan.add_rule_result(self.build_rule_result(rule, Some(stage), reason), None);
        Shadowing::NONE
    }

    /// Returns the result for a `rule` that has not fired.
    pub fn build_rule_result(&self, rule: &Rule, stage: Option<Stage>, reason: String) -> RuleResult {
        RuleResult {
            set: self.set.get_name().into(),
            rule: rule.name.clone(),
            action: rule.action.get_kind(),
            has_fired: false,
            stage,
            reason,
            invocation: None,
            due_at: None,
            is_for_other_event: !rule.is_evaluated_on(&self.event.name),
            sequence_number: 0,
        }
    }

    /// `files` has the value of `{{file}}`, if the conditions of `rule` selected only some files of the event.
    pub fn build_firing<'b>(&'b self, rule: &'b Rule, files: Option<&'b [String]>) -> Firing<'b> {
        let Self { event, environment, set, root, .. } = *self;
        let template_context = TemplateContext {
            default_dir: root,
            files,
            ..TemplateContext::new(event, environment, &rule.name, set.get_directory())
        };
        Firing { set, rule, template_context, environment, origin: self.build_origin(rule) }
    }

    fn build_matcher<'b>(&'b self, rule: &'b Rule, skipped_commands: &'b BTreeSet<usize>) -> Matcher<'b> {
        let locations = LocationMatcher { event: self.event, environment: self.environment, root: self.root };
        Matcher::new(locations, rule, self.set.get_directory(), skipped_commands)
    }

    fn build_origin(&self, rule: &Rule) -> Origin {
        Origin::new(self.event.session.as_deref(), self.event.name.as_str(), self.set.get_name(), &rule.name)
    }

    fn is_disabled(&self, rule: &Rule) -> bool {
        self.environment.is_rule_disabled(&self.set.identity, &rule.name)
    }
}

fn find_mismatch<'a>(rule: &'a Rule, event: &Event, matcher: &mut Matcher) -> Option<Mismatch<'a>> {
    if !rule.is_evaluated_on(&event.name) {
        return Some(Mismatch::Event);
    }
    // Skip the checks of an `allow` rule on the tool call. `allow::evaluate_allow_rules` evaluates them later, for all
    // `allow` rules together.
    let is_postponed = |condition: &Condition| {
        rule.action == Action::Allow && (condition.is_call_selector() || rule.is_evaluated_per_call(condition))
    };
    for check in rule.checks.iter().filter(|check| !is_postponed(&check.condition)) {
        match matcher.evaluate_check(check) {
            Ok(true) => {}
            Ok(false) => {
                return match matcher.selection.get_inconclusive_reason().filter(|_| matcher.selection.is_guard) {
                    // A `run` or a `delegate` guard receives the entire script, so it can decide by itself.
                    Some(reason) => matches!(rule.action, Action::Reply(_)).then_some(Mismatch::Inconclusive(reason)),
                    None => Some(Mismatch::Check(check)),
                };
            }
            Err(error) => return Some(Mismatch::UnreadableTranscript(error)),
        }
    }
    None
}
