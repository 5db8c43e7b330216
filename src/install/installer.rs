//! The state that `install`, `import` and `uninstall` share, and their interface to the command line.
//!
//! An entry is the JSON object in a host's settings that runs hookrules on one event.

use std::io;

use anyhow::Result;

use super::registration;
use super::settings::Settings;
use super::user_file::UserFile;
use crate::catalog::Catalog;
use crate::catalog::rule_file::RuleFile;
use crate::host::get_adapter;
use crate::host::layout::InstallScope;
use crate::rules::host::Host;
use crate::store::{Store, installs};

/// A step that an [`Installer`] has completed, or would complete in a dry run.
pub enum InstallReport<'a> {
    Note(&'a str),
    /// A dry run would replace the content of `file` with `new_text`.
    PlannedChange {
        file: &'a UserFile,
        new_text: &'a str,
    },
    /// The hook is registered in `file`. `is_changed` is false if the entries were already up to date.
    Registered {
        host: Host,
        scope: InstallScope,
        file: &'a UserFile,
        event_count: usize,
        is_changed: bool,
    },
    /// `uninstall` has removed the entries from `file`.
    Unregistered {
        file: &'a UserFile,
    },
    /// `import` leaves the hook that `description` identifies in `file`.
    HookSkipped {
        file: &'a UserFile,
        description: &'a str,
        reason: &'a str,
    },
    NothingToImport {
        file: &'a UserFile,
    },
    /// A dry run would import `hook_count` hooks.
    PlannedImport {
        hook_count: usize,
    },
    Imported {
        scope: InstallScope,
        rules_file: &'a UserFile,
        hook_count: usize,
    },
    /// `uninstall` has moved imported hooks back to `file`.
    HooksRestored {
        file: &'a UserFile,
        hook_count: usize,
    },
}

/// The services that the command line provides to an [`Installer`].
pub trait Frontend {
    /// Displays `report` immediately, because a later step may fail.
    fn show_report(&mut self, report: InstallReport) -> io::Result<()>;
    /// Reads the rule files that apply to `project`.
    fn load_rule_files(&self, project: &str) -> Result<Vec<RuleFile>>;
    /// Records in the journal, the event log of hookrules, that the set of active rules has changed.
    fn record_change(&self, description: &str);
}

/// Edits the settings of the user and of one project. Each command's methods are in a separate file.
pub struct Installer<'a, F> {
    pub catalog: &'a Catalog,
    /// The root directory of the project.
    pub project: String,
    pub is_dry_run: bool,
    pub frontend: F,
}

impl<'a, F: Frontend> Installer<'a, F> {
    /// Returns the store, or an error if the state directory is unusable.
    pub(super) fn require_store(&self) -> Result<&'a Store> {
        Ok(self.catalog.store.require_usable()?)
    }

    pub(super) fn send_report(&mut self, report: InstallReport) -> Result<()> {
        Ok(self.frontend.show_report(report)?)
    }

    pub(super) fn send_note(&mut self, note: &str) -> Result<()> {
        self.send_report(InstallReport::Note(note))
    }

    pub(super) fn read_settings_file(&self, host: Host, scope: InstallScope) -> Result<UserFile> {
        UserFile::read(&registration::get_settings_path(host, scope, &self.project, self.catalog), self.catalog)
    }

    /// Returns the content that `file` had before the first `install`, or `None` if it did not exist.
    pub(super) fn recover_original_text(&self, host: Host, file: &UserFile) -> Result<Option<String>> {
        let stripped_text = strip_registrations(file.text.as_deref().unwrap_or(""), host)?;
        Ok(installs::restore_original_text(&self.catalog.store, &file.path, stripped_text))
    }

    /// Writes `text` to `file`, after storing the undo record from which `uninstall` recovers `original_text`.
    pub(super) fn write_with_undo(
        &self,
        host: Host,
        file: &UserFile,
        text: &str,
        original_text: Option<&str>,
    ) -> Result<()> {
        let store = &self.catalog.store;
        installs::save_undo_record(store, &file.path, &strip_registrations(text, host)?, original_text)
            .map_err(|error| store.describe_error(&error))?;
        file.write(Some(text))
    }
}

/// Returns the settings `text` without the entries of hookrules. The result is empty for a plugin.
fn strip_registrations(text: &str, host: Host) -> Result<String> {
    if get_adapter(host).setup.get_plugin().is_some() {
        return Ok(String::new());
    }
    let settings = Settings::parse(text)?;
    settings.set_registrations(&[], get_adapter(host).setup.get_layout().style)?;
    Ok(settings.to_text())
}
