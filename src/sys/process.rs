//! The current process: its CPU time limit, its children and its exit.

use std::time::Duration;

use nix::libc;
use nix::sys::resource::{Resource, setrlimit};
use nix::sys::wait::{WaitPidFlag, waitpid};

/// Makes the kernel kill this process, with no core file, once it has used `limit` of CPU time.
pub fn limit_cpu_time(limit: Duration) {
    // Core files are disabled because they would contain the event's payload.
    setrlimit(Resource::RLIMIT_CORE, 0, 0).ok();
    let timer = libc::itimerval {
        it_interval: libc::timeval { tv_sec: 0, tv_usec: 0 },
        it_value: libc::timeval { tv_sec: limit.as_secs() as _, tv_usec: limit.subsec_micros() as _ },
    };
    // SAFETY: `timer` is valid for the call, and a null pointer means that the previous timer is not returned.
    unsafe { libc::setitimer(libc::ITIMER_PROF, &timer, std::ptr::null_mut()) };
}

/// Reaps the child processes that have exited, without blocking.
pub fn reap_children() {
    while waitpid(None, Some(WaitPidFlag::WNOHANG)).is_ok_and(|status| status.pid().is_some()) {}
}

/// Panics in a debug build if `HOOKRULES_TEST_CRASH` is set, so that a test can observe how the hook handles a bug.
pub fn inject_test_panic() {
    let is_requested = cfg!(debug_assertions) && std::env::var_os("HOOKRULES_TEST_CRASH").is_some();
    assert!(!is_requested, "HOOKRULES_TEST_CRASH is set");
}

/// Exits with `status`, without running destructors or flushing buffers.
pub fn exit_immediately(status: i32) -> ! {
    // SAFETY: `_exit` has no preconditions.
    unsafe { libc::_exit(status) }
}

/// Makes this process the parent of its orphaned descendants, which process 1 of a container may never reap.
///
/// macOS needs no equivalent, because launchd reaps them.
pub fn set_child_subreaper() {
    #[cfg(target_os = "linux")]
    nix::sys::prctl::set_child_subreaper(true).ok();
}
