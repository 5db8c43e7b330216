//! Tests that the same rules work under three hosts (coding agents): Claude Code, Codex and Gemini CLI.

use crate::sandbox::*;

fn read_captured_payload(path: &str) -> String {
    read_repository_file(&format!("tests/fixtures/payloads/{path}.json"))
}

#[test]
fn every_captured_payload_is_decoded() {
    let sandbox = Sandbox::new();
    let payloads = list_files(format!("{REPOSITORY_ROOT}/tests/fixtures/payloads"));
    assert!(payloads.len() > 80);
    let event_aliases = [
        ("BeforeAgent", "UserPromptSubmit"),
        ("AfterAgent", "Stop"),
        ("BeforeTool", "PreToolUse"),
        ("AfterTool", "PostToolUse"),
        ("PreCompress", "PreCompact"),
    ];
    for path in payloads {
        // A fixture path ends in `HOST/EVENT.VARIANT.json`. The iterator removes any suffix that starts with `.` or
        // `-`.
        let mut component_stems =
            path.iter().rev().map(|name| name.to_str().unwrap().split(['.', '-']).next().unwrap());
        let (event, host) = (component_stems.next().unwrap(), component_stems.next().unwrap());
        let event = event_aliases
            .iter()
            .find(|(native_name, _)| *native_name == event)
            .map_or(event, |(_, canonical_name)| canonical_name);
        let text = std::fs::read_to_string(&path).unwrap();
        let fields = serde_json::from_str::<Value>(&text).unwrap();
        // `check` must accept a `{{field}}` placeholder for each field that a real host sends, except Gemini CLI's
        // `prompt_response`, which hookrules exposes as `last_assistant_message`.
        let field_names = fields.as_object().unwrap().keys().filter(|key| *key != "prompt_response");
        let placeholders: String = field_names.map(|key| format!("{{{{{key}?}}}}")).collect();
        sandbox.write_rules(
            "set",
            build_rule(
                "r",
                event,
                "log",
                &format!("when.host = '{host}'\nwhen.cwd = '/home/ada/**'\nmessage = '{placeholders}'"),
            ),
        );
        sandbox.run_hookrules(&["check", "--strict"]).assert_success();
        assert_eq!(sandbox.explain_payload(&text)["fired"][0]["rule"], "r", "{path:?}");
    }
}

#[test]
fn tool_names_and_payload_fields_are_normalized_to_claude_codes_names() {
    let sandbox = Sandbox::new();
    for (payload, event, condition, template, expected_text) in [
        ("codex/PreToolUse.shell", "PreToolUse", "when.shell = 'ls'", "{{tool_name}}", "Bash"),
        ("gemini/BeforeTool.shell", "PreToolUse", "when.shell = 'ls'", "{{tool_name}}", "Bash"),
        ("gemini/BeforeTool.read", "PreToolUse", "when.tool = 'Read'", "{{file}}", "/home/ada/project/README.md"),
        ("gemini/AfterTool.write", "PostToolUse", "when.tool = 'write_file'", "{{tool_name}}", "Write"),
        (
            "codex/PreToolUse.patch-add",
            "PreToolUse",
            "when.tool = 'Write'\nunless.shell = '*'",
            "{{tool_name}}",
            "Edit",
        ),
        (
            "codex/PreToolUse.patch-multi",
            "PreToolUse",
            "when.file = '*.md'",
            "{{file}}",
            "/home/ada/project/draft.md\n/home/ada/project/docs/final.md",
        ),
        (
            "codex/PreToolUse.patch-multi",
            "PreToolUse",
            "unless.file = '*.md'",
            "{{file}}",
            "/home/ada/project/src/new.rs\n/home/ada/project/old.txt",
        ),
        (
            "gemini/AfterAgent.plain",
            "Stop",
            "",
            "{{last_assistant_message}}",
            "The project holds GEMINI.md and README.md.",
        ),
        ("gemini/Notification.tool-permission", "Notification", "", "{{notification_type}}", "permission_prompt"),
    ] {
        sandbox.write_rules("set", build_rule("r", event, "log", &format!("{condition}\nmessage = '{template}'")));
        assert_eq!(
            sandbox.explain_payload(read_captured_payload(payload))["fired"][0]["why"],
            expected_text,
            "{payload}"
        );
    }
    sandbox.write_rules("set", build_rule("r", "UserPromptSubmit", "log", "when.regex.prompt = '^List'"));
    let payload_with_context =
        read_captured_payload("gemini/BeforeAgent.typed").replace("List", "<hook_context>x</hook_context>\\n\\nList");
    assert_eq!(sandbox.explain_payload(payload_with_context)["fired"][0]["rule"], "r");
}

#[test]
fn an_unsupported_reply_is_adapted_to_the_host_with_a_warning_from_check() {
    let sandbox = Sandbox::with_rules(
        &(build_rule("c", "PreToolUse", "context", "message = 'c'")
            + &build_rule("a", "PreToolUse", "ask", "message = 'Sure?'")),
    );
    for (host, payload, has_context) in [("codex", "PreToolUse.shell", true), ("gemini", "BeforeTool.shell", false)] {
        let reply = run_with_stdin(
            &mut sandbox.build_command(&["hook", "--host", host]),
            read_captured_payload(&format!("{host}/{payload}")),
        )
        .parse_reply();
        assert_eq!((reply["decision"].as_str(), reply["hookSpecificOutput"].is_object()), (Some("block"), has_context));
        assert_contains(reply["reason"].as_str().unwrap(), "Sure? (this needs the user's approval");
        let report = sandbox.run_hookrules(&["check", "--strict", "--host", host]).assert_failure();
        assert_contains(&report, "this `ask` becomes a deny");
        assert_eq!(report.contains("ignores `context` on PreToolUse"), !has_context);
    }
    assert_contains(&sandbox.wait_for_records(1, "dropped"), "Gemini CLI ignores `context`");
    sandbox.run_hookrules(&["check", "--strict", "--host", "claude"]).assert_success();
}

#[test]
fn check_reports_events_that_differ_on_a_host() {
    let sandbox = Sandbox::new();
    sandbox.write_rules(
        "set",
        build_rule("r", "StopFailure", "log", "") + &build_rule("s", "PreCompact", "log", "when.interactive = true"),
    );
    let report = sandbox.run_hookrules(&["check", "--strict", "--host", "gemini"]).assert_failure();
    for expected in ["does not send StopFailure", "before every model request", "every session counts as interactive"] {
        assert_contains(&report, expected);
    }
}

#[test]
fn three_duplicate_session_end_events_from_gemini_start_one_job() {
    let sandbox = Sandbox::with_rules(&build_script_rule("SessionEnd", "spawn", "true", ""));
    // The payloads differ only in the seconds of their timestamp.
    let mut hooks = ["34.889", "34.902", "34.951"].map(|time| {
        (sandbox.build_command(&["hook"]), read_captured_payload("gemini/SessionEnd.exit").replace("34.889", time))
    });
    for hook in hooks.each_mut().map(|(hook, payload)| spawn_with_stdin(hook, payload)) {
        wait_for_output(hook).parse_reply();
    }
    sandbox.wait_for_records(2, "dropped");
    sandbox.wait_for_records(1, "succeeded");
}

#[test]
fn a_hook_detects_that_it_runs_inside_a_job_from_only_the_variables_that_gemini_forwards() {
    let sandbox = Sandbox::with_rules(&build_script_rule("Stop", "spawn", "env > env", ""));
    sandbox.run_fire_subcommand("Stop", json!({})).assert_success();
    let env = sandbox.read_file("env");
    let forwarded_variables: Vec<_> =
        env.lines().filter(|line| line.starts_with("GEMINI_CLI_")).filter_map(|line| line.split_once('=')).collect();
    sandbox.run_hook_with_env(&forwarded_variables, read_captured_payload("gemini/AfterAgent.plain"));
    assert_contains(&sandbox.wait_for_records(1, "held"), "inside a job");
}

#[test]
fn a_codex_exec_session_is_headless_and_codex_ignores_claude_project_dir() {
    let sandbox =
        Sandbox::with_rules(&build_rule("r", "Stop", "warn", "when.interactive = true\nmessage = '{{project_name}}'"));
    for (originator, expected_message) in [("codex-tui", "project"), ("codex_exec", "")] {
        sandbox.write_file(
            "t.jsonl",
            format!("{}\n", json!({"type": "session_meta", "payload": {"originator": originator}})),
        );
        let reply = sandbox.run_hook_with_env(
            &[("CLAUDE_PROJECT_DIR", "/elsewhere")],
            sandbox.build_payload("Stop", json!({"turn_id": "t"})),
        );
        assert_eq!(get_system_message(&reply), expected_message);
    }
}
