//! The globs of the rule language, for text and for paths: validation, `{a,b}` groups and path resolution.

use std::fmt;

use globset::GlobBuilder;
use serde::{Deserialize, Serialize};
use unicode_normalization::UnicodeNormalization;

use super::error::ValueError;
use crate::base::glob::{GlobMode, matches_glob};
use crate::base::paths;

const MAX_PATTERN_BYTES: usize = 1024;
/// The maximum number of brace expansions of one pattern.
const MAX_ALTERNATIVE_COUNT: usize = 500;

fn validate_pattern(pattern: &str) -> Result<(), ValueError> {
    if pattern.len() <= MAX_PATTERN_BYTES && is_literal(pattern) && !pattern.contains('}') {
        return Ok(());
    }
    let mut alternative_count = 0;
    let mut exceeds_limit = |_: &str| {
        alternative_count += 1;
        alternative_count > MAX_ALTERNATIVE_COUNT
    };
    // These limits bound the time and the recursion depth of `has_matching_alternative`.
    if pattern.len() > MAX_PATTERN_BYTES
        || pattern.matches('{').count() > 32
        || has_matching_alternative(pattern, &mut exceeds_limit)
    {
        return Err(ValueError::GlobTooLarge);
    }
    match GlobBuilder::new(pattern).backslash_escape(true).empty_alternates(true).build() {
        Ok(_) => Ok(()),
        Err(error) => Err(ValueError::InvalidGlob { pattern: pattern.into(), cause: error.kind().clone() }),
    }
}

/// Returns the byte offsets of the braces and the commas of the first `{a,b}` group in `pattern`.
fn find_first_group(pattern: &str) -> Option<Vec<usize>> {
    if !pattern.bytes().any(|byte| byte == b'{') {
        return None;
    }
    let mut delimiter_offsets = Vec::with_capacity(32);
    let mut depth = 0;
    let mut bytes = pattern.bytes().enumerate();
    while let Some((index, byte)) = bytes.next() {
        match (byte, depth) {
            (b'\\', _) => _ = bytes.next(),
            (b'[', _) => _ = bytes.by_ref().skip(1).find(|&(_, byte)| byte == b']'),
            (b'{', 0) | (b',' | b'}', 1) => delimiter_offsets.push(index),
            _ => {}
        }
        depth += i32::from(byte == b'{') - i32::from(byte == b'}');
        if depth == 0 && !delimiter_offsets.is_empty() {
            return Some(delimiter_offsets);
        }
    }
    None
}

/// Returns true if `predicate` accepts any brace expansion of `pattern`. Most expansions are literals.
fn has_matching_alternative(pattern: &str, predicate: &mut dyn FnMut(&str) -> bool) -> bool {
    let Some(delimiter_offsets) = find_first_group(pattern) else { return predicate(pattern) };
    let (prefix, suffix) =
        (&pattern[..delimiter_offsets[0]], &pattern[delimiter_offsets[delimiter_offsets.len() - 1] + 1..]);
    let mut alternative = String::with_capacity(pattern.len());
    delimiter_offsets.windows(2).any(|offsets| {
        alternative.clear();
        alternative.extend([prefix, &pattern[offsets[0] + 1..offsets[1]], suffix]);
        has_matching_alternative(&alternative, predicate)
    })
}

/// Returns the brace expansions of `pattern`, which must be valid.
pub fn expand_braces(pattern: &str) -> Vec<String> {
    let mut alternatives = Vec::new();
    has_matching_alternative(pattern, &mut |alternative| {
        alternatives.push(alternative.into());
        false
    });
    alternatives
}

/// Calls [`expand_braces`] for an unvalidated `pattern`. An invalid pattern is returned unchanged.
pub fn expand_braces_if_valid(pattern: &str) -> Vec<String> {
    if pattern.contains('{') && validate_pattern(pattern).is_ok() {
        expand_braces(pattern)
    } else {
        vec![pattern.into()]
    }
}

/// Returns the literal substrings that every match of `pattern`, a glob without groups, contains. Slashes are excluded,
/// because a slash next to `**` may match the empty string.
fn iter_literal_substrings(pattern: &str) -> impl Iterator<Item = &str> {
    pattern[..pattern.find(['[', '{']).unwrap_or(pattern.len())].split(['*', '?', '/', '\\'])
}

/// Returns true if `pattern` matches `text`. A literal and a list of literals are compared directly, because that is
/// faster than `has_matching_alternative`.
fn is_match(pattern: &str, mode: GlobMode, text: &str) -> bool {
    if is_literal(pattern) {
        pattern == text
    } else if let Some(literals) = get_literal_alternatives(pattern) {
        literals.as_bytes().split(|&byte| byte == b',').any(|literal| literal == text.as_bytes())
    } else {
        has_matching_alternative(pattern, &mut |alternative| matches_glob(alternative, text, mode))
    }
}

/// Returns the text between the braces if `pattern` is a list of literals such as `{cat,head,tail}`, which is how a
/// rule lists programs.
fn get_literal_alternatives(pattern: &str) -> Option<&str> {
    pattern
        .strip_prefix('{')?
        .strip_suffix('}')
        .filter(|literals| !literals.bytes().any(|byte| is_metacharacter(byte) || byte == b'}'))
}

fn is_metacharacter(byte: u8) -> bool {
    matches!(byte, b'*' | b'?' | b'[' | b'{' | b'\\')
}

fn is_literal(pattern: &str) -> bool {
    !pattern.bytes().any(is_metacharacter)
}

/// A text glob, in which `*` matches any characters, including `/`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Glob(String);

impl Glob {
    pub fn parse_pattern(pattern: &str) -> Result<Self, ValueError> {
        validate_pattern(pattern).map(|()| Self(pattern.into()))
    }

    pub fn matches_text(&self, text: &str) -> bool {
        is_match(&self.0, GlobMode::Text, text)
    }

    pub fn to_lowercase(&self) -> Self {
        Self(self.0.to_ascii_lowercase())
    }

    /// Returns the pattern if it has no metacharacters.
    pub fn as_literal(&self) -> Option<&str> {
        is_literal(&self.0).then_some(&self.0)
    }

    /// Returns all matching strings if the pattern is a literal or a list of literals.
    pub fn list_literals(&self) -> Option<Vec<&str>> {
        self.as_literal()
            .map(|text| vec![text])
            .or_else(|| Some(get_literal_alternatives(&self.0)?.split(',').collect()))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// Returns false only if the glob requires a literal substring for which `may_contain` returns false. `may_contain`
    /// returns true if the text to be matched may contain the given substring.
    pub fn may_match(&self, may_contain: impl Fn(&str) -> bool) -> bool {
        match self.as_literal() {
            Some(text) => may_contain(text),
            None => has_matching_alternative(&self.0, &mut |alternative| {
                iter_literal_substrings(alternative).all(&may_contain)
            }),
        }
    }

    /// Returns true only if `self` matches every string that `other` matches. False negatives are possible.
    pub fn covers_glob(&self, other: &Self) -> bool {
        self == other || self.0 == "*" || other.as_literal().is_some_and(|text| self.matches_text(text))
    }
}

impl fmt::Display for Glob {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// A glob over absolute paths, split before its first wildcard so that the literal prefix can be canonicalized.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PathGlob {
    /// The literal prefix. `None` for a pattern without a directory, which matches a file name at any depth.
    base: Option<String>,
    /// The part of the pattern after `base`.
    remainder: String,
}

/// The directories that a path glob is relative to, and the file system queries that matching needs.
pub struct GlobContext<'a> {
    /// The project directory.
    pub project: &'a str,
    pub home: &'a str,
    pub canonicalize: &'a dyn Fn(&str) -> String,
    /// Returns true if the given path is on a case-insensitive volume.
    pub ignores_case: &'a dyn Fn(&str) -> bool,
}

impl PathGlob {
    /// Returns one glob for each brace expansion if `pattern` starts with a `{a,b}` group, because the literal prefixes
    /// may then differ. Any other pattern yields a single glob.
    pub fn parse_alternatives(pattern: &str) -> Result<Vec<Self>, ValueError> {
        if pattern.contains("{{") {
            return Err(ValueError::PlaceholderInCondition);
        }
        validate_pattern(pattern)?;
        let patterns = if pattern.starts_with('{') { expand_braces(pattern) } else { vec![pattern.into()] };
        patterns.iter().map(|pattern| Self::parse_pattern(pattern)).collect()
    }

    pub fn parse_pattern(pattern: &str) -> Result<Self, ValueError> {
        if pattern.is_empty() {
            return Err(ValueError::EmptyPathGlob);
        }
        validate_pattern(pattern)?;
        let trimmed_pattern = pattern.trim_end_matches('/');
        if !trimmed_pattern.contains('/') && !matches!(trimmed_pattern, "" | "~" | "." | "..") {
            return Ok(Self { base: None, remainder: trimmed_pattern.into() });
        }
        let components: Vec<&str> = trimmed_pattern.split('/').collect();
        let literal_component_count = components.iter().take_while(|component| is_literal(component)).count();
        let base = match components[..literal_component_count].join("/") {
            base if !base.is_empty() => base,
            _ if pattern.starts_with('/') => "/".into(),
            _ => ".".into(),
        };
        if components[literal_component_count..].contains(&"..") {
            return Err(ValueError::ParentAfterWildcard(pattern.into()));
        }
        let remainder: Vec<&str> =
            components[literal_component_count..].iter().copied().filter(|name| !matches!(*name, "" | ".")).collect();
        let remainder = remainder.join("/");
        validate_pattern(&remainder).map(|()| Self { base: Some(base), remainder })
    }

    /// Returns true if `path` matches either lexically or after symlinks are resolved.
    pub fn matches_path(&self, path: &str, context: &GlobContext) -> bool {
        let base = self.base.as_ref().map(|base| paths::make_absolute(base, context.project, context.home));
        let (lexical_base, lexical_path) = (base.as_deref().map(paths::normalize_path), paths::normalize_path(path));
        if self.matches_under_base(lexical_base.as_deref(), &lexical_path) {
            return true;
        }
        let (canonical_base, canonical_path) =
            (base.map(|base| (context.canonicalize)(&base)), (context.canonicalize)(path));
        let has_symlink = canonical_base != lexical_base || canonical_path != lexical_path;
        (has_symlink && self.matches_under_base(canonical_base.as_deref(), &canonical_path))
            || self.matches_normalized_forms(canonical_base.as_deref(), &canonical_path, context)
    }

    /// Matches after NFC normalization and case folding. macOS treats composed and decomposed characters as equal, and
    /// is case-insensitive by default.
    fn matches_normalized_forms(&self, base: Option<&str>, path: &str, context: &GlobContext) -> bool {
        let matches_with = |normalize_text: fn(&str) -> String| {
            Self { base: None, remainder: normalize_text(&self.remainder) }
                .matches_under_base(base.map(normalize_text).as_deref(), &normalize_text(path))
        };
        // A glob without `base` is matched only against the file name.
        let texts = [
            self.remainder.as_str(),
            base.unwrap_or(""),
            if base.is_some() { path } else { paths::get_file_name(path) },
        ];
        if texts.iter().all(|text| text.is_ascii()) {
            let has_uppercase = texts.iter().any(|text| text.bytes().any(|byte| byte.is_ascii_uppercase()));
            return has_uppercase && matches_with(str::to_ascii_lowercase) && (context.ignores_case)(path);
        }
        matches_with(|text| text.nfc().collect())
            || (matches_with(|text| text.to_lowercase().nfc().collect()) && (context.ignores_case)(path))
    }

    /// Returns true if the canonical form of `path` matches. A symlink at the location that the glob names is not
    /// followed, because the glob would then match additional paths.
    pub fn matches_canonical_path(&self, path: &str, context: &GlobContext) -> bool {
        let base = self.base.as_deref().map(|base| match base.rsplit_once('/') {
            Some((directory, name)) if base.starts_with('/') && self.remainder.is_empty() => {
                format!("{}/{name}", (context.canonicalize)(&format!("{directory}/")))
            }
            _ if base.starts_with('/') => (context.canonicalize)(base),
            _ => paths::make_absolute(
                base,
                &(context.canonicalize)(context.project),
                &(context.canonicalize)(context.home),
            ),
        });
        self.matches_under_base(base.as_deref().map(paths::normalize_path).as_deref(), &(context.canonicalize)(path))
    }

    /// Returns true if `remainder` matches the part of `path` after the directory `base`, or the file name of `path` if
    /// `base` is `None`. A remainder that ends with `/**` also matches the directory itself.
    fn matches_under_base(&self, base: Option<&str>, path: &str) -> bool {
        let Some(base) = base else {
            return is_match(&self.remainder, GlobMode::Path, paths::get_file_name(path));
        };
        paths::strip_directory_prefix(path, base).is_some_and(|relative_path| match self.remainder.as_str() {
            "**" => true,
            remainder if relative_path.is_empty() => remainder.is_empty(),
            remainder => std::iter::once(remainder)
                .chain(remainder.strip_suffix("/**"))
                .any(|pattern| is_match(pattern, GlobMode::Path, relative_path)),
        })
    }

    /// Returns true if the literal prefix is `directory` or is under it, so that deleting `directory` deletes all
    /// matching paths.
    pub fn has_prefix_in(&self, directory: &str, context: &GlobContext) -> bool {
        let base = self
            .base
            .as_ref()
            .map(|base| paths::normalize_path(&paths::make_absolute(base, context.project, context.home)));
        base.is_some_and(|base| paths::strip_directory_prefix(&base, &paths::normalize_path(directory)).is_some())
    }

    /// Returns true if the glob is relative to the project directory.
    pub fn is_relative(&self) -> bool {
        self.base.as_ref().is_some_and(|base| !base.starts_with('/') && paths::strip_home(base).is_none())
    }

    /// Returns the literal paths that equal or contain the glob's matches. For a glob without `base`, the result is the
    /// file name in the project's top-level directory.
    pub fn list_literal_prefixes(&self) -> Vec<String> {
        match self.base.as_deref() {
            None => expand_braces(&self.remainder).into_iter().filter(|name| is_literal(name)).collect(),
            // Watching the entire project or home directory would be too expensive for the host.
            Some(base @ ("." | "~" | "/")) => expand_braces(&self.remainder)
                .into_iter()
                .filter(|name| is_literal(name) && !name.is_empty())
                .map(|name| format!("{base}/{name}"))
                .collect(),
            Some(base) => vec![base.into()],
        }
    }

    /// Returns true only if `self` matches every path that `other` matches. False negatives are possible.
    pub fn covers_glob(&self, other: &Self) -> bool {
        let bases = self.base.as_ref().zip(other.base.as_ref());
        let is_inside = |(outer, inner): (&String, &String)| {
            !inner.contains("..") && paths::strip_directory_prefix(inner, outer).is_some()
        };
        self == other || (self.remainder == "**" && (self.base.is_none() || bases.is_some_and(is_inside)))
    }
}

impl fmt::Display for PathGlob {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.base.as_deref(), self.remainder.as_str()) {
            (None, remainder) => f.write_str(remainder),
            (Some(base), "") => f.write_str(base),
            (Some(base), remainder) => write!(f, "{}/{remainder}", base.trim_end_matches('/')),
        }
    }
}
