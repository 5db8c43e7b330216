//! The queues of pending notices. A notice is a journal record to show to the user, or a rule's message that could not
//! be delivered in the reply to the event that produced it.

use std::collections::BTreeSet;
use std::fs::{self, OpenOptions};
use std::io::{self, Read, Write};

use serde::{Deserialize, Serialize};

use super::directory::Store;
use super::layout::{NOTICES, SESSIONS};
use crate::base::digest::Digest;
use crate::base::json;
use crate::engine::journal_record::JournalRecord;
use crate::sys::clock::Deadline;
use crate::sys::fs::lock_exclusive;

/// Notices are discarded once a queue file has this size. The journal still has their records.
const MAX_BYTES: u64 = 2 << 20;

/// The recipient of a notice. Each recipient has its own queue file, so that a hook can detect an empty queue with one
/// `stat`. The digest names that file, and is `None` for [`Self::ANY_SESSION`].
#[derive(Clone, Copy)]
pub struct Recipient(Option<Digest>);

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Notice {
    #[serde(flatten)]
    pub record: JournalRecord,
    /// The message of a rule. If `None`, the text is formatted from `record`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub text: Option<String>,
    /// Set for the result of a job. Only the last notice with each key is delivered, and a notice without `text`
    /// cancels the earlier notices with its key.
    #[serde(default, skip_serializing_if = "Option::is_none", rename = "slot")]
    pub supersede_key: Option<Digest>,
    /// True for the result of a job that may start a new turn in an idle session.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub wakes: bool,
}

impl Recipient {
    /// The next session that can show the notice, in any project.
    pub const ANY_SESSION: Self = Self(None);

    /// Returns the recipient for all sessions that load rules from `directory`.
    pub fn from_rules_directory(directory: &str) -> Self {
        Self(Some(Digest::from_bytes("rules").chain_bytes(directory)))
    }

    pub fn from_session(session_id: &str) -> Self {
        Self(Some(Digest::from_bytes("session").chain_bytes(session_id)))
    }

    /// Returns the recipient for the model of the subagent `agent_id`, or of the main thread if `agent_id` is empty.
    pub fn from_model(session_id: &str, agent_id: &str) -> Self {
        Self(Some(Digest::from_bytes("model").chain_bytes(session_id).chain_bytes(agent_id)))
    }

    fn get_queue_path(self) -> String {
        self.0.map_or(NOTICES.into(), |digest| format!("{SESSIONS}/{digest}.jsonl"))
    }
}

impl From<JournalRecord> for Notice {
    fn from(record: JournalRecord) -> Self {
        Self { record, text: None, supersede_key: None, wakes: false }
    }
}

pub fn queue_notices(
    store: &Store,
    recipient: Recipient,
    notices: impl IntoIterator<Item = Notice>,
    deadline: Deadline,
) -> io::Result<()> {
    let lines: Vec<u8> = notices.into_iter().flat_map(|notice| json::to_json_line(&notice)).collect();
    if lines.is_empty() {
        return Ok(());
    }
    let mut file = store.create_file(&recipient.get_queue_path(), OpenOptions::new().append(true))?;
    // If the lock is not acquired by `deadline`, for example because its holder is suspended, append without it. The
    // holder might erase the notices, but not appending would certainly lose them.
    lock_exclusive(&file, deadline).ok();
    if file.metadata()?.len() < MAX_BYTES { file.write_all(&lines) } else { Ok(()) }
}

pub fn has_pending_notices(store: &Store, recipient: Recipient) -> bool {
    store.get_path(&recipient.get_queue_path()).and_then(fs::metadata).is_ok_and(|metadata| metadata.len() > 0)
}

/// Dequeues the notices of `recipient`. If several hooks race, only one of them receives the notices.
pub fn take_notices(store: &Store, recipient: Recipient) -> Vec<Notice> {
    if !has_pending_notices(store, recipient) {
        return Vec::new();
    }
    let read_and_truncate = || -> io::Result<Vec<u8>> {
        let mut file = store.create_file(&recipient.get_queue_path(), OpenOptions::new().read(true).write(true))?;
        file.try_lock()?;
        let mut bytes = Vec::new();
        file.read_to_end(&mut bytes)?;
        file.set_len(0)?;
        Ok(bytes)
    };
    parse_notices(&read_and_truncate().unwrap_or_default())
}

/// Returns the notices of `recipient` without dequeuing them.
pub fn peek_notices(store: &Store, recipient: Recipient) -> Vec<Notice> {
    parse_notices(&store.read_file(&recipient.get_queue_path()).unwrap_or_default())
}

/// Returns the notices in `bytes`, oldest first, without those that are superseded or cancelled.
fn parse_notices(bytes: &[u8]) -> Vec<Notice> {
    let newest_first = bytes.rsplit(|&byte| byte == b'\n').filter_map(|line| serde_json::from_slice(line).ok());
    let mut supersede_keys = BTreeSet::new();
    let is_current = |notice: &Notice| {
        notice.supersede_key.is_none_or(|supersede_key| supersede_keys.insert(supersede_key) && notice.text.is_some())
    };
    let mut notices: Vec<Notice> = newest_first.filter(is_current).collect();
    notices.reverse();
    notices
}
