//! Compares the files of a rules directory with the trusted texts of that directory.

use std::cell::OnceCell;
use std::io;
use std::path::Path;

use super::discover::RuleSource;
use super::rule_file::{RuleFile, TrustState};
use super::trust_store::{TextsByName, TrustStore};
use crate::base::paths::get_file_name;
use crate::rules::parse::parse_rule_file;
use crate::rules::parsed::RuleScope;
use crate::store::Store;
use crate::sys::text_file::read_text;

/// Returns the files of `source` on disk. For a project, also returns the trusted files that are deleted or shadowed.
pub fn scan_rule_files(store: &Store, source: &RuleSource) -> io::Result<Vec<RuleFile>> {
    let trust_store = TrustStore::load_for_source(store, source);
    let rules_directory = source.get_identity();
    let requires_trust = source.scope == RuleScope::Project;
    let build_file = |path: String| RuleFile {
        identity: if requires_trust {
            format!("{}/{}", trust_store.get_key(), get_file_name(&path))
        } else {
            path.clone()
        },
        source: source.clone(),
        is_deleted_or_shadowed: false,
        is_revoked: trust_store.is_revoked(get_file_name(&path)),
        text: String::new(),
        read_error: None,
        is_trusted: !requires_trust,
        fallback: trust_store.get_fallback_text(&rules_directory, get_file_name(&path)).cloned(),
        parsed: OnceCell::new(),
        path,
    };
    let mut files = Vec::new();
    for path in source.list_files()? {
        let mut file = build_file(path);
        match read_text(&file.path) {
            Ok(text) => file.text = text,
            Err(error) => file.read_error = Some(error),
        }
        file.is_trusted |=
            file.read_error.is_none() && trust_store.is_text_trusted(get_file_name(&file.path), &file.text);
        let is_recreated_file = |old_text: &str| {
            !requires_trust
                && trust_store.is_stored_before_file_creation(store, &file.path)
                && !has_common_rule(old_text, &file.text)
        };
        if file.fallback.as_ref().is_some_and(|old_text| *old_text == file.text || is_recreated_file(old_text)) {
            file.fallback = None;
        }
        files.push(file);
    }
    if requires_trust {
        for name in trust_store.list_trusted_names() {
            if files.iter().any(|file| get_file_name(&file.path) == name) {
                continue;
            }
            // Use the path of a directory where the file still exists, because that directory becomes `{{rules_dir}}`.
            // A new worktree that lacks the rule file also lacks the scripts next to it.
            let directory = trust_store
                .iter_trusted_directories(name)
                .find(|directory| Path::new(directory).join(name).exists())
                .unwrap_or(&rules_directory);
            files.push(RuleFile { is_deleted_or_shadowed: true, ..build_file(format!("{directory}/{name}")) });
        }
        files.sort_by(|a, b| get_file_name(&a.path).cmp(get_file_name(&b.path)));
    }
    Ok(files)
}

/// Returns the unrelated files: the non-rule files of a `rules/` directory that has another purpose. Returns nothing if
/// there are at most `MAX_NON_RULE_FILE_COUNT` non-rule files, because those may be incorrectly written rule files.
pub fn filter_unrelated_files(files: &[RuleFile]) -> impl Iterator<Item = &RuleFile> {
    const MAX_NON_RULE_FILE_COUNT: usize = 10;
    let iter_non_rule_files = || files.iter().filter(|file| file.is_non_rule_file());
    let exceeds_limit = iter_non_rule_files().count() > MAX_NON_RULE_FILE_COUNT;
    iter_non_rule_files().filter(move |_| exceeds_limit)
}

/// Returns the result of [`scan_rule_files`] without the files of [`filter_unrelated_files`], and the number of files
/// excluded.
pub fn scan_related_files(store: &Store, source: &RuleSource) -> io::Result<(Vec<RuleFile>, usize)> {
    let mut files = scan_rule_files(store, source)?;
    let excluded_count = filter_unrelated_files(&files).count();
    files.retain(|file| excluded_count == 0 || !file.is_non_rule_file());
    Ok((files, excluded_count))
}

/// Stores the last valid version of each of `files`, which do not require `trust`. Returns the paths of the files
/// deleted since the previous call.
pub fn store_last_valid_texts(store: &Store, source: &RuleSource, files: &[RuleFile]) -> Vec<String> {
    let mut trust_store = TrustStore::load_for_source(store, source);
    let rules_directory = source.get_identity();
    let previous_texts = trust_store.get_trusted_texts(&rules_directory);
    // Drop the last valid version of a deleted file. Otherwise a later file with the same name would reactivate that
    // version.
    let texts: TextsByName =
        files.iter().filter_map(|file| Some((get_file_name(&file.path).into(), get_last_valid_text(file)?))).collect();
    if texts == previous_texts || trust_store.set_trusted_texts(store, &rules_directory, texts).is_err() {
        return Vec::new();
    }
    let deleted_names =
        previous_texts.into_keys().filter(|name| files.iter().all(|file| get_file_name(&file.path) != name));
    deleted_names.map(|name| format!("{rules_directory}/{name}")).collect()
}

fn get_last_valid_text(file: &RuleFile) -> Option<String> {
    // Ignore an empty text, because an editor may briefly truncate a file while saving it.
    if file.get_trust_state() == TrustState::Active && !file.text.is_empty() {
        Some(file.text.clone())
    } else {
        file.fallback.clone()
    }
}

/// Returns true if `new_text` is empty or quotes the name of a rule in `old_text`. This distinguishes a save by an
/// editor, which may also create a new file, from a file that was deleted and recreated between two hooks.
fn has_common_rule(old_text: &str, new_text: &str) -> bool {
    let is_quoted = |name: &str| new_text.contains(&format!("\"{name}\"")) || new_text.contains(&format!("'{name}'"));
    new_text.is_empty() || parse_rule_file(old_text, RuleScope::Named).iter_rules().any(|rule| is_quoted(&rule.name))
}
