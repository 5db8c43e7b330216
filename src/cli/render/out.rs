//! Writes to stdout, and escapes control characters so that text from a payload or a file cannot control the terminal.

use std::fmt::Display;
use std::io::{self, BufWriter, IsTerminal, StdoutLock, Write};

use anstyle::{AnsiColor, Style};
use jiff::Timestamp;
use jiff::tz::TimeZone;
use similar::TextDiff;

use crate::base::text::{escape_controls, escape_for_terminal};
use crate::engine::journal_record::{JournalRecord, Outcome};
use crate::shell::quoting::quote_literal;
use crate::sys::env::get_variable;

pub const BOLD: Style = Style::new().bold();
pub const DIM: Style = Style::new().dimmed();
pub const SUCCESS_STYLE: Style = AnsiColor::Green.on_default();
pub const WARNING_STYLE: Style = AnsiColor::Yellow.on_default();
pub const ERROR_STYLE: Style = AnsiColor::Red.on_default();
pub const UNSTYLED: Style = Style::new();

pub struct Printer {
    stdout: BufWriter<StdoutLock<'static>>,
    pub is_terminal: bool,
    pub has_color: bool,
    time_zone: std::cell::LazyCell<TimeZone>,
}

impl Printer {
    pub fn new() -> Self {
        let is_terminal = io::stdout().is_terminal();
        let has_color = is_terminal
            && get_variable("NO_COLOR").is_none_or(|value| value.is_empty())
            && get_variable("TERM").as_deref() != Some("dumb");
        let stdout = BufWriter::with_capacity(64 << 10, io::stdout().lock());
        Self { stdout, is_terminal, has_color, time_zone: std::cell::LazyCell::new(TimeZone::system) }
    }

    /// Prints `segments` as one line, each segment in its own style.
    pub fn print_styled(&mut self, segments: &[(Style, &str)]) -> io::Result<()> {
        for (style, text) in segments {
            let text = escape_controls(text);
            if self.has_color {
                write!(self.stdout, "{style}{text}{style:#}")?;
            } else {
                self.stdout.write_all(text.as_bytes())?;
            }
        }
        self.stdout.write_all(b"\n")
    }

    pub fn print_line(&mut self, text: impl Display) -> io::Result<()> {
        self.print_styled(&[(UNSTYLED, &text.to_string())])
    }

    /// Prints multi-line `text`, such as the output of a command.
    pub fn print_text(&mut self, text: &str) -> io::Result<()> {
        if text.is_empty() { Ok(()) } else { writeln!(self.stdout, "{}", escape_for_terminal(text)) }
    }

    pub fn print_notes(&mut self, notes: impl IntoIterator<Item = impl AsRef<str>>) -> io::Result<()> {
        for note in notes {
            self.print_styled(&[(WARNING_STYLE, "note: "), (UNSTYLED, note.as_ref())])?;
        }
        Ok(())
    }

    /// Prints a unified diff of `old` and `new`, with `context_line_count` lines around each change.
    pub fn print_diff(&mut self, old: &str, new: &str, context_line_count: usize, indent: &str) -> io::Result<()> {
        for line in TextDiff::from_lines(old, new).unified_diff().context_radius(context_line_count).to_string().lines()
        {
            let style = match line.chars().next() {
                Some('+') => SUCCESS_STYLE,
                Some('-') => ERROR_STYLE,
                _ => UNSTYLED,
            };
            self.print_styled(&[(UNSTYLED, indent), (style, line)])?;
        }
        Ok(())
    }

    /// Prints `value` as one line of JSON.
    pub fn print_json(&mut self, value: &impl serde::Serialize) -> io::Result<()> {
        writeln!(self.stdout, "{}", escape_controls(&serde_json::to_string(value)?))
    }

    /// Formats `timestamp` in the local time zone, with the strftime pattern `format`.
    pub fn format_time(&self, timestamp: Timestamp, format: &str) -> String {
        self.time_zone.to_datetime(timestamp).strftime(format).to_string()
    }

    pub fn print_record(&mut self, record: &JournalRecord) -> io::Result<()> {
        let mut origin_text = [record.event.as_str(), record.session.as_str()].join(" ").trim().to_owned();
        if let Some(id) = record.job {
            origin_text += &format!(" job {id}");
        }
        let qualified_name = record.format_qualified_name();
        self.print_styled(&[
            (DIM, &self.format_time(record.timestamp, "%F %T  ")),
            (get_outcome_style(record.outcome), &format!("{:<12}", record.outcome)),
            (UNSTYLED, &qualified_name),
            (UNSTYLED, if qualified_name.is_empty() || record.reason.is_empty() { "" } else { ": " }),
            (UNSTYLED, &record.reason),
            (DIM, &if origin_text.is_empty() { origin_text } else { ["  [", &origin_text, "]"].concat() }),
        ])
    }
}

impl Write for Printer {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.stdout.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.stdout.flush()
    }
}

pub fn get_outcome_style(outcome: Outcome) -> Style {
    use Outcome::*;
    match outcome {
        Succeeded | Ran | Started | Allowed => SUCCESS_STYLE,
        Failed | Expired | Interrupted | Error | Denied => ERROR_STYLE,
        Held | Limited | Dropped | Retrying | Asked | Warned | Changed => WARNING_STYLE,
        Skipped | Logged | Context | Armed | Cancelled | Queued => UNSTYLED,
    }
}

/// Formats `argv` as a shell command line.
pub fn format_shell_command<'a>(argv: impl IntoIterator<Item = &'a str>) -> String {
    // Leave `{{placeholder}}` and `~` unquoted for readability, although a shell would require quotes.
    let can_omit_quotes = |argument: &str| {
        !argument.is_empty() && argument.chars().all(|c| c.is_alphanumeric() || "-_./=:,@+{}~".contains(c))
    };
    let quote = |argument: &str| if can_omit_quotes(argument) { argument.into() } else { quote_literal(argument) };
    argv.into_iter().map(quote).collect::<Vec<String>>().join(" ")
}
