//! Finds the worktree and the branch of a path. It reads the files of the repository, and does not run git.

pub mod branch;
pub mod checkout;
