//! User control of jobs: retrying, cancelling, uninstalling, and changing their rules.

use std::collections::BTreeMap;

use super::job::{Job, JobLimit, Phase};
use super::request::Rerun;
use super::state::{MAX_WAITING_PER_RULE, Scheduler};
use crate::base::digest::Digest;
use crate::base::time::Time;
use crate::engine::ids::{JobId, RuleId};
use crate::engine::journal_record::Outcome;

/// The current command and rate limits of a rule, which replace those of its waiting jobs.
pub struct RuleSnapshot {
    /// The digest of the rule's command.
    pub command: Digest,
    pub limits: Vec<JobLimit>,
}

impl Scheduler {
    /// Retries job `id` manually: resets its circuit breakers and its expiry time, and queues it. A running job is not
    /// changed. An unexpired timer stays armed unless `rerun` bypasses limits.
    pub(super) fn retry_job(&mut self, id: JobId, rerun: &Rerun, now: Time) {
        let Some(job) = self.jobs.get_job(id).filter(|job| !job.is_running()).cloned() else { return };
        let job = Job { namespace: rerun.namespace, ..job };
        if job.is_armed() && job.get_expiry_time() > now && !rerun.bypasses_limits {
            return self.jobs.insert_job(job);
        }
        self.reset_breakers(&job);
        let is_queue_full = self.jobs.count_waiting(job.ids.rule) >= MAX_WAITING_PER_RULE;
        let job = Job { at: now, bypasses_limits: rerun.bypasses_limits, ..job };
        match job.phase {
            Phase::Queued { .. } => self.jobs.insert_job(job),
            Phase::Retryable { .. } if is_queue_full => {
                let reason = format!("not retried: {MAX_WAITING_PER_RULE} jobs of the rule are already waiting");
                self.record_outcome(&job, now, Outcome::Limited, reason);
            }
            _ => {
                self.record_outcome(&job, now, Outcome::Queued, "retried manually");
                self.enqueue_job(Job { failure_count: 0, is_retried: true, ..job });
            }
        }
    }

    pub(super) fn cancel_manually(&mut self, id: JobId, now: Time) {
        let Some(job) = self.jobs.get_job(id).cloned() else { return };
        self.abort_job(id, "cancelled manually", now);
        // With no waiting jobs, an open breaker would only delay the first job after the user's fix.
        if self.jobs.count_waiting(job.ids.rule) == 0 {
            self.reset_breakers(&job);
            self.reset_matching_breakers(|breaker| breaker.rule == job.origin.format_qualified_name());
        }
    }

    /// Requests a stop if job `id` is running, and otherwise cancels the job.
    pub(super) fn abort_job(&mut self, id: JobId, reason: &str, now: Time) {
        let Some(mut job) = self.jobs.take_job(id) else { return };
        if let Phase::Running { stop_reason, .. } = &mut job.phase {
            stop_reason.get_or_insert_with(|| reason.into());
            self.outbox.jobs_to_stop.push(id);
            self.jobs.insert_job(job);
        } else {
            self.cancel_waiting_job(job, now, reason);
        }
    }

    pub(super) fn handle_uninstall(&mut self, now: Time) {
        for job in self.jobs.iter().filter(|job| !job.is_retryable()).cloned().collect::<Vec<_>>() {
            self.mark_rule_deleted(job, "the hook was uninstalled", now);
        }
    }

    /// Updates the jobs from `rule_file`. `rules` has the current state of each rule in that file that starts jobs.
    pub fn apply_rule_changes(&mut self, rule_file: &str, rules: &BTreeMap<RuleId, RuleSnapshot>, now: Time) {
        for (&rule, snapshot) in rules {
            self.reset_matching_breakers(|breaker| breaker.is_outdated_by(rule, snapshot.command));
        }
        let file_jobs: Vec<Job> = self.jobs.iter().filter(|job| job.rule_file == rule_file).cloned().collect();
        for job in file_jobs {
            let Some(snapshot) = rules.get(&job.ids.rule) else {
                if !job.is_rule_deleted {
                    self.mark_rule_deleted(job, "the rule was removed", now);
                }
                continue;
            };
            let mut updated_job = Job { command: Some(snapshot.command), is_rule_deleted: false, ..job.clone() };
            updated_job.throttles.limits.clone_from(&snapshot.limits);
            if updated_job != job {
                self.jobs.insert_job(updated_job);
            }
        }
    }

    /// Sets `is_rule_deleted`, after which only a manual retry starts `job`. An armed or waiting job moves to
    /// [`Phase::Retryable`]. A running job may finish.
    fn mark_rule_deleted(&mut self, job: Job, reason: &str, now: Time) {
        let job = Job { is_rule_deleted: true, ..job };
        if job.is_armed() || job.is_waiting() {
            self.release_limit_slot(&job);
            self.retain_and_notify(job, now, Outcome::Dropped, reason.into());
        } else {
            self.jobs.insert_job(Job { is_retried: false, ..job });
        }
    }
}
