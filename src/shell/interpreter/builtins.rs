//! Executes the builtins and the assignments that change the state of the shell.

use std::rc::Rc;

use super::Interpreter;
use super::functions::format_function_key;
use crate::base::paths;
use crate::shell::command::{AccessKind, Assignment, Certainty, CommandOrigin, ResolvedPath};
use crate::shell::expansion::build_unknown_value;
use crate::shell::limits::MAX_WORKING_DIRECTORY_COUNT;
use crate::shell::path_resolver::reduce_certainty;
use crate::shell::state::{ShellState, Variable, merge_lists};
use crate::shell::value::{Argument, GuessSource, Value};

/// The variables with lower-case names that bash or zsh interpret, apart from those that end in `path`.
const SPECIAL_VARIABLES: &str = "_ aliases argv auto_resume builtins commands dirstack fignore funcstack functions \
    galiases histchars history historywords jobdirs jobstates jobtexts keymaps langinfo mapfile match mbegin mend modules \
    nameddirs options parameters patchars pipestatus prompt psvar reswords saliases signals status termcap terminfo \
    userdirs usergroups watch widgets";

/// What is known about a directory at the time of a `cd`.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum DirectoryExistence {
    Exists,
    /// An earlier command of the script creates the directory, but that command may fail.
    CreatedByScript,
    Uncertain,
}

impl Interpreter<'_> {
    /// Executes the recorded command at `command_index` if it is a builtin that changes the state. Returns the state
    /// after failure, or `None` for any other command.
    pub(super) fn execute_builtin(&mut self, command_index: usize) -> Option<ShellState> {
        let arguments = &self.commands[command_index].arguments;
        match arguments[0].get_text() {
            "cd" | "chdir" | "pushd" | "popd" if self.context.origin != CommandOrigin::Remote => {
                return Some(self.change_directory(command_index));
            }
            "export" | "declare" | "typeset" | "local" | "readonly" | "read" | "mapfile" | "readarray" | "getopts"
            | "let" | "unset" => self.declare_variables(command_index),
            "set"
                if arguments
                    .get(1)
                    .is_some_and(|first| first.get_text() == "--" || !first.get_text().starts_with(['-', '+'])) =>
            {
                let parameters = arguments[1 + usize::from(arguments[1].get_text() == "--")..].to_vec();
                self.set_positional_parameters(&parameters);
            }
            "printf" if arguments.len() > 3 && arguments[1].get_text() == "-v" => {
                let name = arguments[2].get_text().to_owned();
                let operands = arguments[3..].iter().map(|argument| argument.value.clone());
                self.assign_variable(&name, vec![build_unknown_value(&format!("${name}"), operands)]);
            }
            "shift" => self.shift_positional_parameters(command_index),
            "break" | "continue" | "return" => self.add_jump_state(self.state.clone()),
            // With more arguments, `exit` fails and the shell continues.
            "exit" if arguments.len() <= 2 => self.state.is_reachable = false,
            _ => return None,
        }
        Some(self.state.clone())
    }

    /// Executes a builtin that sets, unsets or exports the variables that its operands name.
    fn declare_variables(&mut self, command_index: usize) {
        self.commands[command_index].mark_unanalyzable("it changes variables");
        let arguments = self.commands[command_index].arguments.clone();
        let builtin = arguments[0].get_text();
        let (options, operands): (Vec<&Argument>, _) =
            arguments[1..].iter().partition(|argument| argument.get_text().starts_with('-'));
        let is_export = builtin == "export" || options.iter().any(|option| option.get_text().contains('x'));
        for operand in operands {
            let name = operand.get_text().split(['=', '+', '[']).next().unwrap_or_default();
            match (builtin, operand.get_text().find('=')) {
                (_, Some(offset)) => self.assign_variable(name, vec![operand.value.strip_prefix_bytes(offset + 1)]),
                ("unset", _) => self.assign_variable(name, vec![Value::Literal(String::new())]),
                ("export" | "declare" | "typeset" | "readonly", _) => {}
                ("read" | "mapfile" | "readarray", _) => {
                    let value = build_unknown_value(&format!("${name}"), self.list_input_paths());
                    self.assign_variable(name, vec![value]);
                }
                _ => self.assign_variable(name, vec![Value::from_unknown(format!("${name}"))]),
            }
            if is_export && options.iter().any(|option| option.get_text().contains('f')) {
                self.export_variable(&format_function_key(name));
            } else if is_export {
                self.export_variable(name);
            }
        }
    }

    pub(super) fn export_variable(&mut self, name: &str) {
        // A variable that is exported before it is set stays exported.
        let build_inherited_variable = || Variable { may_be_inherited: true, ..Variable::default() };
        let variable =
            self.state.variables.get(name).map_or_else(build_inherited_variable, |variable| Variable::clone(variable));
        if self.budget.try_spend(variable.values.iter().map(Value::estimate_size).sum()) {
            self.state.insert_variable(name, Variable { is_exported: true, ..variable });
        }
    }

    /// After a `shift` by any count, `$1` may be any of the previous parameters, so it is assigned all of them.
    fn shift_positional_parameters(&mut self, command_index: usize) {
        self.commands[command_index].mark_unanalyzable("it changes variables");
        if let Some(values) = self.state.variables.get("@").map(|parameters| parameters.values.clone()) {
            self.assign_variable("1", values);
        }
    }

    pub(super) fn assign_variable(&mut self, name: &str, values: Vec<Value>) {
        // The assignment copies the table of variables, which other states share.
        let copied_bytes = self.state.variables.len() * size_of::<(Rc<str>, Rc<Variable>)>();
        if self.budget.try_spend(copied_bytes + values.iter().map(Value::estimate_size).sum::<usize>()) {
            let is_exported = self.state.variables.get(name).is_some_and(|variable| variable.is_exported)
                || self.environment.get_variable(name).is_some();
            self.state.insert_variable(name, Variable { values, may_be_inherited: false, is_exported });
        }
    }

    /// Records an unanalyzable operation, which `allow` cannot cover, if a persistent assignment of `value` to `name`
    /// could change what runs.
    pub(super) fn check_assignment(&mut self, name: &str, value: Option<&Value>) {
        // By convention, programs read variables in upper case. The exceptions are proxies and npm's configuration.
        let is_script_local = !name.contains(|character: char| character.is_ascii_uppercase())
            && !["path", "proxy"].iter().any(|suffix| name.ends_with(suffix))
            && !["npm_", "zle_", "zsh_", "dis_"].iter().any(|prefix| name.starts_with(prefix))
            && !SPECIAL_VARIABLES.split_ascii_whitespace().any(|special_name| special_name == name);
        let assignment = Assignment { name: name.into(), value: value.and_then(Value::as_literal).map(Into::into) };
        if !is_script_local && !assignment.is_harmless() {
            self.record_unanalyzable(format!("setting {name} could change what runs"));
        }
    }

    /// Executes the `cd`, `pushd` or `popd` at `command_index`, and returns the state after failure.
    fn change_directory(&mut self, command_index: usize) -> ShellState {
        let initial_state = self.state.clone();
        let (mut directories, mut is_exact) = self.list_cd_targets(command_index);
        let mut physical_directories = Vec::new();
        for directory in &mut directories {
            // The shell removes `..` from the text of the path. If that fails, or with `-P`, it resolves symlinks first.
            let logical_path = paths::normalize_path(&directory.path);
            if directory.path.split('/').any(|component| component == "..")
                && (!is_exact || !self.environment.can_enter_directory(&logical_path))
                && self.environment.can_enter_directory(&directory.path)
            {
                physical_directories.push(directory.clone());
            }
            directory.path = logical_path;
        }
        is_exact &= physical_directories.is_empty();
        reduce_certainty(&mut physical_directories, Certainty::Guessed);
        directories.append(&mut physical_directories);
        if !is_exact {
            self.commands[command_index].mark_unanalyzable("the directory that it enters is not known exactly");
        }
        let existence = directories.iter().map(|directory| self.determine_existence(directory)).max();
        self.previous_directories = merge_lists(&initial_state.directories, &self.previous_directories);
        self.previous_directories.truncate(MAX_WORKING_DIRECTORY_COUNT / 4);
        self.state.directories = self.limit_directories(directories);
        match existence.filter(|_| is_exact) {
            Some(DirectoryExistence::Exists) => initial_state.to_unreachable(),
            Some(DirectoryExistence::CreatedByScript) => {
                let mut directories = initial_state.directories.to_vec();
                reduce_certainty(&mut directories, Certainty::Unlikely);
                ShellState { directories: directories.into(), ..initial_state }
            }
            Some(DirectoryExistence::Uncertain) | None => initial_state,
        }
    }

    /// Returns the directories that the `cd`, `pushd` or `popd` at `command_index` may enter, and true if it can
    /// enter no other directory.
    fn list_cd_targets(&mut self, command_index: usize) -> (Vec<ResolvedPath>, bool) {
        let arguments = self.commands[command_index].arguments.clone();
        let is_option = |text: &str| text.len() > 1 && text.starts_with('-');
        let operands: Vec<&Value> = arguments[1..]
            .iter()
            .map(|argument| &argument.value)
            .filter(|value| !is_option(value.get_text()))
            .collect();
        let directories = self.state.directories.clone();
        let home = self.build_expander(&[], &mut None).expand_scalar("~");
        let targets: Vec<&Value> = match (arguments[0].get_text(), operands.first()) {
            ("popd", _) | ("pushd", None) => Vec::new(),
            (_, None) => home.iter().collect(),
            (_, Some(operand)) if operand.get_text() == "-" || operand.get_text().starts_with('+') => Vec::new(),
            (_, Some(operand)) => vec![operand],
        };
        let mut target_directories = Vec::new();
        for target in &targets {
            target_directories.extend(self.resolve_directories(&directories, target));
        }
        let search_paths = self.state.variables.get("CDPATH").cloned().unwrap_or_default();
        for base in search_paths.values.iter().filter_map(Value::as_literal).flat_map(|list| list.split(':')) {
            for target in targets.iter().filter(|_| !base.is_empty()) {
                let mut cdpath_directories =
                    self.resolve_directories(&directories, &target.map_text(&|text| format!("{base}/{text}")));
                reduce_certainty(&mut cdpath_directories, Certainty::Guessed);
                target_directories.append(&mut cdpath_directories);
            }
        }
        if targets.is_empty() {
            target_directories = self.previous_directories.clone();
            target_directories.extend(self.resolve_directories(&directories, &Value::Literal("$OLDPWD".into())));
            reduce_certainty(&mut target_directories, Certainty::Guessed);
        }
        // zsh's `cd A B` replaces a part of the path, and CDPATH makes a relative path start elsewhere.
        let uses_search_path = self.environment.get_variable("CDPATH").is_some_and(|path| !path.is_empty())
            && targets.iter().any(|target| !target.get_text().starts_with(['/', '.']));
        let is_exact = operands.len() <= 1
            && arguments.len() == 1 + operands.len()
            && !uses_search_path
            && matches!(targets[..], [Value::Literal(path)] if !has_parent_after_name(path));
        (target_directories, is_exact)
    }

    /// Returns the directories that `target` may name, starting at `directories`. The result is never empty.
    pub(super) fn resolve_directories(&mut self, directories: &[ResolvedPath], target: &Value) -> Vec<ResolvedPath> {
        let resolution = self.build_resolver(directories).resolve_value(target);
        let mut target_directories = resolution.paths;
        if matches!(target, Value::Wildcard { .. }) {
            reduce_certainty(&mut target_directories, Certainty::Guessed);
        }
        if let Value::Unknown { guesses, .. } = target {
            // With an unset variable, `cd "$DIR"` keeps the working directory and `cd $DIR` enters the home directory.
            for guess in guesses.iter().filter(|guess| guess.value.get_text().is_empty()) {
                match guess.source {
                    GuessSource::DroppedWord => target_directories.push(ResolvedPath::from_known(self.home.into())),
                    _ => target_directories.extend_from_slice(directories),
                }
            }
            reduce_certainty(&mut target_directories, Certainty::Guessed);
        }
        if target_directories.is_empty() {
            target_directories = directories.to_vec();
            if target.as_literal() != Some("") {
                reduce_certainty(&mut target_directories, Certainty::Guessed);
            }
        }
        target_directories
    }

    /// Removes duplicates from `directories`, and exhausts the budget if too many remain.
    pub(super) fn limit_directories(&mut self, directories: Vec<ResolvedPath>) -> Rc<[ResolvedPath]> {
        let mut distinct_directories: Vec<ResolvedPath> = Vec::new();
        for directory in directories {
            if distinct_directories.len() == MAX_WORKING_DIRECTORY_COUNT {
                self.budget.mark_exhausted();
                break;
            }
            let is_duplicate =
                |other: &ResolvedPath| other.path == directory.path && other.certainty <= directory.certainty;
            if !distinct_directories.iter().any(is_duplicate) {
                distinct_directories.push(directory);
            }
        }
        distinct_directories.into()
    }

    /// Determines whether `directory` exists from the latest recorded command that creates or deletes it, or from the
    /// file system if there is no such command.
    fn determine_existence(&mut self, directory: &ResolvedPath) -> DirectoryExistence {
        if directory.certainty == Certainty::Guessed {
            return DirectoryExistence::Uncertain;
        }
        let exists_now = self.environment.can_enter_directory(&directory.path);
        for command in self.commands.iter().rev() {
            for access in command.accesses.iter().rev().filter(|access| access.kind.is_modifying()) {
                if !self.budget.try_spend(0) {
                    return DirectoryExistence::Uncertain;
                }
                let path = paths::normalize_path(&access.target.path);
                if access.kind == AccessKind::Delete && paths::strip_directory_prefix(&directory.path, &path).is_some()
                {
                    return DirectoryExistence::Uncertain;
                }
                let is_created = path == directory.path
                    || (command.get_program_name() == "mkdir"
                        && paths::strip_directory_prefix(&path, &directory.path).is_some());
                if is_created && access.kind == AccessKind::Write && access.target.certainty == Certainty::Known {
                    return DirectoryExistence::CreatedByScript;
                }
            }
        }
        if exists_now { DirectoryExistence::Exists } else { DirectoryExistence::Uncertain }
    }
}

/// Returns true if `path` has the form `NAME/..`. `cd` then depends on NAME, which the normalized path does not contain.
fn has_parent_after_name(path: &str) -> bool {
    path.split('/').skip_while(|component| matches!(*component, "" | "." | "..")).any(|component| component == "..")
}
