//! Finds rule files, decides which version of each may run, and caches the result for hooks.

pub mod discover;
mod locations;
mod rule_cache;
pub mod rule_file;
pub mod scan;
pub mod trust_store;

pub use locations::Catalog;
pub use rule_cache::{LoadedRules, REPORTED_PROBLEM_SEED};
