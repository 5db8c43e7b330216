//! Divides the host's hook timeout among the `run` commands of one event.

use crate::base::time::Duration;
use crate::rules::events::EventName;
use crate::rules::model::{Action, CommandSpec, Rule, ShadowScope};

/// The time between SIGTERM and SIGKILL, if the host's timeout is long enough.
const GRACE_PERIOD: Duration = Duration::from_seconds(1);

/// The time limits of one command.
#[derive(Clone, Copy)]
pub struct TimeoutBudget {
    pub timeout: Duration,
    /// The time between SIGTERM and SIGKILL.
    pub grace_period: Duration,
}

impl TimeoutBudget {
    /// Returns the budget for a command to which no host timeout applies.
    pub fn from_timeout(timeout: Duration) -> Self {
        Self { timeout, grace_period: GRACE_PERIOD }
    }
}

/// The host's timeout for the hook.
#[derive(Clone, Copy)]
pub struct HostTimeout(pub Duration);

impl HostTimeout {
    fn get_grace_period(self) -> Duration {
        GRACE_PERIOD.min(self.0 / 10)
    }

    /// Returns the time available to commands, after a reserve for the hook to start, write the journal and reply.
    fn get_command_budget(self) -> Duration {
        self.0 - Duration::from_seconds(1).min(self.0 / 5)
    }

    /// Returns true if commands can use all of `timeouts`, one after another, within the host's timeout.
    pub fn can_fit(self, timeouts: &[Duration]) -> bool {
        timeouts.iter().map(|&timeout| timeout + self.get_grace_period()).sum::<Duration>() <= self.get_command_budget()
    }

    /// Returns the shortest host timeout, in whole seconds, that is sufficient for commands with `timeouts`.
    pub fn from_command_timeouts(timeouts: &[Duration]) -> Self {
        let total: Duration = timeouts.iter().map(|&timeout| timeout + GRACE_PERIOD).sum();
        // Add the reserve of one second that `get_command_budget` subtracts, and 999 ms to round up.
        let rounded_up = Duration::from_seconds((total + Duration::from_millis(1999)).as_seconds());
        Self(if timeouts.is_empty() { Duration::ZERO } else { rounded_up })
    }

    /// Returns the budget of a command whose configured timeout is `timeout`, after the hook has run for `elapsed`.
    /// Each later command in `remaining_timeouts` reserves an equal share, so that a command that hangs cannot prevent
    /// the decision of another command.
    pub fn allocate_budget(
        self,
        elapsed: Duration,
        timeout: Duration,
        remaining_timeouts: &[Duration],
    ) -> TimeoutBudget {
        let grace_period = self.get_grace_period();
        let remaining_time = (self.get_command_budget() - elapsed).max(Duration::ZERO);
        let share = remaining_time / (remaining_timeouts.len() as i64 + 1);
        let reserved_time: Duration = remaining_timeouts.iter().map(|&timeout| share.min(timeout + grace_period)).sum();
        TimeoutBudget {
            timeout: timeout.min(remaining_time - reserved_time - grace_period).max(Duration::ZERO),
            grace_period,
        }
    }
}

/// Returns the timeouts of the `run` rules that can all fire on one `event`. `rules` belong to one set. Of the rules
/// that are not guards (cannot deny or ask) and that shadow later rules, at most one fires, so only the longest of
/// their timeouts is included.
pub fn list_run_timeouts<'a>(event: &EventName, rules: impl Iterator<Item = &'a Rule>) -> Vec<Duration> {
    let mut timeouts = Vec::new();
    let mut max_shadowing_timeout = None;
    for rule in rules.filter(|rule| rule.is_evaluated_on(event)) {
        let Action::Run(run) = &rule.action else { continue };
        if rule.shadowing == ShadowScope::None || rule.is_guard_on(event) {
            timeouts.push(run.command.timeout);
        } else {
            max_shadowing_timeout = max_shadowing_timeout.max(Some(run.command.timeout));
        }
    }
    timeouts.extend(max_shadowing_timeout);
    timeouts
}

/// Returns the longest non-default timeout of the `delegate` rules on `event`. Their commands run concurrently, so
/// timeouts do not add up.
pub fn get_max_delegate_timeout<'a>(event: &EventName, rules: impl Iterator<Item = &'a Rule>) -> Option<Duration> {
    let delegates = rules.filter(|rule| rule.is_delegate() && rule.is_evaluated_on(event));
    let timeouts = delegates.filter_map(|rule| Some(rule.action.get_command()?.timeout));
    timeouts.filter(|&timeout| timeout != CommandSpec::DELEGATE_TIMEOUT).max()
}
