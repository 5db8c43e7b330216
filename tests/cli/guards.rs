//! Tests of the actions that reply to the host (the coding agent): `deny`, `ask`, `context`, `warn` and `run`.
//!
//! A guard is a rule that can deny an event or ask the user about it. An exemption is an `unless` condition. A rule is
//! shadowed if an earlier matching rule of its set prevents its evaluation. `hookrules pause` stops rules from starting
//! commands.

use std::os::unix::fs::symlink;

use crate::sandbox::*;

#[test]
fn replies_of_all_sets_are_merged_and_deny_takes_precedence() {
    let sandbox = Sandbox::new();
    for action in ["ask", "context", "warn"] {
        sandbox.write_rules(action, build_rule("r", "PreToolUse", action, &format!("message = '{action}'")));
    }
    sandbox.write_rules("deny", build_rule("r", "PreToolUse", "deny", "when.shell = 'rm'\nmessage = 'deny'"));
    let cases = [
        ("ls", "ask", "ask (asked by the hookrules rule ask/r)", "warn"),
        ("rm x", "deny", "deny", "hookrules: deny/r denied this PreToolUse: deny\nwarn"),
    ];
    for (command, decision, reason, system_message) in cases {
        let output = json!({"hookEventName": "PreToolUse", "permissionDecision": decision, "permissionDecisionReason": reason, "additionalContext": "context"});
        assert_eq!(
            sandbox.send_bash_call(command),
            json!({"hookSpecificOutput": output, "systemMessage": system_message})
        );
    }
}

#[test]
fn deny_applies_to_large_or_nested_input_inside_a_job_without_state_and_while_paused() {
    let log_rule = build_rule("log", "PreToolUse", "log", "");
    let sandbox = Sandbox::with_rules(
        &(log_rule + &build_rule("no", "PreToolUse", "deny", "when.shell = 'rm -rf'\nmessage = '{{missing}}'")),
    );
    let build_payload = |command: &str, padding: &str| {
        sandbox.build_payload(
            "PreToolUse",
            json!({"tool_name": "Bash", "tool_input": {"description": padding, "command": command}}),
        )
    };
    let assert_denied = |env: &[(&str, &str)], payload: String| {
        assert_contains(get_denial_reason(&sandbox.run_hook_with_env(env, payload)).unwrap(), "set/no")
    };
    let large_text = "say \"this\"\n".repeat(600_000);
    assert_denied(&[], build_payload("rm -rf x", &large_text));
    assert_denied(&[], build_payload(&format!("cat <<E\n{large_text}E\nrm -rf x"), ""));
    assert_denied(&[("HOOKRULES_JOB", "1")], build_payload("rm -rf x", ""));
    assert_denied(&[("XDG_STATE_HOME", "/dev/null")], build_payload("rm -rf x", ""));
    for prefix in
        ["$(", "$((", "${x:-", "(", "`", "sudo ", "eval ", "a; ", "a && ", "`a` ", "[[ ! ", "echo \"<<E\"\n$(("]
    {
        assert_denied(&[], build_payload(&format!("{} rm -rf x", prefix.repeat(20_000)), ""));
    }
    sandbox.run_hookrules(&["pause"]).assert_success();
    assert_denied(&[], build_payload("rm -rf x", ""));
}

#[test]
fn a_file_guard_resolves_parent_components_symlinks_and_nonexistent_paths() {
    let sandbox = Sandbox::with_rules(&build_rule(
        "no",
        "PreToolUse",
        "deny",
        "when.file = ['secret/**', '.env*']\nunless.file = ['.env.example', 'secret/ok']",
    ));
    sandbox.write_file("project/secret/inner/key", "");
    for (symlink_path, target) in [
        ("link", "secret/inner"),
        ("dangling", "secret/new"),
        ("a/.env.example", "../.env"),
        ("secret/ok", "inner/key"),
        ("loop", "loop"),
    ] {
        std::fs::create_dir_all(sandbox.project.join("a")).unwrap();
        symlink(target, sandbox.project.join(symlink_path)).unwrap();
    }
    let is_denied = |path: &str| {
        get_denial_reason(
            &sandbox.run_hook("PreToolUse", json!({"tool_name": "Write", "tool_input": {"file_path": path}})),
        )
        .is_some()
    };
    for path in [
        "a/../secret/x",
        "link/key",
        "link/new/deep",
        "link/../x",
        "dangling",
        "~/project/secret",
        "/etc/.env",
        "a/.env.example",
        "secret/ok",
    ] {
        assert!(is_denied(path), "{path}");
    }
    for path in ["secret/../public", "secrets/x", ".env.example", "x.env", "loop/x"] {
        assert!(!is_denied(path), "{path}");
    }
    assert_eq!(sandbox.send_bash_call("cat .env"), Value::Null);
}

#[test]
fn an_absolute_exemption_resolves_symlinks_in_its_directory_but_not_in_its_last_component() {
    let sandbox = Sandbox::new();
    let home = sandbox.home.display();
    sandbox.write_rules(
        "set",
        build_rule("no", "PreToolUse", "deny", &format!("unless.file = [\"{home}/link/open\", \"{home}/link/alias\"]")),
    );
    symlink("project", sandbox.home.join("link")).unwrap();
    symlink("secret", sandbox.project.join("alias")).unwrap();
    let is_denied = |path| {
        !sandbox.run_hook("PreToolUse", json!({"tool_name": "Read", "tool_input": {"file_path": path}})).is_null()
    };
    assert_eq!(filter_inputs(["open", "alias", "secret"], is_denied), ["alias", "secret"]);
    sandbox.write_rules("set", build_rule("no", "PreToolUse", "deny", &format!("unless.file = \"{home}/link/o*\"")));
    assert_eq!(filter_inputs(["open", "secret"], is_denied), ["secret"]);
}

#[test]
fn file_globs_match_directories_and_alternative_roots() {
    let sandbox = Sandbox::new();
    sandbox.write_file(
        "project/rules/a.toml",
        build_rule("no", "PreToolUse", "deny", "when.file = ['{~/.ssh,/etc}/**', 'db/']"),
    );
    sandbox.run_hookrules(&["trust"]).assert_success();
    let is_denied = |path| {
        let call = json!({"cwd": sandbox.project.join("src"), "tool_name": "Edit", "tool_input": {"file_path": path}});
        get_denial_reason(&sandbox.run_hook("PreToolUse", call)).is_some()
    };
    for path in ["~/.ssh/id", "/etc/x", "../db/1.sql", "db/1.sql"] {
        assert!(is_denied(path), "{path}");
    }
    assert!(!is_denied("../dbx"));
}

#[test]
fn a_run_command_killed_by_a_signal_counts_as_a_failure() {
    let sandbox = Sandbox::with_rules(&build_script_rule("PreToolUse", "run", "kill -KILL $$", "failure = 'deny'"));
    assert_contains(get_denial_reason(&sandbox.send_bash_call("ls")).unwrap(), "exited with 137");
    assert_eq!(sandbox.wait_for_records(1, "denied"), "exit 137");
    sandbox.write_rules("set", build_script_rule("PreToolUse", "run", "echo unheard", ""));
    assert_contains(
        &sandbox.run_hookrules(&["fire", "--shell", "ls"]).assert_success(),
        "is not included in the reply:\nunheard",
    );
}

#[test]
fn without_a_state_directory_a_throttle_permits_messages_and_suppresses_commands() {
    let sandbox = Sandbox::with_rules(
        &(build_rule("w", "Stop", "warn", "once = true\nmessage = 'said'")
            + &build_script_rule("Stop", "run", "touch ran", "once = true")),
    );
    assert!(
        get_system_message(
            &sandbox.run_hook_with_env(&[("XDG_STATE_HOME", "/dev/null")], sandbox.build_payload("Stop", json!({})))
        )
        .starts_with("said\n")
    );
    assert!(!sandbox.home.join("ran").exists());
}

#[test]
fn unless_shell_exempts_only_the_command_that_it_matches() {
    let sandbox =
        Sandbox::with_rules(&build_rule("no", "PreToolUse", "deny", "when.shell = 'rm -r'\nunless.shell = 'rm build'"));
    sandbox.assert_no_reply(&["rm -r build"]);
    sandbox.assert_denied(&["rm -r build; rm -r src"]);
    sandbox.write_rules("set", build_rule("only", "PreToolUse", "deny", "unless.shell = ['ls', 'git status']"));
    sandbox.assert_no_reply(&["ls && git status"]);
    sandbox.assert_denied(&["ls $(id)", "ls; (", "sudo -i", "ls | sh"]);
}

#[test]
fn run_replies_with_the_tail_of_its_output() {
    // The session ID, which is in `$SESSION`, selects the exit status of the script.
    let script = "yes early | head -n 9000; printf '\\033[31mlast\\033[0m\\n' >&2; exit $SESSION";
    let sandbox =
        Sandbox::with_rules(&build_script_rule("PostToolUse", "run", script, "success = 'context'\nfailure = 'deny'"));
    let context =
        sandbox.send_event("PostToolUse", "0")["hookSpecificOutput"]["additionalContext"].as_str().unwrap().to_owned();
    assert!(context.starts_with('…') && context.ends_with("early\nlast") && context.len() < 9000);
    let system_message = "hookrules: set/job denied this PostToolUse: exit 1";
    assert_eq!(
        sandbox.send_event("PostToolUse", "1"),
        json!({"decision": "block", "reason": context, "systemMessage": system_message})
    );
    sandbox.write_rules("set", build_script_rule("PostToolUse", "run", "true", "success = 'context'"));
    assert_eq!(sandbox.send_event("PostToolUse", "0"), Value::Null);
}

#[test]
fn a_run_command_that_is_missing_or_times_out_only_warns() {
    for (command, cause) in [("no-such-checker", "is not found"), ("sleep 600", "timed out after 100ms")] {
        let sandbox = Sandbox::with_rules(&build_rule(
            "check",
            "Stop",
            "run",
            &format!("command = '{command}'\nfailure = 'deny'\ntimeout = '100ms'"),
        ));
        let reply = sandbox.send_event("Stop", "a");
        assert_contains(get_system_message(&reply), cause);
        assert_eq!(reply["decision"], Value::Null);
    }
}

#[test]
fn a_failure_at_session_end_is_reported_at_the_next_session_start() {
    let sandbox = Sandbox::with_rules(&build_rule("r", "SessionEnd", "run", "command = 'false'"));
    assert_eq!(sandbox.send_event("SessionEnd", "a"), Value::Null);
    assert_contains(get_system_message(&sandbox.send_event("SessionStart", "b")), "set/r: the command exited with 1");
}

#[test]
fn a_stop_is_denied_at_most_three_consecutive_times() {
    let sandbox = Sandbox::with_rules(&build_rule("again", "Stop", "deny", "unless.field.done = true"));
    let is_denied = |session: &str, mut fields: Value| {
        sandbox.send_event("UserPromptSubmit", session);
        fields["session_id"] = session.into();
        fields["stop_hook_active"] = false.into();
        sandbox.run_hook("Stop", fields)["decision"] == "block"
    };
    assert!(is_denied("a", json!({"done": false})));
    assert!(!is_denied("a", json!({"done": true})));
    assert!(is_denied("a", json!({"done": false})));
    assert!(is_denied("a", json!({"done": false})));
    assert!(!is_denied("b", json!({"done": true})));
    assert!(is_denied("a", json!({"done": false})));
    assert!(!is_denied("a", json!({"done": false})), "the fourth consecutive denial must be ignored");
    assert!(is_denied("a", json!({"done": false})));
    assert_contains(&sandbox.wait_for_records(1, "held"), "limit of 3 consecutive denials");
}

#[test]
fn run_reads_only_the_new_conversation() {
    let sandbox = Sandbox::with_rules(&build_rule(
        "r",
        "Stop",
        "run",
        "command = 'cat'\nstdin = 'new_conversation'\nsuccess = 'warn'",
    ));
    for (line, expected_message) in
        [(build_prompt_line("one"), "User: one"), (String::new(), ""), (build_prompt_line("two"), "User: two")]
    {
        sandbox.append_to_file("t.jsonl", &line);
        assert_eq!(get_system_message(&sandbox.send_event("Stop", "a")), expected_message);
    }
}

#[test]
fn a_guard_is_shadowed_only_by_skip_ask_or_an_explicit_continue_false() {
    let guard = build_rule("no", "PreToolUse", "deny", "message = 'no'");
    let log_rule = build_rule("after", "PreToolUse", "log", "");
    let build_command_rule = |name: &str, action: &str, extra_keys: &str| {
        build_rule(name, "PreToolUse", action, &format!("command = 'true'\n{extra_keys}"))
    };
    let skip_rule = build_rule("skip", "PreToolUse", "skip", "");
    let is_denied_after = |preceding_rules: &str| {
        let sandbox = Sandbox::with_rules(&format!("{preceding_rules}{log_rule}{guard}"));
        let reply = sandbox.send_bash_call("ls");
        assert!(sandbox.read_journal("logged").is_empty(), "{preceding_rules}");
        get_denial_reason(&reply).is_some()
    };
    let non_shadowing_rules = [
        build_command_rule("a", "run", ""),
        build_command_rule("a", "run", "failure = 'deny'"),
        build_command_rule("a", "spawn", ""),
        build_command_rule("a", "arm", "debounce = '1h'"),
    ];
    for rules in non_shadowing_rules {
        assert!(is_denied_after(&rules), "{rules}");
    }
    let shadowing_rules = [
        build_command_rule("a", "run", "continue = false"),
        skip_rule.clone(),
        build_command_rule("a", "run", "") + &skip_rule,
        build_command_rule("a", "run", "") + &build_command_rule("b", "spawn", "continue = false"),
        build_rule("a", "PreToolUse", "ask", ""),
    ];
    for rules in shadowing_rules {
        assert!(!is_denied_after(&rules), "{rules}");
    }
}

#[test]
fn pause_does_not_disable_a_run_command_that_guards_a_tool_call() {
    let sandbox = Sandbox::with_rules(&build_rule("r", "PreToolUse", "run", "command = 'false'\nfailure = 'deny'"));
    sandbox.write_rules("other", build_rule("r", "Stop", "run", "command = 'false'\nfailure = 'deny'"));
    sandbox.run_hookrules(&["pause"]).assert_success();
    assert!(get_denial_reason(&sandbox.send_bash_call("ls")).is_some());
    assert_eq!(sandbox.send_event("Stop", "a"), Value::Null);
}

#[test]
fn a_run_command_can_block_with_json_but_cannot_approve() {
    let build_output = |decision: &str| json!({"hookSpecificOutput": {"permissionDecision": decision, "permissionDecisionReason": "why"}});
    let long_output = json!({"decision": "block", "reason": "why", "other": "x".repeat(20_000)});
    for (stdout, expected) in [
        (build_output("deny").to_string(), Some("deny")),
        (format!("noise\n{:#}\nmore noise", build_output("deny")), Some("deny")),
        (long_output.to_string(), Some("deny")),
        (json!({"continue": false, "stopReason": "why"}).to_string(), Some("deny")),
        (build_output("ask").to_string(), Some("ask")),
        (build_output("allow").to_string(), None),
        (json!({"decision": "approve", "continue": true}).to_string(), None),
    ] {
        let sandbox = Sandbox::with_rules(&build_script_rule("PreToolUse", "run", "cat reply", "failure = 'deny'"));
        sandbox.write_file("reply", &stdout);
        let output = &sandbox.send_bash_call("ls")["hookSpecificOutput"];
        assert_eq!(output["permissionDecision"].as_str(), expected, "{stdout}");
        assert_eq!(
            output["permissionDecisionReason"].as_str().is_some_and(|reason| reason.starts_with("why")),
            expected.is_some()
        );
    }
}

#[test]
fn json_embedded_in_other_output_of_a_run_command_does_not_deny_a_stop() {
    let reply = json!({"decision": "block", "reason": "why", "other": "x".repeat(20_000)});
    let sandbox = Sandbox::with_rules(&build_script_rule("Stop", "run", "cat reply", "failure = 'deny'"));
    sandbox.write_file("reply", format!("a test prints\n{reply}\nall passed"));
    assert_eq!(sandbox.send_event("Stop", "a"), Value::Null);
}

#[test]
fn json_output_of_a_run_command_is_a_decision_only_if_it_has_the_reply_format_of_a_host() {
    let keys = "command = 'cat reply'\nfailure = 'deny'";
    let sandbox = Sandbox::with_rules(&["PreToolUse", "Stop"].map(|on| build_rule(on, on, "run", keys)).concat());
    let cases = [
        (r#"{"decision": false}"#, None),
        (r#"{"permissionDecision": false, "permission": false}"#, None),
        (r#"{"hookSpecificOutput": {"permissionDecision": false, "decision": {"behavior": false}}}"#, None),
        (r#"{"continue": "block"}"#, None),
        (r#"{"permission": "allow", "continue": true}"#, None),
        (r#"{"followup_message": "reason"}"#, None),
        (r#"{"permission": "deny", "user_message": "other", "agent_message": "reason"}"#, Some("deny")),
        (r#"{"permission": "ask", "user_message": "reason"}"#, Some("ask")),
        (r#"{"continue": false, "user_message": "reason"}"#, Some("deny")),
        (r#"{"continue": false, "stopReason": "reason"}"#, Some("deny")),
        (r#"{"behavior": "deny", "message": "reason"}"#, Some("deny")),
        ("{\"decision\": \"ask\"}\n{\"decision\": \"block\", \"reason\": \"reason\"}", Some("deny")),
    ];
    for (output, expected) in cases {
        sandbox.write_file("project/reply", output);
        let reply = &sandbox.send_bash_call("ls")["hookSpecificOutput"];
        assert_eq!(reply["permissionDecision"].as_str(), expected, "{output}");
        assert!(reply["permissionDecisionReason"].as_str().is_none_or(|text| text.starts_with("reason")), "{reply}");
    }
    sandbox.write_file("project/reply", r#"{"followup_message": "reason"}"#);
    assert_eq!(sandbox.send_event("Stop", "s")["reason"], "reason");
}

#[test]
fn a_guard_asks_if_the_tool_input_prevents_its_command_from_starting() {
    // 2 MiB exceeds the `exec` limit for one argument or variable on Linux, and the limit for their total on macOS.
    let oversized_value = "a".repeat(2 << 20);
    let (variable_keys, argument_keys) =
        ("command = 'true'\nenv.VALUE = '{{tool_input.value}}'", "command = ['true', '{{tool_input.value}}']");
    let cases = [
        (variable_keys, json!({"value": oversized_value}), "is too long"),
        (argument_keys, json!({"value": oversized_value}), "is too long"),
        (variable_keys, json!({"value": "a\0b"}), "contains a NUL byte"),
        (argument_keys, json!({"value": "a\0b"}), "contains a NUL byte"),
        (argument_keys, json!({}), "{{tool_input.value}} has no value"),
        ("command = ['true', '{{file}}']", json!({}), "{{file}} has no value"),
        (
            "command = 'true'\ndir = '~/{{tool_input.value}}'",
            json!({"value": "a".repeat(300)}),
            "cannot create the directory",
        ),
    ];
    for (action, guard_keys) in [("run", "failure = 'deny'"), ("delegate", "")] {
        let sandbox = Sandbox::new();
        for (index, (keys, input, cause)) in cases.iter().enumerate() {
            sandbox.write_rules("set", build_rule("guard", "PreToolUse", action, &format!("{keys}\n{guard_keys}")));
            let reply = &sandbox.run_hook("PreToolUse", json!({"tool_name": "Other", "tool_input": input}));
            assert_eq!(reply["hookSpecificOutput"]["permissionDecision"], "ask", "{action}, {keys}: {reply}");
            assert_contains(reply["hookSpecificOutput"]["permissionDecisionReason"].as_str().unwrap(), cause);
            assert_contains(&sandbox.wait_for_records(index + 1, "asked"), cause);
        }
    }
}

#[test]
fn a_configuration_error_or_a_command_that_cannot_ask_only_notifies() {
    let cases = [
        ("PreToolUse", "command = ['missing-program', '{{cwd}}']\nfailure = 'deny'", "not found"),
        ("PreToolUse", "command = ['true', '{{env.UNSET}}']\nfailure = 'deny'", "has no value"),
        ("PreToolUse", "command = ['true', '{{prompt}}']", "NUL byte"),
        ("UserPromptSubmit", "command = ['true', '{{prompt}}']\nfailure = 'deny'", "NUL byte"),
    ];
    for (event, keys, cause) in cases {
        let reply =
            Sandbox::with_rules(&build_rule("r", event, "run", keys)).run_hook(event, json!({"prompt": "a\0b"}));
        assert_contains(get_system_message(&reply), cause);
        assert_eq!(reply.as_object().unwrap().len(), 1, "{reply}");
    }
}
