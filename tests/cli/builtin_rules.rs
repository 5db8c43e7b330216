//! The built-in rule sets pass their lints and embedded tests, and their commands work when executed.

use crate::sandbox::*;

fn create_sandbox_with_set(name: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.run_hookrules(&["init", name, "--user"]).assert_success();
    sandbox
}

/// Writes an empty executable for each program that the built-in sets and examples run, so that `check` finds them.
pub fn write_program_stubs(sandbox: &Sandbox) {
    for name in ["claude", "cargo", "ruff", "npx", "npm", "pytest", "curl", "node", "make"] {
        sandbox.write_stub(name, "");
    }
}

#[test]
fn builtin_sets_and_examples_pass_lints_and_their_embedded_tests() {
    let sandbox = Sandbox::new();
    write_program_stubs(&sandbox);
    let files =
        ["rules", "examples"].into_iter().flat_map(|directory| list_files(format!("{REPOSITORY_ROOT}/{directory}")));
    for path in files.filter(|path| path.extension().unwrap() == "toml") {
        sandbox.write_rules("set", std::fs::read(&path).unwrap());
        sandbox.run_hookrules(&["check", "--strict"]).assert_success();
        assert!(sandbox.run_hookrules(&["test"]).assert_success().starts_with("ok"), "{path:?} has no test");
    }
}

#[test]
fn the_format_set_runs_once_on_the_files_edited_in_a_turn() {
    let sandbox = create_sandbox_with_set("format");
    sandbox.write_stub("ruff", "for word; do echo ${word##*/}; done >> \"$HOME/ran\"");
    sandbox.write_file("project/a.py", "");
    sandbox.write_file("project/-b.py", "");
    for file in ["a.py", "-b.py", "deleted.py", "a.py", "/elsewhere/c.py"] {
        sandbox.run_hook("PostToolUse", json!({"tool_name": "Edit", "tool_input": {"file_path": file}}));
    }
    sandbox.send_event("Stop", "s1");
    sandbox.wait_for_file("ran", "format\n--force-exclude\n--\na.py\n-b.py\n");
}

#[test]
fn the_git_context_set_adds_context_only_in_a_repository() {
    let sandbox = create_sandbox_with_set("git-context");
    assert_eq!(sandbox.send_event("SessionStart", "a"), Value::Null);
    run_with_stdin(&mut sandbox.build_shell_command("git init -q -b topic . && touch new-file"), "").assert_success();
    let reply = sandbox.send_event("SessionStart", "a");
    for expected in ["topic", "?? new-file"] {
        assert_contains(reply["hookSpecificOutput"]["additionalContext"].as_str().unwrap(), expected);
    }
}

#[test]
fn the_notify_set_uses_the_available_notification_program() {
    for program in ["notify-send", "osascript"] {
        let sandbox = create_sandbox_with_set("notify");
        sandbox.write_stub(program, "printf '[%s]' \"$@\"");
        let output = sandbox
            .run_fire_subcommand(
                "Notification",
                json!({"notification_type": "permission_prompt", "message": "\"$(id)\""}),
            )
            .assert_success();
        assert_contains(&output, "[--][project][\"$(id)\"]");
    }
}

#[test]
fn the_webhook_set_posts_valid_json() {
    let sandbox = create_sandbox_with_set("webhook");
    sandbox.write_stub("curl", "printf %s \"$7\" > \"$HOME/body\"");
    sandbox.run_hook_with_env(
        &[("HOOKRULES_WEBHOOK", "stub")],
        sandbox.build_payload("Stop", json!({"session_id": "a\"b"})),
    );
    sandbox.wait_for_records(1, "succeeded");
    assert_eq!(serde_json::from_str::<Value>(&sandbox.read_file("body")).unwrap()["session"], "a\"b");
}

#[test]
fn the_backup_set_copies_the_transcript() {
    let sandbox = create_sandbox_with_set("backup");
    sandbox.write_file("t.jsonl", "rows");
    assert_eq!(sandbox.send_event("PreCompact", "../a"), Value::Null);
    assert_eq!(sandbox.read_file("transcript-backups/project/a.jsonl"), "rows");
}

#[test]
fn the_audit_set_writes_one_json_line_for_each_command() {
    let (sandbox, command) = (create_sandbox_with_set("audit"), "echo \"a\"\n\x1b\u{9b}\u{202e}\x7f");
    sandbox.send_bash_call(command);
    let line: Value =
        serde_json::from_slice(&std::fs::read(&list_files(sandbox.home.join("agent-audit"))[0]).unwrap()).unwrap();
    assert_eq!(line["command"], command);
}

#[test]
fn the_tests_set_runs_only_after_a_file_change_and_finds_a_venv() {
    let sandbox = create_sandbox_with_set("tests");
    sandbox.write_file("project/pytest.ini", "");
    sandbox.write_stub("own-pytest", "echo from the venv; exit 1");
    std::fs::create_dir_all(sandbox.project.join(".venv/bin")).unwrap();
    std::fs::rename(sandbox.bin.join("own-pytest"), sandbox.project.join(".venv/bin/pytest")).unwrap();
    sandbox.send_event("UserPromptSubmit", "a");
    assert_eq!(sandbox.send_event("Stop", "a"), Value::Null);
    let turn_started_at = sandbox.home.join(".cache/hookrules-tests/a").metadata().unwrap().modified().unwrap();
    wait_until("the file system clock to advance", || {
        sandbox.write_file("project/a.py", "x").metadata().unwrap().modified().unwrap() > turn_started_at
    });
    assert_eq!(sandbox.send_event("Stop", "a")["reason"], "from the venv");
}

#[test]
fn the_notify_set_does_not_fire_while_a_subagent_runs() {
    let sandbox = create_sandbox_with_set("notify");
    let prompt = json!({"type": "user", "timestamp": "2020-01-01T00:00:00Z", "message": {"content": "go"}});
    sandbox.write_file("t.jsonl", format!("{prompt}\n"));
    for (task_type, fired_count) in [("subagent", 0), ("shell", 1)] {
        let explanation =
            sandbox.explain_payload(sandbox.build_payload("Stop", json!({"background_tasks": [{"type": task_type}]})));
        assert_eq!(explanation["fired"].as_array().unwrap().len(), fired_count);
    }
}
