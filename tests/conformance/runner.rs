//! Runs one implementation of a command in a scratch directory.

use std::io::{Read, Seek};
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};
use std::{env, thread};

use tempfile::TempDir;

use crate::sandbox::Sandbox;

const TIMEOUT: Duration = Duration::from_secs(20);
const POLL_INTERVAL: Duration = Duration::from_millis(1);
const MAX_OUTPUT_BYTES: u64 = 1 << 20;

/// Turns off colours, pagers, editors, delays, update checks and downloads, and caches bytecode between probes.
const ENVIRONMENT: &[(&str, &str)] = &[
    ("LC_ALL", "C"),
    ("NO_COLOR", "1"),
    ("TERM", "dumb"),
    ("COLUMNS", "200"),
    ("PAGER", "cat"),
    ("EDITOR", "false"),
    ("CARGO_NET_OFFLINE", "true"),
    ("DOCKER_HOST", "unix:///tmp/nonexistent.sock"),
    ("FILTER_BRANCH_SQUELCH_WARNING", "1"),
    ("GH_NO_UPDATE_NOTIFIER", "1"),
    ("GOPROXY", "off"),
    ("GOTOOLCHAIN", "local"),
    ("MISE_OFFLINE", "1"),
    ("NODE_COMPILE_CACHE", "/tmp/node-cache"),
    ("PYTHONPYCACHEPREFIX", "/tmp/python-cache"),
    ("UV_OFFLINE", "1"),
    ("npm_config_offline", "true"),
    ("npm_config_update_notifier", "false"),
];

pub struct Runner<'a> {
    sandbox: &'a Sandbox,
    /// The program and the arguments that precede those of each probe.
    command_line: Vec<String>,
    /// The working directory and `HOME`.
    scratch_directory: TempDir,
}

impl<'a> Runner<'a> {
    /// Creates a scratch directory, and runs the shell script `setup_script` in it.
    pub fn new(sandbox: &'a Sandbox, command_line: &[String], setup_script: &str) -> Result<Self, String> {
        let programs_directory = sandbox.programs_directory.to_str().unwrap();
        let command_line = command_line.iter().map(|word| word.replace("$PROGRAMS", programs_directory)).collect();
        let runner = Self { sandbox, command_line, scratch_directory: TempDir::new().unwrap() };
        if !setup_script.is_empty() {
            runner.run_script(setup_script)?;
        }
        Ok(runner)
    }

    /// Runs the command with `arguments` appended, and returns its stdout and stderr, interleaved.
    pub fn run_command(&self, arguments: &[&str]) -> Result<String, String> {
        let command_line = self.command_line.iter().map(String::as_str).chain(arguments.iter().copied());
        self.run_process(&command_line.collect::<Vec<_>>()).map(|(_, output)| output)
    }

    /// Runs the shell script `script`, which must succeed. `$PROGRAMS` is the directory of the installed programs.
    pub fn run_script(&self, script: &str) -> Result<String, String> {
        match self.run_process(&["sh", "-ec", script])? {
            (true, output) => Ok(output),
            (false, output) => Err(format!("the script {script:?} failed: {output}")),
        }
    }

    /// Returns whether the process succeeded, and its output.
    fn run_process(&self, command_line: &[&str]) -> Result<(bool, String), String> {
        let mut output_file = tempfile::tempfile().unwrap();
        let mut child = Command::new(command_line[0])
            .args(&command_line[1..])
            .current_dir(&self.scratch_directory)
            .env_clear()
            .envs(ENVIRONMENT.iter().copied())
            .env("PATH", env::var_os("PATH").unwrap())
            .env("HOME", self.scratch_directory.path())
            .env("PROGRAMS", &self.sandbox.programs_directory)
            .stdin(Stdio::null())
            .stdout(output_file.try_clone().unwrap())
            .stderr(output_file.try_clone().unwrap())
            .process_group(0)
            .spawn()
            .map_err(|error| format!("cannot start {}: {error}", command_line[0]))?;
        let deadline = Instant::now() + TIMEOUT;
        let status = loop {
            if let Some(status) = child.try_wait().unwrap() {
                break status;
            }
            if Instant::now() > deadline {
                // Descendants of the child are killed when the sandbox's PID namespace is destroyed.
                child.kill().unwrap();
                child.wait().unwrap();
                return Err(format!("{command_line:?} exceeded the timeout of {TIMEOUT:?}"));
            }
            thread::sleep(POLL_INTERVAL);
        };
        let mut output = Vec::new();
        output_file.rewind().unwrap();
        output_file.take(MAX_OUTPUT_BYTES).read_to_end(&mut output).unwrap();
        Ok((status.success(), String::from_utf8_lossy(&output).into_owned()))
    }
}
