//! Text with `{{placeholders}}`.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::error::ValueError;

/// The source text of a template. Templates are stored unrendered, because rendered text could contain a secret.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Template(String);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Segment<'a> {
    Text(&'a str),
    Placeholder(Placeholder<'a>),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Placeholder<'a> {
    pub name: &'a str,
    /// True for `{{name|json}}`, which renders the value as JSON.
    pub as_json: bool,
    /// True for `{{name?}}`, which allows the value to be missing.
    pub is_optional: bool,
}

/// The value that a placeholder refers to.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Variable<'a> {
    /// The project directory.
    Project,
    ProjectName,
    /// The absolute path of each file that the rule matched.
    File,
    /// The name of the event.
    Event,
    /// The name of the rule.
    Rule,
    /// The directory of the rule's file.
    RulesDir,
    /// The working directory of the rule's command.
    Dir,
    /// The time of the event, in UTC.
    Now,
    /// The local date.
    Date,
    /// The distinct values that the rule's `collect` key accumulated while its timer was armed.
    Collected,
    /// The path of a private file with only the login keys and `env` of the user's Claude Code settings, for `claude
    /// --settings`.
    ClaudeLogin,
    /// The environment variable with this name.
    Env(&'a str),
    /// The field at this dotted path in the payload, which is the JSON that the host sends to the hook.
    Payload(&'a str),
}

pub const BUILT_IN_VARIABLES: [(&str, Variable); 11] = [
    ("project", Variable::Project),
    ("project_name", Variable::ProjectName),
    ("file", Variable::File),
    ("event", Variable::Event),
    ("rule", Variable::Rule),
    ("rules_dir", Variable::RulesDir),
    ("dir", Variable::Dir),
    ("now", Variable::Now),
    ("date", Variable::Date),
    ("collected", Variable::Collected),
    ("claude_login", Variable::ClaudeLogin),
];

impl<'a> Placeholder<'a> {
    fn parse_expression(expression: &'a str) -> Option<Self> {
        // Fast path: nearly all placeholders are a single name, and a template is parsed again on each use.
        if !expression.is_empty() && expression.bytes().all(|byte| byte.is_ascii_lowercase() || byte == b'_') {
            return Some(Self { name: expression, as_json: false, is_optional: false });
        }
        let strip_optional_marker = |text: &'a str| text.trim().strip_suffix('?').unwrap_or(text).trim();
        let (name, filter) =
            expression.split_once('|').map_or((expression, None), |(name, filter)| (name, Some(filter)));
        let name = strip_optional_marker(name);
        let is_identifier =
            |word: &str| !word.is_empty() && word.chars().all(|c| c.is_alphanumeric() || "_-".contains(c));
        (name.split('.').all(is_identifier)
            && filter.is_none_or(|filter| strip_optional_marker(filter).eq_ignore_ascii_case("json")))
        .then(|| Self { name, as_json: filter.is_some(), is_optional: expression.contains('?') })
    }

    /// Returns true if the value comes from the payload, which the model can influence.
    pub fn is_from_payload(&self) -> bool {
        matches!(self.get_variable(), Variable::Payload(_) | Variable::File)
    }

    pub fn get_variable(&self) -> Variable<'a> {
        let built_in_variable =
            BUILT_IN_VARIABLES.iter().find(|(name, _)| *name == self.name).map(|&(_, variable)| variable);
        built_in_variable.or(self.name.strip_prefix("env.").map(Variable::Env)).unwrap_or(Variable::Payload(self.name))
    }
}

impl fmt::Display for Placeholder<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let optional = if self.is_optional { "?" } else { "" };
        let json = if self.as_json { "|json" } else { "" };
        write!(f, "{{{{{}{optional}{json}}}}}", self.name)
    }
}

/// Returns the first segment of `text`, and the remaining text. `{{{{` is the escape for a literal `{{`. In `{{{`, the
/// first brace is literal.
pub fn split_first_segment(text: &str) -> Result<(Segment<'_>, &str), ValueError> {
    if let Some(remainder) = text.strip_prefix("{{{{") {
        return Ok((Segment::Text("{{"), remainder));
    }
    let literal_length = if text.starts_with("{{{") { 1 } else { find_double_brace(text, '{').unwrap_or(text.len()) };
    if literal_length > 0 {
        return Ok((Segment::Text(&text[..literal_length]), &text[literal_length..]));
    }
    let closing_offset = find_double_brace(text, '}').ok_or(ValueError::UnclosedPlaceholder)?;
    let (expression, remainder) = (&text[2..closing_offset], &text[closing_offset + 2..]);
    let placeholder =
        Placeholder::parse_expression(expression).ok_or_else(|| ValueError::InvalidPlaceholder(expression.into()))?;
    Ok((Segment::Placeholder(placeholder), remainder))
}

/// Returns the offset of two consecutive `brace` characters. A search for a `char` avoids the setup cost of a substring
/// search, which dominates for a short `text`.
fn find_double_brace(text: &str, brace: char) -> Option<usize> {
    text.match_indices(brace).map(|(offset, _)| offset).find(|&offset| text[offset + 1..].starts_with(brace))
}

impl Template {
    pub fn parse_text(text: &str) -> Result<Self, ValueError> {
        let mut remainder = text;
        while !remainder.is_empty() {
            remainder = split_first_segment(remainder)?.1;
        }
        Ok(Self(text.into()))
    }

    /// Wraps `text` without validation. [`Self::parse_text`] must have accepted `text` earlier.
    pub fn from_validated(text: String) -> Self {
        Self(text)
    }

    pub fn create_session_id_template() -> Self {
        Self("{{session_id}}".into())
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn iter_segments(&self) -> impl Iterator<Item = Segment<'_>> {
        let mut remainder = self.as_str();
        std::iter::from_fn(move || {
            if remainder.is_empty() {
                return None;
            }
            let (segment, next_remainder) = split_first_segment(remainder).ok()?;
            remainder = next_remainder;
            Some(segment)
        })
    }

    pub fn iter_placeholders(&self) -> impl Iterator<Item = Placeholder<'_>> {
        self.iter_segments().filter_map(|segment| {
            if let Segment::Placeholder(placeholder) = segment { Some(placeholder) } else { None }
        })
    }

    pub fn uses_variable(&self, variable: Variable) -> bool {
        self.iter_placeholders().any(|placeholder| placeholder.get_variable() == variable)
    }

    pub fn get_leading_placeholder(&self) -> Option<Placeholder<'_>> {
        if let Some(Segment::Placeholder(placeholder)) = self.iter_segments().next() { Some(placeholder) } else { None }
    }

    /// Returns the placeholder if the template consists of exactly one placeholder.
    pub fn get_sole_placeholder(&self) -> Option<Placeholder<'_>> {
        self.get_leading_placeholder().filter(|_| self.iter_segments().nth(1).is_none())
    }
}

impl AsRef<str> for Template {
    fn as_ref(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for Template {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}
