//! Waits for commands, and terminates those that exceed their timeout or the output limit.

use std::time::{self, Instant};

use thiserror::Error;

use super::watchdog::Watchdog;
use crate::base::time::Duration;
use crate::engine::journal_record::JournalRecord;
use crate::store::Store;
use crate::sys::process_group::{Exit, ProcessGroup, Signal, poll_pipes};

/// The limit on buffered output. Bytes that [`Child::take_stdout`] has returned do not count.
const MAX_OUTPUT_BYTES: usize = 64 << 20;
/// How long to wait for a process group to exit after SIGKILL.
const KILL_TIMEOUT: Duration = Duration::from_seconds(1);
/// A child's exit does not interrupt `poll`, so the poll interval starts at this value and doubles while no pipe is
/// ready.
const MIN_POLL_INTERVAL: time::Duration = time::Duration::from_millis(1);
const MAX_POLL_INTERVAL: time::Duration = time::Duration::from_millis(100);
/// A process closes its pipes just before it can be reaped. The wait loop yields up to this many times
/// in that interval, which is faster than another `poll`.
const MAX_YIELD_COUNT: usize = 500;

/// The reason why a command has no exit status of its own.
#[derive(Clone, Copy, Debug, Error)]
pub enum WaitError {
    #[error("timed out after {0}")]
    TimedOut(Duration),
    /// [`Child::request_stop`] terminated the command.
    #[error("stopped")]
    Stopped,
    #[error("the exit status of the command is not known")]
    NoStatus,
    #[error("the command printed more than the limit of 64 MiB")]
    TooMuchOutput,
}

/// What [`wait_for_children`] waits for.
#[derive(Clone, Copy)]
pub enum WaitCondition {
    /// The command has exited. Its background processes may still run.
    CommandExited,
    /// The command has exited and its stdout and stderr are closed, which is how a host waits for a hook.
    OutputClosed,
    /// Every process in the command's group has exited.
    GroupExited,
}

/// A running command, with the state that enforces its timeout.
pub struct Child {
    pub group: ProcessGroup,
    timeout: Duration,
    /// The time between SIGTERM and SIGKILL.
    grace_period: Duration,
    /// When the next signal is due, or when the wait ends if SIGKILL has been sent.
    deadline: Instant,
    last_signal: Option<Signal>,
    error: Option<WaitError>,
    /// When the latest call of [`wait_for_children`] stopped waiting for this child.
    finished_at: Option<Instant>,
    watchdog: Option<Watchdog>,
}

impl Child {
    /// `timeout` is measured from this call.
    pub fn new(group: ProcessGroup, timeout: Duration, grace_period: Duration) -> Self {
        let deadline = Instant::now() + timeout.to_std();
        Self {
            group,
            timeout,
            grace_period,
            deadline,
            last_signal: None,
            error: None,
            finished_at: None,
            watchdog: None,
        }
    }

    /// Ensures that the command does not outlive this process. If this process dies, the watchdog kills the
    /// command and appends the result of `build_records` to the journal.
    pub fn start_watchdog(&mut self, store: &Store, build_records: impl FnOnce() -> Vec<JournalRecord>) {
        if self.watchdog.is_none() {
            self.watchdog = Watchdog::spawn_for_group(self.group.get_id(), store, &build_records()).ok();
        }
    }

    /// Sends SIGTERM, unless the command has already exited or been signalled. SIGKILL follows the grace period.
    pub fn request_stop(&mut self) {
        if self.last_signal.is_none() && self.group.get_leader_exit().is_none() {
            self.error = Some(WaitError::Stopped);
            self.send_signal(Signal::SIGTERM, self.grace_period);
        }
    }

    /// Returns the output since the previous call.
    pub fn take_stdout(&mut self) -> Vec<u8> {
        std::mem::take(&mut self.group.stdout.bytes)
    }

    pub fn get_exit(&self) -> Result<Exit, WaitError> {
        self.error.map_or(self.group.get_leader_exit().ok_or(WaitError::NoStatus), Err)
    }

    pub fn get_finish_time(&self) -> Instant {
        self.finished_at.unwrap_or_else(Instant::now)
    }

    /// Calls [`wait_for_children`] for this child alone.
    pub fn wait_for(&mut self, condition: WaitCondition, mut on_update: impl FnMut(&mut Self)) {
        wait_for_children(&mut [self], condition, |_, child| on_update(child));
    }

    fn send_signal(&mut self, signal: Signal, exit_timeout: Duration) {
        self.group.send_signal(signal);
        self.last_signal = Some(signal);
        self.deadline = Instant::now() + exit_timeout.to_std();
    }

    fn matches_condition(&self, condition: WaitCondition) -> bool {
        let has_exited = self.group.get_leader_exit().is_some();
        match (condition, self.last_signal) {
            (WaitCondition::GroupExited, _) | (_, Some(_)) => !self.group.has_members(),
            (WaitCondition::CommandExited, None) => has_exited,
            (WaitCondition::OutputClosed, None) => has_exited && self.group.has_closed_output(),
        }
    }

    /// Ends the wait for this child if it satisfies `condition`, and otherwise sends the signal that is due.
    fn enforce_limits(&mut self, condition: WaitCondition) {
        let now = Instant::now();
        let has_sent_sigkill = self.last_signal == Some(Signal::SIGKILL);
        if self.group.stdout.bytes.len() + self.group.stderr.bytes.len() > MAX_OUTPUT_BYTES {
            self.error = Some(WaitError::TooMuchOutput);
            self.send_signal(Signal::SIGKILL, KILL_TIMEOUT);
            self.finished_at = Some(now);
        } else if self.matches_condition(condition) || (has_sent_sigkill && now >= self.deadline) {
            self.finished_at = Some(now);
        } else if now >= self.deadline && self.last_signal.is_some() {
            self.send_signal(Signal::SIGKILL, KILL_TIMEOUT);
        } else if now >= self.deadline {
            // If only a background process has exceeded the timeout, the command's own exit status remains valid.
            self.error = self.group.get_leader_exit().is_none().then_some(WaitError::TimedOut(self.timeout));
            self.send_signal(Signal::SIGTERM, self.grace_period);
        }
    }
}

/// Transfers input and output until each of `children` satisfies `condition` or has been terminated.
///
/// `on_update` is called at least every 100 ms with the index of each unfinished child, and after its last output.
pub fn wait_for_children(
    children: &mut [&mut Child],
    condition: WaitCondition,
    mut on_update: impl FnMut(usize, &mut Child),
) {
    for child in children.iter_mut() {
        child.finished_at = None;
    }
    let mut poll_interval = MIN_POLL_INTERVAL;
    let mut yield_count = 0;
    loop {
        for (index, child) in children.iter_mut().enumerate().filter(|(_, child)| child.finished_at.is_none()) {
            let previous_signal = child.last_signal;
            child.group.update_state();
            on_update(index, child);
            child.enforce_limits(condition);
            if child.last_signal != previous_signal {
                poll_interval = MIN_POLL_INTERVAL;
            }
        }
        let iter_unfinished = || children.iter().filter(|child| child.finished_at.is_none());
        let Some(next_deadline) = iter_unfinished().map(|child| child.deadline).min() else { return };
        if yield_count < MAX_YIELD_COUNT && iter_unfinished().any(|child| child.group.has_closed_output()) {
            yield_count += 1;
            std::thread::yield_now();
            continue;
        }
        let timeout = next_deadline.saturating_duration_since(Instant::now()).clamp(MIN_POLL_INTERVAL, poll_interval);
        let is_ready = poll_pipes(iter_unfinished().map(|child| &child.group), timeout);
        poll_interval = if is_ready { MIN_POLL_INTERVAL } else { (poll_interval * 2).min(MAX_POLL_INTERVAL) };
    }
}
