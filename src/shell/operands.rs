//! Derives the file accesses of one command from its parsed arguments, and finds arguments that `allow` cannot cover.
//! Such an argument makes the command unanalyzable, which means that no `allow` rule may approve it.

use super::arguments::{Operands, OptionStatus, ParsedOption};
use super::command::{AccessKind, Certainty, FileAccess};
use super::expansion::PROCESS_SUBSTITUTION_PATH;
use super::find;
use super::inline_scripts::is_side_effect_free;
use super::parsed_command::ParsedCommand;
use super::path_resolver::{PathResolver, reduce_certainty};
use super::program_spec::{OperandKind, OptionKind, ScriptLanguage};
use super::value::Value;
use crate::base::paths;

/// With one of these options, `git checkout` rejects paths.
const GIT_BRANCH_OPTIONS: &[&str] = &["-b", "-B", "-t", "--track", "--orphan", "--detach"];

/// With one of these options, an interpreter runs no script from stdin.
const SCRIPTLESS_OPTIONS: &[&str] = &["-V", "--version", "--help", "--test"];

/// Accumulates the accesses of one command.
pub struct AccessCollector<'a, 'environment> {
    pub resolver: PathResolver<'a, 'environment>,
    pub accesses: Vec<FileAccess>,
    pub unanalyzable_reason: Option<String>,
}

fn is_standard_stream(kind: AccessKind, path: &str) -> bool {
    matches!(path, "/dev/null" | "/dev/stdout" | "/dev/stderr" | PROCESS_SUBSTITUTION_PATH)
        || (path == "/dev/stdin" && !kind.is_modifying())
}

impl AccessCollector<'_, '_> {
    pub fn mark_unanalyzable(&mut self, reason: impl Into<String>) {
        self.unanalyzable_reason.get_or_insert_with(|| reason.into());
    }

    /// Records an access to each path that `value` may name, and returns the matches if `value` is a wildcard.
    pub fn add_access(&mut self, kind: AccessKind, value: &Value, certainty: Certainty) -> Vec<String> {
        if kind != AccessKind::Delete && value.as_literal().is_some_and(|path| is_standard_stream(kind, path)) {
            return Vec::new();
        }
        let mut resolution = self.resolver.resolve_value(value);
        if let Some(reason) = resolution.unanalyzable_reason.filter(|_| certainty != Certainty::Guessed) {
            self.mark_unanalyzable(reason);
        }
        reduce_certainty(&mut resolution.paths, certainty);
        self.accesses.extend(resolution.paths.into_iter().map(|target| FileAccess { kind, target }));
        resolution.wildcard_matches
    }

    fn add_guessed_access(&mut self, kind: AccessKind, value: &Value) {
        self.add_access(kind, value, Certainty::Guessed);
    }

    pub fn add_command_accesses(&mut self, command: ParsedCommand) {
        let ParsedCommand { arguments, parsed } = command;
        let outer_argument_count = parsed.inner_index.unwrap_or(arguments.len());
        if parsed.operands.kind != OperandKind::AnyText
            && let Some(unknown) = arguments[..outer_argument_count].iter().find(|argument| argument.value.is_unknown())
        {
            self.mark_unanalyzable(format!("the value of `{}` is unknown", unknown.get_written_text()));
        }
        if let Some(index) = parsed.ambiguous_option_index {
            let option = arguments[index].get_text();
            self.mark_unanalyzable(format!(
                "`{option}` follows an operand, where some implementations take it for a file"
            ));
        }
        let has_script = parsed.has_script_option() || !parsed.operands.indices.is_empty();
        if parsed.operands.spec.is_interpreter()
            && !has_script
            && !parsed.has_option(SCRIPTLESS_OPTIONS)
            && parsed.subcommands.is_empty()
        {
            self.mark_unanalyzable("it reads its script from stdin");
        }
        for option in &parsed.options {
            self.add_option_accesses(command, option);
        }
        // An interpreter's allowlisted script option names a module, as `python -m` does.
        let is_inline_code = |option: &ParsedOption| {
            matches!(option.kind, OptionKind::Script) && option.status != OptionStatus::Allowlisted
        };
        if parsed.operands.spec.is_interpreter() && parsed.options.iter().any(is_inline_code) {
            self.mark_unanalyzable("it runs inline code");
        }
        for subcommand in &parsed.subcommands {
            self.mark_unanalyzable_if_wildcard(&arguments[subcommand.index].value);
        }
        for operands in std::iter::once(&parsed.operands).chain(&parsed.forwarded_operands) {
            let values = command.list_operand_values(operands);
            let texts: Vec<&str> = values.iter().map(|value| value.get_text()).collect();
            if !(operands.spec.are_operands_safe)(&texts) {
                self.mark_unanalyzable("its operands could make it write a file, run a program or print a secret");
            }
            OperandVisitor { collector: self, command, operands }.visit_operands(&values);
        }
    }

    fn add_option_accesses(&mut self, command: ParsedCommand, option: &ParsedOption) {
        let value = command.get_option_value(option);
        let option_argument_value = &command.arguments[option.index].value;
        let value_arguments = option.value.iter().flat_map(|value| &command.arguments[value.indices.clone()]);
        for argument_value in value_arguments.map(|argument| &argument.value).chain([option_argument_value]) {
            // bash passes `--include=*.rs` unchanged unless a file has such a name.
            if let Value::Wildcard { text, .. } = argument_value
                && !self.add_access(AccessKind::List, argument_value, Certainty::Known).is_empty()
            {
                self.mark_unanalyzable(format!("the wildcard `{text}` may become several arguments"));
            }
        }
        let Some(value) = value else { return };
        let takes_path = matches!(
            option.kind,
            OptionKind::MetadataPath | OptionKind::InputFile | OptionKind::OutputFile | OptionKind::WorkingDirectory
        );
        // tsc treats `\` as a path separator, and npm expands `${NAME}`.
        if takes_path && (value.get_text().contains('\\') || value.get_text().contains("${")) {
            self.mark_unanalyzable(format!("the program may resolve `{}` to another path", value.get_text()));
        }
        let is_stdin = value.as_literal() == Some("-");
        match option.kind {
            OptionKind::MetadataPath => _ = self.add_access(AccessKind::List, &value, Certainty::Known),
            OptionKind::InputFile | OptionKind::ScriptFile if !is_stdin => {
                self.add_access(AccessKind::Read, &value, Certainty::Known);
            }
            OptionKind::OutputFile => _ = self.add_access(AccessKind::Write, &value, Certainty::Known),
            OptionKind::EmbeddedInputFile => {
                let text = value.get_text();
                for offset in [text.find(['@', '<']), text.rfind([':', '='])].into_iter().flatten() {
                    // curl's `-F` takes attributes after a `;`.
                    let path = value.strip_prefix_bytes(offset + 1).map_text(&|path| path.split(';').take(1).collect());
                    self.add_access(AccessKind::Read, &path, Certainty::Possible);
                }
            }
            OptionKind::InPlace => self.mark_unanalyzable("it also writes a backup file"),
            _ => {}
        }
    }

    /// Marks the command as unanalyzable if `value`, which is not a path, is a wildcard. A wildcard with several
    /// matches shifts the later arguments.
    fn mark_unanalyzable_if_wildcard(&mut self, value: &Value) {
        if let Value::Wildcard { text, .. } = value {
            self.mark_unanalyzable(format!("the wildcard `{text}` may become several arguments"));
        }
    }
}

/// Adds the accesses of one list of operands.
struct OperandVisitor<'v, 'a, 'environment> {
    collector: &'v mut AccessCollector<'a, 'environment>,
    command: ParsedCommand<'v>,
    operands: &'v Operands,
}

impl OperandVisitor<'_, '_, '_> {
    fn visit_operands(&mut self, values: &[&Value]) {
        let (first, others) = values.split_at(values.len().min(1));
        match self.operands.kind {
            OperandKind::AnyText => {
                let wildcards = values.iter().copied().filter(|value| matches!(value, Value::Wildcard { .. }));
                self.add_paths(AccessKind::List, &wildcards.collect::<Vec<_>>());
            }
            OperandKind::Text | OperandKind::ActionNames => self.mark_unanalyzable_if_any_wildcard(values),
            OperandKind::Lists => self.add_paths(AccessKind::List, values),
            OperandKind::Reads => self.add_paths(AccessKind::Read, values),
            OperandKind::ReadsThroughSymlinks => self.add_files_that_may_be_directories(values),
            OperandKind::ReadsRevisions => self.add_revisions(values),
            OperandKind::MayRead => self.add_possible_reads(values),
            OperandKind::Writes => self.add_paths(AccessKind::Write, values),
            OperandKind::Deletes => self.add_paths(AccessKind::Delete, values),
            OperandKind::ScriptThenReads(language) => self.add_script_and_files(language, values),
            OperandKind::TextThenWrites => {
                self.mark_unanalyzable_if_any_wildcard(first);
                // `chmod -x FILE` and `chmod --reference=A FILE` have no mode operand.
                let has_only_paths = others.is_empty() || self.command.parsed.has_option(&["--reference"]);
                self.add_paths(AccessKind::Write, if has_only_paths { values } else { others });
            }
            OperandKind::ReadsThenWrites => {
                self.mark_unanalyzable_if_any_wildcard(first);
                self.add_paths(AccessKind::Read, first);
                self.add_paths(AccessKind::Write, others);
            }
            OperandKind::Copies | OperandKind::Moves => self.add_copy_or_move(values),
            OperandKind::GitRestore | OperandKind::GitCheckout => self.add_git_restore(values),
            OperandKind::FindRoots => self.add_find_roots(),
            OperandKind::DdAssignments => {
                self.mark_unanalyzable_if_any_wildcard(values);
                for (prefix, kind) in [("if=", AccessKind::Read), ("of=", AccessKind::Write)] {
                    for value in values.iter().filter(|value| value.get_text().starts_with(prefix)) {
                        self.collector.add_access(kind, &value.strip_prefix_bytes(prefix.len()), Certainty::Known);
                    }
                }
            }
            // The operands before a wrapper's inner command are not paths, but for example a duration or a host name.
            OperandKind::Unmodelled if self.operands.spec.wrapper.is_some() => {
                self.mark_unanalyzable_if_any_wildcard(values)
            }
            OperandKind::Unmodelled => {
                self.collector.mark_unanalyzable("its effects are not modelled");
                self.add_possible_reads(values);
            }
        }
    }

    fn mark_unanalyzable_if_any_wildcard(&mut self, values: &[&Value]) {
        for value in values {
            self.collector.mark_unanalyzable_if_wildcard(value);
        }
    }

    /// Records an access to each of `values`. Marks the command as unanalyzable if a wildcard has a match that is not a
    /// safe operand, or has no match and `kind` is not `List`.
    fn add_paths(&mut self, kind: AccessKind, values: &[&Value]) {
        for value in values.iter().filter(|value| kind != AccessKind::Read || value.as_literal() != Some("-")) {
            let matches = self.collector.add_access(kind, value, Certainty::Known);
            let Value::Wildcard { text, .. } = value else { continue };
            let is_safe =
                |path: &String| !path.starts_with(['-', '+']) && (self.operands.spec.are_operands_safe)(&[path]);
            if !matches.iter().all(is_safe) {
                self.collector.mark_unanalyzable(format!("a match of `{text}` would not be taken for a file"));
            } else if matches.is_empty() && kind != AccessKind::List {
                self.collector.mark_unanalyzable(format!("the wildcard `{text}` matches no file"));
            }
        }
    }

    /// Records a read of each of `values`, and marks the command as unanalyzable if it accesses a directory, because
    /// the program follows the symlinks in that directory.
    fn add_files_that_may_be_directories(&mut self, values: &[&Value]) {
        self.add_paths(AccessKind::Read, values);
        let environment = self.collector.resolver.environment;
        if self.collector.accesses.iter().any(|access| environment.can_enter_directory(&access.target.path)) {
            self.collector.mark_unanalyzable("it follows the symlinks in a directory");
        }
    }

    /// Records a read of each of `values` that may be a path, for a program whose use of its operands is unknown.
    fn add_possible_reads(&mut self, values: &[&Value]) {
        // Text with spaces is skipped unless it has the form of a path, because it is more likely a message.
        let is_sentence =
            |text: &str| text.contains(' ') && !text.starts_with(['/', '.', '$']) && !text.contains("/..");
        let paths: Vec<&Value> = values.iter().copied().filter(|value| !is_sentence(value.get_text())).collect();
        if self.command.parsed.subcommands.is_empty() && self.operands.kind == OperandKind::MayRead {
            return self.add_paths(AccessKind::Read, &paths);
        }
        // The operands of a subcommand are mostly names, as in `gh api /user`, so `allow` does not check them.
        self.mark_unanalyzable_if_any_wildcard(values);
        for path in paths {
            self.collector.add_guessed_access(AccessKind::Read, path);
        }
    }

    /// Adds a read for each git revision or pathspec in `values`. Git matches a pathspec against files itself, so a
    /// quoted wildcard is active too.
    fn add_revisions(&mut self, values: &[&Value]) {
        for &value in values {
            let text = value.get_text();
            if [":!", ":^", ":(exclude"].iter().any(|exclusion_prefix| text.starts_with(exclusion_prefix)) {
                self.collector.mark_unanalyzable_if_wildcard(value);
                continue;
            }
            self.add_paths(AccessKind::Read, &[value]);
            let path_offset = text.rfind([':', ')']).map_or(0, |offset| offset + 1);
            let path = Value::from_glob(text[path_offset..].trim_start_matches('/').into());
            if path_offset > 0 || (value.as_literal().is_some() && path.as_literal().is_none()) {
                self.collector.add_guessed_access(AccessKind::Read, &path);
            }
        }
    }

    /// Checks the scripts of a program such as `sed` or `grep` for side effects, and adds the accesses to its files.
    fn add_script_and_files(&mut self, language: ScriptLanguage, values: &[&Value]) {
        let parsed = self.command.parsed;
        let is_in_place = parsed.options.iter().any(|option| matches!(option.kind, OptionKind::InPlace));
        let first_text = values.first().and_then(|value| value.as_literal());
        // BSD's `sed -i ''` takes the backup suffix from the next argument, and `yq eval X` means `yq X`.
        let is_yq = self.operands.spec.names.contains(&"yq");
        let is_yq_subcommand = is_yq && first_text.is_some_and(|text| ["e", "eval", "ea", "eval-all"].contains(&text));
        let values = &values[usize::from(is_yq_subcommand || (is_in_place && first_text == Some("")))..];
        // The first operand of an interpreter is a script file, except after a subcommand, as in `deno eval CODE`.
        let takes_script_file = language == ScriptLanguage::Code && parsed.subcommands.is_empty();
        let is_first_operand_a_file = parsed.has_script_option() || takes_script_file;
        let (script_operand, files) = values.split_at(usize::from(!is_first_operand_a_file).min(values.len()));

        let mut scripts: Vec<Value> = script_operand.iter().map(|&value| value.clone()).collect();
        for option in &parsed.options {
            match option.kind {
                OptionKind::Script => scripts.extend(self.command.get_option_value(option)),
                OptionKind::ScriptFile if language != ScriptLanguage::Pattern => {
                    self.collector.mark_unanalyzable("its script is in a file");
                }
                _ => {}
            }
        }
        if !scripts.iter().all(|script| is_side_effect_free(language, script.get_text())) {
            self.collector.mark_unanalyzable("its script could write a file, run a program or print a secret");
        }
        // If the first operand of yq names a file, yq prints that file.
        for &script in script_operand.iter().filter(|_| is_yq) {
            let paths = self.collector.resolver.resolve_value(script).paths;
            if paths.iter().any(|resolved| self.collector.resolver.environment.is_existing_path(&resolved.path)) {
                self.collector.add_access(AccessKind::Read, script, Certainty::Possible);
            }
        }
        for &script in script_operand.iter().filter(|script| matches!(script, Value::Wildcard { .. })) {
            // The first match becomes the script, and the others become files.
            self.collector.mark_unanalyzable_if_wildcard(script);
            if self.collector.resolver.resolve_value(script).wildcard_matches.len() > 1 {
                self.collector.add_guessed_access(AccessKind::Read, script);
            }
        }
        if parsed.program_spec.uses_git_repository {
            self.add_revisions(files);
        } else {
            self.add_paths(AccessKind::Read, files);
        }
        if is_in_place {
            self.add_paths(AccessKind::Write, files);
        }
        for file in find::list_name_filter_globs(self.command, files) {
            self.collector.add_guessed_access(AccessKind::Read, &file);
        }
    }

    /// Adds the accesses of a copy or a move. Whether the target is a directory may change while the script runs, so a
    /// write to `TARGET/NAME` is also recorded for the file name of each source.
    fn add_copy_or_move(&mut self, values: &[&Value]) {
        let target_option =
            self.command.parsed.options.iter().find(|option| matches!(option.kind, OptionKind::OutputFile));
        let (target, sources) = match (target_option.and_then(|option| self.command.get_option_value(option)), values) {
            (Some(target), sources) => (target, sources),
            // `ln PATH` creates a link in the working directory.
            (None, [_]) => (Value::Literal(".".into()), values),
            (None, [sources @ .., target]) => {
                self.collector.mark_unanalyzable_if_wildcard(target);
                self.collector.add_access(AccessKind::Write, target, Certainty::Known);
                ((*target).clone(), sources)
            }
            (None, []) => return,
        };
        self.add_paths(AccessKind::Read, sources);
        if self.operands.kind == OperandKind::Moves {
            self.add_paths(AccessKind::Delete, sources);
        }
        for source in sources {
            let matches = self.collector.resolver.resolve_value(source).wildcard_matches;
            let names = if matches.is_empty() { vec![source.get_text().into()] } else { matches };
            for name in names.iter().map(|path| paths::get_file_name(path.trim_end_matches('/'))) {
                let certainty = if source.is_unknown() { Certainty::Guessed } else { Certainty::Known };
                let destination = target.map_text(&|directory| format!("{directory}/{name}"));
                self.collector.add_access(AccessKind::Write, &destination, certainty);
            }
        }
    }

    /// Adds the writes of `git restore` or `git checkout`.
    fn add_git_restore(&mut self, values: &[&Value]) {
        let parsed = self.command.parsed;
        let is_interactive = parsed.has_option(&["-p", "--patch"]) && !parsed.has_option(&["--no-patch"]);
        if parsed.has_option(&["--pathspec-from-file"]) || (is_interactive && values.is_empty()) {
            self.collector.mark_unanalyzable("the files that it restores are unknown");
            self.collector.add_access(
                AccessKind::Write,
                &Value::Literal(find::FOUND_PATH_PLACEHOLDER.into()),
                Certainty::Known,
            );
            return;
        }
        let mut paths = values;
        if self.operands.kind == OperandKind::GitCheckout {
            self.collector.mark_unanalyzable("it may change any file");
            let starts_with_path =
                parsed.separator_index.is_some_and(|index| self.operands.indices.first() > Some(&index));
            paths = match values {
                _ if parsed.has_option(GIT_BRANCH_OPTIONS) => &[],
                [_revision, paths @ ..] if !starts_with_path => paths,
                paths => paths,
            };
        }
        self.add_paths(AccessKind::Write, paths);
        for pathspec in
            paths.iter().filter_map(|path| path.as_literal()).filter(|path| path.contains(['*', '?', '[', ':']))
        {
            self.collector.mark_unanalyzable("the files that a pathspec selects are unknown");
            self.collector.add_guessed_access(AccessKind::Write, &Value::from_glob(pathspec.into()));
        }
    }

    /// Adds a `List` access to each directory that `find` searches, and the deletions of `-delete` or `-rm`.
    fn add_find_roots(&mut self) {
        let roots = find::list_roots(self.command);
        self.add_paths(AccessKind::List, &roots.iter().collect::<Vec<_>>());
        if !self.command.parsed.has_option(&["-delete", "-rm"]) {
            return;
        }
        if !find::has_filter(self.command.parsed) {
            return self.add_paths(AccessKind::Delete, &roots.iter().collect::<Vec<_>>());
        }
        self.collector.mark_unanalyzable("the files that it deletes are unknown");
        for path in find::list_found_paths(self.command) {
            self.collector.add_access(AccessKind::Delete, &path, Certainty::Known);
        }
    }
}
