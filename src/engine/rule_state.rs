//! The state that persists between events: its stored record, the typed values in it, and its store.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use thiserror::Error;

use super::environment::{RuleCheckpoint, TranscriptCheckpoint};
use super::ids::{FiringIds, RuleStateId};
use crate::base::digest::Digest;
use crate::base::time::Time;

/// The stored form of one state value. A missing record is equivalent to the default.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct RuleState {
    /// For a throttle, the times at which the rule fired, oldest first.
    #[serde(rename = "stamps", skip_serializing_if = "Vec::is_empty")]
    pub timestamps: Vec<Time>,
    /// The encoding of a [`RuleStateValue`], whose type depends on the key of the record.
    #[serde(rename = "number")]
    encoded_value: u64,
    /// The time of the last use, for garbage collection.
    #[serde(rename = "used")]
    pub last_used_at: Time,
}

impl RuleState {
    pub fn from_timestamps(timestamps: Vec<Time>, now: Time) -> Self {
        Self { timestamps, encoded_value: 0, last_used_at: now }
    }

    fn from_encoded_value(encoded_value: u64, now: Time) -> Self {
        Self { timestamps: Vec::new(), encoded_value, last_used_at: now }
    }
}

/// A value that is stored as a [`RuleState`].
pub trait RuleStateValue {
    fn from_state(state: &RuleState) -> Self;
    fn into_state(self, now: Time) -> RuleState;
}

/// A rule's checkpoint: the position up to which the rule has processed a transcript.
impl RuleStateValue for TranscriptCheckpoint {
    fn from_state(state: &RuleState) -> Self {
        Self(state.encoded_value)
    }

    fn into_state(self, now: Time) -> RuleState {
        RuleState::from_encoded_value(self.0, now)
    }
}

/// Counts the consecutive denied Stops and wakes of a session or a subagent. A wake starts a new turn in an idle
/// session with the result of a background job.
#[derive(Clone, Copy, Default)]
pub struct DenialCounter {
    pub count: u64,
    /// `None` if `count` includes no wake.
    pub last_wake_at: Option<Time>,
}

impl RuleStateValue for DenialCounter {
    fn from_state(state: &RuleState) -> Self {
        Self { count: state.encoded_value, last_wake_at: state.timestamps.last().copied() }
    }

    fn into_state(self, now: Time) -> RuleState {
        RuleState { timestamps: self.last_wake_at.into_iter().collect(), encoded_value: self.count, last_used_at: now }
    }
}

/// Records that the decision on a tool call was `ask`.
pub struct AskFlag {
    pub is_set: bool,
}

impl RuleStateValue for AskFlag {
    fn from_state(state: &RuleState) -> Self {
        Self { is_set: state.encoded_value > 0 }
    }

    fn into_state(self, now: Time) -> RuleState {
        RuleState::from_encoded_value(self.is_set.into(), now)
    }
}

/// Identifies the problem that was last reported for a rule file.
#[derive(Clone, Copy, PartialEq)]
pub struct ProblemDigest(u64);

impl ProblemDigest {
    pub fn new(file_text: &str, problem: &str) -> Self {
        Self(Digest::from_bytes(file_text).chain_bytes(problem).as_u64())
    }
}

impl RuleStateValue for ProblemDigest {
    fn from_state(state: &RuleState) -> Self {
        Self(state.encoded_value)
    }

    fn into_state(self, now: Time) -> RuleState {
        RuleState::from_encoded_value(self.0, now)
    }
}

/// A store of [`RuleState`] records. The hooks share one store, and the scheduler has another.
pub trait RuleStateStore {
    fn read_state(&mut self, id: RuleStateId) -> Result<RuleState, RuleStateError>;
    fn write_state(&mut self, id: RuleStateId, state: RuleState) -> Result<(), RuleStateError>;
    fn delete_state(&mut self, id: RuleStateId);
    /// Releases the store's lock, so that other hooks are not blocked while this hook waits. The next access acquires
    /// the lock again.
    fn release_lock(&mut self) {}
}

#[derive(Debug, Error)]
#[error(transparent)]
pub struct RuleStateError(pub Box<dyn std::error::Error>);

/// An in-memory store, which tracks the keys that have changed.
#[derive(Default)]
pub struct InMemoryStateStore {
    pub states: BTreeMap<RuleStateId, RuleState>,
    pub changed_ids: BTreeSet<RuleStateId>,
}

impl RuleStateStore for InMemoryStateStore {
    fn read_state(&mut self, id: RuleStateId) -> Result<RuleState, RuleStateError> {
        Ok(self.states.get(&id).cloned().unwrap_or_default())
    }

    fn write_state(&mut self, id: RuleStateId, state: RuleState) -> Result<(), RuleStateError> {
        self.insert_state(id, state);
        Ok(())
    }

    fn delete_state(&mut self, id: RuleStateId) {
        if self.states.remove(&id).is_some() {
            self.changed_ids.insert(id);
        }
    }
}

impl InMemoryStateStore {
    pub fn get_checkpoint(&self, ids: FiringIds) -> RuleCheckpoint {
        let stored_state =
            [Some(ids.checkpoint), ids.legacy_checkpoint].into_iter().find_map(|id| self.states.get(&id?));
        RuleCheckpoint {
            rule: ids.rule,
            position: stored_state.map(TranscriptCheckpoint::from_state).unwrap_or_default(),
        }
    }

    pub fn insert_state(&mut self, id: RuleStateId, state: RuleState) {
        self.changed_ids.insert(id);
        self.states.insert(id, state);
    }
}

/// Returns the rule's checkpoint in the session. Falls back to the key of version 0.1.0 if the current key has no
/// value.
pub fn read_checkpoint(ids: FiringIds, state_store: &mut dyn RuleStateStore) -> Result<RuleCheckpoint, RuleStateError> {
    let mut position = TranscriptCheckpoint::from_state(&state_store.read_state(ids.checkpoint)?);
    if let Some(legacy_id) = ids.legacy_checkpoint.filter(|_| position == TranscriptCheckpoint::default()) {
        position = TranscriptCheckpoint::from_state(&state_store.read_state(legacy_id)?);
    }
    Ok(RuleCheckpoint { rule: ids.rule, position })
}
