//! Tracks which later rules of a set are shadowed by the rules that have matched an event.
//!
//! A shadowed rule takes no action. A guard is a rule that can deny the event or ask the user.

use std::collections::BTreeSet;

use super::environment::RuleEnvironment;
use super::event::Event;
use crate::rules::model::{Action, Rule, ShadowScope};
use crate::shell::{Command, CommandOrigin};

/// The effect of one evaluated rule on the later rules of its set.
pub struct Shadowing {
    pub scope: ShadowScope,
    /// The indices of the commands that the rule matched, or `None` if the rule applies to the entire call.
    pub matched_commands: Option<Vec<usize>>,
}

impl Shadowing {
    pub const NONE: Self = Self { scope: ShadowScope::None, matched_commands: None };

    /// Returns the effect of a `rule` whose conditions cannot be evaluated. The rule shadows later rules as if it had
    /// matched, so that an error in a `skip` rule does not start the jobs of later rules. The rule never shadows a
    /// guard.
    pub fn from_error(rule: &Rule) -> Self {
        Self { scope: rule.shadowing.min(ShadowScope::AllExceptGuards), matched_commands: None }
    }
}

/// Whether earlier rules have shadowed a rule.
pub enum Visibility<'a> {
    /// The rule is not shadowed.
    Visible,
    /// The rule is shadowed, but it still exempts the calls that it matches from later guards.
    ExemptionOnly,
    Shadowed {
        /// The name of the rule that shadows this rule.
        shadowing_rule: &'a str,
    },
}

/// The combined effect of the rules of one set that have been evaluated.
pub struct ShadowingState<'a> {
    event: &'a Event,
    environment: &'a dyn RuleEnvironment,
    /// The widest scope of the rules that have matched so far.
    scope: ShadowScope,
    /// The name of the first rule that has shadowed with `scope`.
    shadowing_rule: String,
    /// The indices of the commands that `skip` rules have matched.
    pub skipped_commands: BTreeSet<usize>,
}

impl<'a> ShadowingState<'a> {
    pub fn new(event: &'a Event, environment: &'a dyn RuleEnvironment) -> Self {
        Self {
            event,
            environment,
            scope: ShadowScope::None,
            shadowing_rule: String::new(),
            skipped_commands: BTreeSet::new(),
        }
    }

    pub fn get_visibility(&self, rule: &Rule) -> Visibility<'_> {
        match self.scope {
            ShadowScope::None => Visibility::Visible,
            ShadowScope::AllExceptGuards if rule.is_guard_on(&self.event.name) => Visibility::Visible,
            ShadowScope::AllExceptGuards if rule.exempts_from_guard => Visibility::ExemptionOnly,
            _ => Visibility::Shadowed { shadowing_rule: &self.shadowing_rule },
        }
    }

    pub fn record_rule(&mut self, rule: &Rule, Shadowing { mut scope, matched_commands }: Shadowing) {
        // A `skip` shadows later guards only for the commands that it matches.
        if let Some(indices) = matched_commands.filter(|_| rule.action == Action::Skip && scope == ShadowScope::All) {
            self.skipped_commands.extend(indices);
            if self.has_unskipped_command() {
                scope = ShadowScope::AllExceptGuards;
            }
        }
        if scope > self.scope {
            self.scope = scope;
            self.shadowing_rule.clone_from(&rule.name);
        }
    }

    /// Returns true if the script has a command that no `skip` rule has matched, or if its analysis is incomplete.
    fn has_unskipped_command(&self) -> bool {
        let is_relevant_command = |command: &Command| {
            command.origin != CommandOrigin::Arguments
                && (!command.is_shell_operation() || !command.accesses.is_empty())
        };
        self.event.get_analysis(self.environment).is_some_and(|analysis| {
            let mut commands = analysis.commands.iter().enumerate();
            analysis.incomplete_reason.is_some()
                || commands
                    .any(|(index, command)| is_relevant_command(command) && !self.skipped_commands.contains(&index))
        })
    }
}
