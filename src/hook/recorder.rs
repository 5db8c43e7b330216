//! Appends an event to the trace, the file of events that `hookrules record` collects.

use std::collections::BTreeMap;
use std::io;

use super::environment::LiveEnvironment;
use crate::base::json;
use crate::base::time::Duration;
use crate::engine::environment::{JOB_MARKER_VARIABLES, RuleEnvironment, TemplateEnvironment};
use crate::engine::event::Event;
use crate::rules::condition::{Condition, ValuePattern};
use crate::rules::set::RuleSet;
use crate::rules::template::Variable;
use crate::rules::timeline::TranscriptMetrics;
use crate::sim::trace::TraceLine;
use crate::store::{Store, recording};

#[cold]
pub fn record_event(event: &Event, environment: &LiveEnvironment, sets: &[RuleSet], store: &Store) -> io::Result<()> {
    let transcript = environment.get_transcript();
    let payload = event.payload.to_line();
    let line = TraceLine {
        at: event.time.to_timestamp(),
        payload: serde_json::from_slice(&payload)?,
        env: collect_used_variables(environment, sets),
        transcript: Some(TranscriptMetrics {
            size: Some(transcript.get_file_size()),
            conversation_size: transcript.get_conversation_size().ok(),
            prompt_count: transcript.count_prompts().ok(),
            turn_time: transcript.get_last_prompt_time().ok().flatten().map(|at| (event.time - at).max(Duration::ZERO)),
        }),
        host: Some(event.host),
        project: Some(event.project.directory.clone()),
        branch: environment.get_branch(event.project.checkout.as_ref()),
        interactive: Some(environment.is_interactive()),
    };
    recording::append_line(store, &json::to_json_line(&line))
}

/// Returns the environment variables that rules use. A value is recorded only if a rule matches on it; for the other
/// variables, the trace records only that they are set.
fn collect_used_variables(environment: &LiveEnvironment, sets: &[RuleSet]) -> BTreeMap<String, String> {
    let mut needs_value: BTreeMap<String, bool> = JOB_MARKER_VARIABLES.map(|name| (name.into(), false)).into();
    for rule in sets.iter().flat_map(RuleSet::iter_rules) {
        for check in &rule.checks {
            if let Condition::Env(name, patterns) = &check.condition {
                *needs_value.entry(name.clone()).or_default() |=
                    patterns.iter().any(|pattern| !matches!(pattern, ValuePattern::Present(_)));
            }
        }
        for placeholder in rule.iter_templates().flat_map(|template| template.iter_placeholders()) {
            if let Variable::Env(name) = placeholder.get_variable() {
                needs_value.entry(name.into()).or_default();
            }
        }
    }
    let read_variable = |(name, needs_value): (String, bool)| {
        let value = environment.get_env_var(&name)?;
        Some((name, if needs_value || value.is_empty() { value } else { "(set)".into() }))
    };
    needs_value.into_iter().filter_map(read_variable).collect()
}
