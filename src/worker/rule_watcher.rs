//! Reloads changed rule files, and applies the changes to waiting jobs.

use std::collections::BTreeMap;
use std::fs;
use std::time::{Duration, SystemTime};

use crate::base::paths::{self, get_file_name};
use crate::base::time::Time;
use crate::catalog::discover::RuleSource;
use crate::catalog::rule_file::TrustState;
use crate::catalog::scan::scan_rule_files;
use crate::engine::ids::RuleId;
use crate::rules::model::{Action, CommandSpec};
use crate::rules::parsed::RuleScope;
use crate::rules::set::RuleSet;
use crate::scheduler::job::{Job, RuleOwner};
use crate::scheduler::{RuleSnapshot, Scheduler};
use crate::store::Store;
use crate::store::layout::TRUST_STORE;

/// The delay before reading a file again if a rule is missing. An editor may briefly rename or truncate a file on save.
const RELOAD_RETRY_DELAY: Duration = Duration::from_millis(50);

/// The modification time and size of the rule file and of the trust store.
type ChangeKey = [Option<(SystemTime, u64)>; 2];

#[derive(Default)]
pub struct RuleWatcher {
    /// Keyed by the path of the rule file.
    files: BTreeMap<String, WatchedFile>,
}

struct WatchedFile {
    owner: RuleOwner,
    /// The value when the file was last loaded, or `None` before the first load.
    change_key: Option<ChangeKey>,
    /// The rules that have submitted jobs, each with its current command if that has been loaded.
    commands: BTreeMap<RuleId, Option<CommandSpec>>,
}

enum RuleFileState {
    Active(RuleSet),
    /// The file is deleted, or is not trusted.
    Removed,
    /// The file is unreadable or has an error, so its jobs are not changed.
    Unknown,
}

impl RuleWatcher {
    /// Watches the rule of `job`. A job stored by 0.1.0 has no `rule_owner`, and keeps its stored command.
    pub fn watch_rule(&mut self, job: &Job) {
        let Some(owner) = job.rule_owner.filter(|_| job.rule_file.starts_with('/')) else { return };
        let create_watched_file = || WatchedFile { owner, change_key: None, commands: BTreeMap::new() };
        self.files
            .entry(job.rule_file.clone())
            .or_insert_with(create_watched_file)
            .commands
            .entry(job.ids.rule)
            .or_default();
    }

    /// Reloads each watched file whose [`ChangeKey`] has changed, and updates the file's jobs in `scheduler`.
    pub fn reload_rules(&mut self, store: &Store, scheduler: &mut Scheduler, now: Time) {
        for (path, watched_file) in &mut self.files {
            if watched_file.change_key == Some(read_change_key(store, path)) {
                continue;
            }
            let mut snapshots = watched_file.read_snapshots(store, path);
            if snapshots
                .as_ref()
                .is_some_and(|snapshots| watched_file.commands.keys().any(|rule| !snapshots.contains_key(rule)))
            {
                std::thread::sleep(RELOAD_RETRY_DELAY);
                snapshots = watched_file.read_snapshots(store, path);
            }
            if let Some(snapshots) = snapshots {
                watched_file.commands.retain(|rule, _| snapshots.contains_key(rule));
                scheduler.apply_rule_changes(path, &snapshots, now);
            }
        }
    }

    /// Returns the command that was last loaded for the rule of `job`, if its digest matches that of `job`. Returns
    /// `None` if `job` must use its stored command.
    pub fn get_current_command(&self, job: &Job) -> Option<&CommandSpec> {
        let command = self.files.get(&job.rule_file)?.commands.get(&job.ids.rule)?.as_ref()?;
        (job.command == Some(command.compute_digest())).then_some(command)
    }
}

impl WatchedFile {
    /// Loads the rule file `path`, and updates `change_key` and `commands`. Returns `None` if the file is unreadable or
    /// has an error, and an empty map if it is removed or untrusted.
    fn read_snapshots(&mut self, store: &Store, path: &str) -> Option<BTreeMap<RuleId, RuleSnapshot>> {
        self.change_key = Some(read_change_key(store, path));
        let mut snapshots = BTreeMap::new();
        let set = match load_rule_file(store, path, self.owner) {
            RuleFileState::Active(set) => set,
            RuleFileState::Removed => return Some(snapshots),
            RuleFileState::Unknown => return None,
        };
        for rule in set.iter_rules() {
            let rule = rule.into_owned();
            let Action::Job(spec) = rule.action else { continue };
            let id = RuleId::new(&set.identity, &rule.name);
            let limits = rule.throttles.limits.into_iter().map(Into::into).collect();
            snapshots.insert(id, RuleSnapshot { command: spec.command.compute_digest(), limits });
            self.commands.insert(id, Some(spec.command));
        }
        Some(snapshots)
    }
}

fn read_change_key(store: &Store, path: &str) -> ChangeKey {
    [fs::metadata(path), store.get_path(TRUST_STORE).and_then(fs::metadata)]
        .map(|metadata| metadata.and_then(|metadata| Ok((metadata.modified()?, metadata.len()))).ok())
}

fn load_rule_file(store: &Store, path: &str, owner: RuleOwner) -> RuleFileState {
    if fs::exists(path).is_ok_and(|exists| !exists) {
        return RuleFileState::Removed;
    }
    let source = match owner {
        RuleOwner::Project => RuleSource::new(paths::get_parent_directory(path).into(), RuleScope::Project),
        RuleOwner::User => RuleSource::new(path.into(), RuleScope::Named),
    };
    let mut files = scan_rule_files(store, &source).unwrap_or_default().into_iter();
    match files.find(|file| get_file_name(&file.path) == get_file_name(path)) {
        Some(file) if file.get_trust_state() == TrustState::Untrusted => RuleFileState::Removed,
        Some(file) => file.build_active_set().map_or(RuleFileState::Unknown, RuleFileState::Active),
        None => RuleFileState::Unknown,
    }
}
