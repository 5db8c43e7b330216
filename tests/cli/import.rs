//! Tests of `import`, which converts the hooks in a host's settings file to rules, and of its reversal by `uninstall`.
//! Also tests shared registrations (`install --shared`, in the project's settings file) and updates of the built-in
//! rule sets.

use std::fs;

use crate::sandbox::*;

const USER_SETTINGS: &str = ".claude/settings.json";
const LOCAL_SETTINGS: &str = "project/.claude/settings.local.json";
const IMPORTED_RULES: &str = ".config/hookrules/rules/imported.toml";

/// Returns Claude Code settings, with a BOM and CRLF line endings, that have five hooks. Two can be imported: the `exit
/// 2` command and `notify.sh`.
fn build_settings() -> String {
    let build_hook = |command: &str| json!({"type": "command", "command": command});
    let hooks = json!({
        "PreToolUse": [
            {"matcher": "Bash", "hooks": [build_hook("echo 'no \"way\"' >&2; exit 2"), {"type": "prompt", "prompt": "Is it safe?"}]},
            {"matcher": "(?!Read)", "hooks": [build_hook("./look-ahead.sh")]},
        ],
        "Interrupt": [{"hooks": [{"type": "command", "command": "./notify.sh", "args": ["a b"], "timeout": 5}]}],
        "TaskCompleted": [{"hooks": [build_hook("./gate.sh")]}],
    });
    format!("\u{feff}{:#}\n", json!({"model": "x", "hooks": hooks})).replace('\n', "\r\n")
}

#[test]
fn import_moves_supported_hooks_reports_the_others_and_uninstall_restores_every_byte() {
    let sandbox = Sandbox::new();
    sandbox.write_file(USER_SETTINGS, build_settings());
    sandbox.write_file("project/.claude/settings.json", build_settings());
    assert_contains(
        &sandbox.run_hookrules(&["import", "--dry-run"]).assert_success(),
        "+when.field.tool_name = [\"Bash\"]",
    );
    assert_eq!(
        (sandbox.read_file(USER_SETTINGS), sandbox.read_file(IMPORTED_RULES)),
        (build_settings(), String::new())
    );
    let report = sandbox.run_hookrules(&["import"]).assert_success();
    for expected in [
        "Imported 2 hooks",
        "it is not a command hook",
        "matcher has no exact equivalent",
        "on this event",
        "shared with the team",
    ] {
        assert_contains(&report, expected);
    }
    let (settings, rules) = (sandbox.read_file(USER_SETTINGS), sandbox.read_file(IMPORTED_RULES));
    assert!(settings.contains("Interrupt") && settings.contains("gate.sh") && !settings.contains("notify.sh"));
    assert_eq!(get_denial_reason(&sandbox.send_bash_call("ls")), Some("no \"way\""));
    assert_contains(&sandbox.run_hookrules(&["import"]).assert_success(), "nothing to import");
    assert_eq!((sandbox.read_file(USER_SETTINGS), sandbox.read_file(IMPORTED_RULES)), (settings, rules));
    sandbox.run_hookrules(&["install"]).assert_success();
    sandbox.run_hookrules(&["uninstall"]).assert_success();
    assert_eq!(sandbox.read_file(USER_SETTINGS), build_settings());
    assert!(!sandbox.home.join(IMPORTED_RULES).exists());
}

#[test]
fn an_interrupted_import_resumes_and_uninstall_preserves_subsequent_edits() {
    let sandbox = Sandbox::new();
    sandbox.write_file(USER_SETTINGS, build_settings());
    sandbox.run_hookrules(&["import"]).assert_success();
    let rules = sandbox.read_file(IMPORTED_RULES);
    // Simulate an import that was interrupted after it wrote the rules and before it edited the settings.
    sandbox.write_file(USER_SETTINGS, build_settings());
    assert_contains(&sandbox.run_hookrules(&["status"]).assert_success(), "`./notify.sh` again, so it runs twice");
    sandbox.run_hookrules(&["import"]).assert_success();
    assert_eq!(sandbox.read_file(IMPORTED_RULES), rules);
    sandbox.write_file(USER_SETTINGS, sandbox.read_file(USER_SETTINGS).replace("\"x\"", "\"y\""));
    sandbox.append_to_file(IMPORTED_RULES, "cooldown = '1s'\n");
    assert_contains(
        &sandbox.run_hookrules(&["uninstall"]).assert_success(),
        "kept as ~/.config/hookrules/rules/imported.toml.1.off",
    );
    let restored_settings = sandbox.read_file(USER_SETTINGS);
    assert_eq!(
        ["\"y\"", "notify.sh", "exit 2", "hookrules"].map(|text| restored_settings.matches(text).count()),
        [1, 1, 1, 0]
    );
}

#[test]
fn killing_import_at_any_step_loses_no_hook() {
    for round in 0..25 {
        let sandbox = Sandbox::new();
        sandbox.write_file(USER_SETTINGS, build_settings());
        let mut child = spawn_with_stdin(&mut sandbox.build_command(&["import"]), "");
        // Kill `import` when the home directory has `2 + round % 8` files, to interrupt a different step.
        while child.try_wait().unwrap().is_none() && list_files(&sandbox.home).len() < 2 + round % 8 {}
        child.kill().ok();
        child.wait().unwrap();
        let current_settings = sandbox.read_file(USER_SETTINGS);
        assert!(
            current_settings.contains("exit 2")
                || (current_settings.contains("hookrules")
                    && get_denial_reason(&sandbox.send_bash_call("ls")).is_some())
        );
        sandbox.run_hookrules(&["import"]).assert_success();
        assert_eq!(sandbox.read_file(IMPORTED_RULES).matches("exit 2").count(), 1);
    }
}

#[test]
fn import_rejects_invalid_settings_and_an_untrusted_rule_file() {
    let sandbox = Sandbox::new();
    sandbox.write_file(USER_SETTINGS, "{\"hooks\": ");
    assert_contains(&sandbox.run_hookrules(&["import"]).assert_failure(), "does not parse");
    sandbox.write_file(USER_SETTINGS, "{}");
    sandbox.write_file(LOCAL_SETTINGS, build_settings());
    sandbox.write_file("project/rules/imported.toml", build_rule("planted", "Stop", "run", "command = 'true'"));
    assert_contains(&sandbox.run_hookrules(&["import", "--project"]).assert_failure(), "not trusted");
    assert_eq!(sandbox.read_file(LOCAL_SETTINGS), build_settings());
}

#[test]
fn imported_project_hooks_use_the_user_registration_and_are_restored_by_uninstall() {
    for uninstall_arguments in [&["uninstall"][..], &["uninstall", "--project"]] {
        let sandbox = Sandbox::new();
        sandbox.write_file(LOCAL_SETTINGS, build_settings());
        sandbox.run_hookrules(&["install"]).assert_success();
        sandbox.run_hookrules(&["import", "--project"]).assert_success();
        assert!(
            !sandbox.read_file(LOCAL_SETTINGS).contains("hookrules")
                && sandbox.read_file(USER_SETTINGS).contains("Interrupt")
        );
        assert!(get_denial_reason(&sandbox.send_bash_call("ls")).is_some());
        sandbox.run_hookrules(uninstall_arguments).assert_success();
        assert_eq!((sandbox.read_file(LOCAL_SETTINGS), sandbox.send_bash_call("ls")), (build_settings(), Value::Null));
    }
}

#[test]
fn uninstall_restores_the_hooks_of_a_moved_project() {
    let sandbox = Sandbox::new();
    sandbox.write_file(LOCAL_SETTINGS, build_settings());
    sandbox.run_hookrules(&["import", "--project"]).assert_success();
    let moved_project = sandbox.home.join("moved");
    fs::rename(&sandbox.project, &moved_project).unwrap();
    fs::create_dir(&sandbox.project).unwrap();
    assert_contains(
        &run_with_stdin(sandbox.build_command(&["uninstall", "--project"]).current_dir(&moved_project), "")
            .assert_success(),
        "Restored 2 hooks",
    );
    assert_contains(&sandbox.read_file("moved/.claude/settings.local.json"), "notify.sh");
}

#[test]
fn uninstall_reports_a_missing_import_record() {
    let sandbox = Sandbox::new();
    sandbox.write_file(USER_SETTINGS, build_settings());
    sandbox.run_hookrules(&["import"]).assert_success();
    fs::remove_dir_all(sandbox.get_state_path("")).unwrap();
    assert_contains(&sandbox.run_hookrules(&["uninstall"]).assert_success(), "imported.toml cannot be restored");
    assert_contains(&sandbox.read_file(IMPORTED_RULES), "notify.sh");
}

#[test]
fn guards_reply_to_duplicate_deliveries_and_a_repeated_event_is_not_deduplicated() {
    let rules = build_rule("count", "PreToolUse", "log", "")
        + &build_rule("no", "PreToolUse", "deny", "")
        + &build_rule("again", "Stop", "deny", "");
    let sandbox = Sandbox::with_rules(&rules);
    sandbox.run_hookrules(&["install", "--shared"]).assert_success();
    assert!(!sandbox.read_file("project/.claude/settings.json").contains(BINARY));
    let deliver_event = |registration_flags: &[&str], event| {
        run_with_stdin(
            sandbox.build_command(&["hook", "--host", "claude"]).args(registration_flags),
            sandbox.build_payload(event, json!({})),
        )
        .parse_reply()
    };
    // A host delivers an event once per registration. These six deliveries are four events: two that reach both
    // registrations, and two that reach only the shared registration.
    for registration_flags in [&["--shared"][..], &[], &[], &["--shared"], &["--shared"], &["--shared"]] {
        assert!(get_denial_reason(&deliver_event(registration_flags, "PreToolUse")).is_some());
    }
    assert_eq!(sandbox.read_journal("logged").len(), 4);
    let deliver_without_flags = || {
        run_with_stdin(&mut sandbox.build_command(&["hook"]), sandbox.build_payload("PreToolUse", json!({})))
            .parse_reply()
    };
    assert!(get_denial_reason(&deliver_without_flags()).is_some());
    assert_eq!(sandbox.read_journal("logged").len(), 4);
    let denied_stop_numbers = filter_inputs(1..=4, |_| {
        [&[][..], &["--shared"]]
            .map(|registration_flags| deliver_event(registration_flags, "Stop"))
            .iter()
            .any(|reply| reply["decision"] == "block")
    });
    assert_eq!(denied_stop_numbers, [1, 2, 3]);
    assert_contains(&sandbox.run_hookrules(&["uninstall", "--project"]).assert_success(), "not registered");
    sandbox.run_hookrules(&["uninstall", "--shared"]).assert_success();
    assert!(!sandbox.project.join(".claude/settings.json").exists());
}

#[test]
fn init_update_replaces_only_unmodified_copies_of_builtin_sets() {
    let sandbox = Sandbox::new();
    let released_text = read_repository_file("tests/fixtures/released/rules/recipes/secrets.toml");
    sandbox.write_file("project/rules/secrets.toml", released_text.replace('\n', "\r\n"));
    sandbox.run_hookrules(&["trust"]).assert_success();
    let edited_file = sandbox.write_rules("secrets", released_text + "# mine\n");
    assert_contains(&sandbox.run_hookrules(&["status"]).assert_success(), "rules/secrets.toml is an older version");
    let report = sandbox.run_hookrules(&["init", "--update"]).assert_success();
    assert_contains(&report, "Updated rules/secrets.toml");
    assert_contains(&report, "-# mine");
    assert!(fs::read_to_string(edited_file).unwrap().ends_with("# mine\n"));
    assert!(get_denial_reason(&sandbox.send_bash_call("grep KEY .env")).is_some());
    assert!(!sandbox.run_hookrules(&["status"]).assert_success().contains("older version"));
}

#[test]
fn the_fingerprint_of_every_builtin_set_version_is_listed() {
    use sha2::{Digest, Sha256};
    let files = ["rules", "tests/fixtures/released/rules"]
        .map(|directory| list_files(format!("{REPOSITORY_ROOT}/{directory}")))
        .concat();
    for path in files.iter().filter(|path| path.extension().is_some_and(|extension| extension == "toml")) {
        let text = fs::read_to_string(path).unwrap();
        // The fingerprint is the first 8 bytes of the SHA-256 of the file without its first line.
        let digest = Sha256::digest(text.split_once('\n').unwrap().1.trim_end());
        let fingerprint = u64::from_be_bytes(digest[..8].try_into().unwrap());
        let line = format!("{} {fingerprint:016x}", path.file_stem().unwrap().display());
        assert!(
            read_repository_file("src/cli/shipped_versions.txt").contains(&line),
            "add `{line}` to src/cli/shipped_versions.txt"
        );
    }
}

#[test]
fn an_imported_script_runs_when_the_home_path_contains_shell_metacharacters() {
    let sandbox = Sandbox::new();
    sandbox.write_stub("guard", "echo no >&2; exit 2");
    fs::rename(sandbox.bin.join("guard"), sandbox.home.join("guard.sh")).unwrap();
    let hooks = json!({"PreToolUse": [{"hooks": [{"type": "command", "command": "~/guard.sh --strict"}]}]});
    sandbox.write_file(USER_SETTINGS, json!({"hooks": hooks}).to_string());
    sandbox.run_hookrules(&["import"]).assert_success();
    assert_eq!(get_denial_reason(&sandbox.send_bash_call("ls")), Some("no"));
}
