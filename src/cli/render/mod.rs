//! Human-readable terminal output.

mod chart;
pub mod diagnostics;
mod out;
pub mod progress;
pub mod summary;

pub use out::{BOLD, DIM, ERROR_STYLE, Printer, SUCCESS_STYLE, UNSTYLED, WARNING_STYLE, format_shell_command};
