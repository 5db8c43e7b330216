//! Locates the rules and the state directory of the current user.

use std::path::Path;

use super::discover::{self, DirectoryState, RuleSource};
use super::rule_cache::{self, Caches, LoadedRules};
use super::trust_store;
use crate::base::paths;
use crate::base::xdg::{self, XdgDirectory};
use crate::engine::event::Event;
use crate::engine::project::Project;
use crate::git::checkout::find_checkout;
use crate::rules::events::EventName;
use crate::rules::parsed::RuleScope;
use crate::store::{NonUtf8Path, OpenMode, Store};
use crate::sys::clock::Deadline;
use crate::sys::env::{get_current_directory, get_variable, is_non_utf8_path};

/// The locations from which rules are loaded, and the state directory that stores their trust records and caches.
pub struct Catalog {
    /// The home directory, or `/nonexistent` if `HOME` is not an absolute path.
    pub home: String,
    /// The user's rules directory. Empty if there is no home directory.
    pub user_rules: String,
    /// The paths from `--rules`. If there are any, no other rules are loaded.
    pub explicit_rule_paths: Vec<String>,
    pub store: Store,
    /// Explains which rules are disabled, if the path of the user's rules or of the state is not valid UTF-8.
    pub path_error: Option<String>,
}

impl Catalog {
    /// Never fails, because guards that are passed with `--rules` must apply even without a home directory.
    pub fn new(explicit_rule_paths: Vec<String>, mode: OpenMode) -> Self {
        let state_directory = find_xdg_directory(&xdg::STATE);
        let config_directory = find_xdg_directory(&xdg::CONFIG);
        let path_error = match (&config_directory, &state_directory) {
            (Err(error), Err(_)) => {
                Some(format!("no rule runs, including guards: {error}. XDG_STATE_HOME needs such a path too"))
            }
            (Err(error), Ok(_)) => Some(format!("your own rules do not run, including guards: {error}")),
            (Ok(_), Err(error)) => Some(format!("jobs and project rules do not run, including guards: {error}")),
            (Ok(_), Ok(_)) => None,
        };
        let store = match state_directory {
            Ok(Some(state)) => Store::open_directory(state.into(), mode),
            Ok(None) => Store::create_unavailable(),
            Err(error) => Store::with_invalid_path(error),
        };
        let user_rules = config_directory.ok().flatten().map(|config| config + "/rules").unwrap_or_default();
        let home = get_variable("HOME").filter(|home| home.starts_with('/'));
        Self {
            home: home.map_or_else(|| "/nonexistent".into(), |home| paths::normalize_path(&home)),
            user_rules,
            explicit_rule_paths,
            store,
            path_error,
        }
    }

    /// Returns the user's rules directory, then those of `project`, the outermost first.
    pub fn list_sources(&self, project: &Project) -> Vec<RuleSource> {
        if !self.explicit_rule_paths.is_empty() {
            let is_user_path =
                |path| !self.user_rules.is_empty() && paths::strip_directory_prefix(path, &self.user_rules).is_some();
            let get_scope = |path| if is_user_path(path) { RuleScope::User } else { RuleScope::Named };
            return self
                .explicit_rule_paths
                .iter()
                .map(|path| RuleSource::new(path.clone(), get_scope(path)))
                .collect();
        }
        let has_trust_record = |key: &str| self.store.has_file(&trust_store::get_record_path(key));
        let mut sources = Vec::new();
        let user_source = RuleSource::new(self.user_rules.clone(), RuleScope::User);
        if Path::new(&user_source.path).is_dir() {
            sources.push(user_source);
        } else if has_trust_record(&trust_store::get_last_valid_key(&user_source.path)) {
            sources.push(RuleSource { directory_state: DirectoryState::Missing, ..user_source });
        }
        let checkout = if project.directory == project.start_directory {
            project.checkout.clone()
        } else {
            find_checkout(&project.start_directory)
        };
        let project_sources =
            discover::find_project_sources(&project.start_directory, checkout.as_ref(), &self.home, has_trust_record);
        sources.extend(project_sources.into_iter().filter(|source| source.path != self.user_rules));
        sources
    }

    /// Loads the rules that hooks run for `event`.
    pub fn load_rules(&self, event: &Event, deadline: Deadline) -> LoadedRules {
        let open_fallback_cache = || {
            find_xdg_directory(&xdg::CACHE)
                .ok()
                .flatten()
                .map_or_else(Store::create_unavailable, |cache| Store::open_directory(cache.into(), OpenMode::Create))
        };
        let caches = Caches {
            store: &self.store,
            open_fallback_cache: &open_fallback_cache,
            should_check_unrelated_files: event.name == EventName::SessionStart,
        };
        let mut loaded = LoadedRules::default();
        for source in self.list_sources(&event.project) {
            rule_cache::load_source(&caches, &source, deadline, &mut loaded);
        }
        loaded
    }

    /// Returns `path` as the user would type it: relative to the current directory or to `~` where possible.
    pub fn format_display_path(&self, path: &str) -> String {
        let current_directory = get_current_directory();
        match (paths::strip_directory_prefix(path, &current_directory), paths::strip_directory_prefix(path, &self.home))
        {
            (Some(relative_path), _)
                if !relative_path.is_empty() && current_directory != "/" && current_directory != self.home =>
            {
                relative_path.into()
            }
            (_, Some(relative_path)) => format!("~/{relative_path}").trim_end_matches('/').into(),
            _ => path.into(),
        }
    }
}

/// Returns the path of hookrules in `xdg_directory`, or an error if its environment variable is not valid UTF-8.
fn find_xdg_directory(xdg_directory: &XdgDirectory) -> Result<Option<String>, NonUtf8Path> {
    let Some(directory) = xdg_directory.resolve_path(get_variable) else { return Ok(None) };
    if !directory.path.is_ascii() && is_non_utf8_path(directory.source_variable) {
        return Err(NonUtf8Path { invalid_variable: directory.source_variable, xdg_variable: xdg_directory.variable });
    }
    Ok(Some(directory.path))
}
