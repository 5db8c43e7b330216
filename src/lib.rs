//! Hooks for coding agents as TOML rules. This library exists for the binary, and has no stable API.
//!
//! docs/architecture.md describes the modules. Each module may use only the modules that are declared before it.

// The pure core. clippy.toml lists the impure calls that these modules may not make.
mod base;

mod shell;

mod rules;

mod engine;

mod scheduler;

mod host;

mod sim;

// The I/O layer.
#[allow(clippy::disallowed_methods, clippy::disallowed_types)]
mod sys;

#[allow(clippy::disallowed_methods, clippy::disallowed_types)]
mod store;

#[allow(clippy::disallowed_methods, clippy::disallowed_types)]
mod transcript;

#[allow(clippy::disallowed_methods, clippy::disallowed_types)]
mod git;

#[allow(clippy::disallowed_methods, clippy::disallowed_types)]
mod catalog;

#[allow(clippy::disallowed_methods, clippy::disallowed_types)]
mod install;

#[allow(clippy::disallowed_methods, clippy::disallowed_types)]
mod process;

#[allow(clippy::disallowed_methods, clippy::disallowed_types)]
mod worker;

#[allow(clippy::disallowed_methods, clippy::disallowed_types)]
mod notices;

#[allow(clippy::disallowed_methods, clippy::disallowed_types)]
mod hook;

#[allow(clippy::disallowed_methods, clippy::disallowed_types)]
mod cli;

#[cfg(test)]
#[allow(clippy::disallowed_methods, clippy::disallowed_types)]
mod test_support;

pub use cli::main;
#[doc(hidden)]
pub use shell::{program_spec, programs};
#[doc(hidden)]
pub use transcript::render_entire_transcript;
