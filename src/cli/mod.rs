//! The command-line interface: the commands, under `commands/`, and the modules that they share.

mod args;
mod builtin_rules;
mod commands;
mod context;
mod event_source;
mod install_frontend;
mod programs;
mod render;
mod start;
mod subcommands;
mod values;

pub use start::main;
