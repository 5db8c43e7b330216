//! `{{claude_login}}`: a file with only those Claude Code user settings that authentication requires.
//!
//! If Claude Code is started with settings disabled, it loads none of the user's permissions, hooks or plugins, but
//! also none of the authentication settings. This file restores the authentication settings.

use serde_json::Value;
use thiserror::Error;

use super::environment::Environment;
use crate::base::json;
use crate::host;
use crate::install::settings::Settings;
use crate::rules::host::Host;
use crate::rules::model::CommandSpec;
use crate::rules::template::Variable;
use crate::store::{StateError, Store};
use crate::sys::fs::default_if_not_found;
use crate::sys::text_file::read_text;

const LOGIN_KEYS: [&str; 10] = [
    "apiKeyHelper",
    "awsAuthRefresh",
    "awsCredentialExport",
    "env",
    "forceLoginGatewayUrl",
    "forceLoginMethod",
    "forceLoginOrgUUID",
    "gcpAuthRefresh",
    "modelOverrides",
    "proxyAuthHelper",
];

/// Returns the name of this process's login file. The settings are passed in a file because other users can read
/// command-line arguments. Garbage collection removes a `.tmp` file that remains after a crash.
fn get_login_file_name() -> String {
    format!("login.{}.tmp", std::process::id())
}

pub fn get_login_file_path(store: &Store) -> String {
    store.get_root().join(get_login_file_name()).to_string_lossy().into()
}

#[derive(Debug, Error)]
pub enum LoginError {
    #[error("cannot read the authentication settings in {path}: {cause}")]
    Unreadable { path: String, cause: Box<dyn std::error::Error> },
    #[error(transparent)]
    State(StateError),
}

/// Deletes the login file on drop.
pub struct LoginFile<'a>(&'a Store);

impl<'a> LoginFile<'a> {
    /// Writes the login file. Returns `None` if `command` does not use `{{claude_login}}`.
    pub fn write(
        store: &'a Store,
        command: &CommandSpec,
        environment: &Environment,
    ) -> Result<Option<Self>, LoginError> {
        if !command.uses_variable(Variable::ClaudeLogin) {
            return Ok(None);
        }
        let layout = host::get_adapter(Host::Claude).setup.get_layout();
        let home = environment.get_variable("HOME").unwrap_or_default();
        let user_directory = layout.resolve_user_directory(&home, |name| environment.get_variable(name));
        let path = format!("{user_directory}/{}", layout.user_file);
        let read_settings = || Ok(Settings::parse(&default_if_not_found(read_text(&path))?)?);
        let settings = read_settings().map_err(|cause| LoginError::Unreadable { path: path.clone(), cause })?;
        let mut login_settings = settings.get_members();
        login_settings.retain(|key, _| LOGIN_KEYS.contains(&key.as_str()));
        // In Claude Code, settings override environment variables, but the rule's `env` must take precedence, so the
        // variables that the rule sets are removed from the settings.
        if let Some(Value::Object(env)) = login_settings.get_mut("env") {
            env.retain(|name, _| command.env.iter().all(|(rule_variable, _)| rule_variable != name));
        }
        store
            .replace_file(&get_login_file_name(), &json::to_json_line(&login_settings))
            .map_err(|error| LoginError::State(store.describe_error(&error)))?;
        Ok(Some(Self(store)))
    }
}

impl Drop for LoginFile<'_> {
    fn drop(&mut self) {
        self.0.remove_file(&get_login_file_name()).ok();
    }
}
