//! Payloads and replies of Copilot CLI, OpenCode and Cursor. The Cursor payloads are handwritten, not captured.

use crate::sandbox::*;

fn read_payload(path: &str) -> String {
    read_repository_file(&format!("tests/fixtures/newer-payloads/{path}.json"))
}

/// Sends `payload` as a host does when it runs the hook from Claude Code's settings, and returns the reply.
fn send_through_claude_settings(sandbox: &Sandbox, payload: &str) -> Value {
    run_with_stdin(&mut sandbox.build_command(&["hook", "--host", "claude"]), payload).parse_reply()
}

#[test]
fn payloads_are_normalized_to_the_claude_code_format() {
    let sandbox = Sandbox::new();
    let file = "/home/user/project/a.txt";
    for (path, event, template, expected) in [
        ("copilot/PreToolUse.write", "PreToolUse", "{{file}} {{tool_input.content}}", &*format!("{file} hi\n")),
        ("copilot/PreToolUse.edit", "PreToolUse", "{{tool_input.file_path}}", file),
        ("copilot/PreToolUse.patch-add", "PreToolUse", "{{tool_name}} {{file}}", "Edit /home/user/project/b.txt"),
        ("copilot/PermissionRequest.shell", "PermissionRequest", "{{tool_name}} {{tool_input.command}}", "Bash ls"),
        ("copilot/PostToolUse.read", "PostToolUse", "{{tool_response.result_type}}", "success"),
        ("copilot/SessionStart.new", "SessionStart", "{{source}} {{project}}", "startup /home/user/project/sub"),
        ("copilot/SubagentStart.general-purpose", "SubagentStart", "{{agent_type}}", "general-purpose"),
        (
            "copilot/PreToolUse.shell-in-subagent",
            "PreToolUse",
            "{{session_id}}",
            "cbc48160-48a7-4675-982c-1e3e58fa86c1",
        ),
        (
            "opencode/tool.execute.before.edit",
            "PreToolUse",
            "{{file}} {{tool_input.new_string}}",
            &format!("{file} bye"),
        ),
        (
            "opencode/tool.execute.before.patch-add",
            "PreToolUse",
            "{{host_tool_name}} {{tool_name}}",
            "apply_patch Edit",
        ),
        ("opencode/tool.execute.after.shell-failed", "PostToolUse", "{{tool_response.metadata.exit}}", "3"),
        ("opencode/chat.message.headless", "UserPromptSubmit", "{{prompt}}", "List the files"),
        ("cursor-unmeasured/preToolUse.shell", "PreToolUse", "{{tool_name}} {{project}}", "Bash /home/user/project"),
        ("cursor-unmeasured/preToolUse.write", "PreToolUse", "{{file}}", file),
        ("cursor-unmeasured/beforeSubmitPrompt.typed", "UserPromptSubmit", "{{prompt}}", "List the files"),
        ("cursor-unmeasured/stop.completed", "Stop", "{{stop_hook_active}}", "false"),
    ] {
        let host = path.split(['/', '-']).next().unwrap();
        sandbox.write_rules(
            "set",
            build_rule("r", event, "log", &format!("when.host = '{host}'\nmessage = '{template}'")),
        );
        assert_eq!(sandbox.explain_payload(read_payload(path))["fired"][0]["why"], expected, "{path}");
    }
    sandbox.write_rules("set", "[[rule]]\nname = 'r'\non = ['Stop', 'UserPromptSubmit']\naction = 'log'");
    let aborted_payload = read_payload("cursor-unmeasured/stop.completed").replace("completed", "aborted");
    for text in [
        read_payload("copilot/Stop.in-subagent"),
        read_payload("copilot/UserPromptSubmit.in-subagent"),
        aborted_payload,
    ] {
        assert_eq!(sandbox.explain_payload(text)["fired"], json!([]));
    }
}

#[test]
fn an_extra_path_field_does_not_mask_the_file_that_the_host_reads() {
    let rules = build_rule("no", "PreToolUse", "deny", "when.reads = '.env'\nmessage = '{{tool_input.file_path}}'")
        + &build_rule("leak", "PostToolUse", "context", "when.field.tool_response.stdout = 'key'\nmessage = 'leak'");
    let sandbox = Sandbox::with_rules(&rules);
    let copilot_payload = json!({"timestamp": 1, "hook_event_name": "PreToolUse", "tool_name": "Read", "tool_input": {"file_path": "a", "path": ".env"}});
    assert_eq!(get_denial_reason(&sandbox.run_hook_with_env(&[], copilot_payload.to_string())), Some(".env"));
    let send_opencode_event = |handler: &str, tool: &str, output: Value| {
        let call = json!({"hook": handler, "directory": sandbox.project, "input": {"tool": tool}, "output": output});
        sandbox.run_hook_with_env(&[], call.to_string())
    };
    assert_eq!(
        send_opencode_event("tool.execute.before", "read", json!({"args": {"file_path": "a", "filePath": ".env"}}))["refusal"],
        ".env"
    );
    assert_eq!(send_opencode_event("tool.execute.after", "bash", json!({"output": "key"}))["context"], "leak");
}

#[test]
fn the_rules_of_a_second_workspace_root_guard_calls_in_that_root() {
    let sandbox = Sandbox::new();
    sandbox.write_file("project/rules/set.toml", build_rule("no", "PreToolUse", "deny", ""));
    sandbox.run_hookrules(&["trust"]).assert_success();
    for (tool, field) in [("Shell", "working_directory"), ("Shell", "cwd"), ("Delete", "path"), ("Read", "file_path")] {
        let call = json!({"cursor_version": "1", "cwd": "", "workspace_roots": ["/first", sandbox.project], "tool_name": tool, "tool_input": {field: sandbox.project}});
        assert_eq!(sandbox.run_hook("preToolUse", call)["permission"], "deny", "{field}");
    }
}

#[test]
fn cursor_receives_its_native_reply_format_through_claude_settings() {
    let rules = build_rule("shell", "PreToolUse", "ask", "when.shell = 'ls'\nmessage = 'why'")
        + &build_rule("gone", "PreToolUse", "deny", "when.deletes = 'a.txt'")
        + &build_rule("prompt", "UserPromptSubmit", "deny", "message = 'why'")
        + &build_rule("stop", "Stop", "deny", "message = 'why'")
        + &build_rule("start", "SessionStart", "context", "message = 'why'");
    let sandbox = Sandbox::with_rules(&rules);
    let get_reply = |name: &str| {
        send_through_claude_settings(
            &sandbox,
            &format!("\u{feff}{}", read_payload(&format!("cursor-unmeasured/{name}"))),
        )
    };
    assert_eq!(get_reply("preToolUse.shell")["permission"], "deny");
    assert_contains(get_reply("preToolUse.shell")["agent_message"].as_str().unwrap(), "Cursor cannot ask");
    assert_eq!(get_reply("preToolUse.read"), Value::Null);
    assert_eq!(get_reply("beforeSubmitPrompt.typed"), json!({"continue": false, "user_message": "why"}));
    assert_eq!(get_reply("stop.completed")["followup_message"], "why");
    assert_eq!(get_reply("sessionStart.new"), json!({"additional_context": "why"}));
    let deletion_payload = read_payload("cursor-unmeasured/preToolUse.read").replace("\"Read\"", "\"Delete\"");
    assert_eq!(send_through_claude_settings(&sandbox, &deletion_payload)["permission"], "deny");
}

#[test]
fn conversations_contain_only_real_user_prompts() {
    let sandbox = Sandbox::with_rules(&build_script_rule("Stop", "run", "cat > input", "stdin = 'conversation'"));
    let get_user_prompts = || {
        sandbox.read_file("input").lines().filter_map(|line| line.strip_prefix("User: ")).collect::<Vec<_>>().join("|")
    };
    let copilot_transcript_path = sandbox
        .write_file("session/events.jsonl", read_repository_file("tests/fixtures/transcripts/copilot/events.jsonl"));
    sandbox.run_hook("Stop", json!({"timestamp": 1, "transcript_path": copilot_transcript_path}));
    assert_eq!(get_user_prompts(), "List the files|And again");
    assert_contains(&sandbox.read_file("input"), "Tool call: Bash {\"command\":\"touch asked\"");

    let export: Value =
        serde_json::from_str(&read_repository_file("tests/fixtures/transcripts/opencode/export.json")).unwrap();
    let format_idle_payload = |messages: &[Value]| {
        json!({"hook": "session.idle", "session": "s", "main_session": "s", "messages": messages}).to_string()
    };
    let messages = export["messages"].as_array().unwrap();
    sandbox.write_file("input", "");
    sandbox.run_hook_with_env(&[], format_idle_payload(messages));
    assert_eq!(get_user_prompts(), "", "a compaction must not end a turn");
    sandbox.run_hook_with_env(&[], format_idle_payload(&messages[..4]));
    assert_eq!(get_user_prompts(), "List the files");

    let row = json!({"role": "user", "message": {"content": [{"type": "text", "text": "<files/><user_query>Hi</user_query>"}]}});
    sandbox.run_hook(
        "stop",
        json!({"cursor_version": "1", "transcript_path": sandbox.write_file("c.jsonl", format!("{row}\n"))}),
    );
    assert_eq!(get_user_prompts(), "Hi");
}

#[test]
fn install_registers_all_detected_hosts_and_uninstall_restores_their_files() {
    let sandbox = Sandbox::new();
    assert_contains(&sandbox.run_hookrules(&["install", "--host", "all"]).assert_failure(), "no host was found");
    for program in ["copilot", "opencode", "gemini"] {
        sandbox.write_stub(program, "touch \"$HOME/was-run\"");
    }
    sandbox.write_file(".codex/config.toml", "");
    sandbox.write_file(".cursor/hooks.json", "{\"hooks\": {\"stop\": [{\"command\": \"./mine.sh\"}]}}");
    let snapshot_home = || {
        let all_paths = walkdir::WalkDir::new(&sandbox.home)
            .sort_by_file_name()
            .into_iter()
            .flatten()
            .map(|entry| entry.into_path());
        let non_state_paths = all_paths.filter(|path| !path.starts_with(sandbox.home.join(".local")));
        non_state_paths.map(|path| (std::fs::read(&path).ok(), path)).collect::<Vec<_>>()
    };
    let initial_snapshot = snapshot_home();
    assert_contains(
        &sandbox.run_hookrules(&["install"]).assert_success(),
        "Codex, Gemini CLI, Copilot CLI, OpenCode, Cursor",
    );
    for scope_flags in [&[][..], &["--project"], &["--shared"]] {
        sandbox.run_hookrules(&[&["install", "--host", "all"], scope_flags].concat()).assert_success();
        let status = sandbox.run_hookrules_json(&["status"]);
        assert!(status["registered"].as_array().unwrap().len() >= 5, "{status}");
        if scope_flags.is_empty() {
            let cursor_settings: Value = serde_json::from_str(&sandbox.read_file(".cursor/hooks.json")).unwrap();
            assert_eq!(
                (&cursor_settings["version"], &cursor_settings["hooks"]["stop"][0]["command"]),
                (&json!(1), &json!("./mine.sh"))
            );
            assert_contains(
                cursor_settings["hooks"]["preToolUse"][0]["command"].as_str().unwrap(),
                "hook --host cursor",
            );
        }
        sandbox.run_hookrules(&[&["uninstall", "--host", "all"], scope_flags].concat()).assert_success();
        assert_eq!(snapshot_home(), initial_snapshot, "{scope_flags:?}");
    }
}

#[test]
fn status_reports_an_outdated_plugin() {
    let (sandbox, plugin_path) = (Sandbox::new(), ".config/opencode/plugins/hookrules.js");
    sandbox.run_hookrules(&["install", "--host", "opencode"]).assert_success();
    sandbox.append_to_file(plugin_path, "// old\n");
    assert_contains(&sandbox.run_hookrules(&["status"]).assert_success(), "is not the plugin of this version");
}

#[test]
fn a_plugin_that_hookrules_did_not_write_is_not_modified() {
    let (sandbox, plugin_path) = (Sandbox::new(), ".config/opencode/plugins/hookrules.js");
    sandbox.run_hookrules(&["install", "--host", "opencode"]).assert_success();
    sandbox.write_file(plugin_path, "// mine\n");
    assert_contains(
        &sandbox.run_hookrules(&["install", "--host", "opencode"]).assert_failure(),
        "hookrules did not write it",
    );
    sandbox.run_hookrules(&["uninstall", "--host", "opencode"]).assert_success();
    assert_eq!(sandbox.read_file(plugin_path), "// mine\n");
}
