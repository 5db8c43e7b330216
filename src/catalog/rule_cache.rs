//! Caches the active rule sets, which are compiled once after each edit so that a hook parses no TOML.

use std::collections::BTreeSet;
use std::fs;

use serde::{Deserialize, Serialize};

use super::discover::RuleSource;
use super::rule_file::{RuleFile, TrustState};
use super::scan::{filter_unrelated_files, scan_rule_files, store_last_valid_texts};
use super::trust_store::TrustStore;
use crate::base::digest::Digest;
use crate::base::paths::get_file_name;
use crate::base::time::{Duration, Time};
use crate::engine::ids::RuleStateId;
use crate::engine::journal_record::{JournalRecord, Origin, Outcome};
use crate::engine::rule_state::{ProblemDigest, RuleStateStore, RuleStateValue};
use crate::rules::parsed::RuleScope;
use crate::rules::set::{RuleSet, get_set_name};
use crate::store::notices::{self, Notice, Recipient};
use crate::store::rule_state::DiskRuleStateStore;
use crate::store::{Store, cache};
use crate::sys::clock::{self, Deadline};
use crate::sys::fs::{get_inode, get_modification_time, get_status_change_time};

/// The hash seed of the state ID that records that a problem was reported. The IDs are stored, so it must not change.
pub const REPORTED_PROBLEM_SEED: &str = "told";

/// The metadata that changes whenever a file or a directory is modified.
#[derive(PartialEq, Serialize, Deserialize)]
struct FileMetadata {
    inode: u64,
    size: u64,
    /// The modification time, as seconds and nanoseconds since the epoch.
    mtime: (i64, i64),
    /// The status change time, as seconds and nanoseconds since the epoch.
    ctime: (i64, i64),
}

impl FileMetadata {
    fn from_path(path: &str) -> Option<Self> {
        let metadata = fs::metadata(path).ok()?;
        Some(Self {
            inode: get_inode(&metadata),
            size: metadata.len(),
            mtime: get_modification_time(&metadata),
            ctime: get_status_change_time(&metadata),
        })
    }

    /// Returns true if the last change is further from `now` than the resolution of file times. Until then, another
    /// change could leave the metadata identical. A time with no fraction implies a resolution of up to 2 seconds.
    fn is_stable(&self, now: Time) -> bool {
        let (seconds, nanos) = self.ctime;
        let timestamp_resolution = if nanos == 0 { Duration::from_seconds(2) } else { Duration::from_millis(25) };
        (now - Time::from_millis(seconds * 1000 + nanos / 1_000_000)).abs() > timestamp_resolution
    }
}

#[derive(Default, Serialize, Deserialize)]
struct CompiledSource {
    /// The path and the metadata of each file or directory whose change invalidates this value. The metadata is `None`
    /// for a missing path.
    dependencies: Vec<(String, Option<FileMetadata>)>,
    /// The digest of the metadata of the unrelated files, which [`filter_unrelated_files`] selects: the TOML files of a
    /// `rules/` directory that has another purpose. There may be thousands, so they are checked only if
    /// `Caches::should_check_unrelated_files` is set.
    unrelated_files_digest: Option<Digest>,
    sets: Vec<RuleSet>,
    /// The problems that prevent a project's files from running as written.
    problems: Vec<String>,
    /// The path and the problem of each file that requires `trust`.
    untrusted_files: Vec<(String, String)>,
}

/// The rules of a session, and the problems to report about them.
#[derive(Default)]
pub struct LoadedRules {
    pub sets: Vec<RuleSet>,
    /// The journal records that this hook produced while loading the rules.
    pub records: Vec<JournalRecord>,
    /// The paths of the user's rule files that this hook has detected as deleted.
    pub deleted_paths: Vec<String>,
    /// For each project directory with a problem: the recipient of its notices, and its current problems.
    pub directories_with_problems: Vec<(Recipient, Vec<String>)>,
    /// The path and the problem of each file that requires `trust`.
    pub untrusted_files: Vec<(String, String)>,
    /// True if this hook compiled a source, because a file has changed or no cached result exists.
    pub has_changed: bool,
}

/// The caches of compiled rules.
pub struct Caches<'a> {
    pub store: &'a Store,
    /// Opens the cache that is used if the state directory is not writable.
    pub open_fallback_cache: &'a dyn Fn() -> Store,
    /// True if the unrelated files are also checked for changes, in case one of them now contains rules.
    pub should_check_unrelated_files: bool,
}

/// Appends the rule sets and the problems of `source` to `loaded`. Compiles `source` if no cache is up to date.
pub fn load_source(caches: &Caches, source: &RuleSource, deadline: Deadline, loaded: &mut LoadedRules) {
    let store = caches.store;
    let key = Digest::from_bytes(&source.path).chain_bytes([source.scope as u8, source.directory_state as u8]);
    let is_up_to_date = |compiled: &CompiledSource| {
        compiled.dependencies.iter().all(|(path, metadata)| FileMetadata::from_path(path) == *metadata)
            && compiled.unrelated_files_digest.is_none_or(|digest| {
                !caches.should_check_unrelated_files || digest == hash_unrelated_files(source, compiled)
            })
    };
    let load_from_fallback = || cache::load_value(&(caches.open_fallback_cache)(), get_fallback_key(key, store));
    let compiled = match cache::load_value(store, key)
        .filter(is_up_to_date)
        .or_else(|| load_from_fallback().filter(is_up_to_date))
    {
        Some(compiled) => compiled,
        None => Compiler { store, source, deadline, rule_state: DiskRuleStateStore::new(store, deadline), loaded }
            .compile_source(key, caches.open_fallback_cache),
    };
    for mut set in compiled.sets {
        set.ancestor_depth = (source.scope == RuleScope::Project).then_some(source.ancestor_depth);
        loaded.sets.push(set);
    }
    if !compiled.problems.is_empty() {
        loaded.directories_with_problems.push((Recipient::from_rules_directory(&source.path), compiled.problems));
    }
    loaded.untrusted_files.extend(compiled.untrusted_files);
}

/// Returns the key for the fallback cache. It includes the root of `store`, because each state directory has its own
/// trust store.
fn get_fallback_key(key: Digest, store: &Store) -> Digest {
    key.chain_bytes(store.get_root().as_os_str().as_encoded_bytes())
}

#[cold]
fn hash_unrelated_files(source: &RuleSource, compiled: &CompiledSource) -> Digest {
    let unrelated_files = source
        .list_files()
        .into_iter()
        .flatten()
        .filter(|path| compiled.dependencies.iter().all(|(dependency, _)| dependency != path));
    hash_metadata(unrelated_files.map(|path| FileMetadata::from_path(&path)))
}

fn hash_metadata(file_metadata: impl Iterator<Item = Option<FileMetadata>>) -> Digest {
    Digest::from_bytes(postcard::to_vec(&file_metadata.collect::<Vec<_>>()).unwrap_or_default())
}

struct Compiler<'a> {
    store: &'a Store,
    source: &'a RuleSource,
    deadline: Deadline,
    rule_state: DiskRuleStateStore<'a>,
    loaded: &'a mut LoadedRules,
}

impl Compiler<'_> {
    /// Parses the files of the source and reports their problems. Caches the result under `key`, unless a file has just
    /// changed or could not be read because of a transient error.
    #[cold]
    fn compile_source(mut self, key: Digest, open_fallback_cache: &dyn Fn() -> Store) -> CompiledSource {
        let Self { store, source, .. } = self;
        self.loaded.has_changed = true;
        // Read the metadata of each file before its content, so that the next hook detects a change between the two
        // reads.
        let now = clock::get_current_time();
        let read_dependency = |path: String| (path.clone(), FileMetadata::from_path(&path));
        let mut compiled =
            CompiledSource { dependencies: vec![read_dependency(source.path.clone())], ..CompiledSource::default() };
        compiled.dependencies.extend(source.list_files().into_iter().flatten().map(read_dependency));
        if let Ok(trust_path) = store.get_path(&TrustStore::load_for_source(store, source).get_record_path()) {
            compiled.dependencies.push(read_dependency(trust_path.to_string_lossy().into()));
        }

        let files = match scan_rule_files(store, source) {
            Ok(files) => files,
            Err(error) => {
                let problem = format!("cannot read the rules in {}: {error}", source.path);
                self.update_problem_report(&source.path, "", Some(problem), &mut compiled);
                return compiled;
            }
        };
        self.update_problem_report(&source.path, "", None, &mut compiled);
        if source.scope != RuleScope::Project {
            self.loaded.deleted_paths.extend(store_last_valid_texts(store, source, &files));
        }
        for file in files.iter().filter(|file| !file.is_non_rule_file() && !file.is_revoked) {
            let problem = file.describe_problem();
            if matches!(file.get_trust_state(), TrustState::Untrusted | TrustState::Edited) {
                compiled.untrusted_files.push((file.path.clone(), problem.clone().unwrap_or_default()));
            }
            self.update_problem_report(
                &format!("{}/{}", source.get_identity(), get_file_name(&file.path)),
                &file.text,
                problem,
                &mut compiled,
            );
            if file.get_trust_state() == TrustState::Missing {
                compiled.dependencies.push(read_dependency(file.path.clone()));
            }
        }
        compiled.sets = files.iter().filter_map(RuleFile::build_active_set).map(RuleSet::pack_rules).collect();

        let is_stable = compiled
            .dependencies
            .iter()
            .filter_map(|(_, metadata)| metadata.as_ref())
            .all(|metadata| metadata.is_stable(now));
        let unrelated_paths: BTreeSet<&String> = filter_unrelated_files(&files).map(|file| &file.path).collect();
        if !unrelated_paths.is_empty() {
            let unrelated_files = compiled.dependencies.extract_if(.., |(path, _)| unrelated_paths.contains(path));
            compiled.unrelated_files_digest = Some(hash_metadata(unrelated_files.map(|(_, metadata)| metadata)));
        }
        // The fallback cache is used if the state is not writable, and then nothing records that a problem was
        // reported. Skip that cache if this hook has reported a problem, so that the next hook detects and reports the
        // problem again.
        let has_no_new_records = self.loaded.records.is_empty();
        if is_stable
            && !files.iter().any(RuleFile::has_transient_read_error)
            && !cache::save_value(store, key, &compiled)
            && has_no_new_records
            && store.require_usable().is_ok()
        {
            cache::save_value(&open_fallback_cache(), get_fallback_key(key, store), &compiled);
        }
        compiled
    }

    /// Journals `problem` and notifies the user, once for each `file_text` of the file at `path`. If `problem` is
    /// `None`, deletes the state of the previous report, so that a recurrence is reported again.
    fn update_problem_report(
        &mut self,
        path: &str,
        file_text: &str,
        problem: Option<String>,
        compiled: &mut CompiledSource,
    ) {
        let id = RuleStateId(Digest::from_bytes(REPORTED_PROBLEM_SEED).chain_bytes(path));
        let Some(problem) = problem else { return self.rule_state.delete_state(id) };
        let is_project_source = self.source.scope == RuleScope::Project;
        if is_project_source {
            compiled.problems.push(problem.clone());
        }
        let problem_digest = ProblemDigest::new(file_text, &problem);
        if self.rule_state.read_state(id).is_ok_and(|state| ProblemDigest::from_state(&state) == problem_digest) {
            return;
        }
        let now = clock::get_current_time();
        self.rule_state.write_state(id, problem_digest.into_state(now)).ok();
        let record = Origin::new(None, "", get_set_name(path), "").build_record(now, Outcome::Error, problem);
        let recipient = Recipient::from_rules_directory(&self.source.path);
        let is_queued = is_project_source
            && notices::queue_notices(self.store, recipient, [Notice::from(record.clone())], self.deadline).is_ok();
        self.loaded.records.push(JournalRecord { is_notice: !is_queued, ..record });
    }
}
