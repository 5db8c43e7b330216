//! The inherited process state: environment variables, working directory, umask and mount namespace.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use nix::sys::stat::{Mode, umask};

pub fn get_variable(name: &str) -> Option<String> {
    std::env::var_os(name).map(|value| value.to_string_lossy().into())
}

/// Returns true if the variable `name` is an absolute path with invalid UTF-8, which [`get_variable`] would alter.
pub fn is_non_utf8_path(name: &str) -> bool {
    std::env::var_os(name).is_some_and(|value| value.as_encoded_bytes().starts_with(b"/") && value.to_str().is_none())
}

pub fn to_os_str(bytes: &[u8]) -> &OsStr {
    OsStr::from_bytes(bytes)
}

pub fn get_current_directory() -> String {
    std::env::current_dir().map_or_else(|_| "/".into(), |dir| dir.to_string_lossy().into())
}

/// Sets the umask to `mask`, and returns the previous umask. Async-signal-safe.
#[allow(clippy::useless_conversion, reason = "a mode is 16 bits on macOS")]
pub fn set_umask(mask: u32) -> u32 {
    umask(Mode::from_bits_truncate(mask as _)).bits().into()
}

/// Returns the umask. It is set and then restored, because no system call only reads it.
pub fn get_umask() -> u32 {
    let mask = set_umask(0);
    set_umask(mask);
    mask
}

/// Returns the inode number of the mount namespace, or `None` on a system without mount namespaces. Reading the symlink
/// is faster than following it.
pub fn get_mount_namespace() -> Option<u64> {
    let symlink_target = std::fs::read_link("/proc/self/ns/mnt").ok()?;
    symlink_target.to_str()?.strip_prefix("mnt:[")?.strip_suffix(']')?.parse().ok()
}
