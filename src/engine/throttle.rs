//! The throttles of a rule: `cooldown`, `once`, `new_prompts` and `limit`.
//!
//! A firing is one execution of a rule's action. A rule's checkpoint is the transcript position from which
//! `new_prompts` counts prompts.

use thiserror::Error;

use super::environment::{RuleCheckpoint, Transcript, TranscriptError};
use super::ids::FiringIds;
use super::journal_record::{JournalRecord, Origin, Outcome};
use super::rate_limit::{self, LimitReached, is_in_future};
use super::rule_state::{RuleState, RuleStateError, RuleStateStore, RuleStateValue, read_checkpoint};
use crate::base::time::{Duration, Time};
use crate::rules::model::Throttles;

/// The check of one firing against the throttles of its rule, for messages, commands and jobs.
pub struct ThrottleCheck<'a> {
    pub throttles: &'a Throttles,
    pub ids: FiringIds,
    pub origin: &'a Origin,
    pub now: Time,
    /// If true, an admitted firing of a rule with `new_prompts` moves its checkpoint to the end of the transcript.
    pub advances_checkpoint: bool,
    pub on_state_error: StateErrorPolicy,
}

/// Determines the result if the state of the throttles cannot be read or written.
#[derive(Clone, Copy, PartialEq)]
pub enum StateErrorPolicy {
    /// Admit the firing. A duplicate message is harmless.
    FailOpen,
    /// Reject the firing. A duplicate run of a command may be harmful.
    FailClosed,
}

/// The reason why a firing is rejected.
#[derive(Debug, Error)]
pub enum Throttled {
    #[error("once: the rule has already fired for this key")]
    Once,
    #[error("cooldown: {remaining} remaining")]
    Cooldown { remaining: Duration },
    #[error("new_prompts: {count} of {required_count}")]
    TooFewPrompts { count: u64, required_count: u64 },
    #[error(transparent)]
    Limit(LimitReached),
    #[error(transparent)]
    Transcript(#[from] TranscriptError),
    #[error(transparent)]
    State(#[from] RuleStateError),
}

impl Throttled {
    pub fn get_outcome(&self) -> Outcome {
        match self {
            Self::Limit(_) => Outcome::Limited,
            Self::Transcript(_) | Self::State(_) => Outcome::Failed,
            Self::Once | Self::Cooldown { .. } | Self::TooFewPrompts { .. } => Outcome::Held,
        }
    }
}

struct Admitted {
    /// True if the stored state has a timestamp in the future, which indicates that the clock has moved backwards.
    has_future_timestamp: bool,
}

impl ThrottleCheck<'_> {
    /// Admits and counts the firing, or rejects the firing without counting it. If an admitted firing finds a stored
    /// timestamp in the future, an error record is appended to `records`.
    pub fn admit_firing(
        &self,
        state_store: &mut dyn RuleStateStore,
        transcript: &dyn Transcript,
        records: &mut Vec<JournalRecord>,
    ) -> Result<(), Throttled> {
        match self.count_firing(state_store, transcript) {
            Ok(Admitted { has_future_timestamp: false }) => {}
            Ok(Admitted { has_future_timestamp: true }) => {
                let reason = "a timestamp in the future was ignored: the system clock has moved backwards";
                records.push(self.origin.build_record(self.now, Outcome::Error, reason));
            }
            Err(Throttled::State(_)) if self.on_state_error == StateErrorPolicy::FailOpen => {}
            Err(throttled) => return Err(throttled),
        }
        if self.advances_checkpoint && self.throttles.new_prompts.is_some() {
            state_store.write_state(self.ids.checkpoint, transcript.get_end_checkpoint().into_state(self.now)).ok();
        }
        Ok(())
    }

    /// Checks each throttle, and stores the time of the firing if no throttle rejects it.
    fn count_firing(
        &self,
        state_store: &mut dyn RuleStateStore,
        transcript: &dyn Transcript,
    ) -> Result<Admitted, Throttled> {
        let Self { throttles, ids, now, .. } = *self;
        let contains_future_timestamp =
            |state: &RuleState| state.timestamps.iter().any(|&timestamp| is_in_future(timestamp, now));
        let has_keyed_throttle = throttles.once || throttles.cooldown.is_some();
        let mut last_firing = if has_keyed_throttle {
            state_store.read_state(ids.get_last_firing_state_id())?
        } else {
            RuleState::default()
        };
        let mut has_future_timestamp = contains_future_timestamp(&last_firing);
        if throttles.once && !last_firing.timestamps.is_empty() {
            // Refresh `last_used_at` at most once a day, so that garbage collection retains the record.
            if now - last_firing.last_used_at > Duration::from_days(1) {
                last_firing.last_used_at = now;
                state_store.write_state(ids.get_last_firing_state_id(), last_firing).ok();
            }
            return Err(Throttled::Once);
        }
        if let Some(cooldown) = throttles.cooldown
            && let Some(timestamp) = rate_limit::filter_in_window(cooldown, &last_firing.timestamps, now).next_back()
        {
            return Err(Throttled::Cooldown { remaining: timestamp + cooldown - now });
        }
        if let Some(required_count) = throttles.new_prompts {
            require_prompts(required_count, read_checkpoint(ids, state_store)?, transcript)?;
        }
        if !throttles.limits.is_empty() {
            let firings = state_store.read_state(ids.get_limit_state_id())?;
            has_future_timestamp |= contains_future_timestamp(&firings);
            if let Some(reached) =
                rate_limit::find_reached_limit(throttles.limits.iter().copied(), &firings.timestamps, now)
            {
                return Err(Throttled::Limit(reached));
            }
            let timestamps = rate_limit::append_timestamp(throttles.limits.iter().copied(), &firings.timestamps, now);
            state_store.write_state(ids.get_limit_state_id(), RuleState::from_timestamps(timestamps, now))?;
        }
        if has_keyed_throttle {
            state_store.write_state(ids.get_last_firing_state_id(), RuleState::from_timestamps(vec![now], now))?;
        }
        Ok(Admitted { has_future_timestamp })
    }
}

/// Returns an error if `transcript` has fewer than `required_count` prompts after `checkpoint`.
pub fn require_prompts(
    required_count: u64,
    checkpoint: RuleCheckpoint,
    transcript: &dyn Transcript,
) -> Result<(), Throttled> {
    let count = transcript.count_prompts_since(checkpoint)?;
    if count < required_count { Err(Throttled::TooFewPrompts { count, required_count }) } else { Ok(()) }
}
