//! Edits and diagnoses the hosts' settings files.
//!
//! [`Installer`] has the logic of `install`, `import` and `uninstall`, and reports its progress to a [`Frontend`]. An
//! entry is the JSON object in a host's settings that runs hookrules on one event.

pub mod executable_path;
mod health;
mod hook_translation;
mod import;
mod installer;
mod register;
pub mod registration;
pub mod settings;
mod uninstall;
pub mod user_file;

#[cfg(test)]
mod tests;

pub use import::find_duplicate_hooks;
pub use installer::{Frontend, InstallReport, Installer};
pub use register::is_host_present;
