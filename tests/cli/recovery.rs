//! After a crash, a corrupt record or a replaced binary, each job is either recovered or reported.
//!
//! The worker is the background process that schedules jobs. Each job has a supervisor, which records its result, and a
//! watchdog, which terminates the job if the supervisor dies. Hooks send requests to the worker as files in the `inbox`
//! directory, and the worker stores its state in `schedule.jsonl`.

use std::fs;

use nix::sys::signal::Signal;

use crate::sandbox::*;

/// Returns a rule that arms a 1h timer on Stop. Its job appends the session ID and `$V` to the file `ran`.
fn build_timer_rule() -> String {
    build_script_rule(
        "Stop",
        "arm",
        "echo $SESSION $V >> ran",
        "debounce = '1h'\nflush_on = 'SessionEnd'\ncancel_on = 'UserPromptSubmit'",
    )
}

#[test]
fn a_timer_survives_a_worker_crash_and_uses_the_environment_of_the_resuming_hook() {
    let sandbox = Sandbox::with_rules(&build_timer_rule());
    for session in ["a", "b"] {
        sandbox.run_hook_with_env(&[("V", "first")], sandbox.build_payload("Stop", json!({"session_id": session})));
    }
    sandbox.kill_worker();
    assert_contains(&sandbox.run_hookrules(&["status"]).assert_success(), "the worker has stopped");
    sandbox
        .run_hook_with_env(&[("V", "second")], sandbox.build_payload("UserPromptSubmit", json!({"session_id": "b"})));
    sandbox.wait_for_records(1, "cancelled");
    for session in ["b", "a"] {
        sandbox
            .run_hook_with_env(&[("V", "third")], sandbox.build_payload("SessionEnd", json!({"session_id": session})));
    }
    sandbox.wait_for_file("ran", "a second\n");
}

#[test]
fn a_recovered_job_waits_for_an_event_of_its_project_or_a_retry() {
    let sandbox =
        Sandbox::with_rules(&build_script_rule("Stop", "spawn", &format!("echo $V >> env; {BLOCKING_SCRIPT}"), ""));
    sandbox.write_rules("other", build_rule("other", "SessionStart", "spawn", "command = 'true'"));
    for session in ["a", "b"] {
        sandbox.run_hook_with_env(&[("V", "original")], sandbox.build_payload("Stop", json!({"session_id": session})));
    }
    sandbox.wait_for_file("ran", "a\n");
    sandbox.kill_worker();
    sandbox.write_file("go", "");
    sandbox.run_hook_with_env(
        &[("V", "other-project")],
        sandbox.build_payload("SessionStart", json!({"cwd": sandbox.bin})),
    );
    sandbox.wait_for_records(2, "succeeded");
    sandbox.wait_for_idle();
    assert_eq!(sandbox.read_file("ran"), "a\n");
    run_with_stdin(sandbox.build_command(&["retry", "--all"]).env("V", "retry"), "").assert_success();
    sandbox.wait_for_file("env", "original\nretry\n");
}

#[test]
fn a_running_job_keeps_its_lock_when_the_worker_dies() {
    let sandbox = Sandbox::with_rules(&build_script_rule("Stop", "spawn", BLOCKING_SCRIPT, ""));
    sandbox.send_event("Stop", "a");
    sandbox.wait_for_file("ran", "a\n");
    sandbox.kill_worker();
    sandbox.send_event("Stop", "b");
    assert_contains(&sandbox.wait_for_records(2, "queued"), "holds the lock");
    sandbox.write_file("go", "");
    sandbox.wait_for_records(2, "succeeded");
    assert_eq!((sandbox.read_file("ran").as_str(), sandbox.read_journal("interrupted").len()), ("a\nb\n", 0));
}

#[test]
fn a_result_is_recorded_with_no_further_event_and_a_recovered_queued_job_holds_no_lock() {
    let sandbox = Sandbox::with_rules(&build_script_rule("Stop", "spawn", BLOCKING_SCRIPT, "lock = 'one'"));
    sandbox.write_rules(
        "other",
        build_rule("other", "SessionStart", "spawn", "command = 'true'\nlock = 'one'\nbusy = 'drop'"),
    );
    for session in ["a", "b"] {
        sandbox.send_event("Stop", session);
    }
    sandbox.wait_for_file("ran", "a\n");
    sandbox.kill_worker();
    sandbox.write_file("go", "");
    sandbox.wait_for_records(1, "succeeded");
    sandbox.run_hook("SessionStart", json!({"cwd": sandbox.bin}));
    sandbox.wait_for_records(2, "succeeded");
}

#[test]
fn a_job_whose_supervisor_is_killed_is_terminated_and_restarts_only_on_retry() {
    let sandbox = Sandbox::with_rules(&build_script_rule("Stop", "spawn", BLOCKING_SCRIPT, ""));
    sandbox.send_event("Stop", "a");
    wait_until("the job, worker, supervisor and watchdog", || {
        !sandbox.read_file("pid").is_empty() && sandbox.list_processes().len() == 3
    });
    let worker_pid = sandbox.wait_for_worker_pid();
    send_signal(
        sandbox.list_processes().iter().find(|process| process.parent_pid == worker_pid).unwrap().pid,
        Signal::SIGKILL,
    );
    sandbox.wait_for_records(1, "interrupted");
    assert!(!is_alive(&sandbox.read_file("pid")));
    sandbox.wait_for_idle();
    sandbox.write_file("go", "");
    sandbox
        .run_hookrules(&["retry", &sandbox.read_journal("interrupted")[0]["job"].as_str().unwrap()[..6]])
        .assert_success();
    sandbox.wait_for_file("ran", "a\na\n");
}

#[test]
fn a_job_that_survives_its_worker_supervisor_and_watchdog_still_holds_its_lock() {
    let sandbox = Sandbox::with_rules(&build_script_rule("Stop", "spawn", BLOCKING_SCRIPT, ""));
    sandbox.send_event("Stop", "a");
    wait_until("the job, worker, supervisor and watchdog", || {
        !sandbox.read_file("pid").is_empty() && sandbox.list_processes().len() == 3
    });
    let processes = sandbox.list_processes();
    for signal in [Signal::SIGSTOP, Signal::SIGKILL] {
        processes.iter().for_each(|process| send_signal(process.pid, signal));
    }
    wait_until("the killed processes to exit", || sandbox.list_processes().is_empty());
    sandbox.send_event("Stop", "b");
    assert_contains(&sandbox.wait_for_records(2, "queued"), "holds the lock");
    assert!(sandbox.read_journal("interrupted").is_empty());
    sandbox.write_file("go", "");
    sandbox.wait_for_records(1, "succeeded");
    let log = sandbox.run_hookrules(&["log", "--outcome", "interrupted,started"]).assert_success();
    assert_eq!(
        log.lines().map(|line| line.split_whitespace().nth(2).unwrap()).collect::<Vec<_>>(),
        ["started", "interrupted", "started"]
    );
}

#[test]
fn an_inbox_record_that_was_applied_before_a_crash_is_not_applied_again() {
    let sandbox = Sandbox::with_rules(&build_script_rule("Stop", "spawn", BLOCKING_SCRIPT, ""));
    sandbox.send_event("Stop", "a");
    sandbox.wait_for_file("ran", "a\n");
    sandbox.kill_worker();
    let schedule_text = fs::read_to_string(sandbox.get_state_path("schedule.jsonl")).unwrap();
    let schedule_record: Value = serde_json::from_str(schedule_text.lines().next().unwrap()).unwrap();
    let event_path = list_files(sandbox.get_state_path("jobs"))
        .into_iter()
        .find(|path| path.extension().unwrap() == "event")
        .unwrap();
    // Put the request back in the inbox under its original name, as if the worker had crashed before deleting it.
    fs::copy(event_path, sandbox.get_state_path("inbox").join(schedule_record["applied"][0].as_str().unwrap()))
        .unwrap();
    sandbox.send_event("PreToolUse", "a");
    wait_until("the inbox to empty", || list_files(sandbox.get_state_path("inbox")).is_empty());
    sandbox.write_file("go", "");
    sandbox.wait_for_idle();
    assert_eq!(sandbox.read_file("ran"), "a\n");
}

#[test]
fn truncated_records_are_skipped_and_reported() {
    let sandbox = Sandbox::with_rules(&build_timer_rule());
    sandbox.send_event("Stop", "a");
    wait_until("the timer to be stored", || !list_files(sandbox.get_state_path("jobs")).is_empty());
    sandbox.kill_worker();
    for file in ["journal.jsonl", "schedule.jsonl", "inbox/0-truncated"] {
        sandbox.append_to_file(&format!(".local/state/hookrules/{file}"), "{\"at\":\"20");
    }
    sandbox.send_event("SessionEnd", "a");
    sandbox.wait_for_records(1, "succeeded");
    let log = sandbox.run_hookrules(&["log"]).assert_success();
    for source in ["journal", "schedule", "inbox"] {
        assert_contains(&log, &format!("truncated record in the {source}"));
    }
}

#[test]
fn deleting_the_state_directory_is_reported_and_new_jobs_run() {
    let sandbox = Sandbox::with_rules(&build_timer_rule());
    sandbox.send_event("Stop", "a");
    wait_until("the timer to be stored", || !list_files(sandbox.get_state_path("jobs")).is_empty());
    fs::rename(sandbox.get_state_path(""), sandbox.home.join("bin")).unwrap();
    assert_eq!(sandbox.wait_for_records(1, "dropped"), "the state directory was deleted");
    sandbox.wait_for_idle();
    sandbox.send_event("Stop", "b");
    sandbox.send_event("SessionEnd", "b");
    sandbox.wait_for_file("ran", "b\n");
}

/// Returns a sandbox with an armed timer, whose worker was started from the binary in the sandbox's PATH.
fn arm_timer_with_installed_binary() -> Sandbox {
    let sandbox = Sandbox::with_rules(&build_timer_rule());
    sandbox.install_binary(BINARY);
    run_with_stdin(sandbox.build_program_command("hookrules").arg("hook"), sandbox.build_payload("Stop", json!({})))
        .parse_reply();
    sandbox.wait_for_records(1, "armed");
    sandbox
}

#[test]
fn the_worker_starts_a_job_after_its_binary_is_replaced() {
    let sandbox = arm_timer_with_installed_binary();
    sandbox.install_binary(BINARY);
    sandbox.send_event("SessionEnd", "s1");
    sandbox.wait_for_records(1, "succeeded");
}

#[test]
fn a_job_is_not_lost_when_the_binary_of_the_worker_is_removed() {
    let sandbox = arm_timer_with_installed_binary();
    fs::remove_file(sandbox.bin.join("hookrules")).unwrap();
    sandbox.send_event("SessionEnd", "s1");
    if cfg!(target_os = "macos") {
        assert_contains(&sandbox.wait_for_records(1, "failed"), "cannot start the job's supervisor");
        sandbox.install_binary(BINARY);
        sandbox.run_hookrules(&["retry", "--all"]).assert_success();
    }
    sandbox.wait_for_records(1, "succeeded");
}

#[test]
fn a_cooldown_ignores_and_reports_a_future_timestamp() {
    let sandbox = Sandbox::with_rules(&build_rule("w", "Stop", "warn", "message = 'warning'\ncooldown = '1h'"));
    assert_eq!([(); 2].map(|()| get_system_message(&sandbox.send_event("Stop", "a")).to_owned()), ["warning", ""]);
    // `memos` holds the rule state. `stamps` is the firing times in Unix milliseconds, here in the year 2255.
    fs::write(&list_files(sandbox.get_state_path("memos"))[0], r#"{"stamps":[9000000000000]}"#).unwrap();
    assert_eq!(get_system_message(&sandbox.send_event("Stop", "a")), "warning");
    assert_contains(&sandbox.wait_for_records(1, "error"), "timestamp in the future");
}

#[test]
fn a_request_of_an_unknown_kind_is_retained_for_a_newer_worker() {
    let sandbox = Sandbox::with_rules(&build_script_rule("Stop", "spawn", "true", ""));
    let record_path = sandbox.write_file(".local/state/hookrules/inbox/0-newer", "{\"request\":{\"new_kind\":1}}\n");
    sandbox.send_event("Stop", "a");
    sandbox.wait_for_records(1, "succeeded");
    sandbox.wait_for_idle();
    assert_contains(&sandbox.wait_for_records(1, "error"), "from a newer release");
    assert!(record_path.exists());
}
