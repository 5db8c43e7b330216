//! The data that a supervisor needs in addition to the job and its payload. The stored format must remain stable, so
//! this module has its own types instead of those of the rule model.

use serde::{Deserialize, Serialize};

use crate::base::time::{Duration, Time};
use crate::engine::effects::JobRequest;
use crate::engine::event::Event;
use crate::rules::model::{CommandSpec, StdinSource};
use crate::rules::template::Template;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct JobContext {
    command: StoredCommand,
    /// The time of the event.
    pub at: Time,
    pub home: String,
    /// The value of the `{{date}}` placeholder, which cannot be computed from the payload later.
    pub date: Option<String>,
    /// The values of the `{{file}}` placeholder, which cannot be computed from the payload later.
    pub files: Option<Vec<String>>,
    /// The working directory of a command that has no `dir`. `None` selects the project directory.
    #[serde(default)]
    pub default_dir: Option<String>,
    /// The name of the project. Set only if the project is in a linked worktree.
    #[serde(default)]
    pub project_name: Option<String>,
}

/// A command whose placeholders are not expanded, because their values may be secrets.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct StoredCommand {
    /// The program and its arguments.
    words: Vec<String>,
    dir: Option<String>,
    env: Vec<(String, String)>,
    stdin: StoredInput,
    timeout: Duration,
    /// The exit statuses that count as success.
    ok_exit: Vec<i32>,
}

/// The stored form of [`StdinSource`].
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum StoredInput {
    Payload,
    None,
    Conversation,
    NewConversation,
}

impl JobContext {
    pub fn new(request: &JobRequest, event: &Event) -> Self {
        Self {
            command: StoredCommand::from(&request.spec.command),
            at: event.time,
            home: event.home.clone(),
            date: request.date.clone(),
            files: request.files.clone(),
            default_dir: request.default_dir.clone(),
            project_name: event.project.get_linked_worktree_root().map(|_| event.project.get_name()),
        }
    }

    pub fn to_command(&self) -> CommandSpec {
        self.command.clone().into()
    }
}

impl From<&CommandSpec> for StoredCommand {
    fn from(command: &CommandSpec) -> Self {
        Self {
            words: command.argv.iter().map(Template::to_string).collect(),
            dir: command.dir.as_ref().map(Template::to_string),
            env: command.env.iter().map(|(name, value)| (name.clone(), value.to_string())).collect(),
            stdin: match command.stdin {
                StdinSource::Payload => StoredInput::Payload,
                StdinSource::None => StoredInput::None,
                StdinSource::Conversation => StoredInput::Conversation,
                StdinSource::NewConversation => StoredInput::NewConversation,
            },
            timeout: command.timeout,
            ok_exit: command.ok_exit.clone(),
        }
    }
}

impl From<StoredCommand> for CommandSpec {
    fn from(StoredCommand { words, dir, env, stdin, timeout, ok_exit }: StoredCommand) -> Self {
        Self {
            argv: words.into_iter().map(Template::from_validated).collect(),
            dir: dir.map(Template::from_validated),
            env: env.into_iter().map(|(name, value)| (name, Template::from_validated(value))).collect(),
            stdin: match stdin {
                StoredInput::Payload => StdinSource::Payload,
                StoredInput::None => StdinSource::None,
                StoredInput::Conversation => StdinSource::Conversation,
                StoredInput::NewConversation => StdinSource::NewConversation,
            },
            timeout,
            ok_exit,
        }
    }
}
