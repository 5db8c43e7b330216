//! The process that a host starts for each event, and the real environment and effects that it passes to the engine.

mod commands;
pub mod effects;
pub mod environment;
mod inline_transcript;
pub mod input;
mod orphaned_jobs;
pub mod project;
mod recorder;
mod run;
pub mod waker;

pub use run::{HookArguments, report_invalid_arguments, run_hook};
