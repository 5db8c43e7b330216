//! Matches paths and directories against one rule's globs, and finds the git branch that is checked out at a path.

use std::borrow::Cow;

use super::environment::RuleEnvironment;
use super::event::Event;
use super::project::replace_path_prefix;
use crate::base::paths;
use crate::rules::condition::Condition;
use crate::rules::glob::{GlobContext, PathGlob};
use crate::shell::{AccessKind, Certainty, Command};

#[derive(Clone, Copy)]
pub struct LocationMatcher<'a> {
    pub event: &'a Event,
    pub environment: &'a dyn RuleEnvironment,
    /// The directory of the rule set, if it is an ancestor of the project. Relative globs also resolve against it.
    pub root: Option<&'a str>,
}

impl<'a> LocationMatcher<'a> {
    /// Returns true if `matches` returns true for `path` and any of `globs`.
    pub fn matches_any(
        &self,
        globs: &[PathGlob],
        path: &str,
        matches: fn(&PathGlob, &str, &GlobContext) -> bool,
    ) -> bool {
        let other_worktree =
            if globs.iter().any(PathGlob::is_relative) { self.find_other_worktree(path) } else { None };
        std::iter::once(self.event.project.directory.as_str()).chain(self.root).any(|base_directory| {
            let base_directory = match &other_worktree {
                Some((session_root, other_root)) => {
                    Cow::Owned(replace_path_prefix(base_directory, session_root, other_root))
                }
                None => Cow::Borrowed(base_directory),
            };
            let glob_context = GlobContext {
                project: &base_directory,
                home: &self.event.home,
                canonicalize: &|path| self.environment.resolve_symlinks(path),
                ignores_case: &|path| self.environment.is_case_insensitive(path),
            };
            globs.iter().any(|glob| matches(glob, path, &glob_context))
        })
    }

    /// Returns true if the access may affect a path that one of `globs` matches. Deleting a directory also affects the
    /// globs whose literal prefix is that directory or is under it.
    pub fn matches_access(&self, globs: &[PathGlob], kind: AccessKind, path: &str) -> bool {
        self.matches_any(globs, path, PathGlob::matches_path)
            || (kind == AccessKind::Delete && self.matches_any(globs, path, PathGlob::has_prefix_in))
    }

    /// Returns the roots of the session's worktree and of the worktree of `path`, if those are different worktrees of
    /// one repository.
    fn find_other_worktree(&self, path: &str) -> Option<(&str, String)> {
        let session_checkout = self.event.project.checkout.as_ref()?;
        let find_checkout = |path: &str| {
            self.environment.find_checkout(path).filter(|checkout| checkout.main_root == session_checkout.main_root)
        };
        // The canonical path is checked first. Otherwise a symlink from the session's worktree into another worktree
        // would be attributed to the session's worktree.
        let checkout = find_checkout(&self.environment.resolve_symlinks(path))
            .or_else(|| find_checkout(&paths::normalize_path(path)))?;
        let is_same_worktree = checkout.root == session_checkout.root
            || checkout.root == self.environment.resolve_symlinks(&session_checkout.root);
        (!is_same_worktree).then_some((&session_checkout.root, checkout.root))
    }

    /// Returns the branch of the worktree that contains `path`.
    pub fn find_branch(&self, path: &str) -> Option<String> {
        self.environment.get_branch(self.environment.find_checkout(&self.environment.resolve_symlinks(path)).as_ref())
    }

    /// Evaluates `condition`, which is `cwd` or `branch`, for `path` instead of the session's directory.
    pub fn matches_location(&self, condition: &Condition, path: &str) -> bool {
        match condition {
            Condition::Cwd(globs) => self.matches_any(globs, path, PathGlob::matches_path),
            Condition::Branch(globs) => {
                self.find_branch(path).is_some_and(|branch| globs.iter().any(|glob| glob.matches_text(&branch)))
            }
            _ => false,
        }
    }

    /// Returns the directories in which `command` may run. An unknown directory falls back to the session's directory.
    /// Unless `includes_alternatives` is true, only the most likely directory is returned.
    pub fn list_directories(&self, command: &'a Command, includes_alternatives: bool) -> Vec<&'a str> {
        let mut directories = Vec::new();
        for directory in command.directories.iter().take(if includes_alternatives { usize::MAX } else { 1 }) {
            match directory.certainty {
                Certainty::Known | Certainty::Possible => directories.push(directory.path.as_str()),
                Certainty::Guessed if includes_alternatives => {
                    directories.extend([directory.path.as_str(), &self.event.cwd])
                }
                Certainty::Guessed => directories.push(&self.event.cwd),
                Certainty::Unlikely => {}
            }
        }
        directories
    }
}
