//! Reads the transcript files of the hosts. `host/` parses their rows (messages).

mod file;
pub mod history;
pub mod index;
mod index_cache;
mod lines;
pub mod render;
pub mod sessions;

#[cfg(test)]
mod tests;

pub use file::{Delivery, TranscriptFile};

use crate::engine::environment::{RuleCheckpoint, TranscriptError};
use crate::rules::host::Host;
use crate::store::Store;
use crate::sys::clock::Deadline;

/// For the benchmark: renders the Claude Code transcript at `path` as the successive jobs of a `new_conversation` rule
/// would. Returns the number of prompts in the text.
pub fn render_entire_transcript(path: &str) -> Result<usize, impl std::error::Error> {
    let store = Store::create_unavailable();
    let transcript = TranscriptFile::new(Some(path.into()), Host::Claude, &store, Deadline::NONE);
    let mut checkpoint = RuleCheckpoint::default();
    let mut prompt_count = 0;
    loop {
        let (text, delivery) = transcript.render_new_rows(checkpoint)?;
        prompt_count += memchr::memmem::find_iter(text.as_bytes(), "User: ").count();
        checkpoint.position = delivery.end_checkpoint;
        if !delivery.has_more_rows {
            return Ok::<_, TranscriptError>(prompt_count);
        }
    }
}
