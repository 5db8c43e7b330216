//! The `replay` and `test` commands, which use a simulated clock.

use crate::sandbox::*;

/// Runs examples/incident.py with `arguments` and returns the trace (one JSON event per line) that it prints. The trace
/// models an incident in which a hook fired 3486 times in one night, and adds one session with a large transcript.
/// With `--large`, all 3487 transcripts are large.
pub fn generate_incident_trace(arguments: &[&str]) -> String {
    let output = std::process::Command::new("python3")
        .arg(format!("{REPOSITORY_ROOT}/examples/incident.py"))
        .args(arguments)
        .output();
    String::from_utf8(output.expect("the tests need python3").stdout).unwrap()
}

fn replay_trace(sandbox: &Sandbox, trace: &str, options: &[&str]) -> Value {
    sandbox.write_file("project/trace.jsonl", trace);
    sandbox.run_hookrules_json(&[&["replay", "trace.jsonl"], options].concat())
}

#[test]
fn the_incident_trace_starts_one_job_and_at_most_45_in_the_worst_case() {
    let sandbox = Sandbox::with_rules(&read_repository_file("rules/wiki.toml"));
    let summary = replay_trace(&sandbox, &generate_incident_trace(&[]), &[]);
    assert_eq!(
        ["events", "jobs_started", "busiest_minute", "longest_gap_seconds"].map(|key| summary[key].as_u64().unwrap()),
        [3487, 1, 75, 373]
    );
    let worst_case =
        replay_trace(&sandbox, &generate_incident_trace(&["--large"]), &["--job-takes", "4s", "--job-exit", "1"]);
    assert!(
        (6..=45).contains(&worst_case["jobs_started"].as_u64().unwrap()) && worst_case["retryable"] == 3487,
        "{worst_case}"
    );
}

#[test]
fn a_rule_has_at_most_1000_waiting_jobs() {
    let sandbox = Sandbox::with_rules(&build_rule("r", "Stop", "spawn", "command = 'true'"));
    let format_line = |session: usize| {
        format!(
            "{}\r\n",
            json!({"at": "2027-01-01T00:00:00Z", "payload": {"hook_event_name": "Stop", "session_id": session.to_string()}})
        )
    };
    let summary = replay_trace(
        &sandbox,
        &format!("\u{feff}{}\n", (0..1010).map(format_line).collect::<String>()),
        &["--job-takes", "1s"],
    );
    // Of the 1010 jobs, 1 starts immediately, 1000 wait and start later, and 9 exceed the limit.
    assert_eq!([&summary["jobs_started"], &summary["outcomes"]["limited"]], [1001, 9]);
    sandbox.append_to_file("project/trace.jsonl", "{\"at\": 3}\n");
    assert_contains(&sandbox.run_hookrules(&["replay", "trace.jsonl"]).assert_failure(), "line 1012 of the trace");
}

#[test]
fn the_scheduler_timeline_fixtures_pass() {
    let report = Sandbox::new()
        .run_hookrules(&["test", &format!("{REPOSITORY_ROOT}/tests/fixtures/timelines.toml")])
        .assert_success();
    assert_contains(
        &report,
        &format!(
            "\n{} passed, 0 failed",
            read_repository_file("tests/fixtures/timelines.toml").matches("[[test]]").count()
        ),
    );
}

#[test]
fn a_failing_test_shows_the_timeline() {
    let tests = [
        "{ event = 'Stop' },\n{ at = '10s', event = 'PreToolUse' },\n{ at = '2m', started = 'wait' }",
        "{ event = 'Stop', fires = [] }",
        "{ event = 'Stop', reply = 'deny' }",
    ];
    let tests = tests
        .iter()
        .enumerate()
        .map(|(index, steps)| format!("[[test]]\nname = 'case {index}'\nsteps = [\n{steps}]\n"));
    let sandbox = Sandbox::with_rules(
        &(build_rule("wait", "Stop", "arm", "command = 'true'\ndebounce = '1m'\ncancel_on = 'PreToolUse'")
            + &tests.collect::<String>()),
    );
    insta::assert_snapshot!("failing-test", sandbox.run_hookrules(&["test"]).assert_failure());
}
