//! The data that `uninstall` needs to restore a settings file byte for byte.
//!
//! Removing the hook yields the original text except for some whitespace and brackets. Only that difference is stored,
//! because the settings file may contain secrets.

use std::io;
use std::path::Path;

use serde::{Deserialize, Serialize};
use similar::{Algorithm, DiffTag, capture_diff_slices};

use super::directory::Store;
use super::layout::INSTALLS;
use crate::base::digest::Digest;
use crate::base::json;

#[derive(Serialize, Deserialize)]
struct UndoRecord {
    /// The digest of the text that `edits` apply to.
    #[serde(rename = "stripped")]
    stripped_text_digest: Digest,
    /// The start offset, the end offset and the replacement of each edit. `None` if the settings file did not exist.
    edits: Option<Vec<(usize, usize, Vec<u8>)>>,
    /// The number of directories that were created for the settings file.
    #[serde(default, rename = "new_folders")]
    created_directory_count: usize,
}

fn get_record_path(settings_path: &str) -> String {
    format!("{INSTALLS}/{}.json", Digest::from_bytes(settings_path))
}

/// Stores the difference between `stripped_text`, the settings text without the hook, and `original_text`.
pub fn save_undo_record(
    store: &Store,
    settings_path: &str,
    stripped_text: &str,
    original_text: Option<&str>,
) -> io::Result<()> {
    let edits = original_text.map(|original_text| {
        let operations = capture_diff_slices(Algorithm::Myers, stripped_text.as_bytes(), original_text.as_bytes());
        let changes =
            operations.iter().map(|operation| operation.as_tag_tuple()).filter(|(tag, ..)| *tag != DiffTag::Equal);
        changes.map(|(_, old, new)| (old.start, old.end, original_text.as_bytes()[new].to_vec())).collect()
    });
    let missing_directory_count =
        iter_parent_directories(settings_path).take_while(|directory| !directory.exists()).count();
    let created_directory_count = missing_directory_count
        .max(load_undo_record(store, settings_path).map_or(0, |undo| undo.created_directory_count));
    store.replace_file_durably(
        &get_record_path(settings_path),
        &json::to_json_line(&UndoRecord {
            stripped_text_digest: Digest::from_bytes(stripped_text),
            edits,
            created_directory_count,
        }),
    )
}

/// Returns the text of `settings_path` before `install`, or `None` if the file did not exist. Returns `stripped_text`
/// if the user has changed the file since.
pub fn restore_original_text(store: &Store, settings_path: &str, stripped_text: String) -> Option<String> {
    let Some(undo) = load_undo_record(store, settings_path)
        .filter(|undo| undo.stripped_text_digest == Digest::from_bytes(&stripped_text))
    else {
        return Some(stripped_text);
    };
    let mut bytes = stripped_text.clone().into_bytes();
    for (start_offset, end_offset, replacement) in undo.edits?.into_iter().rev() {
        bytes.splice(start_offset..end_offset, replacement);
    }
    Some(String::from_utf8(bytes).unwrap_or(stripped_text))
}

/// Deletes the undo record of `settings_path`, and the directories that were created for `settings_path` if they are
/// empty.
pub fn delete_undo_record(store: &Store, settings_path: &str) -> io::Result<()> {
    for directory in iter_parent_directories(settings_path)
        .take(load_undo_record(store, settings_path).map_or(0, |undo| undo.created_directory_count))
    {
        std::fs::remove_dir(directory).ok();
    }
    store.remove_file(&get_record_path(settings_path))
}

fn load_undo_record(store: &Store, settings_path: &str) -> Option<UndoRecord> {
    serde_json::from_slice(&store.read_file(&get_record_path(settings_path)).ok()?).ok()
}

fn iter_parent_directories(settings_path: &str) -> impl Iterator<Item = &Path> {
    Path::new(settings_path).ancestors().skip(1)
}
