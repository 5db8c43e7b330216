//! The rules and rule sets that `pause --rule` has disabled.

use std::io;

use serde::{Deserialize, Serialize};

use super::directory::Store;
use super::layout::DISABLED_RULES;
use super::pause::Pause;
use crate::base::json;
use crate::base::time::Time;

#[derive(Serialize, Deserialize)]
pub struct DisabledRule {
    /// The identity of the rule set's file: a path that is the same in every worktree.
    pub file: String,
    /// The name of the rule, or `None` if the entire rule set is disabled.
    pub rule: Option<String>,
    pub pause: Pause,
}

#[derive(Default, Serialize, Deserialize)]
pub struct DisabledRules(pub Vec<DisabledRule>);

impl DisabledRules {
    /// Returns the records whose pause is active at `now`.
    pub fn load_active(store: &Store, now: Time) -> Self {
        let stored = store.read_file(DISABLED_RULES).ok().and_then(|bytes| serde_json::from_slice::<Self>(&bytes).ok());
        let mut disabled_rules = stored.unwrap_or_default();
        disabled_rules.0.retain(|record| record.pause.is_active(now));
        disabled_rules
    }

    pub fn save_records(&self, store: &Store) -> io::Result<()> {
        if self.0.is_empty() {
            store.remove_file(DISABLED_RULES)
        } else {
            store.replace_file_durably(DISABLED_RULES, &json::to_json_line(self))
        }
    }

    /// Returns true if `rule_name` is disabled in a file whose identity satisfies `matches_file`.
    pub fn is_rule_disabled(&self, rule_name: &str, matches_file: impl Fn(&str) -> bool) -> bool {
        self.0
            .iter()
            .any(|record| record.rule.as_ref().is_none_or(|name| name == rule_name) && matches_file(&record.file))
    }
}
