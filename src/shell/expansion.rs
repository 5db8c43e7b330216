//! Expands the words of a command: braces, `~`, variables and field splitting. The `wildcards` module matches the
//! results against files.

use super::braces::{delimit_variable_names, expand_braces, has_nonportable_braces};
use super::command::{Certainty, ResolvedPath};
use super::environment::ShellEnvironment;
use super::limits::{Budget, MAX_VALUE_BYTES};
use super::quoting::remove_quotes;
use super::state::ShellState;
use super::value::{Argument, Guess, GuessSource, Value};
use super::word_segments::{Segment, SegmentKind, WordContext, is_name_character, split_into_segments};
use crate::base::glob::{GlobMode, matches_glob};
use crate::base::paths;

/// The argument that a program receives for a process substitution. The shell may choose another number.
pub const PROCESS_SUBSTITUTION_PATH: &str = "/dev/fd/63";

const NONPORTABLE_BRACES_REASON: &str = "bash and zsh may expand its braces differently";
/// Inherited variables that hold no secret, so that `allow` covers printing them. `HOME` and `PWD` have known values.
const PUBLIC_VARIABLES: &[&str] = &["LOGNAME", "SHELL", "TMPDIR", "USER"];
/// Parameters whose value is a number, which is neither split nor a wildcard.
const NUMERIC_PARAMETERS: &[&str] = &["?", "$", "#", "!"];
/// Default values inside default values, as in `${a:-${b:-c}}`, are expanded to this depth.
const MAX_DEFAULT_VALUE_DEPTH: usize = 4;
/// A pattern in `${NAME%PATTERN}` or a related form is applied only if the pattern and the value are each at most this
/// long.
const MAX_PATTERN_OPERAND_BYTES: usize = 256;

pub struct Expander<'a> {
    pub state: &'a ShellState,
    /// The path of the user's home directory.
    pub home: &'a str,
    /// The directories that a `cd` has left, which are the possible values of `OLDPWD`.
    pub previous_directories: &'a [ResolvedPath],
    pub environment: &'a dyn ShellEnvironment,
    pub budget: &'a mut Budget,
    /// The paths that the command substitutions of the word may print.
    pub substitution_outputs: &'a [Value],
    /// Receives the first reason why no `allow` rule may approve a command that contains the expansion.
    pub unanalyzable_reason: &'a mut Option<String>,
}

/// One possible value of one segment of a word.
#[derive(Clone)]
struct SegmentValue {
    value: Value,
    mode: ExpansionMode,
}

/// What the shell does with the text of a [`SegmentValue`].
#[derive(Clone, Copy, PartialEq)]
enum ExpansionMode {
    Verbatim,
    /// Its wildcards are active, as in unquoted literal text.
    Globbed,
    /// Its wildcards are active and it is split at white space, as for an unquoted expansion in bash.
    SplitAndGlobbed,
}

impl Expander<'_> {
    /// Returns the possible results of expanding `word`. Each is a list, because a word may become several arguments.
    pub fn expand_word(&mut self, word: &str) -> Vec<Vec<Argument>> {
        if !word.bytes().any(|byte| b"\"'\\$`<>{}~=*?[".contains(&byte)) {
            return vec![vec![Argument::from_value(Value::Literal(word.into()))]];
        }
        if !word.contains(['{', '}']) {
            return self.expand_braceless_word(word);
        }
        let zsh_word = delimit_variable_names(word);
        if zsh_word != word || has_nonportable_braces(word) {
            self.mark_unanalyzable(|| NONPORTABLE_BRACES_REASON.into());
        }
        let mut alternatives = self.expand_word_with_braces(word);
        if zsh_word != word {
            alternatives.extend(self.expand_word_with_braces(&zsh_word));
        }
        alternatives
    }

    fn expand_word_with_braces(&mut self, word: &str) -> Vec<Vec<Argument>> {
        let words = expand_braces(word, self.budget);
        let alternatives: Vec<_> = words.iter().map(|word| self.expand_braceless_word(word)).collect();
        let estimate_size = |argument: &Argument| argument.value.estimate_size();
        if words.len() == 1 || !alternatives.iter().flatten().any(Vec::is_empty) {
            return combine_alternatives(alternatives, self.budget, estimate_size);
        }
        // bash drops an alternative that expands to an empty word, and zsh keeps it.
        self.mark_unanalyzable(|| NONPORTABLE_BRACES_REASON.into());
        let mut zsh_alternatives = alternatives.clone();
        for arguments in zsh_alternatives.iter_mut().flatten().filter(|arguments| arguments.is_empty()) {
            arguments.push(Argument::from_value(Value::Literal(String::new())));
        }
        let lists = [alternatives, zsh_alternatives].into_iter();
        lists.flat_map(|alternatives| combine_alternatives(alternatives, self.budget, estimate_size)).collect()
    }

    /// Returns the possible values of `word` where it is neither split nor matched against files.
    pub fn expand_scalar(&mut self, word: &str) -> Vec<Value> {
        let combinations = self.expand_segments(word, WordContext::Scalar, 0);
        let join_segment_values = |segment_values: Vec<SegmentValue>| {
            let mut fields = assemble_fields(&segment_values, self.budget);
            fields.pop().unwrap_or(Value::Literal(String::new()))
        };
        combinations.into_iter().map(join_segment_values).collect()
    }

    /// Records a reason if `allow` must not cover an expansion in the `content` of a heredoc.
    pub fn check_heredoc(&mut self, content: &str) {
        for segment in split_into_segments(content, WordContext::Heredoc) {
            if self.unanalyzable_reason.is_some() {
                break;
            }
            self.expand_segment(&segment, true, 0);
        }
    }

    fn expand_braceless_word(&mut self, word: &str) -> Vec<Vec<Argument>> {
        let written_text = remove_quotes(word);
        let mut alternatives = Vec::new();
        for segment_values in self.expand_segments(word, WordContext::Argument, 0) {
            let mut arguments: Vec<Argument> =
                assemble_fields(&segment_values, self.budget).into_iter().map(Argument::from_value).collect();
            if let [argument] = &mut arguments[..]
                && argument.get_text() != written_text
            {
                argument.written_text = Some(written_text.clone());
            }
            alternatives.push(arguments);
        }
        alternatives
    }

    /// Returns each combination of the possible values of the segments of `word`.
    fn expand_segments(&mut self, word: &str, context: WordContext, depth: usize) -> Vec<Vec<SegmentValue>> {
        let (prefix, remainder) = split_prefix(word);
        let mut alternatives = Vec::new();
        if !prefix.is_empty() {
            let values = self.expand_prefix(prefix);
            alternatives.push(
                values.into_iter().map(|value| vec![SegmentValue { value, mode: ExpansionMode::Verbatim }]).collect(),
            );
        }
        let mut may_be_empty = prefix.is_empty();
        for segment in split_into_segments(remainder, context) {
            if self.budget.is_exhausted() {
                return Vec::new();
            }
            let is_verbatim = segment.is_quoted || context != WordContext::Argument;
            // zsh expands a `~` or a `=` that follows only empty text, as in `$empty~`.
            let is_unquoted_literal = matches!(segment.kind, SegmentKind::Literal) && !segment.is_quoted;
            if may_be_empty && !alternatives.is_empty() && is_unquoted_literal && segment.text.starts_with(['~', '=']) {
                self.mark_unanalyzable(|| format!("only zsh expands `{}` after empty text", segment.text));
            }
            let segment_alternatives = self.expand_segment(&segment, is_verbatim, depth);
            may_be_empty &=
                segment_alternatives.iter().flatten().any(|segment_value| segment_value.value.get_text().is_empty());
            alternatives.push(segment_alternatives);
        }
        combine_alternatives(alternatives, self.budget, |segment_value| segment_value.value.estimate_size())
    }

    /// Returns the possible values of a `prefix` from [`split_prefix`].
    fn expand_prefix(&mut self, prefix: &str) -> Vec<Value> {
        let guess = match prefix {
            "~" => return self.list_variable_values("HOME", prefix),
            "~+" => return self.list_variable_values("PWD", prefix),
            "=" => None,
            _ => Some(format!("{}/{}", paths::get_parent_directory(self.home), &prefix[1..])),
        };
        self.mark_unanalyzable(|| format!("the value of `{prefix}` is unknown"));
        let to_guess = |path| Guess { value: Value::Literal(path), source: GuessSource::Script };
        vec![Value::Unknown { text: prefix.into(), guesses: guess.map(to_guess).into_iter().collect() }]
    }

    fn expand_segment(&mut self, segment: &Segment, is_verbatim: bool, depth: usize) -> Vec<Vec<SegmentValue>> {
        let source = segment.text;
        let values = match segment.kind {
            SegmentKind::Literal => {
                let mode = if is_verbatim { ExpansionMode::Verbatim } else { ExpansionMode::Globbed };
                return vec![vec![SegmentValue { value: Value::Literal(source.into()), mode }]];
            }
            SegmentKind::Parameter(name) if NUMERIC_PARAMETERS.contains(&name) => {
                return vec![vec![SegmentValue { value: Value::from_unknown(source), mode: ExpansionMode::Verbatim }]];
            }
            SegmentKind::Parameter(name) => self.list_variable_values(name, source),
            SegmentKind::ModifiedParameter(name, modifier) => self.list_modified_values(name, modifier, source, depth),
            SegmentKind::CommandSubstitution => {
                let to_guess = |value: &Value| Guess { value: value.clone(), source: GuessSource::Script };
                let guesses = self.substitution_outputs.iter().map(to_guess).collect();
                vec![Value::Unknown { text: source.into(), guesses }]
            }
            SegmentKind::ProcessSubstitution => vec![Value::Literal(PROCESS_SUBSTITUTION_PATH.into())],
            SegmentKind::Unsupported => {
                self.mark_unanalyzable(|| "it has an expansion that is not analyzed".into());
                vec![build_unknown_value(source, self.list_mentioned_values(source))]
            }
        };
        // Even inside quotes, `$@` and `${NAME[@]}` expand to one field for each element.
        let is_list = matches!(segment.kind, SegmentKind::Parameter("@") | SegmentKind::ModifiedParameter(_, "[@]"));
        let mut alternatives = Vec::new();
        for value in values {
            self.budget.try_spend(value.estimate_size());
            let is_shell_dependent = value.as_literal().is_none_or(|text| text.contains(is_separator_or_wildcard));
            if (is_list || !is_verbatim) && is_shell_dependent {
                self.mark_unanalyzable(|| format!("the unquoted `{source}` may become several arguments"));
                alternatives.push(vec![SegmentValue { value: value.clone(), mode: ExpansionMode::SplitAndGlobbed }]);
                if value.is_unknown() {
                    continue;
                }
            }
            // zsh neither splits nor globs a variable. Both shells drop an unquoted word that is empty.
            let is_dropped = !is_verbatim && value.get_text().is_empty();
            alternatives.push(vec![SegmentValue {
                value,
                mode: if is_dropped { ExpansionMode::Globbed } else { ExpansionMode::Verbatim },
            }]);
        }
        alternatives
    }

    /// Returns the values that the script has assigned to the variables whose names occur in `source`. zsh's `$=a` and
    /// `${(f)a}` may expand to one of those values.
    fn list_mentioned_values(&mut self, source: &str) -> Vec<Value> {
        let names = source.split(|character| !is_name_character(character)).filter(|_| !source.starts_with("$("));
        let values = names.filter_map(|name| self.state.variables.get(name)).flat_map(|variable| &variable.values);
        let values = values.take_while(|value| self.budget.try_spend(value.estimate_size()));
        values
            .map(|value| value.as_literal().map_or_else(|| value.clone(), |text| Value::from_glob(text.into())))
            .collect()
    }

    /// Returns the possible values of the variable `name`. `source` is the text of the expansion.
    fn list_variable_values(&mut self, name: &str, source: &str) -> Vec<Value> {
        let variable = self.state.variables.get(if name == "*" { "@" } else { name });
        let mut values = variable.map_or_else(Vec::new, |variable| variable.values.clone());
        if variable.is_none_or(|variable| variable.may_be_inherited) {
            values.extend(self.list_inherited_values(name, source));
        }
        for value in &mut values {
            if value.estimate_size() > MAX_VALUE_BYTES {
                *value = Value::from_unknown(source);
            }
        }
        values
    }

    /// Returns the values that the variable `name` may have if the script has not set it. `source` is the text of the
    /// expansion.
    fn list_inherited_values(&mut self, name: &str, source: &str) -> Vec<Value> {
        let build_unknown = |text: String, guess_source| Value::Unknown {
            text: source.into(),
            guesses: vec![Guess { value: Value::Literal(text), source: guess_source }],
        };
        match name {
            "HOME" => vec![Value::Literal(self.home.into())],
            "PWD" => {
                let to_value = |directory: &ResolvedPath| match directory.certainty {
                    Certainty::Guessed => build_unknown(directory.path.clone(), GuessSource::Environment),
                    Certainty::Unlikely => Value::from_unknown(source),
                    Certainty::Known | Certainty::Possible => Value::Literal(directory.path.clone()),
                };
                self.state.directories.iter().map(to_value).collect()
            }
            _ => {
                if !PUBLIC_VARIABLES.contains(&name) {
                    self.mark_unanalyzable(|| format!("it expands the inherited variable {name}"));
                }
                let inherited_value = match self.environment.get_variable(name) {
                    Some(text) if !text.is_empty() => build_unknown(text, GuessSource::Environment),
                    _ => build_unknown(String::new(), GuessSource::UnsetVariable),
                };
                let directories = self.previous_directories.iter().filter(|_| name == "OLDPWD");
                let previous_values =
                    directories.map(|directory| build_unknown(directory.path.clone(), GuessSource::Environment));
                std::iter::once(inherited_value).chain(previous_values).collect()
            }
        }
    }

    /// Returns the possible values of `${NAME…}`, where `modifier` is the text after `name`.
    fn list_modified_values(&mut self, name: &str, modifier: &str, source: &str, depth: usize) -> Vec<Value> {
        self.mark_unanalyzable(|| format!("the expansion `{source}` is not analyzed exactly"));
        let mut values = self.list_variable_values(name, source);
        let operation = modifier.strip_prefix(':').unwrap_or(modifier);
        let operator = operation.chars().next().filter(|operator| "-=?+".contains(*operator));
        let Some(operator) = operator.filter(|_| depth < MAX_DEFAULT_VALUE_DEPTH) else {
            // bash expands zsh's `$a:h` as `$a` followed by the text `:h`,
            // and a subscript selects one of the possible values.
            if modifier.is_empty() || modifier.starts_with('[') {
                values.push(Value::from_unknown(source));
                return values;
            }
            if name == "!" {
                // `${!a}` is an indirect expansion: the value of `a` is the name of the variable to expand.
                let names = self.list_mentioned_values(modifier);
                let targets = names.iter().flat_map(|name| self.list_mentioned_values(name.get_text()));
                return vec![build_unknown_value(source, targets)];
            }
            let texts = values.iter().filter_map(Value::as_literal);
            let texts = texts.take_while(|text| {
                self.budget.try_spend(text.len() + text.len().min(MAX_PATTERN_OPERAND_BYTES).pow(2))
            });
            let results = texts.map(|text| apply_pattern_modifier(text, modifier).unwrap_or_else(|| text.into()));
            return vec![build_unknown_value(source, results.map(Value::Literal))];
        };
        let is_certainly_set = values.iter().all(|value| value.as_literal().is_some_and(|text| !text.is_empty()));
        // The expansion of an unset variable is empty only if the default value is empty, as in `${a:-}`.
        for value in &mut values {
            if let Value::Unknown { guesses, .. } = value
                && !matches!(operation, "-" | "=")
            {
                guesses.retain(|guess| guess.source != GuessSource::UnsetVariable);
            }
        }
        if operator == '+' {
            values = vec![Value::from_unknown(source)];
        } else if operator == '?' || is_certainly_set {
            return values;
        }
        for segment_values in self.expand_segments(&operation[1..], WordContext::Scalar, depth + 1) {
            values.extend(assemble_fields(&segment_values, self.budget));
        }
        values
    }

    fn mark_unanalyzable(&mut self, format_reason: impl FnOnce() -> String) {
        self.unanalyzable_reason.get_or_insert_with(format_reason);
    }
}

/// Returns an unknown value with the written `text`, whose guesses are `candidates` with each unknown candidate
/// replaced by its own guesses.
pub fn build_unknown_value(text: &str, candidates: impl IntoIterator<Item = Value>) -> Value {
    let list_guesses = |candidate| match candidate {
        Value::Unknown { guesses, .. } => guesses,
        value => vec![Guess { value, source: GuessSource::Script }],
    };
    Value::Unknown { text: text.into(), guesses: candidates.into_iter().flat_map(list_guesses).collect() }
}

/// Returns the probable result of `#PATTERN`, `%PATTERN` or `/TEXT/REPLACEMENT`, or of their doubled forms, for the
/// variable value `text`. Returns `None` for any other `modifier`.
fn apply_pattern_modifier(text: &str, modifier: &str) -> Option<String> {
    let operator = modifier.chars().next().filter(|operator| "#%/".contains(*operator))?;
    if text.len().max(modifier.len()) > MAX_PATTERN_OPERAND_BYTES {
        return None;
    }
    let is_doubled = modifier[1..].starts_with(operator);
    let pattern = remove_quotes(&modifier[1 + usize::from(is_doubled)..]);
    if operator == '/' {
        let (search_text, replacement) = pattern.split_once('/').unwrap_or((&pattern, ""));
        return Some(text.replacen(search_text, replacement, if is_doubled { usize::MAX } else { 1 }));
    }
    let remainders = (0..=text.len()).filter_map(|offset| {
        let (prefix, suffix) = text.split_at_checked(offset)?;
        let (removed_text, remainder) = if operator == '#' { (prefix, suffix) } else { (suffix, prefix) };
        matches_glob(&pattern, removed_text, GlobMode::Text).then_some(remainder)
    });
    let remainder =
        if is_doubled { remainders.min_by_key(|text| text.len()) } else { remainders.max_by_key(|text| text.len()) };
    Some(remainder.unwrap_or(text).into())
}

fn is_separator_or_wildcard(character: char) -> bool {
    matches!(character, ' ' | '\t' | '\n' | '*' | '?' | '[' | '(' | '\\')
}

/// Splits off a leading `~NAME`, or the `=` of zsh's `=NAME`, which expands to the path of a program.
fn split_prefix(word: &str) -> (&str, &str) {
    let first_component = word.split('/').next().unwrap_or_default();
    let is_user_name =
        |name: &str| name.chars().all(|character| character.is_alphanumeric() || "._+-".contains(character));
    match word.as_bytes() {
        [b'~', ..] if is_user_name(&first_component[1..]) => word.split_at(first_component.len()),
        // Whether a quote or an expansion after the `~` prevents the tilde expansion depends on the shell.
        [b'~', ..] => ("~?", &word[1..]),
        [b'=', next, ..] if *next != b'=' => word.split_at(1),
        _ => ("", word),
    }
}

/// Returns each way to concatenate one alternative from each list. The result is incomplete if `budget` is exhausted.
pub fn combine_alternatives<Item: Clone>(
    lists: impl IntoIterator<Item = Vec<Vec<Item>>>,
    budget: &mut Budget,
    estimate_size: fn(&Item) -> usize,
) -> Vec<Vec<Item>> {
    let mut combinations: Vec<Vec<Item>> = vec![Vec::new()];
    let mut try_spend = |items: &[Item]| items.iter().all(|item| budget.try_spend(estimate_size(item)));
    for mut alternatives in lists {
        if let ([combination], [alternative]) = (&mut combinations[..], &mut alternatives[..]) {
            if !try_spend(alternative) {
                return Vec::new();
            }
            combination.append(alternative);
            continue;
        }
        let mut extended_combinations = Vec::new();
        for mut combination in combinations {
            let Some((last, others)) = alternatives.split_last() else { return Vec::new() };
            for alternative in others {
                if !try_spend(&combination) || !try_spend(alternative) {
                    return Vec::new();
                }
                extended_combinations.push([&combination[..], alternative].concat());
            }
            if !try_spend(last) {
                return Vec::new();
            }
            combination.extend_from_slice(last);
            extended_combinations.push(combination);
        }
        combinations = extended_combinations;
    }
    combinations
}

/// Concatenates `segment_values` and splits the result into fields. A word with an unknown segment is one unknown
/// field.
fn assemble_fields(segment_values: &[SegmentValue], budget: &mut Budget) -> Vec<Value> {
    if !segment_values.iter().any(|segment_value| segment_value.value.is_unknown()) {
        return assemble_known_fields(
            segment_values.iter().map(|segment_value| (&segment_value.value, segment_value.mode)),
        );
    }
    let text: String = segment_values.iter().map(|segment_value| segment_value.value.get_text()).collect();
    let count_guesses = |segment_value: &SegmentValue| {
        if let Value::Unknown { guesses, .. } = &segment_value.value { guesses.len() } else { 0 }
    };
    let guess_count = segment_values.iter().map(count_guesses).max().unwrap_or(0);
    let mut guesses = Vec::new();
    // Iteration `index` uses the guess at `index` of each unknown segment, or its last guess if it has fewer. The last
    // iteration uses the written text as a placeholder, so that `$DIR/.env` still has its file name.
    for index in 0..=guess_count {
        let select_guess = |segment_value: &SegmentValue| match &segment_value.value {
            Value::Unknown { guesses, .. } if index < guess_count && !guesses.is_empty() => {
                (guesses[index.min(guesses.len() - 1)].clone(), segment_value.mode)
            }
            Value::Unknown { text, .. } => {
                let placeholder = Value::Literal(text.replace('/', "_"));
                (Guess { value: placeholder, source: GuessSource::Environment }, ExpansionMode::Verbatim)
            }
            value => (Guess { value: value.clone(), source: GuessSource::Script }, segment_value.mode),
        };
        let selected_guesses: Vec<(Guess, ExpansionMode)> = segment_values.iter().map(select_guess).collect();
        if !selected_guesses.iter().all(|(guess, _)| budget.try_spend(guess.value.estimate_size())) {
            break;
        }
        let source = selected_guesses.iter().map(|(guess, _)| guess.source).max().unwrap_or(GuessSource::Script);
        let fields = assemble_known_fields(selected_guesses.iter().map(|(guess, mode)| (&guess.value, *mode)));
        if fields.is_empty() {
            guesses.push(Guess { value: Value::Literal(String::new()), source: GuessSource::DroppedWord });
        }
        guesses.extend(fields.into_iter().map(|value| Guess { value, source }));
    }
    guesses.dedup();
    vec![Value::Unknown { text, guesses }]
}

fn assemble_known_fields<'a>(segment_values: impl Iterator<Item = (&'a Value, ExpansionMode)>) -> Vec<Value> {
    let mut fields = Vec::new();
    let mut field = FieldBuilder::default();
    for (value, mode) in segment_values {
        match (value, mode) {
            (Value::Wildcard { text, glob }, _) => field.push_wildcard(text, glob),
            (_, ExpansionMode::Verbatim) => field.push_verbatim(value.get_text()),
            (_, ExpansionMode::Globbed) => field.push_globbed(value.get_text()),
            (_, ExpansionMode::SplitAndGlobbed) => {
                for (index, part) in value.get_text().split([' ', '\t', '\n']).enumerate() {
                    if index > 0 {
                        fields.extend(std::mem::take(&mut field).into_value());
                    }
                    field.push_globbed(part);
                }
            }
        }
    }
    fields.extend(field.into_value());
    fields
}

#[derive(Default)]
struct FieldBuilder {
    text: String,
    glob: String,
    /// True if part of the field was quoted, so that the field exists even if it is empty.
    is_quoted: bool,
    has_wildcard: bool,
    has_open_bracket: bool,
}

impl FieldBuilder {
    fn push_verbatim(&mut self, text: &str) {
        self.is_quoted = true;
        self.text += text;
        for character in text.chars() {
            let may_negate_class = matches!(character, '!' | '^') && self.glob.ends_with('[');
            if may_negate_class || matches!(character, '*' | '?' | '[' | ']' | '\\') {
                self.glob.push('\\');
            }
            self.glob.push(character);
        }
    }

    fn push_globbed(&mut self, text: &str) {
        for character in text.chars() {
            self.has_wildcard |= matches!(character, '*' | '?') || (character == ']' && self.has_open_bracket);
            self.has_open_bracket |= character == '[';
        }
        self.text += text;
        self.glob += text;
    }

    fn push_wildcard(&mut self, text: &str, glob: &str) {
        self.has_wildcard = true;
        self.text += text;
        self.glob += glob;
    }

    fn into_value(self) -> Option<Value> {
        if self.has_wildcard {
            return Some(Value::Wildcard { text: self.text, glob: self.glob });
        }
        (self.is_quoted || !self.text.is_empty()).then_some(Value::Literal(self.text))
    }
}
