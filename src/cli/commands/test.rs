//! The `test` command, which runs the `[[test]]` timelines of each rule file.
//!
//! A timeline is a sequence of events and expectations, which runs on a simulated clock.

use anyhow::Result;

use crate::cli::context::Context;
use crate::cli::render::diagnostics::DiagnosticPrinter;
use crate::cli::render::{ERROR_STYLE, Printer, SUCCESS_STYLE, UNSTYLED};
use crate::process::shell_parser::parse_in_subprocess;
use crate::rules::diagnostic::{Diagnostic, Severity};
use crate::sim::timeline;

/// Returns false if a test failed or a rule file has an error.
pub fn run_test(context: &Context, out: &mut Printer) -> Result<bool> {
    let mut passed_count = 0;
    let mut failed_count = 0;
    for file in context.scan_current_project()?.files {
        let parsed = file.get_parsed();
        let diagnostic_printer = DiagnosticPrinter::new(context.format_display_path(&file.path), &file.text);
        let Some(set) = parsed.build_rule_set(&file.path) else {
            failed_count += 1;
            for diagnostic in parsed
                .diagnostics
                .clone()
                .into_sorted()
                .iter()
                .filter(|diagnostic| diagnostic.severity == Severity::Error)
            {
                diagnostic_printer.print_diagnostic(diagnostic, out)?;
            }
            continue;
        };
        for test in &parsed.tests {
            let name = format!("{}: {}", set.get_name(), test.name);
            let Err(failure) = timeline::run_test(test, &set, parse_in_subprocess) else {
                passed_count += 1;
                out.print_styled(&[(SUCCESS_STYLE, "ok      "), (UNSTYLED, &name)])?;
                continue;
            };
            failed_count += 1;
            out.print_styled(&[(ERROR_STYLE, "FAILED  "), (UNSTYLED, &name)])?;
            for line in &failure.log_lines {
                out.print_line(line)?;
            }
            diagnostic_printer.print_diagnostic(
                &Diagnostic {
                    severity: Severity::Error,
                    span: failure.span,
                    message: failure.error.to_string(),
                    help: None,
                },
                out,
            )?;
        }
    }
    out.print_line(format!("{passed_count} passed, {failed_count} failed"))?;
    Ok(failed_count == 0)
}
