//! Finds the worktree and the repository that contain a path. It reads the files of the repository, and starts no
//! process.

use std::fs;
use std::path::Path;

use crate::base::paths;
use crate::engine::project::Checkout;
use crate::sys::fs::canonicalize_path;
use crate::sys::text_file::read_text;

/// Returns the innermost checkout (git worktree) that contains `path`. `path` need not exist.
pub fn find_checkout(path: &str) -> Option<Checkout> {
    for directory in Path::new(path).ancestors() {
        let Ok(git_metadata) = fs::metadata(directory.join(".git")) else { continue };
        let root = directory.to_str()?.to_owned();
        let canonical_root = canonicalize_path(&root);
        let main_root = if git_metadata.is_dir() { None } else { find_main_checkout(&canonical_root) };
        return Some(Checkout { root, is_linked: main_root.is_some(), main_root: main_root.unwrap_or(canonical_root) });
    }
    None
}

/// Returns the root of the main checkout, if `git worktree add` created `worktree`. Returns `None` for a submodule, and
/// for any other directory whose `.git` file does not belong to a linked worktree.
fn find_main_checkout(worktree: &str) -> Option<String> {
    let read_path_file = |directory: &str, name: &str, prefix: &str| {
        let text = read_text(&format!("{directory}/{name}")).ok()?;
        Some(canonicalize_path(&paths::make_absolute(text.strip_prefix(prefix)?.trim(), directory, "")))
    };
    // The `.git` file names the worktree's administrative directory, whose `commondir` file names the git directory
    // that all worktrees share.
    let admin_directory = read_path_file(worktree, ".git", "gitdir:")?;
    let common_directory = read_path_file(&admin_directory, "commondir", "")?;
    // Verify that the repository refers back to the `.git` file. Any extracted archive can contain a `.git` file, but
    // cannot create that reference inside the repository.
    let is_linked_worktree = read_path_file(&admin_directory, "gitdir", "")? == format!("{worktree}/.git")
        && paths::strip_directory_prefix(&admin_directory, &format!("{common_directory}/worktrees")).is_some();
    is_linked_worktree.then(|| common_directory.strip_suffix("/.git").unwrap_or(&common_directory).into())
}
