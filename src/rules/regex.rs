//! Regular expressions with a literal prefilter. A regex is compiled only if the text contains its required literals.

use std::borrow::Cow;
use std::cell::RefCell;
use std::collections::BTreeMap;
use std::fmt;

use regex_syntax::ast::ErrorKind;
use regex_syntax::hir::{Class, Hir, HirKind};
use serde::{Deserialize, Serialize};

use super::error::ValueError;

const MAX_REGEX_LITE_TEXT_BYTES: usize = 2000;

type CompiledMatcher = Box<dyn Fn(&str) -> bool>;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Regex {
    source: String,
    /// Groups of literals. Every match contains at least one literal of each group.
    required_literals: Vec<Vec<String>>,
    /// True if `required_literals` is in lower case, in which case the prefilter is valid only for ASCII text.
    is_case_folded: bool,
}

impl Regex {
    pub fn parse_pattern(source: &str) -> Result<Self, ValueError> {
        let hir = regex_syntax::parse(source).map_err(|error| match &error {
            regex_syntax::Error::Parse(error) if *error.kind() == ErrorKind::UnsupportedLookAround => {
                ValueError::LookAround
            }
            regex_syntax::Error::Parse(error) => ValueError::InvalidRegex(error.kind().to_string()),
            regex_syntax::Error::Translate(error) => ValueError::InvalidRegex(error.kind().to_string()),
            error => ValueError::InvalidRegex(error.to_string()),
        })?;
        // Compile now to report a regex that exceeds the size limit, which only a counted repetition or a long source
        // can do.
        if source.contains('{') || source.len() > 200 {
            regex::Regex::new(source).map_err(|error| ValueError::InvalidRegex(error.to_string()))?;
        }
        let mut is_case_folded = false;
        let mut required_literals = extract_required_literals(&hir, &mut is_case_folded);
        // Retain the three groups whose shortest literals are longest.
        required_literals.sort_by_key(|group| std::cmp::Reverse(get_min_length(group)));
        required_literals.truncate(3);
        if is_case_folded {
            for text in required_literals.iter_mut().flatten() {
                text.make_ascii_lowercase();
            }
        }
        Ok(Self { source: source.into(), required_literals, is_case_folded })
    }

    pub fn matches_text(&self, text: &str) -> bool {
        thread_local! {
            // The key is the source of the regex, and `is_short_ascii_text`.
            static MATCHER_CACHE: RefCell<BTreeMap<(String, bool), CompiledMatcher>> = const { RefCell::new(BTreeMap::new()) };
        }
        self.may_match(text)
            && MATCHER_CACHE.with_borrow_mut(|matcher_cache| {
                let is_short_ascii_text = text.len() <= MAX_REGEX_LITE_TEXT_BYTES && text.is_ascii();
                matcher_cache
                    .entry((self.source.clone(), is_short_ascii_text))
                    .or_insert_with(|| self.compile_matcher(is_short_ascii_text))(text)
            })
    }

    /// Compiles with the crate regex-lite for a short ASCII text and an ASCII pattern, and otherwise with the crate
    /// regex. regex-lite compiles ten times faster and searches much more slowly. The results of the two crates are
    /// equal if the pattern and the text are ASCII.
    fn compile_matcher(&self, is_short_ascii_text: bool) -> CompiledMatcher {
        let source = &self.source;
        let is_ascii_pattern = source.is_ascii() && !["\\x", "\\u", "\\U"].iter().any(|escape| source.contains(escape));
        if is_short_ascii_text
            && is_ascii_pattern
            && let Ok(lite_regex) = regex_lite::Regex::new(source)
        {
            return Box::new(move |text| lite_regex.is_match(text));
        }
        let full_regex = regex::Regex::new(source);
        Box::new(move |text| full_regex.as_ref().is_ok_and(|full_regex| full_regex.is_match(text)))
    }

    /// The prefilter: returns false only if `text` contains no literal of some group in `required_literals`.
    fn may_match(&self, text: &str) -> bool {
        if self.is_case_folded && !text.is_ascii() {
            return true;
        }
        let text = if self.is_case_folded { Cow::Owned(text.to_ascii_lowercase()) } else { Cow::Borrowed(text) };
        self.required_literals.iter().all(|group| group.iter().any(|literal| text.contains(literal)))
    }
}

impl fmt::Display for Regex {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.source)
    }
}

fn get_min_length(group: &[String]) -> usize {
    group.iter().map(String::len).min().unwrap_or(0)
}

/// Returns the groups for `Regex::required_literals` from `hir`, the parsed form of a regex. Sets `is_case_folded` if a
/// literal is case-insensitive.
fn extract_required_literals(hir: &Hir, is_case_folded: &mut bool) -> Vec<Vec<String>> {
    match hir.kind() {
        HirKind::Capture(capture) => extract_required_literals(&capture.sub, is_case_folded),
        HirKind::Repetition(repetition) if repetition.min > 0 => {
            extract_required_literals(&repetition.sub, is_case_folded)
        }
        HirKind::Alternation(branches) => {
            let select_best_group = |branch| {
                extract_required_literals(branch, is_case_folded).into_iter().max_by_key(|group| get_min_length(group))
            };
            let groups: Option<Vec<_>> = branches.iter().map(select_best_group).collect();
            groups.map(|groups| groups.concat()).into_iter().collect()
        }
        HirKind::Concat(parts) => {
            let mut groups = Vec::new();
            let mut literal_run = String::new();
            for part in parts {
                if let Some(text) = extract_literal(part, is_case_folded) {
                    literal_run += &text;
                } else {
                    groups.push(vec![std::mem::take(&mut literal_run)]);
                    groups.extend(extract_required_literals(part, is_case_folded));
                }
            }
            groups.push(vec![literal_run]);
            groups.retain(|group| get_min_length(group) > 0);
            groups
        }
        _ => extract_literal(hir, is_case_folded).map(|text| vec![text]).into_iter().collect(),
    }
}

/// Returns the text of a literal, or the lower-case character of a class such as `[Aa]`, which `(?i)` produces. The
/// second case sets `is_case_folded`.
fn extract_literal(hir: &Hir, is_case_folded: &mut bool) -> Option<String> {
    match hir.kind() {
        HirKind::Literal(literal) => String::from_utf8(literal.0.to_vec()).ok(),
        HirKind::Class(Class::Unicode(class)) => {
            let members = class.iter().flat_map(|range| range.start()..=range.end());
            match members.take_while(char::is_ascii).take(3).collect::<Vec<_>>()[..] {
                [upper, lower] if upper.to_ascii_lowercase() == lower => {
                    *is_case_folded = true;
                    Some(lower.into())
                }
                _ => None,
            }
        }
        _ => None,
    }
}
