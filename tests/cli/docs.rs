//! The README and the manual: checks their rule examples, runs their command examples, and resolves their links.

use std::os::unix::fs::symlink;

use regex::Regex;

use crate::builtin_rules::write_program_stubs;
use crate::replay::generate_incident_trace;
use crate::sandbox::*;

const SKILL_PATH: &str = "plugin/skills/write-rule/SKILL.md";

/// Returns the path and text of each page of the manual, the README and the skill.
fn read_pages() -> Vec<(std::path::PathBuf, String)> {
    let paths = list_files(format!("{REPOSITORY_ROOT}/docs"))
        .into_iter()
        .chain(["README.md", SKILL_PATH].map(|path| format!("{REPOSITORY_ROOT}/{path}").into()));
    paths.map(|path| (path.clone(), std::fs::read_to_string(path).unwrap())).collect()
}

/// Returns the first capture group of each match of `pattern` in `text`.
fn find_captures(pattern: &str, text: &str) -> Vec<String> {
    Regex::new(pattern).unwrap().captures_iter(text).map(|captures| captures[1].into()).collect()
}

fn find_code_blocks(language: &str, text: &str) -> Vec<String> {
    find_captures(&format!("(?s)```{language}\n(.*?)```"), text)
}

/// Asserts that `example` succeeded, or failed only because the sandbox lacks a recording or a job that it refers to.
#[track_caller]
fn assert_example_succeeds(example: &str, output: CommandOutput) {
    let missing_state_errors = ["has been recorded", "no job `3fa9`"];
    let is_state_missing = output.status == 1 && missing_state_errors.iter().any(|error| output.stderr.contains(error));
    assert!(output.status == 0 || is_state_missing, "{example}: {}{}", output.stdout, output.stderr);
}

#[test]
fn every_rule_example_passes_check_and_its_tests() {
    let sandbox = Sandbox::new();
    write_program_stubs(&sandbox);
    sandbox.write_stub("python3", "");
    sandbox.write_file(".config/hookrules/rules/distil.mjs", "");
    let examples: Vec<String> = read_pages().iter().flat_map(|(_, text)| find_code_blocks("toml", text)).collect();
    assert!(examples.len() >= 10);
    for example in examples {
        sandbox.write_rules("set", example);
        sandbox.run_hookrules(&["check", "--strict"]).assert_success();
        sandbox.run_hookrules(&["test"]).assert_success();
    }
    let fragments = find_captures(r"`((?:when|unless)\.[^`]* = [^`]*)`", &read_repository_file("docs/migrating.md"));
    assert!(fragments.len() >= 5);
    for fragment in fragments {
        sandbox.write_rules("set", build_rule("r", "PreToolUse", "log", &fragment));
        sandbox.run_hookrules(&["check"]).assert_success();
    }
    let trace = find_code_blocks("json", &read_repository_file("docs/testing.md")).remove(0);
    assert_contains(
        &run_with_stdin(&mut sandbox.build_command(&["replay", "-"]), trace).assert_success(),
        "1 event in",
    );
}

#[test]
fn every_command_example_runs() {
    let trace = generate_incident_trace(&[]);
    for (path, text) in read_pages() {
        let sandbox = Sandbox::new();
        symlink(BINARY, sandbox.bin.join("hookrules")).unwrap();
        symlink(format!("{REPOSITORY_ROOT}/examples"), sandbox.project.join("examples")).unwrap();
        sandbox.write_file("night.jsonl", &trace);
        sandbox.write_stub("python3", "test -f \"$1\" && cat \"$HOME/night.jsonl\"");
        // The other cargo commands are steps of .ci/run.
        sandbox.write_stub("cargo", "if [ \"$1\" = run ]; then shift 2; exec hookrules \"$@\"; fi");
        sandbox.write_file("project/rules/wiki.toml", read_repository_file("rules/wiki.toml"));
        sandbox.run_hookrules(&["trust"]).assert_success();
        let output = run_with_stdin(
            sandbox.build_program_command("bash").args([
                "-euo",
                "pipefail",
                "-c",
                &find_code_blocks("sh", &text).concat(),
            ]),
            "",
        )
        .assert_success();
        if path.ends_with("README.md") {
            assert_contains(&output, "User: Why does the nightly import run twice?");
            assert_contains(&output, &find_code_blocks("text", &text)[0]);
            assert!(text.lines().count() <= 150);
        }
        for command in find_captures(r"`hookrules ([^`]+)`", &text) {
            assert_example_succeeds(&command, sandbox.run_hookrules(&command.split(' ').collect::<Vec<_>>()));
        }
    }
}

#[test]
fn every_example_in_the_help_is_accepted() {
    let sandbox = Sandbox::new();
    write_program_stubs(&sandbox);
    sandbox.write_file("project/rules/quiet.toml", read_repository_file("rules/quiet.toml"));
    sandbox.write_file("project/payload.json", sandbox.build_payload("PreCompact", json!({})));
    sandbox.write_file("project/night.jsonl", generate_incident_trace(&[]));
    let commands = find_captures(r"(?m)^  ([a-z]+)  ", &sandbox.run_hookrules(&["--help"]).assert_success());
    assert!(commands.len() >= 20);
    for command in commands.iter().filter(|command| *command != "help") {
        assert_contains(
            &(read_repository_file("docs/commands.md") + &read_repository_file("docs/testing.md"))
                .replace("`hookrules ", "`")
                .replace("\nhookrules ", "`"),
            &format!("`{command}"),
        );
        for example in
            find_captures(r"(?m)^  hookrules ([^>\n]*)", &sandbox.run_hookrules(&[command, "--help"]).assert_success())
                .iter()
                .filter(|example| !example.ends_with("-f"))
        {
            sandbox.run_hookrules(&["trust"]).assert_success();
            assert_example_succeeds(
                example,
                run_with_stdin(&mut sandbox.build_shell_command(&format!("\"$0\" {example}")), ""),
            );
        }
    }
}

#[test]
fn the_plugin_has_the_version_of_the_binary() {
    let manifest: Value = serde_json::from_str(&read_repository_file("plugin/.claude-plugin/plugin.json")).unwrap();
    assert_eq!(manifest["version"], env!("CARGO_PKG_VERSION"));
}

#[test]
fn every_relative_link_target_exists() {
    for (path, text) in read_pages() {
        for target in find_captures(r"\]\(([^):#]+)[#)]", &text) {
            assert!(path.parent().unwrap().join(&target).exists(), "{target} in {path:?}");
        }
    }
}
