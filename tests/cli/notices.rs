//! Notices reach an interactive user, and a message that the current event cannot deliver is queued.
//!
//! A notice is a message from hookrules to the user, such as the report of a failed job. It is delivered in the
//! `systemMessage` field of a hook reply.

use crate::sandbox::*;

#[test]
fn an_undeliverable_warning_is_queued_and_deduplicated() {
    for event in ["PreCompact", "Notification", "PermissionRequest", "SubagentStart", "SubagentStop", "StopFailure"] {
        let sandbox = Sandbox::with_rules(&build_rule("r", event, "warn", "message = 'look'"));
        assert_eq!(
            [sandbox.send_event(event, "a"), sandbox.send_event(event, "a")],
            [Value::Null, Value::Null],
            "{event}"
        );
        assert_eq!(sandbox.send_event("Stop", "another"), Value::Null);
        assert_eq!(get_system_message(&sandbox.send_event("Stop", "a")), "look");
        assert_eq!(sandbox.send_event("Stop", "a"), Value::Null);
    }
}

#[test]
fn context_that_exceeds_the_reply_size_limit_is_delivered_in_the_next_reply() {
    let format_context_rule =
        |name| build_rule(name, "SessionStart", "context", &format!("message = '{}'", name.repeat(6000)));
    let sandbox = Sandbox::with_rules(&(format_context_rule("x") + &format_context_rule("y")));
    let get_context =
        |event, session| sandbox.send_event(event, session)["hookSpecificOutput"]["additionalContext"].clone();
    assert_eq!(get_context("SessionStart", "a"), "x".repeat(6000));
    assert_eq!(get_context("UserPromptSubmit", "another"), Value::Null);
    assert_eq!(get_context("UserPromptSubmit", "a"), "y".repeat(6000));
    assert_eq!(get_context("UserPromptSubmit", "a"), Value::Null);
}

#[test]
fn a_failure_notice_has_the_last_output_line_and_waits_for_an_interactive_main_agent() {
    let sandbox =
        Sandbox::with_rules(&build_script_rule("SessionEnd", "spawn", "echo first; echo the cause; exit 3", ""));
    sandbox.send_event("SessionEnd", "a");
    sandbox.wait_for_idle();
    // `agent_id` marks the event of a subagent.
    assert_eq!(sandbox.run_hook("PreToolUse", json!({"agent_id": "helper"})), Value::Null);
    let unattended_env = [("CLAUDE_CODE_SESSION_ATTENDED", "0")];
    assert_eq!(sandbox.run_hook_with_env(&unattended_env, sandbox.build_payload("Stop", json!({}))), Value::Null);
    assert_contains(get_system_message(&sandbox.send_event("Stop", "b")), "set/job failed: exit 3: the cause");
}

#[test]
fn untrusted_rules_are_reported_in_their_project_at_each_startup_but_not_after_a_revoke() {
    let sandbox = Sandbox::new();
    sandbox.write_file("project/rules/own.toml", build_rule("r", "Stop", "log", ""));
    let headless_env = [("CLAUDE_CODE_ENTRYPOINT", "sdk-cli")];
    assert_eq!(sandbox.run_hook_with_env(&headless_env, sandbox.build_payload("Stop", json!({}))), Value::Null);
    let other_project_payload = sandbox.build_payload("SessionStart", json!({"cwd": "/"}));
    assert_eq!(sandbox.run_hook_with_env(&[("CLAUDE_PROJECT_DIR", "/")], other_project_payload), Value::Null);
    for session in ["a", "b"] {
        let reply = sandbox.send_event("SessionStart", session);
        assert_contains(get_system_message(&reply), "own.toml is not trusted");
        assert_eq!(get_system_message(&reply).lines().count(), 1);
    }
    sandbox.run_hookrules(&["trust"]).assert_success();
    sandbox.run_hookrules(&["trust", "--revoke"]).assert_success();
    assert_eq!(sandbox.send_event("SessionStart", "c"), Value::Null);
}

#[test]
fn a_configuration_change_is_journaled_and_is_reported_if_an_agent_made_it() {
    for command in ["trust", "pause", "uninstall"] {
        for is_run_by_agent in [false, true] {
            let sandbox = Sandbox::new();
            sandbox.write_file("project/rules/own.toml", build_rule("r", "Stop", "log", ""));
            sandbox.run_hookrules(&["install"]).assert_success();
            // Claude Code sets `CLAUDECODE` in the shell that runs its commands.
            run_with_stdin(sandbox.build_command(&[command]).envs(is_run_by_agent.then_some(("CLAUDECODE", "1"))), "")
                .assert_success();
            assert_eq!(sandbox.read_journal("changed").len(), 1, "{command}");
            assert_eq!(
                get_system_message(&sandbox.send_event("Stop", "a")).contains("from the shell of Claude Code"),
                is_run_by_agent
            );
        }
    }
}

#[test]
fn a_rule_on_an_unregistered_event_is_reported_once() {
    let sandbox = Sandbox::new();
    sandbox.run_hookrules(&["install"]).assert_success();
    sandbox.write_rules("set", build_rule("r", "TaskCompleted", "log", ""));
    assert_contains(get_system_message(&sandbox.send_event("Stop", "a")), "TaskCompleted");
    assert_eq!(sandbox.send_event("SessionStart", "b"), Value::Null);
}

#[test]
fn an_unparsable_payload_is_reported() {
    let sandbox = Sandbox::with_rules(&build_rule("r", "Stop", "log", ""));
    sandbox.run_hook_with_env(&[], "{\"hook_event_name\": ");
    assert_contains(get_system_message(&sandbox.send_event("Stop", "a")), "payload");
}

#[test]
fn status_reports_each_setting_that_disables_a_registered_hook() {
    type EditSettings = fn(String) -> String;
    let cases: [(&str, &str, EditSettings, &str); 6] = [
        ("claude", ".claude/settings.json", |text| format!("// mine\n{text}"), "has a comment"),
        ("claude", ".claude/settings.json", |text| text.replacen('{', "{\"disableAllHooks\": true,", 1), "disableAll"),
        (
            "claude",
            ".claude/settings.json",
            |text| text.replace("\"type\"", "\"async\": true, \"type\""),
            "sets `async`",
        ),
        ("codex", ".codex/config.toml", |_| "[features]\nhooks = false".into(), "hooks = false"),
        ("codex", ".codex/hooks.json", |text| text, "until you approve it"),
        (
            "gemini",
            ".gemini/settings.json",
            |text| text.replacen('{', "{\"hooksConfig\": {\"enabled\": false},", 1),
            "hooksConfig.enabled",
        ),
    ];
    for (host, file, edit_settings, expected) in cases {
        let sandbox = Sandbox::with_rules(&build_rule("r", "Stop", "log", ""));
        sandbox.run_hookrules(&["install", "--host", host]).assert_success();
        sandbox.write_file(file, edit_settings(sandbox.read_file(file)));
        let problems = sandbox.run_hookrules_json(&["status"])["problems"].to_string();
        assert_contains(&problems, expected);
    }
}

#[test]
fn status_reports_a_missing_program() {
    let sandbox = Sandbox::with_rules(&build_rule("r", "Stop", "spawn", "command = 'no-such-program'"));
    assert_contains(&sandbox.run_hookrules_json(&["status"])["problems"].to_string(), "no-such-program");
}

#[test]
fn install_uses_gemini_cli_home() {
    let sandbox = Sandbox::new();
    let gemini_home = sandbox.home.join("other");
    run_with_stdin(sandbox.build_command(&["install", "--host", "gemini"]).env("GEMINI_CLI_HOME", gemini_home), "")
        .assert_success();
    assert_contains(&sandbox.read_file("other/.gemini/settings.json"), "BeforeTool");
}
