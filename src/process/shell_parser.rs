//! Parses a large or deeply nested shell script in a subprocess, where a stack overflow or a timeout cannot affect the
//! hook.

use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::AsFd;
use std::time::Duration;

use crate::shell;
use crate::sys::process::limit_cpu_time;
use crate::sys::subprocess::{Subcommand, Subprocess};

/// The limit is on CPU time and not on elapsed time, so that the load of the machine does not change the result.
const CPU_TIME_LIMIT: Duration = Duration::from_millis(300);

/// Returns the result of [`shell::parse_to_bytes`] for `script`, or `None` if the subprocess produced no output.
pub fn parse_in_subprocess(script: &str) -> Option<Vec<u8>> {
    let (mut reader, writer) = io::pipe().ok()?;
    let (subprocess, stdin) =
        Subprocess::spawn_with_input(Subcommand::ShellParser, &[], script.as_bytes(), Some(writer.as_fd())).ok()?;
    drop((stdin, writer));
    let mut output = Vec::new();
    let result = reader.read_to_end(&mut output);
    subprocess.kill_and_reap();
    result.is_ok_and(|byte_count| byte_count > 0).then_some(output)
}

/// The main function of the subprocess.
pub fn run_shell_parser(stdin: File, mut stdout: File) -> io::Result<()> {
    limit_cpu_time(CPU_TIME_LIMIT);
    stdout.write_all(&shell::parse_to_bytes(&io::read_to_string(stdin)?))
}
