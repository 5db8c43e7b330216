//! How the outputs of several delegates are merged. A delegate is a rule with the `delegate` action: its command is a
//! hook script in Claude Code's format. A rewrite is a delegate's `updatedInput`. A guard is a rule that can deny a
//! call.
//!
//! tests/clients compares the handling of a single output with Claude Code's.

use crate::sandbox::*;

fn build_delegate(name: &str, on: &str, script: &str, extra_keys: &str) -> String {
    build_rule(name, on, "delegate", &format!("command = ['sh', '-c', '''{script}''']\n{extra_keys}"))
}

/// Returns a delegate that prints `specific_output` as its `hookSpecificOutput`.
fn build_specific_output_delegate(name: &str, on: &str, mut specific_output: Value) -> String {
    specific_output["hookEventName"] = on.into();
    build_delegate(name, on, &format!("echo '{}' ", json!({"hookSpecificOutput": specific_output})), "")
}

fn build_rewriting_delegate(name: &str, command: &str) -> String {
    build_specific_output_delegate(name, "PreToolUse", json!({"updatedInput": {"command": command}}))
}

fn build_shell_call(command: &str) -> Value {
    json!({"tool_name": "Bash", "tool_input": {"command": command}})
}

#[test]
fn delegates_run_concurrently_and_stats_reports_their_duration() {
    // Each delegate waits for the file of its peer, so both complete only if they run concurrently.
    let build_rendezvous_delegate = |name, peer_name| {
        build_delegate(
            name,
            "Stop",
            &format!("touch {name}; until [ -e {peer_name} ]; do sleep 0.01; done"),
            "timeout = '50s'",
        )
    };
    let sandbox = Sandbox::with_rules(
        &(build_rendezvous_delegate("a", "b")
            + &build_rendezvous_delegate("b", "a")
            + &build_rule("later", "Stop", "log", "")),
    );
    assert_eq!(sandbox.send_event("Stop", "s"), Value::Null);
    assert_eq!([sandbox.read_journal("ran").len(), sandbox.read_journal("logged").len()], [2, 1]);
    assert!(sandbox.run_hookrules_json(&["stats"])["rules"][0]["ms"]["max"].is_u64());
}

#[test]
fn deny_and_allow_rules_evaluate_the_rewritten_input() {
    let sandbox = Sandbox::with_rules(&build_rule("no", "PreToolUse", "deny", "when.shell = 'touch'"));
    sandbox.write_rules("yes", build_rule("yes", "PreToolUse", "allow", "when.shell = 'ls'"));
    sandbox.write_rules("zz", build_rewriting_delegate("to-ls", "ls"));
    let reply = sandbox.send_bash_call("touch a")["hookSpecificOutput"].clone();
    assert_eq!((&reply["permissionDecision"], &reply["updatedInput"]["command"]), (&json!("allow"), &json!("ls")));
    sandbox.write_rules("zz", build_rewriting_delegate("to-touch", "touch b"));
    let reply = sandbox.send_bash_call("ls");
    assert!(get_denial_reason(&reply).is_some() && reply["hookSpecificOutput"]["updatedInput"].is_null(), "{reply}");
    sandbox.write_rules("zz", build_rewriting_delegate("to-cat", "cat b"));
    sandbox.write_rules(
        "check",
        build_rule("check", "PreToolUse", "run", "command = ['grep', '-c', 'cat b']\nfailure = 'deny'"),
    );
    assert_eq!(sandbox.send_bash_call("ls")["hookSpecificOutput"]["permissionDecision"], Value::Null);
}

/// A delegate is shadowed if an earlier rule of its set consumes the event, so that the delegate does not run.
#[test]
fn guards_evaluate_the_original_input_if_a_rewrite_wraps_it_or_a_delegate_is_shadowed() {
    let sandbox = Sandbox::with_rules(&build_rule("no", "PreToolUse", "deny", "when.shell = 'touch'"));
    for wrapped_command in ["shorten touch a", "ls && inside \"touch a\" --quietly"] {
        sandbox.write_rules("zz", build_rewriting_delegate("wraps", wrapped_command));
        assert!(get_denial_reason(&sandbox.send_bash_call("touch a")).is_some(), "{wrapped_command}");
    }
    let shadowed_delegate = build_delegate("hidden", "PreToolUse", "exit 2", "");
    sandbox.write_rules(
        "zz",
        build_rewriting_delegate("to-ls", "ls")
            + &build_rule("ask", "PreToolUse", "ask", "when.shell = 'pwd'")
            + &shadowed_delegate,
    );
    assert_eq!(sandbox.send_bash_call("pwd")["hookSpecificOutput"]["permissionDecision"], "ask");
}

#[test]
fn a_denial_with_a_lone_surrogate_still_denies() {
    let sandbox = Sandbox::new();
    sandbox.write_file("project/reply", r#"{"decision": "block", "reason": "\ud83d\ude00 \\ud83d \ud83d"}"#);
    for action in ["action = 'delegate'", "action = 'run'\nfailure = 'deny'"] {
        sandbox.write_rules(
            "set",
            format!("[[rule]]\nname = 'r'\non = 'PreToolUse'\ncommand = 'cat reply'\ndir = '{{{{cwd}}}}'\n{action}"),
        );
        assert_eq!(get_denial_reason(&sandbox.send_bash_call("ls")), Some("😀 \\ud83d \u{fffd}"));
    }
}

#[test]
fn defer_takes_precedence_over_allow() {
    let sandbox = Sandbox::new();
    let build_decision_delegate =
        |decision| build_specific_output_delegate(decision, "PreToolUse", json!({"permissionDecision": decision}));
    sandbox.write_rules("set", build_decision_delegate("defer") + &build_decision_delegate("allow"));
    assert_eq!(sandbox.send_bash_call("ls")["hookSpecificOutput"]["permissionDecision"], "defer");
}

#[test]
fn returning_the_per_file_input_of_a_patch_unchanged_is_not_a_rewrite() {
    let script = r#"sed 's/.*"tool_input":\({[^}]*}\).*/{"hookSpecificOutput":{"hookEventName":"PreToolUse","updatedInput":\1}}/' | tee reply"#;
    let sandbox = Sandbox::with_rules(&build_delegate("same", "PreToolUse", script, ""));
    let patch = json!({"turn_id": "t", "tool_name": "apply_patch", "tool_input": {"command": "*** Add File: a"}});
    assert_eq!(sandbox.run_hook("PreToolUse", patch), Value::Null);
    assert_contains(&sandbox.read_file("project/reply"), r#""updatedInput":{"command":"*** Add File: a","file_path""#);
}

#[test]
fn a_rewrite_that_conflicts_or_cannot_be_applied_denies() {
    let sandbox =
        Sandbox::with_rules(&(build_rewriting_delegate("one", "ls 1") + &build_rewriting_delegate("same", "ls")));
    assert_eq!(sandbox.send_bash_call("ls")["hookSpecificOutput"]["updatedInput"]["command"], "ls 1");
    assert_contains(
        get_denial_reason(&sandbox.send_bash_call("pwd")).unwrap(),
        "conflicts with that of an earlier delegate",
    );
    let patch = json!({"turn_id": "t", "tool_name": "apply_patch", "tool_input": {"command": "*** Add File: a"}});
    assert_contains(sandbox.run_hook("PreToolUse", patch)["reason"].as_str().unwrap(), "which Codex does not support");
    sandbox.write_rules(
        "set",
        build_specific_output_delegate(
            "mask",
            "PostToolUse",
            json!({"updatedToolOutput": {"stdout": "masked"}, "retry": true}),
        ),
    );
    assert_contains(sandbox.run_hook("PostToolUse", json!({"turn_id": "t"}))["reason"].as_str().unwrap(), "masked");
    assert_eq!(sandbox.wait_for_records(1, "dropped"), "Codex ignores `retry` on PostToolUse");
}

#[test]
fn an_ask_decision_overrides_a_permission_request_approval() {
    let build_approving_delegate =
        |decision: Value| build_specific_output_delegate("yes", "PermissionRequest", json!({"decision": decision}));
    let sandbox =
        Sandbox::with_rules(&build_approving_delegate(json!({"behavior": "allow", "updatedPermissions": []})));
    let asking_delegate = build_delegate(
        "script",
        "PreToolUse",
        r#"! grep -q mkdir || echo '{"hookSpecificOutput": {"hookEventName": "PreToolUse", "permissionDecision": "ask"}}' "#,
        "",
    );
    sandbox.write_rules("guards", build_rule("ask", "PreToolUse", "ask", "when.shell = 'touch'") + &asking_delegate);
    sandbox.write_rules(
        "yes",
        build_specific_output_delegate("yes", "PreToolUse", json!({"permissionDecision": "allow"})),
    );
    let get_decision = |command| {
        sandbox.run_hook("PermissionRequest", build_shell_call(command))["hookSpecificOutput"]["decision"].clone()
    };
    assert_eq!(get_decision("ls"), json!({"behavior": "allow", "updatedPermissions": []}));
    assert_eq!(get_decision("touch a"), Value::Null);
    assert_eq!(sandbox.send_bash_call("mkdir a")["hookSpecificOutput"]["permissionDecision"], "ask");
    assert_eq!(get_decision("mkdir a"), Value::Null);
    sandbox.write_rules(
        "set",
        build_approving_delegate(json!({"behavior": "allow", "updatedInput": {"command": "touch b"}})),
    );
    assert_eq!(get_decision("ls")["behavior"], "deny");
}

#[test]
fn inside_a_job_only_denials_apply_and_delegates_nest_only_one_level() {
    let script = r#"echo $HOOKRULES_JOB >> ran; ! grep -q touch || exit 2; echo '{"decision": "approve"}' "#;
    let sandbox = Sandbox::with_rules(
        &(build_delegate("tool", "PreToolUse", script, "") + &build_delegate("stop", "Stop", script, "")),
    );
    let send_call = |job_variable, command| {
        sandbox.run_hook_with_env(
            &[("HOOKRULES_JOB", job_variable)],
            sandbox.build_payload("PreToolUse", build_shell_call(command)),
        )
    };
    assert_eq!(send_call("", "ls")["hookSpecificOutput"]["permissionDecision"], "allow");
    assert_eq!(send_call("delegate", "ls"), Value::Null);
    assert!(get_denial_reason(&send_call("3fa9", "touch a")).is_some());
    assert_eq!(send_call("nested-delegate", "touch a"), Value::Null);
    sandbox.run_hook_with_env(&[("HOOKRULES_JOB", "3fa9")], sandbox.build_payload("Stop", json!({})));
    assert_eq!(sandbox.read_file("project/ran"), "delegate\nnested-delegate\nnested-delegate\n");
}

#[test]
fn a_hanging_delegate_is_terminated_and_another_delegates_denial_is_delivered() {
    let hanging_delegate =
        build_delegate("hangs", "PreToolUse", "echo $$ > pid; trap '' TERM; while :; do sleep 1; done", "");
    // At most 32 delegates run concurrently, so with 32 more delegates the denying delegate runs in a second batch.
    let other_delegates: String =
        (0..32).map(|index| build_delegate(&format!("r{index}"), "PreToolUse", &format!(": {index}"), "")).collect();
    let sandbox = Sandbox::with_rules(
        &(hanging_delegate
            + &other_delegates
            + &build_delegate("no", "PreToolUse", "sleep 100 & echo why >&2; exit 2", "")),
    );
    let reply = run_with_stdin(
        &mut sandbox.build_command(&["hook", "--host", "claude", "--timeout", "3s"]),
        sandbox.build_payload("PreToolUse", build_shell_call("ls")),
    )
    .parse_reply();
    assert_eq!(get_denial_reason(&reply), Some("why"));
    assert_contains(get_system_message(&reply), "set/hangs: timed out");
    wait_until("the hanging delegate to exit", || !is_alive(&sandbox.read_file("project/pid")));
}

#[test]
fn throttles_apply_to_a_delegate_and_a_denied_stop_starts_no_job() {
    let denying_delegate = build_delegate("again", "Stop", "echo go on >&2; exit 2", "once = true");
    let sandbox =
        Sandbox::with_rules(&(denying_delegate + &build_script_rule("Stop", "spawn", "echo $SESSION >> ran", "")));
    assert_eq!(sandbox.send_event("Stop", "s")["reason"], "go on");
    assert_eq!(sandbox.wait_for_records(1, "held"), "the Stop is denied, so the turn continues");
    assert_eq!(sandbox.send_event("Stop", "s"), Value::Null);
    sandbox.wait_for_file("ran", "s\n");
}

fn build_printing_delegate(name: &str, on: &str, output: &Value) -> String {
    build_delegate(name, on, &format!("echo '{output}' "), "")
}

fn get_last_dropped_reason(sandbox: &Sandbox) -> String {
    sandbox.read_journal("dropped").last().unwrap()["why"].as_str().unwrap().into()
}

#[test]
fn invalid_fields_are_journalled_and_do_not_change_another_rules_reply() {
    let wrap_fields = |mut fields: Value| {
        fields["hookEventName"] = "PreToolUse".into();
        json!({"hookSpecificOutput": fields})
    };
    let cases = [
        ("async", json!({"async": true})),
        ("terminalSequence", json!({"terminalSequence": null})),
        ("terminalSequence", json!({"terminalSequence": "a".repeat(70_000)})),
        ("systemMessage", json!({"systemMessage": 1})),
        ("suppressOutput", json!({"suppressOutput": "yes"})),
        ("stopReason", json!({"stopReason": []})),
        ("hookSpecificOutput.permissionDecision", json!({"hookSpecificOutput.permissionDecision": "defer"})),
        ("permissionDecision", wrap_fields(json!({"permissionDecision": "defer"}))),
        ("additionalContext", wrap_fields(json!({"additionalContext": {}}))),
        ("sessionTitle", wrap_fields(json!({"sessionTitle": "valid on another event"}))),
        ("behavior", wrap_fields(json!({"decision": {"behavior": "allow"}}))),
    ];
    for action in ["deny", "ask"] {
        let sandbox = Sandbox::with_rules(&build_rule("guard", "PreToolUse", action, "message = 'no'"));
        let expected = sandbox.send_bash_call("ls");
        assert_eq!(expected["hookSpecificOutput"]["permissionDecision"], action);
        for (index, (field, output)) in cases.iter().enumerate() {
            sandbox.write_rules("delegates", build_printing_delegate("script", "PreToolUse", output));
            assert_eq!(sandbox.send_bash_call("ls"), expected, "{field}");
            assert_contains(&sandbox.wait_for_records(index + 1, "dropped"), &format!("`{field}` is dropped"));
        }
    }
}

#[test]
fn valid_fields_are_forwarded_only_on_their_events() {
    let fields =
        json!({"sessionTitle": "title", "watchPaths": ["/a"], "reloadSkills": 1, "permissionDecision": "allow"});
    let rules =
        ["SessionStart", "PreCompact"].map(|event| build_specific_output_delegate(event, event, fields.clone()));
    let sandbox = Sandbox::with_rules(&rules.concat());
    assert_eq!(
        sandbox.send_event("SessionStart", "s"),
        json!({"hookSpecificOutput": {"hookEventName": "SessionStart", "sessionTitle": "title", "watchPaths": ["/a"]}})
    );
    assert_eq!(sandbox.send_event("PreCompact", "s"), Value::Null);
    assert_eq!(sandbox.read_journal("dropped").len(), 6);
}

#[test]
fn continue_false_is_dropped_only_where_it_would_cancel_another_rules_denial() {
    let halt_output = json!({"continue": false, "stopReason": "halt"});
    let sandbox =
        Sandbox::with_rules(&["Stop", "PreToolUse"].map(|on| build_printing_delegate(on, on, &halt_output)).concat());
    assert_eq!(sandbox.send_event("Stop", "s"), halt_output);
    sandbox
        .write_rules("guards", ["Stop", "PreToolUse"].map(|on| build_rule(on, on, "deny", "message = 'no'")).concat());
    let reply = sandbox.send_event("Stop", "s");
    assert_eq!((&reply["decision"], reply.get("continue")), (&json!("block"), None));
    let reply = sandbox.send_bash_call("ls");
    assert_eq!((get_denial_reason(&reply), &reply["continue"]), (Some("no"), &json!(false)));
}

#[test]
fn the_fields_of_an_approval_are_not_merged_into_a_denial() {
    let update = json!({"type": "setMode", "mode": "acceptEdits", "destination": "session"});
    let build_approval = |updates: Value| {
        build_specific_output_delegate(
            "yes",
            "PermissionRequest",
            json!({"decision": {"behavior": "allow", "updatedPermissions": updates}}),
        )
    };
    let sandbox = Sandbox::with_rules(&build_approval(json!([update])));
    sandbox
        .write_rules("guards", build_rule("no", "PermissionRequest", "deny", "when.shell = 'touch'\nmessage = 'no'"));
    let get_decision = |command| {
        sandbox.run_hook("PermissionRequest", build_shell_call(command))["hookSpecificOutput"]["decision"].clone()
    };
    assert_eq!(get_decision("ls"), json!({"behavior": "allow", "updatedPermissions": [update]}));
    assert_eq!(get_decision("touch a"), json!({"behavior": "deny", "message": "no"}));
    sandbox.write_rules("set", build_approval(json!([{"type": "setMode"}])));
    assert_eq!(get_decision("ls"), json!({"behavior": "allow"}));
    assert_contains(&get_last_dropped_reason(&sandbox), "`updatedPermissions`");
}

#[test]
fn a_rewrite_that_the_host_would_not_apply_does_not_bypass_a_guard() {
    let sandbox = Sandbox::new();
    let guards = ["PreToolUse", "PermissionRequest"]
        .map(|on| build_rule(on, on, "deny", "when.shell = 'touch'\nmessage = 'no'"));
    sandbox.write_rules("guards", guards.concat());
    let rewrite = json!({"updatedInput": {"command": "ls"}});
    sandbox.write_rules("set", build_specific_output_delegate("unapproved", "PermissionRequest", rewrite));
    let reply = sandbox.run_hook("PermissionRequest", build_shell_call("touch a"));
    assert_eq!(reply["hookSpecificOutput"]["decision"], json!({"behavior": "deny", "message": "no"}));

    let deferred_rewrite = json!({"permissionDecision": "defer", "updatedInput": {"command": "ls"}});
    sandbox.write_rules("set", build_specific_output_delegate("deferred", "PreToolUse", deferred_rewrite));
    assert_eq!(get_denial_reason(&sandbox.send_bash_call("touch a")), Some("no"));
    let deferral = build_specific_output_delegate("deferral", "PreToolUse", json!({"permissionDecision": "defer"}));
    sandbox.write_rules("set", deferral + &build_rewriting_delegate("rewrite", "ls"));
    assert_contains(get_denial_reason(&sandbox.send_bash_call("touch a")).unwrap(), "set/deferral defers a call");

    sandbox.write_rules(
        "set",
        build_specific_output_delegate("partial", "PreToolUse", json!({"updatedInput": {"description": "a"}})),
    );
    let call = json!({"tool_name": "run_shell_command", "tool_input": {"command": "touch a"}});
    let reply = run_with_stdin(
        &mut sandbox.build_command(&["hook", "--host", "gemini"]),
        sandbox.build_payload("BeforeTool", call),
    )
    .parse_reply();
    assert_eq!(reply["reason"], "no");
}

#[test]
fn an_ineffective_output_replacement_does_not_override_a_masked_output() {
    let build_replacement =
        |name, output| build_specific_output_delegate(name, "PostToolUse", json!({"updatedToolOutput": output}));
    for output in [Value::Null, json!("text"), json!({"stdout": "secret"})] {
        let rules = build_replacement("first", output) + &build_replacement("mask", json!({"stdout": "masked"}));
        let reply = Sandbox::with_rules(&rules).run_hook("PostToolUse", json!({"tool_response": {"stdout": "secret"}}));
        assert_eq!(reply["hookSpecificOutput"]["updatedToolOutput"], json!({"stdout": "masked"}));
    }
}
