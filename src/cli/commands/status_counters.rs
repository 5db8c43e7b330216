//! Counters for `status`: the usage of each rate limit, and the outcomes of each rule set in the last 24 hours.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::base::time::{Duration, Time};
use crate::engine::ids::FiringIds;
use crate::engine::journal_record::{JournalRecord, Outcome};
use crate::engine::rate_limit;
use crate::engine::rule_state::RuleStateStore;
use crate::rules::model::Action;
use crate::rules::set::RuleSet;
use crate::scheduler::Scheduler;
use crate::store::Store;
use crate::store::rule_state::DiskRuleStateStore;
use crate::sys::clock::Deadline;

#[derive(Serialize)]
pub struct LimitRow {
    #[serde(rename = "set")]
    set_name: String,
    /// The names of all rules that share the limit.
    #[serde(rename = "rules")]
    rule_names: Vec<String>,
    /// The limit, formatted for display.
    limit: String,
    /// The number of firings or job starts in the current time window of the limit.
    #[serde(rename = "used")]
    used_count: usize,
}

impl LimitRow {
    pub fn format_line(&self) -> String {
        format!("{}/{}: {} used of {}", self.set_name, self.rule_names.join(", "), self.used_count, self.limit)
    }
}

/// Returns one row for each rate limit in `sets`. Rules that share a limit share a row.
pub fn build_limit_rows(sets: &[RuleSet], scheduler: &Scheduler, store: &Store, now: Time) -> Vec<LimitRow> {
    let mut rows: Vec<LimitRow> = Vec::new();
    let mut row_indices = BTreeMap::new();
    for (set, rule) in sets.iter().flat_map(|set| set.iter_rules().map(move |rule| (set, rule))) {
        // The state IDs of a limit do not depend on the event, so the arguments that describe the event are empty.
        let ids = FiringIds::new(&set.identity, &rule, "", "", "");
        let is_job = matches!(rule.action, Action::Job(_));
        for (limit_index, limit) in rule.throttles.limits.iter().enumerate() {
            let row_index = *row_indices.entry((ids.get_limit_state_id(), is_job, limit_index)).or_insert(rows.len());
            if row_index == rows.len() {
                let rule_state = match is_job {
                    true => scheduler.get_rule_state(ids.get_job_starts_state_id()).cloned(),
                    false => DiskRuleStateStore::new(store, Deadline::NONE).read_state(ids.get_limit_state_id()).ok(),
                };
                let used_count =
                    rate_limit::filter_in_window(limit.per, &rule_state.unwrap_or_default().timestamps, now).count();
                rows.push(LimitRow {
                    set_name: set.get_name().into(),
                    rule_names: Vec::new(),
                    limit: limit.to_string(),
                    used_count,
                });
            }
            rows[row_index].rule_names.push(rule.name.clone());
        }
    }
    rows
}

/// The number of journal records in the last 24 hours, by set name and outcome.
#[derive(Default, Serialize)]
pub struct LastDayCounts(BTreeMap<String, BTreeMap<Outcome, usize>>);

impl LastDayCounts {
    pub fn from_records(newest_records_first: impl Iterator<Item = JournalRecord>, now: Time) -> Self {
        let mut counts = Self::default();
        for record in
            newest_records_first.take_while(|record| now - Time::from(record.timestamp) < Duration::from_days(1))
        {
            // Skip `Queued`, because a job is already counted when it starts and when it ends.
            if !record.set.is_empty() && record.outcome != Outcome::Queued {
                *counts.0.entry(record.set).or_default().entry(record.outcome).or_default() += 1;
            }
        }
        counts
    }

    pub fn format_lines(&self) -> Vec<String> {
        let format_line = |(set, counts): (&String, &BTreeMap<Outcome, usize>)| {
            let counts: Vec<String> = counts.iter().map(|(outcome, count)| format!("{count} {outcome}")).collect();
            format!("{set}: {}", counts.join(", "))
        };
        self.0.iter().map(format_line).collect()
    }
}
