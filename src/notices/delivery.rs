//! Appends the pending notices to the response of an event.

use std::io;

use super::format::{format_notices, format_untrusted_files};
use super::queueing::{get_model_recipient, queue_deferred_messages};
use crate::base::digest::Digest;
use crate::base::time::Duration;
use crate::catalog::{Catalog, LoadedRules, REPORTED_PROBLEM_SEED};
use crate::engine::environment::RuleEnvironment;
use crate::engine::event::Event;
use crate::engine::ids::RuleStateId;
use crate::engine::journal_record::JournalRecord;
use crate::engine::response::{DispatchResult, RuleMessage};
use crate::engine::rule_state::{RuleState, RuleStateStore};
use crate::install::registration;
use crate::rules::events::{EventName, ReplyKind};
use crate::store::notices::{self, Notice, Recipient};
use crate::store::rule_state::DiskRuleStateStore;
use crate::sys::clock::Deadline;

pub struct NoticeDelivery<'a> {
    pub event: &'a Event,
    pub environment: &'a dyn RuleEnvironment,
    pub catalog: &'a Catalog,
    pub loaded: &'a LoadedRules,
    /// The warning about jobs of other projects that are pending because the worker is not running.
    pub orphaned_jobs_warning: Option<String>,
    pub deadline: Deadline,
}

impl NoticeDelivery<'_> {
    /// Appends the pending notices to `response`, and queues its deferred messages. `journal_result` is the result of
    /// writing this event's journal records.
    pub fn deliver_notices(&self, response: &mut DispatchResult, journal_result: io::Result<()>) {
        self.add_pending_context(response);
        if self.loaded.has_changed || self.event.name == EventName::SessionStart {
            self.warn_of_unregistered_events(response);
        }
        let deferred_messages = std::mem::take(&mut response.deferred);
        queue_deferred_messages(&self.catalog.store, self.event, deferred_messages, self.deadline);
        if self.event.can_show_warning() {
            self.add_pending_warnings(response, journal_result);
        }
    }

    fn add_pending_warnings(&self, response: &mut DispatchResult, journal_result: io::Result<()>) {
        let store = &self.catalog.store;
        let mut notices = notices::take_notices(store, Recipient::from_session(self.event.get_session_id()));
        let mut warning_texts = Vec::new();
        // Report `path_error` at every event: it disables guards, and there may be no state directory to record that
        // the user was notified.
        if let Some(error) = self.catalog.path_error.as_ref().filter(|_| self.catalog.explicit_rule_paths.is_empty()) {
            warning_texts.push(format!("hookrules: {error}"));
        }
        // `has_interactive_user` may read the transcript, so it is called only if a notice is pending.
        let has_pending_notices = journal_result.is_err()
            || self.orphaned_jobs_warning.is_some()
            || !self.loaded.directories_with_problems.is_empty()
            || notices::has_pending_notices(store, Recipient::ANY_SESSION);
        if has_pending_notices && self.has_interactive_user() {
            notices.extend(self.take_global_notices());
            warning_texts.extend(self.orphaned_jobs_warning.clone());
            self.add_rule_problems(&mut notices, &mut warning_texts);
            if let Err(error) = journal_result {
                self.add_unstored_notices(&error, response, &mut notices);
            }
        }
        warning_texts.splice(..0, format_notices(&notices, store));
        for text in warning_texts {
            response.messages.push(RuleMessage {
                kind: ReplyKind::Warn,
                text,
                record: JournalRecord::from_error(self.event.time, ""),
            });
        }
    }

    /// Dequeues the notices for any session. The result of another session's job stays queued, unless the job was
    /// started by SessionEnd or this event is SessionStart.
    fn take_global_notices(&self) -> Vec<Notice> {
        let store = &self.catalog.store;
        let is_for_other_session = |notice: &Notice| {
            notice.supersede_key.is_some()
                && notice.record.session != self.event.get_session_id()
                && notice.record.event != EventName::SessionEnd.as_str()
                && self.event.name != EventName::SessionStart
        };
        let (remaining_notices, taken_notices): (Vec<_>, _) =
            notices::take_notices(store, Recipient::ANY_SESSION).into_iter().partition(is_for_other_session);
        notices::queue_notices(store, Recipient::ANY_SESSION, remaining_notices, self.deadline).ok();
        taken_notices
    }

    fn has_interactive_user(&self) -> bool {
        !self.environment.is_inside_job() && self.environment.is_interactive()
    }

    fn add_pending_context(&self, response: &mut DispatchResult) {
        // The host discards the context of a denied event, except on PreToolUse.
        let is_context_discarded =
            self.event.name != EventName::PreToolUse && response.get_highest_priority_reply() == Some(ReplyKind::Deny);
        if !self.event.supported_replies.contains(&ReplyKind::Context) || is_context_discarded {
            return;
        }
        let pending_notices = notices::take_notices(&self.catalog.store, get_model_recipient(self.event));
        if !pending_notices.is_empty() {
            let build_message = |Notice { record, text, .. }| RuleMessage {
                kind: ReplyKind::Context,
                text: text.unwrap_or_default(),
                record,
            };
            response.messages.splice(..0, pending_notices.into_iter().map(build_message));
            response.cap_context(self.event.max_context_utf16_units);
        }
    }

    /// Adds to `notices` the queued problems of project rule files that are not yet fixed. At the start of a session,
    /// adds to `warning_texts` one line that lists the untrusted files, in place of their individual notices.
    fn add_rule_problems(&self, notices: &mut Vec<Notice>, warning_texts: &mut Vec<String>) {
        for (recipient, problems) in &self.loaded.directories_with_problems {
            let pending_notices = notices::take_notices(&self.catalog.store, *recipient);
            // Skip the problems that have been fixed. Compare prefixes, because the journal truncates long reasons.
            let is_current = |notice: &Notice| {
                problems.iter().any(|problem| problem.starts_with(notice.record.reason.trim_end_matches('…')))
            };
            notices.extend(pending_notices.into_iter().filter(is_current));
        }
        let session_start_source = self.event.payload.get_field("source");
        let is_startup = self.event.name == EventName::SessionStart
            && !session_start_source.matches_string("clear")
            && !session_start_source.matches_string("compact");
        let untrusted_files = &self.loaded.untrusted_files;
        if is_startup && !untrusted_files.is_empty() {
            notices.retain(|notice| untrusted_files.iter().all(|(_, problem)| *problem != notice.record.reason));
            warning_texts.push(format_untrusted_files(untrusted_files.iter().map(|(path, _)| path)));
        }
    }

    /// Adds this event's notices, which could not be queued because of `error`. The store cannot record that `error`
    /// was reported either, so `error` is reported at each SessionStart.
    fn add_unstored_notices(&self, error: &io::Error, response: &DispatchResult, notices: &mut Vec<Notice>) {
        for record in self.loaded.records.iter().chain(&response.records).filter(|record| record.is_notice) {
            if notices
                .iter()
                .all(|notice| (&notice.record.reason, &notice.record.rule) != (&record.reason, &record.rule))
            {
                notices.push(record.clone().into());
            }
        }
        if self.event.name == EventName::SessionStart {
            notices.push(JournalRecord::from_error(self.event.time, self.catalog.store.describe_error(error)).into());
        }
    }

    /// Warns, at most once a day, of each event that a rule needs and that is not registered with the host.
    #[cold]
    fn warn_of_unregistered_events(&self, response: &mut DispatchResult) {
        if !self.catalog.explicit_rule_paths.is_empty() || self.loaded.sets.is_empty() || !self.has_interactive_user() {
            return;
        }
        let Some(host_registration) =
            registration::find_host_registration(self.event.host, &self.event.project.start_directory, self.catalog)
        else {
            return;
        };
        let mut events = Vec::new();
        for rule in self.loaded.sets.iter().flat_map(|set| set.iter_rules()) {
            events.extend(rule.iter_events().filter(|event| !events.contains(*event)).cloned().collect::<Vec<_>>());
        }
        let mut rule_state = DiskRuleStateStore::new(&self.catalog.store, self.deadline);
        for problem in host_registration
            .check_fixable_events(&events)
            .into_iter()
            .chain(host_registration.check_wake_entry(&self.loaded.sets))
        {
            let id = RuleStateId(
                Digest::from_bytes(REPORTED_PROBLEM_SEED)
                    .chain_bytes(&problem)
                    .chain_bytes(&self.event.project.start_directory),
            );
            if rule_state
                .read_state(id)
                .is_ok_and(|last_warning| (self.event.time - last_warning.last_used_at).abs() > Duration::from_days(1))
            {
                rule_state.write_state(id, RuleState::from_timestamps(Vec::new(), self.event.time)).ok();
                let message = RuleMessage {
                    kind: ReplyKind::Warn,
                    text: format!("hookrules: {problem}"),
                    record: JournalRecord::from_error(self.event.time, problem),
                };
                if self.event.can_show_warning() { &mut response.messages } else { &mut response.deferred }
                    .push(message);
            }
        }
    }
}
