//! Starts and supervises child processes, for the hook and for a job's supervisor alike.

pub mod child;
pub mod command;
pub mod environment;
pub mod login;
pub mod shell_parser;
pub mod watchdog;
