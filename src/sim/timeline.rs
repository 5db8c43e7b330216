//! Runs a `[[test]]` table of a rule file in the simulator, and checks the expectations of each of its steps.

use serde_json::Value;
use thiserror::Error;

use super::simulator::{SimulatedEnvironment, Simulator};
use crate::base::paths;
use crate::base::time::Time;
use crate::engine::event::{Event, NoDisk};
use crate::engine::journal_record::Outcome;
use crate::engine::payload::{Payload, PayloadError};
use crate::engine::project::Project;
use crate::engine::stop_loop_guard;
use crate::host::{self, DecodeContext};
use crate::rules::diagnostic::Span;
use crate::rules::events::ReplyKind;
use crate::rules::set::RuleSet;
use crate::rules::timeline::{TestStep, TestTimeline};
use crate::shell::SubprocessParser;

/// On every machine, tests start at 2030-01-01T00:00:00Z and use `HOME` as the home directory.
const START_TIME: Time = Time::from_millis(1_893_456_000_000);
const HOME: &str = "/home/user";

pub struct TestFailure {
    /// The location of the failed step in the rule file.
    pub span: Span,
    pub error: StepError,
    /// The log of the events and journal records up to the failure.
    pub log_lines: Vec<String>,
}

#[derive(Debug, Error)]
pub enum StepError {
    #[error(transparent)]
    Payload(#[from] PayloadError),
    #[error("expected {} {description}, but got {}", format_names(expected), format_names(actual))]
    Unexpected { description: &'static str, expected: Vec<String>, actual: Vec<String> },
}

pub fn run_test(test: &TestTimeline, set: &RuleSet, subprocess_parser: SubprocessParser) -> Result<(), TestFailure> {
    let mut runner = TestRunner {
        simulator: Simulator::new(START_TIME, subprocess_parser),
        log_lines: Vec::new(),
        started_rule_names: Vec::new(),
        has_woken: false,
    };
    for step in &test.steps {
        if let Err(error) = runner.run_step(step, set) {
            return Err(TestFailure { span: step.span.clone(), error, log_lines: runner.log_lines });
        }
    }
    Ok(())
}

struct TestRunner {
    simulator: Simulator,
    log_lines: Vec<String>,
    /// The names of the rules whose jobs have started since the previous step.
    started_rule_names: Vec<String>,
    /// True if the result of a job has started a new turn in an idle session since the previous step.
    has_woken: bool,
}

impl TestRunner {
    fn run_step(&mut self, step: &TestStep, set: &RuleSet) -> Result<(), StepError> {
        self.simulator.run_until(START_TIME + step.at);
        self.drain_journal();
        let behavior = &mut self.simulator.behavior;
        behavior.exit_status = step.job_exit.unwrap_or(behavior.exit_status);
        behavior.duration = step.job_duration.unwrap_or(behavior.duration);

        let event = build_event(step, self.simulator.now)?;
        self.simulator.update_transcript(&step.session, step.transcript, event.as_ref().map(|event| &event.name));
        if let Some(event) = event {
            self.send_event(&event, step, set)?;
        }
        let format_wake = |has_woken| if has_woken { vec!["a wake".to_owned()] } else { Vec::new() };
        check_expectation(
            "to have happened",
            step.woken.map(format_wake),
            format_wake(std::mem::take(&mut self.has_woken)),
        )?;
        check_expectation("to have started", step.started.clone(), std::mem::take(&mut self.started_rule_names))
    }

    fn send_event(&mut self, event: &Event, step: &TestStep, set: &RuleSet) -> Result<(), StepError> {
        self.log_lines.push(format!("{:>7}  {} in session {}", step.at, event.name, step.session));
        let env = step.env.iter().cloned().collect();
        let to_absolute =
            |path: &String| paths::normalize_path(&paths::make_absolute(path, &event.project.directory, HOME));
        let files: Vec<String> = step.exists.iter().map(to_absolute).chain([event.project.directory.clone()]).collect();
        let environment = SimulatedEnvironment {
            env: &env,
            is_interactive: step.is_interactive,
            branch: step.branch.as_deref(),
            files: &files,
        };
        let response = self.simulator.deliver_event(event, &environment, std::slice::from_ref(set));
        self.drain_journal();
        let fired_rule_names = response
            .rule_results
            .iter()
            .filter(|rule_result| rule_result.has_fired)
            .map(|rule_result| rule_result.rule.clone());
        check_expectation("to fire", step.fires.clone(), fired_rule_names.collect())?;
        let format_reply = |is_approval, kind: Option<ReplyKind>| match is_approval {
            true => vec!["allow".to_owned()],
            false => vec![kind.map_or("none".into(), |kind| kind.to_string())],
        };
        let expected = step.reply.map(|reply| format_reply(reply.is_allow(), reply.to_reply_kind()));
        check_expectation(
            "as the reply",
            expected,
            format_reply(response.is_approved, response.get_highest_priority_reply()),
        )
    }

    /// Drains the simulator's journal into `log_lines`, and updates `has_woken` and `started_rule_names`.
    fn drain_journal(&mut self) {
        for record in self.simulator.journal.drain(..) {
            let elapsed = Time::from(record.timestamp) - START_TIME;
            self.log_lines.push(
                format!("{elapsed:>7}    {} {}  {}", record.rule, record.outcome, record.reason).trim_end().into(),
            );
            self.has_woken |= record.reason == stop_loop_guard::WAKE_REASON;
            if record.outcome == Outcome::Started {
                self.started_rule_names.push(record.rule);
            }
        }
    }
}

fn build_event(step: &TestStep, now: Time) -> Result<Option<Event>, PayloadError> {
    let Some(mut fields) = step.payload.clone() else { return Ok(None) };
    let project = paths::make_absolute(&step.project, HOME, HOME);
    fields.entry("transcript_path").or_insert_with(|| format!("{HOME}/{}.jsonl", step.session).into());
    let payload = Payload::from_bytes(Value::Object(fields).to_string().into_bytes())?;
    let decode_context = DecodeContext {
        received_at: now,
        home: HOME,
        current_dir: &|| project.clone(),
        get_env: &|_| None,
        disk: &NoDisk,
    };
    let mut event = host::decode_event(step.host, payload, &decode_context)?;
    event.project = Project::from_directory(paths::normalize_path(&project));
    event.payload.set_string("cwd", &event.cwd);
    Ok(Some(event))
}

fn check_expectation(
    description: &'static str,
    expected: Option<Vec<String>>,
    mut actual: Vec<String>,
) -> Result<(), StepError> {
    let Some(mut expected) = expected else { return Ok(()) };
    expected.sort();
    actual.sort();
    if expected == actual { Ok(()) } else { Err(StepError::Unexpected { description, expected, actual }) }
}

fn format_names(names: &[String]) -> String {
    if names.is_empty() { "nothing".into() } else { format!("`{}`", names.join("`, `")) }
}
