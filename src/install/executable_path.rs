//! Selects the path by which a settings entry runs this executable, so that the path remains valid after an upgrade.
//!
//! An entry is the JSON object in a host's settings that runs hookrules on one event.

use std::io;

use super::settings::Registration;
use crate::sys::fs::{canonicalize_path, find_on_path};

pub struct ExecutablePath {
    pub path: String,
    /// The shell word that names the executable in the user's existing entry, such as `"$HOME/bin/hookrules"`, if
    /// `path` is not absolute.
    pub shell_word: Option<String>,
}

impl ExecutablePath {
    /// Returns the path `hookrules`, without a directory, which the shell looks up on PATH.
    pub fn from_program_name() -> Self {
        Self { path: "hookrules".into(), shell_word: None }
    }

    /// Returns a path of the current executable. A path in `existing_entries` is reused, because the user may share
    /// those settings between machines.
    pub fn find_current_executable(existing_entries: &[Registration], home: &str) -> io::Result<Self> {
        let current_executable = canonicalize_path(
            std::env::current_exe()?.to_str().ok_or(io::Error::other("the path of hookrules is not UTF-8"))?,
        );
        let is_stable_path = |path: &str| {
            path.starts_with('/')
                && canonicalize_path(path) == current_executable
                && !path.split('/').any(contains_version)
        };
        for entry in existing_entries {
            if resolve_program(&entry.program, home).is_some_and(|path| {
                is_stable_path(&path)
                    || (entry.program == "hookrules" && canonicalize_path(&path) == current_executable)
            }) {
                let command = entry.handler.value["command"].as_str().unwrap_or("");
                let shell_word = command
                    .rsplit_once(" hook")
                    .map(|(word, _)| word.into())
                    .filter(|_| !entry.program.starts_with('/'));
                return Ok(Self { path: entry.program.clone(), shell_word });
            }
        }
        let mut paths = find_on_path("hookrules").chain(list_version_symlinks(&current_executable));
        Ok(Self { path: paths.find(|path| is_stable_path(path)).unwrap_or(current_executable), shell_word: None })
    }

    /// Returns true if the path contains the version number, so that an upgrade is likely to delete the file.
    pub fn is_versioned(&self) -> bool {
        self.path.split('/').any(contains_version)
    }
}

/// Returns the path that a shell would run for `program`, by expanding the home directory or searching PATH.
fn resolve_program(program: &str, home: &str) -> Option<String> {
    match ["~/", "$HOME/", "${HOME}/"].iter().find_map(|prefix| program.strip_prefix(prefix)) {
        Some(relative_path) => Some(format!("{home}/{relative_path}")),
        None if program.contains('/') => Some(program.into()),
        None => find_on_path(program).next(),
    }
}

/// Returns true if the path component `name` contains the version number of this build.
fn contains_version(name: &str) -> bool {
    name.contains(env!("CARGO_PKG_VERSION"))
}

/// Returns the equivalents of `path` through the symlinks that package managers update for each version: Homebrew's
/// `opt`, mise's `latest`, and `current` for other managers.
fn list_version_symlinks(path: &str) -> Vec<String> {
    let components: Vec<&str> = path.split('/').collect();
    let Some(version_index) = components.iter().position(|name| contains_version(name)) else { return Vec::new() };
    let (leading_components, trailing_path) = (&components[..version_index], components[version_index + 1..].join("/"));
    match leading_components {
        [prefix @ .., "Cellar", formula] => vec![format!("{}/opt/{formula}/{trailing_path}", prefix.join("/"))],
        _ => ["latest", "current"]
            .map(|symlink| format!("{}/{symlink}/{trailing_path}", leading_components.join("/")))
            .into(),
    }
}
