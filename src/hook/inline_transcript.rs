//! Stores the conversation of a host that has no transcript file and instead sends the rows (messages) in the payloads
//! of some events.

use std::io;

use crate::base::digest::Digest;
use crate::engine::event::Event;
use crate::host;
use crate::rules::set::RuleSet;
use crate::store::Store;
use crate::store::layout::SESSIONS;

/// Moves the rows from the payload of `event` to a file, and sets `transcript_path` to that file.
pub fn store_transcript(event: &mut Event, sets: &[RuleSet], store: &Store) -> io::Result<()> {
    let Some(field_name) = host::get_adapter(event.host).transcripts.get_inline_field() else { return Ok(()) };
    let relative_path = format!("{SESSIONS}/{}.transcript.jsonl", Digest::from_bytes(event.get_session_id()));
    let mut lines = Vec::new();
    // A conversation that no rule can read is not copied.
    if event.get_agent_id().is_none() && sets.iter().any(|set| set.may_read_transcript) {
        for row in event.payload.get_field(field_name).iter_items() {
            row.write_compact(&mut lines);
            lines.push(b'\n');
        }
    }
    event.payload.remove_field(field_name);
    event.payload.set_string("transcript_path", &store.get_path(&relative_path)?.to_string_lossy());
    if lines.is_empty() { Ok(()) } else { store.replace_file(&relative_path, &lines) }
}
