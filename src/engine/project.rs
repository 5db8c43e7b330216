//! The project directory of a session. All worktrees of a repository belong to one project.

use crate::base::paths;

/// One worktree of a git repository: the main checkout or a linked worktree.
#[derive(Clone, Debug, PartialEq)]
pub struct Checkout {
    /// The directory that contains `.git`. It is a prefix of the path from which it was found, and is not
    /// canonicalized.
    pub root: String,
    /// The canonical path of the main checkout, which identifies the repository. For a bare repository it is the git
    /// directory.
    pub main_root: String,
    /// True if `git worktree add` created this worktree.
    pub is_linked: bool,
}

#[derive(Clone, Debug)]
pub struct Project {
    /// The directory in which the session started. Rule discovery starts there.
    pub start_directory: String,
    /// The equivalent of `start_directory` in the session's current worktree.
    pub directory: String,
    /// The checkout that contains `directory`.
    pub checkout: Option<Checkout>,
}

impl Project {
    /// Returns a project with no checkout, without accessing the file system.
    pub fn from_directory(directory: String) -> Self {
        Self { start_directory: directory.clone(), directory, checkout: None }
    }

    /// Returns the project of a session that started in `start_directory` and is now in `current_directory`.
    pub fn from_session(
        start_directory: String,
        current_directory: &str,
        find_checkout: impl Fn(&str) -> Option<Checkout>,
    ) -> Self {
        let Some(start_checkout) = find_checkout(&start_directory) else {
            return Self::from_directory(start_directory);
        };
        let current_checkout =
            if current_directory == start_directory { None } else { find_checkout(current_directory) };
        match current_checkout
            .filter(|checkout| checkout.main_root == start_checkout.main_root && checkout.root != start_checkout.root)
        {
            Some(current_checkout) => Self {
                directory: replace_path_prefix(&start_directory, &start_checkout.root, &current_checkout.root),
                start_directory,
                checkout: Some(current_checkout),
            },
            None => Self { checkout: Some(start_checkout), ..Self::from_directory(start_directory) },
        }
    }

    /// Returns the root of the project's worktree, or `None` if the worktree is not a linked worktree.
    pub fn get_linked_worktree_root(&self) -> Option<&str> {
        self.checkout.as_ref().filter(|checkout| checkout.is_linked).map(|checkout| checkout.root.as_str())
    }

    /// Returns the equivalent of `directory` in the main checkout.
    pub fn get_main_checkout_directory(&self) -> String {
        match &self.checkout {
            Some(checkout) if checkout.is_linked => {
                replace_path_prefix(&self.directory, &checkout.root, &checkout.main_root)
            }
            _ => self.directory.clone(),
        }
    }

    /// Returns the name of the project's directory in the main checkout. For a bare repository, returns the name of the
    /// repository without `.git`.
    pub fn get_name(&self) -> String {
        let main_directory = self.get_main_checkout_directory();
        let name = paths::get_file_name(&main_directory);
        if !self.checkout.as_ref().is_some_and(|checkout| checkout.is_linked && checkout.main_root == main_directory) {
            return name.into();
        }
        // A bare repository is named `app.git`, or is `.bare` in the directory that contains its worktrees.
        if name == ".bare" {
            paths::get_file_name(paths::get_parent_directory(&main_directory))
        } else {
            name.trim_end_matches(".git")
        }
        .into()
    }

    /// Returns the directory that is `level_count` levels above `directory`, in the current worktree.
    pub fn get_ancestor(&self, level_count: usize) -> String {
        paths::normalize_path(&format!("{}{}", self.directory, "/..".repeat(level_count)))
    }
}

/// Replaces the directory `old_prefix` at the start of `path` with `new_prefix`. A path outside `old_prefix` is
/// returned unchanged.
pub fn replace_path_prefix(path: &str, old_prefix: &str, new_prefix: &str) -> String {
    match paths::strip_directory_prefix(path, old_prefix) {
        Some(relative_path) => paths::normalize_path(&format!("{new_prefix}/{relative_path}")),
        None => path.into(),
    }
}
