//! The state directory. docs/state.md lists its files, and [`layout`] defines their names.

pub mod cache;
pub mod deduplication;
pub mod delivered_rows;
mod directory;
pub mod disabled_rules;
pub mod gc;
pub mod imports;
pub mod inbox;
pub mod installs;
pub mod journal;
mod journal_lines;
pub mod layout;
pub mod notices;
pub mod output;
pub mod pause;
pub mod recording;
mod rotating;
pub mod rule_state;
pub mod schedule;
pub mod session_files;
pub mod stored_command;

#[cfg(test)]
mod tests;

pub use directory::{NonUtf8Path, OpenMode, StateError, Store};
