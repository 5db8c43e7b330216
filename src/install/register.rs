//! The logic of `install`: registers the hook in the settings of a host.
//!
//! An entry is the JSON object in a host's settings that runs hookrules on one event. The wake entry (`hook --wake`)
//! resumes an idle session when a background job reports.

use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Context as _, Result, ensure};
use serde_json::Value;

use super::executable_path::ExecutablePath;
use super::installer::{Frontend, InstallReport, Installer};
use super::registration::{self, OLDEST_HOST_VERSION};
use super::settings::Registration;
use super::user_file::UserFile;
use crate::catalog::Catalog;
use crate::catalog::rule_file::RuleFile;
use crate::engine::timeout_budget::HostTimeout;
use crate::host::capabilities::{HostVersion, Registrable};
use crate::host::get_adapter;
use crate::host::layout::{HookCall, InstallScope, Plugin, quote_program};
use crate::rules::events::EventName;
use crate::rules::host::Host;
use crate::rules::parsed::RuleScope;
use crate::sys::fs::find_on_path;

struct InstallOptions<'a> {
    host: Host,
    scope: InstallScope,
    /// The events that are registered without a check of the host's version, because the host is known to accept them.
    supported_events: &'a [EventName],
}

struct SettingsChange {
    new_text: String,
    /// The content of the file before the first `install`, or `None` if it did not exist.
    original_text: Option<String>,
    /// The number of events that `new_text` registers.
    event_count: usize,
}

impl<F: Frontend> Installer<'_, F> {
    /// Registers the hook with `host`, which is known to accept `supported_events` regardless of its version.
    pub fn install_hook(&mut self, host: Host, scope: InstallScope, supported_events: &[EventName]) -> Result<()> {
        self.require_store()?;
        let options = InstallOptions { host, scope, supported_events };
        let file = self.read_settings_file(host, scope)?;
        let change = match get_adapter(host).setup.get_plugin() {
            Some(plugin) => self.plan_plugin(plugin, &options, &file)?,
            None => self.plan_entries(&options, &file)?,
        };
        let is_changed = file.text.as_ref() != Some(&change.new_text);
        if is_changed {
            if self.is_dry_run {
                return self.send_report(InstallReport::PlannedChange { file: &file, new_text: &change.new_text });
            }
            self.write_with_undo(host, &file, &change.new_text, change.original_text.as_deref())?;
        }
        self.send_report(InstallReport::Registered {
            host,
            scope,
            file: &file,
            event_count: change.event_count,
            is_changed,
        })?;
        if let Some(host_registration) = registration::find_host_registration(host, &self.project, self.catalog) {
            for problem in &host_registration.problems {
                self.send_note(problem)?;
            }
        }
        Ok(())
    }

    /// Computes the new content of `file` for a host that runs hookrules through `plugin`. Writes nothing.
    fn plan_plugin(&mut self, plugin: &Plugin, options: &InstallOptions, file: &UserFile) -> Result<SettingsChange> {
        let can_overwrite = file.text.as_ref().is_none_or(|text| plugin.parse_program(text).is_some());
        ensure!(can_overwrite, "{} was not modified, because hookrules did not write it", file.display_path);
        Ok(SettingsChange {
            new_text: plugin.render_source(&self.select_program(options.scope, &[])?.path),
            original_text: None,
            event_count: get_adapter(options.host).events.len(),
        })
    }

    /// Computes the new content of `file` for a host that has command hooks. Writes nothing.
    fn plan_entries(&mut self, options: &InstallOptions, file: &UserFile) -> Result<SettingsChange> {
        let InstallOptions { host, scope, .. } = *options;
        let setup = get_adapter(host).setup;
        let settings = file.parse_settings_for_host(host)?;
        let existing_entries = settings.list_registrations();
        let mut rule_files = self.frontend.load_rule_files(&self.project)?;
        rule_files.retain(|file| scope != InstallScope::Team || file.source.scope != RuleScope::User);
        let program = self.select_program(scope, &existing_entries)?;
        let mut entries = self.build_entries(options, &program, &existing_entries, &rule_files)?;
        let event_count = entries.len();
        // An existing wake entry is kept, because the rules of another project may require it.
        let needs_wake_entry = settings.has_wake_entry()
            || rule_files.iter().flat_map(|file| file.get_parsed().iter_rules()).any(|rule| rule.action.can_wake());
        if needs_wake_entry
            && scope != InstallScope::Team
            && let Some(handler) =
                setup.build_wake_handler(&quote_program(&program.path, program.shell_word.as_deref()))
        {
            entries.push((EventName::Stop.to_string(), handler));
        }
        let original_text =
            if existing_entries.is_empty() { file.text.clone() } else { self.recover_original_text(host, file)? };
        settings.set_registrations(&entries, setup.get_layout().style).with_context(|| file.format_parse_failure())?;

        let new_text =
            if file.text.is_some() { settings.to_text() } else { format!("{}\n", settings.to_text().trim_end()) };
        Ok(SettingsChange { new_text, original_text, event_count })
    }

    /// Returns the native name and the handler of each event to register. Reports each event that a rule uses but that
    /// cannot be registered.
    fn build_entries(
        &mut self,
        options: &InstallOptions,
        program: &ExecutablePath,
        existing_entries: &[Registration],
        rule_files: &[RuleFile],
    ) -> Result<Vec<(String, Value)>> {
        let InstallOptions { host, scope, supported_events } = *options;
        let depends_on_version =
            get_adapter(host).events.iter().any(|support| matches!(support.registration, Registrable::Since(_)));
        // The host version on this machine is irrelevant to a shared entry, because a teammate may have an older
        // version.
        let local_version =
            if depends_on_version && scope != InstallScope::Team { query_host_version(host) } else { None };
        let mut entries = Vec::new();
        for event in EventName::iter_known() {
            let mut rules = rule_files.iter().flat_map(|file| file.get_parsed().iter_rules());
            let is_used_by_rule = rules.any(|rule| rule.iter_events().any(|rule_event| *rule_event == event));
            let support = get_adapter(host).find_event_support(&event);
            // An existing entry and its timeout are kept, because the rules of another project may require them.
            let existing_entry = support.and_then(|support| {
                existing_entries.iter().find(|entry| entry.handler.event == support.get_native_name())
            });
            // `None` means the latest version.
            let assumed_version = match existing_entry {
                _ if supported_events.contains(&event) => None,
                Some(_) => local_version,
                None => local_version.or(Some(OLDEST_HOST_VERSION)),
            };
            let Some(support) = support.filter(|support| support.is_registrable(assumed_version)) else {
                if is_used_by_rule {
                    self.send_note(&format!(
                        "a rule uses {event}, which cannot be registered with this {}",
                        host.get_display_name()
                    ))?;
                }
                continue;
            };
            if is_registered_by_default(&event) || is_used_by_rule || existing_entry.is_some() {
                let required_timeout =
                    HostTimeout::from_command_timeouts(&registration::list_run_timeouts(rule_files, &event)).0;
                let existing_timeout = existing_entry.and_then(|entry| entry.timeout).unwrap_or_default();
                let timeout =
                    required_timeout.max(existing_timeout).clamp(support.timeouts.default, support.timeouts.max);
                let shell_word = program.shell_word.as_deref();
                let call = HookCall { host, program: &program.path, shell_word, support, timeout, scope };
                entries.push((support.get_native_name().to_owned(), get_adapter(host).setup.build_handler(&call)));
            }
        }
        Ok(entries)
    }

    /// Returns the path by which the entries run hookrules.
    fn select_program(&mut self, scope: InstallScope, existing_entries: &[Registration]) -> Result<ExecutablePath> {
        if scope == InstallScope::Team {
            return Ok(ExecutablePath::from_program_name());
        }
        let program = ExecutablePath::find_current_executable(existing_entries, &self.catalog.home)?;
        if program.is_versioned() {
            self.send_note(&format!(
                "{} contains a version number, so run `hookrules install` again after an upgrade",
                program.path
            ))?;
        }
        Ok(program)
    }
}

/// Returns true if the executable of `host` is on PATH, or its user directory exists.
pub fn is_host_present(host: Host, catalog: &Catalog) -> bool {
    find_on_path(host.get_name()).next().is_some()
        || Path::new(&registration::get_user_directory(host, catalog)).is_dir()
}

/// Returns true if `event` is registered even if no rule uses it, so that most new rules need no further `install`.
fn is_registered_by_default(event: &EventName) -> bool {
    use EventName::*;
    let is_turn_event = matches!(event, UserPromptSubmit | PreToolUse | PostToolUse | Stop | StopFailure | Interrupt);
    is_turn_event
        || PreToolUse.covers_event(event)
        || matches!(event, SessionStart | SessionEnd | Notification | PreCompact)
}

/// Runs the executable of `host` with `--version`, and parses its output.
fn query_host_version(host: Host) -> Option<HostVersion> {
    let output = Command::new(host.get_name()).arg("--version").stdin(Stdio::null()).output().ok()?;
    let parse_version =
        |token: &str| token.split('.').map(|number| number.parse().ok()).collect::<Option<Vec<u32>>>()?.try_into().ok();
    String::from_utf8_lossy(&output.stdout).split_whitespace().find_map(parse_version)
}
