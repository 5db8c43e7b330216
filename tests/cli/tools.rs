//! On each host, rules match every tool that runs a command or names a file.

use crate::sandbox::*;

/// Sends the pre-tool event of `host` (a coding agent) with the payload `fields`. Returns true if the reply denies it.
fn is_denied(sandbox: &Sandbox, host: &str, mut fields: Value) -> bool {
    fields["session_id"] = "a".into();
    let event = if host == "gemini" { "BeforeTool" } else { "PreToolUse" };
    let reply =
        run_with_stdin(&mut sandbox.build_command(&["hook", "--host", host]), sandbox.build_payload(event, fields))
            .parse_reply();
    get_denial_reason(&reply).is_some() || reply["decision"] == "block"
}

fn create_guard_sandbox(condition: &str) -> Sandbox {
    Sandbox::with_rules(&build_rule("no", "PreToolUse", "deny", &format!("{condition}\nmessage = 'no'")))
}

#[test]
fn the_tool_name_bash_matches_every_tool_that_runs_a_command() {
    let sandbox = create_guard_sandbox("when.tool = 'Bash'\nwhen.shell = 'git reset --hard'");
    for (command, expected) in [("git reset --hard", true), ("git status", false)] {
        let build_call = |tool: &str| json!({"tool_name": tool, "tool_input": {"command": command}});
        for (host, tool) in [("claude", "Monitor"), ("claude", "PowerShell"), ("gemini", "run_shell_command")] {
            assert_eq!(is_denied(&sandbox, host, build_call(tool)), expected, "{tool}");
        }
        assert_eq!(!sandbox.run_hook("PreSkillShellCommand", build_call("Bash")).is_null(), expected);
    }
}

#[test]
fn a_file_is_matched_by_the_path_that_the_host_will_use() {
    let sandbox = create_guard_sandbox("when.file = ['.env', '.npmrc', 'db/**']");
    sandbox.write_file("project/db/schema.sql", "");
    let denied_calls = [
        ("claude", "Grep", json!({"pattern": "x", "glob": ".env"})),
        ("claude", "Grep", json!({"pattern": "x", "glob": "*.rs,**/{.npmrc,a}"})),
        ("claude", "NotebookEdit", json!({"notebook_path": "db/a.ipynb"})),
        ("claude", "LSP", json!({"filePath": ".env"})),
        ("claude", "SendUserFile", json!({"files": ["a.txt", ".env"]})),
        ("codex", "view_image", json!({"path": "db/a.png"})),
        ("gemini", "grep_search", json!({"pattern": "x", "dir_path": ".env"})),
        ("gemini", "read_file", json!({"file_path": "@.npmrc"})),
        ("gemini", "read_file", json!({"file_path": "%2Eenv"})),
        ("gemini", "read_many_files", json!({"include": ["a.txt", ".env"]})),
        ("gemini", "replace", json!({"file_path": "schema.sql", "old_string": "a"})),
    ];
    let permitted_calls = [
        ("claude", "Grep", json!({"pattern": "x", "glob": "*.rs"})),
        ("claude", "Grep", json!({"pattern": "x", "glob": "!.env"})),
        ("gemini", "replace", json!({"file_path": "schema.sql", "old_string": ""})),
    ];
    for (host, tool, input) in denied_calls {
        assert!(is_denied(&sandbox, host, json!({"tool_name": tool, "tool_input": input})), "{input}");
    }
    for (host, tool, input) in permitted_calls {
        assert!(!is_denied(&sandbox, host, json!({"tool_name": tool, "tool_input": input})), "{input}");
    }
}

#[test]
fn mcp_tool_names_are_normalized_across_hosts() {
    let sandbox = create_guard_sandbox("when.tool = 'mcp__my-hub__*'");
    let mcp_context = json!({"server_name": "my-hub", "tool_name": "push"});
    assert!(is_denied(&sandbox, "claude", json!({"tool_name": "mcp__my-hub__push"})));
    assert!(is_denied(&sandbox, "codex", json!({"tool_name": "mcp__my_hub__push"})));
    assert!(is_denied(&sandbox, "gemini", json!({"tool_name": "mcp_my-hub_push", "mcp_context": mcp_context})));
    assert!(!is_denied(&sandbox, "claude", json!({"tool_name": "mcp__other__push"})));
}

#[test]
fn a_host_detected_from_the_payload_overrides_the_host_flag() {
    let sandbox = create_guard_sandbox("when.host = 'codex'");
    // The field `turn_id` identifies a Codex payload.
    assert!(is_denied(&sandbox, "claude", json!({"tool_name": "Bash", "turn_id": "1"})));
    assert!(!is_denied(&sandbox, "claude", json!({"tool_name": "Bash"})));
}

#[test]
fn the_session_start_reply_lists_the_paths_to_watch() {
    let sandbox =
        Sandbox::with_rules(&build_rule("r", "FileChanged", "warn", "when.file = 'db/a.sql'\nmessage = 'seen'"));
    let path = sandbox.write_file("project/db/a.sql", "");
    assert_eq!(sandbox.send_event("SessionStart", "a")["hookSpecificOutput"]["watchPaths"], json!([path]));
    sandbox.run_hook("FileChanged", json!({"file_path": path}));
    sandbox.run_hook("FileChanged", json!({"file_path": "/other"}));
    assert_eq!(sandbox.read_journal("warned").len(), 1);
}
