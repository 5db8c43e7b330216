//! Locates the project of an event on disk.

use crate::base::digest::Digest;
use crate::base::json::Json;
use crate::base::paths;
use crate::engine::event::Event;
use crate::engine::project::Project;
use crate::git::checkout::find_checkout;
use crate::host;
use crate::store::Store;
use crate::store::layout::SESSIONS;
use crate::sys::clock::Deadline;
use crate::transcript::TranscriptFile;

/// Sets `event.project` from the session's start directory and the Git checkout on disk.
pub fn locate_project(event: &mut Event, store: &Store) {
    let (start_directory, current_directory) = if host::get_adapter(event.host).payloads.is_cwd_session_directory() {
        (event.project.start_directory.clone(), event.cwd.clone())
    } else {
        let start_directory = infer_start_directory(event, store).unwrap_or_else(|| event.cwd.clone());
        (start_directory.clone(), start_directory)
    };
    event.project = Project::from_session(start_directory, &current_directory, find_checkout);
}

/// Returns the session's start directory for a host that does not report it in an environment variable. That host sends
/// the start directory as `cwd`, except on a tool call, where `cwd` is the directory of the call. For any event other
/// than a tool call, stores `cwd` and returns `None`.
fn infer_start_directory(event: &Event, store: &Store) -> Option<String> {
    let record_path = format!("{SESSIONS}/{}.start", Digest::from_bytes(event.get_session_id()));
    let read_stored_directory = || String::from_utf8(store.read_file(&record_path).ok()?).ok();
    if event.tool.is_none() {
        // Store `cwd` for later tool calls. The transcript alone is insufficient: a session may have no transcript, or
        // be resumed in another directory.
        if event.session.is_some()
            && event.get_agent_id().is_none()
            && read_stored_directory().as_ref() != Some(&event.cwd)
        {
            store.replace_file(&record_path, event.cwd.as_bytes()).ok();
        }
        return None;
    }
    let read_from_transcript = || {
        let first_row =
            TranscriptFile::new(event.get_transcript_path(), event.host, store, Deadline::NONE).read_first_row();
        host::get_adapter(event.host).transcripts.parse_session_metadata(Json::new(&first_row))?.directory
    };
    let start_directory = read_stored_directory()
        .or_else(|| event.payload.get_string("workspace_cwd").map(Into::into))
        .or_else(read_from_transcript)?;
    Some(paths::normalize_path(&event.resolve_path(&start_directory)))
}
