//! The binary is replaced while the worker of an older release runs. `.ci/run` builds each release, and runs these
//! tests with the path of its binary in `HOOKRULES_RELEASED`.

use crate::sandbox::*;

fn get_released_binary() -> String {
    std::env::var("HOOKRULES_RELEASED").expect("HOOKRULES_RELEASED must be the path of a released binary")
}

/// Returns true if the state directory, which the released binary created, has format 1. The current format is newer.
fn has_format_1(sandbox: &Sandbox) -> bool {
    sandbox.read_file(".local/state/hookrules/format").trim() == "1"
}

/// Starts a released worker with one running job, two queued jobs and a timer, then installs the current binary.
/// Returns the sandbox and the process ID of the worker.
fn upgrade_with_pending_jobs() -> (Sandbox, i32) {
    let sandbox = Sandbox::new();
    sandbox.write_rules("queue", build_script_rule("Stop", "spawn", BLOCKING_SCRIPT, "lock = 'one'"));
    let timer_keys = "debounce = '1h'\nflush_on = 'SessionEnd'";
    sandbox.write_rules("timer", build_script_rule("Notification", "arm", "echo $SESSION >> fired", timer_keys));
    let keys = "lock = 'one'\nstdin = 'conversation'";
    sandbox.write_rules("later", build_script_rule("PreCompact", "spawn", "echo $SESSION >> ran; cat > given", keys));
    sandbox.write_file("t.jsonl", build_prompt_line("see @a"));
    sandbox.install_binary(&get_released_binary());
    for (event, session) in [("Stop", "a"), ("Stop", "b"), ("Stop", "c"), ("Notification", "t")] {
        run_with_stdin(
            sandbox.build_program_command("hookrules").arg("hook"),
            sandbox.build_payload(event, json!({"session_id": session})),
        )
        .parse_reply();
    }
    sandbox.wait_for_records(1, "armed");
    sandbox.wait_for_file("ran", "a\n");
    sandbox.install_binary(BINARY);
    let worker_pid = sandbox.wait_for_worker_pid();
    (sandbox, worker_pid)
}

/// Flushes the timer, unblocks the queue, and asserts that five jobs succeed: the four of `upgrade_with_pending_jobs`,
/// and the job of the session `d`, which the caller must have requested.
fn finish_pending_jobs(sandbox: &Sandbox) {
    sandbox.send_event("SessionEnd", "t");
    sandbox.write_file("go", "");
    sandbox.wait_for_records(5, "succeeded");
    sandbox.wait_for_idle();
    assert_eq!([sandbox.read_file("ran"), sandbox.read_file("fired")], ["a\nb\nc\nd\n", "t\n"]);
    assert_eq!(sandbox.read_journal("started").len(), 5);
    assert_eq!(sandbox.read_journal("error,dropped,interrupted,failed"), [] as [Value; 0]);
}

#[test]
#[ignore = "needs a released binary"]
fn a_released_worker_is_replaced_only_if_its_format_is_older() {
    let (sandbox, old_worker_pid) = upgrade_with_pending_jobs();
    let is_outdated = has_format_1(&sandbox);
    sandbox.send_event("PreCompact", "d");
    if is_outdated {
        wait_until("the old worker to exit", || !is_alive(&old_worker_pid.to_string()));
    } else {
        sandbox.wait_for_records(4, "queued");
        assert!(is_alive(&old_worker_pid.to_string()));
    }
    finish_pending_jobs(&sandbox);
    assert_eq!(sandbox.read_file("given"), "User: see \\@a\n\n");
}

#[test]
#[ignore = "needs a released binary"]
fn pending_jobs_of_another_project_are_reported_and_resumed_by_the_suggested_command() {
    let (sandbox, _) = upgrade_with_pending_jobs();
    let is_outdated = has_format_1(&sandbox);
    sandbox.run_hook("PreCompact", json!({"session_id": "d", "cwd": sandbox.home}));
    if is_outdated {
        assert_contains(
            &sandbox.wait_for_records(1, "error"),
            "(3 jobs) are waiting for their next event, or for `hookrules retry --all`",
        );
        sandbox.run_hookrules(&["retry", "--all"]).assert_success();
    } else {
        sandbox.wait_for_records(4, "queued");
    }
    sandbox.write_file("go", "");
    sandbox.wait_for_file("ran", "a\nb\nc\nd\n");
}

#[test]
#[ignore = "needs a released binary"]
fn a_partly_delivered_conversation_resumes_from_its_checkpoint() {
    for action in ["spawn", "run"] {
        let sandbox =
            Sandbox::with_rules(&build_script_rule("Stop", action, "cat >> given", "stdin = 'new_conversation'"));
        let format_row = |text| format!("{}\n", json!({"type": "user", "uuid": text, "message": {"content": text}}));
        sandbox.write_file("t.jsonl", format_row("old"));
        run_with_stdin(
            sandbox.build_program_command(get_released_binary()).args(["fire", "-"]),
            sandbox.build_payload("Stop", json!({})),
        )
        .assert_success();
        sandbox.wait_for_idle();
        sandbox.append_to_file("t.jsonl", &format_row("new"));
        sandbox.run_fire_subcommand("Stop", json!({"turn": 2})).assert_success();
        let fork_path = sandbox.write_file("fork.jsonl", sandbox.read_file("t.jsonl") + &format_row("forked"));
        sandbox
            .run_fire_subcommand("Stop", json!({"session_id": "fork", "transcript_path": fork_path}))
            .assert_success();
        assert_eq!(sandbox.read_file("given"), "User: old\n\nUser: new\n\nUser: forked\n\n", "{action}");
    }
}
