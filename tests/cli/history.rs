//! Tests of `replay --history`, which simulates the rules on past sessions. The fixtures are transcripts that real
//! hosts (coding agents) wrote.

use std::fs;

use crate::sandbox::*;

/// Returns a sandbox with four sessions from two days ago: one of Codex in the sandbox's project, one of Gemini CLI,
/// and one of Claude Code with its fork. The file `odd.jsonl` is not a valid transcript.
fn create_sandbox_with_history() -> Sandbox {
    let sandbox = Sandbox::new();
    let project = sandbox.project.to_str().unwrap();
    let two_days_ago = (jiff::Timestamp::now() - jiff::SignedDuration::from_hours(48)).strftime("%FT").to_string();
    for (host, directory) in [("codex", ".codex/sessions/2027/01/02"), ("gemini", ".gemini/tmp/p/chats")] {
        let path = list_files(format!("{REPOSITORY_ROOT}/tests/fixtures/transcripts/{host}")).pop().unwrap();
        let text = fs::read_to_string(&path)
            .unwrap()
            .replace("/home/ada/project", project)
            .replace("2027-01-02T", &two_days_ago);
        sandbox.write_file(&format!("{directory}/{}", path.file_name().unwrap().display()), text);
    }
    sandbox.write_file(".gemini/tmp/p/.project_root", "/elsewhere");
    let claude_transcript = read_repository_file("tests/fixtures/transcripts/claude/interactive-3-prompts-mixed.jsonl")
        .replace("2027-01-02T", &two_days_ago);
    sandbox.write_file(".claude/projects/p/one.jsonl", &claude_transcript);
    sandbox.write_file(
        ".claude/projects/p/fork.jsonl",
        claude_transcript.replace("\"sessionId\":\"", "\"sessionId\":\"fork-"),
    );
    sandbox.write_file(".claude/projects/p/odd.jsonl", "not a transcript\n");
    sandbox
}

#[test]
fn replay_history_counts_the_firings_of_each_rule_and_creates_no_file() {
    let sandbox = create_sandbox_with_history();
    let rules = [
        build_rule("a-prompts", "UserPromptSubmit", "log", ""),
        build_rule("b-second-stops", "Stop", "log", "when.prompts = 2"),
        build_rule("c-edits", "PostToolUse", "log", "when.file = 'README.md'"),
        build_rule("d-lists", "PreToolUse", "deny", "when.shell = 'ls'\nmessage = 'no'"),
        build_rule("e-ends", "SessionEnd", "spawn", "command = 'touch made'"),
        build_rule("f-never", "Notification", "log", ""),
    ];
    sandbox.write_rules("set", rules.concat());
    sandbox.write_file("project/rules/untrusted.toml", build_rule("here", "SessionStart", "log", ""));
    let initial_files = list_files(&sandbox.home);
    let summary = sandbox.run_hookrules_json(&["replay", "--history", "--all"]);
    let fired_counts: Vec<_> = summary["rules"].as_array().unwrap().iter().map(|rule| &rule["fired"]).collect();
    assert_eq!(
        json!([fired_counts, summary["sessions"], summary["jobs_started"]]),
        json!([[9, 3, 2, 2, 4, 0, 1], 4, 4])
    );
    assert_eq!(summary["rules"][3]["examples"][0]["about"], "ls");
    assert_contains(summary["unread"][0]["file"].as_str().unwrap(), "odd.jsonl");
    let report = sandbox.run_hookrules(&["replay", "--history", "--all"]).assert_success();
    for expected in [
        "4 sessions found",
        "1 rule would not have fired: set/f-never",
        "PreToolUse  ls",
        "cannot read ~/.claude/projects/p/odd",
    ] {
        assert_contains(&report, expected);
    }
    assert_eq!(sandbox.run_hookrules_json(&["replay", "--history"])["sessions"], 1);
    assert_eq!(sandbox.run_hookrules_json(&["replay", "--history", "1h", "--all"])["events"], 0);
    assert_eq!(list_files(&sandbox.home), initial_files);
}

#[test]
fn replay_history_reports_zero_sessions() {
    assert_contains(&Sandbox::new().run_hookrules(&["replay", "--history"]).assert_success(), "0 sessions found");
}

#[test]
fn a_synthetic_event_uses_the_projects_latest_session_of_any_host() {
    let sandbox = create_sandbox_with_history();
    sandbox.write_rules("set", build_rule("r", "Stop", "log", "when.host = 'codex'\nwhen.prompts = 3"));
    assert_eq!(sandbox.run_hookrules_json(&["explain", "--event", "Stop"])["fired"][0]["rule"], "r");
}

#[test]
fn replay_history_lists_the_commands_that_would_not_be_allowed() {
    let sandbox = create_sandbox_with_history();
    sandbox.write_rules("set", build_rule("r", "PreToolUse", "allow", "when.shell = 'pwd'"));
    // `commonest_others` lists the most frequent commands that no `allow` rule approves, each with its count.
    let approvals = &sandbox.run_hookrules_json(&["replay", "--history", "--all"])["approvals"];
    assert!(approvals["commonest_others"].as_array().unwrap().contains(&json!(["sleep", 1])), "{approvals}");
}
