//! Evaluates a rule's `when` and `unless` conditions on an event.
//!
//! A check is one condition under `when` or `unless`. A check passes if its `when` condition matches, or if its
//! `unless` condition does not match.

use std::cell::{LazyCell, OnceCell};
use std::collections::BTreeSet;

use super::call_selection::{CallSelection, PathList};
use super::environment::{RuleEnvironment, ShellEnvironmentAdapter, TranscriptError};
use super::event::Event;
use super::locations::LocationMatcher;
use super::template_context::TemplateContext;
use crate::base::paths;
use crate::base::text::truncate_text;
use crate::rules::condition::{Check, Condition, Measure, ValuePattern};
use crate::rules::glob::PathGlob;
use crate::rules::model::Rule;
use crate::rules::shell_pattern::ShellPattern;
use crate::rules::template::Template;
use crate::shell::{AccessKind, Certainty, Command, CommandOrigin, FileAccess, ShellEnvironment};

/// Evaluates the checks of one rule.
pub struct Matcher<'a> {
    event: &'a Event,
    environment: &'a dyn RuleEnvironment,
    rule: &'a Rule,
    locations: LocationMatcher<'a>,
    /// The value of `{{rules_dir}}`.
    rules_dir: &'a str,
    pub selection: CallSelection<'a>,
}

impl<'a> Matcher<'a> {
    /// `skipped_commands` has the indices of the commands that earlier `skip` rules of the set have matched.
    pub fn new(
        locations: LocationMatcher<'a>,
        rule: &'a Rule,
        rules_dir: &'a str,
        skipped_commands: &'a BTreeSet<usize>,
    ) -> Self {
        let LocationMatcher { event, environment, .. } = locations;
        Self {
            event,
            environment,
            rule,
            locations,
            rules_dir,
            selection: CallSelection::new(event, environment, rule, skipped_commands),
        }
    }

    /// Returns true if `check` passes, so that the rule can still match. A check on commands or paths also filters
    /// `selection`.
    pub fn evaluate_check(&mut self, check: &Check) -> Result<bool, TranscriptError> {
        let Self { event, environment, rule, locations, .. } = *self;
        let is_match = match &check.condition {
            Condition::Host(hosts) => hosts.contains(&event.host),
            Condition::Tool(globs) => {
                let mut names = event.tool.iter().flat_map(|tool| &tool.names);
                names.any(|name| globs.iter().any(|glob| glob.matches_text(name)))
            }
            Condition::Env(name, patterns) => {
                let value = environment.get_env_var(name);
                matches_any_pattern(patterns, value.as_slice(), || {
                    value.as_ref().is_some_and(|value| !value.is_empty())
                })
            }
            Condition::Interactive(expected) => environment.is_interactive() == *expected,
            Condition::Cwd(_) | Condition::Branch(_) if rule.is_evaluated_per_call(&check.condition) => {
                return Ok(self.filter_by_location(check));
            }
            Condition::Cwd(_) => locations.matches_location(&check.condition, &event.cwd),
            Condition::Project(globs) => {
                let is_match = |path: &str| locations.matches_any(globs, path, PathGlob::matches_path);
                is_match(&event.project.directory)
                    || (event.project.get_linked_worktree_root().is_some()
                        && is_match(&event.project.get_main_checkout_directory()))
            }
            Condition::Branch(globs) => {
                self.get_session_branch().is_some_and(|branch| globs.iter().any(|glob| glob.matches_text(&branch)))
            }
            Condition::Exists(templates) if check.condition.uses_file() => {
                let (list, template_context) = (self.selection.get_current_list(), self.build_template_context());
                return Ok(self.selection.filter_paths(list, check.is_unless, |access| {
                    let files = Some(std::slice::from_ref(&access.target.path));
                    is_any_path_existing(templates, TemplateContext { files, ..template_context }, locations)
                }));
            }
            Condition::Exists(templates) => is_any_path_existing(templates, self.build_template_context(), locations),
            Condition::Field(path, patterns) => matches_any_pattern(patterns, &event.get_field_texts(path), || {
                event.payload.get_field(path).is_truthy()
            }),
            Condition::Regex(path, regexes) => {
                event.get_field_texts(path).iter().any(|text| regexes.iter().any(|regex| regex.matches_text(text)))
            }
            Condition::File(globs) => {
                let matches = if check.is_unless { PathGlob::matches_canonical_path } else { PathGlob::matches_path };
                let matches_file = |access: &FileAccess| locations.matches_any(globs, &access.target.path, matches);
                return Ok(self.selection.filter_paths(PathList::Files, check.is_unless, matches_file));
            }
            Condition::Shell(patterns) if is_allowlist(rule) => return Ok(self.has_unlisted_command(patterns)),
            Condition::Shell(patterns) if check.is_unless => return Ok(self.exclude_commands(patterns)),
            Condition::Shell(patterns) => return Ok(self.select_commands(patterns)),
            // `has_unlisted_command` checks the writes together with the commands, so this `unless.writes` counts as
            // not matching, and passes.
            Condition::Accesses(AccessKind::Write, _)
                if check.is_unless && is_allowlist(rule) && event.get_script().is_some() =>
            {
                false
            }
            Condition::Accesses(kind, globs) => {
                let matches_access = |FileAccess { kind, target }: &FileAccess| match check.is_unless {
                    true => locations.matches_any(globs, &target.path, PathGlob::matches_canonical_path),
                    false => locations.matches_access(globs, *kind, &target.path),
                };
                return Ok(self.selection.filter_paths(PathList::Accesses(*kind), check.is_unless, matches_access));
            }
            Condition::Transcript(measure, comparisons) => {
                let value = self.read_measure(*measure)?;
                comparisons.iter().any(|comparison| comparison.matches_value(value as f64))
            }
        };
        Ok(is_match != check.is_unless)
    }

    /// Formats the actual value that `check` compares, for display to the user.
    pub fn format_actual_value(&self, check: &Check) -> String {
        let Self { event, environment, .. } = *self;
        let values: Vec<String> = match &check.condition {
            Condition::Host(_) => vec![event.host.to_string()],
            Condition::Tool(_) => event.get_field_texts("tool_name").to_vec(),
            Condition::Env(name, _) => environment.get_env_var(name).into_iter().collect(),
            Condition::Interactive(_) => vec![environment.is_interactive().to_string()],
            Condition::Cwd(_) | Condition::Branch(_) if self.rule.is_evaluated_per_call(&check.condition) => {
                self.list_location_values(&check.condition)
            }
            Condition::Cwd(_) => vec![event.cwd.clone()],
            Condition::Project(_) => vec![event.project.directory.clone()],
            Condition::Branch(_) => self.get_session_branch().into_iter().collect(),
            Condition::Exists(_) => {
                return format!(
                    "{} in {}",
                    if check.is_unless { "an existing path" } else { "no such path" },
                    get_base_directory(self.locations)
                );
            }
            Condition::Field(path, _) | Condition::Regex(path, _) => match path.rsplit_once('.') {
                Some((parent, _))
                    if event.payload.get_field(path).is_missing() && event.payload.get_field(parent).is_truthy() =>
                {
                    let fields = event
                        .payload
                        .get_field(parent)
                        .iter_members()
                        .take(12)
                        .map(|(key, _)| String::from_utf8_lossy(key));
                    return format!(
                        "nothing; {parent} has {}",
                        truncate_text(&fields.collect::<Vec<_>>().join(", "), 200)
                    );
                }
                _ => event.get_field_texts(path).to_vec(),
            },
            Condition::File(_) => event.get_files().iter().map(|file| paths::normalize_path(file)).collect(),
            Condition::Accesses(kind, _) => {
                let paths = self.build_initial_selection().list_initial_paths(PathList::Accesses(*kind));
                paths.iter().map(|path| paths::normalize_if_absolute(path.access.target.get_display_path())).collect()
            }
            Condition::Shell(_) => {
                let commands = self.selection.get_all_commands().iter();
                let is_displayed =
                    |command: &&Command| !command.is_shell_operation() && command.origin != CommandOrigin::Arguments;
                commands.filter(is_displayed).take(8).map(ToString::to_string).collect()
            }
            Condition::Transcript(measure, _) => return self.format_measure(*measure),
        };
        let display_values: Vec<String> =
            values.iter().take(8).map(|value| format!("`{}`", truncate_text(value, 120))).collect();
        if display_values.is_empty() { "nothing".into() } else { display_values.join(", ") }
    }

    /// Returns the details that a passed `check` adds to the journal record of a `skip`. The details never include
    /// payload text or the value of an environment variable.
    pub fn format_skip_details(&self, check: &Check) -> Option<String> {
        match &check.condition {
            Condition::Transcript(measure, _) => {
                let name = check.condition.get_name().replace('_', " ");
                Some(format!("{name}: {}", self.format_measure(*measure)))
            }
            Condition::Env(..) | Condition::Interactive(_) => {
                Some(format!("{} = {}", check.format_key(), check.condition))
            }
            _ => None,
        }
    }

    fn format_measure(&self, measure: Measure) -> String {
        match self.read_measure(measure) {
            Ok(value) => measure.get_unit().format_value(value as f64),
            Err(error) => error.to_string(),
        }
    }

    /// Returns the value of `measure`: bytes for a size, a number of prompts, or milliseconds for the turn time.
    fn read_measure(&self, measure: Measure) -> Result<u64, TranscriptError> {
        let transcript = self.environment.get_transcript();
        match measure {
            Measure::FileSize => Ok(transcript.get_file_size()),
            Measure::ConversationSize => transcript.get_conversation_size(),
            Measure::PromptCount => transcript.count_prompts(),
            Measure::TurnTime => Ok(transcript
                .get_last_prompt_time()?
                .map_or(0, |prompted_at| (self.event.time - prompted_at).as_millis().max(0) as u64)),
        }
    }

    fn get_session_branch(&self) -> Option<String> {
        self.environment.get_branch(self.event.project.checkout.as_ref())
    }

    fn build_template_context(&self) -> TemplateContext<'a> {
        TemplateContext::new(self.event, self.environment, &self.rule.name, self.rules_dir)
    }

    /// Returns the selection as it was before the first check.
    fn build_initial_selection(&self) -> CallSelection<'a> {
        static NO_COMMANDS: BTreeSet<usize> = BTreeSet::new();
        CallSelection::new(self.event, self.environment, self.rule, &NO_COMMANDS)
    }

    /// Evaluates `when.shell`.
    fn select_commands(&mut self, patterns: &[ShellPattern]) -> bool {
        let Some(script) = self.event.get_script() else { return false };
        if !patterns.iter().any(|pattern| pattern.may_match_script(script)) {
            return false;
        }
        let (commands, is_guard) = (self.selection.get_all_commands(), self.selection.is_guard);
        let is_case_insensitive = LazyCell::new(|| {
            ShellEnvironmentAdapter(self.environment).is_program_lookup_case_insensitive(&self.event.cwd)
        });
        self.selection.retain_commands(|index| {
            patterns.iter().any(|pattern| match is_guard {
                true => pattern.may_match_command(&commands[index], &|| *is_case_insensitive),
                false => pattern.matches_command(&commands[index]),
            })
        })
    }

    /// Evaluates `unless.shell`. A pattern that matches a wrapper (a command that runs another command) also exempts
    /// the wrapped commands.
    fn exclude_commands(&mut self, patterns: &[ShellPattern]) -> bool {
        if self.event.get_script().is_none() {
            return true;
        }
        let commands = self.selection.get_all_commands();
        let exemption_cache: Vec<OnceCell<bool>> = vec![OnceCell::new(); commands.len()];
        self.selection.retain_commands(|index| {
            let mut enclosing_indices = std::iter::successors(Some(index), |&index| commands[index].wrapper_index);
            !enclosing_indices.any(|index| {
                *exemption_cache[index]
                    .get_or_init(|| patterns.iter().any(|pattern| pattern.exempts_command(&commands[index])))
            })
        })
    }

    /// Evaluates `cwd` or `branch` for each remaining path or command.
    fn filter_by_location(&mut self, check: &Check) -> bool {
        let (locations, is_guard) = (self.locations, self.selection.is_guard);
        let passes_check = |path: &str| locations.matches_location(&check.condition, path) != check.is_unless;
        if self.selection.has_path_condition && matches!(check.condition, Condition::Branch(_)) {
            return self
                .selection
                .filter_paths(self.selection.get_current_list(), false, |access| passes_check(&access.target.path));
        }
        let commands = self.selection.get_all_commands();
        self.selection.retain_commands(|index| {
            locations.list_directories(&commands[index], is_guard).into_iter().any(passes_check)
        })
    }

    /// Returns the directories or the branches that [`Self::filter_by_location`] compares with `condition`.
    fn list_location_values(&self, condition: &Condition) -> Vec<String> {
        let mut matcher = Self { selection: self.build_initial_selection(), ..*self };
        for check in self.rule.checks.iter().filter(|check| check.condition.is_call_selector()) {
            matcher.evaluate_check(check).ok();
        }
        let commands = self.selection.get_all_commands();
        let indices = matcher.selection.list_matched_commands().unwrap_or_default();
        let directories = indices.iter().flat_map(|&index| self.locations.list_directories(&commands[index], false));
        let mut values: Vec<String> = directories.map(Into::into).collect();
        if matches!(condition, Condition::Branch(_)) {
            let paths =
                matcher.selection.list_matched_files().filter(|_| self.selection.has_path_condition).unwrap_or(values);
            values = paths.iter().filter_map(|path| self.locations.find_branch(path)).collect();
        }
        values.dedup();
        values
    }

    /// Evaluates an `unless.shell` that is an allowlist. Returns true if the call has no script, or has a command or a
    /// write that the rule does not list. Commands and writes are checked as strictly as for `allow`.
    fn has_unlisted_command(&self, patterns: &[ShellPattern]) -> bool {
        let exempt_globs: Vec<PathGlob> =
            self.rule.iter_access_globs(true, AccessKind::Write).flatten().cloned().collect();
        let is_exempt = |FileAccess { kind, target }: &FileAccess| {
            !kind.is_modifying()
                || target.certainty == Certainty::Guessed
                || self.locations.matches_any(&exempt_globs, &target.path, PathGlob::matches_canonical_path)
        };
        let is_listed = |command: &Command| {
            command.unanalyzable_reason.is_none()
                && (command.is_shell_operation() || patterns.iter().any(|pattern| pattern.covers_command(command)))
                && command.accesses.iter().all(is_exempt)
        };
        let mut commands = self.selection.get_all_commands().iter().enumerate();
        self.event.get_script().is_none()
            || commands.any(|(index, command)| {
                command.origin != CommandOrigin::Arguments && !self.selection.is_skipped(index) && !is_listed(command)
            })
    }
}

/// Returns the directory against which the relative paths of `exists` resolve.
fn get_base_directory<'a>(locations: LocationMatcher<'a>) -> &'a str {
    locations.root.unwrap_or(&locations.event.project.directory)
}

/// Evaluates `exists`. A path with a placeholder that has no value does not exist.
fn is_any_path_existing(templates: &[Template], template_context: TemplateContext, locations: LocationMatcher) -> bool {
    let mut paths = templates
        .iter()
        .filter_map(|template| template_context.render_text(template).ok())
        .filter(|path| !path.is_empty());
    paths.any(|path| {
        locations.environment.is_existing_path(&paths::make_absolute(
            &path,
            get_base_directory(locations),
            &locations.event.home,
        ))
    })
}

/// Returns true if the `unless.shell` of `rule` is an allowlist. In a rule that selects commands or paths with `when`,
/// `unless.shell` only exempts commands from the selection.
fn is_allowlist(rule: &Rule) -> bool {
    rule.iter_shell_patterns(true).next().is_some()
        && !rule.has_when_condition(|condition| matches!(condition, Condition::Shell(_) | Condition::Accesses(..)))
}

/// Returns true if any of `patterns` matches a value. `texts` has the texts of the value. `is_present` returns the
/// result that a `ValuePattern::Present` is compared with.
fn matches_any_pattern(patterns: &[ValuePattern], texts: &[String], is_present: impl Fn() -> bool) -> bool {
    patterns.iter().any(|pattern| match pattern {
        ValuePattern::Present(expected) => is_present() == *expected,
        ValuePattern::Glob(glob) => texts.iter().any(|text| glob.matches_text(text)),
        ValuePattern::Comparison(comparison) => {
            texts.iter().any(|text| text.parse().is_ok_and(|number| comparison.matches_value(number)))
        }
    })
}
