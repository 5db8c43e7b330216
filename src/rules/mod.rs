//! The rule language: from the text of a TOML file to a validated rule set.
//!
//! [`raw`] mirrors the TOML, [`parse`] converts the raw tables into the [`model`], and [`lint`] checks the result.

mod command_structure;
pub mod condition;
pub mod diagnostic;
pub mod error;
pub mod events;
pub mod glob;
pub mod host;
pub mod lint;
pub mod model;
pub mod parse;
pub mod parsed;
pub mod raw;
pub mod regex;
pub mod schema;
pub mod set;
pub mod shell_pattern;
pub mod template;
pub mod timeline;
pub mod units;

#[cfg(test)]
mod tests;
