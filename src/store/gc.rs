//! Garbage collection of the state directories that grow with use.

use std::fs;
use std::time::UNIX_EPOCH;

use super::directory::Store;
use super::layout::{self, LAST_GC};
use crate::base::time::{Duration, Time};
use crate::rules::units::MAX_DURATION;
use crate::sys::clock;
use crate::sys::subprocess::{Subcommand, Subprocess};

const HOUR: Duration = Duration::from_hours(1);

/// The retention limits of a directory. The newest files are retained first.
struct RetentionLimits {
    max_age: Duration,
    max_file_count: usize,
    max_bytes: u64,
}

/// The limits for temporary files that a crash leaves behind.
const STALE_TEMP_FILES: RetentionLimits =
    RetentionLimits { max_age: HOUR, max_file_count: usize::MAX, max_bytes: u64::MAX };

fn get_file_age(metadata: &fs::Metadata) -> Duration {
    let since_epoch = metadata.modified().ok().and_then(|modified| modified.duration_since(UNIX_EPOCH).ok());
    clock::get_current_time() - Time::from_millis(Duration::from(since_epoch.unwrap_or_default()).as_millis())
}

fn is_gc_due(store: &Store) -> bool {
    !store
        .get_path(LAST_GC)
        .and_then(fs::metadata)
        .is_ok_and(|marker| (Duration::ZERO..HOUR).contains(&get_file_age(&marker)))
}

/// Starts garbage collection, at most once an hour. Collection may take 100 ms, so it runs in a subprocess that is not
/// awaited.
pub fn run_gc_if_due(store: &Store) {
    if !is_gc_due(store) || store.replace_file(LAST_GC, b"").is_err() {
        return;
    }
    Subprocess::spawn_subcommand(Subcommand::GarbageCollector, &[store.get_root().as_ref()], None, None).ok();
}

/// The main function of the subprocess that [`run_gc_if_due`] starts.
pub fn collect_garbage(store: &Store) {
    prune_directory(
        store,
        layout::RULE_STATE,
        |_| true,
        RetentionLimits { max_age: MAX_DURATION, max_file_count: 20_000, max_bytes: u64::MAX },
    );
    prune_directory(
        store,
        layout::CACHE,
        |_| true,
        RetentionLimits { max_age: Duration::from_days(30), max_file_count: 1000, max_bytes: 64 << 20 },
    );
    prune_directory(
        store,
        layout::SESSIONS,
        |_| true,
        RetentionLimits { max_age: Duration::from_days(30), max_file_count: 5000, max_bytes: 64 << 20 },
    );
    prune_directory(store, layout::INBOX, layout::is_unpublished, STALE_TEMP_FILES);
    prune_directory(store, "", |name| name.ends_with(".tmp"), STALE_TEMP_FILES);
    prune_output(store);
}

/// Deletes old job output. The limits apply separately to the `.log` files and to the other files.
pub fn prune_output(store: &Store) {
    const LIMITS: RetentionLimits =
        RetentionLimits { max_age: Duration::from_days(7), max_file_count: 1000, max_bytes: 64 << 20 };
    prune_directory(store, layout::OUTPUT, |name| name.ends_with(".log"), LIMITS);
    prune_directory(store, layout::OUTPUT, |name| !name.ends_with(".log"), LIMITS);
}

/// Deletes the files in `directory` whose name satisfies `is_candidate` and that exceed `limits`.
fn prune_directory(store: &Store, directory: &str, is_candidate: fn(&str) -> bool, limits: RetentionLimits) {
    let relative_paths = store
        .list_directory(directory)
        .into_iter()
        .filter(|name| is_candidate(name))
        .map(|name| format!("./{directory}/{name}"));
    let mut files: Vec<_> = relative_paths
        .filter_map(|relative_path| Some((store.get_path(&relative_path).and_then(fs::metadata).ok()?, relative_path)))
        .collect();
    files.sort_by_key(|(metadata, _)| std::cmp::Reverse(metadata.modified().ok()));
    let mut total_bytes = 0;
    for (index, (metadata, relative_path)) in files.iter().enumerate() {
        total_bytes += metadata.len();
        if get_file_age(metadata) > limits.max_age || index >= limits.max_file_count || total_bytes > limits.max_bytes {
            store.remove_file(relative_path).ok();
        }
    }
}
