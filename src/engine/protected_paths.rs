//! The paths of rules and settings, whose modification no `allow` rule may approve.

use super::environment::RuleEnvironment;
use crate::base::{paths, xdg};

/// A change under a directory with one of these names can change the rules, or the programs that git runs.
const PROTECTED_NAMES: [&str; 3] = [".git", ".hookrules", "hookrules"];

/// The possible locations of the configuration of any host (coding agent).
#[derive(Default)]
pub struct SettingsLocations {
    /// The lowercase names of the configuration files and directories.
    pub names: Vec<&'static str>,
    /// The environment variables whose value is a configuration directory, which can then have any name.
    pub directory_variables: Vec<&'static str>,
}

pub struct ProtectedPaths<'a> {
    /// The user's home directory.
    pub home: &'a str,
    pub settings_locations: SettingsLocations,
    /// The canonical path of the session's worktree.
    pub worktree_root: &'a str,
    pub environment: &'a dyn RuleEnvironment,
}

impl ProtectedPaths<'_> {
    /// Returns true if modifying `path` could change rules or settings.
    pub fn is_protected(&self, path: &str) -> bool {
        let get_variable =
            |name: &str| if name == "HOME" { Some(self.home.into()) } else { self.environment.get_env_var(name) };
        let hookrules_directories = [xdg::CONFIG, xdg::STATE]
            .into_iter()
            .filter_map(|directory| Some(directory.resolve_path(get_variable)?.path));
        let host_directories = self.settings_locations.directory_variables.iter().filter_map(|name| get_variable(name));
        let mut directories =
            hookrules_directories.chain(host_directories).filter(|directory| directory.starts_with('/'));
        let overlaps = |directory: &str| {
            paths::strip_directory_prefix(directory, path).or(paths::strip_directory_prefix(path, directory)).is_some()
        };
        paths::strip_directory_prefix(self.worktree_root, path).is_some()
            || self.has_protected_name(path)
            || directories
                .any(|directory| overlaps(&directory) || overlaps(&self.environment.resolve_symlinks(&directory)))
    }

    /// Returns true if `path` has a component with a protected name, is named `rules`, or is a TOML file in a `rules`
    /// directory. Compares names case-insensitively, as the default file system of macOS does.
    fn has_protected_name(&self, path: &str) -> bool {
        // The ancestors of the worktree are ignored, because Claude Code creates worktrees under `.claude`. The name of
        // the worktree itself is checked if it starts with a dot.
        let is_root_hidden = paths::get_file_name(self.worktree_root).starts_with('.');
        let base_directory =
            if is_root_hidden { paths::get_parent_directory(self.worktree_root) } else { self.worktree_root };
        let relative_path = paths::strip_directory_prefix(path, base_directory).unwrap_or(path).to_lowercase();
        let is_rule_file = paths::get_file_name(paths::get_parent_directory(&format!("/{relative_path}"))) == "rules"
            && relative_path.ends_with(".toml");
        is_rule_file
            || paths::get_file_name(&relative_path) == "rules"
            || relative_path
                .split('/')
                .any(|name| PROTECTED_NAMES.contains(&name) || self.settings_locations.names.contains(&name))
    }
}
