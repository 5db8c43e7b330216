//! A validated `[[test]]` of a rule file: a timeline, which is a sequence of simulated events and expectations.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::diagnostic::{Diagnostics, Span};
use super::events::EventName;
use super::host::Host;
use super::raw::reader::{Node, Reader};
use super::raw::table::Partial;
use super::raw::test::{ExpectedReply, RawStep, RawTest};
use crate::base::json;
use crate::base::time::Duration;

pub struct TestTimeline {
    pub name: String,
    pub steps: Vec<TestStep>,
}

pub struct TestStep {
    pub span: Span,
    /// The time since the start of the test.
    pub at: Duration,
    /// The payload, including `hook_event_name` and `session_id`. `None` if the step has no event.
    pub payload: Option<Map<String, Value>>,
    /// The session ID.
    pub session: String,
    pub host: Host,
    /// The directory that the session started in.
    pub project: String,
    pub is_interactive: bool,
    pub branch: Option<String>,
    /// The paths that exist in the project.
    pub exists: Vec<String>,
    pub env: Vec<(String, String)>,
    pub transcript: Option<TranscriptMetrics>,
    /// The exit status of the commands that start from this step on.
    pub job_exit: Option<i32>,
    /// The duration of the jobs that start from this step on.
    pub job_duration: Option<Duration>,
    /// The names of the rules that are expected to fire on the event.
    pub fires: Option<Vec<String>>,
    pub reply: Option<ExpectedReply>,
    /// The names of the rules whose jobs are expected to have started since the previous step.
    pub started: Option<Vec<String>>,
    /// Whether a job is expected to have woken a session since the previous step.
    pub woken: Option<bool>,
}

/// The measurements of a transcript, as specified by a test or recorded in a trace (the input of `hookrules replay`).
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct TranscriptMetrics {
    /// The size of the transcript file in bytes.
    pub size: Option<u64>,
    /// The size of the user and assistant messages in bytes.
    pub conversation_size: Option<u64>,
    #[serde(rename = "prompts")]
    pub prompt_count: Option<u64>,
    /// The time since the user's last prompt.
    #[serde(rename = "turn_time_ms")]
    pub turn_time: Option<Duration>,
}

pub fn read_timeline(
    node: &Node,
    rule_names: &BTreeSet<String>,
    diagnostics: &mut Diagnostics,
) -> Option<TestTimeline> {
    let test = Partial::<RawTest>::read(node, &mut Reader::new(diagnostics));
    let (Some(name), Some(raw_steps)) = (test.table.name.clone_value(), &test.table.steps.value) else {
        if !test.has_error {
            diagnostics.add_error(&test.span, "a test needs `name` and `steps`");
        }
        return None;
    };
    let mut steps: Vec<TestStep> = Vec::new();
    for raw in &raw_steps.0 {
        let previous_time = steps.last().map_or(Duration::ZERO, |step| step.at);
        check_step(raw, previous_time, rule_names, diagnostics);
        steps.push(build_step(raw, previous_time));
    }
    if !steps
        .iter()
        .any(|step| step.fires.is_some() || step.reply.is_some() || step.started.is_some() || step.woken.is_some())
    {
        diagnostics
            .add_warning(test.table.name.get_span_or(&test.span), "this test cannot fail")
            .set_help("give a step `fires`, `reply` or `started`");
    }
    Some(TestTimeline { name, steps })
}

fn check_step(
    step: &Partial<RawStep>,
    previous_time: Duration,
    rule_names: &BTreeSet<String>,
    diagnostics: &mut Diagnostics,
) {
    let raw = &step.table;
    if raw.at.value.is_some_and(|at| at < previous_time) {
        diagnostics
            .add_error(raw.at.get_span_or(&step.span), "`at` of this step is earlier than `at` of the previous step");
    }
    for (key, spans) in [("fires", &raw.fires.spans), ("reply", &raw.reply.spans)] {
        if let Some(spans) = spans.as_ref().filter(|_| !raw.event.is_present()) {
            diagnostics.add_error(&spans.value, format!("`{key}` needs an `event` in its step"));
        }
    }
    for key in [&raw.fires, &raw.started] {
        for name in key.to_vec().iter().filter(|name| !rule_names.contains(*name)) {
            // This is only a warning, because a test that still uses a rule's old name must not disable the file.
            let known_names = rule_names.iter().map(String::as_str);
            diagnostics
                .add_warning(key.get_span_or(&step.span), format!("this file has no rule `{name}`"))
                .suggest_name(name, known_names);
        }
    }
}

fn build_step(step: &Partial<RawStep>, previous_time: Duration) -> TestStep {
    let raw = &step.table;
    let session = raw.session.clone_value().unwrap_or("test".into());
    TestStep {
        span: step.span.clone(),
        at: raw.at.value.unwrap_or(previous_time),
        payload: raw.event.value.as_ref().map(|event| build_payload(event, &session, raw)),
        session,
        host: raw.host.value.unwrap_or(Host::Claude),
        project: raw.project.clone_value().unwrap_or("project".into()),
        is_interactive: raw.interactive.value.unwrap_or(true),
        branch: raw.branch.clone_value(),
        exists: raw.exists.to_vec(),
        env: raw.env.to_pairs(),
        transcript: raw.transcript.value.as_ref().map(|transcript| TranscriptMetrics {
            size: transcript.size.value.map(|size| size.0),
            conversation_size: transcript.conversation_size.value.map(|size| size.0),
            prompt_count: transcript.prompts.value.map(|prompts| prompts.0),
            turn_time: transcript.turn_time.value.map(|time| Duration::from_millis(time.0 as i64)),
        }),
        job_exit: raw.job_exit.value.map(|status| status.0 as i32),
        job_duration: raw.job_takes.value,
        fires: raw.fires.clone_value().map(|names| names.0),
        reply: raw.reply.value,
        woken: raw.woken.value,
        started: raw.started.clone_value().map(|names| names.0),
    }
}

fn build_payload(event: &EventName, session: &str, raw: &RawStep) -> Map<String, Value> {
    let shell = raw.shell.value.as_deref();
    let file = raw.file.value.as_deref();
    let shorthands = [
        ("hook_event_name", Some(event.as_str())),
        ("session_id", Some(session)),
        ("tool_name", raw.tool.value.as_deref().or(shell.and(Some("Bash"))).or(file.and(Some("Edit")))),
        ("tool_input.command", shell),
        ("tool_input.file_path", file),
    ];
    let mut payload = Map::new();
    for (path, text) in shorthands {
        if let Some(text) = text {
            json::insert_at_path(&mut payload, path, text.into());
        }
    }
    for (path, value) in raw.payload.to_pairs() {
        json::insert_at_path(&mut payload, &path, value);
    }
    payload
}
