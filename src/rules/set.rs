//! The rules of one file.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};
use serde_bytes::Bytes;

use super::events::EventName;
use super::model::{Action, Rule};
use crate::base::digest::Digest;
use crate::base::paths;
use crate::base::time::Duration;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RuleSet {
    pub path: String,
    /// Identifies the set, and together with a rule's name identifies that rule. This is `path`, except for a project
    /// set, where it is the file's path in the repository's main git worktree.
    pub identity: String,
    /// For a project set, the number of levels from the session's start directory up to the directory that owns the
    /// set.
    #[serde(skip)]
    pub ancestor_depth: Option<usize>,
    /// True if the file was deleted, and the set contains only the guards (see [`Rule::is_guard_on`]) of the version
    /// that the user trusted.
    pub is_file_deleted: bool,
    /// True if a job of the set can wake a session.
    pub can_wake: bool,
    pub may_read_transcript: bool,
    /// The sum of the timeouts of the set's `run` rules.
    pub total_run_timeout: Duration,
    /// The bits of the events for which the set has a `delegate` rule. See [`get_event_bit`].
    delegate_event_mask: u64,
    /// The rules, until [`Self::pack_rules`] moves them into `packed_rules`.
    #[serde(skip)]
    unpacked_rules: Vec<Rule>,
    /// A [`RuleHeader`] and the serialized bytes of each rule. Rules are deserialized on demand, because a hook reads
    /// each rule only once, and the page faults from allocating a thousand rules would cost more than the remainder of
    /// the hook.
    #[serde(with = "serde_bytes")]
    packed_rules: Vec<u8>,
}

/// Lets a hook skip a rule without deserializing the rule.
#[derive(Serialize, Deserialize)]
struct RuleHeader<'a> {
    /// The bits of the rule's events.
    event_mask: u64,
    /// The result of [`Rule::list_required_words`], joined by newlines.
    required_words: &'a str,
}

impl RuleSet {
    pub fn new(path: &str, rules: Vec<Rule>) -> Self {
        let get_run_timeout =
            |rule: &Rule| if let Action::Run(run) = &rule.action { Some(run.command.timeout) } else { None };
        Self {
            path: path.into(),
            identity: path.into(),
            ancestor_depth: None,
            is_file_deleted: false,
            can_wake: rules.iter().any(|rule| rule.action.can_wake()),
            may_read_transcript: rules.iter().any(Rule::may_read_transcript),
            total_run_timeout: rules.iter().filter_map(get_run_timeout).sum(),
            delegate_event_mask: compute_event_mask(
                rules.iter().filter(|rule| rule.is_delegate()).flat_map(Rule::iter_events),
            ),
            unpacked_rules: rules,
            packed_rules: Vec::new(),
        }
    }

    /// Serializes the rules into `packed_rules`, which is required before the set is cached.
    pub fn pack_rules(mut self) -> Self {
        for rule in std::mem::take(&mut self.unpacked_rules) {
            let header = RuleHeader {
                event_mask: compute_event_mask(rule.iter_events()),
                required_words: &rule.list_required_words().join("\n"),
            };
            let bytes = postcard::to_vec(&rule).expect("writing to a Vec cannot fail");
            postcard::to_extend(&(header, Bytes::new(&bytes)), &mut self.packed_rules)
                .expect("writing to a Vec cannot fail");
        }
        self
    }

    pub fn get_name(&self) -> &str {
        get_set_name(&self.path)
    }

    /// Returns true if the set may have a `delegate` rule for `event`. False positives are possible, because events can
    /// share a bit.
    pub fn may_delegate(&self, event: &EventName) -> bool {
        self.delegate_event_mask != 0 && self.delegate_event_mask & get_event_bit(event) != 0
    }

    pub fn get_directory(&self) -> &str {
        paths::get_parent_directory(&self.path)
    }

    pub fn iter_rules(&self) -> impl Iterator<Item = Cow<'_, Rule>> {
        self.filter_rules(|_| true)
    }

    /// Returns the rules, without most of those that cannot apply to `event`. `may_contain` returns true if the event's
    /// shell script may contain the given word.
    pub fn iter_rules_for_event<'a>(
        &'a self,
        event: &EventName,
        may_contain: &'a dyn Fn(&str) -> bool,
    ) -> impl Iterator<Item = Cow<'a, Rule>> + use<'a> {
        let covering_event_bit =
            if EventName::PreToolUse.covers_event(event) { get_event_bit(&EventName::PreToolUse) } else { 0 };
        let event_mask = get_event_bit(event) | covering_event_bit;
        self.filter_rules(move |header| {
            header.event_mask & event_mask != 0
                && (header.required_words.is_empty() || header.required_words.split('\n').any(may_contain))
        })
    }

    /// Returns the packed rules whose header satisfies `predicate`. Rules that are not packed are all returned.
    fn filter_rules(&self, predicate: impl Fn(&RuleHeader) -> bool) -> impl Iterator<Item = Cow<'_, Rule>> {
        let mut remainder = self.packed_rules.as_slice();
        let deserialized_rules = std::iter::from_fn(move || {
            loop {
                let ((header, bytes), next_remainder): ((RuleHeader, &[u8]), _) =
                    postcard::take_from_bytes(remainder).ok()?;
                remainder = next_remainder;
                if predicate(&header) {
                    return unpack_rule(bytes);
                }
            }
        });
        self.unpacked_rules.iter().map(Cow::Borrowed).chain(deserialized_rules.map(Cow::Owned))
    }
}

/// Not inlined, so that the large deserialization code is not duplicated in each caller.
#[inline(never)]
fn unpack_rule(bytes: &[u8]) -> Option<Rule> {
    postcard::from_bytes(bytes).ok()
}

/// Returns the bit of `event` in an event mask. A collision only causes a rule to be unpacked unnecessarily.
fn get_event_bit(event: &EventName) -> u64 {
    let digest = match event {
        // Names that differ only in case are equal, so they must have the same bit.
        EventName::Other(name) => Digest::from_bytes(name.to_ascii_lowercase()),
        known => Digest::from_bytes(known.as_str()),
    };
    1 << (digest.as_u64() % 64)
}

fn compute_event_mask<'a>(events: impl Iterator<Item = &'a EventName>) -> u64 {
    events.fold(0, |mask, event| mask | get_event_bit(event))
}

pub fn get_set_name(path: &str) -> &str {
    let file_name = paths::get_file_name(path);
    file_name.rsplit_once('.').map_or(file_name, |(stem, _)| stem)
}
