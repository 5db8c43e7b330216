//! Tests of `hookrules explain`, which shows how the rules would handle an event, and of its consistency with `hook`.

use std::fs;

use crate::sandbox::*;

#[test]
fn explain_shows_actual_and_expected_values_and_the_planned_actions() {
    let rules = [
        build_rule("other-event", "SessionEnd", "skip", ""),
        build_rule("other-folder", "Stop", "skip", "when.project = '~/clients/**'"),
        build_rule("excepted", "Stop", "skip", "unless.exists = '.git'"),
        build_rule("too-long", "Stop", "skip", "when.prompts = '>= 3'"),
        build_rule("later", "Stop", "arm", "debounce = '90s'\ncommand = 'echo \"a b\" {{session_id}}'\ndir = '~/out'"),
        build_rule("unreached", "Stop", "log", ""),
    ];
    let sandbox = Sandbox::new();
    sandbox.write_file("project/rules/demo.toml", rules.concat());
    // Claude Code stores a project's transcripts in a directory that is named after the project path.
    let directory_name = sandbox.project.to_str().unwrap().replace(|c: char| !c.is_ascii_alphanumeric(), "-");
    sandbox.write_file(&format!(".claude/projects/{directory_name}/latest.jsonl"), build_prompt_line("hi"));
    let text = sandbox
        .run_hookrules(&["explain", "--event", "stop"])
        .assert_success()
        .replace(sandbox.home.to_str().unwrap(), "HOME");
    let (prefix, suffix) = text.split_once("time:    ").unwrap();
    let due_at: jiff::Timestamp = format!("{}Z", &suffix[..19]).parse().unwrap();
    assert!((0..=90).contains(&due_at.duration_since(jiff::Timestamp::now()).as_secs()));
    insta::assert_snapshot!("explain", format!("{prefix}time:    TIME{}", &suffix[19..]));
    assert!(!sandbox.get_state_path("").exists() && !sandbox.home.join("out").exists());
}

#[test]
fn explain_shows_the_value_that_each_tool_condition_evaluated() {
    let conditions = [
        "when.shell = 'psql DROP'",
        "when.regex.tool_input.cmd = 'x'",
        "when.tool = 'Edit'",
        "when.host = 'codex'",
        "when.cwd = '/x'",
    ];
    let sandbox = Sandbox::with_rules(
        &conditions
            .iter()
            .enumerate()
            .map(|(index, condition)| build_rule(&index.to_string(), "PreToolUse", "skip", condition))
            .collect::<String>(),
    );
    let text = sandbox.run_hookrules(&["explain", "--shell", "ls && psql -c \"DROP x\""]).assert_success();
    for expected in [
        "got `ls`, `psql -c 'DROP x'`",
        "got nothing; tool_input has command",
        "got `Bash`",
        "got `claude`",
        "/project`",
    ] {
        assert_contains(&text, expected);
    }
}

#[test]
fn explain_reads_current_throttles_and_timers_without_modifying_state() {
    let sandbox = Sandbox::with_rules(&build_script_rule("Stop", "spawn", "true", "limit = '1/1h'"));
    sandbox.write_rules("timer", build_script_rule("Stop", "arm", "true", "debounce = '1h'\ncancel_on = 'PreToolUse'"));
    sandbox.write_rules("warn", build_rule("once", "Stop", "warn", "once = true\nmessage = 'x'"));
    sandbox.send_event("Stop", "s1");
    sandbox.wait_for_records(1, "succeeded");
    sandbox.kill_worker();
    let read_state_files = || {
        list_files(sandbox.get_state_path("")).into_iter().map(|path| (fs::read(&path).ok(), path)).collect::<Vec<_>>()
    };
    wait_until("the supervisor to end", || sandbox.list_processes().is_empty());
    let initial_files = read_state_files();
    // A `stage` names the check that kept a rule from firing. `window` is the throttle check (`limit`, `once`).
    let rule_results = sandbox.explain_payload(sandbox.build_payload("Stop", json!({"turn": 2})))["rules"].clone();
    assert_eq!(
        [&rule_results[0]["stage"], &rule_results[1]["stage"], &rule_results[2]["stage"]],
        [&json!("window"), &Value::Null, &json!("window")]
    );
    assert_contains(
        &sandbox.explain_payload(sandbox.build_payload("PreToolUse", json!({})))["notes"].to_string(),
        "timer/job would be cancelled",
    );
    assert!(initial_files == read_state_files());
}

#[test]
fn explain_last_and_replay_read_recorded_events() {
    let sandbox = Sandbox::with_rules(&build_rule(
        "r",
        "Stop",
        "log",
        "when.env.MODE = 'f*'\nwhen.prompts = 1\nwhen.interactive = false",
    ));
    sandbox.write_file("t.jsonl", build_prompt_line("hi"));
    sandbox.send_event("Stop", "before");
    assert_contains(&sandbox.run_hookrules(&["explain", "--last"]).assert_failure(), "hookrules record");
    sandbox.run_hookrules(&["record", "1h"]).assert_success();
    sandbox.run_hook_with_env(
        &[("MODE", "fast"), ("OTHER", "hush"), ("CLAUDE_CODE_ENTRYPOINT", "sdk-cli")],
        sandbox.build_payload("Stop", json!({})),
    );
    sandbox.send_bash_call("ls");
    sandbox.run_hookrules(&["record", "--stop"]).assert_success();
    sandbox.send_event("Stop", "after");
    assert_eq!(sandbox.run_hookrules_json(&["explain", "--last"])["event"], "PreToolUse");
    assert_eq!(sandbox.run_hookrules_json(&["explain", "--last", "--event", "Stop"])["fired"][0]["rule"], "r");
    let replay_summary = sandbox.run_hookrules_json(&["replay"]);
    assert_eq!([&replay_summary["events"], &replay_summary["outcomes"]["logged"]], [2, 1]);
    assert!(!fs::read_to_string(sandbox.get_state_path("trace.jsonl")).unwrap().contains("hush"));
    // Set the end time of the recording (Unix milliseconds) to 1970, so that the next hook deletes the trace.
    fs::write(sandbox.get_state_path("recording.json"), "1000").unwrap();
    sandbox.send_event("Stop", "much later");
    assert!(!sandbox.get_state_path("trace.jsonl").exists());
}

/// Returns the TOML text of a PreToolUse rule named `r{index}` with a random action, conditions and throttles.
fn generate_rule(index: usize, random: &mut fastrand::Rng) -> String {
    let conditions = [
        "tool = 'Bash'",
        "tool = ['Edit', 'Read']",
        "shell = 'git push -f'",
        "shell = 'ls'",
        "file = '*.rs'",
        "env.FLAG = true",
        "regex.tool_input.command = '(?i)PUSH|^ls'",
        "cwd = '~/**'",
        "prompts = '> 0'",
        "field.session_id = 'a'",
        "exists = 'none'",
    ];
    let actions = ["skip", "log", "deny", "ask", "context", "warn", "spawn", "arm", "run"];
    let action = actions[random.usize(..actions.len())];
    let mut keys = std::collections::BTreeMap::new();
    for condition in (0..random.usize(..3)).map(|_| conditions[random.usize(..conditions.len())]).collect::<Vec<_>>() {
        let (key, value) = condition.split_once(" = ").unwrap();
        keys.insert(format!("{}.{key}", if random.u8(..3) == 0 { "unless" } else { "when" }), value);
    }
    let optional_keys =
        [("once", "true"), ("cooldown", "'1h'"), ("limit", "'2/1h'"), ("continue", "true"), ("continue", "false")];
    keys.extend(optional_keys.into_iter().filter(|_| random.u8(..5) == 0).map(|(key, value)| (key.into(), value)));
    let action_keys = match action {
        "arm" => "command = 'true'\ndebounce = '1h'",
        "spawn" | "run" => "command = 'true'",
        _ => "message = '{{rule}} {{file?}}'",
    };
    build_rule(
        &format!("r{index}"),
        "PreToolUse",
        action,
        &keys.iter().map(|(key, value)| format!("{key} = {value}\n")).chain([action_keys.into()]).collect::<String>(),
    )
}

#[test]
fn explain_and_hook_agree_on_random_rules_and_events() {
    let mut total_fired_count = 0;
    for seed in 0..12 {
        let (sandbox, mut random) = (Sandbox::new(), fastrand::Rng::with_seed(seed));
        (0..3).for_each(|set_index| {
            _ = sandbox.write_rules(
                &set_index.to_string(),
                (0..4).map(|index| generate_rule(set_index * 4 + index, &mut random)).collect::<String>(),
            )
        });
        for event_index in 0..8 {
            let inputs = [
                ("Bash", json!({"command": "git push -uf"})),
                ("Bash", json!({"command": "ls"})),
                ("Edit", json!({"file_path": "a.rs"})),
            ];
            let (tool, input) = random.choice(inputs).unwrap();
            let payload = sandbox.build_payload("PreToolUse", json!({"session_id": if random.bool() { "a" } else { "b" }, "tool_name": tool, "tool_input": input, "n": event_index}));
            let env = [("FLAG", if random.bool() { "1" } else { "" }), ("CLAUDE_CODE_ENTRYPOINT", "sdk-cli")];
            let explanation: Value = serde_json::from_str(
                &run_with_stdin(sandbox.build_command(&["explain", "-", "--json"]).envs(env), &payload)
                    .assert_success(),
            )
            .unwrap();
            let read_fired_records =
                || sandbox.read_journal("skipped,logged,denied,asked,context,warned,ran,armed,queued");
            let previous_record_count = read_fired_records().len();
            assert_eq!(sandbox.run_hook_with_env(&env, &payload), explanation["reply"], "seed {seed}");
            wait_until("the worker to empty the inbox", || list_files(sandbox.get_state_path("inbox")).is_empty());
            let collect_rule_names = |records: &[Value]| {
                records.iter().map(|record| record["rule"].to_string()).collect::<std::collections::BTreeSet<_>>()
            };
            let fired_rules = collect_rule_names(&read_fired_records()[previous_record_count..]);
            assert_eq!(fired_rules, collect_rule_names(explanation["fired"].as_array().unwrap()), "seed {seed}");
            total_fired_count += fired_rules.len();
        }
    }
    assert!(total_fired_count > 100);
}
