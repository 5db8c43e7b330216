//! Delivery of job results to a session as context, a warning or a wake.
//!
//! Context is text for the model, and a warning is text for the user. A wake starts a new turn in an idle session:
//! `hook --wake` waits for the result, prints it to stderr and exits with status 2.

use std::process::Child;

use self::TurnTrigger::{Prompt, Wake};
use crate::sandbox::*;

fn get_context(reply: &Value) -> &str {
    reply["hookSpecificOutput"]["additionalContext"].as_str().unwrap_or("")
}

/// The cause of a turn.
#[derive(Clone, Copy, PartialEq)]
enum TurnTrigger {
    /// The user submitted a prompt.
    Prompt,
    /// `hook --wake` delivered a job result.
    Wake,
}

/// Sends a Stop event as Claude Code does, to both `hook` and `hook --wake`. Returns the `hook --wake` process.
fn send_stop(sandbox: &Sandbox, trigger: TurnTrigger) -> Child {
    let payload = sandbox.build_payload("Stop", json!({"session_id": "a", "stop_hook_active": trigger == Wake}));
    let waker = spawn_with_stdin(sandbox.build_command(&["hook", "--wake"]).env("CLAUDECODE", "1"), &payload);
    sandbox.run_hook_with_env(&[], payload);
    waker
}

#[test]
fn context_is_delivered_only_to_its_session_and_superseded_per_key() {
    let script = "cat word; exit 1";
    let sandbox = Sandbox::with_rules(&build_script_rule("PreCompact", "spawn", script, "failure = 'context'"));
    for (failure_count, job_output) in [(1, "outdated"), (2, "newest")] {
        sandbox.write_file("word", job_output);
        sandbox.run_hook("PreCompact", json!({"session_id": "a", "n": failure_count}));
        sandbox.wait_for_records(failure_count, "failed");
    }
    assert_eq!(sandbox.send_event("UserPromptSubmit", "b"), Value::Null);
    assert_eq!(sandbox.send_event("Stop", "a"), Value::Null);
    assert_eq!(
        get_context(&sandbox.send_event("UserPromptSubmit", "a")),
        "hookrules: the background job set/job has failed (exit 1)\nnewest"
    );
    assert_eq!(sandbox.send_event("UserPromptSubmit", "a"), Value::Null);
}

#[test]
fn a_warning_is_delivered_to_its_session_or_the_next_session_and_a_silent_failure_is_not_delivered() {
    for (next_event, next_session) in [("Stop", "a"), ("SessionStart", "c")] {
        let sandbox = Sandbox::with_rules(&build_script_rule("PreCompact", "spawn", "echo built", "success = 'warn'"));
        sandbox.write_rules("quiet", build_script_rule("PreCompact", "spawn", "false", "failure = 'silent'"));
        sandbox.send_event("PreCompact", "a");
        sandbox.wait_for_records(2, "succeeded,failed");
        assert_eq!(sandbox.send_event("Stop", "b"), Value::Null);
        assert_eq!(
            get_system_message(&sandbox.send_event(next_event, next_session)),
            "hookrules: the background job set/job has succeeded\nbuilt"
        );
    }
}

#[test]
fn a_failing_job_wakes_at_most_three_times_until_the_next_user_prompt() {
    let sandbox =
        Sandbox::with_rules(&build_script_rule("PreCompact", "spawn", "echo broken; exit 1", "failure = 'wake'"));
    for (turn, (trigger, expected_status)) in
        [(Prompt, 2), (Wake, 2), (Wake, 2), (Wake, 0), (Prompt, 2)].into_iter().enumerate()
    {
        sandbox.send_event("UserPromptSubmit", "a");
        sandbox.run_hook("PreCompact", json!({"session_id": "a", "turn": turn}));
        let output = wait_for_output(send_stop(&sandbox, trigger));
        assert_eq!(
            (output.status, output.stderr.contains("broken")),
            (expected_status, expected_status == 2),
            "turn {turn}"
        );
    }
}

#[test]
fn an_interrupted_or_ended_session_is_not_woken_and_gets_the_result_as_context() {
    for event in ["Interrupt", "StopFailure", "SessionEnd"] {
        let sandbox = Sandbox::with_rules(&build_script_rule(
            "PreCompact",
            "spawn",
            &format!("{BLOCKING_SCRIPT}; false"),
            "failure = 'wake'",
        ));
        sandbox.send_event("PreCompact", "a");
        let waker = send_stop(&sandbox, Prompt);
        sandbox.send_event(event, "a");
        sandbox.write_file("go", "");
        assert_eq!(wait_for_output(waker).status, 0);
        assert_contains(get_context(&sandbox.send_event("UserPromptSubmit", "a")), "has failed");
    }
}

#[test]
fn restart_does_not_stop_a_job_that_reports_to_another_session() {
    let sandbox = Sandbox::with_rules(&build_script_rule(
        "Stop",
        "spawn",
        BLOCKING_SCRIPT,
        "failure = 'context'\nbusy = 'restart'",
    ));
    sandbox.send_event("Stop", "a");
    sandbox.wait_for_file("ran", "a\n");
    sandbox.send_event("Stop", "b");
    sandbox.wait_for_records(2, "queued");
    sandbox.write_file("go", "");
    sandbox.wait_for_records(2, "succeeded");
}

#[test]
fn install_registers_the_wake_hook_only_when_a_rule_needs_it() {
    let sandbox = Sandbox::new();
    // `asyncRewake` is the Claude Code setting that marks the `hook --wake` registration.
    let count_wake_registrations = || sandbox.read_file(".claude/settings.json").matches("asyncRewake").count();
    sandbox.run_hookrules(&["install"]).assert_success();
    assert_eq!(count_wake_registrations(), 0);
    sandbox.write_rules("set", build_script_rule("Stop", "spawn", "true", "failure = 'wake'"));
    assert_contains(
        &sandbox.run_hookrules(&["status"]).assert_success(),
        "entry is not registered, so `wake` results are delivered as `context`. Run `hookrules install`",
    );
    assert_contains(get_system_message(&sandbox.send_event("SessionStart", "a")), "Run `hookrules install`");
    sandbox.run_hookrules(&["install"]).assert_success();
    assert_contains(&sandbox.run_hookrules(&["install"]).assert_success(), "Already registered");
    assert_contains(&sandbox.run_hookrules(&["status"]).assert_success(), "No problems");
    assert_eq!(count_wake_registrations(), 1);
    sandbox.run_hookrules(&["uninstall"]).assert_success();
    assert!(!sandbox.home.join(".claude/settings.json").exists());
}

#[test]
fn a_failure_report_that_the_action_does_not_support_is_an_error() {
    for (action, report) in [("run", "wake"), ("spawn", "deny")] {
        let sandbox = Sandbox::with_rules(&build_script_rule("Stop", action, "true", &format!("failure = '{report}'")));
        assert_contains(&sandbox.run_hookrules(&["check"]).assert_failure(), &format!("cannot `{report}`"));
    }
}

#[test]
fn a_default_failure_report_does_not_apply_to_jobs() {
    let rules = "[defaults]\nfailure = 'deny'\n".to_owned() + &build_script_rule("Stop", "spawn", "true", "");
    Sandbox::with_rules(&rules).run_hookrules(&["check"]).assert_success();
}
