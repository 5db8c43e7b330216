//! Tests of jobs, the background commands of `spawn` rules: their input, locks, failures and limits. `BLOCKING_SCRIPT`
//! runs until the test writes the file `go`.

use crate::sandbox::*;

#[test]
fn the_hook_returns_while_the_job_runs_with_the_payload_on_stdin() {
    let sandbox =
        Sandbox::with_rules(&build_script_rule("Stop", "spawn", &format!("cat > got; {BLOCKING_SCRIPT}"), ""));
    assert_eq!(sandbox.send_event("Stop", "s1"), Value::Null);
    sandbox.wait_for_file("got", &(sandbox.build_payload("Stop", json!({})) + "\n"));
    assert_eq!(sandbox.run_hookrules_json(&["status"])["running"][0]["rule"], "job");
    sandbox.write_file("go", "");
    sandbox.wait_for_records(1, "succeeded");
}

#[test]
fn the_busy_key_selects_queue_drop_or_restart_when_the_lock_is_held() {
    for (busy_policy, expected_runs, outcome) in
        [("queue", "a\nb\n", "succeeded"), ("drop", "a\n", "dropped"), ("restart", "a\nb\n", "cancelled")]
    {
        let sandbox = Sandbox::with_rules(&build_script_rule(
            "Stop",
            "spawn",
            BLOCKING_SCRIPT,
            &format!("busy = '{busy_policy}'"),
        ));
        sandbox.send_event("Stop", "a");
        sandbox.wait_for_file("ran", "a\n");
        sandbox.send_event("Stop", "b");
        if busy_policy == "queue" {
            assert_contains(&sandbox.wait_for_records(2, "queued"), "holds the lock");
            assert_eq!(sandbox.read_journal("started").len(), 1);
        } else {
            assert_contains(
                &sandbox.wait_for_records(1, outcome),
                if busy_policy == "drop" { "busy" } else { "restarted by" },
            );
        }
        sandbox.write_file("go", "");
        sandbox.wait_for_records(if busy_policy == "queue" { 2 } else { 1 }, "succeeded");
        assert_eq!(sandbox.read_file("ran"), expected_runs);
    }
}

#[test]
fn at_most_16_jobs_run_concurrently() {
    let sandbox = Sandbox::with_rules(&build_script_rule(
        "Stop",
        "spawn",
        &BLOCKING_SCRIPT.replace("0.02", "0.2"),
        "lock = '{{session_id}}'",
    ));
    (0..18).for_each(|session| _ = sandbox.send_event("Stop", &session.to_string()));
    wait_until("two waiting jobs", || {
        sandbox.run_hookrules_json(&["status"])["waiting"].as_array().unwrap().len() == 2
    });
    sandbox.wait_for_records(18, "queued");
    sandbox.wait_for_records(16, "started");
    sandbox.write_file("go", "");
    sandbox.wait_for_records(18, "succeeded");
}

#[test]
fn a_failure_is_reported_once_to_a_session_that_can_display_it() {
    let sandbox = Sandbox::with_rules(&build_script_rule("SessionEnd", "spawn", "echo Not logged in; exit 3", ""));
    sandbox.send_event("SessionEnd", "a");
    assert_contains(&sandbox.wait_for_records(1, "failed"), "exit 3 (the host that a job runs needs its own login");
    let prompt_payload = sandbox.build_payload("UserPromptSubmit", json!({}));
    assert_eq!(sandbox.send_event("Notification", "b"), Value::Null);
    assert_eq!(sandbox.run_hook_with_env(&[("CLAUDE_CODE_ENTRYPOINT", "sdk-cli")], &prompt_payload), Value::Null);
    assert_eq!(sandbox.run_hook_with_env(&[("HOOKRULES_JOB", "1")], &prompt_payload), Value::Null);
    let notice = wait_for_value("the notice", || {
        Some(sandbox.run_hook_with_env(&[], &prompt_payload)).filter(|reply| !reply.is_null())
    });
    assert_contains(get_system_message(&notice), "set/job failed: exit 3");
    assert_eq!(sandbox.run_hook_with_env(&[], &prompt_payload), Value::Null);
    let job_id = get_system_message(&notice).split("--job ").nth(1).unwrap().trim_end_matches('`');
    assert_contains(&sandbox.run_hookrules(&["log", "--job", job_id]).assert_success(), "Output:\nNot logged in");
}

#[test]
fn ok_exit_lists_the_successful_exit_statuses() {
    let sandbox = Sandbox::with_rules(&build_script_rule("Stop", "spawn", "exit $SESSION", "ok_exit = [3, 4]"));
    sandbox.run_fire_subcommand("Stop", json!({"session_id": "4"})).assert_success();
    assert_contains(&sandbox.run_fire_subcommand("Stop", json!({"session_id": "0"})).assert_failure(), "exit 0");
}

#[test]
fn a_missing_program_fails_the_job_with_its_name() {
    let sandbox = Sandbox::with_rules(&build_rule("job", "Stop", "spawn", "command = 'no-such-program'"));
    sandbox.send_event("Stop", "a");
    assert_eq!(sandbox.wait_for_records(1, "failed"), "cannot start `no-such-program`: the program is not found");
}

#[test]
fn a_timeout_kills_a_process_group_that_ignores_sigterm() {
    let script = "trap '' TERM; sleep 600 & echo $! > pid; wait";
    let sandbox = Sandbox::with_rules(&build_script_rule("Stop", "spawn", script, "timeout = '1s'"));
    sandbox.send_event("Stop", "a");
    assert_eq!(sandbox.wait_for_records(1, "failed"), "timed out after 1s");
    assert!(!sandbox.read_file("pid").is_empty() && !is_alive(&sandbox.read_file("pid")));
}

#[test]
fn a_jobs_background_process_does_not_retain_the_lock_and_is_killed_at_the_timeout() {
    let sandbox =
        Sandbox::with_rules(&build_script_rule("Stop", "spawn", "sleep 600 & echo $! > $SESSION", "timeout = '2s'"));
    sandbox.send_event("Stop", "a");
    sandbox.send_event("Stop", "b");
    sandbox.wait_for_records(2, "succeeded");
    sandbox.wait_for_idle();
    assert!(!is_alive(&sandbox.read_file("a")) && !is_alive(&sandbox.read_file("b")));
}

#[test]
fn unbounded_job_output_is_truncated() {
    let sandbox = Sandbox::with_rules(&build_script_rule(
        "Stop",
        "spawn",
        "echo first; yes | head -c 9000000; touch much; yes",
        "timeout = '2s'",
    ));
    sandbox.send_event("Stop", "a");
    assert_contains(&sandbox.wait_for_records(1, "failed"), "timed out");
    let output_path =
        list_files(sandbox.get_state_path("output")).into_iter().find(|path| path.extension().unwrap() == "log");
    let output = std::fs::read_to_string(output_path.unwrap()).unwrap();
    // The first and the last 256 KiB are retained, which is 524,288 bytes plus the omission marker.
    assert!(output.starts_with("first\ny\n") && output.contains("bytes omitted") && output.len() < 530_000);
}

#[test]
fn concurrent_duplicate_deliveries_spawn_one_job() {
    let sandbox = Sandbox::with_rules(&build_script_rule("Stop", "spawn", "echo >> ran", ""));
    let mut hooks = [(); 2].map(|()| sandbox.build_command(&["hook"]));
    for hook in hooks.each_mut().map(|hook| spawn_with_stdin(hook, sandbox.build_payload("Stop", json!({})))) {
        wait_for_output(hook).parse_reply();
    }
    assert_contains(&sandbox.wait_for_records(1, "dropped"), "duplicate");
    sandbox.wait_for_records(1, "succeeded");
    assert_eq!(sandbox.read_file("ran"), "\n");
}

#[test]
fn a_job_that_calls_the_hook_starts_and_cancels_nothing() {
    let timer_rule = build_script_rule("Stop", "arm", "true", "debounce = '1h'\ncancel_on = 'SessionEnd'");
    let sandbox = Sandbox::with_rules(&build_script_rule("Notification", "spawn", "cat nested | \"$BINARY\" hook", ""));
    sandbox.write_rules("timer", timer_rule);
    sandbox.write_rules(
        "again",
        build_script_rule("SessionEnd", "spawn", "true", "continue = true")
            + &build_rule("run", "SessionEnd", "run", "command = 'true'"),
    );
    sandbox.write_file("nested", sandbox.build_payload("SessionEnd", json!({})));
    sandbox.send_event("Stop", "s1");
    sandbox.run_hook_with_env(&[("BINARY", BINARY)], sandbox.build_payload("Notification", json!({})));
    sandbox.wait_for_records(1, "succeeded");
    assert_contains(&sandbox.wait_for_records(2, "held"), "inside a job");
    assert_eq!(
        (
            sandbox.read_journal("started").len(),
            sandbox.run_hookrules_json(&["status"])["timers"].as_array().unwrap().len()
        ),
        (1, 1)
    );
}

#[test]
fn a_rate_limited_job_is_reported_and_can_be_retried() {
    let sandbox =
        Sandbox::with_rules(&build_script_rule("SessionEnd", "spawn", "echo $SESSION >> ran", "limit = '1/1h'"));
    for session in ["a", "b", "c"] {
        sandbox.send_event("SessionEnd", session);
    }
    sandbox.wait_for_records(2, "limited");
    // The rate limit persists after the worker exits.
    sandbox.wait_for_idle();
    assert_contains(
        get_system_message(&sandbox.send_event("SessionStart", "d")),
        "(2 times). To run it: `hookrules retry",
    );
    sandbox.send_event("SessionEnd", "d");
    sandbox.wait_for_records(3, "limited");
    sandbox.run_hookrules(&["retry", "--all", "--now"]).assert_success();
    sandbox.wait_for_file("ran", "a\nb\nc\nd\n");
}

#[test]
fn a_job_that_waits_too_long_expires() {
    let sandbox = Sandbox::with_rules(&build_script_rule("SessionEnd", "spawn", BLOCKING_SCRIPT, "expires = '2s'"));
    for session in ["a", "b"] {
        sandbox.send_event("SessionEnd", session);
    }
    assert_eq!(sandbox.wait_for_records(1, "expired"), "the job could not start within 2s of its event");
    assert_eq!(sandbox.read_journal("expired")[0]["session"], "b");
}

#[test]
fn five_consecutive_failures_open_the_circuit_breaker() {
    let sandbox = Sandbox::with_rules(&build_script_rule("SessionEnd", "spawn", "test -e fixed", ""));
    (0..7).for_each(|session| _ = sandbox.send_event("SessionEnd", &session.to_string()));
    assert_contains(&sandbox.wait_for_records(1, "held"), "after 5 consecutive failures");
    sandbox.wait_for_records(7, "queued");
    // The JSON key `brakes` lists the circuit breakers.
    let status = wait_for_value("the circuit breaker to open", || {
        Some(sandbox.run_hookrules_json(&["status"])).filter(|status| status["brakes"][0]["failures"] == 5)
    });
    assert_contains(status["waiting"][1]["why"].as_str().unwrap(), "circuit breaker");
    sandbox.write_file("fixed", "");
    sandbox.run_hookrules(&["retry", "--all"]).assert_success();
    sandbox.wait_for_records(7, "succeeded");
}

#[test]
#[cfg_attr(target_os = "macos", ignore = "macOS has no real-time signals")]
fn a_job_that_a_real_time_signal_kills_fails_before_its_timeout() {
    let sandbox = Sandbox::with_rules(&build_script_rule("Stop", "spawn", "kill -40 $$", ""));
    sandbox.send_event("Stop", "a");
    wait_until("the job to fail", || sandbox.run_hookrules(&["log"]).assert_success().contains("killed by signal 40"));
}
