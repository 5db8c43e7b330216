//! Promise 1 of docs/promises.md: the hook never disrupts the session.

use std::io::Write;
use std::os::unix::process::CommandExt;
use std::process::Stdio;

use nix::sys::signal::Signal;

use crate::sandbox::*;

fn build_deny_all_rule() -> String {
    build_rule("no", "PreToolUse", "deny", "message = 'no'")
}

#[test]
fn an_invalid_payload_is_logged_with_its_cause() {
    let sandbox = Sandbox::with_rules(&build_deny_all_rule());
    let cases = [
        ("", "is empty"),
        ("hello", "not a JSON object"),
        ("[1]", "not a JSON object"),
        ("{\"a\": ", "truncated"),
        ("{not json}", "not valid JSON"),
        ("{\"a\": tru}", "not valid JSON"),
        ("{a: 1}", "not valid JSON"),
        ("{\"a\", 1}", "not valid JSON"),
        ("{}", "no `hook_event_name`"),
    ];
    for (index, (payload, cause)) in cases.iter().enumerate() {
        assert_eq!(sandbox.run_hook_with_env(&[], payload), Value::Null);
        assert_contains(&sandbox.wait_for_records(index + 1, "error"), cause);
    }
}

#[test]
fn the_hook_exits_while_stdin_is_open() {
    let sandbox = Sandbox::with_rules(&build_deny_all_rule());
    let run_with_open_stdin = |text: &str| {
        let mut hook = sandbox.build_command(&["hook"]).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let mut stdin = hook.stdin.take().unwrap();
        stdin.write_all(text.as_bytes()).unwrap();
        wait_for_value("the hook to exit", || hook.try_wait().unwrap());
        wait_for_output(hook).parse_reply()
    };
    assert_eq!(get_denial_reason(&run_with_open_stdin(&sandbox.build_payload("PreToolUse", json!({})))), Some("no"));
    assert_eq!(run_with_open_stdin("{\"a\":"), Value::Null);
    assert_contains(&sandbox.wait_for_records(1, "error"), "stdin stayed open");
}

#[test]
fn a_slow_payload_is_evaluated_and_does_not_consume_the_remaining_timeouts() {
    let sandbox = Sandbox::with_rules(&build_deny_all_rule());
    sandbox.write_rules("jobs", build_script_rule("PreToolUse", "spawn", "echo $SESSION >> ran", ""));
    let payload = sandbox.build_payload("PreToolUse", json!({"tool_input": {"content": "a".repeat(300_000)}}));
    let mut hook = sandbox.build_command(&["hook"]).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let mut stdin = hook.stdin.take().unwrap();
    // The first part exceeds the pipe's capacity, so the hook has started to read when the sleep begins.
    let (first_part, second_part) = payload.as_bytes().split_at(200_000);
    stdin.write_all(first_part).unwrap();
    std::thread::sleep(std::time::Duration::from_millis(1500));
    stdin.write_all(second_part).unwrap();
    assert_eq!(get_denial_reason(&wait_for_output(hook).parse_reply()), Some("no"));
    sandbox.wait_for_file("ran", "s1\n");
    assert_eq!(sandbox.read_journal("error"), [] as [Value; 0]);
}

#[test]
fn an_invalid_hook_flag_exits_0_and_notifies_the_user() {
    let sandbox = Sandbox::new();
    let cases = [
        (&["hook", "--bogus"][..], "--bogus"),
        (&["--x", "hook"], "--x"),
        (&["hook", "--host", "vim"], "vim"),
        (&["hook", "--rules", "rules"], "absolute"),
    ];
    for (arguments, cause) in cases {
        assert_eq!(
            run_with_stdin(&mut sandbox.build_command(arguments), sandbox.build_payload("Stop", json!({})))
                .parse_reply(),
            Value::Null
        );
        assert_contains(get_system_message(&sandbox.send_event("Stop", "a")), cause);
    }
    assert_eq!(sandbox.run_hookrules(&["log", "--bogus", "hook"]).status, 2);
}

#[test]
fn child_processes_do_not_inherit_the_hosts_pipes() {
    let sandbox = Sandbox::with_rules(&build_script_rule("Stop", "spawn", BLOCKING_SCRIPT, ""));
    sandbox.write_rules(
        "run",
        build_script_rule("Stop", "run", "(until [ -e go -o ! -e project ]; do sleep 0.05; done) &", ""),
    );
    // `reader` finishes only when every copy of the pipes is closed. Neither script exits before the file `go` exists,
    // unless the directory `project` is deleted, which happens when a failed test removes its sandbox.
    let mut hook = sandbox.build_shell_command("exec \"$0\" hook 7>&1 200>&2");
    let payload = sandbox.build_payload("Stop", json!({}));
    let reader = std::thread::spawn(move || run_with_stdin(&mut hook, payload).parse_reply());
    wait_until("the pipes to close", || reader.is_finished());
    sandbox.write_file("go", "");
    sandbox.wait_for_records(1, "succeeded");
}

#[test]
fn a_job_survives_sigkill_to_the_hooks_process_group() {
    let sandbox = Sandbox::with_rules(&build_script_rule("Stop", "arm", "echo > ran", "debounce = '300ms'"));
    let hook = spawn_with_stdin(
        sandbox.build_shell_command("\"$0\" hook; kill -KILL 0").process_group(0),
        sandbox.build_payload("Stop", json!({})),
    );
    // The status is -1 if a signal terminated the process.
    assert_eq!(wait_for_output(hook).status, -1);
    sandbox.wait_for_file("ran", "\n");
}

#[test]
fn the_worker_detaches_from_the_hooks_session_and_working_directory() {
    let sandbox = Sandbox::with_rules(&build_script_rule("Stop", "arm", "true", "debounce = '1h'"));
    sandbox.send_event("Stop", "a");
    sandbox.wait_for_records(1, "armed");
    let worker = nix::unistd::Pid::from_raw(sandbox.wait_for_worker_pid());
    assert_eq!(nix::unistd::getsid(Some(worker)), Ok(worker));
    if cfg!(target_os = "linux") {
        assert_eq!(std::fs::read_link(format!("/proc/{worker}/cwd")).unwrap().to_str(), Some("/"));
    }
}

#[test]
fn signals_that_the_host_ignores_are_not_ignored_in_jobs() {
    let sandbox = Sandbox::with_rules(&build_script_rule("Stop", "spawn", "kill -TERM $$; echo survived", ""));
    sandbox.write_rules("run", build_script_rule("Stop", "run", "exit 7", ""));
    let reply = run_with_stdin(
        &mut sandbox.build_shell_command("trap '' TERM CHLD; exec \"$0\" hook"),
        sandbox.build_payload("Stop", json!({})),
    )
    .parse_reply();
    assert_contains(get_system_message(&reply), "exited with 7");
    wait_until("the job to end", || sandbox.run_hookrules(&["log"]).assert_success().contains("killed by SIGTERM"));
}

#[test]
fn a_suspended_worker_does_not_block_the_hook() {
    let sandbox = Sandbox::with_rules(&build_script_rule("Stop", "spawn", "echo $SESSION >> ran", ""));
    sandbox.write_rules("keep", build_script_rule("SessionStart", "arm", "true", "debounce = '1h'"));
    sandbox.send_event("SessionStart", "a");
    sandbox.wait_for_records(1, "armed");
    let worker_pid = sandbox.wait_for_worker_pid();
    send_signal(worker_pid, Signal::SIGSTOP);
    sandbox.send_event("Stop", "a");
    // These variables exceed the socket's buffer, so the hook cannot finish sending them to the suspended worker.
    let large_value = "x".repeat(100_000);
    sandbox.run_hook_with_env(
        &[("A", &large_value), ("B", &large_value), ("C", &large_value), ("D", &large_value)],
        sandbox.build_payload("Stop", json!({"session_id": "b"})),
    );
    assert_contains(&sandbox.wait_for_records(1, "held"), "the worker did not respond");
    send_signal(worker_pid, Signal::SIGCONT);
    sandbox.send_event("PreToolUse", "c");
    sandbox.wait_for_file("ran", "a\nb\n");
}

#[test]
fn with_a_full_or_unusable_state_directory_guards_deny_and_dropped_jobs_are_reported() {
    for (script_prefix, cause) in
        [("ulimit -f 0;", "File too large"), ("export XDG_STATE_HOME=/dev/null;", "Not a directory")]
    {
        let sandbox = Sandbox::with_rules(
            &(build_deny_all_rule()
                + &build_script_rule("UserPromptSubmit", "spawn", "true", "")
                + &build_rule("s", "Stop", "deny", "")),
        );
        let run_hook = |event| {
            run_with_stdin(
                &mut sandbox.build_shell_command(&format!("{script_prefix} exec \"$0\" hook")),
                sandbox.build_payload(event, json!({})),
            )
            .parse_reply()
        };
        assert_eq!(get_denial_reason(&run_hook("PreToolUse")), Some("no"));
        assert_contains(
            get_system_message(&run_hook("UserPromptSubmit")),
            "set/job dropped: cannot write to the state directory",
        );
        assert_eq!(run_hook("Stop")["decision"], Value::Null, "a denial that cannot be counted could loop");
        for command in ["log", "status"] {
            assert_contains(
                &run_with_stdin(
                    &mut sandbox.build_shell_command(&format!("{script_prefix} exec \"$0\" {command}")),
                    "",
                )
                .assert_success(),
                cause,
            );
        }
    }
}

#[test]
fn guards_from_the_rules_flag_deny_when_home_is_unset() {
    let sandbox = Sandbox::new();
    let rule_file = sandbox.write_file("guards.toml", build_deny_all_rule());
    let mut hook = sandbox.build_command(&["hook", "--rules", rule_file.to_str().unwrap()]);
    assert_eq!(
        get_denial_reason(
            &run_with_stdin(hook.env_remove("HOME"), sandbox.build_payload("PreToolUse", json!({}))).parse_reply()
        ),
        Some("no")
    );
}

#[test]
fn a_job_runs_when_the_home_path_exceeds_the_socket_address_limit() {
    let sandbox = Sandbox::with_home(&format!("{0}/{0}", "long".repeat(50)));
    sandbox.write_rules("set", build_script_rule("Stop", "spawn", "echo $V > ran", ""));
    sandbox.run_hook_with_env(&[("V", "own")], sandbox.build_payload("Stop", json!({})));
    sandbox.wait_for_file("ran", "own\n");
}

#[test]
#[cfg_attr(target_os = "macos", ignore = "macOS does not enforce `ulimit -v`")]
fn input_past_a_limit_is_rejected_within_200_mb_of_memory() {
    assert_oversized_input_is_rejected("ulimit -v 200000 || exit 99;");
}

#[test]
#[cfg(target_os = "macos")]
fn input_past_a_limit_is_rejected() {
    assert_oversized_input_is_rejected("");
}

/// `script_prefix` is shell code that runs before each command that reads a large input.
fn assert_oversized_input_is_rejected(script_prefix: &str) {
    let sandbox = Sandbox::with_rules(&build_deny_all_rule());
    let run_script =
        |script: &str| run_with_stdin(&mut sandbox.build_shell_command(&format!("{script_prefix} {script}")), "");
    run_script("{ printf '{\"a\":\"'; yes x; } 2>/dev/null | \"$0\" hook").parse_reply();
    assert_contains(&sandbox.wait_for_records(1, "error"), "larger than the limit of 64 MiB");
    let nested_payload =
        format!("{{\"hook_event_name\":\"PreToolUse\",\"tool_input\":{}{}}}", "[".repeat(500_000), "]".repeat(500_000));
    assert_eq!(get_denial_reason(&sandbox.run_hook_with_env(&[], nested_payload)), Some("no"));

    std::fs::File::create(sandbox.write_rules("huge", "")).unwrap().set_len(1 << 32).unwrap();
    sandbox.write_rules("deep", format!("a = {}", "[".repeat(100_000)));
    let report = run_script("\"$0\" check --json").assert_failure();
    assert_contains(&report, "larger than the limit of 2 MiB");
    assert_contains(&report, "deep.toml");

    // The transcript has one line of 300 MB, followed by a prompt.
    std::fs::File::create(sandbox.home.join("t.jsonl")).unwrap().set_len(300 << 20).unwrap();
    sandbox.append_to_file("t.jsonl", &format!("\n{}", build_prompt_line("hi")));
    sandbox.write_rules("set", build_rule("r", "Stop", "skip", "when.prompts = 1"));
    sandbox.write_file("project/stop.json", sandbox.build_payload("Stop", json!({})));
    assert_contains(&run_script("\"$0\" explain stop.json").assert_success(), "FIRES skip");
}

#[test]
fn the_binary_runs_as_the_hook_when_it_has_no_arguments() {
    let sandbox = Sandbox::with_rules(&build_rule("no", "PreToolUse", "deny", "when.shell = 'touch x'"));
    for (command, is_denied) in [("touch x", true), ("ls", false)] {
        let payload =
            sandbox.build_payload("PreToolUse", json!({"tool_name": "Bash", "tool_input": {"command": command}}));
        assert_eq!(
            get_denial_reason(&run_with_stdin(&mut sandbox.build_command(&[]), payload).parse_reply()).is_some(),
            is_denied
        );
    }
}

#[test]
fn closed_standard_streams_do_not_affect_a_command_or_the_state() {
    for redirections in ["2>&-", ">&-", ">&- 2>&-"] {
        let sandbox =
            Sandbox::with_rules(&build_script_rule("Stop", "run", "sleep 0.1; echo said", "success = 'warn'"));
        run_with_stdin(
            &mut sandbox.build_shell_command(&format!("\"$0\" hook {redirections}")),
            sandbox.build_payload("Stop", json!({})),
        )
        .parse_reply();
        assert_eq!(sandbox.wait_for_records(1, "warned"), "exit 0", "{redirections}");
        assert!(sandbox.read_journal("error").is_empty(), "{redirections}");
    }
}

#[test]
#[cfg(debug_assertions)]
fn a_crash_is_hidden_from_the_host_and_reported_to_the_user() {
    let sandbox = Sandbox::new();
    assert_eq!(
        sandbox.run_hook_with_env(&[("HOOKRULES_TEST_CRASH", "1")], sandbox.build_payload("Stop", json!({}))),
        Value::Null
    );
    assert_contains(get_system_message(&sandbox.send_event("Stop", "a")), "the hook crashed");
}

#[test]
fn a_directory_variable_that_is_not_utf_8_is_reported_and_creates_no_other_directory() {
    use std::os::unix::ffi::OsStrExt;
    let sandbox = Sandbox::with_rules(&build_deny_all_rule());
    let invalid_path = sandbox.home.join(std::ffi::OsStr::from_bytes(b"caf\xe9"));
    let payload = sandbox.build_payload("PreToolUse", json!({}));
    for (variable, expected_denial) in [("HOME", None), ("XDG_CONFIG_HOME", None), ("XDG_STATE_HOME", Some("no"))] {
        let expected_message = format!("{variable} is not valid UTF-8");
        let reply =
            run_with_stdin(sandbox.build_command(&["hook"]).env(variable, &invalid_path), &payload).parse_reply();
        assert_eq!(get_denial_reason(&reply), expected_denial);
        assert_contains(get_system_message(&reply), &expected_message);
        assert_contains(
            &run_with_stdin(sandbox.build_command(&["status"]).env(variable, &invalid_path), "").assert_failure(),
            &expected_message,
        );
    }
    let mut hook = sandbox.build_command(&["hook"]);
    hook.env("HOME", &invalid_path).env("XDG_CACHE_HOME", &invalid_path);
    hook.env("XDG_CONFIG_HOME", sandbox.home.join(".config")).env("XDG_STATE_HOME", sandbox.home.join(".local/state"));
    let reply = run_with_stdin(&mut hook, &payload).parse_reply();
    assert_eq!(get_denial_reason(&reply), Some("no"));
    assert!(!get_system_message(&reply).contains("UTF-8"), "{reply}");
    assert!(!sandbox.home.join("caf\u{fffd}").exists());
}
