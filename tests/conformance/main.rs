//! Checks the program specs, and the arity of each of their options against the real programs.
//!
//! The ignored tests need Linux and the programs that scripts/install-conformance-programs installs. A new spec needs a
//! `ProbeConfig` in implementations.rs. `HOOKRULES_CONFORMANCE_FILTER='^git (log|diff)'` checks only the matching
//! commands.

#![allow(clippy::disallowed_methods, clippy::disallowed_macros, clippy::disallowed_types)]

mod arity;
mod check;
mod commands;
mod exceptions;
mod implementations;
mod measure;
mod probe;
mod runner;
mod sandbox;
mod structure;
