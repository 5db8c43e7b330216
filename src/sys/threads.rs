//! Runs a task in parallel on the CPU cores.

use std::{panic, thread};

/// The thread count is limited because each thread that reads a transcript holds one line in memory, and a line can be
/// large.
const MAX_THREAD_COUNT: usize = 4;

/// Runs `task` once per core, up to `MAX_THREAD_COUNT` times, or fewer times if a thread cannot be spawned.
///
/// All threads are joined before this function returns.
pub fn run_on_each_core(task: impl Fn() + Sync) {
    let thread_count = thread::available_parallelism().map_or(1, usize::from).min(MAX_THREAD_COUNT);
    thread::scope(|scope| {
        let spawn_thread = |_| thread::Builder::new().spawn_scoped(scope, &task).ok();
        let handles: Vec<_> = (1..thread_count).filter_map(spawn_thread).collect();
        task();
        for handle in handles {
            handle.join().unwrap_or_else(|cause| panic::resume_unwind(cause));
        }
    });
}
