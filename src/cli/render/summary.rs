//! Aggregates journal records into counts and charts, for `stats` and `replay`.

use std::collections::BTreeMap;
use std::io;

use jiff::Timestamp;
use serde::Serialize;
use serde_json::{Value, json};

use super::chart::{Axis, render_bars};
use super::out::{BOLD, DIM, Printer, UNSTYLED, get_outcome_style};
use crate::base::text::{format_count, truncate_text};
use crate::base::time::{Duration, Time};
use crate::engine::journal_record::{JournalRecord, Outcome};

/// The record count and the latest reason of each outcome.
type OutcomeCounts = BTreeMap<Outcome, (usize, String)>;

const MAX_EXAMPLES: usize = 3;

/// An event at which a rule fired.
#[derive(Serialize)]
pub struct Example {
    pub at: Timestamp,
    pub session: String,
    pub event: String,
    /// The file, command, prompt, tool name or working directory of the event.
    #[serde(rename = "about")]
    pub subject: String,
}

/// The time that sessions waited for the command of a rule, in milliseconds.
#[derive(Serialize)]
struct WaitStatistics {
    median: u32,
    max: u32,
    total: u64,
}

/// The events at which one rule fired.
#[derive(Default)]
struct Firings {
    count: usize,
    /// The first `MAX_EXAMPLES` firings with distinct subjects.
    examples: Vec<Example>,
}

#[derive(Default)]
pub struct Summary {
    /// The times from which the main chart, the busiest minute and the longest gap are computed.
    pub event_times: Vec<Time>,
    times_by_outcome: BTreeMap<Outcome, Vec<Time>>,
    /// `outcomes_by_rule`, `firings` and `wait_millis` are keyed by set name and rule name.
    outcomes_by_rule: BTreeMap<(String, String), OutcomeCounts>,
    firings: BTreeMap<(String, String), Firings>,
    /// The milliseconds that sessions waited for each rule's command.
    wait_millis: BTreeMap<(String, String), Vec<u32>>,
    /// The number of tool calls, of which `allow` rules approved `approved_count`.
    call_count: usize,
    approved_count: usize,
    /// For each program or tool that no `allow` rule covers, the number of tool calls that it left unapproved.
    unapproved_counts: BTreeMap<String, usize>,
}

impl Summary {
    pub fn add_record(&mut self, record: JournalRecord) {
        self.times_by_outcome.entry(record.outcome).or_default().push(record.timestamp.into());
        if let Some(ms) = record.duration_ms {
            self.wait_millis.entry((record.set.clone(), record.rule.clone())).or_default().push(ms);
        }
        let count_and_reason =
            self.outcomes_by_rule.entry((record.set, record.rule)).or_default().entry(record.outcome).or_default();
        *count_and_reason = (count_and_reason.0 + 1, record.reason);
    }

    /// Includes the rule in the output even if it never fires.
    pub fn register_rule(&mut self, set_name: &str, rule_name: &str) {
        self.outcomes_by_rule.entry((set_name.into(), rule_name.into())).or_default();
        self.firings.entry((set_name.into(), rule_name.into())).or_default();
    }

    pub fn count_firing(&mut self, set_name: String, rule_name: String, build_example: impl FnOnce() -> Example) {
        let firings = self.firings.entry((set_name, rule_name)).or_default();
        firings.count += 1;
        if firings.examples.len() < MAX_EXAMPLES {
            let example = build_example();
            if firings.examples.iter().all(|other| other.subject != example.subject) {
                firings.examples.push(example);
            }
        }
    }

    /// Counts a tool call. `uncovered_name` is the program or tool in the call that no `allow` rule covers.
    pub fn count_call(&mut self, is_approved: bool, uncovered_name: Option<String>) {
        self.call_count += 1;
        self.approved_count += usize::from(is_approved);
        if let Some(name) = uncovered_name {
            *self.unapproved_counts.entry(truncate_text(&name, 60)).or_default() += 1;
        }
    }

    /// Returns the ten names in `unapproved_counts` with the highest counts, in descending order. Returns `None` if no
    /// call was approved and `unapproved_counts` is empty.
    fn list_unapproved_counts(&self) -> Option<Vec<(&String, &usize)>> {
        let mut most_frequent: Vec<_> = self.unapproved_counts.iter().collect();
        most_frequent.sort_by_key(|(_, count)| std::cmp::Reverse(**count));
        most_frequent.truncate(10);
        (self.approved_count > 0 || !most_frequent.is_empty()).then_some(most_frequent)
    }

    pub fn add_records(&mut self, records: impl Iterator<Item = JournalRecord>) {
        for record in records {
            self.add_record(record);
        }
    }

    fn get_wait_statistics(&self, rule_key: &(String, String)) -> Option<WaitStatistics> {
        let mut sorted_millis = self.wait_millis.get(rule_key)?.clone();
        sorted_millis.sort_unstable();
        Some(WaitStatistics {
            median: sorted_millis[sorted_millis.len() / 2],
            max: *sorted_millis.last()?,
            total: sorted_millis.iter().map(|&ms| u64::from(ms)).sum(),
        })
    }

    fn count_outcome(&self, outcome: Outcome) -> usize {
        self.times_by_outcome.get(&outcome).map_or(0, Vec::len)
    }

    /// Returns the event count of the busiest clock minute and the longest gap between events, each with its start
    /// time.
    fn find_busiest_minute_and_longest_gap(&mut self) -> ((usize, Time), (Duration, Time)) {
        self.event_times.sort_unstable();
        let minutes = self.event_times.chunk_by(|a, b| {
            a.truncate_to_step(Duration::from_minutes(1)) == b.truncate_to_step(Duration::from_minutes(1))
        });
        let busiest = minutes.map(|minute| (minute.len(), minute[0])).max().unwrap_or_default();
        (busiest, self.event_times.windows(2).map(|pair| (pair[1] - pair[0], pair[0])).max().unwrap_or_default())
    }

    /// Converts the summary to JSON. The plural of `noun` is the key for the length of `event_times`.
    pub fn into_json(mut self, noun: &str) -> Value {
        let ((busiest_count, _), (longest_gap, _)) = self.find_busiest_minute_and_longest_gap();
        let rule_to_json = |(rule_key @ (set, rule), outcome_counts): (&(String, String), &OutcomeCounts)| {
            let outcomes: BTreeMap<_, _> =
                outcome_counts.iter().map(|(outcome, (count, _))| (outcome, count)).collect();
            let mut json = json!({"set": set, "rule": rule, "outcomes": outcomes});
            if let Some(firings) = self.firings.get(rule_key) {
                json["fired"] = firings.count.into();
                json["examples"] = json!(firings.examples);
            }
            if let Some(wait) = self.get_wait_statistics(rule_key) {
                json["ms"] = json!(wait);
            }
            json
        };
        json!({
            format!("{noun}s"): self.event_times.len(),
            "jobs_started": self.count_outcome(Outcome::Started),
            "busiest_minute": busiest_count,
            "longest_gap_seconds": longest_gap.as_seconds(),
            "outcomes": self.times_by_outcome.iter().map(|(outcome, times)| (outcome, times.len())).collect::<BTreeMap<_, _>>(),
            "approvals": self.list_unapproved_counts().map(|unapproved_counts| json!({"calls": self.call_count, "approved": self.approved_count, "commonest_others": unapproved_counts})),
            "rules": self.outcomes_by_rule.iter().map(rule_to_json).collect::<Vec<_>>(),
        })
    }

    /// Prints the totals, the chart and a section for each rule. `noun` names an element of `event_times`.
    pub fn print_summary(&mut self, noun: &str, out: &mut Printer) -> io::Result<()> {
        let ((busiest_count, busiest_at), (gap, gap_at)) = self.find_busiest_minute_and_longest_gap();
        let (Some(&first_time), Some(&last_time)) = (self.event_times.first(), self.event_times.last()) else {
            return out.print_line(format!("No {noun}s."));
        };
        let event_count_text = format_count(self.event_times.len(), noun);
        let job_count_text = format_count(self.count_outcome(Outcome::Started), "job");
        out.print_styled(&[(
            BOLD,
            &format!("{event_count_text} in {}, {job_count_text} started", last_time - first_time),
        )])?;
        let [busiest_at, gap_at] = [busiest_at, gap_at].map(|at| out.format_time(at.to_timestamp(), "%R"));
        out.print_line(format!("busiest minute: {busiest_count} at {busiest_at}; longest gap: {} from {gap_at}", gap))?;
        out.print_line("")?;
        self.print_chart(Axis::from_range(first_time, last_time), out)?;
        if let Some(unapproved_counts) = self.list_unapproved_counts() {
            let approved_percent = self.approved_count * 100 / self.call_count;
            out.print_line("")?;
            out.print_line(format!(
                "{approved_percent}% of {} would be approved. Most frequent unapproved calls:",
                format_count(self.call_count, "call")
            ))?;
            for (name, count) in unapproved_counts {
                out.print_line(format!("{count:>8} {name}"))?;
            }
        }
        let mut unfired_rule_names = Vec::new();
        for (rule_key @ (set, rule), outcome_counts) in &self.outcomes_by_rule {
            if outcome_counts.is_empty() && self.firings.get(rule_key).is_some_and(|firings| firings.count == 0) {
                unfired_rule_names.push(format!("{set}/{rule}"));
                continue;
            }
            out.print_line("")?;
            out.print_styled(&[(
                BOLD,
                &if rule.is_empty() { format!("{set} (no rule)").trim().into() } else { format!("{set}/{rule}") },
            )])?;
            if let Some(firings) = self.firings.get(rule_key) {
                out.print_line(format!("  would have fired {}", format_count(firings.count, "time")))?;
                for Example { at, event, subject, .. } in &firings.examples {
                    out.print_styled(&[
                        (DIM, &format!("    {} {event}  ", out.format_time(*at, "%b %-d %R"))),
                        (UNSTYLED, subject),
                    ])?;
                }
            }
            if let Some(WaitStatistics { median, max, total }) =
                self.get_wait_statistics(rule_key).filter(|wait| wait.max > 0)
            {
                let total = Duration::from_millis(total as i64);
                out.print_line(format!(
                    "  sessions waited {total} for the command: median {median} ms, maximum {max} ms"
                ))?;
            }
            for (outcome, (count, reason)) in outcome_counts {
                let is_routine =
                    matches!(outcome, Outcome::Armed | Outcome::Queued | Outcome::Started | Outcome::Succeeded);
                let reason = if is_routine || reason.is_empty() {
                    String::new()
                } else {
                    format!("  latest: {}", truncate_text(reason, 100))
                };
                out.print_styled(&[(get_outcome_style(*outcome), &format!("{count:>8} {outcome}")), (DIM, &reason)])?;
            }
        }
        if !unfired_rule_names.is_empty() {
            out.print_line("")?;
            out.print_line(format!(
                "{} would not have fired: {}",
                format_count(unfired_rule_names.len(), "rule"),
                unfired_rule_names.join(", ")
            ))?;
        }
        Ok(())
    }

    fn print_chart(&self, axis: Axis, out: &mut Printer) -> io::Result<()> {
        let counts = axis.count_per_column(&self.event_times);
        let peak_label = format!("{}/{}", counts.iter().max().unwrap_or(&0), axis.step);
        for (row, bar) in render_bars(&counts, 6).iter().enumerate() {
            out.print_styled(&[(DIM, &format!("{:>11} │", if row == 0 { &peak_label } else { "" })), (UNSTYLED, bar)])?;
        }
        let [start_label, end_label] =
            [axis.start, axis.get_end_time()].map(|time| out.format_time(time.to_timestamp(), "%b %-d %R"));
        out.print_styled(&[(DIM, &format!("{:>11} └{}", "", "─".repeat(axis.column_count)))])?;
        out.print_styled(&[(
            DIM,
            &format!(
                "{:>13}{start_label} {end_label:>width$}",
                "",
                width = axis.column_count.saturating_sub(start_label.len() + 1)
            ),
        )])?;
        for (outcome, times) in &self.times_by_outcome {
            out.print_styled(&[
                (DIM, &format!("{:>11} │", outcome.to_string())),
                (get_outcome_style(*outcome), &render_bars(&axis.count_per_column(times), 1)[0]),
            ])?;
        }
        Ok(())
    }
}
