//! The simulated clock, and the environment and effects with which an event is dispatched.

use std::collections::BTreeMap;
use std::io;

use super::jobs::{CommandBehavior, SimulatedWorker};
use super::session::{Session, Sessions};
use crate::base::paths;
use crate::base::time::{Duration, Time};
use crate::engine::dispatch::{ResultScope, dispatch_event};
use crate::engine::effects::{
    AppendRequest, CommandCall, CommandExit, CommandResult, Effects, SchedulerRequest, SubmitResult,
};
use crate::engine::environment::{RuleEnvironment, TemplateEnvironment, Transcript};
use crate::engine::event::Event;
use crate::engine::journal_record::JournalRecord;
use crate::engine::project::Checkout;
use crate::engine::response::{DispatchResult, PartialResponse};
use crate::engine::rule_state::InMemoryStateStore;
use crate::rules::events::EventName;
use crate::rules::set::RuleSet;
use crate::rules::timeline::TranscriptMetrics;
use crate::shell::{DirectoryEntry, SubprocessParser};

/// The inputs that a test or a trace (a file of recorded events) specifies for one event.
pub struct SimulatedEnvironment<'a> {
    /// The environment variables.
    pub env: &'a BTreeMap<String, String>,
    pub is_interactive: bool,
    /// The name of the git branch.
    pub branch: Option<&'a str>,
    pub files: &'a dyn FileSystem,
}

/// The file system that rules query during a simulation.
pub trait FileSystem {
    fn is_existing_path(&self, path: &str) -> bool;
    fn list_directory(&self, path: &str, max_count: usize) -> Vec<DirectoryEntry>;
}

/// A file system that has only these normalized absolute paths and their ancestors.
impl FileSystem for Vec<String> {
    fn is_existing_path(&self, path: &str) -> bool {
        self.iter().any(|listed_path| paths::strip_directory_prefix(listed_path, path).is_some())
    }

    fn list_directory(&self, path: &str, max_count: usize) -> Vec<DirectoryEntry> {
        let relative_paths = self.iter().filter_map(|listed_path| paths::strip_directory_prefix(listed_path, path));
        let mut entries = BTreeMap::new();
        for relative_path in relative_paths.filter(|relative_path| !relative_path.is_empty()) {
            let (name, remainder) = relative_path.split_once('/').unwrap_or((relative_path, ""));
            *entries.entry(name).or_default() |= !remainder.is_empty();
        }
        entries
            .into_iter()
            .take(max_count)
            .map(|(name, is_directory)| DirectoryEntry { name: name.into(), is_directory })
            .collect()
    }
}

pub struct Simulator {
    pub now: Time,
    pub behavior: CommandBehavior,
    pub journal: Vec<JournalRecord>,
    subprocess_parser: SubprocessParser,
    worker: SimulatedWorker,
    state_store: InMemoryStateStore,
    sessions: Sessions,
}

impl Simulator {
    pub fn new(now: Time, subprocess_parser: SubprocessParser) -> Self {
        Self {
            now,
            behavior: CommandBehavior::default(),
            journal: Vec::new(),
            subprocess_parser,
            worker: SimulatedWorker::default(),
            state_store: InMemoryStateStore::default(),
            sessions: Sessions::default(),
        }
    }

    /// Updates the simulated transcript of the session `session_id`. If `metrics` is `None`, each prompt event
    /// increments the prompt count.
    pub fn update_transcript(
        &mut self,
        session_id: &str,
        metrics: Option<TranscriptMetrics>,
        event: Option<&EventName>,
    ) {
        self.sessions.get_session_mut(session_id).update_transcript(metrics, event, self.now);
    }

    /// Processes every deadline up to and including `until`.
    pub fn run_until(&mut self, until: Time) {
        while let Some(deadline) = self.worker.get_next_deadline(self.now).filter(|&deadline| deadline <= until) {
            self.now = self.now.max(deadline);
            self.run_tick();
        }
        self.now = self.now.max(until);
    }

    /// Runs until no job is running, queued or waiting for its timer.
    pub fn run_until_idle(&mut self) {
        while self.worker.scheduler.jobs.count_live() > 0
            && let Some(deadline) = self.worker.get_next_deadline(self.now)
        {
            self.run_until(deadline);
        }
    }

    /// Returns the number of jobs that remain for a manual retry.
    pub fn count_retryable_jobs(&self) -> usize {
        self.worker.scheduler.jobs.count_retryable()
    }

    /// Dispatches `event`, and moves the journal records of the result to [`Self::journal`].
    pub fn deliver_event(
        &mut self,
        event: &Event,
        simulated: &SimulatedEnvironment,
        sets: &[RuleSet],
    ) -> DispatchResult {
        let environment = SimulatedRuleEnvironment {
            simulated,
            session: self.sessions.get_session(event.get_session_id()),
            event_time: event.time,
            subprocess_parser: self.subprocess_parser,
        };
        let mut effects =
            SimulatedEffects { event, worker: &mut self.worker, sessions: &self.sessions, behavior: self.behavior };
        let mut response =
            dispatch_event(event, sets, &environment, &mut self.state_store, &mut effects, ResultScope::MatchedRules);
        self.journal.append(&mut response.records);
        self.worker.results.apply_event(event, simulated.is_interactive, &mut response);
        self.run_tick();
        self.run_until(self.now);
        response
    }

    fn run_tick(&mut self) {
        self.journal.extend(self.worker.run_tick(self.now, self.behavior, &self.sessions));
        self.journal.extend(self.worker.results.wake_sessions(&self.worker.scheduler, &mut self.state_store, self.now));
    }
}

struct SimulatedEffects<'a> {
    event: &'a Event,
    worker: &'a mut SimulatedWorker,
    sessions: &'a Sessions,
    behavior: CommandBehavior,
}

impl Effects for SimulatedEffects<'_> {
    fn get_current_time(&self) -> Time {
        self.event.time
    }

    fn submit_requests(&mut self, event: &Event, requests: Vec<SchedulerRequest>) -> SubmitResult {
        self.worker.apply_requests(requests, event, self.sessions)
    }

    fn append_line(&mut self, _: &AppendRequest) -> io::Result<()> {
        Ok(())
    }

    fn run_command(&mut self, _: &CommandCall, _: &[Duration], _: &PartialResponse) -> Option<CommandResult> {
        Some(self.build_command_result("(output)", ""))
    }

    fn run_delegates(&mut self, calls: &[CommandCall], _: &[Duration], _: &PartialResponse) -> Vec<CommandResult> {
        calls.iter().map(|_| self.build_command_result("", "(output)")).collect()
    }
}

impl SimulatedEffects<'_> {
    fn build_command_result(&self, output: &str, stderr: &str) -> CommandResult {
        let delivered_until = self.sessions.get_session(self.event.get_session_id()).get_end_checkpoint();
        let exit = CommandExit {
            status: self.behavior.exit_status,
            output: output.into(),
            stderr: stderr.into(),
            delivered_until,
        };
        CommandResult { duration: Duration::ZERO, result: Ok(exit) }
    }
}

struct SimulatedRuleEnvironment<'a> {
    simulated: &'a SimulatedEnvironment<'a>,
    session: &'a Session,
    event_time: Time,
    subprocess_parser: SubprocessParser,
}

impl TemplateEnvironment for SimulatedRuleEnvironment<'_> {
    fn get_env_var(&self, name: &str) -> Option<String> {
        self.simulated.env.get(name).cloned()
    }

    fn get_local_date(&self) -> String {
        self.event_time.to_timestamp().strftime("%F").to_string()
    }

    fn get_login_file_path(&self) -> String {
        "/login.json".into()
    }
}

impl RuleEnvironment for SimulatedRuleEnvironment<'_> {
    fn is_interactive(&self) -> bool {
        self.simulated.is_interactive
    }

    fn is_paused(&self) -> bool {
        false
    }

    fn is_rule_disabled(&self, _: &str, _: &str) -> bool {
        false
    }

    fn is_duplicate_delivery(&self) -> bool {
        false
    }

    fn get_branch(&self, _: Option<&Checkout>) -> Option<String> {
        self.simulated.branch.map(Into::into)
    }

    fn is_existing_path(&self, path: &str) -> bool {
        self.simulated.files.is_existing_path(&paths::normalize_path(path))
    }

    fn list_directory(&self, path: &str, max_count: usize) -> Vec<DirectoryEntry> {
        self.simulated.files.list_directory(&paths::normalize_path(path), max_count)
    }

    fn resolve_symlinks(&self, path: &str) -> String {
        paths::normalize_path(path)
    }

    fn is_case_insensitive(&self, _: &str) -> bool {
        false
    }

    fn find_checkout(&self, _: &str) -> Option<Checkout> {
        None
    }

    fn get_transcript(&self) -> &dyn Transcript {
        &self.session
    }

    fn get_subprocess_parser(&self) -> SubprocessParser {
        self.subprocess_parser
    }
}
