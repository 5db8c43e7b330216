//! Resolves the value of an argument to the absolute paths that it may name.

use super::command::{Certainty, ResolvedPath};
use super::environment::ShellEnvironment;
use super::limits::{Budget, MAX_PATH_BYTES};
use super::value::{Guess, GuessSource, Value};
use super::wildcards::WildcardExpander;

pub struct PathResolver<'a, 'environment> {
    /// The directories at which a relative path may start, the most likely first.
    pub directories: &'a [ResolvedPath],
    /// The path of the user's home directory.
    pub home: &'a str,
    pub environment: &'environment dyn ShellEnvironment,
    pub wildcards: &'a mut WildcardExpander<'environment>,
    pub budget: &'a mut Budget,
}

#[derive(Default)]
pub struct Resolution {
    pub paths: Vec<ResolvedPath>,
    /// The arguments that a wildcard expands to.
    pub wildcard_matches: Vec<String>,
    /// The reason why the value may name a path that is not in `paths`.
    pub unanalyzable_reason: Option<&'static str>,
}

impl PathResolver<'_, '_> {
    pub fn resolve_value(&mut self, value: &Value) -> Resolution {
        let mut resolution = Resolution::default();
        match value {
            Value::Unknown { text, guesses } => {
                resolution.unanalyzable_reason = Some("a path is unknown");
                for guess in guesses {
                    resolution.paths.extend(self.resolve_guess(guess, text));
                }
            }
            _ if value.get_text().is_empty() => {}
            _ if value.get_text().len() > MAX_PATH_BYTES => resolution.unanalyzable_reason = Some("a path is too long"),
            _ if value.get_text().starts_with('/') => {
                self.resolve_in_directory(value, &ResolvedPath::from_known(String::new()), &mut resolution);
            }
            _ => {
                for (index, directory) in self.directories.iter().enumerate() {
                    let first_new_index = resolution.paths.len();
                    self.resolve_in_directory(value, directory, &mut resolution);
                    if directory.certainty == Certainty::Guessed {
                        resolution.unanalyzable_reason = Some("its working directory is unknown");
                    } else if index > 0 {
                        reduce_certainty(&mut resolution.paths[first_new_index..], Certainty::Possible);
                    }
                }
                // The shell has not expanded this `~`, but the program may, as `dd if=~/x` and `git config -f` do.
                if let Some(relative_path) = value.get_text().strip_prefix("~/") {
                    let path = format!("{}/{relative_path}", self.home);
                    resolution.paths.push(ResolvedPath { path, masked_path: None, certainty: Certainty::Possible });
                }
            }
        }
        resolution
    }

    /// Returns the paths that `guess` may name. `guess` is a possible value of the word `written_text`.
    fn resolve_guess(&mut self, guess: &Guess, written_text: &str) -> Vec<ResolvedPath> {
        let mut paths = self.resolve_value(&guess.value).paths;
        if guess.source == GuessSource::UnsetVariable {
            paths.retain(|resolved| self.environment.is_existing_path(&resolved.path));
        }
        reduce_certainty(&mut paths, Certainty::Guessed);
        if guess.source != GuessSource::Script {
            // The guessed path may contain a secret from a variable, so `written_text` is displayed in its place.
            // The placeholder `{{file}}` passes the masked path to a rule's command, so `./` is prepended to keep it
            // from being parsed as an option.
            let prefix = if written_text.starts_with('-') { "./" } else { "" };
            let masked_text = &written_text[..written_text.floor_char_boundary(MAX_PATH_BYTES)];
            paths.retain(|_| self.budget.try_spend(masked_text.len()));
            for resolved in &mut paths {
                resolved.masked_path = Some([prefix, masked_text].concat());
            }
        }
        paths
    }

    /// Adds the paths that `value` names in `directory` to `resolution`. `directory` has an empty path if `value` is
    /// absolute.
    fn resolve_in_directory(&mut self, value: &Value, directory: &ResolvedPath, resolution: &mut Resolution) {
        let first_new_index = resolution.paths.len();
        let Value::Wildcard { text, glob } = value else {
            return resolution.paths.extend(self.join_path(directory, value.get_text()));
        };
        let matches = self.wildcards.expand_wildcard(glob, &directory.path);
        if !matches.is_complete {
            resolution.unanalyzable_reason = Some("the matches of a wildcard are not known exactly");
        }
        // The wildcard is added as written and with each `*` removed, so that `.env*` matches a rule on `.env`, and
        // `build/*` matches a rule on the directory `build`.
        resolution.paths.extend(self.join_path(directory, text));
        if text.contains('*') {
            resolution.paths.extend(self.join_path(directory, &text.replace('*', "")));
        }
        // If nothing matches, bash passes the wildcard to the program unchanged, so its text keeps its certainty.
        let first_guess_index = (first_new_index + usize::from(matches.paths.is_empty())).min(resolution.paths.len());
        reduce_certainty(&mut resolution.paths[first_guess_index..], Certainty::Guessed);
        for path in &matches.paths {
            resolution.paths.extend(self.join_path(directory, path));
        }
        resolution.wildcard_matches.extend(matches.paths);
    }

    /// Appends `path` to `directory`. Returns `None` if the budget is exhausted.
    fn join_path(&mut self, directory: &ResolvedPath, path: &str) -> Option<ResolvedPath> {
        let join = |base: &str| if base.is_empty() { path.to_owned() } else { [base, "/", path].concat() };
        self.budget.try_spend(directory.path.len() + directory.get_display_path().len() + path.len()).then(|| {
            ResolvedPath {
                path: join(&directory.path),
                masked_path: directory.masked_path.as_deref().map(join),
                certainty: directory.certainty,
            }
        })
    }
}

/// Sets the certainty of each of `paths` to `max_certainty` if the path is more certain than `max_certainty`.
/// `Certainty` is ordered from most to least certain.
pub fn reduce_certainty(paths: &mut [ResolvedPath], max_certainty: Certainty) {
    for resolved in paths.iter_mut().filter(|resolved| resolved.certainty < max_certainty) {
        resolved.certainty = max_certainty;
    }
}
