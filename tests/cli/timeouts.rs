//! Tests of `run` commands under the hook timeout, the time after which the host (the coding agent) kills a hook.

use nix::sys::signal::Signal;

use crate::sandbox::*;

/// The TOML keys of a command that ignores SIGTERM, writes its PID to `~/pid`, and sleeps for 10 minutes.
const HANGING_COMMAND_KEYS: &str =
    "command = ['sh', '-c', 'trap \"\" TERM; echo $$ > ~/pid; sleep 600']\ntimeout = '5m'";

#[test]
fn a_denied_event_starts_no_command_and_consumes_no_throttle() {
    let sandbox = Sandbox::new();
    sandbox.write_rules("a", build_script_rule("UserPromptSubmit", "run", "echo >> ran", "once = true"));
    sandbox.write_rules("b", build_rule("no", "UserPromptSubmit", "deny", "when.field.prompt = 'bad'"));
    assert_eq!(sandbox.run_hook("UserPromptSubmit", json!({"prompt": "bad"}))["decision"], "block");
    assert_contains(&sandbox.wait_for_records(1, "held"), "already denied");
    assert_eq!(sandbox.read_file("ran"), "");
    sandbox.run_hook("UserPromptSubmit", json!({"prompt": "good"}));
    assert_eq!(sandbox.read_file("ran"), "\n");
}

#[test]
fn a_stop_allowed_by_the_consecutive_denial_limit_runs_its_commands() {
    let sandbox = Sandbox::new();
    sandbox.write_rules("a", build_rule("no", "Stop", "deny", ""));
    sandbox.write_rules("b", build_script_rule("Stop", "run", "echo >> ran", ""));
    assert_eq!([(); 4].map(|()| sandbox.send_event("Stop", "a")["decision"] == "block"), [true, true, true, false]);
    assert_eq!(sandbox.read_file("ran"), "\n");
}

#[test]
fn a_hanging_command_leaves_time_for_the_next_command_to_deny() {
    let sandbox = Sandbox::new();
    sandbox.write_rules("a", build_rule("hangs", "UserPromptSubmit", "run", HANGING_COMMAND_KEYS));
    sandbox.write_rules("b", build_rule("no", "UserPromptSubmit", "run", "command = 'false'\nfailure = 'deny'"));
    let mut hook = sandbox.build_command(&["hook", "--host", "claude", "--timeout", "4s"]);
    assert_eq!(
        run_with_stdin(&mut hook, sandbox.build_payload("UserPromptSubmit", json!({}))).parse_reply()["decision"],
        "block"
    );
    assert_contains(&sandbox.wait_for_records(1, "failed"), "the time remaining in the host's hook timeout");
}

#[test]
fn a_registration_without_a_timeout_uses_the_host_default() {
    let sandbox = Sandbox::with_rules(&build_rule("hangs", "SessionEnd", "run", HANGING_COMMAND_KEYS));
    sandbox.send_event("SessionEnd", "a");
    assert_contains(&sandbox.wait_for_records(1, "failed"), "the time remaining in the host's hook timeout");
}

#[test]
fn a_hook_that_is_killed_during_a_command_still_writes_its_journal_records() {
    let sandbox = Sandbox::with_rules(
        &(build_rule("seen", "Stop", "log", "") + &build_rule("hangs", "Stop", "run", HANGING_COMMAND_KEYS)),
    );
    // The file `swept` marks garbage collection as done. Otherwise its process would be a third child of the hook.
    sandbox.write_file(".local/state/hookrules/swept", "");
    let hook = spawn_with_stdin(&mut sandbox.build_command(&["hook"]), sandbox.build_payload("Stop", json!({})));
    wait_until("the command and its watchdog", || {
        sandbox.read_file("pid").ends_with('\n') && count_children(hook.id()) == 2
    });
    send_signal(hook.id() as i32, Signal::SIGKILL);
    wait_for_output(hook);
    assert_contains(&sandbox.wait_for_records(1, "interrupted"), "the hook was terminated");
    sandbox.wait_for_records(1, "logged");
    wait_until("the command to end", || !is_alive(&sandbox.read_file("pid")));
}

#[test]
fn install_registers_sufficient_timeouts_and_check_reports_insufficient_ones() {
    let sandbox = Sandbox::new();
    // Returns the registered `timeout` in seconds, and the value of the `--timeout` argument of the registered command.
    let get_timeouts = |event: &str| {
        let settings: Value = serde_json::from_str(&sandbox.read_file(".claude/settings.json")).unwrap();
        let registration = &settings["hooks"][event][0]["hooks"][0];
        (registration["timeout"].clone(), registration["args"][4].clone())
    };
    sandbox.run_hookrules(&["install"]).assert_success();
    assert_eq!(
        [get_timeouts("UserPromptSubmit"), get_timeouts("SessionEnd")],
        [(json!(600), json!("600s")), (json!(60), json!("60s"))]
    );

    for set in ["a", "b"] {
        sandbox.write_rules(set, build_rule("slow", "Stop", "run", "command = 'true'\ntimeout = '6m'"));
    }
    let output = sandbox.run_hookrules(&["check", "--strict"]).assert_failure();
    assert_contains(
        &output,
        "rules of Stop may take 12m, but the hook timeout of Claude Code is 10m. Run `hookrules install`",
    );
    sandbox.run_hookrules(&["install"]).assert_success();
    sandbox.run_hookrules(&["check", "--strict"]).assert_success();
    // `install` does not lower a timeout, because the rules of another project may need the higher value.
    sandbox.write_rules("b", "");
    sandbox.run_hookrules(&["install"]).assert_success();
    // 723 seconds is the two 6-minute timeouts plus a margin of 3 seconds.
    assert_eq!(get_timeouts("Stop"), (json!(723), json!("723s")));

    sandbox.write_rules("b", build_rule("slow", "SessionEnd", "run", "command = 'true'\ntimeout = '10s'"));
    sandbox.run_hookrules(&["check", "--strict"]).assert_success();
    assert_contains(
        &sandbox.run_hookrules(&["check", "--strict", "--host", "codex"]).assert_failure(),
        "hook timeout of Codex is 3s. Lower",
    );
}
