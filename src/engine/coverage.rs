//! Decides whether one `allow` rule covers (permits) one part of a tool call: a shell command or a file access.

use super::locations::LocationMatcher;
use crate::rules::condition::Condition;
use crate::rules::glob::PathGlob;
use crate::rules::model::Rule;
use crate::shell::{AccessKind, Command};

pub struct RuleCoverage<'a> {
    pub rule: &'a Rule,
    pub locations: LocationMatcher<'a>,
}

impl RuleCoverage<'_> {
    /// Returns true if `when.shell` covers `command`, no `unless` excludes the command or one of its file accesses, and
    /// every directory in which the command may run passes the `cwd` and `branch` checks.
    pub fn covers_command(&self, command: &Command) -> bool {
        self.rule.iter_shell_patterns(false).any(|pattern| pattern.covers_command(command))
            && !self.is_command_excluded(command)
            && !command.accesses.iter().any(|access| self.is_access_excluded(access.kind, &access.target.path))
            && command.directories.iter().all(|directory| self.matches_location_checks(&directory.path, |_| true))
    }

    /// Returns true if the rule covers an access of `kind` to `path`. `command` is the shell command that makes the
    /// access, or `None` for a file tool.
    pub fn covers_path(&self, kind: AccessKind, path: &str, command: Option<&Command>) -> bool {
        let has_no_shell_pattern = self.rule.iter_shell_patterns(false).next().is_none();
        let applies_to_command = match command {
            Some(command) if has_no_shell_pattern => !self.is_command_excluded(command),
            Some(command) => self.covers_command(command),
            None => has_no_shell_pattern,
        };
        let tool_checks = self.rule.checks.iter().filter(|check| !check.is_unless && command.is_none());
        let file_globs = tool_checks
            .filter_map(|check| if let Condition::File(globs) = &check.condition { Some(globs) } else { None });
        let mut glob_lists = self.rule.iter_access_globs(false, kind).chain(file_globs).peekable();
        applies_to_command
            && glob_lists.peek().is_some()
            && glob_lists.all(|globs| self.locations.matches_any(globs, path, PathGlob::matches_canonical_path))
            && !self.is_access_excluded(kind, path)
            && self.matches_location_checks(path, |condition| matches!(condition, Condition::Branch(_)))
    }

    /// Returns true if `unless.shell` may match `command`. The `unless` of an `allow` rule prevents an approval, so its
    /// patterns match as broadly as those of a `deny` rule.
    fn is_command_excluded(&self, command: &Command) -> bool {
        self.rule.iter_shell_patterns(true).any(|pattern| pattern.may_match_command(command, &|| true))
    }

    fn is_access_excluded(&self, kind: AccessKind, path: &str) -> bool {
        self.rule.checks.iter().filter(|check| check.is_unless).any(|check| match &check.condition {
            Condition::Accesses(excluded_kind, globs) if excluded_kind.includes_kind(kind) => {
                self.locations.matches_access(globs, kind, path)
            }
            Condition::File(globs) => kind != AccessKind::List && self.locations.matches_access(globs, kind, path),
            _ => false,
        })
    }

    /// Evaluates for `path` the rule's per-call `cwd` and `branch` checks for which `is_relevant` returns true.
    fn matches_location_checks(&self, path: &str, is_relevant: fn(&Condition) -> bool) -> bool {
        let checks = self.rule.checks.iter().filter(|check| is_relevant(&check.condition));
        let mut location_checks = checks.filter(|check| self.rule.is_evaluated_per_call(&check.condition));
        location_checks.all(|check| self.locations.matches_location(&check.condition, path) != check.is_unless)
    }
}
