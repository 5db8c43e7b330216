//! The `status` command, which summarizes the registration, rule sets, jobs and problems on one screen.

use std::borrow::Cow;
use std::collections::BTreeSet;

use anyhow::Result;
use jiff::Timestamp;
use serde::Serialize;

use super::status_counters::{self, LastDayCounts, LimitRow};
use crate::base::text::format_count;
use crate::base::time::{Duration, Time};
use crate::catalog::rule_file::TrustState;
use crate::cli::builtin_rules::{self, VersionStatus};
use crate::cli::context::Context;
use crate::cli::programs;
use crate::cli::render::{BOLD, ERROR_STYLE, Printer, SUCCESS_STYLE, UNSTYLED, WARNING_STYLE};
use crate::engine::ids::JobId;
use crate::engine::journal_record::{JournalRecord, Outcome};
use crate::host;
use crate::install::{find_duplicate_hooks, registration};
use crate::notices::format::format_notices;
use crate::rules::diagnostic::Severity;
use crate::rules::events::EventName;
use crate::rules::host::Host;
use crate::rules::lint;
use crate::rules::set::RuleSet;
use crate::scheduler::Scheduler;
use crate::scheduler::job::{Job, Phase};
use crate::store::disabled_rules::DisabledRules;
use crate::store::journal::Journal;
use crate::store::notices::{self, Recipient};
use crate::store::{Store, pause, recording};
use crate::sys::clock;
use crate::sys::env::get_current_directory;
use crate::worker::client::is_worker_running;
use crate::worker::snapshot::{self, DiskSchedulerEnvironment};

const MAX_SECTION_ROWS: usize = 5;
/// The maximum number of journal lines that are searched for the latest run of a rule.
const MAX_RUN_SEARCH_LINES: usize = 2000;
/// The maximum number of journal lines that are searched for the latest successful jobs.
const MAX_SUCCESS_SEARCH_LINES: usize = 10_000;

/// The data that `status` prints. Its serialized form is the output of `status --json`.
#[derive(Default, Serialize)]
struct Status {
    #[serde(rename = "registered")]
    registrations: Vec<HostRow>,
    sets: Vec<SetRow>,
    last_event: Option<EventRow>,
    #[serde(rename = "worker_running")]
    is_worker_running: bool,
    /// True while `hookrules pause` prevents rules other than guards from starting commands.
    #[serde(rename = "paused")]
    is_paused: bool,
    paused_until: Option<Timestamp>,
    #[serde(rename = "switched_off")]
    disabled_rules: Vec<String>,
    recording_until: Option<Timestamp>,
    /// The jobs of `arm` rules that are not due yet.
    timers: Vec<JobRow>,
    #[serde(rename = "waiting")]
    waiting_jobs: Vec<JobRow>,
    #[serde(rename = "running")]
    running_jobs: Vec<JobRow>,
    #[serde(rename = "failed")]
    failed_jobs: Vec<JobRow>,
    #[serde(rename = "brakes")]
    circuit_breakers: Vec<CircuitBreakerRow>,
    limits: Vec<LimitRow>,
    last_day: LastDayCounts,
    /// The records of the latest successful jobs.
    #[serde(rename = "succeeded")]
    success_records: Vec<JournalRecord>,
    /// Rule changes that were made from an agent's shell, and that no session has reported to the user yet.
    changes: Vec<String>,
    /// The notices of the last 24 hours, other than `changes`, that no session has shown.
    notices: Vec<String>,
    problems: Vec<String>,
}

#[derive(Serialize)]
struct HostRow {
    host: Host,
    /// The paths of the settings files that register the hook.
    files: Vec<String>,
    /// The names of the registered events.
    events: BTreeSet<String>,
}

#[derive(Serialize)]
struct SetRow {
    #[serde(rename = "set")]
    set_name: String,
    #[serde(rename = "file")]
    file_path: String,
    state: TrustState,
    #[serde(rename = "rules")]
    rule_count: usize,
}

#[derive(Serialize)]
struct EventRow {
    at: Timestamp,
    event: String,
    host: String,
}

#[derive(Serialize)]
struct JobRow {
    id: JobId,
    #[serde(rename = "set")]
    set_name: String,
    #[serde(rename = "rule")]
    rule_name: String,
    #[serde(rename = "session")]
    session_id: String,
    #[serde(rename = "project")]
    project_directory: String,
    /// The time at which the job is due, or at which it entered its current phase.
    at: Timestamp,
    #[serde(rename = "why")]
    reason: String,
}

/// An open circuit breaker, which delays the jobs of a rule after consecutive failures.
#[derive(Serialize)]
struct CircuitBreakerRow {
    /// The qualified name, `set/rule`.
    rule: String,
    #[serde(rename = "failures")]
    failure_count: u32,
    next_try: Timestamp,
}

pub fn run_status(is_json: bool, context: &Context, out: &mut Printer) -> Result<()> {
    let mut status = Status::default();
    let now = clock::get_current_time();
    let sets = status.add_setup(context)?;
    match context.catalog.store.check_writable().and_then(|()| snapshot::load_scheduler(&context.catalog.store, now)) {
        Ok(scheduler) => status.add_state(&sets, &scheduler, &context.catalog.store, now)?,
        Err(error) => status.problems.push(context.catalog.store.describe_error(&error).to_string()),
    }
    Ok(if is_json { out.print_json(&status) } else { status.print_status(context, now, out) }?)
}

impl Status {
    /// Adds the hook's registrations, the rule files and the problems of both. Returns the rule sets that are active in
    /// the current project.
    fn add_setup(&mut self, context: &Context) -> Result<Vec<RuleSet>> {
        let project_directory = get_current_directory();
        let registrations = registration::find_registrations(&project_directory, &context.catalog);
        let mut events = Vec::new();
        let mut files = context.load_rule_files(&project_directory)?;
        files.retain(|file| !file.is_non_rule_file());
        for file in &files {
            let rules: Vec<_> =
                file.build_active_set().iter().flat_map(|set| set.iter_rules()).map(Cow::into_owned).collect();
            events.extend(rules.iter().flat_map(|rule| rule.iter_events()).cloned());
            self.sets.push(SetRow {
                set_name: file.get_set_name().into(),
                file_path: file.path.clone(),
                state: file.get_trust_state(),
                rule_count: rules.len(),
            });
            let display_path = context.format_display_path(&file.path);
            if let Some(problem) = file.describe_problem().filter(|_| !file.is_revoked) {
                self.problems.push(problem.replace(&file.path, &display_path));
            }
            if builtin_rules::get_version_status(file.get_set_name(), &file.text) == VersionStatus::Outdated {
                self.problems.push(format!(
                    "{display_path} is an older version of a built-in set. Run `hookrules init --update`"
                ));
            }
            for (rule, error) in programs::find_program_errors(&rules, file, &context.catalog.home) {
                self.problems.push(format!(
                    "{}/{rule} cannot start: {error}. Install it, or fix {display_path}",
                    file.get_set_name()
                ));
            }
        }
        for event in EventName::iter_known() {
            let timeouts = registration::list_run_timeouts(&files, &event);
            let timeout_problems = registrations.iter().filter_map(|host_registration| {
                registration::check_timeout_budget(host_registration.host, &registrations, &event, &timeouts)
            });
            self.problems.extend(timeout_problems);
        }
        self.problems.extend(context.describe_misplaced_files(&project_directory));
        self.problems.extend(find_duplicate_hooks(&context.catalog));
        if registrations.is_empty() {
            self.problems.push(registration::NOT_REGISTERED.into());
        } else {
            self.problems.extend(registration::check_event_registrations(&registrations, &events));
        }
        if self.sets.is_empty() {
            self.problems.push("there are no rules here. Run `hookrules init`".into());
        }
        let sets: Vec<RuleSet> = files.iter().filter_map(|file| file.build_active_set()).collect();
        for file in files.iter_mut().filter(|file| file.get_trust_state() == TrustState::Active) {
            let mut parsed = file.take_parsed();
            lint::report_warnings(&mut parsed, host::list_event_fields);
            let warning_count = parsed
                .diagnostics
                .into_sorted()
                .into_iter()
                .filter(|diagnostic| diagnostic.severity != Severity::Note)
                .count();
            if warning_count > 0 {
                let display_path = context.format_display_path(&file.path);
                self.problems.push(format!(
                    "{display_path} has {}. Run `hookrules check`",
                    format_count(warning_count, "likely mistake")
                ));
            }
        }
        for host_registration in registrations {
            self.problems.extend(host_registration.check_wake_entry(&sets));
            let events = host_registration.events.iter().map(|(event, _)| event.to_string()).collect();
            self.problems.extend(host_registration.problems);
            self.registrations.push(HostRow { host: host_registration.host, files: host_registration.files, events });
        }
        Ok(sets)
    }

    /// Adds the data from the state directory: pauses, jobs, rate limits, journal counts, notices and circuit breakers.
    fn add_state(&mut self, sets: &[RuleSet], scheduler: &Scheduler, store: &Store, now: Time) -> Result<()> {
        let pause = pause::get_active_pause(store, now);
        self.is_paused = pause.is_some();
        self.paused_until = pause.and_then(|pause| pause.until).map(Time::to_timestamp);
        for disabled_rule in DisabledRules::load_active(store, now)
            .0
            .iter()
            .filter(|disabled_rule| sets.iter().any(|set| set.identity == disabled_rule.file))
        {
            self.disabled_rules.push(super::pause::format_qualified_name(disabled_rule));
            self.problems.push(super::pause::format_reminder(disabled_rule));
        }
        self.recording_until = recording::get_end_time(store, now).map(Time::to_timestamp);
        self.last_event = recording::read_last_event(store).map(|last| EventRow {
            at: last.at.to_timestamp(),
            event: last.event,
            host: last.host,
        });
        self.is_worker_running = is_worker_running(store);
        for job in scheduler.jobs.iter() {
            self.add_job(job, scheduler, store, now);
        }
        for rows in [&mut self.timers, &mut self.waiting_jobs, &mut self.running_jobs] {
            rows.sort_by_key(|row| row.at);
        }
        self.failed_jobs.sort_by_key(|row| std::cmp::Reverse(row.at));
        let journal = Journal::read_files(store)?;
        self.limits = status_counters::build_limit_rows(sets, scheduler, store, now);
        self.last_day = LastDayCounts::from_records(journal.iter_records().rev(), now);
        let candidate_records = journal.find_recent_records("\"succeeded\"", MAX_SUCCESS_SEARCH_LINES);
        self.success_records =
            candidate_records.filter(|record| record.outcome == Outcome::Succeeded).take(3).collect();
        // `ms` is the JSON key of `duration_ms`, which is set if a session waited for the command of a rule.
        let run_records: Vec<JournalRecord> = journal
            .find_recent_records("\"ms\"", MAX_RUN_SEARCH_LINES)
            .filter(|record| record.duration_ms.is_some())
            .collect();
        self.problems.extend(find_failing_commands(sets, &run_records));

        // After `uninstall`, no hook remains to deliver pending notices, so `status` shows them.
        let pending_notices = notices::peek_notices(store, Recipient::ANY_SESSION).into_iter();
        let (changes, mut other_notices): (Vec<_>, Vec<_>) =
            pending_notices.partition(|notice| notice.record.outcome == Outcome::Changed);
        // Omit old notices, and the notices about a job that have no text: `failed_jobs` lists unsuccessful jobs.
        other_notices.retain(|notice| {
            now - Time::from(notice.record.timestamp) < Duration::from_days(1)
                && (notice.text.is_some() || notice.record.job.is_none())
        });
        let format_lines =
            |notices| format_notices(notices, store).iter().map(|line| line.replacen("hookrules: ", "", 1)).collect();
        (self.changes, self.notices) = (format_lines(&changes), format_lines(&other_notices));
        for breaker in scheduler.iter_open_breakers() {
            self.circuit_breakers.push(CircuitBreakerRow {
                rule: breaker.rule.clone(),
                failure_count: breaker.failure_count,
                next_try: breaker.open_until.unwrap_or(now).to_timestamp(),
            });
            self.problems.push(format!(
                "{} has {} consecutive failures{}, so its circuit breaker is open. \
                 Fix the rule, then run `hookrules retry --all`",
                breaker.rule,
                breaker.failure_count,
                breaker.format_project_suffix()
            ));
        }
        if let Some(latest_failed_job) = self.failed_jobs.first() {
            let job_count_text = format_count(self.failed_jobs.len(), "job");
            let id = latest_failed_job.id;
            let fix_commands = format!("`hookrules retry --all` or `hookrules cancel {id}`");
            self.problems.push(format!(
                "{job_count_text} did not succeed. See `hookrules log --job {id}`, then run {fix_commands}"
            ));
        }
        if !self.is_worker_running && scheduler.jobs.count_live() > 0 {
            self.problems.push(
                "the worker has stopped, so each job waits for its project's next event. Or run `hookrules retry --all`"
                    .into(),
            );
        }
        if self.is_paused {
            let remaining_text = self.paused_until.map(|until| format!(" for {} more", Time::from(until) - now));
            self.problems
                .push(format!("commands are paused{}. Run `hookrules resume`", remaining_text.unwrap_or_default()));
        }
        Ok(())
    }

    /// Adds a row for `job` to the list that corresponds to its phase.
    fn add_job(&mut self, job: &Job, scheduler: &Scheduler, store: &Store, now: Time) {
        let (rows, at, reason) = match &job.phase {
            Phase::Armed { due, .. } => (&mut self.timers, *due, format!("fires in {}", *due - now)),
            Phase::Backoff { until } if job.run_count == 0 => {
                (&mut self.waiting_jobs, *until, "waiting for the host to write the transcript".into())
            }
            Phase::Backoff { until } => {
                (&mut self.waiting_jobs, *until, format!("failed; next try in {}", *until - now))
            }
            Phase::Queued { .. } => {
                let blocked_reason =
                    scheduler.get_blocked_reason(job, now, &DiskSchedulerEnvironment::new_read_only(store, now));
                (&mut self.waiting_jobs, job.at, blocked_reason.unwrap_or_else(|| "next in the queue".into()))
            }
            Phase::Running { started_at, .. } if snapshot::is_orphaned(job, store) => {
                (&mut self.failed_jobs, *started_at, "interrupted: terminated by a shutdown".into())
            }
            Phase::Running { started_at, .. } => {
                (&mut self.running_jobs, *started_at, format!("for {}", now - *started_at))
            }
            Phase::Retryable { retained_at, outcome, reason } => {
                (&mut self.failed_jobs, *retained_at, format!("{outcome}: {reason}"))
            }
        };
        let origin = job.origin.clone();
        rows.push(JobRow {
            id: job.id,
            set_name: origin.set,
            rule_name: origin.rule,
            session_id: origin.session,
            project_directory: job.project.clone(),
            at: at.to_timestamp(),
            reason,
        });
    }

    fn print_status(&self, context: &Context, now: Time, out: &mut Printer) -> std::io::Result<()> {
        let get_age = |at: Timestamp| Duration::from_seconds((now - Time::from(at)).as_seconds());
        let format_host = |row: &HostRow| {
            let files: Vec<String> = row.files.iter().map(|file| context.format_display_path(file)).collect();
            format!("{}: {} in {}", row.host, format_count(row.events.len(), "event"), files.join(" and "))
        };
        let format_set = |row: &SetRow| {
            format!(
                "{}: {}, {} running ({})",
                row.set_name,
                row.state,
                format_count(row.rule_count, "rule"),
                context.format_display_path(&row.file_path)
            )
        };
        let format_jobs = |rows: &[JobRow]| {
            rows.iter().map(|row| format!("{}  {}/{}  {}", row.id, row.set_name, row.rule_name, row.reason)).collect()
        };
        let format_success = |record: &JournalRecord| {
            format!(
                "{}  {}  {} ago",
                record.job.unwrap_or_default(),
                record.format_qualified_name(),
                get_age(record.timestamp)
            )
        };
        let last_event_rows =
            self.last_event.iter().map(|last| format!("{} from {}, {} ago", last.event, last.host, get_age(last.at)));
        let recording_rows = self.recording_until.iter().map(|until| format!("for {} more", Time::from(*until) - now));
        // Each section has a title, rows, the text to print if there are no rows, and a maximum row count.
        let sections: [(&str, Vec<String>, &str, usize); 13] = [
            ("Registered", self.registrations.iter().map(format_host).collect(), "no", usize::MAX),
            ("Rule sets", self.sets.iter().map(format_set).collect(), "none", usize::MAX),
            ("Last event", last_event_rows.collect(), "none yet", 1),
            ("Last day", self.last_day.format_lines(), "", usize::MAX),
            ("Limits", self.limits.iter().map(LimitRow::format_line).collect(), "", usize::MAX),
            ("Recording", recording_rows.collect(), "", 1),
            ("Changed", self.changes.clone(), "", MAX_SECTION_ROWS),
            ("Not shown", self.notices.clone(), "", MAX_SECTION_ROWS),
            ("Timers", format_jobs(&self.timers), "", MAX_SECTION_ROWS),
            ("Waiting", format_jobs(&self.waiting_jobs), "", MAX_SECTION_ROWS),
            ("Running", format_jobs(&self.running_jobs), "", MAX_SECTION_ROWS),
            ("Succeeded", self.success_records.iter().map(format_success).collect(), "", MAX_SECTION_ROWS),
            ("Not done", format_jobs(&self.failed_jobs), "", MAX_SECTION_ROWS),
        ];
        for (title, mut rows, empty_text, max_rows) in sections {
            if rows.len() > max_rows {
                rows[max_rows] = format!("and {} more", rows.len() - max_rows);
                rows.truncate(max_rows + 1);
            }
            if rows.is_empty() && !empty_text.is_empty() {
                rows.push(empty_text.into());
            }
            for (index, row) in rows.iter().enumerate() {
                out.print_styled(&[(BOLD, &format!("{:<12}", if index == 0 { title } else { "" })), (UNSTYLED, row)])?;
            }
        }
        out.print_line("")?;
        if self.problems.is_empty() {
            return out.print_styled(&[(SUCCESS_STYLE, "No problems.")]);
        }
        out.print_styled(&[(ERROR_STYLE, "Problems")])?;
        for problem in &self.problems {
            out.print_styled(&[(WARNING_STYLE, "- "), (UNSTYLED, problem)])?;
        }
        Ok(())
    }
}

/// Returns a problem for each `delegate` rule (which runs an existing hook script) or guard (a rule that can deny an
/// action) whose command failed in its latest run. The tool call proceeded despite the failure, so the user may wrongly
/// assume that the rule is enforced.
fn find_failing_commands(sets: &[RuleSet], newest_runs_first: &[JournalRecord]) -> Vec<String> {
    let mut problems = Vec::new();
    for set in sets {
        for rule in set.iter_rules().filter(|rule| rule.action.get_command().is_some()) {
            let is_run_of_rule = |record: &&JournalRecord| record.rule == rule.name && record.set == set.get_name();
            if (rule.is_delegate() || rule.is_guard())
                && let Some(latest) = newest_runs_first.iter().find(is_run_of_rule)
                && latest.outcome == Outcome::Failed
            {
                let (qualified_name, reason) = (latest.format_qualified_name(), &latest.reason);
                problems.push(format!(
                    "{qualified_name} failed when it last ran ({reason}). `hookrules fire` shows its output"
                ));
            }
        }
    }
    problems
}
