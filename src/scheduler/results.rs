//! The result that a job reports when it ends, shared by the supervisor and the simulator.

use super::job::{Job, ReportMode};
use super::request::Completion;
use crate::base::digest::Digest;

pub struct JobResult {
    /// How `text` is reported.
    pub report: ReportMode,
    pub text: String,
}

impl Job {
    /// Returns the key by which a newer result supersedes an older result.
    pub fn get_result_supersede_key(&self) -> Digest {
        self.ids.key.0.chain_bytes(&self.origin.session)
    }

    pub fn is_reported_to_model(&self) -> bool {
        self.reports.success.is_for_model() || self.reports.failure.is_for_model()
    }

    /// Returns true if the job has not ended, and its result may start a turn in an idle session.
    pub fn can_wake(&self) -> bool {
        !self.is_retryable() && (self.reports.success == ReportMode::Wake || self.reports.failure == ReportMode::Wake)
    }

    /// Returns the completion for the scheduler, and the result to report in addition to the scheduler's failure
    /// notice. `completion` describes how the command exited, and `output` is the tail of its output.
    pub fn build_result(&self, completion: Completion, output: &str) -> (Completion, Option<JobResult>) {
        let create_result = |report, status_text: &str| {
            let text = format!(
                "hookrules: the background job {} {status_text}\n{output}",
                self.origin.format_qualified_name()
            );
            Some(JobResult { report, text: text.trim_end().into() })
        };
        let Self { reports, .. } = self;
        match completion {
            // With `wake`, every success is reported. Otherwise a success is reported only if it has output.
            Completion::Succeeded { has_remaining_rows: false, .. }
                if reports.success == ReportMode::Wake
                    || (reports.success != ReportMode::Silent && !output.is_empty()) =>
            {
                (completion, create_result(reports.success, "has succeeded"))
            }
            Completion::Failed(reason)
                if reports.failure.is_for_model() && self.failure_count >= self.policy.retries =>
            {
                let result = create_result(reports.failure, &format!("has failed ({reason})"));
                (Completion::FailureReportedToModel(reason), result)
            }
            completion => (completion, None),
        }
    }
}
