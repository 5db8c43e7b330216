//! Symlinks, file metadata, permissions and locks.

use std::collections::BTreeMap;
use std::fs::{self, File, Metadata, OpenOptions, TryLockError};
use std::io;
use std::os::unix::fs::{FileExt, MetadataExt, OpenOptionsExt};
use std::path::Path;
use std::time::SystemTime;

use nix::unistd::{AccessFlags, access};

use super::clock::Deadline;
use super::env::get_variable;
use crate::base::paths;
use crate::shell::DirectoryEntry;

/// The kernel's limits. A path that exceeds them cannot be opened.
const MAX_PATH_BYTES: usize = 4096;
const MAX_SYMLINK_COUNT: usize = 40;

/// Resolves the symlinks in `path`, which need not exist.
///
/// It prefers realpath(3) to [`SymlinkCache::resolve_path`] because, on a case-insensitive volume, only realpath(3)
/// returns the stored case of each name. Trust records and worktrees are identified by that form.
pub fn canonicalize_path(path: &str) -> String {
    fs::canonicalize(path)
        .map_or_else(|_| SymlinkCache::default().resolve_path(path), |resolved| resolved.to_string_lossy().into())
}

/// Caches readlink(2) results, because the paths of one event mostly share a prefix. Maps a path to its symlink target,
/// or to `None` if the path is not a readable symlink.
#[derive(Default)]
pub struct SymlinkCache(BTreeMap<String, Option<String>>);

impl SymlinkCache {
    /// Like [`canonicalize_path`], but preserves the letter case of `path`.
    pub fn resolve_path(&mut self, path: &str) -> String {
        if path.len() > MAX_PATH_BYTES {
            return paths::normalize_path(path);
        }
        let mut remaining_symlink_count = MAX_SYMLINK_COUNT;
        let mut resolved = String::with_capacity(path.len());
        let is_resolved = self.append_components(path, &mut resolved, &mut remaining_symlink_count).is_some();
        if is_resolved && !resolved.is_empty() {
            resolved
        } else {
            paths::normalize_path(if is_resolved { "/" } else { path })
        }
    }

    /// Appends the components of `path` to `resolved`, which is empty at the root, and follows symlinks. Returns `None`
    /// if `remaining_symlink_count` is exhausted.
    fn append_components(
        &mut self,
        path: &str,
        resolved: &mut String,
        remaining_symlink_count: &mut usize,
    ) -> Option<()> {
        for name in paths::split_components(path) {
            let parent_length = resolved.len();
            paths::push_component(resolved, name);
            if resolved.len() > parent_length
                && let Some(target) = self.read_target(resolved)
            {
                *remaining_symlink_count = remaining_symlink_count.checked_sub(1)?;
                resolved.truncate(if target.starts_with('/') { 0 } else { parent_length });
                self.append_components(&target, resolved, remaining_symlink_count)?;
            }
        }
        Some(())
    }

    fn read_target(&mut self, path: &str) -> Option<String> {
        if let Some(cached) = self.0.get(path) {
            return cached.clone();
        }
        let target = fs::read_link(path).ok().map(|target| target.to_string_lossy().into_owned());
        self.0.insert(path.into(), target.clone());
        target
    }
}

/// Returns up to `max_count` entries of the directory `path`, and none if it cannot be read.
pub fn list_directory(path: &str, max_count: usize) -> Vec<DirectoryEntry> {
    let to_entry = |entry: fs::DirEntry| DirectoryEntry {
        name: entry.file_name().to_string_lossy().into(),
        is_directory: entry.file_type().is_ok_and(|file_type| file_type.is_dir()),
    };
    fs::read_dir(path).into_iter().flatten().take(max_count).flatten().map(to_entry).collect()
}

/// Detects a case-insensitive volume by looking up, in the opposite case, the last component of `path` that exists and
/// contains letters.
pub fn is_case_insensitive(path: &str) -> bool {
    let get_identity = |path: &Path| fs::metadata(path).ok().map(|file| (file.dev(), file.ino()));
    for ancestor in Path::new(path).ancestors() {
        let name = ancestor.file_name().unwrap_or_default();
        let other_case =
            [name.to_ascii_uppercase(), name.to_ascii_lowercase()].into_iter().find(|other_case| other_case != name);
        if let (Some(other_case), Some(identity)) = (other_case, get_identity(ancestor)) {
            return get_identity(&ancestor.with_file_name(other_case)) == Some(identity);
        }
    }
    false
}

/// Returns the creation time of `path`. With musl, the standard library does not provide that time.
#[cfg(target_os = "linux")]
pub fn get_creation_time(path: &Path) -> Option<SystemTime> {
    use rustix::fs::{AtFlags, CWD, StatxFlags, statx};
    let file = statx(CWD, path, AtFlags::empty(), StatxFlags::BTIME).ok()?;
    let since_epoch = std::time::Duration::new(file.stx_btime.tv_sec.try_into().ok()?, file.stx_btime.tv_nsec);
    (file.stx_mask & StatxFlags::BTIME.bits() != 0).then(|| SystemTime::UNIX_EPOCH + since_epoch)
}

#[cfg(not(target_os = "linux"))]
pub fn get_creation_time(path: &Path) -> Option<SystemTime> {
    fs::metadata(path).and_then(|file| file.created()).ok()
}

pub fn get_inode(metadata: &Metadata) -> u64 {
    metadata.ino()
}

/// Returns the mtime as seconds and nanoseconds since the epoch.
pub fn get_modification_time(metadata: &Metadata) -> (i64, i64) {
    (metadata.mtime(), metadata.mtime_nsec())
}

/// Returns the ctime as seconds and nanoseconds since the epoch.
pub fn get_status_change_time(metadata: &Metadata) -> (i64, i64) {
    (metadata.ctime(), metadata.ctime_nsec())
}

/// Fills `buffer` from `offset` in `file`, without changing the file position.
pub fn read_exact_at(file: &File, buffer: &mut [u8], offset: u64) -> io::Result<()> {
    file.read_exact_at(buffer, offset)
}

pub fn is_executable(path: &str) -> bool {
    Path::new(path).is_file() && access(path, AccessFlags::X_OK).is_ok()
}

/// Returns the executables named `program` in the directories of PATH, in order.
///
/// Unlike the `which` crate, this does not expand `~` in PATH, because starting a command does not either.
pub fn find_on_path(program: &str) -> impl Iterator<Item = String> {
    let directories: Vec<String> = get_variable("PATH").unwrap_or_default().split(':').map(Into::into).collect();
    directories.into_iter().map(move |directory| format!("{directory}/{program}")).filter(|path| is_executable(path))
}

pub fn require_writable(path: &Path) -> io::Result<()> {
    Ok(access(path, AccessFlags::W_OK)?)
}

/// Opens `path` for appending, creating it with mode 0600. `O_NONBLOCK` is set in case it is a FIFO with no reader.
pub fn open_to_append(path: &str) -> io::Result<File> {
    OpenOptions::new().append(true).create(true).mode(0o600).custom_flags(nix::libc::O_NONBLOCK).open(path)
}

/// Converts the result of `try_lock` to a boolean, which is false if the lock is already held.
pub fn is_lock_acquired(attempt: Result<(), TryLockError>) -> io::Result<bool> {
    match attempt {
        Ok(()) => Ok(true),
        Err(TryLockError::WouldBlock) => Ok(false),
        Err(TryLockError::Error(error)) => Err(error),
    }
}

pub fn lock_exclusive(file: &File, deadline: Deadline) -> io::Result<()> {
    deadline.retry_attempt(|| Ok(is_lock_acquired(file.try_lock())?.then_some(())))
}

pub fn lock_shared(file: &File, deadline: Deadline) -> io::Result<()> {
    deadline.retry_attempt(|| Ok(is_lock_acquired(file.try_lock_shared())?.then_some(())))
}

/// Converts a `NotFound` error in `result` to the default value of `T`.
pub fn default_if_not_found<T: Default>(result: io::Result<T>) -> io::Result<T> {
    match result {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(T::default()),
        result => result,
    }
}
