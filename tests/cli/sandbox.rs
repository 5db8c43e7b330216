//! A temporary home directory, and helpers that run hookrules in that directory.
//!
//! A host is a coding agent that calls `hookrules hook`. Payloads and replies use the JSON format of Claude Code. The
//! journal is the log in which hookrules records the outcome of each rule.

use std::fs;
use std::io::Write;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
pub use serde_json::{Value, json};

pub const REPOSITORY_ROOT: &str = env!("CARGO_MANIFEST_DIR");
/// The binary under test. `HOOKRULES_BINARY=PATH cargo test` selects another build, such as a release candidate.
pub const BINARY: &str = match option_env!("HOOKRULES_BINARY") {
    Some(path) => path,
    None => env!("CARGO_BIN_EXE_hookrules"),
};
/// The only system programs in the sandbox's PATH. The list must never include a host (a coding agent).
const SYSTEM_PROGRAMS: &str = "sh bash cat cp sleep echo printf true false env git head touch yes ls find xargs nice nohup grep mkdir tr wc tee sed sort uniq mv rm";

/// An isolated home directory and PATH. Dropping it terminates its background processes and deletes its files.
pub struct Sandbox {
    _temp_directory: tempfile::TempDir,
    pub home: PathBuf,
    /// The directory `~/project`, which contains an empty `.git` directory. Commands start in it.
    pub project: PathBuf,
    /// The only directory in the PATH of the commands that the sandbox runs.
    pub bin: PathBuf,
}

pub struct CommandOutput {
    /// The exit status, or -1 if a signal terminated the process.
    pub status: i32,
    pub stdout: String,
    pub stderr: String,
}

/// A background process of hookrules, as `ps` reports it.
pub struct Process {
    pub pid: i32,
    pub parent_pid: i32,
    pub rss_kilobytes: u64,
    /// `worker`, `supervisor` or `watchdog`. Releases up to 0.2.0 show all three as `worker`.
    pub subcommand: &'static str,
}

impl CommandOutput {
    /// Asserts exit status 0, and returns stdout.
    #[track_caller]
    pub fn assert_success(self) -> String {
        assert_eq!(self.status, 0, "{}{}", self.stdout, self.stderr);
        self.stdout
    }

    /// Asserts exit status 1, and returns stdout followed by stderr.
    #[track_caller]
    pub fn assert_failure(self) -> String {
        assert_eq!(self.status, 1, "{}{}", self.stdout, self.stderr);
        self.stdout + &self.stderr
    }

    /// Asserts exit status 0 and an empty stderr, and returns the hook's JSON reply, or null if stdout is empty.
    #[track_caller]
    pub fn parse_reply(self) -> Value {
        assert_eq!((self.status, self.stderr.as_str()), (0, ""));
        if self.stdout.is_empty() { Value::Null } else { serde_json::from_str(&self.stdout).unwrap() }
    }
}

/// Starts `command` with piped output, writes `stdin` to it, and closes its stdin.
pub fn spawn_with_stdin(command: &mut Command, stdin: impl AsRef<[u8]>) -> Child {
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    child.stdin.take().unwrap().write_all(stdin.as_ref()).ok();
    child
}

pub fn wait_for_output(child: Child) -> CommandOutput {
    let output = child.wait_with_output().unwrap();
    let decode_utf8 = |bytes| String::from_utf8(bytes).unwrap();
    CommandOutput {
        status: output.status.code().unwrap_or(-1),
        stdout: decode_utf8(output.stdout),
        stderr: decode_utf8(output.stderr),
    }
}

pub fn run_with_stdin(command: &mut Command, stdin: impl AsRef<[u8]>) -> CommandOutput {
    wait_for_output(spawn_with_stdin(command, stdin))
}

/// Calls `poll` every 10 ms until it returns a value. Panics with `description` after 60 seconds.
#[track_caller]
pub fn wait_for_value<T>(description: &str, mut poll: impl FnMut() -> Option<T>) -> T {
    let deadline = Instant::now() + Duration::from_secs(60);
    loop {
        if let Some(value) = poll() {
            return value;
        }
        assert!(Instant::now() < deadline, "timed out after 60s waiting for {description}");
        std::thread::sleep(Duration::from_millis(10));
    }
}

#[track_caller]
pub fn wait_until(description: &str, mut condition: impl FnMut() -> bool) {
    wait_for_value(description, || condition().then_some(()));
}

#[track_caller]
pub fn assert_contains(text: &str, expected: &str) {
    assert!(text.contains(expected), "expected `{expected}` in:\n{text}");
}

/// Returns the elements of `inputs` that satisfy `predicate`, which is called once for each, in order.
pub fn filter_inputs<T: Copy>(inputs: impl IntoIterator<Item = T>, mut predicate: impl FnMut(T) -> bool) -> Vec<T> {
    inputs.into_iter().filter(|&input| predicate(input)).collect()
}

pub fn send_signal(pid: i32, signal: Signal) {
    kill(Pid::from_raw(pid), signal).ok();
}

fn run_ps(arguments: &[&str]) -> String {
    String::from_utf8_lossy(&Command::new("ps").args(arguments).output().unwrap().stdout).into()
}

/// Returns true if the process `pid` exists and is not a zombie.
pub fn is_alive(pid: &str) -> bool {
    run_ps(&["-o", "stat=", "-p", pid.trim()]).trim().chars().next().is_some_and(|state| state != 'Z')
}

pub fn count_children(parent_pid: u32) -> usize {
    run_ps(&["-ax", "-o", "ppid="]).split_whitespace().filter(|pid| *pid == parent_pid.to_string()).count()
}

pub fn read_repository_file(path: &str) -> String {
    fs::read_to_string(format!("{REPOSITORY_ROOT}/{path}")).unwrap()
}

/// Returns the sorted paths of the files under `directory`, recursively.
pub fn list_files(directory: impl AsRef<Path>) -> Vec<PathBuf> {
    let paths = fs::read_dir(directory).into_iter().flatten().flatten().map(|entry| entry.path());
    let mut files: Vec<_> = paths.flat_map(|path| if path.is_dir() { list_files(path) } else { vec![path] }).collect();
    files.sort();
    files
}

/// Returns the TOML text of a rule for the event `event`. `extra_keys` is additional lines of TOML.
pub fn build_rule(name: &str, event: &str, action: &str, extra_keys: &str) -> String {
    format!("[[rule]]\nname = '{name}'\non = '{event}'\naction = '{action}'\n{extra_keys}\n")
}

/// Returns a rule named `job` that runs `script` in the home directory, with the session ID in `$SESSION`.
pub fn build_script_rule(event: &str, action: &str, script: &str, extra_keys: &str) -> String {
    build_rule(
        "job",
        event,
        action,
        &format!(
            "command = ['sh', '-c', '''{script}''']\ndir = '~'\nenv.SESSION = '{{{{session_id?}}}}'\n{extra_keys}"
        ),
    )
}

/// Appends `$SESSION` to the file `ran`, writes the shell's PID to the file `pid`, and blocks until the file `go`
/// exists or the directory `project` is deleted. The second condition ends the script when the sandbox is dropped.
pub const BLOCKING_SCRIPT: &str =
    "echo $SESSION >> ran; echo $$ > pid; until [ -e go -o ! -e project ]; do sleep 0.02; done";

/// Returns a transcript line for a user prompt with the content `text`.
pub fn build_prompt_line(text: &str) -> String {
    format!("{}\n", json!({"type": "user", "message": {"role": "user", "content": text}}))
}

/// Returns the reason in `reply` if it denies a tool call, and `None` otherwise.
pub fn get_denial_reason(reply: &Value) -> Option<&str> {
    let output = &reply["hookSpecificOutput"];
    (output["permissionDecision"] == "deny").then(|| output["permissionDecisionReason"].as_str().unwrap())
}

/// Returns the text in `reply` that the host shows to the user, or an empty string.
pub fn get_system_message(reply: &Value) -> &str {
    reply["systemMessage"].as_str().unwrap_or("")
}

impl Sandbox {
    /// Returns a sandbox whose home directory name contains a quote and a space, to expose quoting errors.
    pub fn new() -> Self {
        Self::with_home("it's home")
    }

    /// Returns a sandbox whose home directory is named `directory_name`.
    pub fn with_home(directory_name: &str) -> Self {
        let temp_directory = tempfile::tempdir().unwrap();
        let root = temp_directory.path().canonicalize().unwrap();
        let (home, bin) = (root.join(directory_name), root.join("bin"));
        let project = home.join("project");
        [&bin, &project.join(".git")].iter().for_each(|directory| fs::create_dir_all(directory).unwrap());
        for program in SYSTEM_PROGRAMS.split(' ') {
            let program_path = ["/opt/homebrew/bin", "/usr/local/bin", "/usr/bin", "/bin"]
                .map(|directory| Path::new(directory).join(program))
                .into_iter()
                .find(|path| path.exists());
            symlink(
                program_path.unwrap_or_else(|| panic!("required program `{program}` was not found")),
                bin.join(program),
            )
            .unwrap();
        }
        Self { _temp_directory: temp_directory, home, project, bin }
    }

    /// Returns a sandbox with one user rule set, which is named `set` and has the content `text`.
    pub fn with_rules(text: &str) -> Self {
        let sandbox = Self::new();
        sandbox.write_rules("set", text);
        sandbox
    }

    /// Writes the user rule set `name`, and returns its path.
    pub fn write_rules(&self, name: &str, text: impl AsRef<[u8]>) -> PathBuf {
        self.write_file(&format!(".config/hookrules/rules/{name}.toml"), text)
    }

    /// Writes `path`, which is relative to the home directory, and returns the absolute path.
    pub fn write_file(&self, path: &str, bytes: impl AsRef<[u8]>) -> PathBuf {
        let path = self.home.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, bytes).unwrap();
        path
    }

    /// Appends `text` to `path`, which is relative to the home directory. A missing file is created.
    pub fn append_to_file(&self, path: &str, text: &str) {
        fs::File::options()
            .append(true)
            .create(true)
            .open(self.home.join(path))
            .unwrap()
            .write_all(text.as_bytes())
            .unwrap();
    }

    /// Returns the text of `path`, which is relative to the home directory, or an empty string if the read fails.
    pub fn read_file(&self, path: &str) -> String {
        fs::read_to_string(self.home.join(path)).unwrap_or_default()
    }

    pub fn get_state_path(&self, relative_path: &str) -> PathBuf {
        self.home.join(".local/state/hookrules").join(relative_path)
    }

    /// Extends the file `relative_path` in the state directory with zeros to `byte_count` bytes.
    pub fn extend_state_file(&self, relative_path: &str, byte_count: u64) {
        fs::File::options()
            .create(true)
            .append(true)
            .open(self.get_state_path(relative_path))
            .unwrap()
            .set_len(byte_count)
            .unwrap();
    }

    /// Creates or replaces the program `name` in the sandbox's PATH with the shell script `script`.
    pub fn write_stub(&self, name: &str, script: &str) {
        // A child process writes the file. A writable descriptor in this process could leak into another test's fork,
        // and executing the stub would then fail with ETXTBSY.
        let path = self.bin.join(name);
        fs::remove_file(&path).ok();
        run_with_stdin(
            self.build_program_command("sh").args(["-c", "cat > \"$0\""]).arg(&path),
            format!("#!/bin/sh\n{script}\n"),
        )
        .assert_success();
        fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
    }

    /// Returns a command that runs `program`, a name in the sandbox's PATH or an absolute path, with only `HOME`,
    /// `PATH` and `TZ` set. It starts in the project, or in the home directory if the project was deleted.
    pub fn build_program_command(&self, program: impl AsRef<Path>) -> Command {
        let mut command = Command::new(self.bin.join(program));
        command.env_clear().env("HOME", &self.home).env("PATH", &self.bin).env("TZ", "UTC0");
        command.current_dir(if self.project.exists() { &self.project } else { &self.home });
        command
    }

    /// Returns a command that runs the binary under test with `arguments`.
    pub fn build_command(&self, arguments: &[&str]) -> Command {
        let mut command = self.build_program_command(BINARY);
        command.args(arguments);
        command
    }

    /// Returns a command that runs `script` in bash, with the path of the binary in `$0`.
    pub fn build_shell_command(&self, script: &str) -> Command {
        let mut command = self.build_program_command("bash");
        command.args(["-c", script, BINARY]);
        command
    }

    pub fn run_hookrules(&self, arguments: &[&str]) -> CommandOutput {
        run_with_stdin(&mut self.build_command(arguments), "")
    }

    /// Runs hookrules with `arguments` and `--json`, asserts exit status 0, and returns the parsed stdout.
    #[track_caller]
    pub fn run_hookrules_json(&self, arguments: &[&str]) -> Value {
        serde_json::from_str(&self.run_hookrules(&[arguments, &["--json"]].concat()).assert_success()).unwrap()
    }

    /// Returns the hook payload of `event` in the session `s1`. `fields` adds or overrides top-level fields.
    pub fn build_payload(&self, event: &str, fields: Value) -> String {
        let mut payload = json!({"session_id": "s1", "transcript_path": self.home.join("t.jsonl"), "cwd": self.project, "hook_event_name": event});
        fields.as_object().unwrap().iter().for_each(|(key, value)| payload[key] = value.clone());
        payload.to_string()
    }

    /// Runs `hookrules hook` with the additional variables `env` and with `payload` on stdin, and returns the reply.
    #[track_caller]
    pub fn run_hook_with_env(&self, env: &[(&str, &str)], payload: impl AsRef<[u8]>) -> Value {
        run_with_stdin(self.build_command(&["hook"]).envs(env.iter().copied()), payload).parse_reply()
    }

    #[track_caller]
    pub fn run_hook(&self, event: &str, fields: Value) -> Value {
        self.run_hook_with_env(&[], self.build_payload(event, fields))
    }

    /// Runs `hookrules hook` for `event` in the session `session_id`, as a host does, and returns the reply.
    #[track_caller]
    pub fn send_event(&self, event: &str, session_id: &str) -> Value {
        self.run_hook(event, json!({"session_id": session_id}))
    }

    /// Runs `hookrules hook` for the PreToolUse event of a Bash call with `command`, and returns the reply.
    #[track_caller]
    pub fn send_bash_call(&self, command: &str) -> Value {
        self.run_hook("PreToolUse", json!({"tool_name": "Bash", "tool_input": {"command": command}}))
    }

    /// Asserts that the hook denies a Bash call with each of `scripts`.
    #[track_caller]
    pub fn assert_denied(&self, scripts: &[&str]) {
        for script in scripts {
            assert!(get_denial_reason(&self.send_bash_call(script)).is_some(), "not denied: {script}");
        }
    }

    /// Asserts that the hook prints no reply to a Bash call with any of `scripts`.
    #[track_caller]
    pub fn assert_no_reply(&self, scripts: &[&str]) {
        for script in scripts {
            assert_eq!(self.send_bash_call(script), Value::Null, "{script}");
        }
    }

    /// Runs `hookrules fire` with the payload of `event` on stdin.
    pub fn run_fire_subcommand(&self, event: &str, fields: Value) -> CommandOutput {
        run_with_stdin(&mut self.build_command(&["fire", "-"]), self.build_payload(event, fields))
    }

    /// Runs `hookrules explain --json` with `payload` on stdin, and returns the parsed stdout.
    #[track_caller]
    pub fn explain_payload(&self, payload: impl AsRef<[u8]>) -> Value {
        serde_json::from_str(
            &run_with_stdin(&mut self.build_command(&["explain", "-", "--json"]), payload).assert_success(),
        )
        .unwrap()
    }

    /// Returns the journal records that have `outcome`, which may be a comma-separated list of outcomes.
    pub fn read_journal(&self, outcome: &str) -> Vec<Value> {
        self.run_hookrules(&["log", "--json", "--outcome", outcome])
            .assert_success()
            .lines()
            .map(|line| serde_json::from_str(line).unwrap())
            .collect()
    }

    /// Waits for exactly `record_count` journal records with `outcome`, and returns the reason of the last record.
    #[track_caller]
    pub fn wait_for_records(&self, record_count: usize, outcome: &str) -> String {
        let records = wait_for_value(&format!("{record_count} journal records with outcome `{outcome}`"), || {
            Some(self.read_journal(outcome)).filter(|records| records.len() >= record_count)
        });
        assert_eq!(records.len(), record_count, "{records:#?}");
        records[record_count - 1]["why"].as_str().unwrap().into()
    }

    /// Waits until the content of `path`, which is relative to the home directory, equals `expected_text`.
    #[track_caller]
    pub fn wait_for_file(&self, path: &str, expected_text: &str) {
        wait_until(&format!("{path} to contain exactly {expected_text:?}"), || self.read_file(path) == expected_text);
    }

    /// Returns the background processes of this sandbox: the worker, and the supervisor and the watchdog of each job.
    pub fn list_processes(&self) -> Vec<Process> {
        let state_directory = self.get_state_path("").to_str().unwrap().trim_end_matches('/').to_owned();
        let parse_line = |line: &str| {
            let is_subcommand_of_line =
                |subcommand: &&str| format!("{line} ").contains(&format!(" {subcommand} {state_directory} "));
            let subcommand = ["worker", "supervisor", "watchdog"].into_iter().find(is_subcommand_of_line)?;
            let numbers: Vec<i32> = line.split_whitespace().take(3).map(|number| number.parse().unwrap()).collect();
            Some(Process { pid: numbers[0], parent_pid: numbers[1], rss_kilobytes: numbers[2] as u64, subcommand })
        };
        run_ps(&["-axww", "-o", "pid=,ppid=,rss=,args="]).lines().filter_map(parse_line).collect()
    }

    pub fn wait_for_worker_pid(&self) -> i32 {
        wait_for_value("the worker", || {
            let workers: Vec<_> =
                self.list_processes().into_iter().filter(|process| process.subcommand == "worker").collect();
            // Releases up to 0.2.0 also show the worker's descendants as `worker`, so select the topmost process.
            let is_topmost = |process: &&Process| workers.iter().all(|other| other.pid != process.parent_pid);
            workers.iter().find(is_topmost).map(|process| process.pid)
        })
    }

    /// Atomically replaces the file `hookrules` in the sandbox's PATH with a copy of `source_path`, as an
    /// installer does.
    pub fn install_binary(&self, source_path: &str) {
        run_with_stdin(self.build_program_command("cp").arg(source_path).arg(self.bin.join("hookrules.new")), "")
            .assert_success();
        fs::rename(self.bin.join("hookrules.new"), self.bin.join("hookrules")).unwrap();
    }

    pub fn kill_worker(&self) {
        let pid = self.wait_for_worker_pid();
        send_signal(pid, Signal::SIGKILL);
        wait_until("the killed worker to exit", || !is_alive(&pid.to_string()));
    }

    /// Waits until the worker and all other background processes of this sandbox have exited.
    #[track_caller]
    pub fn wait_for_idle(&self) {
        wait_until("the worker to exit", || !self.get_state_path("worker.sock").exists());
        wait_until("all sandbox processes to exit", || self.list_processes().is_empty());
    }
}

impl Drop for Sandbox {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("last 30 journal records:\n{}", self.run_hookrules(&["log", "-n", "30"]).stdout);
        }
        if self.get_state_path("worker.sock").exists() {
            // Kill the worker and the supervisors: the topmost processes and their children. The watchdogs survive, and
            // terminate each job's process group.
            let processes = self.list_processes();
            let is_topmost = |pid| {
                processes
                    .iter()
                    .any(|process| process.pid == pid && processes.iter().all(|other| other.pid != process.parent_pid))
            };
            processes
                .iter()
                .filter(|process| is_topmost(process.pid) || is_topmost(process.parent_pid))
                .for_each(|process| send_signal(process.pid, Signal::SIGKILL));
        }
    }
}
