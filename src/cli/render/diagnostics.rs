//! Prints a diagnostic with its source line and an underline.

use std::io::{self, Write};

use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};

use super::out::Printer;
use crate::base::text::escape_controls;
use crate::rules::diagnostic::{Diagnostic, Severity};

/// Prints the diagnostics of one rule file. `line_starts` has the byte offset of each line of `text`.
pub struct DiagnosticPrinter<'a> {
    pub path: String,
    text: &'a str,
    line_starts: Vec<usize>,
}

impl<'a> DiagnosticPrinter<'a> {
    pub fn new(path: String, text: &'a str) -> Self {
        let line_starts = std::iter::once(0)
            .chain(memchr::memchr_iter(b'\n', text.as_bytes()).map(|newline_offset| newline_offset + 1))
            .collect();
        Self { path, text, line_starts }
    }

    /// Returns the 1-based line and column of the byte `offset`.
    pub fn get_line_and_column(&self, offset: usize) -> (usize, usize) {
        let offset = self.text.floor_char_boundary(offset);
        let line = self.line_starts.partition_point(|&start| start <= offset);
        (line, self.text[self.line_starts[line - 1]..offset].chars().count() + 1)
    }

    pub fn print_diagnostic(&self, diagnostic: &Diagnostic, out: &mut Printer) -> io::Result<()> {
        let (line_number, _) = self.get_line_and_column(diagnostic.span.start);
        let line_start = self.line_starts[line_number - 1];
        let source_line = self.text[line_start..].lines().next().unwrap_or("");
        let to_line_offset = |offset: usize| source_line.floor_char_boundary(offset.saturating_sub(line_start));
        // A control character is replaced by the same number of bytes, so that the underline stays aligned.
        let replace_control = |c: char| if c.is_control() && c != '\t' { "?".repeat(c.len_utf8()) } else { c.into() };
        let source_line: String = source_line.chars().map(replace_control).collect();
        let underline =
            AnnotationKind::Primary.span(to_line_offset(diagnostic.span.start)..to_line_offset(diagnostic.span.end));
        let level = match diagnostic.severity {
            Severity::Error => Level::ERROR,
            Severity::Warning => Level::WARNING,
            Severity::Note => Level::NOTE,
        };
        let snippet = Snippet::source(&source_line)
            .line_start(line_number)
            .path(escape_controls(&self.path))
            .annotation(underline);
        let help = diagnostic.help.iter().map(|help| Level::HELP.message(escape_controls(help)));
        let report = level.primary_title(escape_controls(&diagnostic.message)).element(snippet).elements(help);
        let renderer = if out.has_color { Renderer::styled() } else { Renderer::plain() };
        writeln!(out, "{}\n", renderer.render(&[report]))
    }
}
