//! One module for each command or group of related commands.

pub mod check;
pub mod control;
pub mod explain;
pub mod fire;
mod history;
pub mod import;
pub mod init;
pub mod install;
pub mod log;
pub mod pause;
pub mod record;
pub mod replay;
pub mod stats;
pub mod status;
mod status_counters;
pub mod test;
pub mod trust;
pub mod uninstall;
