//! Utilities for all modules: paths, time, text, digests, globs and JSON. None depends on rules or hosts.

pub mod digest;
pub mod glob;
pub mod json;
pub mod paths;
pub mod secrets;
pub mod text;
pub mod time;
pub mod xdg;

#[cfg(test)]
mod tests;
