//! Tests of the rule language: rule sets, `[defaults]`, conditions, throttles (`once`, `cooldown`, `limit`,
//! `new_prompts`) and `{{...}}` placeholders. A rule is shadowed if an earlier matching rule prevents its evaluation.

use std::os::unix::fs::symlink;

use crate::sandbox::*;

/// Returns a PreToolUse `warn` rule whose message is its `name`, so that the reply lists the rules that fired.
fn format_warn_rule(name: &str, extra_keys: &str) -> String {
    build_rule(name, "PreToolUse", "warn", &format!("message = '{name}'\n{extra_keys}"))
}

#[test]
fn each_condition_matches_or_reports_the_stage_of_its_mismatch() {
    // Each case has a condition that matches, a condition that does not, and the evaluation stage that `explain`
    // reports for the mismatch.
    let cases = [
        ("when.host = 'Claude'", "when.host = ['codex', 'gemini']", "event"),
        ("when.tool = ['Edit', 'ba*']", "when.tool = 'Bas'", "event"),
        ("when.env.SET = true", "when.env.EMPTY = true", "env"),
        ("when.env.UNSET = false\nwhen.env.EMPTY = false", "when.env.SET = false", "env"),
        ("when.env.SET = 'a*c'", "when.env.SET = 'a'", "env"),
        ("unless.env.UNSET = true", "unless.env.UNSET = true\nunless.env.SET = true", "env"),
        ("when.interactive = false", "when.interactive = true", "env"),
        ("when.cwd = 'src/*'", "when.cwd = '~/*'", "cwd"),
        ("when.cwd = '~/**/deep'", "when.cwd = 'src/*/*'", "cwd"),
        ("when.cwd = 'deep/'", "when.cwd = 'src'", "cwd"),
        ("when.cwd = '*/deep/**'", "when.cwd = '*/dee/**'", "cwd"),
        ("when.project = '~/project/**'", "when.project = '~/project/*'", "cwd"),
        ("when.project = '~/other/../project/'", "when.project = '~/proj/**'", "cwd"),
        ("when.project = '.'", "when.project = '..'", "cwd"),
        ("when.project = '/**'", "when.project = '/'", "cwd"),
        ("when.exists = ['none', '.git']", "when.exists = 'none'", "cwd"),
        ("when.field.tool_input.command = 'ls */etc'", "when.field.tool_input.command = 'ls'", "fields"),
        ("when.field.'tool_input.timeout' = '>= 5'", "when.field.tool_input.timeout = '> 5'", "fields"),
        ("when.field.tool_input.timeout = 5", "when.field.tool_input.timeout = '!= 5'", "fields"),
        ("when.field.tool_input.timeout = '<= 5'", "when.field.tool_input.timeout = '< 5'", "fields"),
        ("when.field.tool_input.timeout = '< 1KB'", "when.field.tool_input.command = '< 1KB'", "fields"),
        ("when.field.list = true\nwhen.field.yes = true", "when.field.zero = true", "fields"),
        (
            "when.field.zero = false\nwhen.field.none = false\nwhen.field.empty = false",
            "when.field.list = false",
            "fields",
        ),
        ("when.field.list = 'b'\nwhen.field.'list.0' = 'a'", "when.field.list.1 = 'a'", "fields"),
        ("when.regex.tool_input.command = '(?i)^LS\\b'", "when.regex.tool_input.command = '^etc'", "fields"),
        ("unless.regex.none = '.*'", "when.regex.none = '.*'", "fields"),
        ("when.shell = 'ls -l'", "unless.shell = 'ls'", "fields"),
        ("unless.file = '*'", "when.file = '*'", "fields"),
        ("when.transcript_size = ['< 1', '>= 0.05kb']", "when.transcript_size = '>= 1KiB'", "transcript"),
        ("when.conversation_size = '> 0'", "when.conversation_size = 0", "transcript"),
        ("when.prompts = 2", "when.prompts = '< 2'", "transcript"),
        ("when.turn_time = '< 1h30m'", "when.turn_time = '> 500ms'", "transcript"),
    ];
    let rules = cases.iter().enumerate().map(|(index, (matching_condition, failing_condition, _))| {
        format_warn_rule(&format!("yes{index}"), matching_condition)
            + &format_warn_rule(&format!("no{index}"), failing_condition)
    });
    let sandbox = Sandbox::with_rules(&rules.collect::<String>());
    sandbox.write_file("t.jsonl", build_prompt_line("one") + &build_prompt_line("two"));
    let fields = json!({
        "cwd": sandbox.project.join("src/deep"), "tool_name": "Bash", "tool_input": {"command": "ls -l /etc", "timeout": 5},
        "list": ["a", "b"], "yes": true, "zero": 0.0, "empty": [],
    });
    let env = [
        ("SET", "a/b/c"),
        ("EMPTY", ""),
        ("CLAUDE_CODE_ENTRYPOINT", "sdk-cli"),
        ("CLAUDE_PROJECT_DIR", sandbox.project.to_str().unwrap()),
    ];
    let payload = sandbox.build_payload("pretooluse", fields);
    let explanation: Value = serde_json::from_str(
        &run_with_stdin(sandbox.build_command(&["explain", "-", "--json"]).envs(env), &payload).assert_success(),
    )
    .unwrap();
    for (index, (matching_condition, failing_condition, stage)) in cases.iter().enumerate() {
        assert_eq!(
            explanation["rules"][2 * index]["fired"],
            true,
            "{matching_condition}: {}",
            explanation["rules"][2 * index]
        );
        assert_eq!(explanation["rules"][2 * index + 1]["stage"], *stage, "{failing_condition}");
    }
    let expected: Vec<String> = (0..cases.len()).map(|index| format!("yes{index}")).collect();
    assert_eq!(get_system_message(&sandbox.run_hook_with_env(&env, payload)), expected.join("\n"));
}

#[test]
fn a_path_matches_in_its_literal_or_canonical_form() {
    let sandbox = Sandbox::with_rules(
        &(format_warn_rule("given", "when.cwd = '~/link/**'") + &format_warn_rule("real", "when.cwd = '~/project/**'")),
    );
    symlink(&sandbox.project, sandbox.home.join("link")).unwrap();
    for cwd in ["link", "project"] {
        assert_eq!(
            get_system_message(&sandbox.run_hook("PreToolUse", json!({"cwd": sandbox.home.join(cwd)}))),
            "given\nreal"
        );
    }
}

#[test]
fn a_match_shadows_later_rules_only_within_its_set() {
    let sandbox = Sandbox::new();
    sandbox.write_rules(
        "b",
        format_warn_rule("passes-on", "")
            + &format_warn_rule("stops", "continue = false")
            + &format_warn_rule("unreached", ""),
    );
    sandbox.write_rules(
        "a",
        build_rule("s", "PreToolUse", "skip", "continue = true")
            + &format_warn_rule("first", "")
            + &build_rule("t", "PreToolUse", "skip", "")
            + &format_warn_rule("skipped", ""),
    );
    sandbox.write_rules(
        "c",
        format_warn_rule("once", "once = true\ncontinue = false") + &format_warn_rule("behind-a-held-rule", ""),
    );
    for ignored_file_name in [".hidden.toml", "b.toml~", "#b.toml#", "b.toml.bak"] {
        sandbox.write_file(&format!(".config/hookrules/rules/{ignored_file_name}"), format_warn_rule("ignored", ""));
    }
    sandbox.write_file("project/rules/0.TOML", format_warn_rule("project", ""));
    sandbox.run_hookrules(&["trust"]).assert_success();
    assert_eq!(get_system_message(&sandbox.send_bash_call("ls")), "first\npasses-on\nstops\nonce\nproject");
    assert_eq!(get_system_message(&sandbox.send_bash_call("ls")), "first\npasses-on\nstops\nproject");
}

#[test]
fn defaults_apply_only_to_actions_that_accept_them_and_tables_merge() {
    let sandbox = Sandbox::with_rules(
        r#"
        [defaults]
        on = "Stop"
        when.field.a = 1
        when.field.b = 1
        once = true
        env = { X = "default", Y = "default" }
        command = "sh -c 'echo $X $Y'"
        success = "warn"
        message = "said"
        [[rule]]
        name = "say"
        action = "warn"
        [[rule]]
        name = "run"
        action = "RUN"
        when.field.b = [1, 2]
        env.Y = "own"
        "#,
    );
    assert_eq!(sandbox.run_hook("Stop", json!({"b": 2})), Value::Null);
    assert_eq!(get_system_message(&sandbox.run_hook("Stop", json!({"a": 1, "b": 2}))), "default own");
    for _ in 0..2 {
        assert_eq!(get_system_message(&sandbox.run_hook("Stop", json!({"a": 1, "b": 1}))), "said");
    }
}

#[test]
fn throttles_apply_to_rules_without_a_job() {
    let rules = [
        format_warn_rule("cool", "cooldown = '1h'"),
        format_warn_rule("once", "once = true\nkey = '{{project}}'"),
        format_warn_rule("limit", "limit = '3/h'"),
        format_warn_rule("new", "new_prompts = 2"),
    ];
    let sandbox = Sandbox::with_rules(&rules.concat());
    let get_warnings = |session| get_system_message(&sandbox.send_event("PreToolUse", session)).replace('\n', " ");
    assert_eq!(get_warnings("a"), "cool once limit");
    sandbox.append_to_file("t.jsonl", &build_prompt_line("x").repeat(3));
    assert_eq!(get_warnings("a"), "limit new");
    sandbox.append_to_file("t.jsonl", &build_prompt_line("x"));
    assert_eq!(get_warnings("a"), "limit");
    assert_eq!(get_warnings("b"), "cool new");
    sandbox.append_to_file("t.jsonl", &build_prompt_line("x"));
    assert_eq!(get_warnings("a"), "new");
    let log = sandbox.run_hookrules(&["log"]).assert_success();
    for cause in [
        "cooldown: 59m",
        "once: the rule has already fired",
        "new_prompts: 1 of 2",
        "limit 3/1h is reached; retry after 59m",
    ] {
        assert_contains(&log, cause);
    }
}

#[test]
fn a_value_reaches_a_job_as_one_unchanged_argument() {
    let prompt = "$(touch pwned) `id` \"a\" 'b'\n{{cwd}} * ~/x \\ ; é";
    for command in ["['record', 'x{{ prompt }}', '{{prompt}}']", "\"record 'x'{{ prompt }} {{prompt}}\""] {
        let sandbox =
            Sandbox::with_rules(&build_rule("job", "UserPromptSubmit", "spawn", &format!("command = {command}")));
        sandbox.write_stub("record", r#"printf '%s\0' "$@" > "$HOME/args""#);
        sandbox.run_hook("UserPromptSubmit", json!({"prompt": prompt}));
        sandbox.wait_for_file("args", &format!("x{prompt}\0{prompt}\0"));
    }
}

#[test]
fn placeholders_are_expanded() {
    let arguments = "{{project}} {{project_name}} {{event}} {{rule}} {{rules_dir}} {{dir}} {{date}} {{now}} {{env.V}} ~/x \
        {{a.b}} {{a|json}} {{a.b|json}} {{none?}} {{none?|json}} {{{a.b}}} {{{{x}} {{file}}";
    let sandbox = Sandbox::with_rules(&build_rule(
        "r",
        "PostToolUse",
        "spawn",
        &format!("command = 'printf %s, {arguments}'\ndir = '~/d/{{{{a.b}}}}'"),
    ));
    let payload =
        sandbox.build_payload("PostToolUse", json!({"a": {"b": "../\"q"}, "tool_input": {"file_path": "x/../f"}}));
    let output = run_with_stdin(sandbox.build_command(&["fire", "-"]).env("V", "v"), payload).assert_success();
    let values: Vec<_> = output
        .lines()
        .nth(1)
        .unwrap()
        .split(',')
        .map(|value| value.replace(sandbox.home.to_str().unwrap(), "H"))
        .collect();
    // `values` follows the order of `arguments`: index 6 is `{{date}}`, and index 7 is `{{now}}`.
    let now: jiff::Timestamp = values[7].parse().unwrap();
    assert!(
        jiff::Timestamp::now().duration_since(now).as_mins() < 5
            && values[7].starts_with(&values[6])
            && values[6].len() == 10
    );
    assert_eq!(values[..6], ["H/project", "project", "PostToolUse", "r", "H/.config/hookrules/rules", "H/d/.._\"q"]);
    assert_eq!(
        values[8..],
        ["v", "H/x", "../\"q", r#"{"b":"../\"q"}"#, r#""../\"q""#, "", "null", "{../\"q}", "{{x}}", "H/project/f", ""]
    );
}

#[test]
fn a_placeholder_keeps_its_slashes_only_at_the_start_of_the_dir_key() {
    let sandbox = Sandbox::with_rules(&build_rule(
        "r",
        "PreToolUse",
        "spawn",
        "command = 'echo {{file}}'\ndir = '{{project}}/../{{project}}'",
    ));
    let dir = sandbox.run_hookrules_json(&["explain", "--file", "a"])["fired"][0]["dir"].clone();
    assert_eq!(dir, json!(sandbox.home.join(sandbox.project.to_str().unwrap().replace('/', "_"))));
}

#[test]
fn the_file_placeholder_has_no_value_for_a_call_without_a_file() {
    let sandbox = Sandbox::with_rules(&build_rule("r", "PreToolUse", "spawn", "command = 'echo {{file}}'"));
    assert_contains(&sandbox.run_hookrules(&["explain", "--shell", "ls"]).assert_success(), "{{file}} has no value");
}

#[test]
fn a_placeholder_with_no_value_fails_the_action_and_is_named_in_the_error() {
    let sandbox = Sandbox::with_rules(&build_rule("r", "Stop", "spawn", "command = 'echo {{no.such}}'"));
    assert_contains(get_system_message(&sandbox.send_event("Stop", "a")), "set/r failed: {{no.such}} has no value");
    assert!(!sandbox.get_state_path("worker.sock").exists());
}

#[test]
fn a_placeholder_cannot_add_a_log_line_or_escape_the_log_directory() {
    let format_log_rule =
        |name, log_path| build_rule(name, "Stop", "log", &format!("message = 'said {{{{text}}}}'\nto = '{log_path}'"));
    let sandbox = Sandbox::with_rules(
        &(format_log_rule("a", "~/logs/{{session_id}}/x")
            + &format_log_rule("b", "{{none?}}/{{session_id}}")
            + &format_log_rule("c", "link")),
    );
    symlink(sandbox.write_file("precious", ""), sandbox.project.join("link")).unwrap();
    for session in ["..", "../../y"] {
        let reply = sandbox.run_hook("Stop", json!({"session_id": session, "text": "one\ntwo"}));
        assert_contains(get_system_message(&reply), "a symlink to a file outside the project");
    }
    for path in ["logs/__/x", "logs/.._.._y/x", "project/__", "project/.._.._y"] {
        assert_eq!(sandbox.read_file(path), "said one\\ntwo\n", "{path}");
    }
    assert_eq!(sandbox.read_file("precious"), "");
}

#[test]
fn bom_line_endings_and_case_do_not_affect_rule_files_or_payloads() {
    let rules = "[[rule]]\nname = 'r'\non = 'UserPromptSubmit'\nwhen.regex.prompt = 'key$'\naction = 'deny'\nmessage = '''a\nb {{o|json}}'''\n";
    let canonical_payload = r#"{"hook_event_name":"UserPromptSubmit","prompt":"my key","o":{"k":[1," "]}}"#;
    let pretty_payload = format!("{:#}", serde_json::from_str::<Value>(canonical_payload).unwrap());
    let payloads = [
        canonical_payload.into(),
        format!("\u{feff}{}\r\n", pretty_payload.replace('\n', "\r\n")),
        canonical_payload.replace("UserPromptSubmit", "userpromptsubmit").replace("hook_event_name", "hookEventName"),
        canonical_payload.replace("my ", r"\ud83d "),
        format!("{canonical_payload} and then anything"),
    ];
    let case_variant = rules.replace("UserPromptSubmit", "USERPROMPTSUBMIT").replace("deny", "Deny");
    for text in [rules.into(), format!("\u{feff}{}", rules.replace('\n', "\r\n")), case_variant] {
        let sandbox = Sandbox::with_rules(&text);
        for payload in &payloads {
            assert_eq!(sandbox.run_hook_with_env(&[], payload)["reason"], "a\nb {\"k\":[1,\" \"]}", "{payload}");
        }
    }
}

#[test]
fn a_glob_range_matches_non_ascii_characters() {
    let sandbox = Sandbox::with_rules(&build_rule("r", "PreToolUse", "deny", "when.file = '[а-я]*.txt'"));
    for (file, is_denied) in [("б.txt", true), ("яблоко.txt", true), ("b.txt", false), ("é.txt", false)] {
        let reply = sandbox.run_hook("PreToolUse", json!({"tool_name": "Read", "tool_input": {"file_path": file}}));
        assert_eq!(get_denial_reason(&reply).is_some(), is_denied, "{file}");
    }
}

#[test]
fn an_unknown_event_name_matches_case_insensitively() {
    let rules =
        build_rule("log", "myevent", "log", "") + &build_rule("script", "MYEVENT", "delegate", "command = 'true'");
    let sandbox = Sandbox::with_rules(&rules);
    for event in ["MyEvent", "myevent", "MYEVENT"] {
        sandbox.send_event(event, "s");
    }
    assert_eq!([sandbox.read_journal("logged").len(), sandbox.read_journal("ran").len()], [3, 3]);
}
