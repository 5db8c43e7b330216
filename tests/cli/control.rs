//! The commands that control rules and jobs: `pause`, `resume`, `retry` and `cancel`.

use crate::sandbox::*;

#[test]
fn pause_suppresses_new_events_and_delays_timers() {
    let sandbox = Sandbox::with_rules(&build_script_rule(
        "Stop",
        "arm",
        "echo $SESSION >> ran",
        "debounce = '1h'\nflush_on = 'SessionEnd'",
    ));
    sandbox.send_event("Stop", "before");
    sandbox.run_hookrules(&["pause", "1h"]).assert_success();
    sandbox.send_event("Stop", "during");
    assert_eq!(sandbox.wait_for_records(1, "held"), "hookrules is paused");
    for session in ["during", "before"] {
        sandbox.send_event("SessionEnd", session);
    }
    assert_eq!(sandbox.wait_for_records(1, "queued"), "hookrules is paused");
    assert_contains(&sandbox.run_hookrules(&["status"]).assert_success(), "commands are paused for 59m");
    assert!(sandbox.read_journal("started").is_empty());
    sandbox.run_hookrules(&["resume"]).assert_success();
    sandbox.wait_for_file("ran", "before\n");
    sandbox.run_hookrules(&["pause", "1ms"]).assert_success();
    wait_until("the pause to end", || sandbox.run_hookrules_json(&["status"])["paused"] == false);
}

#[test]
fn cancel_stops_a_running_job() {
    let sandbox = Sandbox::with_rules(&build_script_rule("Stop", "spawn", BLOCKING_SCRIPT, "retries = 2"));
    sandbox.send_event("Stop", "a");
    wait_until("the job to start", || !sandbox.read_file("pid").is_empty());
    let id = sandbox.run_hookrules_json(&["status"])["running"][0]["id"].as_str().unwrap().to_owned();
    assert_contains(&sandbox.run_hookrules(&["retry", &id]).assert_failure(), "still running");
    assert_contains(&sandbox.run_hookrules(&["cancel", "zz"]).assert_failure(), "there is no job `zz`");
    sandbox.run_hookrules(&["cancel", &id]).assert_success();
    assert_eq!(sandbox.wait_for_records(1, "cancelled"), "cancelled manually");
    assert!(!is_alive(&sandbox.read_file("pid")));
}

#[test]
fn retry_skips_the_backoff_delay() {
    let sandbox = Sandbox::with_rules(&build_script_rule("Stop", "spawn", "test -e fixed", "retries = 1"));
    assert_contains(&sandbox.run_fire_subcommand("Stop", json!({})).assert_failure(), "exit 1; next attempt in 1m");
    sandbox.write_file("fixed", "");
    sandbox.run_hookrules(&["retry", "--all"]).assert_success();
    sandbox.wait_for_records(1, "succeeded");
}

#[test]
fn pause_with_the_rule_flag_disables_a_guard_and_delays_a_timer() {
    let guards = build_rule("first", "PreToolUse", "deny", "message = '1'")
        + &build_rule("second", "PreToolUse", "deny", "message = '2'");
    let timer = build_script_rule("Stop", "arm", "echo ran >> ran", "debounce = '1h'\nflush_on = 'SessionEnd'");
    let sandbox = Sandbox::with_rules(&(guards + &timer));
    assert_contains(
        &sandbox.run_hookrules(&["pause", "--rule", "first"]).assert_failure(),
        "did you mean `set/first`?",
    );
    sandbox.run_hookrules(&["pause", "--rule", "set/first"]).assert_success();
    assert_eq!(get_denial_reason(&sandbox.send_bash_call("ls")), Some("2"));
    assert_contains(&sandbox.wait_for_records(1, "held"), "the rule is disabled");
    assert_eq!(sandbox.run_hookrules_json(&["status"])["switched_off"], json!(["set/first"]));
    sandbox.send_event("Stop", "s");
    sandbox.run_hookrules(&["pause", "1h", "--rule", "set"]).assert_success();
    sandbox.send_event("SessionEnd", "s");
    assert_eq!(sandbox.wait_for_records(1, "queued"), "the rule is disabled");
    assert_contains(&sandbox.run_hookrules(&["resume"]).assert_success(), "set is disabled");
    assert_eq!(sandbox.send_bash_call("ls"), Value::Null);
    assert_eq!(sandbox.read_journal("started").len(), 0);
    sandbox.run_hookrules(&["resume", "--rule", "set"]).assert_success();
    assert_eq!(get_denial_reason(&sandbox.send_bash_call("ls")), Some("1"));
    sandbox.wait_for_file("ran", "ran\n");
}
