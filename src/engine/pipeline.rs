//! Iterates over the rules of each set in order, and evaluates those that no earlier rule shadows. A rule that matches
//! can shadow later rules of its set, which then take no action. A delegate is a rule with the `delegate` action, which
//! passes the event to a hook script. A guard is a rule that can deny the event or ask the user.

use std::borrow::Cow;

use super::effects::SchedulerRequest;
use super::environment::RuleEnvironment;
use super::event::Event;
use super::plan::Plan;
use super::rule_evaluator::{ResultScope, RuleEvaluator};
use super::rule_state::RuleStateStore;
use super::shadowing::{Shadowing, ShadowingState, Visibility};
use crate::base::paths;
use crate::rules::model::{ActionKind, Rule, ShadowScope};
use crate::rules::set::RuleSet;

#[derive(Clone, Copy)]
pub struct Pipeline<'a> {
    pub event: &'a Event,
    pub environment: &'a dyn RuleEnvironment,
    pub result_scope: ResultScope,
}

impl Pipeline<'_> {
    /// Adds the actions of the rules of `set` that `is_selected` accepts to `plan`. The other rules take no action,
    /// but they still shadow later rules.
    pub fn plan_rules(
        &self,
        set: &RuleSet,
        is_selected: fn(&Rule) -> bool,
        state_store: &mut dyn RuleStateStore,
        plan: &mut Plan,
    ) {
        let Self { event, environment, result_scope } = *self;
        let mut shadowing_state = ShadowingState::new(event, environment);
        self.visit_rules(set, &mut |evaluator, rule| {
            if event.supports_watch_list {
                self.add_watched_paths(rule, evaluator.root, &mut plan.response.watched_paths);
            }
            let is_active =
                is_selected(rule) && (!environment.is_duplicate_delivery() || rule.is_guard_on(&event.name));
            // An `arm` rule has a timer that delays its job. If one event cancels, arms (sets) and flushes (fires) that
            // timer, the requests are applied in that order.
            let timer = rule.action.get_timer().filter(|_| is_active && !environment.is_inside_job());
            if timer.is_some_and(|timer| timer.cancel_on.contains(&event.name)) {
                evaluator.build_firing(rule, None).plan_timer_request(SchedulerRequest::Cancel, plan);
            }
            let skipped_commands = &shadowing_state.skipped_commands;
            let shadowing = match shadowing_state.get_visibility(rule) {
                Visibility::Shadowed { shadowing_rule } => {
                    plan.has_shadowed_delegate |= is_active && rule.is_delegate();
                    if is_active && result_scope == ResultScope::AllRules {
                        let reason = format!("shadowed by {shadowing_rule}");
                        plan.add_rule_result(evaluator.build_rule_result(rule, None, reason), None);
                    }
                    Shadowing::NONE
                }
                Visibility::Visible if is_active => evaluator.plan_rule(rule, skipped_commands, state_store, plan),
                Visibility::ExemptionOnly if is_active => {
                    evaluator.plan_rule(&rule.to_skip_rule(), skipped_commands, state_store, plan)
                }
                _ if rule.shadowing == ShadowScope::None => Shadowing::NONE,
                _ => evaluator.match_rule(rule, skipped_commands).shadowing,
            };
            shadowing_state.record_rule(rule, shadowing);
            if timer.is_some_and(|timer| timer.flush_on.contains(&event.name)) {
                evaluator.build_firing(rule, None).plan_timer_request(SchedulerRequest::Flush, plan);
            }
        });
    }

    /// Returns the action of each guard of `set` that matches the event. No rule takes an action.
    pub fn list_guard_actions(&self, set: &RuleSet) -> Vec<ActionKind> {
        let mut guard_actions = Vec::new();
        let mut shadowing_state = ShadowingState::new(self.event, self.environment);
        self.visit_rules(set, &mut |evaluator, rule| {
            if !matches!(shadowing_state.get_visibility(rule), Visibility::Shadowed { .. }) {
                let rule_match = evaluator.match_rule(rule, &shadowing_state.skipped_commands);
                guard_actions.extend(rule_match.guard_action);
                shadowing_state.record_rule(rule, rule_match.shadowing);
            }
        });
        guard_actions
    }

    /// Calls `visit` for each rule of `set` that may be relevant to the event.
    fn visit_rules(&self, set: &RuleSet, visit: &mut dyn FnMut(&RuleEvaluator, &Rule)) {
        let Self { event, environment, result_scope } = *self;
        let root = set.ancestor_depth.filter(|&depth| depth > 0).map(|depth| event.project.get_ancestor(depth));
        let evaluator = RuleEvaluator { event, environment, result_scope, set, root: root.as_deref() };
        let may_contain = |text: &str| event.get_script().is_some_and(|script| script.may_contain(text));
        let rules: &mut dyn Iterator<Item = Cow<Rule>> =
            if result_scope == ResultScope::AllRules || event.supports_watch_list {
                &mut set.iter_rules()
            } else {
                &mut set.iter_rules_for_event(&event.name, &may_contain)
            };
        for rule in rules {
            visit(&evaluator, &rule);
        }
    }

    /// Adds the files whose changes the host must report for `rule` to `watched_paths`. Relative paths resolve against
    /// the project directory and against `root`, the ancestor directory to which the rule set belongs.
    fn add_watched_paths(&self, rule: &Rule, root: Option<&str>, watched_paths: &mut Vec<String>) {
        for path in rule.list_watched_paths() {
            for base_directory in std::iter::once(self.event.project.directory.as_str()).chain(root) {
                let path = paths::normalize_path(&paths::make_absolute(&path, base_directory, &self.event.home));
                if !watched_paths.contains(&path) {
                    watched_paths.push(path);
                }
            }
        }
    }
}
