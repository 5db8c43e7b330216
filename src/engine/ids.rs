//! The keys of jobs, rules and rule state. All keys are stored, so their hash inputs must not change.

use serde::{Deserialize, Serialize};

use crate::base::digest::{Digest, id_type};
use crate::base::paths::get_file_name;
use crate::rules::model::Rule;

id_type! {
    /// Identifies a job. The ID has only twelve hexadecimal digits, because users type it.
    JobId
}
id_type! {
    /// A hash of a rule's file and the rule's name.
    RuleId
}
id_type! {
    /// A hash of a rule and a value of the rule's `key`.
    KeyId
}
id_type! {
    /// Jobs with the same lock ID never run concurrently.
    LockId
}
id_type! {
    /// The key of one [`RuleState`](super::rule_state::RuleState).
    RuleStateId
}
id_type! {
    /// A hash that is equal for each delivery of one event to one rule.
    Fingerprint
}

/// The IDs of one firing of a rule, which is one execution of the rule's action for an event.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct FiringIds {
    pub rule: RuleId,
    #[serde(rename = "keyed")]
    pub key: KeyId,
    /// The state key of the rule's transcript checkpoint in the session.
    #[serde(rename = "mark")]
    pub checkpoint: RuleStateId,
    /// The state key of that checkpoint in version 0.1.0. This key is read as long as no state is stored under
    /// `checkpoint`.
    #[serde(rename = "former_mark", default, skip_serializing_if = "Option::is_none")]
    pub legacy_checkpoint: Option<RuleStateId>,
    /// The state key of the rate limit, if the rule shares its `limit` with other rules of its file.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub shared_limit: Option<RuleStateId>,
}

impl JobId {
    /// `nonce` differs from one delivery of an event to the next.
    pub fn new(nonce: Digest, rule: RuleId) -> Self {
        Self(nonce.chain_bytes(rule.to_string()).to_short_id())
    }
}

impl RuleId {
    pub fn new(rule_file: &str, rule_name: &str) -> Self {
        Self(Digest::from_bytes(rule_file).chain_bytes(rule_name))
    }
}

impl FiringIds {
    pub fn new(rule_file: &str, rule: &Rule, key: &str, session_id: &str, transcript_path: &str) -> Self {
        let shared_limit =
            rule.throttles.shares_limits.then(|| RuleStateId(Digest::from_bytes("limit").chain_bytes(rule_file)));
        let RuleId(rule_digest) = RuleId::new(rule_file, &rule.name);
        Self {
            shared_limit,
            rule: RuleId(rule_digest),
            key: KeyId(rule_digest.chain_bytes("key").chain_bytes(key)),
            // Only the file name is hashed, because a host may move a transcript to another directory.
            checkpoint: RuleStateId(
                rule_digest.chain_bytes("mark").chain_bytes(session_id).chain_bytes(get_file_name(transcript_path)),
            ),
            legacy_checkpoint: Some(RuleStateId(
                rule_digest.chain_bytes("mark").chain_bytes(session_id).chain_bytes(transcript_path),
            )),
        }
    }

    /// Returns the state key of the firing times that count against `limit`.
    pub fn get_limit_state_id(self) -> RuleStateId {
        self.shared_limit.unwrap_or(RuleStateId(self.rule.0))
    }

    /// Returns the state key of job start times, which count against `limit` separately from events.
    pub fn get_job_starts_state_id(self) -> RuleStateId {
        RuleStateId(self.get_limit_state_id().0.chain_bytes("starts"))
    }

    /// Returns the state key of the last firing time, for `cooldown` and `once`.
    pub fn get_last_firing_state_id(self) -> RuleStateId {
        RuleStateId(self.key.0)
    }
}
