//! Runs the hook, from stdin to stdout. The hook always exits with status 0, and prints only a reply.

use std::io;
use std::panic::{self, AssertUnwindSafe};
use std::time::Instant;

use thiserror::Error;

use super::effects::{Caller, LiveEffects};
use super::environment::{LiveEnvironment, LiveFileSystem};
use super::inline_transcript;
use super::input::{self, InputError};
use super::orphaned_jobs;
use super::project::locate_project;
use super::recorder;
use crate::base::digest::Digest;
use crate::base::json;
use crate::base::time::Duration;
use crate::catalog::Catalog;
use crate::engine::dispatch::{ResultScope, dispatch_event};
use crate::engine::event::Event;
use crate::engine::journal_record::{JournalRecord, Origin, Outcome};
use crate::engine::payload::PayloadError;
use crate::engine::stop_loop_guard;
use crate::engine::timeout_budget::HostTimeout;
use crate::host::capabilities::Timeouts;
use crate::host::{self, DecodeContext};
use crate::install::registration;
use crate::notices::delivery::NoticeDelivery;
use crate::process::command::wait_for_transcript_write;
use crate::rules::events::EventName;
use crate::rules::host::Host;
use crate::rules::set::get_set_name;
use crate::store::rule_state::DiskRuleStateStore;
use crate::store::session_files::SessionFile;
use crate::store::{OpenMode, Store, deduplication, journal, recording};
use crate::sys::clock::{self, Deadline};
use crate::sys::env::{get_current_directory, get_variable};
use crate::sys::fs::lock_shared;
use crate::sys::{descriptors, process};

/// Limits the hook's total wait for locks, the worker and transcript indexing. The timeout starts when the payload has
/// been read.
const HOOK_TIMEOUT: Duration = Duration::from_millis(950);

/// The command-line arguments of the hook.
#[derive(Default)]
pub struct HookArguments {
    pub host: Option<Host>,
    /// The host's timeout for this hook.
    pub timeout: Option<Duration>,
    /// True if the registration is in a settings file that a team has committed.
    pub is_shared: bool,
    /// The paths from `--rules`.
    pub rules: Vec<String>,
}

#[derive(Debug, Error)]
enum HookError {
    #[error("{0}, so no rule was evaluated")]
    Input(#[from] InputError),
    #[error("`hook --rules {0}` requires an absolute path, so no rule was evaluated")]
    RelativeRules(String),
    #[error("cannot record the event: {0}")]
    Recording(io::Error),
    #[error("the hook crashed; `hookrules explain` on the event shows where")]
    Crashed,
}

pub fn run_hook(mut arguments: HookArguments) {
    let started_at = Instant::now();
    let catalog = Catalog::new(std::mem::take(&mut arguments.rules), OpenMode::Create);
    // Suppress the default panic message: it may quote the payload, and Gemini would show it to the user.
    panic::set_hook(Box::new(|_| {}));
    let result = panic::catch_unwind(AssertUnwindSafe(|| handle_event(&arguments, &catalog, started_at)));
    if let Err(error) = result.unwrap_or(Err(HookError::Crashed)) {
        let is_notice =
            !matches!(error, HookError::Input(InputError::Invalid(PayloadError::Empty)) | HookError::Recording(_));
        let record = JournalRecord { is_notice, ..JournalRecord::from_error(clock::get_current_time(), error) };
        journal::write_records(&catalog.store, &[record], Deadline::from_timeout(Instant::now(), HOOK_TIMEOUT)).ok();
    }
}

/// Journals `cause` instead of reporting a usage error, whose exit status 2 would make the host block the prompt or the
/// tool.
pub fn report_invalid_arguments(cause: &str) {
    let record = JournalRecord::from_error(
        clock::get_current_time(),
        format!("the hook was called with invalid arguments, so no rule was evaluated: {cause}"),
    );
    journal::write_records(&Catalog::new(Vec::new(), OpenMode::Create).store, &[record.with_notice()], Deadline::NONE)
        .ok();
}

fn handle_event(arguments: &HookArguments, catalog: &Catalog, started_at: Instant) -> Result<(), HookError> {
    let store = &catalog.store;
    let mut event = read_event(arguments, catalog)?;
    let deadline = Deadline::from_timeout(Instant::now(), HOOK_TIMEOUT);
    process::inject_test_panic();
    let mut loaded = catalog.load_rules(&event, deadline);
    let deletion_records: Vec<JournalRecord> =
        loaded.deleted_paths.iter().map(|path| build_deletion_record(path, &event)).collect();
    loaded.records.extend(deletion_records);
    if let Err(error) = inline_transcript::store_transcript(&mut event, &loaded.sets, store) {
        loaded.records.push(
            JournalRecord::from_error(event.time, format!("cannot store the conversation: {error}")).with_notice(),
        );
    }
    let sets = &loaded.sets;
    // Wait for the host to write the transcript, because after SessionEnd no later event would correct a condition that
    // was evaluated on an incomplete transcript.
    if event.name == EventName::SessionEnd && sets.iter().any(|set| set.may_read_transcript) {
        wait_for_transcript_write(&event);
    }
    let load_journal_result = journal::write_records(store, &loaded.records, deadline);

    let mut environment = LiveEnvironment::new(&event, store, deadline);
    environment.is_duplicate = !sets.is_empty() && is_duplicate_event(arguments, &event, store, deadline);
    let orphaned_jobs_warning =
        (event.name == EventName::SessionStart).then(|| orphaned_jobs::check_orphaned_jobs(&event, store)).flatten();
    if stop_loop_guard::should_clear_idle_state(&event.name) {
        store.remove_file(&SessionFile::Idle.get_path(event.get_session_id())).ok();
    }
    let may_wake_session = event.name == EventName::Stop && sets.iter().any(|set| set.can_wake);
    // While this lock is held, `hook --wake` keeps waiting, because this hook may still start a job.
    let _stop_lock = may_wake_session.then(|| {
        SessionFile::Stopping
            .open_file(store, event.get_session_id())
            .and_then(|file| lock_shared(&file, deadline).map(|()| file))
    });
    let caller = Caller::Host { started_at, timeout: get_host_timeout(arguments, &event), deadline };
    let mut effects = LiveEffects::new(&event, &environment, store, caller);
    let mut response = dispatch_event(
        &event,
        sets,
        &environment,
        &mut DiskRuleStateStore::new(store, deadline),
        &mut effects,
        ResultScope::MatchedRules,
    );

    if may_wake_session && !environment.is_duplicate && stop_loop_guard::is_session_idle_after(&event, &response) {
        SessionFile::Idle.open_file(store, event.get_session_id()).ok();
    }
    let journal_result = load_journal_result
        .and(effects.write_journal_records(&response.records))
        .and(recording::write_last_event(store, &event));
    NoticeDelivery {
        event: &event,
        environment: &environment,
        catalog,
        loaded: &loaded,
        orphaned_jobs_warning,
        deadline,
    }
    .deliver_notices(&mut response, journal_result);
    if let Some(reply) = host::render_reply(&event, &response.build_reply()) {
        let line = reply
            .as_str()
            .map_or_else(|| json::to_json_line(&reply), |plain_text| format!("{plain_text}\n").into_bytes());
        descriptors::write_to_standard_output(&line).ok();
    }
    if !environment.is_duplicate && recording::get_end_time(store, event.time).is_some() {
        recorder::record_event(&event, &environment, sets, store).map_err(HookError::Recording)?;
    }
    Ok(())
}

fn read_event(arguments: &HookArguments, catalog: &Catalog) -> Result<Event, HookError> {
    let payload = input::read_payload(descriptors::get_standard_input(), Some(input::STDIN_TIMEOUT))?;
    // Reject a relative path. The host runs the hook in the project, where that path would resolve to a file that a
    // cloned repository controls.
    if let Some(path) = catalog.explicit_rule_paths.iter().find(|path| !path.starts_with('/')) {
        return Err(HookError::RelativeRules(path.clone()));
    }
    let context = DecodeContext {
        received_at: clock::get_current_time(),
        home: &catalog.home,
        current_dir: &get_current_directory,
        get_env: &get_variable,
        disk: &LiveFileSystem,
    };
    let host = host::detect_host(&payload, arguments.host, &get_variable);
    let mut event = host::decode_event(host, payload, &context).map_err(|error| HookError::Input(error.into()))?;
    locate_project(&mut event, &catalog.store);
    Ok(event)
}

/// Returns true if another registration has already delivered `event`. Returns false if the check fails, because
/// handling an event twice is better than losing it.
fn is_duplicate_event(arguments: &HookArguments, event: &Event, store: &Store, deadline: Deadline) -> bool {
    if !arguments.is_shared && !registration::may_have_two_entries(event.host, &event.project.start_directory) {
        return false;
    }
    let registration =
        Digest::from_bytes(arguments.host.map_or("", Host::get_name)).chain_bytes([u8::from(arguments.is_shared)]);
    let fingerprint = event.payload.compute_fingerprint(Digest::default());
    deduplication::is_duplicate_delivery(store, event.get_session_id(), fingerprint, registration, event.time, deadline)
        .unwrap_or(false)
}

fn get_host_timeout(arguments: &HookArguments, event: &Event) -> HostTimeout {
    let timeouts = host::get_adapter(event.host)
        .find_event_support(&event.name)
        .map_or(Timeouts::TEN_MINUTES, |support| support.timeouts);
    HostTimeout(arguments.timeout.unwrap_or(timeouts.assumed))
}

/// Returns the journal record for the deleted rule file `path`. A file that is deleted during a turn was most likely
/// deleted by the agent, so the user is notified.
fn build_deletion_record(path: &str, event: &Event) -> JournalRecord {
    use EventName::{PostToolBatch, PostToolUse, PostToolUseFailure, PreToolUse, Stop, SubagentStop};
    let is_in_turn =
        matches!(event.name, PreToolUse | PostToolUse | PostToolUseFailure | PostToolBatch | Stop | SubagentStop);
    let time_suffix = if is_in_turn { " during an agent's turn" } else { "" };
    let origin = Origin::new(event.session.as_deref(), event.name.as_str(), get_set_name(path), "");
    let reason = format!("{path} was removed{time_suffix}, so its rules no longer run");
    JournalRecord { is_notice: is_in_turn, ..origin.build_record(event.time, Outcome::Changed, reason) }
}
