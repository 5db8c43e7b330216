//! Rate limits, circuit breakers, jobs whose rule changes, and the recovery commands that messages suggest.
//!
//! A circuit breaker delays the jobs of a rule after 5 consecutive failures; `status --json` lists them under `brakes`.
//! A continuation is a further run of a job for the remainder of a long conversation. The state directory `memos` holds
//! the rule state, in which `stamps` is the firing times and `used` is the time of the last use, in Unix milliseconds.

use std::fs;

use jiff::SignedDuration;

use crate::sandbox::*;

const SCHEDULE_PATH: &str = ".local/state/hookrules/schedule.jsonl";

/// Runs the first `hookrules` command that `text` quotes in backticks and whose arguments start with `subcommand`.
fn run_suggested_command(sandbox: &Sandbox, text: &str, subcommand: &str) {
    let command_line =
        text.split('`').find(|segment| segment.starts_with(&format!("hookrules {subcommand}"))).expect(text);
    sandbox.run_hookrules(&command_line.split(' ').skip(1).collect::<Vec<_>>()).assert_success();
}

fn get_status_problems(sandbox: &Sandbox) -> String {
    sandbox.run_hookrules_json(&["status"])["problems"].to_string()
}

#[test]
fn a_default_limit_is_shared_and_delays_a_retry_unless_the_retry_bypasses_limits() {
    let defaults = "[defaults]\ncommand = 'true'\nlimit = ['5/1m', '2/1h']\n";
    let sandbox = Sandbox::with_rules(
        &[defaults, &build_rule("a", "Stop", "spawn", ""), &build_rule("b", "PreCompact", "spawn", "")].concat(),
    );
    for (event, session) in [("Stop", "1"), ("PreCompact", "2"), ("PreCompact", "3")] {
        sandbox.send_event(event, session);
    }
    assert_contains(&sandbox.wait_for_records(1, "limited"), "limit 2/1h is reached");
    sandbox.wait_for_records(2, "succeeded");
    sandbox.run_hookrules(&["retry", "--all"]).assert_success();
    sandbox.wait_for_records(3, "queued");
    let status = sandbox.run_hookrules(&["status"]).assert_success();
    for expected in ["set/a, b: 2 used of 2/1h", "limit 2/1h is reached", "set: 1 limited, 2 started, 2 succeeded"] {
        assert_contains(&status, expected);
    }
    run_suggested_command(&sandbox, get_system_message(&sandbox.send_event("SessionStart", "4")), "retry");
    sandbox.wait_for_records(3, "succeeded");
    sandbox.run_fire_subcommand("Stop", json!({})).assert_success();
    assert_eq!(sandbox.read_journal("started").len(), 4);
}

#[test]
fn a_timer_that_exceeds_the_limit_is_queued_as_one_job() {
    let keys = "debounce = '1h'\nflush_on = 'Stop'\nlimit = '1/1h'";
    let sandbox = Sandbox::with_rules(&build_script_rule("Stop", "arm", "true", keys));
    sandbox.send_event("Stop", "a");
    sandbox.wait_for_records(1, "succeeded");
    (0..3).for_each(|_| drop(sandbox.send_event("Stop", "a")));
    sandbox.wait_for_records(4, "queued");
    assert_eq!(sandbox.run_hookrules_json(&["status"])["waiting"].as_array().unwrap().len(), 1);
    assert_eq!((sandbox.read_journal("started").len(), sandbox.read_journal("limited").len()), (1, 0));
}

#[test]
fn cancelling_a_limited_job_releases_no_limit_slot() {
    let sandbox = Sandbox::with_rules(&build_script_rule("Stop", "spawn", "true", "limit = '1/1h'"));
    sandbox.send_event("Stop", "a");
    sandbox.send_event("Stop", "b");
    sandbox.wait_for_records(1, "limited");
    sandbox.wait_for_records(1, "succeeded");
    for command in ["retry", "cancel"] {
        sandbox.run_hookrules(&[command, "--all"]).assert_success();
    }
    sandbox.send_event("Stop", "c");
    sandbox.wait_for_records(2, "limited");
}

#[test]
fn a_fixed_command_resets_the_circuit_breaker_and_is_used_by_retries() {
    let sandbox = Sandbox::with_rules(&build_script_rule("Stop", "spawn", "false", ""));
    (0..6).for_each(|session| drop(sandbox.send_event("Stop", &session.to_string())));
    sandbox.wait_for_records(1, "held");
    sandbox.write_rules("set", build_script_rule("Stop", "spawn", "echo fixed", ""));
    sandbox.wait_for_records(1, "succeeded");
    run_suggested_command(&sandbox, &get_status_problems(&sandbox), "retry");
    sandbox.wait_for_records(6, "succeeded");
    let job_id = sandbox.read_journal("failed")[0]["job"].as_str().unwrap().to_owned();
    let log = sandbox.run_hookrules(&["log", "--job", &job_id]).assert_success();
    for expected in
        ["failed      set/job: exit 1", "Rule       set/job in", "Directory  ~", "echo fixed", "Output:\nfixed"]
    {
        assert_contains(&log, expected);
    }
}

#[test]
fn failures_in_one_project_do_not_delay_jobs_of_another() {
    let sandbox = Sandbox::with_rules(&build_rule("r", "Stop", "spawn", "command = ['sh', '-c', 'test -e fine']"));
    (0..6).for_each(|session| drop(sandbox.send_event("Stop", &session.to_string())));
    sandbox.wait_for_records(1, "held");
    let other_project_file = sandbox.write_file("other/fine", "");
    sandbox.run_hook("Stop", json!({"cwd": other_project_file.parent()}));
    sandbox.wait_for_records(1, "succeeded");
    assert_eq!(sandbox.run_hookrules_json(&["status"])["waiting"].as_array().unwrap().len(), 1);
    sandbox.run_hookrules(&["cancel", "--all"]).assert_success();
    assert_eq!(sandbox.run_hookrules_json(&["status"])["brakes"], json!([]));
}

#[test]
fn waiting_jobs_become_retryable_when_their_rule_or_the_last_registration_is_removed() {
    for (is_uninstalled, reason) in [(false, "the rule was removed"), (true, "was uninstalled")] {
        let sandbox = Sandbox::new();
        let path = sandbox.write_rules("set", build_script_rule("Stop", "spawn", BLOCKING_SCRIPT, ""));
        sandbox.run_hookrules(&["install"]).assert_success();
        sandbox.send_event("Stop", "a");
        sandbox.send_event("Stop", "b");
        sandbox.wait_for_file("ran", "a\n");
        if is_uninstalled {
            sandbox.run_hookrules(&["uninstall"]).assert_success();
        } else {
            fs::remove_file(path).unwrap();
        }
        assert_contains(&sandbox.wait_for_records(1, "dropped"), reason);
        sandbox.write_file("go", "");
        sandbox.wait_for_idle();
        assert_eq!(sandbox.read_file("ran"), "a\n");
        run_suggested_command(&sandbox, get_system_message(&sandbox.send_event("SessionStart", "c")), "retry");
        sandbox.wait_for_file("ran", "a\nb\n");
    }
}

#[test]
fn a_success_clears_an_earlier_failure_for_the_same_conversation() {
    let sandbox =
        Sandbox::with_rules(&build_script_rule("SessionEnd", "spawn", "test -e fine", "stdin = 'new_conversation'"));
    sandbox.write_file("t.jsonl", build_prompt_line("hello"));
    sandbox.run_fire_subcommand("SessionEnd", json!({})).assert_failure();
    sandbox.write_file("fine", "");
    sandbox.run_fire_subcommand("SessionEnd", json!({})).assert_success();
    sandbox.wait_for_idle();
    assert_eq!(sandbox.run_hookrules_json(&["status"])["failed"], json!([]));
}

/// Subtracts `offset` from the event time of each job in the schedule. No worker may be running.
fn backdate_stored_jobs(sandbox: &Sandbox, offset: SignedDuration) {
    let mut schedule = String::new();
    for line in sandbox.read_file(SCHEDULE_PATH).lines() {
        let mut record: Value = serde_json::from_str(line).unwrap();
        let jobs = record.pointer_mut("/changes/jobs").and_then(Value::as_object_mut);
        for job in jobs.into_iter().flat_map(|jobs| jobs.values_mut()).filter(|job| !job.is_null()) {
            job["at"] = json!(job["at"].as_i64().unwrap() - offset.as_millis() as i64);
        }
        schedule += &format!("{record}\n");
    }
    assert_ne!(schedule, sandbox.read_file(SCHEDULE_PATH), "the schedule has no job");
    sandbox.write_file(SCHEDULE_PATH, schedule);
}

#[test]
fn jobs_orphaned_by_a_shutdown_are_reported_in_any_project_and_resumed_by_one_command() {
    let sandbox = Sandbox::with_rules(&build_script_rule("Stop", "spawn", BLOCKING_SCRIPT, "expires = '1h'"));
    sandbox.send_event("Stop", "a");
    sandbox.wait_for_file("ran", "a\n");
    sandbox.send_event("Stop", "b");
    sandbox.wait_for_records(2, "queued");
    wait_until("the second job to be stored", || sandbox.read_file(SCHEDULE_PATH).contains(r#""session":"b""#));
    let job_pid = wait_for_value("the job", || sandbox.read_file("pid").trim().parse().ok());
    sandbox.kill_worker();
    sandbox.list_processes().iter().for_each(|process| send_signal(process.pid, nix::sys::signal::Signal::SIGKILL));
    nix::sys::signal::killpg(nix::unistd::Pid::from_raw(job_pid), nix::sys::signal::Signal::SIGKILL).ok();
    wait_until("the job to be reported as interrupted", || {
        sandbox.run_hookrules(&["status"]).assert_success().contains("terminated by a shutdown")
    });
    backdate_stored_jobs(&sandbox, SignedDuration::from_hours(2));
    sandbox.write_file("go", "");
    let reply = sandbox.run_hook("SessionStart", json!({"cwd": "/"}));
    assert_contains(get_system_message(&reply), "other projects have 2 jobs pending");
    run_suggested_command(&sandbox, get_system_message(&reply), "retry");
    sandbox.wait_for_records(2, "succeeded");
}

#[test]
fn a_stop_that_is_denied_starts_no_job() {
    let sandbox = Sandbox::with_rules(&build_script_rule("Stop", "spawn", "true", ""));
    sandbox.write_rules("tests", build_script_rule("Stop", "run", "false", "failure = 'deny'"));
    // Only 3 consecutive Stop events can be denied, so the fourth Stop starts the job.
    for turn in 0..4 {
        assert_eq!(sandbox.read_journal("queued").len(), 0);
        sandbox.run_hook("Stop", json!({"turn": turn}));
    }
    sandbox.wait_for_idle();
    assert_eq!(sandbox.read_journal("started").len(), 1);
}

#[test]
fn an_agent_job_with_a_denied_write_or_exhausted_turns_fails_without_retry() {
    let reports = [
        (json!({"subtype": "success", "permission_denials": [{"tool_name": "Write"}]}), 0, "denied a write"),
        (json!({"subtype": "error_max_turns"}), 1, "reached its turn limit"),
    ];
    for (report, exit_status, reason) in reports {
        let sandbox = Sandbox::with_rules(&read_repository_file("rules/wiki.toml"));
        sandbox.write_stub("claude", &format!("echo '{report}'; exit {exit_status}"));
        sandbox.write_file("t.jsonl", build_prompt_line(&"x".repeat(200_000)));
        assert_contains(&sandbox.run_fire_subcommand("SessionEnd", json!({})).assert_failure(), reason);
        assert_eq!((sandbox.read_journal("failed").len(), sandbox.read_journal("retrying").len()), (1, 0));
    }
}

#[test]
fn a_continuation_does_not_start_after_its_rule_is_deleted() {
    let sandbox = Sandbox::new();
    let path =
        sandbox.write_rules("set", build_script_rule("Stop", "spawn", BLOCKING_SCRIPT, "stdin = 'new_conversation'"));
    sandbox.write_file("t.jsonl", ["a", "b"].map(|character| build_prompt_line(&character.repeat(300_000))).concat());
    sandbox.send_event("Stop", "a");
    sandbox.wait_for_file("ran", "a\n");
    fs::remove_file(path).unwrap();
    sandbox.write_file("go", "");
    assert_contains(&sandbox.wait_for_records(1, "dropped"), "the rule was removed");
    assert_eq!(sandbox.read_file("ran"), "a\n");
}

#[test]
fn a_continuation_is_delayed_by_the_limit_and_the_delay_is_journaled() {
    let sandbox =
        Sandbox::with_rules(&build_script_rule("Stop", "spawn", "true", "stdin = 'new_conversation'\nlimit = '2/1h'"));
    sandbox
        .write_file("t.jsonl", ["a", "b", "c"].map(|character| build_prompt_line(&character.repeat(300_000))).concat());
    sandbox.send_event("Stop", "a");
    assert_contains(
        &sandbox.wait_for_records(1, "held"),
        "processing of the remaining transcript is delayed: limit 2/1h",
    );
    let start_reasons: Vec<_> = sandbox.read_journal("started").iter().map(|record| record["why"].clone()).collect();
    assert_eq!(start_reasons, ["", "processing the remaining transcript"]);
}

#[test]
fn a_limit_ignores_and_reports_a_future_timestamp() {
    let sandbox = Sandbox::with_rules(&build_rule("w", "Stop", "warn", "message = 'said'\nlimit = '1/1h'"));
    assert!(get_system_message(&sandbox.send_event("Stop", "a")).starts_with("said"));
    assert!(!get_system_message(&sandbox.send_event("Stop", "a")).starts_with("said"));
    assert_eq!(sandbox.read_journal("error").len(), 0);
    fs::write(&list_files(sandbox.get_state_path("memos"))[0], r#"{"stamps":[9000000000000]}"#).unwrap();
    assert_contains(get_system_message(&sandbox.send_event("Stop", "a")), "said");
    assert_contains(&sandbox.wait_for_records(1, "error"), "timestamp in the future");
}

#[test]
fn an_event_throttled_by_once_refreshes_the_last_use_of_the_rule_state() {
    let sandbox = Sandbox::with_rules(&build_rule("w", "Stop", "log", "once = true"));
    sandbox.send_event("Stop", "a");
    let rule_state_path = &list_files(sandbox.get_state_path("memos"))[0];
    fs::write(rule_state_path, r#"{"stamps":[1000],"used":1000}"#).unwrap();
    sandbox.send_event("Stop", "a");
    let rule_state: Value = serde_json::from_slice(&fs::read(rule_state_path).unwrap()).unwrap();
    assert!(rule_state["stamps"] == json!([1000]) && rule_state["used"] != 1000, "{rule_state}");
}

#[test]
fn a_run_action_obeys_the_limit_and_counts_prompts_since_its_last_start() {
    let sandbox =
        Sandbox::with_rules(&build_script_rule("Stop", "run", "echo >> ran", "limit = '2/1h'\nnew_prompts = 1"));
    let run_counts = [1, 1, 2, 3].map(|prompt_count| {
        sandbox.write_file("t.jsonl", build_prompt_line("x").repeat(prompt_count));
        sandbox.send_event("Stop", "a");
        sandbox.read_file("ran").len()
    });
    assert_eq!(run_counts, [1, 1, 2, 2]);
    assert_contains(&sandbox.wait_for_records(1, "limited"), "limit 2/1h");
}
