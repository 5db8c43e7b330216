//! Locates the transcript files of each host.

use std::fs::{self, File};
use std::path::Path;

use super::lines::LineReader;
use crate::base::json::Json;
use crate::base::paths::{self, get_file_name};
use crate::host;
use crate::host::rows::SessionMetadata;
use crate::rules::host::Host;

/// A host writes the session ID within this many lines from the start of a transcript.
const MAX_HEADER_LINE_COUNT: usize = 100;

/// Returns the path of every transcript under `user_directory`, the directory of `host` in the home directory.
pub fn list_transcripts(host: Host, user_directory: &str) -> Vec<String> {
    let mut transcripts = Vec::new();
    for glob in host::get_adapter(host).transcripts.get_globs() {
        let mut matches = vec![user_directory.to_owned()];
        for pattern in glob.split('/') {
            matches = matches.iter().flat_map(|directory| expand_pattern(directory, pattern)).collect();
        }
        transcripts.extend(matches);
    }
    transcripts.sort();
    transcripts
}

/// Returns the paths in `directory` that match `pattern`, a file name with at most one `*`. A `pattern` without `*`
/// yields its path even if no such file exists.
fn expand_pattern(directory: &str, pattern: &str) -> Vec<String> {
    let Some((prefix, suffix)) = pattern.split_once('*') else { return vec![format!("{directory}/{pattern}")] };
    let names =
        fs::read_dir(directory).into_iter().flatten().filter_map(|entry| entry.ok()?.file_name().into_string().ok());
    names
        .filter(|name| name.starts_with(prefix) && name.ends_with(suffix))
        .map(|name| format!("{directory}/{name}"))
        .collect()
}

/// Returns the new path of a moved transcript. Claude Code moves a transcript when its session enters or leaves a
/// worktree, and Codex when the session is archived.
pub fn find_moved_transcript(host: Host, path: &str) -> Option<String> {
    let format = Some(host::get_adapter(host).transcripts).filter(|format| format.has_unique_names())?;
    let depth = format.get_globs().first()?.split('/').count();
    let user_directory = Path::new(path).ancestors().nth(depth)?.to_str()?;
    list_transcripts(host, user_directory)
        .into_iter()
        .find(|other_path| get_file_name(other_path) == get_file_name(path))
}

pub fn read_session_metadata(host: Host, path: &str, file: &File) -> Option<SessionMetadata> {
    let format = host::get_adapter(host).transcripts;
    let mut metadata = None;
    let mut remaining_line_count = MAX_HEADER_LINE_COUNT;
    let parse_header = |line: &[u8], _| {
        metadata = format.parse_session_metadata(Json::new(line));
        remaining_line_count -= 1;
        metadata.is_none() && remaining_line_count > 0
    };
    LineReader::new(file).visit_lines(0, parse_header).ok()?;
    let read_directory_file =
        || fs::read_to_string(format!("{}/{}", paths::get_parent_directory(path), format.get_directory_file()?)).ok();
    let metadata = metadata?;
    Some(SessionMetadata {
        directory: metadata.directory.or_else(|| Some(read_directory_file()?.trim().into())),
        ..metadata
    })
}

/// Returns the path and the session ID of the most recent of `transcripts` that belongs to `project_directory`.
pub fn find_latest_transcript(
    project_directory: &str,
    mut transcripts: Vec<(Host, String)>,
) -> Option<(String, String)> {
    let get_project_directory_name =
        |host| host::get_adapter(host).transcripts.get_project_directory_name(project_directory);
    transcripts.retain(|(host, path)| {
        get_project_directory_name(*host)
            .is_none_or(|expected| expected == get_file_name(paths::get_parent_directory(path)))
    });
    let get_modification_time = |path: &str| fs::metadata(path).ok().filter(fs::Metadata::is_file)?.modified().ok();
    let mut candidates: Vec<_> =
        transcripts.into_iter().filter_map(|(host, path)| Some((get_modification_time(&path)?, host, path))).collect();
    candidates.sort_by_key(|(modified_at, ..)| std::cmp::Reverse(*modified_at));
    candidates.into_iter().find_map(|(_, host, path)| {
        let session_id = if get_project_directory_name(host).is_some() {
            Path::new(&path).file_stem()?.to_str()?.to_owned()
        } else {
            read_session_metadata(host, &path, &File::open(&path).ok()?)
                .filter(|metadata| metadata.directory.as_deref() == Some(project_directory))?
                .id
        };
        Some((path, session_id))
    })
}
