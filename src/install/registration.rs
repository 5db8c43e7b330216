//! Finds the hook's registrations: the settings files, the events and the timeouts.
//!
//! An entry is the JSON object in a host's settings that runs hookrules on one event. A shared entry is committed with
//! the project, and applies to the whole team. The wake entry (`hook --wake`) resumes an idle session when a background
//! job reports.

use std::collections::BTreeSet;

use super::health;
use super::settings::Settings;
use crate::base::time::Duration;
use crate::catalog::Catalog;
use crate::catalog::rule_file::RuleFile;
use crate::engine::timeout_budget::{self, HostTimeout};
use crate::host::capabilities::{EventSupport, HostVersion};
use crate::host::get_adapter;
use crate::host::layout::{InstallScope, SHARED_FLAG};
use crate::rules::events::EventName;
use crate::rules::host::Host;
use crate::rules::set::RuleSet;
use crate::sys::env::get_variable;
use crate::sys::text_file::read_text;

/// The version that is assumed for a host whose version is unknown.
pub const OLDEST_HOST_VERSION: HostVersion = [0, 0, 0];

/// The hook's entries in the settings of one host.
pub struct HostRegistration {
    pub host: Host,
    /// The paths of the settings files that hold the entries.
    pub files: Vec<String>,
    /// True if `files` includes the user's settings file, as opposed to only project files.
    is_in_user_settings: bool,
    has_wake_entry: bool,
    /// The registered events, each with the host timeout that the hook assumes.
    pub events: Vec<(EventName, Duration)>,
    /// The diagnostics, each of which includes the command that fixes the problem.
    pub problems: Vec<String>,
}

impl HostRegistration {
    /// Returns the registered timeout of `event`, or `None` if `event` is not registered.
    fn get_timeout(&self, event: &EventName) -> Option<Duration> {
        self.events.iter().find(|(registered_event, _)| registered_event == event).map(|&(_, timeout)| timeout)
    }

    /// Returns true if a registered event is one that old host versions reject. `install` has then detected a host
    /// version that supports every event.
    fn has_version_dependent_event(&self) -> bool {
        let is_version_dependent = |event| {
            find_registrable_support(self.host, event)
                .is_some_and(|support| !support.is_registrable(Some(OLDEST_HOST_VERSION)))
        };
        self.events.iter().any(|(event, _)| is_version_dependent(event))
    }

    /// Returns a diagnostic if `event` can be registered with the host, but is not.
    fn check_event(&self, event: &EventName) -> Option<String> {
        let support = find_registrable_support(self.host, event).filter(|_| self.get_timeout(event).is_none())?;
        let is_supported = support.is_registrable(Some(OLDEST_HOST_VERSION)) || self.has_version_dependent_event();
        let fix = format_command("install", self.host, !self.is_in_user_settings);
        let requirement = if is_supported { "" } else { " with a current version of the host on PATH" };
        Some(format!("{event} is not registered with {}. Run {fix}{requirement}", self.host.get_display_name()))
    }

    /// Returns a diagnostic with its fix, if a rule in `sets` wakes a session and the `hook --wake` entry is not
    /// registered.
    pub fn check_wake_entry(&self, sets: &[RuleSet]) -> Option<String> {
        (get_adapter(self.host).capabilities.can_wake && !self.has_wake_entry && sets.iter().any(|set| set.can_wake))
            .then(|| {
                format!(
                    "the `hook --wake` entry is not registered, so `wake` results are delivered as `context`. Run {}",
                    format_command("install", self.host, !self.is_in_user_settings)
                )
            })
    }

    pub fn format_removal_hint(&self) -> String {
        let uninstall_command = format_command("uninstall", self.host, !self.is_in_user_settings);
        format!(
            "the hook is still registered with {}. {uninstall_command} removes it there",
            self.host.get_display_name()
        )
    }

    /// Returns a diagnostic for each unregistered event that rules on `events` need, and that `install` is certain to
    /// register.
    pub fn check_fixable_events(&self, events: &[EventName]) -> Vec<String> {
        let version = if self.has_version_dependent_event() { None } else { Some(OLDEST_HOST_VERSION) };
        let supported_events = get_adapter(self.host).events.iter().filter(|support| support.is_registrable(version));
        let required_events =
            supported_events.filter(|support| events.iter().any(|event| event.covers_event(&support.event)));
        required_events.filter_map(|support| self.check_event(&support.event)).collect()
    }
}

pub fn get_user_directory(host: Host, catalog: &Catalog) -> String {
    get_adapter(host).setup.get_layout().resolve_user_directory(&catalog.home, get_variable)
}

/// Returns the paths of the settings files of `host`: the user's file, then the files of `project`.
pub fn list_settings_paths(host: Host, project: &str, catalog: &Catalog) -> Vec<String> {
    let layout = get_adapter(host).setup.get_layout();
    let mut files = vec![format!("{}/{}", get_user_directory(host, catalog), layout.user_file)];
    files.extend(layout.project_files.iter().map(|file| format!("{project}/{}/{file}", layout.project_directory)));
    files
}

/// Returns the path of the settings file that holds the entries of `scope`.
pub fn get_settings_path(host: Host, scope: InstallScope, project: &str, catalog: &Catalog) -> String {
    let mut files = list_settings_paths(host, project, catalog);
    files.remove(match scope {
        InstallScope::User => 0,
        InstallScope::Project => 1,
        InstallScope::Team => files.len() - 1,
    })
}

/// Returns true if two entries may deliver each event of a session in `project`: `host` also reads Claude Code's
/// settings, or the project has a shared entry. Every hook call runs this function, so for speed it searches the text
/// of the project's settings file instead of parsing the file.
pub fn may_have_two_entries(host: Host, project: &str) -> bool {
    let layout = get_adapter(host).setup.get_layout();
    let committed_path =
        layout.project_files.last().map(|file| format!("{project}/{}/{file}", layout.project_directory));
    layout.reads_claude_settings
        || committed_path.and_then(|file| read_text(&file).ok()).is_some_and(|text| text.contains(SHARED_FLAG))
}

/// Formats the command line of `subcommand`, which is `install` or `uninstall`, for a message.
fn format_command(subcommand: &str, host: Host, is_for_project: bool) -> String {
    let host_option = if host == Host::Claude { String::new() } else { format!(" --host {host}") };
    format!("`hookrules {subcommand}{host_option}{}`", if is_for_project { " --project" } else { "" })
}

/// Returns `None` if no version of `host` accepts a hook for `event`.
pub fn find_registrable_support(host: Host, event: &EventName) -> Option<&'static EventSupport> {
    get_adapter(host).find_event_support(event).filter(|support| support.is_registrable(None))
}

/// Returns the registration of each host that the hook is registered with.
pub fn find_registrations(project: &str, catalog: &Catalog) -> Vec<HostRegistration> {
    Host::ALL.iter().filter_map(|&host| find_host_registration(host, project, catalog)).collect()
}

/// Returns `None` if the hook is not registered with `host`.
pub fn find_host_registration(host: Host, project: &str, catalog: &Catalog) -> Option<HostRegistration> {
    let mut registration = HostRegistration {
        host,
        files: Vec::new(),
        is_in_user_settings: false,
        has_wake_entry: false,
        events: Vec::new(),
        problems: Vec::new(),
    };
    let user_directory = get_user_directory(host, catalog);
    // The hook deduplicates an event that both a shared entry (`--shared`) and a personal entry deliver, so only two
    // entries of the same kind are a problem.
    let mut entry_keys = BTreeSet::new();
    let mut has_duplicate_entry = false;
    // If the project is the home directory, the user's file is also a project file.
    let mut visited_paths = BTreeSet::new();
    // Index 0 is the user's settings file. The remaining files are the project's.
    for (index, file) in list_settings_paths(host, project, catalog).into_iter().enumerate() {
        let Some(text) = read_text(&file).ok().filter(|_| visited_paths.insert(file.clone())) else { continue };
        let display_path = catalog.format_display_path(&file);
        if let Some(plugin) = get_adapter(host).setup.get_plugin() {
            let Some(program) = plugin.parse_program(&text) else { continue };
            let problem = health::check_program(&program)
                .or((plugin.render_source(&program) != text).then(|| "is not the plugin of this version".into()));
            registration.problems.extend(problem.map(|problem| {
                format!("{display_path} {problem}. Run {}", format_command("install", host, index > 0))
            }));
            registration.events = get_adapter(host)
                .events
                .iter()
                .map(|support| (support.event.clone(), support.timeouts.assumed))
                .collect();
            registration.is_in_user_settings |= index == 0;
            registration.files.push(file);
            continue;
        }
        let settings = match Settings::parse(&text) {
            Ok(settings) => settings,
            Err(error) => {
                registration.problems.push(format!("{display_path} does not parse, so its hooks do not run: {error}"));
                if text.contains("hookrules") {
                    registration.files.push(file);
                }
                continue;
            }
        };
        let entries = settings.list_registrations();
        registration.has_wake_entry |= settings.has_wake_entry();
        let settings_file = health::SettingsFile {
            host,
            path: &file,
            display_path: &display_path,
            user_directory: &user_directory,
            install_command: &format_command("install", host, index > 0).replace(
                "--project",
                if entries.iter().any(|entry| entry.is_shared) { SHARED_FLAG } else { "--project" },
            ),
        };
        registration.problems.extend(settings_file.find_problems(&settings, &entries));
        for entry in &entries {
            let Some(support) = get_adapter(host).find_support_by_native_name(&entry.handler.event) else { continue };
            has_duplicate_entry |= !entry_keys.insert((support.get_native_name(), entry.is_shared));
            if registration.get_timeout(&support.event).is_none() {
                registration.events.push((support.event.clone(), entry.timeout.unwrap_or(support.timeouts.assumed)));
            }
        }
        if !entries.is_empty() {
            registration.is_in_user_settings |= index == 0;
            registration.files.push(file);
        }
    }
    registration.problems.extend(health::find_disabling_settings(host, &user_directory, project, catalog));
    if has_duplicate_entry {
        let fix = if registration.files.len() > 1 {
            format_command("uninstall", host, true)
        } else {
            format_command("install", host, false)
        };
        registration.problems.push(format!(
            "the hook is registered twice with {}, so rules may fire twice. Run {fix}",
            host.get_display_name()
        ));
    }
    Some(registration).filter(|registration| !registration.files.is_empty())
}

pub const NOT_REGISTERED: &str = "the hook is not registered with any host. Run `hookrules install`";

/// Returns a diagnostic with its fix for each missing registration that a rule on `event` requires.
pub fn check_event_registration(registrations: &[HostRegistration], event: &EventName) -> Vec<String> {
    if registrations.is_empty() {
        return vec![NOT_REGISTERED.into()];
    }
    if registrations.iter().all(|registration| find_registrable_support(registration.host, event).is_none()) {
        return vec![format!("{event} is not registered, and `hookrules install` cannot register it with your hosts")];
    }
    let mut diagnostics: Vec<String> =
        registrations.iter().filter_map(|registration| registration.check_event(event)).collect();
    for diagnostic in
        registrations.iter().flat_map(|registration| registration.check_fixable_events(std::slice::from_ref(event)))
    {
        if !diagnostics.contains(&diagnostic) {
            diagnostics.push(diagnostic);
        }
    }
    diagnostics
}

/// Returns the diagnostics of [`check_event_registration`] for all `events`, without duplicates.
pub fn check_event_registrations(registrations: &[HostRegistration], events: &[EventName]) -> BTreeSet<String> {
    let known_events = EventName::iter_known().filter(|event| events.contains(event));
    let unknown_events = events.iter().filter(|event| !event.is_known()).cloned();
    known_events.chain(unknown_events).flat_map(|event| check_event_registration(registrations, &event)).collect()
}

/// Returns the timeouts of the commands that may run sequentially for one `event`.
pub fn list_run_timeouts(files: &[RuleFile], event: &EventName) -> Vec<Duration> {
    let delegates_timeout =
        timeout_budget::get_max_delegate_timeout(event, files.iter().flat_map(|file| file.get_parsed().iter_rules()));
    files
        .iter()
        .flat_map(|file| timeout_budget::list_run_timeouts(event, file.get_parsed().iter_rules()))
        .chain(delegates_timeout)
        .collect()
}

/// Returns a diagnostic with its fix, if the hook timeout of `host` is too short for commands with `timeouts`.
pub fn check_timeout_budget(
    host: Host,
    registrations: &[HostRegistration],
    event: &EventName,
    timeouts: &[Duration],
) -> Option<String> {
    let support = find_registrable_support(host, event)?;
    // A plugin has one timeout for all events.
    let max_timeout =
        if get_adapter(host).setup.get_plugin().is_some() { support.timeouts.assumed } else { support.timeouts.max };
    let host_timeout = registrations
        .iter()
        .find(|registration| registration.host == host)
        .and_then(|registration| registration.get_timeout(event))
        .unwrap_or(max_timeout);
    if HostTimeout(host_timeout).can_fit(timeouts) {
        return None;
    }
    let (host_timeout, fix) = if HostTimeout(max_timeout).can_fit(timeouts) {
        (host_timeout, format!("Run {}", format_command("install", host, false)))
    } else {
        (max_timeout, "Lower their `timeout`, or use `spawn`".into())
    };
    let total_timeout: Duration = timeouts.iter().copied().sum();
    Some(format!(
        "the `run` rules of {event} may take {total_timeout}, but the hook timeout of {} is {host_timeout}. {fix}",
        host.get_display_name()
    ))
}
