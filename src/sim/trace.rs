//! Decodes and replays one line of a trace, which is a file of recorded events.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::simulator::{FileSystem, SimulatedEnvironment, Simulator};
use crate::engine::event::{Event, NoDisk};
use crate::engine::payload::{Payload, PayloadError};
use crate::engine::project::Project;
use crate::host::{self, DecodeContext};
use crate::rules::host::Host;
use crate::rules::set::RuleSet;
use crate::rules::timeline::TranscriptMetrics;

#[derive(Serialize, Deserialize)]
pub struct TraceLine<'a> {
    /// The time of the event.
    pub at: Timestamp,
    #[serde(borrow)]
    pub payload: &'a RawValue,
    /// The environment variables of the hook.
    #[serde(default)]
    pub env: BTreeMap<String, String>,
    pub transcript: Option<TranscriptMetrics>,
    /// If `None`, the host is detected from `payload` and `env`.
    pub host: Option<Host>,
    /// The project directory, which overrides the directory that is derived from `payload`.
    pub project: Option<String>,
    pub interactive: Option<bool>,
    /// The name of the git branch.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub branch: Option<String>,
}

impl TraceLine<'_> {
    pub fn decode_event(&self, home: &str, current_dir: &str) -> Result<Event, PayloadError> {
        let payload = Payload::from_bytes(self.payload.get().into())?;
        let get_env_var = |name: &str| self.env.get(name).cloned();
        let host = self.host.unwrap_or_else(|| host::detect_host(&payload, None, &get_env_var));
        let decode_context = DecodeContext {
            received_at: self.at.into(),
            home,
            current_dir: &|| current_dir.into(),
            get_env: &get_env_var,
            disk: &NoDisk,
        };
        let mut event = host::decode_event(host, payload, &decode_context)?;
        if let Some(project) = &self.project {
            event.project = Project::from_directory(project.clone());
        }
        Ok(event)
    }

    /// Dispatches `event`. If its time is earlier than that of the previous line, the time of the previous line is
    /// used.
    pub fn replay_event(&self, mut event: Event, simulator: &mut Simulator, sets: &[RuleSet], files: &dyn FileSystem) {
        simulator.run_until(event.time);
        event.time = simulator.now;
        simulator.update_transcript(event.get_session_id(), self.transcript, Some(&event.name));
        let get_env_var = |name: &str| self.env.get(name).cloned();
        let is_interactive = self
            .interactive
            .unwrap_or_else(|| host::get_adapter(event.host).payloads.is_interactive(&get_env_var, &Vec::new));
        simulator.deliver_event(
            &event,
            &SimulatedEnvironment { env: &self.env, is_interactive, branch: self.branch.as_deref(), files },
            sets,
        );
    }
}
