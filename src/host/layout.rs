//! The install layout of a host: its configuration directories and files, and the format of a hook entry in them. An
//! entry is the JSON object in a host's settings that runs hookrules on one event.

use serde_json::{Value, json};

use super::capabilities::EventSupport;
use crate::base::json::quote_string;
use crate::base::time::Duration;
use crate::rules::events::EventName;
use crate::rules::host::Host;

/// The last argument of an entry with [`InstallScope::Team`].
pub const SHARED_FLAG: &str = "--shared";

/// Describes where a host stores its configuration.
pub struct Layout {
    /// The default user directory, relative to the home directory.
    pub user_directory: &'static str,
    /// The configuration directory of a project, relative to its root.
    pub project_directory: &'static str,
    /// The environment variable that overrides the user directory.
    pub directory_variable: Option<&'static str>,
    /// A pair of the environment variable that overrides the parent of the user directory, and the name of the user
    /// directory within that parent.
    pub parent_variable: Option<(&'static str, &'static str)>,
    /// The environment variables that name additional configuration directories, which `install` does not write to.
    pub extra_directory_variables: &'static [&'static str],
    /// The names of the configuration files that can be outside the user, project and additional directories.
    pub extra_file_names: &'static [&'static str],
    /// The file that holds the user's hooks, relative to the user directory.
    pub user_file: &'static str,
    /// True if the host accepts comments in its JSON settings.
    pub allows_comments: bool,
    /// A TOML file in the user or project directory that can disable hooks.
    pub config_file: Option<&'static str>,
    /// The absolute paths of the settings that an administrator manages.
    pub managed_files: &'static [&'static str],
    /// The files that hold a project's hooks, relative to `project_directory`. The first is for
    /// [`InstallScope::Project`], and the last for [`InstallScope::Team`].
    pub project_files: &'static [&'static str],
    pub style: Style,
    /// True if the host also runs the hooks in Claude Code's settings.
    pub reads_claude_settings: bool,
    /// The remaining manual step, which `install` prints.
    pub post_install_note: &'static str,
}

impl Layout {
    pub const DEFAULT: Self = Self {
        user_directory: "",
        project_directory: "",
        directory_variable: None,
        parent_variable: None,
        extra_directory_variables: &[],
        extra_file_names: &[],
        user_file: "",
        allows_comments: false,
        config_file: None,
        managed_files: &[],
        project_files: &[],
        style: Style::Groups,
        reads_claude_settings: false,
        post_install_note: "Sessions that are already open may need a restart to see it.",
    };

    /// Returns the path of the user directory. An empty environment variable counts as unset.
    pub fn resolve_user_directory(&self, home: &str, get_variable: impl Fn(&str) -> Option<String>) -> String {
        let get_non_empty = |variable| get_variable(variable).filter(|value| !value.is_empty());
        if let Some(directory) = self.directory_variable.and_then(get_non_empty) {
            directory
        } else if let Some((variable, name)) = self.parent_variable
            && let Some(parent) = get_non_empty(variable)
        {
            format!("{parent}/{name}")
        } else {
            format!("{home}/{}", self.user_directory)
        }
    }
}

/// Specifies how a settings file lists the handlers of an event. A handler is the JSON object of one hook.
#[derive(Clone, Copy, PartialEq)]
pub enum Style {
    /// The handlers are in groups, each with a matcher: a pattern that selects events, for example by tool name.
    Groups,
    /// Like `Groups`, but the host records which handlers the user has approved by their indexes, so an edit must not
    /// change the indexes of the user's handlers.
    IndexStableGroups,
    /// The handlers are not grouped, and the file has a `version` key.
    Flat,
}

/// The source of a plugin. The line of `source` that starts with `declaration` holds the path of hookrules as a JSON
/// string.
pub struct Plugin {
    pub source: &'static str,
    pub declaration: &'static str,
}

impl Plugin {
    /// Returns the source of the plugin that runs `program`.
    pub fn render_source(&self, program: &str) -> String {
        let format_declaration = |program| format!("{}{};", self.declaration, quote_string(program));
        self.source.replacen(&format_declaration("hookrules"), &format_declaration(program), 1)
    }

    /// Returns the program that `source` runs, or `None` if `source` is not a version of this plugin.
    pub fn parse_program(&self, source: &str) -> Option<String> {
        let literal = source.lines().find_map(|line| line.strip_prefix(self.declaration))?.strip_suffix(';')?;
        serde_json::from_str(literal).ok()
    }
}

/// Specifies the sessions that an entry applies to.
#[derive(Clone, Copy, PartialEq)]
pub enum InstallScope {
    /// The user's sessions in all projects.
    User,
    /// The user's sessions in one project.
    Project,
    /// Everyone's sessions in one project. The entry is committed, so it contains no absolute path.
    Team,
}

/// An entry that is present in a settings file.
pub struct InstalledEntry<'a> {
    /// The host's native name for the event.
    pub event: &'a str,
    /// The index of the entry's group within the event, and the index of the entry within that group.
    pub position: (usize, usize),
    pub value: &'a Value,
}

/// The parameters of an entry that `install` writes.
pub struct HookCall<'a> {
    pub host: Host,
    /// The path or name of the hookrules executable.
    pub program: &'a str,
    /// The shell word for `program` in the user's existing entry, such as `"$HOME/bin/hookrules"`.
    pub shell_word: Option<&'a str>,
    pub support: &'a EventSupport,
    /// The timeout that the host is to apply to the hook.
    pub timeout: Duration,
    pub scope: InstallScope,
}

impl HookCall<'_> {
    /// Returns true if the entry needs a `--timeout` argument, because `timeout` is not the one that the hook assumes.
    pub fn has_explicit_timeout(&self) -> bool {
        self.timeout != self.support.timeouts.assumed
    }

    pub fn build_arguments(&self) -> Vec<String> {
        let mut arguments = vec!["hook".into(), "--host".into(), self.host.to_string()];
        if self.has_explicit_timeout() {
            arguments.extend(["--timeout".into(), format!("{}s", self.timeout.as_seconds())]);
        }
        if self.scope == InstallScope::Team {
            arguments.push(SHARED_FLAG.into());
        }
        arguments
    }

    /// Returns a shell command that always succeeds. Gemini CLI and Copilot CLI would treat exit status 127, which
    /// results from a removed binary, as a denial.
    pub fn format_command_line(&self) -> String {
        let command = format!("{} {}", quote_program(self.program, self.shell_word), self.build_arguments().join(" "));
        let warning =
            json!({"systemMessage": "This project has hookrules rules, which do not run: hookrules is not on PATH."});
        match (self.scope, &self.support.event) {
            // A compaction also sends SessionStart, and must not repeat the warning.
            (InstallScope::Team, EventName::SessionStart) => {
                format!("{command} 2>/dev/null || grep -q '\"compact\"' || echo '{warning}'")
            }
            (InstallScope::Team, _) => format!("{command} 2>/dev/null || true"),
            (InstallScope::User | InstallScope::Project, _) => format!("{command} || true"),
        }
    }
}

/// Returns `existing_word` if there is one, and otherwise `program` quoted for a shell.
pub fn quote_program(program: &str, existing_word: Option<&str>) -> String {
    existing_word.map_or_else(|| shlex::try_quote(program).unwrap_or_default().into(), Into::into)
}

/// Returns true if a shell would not parse `program` as one literal word.
pub fn needs_quoting(program: &str) -> bool {
    shlex::try_quote(program).is_ok_and(|quoted| quoted != program)
}
