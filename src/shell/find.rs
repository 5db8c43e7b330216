//! Approximates the paths that a recursive search selects, from its roots (the directories that it searches) and its
//! name filters (the globs of options such as `find -name` and `grep --include`).

use super::arguments::{ParsedArguments, ParsedOption};
use super::braces::expand_braces;
use super::limits::Budget;
use super::parsed_command::ParsedCommand;
use super::program_spec::OptionKind;
use super::value::Value;

/// The placeholder for the name of any file that a search finds. `find -exec` uses the same text in its arguments.
pub const FOUND_PATH_PLACEHOLDER: &str = "{}";

/// The maximum number of globs that result from combining each root with each name filter. [`list_found_paths`] still
/// represents the files of the omitted globs by [`FOUND_PATH_PLACEHOLDER`].
const MAX_NAME_FILTER_GLOB_COUNT: usize = 4096;

/// Returns the directories that a `find` command searches.
pub fn list_roots(command: ParsedCommand) -> Vec<Value> {
    let operands = command.list_operand_values(&command.parsed.operands).into_iter();
    let roots: Vec<Value> =
        operands.filter(|value| !matches!(value.get_text(), "(" | ")" | "!" | ",")).cloned().collect();
    if roots.is_empty() { vec![Value::Literal(".".into())] } else { roots }
}

/// Returns true if the expression of a `find` command selects files by more than their type and depth.
pub fn has_filter(parsed: &ParsedArguments) -> bool {
    let is_filter = |option: &ParsedOption| {
        option.name == "-empty"
            || option.value.is_some() && !["-type", "-mindepth", "-maxdepth"].contains(&option.name.as_str())
    };
    parsed.options.iter().any(is_filter)
}

/// Returns the paths that a `find` command may print, or pass to `-exec`: [`FOUND_PATH_PLACEHOLDER`] in each root,
/// followed by the globs of the name filters.
pub fn list_found_paths(command: ParsedCommand) -> Vec<Value> {
    let roots = list_roots(command);
    let mut found_paths: Vec<Value> =
        roots.iter().map(|root| root.map_text(&|root| format!("{root}/{FOUND_PATH_PLACEHOLDER}"))).collect();
    found_paths.extend(list_name_filter_globs(command, &roots.iter().collect::<Vec<_>>()));
    found_paths
}

/// Returns the glob `ROOT/FILTER` for each of `roots` and each name filter of `command` that is not an exclusion. If
/// `roots` is empty, the root is the working directory.
pub fn list_name_filter_globs(command: ParsedCommand, roots: &[&Value]) -> Vec<Value> {
    let options = command.parsed.options.iter();
    let filters =
        options.filter(|option| matches!(option.kind, OptionKind::NameFilter) && !is_exclusion(command, option));
    let globs =
        filters.filter_map(|option| command.get_option_value(option)).flat_map(|filter| list_globs(filter.get_text()));
    let roots: Vec<&str> =
        if roots.is_empty() { vec!["."] } else { roots.iter().map(|root| root.get_text()).collect() };
    let rooted_globs = globs.flat_map(|glob| roots.iter().map(move |root| Value::from_glob(format!("{root}/{glob}"))));
    rooted_globs.take(MAX_NAME_FILTER_GLOB_COUNT).collect()
}

/// Returns true if `find` negates or prunes the name filter `option`.
fn is_exclusion(command: ParsedCommand, option: &ParsedOption) -> bool {
    let get_text = |index: usize| command.arguments.get(index).map_or("", |argument| argument.get_text());
    matches!(get_text(option.index - 1), "!" | "-not") || get_text(option.index + 2) == "-prune"
}

/// Returns the shell wildcards that together match the files that `filter` selects directly in a root. Files in
/// subdirectories are not covered.
fn list_globs(filter: &str) -> Vec<String> {
    let mut globs = Vec::new();
    for alternative in expand_braces(filter, &mut Budget::default()).into_iter().take(MAX_NAME_FILTER_GLOB_COUNT) {
        let glob = alternative.replace("**/", "");
        let glob = glob.strip_prefix("*/").unwrap_or(&glob);
        // ripgrep and ugrep negate a glob with `!` or `^`. Such a glob is skipped, as is one that matches all files,
        // because neither identifies a specific file.
        if glob.starts_with(['!', '^']) || glob.trim_matches(['*', '.', '/']).is_empty() {
            continue;
        }
        globs.push(glob.to_owned());
        // Unlike a shell wildcard, a filter's `*` also matches a leading dot, and a filter may ignore letter case. A
        // variant of the glob is added for each difference.
        if glob.starts_with('*') && !glob.starts_with("*.") {
            globs.push(format!(".{glob}"));
        }
        if glob.contains(char::is_uppercase) {
            globs.push(glob.to_lowercase());
        }
    }
    globs
}
