//! File descriptors. A host may leave standard streams closed, or leak other descriptors to the hook.

use std::fs::{self, File};
use std::io::{self, Write};
use std::mem::ManuallyDrop;
use std::os::fd::{AsFd, BorrowedFd, FromRawFd, RawFd};

use nix::fcntl::{FcntlArg, FdFlag, fcntl};
use nix::poll::{PollFd, PollFlags, poll};
use nix::{libc, unistd};

use crate::base::time::Duration;

/// Opens /dev/null for each closed standard stream, whose descriptor number the next opened file would otherwise get.
pub fn reopen_standard_streams() {
    for descriptor in 0..=2 {
        // SAFETY: `F_GETFD` has no side effects, and `open` receives a valid C string. `open` returns the lowest unused
        // number, which is `descriptor`.
        unsafe {
            if libc::fcntl(descriptor, libc::F_GETFD) == -1 {
                libc::open(c"/dev/null".as_ptr(), libc::O_RDWR);
            }
        }
    }
}

/// Unlike `io::stdin`, this allocates no buffer, which would cost the hook additional page faults.
pub fn get_standard_input() -> BorrowedFd<'static> {
    // SAFETY: `reopen_standard_streams` has ensured that stdin is open, and no code closes it.
    unsafe { BorrowedFd::borrow_raw(libc::STDIN_FILENO) }
}

/// Writes `bytes` to stdout. Unlike `io::stdout`, this allocates no buffer.
pub fn write_to_standard_output(bytes: &[u8]) -> io::Result<()> {
    // SAFETY: `reopen_standard_streams` has ensured that stdout is open, and the `File` is never dropped.
    ManuallyDrop::new(unsafe { File::from_raw_fd(libc::STDOUT_FILENO) }).write_all(bytes)
}

/// Returns the open descriptors other than stdin, stdout and stderr, or 3 to 1023 if /dev/fd cannot be read.
fn list_nonstandard_descriptors() -> Vec<RawFd> {
    let names = fs::read_dir("/dev/fd").map(|entries| entries.flatten().map(|entry| entry.file_name()));
    let open_descriptors: Vec<RawFd> = match names {
        Ok(names) => names.filter_map(|name| name.to_str()?.parse().ok()).collect(),
        Err(_) => (0..1024).collect(),
    };
    open_descriptors.into_iter().filter(|&fd| fd > 2).collect()
}

/// Sets `FD_CLOEXEC` on all nonstandard descriptors, so that commands do not inherit those that the host leaked.
pub fn set_close_on_exec() {
    for fd in list_nonstandard_descriptors() {
        // SAFETY: setting a flag changes no ownership, and fails harmlessly on a closed descriptor.
        unsafe { libc::fcntl(fd, libc::F_SETFD, libc::FD_CLOEXEC) };
    }
}

/// Closes every descriptor except stdin, stdout and stderr.
///
/// # Safety
/// No value that owns one of those descriptors may be used or dropped afterwards.
pub unsafe fn close_nonstandard_descriptors() {
    for fd in list_nonstandard_descriptors() {
        // SAFETY: the caller guarantees that the descriptor has no owner.
        unsafe { libc::close(fd) };
    }
}

/// Redirects stdin, stdout and stderr to /dev/null.
pub fn silence_standard_streams() -> io::Result<()> {
    let null_device = File::options().read(true).write(true).open("/dev/null")?;
    unistd::dup2_stdin(&null_device)?;
    unistd::dup2_stdout(&null_device)?;
    Ok(unistd::dup2_stderr(&null_device)?)
}

/// Clears `FD_CLOEXEC`, so that child processes inherit `descriptor`.
pub fn clear_close_on_exec(descriptor: impl AsFd) {
    fcntl(descriptor, FcntlArg::F_SETFD(FdFlag::empty())).ok();
}

/// Blocks until one of `descriptors` is readable, or until `timeout` has elapsed.
pub fn poll_readable(descriptors: &[BorrowedFd], timeout: Duration) {
    let mut poll_descriptors: Vec<_> =
        descriptors.iter().map(|&descriptor| PollFd::new(descriptor, PollFlags::POLLIN)).collect();
    poll(&mut poll_descriptors, timeout.as_millis().clamp(0, u16::MAX.into()) as u16).ok();
}
