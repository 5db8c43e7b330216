//! The `log`, `stats` and `status` commands, and terminal output.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use crate::sandbox::*;

fn create_sandbox_with_journal() -> Sandbox {
    let sandbox = Sandbox::new();
    let format_record = |(time, session, rule, outcome): (&str, &str, &str, &str)| {
        format!(
            "{}\n",
            json!({"at": format!("2026-03-01T{time}Z"), "session": session, "event": "Stop", "set": "s", "rule": rule, "outcome": outcome, "why": "because"})
        )
    };
    let records = [
        ("10:00:01", "aa", "one", "skipped"),
        ("10:00:59", "ab", "one", "skipped"),
        ("10:01:00", "b", "two", "denied"),
        ("10:31:00", "b", "two", "limited"),
    ];
    sandbox.write_file(".local/state/hookrules/journal.jsonl", records.map(format_record).concat());
    sandbox
}

#[test]
fn log_filters_select_matching_records() {
    let sandbox = create_sandbox_with_journal();
    for (filter, expected_count) in [
        ("--rule one", 2),
        ("--rule s/two", 2),
        ("--rule s", 4),
        ("--session a", 2),
        ("--outcome Skip,deny", 3),
        ("-n 1", 1),
        ("--since 2026-03-01T10:01", 2),
        ("--until 2026-03-01T11:00:30+01:00", 1),
        ("--since 1h", 0),
        ("--until 1h", 4),
    ] {
        let arguments: Vec<&str> = ["log"].into_iter().chain(filter.split(' ')).collect();
        assert_eq!(sandbox.run_hookrules(&arguments).assert_success().lines().count(), expected_count, "{filter}");
    }
    assert_contains(&sandbox.run_hookrules(&["log", "--outcome", "bogus"]).stderr, "expected one of `skipped`");
}

#[test]
fn log_follow_prints_new_records() {
    let sandbox = Sandbox::with_rules(&build_rule("r", "Stop", "log", ""));
    sandbox.send_event("Stop", "first");
    let mut follower = sandbox.build_command(&["log", "-f"]).stdout(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(follower.stdout.take().unwrap()).lines();
    assert_contains(&lines.next().unwrap().unwrap(), "first");
    sandbox.send_event("Stop", "second");
    assert_contains(&lines.next().unwrap().unwrap(), "second");
    follower.kill().unwrap();
    follower.wait().unwrap();
}

#[test]
fn stats_summarizes_the_journal() {
    let sandbox = create_sandbox_with_journal();
    insta::assert_snapshot!("stats", sandbox.run_hookrules(&["stats"]).assert_success());
    let json = sandbox.run_hookrules_json(&["stats"]);
    assert_eq!([&json["firings"], &json["busiest_minute"], &json["longest_gap_seconds"]], [4, 2, 1800]);
}

#[test]
fn status_shows_the_trust_state_of_each_set() {
    let sandbox = Sandbox::new();
    let valid_rule = build_rule("r", "Stop", "log", "");
    for name in ["broken", "edited", "live"] {
        sandbox.write_file(&format!("project/rules/{name}.toml"), &valid_rule);
    }
    sandbox.run_hookrules(&["trust"]).assert_success();
    sandbox.append_to_file("project/rules/broken.toml", "bogus = 1");
    sandbox.append_to_file("project/rules/edited.toml", "once = true");
    sandbox.write_file("project/rules/untrusted.toml", &valid_rule);
    insta::assert_snapshot!("status", sandbox.run_hookrules(&["status"]).assert_success());
}

#[test]
fn no_control_character_from_a_payload_or_a_file_reaches_the_terminal() {
    let rules = build_rule("say", "Stop", "warn", "message = '{{session_id}}'")
        + &build_script_rule("Stop", "spawn", "echo $SESSION; false", "");
    let sandbox = Sandbox::with_rules(&rules);
    sandbox.write_file("project/rules/\x1b[2J.toml", "[[rule]]\n\"\\u001b[2J\" = 1 # \u{9b}");
    let payload = sandbox.build_payload("Stop", json!({"session_id": "\x1b]0;title\x07\u{9b}2J\r"}));
    let mut output = run_with_stdin(&mut sandbox.build_command(&["fire", "-"]), &payload).assert_failure()
        + get_system_message(&sandbox.run_hook_with_env(&[], &payload));
    let job_id = sandbox.read_journal("failed")[0]["job"].as_str().unwrap().to_owned();
    for command in [
        "explain -",
        "explain - --json",
        "log",
        "log --json",
        "stats",
        "status",
        "check",
        "trust",
        &format!("log --job {job_id}"),
    ] {
        output += &run_with_stdin(&mut sandbox.build_command(&command.split(' ').collect::<Vec<_>>()), &payload).stdout;
    }
    assert_contains(&output, "title");
    assert_eq!(output.chars().find(|c| c.is_control() && *c != '\n'), None, "{output:?}");
}

#[test]
fn color_is_used_only_on_a_terminal_and_a_nonempty_no_color_variable_disables_it() {
    let sandbox = create_sandbox_with_journal();
    let has_color_on_terminal = |no_color: &str| {
        let terminal = nix::pty::openpty(None, None).unwrap();
        let mut log_process = sandbox
            .build_command(&["log", "-n", "1"])
            .env("NO_COLOR", no_color)
            .stdout(terminal.slave.try_clone().unwrap())
            .spawn()
            .unwrap();
        let line = BufReader::new(std::fs::File::from(terminal.master)).lines().next().unwrap().unwrap();
        log_process.wait().unwrap();
        line.contains('\x1b')
    };
    assert!(has_color_on_terminal(""));
    assert!(!has_color_on_terminal("1"));
    assert!(!sandbox.run_hookrules(&["log"]).assert_success().contains('\x1b'));
}

#[test]
fn a_closed_stdout_pipe_is_not_an_error() {
    let sandbox = create_sandbox_with_journal();
    for command in [&["log"][..], &["log", "--json"], &["schema"], &["completions", "zsh"], &["status"], &["--help"]] {
        let (_, writer) = std::io::pipe().unwrap();
        let output = sandbox.build_command(command).stdout(writer).output().unwrap();
        assert!(output.status.success() && output.stderr.is_empty(), "{command:?}: {output:?}");
    }
    assert_contains(&sandbox.run_hookrules(&["completions", "bash"]).assert_success(), "--job-takes");
}

#[test]
fn status_reports_a_failed_delegate_until_it_succeeds_again() {
    let sandbox = Sandbox::with_rules(&build_rule("old", "PreToolUse", "delegate", "command = 'guard'"));
    sandbox.write_stub("guard", "exit 7");
    sandbox.send_bash_call("ls");
    assert_contains(&sandbox.run_hookrules(&["status"]).assert_success(), "set/old failed when it last ran");
    sandbox.write_stub("guard", "exit 0");
    sandbox.send_bash_call("ls");
    let status = sandbox.run_hookrules(&["status"]).assert_success();
    assert!(!status.contains("when it last ran"), "{status}");
}

#[test]
fn status_reports_a_rule_that_cannot_fire() {
    let sandbox = Sandbox::with_rules(&build_rule("r", "PreToolUse", "deny", "when.tool = 'Edit|Write'"));
    assert_contains(
        &sandbox.run_hookrules(&["status"]).assert_success(),
        "set.toml has 1 likely mistake. Run `hookrules check`",
    );
}
