//! Starts the command of a background job, of a `run` rule, or of a `delegate` rule (an existing hook script).

use std::fs::DirBuilder;
use std::io::{self, ErrorKind};
use std::path::Path;
use std::process;
use std::time::SystemTime;

use thiserror::Error;
use walkdir::WalkDir;

use super::child::Child;
use super::environment::Environment;
use super::login::{LoginError, LoginFile};
use crate::base::text::escape_mentions_in_json;
use crate::base::time::Duration;
use crate::engine::environment::{JOB_MARKER_VARIABLES, RuleCheckpoint, TranscriptError};
use crate::engine::event::Event;
use crate::engine::template_context::Invocation;
use crate::host;
use crate::host::rows::SegmentKind;
use crate::rules::events::EventName;
use crate::rules::host::Host;
use crate::rules::model::{CommandSpec, StdinSource};
use crate::rules::template::Template;
use crate::scheduler::job::TRANSCRIPT_LAG;
use crate::store::Store;
use crate::sys::clock;
use crate::sys::env::set_umask;
use crate::sys::process_group::ProcessGroup;
use crate::transcript::render::render_segment;
use crate::transcript::{Delivery, TranscriptFile};

pub struct CommandSpawner<'a> {
    pub command: &'a CommandSpec,
    /// The arguments, directory and variables of `command`, with placeholders expanded.
    pub invocation: &'a Invocation,
    pub event: &'a Event,
    pub transcript: &'a TranscriptFile<'a>,
    /// The rule's transcript checkpoint, if the command advances it.
    pub checkpoint: Option<RuleCheckpoint>,
    pub environment: &'a Environment,
    pub kind: CommandKind<'a>,
    /// The value of `HOOKRULES_JOB`.
    pub job_marker: &'a str,
    pub timeout: Duration,
    /// The time between SIGTERM and SIGKILL.
    pub grace_period: Duration,
}

#[derive(Clone, Copy)]
pub enum CommandKind<'a> {
    /// The command of a job or of a `run` rule, which does not inherit the variables of the host session.
    Native,
    /// The hook script of a `delegate` rule, which inherits the session's variables, as a hook does.
    /// `env_file` overrides `CLAUDE_ENV_FILE`.
    Delegate { env_file: Option<&'a str> },
}

pub struct SpawnedCommand<'a> {
    pub child: Child,
    /// The transcript rows to record as delivered if the command succeeds.
    pub delivery: Delivery,
    dir: String,
    started_at: SystemTime,
    /// Retained so that the login file exists until this value is dropped.
    _login: Option<LoginFile<'a>>,
}

/// These errors quote the command with unexpanded placeholders, because an expanded value may be a secret.
#[derive(Debug, Error)]
pub enum StartError {
    #[error(transparent)]
    Transcript(#[from] TranscriptError),
    #[error(transparent)]
    Login(#[from] LoginError),
    #[error("cannot create the directory `{dir}`: {cause}")]
    CreateDirectory { dir: String, cause: io::Error },
    #[error("the project directory {0} does not exist")]
    ProjectMissing(String),
    #[error("cannot start `{0}`: the program is not found")]
    NotFound(String),
    #[error("cannot start `{0}`: the interpreter on its #! line is not found, or that line ends in CRLF")]
    NoInterpreter(String),
    #[error("cannot start `{0}`: an argument or a variable is too long; read it from stdin")]
    ArgumentTooLong(String),
    #[error("cannot start `{0}`: an argument or a variable contains a NUL byte; read it from stdin")]
    NulByte(String),
    #[error("cannot start `{program}`: {cause}")]
    Spawn { program: String, cause: io::Error },
}

impl StartError {
    /// Returns true if a value from the payload caused this error for `command`, and false for a configuration error.
    pub fn is_caused_by_call(&self, command: &CommandSpec) -> bool {
        let uses_payload =
            |template: &Template| template.iter_placeholders().any(|placeholder| placeholder.is_from_payload());
        match self {
            Self::ArgumentTooLong(_) | Self::NulByte(_) => command.iter_templates().any(uses_payload),
            Self::CreateDirectory { .. } => command.dir.as_ref().is_some_and(uses_payload),
            // An earlier tool call can delete the project directory.
            Self::ProjectMissing(_) => true,
            Self::Transcript(_) | Self::Login(_) | Self::NotFound(_) | Self::NoInterpreter(_) | Self::Spawn { .. } => {
                false
            }
        }
    }
}

impl SpawnedCommand<'_> {
    /// Returns true if a file under the working directory has changed since the start. Checks at most 50,000 entries.
    pub fn has_modified_files(&self) -> bool {
        let files =
            WalkDir::new(&self.dir).into_iter().flatten().take(50_000).filter(|entry| entry.file_type().is_file());
        files.filter_map(|file| file.metadata().ok()?.modified().ok()).any(|modified| modified >= self.started_at)
    }
}

impl CommandSpawner<'_> {
    pub fn spawn_command<'s>(&self, store: &'s Store) -> Result<SpawnedCommand<'s>, StartError> {
        let (input, delivery) = self.build_stdin()?;
        self.prepare_directory()?;
        let login = LoginFile::write(store, self.command, self.environment)?;
        let started_at = SystemTime::now();
        let directory = &self.invocation.dir;
        let group = match self.kind {
            CommandKind::Native => {
                ProcessGroup::spawn_session(self.build_process(), directory, self.environment.umask, input)
            }
            CommandKind::Delegate { .. } => ProcessGroup::spawn_hook(self.build_process(), directory, input),
        };
        let child =
            Child::new(group.map_err(|cause| self.classify_spawn_error(cause))?, self.timeout, self.grace_period);
        Ok(SpawnedCommand { child, delivery, dir: self.invocation.dir.clone(), started_at, _login: login })
    }

    /// Returns the command's stdin, and the transcript rows to record as delivered if the command succeeds.
    fn build_stdin(&self) -> Result<(Vec<u8>, Delivery), TranscriptError> {
        let input = match self.command.stdin {
            StdinSource::Payload => self.build_payload_line(),
            StdinSource::None => Vec::new(),
            StdinSource::Conversation => {
                let unwritten_reply = self.wait_for_last_reply().unwrap_or_default();
                (self.transcript.render_latest_rows()? + &unwritten_reply).into_bytes()
            }
            StdinSource::NewConversation => {
                // A reply that is still unwritten is delivered with the next run, and therefore only once.
                self.wait_for_last_reply();
                let (text, delivery) = self.transcript.render_new_rows(self.checkpoint.unwrap_or_default())?;
                return Ok((text.into_bytes(), delivery));
            }
        };
        let delivery =
            self.checkpoint.map(|checkpoint| self.transcript.create_full_delivery(checkpoint)).transpose()?;
        Ok((input, delivery.unwrap_or_default()))
    }

    /// Waits for the turn's last reply, which a host writes shortly after the Stop event. Returns the payload's copy of
    /// the reply if the transcript does not have it within [`TRANSCRIPT_LAG`].
    fn wait_for_last_reply(&self) -> Option<String> {
        wait_for_transcript_write(self.event);
        let reply_text =
            self.event.payload.get_string("last_assistant_message").filter(|_| self.event.name == EventName::Stop)?;
        let reply = render_segment(SegmentKind::Reply, &reply_text);
        let is_recent = || (clock::get_current_time() - self.event.time).abs() < TRANSCRIPT_LAG;
        loop {
            let last_message = self.transcript.render_last_message();
            if last_message.ends_with(&reply) {
                return None;
            }
            if !is_recent() {
                return (!last_message.is_empty() && !last_message.starts_with("Assistant: ")).then_some(reply);
            }
            std::thread::sleep(std::time::Duration::from_millis(20));
        }
    }

    /// Returns the payload as one line of JSON. If the command runs a coding agent's CLI, `@` mentions are escaped.
    fn build_payload_line(&self) -> Vec<u8> {
        let line = self.event.payload.to_line();
        if self.command.find_agent().is_some() {
            escape_mentions_in_json(&String::from_utf8_lossy(&line)).into_bytes()
        } else {
            line
        }
    }

    /// Creates the working directory if the rule sets `dir`, and otherwise checks that the project directory exists.
    fn prepare_directory(&self) -> Result<(), StartError> {
        let Some(dir) = &self.command.dir else {
            let project = &self.invocation.dir;
            return if Path::new(project).is_dir() { Ok(()) } else { Err(StartError::ProjectMissing(project.clone())) };
        };
        let previous_umask = set_umask(self.environment.umask);
        let result = DirBuilder::new().recursive(true).create(&self.invocation.dir);
        set_umask(previous_umask);
        result.map_err(|cause| StartError::CreateDirectory { dir: dir.to_string(), cause })
    }

    fn get_program(&self) -> &str {
        self.invocation.command.first().map_or("", String::as_str)
    }

    fn build_process(&self) -> process::Command {
        let Invocation { command: argv, dir, env } = self.invocation;
        let mut process = process::Command::new(self.get_program());
        process.args(argv.iter().skip(1));
        match self.kind {
            CommandKind::Native => {
                process.env_clear().envs(self.environment.iter_variables());
                for name in Host::ALL.iter().flat_map(|&host| host::get_adapter(host).payloads.get_session_variables())
                {
                    process.env_remove(name);
                }
                process.env("CLAUDE_PROJECT_DIR", &self.event.project.directory);
            }
            CommandKind::Delegate { env_file } => {
                process.env("CLAUDE_PROJECT_DIR", &self.event.project.start_directory);
                process.envs(env_file.map(|file| ("CLAUDE_ENV_FILE", file)));
            }
        }
        process
            .env("PWD", dir)
            .envs(env.iter().cloned())
            .envs(JOB_MARKER_VARIABLES.map(|name| (name, self.job_marker)));
        process
    }

    fn classify_spawn_error(&self, cause: io::Error) -> StartError {
        let program = self.command.argv.first().map(ToString::to_string).unwrap_or_default();
        let mut values = self.invocation.command.iter().chain(self.invocation.env.iter().map(|(_, value)| value));
        match cause.kind() {
            ErrorKind::InvalidInput if values.any(|value| value.contains('\0')) => StartError::NulByte(program),
            ErrorKind::NotFound if Path::new(&self.invocation.dir).join(self.get_program()).is_file() => {
                StartError::NoInterpreter(program)
            }
            ErrorKind::NotFound => StartError::NotFound(program),
            ErrorKind::ArgumentListTooLong => StartError::ArgumentTooLong(program),
            _ => StartError::Spawn { program, cause },
        }
    }
}

/// Sleeps for the remainder of the host's write delay, so that the transcript has the messages that precede `event`.
pub fn wait_for_transcript_write(event: &Event) {
    let delay = host::get_adapter(event.host).transcripts.get_write_delay();
    std::thread::sleep((event.time + delay - clock::get_current_time()).clamp(Duration::ZERO, delay).to_std());
}
