//! Signal masks and dispositions, which a process inherits from its parent.

use nix::libc;
use nix::sys::signal::{SigSet, Signal};

/// Blocks SIGPIPE and SIGXFSZ, so that a closed pipe or the file size limit causes an error instead of termination.
pub fn block_write_signals() {
    SigSet::from_iter([Signal::SIGPIPE, Signal::SIGXFSZ]).thread_block().ok();
}

/// Has the effect of [`block_write_signals`], but uses handlers, which a child process does not inherit across `exec`.
pub fn catch_write_signals() {
    extern "C" fn ignore_signal(_: libc::c_int) {}
    for signal in [libc::SIGPIPE, libc::SIGXFSZ] {
        // SAFETY: a handler that does nothing is safe in any context.
        unsafe { libc::signal(signal, ignore_signal as *const () as libc::sighandler_t) };
    }
    SigSet::empty().thread_set_mask().ok();
}

/// Restores the default dispositions and clears the signal mask, which `exec` would preserve. Async-signal-safe.
pub fn reset_signals() {
    for signal in Signal::iterator() {
        // SAFETY: `SIG_DFL` installs no handler, so no code can run in a signal context.
        unsafe { libc::signal(signal as libc::c_int, libc::SIG_DFL) };
    }
    SigSet::empty().thread_set_mask().ok();
}

/// Restores the default SIGCHLD disposition. If the host left SIGCHLD ignored, the kernel would discard exit statuses.
pub fn reset_sigchld_handler() {
    // SAFETY: `SIG_DFL` installs no handler.
    unsafe { libc::signal(libc::SIGCHLD, libc::SIG_DFL) };
}
