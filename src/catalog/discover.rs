//! Finds the directories and the files that contain rules.

use std::fs;
use std::io;
use std::path::Path;

use crate::base::paths;
use crate::engine::project::{Checkout, replace_path_prefix};
use crate::git::checkout::find_checkout;
use crate::rules::parsed::RuleScope;
use crate::sys::fs::canonicalize_path;

/// The names of a project's rules directory. If a directory contains both, the first takes precedence.
pub const PROJECT_RULES_DIRECTORIES: [&str; 2] = [".hookrules", "rules"];

/// A directory of rule files, or a single file that was named explicitly.
#[derive(Clone, Debug)]
pub struct RuleSource {
    pub path: String,
    pub scope: RuleScope,
    /// The number of levels from the session's start directory up to the directory that contains this rules directory:
    /// 0 if they are the same directory, and for a source that is not a project's.
    pub ancestor_depth: usize,
    pub directory_state: DirectoryState,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum DirectoryState {
    Present,
    /// The directory does not exist, but the trust store has a record for it.
    Missing,
    /// The directory is a `rules/` with trusted files, and a sibling `.hookrules/` takes precedence.
    Shadowed,
}

/// Returns the rules directories of a project, the outermost first. `has_trust_record` is called with the trust key of
/// each directory that is missing or shadowed.
pub fn find_project_sources(
    start_directory: &str,
    checkout: Option<&Checkout>,
    home: &str,
    has_trust_record: impl Fn(&str) -> bool,
) -> Vec<RuleSource> {
    let mut sources = Vec::new();
    for (ancestor_depth, directory) in Path::new(start_directory).ancestors().filter_map(Path::to_str).enumerate() {
        let is_checkout_root = checkout.is_some_and(|checkout| checkout.root == directory);
        // For the checkout root, which is the most common start directory, use `main_root` to avoid resolving symlinks.
        let path_in_main_checkout = checkout.filter(|_| is_checkout_root).map_or_else(
            || map_to_main_checkout(&canonicalize_path(directory), checkout),
            |checkout| checkout.main_root.clone(),
        );
        let mut has_rules_directory = false;
        for name in PROJECT_RULES_DIRECTORIES {
            let path = format!("{}/{name}", directory.trim_end_matches('/'));
            let exists = Path::new(&path).is_dir();
            let directory_state = match (exists, has_rules_directory) {
                (true, false) => DirectoryState::Present,
                _ if !has_trust_record(&format!("{}/{name}", path_in_main_checkout.trim_end_matches('/'))) => continue,
                (true, true) => DirectoryState::Shadowed,
                (false, _) => DirectoryState::Missing,
            };
            has_rules_directory |= exists;
            sources.push(RuleSource { path, scope: RuleScope::Project, ancestor_depth, directory_state });
        }
        if is_checkout_root || directory == home {
            break;
        }
    }
    sources.reverse();
    sources
}

/// Returns the trust key of `canonical_path`. In a linked worktree, the key is the corresponding path in the main
/// checkout.
fn map_to_main_checkout(canonical_path: &str, checkout: Option<&Checkout>) -> String {
    match checkout {
        Some(checkout) if checkout.is_linked => {
            replace_path_prefix(canonical_path, &canonicalize_path(&checkout.root), &checkout.main_root)
        }
        _ => canonical_path.into(),
    }
}

impl RuleSource {
    pub fn new(path: String, scope: RuleScope) -> Self {
        Self { path, scope, ancestor_depth: 0, directory_state: DirectoryState::Present }
    }

    /// Returns `path` with the symlinks in its parent directory resolved, so that every path to a project yields the
    /// same value. The last component is not resolved, because a cloned repository could otherwise symlink to trusted
    /// rules. The path of the user's rules is returned unchanged.
    pub fn get_identity(&self) -> String {
        match self.path.rsplit_once('/') {
            Some((parent, name)) if self.scope != RuleScope::User => {
                paths::normalize_path(&format!("{}/{name}", canonicalize_path(&format!("{parent}/"))))
            }
            _ => self.path.clone(),
        }
    }

    /// Returns the paths of the rule files, in evaluation order.
    pub fn list_files(&self) -> io::Result<Vec<String>> {
        if self.directory_state != DirectoryState::Present {
            return Ok(Vec::new());
        }
        let path = self.get_identity();
        if fs::metadata(&path)?.is_file() {
            return Ok(vec![path]);
        }
        let is_rule_file = |name: &String| {
            !name.starts_with(['.', '#'])
                && name.rsplit_once('.').is_some_and(|(_, extension)| extension.eq_ignore_ascii_case("toml"))
        };
        let names = fs::read_dir(&path)?.flatten().filter_map(|entry| entry.file_name().into_string().ok());
        let mut files: Vec<String> = names.filter(is_rule_file).map(|name| format!("{path}/{name}")).collect();
        files.retain(|file| !Path::new(file).is_dir());
        files.sort_unstable();
        Ok(files)
    }

    /// Returns the key of this source in the trust store. A directory in a worktree has the key of the same directory
    /// in the main checkout.
    pub fn get_trust_key(&self) -> String {
        let path = self.get_identity();
        if self.scope == RuleScope::Project {
            map_to_main_checkout(&path, find_checkout(paths::get_parent_directory(&path)).as_ref())
        } else {
            path
        }
    }
}
