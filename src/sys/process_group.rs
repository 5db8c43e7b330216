//! A command that leads its own process group, with non-blocking pipes to it. No function here blocks for long.

use std::io::{self, ErrorKind, PipeReader, PipeWriter, Read, Write};
use std::os::fd::AsFd;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, ExitStatus};
use std::time::Duration;

use nix::fcntl::{FcntlArg, OFlag, fcntl};
use nix::libc;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
pub use nix::sys::signal::Signal;
use nix::sys::signal::killpg;
use nix::unistd::Pid;

use super::{env, process, signals};

/// One page, because a larger stack buffer costs a short-lived hook additional page faults.
const READ_BUFFER_BYTES: usize = 4096;
/// Limits the `read` calls in one `read_available`, in case the writer never pauses. Together they read 2 MiB, which
/// exceeds the largest pipe capacity on Linux, 1 MiB.
const MAX_READ_CALL_COUNT: usize = 512;

#[derive(Clone, Copy)]
pub enum Exit {
    /// The exit status of a process that exited normally.
    Status(i32),
    /// The number of the signal that killed the process.
    Signal(i32),
}

impl Exit {
    /// Returns the value that a shell would put in `$?`.
    pub fn to_shell_status(self) -> i32 {
        match self {
            Self::Status(status) => status,
            Self::Signal(signal) => 128 + signal,
        }
    }
}

/// The read end of a pipe, and the bytes that were read from it.
#[derive(Default)]
pub struct OutputPipe {
    /// `None` after end of file.
    reader: Option<PipeReader>,
    pub bytes: Vec<u8>,
}

pub struct ProcessGroup {
    /// The process ID of the command, which is also the ID of the group.
    leader: Pid,
    leader_exit: Option<Exit>,
    /// `None` once all of `input` is written, or the command has closed its end.
    stdin: Option<PipeWriter>,
    input: Vec<u8>,
    written_byte_count: usize,
    pub stdout: OutputPipe,
    pub stderr: OutputPipe,
}

impl ProcessGroup {
    /// Starts `command` in a new process session (setsid(2)), so that it cannot read the user's terminal. Its stderr
    /// goes to `stdout`, and `input` is written to its stdin.
    pub fn spawn_session(mut command: Command, directory: &str, umask: u32, input: Vec<u8>) -> io::Result<Self> {
        let (stdout, stdout_writer) = OutputPipe::create_pipe()?;
        command.current_dir(directory).stdout(stdout_writer.try_clone()?).stderr(stdout_writer);
        let configure_child = move || {
            env::set_umask(umask);
            signals::reset_signals();
            Ok(nix::unistd::setsid().map(drop)?)
        };
        // SAFETY: `configure_child` makes only async-signal-safe calls.
        unsafe { command.pre_exec(configure_child) };
        Self::spawn_with_pipes(command, input, stdout, OutputPipe::default())
    }

    /// Starts `command` as a host starts a hook: in the current session, with separate stdout and stderr.
    ///
    /// The options are limited to those for which the standard library uses `posix_spawn`, which is faster.
    pub fn spawn_hook(mut command: Command, directory: &str, input: Vec<u8>) -> io::Result<Self> {
        let (stdout, stdout_writer) = OutputPipe::create_pipe()?;
        let (stderr, stderr_writer) = OutputPipe::create_pipe()?;
        command.stdout(stdout_writer).stderr(stderr_writer).process_group(0);
        signals::catch_write_signals();
        // Change the directory of this process temporarily, because in a static binary `Command::current_dir` prevents
        // the use of `posix_spawn`.
        let previous_directory = std::env::current_dir();
        std::env::set_current_dir(directory)?;
        let group = Self::spawn_with_pipes(command, input, stdout, stderr);
        previous_directory.and_then(std::env::set_current_dir).ok();
        group
    }

    fn spawn_with_pipes(
        mut command: Command,
        input: Vec<u8>,
        stdout: OutputPipe,
        stderr: OutputPipe,
    ) -> io::Result<Self> {
        let (stdin_reader, stdin) = io::pipe()?;
        fcntl(&stdin, FcntlArg::F_SETFL(OFlag::O_NONBLOCK))?;
        signals::reset_sigchld_handler();
        process::set_child_subreaper();
        let leader = Pid::from_raw(command.stdin(stdin_reader).spawn()?.id().cast_signed());
        // `command` owns the child's ends of the pipes. Unless it is dropped, the pipes never reach end of file.
        drop(command);
        let mut group =
            Self { leader, leader_exit: None, stdin: Some(stdin), input, written_byte_count: 0, stdout, stderr };
        group.write_input();
        Ok(group)
    }

    pub fn get_id(&self) -> i32 {
        self.leader.as_raw()
    }

    /// Returns `None` until [`Self::update_state`] has reaped the leader.
    pub fn get_leader_exit(&self) -> Option<Exit> {
        self.leader_exit
    }

    pub fn has_closed_output(&self) -> bool {
        self.stdout.reader.is_none() && self.stderr.reader.is_none()
    }

    /// Returns true if the group still has a process that this process may signal.
    pub fn has_members(&self) -> bool {
        killpg(self.leader, None).is_ok()
    }

    pub fn send_signal(&self, signal: Signal) {
        signal_process_group(self.get_id(), signal);
    }

    pub fn close_stdin(&mut self) {
        self.stdin = None;
    }

    /// Reaps the members that have exited, writes pending input and reads available output.
    pub fn update_state(&mut self) {
        // Reaping comes first, so that all output of a leader that is known to have exited has been read.
        while let Some((pid, status)) = self.reap_member() {
            if pid == self.leader {
                self.leader_exit = status.code().map(Exit::Status).or(status.signal().map(Exit::Signal));
            }
        }
        self.write_input();
        self.stdout.read_available();
        self.stderr.read_available();
    }

    /// Returns `None` if no member has exited. nix's `waitpid` would discard an exit by a real-time signal.
    fn reap_member(&self) -> Option<(Pid, ExitStatus)> {
        let mut status = 0;
        // SAFETY: `status` is valid for writes during the call.
        let pid = unsafe { libc::waitpid(-self.get_id(), &mut status, libc::WNOHANG) };
        (pid > 0).then(|| (Pid::from_raw(pid), ExitStatus::from_raw(status)))
    }

    fn write_input(&mut self) {
        let Some(stdin) = &mut self.stdin else { return };
        let unwritten_bytes = &self.input[self.written_byte_count..];
        match stdin.write(unwritten_bytes) {
            Ok(byte_count) if byte_count < unwritten_bytes.len() => self.written_byte_count += byte_count,
            Err(error) if error.kind() == ErrorKind::WouldBlock => {}
            _ => self.close_stdin(),
        }
    }

    fn list_poll_descriptors(&self) -> impl Iterator<Item = PollFd<'_>> {
        let readers = self.stdout.reader.iter().chain(&self.stderr.reader);
        let read_descriptors = readers.map(|reader| PollFd::new(reader.as_fd(), PollFlags::POLLIN));
        read_descriptors.chain(self.stdin.iter().map(|writer| PollFd::new(writer.as_fd(), PollFlags::POLLOUT)))
    }
}

impl OutputPipe {
    fn create_pipe() -> io::Result<(Self, PipeWriter)> {
        let (reader, writer) = io::pipe()?;
        fcntl(&reader, FcntlArg::F_SETFL(OFlag::O_NONBLOCK))?;
        Ok((Self { reader: Some(reader), bytes: Vec::new() }, writer))
    }

    fn read_available(&mut self) {
        let mut buffer = [0; READ_BUFFER_BYTES];
        for _ in 0..MAX_READ_CALL_COUNT {
            let Some(reader) = &mut self.reader else { return };
            match reader.read(&mut buffer) {
                Ok(byte_count @ 1..) => self.bytes.extend_from_slice(&buffer[..byte_count]),
                Err(error) if error.kind() == ErrorKind::WouldBlock => return,
                _ => self.reader = None,
            }
        }
    }
}

/// Waits until a pipe of one of `groups` is ready, and returns false if none was within `timeout`.
pub fn poll_pipes<'a>(groups: impl Iterator<Item = &'a ProcessGroup>, timeout: Duration) -> bool {
    let mut descriptors: Vec<PollFd> = groups.flat_map(ProcessGroup::list_poll_descriptors).collect();
    poll(&mut descriptors, PollTimeout::try_from(timeout).unwrap_or(PollTimeout::MAX))
        .is_ok_and(|ready_count| ready_count > 0)
}

/// Returns a name such as `SIGTERM`, or `signal 40` for a signal that has no name.
pub fn format_signal(signal_number: i32) -> String {
    Signal::try_from(signal_number).map_or_else(|_| format!("signal {signal_number}"), |signal| signal.to_string())
}

pub fn signal_process_group(group_id: i32, signal: Signal) {
    killpg(Pid::from_raw(group_id), signal).ok();
}
