//! Temporary home directories, generated inputs, and process timing.

use std::fs::{self, File};
use std::io::{Read, Write};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use serde_json::{Value, json};

pub const ROOT: &str = env!("CARGO_MANIFEST_DIR");

pub struct Harness {
    pub scratch: tempfile::TempDir,
    pub hookrules: PathBuf,
    /// A C program that only reads stdin: the minimum cost of any hook.
    pub baseline_program: PathBuf,
    /// The path in `--commands=FILE`: a file of shell commands to time.
    pub commands_path: Option<String>,
    peak_memory_program: PathBuf,
}

#[derive(Clone)]
pub struct Home {
    pub path: PathBuf,
    pub project: PathBuf,
    hookrules: PathBuf,
}

pub enum Stdin {
    /// A payload on a Unix socket, which is how Claude Code sends it.
    Socket(Vec<u8>),
    File(PathBuf),
}

impl Harness {
    pub fn new() -> Self {
        let scratch = tempfile::tempdir().unwrap();
        let compile = |name: &str| {
            let (program, source) = (scratch.path().join(name), format!("{ROOT}/benches/baseline/{name}.c"));
            let flags = if cfg!(target_os = "linux") { &["-O2", "-static"][..] } else { &["-O2"] };
            // With `CC=musl-gcc`, the baseline uses the same C library as the released binaries.
            let compiler = std::env::var("CC").unwrap_or("cc".into());
            assert!(Command::new(compiler).args(flags).arg(source).arg("-o").arg(&program).status().unwrap().success());
            program
        };
        // Copy the binary, as an installation does. `HOOKRULES_BINARY` selects another build to measure.
        let (binary_override, hookrules) = (std::env::var("HOOKRULES_BINARY"), scratch.path().join("hookrules"));
        fs::copy(binary_override.as_deref().unwrap_or(env!("CARGO_BIN_EXE_hookrules")), &hookrules).unwrap();
        let commands_path = std::env::args().find_map(|argument| argument.strip_prefix("--commands=").map(Into::into));
        Self {
            commands_path,
            baseline_program: compile("read_stdin"),
            peak_memory_program: compile("peak_memory"),
            hookrules,
            scratch,
        }
    }

    /// Creates a home directory with one repository, whose trusted rule file contains `rules`.
    pub fn create_home(&self, rules: &str) -> Home {
        let path = tempfile::tempdir_in(self.scratch.path()).unwrap().keep();
        let home = Home { project: path.join("code/app"), path, hookrules: self.hookrules.clone() };
        ["rules", ".git"].iter().for_each(|name| fs::create_dir_all(home.project.join(name)).unwrap());
        fs::write(home.project.join("rules/bench.toml"), rules).unwrap();
        home.run_hookrules(&["trust"]);
        home
    }

    pub fn create_home_with_builtin_sets(&self) -> Home {
        let home = self.create_home("");
        home.run_hookrules(&["init", "wiki", "quiet", "destructive", "secrets", "read-only", "builds"]);
        home
    }

    pub fn write_file(&self, name: &str, bytes: impl AsRef<[u8]>) -> PathBuf {
        let path = self.scratch.path().join(name);
        fs::write(&path, bytes).unwrap();
        path
    }

    pub fn measure_peak_megabytes(&self, home: &Home, arguments: &[&str], stdin: &Path) -> f64 {
        let mut command = home.build_command(&self.peak_memory_program);
        let output = command.arg(&self.hookrules).args(arguments).stdin(File::open(stdin).unwrap()).output().unwrap();
        String::from_utf8(output.stderr).unwrap().trim().parse::<f64>().unwrap() * 1024.0 / 1e6
    }
}

impl Home {
    pub fn build_command(&self, program: &Path) -> Command {
        let mut command = Command::new(program);
        command
            .env_clear()
            .env("HOME", &self.path)
            .env("PATH", "/usr/bin:/bin")
            .env("CLAUDE_PROJECT_DIR", &self.project);
        // A real session has several dozen environment variables.
        command.envs((0..40).map(|index| (format!("VARIABLE_{index}"), "v".repeat(40))));
        command
    }

    pub fn build_hook_command(&self) -> Command {
        let mut command = self.build_command(&self.hookrules);
        command.args(["hook", "--host", "claude"]);
        command
    }

    pub fn run_hookrules(&self, arguments: &[&str]) -> String {
        let output = self.build_command(&self.hookrules).args(arguments).current_dir(&self.project).output().unwrap();
        assert!(output.status.success(), "{arguments:?}: {output:?}");
        String::from_utf8(output.stdout).unwrap()
    }

    pub fn get_state_path(&self, name: &str) -> PathBuf {
        self.path.join(".local/state/hookrules").join(name)
    }

    /// Returns the number of journal records with `outcome`.
    pub fn count_records(&self, outcome: &str) -> usize {
        self.run_hookrules(&["log", "--json", "--outcome", outcome]).lines().count()
    }

    /// Returns the captured payload `fixture`, with `cwd` set to this home's project and the fields of `overrides` set.
    pub fn build_payload(&self, fixture: &str, overrides: Value) -> Vec<u8> {
        let text = fs::read(format!("{ROOT}/tests/fixtures/payloads/claude/{fixture}.json")).unwrap();
        let mut payload: Value = serde_json::from_slice(&text).unwrap();
        payload["cwd"] = json!(self.project);
        overrides.as_object().unwrap().iter().for_each(|(key, value)| payload[key] = value.clone());
        format!("{payload}\n").into_bytes()
    }

    /// Waits until this home's background worker has removed its socket.
    pub fn wait_for_idle(&self) {
        wait_until(|| !self.get_state_path("worker.sock").exists());
    }
}

/// Returns the path of longline, a third-party hook that checks shell commands and is timed for comparison. The first
/// call builds longline.
pub fn install_longline() -> PathBuf {
    let root = Path::new(env!("CARGO_TARGET_TMPDIR")).join("peers");
    let program = root.join("bin/longline");
    if !program.exists() {
        let mut install = Command::new(env!("CARGO"));
        assert!(install.args(["install", "longline@0.21.3", "--root"]).arg(&root).status().unwrap().success());
    }
    program
}

pub fn wait_until(is_done: impl Fn() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(120);
    while !is_done() {
        assert!(Instant::now() < deadline, "the condition is still false after the timeout of 120 s");
        std::thread::sleep(Duration::from_millis(20));
    }
}

/// Runs `command`, and returns the milliseconds from spawn to exit and the text of its stdout.
pub fn time_command(mut command: Command, stdin: &Stdin) -> (f64, String) {
    let (mut parent_socket, child_socket) = UnixStream::pair().unwrap();
    let (input, mut unsent_bytes): (Stdio, &[u8]) = match stdin {
        Stdin::File(path) => (File::open(path).unwrap().into(), &[]),
        Stdin::Socket(bytes) => (OwnedFd::from(child_socket).into(), bytes),
    };
    // A small payload fits in the socket buffer, so it is written before the timing starts.
    if unsent_bytes.len() < 4096 {
        parent_socket.write_all(std::mem::take(&mut unsent_bytes)).ok();
        parent_socket.shutdown(std::net::Shutdown::Write).ok();
    }
    command.stdin(input).stdout(Stdio::piped()).stderr(Stdio::null());
    let started_at = Instant::now();
    let mut child = command.spawn().unwrap();
    if !unsent_bytes.is_empty() {
        parent_socket.write_all(unsent_bytes).unwrap();
        parent_socket.shutdown(std::net::Shutdown::Write).ok();
    }
    let status = child.wait().unwrap();
    let elapsed_ms = started_at.elapsed().as_secs_f64() * 1000.0;
    assert!(status.success(), "{command:?}: {status}");
    let mut stdout = String::new();
    child.stdout.take().unwrap().read_to_string(&mut stdout).unwrap();
    (elapsed_ms, stdout)
}

pub fn compute_percentile(mut values: Vec<f64>, fraction: f64) -> f64 {
    values.sort_by(f64::total_cmp);
    values[((values.len() - 1) as f64 * fraction).round() as usize]
}

/// Calls `task` `run_count` times, and returns the median duration in milliseconds.
pub fn measure_median_ms(run_count: usize, mut task: impl FnMut()) -> f64 {
    let time_task = |_| {
        let started_at = Instant::now();
        task();
        started_at.elapsed().as_secs_f64() * 1000.0
    };
    compute_percentile((0..run_count).map(time_task).collect(), 0.5)
}

const DENIED_COMMANDS: [(&str, &str); 10] = [
    ("git", "filter-branch"),
    ("kubectl", "delete"),
    ("cargo", "publish"),
    ("npm", "unpublish"),
    ("docker", "prune"),
    ("git", "push"),
    ("helm", "uninstall"),
    ("aws", "terminate-instances"),
    ("gh", "archive"),
    ("terraform", "destroy"),
];

/// Returns `guard_count` pairs of a program and an argument to deny. The last ten are [`DENIED_COMMANDS`], and the others
/// are numbered copies.
pub fn generate_guards(guard_count: usize) -> impl Iterator<Item = (String, String)> {
    (0..guard_count).map(move |index| {
        let (program, argument) = DENIED_COMMANDS[index % 10];
        (program.into(), if index + 10 < guard_count { format!("{argument}{index}") } else { argument.into() })
    })
}

/// Returns the TOML of `guard_count` `deny` rules. `format_condition` receives a program and an argument to deny.
pub fn format_guard_rules(guard_count: usize, format_condition: fn(&str, &str) -> String) -> String {
    let format_rule = |(index, (program, argument)): (usize, (String, String))| {
        let condition = format_condition(&program, &argument);
        format!(
            "[[rule]]\nname = \"r{index}\"\non = \"PreToolUse\"\n{condition}\naction = \"deny\"\nmessage = \"stop\"\n\n"
        )
    };
    generate_guards(guard_count).enumerate().map(format_rule).collect()
}

pub fn format_shell_condition(program: &str, argument: &str) -> String {
    format!("when.shell = \"{program} {argument}\"")
}

/// Returns `byte_count` characters of source code, the typical tool output, which has many quotes and newlines.
pub fn generate_source_code(byte_count: usize) -> String {
    include_str!("harness.rs").repeat(byte_count / 4000 + 1).chars().take(byte_count).collect()
}

#[derive(Clone, Copy)]
pub enum TranscriptContent {
    CapturedRows,
    MostlyToolResults,
}

/// Repeats captured sessions up to `byte_count`. With `MostlyToolResults`, most bytes are user rows that contain code.
pub fn generate_transcript(byte_count: usize, content: TranscriptContent) -> Vec<u8> {
    let unit = build_transcript_unit(content);
    (0..byte_count.div_ceil(unit.len())).flat_map(|number| renumber_rows(&unit, number).into_bytes()).collect()
}

/// Prefixes the row IDs in `unit` with `number`, so that the copy is parsed as new rows, not as duplicates or a rewind.
pub fn renumber_rows(unit: &str, number: usize) -> String {
    let with_number = |text: String, key| text.replace(&format!("\"{key}\":\""), &format!("\"{key}\":\"{number}-"));
    ["uuid", "parentUuid"].into_iter().fold(unit.replace("\"parentUuid\":null,", ""), with_number)
}

/// Returns the JSON lines (rows) that are repeated to form a large transcript.
pub fn build_transcript_unit(content: TranscriptContent) -> String {
    let read = |name| fs::read(format!("{ROOT}/tests/fixtures/transcripts/claude/{name}.jsonl")).unwrap();
    let mut unit = [read("interactive-3-prompts-mixed"), read("headless-5-prompts-tools")].concat();
    let tool_result_count = match content {
        TranscriptContent::CapturedRows => 0,
        TranscriptContent::MostlyToolResults => 100,
    };
    for size in (0..tool_result_count).map(|index| 200 << (index % 8)) {
        let result = json!([{"tool_use_id": "t", "type": "tool_result", "content": generate_source_code(size)}]);
        let row = json!({"isSidechain": false, "type": "user", "message": {"role": "user", "content": result}, "toolUseResult": {"stdout": generate_source_code(size)}});
        unit.extend(format!("{row}\n").bytes());
    }
    String::from_utf8(unit).unwrap()
}
