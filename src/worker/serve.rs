//! The main loop of the worker process.

use std::fs::File;
use std::io::{self, ErrorKind};

use super::state::Worker;
use crate::engine::journal_record::{JournalRecord, Outcome};
use crate::store::{OpenMode, Store, journal};
use crate::sys::clock::{self, Deadline};
use crate::sys::socket::UnixListener;

/// The main function of the worker's process. `lock` is the locked worker lock file.
pub fn run_worker(store: Store, listener: UnixListener, lock: File) -> io::Result<()> {
    let mut worker =
        Worker::recover_state(store.clone(), listener, lock).inspect_err(|error| report_failure(&store, error))?;
    let result = run_loop(&mut worker);
    match &result {
        Ok(()) => {}
        Err(error) if worker.has_state_ownership() => report_failure(&store, error),
        Err(_) => report_lost_state(&worker),
    }
    result
}

fn run_loop(worker: &mut Worker) -> io::Result<()> {
    loop {
        if !worker.has_state_ownership() {
            return Err(ErrorKind::NotFound.into());
        }
        // The clock is read before the inbox, so a cancellation published before a timer's deadline takes precedence.
        let tick_time = worker.clock.get_time();
        worker.run_tick(tick_time)?;
        if worker.run_maintenance(tick_time)?.is_break() {
            return Ok(());
        }
        let next_maintenance = worker.get_next_maintenance_time();
        let wake_time = worker
            .scheduler
            .get_next_deadline(tick_time)
            .map_or(next_maintenance, |deadline| deadline.min(next_maintenance));
        worker.connections.wait_for_input(wake_time - worker.clock.get_time());
    }
}

fn report_failure(store: &Store, error: &io::Error) {
    let reason =
        format!("the worker stopped, and its jobs are pending until the next event: {}", store.describe_error(error));
    journal::write_records(
        store,
        &[JournalRecord::from_error(clock::get_current_time(), reason).with_notice()],
        Deadline::NONE,
    )
    .ok();
}

/// Records each live job as dropped, because its payload was deleted with the state directory.
fn report_lost_state(worker: &Worker) {
    // Write nothing if the grandparent of the state directory is missing too, as when the home directory was deleted,
    // because the report would have no reader.
    if !worker.store.get_root().ancestors().nth(2).is_some_and(|directory| directory.exists()) {
        return;
    }
    let mut records = Vec::new();
    for job in worker.scheduler.jobs.iter().filter(|job| !job.is_retryable()) {
        let reason_suffix = if job.is_running() { ", so the job's exit status is unknown" } else { "" };
        records.push(
            job.build_record(
                clock::get_current_time(),
                Outcome::Dropped,
                format!("the state directory was deleted{reason_suffix}"),
            )
            .with_notice(),
        );
    }
    // This write is rejected if a newer release owns the state, in which case no job was lost.
    journal::write_records(
        &Store::open_directory(worker.store.get_root().into(), OpenMode::Create),
        &records,
        Deadline::NONE,
    )
    .ok();
}
