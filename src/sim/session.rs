//! Simulated transcripts, which consist only of counts and the history of those counts.

use std::collections::BTreeMap;

use crate::base::time::Time;
use crate::engine::environment::{RuleCheckpoint, Transcript, TranscriptCheckpoint, TranscriptError};
use crate::engine::ids::JobId;
use crate::rules::events::EventName;
use crate::rules::timeline::TranscriptMetrics;
use crate::scheduler::SchedulerEnvironment;
use crate::scheduler::job::Job;

#[derive(Default)]
pub struct Sessions {
    by_id: BTreeMap<String, Session>,
    /// The value that `get_session` returns for an unknown session ID.
    empty_session: Session,
}

impl Sessions {
    pub fn get_session(&self, id: &str) -> &Session {
        self.by_id.get(id).unwrap_or(&self.empty_session)
    }

    pub fn get_session_mut(&mut self, id: &str) -> &mut Session {
        self.by_id.entry(id.into()).or_default()
    }
}

impl SchedulerEnvironment for Sessions {
    fn is_paused(&self) -> bool {
        false
    }

    fn has_environment_variables(&self, _: JobId) -> bool {
        true
    }

    fn open_transcript<'a>(&'a self, job: &'a Job) -> Box<dyn Transcript + 'a> {
        Box::new(self.get_session(&job.origin.session))
    }
}

#[derive(Clone, Copy, Default, PartialEq)]
struct TranscriptCounts {
    conversation_size: u64,
    prompt_count: u64,
}

#[derive(Default)]
pub struct Session {
    file_size: u64,
    last_prompt_at: Option<Time>,
    /// The counts after each change. A [`TranscriptCheckpoint`] is a length of this list.
    history: Vec<TranscriptCounts>,
    /// True if a conversation size has been specified. Until then, every event is assumed to add to the conversation.
    has_explicit_conversation_size: bool,
}

impl Session {
    /// Applies the values in `metrics`. An omitted value is unchanged, except that a UserPromptSubmit `event` counts as
    /// a prompt at `now`, and that the file size grows to at least the conversation size.
    pub fn update_transcript(&mut self, metrics: Option<TranscriptMetrics>, event: Option<&EventName>, now: Time) {
        let previous_counts = self.history.last().copied().unwrap_or_default();
        let metrics = metrics.unwrap_or_default();
        let is_prompt = event == Some(&EventName::UserPromptSubmit);
        let counts = TranscriptCounts {
            conversation_size: metrics.conversation_size.unwrap_or(previous_counts.conversation_size),
            prompt_count: metrics.prompt_count.unwrap_or(previous_counts.prompt_count + u64::from(is_prompt)),
        };
        self.file_size = metrics.size.unwrap_or(self.file_size.max(counts.conversation_size));
        self.has_explicit_conversation_size |= metrics.conversation_size.is_some();
        let explicit_prompt_time = metrics.turn_time.map(|elapsed| now - elapsed);
        self.last_prompt_at = explicit_prompt_time.or(is_prompt.then_some(now)).or(self.last_prompt_at);
        if counts != previous_counts || (event.is_some() && !self.has_explicit_conversation_size) {
            self.history.push(counts);
        }
    }

    fn get_counts_at(&self, checkpoint: TranscriptCheckpoint) -> TranscriptCounts {
        (checkpoint.0 as usize).checked_sub(1).and_then(|index| self.history.get(index)).copied().unwrap_or_default()
    }
}

impl Transcript for &Session {
    fn get_file_size(&self) -> u64 {
        self.file_size
    }

    fn get_end_checkpoint(&self) -> TranscriptCheckpoint {
        TranscriptCheckpoint(self.history.len() as u64)
    }

    fn get_conversation_size(&self) -> Result<u64, TranscriptError> {
        Ok(self.get_counts_at(self.get_end_checkpoint()).conversation_size)
    }

    fn count_prompts(&self) -> Result<u64, TranscriptError> {
        Ok(self.get_counts_at(self.get_end_checkpoint()).prompt_count)
    }

    fn count_prompts_since(&self, checkpoint: RuleCheckpoint) -> Result<u64, TranscriptError> {
        Ok(self
            .get_counts_at(self.get_end_checkpoint())
            .prompt_count
            .saturating_sub(self.get_counts_at(checkpoint.position).prompt_count))
    }

    fn get_last_prompt_time(&self) -> Result<Option<Time>, TranscriptError> {
        Ok(self.last_prompt_at)
    }

    fn has_new_rows_since(&self, checkpoint: RuleCheckpoint) -> bool {
        self.get_end_checkpoint() > checkpoint.position
    }
}
