//! The logic of `uninstall`: restores a host's settings, including the imported hooks.
//!
//! An entry is the JSON object in a host's settings that runs hookrules on one event.

use std::fs;

use anyhow::{Context as _, Result};

use super::import::{RULES_FILE_NAME, to_moved_hook};
use super::installer::{Frontend, InstallReport, Installer};
use super::registration;
use super::settings::Settings;
use super::user_file::UserFile;
use crate::base::digest::Digest;
use crate::base::paths;
use crate::catalog::discover::RuleSource;
use crate::catalog::trust_store;
use crate::host::get_adapter;
use crate::host::layout::InstallScope;
use crate::rules::host::Host;
use crate::rules::parsed::RuleScope;
use crate::store::imports::Import;
use crate::store::installs;
use crate::store::layout::INSTALLS;
use crate::sys::text_file::read_text;

impl<F: Frontend> Installer<'_, F> {
    /// Removes the entries of `scope` from the settings of `host`. Returns false if there was nothing to restore.
    ///
    /// `import_destination` is the rule directory that `import` uses for `scope`.
    pub fn uninstall_hook(
        &mut self,
        host: Host,
        scope: InstallScope,
        import_destination: Option<&RuleSource>,
    ) -> Result<bool> {
        let mut imports = Vec::new();
        if host == Host::Claude {
            imports = Import::load_all(&self.catalog.store);
            if let Some(destination) = import_destination {
                self.relocate_import(&mut imports, scope, destination)?;
            }
        }
        let paths = registration::list_settings_paths(host, &self.project, self.catalog);
        let (user_paths, project_paths) = paths.split_at(1);
        let mut was_registered = false;
        for path in if scope == InstallScope::User { user_paths } else { project_paths } {
            let file = UserFile::read(path, self.catalog)?;
            let is_shared = is_registration_shared(host, &file)?;
            let file_import = imports.iter().find(|import| import.settings == file.path);
            let is_in_scope = match is_shared {
                Some(is_shared) => is_shared == (scope == InstallScope::Team),
                None => file_import.is_some() && scope != InstallScope::Team,
            };
            if !is_in_scope {
                continue;
            }
            was_registered = true;
            // Also restore the hooks that were imported from another settings file, if their rules run through the
            // entries in `file`.
            for import in &imports {
                if import.registered_in == file.path && import.settings != file.path {
                    self.restore_file(host, &UserFile::read(&import.settings, self.catalog)?, Some(import))?;
                }
            }
            self.restore_file(host, &file, file_import)?;
            if !self.is_dry_run && is_shared.is_some() {
                self.frontend.record_change(&format!("the hook was uninstalled from {}", file.path));
                self.send_report(InstallReport::Unregistered { file: &file })?;
            }
        }
        Ok(was_registered)
    }

    /// Returns true if the store has an undo record (from which the original settings are recovered) or an import
    /// record (which lists the imported hooks), for any host or project.
    pub fn has_install_records(&self) -> bool {
        !self.catalog.store.list_directory(INSTALLS).is_empty()
    }

    /// Handles imported rules in `destination` that no record in `imports` refers to. If the project has moved, this
    /// updates the paths in its record. Otherwise it reports that the hooks cannot be restored.
    fn relocate_import(&mut self, imports: &mut [Import], scope: InstallScope, destination: &RuleSource) -> Result<()> {
        let rules_path = format!("{}/{RULES_FILE_NAME}", destination.path);
        let Ok(rules_text) = read_text(&rules_path) else { return Ok(()) };
        if scope == InstallScope::Team || imports.iter().any(|import| import.rules == rules_path) {
            return Ok(());
        }
        let is_from_moved_project = |import: &&mut Import| {
            import.is_project_file
                && import.rules_digest == Some(Digest::from_bytes(&rules_text))
                && fs::metadata(&import.rules).is_err()
        };
        let Some(import) = imports.iter_mut().find(is_from_moved_project).filter(|_| scope == InstallScope::Project)
        else {
            return self.send_note(&format!(
                "the hooks in {} cannot be restored, because their import record is missing. \
                 They run only while hookrules is installed",
                self.catalog.format_display_path(&rules_path)
            ));
        };
        let settings_path = registration::get_settings_path(Host::Claude, scope, &self.project, self.catalog);
        let old_settings_path = std::mem::replace(&mut import.settings, settings_path);
        import.rules = rules_path;
        if !self.is_dry_run {
            let store = &self.catalog.store;
            import
                .save_record(store)
                .and_then(|()| Import::delete_record(store, &old_settings_path))
                .map_err(|error| store.describe_error(&error))?;
        }
        Ok(())
    }

    /// Removes the entries of hookrules from `file`, and moves the hooks of `import` back to it.
    fn restore_file(&mut self, host: Host, file: &UserFile, import: Option<&Import>) -> Result<()> {
        let store = &self.catalog.store;
        let mut restored_text = match get_adapter(host).setup.get_plugin() {
            Some(_) => None,
            None => self.recover_original_text(host, file).with_context(|| file.format_parse_failure())?,
        };
        if let Some(import) = import {
            restored_text = Some(
                add_missing_hooks(&restored_text.unwrap_or_default(), import)
                    .with_context(|| file.format_parse_failure())?,
            );
        }
        if self.is_dry_run {
            return self
                .send_report(InstallReport::PlannedChange { file, new_text: &restored_text.unwrap_or_default() });
        }
        // Do not recreate the directory of a deleted project.
        if file.text.is_some() || fs::exists(paths::get_parent_directory(&file.path))? {
            file.write(restored_text.as_deref())?;
        }
        installs::delete_undo_record(store, &file.path).ok();
        if let Some(import) = import {
            self.send_report(InstallReport::HooksRestored { file, hook_count: import.hooks.len() })?;
            self.disable_imported_rules(import)?;
            Import::delete_record(store, &import.settings).map_err(|error| store.describe_error(&error))?;
        }
        Ok(())
    }

    /// Deletes the rule file of `import`, or renames the file if the user has edited it. Otherwise the restored hooks
    /// would run twice wherever hookrules is still registered.
    fn disable_imported_rules(&mut self, import: &Import) -> Result<()> {
        if import.is_project_file {
            let source = RuleSource::new(paths::get_parent_directory(&import.rules).into(), RuleScope::Project);
            trust_store::revoke_trust(&self.catalog.store, &source, paths::get_file_name(&import.rules))
                .context("cannot revoke the trust in the imported rules")?;
        }
        let Ok(text) = read_text(&import.rules) else { return Ok(()) };
        let display_path = self.catalog.format_display_path(&import.rules);
        if import.rules_digest == Some(Digest::from_bytes(&text)) {
            return fs::remove_file(&import.rules).with_context(|| format!("cannot remove {display_path}"));
        }
        let mut candidates = (1..).map(|number| format!("{}.{number}.off", import.rules));
        let backup_path = candidates.find(|path| fs::symlink_metadata(path).is_err()).unwrap_or_default();
        fs::rename(&import.rules, &backup_path).with_context(|| format!("cannot rename {display_path}"))?;
        self.send_note(&format!(
            "you have edited {display_path}, so it is kept as {}, which does not run",
            self.catalog.format_display_path(&backup_path)
        ))
    }
}

/// Returns whether `install --shared` wrote the registration in `file`, or `None` if `file` has no registration.
fn is_registration_shared(host: Host, file: &UserFile) -> Result<Option<bool>> {
    Ok(match get_adapter(host).setup.get_plugin() {
        Some(plugin) => {
            file.text.as_ref().and_then(|text| plugin.parse_program(text)).map(|program| !program.starts_with('/'))
        }
        None => file.parse_settings()?.list_registrations().iter().map(|entry| entry.is_shared).max(),
    })
}

/// Returns the settings `text` with each hook of `import` that `text` lacks. A hook is missing if the settings file was
/// edited after the import.
fn add_missing_hooks(text: &str, import: &Import) -> Result<String> {
    let settings = Settings::parse(text)?;
    let existing_hooks: Vec<_> = settings.list_other_handlers().iter().map(to_moved_hook).collect();
    for hook in &import.hooks {
        if !existing_hooks.contains(hook) {
            settings.add_handler(&hook.event, hook.group.clone(), &hook.handler)?;
        }
    }
    Ok(settings.to_text())
}
