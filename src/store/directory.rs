//! Reads and writes the files of the state directory, with owner-only permissions and atomic replacement.

use std::fs::{self, File, OpenOptions};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

use same_file::Handle;
use thiserror::Error;

use super::layout;
use crate::base::paths;
use crate::sys::fs::{default_if_not_found, require_writable};
use crate::sys::private_files::{create_private_directory, enable_private_creation, restrict_to_owner, sync_file};

/// The version of the stored state and of the protocol between hook and worker. Older formats are read without
/// migration.
const FORMAT_VERSION: u32 = 2;

#[derive(Clone, Copy, PartialEq)]
pub enum OpenMode {
    Read,
    /// Allows writes, but does not recreate a deleted state directory.
    Update,
    /// Allows writes, and creates the state directory if it is missing.
    Create,
}

/// A handle to the state directory. Each `relative_path` is relative to `root`.
#[derive(Clone)]
pub struct Store {
    root: PathBuf,
    mode: OpenMode,
    /// The format of the directory when it was opened, or the reason why the directory must not be accessed.
    format: Result<u32, UnusableStore>,
}

#[derive(Clone, Debug, Error)]
pub enum UnusableStore {
    #[error("there is no state directory, because HOME is not set")]
    NoHome,
    #[error(transparent)]
    NonUtf8Path(NonUtf8Path),
    #[error("the state in {} has format {actual_format}, and this hookrules reads format {FORMAT_VERSION}: upgrade hookrules", root.display())]
    NewerFormat { root: PathBuf, actual_format: String },
}

/// The value of the environment variable `invalid_variable` is a path that is not valid UTF-8.
#[derive(Clone, Copy, Debug, Error)]
#[error(
    "{invalid_variable} is not valid UTF-8. Set {xdg_variable} to a path that is, such as a symlink to the directory"
)]
pub struct NonUtf8Path {
    pub invalid_variable: &'static str,
    /// The XDG variable that the user can set to select another directory.
    pub xdg_variable: &'static str,
}

/// A state directory error, formatted for the user.
#[derive(Debug, Error)]
pub enum StateError {
    #[error(transparent)]
    Unusable(UnusableStore),
    #[error("cannot write to the state directory {}: {cause}", root.display())]
    Io { root: PathBuf, cause: String },
}

impl Store {
    pub fn open_directory(root: PathBuf, mode: OpenMode) -> Self {
        let text = fs::read_to_string(root.join(layout::FORMAT)).unwrap_or_default();
        let format = match text.trim().parse() {
            _ if text.is_empty() => Ok(FORMAT_VERSION),
            Ok(number @ 1..=FORMAT_VERSION) => Ok(number),
            _ => Err(UnusableStore::NewerFormat {
                root: root.clone(),
                actual_format: text.trim().escape_debug().to_string(),
            }),
        };
        Self { root, mode, format }
    }

    /// Returns a store that has no directory and fails every operation.
    pub fn create_unavailable() -> Self {
        Self { root: PathBuf::new(), mode: OpenMode::Read, format: Err(UnusableStore::NoHome) }
    }

    /// Returns a store that fails every operation with `error`.
    pub fn with_invalid_path(error: NonUtf8Path) -> Self {
        Self { format: Err(UnusableStore::NonUtf8Path(error)), ..Self::create_unavailable() }
    }

    /// Returns true if the last worker to use the state was of an older release.
    pub fn is_outdated(&self) -> bool {
        self.format.as_ref().is_ok_and(|&format| format < FORMAT_VERSION)
    }

    pub fn reopen_directory(&self) -> Self {
        Self::open_directory(self.root.clone(), self.mode)
    }

    /// Writes the current format version, after which older releases do not access the state.
    pub fn upgrade_format(&self) -> io::Result<()> {
        self.replace_file(layout::FORMAT, format!("{FORMAT_VERSION}\n").as_bytes())
    }

    pub fn is_read_only(&self) -> bool {
        self.mode == OpenMode::Read
    }

    pub fn get_root(&self) -> &Path {
        &self.root
    }

    pub fn require_usable(&self) -> Result<&Self, UnusableStore> {
        self.format.clone().map(|_| self)
    }

    pub fn get_path(&self, relative_path: &str) -> io::Result<PathBuf> {
        Ok(self.require_usable().map_err(io::Error::other)?.root.join(relative_path))
    }

    fn get_writable_path(&self, relative_path: &str) -> io::Result<PathBuf> {
        if self.is_read_only() { Err(ErrorKind::ReadOnlyFilesystem.into()) } else { self.get_path(relative_path) }
    }

    pub fn describe_error(&self, cause: &io::Error) -> StateError {
        match self.require_usable() {
            Err(unusable) => StateError::Unusable(unusable),
            Ok(_) => StateError::Io { root: self.root.clone(), cause: cause.to_string() },
        }
    }

    /// Writes and removes a probe file, and returns an error if that fails. If the state directory does not exist,
    /// checks that its nearest existing ancestor is writable instead.
    pub fn check_writable(&self) -> io::Result<()> {
        let store = Self { mode: if self.root.is_dir() { OpenMode::Create } else { OpenMode::Update }, ..self.clone() };
        match store.replace_file("probe", b"probe") {
            Err(error) if error.kind() != ErrorKind::NotFound => Err(error),
            Err(_) => {
                let parent = self.root.ancestors().find(|directory| directory.exists()).unwrap_or(&self.root);
                require_writable(parent)
            }
            Ok(()) => store.remove_file("probe"),
        }
    }

    pub fn read_file(&self, relative_path: &str) -> io::Result<Vec<u8>> {
        fs::read(self.get_path(relative_path)?)
    }

    pub fn has_file(&self, relative_path: &str) -> bool {
        self.get_path(relative_path).is_ok_and(|path| path.exists())
    }

    /// Returns true if `relative_path` still refers to the open `file`.
    pub fn is_same_file(&self, relative_path: &str, file: &File) -> bool {
        let path_handle = self.get_path(relative_path).and_then(Handle::from_path);
        path_handle.is_ok_and(|path_handle| {
            file.try_clone().and_then(Handle::from_file).is_ok_and(|file_handle| file_handle == path_handle)
        })
    }

    /// Returns the sorted file names in `directory`. A missing directory is treated as empty.
    pub fn list_directory(&self, directory: &str) -> Vec<String> {
        let entries = self.get_path(directory).and_then(fs::read_dir).into_iter().flatten().flatten();
        let mut names: Vec<String> = entries.filter_map(|entry| entry.file_name().into_string().ok()).collect();
        names.sort_unstable();
        names
    }

    /// Opens the file at `relative_path`, creating the file and its directory with owner-only permissions if necessary.
    pub fn create_file(&self, relative_path: &str, options: &mut OpenOptions) -> io::Result<File> {
        let path = self.get_writable_path(relative_path)?;
        enable_private_creation(options);
        // Another program may have created the root directory, so initialize the root whenever a file is created
        // directly in it.
        let first_attempt =
            if relative_path.contains('/') { options.open(&path) } else { options.clone().create(false).open(&path) };
        match first_attempt {
            Err(error) if error.kind() == ErrorKind::NotFound => {
                self.create_parent_directories(&path).and_then(|()| options.open(&path))
            }
            opened => opened,
        }
    }

    /// Creates the parent directories of `file_path`. Also initializes the state directory if it has no format file,
    /// which only `OpenMode::Create` allows.
    fn create_parent_directories(&self, file_path: &Path) -> io::Result<()> {
        let format_path = self.root.join(layout::FORMAT);
        if !fs::metadata(&format_path).is_ok_and(|metadata| metadata.len() > 0) {
            if self.mode != OpenMode::Create {
                return Err(ErrorKind::NotFound.into());
            }
            create_private_directory(&self.root)?;
            restrict_to_owner(&self.root)?;
            let mut format_file = enable_private_creation(OpenOptions::new().write(true)).open(format_path)?;
            format_file.write_all(format!("{FORMAT_VERSION}\n").as_bytes())?;
        }
        create_private_directory(file_path.parent().unwrap_or(&self.root))
    }

    /// Opens or creates a marker file or a lock file.
    pub fn touch_file(&self, relative_path: &str) -> io::Result<File> {
        self.create_file(relative_path, OpenOptions::new().write(true))
    }

    /// Replaces the file at `relative_path` atomically: readers see either the old content or `bytes`.
    pub fn replace_file(&self, relative_path: &str, bytes: &[u8]) -> io::Result<()> {
        self.replace_file_with(relative_path, bytes, |_| Ok(())).map(drop)
    }

    /// Like [`Self::replace_file`], but the new content survives a power failure.
    pub fn replace_file_durably(&self, relative_path: &str, bytes: &[u8]) -> io::Result<()> {
        self.replace_file_with(relative_path, bytes, sync_file)?;
        self.sync_path(paths::get_parent_directory(relative_path))
    }

    /// Calls `before_rename` before the new file replaces the file at `relative_path`. Returns the new file, positioned
    /// at its end.
    pub fn replace_file_with(
        &self,
        relative_path: &str,
        bytes: &[u8],
        before_rename: fn(&File) -> io::Result<()>,
    ) -> io::Result<File> {
        let temp_path = format!("{relative_path}.{}.tmp", std::process::id());
        let mut file = self.create_file(&temp_path, OpenOptions::new().write(true).truncate(true))?;
        let write_result = file
            .write_all(bytes)
            .and_then(|()| before_rename(&file))
            .and_then(|()| self.rename_file(&temp_path, relative_path));
        if write_result.is_err() {
            self.remove_file(&temp_path).ok();
        }
        write_result.map(|()| file)
    }

    /// Renames `from` to `to`, both relative to the state directory. Creates the directory of `to` if necessary.
    pub fn rename_file(&self, from: &str, to: &str) -> io::Result<()> {
        let from = self.get_writable_path(from)?;
        let to = self.get_path(to)?;
        fs::rename(&from, &to).or_else(|_| self.create_parent_directories(&to).and_then(|()| fs::rename(&from, &to)))
    }

    pub fn remove_file(&self, relative_path: &str) -> io::Result<()> {
        default_if_not_found(fs::remove_file(self.get_writable_path(relative_path)?))
    }

    /// Flushes the file or directory at `relative_path` to disk. A missing path is not an error.
    pub fn sync_path(&self, relative_path: &str) -> io::Result<()> {
        default_if_not_found(File::open(self.get_path(relative_path)?).and_then(|file| sync_file(&file)))
    }
}
