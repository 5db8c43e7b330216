//! Starts this binary again, for work that needs its own process.
//!
//! A `fork` without `exec` cannot be used: on macOS, the child of a process that has used threads can abort.

use std::ffi::{CString, OsStr};
use std::fs::File;
use std::io::{self, PipeWriter, Write};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use nix::libc;
use nix::spawn::{PosixSpawnAttr, PosixSpawnFileActions, PosixSpawnFlags, posix_spawn};
use nix::sys::signal::{Signal, kill};
use nix::sys::wait::waitpid;
use nix::unistd::Pid;
use strum::{EnumString, IntoStaticStr};

use super::{descriptors, env, signals};

/// The value in `<spawn.h>`. The libc crate defines it only for Linux.
const POSIX_SPAWN_SETSID: libc::c_int = if cfg!(target_vendor = "apple") { 0x400 } else { 0x80 };

/// The first argument of a subprocess. These subcommands are not part of the user interface.
#[derive(Clone, Copy, EnumString, IntoStaticStr)]
#[strum(serialize_all = "kebab-case")]
pub enum Subcommand {
    /// Owns all timers and job queues.
    Worker,
    /// Runs one job.
    Supervisor,
    /// Kills a command's process group if the parent process dies.
    Watchdog,
    /// Deletes old files from the state directory.
    GarbageCollector,
    /// Parses one large or deeply nested shell script.
    ShellParser,
}

pub struct Subprocess(Pid);

impl Subprocess {
    /// Starts `subcommand` with an empty environment. A stream that is `None` is /dev/null, as is stderr.
    ///
    /// The subprocess leads a new session, so it survives when a host kills the hook's process group.
    pub fn spawn_subcommand(
        subcommand: Subcommand,
        arguments: &[&OsStr],
        stdin: Option<BorrowedFd>,
        stdout: Option<BorrowedFd>,
    ) -> io::Result<Self> {
        let mut argv = vec![c"hookrules".to_owned(), CString::new(<&str>::from(subcommand))?];
        for argument in arguments {
            argv.push(CString::new(argument.as_bytes())?);
        }
        let null_device = File::options().read(true).write(true).open("/dev/null")?;
        let mut file_actions = PosixSpawnFileActions::init()?;
        for (source, target) in
            [(stdin, libc::STDIN_FILENO), (stdout, libc::STDOUT_FILENO), (None, libc::STDERR_FILENO)]
        {
            file_actions.add_dup2(source.unwrap_or(null_device.as_fd()).as_raw_fd(), target)?;
        }
        let mut attributes = PosixSpawnAttr::init()?;
        attributes.set_flags(PosixSpawnFlags::from_bits_retain(POSIX_SPAWN_SETSID))?;
        Ok(Self(posix_spawn(&locate_executable()?, &file_actions, &attributes, &argv, &[] as &[CString])?))
    }

    /// Calls [`Self::spawn_subcommand`] with a pipe as stdin, writes `input` to it, and returns its write end.
    pub fn spawn_with_input(
        subcommand: Subcommand,
        arguments: &[&OsStr],
        input: &[u8],
        stdout: Option<BorrowedFd>,
    ) -> io::Result<(Self, PipeWriter)> {
        let (reader, mut writer) = io::pipe()?;
        let subprocess = Self::spawn_subcommand(subcommand, arguments, Some(reader.as_fd()), stdout)?;
        drop(reader);
        // A write error is ignored: it means that the subprocess has died, and callers must handle that case anyway.
        writer.write_all(input).ok();
        Ok((subprocess, writer))
    }

    /// Kills the subprocess, unless it has exited, and reaps it.
    pub fn kill_and_reap(&self) {
        kill(self.0, Signal::SIGKILL).ok();
        waitpid(self.0, None).ok();
    }
}

/// Returns the path of this binary. On Linux, the path refers to the running binary even after that file is replaced or
/// removed. On macOS, the path refers to the replacement.
fn locate_executable() -> io::Result<PathBuf> {
    if cfg!(target_os = "linux") { Ok("/proc/self/exe".into()) } else { std::env::current_exe() }
}

/// The descriptors that a subprocess was given as stdin and stdout.
pub struct InheritedStreams {
    pub stdin: OwnedFd,
    pub stdout: OwnedFd,
}

/// Resets the process state inherited from the host, and replaces the standard streams with /dev/null.
///
/// # Safety
/// No value may own a descriptor other than the standard streams, which holds at the start of the process.
pub unsafe fn initialize_subprocess() -> io::Result<InheritedStreams> {
    // SAFETY: the caller guarantees that these descriptors have no owner.
    unsafe { descriptors::close_nonstandard_descriptors() };
    let streams = InheritedStreams {
        stdin: io::stdin().as_fd().try_clone_to_owned()?,
        stdout: io::stdout().as_fd().try_clone_to_owned()?,
    };
    descriptors::silence_standard_streams()?;
    signals::reset_signals();
    signals::block_write_signals();
    env::set_umask(0o077);
    // The hook's working directory may be on a volume that the user needs to unmount.
    std::env::set_current_dir("/")?;
    // Process listings would otherwise show the name `exe`.
    #[cfg(target_os = "linux")]
    nix::sys::prctl::set_name(c"hookrules")?;
    Ok(streams)
}
