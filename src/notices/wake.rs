//! Waits after a Stop event for the result of a job that wakes the session, that is, starts a new turn while the
//! session is idle.

use std::io;
use std::time::{Duration, Instant};

use crate::base::text::truncate_text;
use crate::scheduler::job::Job;
use crate::scheduler::wake::{PendingResult, WakeDecision, decide_wake};
use crate::store::notices::{self, Notice, Recipient};
use crate::store::rule_state::DiskRuleStateStore;
use crate::store::session_files::SessionFile;
use crate::store::{Store, journal};
use crate::sys::clock::{self, Deadline};
use crate::worker::{client, snapshot};

const POLL_INTERVAL: Duration = Duration::from_millis(200);
/// The time during which the Stop event is assumed to be in progress. The host starts the ordinary hook for that event
/// concurrently with this process, and that hook may need this long to lock `SessionFile::Stopping`.
const STARTUP_GRACE_PERIOD: Duration = Duration::from_secs(1);
const MAX_TEXT_BYTES: usize = 60_000;

/// Blocks until a result is due, and returns the text that starts the next turn. Returns `None` if no job can wake
/// `session_id`, or if another process is already waiting for it.
pub fn wait_for_results(store: &Store, session_id: &str, started_at: Instant) -> io::Result<Option<String>> {
    let waiter_lock = SessionFile::Waiter.open_file(store, session_id)?;
    loop {
        // Check the Stop lock, then the jobs, then the notices. In any other order a job that starts or ends between
        // two checks is missed.
        let is_stopping = started_at.elapsed() < STARTUP_GRACE_PERIOD
            || SessionFile::Stopping.open_file(store, session_id)?.try_lock().is_err();
        let mut jobs = Vec::new();
        if waiter_lock.try_lock().is_ok() {
            jobs = list_waking_jobs(store, session_id)?;
            let is_due = |notice: &Notice| {
                PendingResult { wakes: notice.wakes, job_id: notice.record.job, supersede_key: notice.supersede_key }
                    .is_wake_due(jobs.iter())
            };
            let is_idle = store.has_file(&SessionFile::Idle.get_path(session_id));
            if is_idle && notices::peek_notices(store, Recipient::from_model(session_id, "")).iter().any(is_due) {
                return Ok(take_results(store, session_id));
            }
        }
        if !is_stopping && jobs.is_empty() {
            return Ok(None);
        }
        std::thread::sleep(POLL_INTERVAL);
    }
}

fn list_waking_jobs(store: &Store, session_id: &str) -> io::Result<Vec<Job>> {
    if !client::is_worker_running(store) {
        return Ok(Vec::new());
    }
    let scheduler = snapshot::load_scheduler(store, clock::get_current_time())?;
    Ok(scheduler.jobs.iter().filter(|job| job.can_wake() && job.origin.session == session_id).cloned().collect())
}

/// Dequeues the pending results of `session_id` and returns their text, unless the limit of consecutive wakes is
/// reached.
fn take_results(store: &Store, session_id: &str) -> Option<String> {
    let recipient = Recipient::from_model(session_id, "");
    let now = clock::get_current_time();
    let result_record = notices::peek_notices(store, recipient).into_iter().find(|notice| notice.wakes)?.record;
    store.remove_file(&SessionFile::Idle.get_path(session_id)).ok()?;
    let decision = decide_wake(session_id, result_record, now, &mut DiskRuleStateStore::new(store, Deadline::NONE));
    match decision {
        WakeDecision::Wake(record) => {
            let texts: Vec<_> =
                notices::take_notices(store, recipient).into_iter().filter_map(|notice| notice.text).collect();
            journal::write_records(store, &[record], Deadline::NONE).ok();
            (!texts.is_empty()).then(|| truncate_text(&texts.join("\n\n"), MAX_TEXT_BYTES))
        }
        WakeDecision::LimitReached(record) => {
            journal::write_records(store, &[record.with_notice()], Deadline::NONE).ok();
            None
        }
    }
}
