//! Matches wildcards against the file system, as the shell's pathname expansion does.

use std::collections::BTreeMap;
use std::rc::Rc;

use super::environment::{DirectoryEntry, ShellEnvironment};
use super::limits::MAX_DIRECTORY_ENTRY_COUNT;
use crate::base::glob::{GlobMode, matches_glob};

/// Expands all wildcards of one script, and reads each directory once.
pub struct WildcardExpander<'a> {
    environment: &'a dyn ShellEnvironment,
    /// The cached entries of each directory, by its path.
    listings: BTreeMap<String, Rc<[DirectoryEntry]>>,
    /// How many more directory entries may be compared before the matches are reported as incomplete.
    remaining_entry_count: usize,
}

pub struct WildcardMatches {
    /// The matches as the program receives them. They are relative if the wildcard is relative.
    pub paths: Vec<String>,
    /// False if the shell may find a path that is not in `paths`.
    pub is_complete: bool,
}

impl<'a> WildcardExpander<'a> {
    pub fn new(environment: &'a dyn ShellEnvironment) -> Self {
        Self { environment, listings: BTreeMap::new(), remaining_entry_count: MAX_DIRECTORY_ENTRY_COUNT }
    }

    /// Returns the existing paths that match `glob`. A relative `glob` starts at `directory`.
    pub fn expand_wildcard(&mut self, glob: &str, directory: &str) -> WildcardMatches {
        let base_directory = if glob.starts_with('/') { String::new() } else { format!("{directory}/") };
        let mut matches = WildcardMatches { paths: vec![String::new()], is_complete: true };
        let mut components = glob.split('/').peekable();
        let mut is_existence_known = true;
        while let Some(component) = components.next() {
            let separator = if components.peek().is_some() { "/" } else { "" };
            is_existence_known = component.contains(['*', '?', '[']);
            if !is_existence_known {
                let name = component.replace("\\\\", "\0").replace('\\', "").replace('\0', "\\");
                for path in &mut matches.paths {
                    path.extend([&name, separator]);
                }
            } else if component == "**" && !separator.is_empty() {
                self.add_subdirectories(&base_directory, &mut matches);
            } else {
                self.match_component(&base_directory, component, separator, &mut matches);
            }
        }
        if !is_existence_known {
            matches.paths.retain(|path| self.environment.is_existing_path(&format!("{base_directory}{path}")));
        }
        matches.is_complete &= self.remaining_entry_count > 0;
        matches
    }

    /// Replaces each directory in `matches` with its entries that match `component`, followed by `separator`.
    fn match_component(
        &mut self,
        base_directory: &str,
        component: &str,
        separator: &str,
        matches: &mut WildcardMatches,
    ) {
        // The meaning of a range or a class depends on the locale, zsh's `***/` follows symlinks, and before version
        // 5.2 bash matches `.*` against `..`. In each of these cases, `matches` is marked as incomplete.
        let is_dot_explicit = component.starts_with('.');
        let has_range = component
            .split('[')
            .skip(1)
            .any(|class| class.contains(['-', ':', '=', '\\']) && !class.starts_with("0-9]"));
        let matches_parent = is_dot_explicit && matches_glob(component, "..", GlobMode::Text);
        matches.is_complete &= !has_range && !matches_parent && component != "***";
        for directory in std::mem::take(&mut matches.paths) {
            for entry in self.list_entries(format!("{base_directory}{directory}")).iter() {
                let is_visible = is_dot_explicit || !entry.name.starts_with('.');
                if is_visible && matches_glob(component, &entry.name, GlobMode::Text) {
                    matches.paths.push([&directory, &entry.name, separator].concat());
                }
                // A name that is not UTF-8 cannot be resolved, and in the C locale `?` matches one byte, so a non-ASCII
                // name can make `matches` incomplete.
                matches.is_complete &= entry.name.is_ascii()
                    || !(entry.name.contains(char::REPLACEMENT_CHARACTER) || component.contains(['?', '[']));
            }
        }
    }

    /// Expands `**/`, which is any number of directories in zsh and the same as `*/` in bash.
    fn add_subdirectories(&mut self, base_directory: &str, matches: &mut WildcardMatches) {
        let mut pending_directories = matches.paths.clone();
        let mut is_top_level = true;
        while !pending_directories.is_empty() {
            for directory in std::mem::take(&mut pending_directories) {
                let entries = self.list_entries(format!("{base_directory}{directory}"));
                for entry in entries.iter().filter(|entry| !entry.name.starts_with('.')) {
                    let path = format!("{directory}{}/", entry.name);
                    if entry.is_directory {
                        pending_directories.push(path.clone());
                    }
                    // At the top level, bash also follows a symlink.
                    if entry.is_directory || is_top_level {
                        matches.paths.push(path);
                    }
                }
            }
            is_top_level = false;
        }
    }

    /// Returns the entries of `directory` in sorted order, and deducts their count from `remaining_entry_count`.
    fn list_entries(&mut self, directory: String) -> Rc<[DirectoryEntry]> {
        if self.remaining_entry_count == 0 {
            return Rc::default();
        }
        let entries = self.listings.entry(directory).or_insert_with_key(|directory| {
            let mut entries = self.environment.list_directory(directory, self.remaining_entry_count);
            entries.sort_unstable_by(|first, second| first.name.cmp(&second.name));
            entries.into()
        });
        self.remaining_entry_count = self.remaining_entry_count.saturating_sub(entries.len().max(1));
        entries.clone()
    }
}
