//! Implements the engine's environment queries with the real file system and process environment.

use std::cell::{OnceCell, RefCell};
use std::collections::BTreeMap;
use std::path::Path;

use crate::base::time::Time;
use crate::engine::environment::{RuleEnvironment, TemplateEnvironment, Transcript};
use crate::engine::event::{Disk, Event};
use crate::engine::project::Checkout;
use crate::git::branch::read_branch;
use crate::git::checkout::find_checkout;
use crate::host;
use crate::process::login;
use crate::process::shell_parser::parse_in_subprocess;
use crate::rules::host::Host;
use crate::shell::{DirectoryEntry, SubprocessParser};
use crate::sim::simulator::FileSystem;
use crate::store::disabled_rules::DisabledRules;
use crate::store::{Store, pause};
use crate::sys::clock::{self, Deadline};
use crate::sys::{env, fs};
use crate::transcript::TranscriptFile;

pub struct LiveEnvironment<'a> {
    pub transcript: TranscriptFile<'a>,
    /// Replaces the environment variables of this process, for a recorded event.
    pub recorded_env: Option<BTreeMap<String, String>>,
    pub is_interactive: OnceCell<bool>,
    /// True if another registration of the hook has already delivered the event.
    pub is_duplicate: bool,
    /// The branch of each worktree, by worktree root.
    branches: RefCell<BTreeMap<String, Option<String>>>,
    disabled_rules: OnceCell<DisabledRules>,
    host: Host,
    store: &'a Store,
    event_time: Time,
    canonical_paths: RefCell<BTreeMap<String, String>>,
    symlinks: RefCell<fs::SymlinkCache>,
    checkouts: RefCell<BTreeMap<String, Option<Checkout>>>,
}

pub struct LiveFileSystem;

impl Disk for LiveFileSystem {
    fn is_existing_path(&self, path: &str) -> bool {
        Path::new(path).exists()
    }

    fn list_subdirectories(&self, directory: &str) -> Vec<String> {
        let entries = std::fs::read_dir(directory).into_iter().flatten().flatten();
        let directories = entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()));
        directories.filter_map(|entry| entry.file_name().into_string().ok()).collect()
    }
}

impl FileSystem for LiveFileSystem {
    fn is_existing_path(&self, path: &str) -> bool {
        Path::new(path).exists()
    }

    fn list_directory(&self, path: &str, max_count: usize) -> Vec<DirectoryEntry> {
        fs::list_directory(path, max_count)
    }
}

impl<'a> LiveEnvironment<'a> {
    pub fn new(event: &Event, store: &'a Store, deadline: Deadline) -> Self {
        Self {
            transcript: TranscriptFile::new(event.get_transcript_path(), event.host, store, deadline),
            recorded_env: None,
            is_interactive: OnceCell::new(),
            is_duplicate: false,
            branches: RefCell::default(),
            disabled_rules: OnceCell::new(),
            host: event.host,
            store,
            event_time: event.time,
            canonical_paths: RefCell::default(),
            symlinks: RefCell::default(),
            checkouts: RefCell::default(),
        }
    }
}

impl TemplateEnvironment for LiveEnvironment<'_> {
    fn get_env_var(&self, name: &str) -> Option<String> {
        match &self.recorded_env {
            Some(recorded) => recorded.get(name).cloned(),
            None => env::get_variable(name),
        }
    }

    fn get_local_date(&self) -> String {
        clock::format_local_date(self.event_time)
    }

    fn get_login_file_path(&self) -> String {
        login::get_login_file_path(self.store)
    }
}

impl RuleEnvironment for LiveEnvironment<'_> {
    fn is_interactive(&self) -> bool {
        let payloads = host::get_adapter(self.host).payloads;
        *self.is_interactive.get_or_init(|| {
            payloads.is_interactive(&|name| self.get_env_var(name), &|| self.transcript.read_first_row())
        })
    }

    fn is_paused(&self) -> bool {
        pause::get_active_pause(self.store, self.event_time).is_some()
    }

    fn is_rule_disabled(&self, set_identity: &str, rule_name: &str) -> bool {
        self.disabled_rules
            .get_or_init(|| DisabledRules::load_active(self.store, self.event_time))
            .is_rule_disabled(rule_name, |identity| identity == set_identity)
    }

    fn is_duplicate_delivery(&self) -> bool {
        self.is_duplicate
    }

    fn get_branch(&self, checkout: Option<&Checkout>) -> Option<String> {
        self.branches.borrow_mut().entry(checkout?.root.clone()).or_insert_with_key(|root| read_branch(root)).clone()
    }

    fn is_existing_path(&self, path: &str) -> bool {
        Path::new(path).exists()
    }

    fn list_directory(&self, path: &str, max_count: usize) -> Vec<DirectoryEntry> {
        fs::list_directory(path, max_count)
    }

    fn resolve_symlinks(&self, path: &str) -> String {
        let mut cache = self.canonical_paths.borrow_mut();
        if let Some(canonical_path) = cache.get(path) {
            return canonical_path.clone();
        }
        let canonical_path = self.symlinks.borrow_mut().resolve_path(path);
        cache.insert(path.into(), canonical_path.clone());
        canonical_path
    }

    fn is_case_insensitive(&self, path: &str) -> bool {
        fs::is_case_insensitive(path)
    }

    fn find_checkout(&self, path: &str) -> Option<Checkout> {
        self.checkouts.borrow_mut().entry(path.into()).or_insert_with(|| find_checkout(path)).clone()
    }

    fn get_transcript(&self) -> &dyn Transcript {
        &self.transcript
    }

    fn get_subprocess_parser(&self) -> SubprocessParser {
        parse_in_subprocess
    }
}
