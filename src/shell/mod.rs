//! Static analysis of a shell script: the commands that it may run, and the files that those commands may access.
//!
//! A guard is a rule that can deny a tool call or ask the user about it. An `allow` rule covers a command if the rule
//! may approve that command.
//!
//! The analysis approximates in two directions. For guards, uncertainty adds candidate commands and paths and never
//! removes one. For `allow`, any uncertainty gives the command an `unanalyzable_reason`, and the command is not
//! approved.

pub mod arguments;
mod braces;
mod command;
mod environment;
mod expansion;
mod find;
mod inline_scripts;
pub mod inner_commands;
mod interpreter;
mod limits;
mod operands;
mod parsed_command;
mod parser;
mod path_resolver;
mod powershell;
pub mod program_spec;
pub mod programs;
pub mod quoting;
mod script;
mod state;
mod syntax;
mod tokens;
mod value;
mod wildcards;
mod word_segments;

pub use command::{AccessKind, Analysis, Assignment, Certainty, Command, CommandOrigin, FileAccess, ResolvedPath};
pub use environment::{DirectoryEntry, EmptyEnvironment, ShellEnvironment, SubprocessParser};
pub use parser::parse_to_bytes;
pub use script::{Dialect, Script};
pub use value::Argument;
