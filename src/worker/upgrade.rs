//! Takes ownership of the state from the worker of an older release, which keeps running after its binary is replaced.

use std::fs::File;
use std::io;

use crate::store::Store;
use crate::store::layout::{OUTDATED_WORKER_LOCK, SOCKET, WORKER_LOCK};
use crate::sys::clock::Deadline;
use crate::sys::{fs, socket};

/// Makes the outdated worker exit. Its timers and queues are on disk, and its running jobs report to the new worker.
///
/// This function upgrades the state format and renames the worker lock file. A worker exits when its lock file is no
/// longer at its path, and reports no error if the state format is newer than its own.
pub fn stop_outdated_worker(store: &Store, shutdown_lock: &File, deadline: Deadline) -> io::Result<()> {
    fs::lock_exclusive(shutdown_lock, deadline)?;
    if store.reopen_directory().is_outdated() {
        store.upgrade_format()?;
        if let Ok(lock) = File::open(store.get_path(WORKER_LOCK)?) {
            store.rename_file(WORKER_LOCK, OUTDATED_WORKER_LOCK)?;
            // A connection wakes the outdated worker, which should exit before the inbox has a record that it cannot
            // parse.
            socket::connect_socket(&store.get_path(SOCKET)?).ok();
            store.remove_file(SOCKET)?;
            fs::lock_shared(&lock, deadline).ok();
        }
    }
    shutdown_lock.unlock()
}

/// Waits until an outdated worker can no longer write to the schedule. Returns true if there was such a worker.
pub fn wait_for_outdated_worker(store: &Store) -> io::Result<bool> {
    let Ok(lock) = File::open(store.get_path(OUTDATED_WORKER_LOCK)?) else { return Ok(false) };
    lock.lock()?;
    store.remove_file(OUTDATED_WORKER_LOCK).map(|()| true)
}
