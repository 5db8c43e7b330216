//! Many concurrent events do not accumulate processes, overlap jobs or exceed a rate limit.

use std::collections::BTreeSet;

use crate::sandbox::*;

/// Sends `event` once for each of `session_count` sessions, from 16 threads.
fn send_concurrently(sandbox: &Sandbox, event: &str, session_count: usize) {
    std::thread::scope(|scope| {
        for thread_index in 0..16 {
            scope.spawn(move || {
                (thread_index..session_count)
                    .step_by(16)
                    .for_each(|session| _ = sandbox.send_event(event, &session.to_string()))
            });
        }
    });
}

/// 3486 is the number of times that a SessionEnd hook fired in the incident that README.md describes.
#[test]
fn skipping_thousands_of_concurrent_events_starts_no_job_and_writes_complete_journal_lines() {
    // The rule `too-small` of the `wiki` set skips each session with a short transcript.
    let sandbox = Sandbox::with_rules(&read_repository_file("rules/wiki.toml"));
    sandbox.write_file("t.jsonl", build_prompt_line("hi"));
    send_concurrently(&sandbox, "SessionEnd", 3486);
    let journal = std::fs::read_to_string(sandbox.get_state_path("journal.jsonl")).unwrap();
    let records: Vec<Value> = journal.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert!(
        records.iter().all(|record| record["rule"] == "too-small") && !sandbox.get_state_path("worker.lock").exists()
    );
    assert_eq!(
        (records.len(), records.iter().map(|record| record["session"].as_str()).collect::<BTreeSet<_>>().len()),
        (3486, 3486)
    );
}

#[test]
fn concurrent_spawns_on_one_lock_each_run_once_and_never_overlap() {
    let sandbox =
        Sandbox::with_rules(&build_script_rule("Stop", "spawn", "echo $SESSION >> ran; echo $SESSION >> ran", ""));
    send_concurrently(&sandbox, "Stop", 500);
    // Under load a hook may time out while it waits for the worker. Its job then stays pending until the next event.
    // This event makes the worker start any pending job. The session ID is arbitrary.
    sandbox.send_event("Notification", "revive");
    sandbox.wait_for_idle();
    let job_output = sandbox.read_file("ran");
    let lines: Vec<&str> = job_output.lines().collect();
    assert!(lines.chunks(2).all(|pair| pair[0] == pair[1]));
    assert_eq!((lines.len(), lines.iter().collect::<BTreeSet<_>>().len()), (1000, 500));
}

#[test]
fn a_thousand_timers_use_one_process_under_29_mb() {
    let sandbox = Sandbox::with_rules(&build_script_rule("Stop", "arm", "true", "debounce = '1h'"));
    send_concurrently(&sandbox, "Stop", 1000);
    sandbox.wait_for_records(1000, "armed");
    let processes = sandbox.list_processes();
    assert!(processes.len() == 1 && processes[0].rss_kilobytes < 29_000, "{} kB", processes[0].rss_kilobytes);
    // `status` lists 5 timers and counts the others.
    assert_contains(&sandbox.run_hookrules(&["status"]).assert_success(), "and 995 more");
    assert_eq!(sandbox.run_hookrules(&["cancel", "--all"]).assert_success(), "Cancelled 1000 jobs.\n");
    sandbox.wait_for_idle();
    assert!(
        list_files(sandbox.get_state_path("jobs")).is_empty()
            && list_files(sandbox.get_state_path("pending")).is_empty()
    );
}

#[test]
fn concurrent_hooks_share_one_rate_limit() {
    let sandbox = Sandbox::with_rules(&build_rule("r", "Stop", "run", "command = 'true'\nlimit = '5/1h'"));
    send_concurrently(&sandbox, "Stop", 64);
    assert_eq!(sandbox.read_journal("ran").len(), 5);
}
