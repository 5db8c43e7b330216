//! The logic of `import`: moves Claude Code's command hooks into a rule set.
//!
//! It writes the rules, then registers the entries that run them, and removes the hooks last. An interrupted import can
//! therefore duplicate a hook, which the next `import` repairs, but cannot lose one.
//!
//! An entry is the JSON object in a host's settings that runs hookrules on one event.

use anyhow::{Context as _, Result, bail, ensure};

use super::hook_translation::{ImportedRule, translate_hook};
use super::installer::{Frontend, InstallReport, Installer};
use super::settings::{Handler, Settings};
use super::user_file::UserFile;
use crate::base::digest::Digest;
use crate::base::text::{format_count, truncate_text};
use crate::catalog::Catalog;
use crate::catalog::discover::RuleSource;
use crate::catalog::trust_store::{self, TrustStore};
use crate::host::layout::{InstallScope, Style};
use crate::rules::host::Host;
use crate::rules::parse::parse_rule_file;
use crate::rules::parsed::RuleScope;
use crate::store::Store;
use crate::store::imports::{Import, MovedHook};
use crate::sys::fs::default_if_not_found;
use crate::sys::text_file::read_text;

pub const RULES_FILE_NAME: &str = "imported.toml";
const RULES_FILE_HEADER: &str =
    "# Hooks that `hookrules import` took out of Claude Code's settings. `hookrules uninstall` puts them back.
# Without its `when.host`, a rule runs on every agent.
";

/// A hook in the settings, and its equivalent rule.
struct TranslatedHook {
    handler: Handler,
    rule: ImportedRule,
}

impl<F: Frontend> Installer<'_, F> {
    /// Moves the hooks in the settings file of `scope` to a rule set in `destination`.
    pub fn import_hooks(&mut self, scope: InstallScope, destination: &RuleSource) -> Result<()> {
        let store = self.require_store()?;
        let file = self.read_settings_file(Host::Claude, scope)?;
        let settings = file.parse_settings_for_host(Host::Claude)?;
        let hooks = self.translate_hooks(&settings, &file, destination.scope)?;
        self.report_other_project_hooks(scope, &file)?;
        let hook_count = hooks.len();
        if hook_count == 0 {
            return self.send_report(InstallReport::NothingToImport { file: &file });
        }
        let rules_path = format!("{}/{RULES_FILE_NAME}", destination.path);
        let rules_file = UserFile::read(&rules_path, self.catalog)?;
        let old_rules_text = default_if_not_found(read_text(&rules_path))?;
        let new_rules_text = append_rules(&old_rules_text, &hooks, destination, store)
            .with_context(|| format!("{} was not modified", rules_file.display_path))?;
        if self.is_dry_run {
            self.send_report(InstallReport::PlannedChange { file: &rules_file, new_text: &new_rules_text })?;
            for hook in hooks {
                settings.remove_handler(hook.handler, Style::Groups);
            }
            self.send_report(InstallReport::PlannedChange { file: &file, new_text: &settings.to_text() })?;
            return self.send_report(InstallReport::PlannedImport { hook_count });
        }

        let entry_scope = self.select_entry_scope(scope, &settings)?;
        let previous_import =
            Import::load_all(store).into_iter().find(|import| import.settings == file.path).unwrap_or_default();
        let is_rules_file_unedited =
            old_rules_text.is_empty() || previous_import.rules_digest == Some(Digest::from_bytes(&old_rules_text));
        let mut import = Import {
            settings: file.path.clone(),
            registered_in: self.read_settings_file(Host::Claude, entry_scope)?.path,
            rules: rules_path,
            is_project_file: scope == InstallScope::Project,
            rules_digest: is_rules_file_unedited.then(|| Digest::from_bytes(&new_rules_text)),
            hooks: previous_import.hooks,
        };
        for moved_hook in hooks.iter().map(|hook| to_moved_hook(&hook.handler)) {
            if !import.hooks.contains(&moved_hook) {
                import.hooks.push(moved_hook);
            }
        }
        import.save_record(store).map_err(|error| store.describe_error(&error))?;
        trust_store::trust_file(store, destination, RULES_FILE_NAME, &new_rules_text)
            .context("cannot mark the imported rules as trusted")?;
        rules_file.write(Some(&new_rules_text))?;
        let supported_events: Vec<_> = hooks.iter().map(|hook| hook.rule.event.clone()).collect();
        self.install_hook(Host::Claude, entry_scope, &supported_events)?;
        self.remove_hooks(&import.hooks, scope)?;
        self.frontend.record_change(&format!(
            "{} were imported into {}",
            format_count(hook_count, "hook"),
            import.rules
        ));
        self.send_report(InstallReport::Imported { scope, rules_file: &rules_file, hook_count })
    }

    /// Returns the hooks that have an equivalent rule. Reports each hook that has no equivalent rule, and each async
    /// hook, whose behaviour changes.
    fn translate_hooks(
        &mut self,
        settings: &Settings,
        file: &UserFile,
        rule_scope: RuleScope,
    ) -> Result<Vec<TranslatedHook>> {
        let mut hooks = Vec::new();
        for handler in settings.list_other_handlers() {
            let description = &describe_hook(&handler);
            match translate_hook(&handler, rule_scope) {
                Ok(rule) => {
                    if rule.is_async {
                        self.send_note(&format!(
                            "{description} is async, so it becomes a job, whose output does not reach the model"
                        ))?;
                    }
                    hooks.push(TranslatedHook { handler, rule });
                }
                Err(error) => {
                    self.send_report(InstallReport::HookSkipped { file, description, reason: &error.to_string() })?
                }
            }
        }
        Ok(hooks)
    }

    /// Reports the hooks in the project's settings files other than `imported_file`.
    fn report_other_project_hooks(&mut self, imported_scope: InstallScope, imported_file: &UserFile) -> Result<()> {
        for (scope, reason) in [
            (InstallScope::Team, "that file is shared with the team"),
            (InstallScope::Project, "`hookrules import --project` imports the hooks of that file"),
        ] {
            if scope != imported_scope
                && let Ok(file) = self.read_settings_file(Host::Claude, scope)
                && file.path != imported_file.path
            {
                for handler in file.parse_settings().iter().flat_map(Settings::list_other_handlers) {
                    self.send_report(InstallReport::HookSkipped {
                        file: &file,
                        description: &describe_hook(&handler),
                        reason,
                    })?;
                }
            }
        }
        Ok(())
    }

    /// Returns the scope of the entries that will run the rules imported from `settings`. Existing user entries are
    /// reused, because a project entry in addition would deliver each event twice.
    fn select_entry_scope(&self, scope: InstallScope, settings: &Settings) -> Result<InstallScope> {
        let user_settings = self.read_settings_file(Host::Claude, InstallScope::User)?.parse_settings()?;
        let has_only_user_entries =
            !user_settings.list_registrations().is_empty() && settings.list_registrations().is_empty();
        Ok(if has_only_user_entries { InstallScope::User } else { scope })
    }

    /// Removes `hooks` from the settings file of `scope`.
    fn remove_hooks(&self, hooks: &[MovedHook], scope: InstallScope) -> Result<()> {
        let file = self.read_settings_file(Host::Claude, scope)?;
        let settings = file.parse_settings()?;
        let original_text = self.recover_original_text(Host::Claude, &file)?;
        for handler in settings.list_other_handlers() {
            if hooks.contains(&to_moved_hook(&handler)) {
                settings.remove_handler(handler, Style::Groups);
            }
        }
        self.write_with_undo(Host::Claude, &file, &settings.to_text(), original_text.as_deref())
    }
}

/// Returns `old_rules_text` with a rule appended for each of `hooks` that it does not contain yet. Fails if the result
/// does not parse, or if `old_rules_text` is an untrusted project file.
fn append_rules(old_rules_text: &str, hooks: &[TranslatedHook], source: &RuleSource, store: &Store) -> Result<String> {
    let mut text = if old_rules_text.is_empty() {
        RULES_FILE_HEADER.to_owned()
    } else {
        format!("{}\n", old_rules_text.trim_end())
    };
    let mut names: Vec<String> =
        parse_rule_file(old_rules_text, source.scope).iter_rules().map(|rule| rule.name.clone()).collect();
    for TranslatedHook { rule, .. } in hooks {
        if text.contains(&rule.body) {
            continue;
        }
        let numbered_names = (2..).map(|number| format!("{}-{number}", rule.name));
        let mut candidates = std::iter::once(rule.name.clone()).chain(numbered_names);
        let name = candidates.find(|name| !names.contains(name)).unwrap_or_default();
        text += &format!("\n[[rule]]\nname = \"{name}\"\n{}", rule.body);
        names.push(name);
    }
    if let Some(error) = parse_rule_file(&text, source.scope).diagnostics.find_first_error() {
        bail!("line {}: {}", error.get_line_number(&text), error.message);
    }
    let trusted_files = TrustStore::load_for_source(store, source);
    let is_trusted = source.scope != RuleScope::Project
        || old_rules_text.is_empty()
        || [old_rules_text, &text].iter().any(|rules_text| trusted_files.is_text_trusted(RULES_FILE_NAME, rules_text));
    ensure!(is_trusted, "its current content is not trusted. Read it, then run `hookrules trust`");
    Ok(text)
}

/// Returns a diagnostic for each imported hook that is in its settings file again, and therefore runs twice.
pub fn find_duplicate_hooks(catalog: &Catalog) -> Vec<String> {
    let mut problems = Vec::new();
    for import in Import::load_all(&catalog.store) {
        let Ok(file) = UserFile::read(&import.settings, catalog) else { continue };
        let flag = if import.is_project_file { " --project" } else { "" };
        for handler in file.parse_settings().iter().flat_map(Settings::list_other_handlers) {
            if import.hooks.contains(&to_moved_hook(&handler)) {
                let description = describe_hook(&handler);
                problems.push(format!(
                    "{} has {description} again, so it runs twice. Run `hookrules import{flag}`",
                    file.display_path
                ));
            }
        }
    }
    problems
}

/// Formats the event of `handler` and the start of its command, URL, prompt or tool, for a message.
fn describe_hook(handler: &Handler) -> String {
    let target = ["command", "url", "prompt", "tool"].iter().find_map(|key| handler.value[key].as_str());
    format!("the {} hook `{}`", handler.event, truncate_text(target.unwrap_or(""), 60))
}

pub fn to_moved_hook(handler: &Handler) -> MovedHook {
    MovedHook { event: handler.event.clone(), group: handler.group.clone(), handler: handler.value.clone() }
}
