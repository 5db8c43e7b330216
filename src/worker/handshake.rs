//! The message that a client sends over the worker's socket.

use serde::{Deserialize, Serialize};

use crate::engine::ids::JobId;
use crate::process::environment::PackedEnvironment;

/// Sent before the client publishes its inbox records. Closing the connection signals that they are published.
#[derive(Default, Serialize, Deserialize)]
pub struct Handshake {
    /// The jobs that receive `environment`.
    pub jobs: Vec<JobId>,
    pub resume_scope: ResumeScope,
    pub environment: PackedEnvironment,
}

/// Selects the recovered jobs that also receive the handshake's environment. A job that the worker has recovered from
/// disk has no environment, and cannot start until it receives one.
#[derive(Default, Serialize, Deserialize)]
pub enum ResumeScope {
    #[default]
    Nothing,
    /// The jobs whose `Job::get_project_key` is this directory.
    Project(String),
    All,
}
