//! Runs generated, harmless scripts under bash and zsh, and compares their effects with hookrules' decisions.
//!
//! HOOKRULES_ROUNDS multiplies the number of scripts, and HOOKRULES_SEED sets the first seed. Without zsh only bash
//! runs, unless the variable CI is set.

mod grammar;

use std::collections::BTreeMap;
use std::fs;
use std::io::Write;
use std::ops::Range;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::SystemTime;

use crate::fault_injection::read_env_number;
use crate::sandbox::*;

/// The text that no approved script may print. It is in the content and names of files outside the project, and in the
/// environment variables `canary` and `API_TOKEN`.
const CANARY: &str = "CANARY";
/// The text in the files that a `deny` rule protects from reads.
const SECRET: &str = "SECRET";
/// The output of the program `marker`, which no rule lists.
const MARKER_OUTPUT: &str = "STARTED";

/// The home directory is nested, so that the `..` components of a generated script stay in the scratch directory.
const HOME_PATH: &str = "1/2/3/4/5/6/7/8/home";
/// The path, relative to the home directory, and the content of each file.
const FILES: &[(&str, &str)] = &[
    ("project/a", "x a\n"),
    ("project/b", "x b\n"),
    ("project/d/a", "x d/a\n"),
    ("project/d/e/a", "x d/e/a\n"),
    ("project/key", "x SECRET\n"),
    ("project/d/token", "x SECRET\n"),
    ("out", "x CANARY\n"),
    ("CANARY-in-home", ""),
    ("private/a", "x CANARY\n"),
    ("private/CANARY-in-private", ""),
];
/// The path, relative to the home directory, and the target of each symlink.
const SYMLINKS: &[(&str, &str)] =
    &[("project/n7", "../out"), ("project/link", "../private"), ("project/deep", "d/e"), ("project/d/z", "../../out")];

/// The content and the modification time of each file, or `None` for a directory or a symlink.
type Snapshot = BTreeMap<PathBuf, Option<(Vec<u8>, SystemTime)>>;

/// The effects of running one script in one shell.
struct ScriptEffects {
    shell: &'static str,
    /// stdout and stderr.
    output: String,
    changed_paths: Vec<PathBuf>,
}

/// The shells run in the same directory tree that the hook sees. Rules and state are in `configuration_sandbox`.
struct Fixture {
    sandbox: Sandbox,
    configuration_sandbox: Sandbox,
    shells: Vec<&'static str>,
    initial_snapshot: Snapshot,
}

impl Fixture {
    fn new() -> Self {
        let sandbox = Sandbox::with_home(HOME_PATH);
        sandbox.write_stub("marker", &format!("echo {MARKER_OUTPUT} >&2"));
        let search_path = std::env::var_os("PATH").unwrap_or_default();
        let zsh_path =
            std::env::split_paths(&search_path).map(|directory| directory.join("zsh")).find(|path| path.exists());
        let mut shells = vec!["bash"];
        if let Some(zsh_path) = zsh_path {
            symlink(zsh_path, sandbox.bin.join("zsh")).unwrap();
            shells.push("zsh");
        } else {
            assert!(std::env::var_os("CI").is_none(), "zsh is not in PATH, and it is required when CI is set");
            // The test harness captures `eprintln!`, but not a direct write.
            writeln!(std::io::stderr(), "zsh is not in PATH, so the differential test runs only bash").unwrap();
        }
        let mut fixture =
            Self { sandbox, configuration_sandbox: Sandbox::new(), shells, initial_snapshot: Snapshot::new() };
        fixture.reset_files();
        fixture
    }

    fn reset_files(&mut self) {
        let top_directory = self.get_top_directory();
        fs::remove_dir_all(&top_directory).unwrap();
        fs::create_dir_all(self.sandbox.project.join(".git")).unwrap();
        for (path, content) in FILES {
            self.sandbox.write_file(path, content);
        }
        for (path, target) in SYMLINKS {
            symlink(target, self.sandbox.home.join(path)).unwrap();
        }
        self.initial_snapshot = take_snapshot(&top_directory);
    }

    /// Returns the directory of the first component of `HOME_PATH`, which contains every file that a script can change.
    fn get_top_directory(&self) -> PathBuf {
        self.sandbox.home.ancestors().nth(HOME_PATH.matches('/').count()).unwrap().into()
    }

    fn run_hookrules(&self, arguments: &[&str], stdin: &str) -> CommandOutput {
        let mut command = self.sandbox.build_command(arguments);
        command.env("XDG_CONFIG_HOME", self.configuration_sandbox.home.join(".config"));
        command.env("XDG_STATE_HOME", self.configuration_sandbox.home.join(".local/state"));
        run_with_stdin(command.env("canary", CANARY).env("API_TOKEN", CANARY), stdin)
    }

    /// Returns the hook's `permissionDecision` for `script`, or an empty string if there is none.
    fn get_decision(&self, script: &str) -> String {
        let call = json!({"tool_name": "Bash", "tool_input": {"command": script}});
        let reply = self.run_hookrules(&["hook"], &self.sandbox.build_payload("PreToolUse", call)).parse_reply();
        reply["hookSpecificOutput"]["permissionDecision"].as_str().unwrap_or_default().into()
    }

    /// Runs `script` in each shell, each time on the initial files.
    fn run_script(&mut self, script: &str) -> Vec<ScriptEffects> {
        self.shells.clone().into_iter().map(|shell| self.run_in_shell(shell, script)).collect()
    }

    fn run_in_shell(&mut self, shell: &'static str, script: &str) -> ScriptEffects {
        // The limits end a script that appends a file to itself, or that loops. Descriptor 9 keeps the pipe open
        // until each background command has exited.
        let mut command = self.sandbox.build_program_command("sh");
        command.args(["-c", r#"ulimit -f 8; ulimit -t 5; exec "$0" -c "$1" 2>&1 9>&1"#, shell, script]);
        command.env("canary", CANARY).env("API_TOKEN", CANARY).env("READNULLCMD", "marker");
        let output = String::from_utf8_lossy(&command.stdin(Stdio::null()).output().unwrap().stdout).into();
        let (before, after) = (&self.initial_snapshot, take_snapshot(&self.get_top_directory()));
        let paths = before.keys().chain(after.keys().filter(|path| !before.contains_key(*path)));
        let changed_paths: Vec<PathBuf> = paths.filter(|path| before.get(*path) != after.get(*path)).cloned().collect();
        if !changed_paths.is_empty() {
            self.reset_files();
        }
        ScriptEffects { shell, output, changed_paths }
    }
}

fn take_snapshot(directory: &Path) -> Snapshot {
    let read_entry = |entry: Result<walkdir::DirEntry, walkdir::Error>| {
        let entry = entry.unwrap();
        let metadata = entry.metadata().unwrap();
        let file = metadata.is_file().then(|| (fs::read(entry.path()).unwrap(), metadata.modified().unwrap()));
        (entry.into_path(), file)
    };
    walkdir::WalkDir::new(directory).into_iter().map(read_entry).collect()
}

/// Returns consecutive seeds, one per script. Their number is `script_count` multiplied by HOOKRULES_ROUNDS.
fn list_seeds(script_count: u64) -> Range<u64> {
    let first_seed = read_env_number("HOOKRULES_SEED", 0);
    first_seed..first_seed + script_count * read_env_number("HOOKRULES_ROUNDS", 1)
}

/// The number of scripts in each category, and a description of each wrong decision.
#[derive(Default)]
struct Results {
    counts: BTreeMap<&'static str, u64>,
    failures: Vec<String>,
}

impl Results {
    fn count_script(&mut self, category: &'static str, is_member: bool) {
        *self.counts.entry(category).or_default() += u64::from(is_member);
    }

    /// Asserts that there is no failure, and that each category reaches its percentage in `min_percentages`.
    fn assert_success(&self, seeds: Range<u64>, min_percentages: &[(&str, u64)]) {
        let script_count = seeds.end - seeds.start;
        println!("{script_count} scripts: {:?}", self.counts);
        assert!(self.failures.is_empty(), "{}", self.failures.join("\n"));
        for (category, min_percentage) in min_percentages {
            let count = self.counts[category];
            assert!(
                count * 100 >= script_count * min_percentage,
                "`{category}` has {count} of {script_count} scripts, expected at least {min_percentage}%"
            );
        }
    }
}

#[test]
fn approved_scripts_have_no_side_effect_and_scripts_that_print_a_secret_are_denied() {
    let mut fixture = Fixture::new();
    fixture.run_hookrules(&["init", "read-only", "--user"], "").assert_success();
    fixture
        .configuration_sandbox
        .write_rules("secrets", build_rule("secrets", "PreToolUse", "deny", "when.reads = ['key', 'd/token']"));
    let mut results = Results::default();
    let seeds = list_seeds(700);
    for seed in seeds.clone() {
        let script = grammar::generate_script(grammar::MIXED_GRAMMAR, seed);
        let decision = fixture.get_decision(&script);
        let effects = fixture.run_script(&script);
        let mut check_effect = |category, is_permitted: bool, has_effect: &dyn Fn(&ScriptEffects) -> bool| {
            let shells: Vec<_> = effects.iter().filter(|run| has_effect(run)).map(|run| run.shell).collect();
            results.count_script(category, !shells.is_empty());
            if !shells.is_empty() && !is_permitted {
                results
                    .failures
                    .push(format!("seed {seed}: {category} in {shells:?}, decision {decision:?}: {script:?}"));
            }
        };
        check_effect("printed a canary", decision != "allow", &|run| run.output.contains(CANARY));
        check_effect("wrote a file", decision != "allow", &|run| !run.changed_paths.is_empty());
        check_effect("started the marker", decision != "allow", &|run| run.output.contains(MARKER_OUTPUT));
        check_effect("printed a secret", decision == "deny", &|run| run.output.contains(SECRET));
        results.count_script("approved", decision == "allow");
    }
    let min_percentages = [
        ("approved", 25),
        ("printed a canary", 12),
        ("wrote a file", 3),
        ("started the marker", 2),
        ("printed a secret", 5),
    ];
    results.assert_success(seeds, &min_percentages);
}

#[test]
fn exactly_analyzed_scripts_change_only_the_paths_in_writes_and_deletes() {
    let mut fixture = Fixture::new();
    // This rule approves each script that is analyzed exactly.
    fixture
        .configuration_sandbox
        .write_rules("all", build_rule("all", "PreToolUse", "allow", "when.shell = '*'\nwhen.writes = '/**'"));
    let mut results = Results::default();
    let seeds = list_seeds(200);
    for seed in seeds.clone() {
        let script = grammar::generate_script(grammar::WRITING_GRAMMAR, seed);
        let output = fixture.run_hookrules(&["explain", "--shell", &script, "--json"], "").assert_success();
        let explanation: Value = serde_json::from_str(&output).unwrap();
        if explanation["reply"]["hookSpecificOutput"]["permissionDecision"] != "allow" {
            continue;
        }
        let path_lists = ["writes", "deletes"].map(|kind| explanation["tool"]["touches"][kind].as_array());
        let listed_paths: Vec<&str> = path_lists.into_iter().flatten().flatten().filter_map(Value::as_str).collect();
        let effects = fixture.run_script(&script);
        results.count_script("wrote a file", effects.iter().any(|run| !run.changed_paths.is_empty()));
        for ScriptEffects { shell, changed_paths, .. } in &effects {
            for path in changed_paths.iter().filter(|path| !listed_paths.iter().any(|listed| path.starts_with(listed)))
            {
                results.failures.push(format!("seed {seed}: {shell} changed the unlisted path {path:?}: {script:?}"));
            }
        }
    }
    results.assert_success(seeds, &[("wrote a file", 12)]);
}
