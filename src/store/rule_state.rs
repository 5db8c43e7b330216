//! The throttle records and transcript checkpoints that hooks own, each in a small file.

use std::fs::{File, OpenOptions};
use std::io::{self, Write};

use super::directory::Store;
use super::gc;
use super::layout::{RULE_STATE, RULE_STATE_LOCK};
use crate::base::json;
use crate::engine::ids::RuleStateId;
use crate::engine::rule_state::{RuleState, RuleStateError, RuleStateStore};
use crate::sys::clock::Deadline;
use crate::sys::fs::{self, default_if_not_found};

/// Stores rule state in the state directory. Acquires `RULE_STATE_LOCK` on the first read or write. If `store` is
/// read-only, no lock is acquired and writes are discarded.
pub struct DiskRuleStateStore<'a> {
    store: &'a Store,
    deadline: Deadline,
    lock: Option<io::Result<File>>,
    has_written: bool,
}

impl<'a> DiskRuleStateStore<'a> {
    pub fn new(store: &'a Store, deadline: Deadline) -> Self {
        Self { store, deadline, lock: None, has_written: false }
    }

    fn run_with_lock<T>(&mut self, operation: impl FnOnce(&Store) -> io::Result<T>) -> Result<T, RuleStateError> {
        let Self { store, deadline, .. } = *self;
        let to_error = |cause: &io::Error| RuleStateError(store.describe_error(cause).into());
        if !store.is_read_only() {
            let acquire_lock = || {
                store.touch_file(RULE_STATE_LOCK).and_then(|file| fs::lock_exclusive(&file, deadline).map(|()| file))
            };
            self.lock.get_or_insert_with(acquire_lock).as_ref().map_err(to_error)?;
        }
        operation(store).map_err(|cause| to_error(&cause))
    }
}

impl RuleStateStore for DiskRuleStateStore<'_> {
    fn read_state(&mut self, id: RuleStateId) -> Result<RuleState, RuleStateError> {
        let bytes = self.run_with_lock(|store| default_if_not_found(store.read_file(&format!("{RULE_STATE}/{id}"))))?;
        let first_value = serde_json::Deserializer::from_slice(&bytes).into_iter().next();
        Ok(first_value.and_then(Result::ok).unwrap_or_default())
    }

    fn write_state(&mut self, id: RuleStateId, state: RuleState) -> Result<(), RuleStateError> {
        if self.store.is_read_only() {
            return Ok(());
        }
        self.has_written = true;
        // Truncating or renaming would make ext4 flush, so overwrite the file in place. The reader ignores trailing
        // bytes.
        self.run_with_lock(|store| {
            store
                .create_file(&format!("{RULE_STATE}/{id}"), OpenOptions::new().write(true))?
                .write_all(&json::to_json_line(&state))
        })
    }

    fn delete_state(&mut self, id: RuleStateId) {
        self.store.remove_file(&format!("{RULE_STATE}/{id}")).ok();
    }

    fn release_lock(&mut self) {
        self.lock = None;
        // The hook releases the lock before it waits for commands. Clear the deadline, so that their run time does not
        // count against a later wait for the lock.
        self.deadline = Deadline::NONE;
    }
}

impl Drop for DiskRuleStateStore<'_> {
    fn drop(&mut self) {
        self.lock = None;
        if self.has_written {
            gc::run_gc_if_due(self.store);
        }
    }
}
