//! The argv of a `command`, which is written as a list or as a single string.

use super::reader::{self, FromToml, Node, Reader};
use super::values::{List, inline_schema};
use crate::rules::error::ValueError;
use crate::rules::template::{Segment, Template, split_first_segment};

const SHELL_OPERATORS: [&str; 7] = ["&&", "||", "|", ">>", ">", "<", "2>&1"];

#[derive(Clone)]
pub struct Argv(pub Vec<Template>);

inline_schema!([] Argv, |generator| generator.subschema_for::<List<String>>());

impl FromToml for Argv {
    fn read(node: &Node, reader: &mut Reader) -> Option<Self> {
        if !node.get_ref().is_array() {
            return reader.read_string(node, split_command).map(Self);
        }
        for item in reader::get_items(node) {
            if let Some(operator) = item.get_ref().as_str().filter(|argument| SHELL_OPERATORS.contains(argument)) {
                reader
                    .diagnostics
                    .add_warning(
                        &item.span(),
                        format!("no shell runs `command`, so `{operator}` is passed as an argument"),
                    )
                    .set_help("write [\"sh\", \"-c\", \"SCRIPT\"]");
            }
        }
        Some(Self(List::read(node, reader)?.0))
    }
}

/// Splits `command` into arguments with shell quoting. An unquoted shell operator is an error.
fn split_command(command: &str) -> Result<Vec<Template>, ValueError> {
    let mut normalized_command = String::new();
    let mut scanner = OperatorScanner { is_word_start: true, ..OperatorScanner::default() };
    let mut remainder = command;
    while !remainder.is_empty() {
        let (segment, next_remainder) = split_first_segment(remainder)?;
        match segment {
            Segment::Text(text) => {
                if let Some(operator_offset) = text.find(|c| scanner.consume_character(c)) {
                    let operator =
                        SHELL_OPERATORS.into_iter().find(|operator| text[operator_offset..].starts_with(operator));
                    return Err(ValueError::OperatorInCommand(
                        operator.unwrap_or(&text[operator_offset..=operator_offset]).into(),
                    ));
                }
                normalized_command += &remainder[..remainder.len() - next_remainder.len()];
            }
            // The placeholder is formatted without spaces, so that `{{ name }}` remains a single argument. The scanner
            // treats the placeholder as an ordinary character.
            Segment::Placeholder(placeholder) => {
                scanner.consume_character('x');
                normalized_command += &placeholder.to_string();
            }
        }
        remainder = next_remainder;
    }
    let arguments = shlex::split(&normalized_command).ok_or(ValueError::UnclosedQuoteInCommand)?;
    arguments.iter().map(|argument| Template::parse_text(argument)).collect()
}

/// Scans a command line one character at a time, and detects unquoted shell operators.
#[derive(Default)]
struct OperatorScanner {
    /// The quote character that is currently open.
    quote: Option<char>,
    is_escaped: bool,
    is_word_start: bool,
}

impl OperatorScanner {
    /// Advances the scanner past `c`. Returns true if `c` is an unquoted shell operator or starts a comment.
    fn consume_character(&mut self, c: char) -> bool {
        let is_word_start = std::mem::take(&mut self.is_word_start);
        if std::mem::take(&mut self.is_escaped) {
            return false;
        }
        match (self.quote, c) {
            (Some(quote), c) if c == quote => self.quote = None,
            (None | Some('"'), '\\') => self.is_escaped = true,
            (Some(_), _) => {}
            (None, '\'' | '"') => self.quote = Some(c),
            (None, '&' | '|' | ';' | '<' | '>' | '`' | '(') => return true,
            (None, '#') => return is_word_start,
            (None, c) => self.is_word_start = c.is_whitespace(),
        }
        false
    }
}
