//! The names of the files and directories in the state directory.

use crate::base::digest::Digest;
use crate::engine::ids::JobId;

/// Contains the format version of the state directory.
pub const FORMAT: &str = "format";
pub const JOURNAL: &str = "journal.jsonl";
pub const OLDER_JOURNAL: &str = "journal.1.jsonl";
pub const NOTICES: &str = "notices.jsonl";
/// The log of changes to the scheduler's state.
pub const SCHEDULE: &str = "schedule.jsonl";
pub const DELIVERED_ROWS: &str = "given.bin";
pub const OLDER_DELIVERED_ROWS: &str = "given.1.bin";
/// The events that `hookrules record` has recorded.
pub const TRACE: &str = "trace.jsonl";
pub const OLDER_TRACE: &str = "trace.1.jsonl";
/// Contains the time at which `hookrules record` stops recording.
pub const RECORDING: &str = "recording.json";
pub const LAST_EVENT: &str = "last-event.json";
pub const PAUSED: &str = "paused.json";
pub const DISABLED_RULES: &str = "switched-off.json";
/// An empty file whose modification time is the start of the last garbage collection.
pub const LAST_GC: &str = "swept";

pub const TRUST_STORE: &str = "approved";
pub const CACHE: &str = "cache";
/// Contains the requests that the worker has not yet applied.
pub const INBOX: &str = "inbox";
/// Contains the records that `uninstall` needs to restore settings files.
pub const INSTALLS: &str = "installs";
pub const JOBS: &str = "jobs";
pub const RULE_STATE: &str = "memos";
/// Contains the files of each session.
pub const SESSIONS: &str = "sessions";
/// Contains the output of jobs.
pub const OUTPUT: &str = "output";
/// Contains an empty file for each project and each timer key that has pending jobs, so that a hook can check with one
/// `stat`.
pub const PENDING: &str = "pending";

pub const SOCKET: &str = "worker.sock";
/// Locked by the worker for its lifetime.
pub const WORKER_LOCK: &str = "worker.lock";
/// The lock of an outdated worker that has been asked to exit and may still be running.
pub const OUTDATED_WORKER_LOCK: &str = "worker.retired.lock";
/// Locked in shared mode by a process that submits requests, and exclusively by the worker while it decides whether to
/// exit.
pub const SHUTDOWN_LOCK: &str = "gate.lock";
pub const RULE_STATE_LOCK: &str = "memos.lock";

#[derive(Clone, Copy)]
pub enum JobFile {
    /// The inbox record that submitted the job, including the payload.
    Record,
    /// Locked for as long as the supervisor or the job is running.
    Lock,
    /// Requests that the supervisor stop the job.
    Stop,
}

impl JobFile {
    pub fn get_path(self, id: JobId) -> String {
        let extension = match self {
            Self::Record => "event",
            Self::Lock => "lock",
            Self::Stop => "stop",
        };
        format!("{JOBS}/{id}.{extension}")
    }
}

pub fn get_pending_marker_path(key: Digest) -> String {
    format!("{PENDING}/{key}")
}

/// Returns true if the inbox record `name` is not yet visible to the worker. The name starts with a dot until the
/// record is published.
pub fn is_unpublished(name: &str) -> bool {
    name.starts_with('.')
}
