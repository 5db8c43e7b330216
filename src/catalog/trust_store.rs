//! The rule file texts that may run: those that the user has trusted in a project, and the last valid version of any
//! other rule file.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::path::Path;
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use super::discover::RuleSource;
use crate::base::digest::Digest;
use crate::base::json;
use crate::rules::parsed::RuleScope;
use crate::store::Store;
use crate::store::layout::TRUST_STORE;
use crate::sys::fs::get_creation_time;

const MAX_CHECKOUT_COUNT: usize = 20;

/// The texts of rule files, by file name.
pub type TextsByName = BTreeMap<String, String>;

/// The stored texts of one rules directory, in all worktrees of its repository.
#[derive(Serialize, Deserialize)]
pub struct TrustStore {
    /// The result of `RuleSource::get_trust_key` for a project, and of [`get_last_valid_key`] for other rules.
    key: String,
    /// The creation time of the repository's `.git` directory. `None` if it is unknown, or if the rules are not a
    /// project's.
    #[serde(rename = "born")]
    created_at: Option<SystemTime>,
    /// True if the stored creation time is known and differs from the current one, so another repository now has the
    /// path. The files of that repository may match a trusted text, but no stored text runs as a fallback.
    #[serde(skip)]
    is_replaced: bool,
    /// True if the stored creation time equals the current one. It is false if a repository was created where none
    /// existed, a case in which `is_replaced` is also false.
    #[serde(skip)]
    is_same_repository: bool,
    /// The texts by the directory in which they were trusted, the most recent last. Worktrees may have different
    /// versions.
    checkouts: Vec<(String, TextsByName)>,
    /// The names of the files whose trust was revoked, and about which the user needs no reminder.
    #[serde(default, rename = "revoked")]
    revoked_file_names: BTreeSet<String>,
}

pub fn get_record_path(key: &str) -> String {
    format!("{TRUST_STORE}/{}.json", Digest::from_bytes(key))
}

/// Returns the key of the last valid texts of `directory`. That key differs from the trust key of `directory`, because
/// `--rules` trusts a directory for one invocation only.
pub fn get_last_valid_key(directory: &str) -> String {
    format!("last good: {directory}")
}

/// Trusts `text` for the file `file_name` of `source`, without changing the trusted texts of other files.
pub fn trust_file(store: &Store, source: &RuleSource, file_name: &str, text: &str) -> io::Result<()> {
    let mut trust_store = TrustStore::load_for_source(store, source);
    let mut texts = trust_store.get_trusted_texts(&source.get_identity());
    texts.insert(file_name.into(), text.into());
    trust_store.set_trusted_texts(store, &source.get_identity(), texts)
}

/// Reverts [`trust_file`]. Another worktree may retain its own trusted text for `file_name`.
pub fn revoke_trust(store: &Store, source: &RuleSource, file_name: &str) -> io::Result<()> {
    let mut trust_store = TrustStore::load_for_source(store, source);
    let mut texts = trust_store.get_trusted_texts(&source.get_identity());
    texts.remove(file_name);
    trust_store.set_trusted_texts(store, &source.get_identity(), texts)?;
    if trust_store.iter_trusted_directories(file_name).next().is_none() {
        trust_store.revoke_file(file_name);
    }
    trust_store.save_record(store)
}

impl TrustStore {
    pub fn load_for_source(store: &Store, source: &RuleSource) -> Self {
        let key = source.get_trust_key();
        let is_project = source.scope == RuleScope::Project;
        let git_path =
            Path::new(&key).ancestors().skip(1).map(|directory| directory.join(".git")).find(|git| git.exists());
        let created_at = git_path.filter(|git| is_project && git.is_dir()).and_then(|git| get_creation_time(&git));
        let key = if is_project { key } else { get_last_valid_key(&key) };
        let stored =
            store.read_file(&get_record_path(&key)).ok().and_then(|bytes| serde_json::from_slice::<Self>(&bytes).ok());
        let record = stored.filter(|stored| stored.key == key);
        let is_replaced =
            record.as_ref().is_some_and(|record| record.created_at.is_some() && record.created_at != created_at);
        let is_same_repository = record.as_ref().is_some_and(|record| record.created_at == created_at);
        let (checkouts, revoked_file_names) =
            record.map(|record| (record.checkouts, record.revoked_file_names)).unwrap_or_default();
        Self { key, created_at, is_replaced, is_same_repository, checkouts, revoked_file_names }
    }

    pub fn get_record_path(&self) -> String {
        get_record_path(&self.key)
    }

    /// Returns true if the trust store's record was last written before the file at `path` was created.
    pub fn is_stored_before_file_creation(&self, store: &Store, path: &str) -> bool {
        let stored_at =
            store.get_path(&self.get_record_path()).and_then(std::fs::metadata).and_then(|file| file.modified());
        stored_at
            .is_ok_and(|stored_at| get_creation_time(Path::new(path)).is_some_and(|created_at| stored_at < created_at))
    }

    pub fn get_key(&self) -> &str {
        &self.key
    }

    pub fn is_revoked(&self, file_name: &str) -> bool {
        self.revoked_file_names.contains(file_name)
    }

    /// Returns the names of the files that have been trusted in any checkout of this repository.
    pub fn list_trusted_names(&self) -> BTreeSet<&String> {
        self.checkouts.iter().filter(|_| self.is_same_repository).flat_map(|(_, texts)| texts.keys()).collect()
    }

    /// Returns the directories in which the file `file_name` has been trusted, the most recent first.
    pub fn iter_trusted_directories(&self, file_name: &str) -> impl Iterator<Item = &String> {
        self.checkouts
            .iter()
            .rev()
            .filter(move |(_, texts)| texts.contains_key(file_name))
            .map(|(directory, _)| directory)
    }

    pub fn is_text_trusted(&self, file_name: &str, text: &str) -> bool {
        self.checkouts.iter().any(|(_, texts)| texts.get(file_name).is_some_and(|trusted_text| trusted_text == text))
    }

    /// Returns the text to run in `rules_directory` while the file `file_name` on disk cannot run.
    pub fn get_fallback_text(&self, rules_directory: &str, file_name: &str) -> Option<&String> {
        let same_checkout = self.checkouts.iter().filter(|(directory, _)| directory == rules_directory);
        same_checkout
            .chain(self.checkouts.iter().rev())
            .find_map(|(_, texts)| texts.get(file_name))
            .filter(|_| !self.is_replaced)
    }

    pub fn get_trusted_texts(&self, rules_directory: &str) -> TextsByName {
        self.checkouts
            .iter()
            .find(|(directory, _)| directory == rules_directory && !self.is_replaced)
            .map(|(_, texts)| texts.clone())
            .unwrap_or_default()
    }

    pub fn set_trusted_texts(&mut self, store: &Store, rules_directory: &str, texts: TextsByName) -> io::Result<()> {
        self.revoked_file_names.retain(|file_name| !texts.contains_key(file_name));
        self.checkouts.retain(|(directory, _)| directory != rules_directory && !self.is_replaced);
        self.checkouts.push((rules_directory.into(), texts));
        self.checkouts.drain(..self.checkouts.len().saturating_sub(MAX_CHECKOUT_COUNT));
        self.save_record(store)
    }

    /// Removes the trusted text of the file `file_name` in every checkout. Returns true if the file was trusted.
    pub fn revoke_file(&mut self, file_name: &str) -> bool {
        let was_trusted = self.iter_trusted_directories(file_name).next().is_some();
        for (_, texts) in &mut self.checkouts {
            texts.remove(file_name);
        }
        self.revoked_file_names.insert(file_name.into());
        was_trusted
    }

    /// Writes the record, or deletes it if it has no text and no revoked file.
    pub fn save_record(&self, store: &Store) -> io::Result<()> {
        if self.revoked_file_names.is_empty() && self.checkouts.iter().all(|(_, texts)| texts.is_empty()) {
            return store.remove_file(&self.get_record_path());
        }
        store.replace_file_durably(&self.get_record_path(), &json::to_json_line(self))
    }
}
