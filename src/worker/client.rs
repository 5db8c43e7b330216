//! Submits requests to the worker, and starts the worker if it is not running. The worker sends no reply.

use std::fs::File;
use std::io::{self, ErrorKind, Write};
use std::os::fd::AsFd;

use super::handshake::Handshake;
pub use super::handshake::ResumeScope;
use super::upgrade;
use crate::base::digest::Digest;
use crate::engine::event::Event;
use crate::process::environment::PackedEnvironment;
use crate::scheduler::job::Job;
use crate::scheduler::request::Request;
use crate::store::Store;
use crate::store::inbox::{self, InboxRecord};
use crate::store::layout::{SHUTDOWN_LOCK, SOCKET, WORKER_LOCK, get_pending_marker_path};
use crate::sys::clock::Deadline;
use crate::sys::env::get_mount_namespace;
use crate::sys::fs::{is_lock_acquired, lock_shared};
use crate::sys::socket::{self, UnixStream};
use crate::sys::subprocess::{Subcommand, Subprocess};

pub enum SubmitError {
    /// The requests could not be stored.
    NotStored(io::Error),
    /// The requests are stored, and the next worker will process them.
    NoWorker(io::Error),
}

/// Returns the marker files by which a hook detects `job`: one for its project, and one for its timer key.
pub(super) fn list_pending_markers(job: &Job) -> impl Iterator<Item = String> + use<> {
    std::iter::once(Digest::from_bytes(job.get_project_key()))
        .chain(job.timing.map(|_| job.ids.key.0))
        .map(get_pending_marker_path)
}

/// Submits the `records` of `event`. Even without records, sends a handshake if the project has jobs to resume.
pub fn submit_event_requests(
    store: &Store,
    event: &Event,
    mut records: Vec<InboxRecord>,
    deadline: Deadline,
) -> Result<(), SubmitError> {
    // Most cancel and flush requests match no timer, and need no worker.
    let mut submitted_keys = Vec::new();
    records.retain(|record| match &record.request {
        Request::Submit(job, _) => {
            submitted_keys.push(job.ids.key);
            true
        }
        Request::Cancel(key, _) | Request::Flush(key) => {
            submitted_keys.contains(key) || store.has_file(&get_pending_marker_path(key.0))
        }
        _ => true,
    });
    let has_jobs = |project: &str| store.has_file(&get_pending_marker_path(Digest::from_bytes(project)));
    // 0.1.0 stored the marker of a linked worktree's jobs under the path of that worktree.
    let has_worktree_jobs = event.project.get_linked_worktree_root().is_some() && has_jobs(&event.project.directory);
    let project =
        if has_worktree_jobs { event.project.directory.clone() } else { event.project.get_main_checkout_directory() };
    if records.is_empty() && !has_jobs(&project) {
        return Ok(());
    }
    let payload = if submitted_keys.is_empty() { Vec::new() } else { event.payload.to_line() };
    submit_records(store, records, &payload, ResumeScope::Project(project), deadline)
}

pub fn submit_request(store: &Store, request: Request, resume_scope: ResumeScope) -> Result<(), SubmitError> {
    submit_records(store, vec![request.into()], &[], resume_scope, Deadline::NONE)
}

/// Publishes `records` in the inbox, and sends this process's environment variables to the worker. `payload` is the
/// event's JSON, which is stored with each record that has a job context.
fn submit_records(
    store: &Store,
    records: Vec<InboxRecord>,
    payload: &[u8],
    resume_scope: ResumeScope,
    deadline: Deadline,
) -> Result<(), SubmitError> {
    let mut handshake =
        Handshake { jobs: Vec::new(), resume_scope, environment: PackedEnvironment::from_current_process() };
    let mut marker_paths = Vec::new();
    let mut unpublished_records = Vec::new();
    for (index, mut record) in records.into_iter().enumerate() {
        let payload = if record.context.is_some() { payload } else { &[] };
        match &mut record.request {
            Request::Submit(job, _) => {
                job.payload_bytes = payload.len() as u64;
                job.namespace = get_mount_namespace();
                handshake.jobs.push(job.id);
                marker_paths.extend(list_pending_markers(job));
            }
            Request::Rerun(rerun) => handshake.jobs.extend(&rerun.ids),
            _ => {}
        }
        unpublished_records.push(inbox::write_record(store, index, &record, payload).map_err(SubmitError::NotStored)?);
    }
    let shutdown_lock = store.touch_file(SHUTDOWN_LOCK).map_err(SubmitError::NotStored)?;
    // The handshake is sent first, so that the worker never reads a record before its environment is available.
    let connection = send_handshake(store, &shutdown_lock, &handshake, deadline);
    for marker_path in marker_paths {
        store.touch_file(&marker_path).map_err(SubmitError::NotStored)?;
    }
    for record in unpublished_records {
        record.publish_record(store).map_err(SubmitError::NotStored)?;
    }
    // Closing the connection signals to the worker that the records are published.
    connection.map(drop).map_err(SubmitError::NoWorker)
}

/// Stops the worker of an older release if necessary, takes a shared lock on `shutdown_lock` so that the worker cannot
/// exit, and sends `handshake`. Returns the open connection.
fn send_handshake(
    store: &Store,
    shutdown_lock: &File,
    handshake: &Handshake,
    deadline: Deadline,
) -> io::Result<UnixStream> {
    if store.is_outdated() {
        upgrade::stop_outdated_worker(store, shutdown_lock, deadline)?;
    }
    lock_shared(shutdown_lock, deadline)?;
    let mut stream = deadline.retry_attempt(|| connect_to_worker(store))?;
    let bytes = postcard::to_vec(handshake).map_err(io::Error::other)?;
    let mut unwritten = bytes.as_slice();
    deadline.retry_attempt(|| {
        match stream.write(unwritten) {
            Err(error) if error.kind() == ErrorKind::WouldBlock => {}
            written => unwritten = &unwritten[written?..],
        }
        Ok(unwritten.is_empty().then_some(()))
    })?;
    Ok(stream)
}

/// Starts the worker if necessary. Returns `None` while another process is starting or stopping the worker.
fn connect_to_worker(store: &Store) -> io::Result<Option<UnixStream>> {
    let address = store.get_path(SOCKET)?;
    if let Ok(stream) = socket::connect_socket(&address) {
        return Ok(Some(stream));
    }
    let lock = store.touch_file(WORKER_LOCK)?;
    if !is_lock_acquired(lock.try_lock())? {
        return Ok(None);
    }
    // The client binds the socket, so that any hook can connect before the worker has started.
    store.remove_file(SOCKET)?;
    let listener = socket::bind_socket(&address)?;
    let stream = socket::connect_socket(&address)?;
    // The worker takes its socket as standard input and its lock as standard output.
    Subprocess::spawn_subcommand(
        Subcommand::Worker,
        &[store.get_root().as_ref()],
        Some(listener.as_fd()),
        Some(lock.as_fd()),
    )?;
    Ok(Some(stream))
}

pub fn is_worker_running(store: &Store) -> bool {
    store
        .get_path(WORKER_LOCK)
        .and_then(File::open)
        .is_ok_and(|lock| matches!(is_lock_acquired(lock.try_lock_shared()), Ok(false)))
}
