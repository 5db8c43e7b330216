//! Tests of the size, count and retention limits in docs/promises.md that no other module of tests/cli covers.
//!
//! A delegate is an existing hook command that a `delegate` rule runs. The trace is the file of events that `hookrules
//! record` writes. Test scripts run in the home directory.

use std::fs;

use crate::sandbox::*;

#[test]
fn a_long_message_is_truncated_to_the_host_limit_and_to_the_journal_limit() {
    let sandbox = Sandbox::with_rules(&build_rule("r", "PreToolUse", "deny", "message = '{{tool_input.command}}'"));
    let reply = sandbox.send_bash_call(&"é".repeat(20_000));
    // The limits are 9900 bytes for a message to the host and 2000 bytes for a journal reason. `é` has 2 bytes.
    assert_eq!(get_denial_reason(&reply).unwrap(), "é".repeat(9900 / 2) + "…");
    assert_eq!(sandbox.wait_for_records(1, "denied"), "é".repeat(2000 / 2) + "…");
}

#[test]
fn at_most_32_delegates_run_concurrently() {
    // Each delegate blocks until the file `go` exists. A delegate that starts after that appends its number to `late`.
    // `! -e project` ends the loop when the sandbox is deleted, so that a failed test leaves no process.
    let script = "test -e go && echo $0 >> late; echo >> started; until [ -e go -o ! -e project ]; do sleep 0.2; done";
    let build_delegate = |number| {
        build_rule(
            &format!("r{number}"),
            "Stop",
            "delegate",
            &format!("dir = '~'\ncommand = ['sh', '-c', '{script}', '{number}']"),
        )
    };
    let sandbox = Sandbox::with_rules(&(1..=33).map(build_delegate).collect::<String>());
    let hook = spawn_with_stdin(&mut sandbox.build_command(&["hook"]), sandbox.build_payload("Stop", json!({})));
    sandbox.wait_for_file("started", &"\n".repeat(32));
    sandbox.write_file("go", "");
    wait_for_output(hook).parse_reply();
    assert_eq!((sandbox.read_file("late"), sandbox.read_journal("ran").len()), ("33\n".into(), 33));
}

#[test]
fn a_delegate_that_exceeds_the_output_limit_is_terminated() {
    let sandbox = Sandbox::with_rules(&build_rule("r", "Stop", "delegate", "command = 'yes'"));
    sandbox.send_event("Stop", "s");
    assert_contains(&sandbox.wait_for_records(1, "failed"), "64 MiB");
}

/// Runs `hookrules check` on a rule whose `when.branch` condition is `glob`.
fn check_branch_glob(glob: &str) -> CommandOutput {
    Sandbox::with_rules(&build_rule("r", "PreToolUse", "deny", &format!("when.branch = '{glob}'")))
        .run_hookrules(&["check"])
}

#[test]
fn a_glob_longer_than_1024_bytes_is_rejected() {
    check_branch_glob(&"a".repeat(1024)).assert_success();
    check_branch_glob(&"a".repeat(1025)).assert_failure();
}

#[test]
fn a_glob_with_more_than_32_brace_groups_is_rejected() {
    check_branch_glob(&"{a}".repeat(32)).assert_success();
    check_branch_glob(&"{a}".repeat(33)).assert_failure();
}

#[test]
fn the_trace_is_rotated_and_deleted_7_days_after_recording_ends() {
    let sandbox = Sandbox::with_rules(&build_rule("r", "Stop", "log", ""));
    sandbox.run_hookrules(&["record"]).assert_success();
    for _ in 0..2 {
        sandbox.extend_state_file("trace.jsonl", 64 << 20);
        sandbox.send_event("Stop", "s");
        assert!(!sandbox.get_state_path("trace.jsonl").exists());
    }
    // `recording.json` holds the end time of the recording, in Unix milliseconds. `trace.1.jsonl` is the rotated trace.
    for (day_count, is_retained) in [(6, true), (8, false)] {
        let ended_at = jiff::Timestamp::now().as_millisecond() - day_count * 86_400_000;
        fs::write(sandbox.get_state_path("recording.json"), ended_at.to_string()).unwrap();
        sandbox.send_event("Stop", "s");
        assert_eq!(sandbox.get_state_path("trace.1.jsonl").exists(), is_retained);
    }
}

#[test]
fn at_most_1000_output_files_are_retained() {
    let sandbox = Sandbox::with_rules(&build_rule("r", "Stop", "log", "once = true"));
    for file_index in 0..1010 {
        sandbox.write_file(&format!(".local/state/hookrules/output/{file_index}.log"), "");
    }
    sandbox.send_event("Stop", "a");
    wait_until("garbage collection", || list_files(sandbox.get_state_path("output")).len() == 1000);
}

#[test]
fn a_failed_jobs_payload_is_deleted_at_the_first_session_start_after_7_days() {
    let sandbox = Sandbox::with_rules(&build_script_rule("Stop", "spawn", "false", ""));
    sandbox.send_event("Stop", "a");
    sandbox.wait_for_records(1, "failed");
    sandbox.wait_for_idle();
    // The stored key `since` holds the time at which the job failed, in Unix milliseconds.
    let failure_time_regex = regex::Regex::new(r#""since":\d+"#).unwrap();
    let start_session_after_days = |day_count: i64| {
        let schedule = fs::read_to_string(sandbox.get_state_path("schedule.jsonl")).unwrap();
        let failed_at = jiff::Timestamp::now().as_millisecond() - day_count * 86_400_000;
        fs::write(
            sandbox.get_state_path("schedule.jsonl"),
            &*failure_time_regex.replace_all(&schedule, format!("\"since\":{failed_at}")),
        )
        .unwrap();
        sandbox.send_event("SessionStart", "b");
    };
    start_session_after_days(6);
    assert_eq!(sandbox.run_hookrules_json(&["status"])["failed"].as_array().unwrap().len(), 1);
    start_session_after_days(8);
    wait_until("the payload to be deleted", || list_files(sandbox.get_state_path("jobs")).is_empty());
}

#[test]
fn the_maximum_circuit_breaker_backoff_rises_from_1_hour_to_6_hours_at_the_30th_failure() {
    // The steps form a `[[test]]` on the simulated clock. They queue 40 jobs that all fail. The circuit breaker opens
    // at the 5th consecutive failure, and then starts one job after each backoff: 6 doubling backoffs and 19 of 1 hour
    // follow failures 5 to 29. No job may start 1 second before a backoff ends.
    let mut steps: Vec<String> =
        (0..40).map(|session| format!("{{ event = 'Stop', session = '{session}', job_exit = 1 }}")).collect();
    let mut elapsed_minutes = 0;
    for backoff_minutes in [&[1, 2, 4, 8, 16, 32][..], &[60; 19], &[120, 240, 360, 360]].concat() {
        elapsed_minutes += backoff_minutes;
        steps.push(format!(
            "{{ at = '{}s', started = [] }}, {{ at = '{elapsed_minutes}m', started = 'r' }}",
            elapsed_minutes * 60 - 1
        ));
    }
    let test = format!("[[test]]\nname = 't'\nsteps = [{}]", steps.join(", "));
    Sandbox::with_rules(&(build_rule("r", "Stop", "spawn", "command = 'true'\nexpires = '3d'") + &test))
        .run_hookrules(&["test"])
        .assert_success();
}
