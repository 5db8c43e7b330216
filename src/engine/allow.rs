//! Evaluates `allow` rules. A tool call is approved only if the rules of all sets together cover every part of the
//! call.
//!
//! The parts of a call are its shell commands and its file accesses. A rule covers a part if the rule's conditions
//! permit that part.

use super::coverage::RuleCoverage;
use super::environment::RuleEnvironment;
use super::event::Event;
use super::journal_record::Outcome;
use super::locations::LocationMatcher;
use super::plan::{AllowCandidate, Planned};
use super::protected_paths::ProtectedPaths;
use super::response::{PartialResponse, UncoveredPart};
use crate::base::paths;
use crate::base::text::truncate_text;
use crate::rules::condition::{Condition, Stage};
use crate::shell::{AccessKind, Certainty, Command, CommandOrigin, FileAccess};

struct CoverageChecker<'a> {
    event: &'a Event,
    environment: &'a dyn RuleEnvironment,
    /// The `allow` rules whose conditions on the event have matched.
    candidates: &'a [Planned<AllowCandidate>],
    /// The canonical path of the session's worktree.
    worktree_root: String,
    /// For each of `candidates`, true if that candidate has covered a part of the call.
    used_flags: Vec<bool>,
}

/// Decides whether `candidates` together approve the call, and adds their rule results to `response`.
pub fn evaluate_allow_rules(
    event: &Event,
    candidates: Vec<Planned<AllowCandidate>>,
    environment: &dyn RuleEnvironment,
    response: &mut PartialResponse,
) {
    if candidates.is_empty() {
        return;
    }
    let worktree_root = event.project.checkout.as_ref().map_or(&event.project.directory, |checkout| &checkout.root);
    let used_flags = vec![false; candidates.len()];
    let mut checker = CoverageChecker {
        event,
        environment,
        candidates: &candidates,
        worktree_root: environment.resolve_symlinks(worktree_root),
        used_flags,
    };
    let blocked_reason = if response.is_blocked() {
        Some("a rule's decision is `deny` or `ask`".into())
    } else if environment.is_inside_job() || environment.is_paused() {
        Some("`allow` rules are disabled inside a job and while hookrules is paused".into())
    } else if !event.capabilities.can_approve {
        Some(format!("{} cannot approve a call without overriding its own deny rules", event.host.get_display_name()))
    } else {
        response.uncovered_part = checker.check_call().err();
        response.uncovered_part.as_ref().map(|part| part.reason.clone())
    };
    response.is_approved |= blocked_reason.is_none();
    let used_flags = checker.used_flags;
    for (Planned { action: candidate, mut rule_result }, is_used) in candidates.into_iter().zip(used_flags) {
        match &blocked_reason {
            Some(reason) => rule_result.mark_not_fired(Stage::Action, format!("no decision: {reason}")),
            None if is_used => response.records.push(candidate.origin.build_record(event.time, Outcome::Allowed, "")),
            None => rule_result.mark_not_fired(Stage::Action, "other rules cover the call".into()),
        }
        response.rule_results.push(rule_result);
    }
}

impl CoverageChecker<'_> {
    /// Returns an error with the first part of the call that no candidate covers.
    fn check_call(&mut self) -> Result<(), UncoveredPart> {
        let event = self.event;
        let tool_name = event.payload.get_string("tool_name").unwrap_or_default();
        let build_uncovered_part = |reason: &str| UncoveredPart { name: tool_name.to_string(), reason: reason.into() };
        if event.payload.get_field("tool_input.dangerouslyDisableSandbox").is_truthy() {
            return Err(build_uncovered_part("the call sets `dangerouslyDisableSandbox`"));
        }
        if event.get_script().is_some() {
            let commands = event.get_commands(self.environment);
            if commands.is_empty() {
                return Err(build_uncovered_part("the script has no command"));
            }
            // A command that is inferred from the arguments of another command is only a heuristic for guards (rules
            // that can deny or ask), so it is skipped here. Only the outer command needs a matching pattern.
            let mut commands = commands.iter().filter(|command| command.origin != CommandOrigin::Arguments);
            return commands.try_for_each(|command| {
                self.check_command(command).map_err(|reason| {
                    let text = truncate_text(&command.to_string(), 120);
                    let part = if command.is_shell_operation() { "the script".into() } else { format!("`{text}`") };
                    UncoveredPart { name: command.format_name(), reason: format!("{part} is not covered: {reason}") }
                })
            });
        }
        let accesses = event.list_tool_accesses();
        if accesses.is_empty() {
            let is_shell_tool = event.tool.as_ref().is_some_and(|tool| tool.names.iter().any(|name| name == "bash"));
            let has_no_call_selector =
                |coverage: &RuleCoverage| !coverage.rule.has_when_condition(Condition::is_call_selector);
            let is_covered = !is_shell_tool && self.is_covered_by_any_rule(has_no_call_selector);
            return is_covered.then_some(()).ok_or_else(|| {
                build_uncovered_part("no `allow` rule matches the tool without a condition on its input")
            });
        }
        accesses
            .iter()
            .try_for_each(|access| self.check_access(access, None))
            .map_err(|reason| build_uncovered_part(&reason))
    }

    /// Returns an error with the reason if `command` or one of its file accesses cannot be approved.
    fn check_command(&mut self, command: &Command) -> Result<(), String> {
        if let Some(reason) = command.get_approval_blocker() {
            return Err(reason.into());
        }
        let uses_git = command.parses.iter().any(|parsed| parsed.iter_specs().any(|spec| spec.uses_git_repository));
        for directory in command.directories.iter() {
            if directory.certainty == Certainty::Guessed || !self.is_in_worktree(&directory.path) {
                return Err("it may run outside the session's worktree".into());
            }
            if uses_git && self.is_in_nested_repository(&directory.path) {
                return Err("it may run in another git repository, whose configuration can start a program".into());
            }
        }
        if !command.is_shell_operation() && !self.is_covered_by_any_rule(|coverage| coverage.covers_command(command)) {
            return Err(command
                .describe_unlisted_part()
                .unwrap_or_else(|| "no `when.shell` of an `allow` rule covers it".into()));
        }
        let mut accesses = command.accesses.iter().filter(|access| access.target.certainty != Certainty::Guessed);
        accesses.try_for_each(|access| self.check_access(access, Some(command)))
    }

    /// Returns an error with the reason if the file access cannot be approved. `command` is the shell command that
    /// makes the access, or `None` for a file tool.
    fn check_access(
        &mut self,
        FileAccess { kind, target }: &FileAccess,
        command: Option<&Command>,
    ) -> Result<(), String> {
        let path = &target.path;
        if !kind.is_modifying() && command.is_some() && self.is_in_worktree(path) {
            return Ok(());
        }
        let normalized_path = paths::normalize_path(path);
        let is_protected = || {
            let protected_paths = ProtectedPaths {
                home: &self.event.home,
                settings_locations: (self.event.list_settings_locations)(),
                worktree_root: &self.worktree_root,
                environment: self.environment,
            };
            [&normalized_path, &self.environment.resolve_symlinks(path)]
                .iter()
                .any(|path| protected_paths.is_protected(path))
        };
        if kind.is_modifying() && is_protected() {
            return Err(format!("it could change rules or settings, in {normalized_path}"));
        }
        // The effect of an unknown tool on a file is unknown, so the covering rule must name that tool in `when.tool`.
        let needs_tool_condition = command.is_none() && !self.event.has_file_only_tool();
        let condition_kind = if *kind == AccessKind::List { AccessKind::Read } else { *kind };
        let is_covered = self.is_covered_by_any_rule(|coverage| {
            (!needs_tool_condition
                || coverage.rule.has_when_condition(|condition| matches!(condition, Condition::Tool(_))))
                && coverage.covers_path(condition_kind, path, command)
        });
        let format_reason =
            || format!("it {kind} {normalized_path}, which no `when.{condition_kind}` of an `allow` rule covers");
        is_covered.then_some(()).ok_or_else(format_reason)
    }

    /// Returns true if `covers` returns true for a candidate, and marks the first such candidate in `used_flags`.
    fn is_covered_by_any_rule(&mut self, covers: impl Fn(&RuleCoverage) -> bool) -> bool {
        let covering_index = self.candidates.iter().position(|Planned { action: candidate, .. }| {
            let locations =
                LocationMatcher { event: self.event, environment: self.environment, root: candidate.root.as_deref() };
            covers(&RuleCoverage { rule: &candidate.rule, locations })
        });
        covering_index.inspect(|&index| self.used_flags[index] = true).is_some()
    }

    /// Returns true if git, started in `directory` inside the session's worktree, would find another repository first.
    /// A directory with a `HEAD` file may be a bare repository, whose files can be committed to the outer repository as
    /// ordinary files.
    fn is_in_nested_repository(&self, directory: &str) -> bool {
        let canonical_directory = self.environment.resolve_symlinks(directory);
        let mut ancestor = canonical_directory.as_str();
        while paths::strip_directory_prefix(ancestor, &self.worktree_root)
            .is_some_and(|relative_path| !relative_path.is_empty())
        {
            if self.environment.is_existing_path(&format!("{ancestor}/.git")) {
                let main_root = self
                    .environment
                    .find_checkout(ancestor)
                    .filter(|checkout| checkout.is_linked)
                    .map(|checkout| checkout.main_root);
                return main_root.is_none()
                    || main_root.as_ref() != self.event.project.checkout.as_ref().map(|checkout| &checkout.main_root);
            }
            if self.environment.is_existing_path(&format!("{ancestor}/HEAD")) {
                return true;
            }
            ancestor = paths::get_parent_directory(ancestor);
        }
        false
    }

    fn is_in_worktree(&self, path: &str) -> bool {
        paths::strip_directory_prefix(&self.environment.resolve_symlinks(path), &self.worktree_root).is_some()
    }
}
