//! The keys, values and digests that users' scripts and stored state depend on. Most derive from Rust names.
//!
//! A newer release may add a line to a snapshot of this module, but may not change or remove a line.
//! src/store/tests.rs has the optional keys of the stored types.

use std::collections::BTreeSet;
use std::fs;

use regex::{Captures, Regex};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::sandbox::*;

/// The home directory in which release 0.2.0 wrote tests/fixtures/state-2.
const FIXTURE_HOME: &str = "/home/user";
/// Claude Code's settings before hookrules changed them in the fixture. `uninstall` must restore this text.
const ORIGINAL_SETTINGS: &str = r#"{
   "hooks": {"PostToolUse": [{"matcher": "Bash", "hooks": [{"type": "command", "command": "true"}]}]}
}
"#;

fn compute_digest<T: AsRef<[u8]>>(parts: &[T]) -> u64 {
    parts.iter().fold(0, |seed, part| xxh3_64_with_seed(part.as_ref(), seed))
}

fn format_digest<T: AsRef<[u8]>>(parts: &[T]) -> String {
    format!("{:012x}", compute_digest(parts))
}

fn format_transcript_row(text: &str) -> String {
    format!("{}\n", json!({"type": "user", "uuid": text, "message": {"role": "user", "content": text}}))
}

/// Returns the content of `given.bin` after the rule `rule_name` has received the transcript row `uuid`.
fn compute_delivered_row_key(rule_file: &str, rule_name: &str, uuid: &str) -> [u8; 8] {
    let row_id = compute_digest(&[uuid]) | 1 << 63;
    compute_digest(&[rule_file.as_bytes(), rule_name.as_bytes(), &row_id.to_le_bytes()]).to_le_bytes()
}

/// Returns the digests in the fixture that depend on the home directory, computed for `home`.
fn compute_path_digests(home: &str) -> Vec<String> {
    let (project, rule_file) = (format!("{home}/project"), format!("{home}/project/rules/all.toml"));
    let mut digests = vec![
        format_digest(&[&project]),
        format_digest(&[format!("{project}/rules")]),
        format_digest(&[format!("last good: {home}/.config/hookrules/rules")]),
        format_digest(&[format!("{home}/.claude/settings.json")]),
    ];
    let suffixes: [&[&str]; 13] = [
        &["fails"],
        &["fails", "starts"],
        &["retries"],
        &["breaker"],
        &["breaker", &project],
        &["slow"],
        &["timer"],
        &["timer", "key", "armed"],
        &["timer", "key", "in-inbox"],
        &["distil"],
        &["distil", "mark", "distilled", "t.jsonl"],
        &["distil", "mark", "distilled", &format!("{home}/t.jsonl")],
        &["once", "key", "prompted"],
    ];
    digests.extend(suffixes.map(|suffix| format_digest(&[&[rule_file.as_str()], suffix].concat())));
    digests
}

/// Copies tests/fixtures/state-2 into a sandbox, and adapts its paths, digests, timestamps and mount namespace.
fn restore_format_2_state() -> Sandbox {
    let sandbox = Sandbox::with_home("home");
    let home = sandbox.home.to_str().unwrap();
    let source = format!("{REPOSITORY_ROOT}/tests/fixtures/state-2");
    let pause: Value = serde_json::from_str(&read_repository_file("tests/fixtures/state-2/paused.json")).unwrap();
    let fixture_age_millis = jiff::Timestamp::now().as_millisecond() - pause["since"].as_i64().unwrap();
    let namespace = fs::read_link("/proc/self/ns/mnt")
        .map_or("null".into(), |link| link.to_str().unwrap().replace(|c: char| !c.is_ascii_digit(), ""));
    let digests: Vec<_> = compute_path_digests(FIXTURE_HOME).into_iter().zip(compute_path_digests(home)).collect();
    // Matches a Unix time in milliseconds (group 2), an RFC 3339 timestamp (group 3) or a mount namespace ID.
    let variable_value_pattern = Regex::new(r#"(?m)(^|[:\[])(\d{13})\b|"(\d{4}-[-\dT:.]+Z)"|"namespace":\d+"#).unwrap();
    let adapt_text = |text: &str| {
        let text = digests.iter().fold(text.replace(FIXTURE_HOME, home), |text, (old, new)| text.replace(old, new));
        let replace_value = |captures: &Captures| match (captures.get(2), captures.get(3)) {
            (Some(millis), _) => {
                format!("{}{}", &captures[1], millis.as_str().parse::<i64>().unwrap() + fixture_age_millis)
            }
            (_, Some(timestamp)) => {
                let timestamp: jiff::Timestamp = timestamp.as_str().parse().unwrap();
                format!("\"{}\"", timestamp + jiff::SignedDuration::from_millis(fixture_age_millis))
            }
            _ => format!("\"namespace\":{namespace}"),
        };
        variable_value_pattern.replace_all(&text, replace_value).into_owned()
    };
    let mut original_text = String::new();
    for path in list_files(&source) {
        let name = path.strip_prefix(&source).unwrap().to_str().unwrap();
        let mut bytes = fs::read(&path).unwrap();
        original_text += name;
        if let Ok(text) = str::from_utf8(&bytes) {
            original_text += text;
            bytes = adapt_text(text).into_bytes();
        }
        sandbox.write_file(&format!(".local/state/hookrules/{}", adapt_text(name)), bytes);
    }
    for (index, (digest, _)) in digests.iter().enumerate() {
        assert!(original_text.contains(digest), "the fixture does not contain digest {index}, {digest}");
    }
    // The trust store contains the text of each rule file.
    for path in list_files(sandbox.get_state_path("approved")) {
        let trust_record: Value = serde_json::from_slice(&fs::read(path).unwrap()).unwrap();
        // A checkout is a pair of a rule directory and a map from file name to trusted text.
        let checkout = &trust_record["checkouts"][0];
        for (name, text) in checkout[1].as_object().unwrap() {
            sandbox.write_file(&format!("{}/{name}", checkout[0].as_str().unwrap()), text.as_str().unwrap());
        }
    }
    sandbox
        .write_file(".claude/settings.json", adapt_text(&read_repository_file("tests/fixtures/state-2-settings.json")));
    sandbox.write_file("t.jsonl", format_transcript_row("old"));
    sandbox
}

/// Returns the distinct values of `key` in the JSON array `rows`, sorted and separated by spaces.
fn join_distinct_values(rows: &Value, key: &str) -> String {
    let mut values: Vec<_> = rows.as_array().unwrap().iter().map(|row| row[key].as_str().unwrap()).collect();
    values.sort_unstable();
    values.dedup();
    values.join(" ")
}

#[test]
fn state_of_format_2_is_read_completely() {
    let sandbox = restore_format_2_state();
    let status = sandbox.run_hookrules_json(&["status"]);
    // The job that was running has no supervisor in this sandbox, so its outcome is `interrupted`.
    assert_eq!(
        ["timers", "waiting", "running", "failed"].map(|phase| join_distinct_values(&status[phase], "session")),
        ["armed in-inbox", "backoff waiting", "", "breaker failed running"]
    );
    assert_eq!(
        (join_distinct_values(&status["sets"], "set"), join_distinct_values(&status["sets"], "state")),
        ("all imported user".into(), "live".into())
    );
    assert_eq!((&status["brakes"][0]["rule"], &status["brakes"][0]["failures"]), (&json!("all/breaker"), &json!(5)));
    assert_eq!((&status["limits"][0]["used"], &status["switched_off"]), (&json!(1), &json!(["all/disabled"])));
    assert_eq!((&status["paused"], &status["last_event"]["event"]), (&json!(true), &json!("Stop")));
    assert!(status["paused_until"].is_string() && status["recording_until"].is_string(), "{status:#}");
    let count_lines = |name: &str| read_repository_file(&format!("tests/fixtures/state-2/{name}")).lines().count();
    assert_eq!(
        sandbox.run_hookrules(&["log", "--json"]).assert_success().lines().count(),
        count_lines("journal.jsonl")
    );
    assert_eq!(sandbox.run_hookrules_json(&["replay"])["events"], count_lines("trace.jsonl"));
    let failed_job = status["failed"].as_array().unwrap().iter().find(|job| job["session"] == "failed").unwrap();
    let failed_id = failed_job["id"].as_str().unwrap();
    assert_contains(&sandbox.run_hookrules(&["log", "--job", failed_id]).assert_success(), "\nits output");

    let send_prompt =
        |session: &str| sandbox.run_hook("UserPromptSubmit", json!({"session_id": session, "prompt": "hi"}));
    let reply = send_prompt("prompted");
    assert_contains(get_system_message(&reply), "all/fails failed: exit 3");
    assert!(!get_system_message(&reply).contains("the first prompt"), "{reply}");
    assert_contains(get_system_message(&send_prompt("notified")), "the first prompt\na deferred warning");
    assert_contains(
        send_prompt("distilled")["hookSpecificOutput"]["additionalContext"].as_str().unwrap(),
        "the result",
    );
    let call_tool = |tool: &str| sandbox.run_hook("PreToolUse", json!({"tool_name": tool}));
    assert_eq!(
        (get_denial_reason(&call_tool("Write")), get_denial_reason(&call_tool("Read"))),
        (Some("no writes"), None)
    );

    sandbox.write_file("fixed", "");
    sandbox.run_hookrules(&["resume"]).assert_success();
    sandbox.run_hookrules(&["retry", failed_id]).assert_success();
    sandbox.wait_for_file("ran", "failed\n");
    sandbox.send_event("SessionEnd", "armed");
    sandbox.wait_for_file("ran", "failed\narmed\n");
    sandbox.append_to_file("t.jsonl", &format_transcript_row("new"));
    sandbox.send_event("Stop", "distilled");
    sandbox.wait_for_file("delivered", "User: new\n\n");
    sandbox.wait_for_records(1, "interrupted");
    assert_eq!(sandbox.read_journal("error"), [] as [Value; 0]);

    sandbox.run_hookrules(&["uninstall"]).assert_success();
    assert_eq!(sandbox.read_file(".claude/settings.json"), ORIGINAL_SETTINGS);
}

/// Adds a line for each key path in `value`, with the JSON type, or with the value if the key has an enum type.
fn collect_key_paths(path: &str, value: &Value, lines: &mut BTreeSet<String>) {
    let is_enum =
        ["action", "stage", "outcome", "severity", "state", "host"].contains(&path.rsplit('.').next().unwrap());
    let description = match value {
        Value::Object(object) => {
            for (key, member) in object {
                collect_key_paths(&format!("{path}.{key}"), member, lines);
            }
            return;
        }
        Value::Array(items) if !items.is_empty() => {
            for item in items {
                collect_key_paths(&format!("{path}[]"), item, lines);
            }
            return;
        }
        Value::Array(_) => "[]".into(),
        Value::String(_) if is_enum => value.to_string(),
        Value::String(_) => "string".into(),
        Value::Number(_) => "number".into(),
        Value::Bool(_) => "boolean".into(),
        Value::Null => "null".into(),
    };
    lines.insert(format!("{path}: {description}"));
}

/// Formats the key paths of `outputs`, which are pairs of a name and a stream of JSON values.
fn format_key_paths(outputs: &[(&str, String)]) -> String {
    let mut lines = BTreeSet::new();
    for (name, text) in outputs {
        assert!(!text.is_empty(), "`{name}` is empty");
        for value in serde_json::Deserializer::from_str(text).into_iter() {
            collect_key_paths(name, &value.unwrap(), &mut lines);
        }
    }
    Vec::from_iter(lines).join("\n")
}

fn run_with_json(sandbox: &Sandbox, arguments: &[&str]) -> String {
    sandbox.run_hookrules(&[arguments, &["--json"]].concat()).stdout
}

#[test]
fn status_log_and_stats_keep_their_json_keys() {
    let sandbox = restore_format_2_state();
    let outcomes = "skipped logged denied asked allowed context warned ran held limited dropped armed cancelled \
        queued started succeeded retrying failed expired interrupted changed error";
    for outcome in outcomes.split(' ') {
        let record = json!({"at": jiff::Timestamp::now(), "session": "s", "event": "Stop", "set": "all", "rule": "once",
            "outcome": outcome, "why": "", "ms": 1});
        sandbox.append_to_file(".local/state/hookrules/journal.jsonl", &format!("{record}\n"));
        assert_eq!(sandbox.read_journal(outcome).last(), Some(&record));
    }
    let mut outputs = Vec::from(["status", "log", "stats"].map(|name| (name, run_with_json(&sandbox, &[name]))));

    let sandbox = Sandbox::with_rules(&build_script_rule("Stop", "spawn", BLOCKING_SCRIPT, ""));
    let guard = build_rule("guard", "PreToolUse", "deny", "");
    sandbox.write_file("project/rules/edited.toml", &guard);
    let deleted_file = sandbox.write_file("project/rules/deleted.toml", &guard);
    sandbox.run_hookrules(&["trust"]).assert_success();
    fs::remove_file(deleted_file).unwrap();
    sandbox.append_to_file("project/rules/edited.toml", "message = 'edited'");
    sandbox.write_file("project/rules/untrusted.toml", &guard);
    sandbox.write_rules("broken", "[[rule]");
    sandbox.send_event("Stop", "s");
    sandbox.wait_for_records(1, "started");
    run_with_stdin(sandbox.build_command(&["pause"]).env("CLAUDECODE", "1"), "").assert_success();
    outputs.push(("status", run_with_json(&sandbox, &["status"])));
    insta::assert_snapshot!("status-log-stats", format_key_paths(&outputs));
}

#[test]
fn explain_check_and_replay_keep_their_json_keys() {
    let rules = [
        build_rule("event", "SessionEnd", "log", ""),
        build_rule("env", "PreToolUse", "skip", "when.env.UNSET = true"),
        build_rule("cwd", "PreToolUse", "ask", "when.cwd = '/nonexistent'"),
        build_rule("fields", "PreToolUse", "deny", "when.field.tool_input.missing = true"),
        build_rule("transcript", "PreToolUse", "context", "when.transcript_size = '> 1MB'\nmessage = 'm'"),
        build_rule("window", "PreToolUse", "warn", "once = true\nmessage = 'm'"),
        build_rule("action", "PreToolUse", "log", "message = '{{tool_input.missing}}'"),
        build_rule("allow", "PreToolUse", "allow", "when.shell = 'ls'"),
        build_rule("run", "PreToolUse", "run", "command = 'true'\ncontinue = true"),
        build_rule("delegate", "PreToolUse", "delegate", "command = 'true'"),
        build_rule("spawn", "PreToolUse", "spawn", "command = 'true'\ncontinue = true"),
        build_rule("arm", "PreToolUse", "arm", "command = 'true'\ndebounce = '1s'"),
    ];
    let sandbox = Sandbox::with_rules(&rules.concat());
    let call = json!({"tool_name": "Bash", "tool_input": {"command": "cat a > b; rm c"}});
    let payload = sandbox.build_payload("PreToolUse", call.clone());
    let mut outputs = vec![("explain", sandbox.explain_payload(&payload).to_string())];
    sandbox.write_file("project/.git/HEAD", "ref: refs/heads/main\n");
    let prompt = json!({"type": "user", "uuid": "a", "sessionId": "s1", "cwd": sandbox.project,
        "timestamp": jiff::Timestamp::now(), "message": {"role": "user", "content": "hi"}});
    sandbox.write_file("t.jsonl", format!("{prompt}\n"));
    sandbox.run_hookrules(&["record"]).assert_success();
    sandbox.run_hook_with_env(&[("HOOKRULES_JOB", "1")], &payload);
    outputs.push(("trace", fs::read_to_string(sandbox.get_state_path("trace.jsonl")).unwrap()));
    outputs.push(("replay", run_with_json(&sandbox, &["replay"])));
    sandbox.run_hookrules(&["pause"]).assert_success();
    outputs.push(("explain", sandbox.explain_payload(&payload).to_string()));

    let tool_use = json!({"type": "assistant", "uuid": "b", "parentUuid": "a", "timestamp": jiff::Timestamp::now(),
        "message": {"role": "assistant", "content": [{"type": "tool_use", "name": "Bash", "input": call["tool_input"]}]}});
    sandbox.write_file(".claude/projects/project/s1.jsonl", format!("{prompt}\n{tool_use}\n"));
    sandbox.write_file(".claude/projects/project/s2.jsonl", "{\"unknown\": \"format\"}\n");
    outputs.push(("replay --history", run_with_json(&sandbox, &["replay", "--history", "--all"])));

    sandbox.write_rules("set", build_rule("warning", "Stop", "spawn", "command = 'missing-program'"));
    sandbox.write_rules("broken", "[[rule]");
    sandbox.write_rules("note", build_rule("note", "SessionEnd", "log", ""));
    outputs.push(("check", run_with_json(&sandbox, &["check", "--host", "codex"])));
    insta::assert_snapshot!("explain-check-replay", format_key_paths(&outputs));
}

#[test]
fn stored_files_keep_their_names_and_digests() {
    let command_keys = "dir = '~'\n\
        command = ['sh', '-c', 'echo its output; test -e fixed && echo $SESSION >> ran || exit 3']\n\
        env.SESSION = '{{session_id}}'";
    let sandbox = Sandbox::with_home("home");
    let reader_keys = "command = 'cat'\nstdin = 'new_conversation'\nsuccess = 'wake'\ncontinue = true";
    let rules = [
        "[defaults]\nlimit = '9/1h'\n".into(),
        build_rule("reader", "Stop", "spawn", reader_keys),
        build_rule("timer", "Stop", "arm", &format!("{command_keys}\ndebounce = '1h'\nlock = 'shared'")),
        build_rule("deferred", "Notification", "warn", "message = 'm'\nonce = true"),
        build_rule("ask", "PreToolUse", "ask", ""),
        build_rule("delegate", "PermissionRequest", "delegate", "command = 'true'"),
        build_rule("again", "SubagentStop", "deny", ""),
    ];
    let rule_file = sandbox.write_rules("set", rules.concat());
    let rule_file = rule_file.to_str().unwrap();
    let untrusted_file = sandbox.write_file("project/rules/untrusted.toml", build_rule("r", "Stop", "log", ""));
    let (project, transcript) =
        (sandbox.project.to_str().unwrap(), sandbox.write_file("t.jsonl", format_transcript_row("old")));
    sandbox.run_hookrules(&["install"]).assert_success();
    sandbox.send_event("Stop", "s");
    let model_notices_path = format!("sessions/{}.jsonl", format_digest(&["model", "s", ""]));
    wait_until("the job's result", || sandbox.get_state_path(&model_notices_path).exists());
    sandbox.run_hook("PreToolUse", json!({"session_id": "t", "tool_name": "Read", "tool_input": {}}));
    sandbox.send_event("Notification", "t");
    sandbox.send_event("SubagentStop", "t");

    let expected_files = [
        format!("memos/{}", format_digest(&[rule_file, "deferred", "key", "t"])),
        format!("memos/{}", format_digest(&["told", untrusted_file.to_str().unwrap()])),
        format!("memos/{}", format_digest(&["asked", "t", "\"Read\"", "{}"])),
        format!("memos/{}", format_digest(&["SubagentStop", "t", ""])),
        format!("sessions/{}.jsonl", format_digest(&["session", "t"])),
        format!("sessions/{}.jsonl", format_digest(&["rules", &format!("{project}/rules")])),
        format!("sessions/{}.idle", format_digest(&["s"])),
        format!("sessions/{}.stop.lock", format_digest(&["s"])),
        format!("pending/{}", format_digest(&[project])),
        format!("pending/{}", format_digest(&[rule_file, "timer", "key", "s"])),
    ];
    for name in expected_files {
        assert!(
            sandbox.get_state_path(&name).exists(),
            "expected {name} in {:#?}",
            list_files(sandbox.get_state_path(""))
        );
    }
    assert_eq!(
        fs::read(sandbox.get_state_path("given.bin")).unwrap(),
        compute_delivered_row_key(rule_file, "reader", "old")
    );
    assert_eq!(
        fs::read(format!("{REPOSITORY_ROOT}/tests/fixtures/state-2/given.bin")).unwrap(),
        compute_delivered_row_key("/home/user/project/rules/all.toml", "distil", "old")
    );

    let schedule = fs::read_to_string(sandbox.get_state_path("schedule.jsonl")).unwrap();
    let expected_members = [
        ("rule", format_digest(&[rule_file, "reader"])),
        ("keyed", format_digest(&[rule_file, "timer", "key", "s"])),
        ("mark", format_digest(&[rule_file, "reader", "mark", "s", "t.jsonl"])),
        ("former_mark", format_digest(&[rule_file, "reader", "mark", "s", transcript.to_str().unwrap()])),
        ("shared_limit", format_digest(&["limit", rule_file])),
        ("lock", format_digest(&["shared"])),
        // Release 0.2.0 stored this digest for the same command. Another value would reset the circuit breakers.
        ("command", "11e3519a969f691c".into()),
    ];
    for (key, digest) in expected_members {
        assert_contains(&schedule, &format!("\"{key}\":\"{digest}\""));
    }
    assert_contains(&schedule, &format!("\"{}\":{{\"stamps\"", format_digest(&["limit", rule_file, "starts"])));
    assert!(schedule.starts_with("{\"changes\":{\"jobs\":") && schedule.contains("},\"applied\":[\""), "{schedule}");
    let undo_name =
        format!("installs/{}.json", format_digest(&[sandbox.home.join(".claude/settings.json").to_str().unwrap()]));
    let undo: Value = serde_json::from_slice(&fs::read(sandbox.get_state_path(&undo_name)).unwrap()).unwrap();
    assert_eq!(undo, json!({"stripped": undo["stripped"].as_str().unwrap(), "edits": null, "new_folders": 1}));
}

#[test]
fn delivery_records_keep_their_byte_layout() {
    /// The postcard layout: the payload's digest, the digests of the registrations, and the time in milliseconds.
    type DeliveryRecords = Vec<(u64, Vec<u64>, i64)>;
    let name = format!("sessions/{}.arrivals", format_digest(&["prompted"]));
    let released_bytes = fs::read(format!("{REPOSITORY_ROOT}/tests/fixtures/state-2/{name}")).unwrap();
    let released_records: DeliveryRecords = postcard::from_bytes(&released_bytes).unwrap();

    let sandbox = Sandbox::with_rules(&build_rule("r", "UserPromptSubmit", "log", ""));
    let payload = json!({"session_id": "prompted", "transcript_path": "/home/user/t.jsonl", "cwd": "/home/user/project",
        "hook_event_name": "UserPromptSubmit", "prompt": "hello"});
    let started_at = jiff::Timestamp::now().as_millisecond();
    run_with_stdin(&mut sandbox.build_command(&["hook", "--shared"]), payload.to_string()).parse_reply();
    let bytes = fs::read(sandbox.get_state_path(&name)).unwrap();
    let current_records: DeliveryRecords = postcard::from_bytes(&bytes).unwrap();
    assert_eq!(
        (current_records[0].0, &current_records[0].1, bytes.len()),
        (released_records[0].0, &released_records[0].1, released_bytes.len())
    );
    assert!((started_at..=jiff::Timestamp::now().as_millisecond()).contains(&current_records[0].2));
}
