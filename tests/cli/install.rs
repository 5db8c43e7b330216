//! `install`, `uninstall` and `init`.
//!
//! `install` registers hookrules as a hook in the settings file of a host (a coding agent, by default Claude Code).
//! `init` copies built-in rule sets into a rule directory.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};

use crate::sandbox::*;

const USER_SETTINGS: &str = ".claude/settings.json";
/// A hook group of the user that does not call hookrules.
const OTHER_HOOK: &str = r#"{"hooks": [{"type": "command", "command": "mine"}]}"#;

fn read_hooks(sandbox: &Sandbox, path: &str) -> Value {
    serde_json::from_str::<Value>(sandbox.read_file(path).trim_start_matches('\u{feff}')).unwrap()["hooks"].clone()
}

#[test]
fn uninstall_restores_the_file_byte_for_byte() {
    let single_line_settings =
        format!(r#"{{"env":{{"KEY":"hush"}},"hooks":{{"Stop":[{OTHER_HOOK}],"PreToolUse":[ ]}}}}"#);
    let crlf_settings =
        format!("\u{feff}{{\r\n\t\"hooks\": {{\r\n\t\t\"Stop\": [{OTHER_HOOK}]\r\n\t}},\r\n\t\"z\": 1.50\r\n}}");
    for original_settings in ["", "{}", "{\n  \"hooks\": {}\n}\n", &single_line_settings, &crlf_settings] {
        let sandbox = Sandbox::new();
        sandbox.write_file(USER_SETTINGS, original_settings);
        sandbox.run_hookrules(&["install"]).assert_success();
        let installed_settings = sandbox.read_file(USER_SETTINGS);
        let stop_groups = read_hooks(&sandbox, USER_SETTINGS)["Stop"].as_array().unwrap().clone();
        assert_eq!(
            stop_groups.last().unwrap()["hooks"],
            json!([{"type": "command", "command": BINARY, "args": ["hook", "--host", "claude"]}])
        );
        assert_eq!(
            (stop_groups.len() == 2, installed_settings.contains(OTHER_HOOK)),
            (original_settings.contains("mine"), original_settings.contains("mine"))
        );
        assert_contains(&sandbox.run_hookrules(&["install"]).assert_success(), "Already registered");
        assert_eq!(sandbox.read_file(USER_SETTINGS), installed_settings);
        sandbox.write_rules("set", build_rule("r", "SubagentStop", "log", ""));
        sandbox.run_hookrules(&["install"]).assert_success();
        assert!(
            list_files(sandbox.get_state_path(""))
                .iter()
                .all(|path| !fs::read_to_string(path).unwrap().contains("hush"))
        );
        sandbox.run_hookrules(&["uninstall"]).assert_success();
        assert_eq!(sandbox.read_file(USER_SETTINGS), original_settings);
    }
}

#[test]
fn uninstall_deletes_a_settings_file_that_install_created() {
    let sandbox = Sandbox::new();
    assert_contains(&sandbox.run_hookrules(&["install", "--dry-run"]).assert_success(), "+    \"SessionEnd\": [");
    assert!(!sandbox.home.join(".claude").exists() && !sandbox.get_state_path("").exists());
    sandbox.run_hookrules(&["install"]).assert_success();
    sandbox.run_hookrules(&["uninstall"]).assert_success();
    assert!(!sandbox.home.join(USER_SETTINGS).exists());
}

#[test]
fn uninstall_keeps_edits_made_after_install() {
    let sandbox = Sandbox::new();
    sandbox.run_hookrules(&["install"]).assert_success();
    sandbox.write_file(USER_SETTINGS, sandbox.read_file(USER_SETTINGS).replacen('{', "{\n  \"model\": \"opus\",", 1));
    sandbox.run_hookrules(&["uninstall"]).assert_success();
    assert_eq!(sandbox.read_file(USER_SETTINGS), "{\n  \"model\": \"opus\"\n}\n");
}

#[test]
fn install_writes_through_a_symlink() {
    let sandbox = Sandbox::new();
    let target = sandbox.write_file("dotfiles/claude.json", "{}");
    fs::set_permissions(&target, fs::Permissions::from_mode(0o640)).unwrap();
    fs::create_dir(sandbox.home.join(".claude")).unwrap();
    symlink("../dotfiles/claude.json", sandbox.home.join(USER_SETTINGS)).unwrap();
    sandbox.run_hookrules(&["install"]).assert_success();
    assert!(sandbox.home.join(USER_SETTINGS).is_symlink() && read_hooks(&sandbox, "dotfiles/claude.json").is_object());
    assert_eq!(target.metadata().unwrap().permissions().mode() & 0o777, 0o640);
}

#[test]
fn install_rejects_an_invalid_settings_file() {
    let sandbox = Sandbox::new();
    for invalid_settings in ["{\"a\": 1,}", "[]", "{\"hooks\": 3}", "{\"hooks\": {\"Stop\": {}}}"] {
        sandbox.write_file(USER_SETTINGS, invalid_settings);
        assert_contains(&sandbox.run_hookrules(&["install"]).assert_failure(), "was not modified");
        assert_eq!(sandbox.read_file(USER_SETTINGS), invalid_settings);
    }
}

#[test]
fn only_events_that_the_host_version_supports_are_registered() {
    let old_host_events = &["Stop", "CwdChanged"][..];
    let new_host_events = &["Stop", "CwdChanged", "Interrupt"][..];
    for (version, expected_events) in [
        (None, old_host_events),
        (Some("2.1.143"), old_host_events),
        (Some("2.1.358"), new_host_events),
        (Some("3.0.0"), new_host_events),
    ] {
        let sandbox = Sandbox::with_rules(
            "[[rule]]\nname = 'r'\non = ['Interrupt', 'CwdChanged', 'WorktreeCreate', 'Invented']\naction = 'log'",
        );
        version.inspect(|version| sandbox.write_stub("claude", &format!("echo '{version} (Claude Code)'")));
        sandbox.run_hookrules(&["install"]).assert_success();
        let events = ["Stop", "CwdChanged", "Interrupt", "WorktreeCreate", "Invented", "Setup"];
        assert_eq!(
            filter_inputs(events, |event| read_hooks(&sandbox, USER_SETTINGS)[event].is_array()),
            expected_events
        );
    }
}

#[test]
fn registration_problems_are_reported_with_a_fix() {
    let sandbox = Sandbox::new();
    sandbox.run_hookrules(&["install"]).assert_success();
    sandbox.write_file("project/rules/a.toml", build_rule("r", "SubagentStop", "log", ""));
    for command in [&["trust"][..], &["check", "--strict"], &["status"], &["explain", "--event", "SubagentStop"]] {
        assert_contains(
            &sandbox.run_hookrules(command).assert_success(),
            "SubagentStop is not registered with Claude Code. Run `hookrules install`",
        );
    }
    sandbox.run_hookrules(&["install"]).assert_success();
    assert_contains(&sandbox.run_hookrules(&["status"]).assert_success(), "No problems.");
    sandbox.run_hookrules(&["install", "--project"]).assert_success();
    assert_contains(
        &sandbox.run_hookrules(&["status"]).assert_success(),
        "registered twice with Claude Code, so rules may fire twice. Run `hookrules uninstall --project`",
    );
    sandbox.run_hookrules(&["uninstall", "--project"]).assert_success();
    sandbox.write_file(USER_SETTINGS, sandbox.read_file(USER_SETTINGS).replace(BINARY, "/gone/hookrules"));
    assert_contains(
        &sandbox.run_hookrules(&["status"]).assert_success(),
        "calls /gone/hookrules, which does not exist",
    );
    sandbox.run_hookrules(&["install"]).assert_success();
    assert_contains(&sandbox.run_hookrules(&["status"]).assert_success(), "No problems.");
}

#[test]
fn uninstall_preserves_the_indices_of_other_codex_hooks() {
    let (sandbox, path) = (Sandbox::new(), ".codex/hooks.json");
    sandbox.write_file(path, format!(r#"{{"hooks": {{"Stop": [{OTHER_HOOK}]}}}}"#));
    assert_contains(&sandbox.run_hookrules(&["install", "--host", "codex"]).assert_success(), "/hooks");
    let mut hooks = read_hooks(&sandbox, path);
    assert_eq!(hooks["SessionEnd"][0]["hooks"][0]["timeout"].as_u64(), Some(3));
    assert!(hooks["StopFailure"].is_null());
    hooks["Stop"].as_array_mut().unwrap().push(serde_json::from_str(OTHER_HOOK).unwrap());
    sandbox.write_file(path, json!({"hooks": hooks}).to_string());
    sandbox.run_hookrules(&["uninstall", "--host", "codex"]).assert_success();
    let other_hook: Value = serde_json::from_str(OTHER_HOOK).unwrap();
    assert_eq!(read_hooks(&sandbox, path), json!({"Stop": [other_hook, {"hooks": []}, other_hook]}));
}

#[test]
fn a_removed_binary_does_not_block_gemini_events() {
    let (sandbox, path) = (Sandbox::new(), ".gemini/settings.json");
    let binary_copy = sandbox.home.join("hookrules");
    run_with_stdin(sandbox.build_program_command("cp").arg(BINARY).arg(&binary_copy), "").assert_success();
    sandbox.write_file(path, "{\n  // mine\n}\n");
    run_with_stdin(sandbox.build_program_command(&binary_copy).args(["install", "--host", "gemini"]), "")
        .assert_success();
    // `read_hooks` cannot parse comments, so it reads a copy without the comment.
    sandbox.write_file("plain.json", sandbox.read_file(path).replace("// mine", ""));
    let command =
        read_hooks(&sandbox, "plain.json")["BeforeAgent"][0]["hooks"][0]["command"].as_str().unwrap().to_owned();
    let run_registered_command = || {
        run_with_stdin(
            &mut sandbox.build_shell_command(&command),
            read_repository_file("tests/fixtures/payloads/gemini/BeforeAgent.typed.json"),
        )
        .assert_success()
    };
    run_registered_command();
    assert_eq!(sandbox.run_hookrules_json(&["status"])["last_event"]["host"], "gemini");
    fs::remove_file(binary_copy).unwrap();
    assert_eq!(run_registered_command(), "");
    sandbox.run_hookrules(&["uninstall", "--host", "gemini"]).assert_success();
    assert_eq!(sandbox.read_file(path), "{\n  // mine\n}\n");
}

#[test]
fn init_trusts_only_the_files_that_it_creates_and_overwrites_no_file() {
    let sandbox = Sandbox::new();
    let set_list = sandbox.run_hookrules(&["init"]).assert_success();
    for path in list_files(format!("{REPOSITORY_ROOT}/rules")) {
        assert_contains(&set_list, &format!("{} ", path.file_stem().unwrap().display()));
    }
    sandbox.write_file("project/rules/quiet.toml", build_rule("mine", "Stop", "log", ""));
    assert_contains(
        &sandbox.run_hookrules(&["init", "wiki", "quiet"]).assert_failure(),
        "rules/quiet.toml already exists",
    );
    let sets = sandbox.run_hookrules_json(&["status"])["sets"].clone();
    assert_eq!([&sets[0]["state"], &sets[1]["state"]], ["untrusted", "live"]);
    assert!(sandbox.read_file("project/rules/wiki.toml").starts_with("#:schema ./hookrules.schema.json\n"));
    assert_eq!(
        sandbox.read_file("project/rules/hookrules.schema.json"),
        sandbox.run_hookrules(&["schema"]).assert_success()
    );
    assert_contains(&sandbox.run_hookrules(&["init", "wikki"]).assert_failure(), "did you mean `wiki`?");
    assert_contains(
        &sandbox.run_hookrules(&["init", "quiet", "--user"]).assert_success(),
        "Wrote ~/.config/hookrules/rules/quiet.toml",
    );
}

#[test]
fn install_registers_a_version_independent_symlink_and_preserves_a_portable_command() {
    let version = env!("CARGO_PKG_VERSION");
    for (directory, symlink_path) in
        [("brew/Cellar/hookrules", "brew/opt/hookrules"), ("mise/installs/hookrules", "mise/installs/hookrules/latest")]
    {
        let sandbox = Sandbox::with_home("home");
        let (version_directory, symlink_path) =
            (sandbox.home.join(directory).join(version), sandbox.home.join(symlink_path));
        run_with_stdin(
            &mut sandbox.build_shell_command(&format!(
                "mkdir -p '{0}/bin' ~/brew/opt && cp \"$0\" '{0}/bin'",
                version_directory.display()
            )),
            "",
        )
        .assert_success();
        let run_install = || {
            run_with_stdin(
                sandbox
                    .build_program_command(version_directory.join("bin/hookrules"))
                    .arg("install")
                    .env("PATH", version_directory.join("bin")),
                "",
            )
            .assert_success()
        };
        assert_contains(&run_install(), "contains a version number");
        std::os::unix::fs::symlink(&version_directory, &symlink_path).unwrap();
        run_install();
        let settings = sandbox.read_file(".claude/settings.json");
        assert!(
            settings.contains(&format!("{}/bin/hookrules", symlink_path.display())) && !settings.contains(version),
            "{settings}"
        );

        // A command is portable if it finds the binary through PATH or `$HOME`. `install` must keep that program word.
        let home_relative_path =
            format!("\"$HOME/{}/bin/hookrules\"", symlink_path.strip_prefix(&sandbox.home).unwrap().display());
        for program in ["hookrules", &home_relative_path] {
            let registration = json!({"type": "command", "command": format!("{program} hook")});
            sandbox.write_file(
                ".claude/settings.json",
                json!({"hooks": {"Stop": [{"hooks": [registration]}]}}).to_string(),
            );
            run_install();
            let settings: Value = serde_json::from_str(&sandbox.read_file(".claude/settings.json")).unwrap();
            assert_eq!(
                settings["hooks"]["PreToolUse"][0]["hooks"][0]["command"],
                format!("{program} hook --host claude || true")
            );
        }
    }
}

#[test]
fn the_rule_files_of_0_1_0_still_pass_check_and_test() {
    let sandbox = Sandbox::new();
    crate::builtin_rules::write_program_stubs(&sandbox);
    for directory in ["rules", "rules/recipes", "examples"] {
        let path = format!("{REPOSITORY_ROOT}/tests/fixtures/released/{directory}");
        assert_contains(&sandbox.run_hookrules(&["check", &path]).assert_success(), " 0 errors");
        assert_contains(&sandbox.run_hookrules(&["test", &path]).assert_success(), " 0 failed");
    }
}

#[test]
fn uninstall_lists_the_hosts_that_are_still_registered() {
    let sandbox = Sandbox::new();
    sandbox.run_hookrules(&["install"]).assert_success();
    sandbox.run_hookrules(&["install", "--host", "codex"]).assert_success();
    assert_contains(
        &sandbox.run_hookrules(&["uninstall"]).assert_success(),
        "still registered with Codex. `hookrules uninstall --host codex`",
    );
    assert!(!sandbox.run_hookrules(&["uninstall", "--host", "codex"]).assert_success().contains("still"));
}
