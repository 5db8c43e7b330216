//! Errors, warnings and notes, each with a span in a rule file.

use std::ops::Range;

use serde::Serialize;

use crate::base::text::find_closest_name;

/// A range of byte offsets in the text of a rule file.
pub type Span = Range<usize>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    Error,
    Warning,
    Note,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Diagnostic {
    pub severity: Severity,
    pub span: Span,
    pub message: String,
    pub help: Option<String>,
}

#[derive(Clone, Debug, Default)]
pub struct Diagnostics(Vec<Diagnostic>);

impl Diagnostics {
    pub fn add_diagnostic(&mut self, severity: Severity, span: &Span, message: impl Into<String>) -> &mut Diagnostic {
        self.0.push_mut(Diagnostic { severity, span: span.clone(), message: message.into(), help: None })
    }

    pub fn add_error(&mut self, span: &Span, message: impl Into<String>) -> &mut Diagnostic {
        self.add_diagnostic(Severity::Error, span, message)
    }

    pub fn add_warning(&mut self, span: &Span, message: impl Into<String>) -> &mut Diagnostic {
        self.add_diagnostic(Severity::Warning, span, message)
    }

    /// Returns the error that is earliest in the file.
    pub fn find_first_error(&self) -> Option<&Diagnostic> {
        self.0
            .iter()
            .filter(|diagnostic| diagnostic.severity == Severity::Error)
            .min_by_key(|diagnostic| diagnostic.span.start)
    }

    /// Returns the diagnostics in file order, without duplicates: an error in `[defaults]` is added once for each rule.
    pub fn into_sorted(mut self) -> Vec<Diagnostic> {
        self.0.sort_by(|a, b| (a.span.start, a.severity, &a.message).cmp(&(b.span.start, b.severity, &b.message)));
        self.0.dedup();
        self.0
    }
}

impl Diagnostic {
    pub fn set_help(&mut self, help: impl Into<String>) {
        self.help = Some(help.into());
    }

    /// Sets `help` to the name in `known_names` that is closest to `unknown_name`. If no name is close and
    /// `known_names` has at most 16 names, `help` lists all of them.
    pub fn suggest_name<'a>(&mut self, unknown_name: &str, known_names: impl IntoIterator<Item = &'a str>) {
        let known_names: Vec<&str> = known_names.into_iter().collect();
        self.help = match find_closest_name(unknown_name, known_names.iter().copied()) {
            Some(name) => Some(format!("did you mean `{name}`?")),
            None => {
                (1..=16).contains(&known_names.len()).then(|| format!("expected one of: {}", known_names.join(", ")))
            }
        };
    }

    /// Returns the 1-based line at which `span` starts in `text`, the contents of the rule file.
    pub fn get_line_number(&self, text: &str) -> usize {
        memchr::memchr_iter(b'\n', &text.as_bytes()[..self.span.start.min(text.len())]).count() + 1
    }
}
