//! The commands and paths of a tool call that a rule's conditions have not yet excluded.
//!
//! Each condition of the rule filters the selection. A guard is a rule that can deny the event or ask the user.

use std::borrow::Cow;
use std::collections::BTreeSet;

use super::environment::RuleEnvironment;
use super::event::Event;
use crate::rules::condition::Condition;
use crate::rules::model::Rule;
use crate::shell::{AccessKind, Certainty, Command, CommandOrigin, FileAccess, ResolvedPath};

/// The lists of paths that conditions filter separately.
#[derive(Clone, Copy, PartialEq)]
pub enum PathList {
    /// For `file`: the files that a tool or the event names.
    Files,
    /// For `reads`, `writes` or `deletes`.
    Accesses(AccessKind),
}

#[derive(Clone)]
pub struct SelectedPath<'a> {
    /// The index of the command that accesses the path. A call with no script counts as one command with index 0.
    pub command_index: usize,
    pub access: Cow<'a, FileAccess>,
}

struct SelectedPaths<'a> {
    list: PathList,
    paths: Vec<SelectedPath<'a>>,
    /// True if a `when` condition has filtered the list, so that the rule needs at least one of its paths.
    is_required: bool,
}

pub struct CallSelection<'a> {
    event: &'a Event,
    environment: &'a dyn RuleEnvironment,
    /// True if the rule is a guard. The selection then also includes the commands and paths that the shell analysis
    /// could not determine with certainty.
    pub is_guard: bool,
    /// True if the rule has `when.shell`. A single command must then satisfy all conditions.
    pub has_shell_condition: bool,
    /// True if the rule has a `when` condition on paths.
    pub has_path_condition: bool,
    /// The indices of the commands that an earlier `skip` rule of the set has matched.
    skipped_commands: &'a BTreeSet<usize>,
    /// The indices of the remaining commands, or `None` until a condition needs the commands.
    command_indices: Option<Vec<usize>>,
    /// The most recently filtered list is the last.
    path_lists: Vec<SelectedPaths<'a>>,
}

impl<'a> CallSelection<'a> {
    pub fn new(
        event: &'a Event,
        environment: &'a dyn RuleEnvironment,
        rule: &Rule,
        skipped_commands: &'a BTreeSet<usize>,
    ) -> Self {
        Self {
            event,
            environment,
            is_guard: rule.is_guard_on(&event.name),
            has_shell_condition: rule.has_when_condition(|condition| matches!(condition, Condition::Shell(_))),
            has_path_condition: rule.has_when_condition(Condition::is_path_condition),
            skipped_commands,
            command_indices: None,
            path_lists: Vec::new(),
        }
    }

    /// Returns all commands of the call, including the excluded commands.
    pub fn get_all_commands(&self) -> &'a [Command] {
        self.event.get_commands(self.environment)
    }

    /// Returns the reason if a condition has examined the commands of a script whose analysis is incomplete.
    pub fn get_inconclusive_reason(&self) -> Option<&'static str> {
        self.command_indices.as_ref()?;
        self.event.get_analysis(self.environment)?.incomplete_reason
    }

    /// Returns true if an earlier `skip` rule has matched the command at `index`, or the outer command from whose
    /// arguments that command was inferred.
    pub fn is_skipped(&self, mut index: usize) -> bool {
        let commands = self.get_all_commands();
        while let Some(wrapper_index) =
            commands[index].wrapper_index.filter(|_| commands[index].origin == CommandOrigin::Arguments)
        {
            index = wrapper_index;
        }
        self.skipped_commands.contains(&index)
    }

    /// Returns the indices of the commands that are selected before any condition has filtered them.
    fn list_initial_commands(&self) -> Vec<usize> {
        if self.event.get_script().is_none() {
            return vec![0];
        }
        let commands = self.get_all_commands();
        let is_selectable = |index: &usize| match commands[*index].origin {
            CommandOrigin::Parsed => true,
            // A command that is inferred from arguments may not run: `pip install x` does not run `install`. So only a
            // guard with a `when.shell` pattern can select an inferred command.
            CommandOrigin::Arguments => self.is_guard && self.has_shell_condition,
            CommandOrigin::Tokens | CommandOrigin::Remote => self.is_guard,
        };
        (0..commands.len()).filter(is_selectable).filter(|&index| !self.is_skipped(index)).collect()
    }

    /// Retains the commands for whose index `should_retain` returns true. Returns true if the rule can still match.
    pub fn retain_commands(&mut self, should_retain: impl Fn(usize) -> bool) -> bool {
        let mut indices = self.command_indices.take().unwrap_or_else(|| self.list_initial_commands());
        indices.retain(|&index| should_retain(index));
        for selected in &mut self.path_lists {
            selected.paths.retain(|path| indices.binary_search(&path.command_index).is_ok());
        }
        let can_match = !indices.is_empty()
            && self.path_lists.iter().all(|selected| !selected.is_required || !selected.paths.is_empty());
        self.command_indices = Some(indices);
        can_match
    }

    /// Returns the paths in `list` of the remaining commands, before any condition on that list has filtered them.
    pub fn list_initial_paths(&self, list: PathList) -> Vec<SelectedPath<'a>> {
        let select_for_tool = |access| SelectedPath { command_index: 0, access: Cow::Owned(access) };
        let PathList::Accesses(kind) = list else {
            let to_access =
                |file: &String| FileAccess { kind: AccessKind::Read, target: ResolvedPath::from_known(file.clone()) };
            return self.event.get_files().iter().map(to_access).map(select_for_tool).collect();
        };
        // `Certainty` is ordered from the most certain value to the least certain value.
        let weakest_certainty = if self.is_guard { Certainty::Guessed } else { Certainty::Known };
        let is_selectable =
            |access: &FileAccess| kind.includes_kind(access.kind) && access.target.certainty <= weakest_certainty;
        if self.event.get_script().is_none() {
            return self.event.list_tool_accesses().into_iter().filter(is_selectable).map(select_for_tool).collect();
        }
        let indices =
            self.command_indices.as_ref().map_or_else(|| Cow::Owned(self.list_initial_commands()), Cow::Borrowed);
        let commands = self.get_all_commands();
        let list_paths = |&command_index: &usize| {
            let accesses = commands[command_index].accesses.iter().filter(move |access| is_selectable(access));
            accesses.map(move |access| SelectedPath { command_index, access: Cow::Borrowed(access) })
        };
        indices.iter().flat_map(list_paths).collect()
    }

    /// Returns the list that provides the values of `{{file}}`.
    pub fn get_current_list(&self) -> PathList {
        self.find_current_paths().map_or(PathList::Files, |selected| selected.list)
    }

    /// Returns the most recently filtered list that is required, or else the most recently filtered non-empty list.
    fn find_current_paths(&self) -> Option<&SelectedPaths<'a>> {
        let mut newest_first = self.path_lists.iter().rev();
        newest_first
            .clone()
            .find(|selected| selected.is_required)
            .or_else(|| newest_first.find(|selected| !selected.paths.is_empty()))
    }

    /// Applies a condition to each path in `list`: `when` retains the paths that match, and `unless` retains the
    /// others. Returns true if the rule can still match.
    pub fn filter_paths(&mut self, list: PathList, is_unless: bool, matches: impl Fn(&FileAccess) -> bool) -> bool {
        let previous = self
            .path_lists
            .iter()
            .position(|selected| selected.list == list)
            .map(|position| self.path_lists.remove(position));
        let is_required = !is_unless || previous.as_ref().is_some_and(|selected| selected.is_required);
        let mut paths = previous.map_or_else(|| self.list_initial_paths(list), |selected| selected.paths);
        let command_indices_before: Vec<usize> = paths.iter().map(|path| path.command_index).collect();
        paths.retain(|path| matches(&path.access) != is_unless);
        let command_indices_after: Vec<usize> = paths.iter().map(|path| path.command_index).collect();
        self.path_lists.push(SelectedPaths { list, paths, is_required });

        let is_per_command = self.has_shell_condition;
        let had_paths = |index| command_indices_before.binary_search(&index).is_ok();
        let has_paths = |index| command_indices_after.binary_search(&index).is_ok();
        if !is_unless {
            return self.retain_commands(|index| has_paths(index) || !is_per_command);
        }
        if command_indices_before.is_empty() {
            return true;
        }
        // A path is exempt if it matches the `unless` condition. A command whose paths are all exempt is excluded. A
        // rule that selects nothing with `when` needs a path that is not exempt.
        self.retain_commands(|index| has_paths(index) || !had_paths(index))
            && (is_per_command || self.has_path_condition || !command_indices_after.is_empty())
    }

    /// Returns the values of `{{file}}`, or `None` if no condition has selected a path. With `when.shell`, the values
    /// are the paths of the first command that satisfies all conditions.
    pub fn list_matched_files(&self) -> Option<Vec<String>> {
        let paths = &self.find_current_paths()?.paths;
        let first_command_index = paths.first().map(|path| path.command_index).filter(|_| self.has_shell_condition);
        let paths = paths.iter().filter(|path| first_command_index.is_none_or(|index| index == path.command_index));
        // A path with `Certainty::Guessed` is returned only if no path with a higher certainty has matched.
        let has_non_guessed_path = paths.clone().any(|path| path.access.target.certainty < Certainty::Guessed);
        let targets = paths
            .map(|path| &path.access.target)
            .filter(|target| !has_non_guessed_path || target.certainty < Certainty::Guessed);
        let mut distinct_files = BTreeSet::new();
        Some(
            targets
                .map(ResolvedPath::get_display_path)
                .filter(|file| distinct_files.insert(*file))
                .map(Into::into)
                .collect(),
        )
    }

    /// Returns the indices of the commands that the rule's `when` conditions have selected, or `None` if the rule
    /// applies to the entire call.
    pub fn list_matched_commands(&self) -> Option<Vec<usize>> {
        self.event.get_script()?;
        if self.has_shell_condition {
            return self.command_indices.clone();
        }
        let paths = &self.find_current_paths().filter(|selected| selected.is_required)?.paths;
        Some(paths.iter().map(|path| path.command_index).collect())
    }
}
