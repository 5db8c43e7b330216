//! The engine's queries about the system on which it runs: environment variables, files, git and the transcript. Each
//! query is made lazily, when the evaluation of a rule needs the result.
//!
//! A job is the background command of a `spawn` or an `arm` rule. A guard is a rule that can deny the event or ask the
//! user. A delegate is a rule with the `delegate` action, which passes the event to a hook script.

use serde::{Deserialize, Serialize};
use thiserror::Error;

use super::ids::RuleId;
use super::project::Checkout;
use crate::base::time::Time;
use crate::shell::{DirectoryEntry, ShellEnvironment, SubprocessParser};

/// The names of the environment variables that are set for jobs and `run` commands. Gemini CLI can strip the first
/// variable from a hook's environment, but preserves the second.
pub const JOB_MARKER_VARIABLES: [&str; 2] = ["HOOKRULES_JOB", "GEMINI_CLI_HOOKRULES_JOB"];

/// The value of [`JOB_MARKER_VARIABLES`] for a delegate that runs inside a job. No further delegate runs in a process that has
/// this value.
pub const NESTED_DELEGATE: &str = "nested-delegate";

/// The values that template placeholders, such as `{{date}}`, need in addition to the event.
pub trait TemplateEnvironment {
    fn get_env_var(&self, name: &str) -> Option<String>;
    /// Returns the local date at the time of the event.
    fn get_local_date(&self) -> String;
    /// Returns the path of the file that will contain the user's Claude Code login settings while the command runs.
    fn get_login_file_path(&self) -> String;

    fn is_inside_job(&self) -> bool {
        JOB_MARKER_VARIABLES.iter().any(|marker| self.get_env_var(marker).is_some_and(|value| !value.is_empty()))
    }

    fn is_inside_nested_delegate(&self) -> bool {
        JOB_MARKER_VARIABLES.iter().any(|marker| self.get_env_var(marker).is_some_and(|value| value == NESTED_DELEGATE))
    }
}

pub trait RuleEnvironment: TemplateEnvironment {
    /// Returns true if the session is interactive, and false if it is headless.
    fn is_interactive(&self) -> bool;
    /// Returns true if `hookrules pause` is in effect.
    fn is_paused(&self) -> bool;
    /// Returns true if `pause --rule` has disabled the rule `rule_name`. `set_identity` is the
    /// [`RuleSet::identity`](crate::rules::set::RuleSet::identity) of its rule set, which derives from the file's path.
    fn is_rule_disabled(&self, set_identity: &str, rule_name: &str) -> bool;
    /// Returns true if the host has also delivered the event through another hook registration. The hook of that other
    /// registration evaluates the rules that are not guards.
    fn is_duplicate_delivery(&self) -> bool;
    fn get_branch(&self, checkout: Option<&Checkout>) -> Option<String>;
    fn is_existing_path(&self, path: &str) -> bool;
    /// Returns up to `max_count` entries of the directory `path`, and none if it cannot be read.
    fn list_directory(&self, path: &str, max_count: usize) -> Vec<DirectoryEntry>;
    /// Resolves the symlinks in the longest existing prefix of `path`.
    fn resolve_symlinks(&self, path: &str) -> String;
    /// Returns true if the volume that contains `path` is case-insensitive.
    fn is_case_insensitive(&self, path: &str) -> bool;
    /// Returns the innermost worktree that contains `path`.
    fn find_checkout(&self, path: &str) -> Option<Checkout>;
    fn get_transcript(&self) -> &dyn Transcript;
    /// Returns the function that parses a large shell script in a subprocess.
    fn get_subprocess_parser(&self) -> SubprocessParser;
}

/// Implements the queries of the shell analysis with a [`RuleEnvironment`].
pub struct ShellEnvironmentAdapter<'a>(pub &'a dyn RuleEnvironment);

impl ShellEnvironment for ShellEnvironmentAdapter<'_> {
    fn get_variable(&self, name: &str) -> Option<String> {
        self.0.get_env_var(name)
    }

    fn is_existing_path(&self, path: &str) -> bool {
        self.0.is_existing_path(path)
    }

    fn list_directory(&self, path: &str, max_count: usize) -> Vec<DirectoryEntry> {
        self.0.list_directory(path, max_count)
    }

    fn is_case_insensitive(&self, path: &str) -> bool {
        self.0.is_case_insensitive(path)
    }

    fn get_subprocess_parser(&self) -> SubprocessParser {
        self.0.get_subprocess_parser()
    }
}

/// A position in a transcript. The default is the start, and each [`Transcript`] defines the meaning of other values.
#[derive(Clone, Copy, Debug, Default, PartialEq, PartialOrd, Serialize, Deserialize)]
pub struct TranscriptCheckpoint(pub u64);

/// The position up to which a rule has processed the transcript of a session.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct RuleCheckpoint {
    pub rule: RuleId,
    pub position: TranscriptCheckpoint,
}

/// The metrics of a session's transcript. The counts exclude rewound turns.
pub trait Transcript {
    /// Returns the size of the transcript file in bytes.
    fn get_file_size(&self) -> u64;
    fn get_end_checkpoint(&self) -> TranscriptCheckpoint;
    /// Returns the size in bytes of the conversation in the transcript.
    fn get_conversation_size(&self) -> Result<u64, TranscriptError>;
    fn count_prompts(&self) -> Result<u64, TranscriptError>;
    fn count_prompts_since(&self, checkpoint: RuleCheckpoint) -> Result<u64, TranscriptError>;
    fn get_last_prompt_time(&self) -> Result<Option<Time>, TranscriptError>;
    /// Returns true if the conversation has new messages after `checkpoint`.
    fn has_new_rows_since(&self, checkpoint: RuleCheckpoint) -> bool;
}

#[derive(Debug, Error)]
pub enum TranscriptError {
    #[error("cannot read the transcript: {0}")]
    Unreadable(#[from] std::io::Error),
    #[error("cannot read the transcript: indexing exceeded the hook timeout, and resumes at the next event")]
    IndexingTimeout,
    /// The value is the name of the host.
    #[error("cannot read the transcript: unrecognized format for {0}")]
    UnrecognizedFormat(&'static str),
    /// The value is the path of the transcript.
    #[error("the transcript {0} is missing")]
    Missing(String),
}
