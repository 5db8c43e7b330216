//! The `arm` action with a real worker. Timing is tested on the simulated clock, in the `replay` module.
//!
//! `arm` starts or restarts a timer, which runs a job after the `debounce` interval. An event in `cancel_on` deletes
//! the timer, and an event in `flush_on` runs its job immediately. The worker is the background process that schedules
//! jobs.

use crate::sandbox::*;

fn format_timer_rule(debounce: &str, extra_keys: &str) -> String {
    build_script_rule("Stop", "arm", "echo $SESSION >> ran", &format!("debounce = '{debounce}'\n{extra_keys}"))
}

#[test]
fn a_timer_fires_after_its_debounce_interval() {
    let sandbox = Sandbox::with_rules(&format_timer_rule("300ms", ""));
    sandbox.send_event("Stop", "a");
    sandbox.wait_for_file("ran", "a\n");
}

#[test]
fn timers_are_per_key_and_are_cancelled_or_flushed_regardless_of_rule_conditions() {
    let skip_rule = "[[rule]]\nname = 'skip'\non = ['UserPromptSubmit', 'SessionEnd']\naction = 'skip'\n";
    let sandbox = Sandbox::with_rules(
        &(skip_rule.to_owned()
            + &format_timer_rule(
                "1h",
                "when.field.arm = true\ncancel_on = 'UserPromptSubmit'\nflush_on = 'SessionEnd'",
            )),
    );
    for session in ["a", "a", "b", "c", "a"] {
        sandbox.run_hook("Stop", json!({"session_id": session, "arm": true}));
    }
    assert_eq!(sandbox.run_hookrules_json(&["status"])["timers"].as_array().unwrap().len(), 3);
    sandbox.send_event("UserPromptSubmit", "b");
    for session in ["b", "a"] {
        sandbox.send_event("SessionEnd", session);
    }
    sandbox.wait_for_records(1, "succeeded");
    assert_eq!(
        (sandbox.read_file("ran"), sandbox.wait_for_records(1, "cancelled")),
        ("a\n".into(), "by UserPromptSubmit".into())
    );
    assert_eq!(sandbox.run_hookrules_json(&["status"])["timers"][0]["session"], "c");
}

#[test]
fn a_cancel_with_no_timer_starts_no_worker() {
    let sandbox = Sandbox::with_rules(&format_timer_rule("1h", "cancel_on = 'PreToolUse'"));
    sandbox.send_bash_call("ls");
    assert!(!sandbox.get_state_path("worker.lock").exists());
}

#[test]
fn collected_values_become_arguments_and_pass_to_the_job_that_replaces_a_waiting_one() {
    let extra_keys = "command = ['sh', '-c', 'printf \"%s,\" \"$@\" >> ran', 'sh', '{{collected}}']\ndir = '~'\n\
        debounce = '1h'\ncollect = '{{value}}'\nflush_on = 'Stop'\nlock = 'shared'";
    let sandbox = Sandbox::with_rules(&build_rule("gather", "PostToolUse", "arm", extra_keys));
    sandbox.write_rules("other", build_script_rule("SessionStart", "spawn", BLOCKING_SCRIPT, "lock = 'shared'"));
    sandbox.send_event("SessionStart", "holder");
    sandbox.wait_for_file("ran", "holder\n");
    for values in [["a b", "c", "a b"], ["d", "c", "e"]] {
        for value in values {
            sandbox.run_hook("PostToolUse", json!({"value": value}));
        }
        sandbox.send_event("Stop", "s1");
    }
    assert_contains(&sandbox.wait_for_records(1, "cancelled"), "replaced by job");
    sandbox.write_file("go", "");
    sandbox.wait_for_file("ran", "holder\na b,c,d,e,");
}

#[test]
fn a_job_fails_if_its_project_is_deleted_while_its_timer_is_armed() {
    let sandbox = Sandbox::with_rules(&build_rule(
        "job",
        "Stop",
        "arm",
        "command = 'true'\ndebounce = '1h'\nflush_on = 'SessionEnd'",
    ));
    sandbox.send_event("Stop", "a");
    std::fs::remove_dir_all(&sandbox.project).unwrap();
    sandbox.send_event("SessionEnd", "a");
    assert_contains(&sandbox.wait_for_records(1, "failed"), "project does not exist");
}

#[test]
fn a_session_id_is_not_used_as_a_path() {
    let sandbox = Sandbox::with_rules(&format_timer_rule("10ms", "once = true"));
    sandbox.send_event("Stop", "../x");
    sandbox.wait_for_file("ran", "../x\n");
    assert!(list_files(&sandbox.home).iter().all(|path| !path.ends_with("x")));
}

#[test]
fn a_timer_needs_a_session_id() {
    let sandbox = Sandbox::with_rules(&format_timer_rule("10ms", "once = true"));
    sandbox.run_hook("Stop", json!({"session_id": null}));
    assert_contains(&sandbox.wait_for_records(1, "failed"), "{{session_id}} has no value");
}
