//! Drives the real binary, each test in a scratch home with a cleared environment and its own PATH.

#![allow(clippy::disallowed_methods, clippy::disallowed_macros, clippy::disallowed_types)]

mod approvals;
mod bad_input;
mod bounds;
mod calls;
mod check;
mod contract;
mod control;
mod conversation;
mod delegates;
mod docs;
mod exact_approvals;
mod explain;
mod faults;
mod guards;
mod history;
mod hosts;
mod import;
mod install;
mod jobs;
mod language;
mod limits;
mod marks;
mod newer_hosts;
mod notices;
mod privacy;
mod recipes;
mod recovery;
mod replay;
mod results;
mod sandbox;
mod seeing;
mod shell;
mod shell_patterns;
mod shell_properties;
mod state;
mod storms;
mod timeouts;
mod timers;
mod tools;
mod transcripts;
mod trust;
mod uncertain_guards;
mod upgrade;
mod worktrees;
