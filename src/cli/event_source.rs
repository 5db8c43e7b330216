//! The input event of `explain` and `fire`: a payload, a synthetic event for the latest session, or a recorded event.

use std::fs::File;
use std::io;
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result, bail};
use serde_json::{Value, json};

use super::context::Context;
use super::values::build_host_parser;
use crate::base::json;
use crate::base::text::find_closest_name;
use crate::engine::event::Event;
use crate::engine::payload::Payload;
use crate::hook::environment::{LiveEnvironment, LiveFileSystem};
use crate::hook::input;
use crate::hook::project::locate_project;
use crate::host::{self, DecodeContext};
use crate::rules::events::EventName;
use crate::rules::host::Host;
use crate::sim::trace::TraceLine;
use crate::store::recording;
use crate::sys::clock::{self, Deadline};
use crate::sys::env::{get_current_directory, get_variable};
use crate::transcript::sessions;

#[derive(clap::Args)]
#[group(skip)]
pub struct EventSource {
    /// A file that contains a payload, or - for stdin
    #[arg(required_unless_present_any = ["event", "last", "shell", "file"])]
    #[arg(conflicts_with_all = ["event", "last", "shell", "file", "tool", "set"])]
    payload: Option<PathBuf>,
    /// Synthesize this event for the project's latest session; with --last, select the latest event with this name
    #[arg(long, value_name = "NAME")]
    event: Option<String>,
    /// Use the latest event from `hookrules record`
    #[arg(long, conflicts_with_all = ["shell", "file", "tool", "set"])]
    last: bool,
    /// Synthesize a shell tool call
    #[arg(long, value_name = "COMMAND", conflicts_with = "file")]
    shell: Option<String>,
    /// Synthesize a file tool call
    #[arg(long, value_name = "PATH")]
    file: Option<String>,
    /// The tool name of a synthetic call [default: Bash, or Edit with --file]
    #[arg(long, value_name = "NAME")]
    tool: Option<String>,
    /// Set a field of a synthetic event, such as prompt=hello
    #[arg(long, value_name = "PATH=VALUE")]
    set: Vec<String>,
    /// The host that sent the event [default: detected from the payload]
    #[arg(long, value_parser = build_host_parser(), ignore_case = true)]
    host: Option<Host>,
}

/// Returns the directory in which rule discovery starts: the start directory of `event` if it exists, otherwise the
/// current directory. A sample payload may name a project that does not exist on this machine.
pub fn get_rule_search_directory(event: &Event) -> String {
    if Path::new(&event.project.start_directory).is_dir() {
        event.project.start_directory.clone()
    } else {
        get_current_directory()
    }
}

impl EventSource {
    /// Returns the event that the options select, and the environment in which rule conditions are evaluated.
    pub fn load_event<'a>(&self, context: &'a Context) -> Result<(Event, LiveEnvironment<'a>)> {
        if self.last {
            return self.load_last_recorded_event(context);
        }
        let payload = match &self.payload {
            Some(path) => read_payload(path)?,
            None => self.build_synthetic_payload(context)?,
        };
        let decode_context = DecodeContext {
            received_at: clock::get_current_time(),
            home: &context.catalog.home,
            current_dir: &get_current_directory,
            get_env: &get_variable,
            disk: &LiveFileSystem,
        };
        let mut event =
            host::decode_event(host::detect_host(&payload, self.host, &|_| None), payload, &decode_context)?;
        locate_project(&mut event, &context.catalog.store);
        let environment = LiveEnvironment::new(&event, &context.catalog.store, Deadline::NONE);
        Ok((event, environment))
    }

    fn load_last_recorded_event<'a>(&self, context: &'a Context) -> Result<(Event, LiveEnvironment<'a>)> {
        let expected_name = self.event.as_deref().map(EventName::from);
        let trace_contents = recording::read_trace(context.require_store()?)?;
        for line_bytes in trace_contents.iter().rev().flat_map(|content| content.rsplit(|&byte| byte == b'\n')) {
            let Ok(line) = serde_json::from_slice::<TraceLine>(line_bytes) else { continue };
            let event = Event {
                time: clock::get_current_time(),
                ..line.decode_event(&context.catalog.home, &get_current_directory())?
            };
            if expected_name.as_ref().is_none_or(|expected_name| *expected_name == event.name) {
                let mut environment = LiveEnvironment::new(&event, &context.catalog.store, Deadline::NONE);
                environment.recorded_env = Some(line.env);
                environment.is_interactive = line.interactive.map(Into::into).unwrap_or_default();
                return Ok((event, environment));
            }
        }
        bail!(
            "no {} has been recorded: run `hookrules record`, then use the agent",
            self.event.as_deref().unwrap_or("event")
        )
    }

    fn build_synthetic_payload(&self, context: &Context) -> Result<Payload> {
        let event_name = self.event.as_deref().map_or(EventName::PreToolUse, EventName::from);
        if let EventName::Other(name) = &event_name
            && let Some(suggestion) = find_closest_name(name, EventName::iter_known_names())
        {
            bail!("unknown event `{name}`: did you mean `{suggestion}`?");
        }
        let project_directory = get_current_directory();
        let latest_session = self.find_latest_session(&event_name, &project_directory, context);
        let (transcript_path, session_id) =
            latest_session.as_ref().map_or(("/dev/null", "example"), |(path, id)| (path, id));
        let mut payload = json!({
            "hook_event_name": event_name.as_str(),
            "session_id": session_id,
            "transcript_path": transcript_path,
            "cwd": project_directory,
        });
        for field in host::list_event_fields(&event_name).into_iter().flatten() {
            if let Some(value) = self.get_sample_value(field) {
                payload[field] = value;
            }
        }
        for assignment in &self.set {
            let (field_path, value_text) = assignment.split_once('=').context("--set takes PATH=VALUE")?;
            let fields = payload.as_object_mut().context("the payload must be a JSON object")?;
            json::insert_at_path(
                fields,
                field_path,
                serde_json::from_str(value_text).unwrap_or_else(|_| value_text.into()),
            );
        }
        Ok(Payload::from_bytes(payload.to_string().into_bytes())?)
    }

    /// Returns the transcript path and the session ID of the latest session in the directory `project`. A synthetic
    /// tool call has Claude Code's format, so for a tool call a session of another host is selected only if `--host`
    /// names that host.
    fn find_latest_session(&self, event: &EventName, project: &str, context: &Context) -> Option<(String, String)> {
        let is_tool_call =
            host::list_event_fields(event).is_some_and(|mut fields| fields.any(|field| field == "tool_name"));
        let host_filter = self.host.or(is_tool_call.then_some(Host::Claude));
        sessions::find_latest_transcript(project, context.list_transcripts(host_filter))
    }

    /// Returns the value of `field` in a synthetic payload, or `None` to omit the field.
    fn get_sample_value(&self, field: &str) -> Option<Value> {
        Some(match (field, &self.file) {
            ("tool_name", file) => self.tool.as_deref().unwrap_or(if file.is_some() { "Edit" } else { "Bash" }).into(),
            ("tool_input", Some(file)) => json!({"file_path": file}),
            ("tool_input", None) => json!({"command": self.shell.as_deref().unwrap_or("true")}),
            ("prompt" | "last_assistant_message" | "message" | "error", _) => "(example)".into(),
            ("stop_hook_active", _) => false.into(),
            ("file_path", Some(file)) => file.as_str().into(),
            ("source", _) => "startup".into(),
            ("reason", _) => "other".into(),
            ("trigger", _) => "manual".into(),
            ("notification_type", _) => "permission_prompt".into(),
            _ => return None,
        })
    }
}

fn read_payload(path: &Path) -> Result<Payload> {
    let result = if path == Path::new("-") {
        input::read_payload(io::stdin().as_fd(), None)
    } else {
        input::read_payload(File::open(path).with_context(|| format!("cannot read {}", path.display()))?.as_fd(), None)
    };
    result.with_context(|| path.display().to_string())
}
