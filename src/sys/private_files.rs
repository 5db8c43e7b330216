//! Files and directories that only their owner can access, and flushing them to disk.

use std::fs::{self, DirBuilder, File, OpenOptions, Permissions};
use std::io;
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt, PermissionsExt};
use std::path::Path;

use nix::libc::{EINVAL, ENOSYS, ENOTSUP, ENOTTY, EOPNOTSUPP};

/// Makes `options` create a missing file with mode 0600.
pub fn enable_private_creation(options: &mut OpenOptions) -> &mut OpenOptions {
    options.create(true).mode(0o600)
}

/// Creates `path` and its missing ancestors with mode 0700. An existing directory is not changed.
pub fn create_private_directory(path: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(path)
}

/// Removes all permissions on `path` except those of its owner.
pub fn restrict_to_owner(path: &Path) -> io::Result<()> {
    fs::set_permissions(path, Permissions::from_mode(fs::metadata(path)?.permissions().mode() & 0o700))
}

/// Flushes `file` to disk, and does nothing on a volume that does not support that.
///
/// On macOS the standard library uses `F_FULLFSYNC`, which SMB and FUSE volumes may reject.
pub fn sync_file(file: &File) -> io::Result<()> {
    let is_unsupported = |code| [EINVAL, ENOSYS, ENOTSUP, ENOTTY, EOPNOTSUPP].contains(&code);
    match file.sync_data() {
        Err(error) if error.raw_os_error().is_some_and(is_unsupported) => Ok(()),
        result => result,
    }
}
