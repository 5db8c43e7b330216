//! The worktrees of a repository are one project, and a trusted guard still applies after its file is deleted.
//!
//! A worktree is a git working tree. A guard is a rule that can deny an event or ask the user about it.

use std::fs;
use std::path::{Path, PathBuf};

use crate::sandbox::*;

/// Returns a sandbox whose project is on the branch `main` and has the trusted rule file `rules/own.toml` with the
/// content `rules`.
fn create_repository(rules: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write_file("project/.git/HEAD", "ref: refs/heads/main\n");
    sandbox.write_file("project/rules/own.toml", rules);
    sandbox.run_hookrules(&["trust"]).assert_success();
    sandbox
}

/// Creates a worktree at `path` with the layout of `git worktree add`, and copies the project's rule file into it.
fn add_worktree(sandbox: &Sandbox, path: &str) -> PathBuf {
    let name = path.rsplit('/').next().unwrap();
    let commondir_file = sandbox.write_file(&format!("project/.git/worktrees/{name}/commondir"), "../..\n");
    let git_file = sandbox
        .write_file(&format!("{path}/.git"), format!("gitdir: {}\n", commondir_file.parent().unwrap().display()));
    sandbox.write_file(&format!("project/.git/worktrees/{name}/gitdir"), format!("{}\n", git_file.display()));
    sandbox.write_file(&format!("{path}/rules/own.toml"), sandbox.read_file("project/rules/own.toml"));
    git_file.parent().unwrap().into()
}

/// Sends `event` for a session that started in `start_directory` and is now in `cwd`, and returns the reply.
fn run_hook_in(sandbox: &Sandbox, start_directory: &Path, cwd: &Path, event: &str, mut fields: Value) -> Value {
    fields["cwd"] = json!(cwd);
    sandbox.run_hook_with_env(
        &[("CLAUDE_PROJECT_DIR", start_directory.to_str().unwrap())],
        sandbox.build_payload(event, fields),
    )
}

#[test]
fn a_relative_glob_matches_in_the_worktree_that_contains_the_path() {
    let sandbox =
        create_repository(&build_rule("r", "PreToolUse", "deny", "when.file = 'migrations/**'\nmessage = 'no'"));
    let worktrees = [add_worktree(&sandbox, "project/.claude/worktrees/try"), add_worktree(&sandbox, "trees/far")];
    for (worktree, cwd) in worktrees.iter().flat_map(|worktree| [(worktree, worktree), (worktree, &sandbox.project)]) {
        for (file, expected) in [("migrations/1.sql", true), ("src/migrations/1.sql", false)] {
            let call = json!({"tool_name": "Write", "tool_input": {"file_path": worktree.join(file)}});
            let reply = run_hook_in(&sandbox, &sandbox.project, cwd, "PreToolUse", call);
            assert_eq!(get_denial_reason(&reply).is_some(), expected, "{file} in {worktree:?}");
        }
    }
}

#[test]
fn a_worktree_has_the_project_of_its_main_checkout_and_a_separate_working_directory() {
    let sandbox = create_repository("");
    let worktree = add_worktree(&sandbox, "trees/try");
    sandbox.write_file("trees/try/only-here", "");
    let keys = "when.project = '~/project'\nwhen.exists = 'only-here'\nsuccess = 'warn'\nenv.NAME = '{{project_name}}'";
    sandbox.write_rules(
        "set",
        build_rule("r", "Stop", "run", &format!("command = ['sh', '-c', 'echo $NAME $PWD']\n{keys}")),
    );
    for start_directory in [&worktree, &sandbox.project] {
        let reply = run_hook_in(&sandbox, start_directory, &worktree, "Stop", json!({"session_id": start_directory}));
        assert_eq!(get_system_message(&reply), format!("project {}", worktree.display()));
    }
}

#[test]
fn uninstall_in_one_worktree_preserves_the_imported_hooks_of_another() {
    let sandbox = create_repository("");
    let worktree = add_worktree(&sandbox, "trees/try");
    let hooks = json!({"hooks": {"PreToolUse": [{"hooks": [{"type": "command", "command": "exit 2"}]}]}});
    for (relative_path, directory) in [("project", &sandbox.project), ("trees/try", &worktree)] {
        sandbox.write_file(&format!("{relative_path}/.claude/settings.local.json"), hooks.to_string());
        run_with_stdin(sandbox.build_command(&["import", "--project"]).current_dir(directory), "").assert_success();
    }
    run_with_stdin(sandbox.build_command(&["uninstall", "--project"]).current_dir(&worktree), "").assert_success();
    assert!(get_denial_reason(&sandbox.send_bash_call("ls")).is_some());
}

#[test]
fn worktrees_share_a_limit() {
    let sandbox = create_repository(&build_rule("r", "Stop", "spawn", "command = 'true'\nlimit = '1/1h'"));
    for name in ["a", "b", "c"] {
        let worktree = add_worktree(&sandbox, &format!("trees/{name}"));
        run_hook_in(&sandbox, &worktree, &worktree, "Stop", json!({"session_id": name}));
    }
    sandbox.wait_for_idle();
    assert_eq!((sandbox.read_journal("started").len(), sandbox.read_journal("limited").len()), (1, 2));
}

#[test]
fn a_command_runs_in_the_ancestor_directory_where_its_rules_were_found() {
    let sandbox =
        create_repository(&build_rule("r", "PreToolUse", "run", "command = 'sh ./check.sh'\nfailure = 'deny'"));
    sandbox.write_file("project/check.sh", "echo checked; exit 1");
    let subdirectory = sandbox.write_file("project/inner/file", "").parent().unwrap().to_owned();
    assert_eq!(
        get_denial_reason(&run_hook_in(&sandbox, &subdirectory, &subdirectory, "PreToolUse", json!({}))),
        Some("checked")
    );
}

#[test]
fn a_trusted_guard_applies_after_its_file_is_deleted_until_trust_is_revoked() {
    let rules = [
        build_rule("fine", "PreToolUse", "skip", "when.shell = 'rm tmp'"),
        build_rule("no", "PreToolUse", "deny", "when.shell = 'rm'\nmessage = 'no'"),
        build_rule("other", "Stop", "log", ""),
    ];
    let sandbox = create_repository(&rules.concat());
    assert!(get_denial_reason(&sandbox.send_bash_call("rm x")).is_some());
    fs::remove_dir_all(sandbox.project.join("rules")).unwrap();
    assert_contains(get_system_message(&sandbox.send_event("Stop", "a")), "own.toml");
    assert_eq!(sandbox.read_journal("logged").len(), 0);
    assert_eq!(get_denial_reason(&sandbox.send_bash_call("rm tmp")), None);
    let reply = sandbox.send_bash_call("rm x");
    assert_contains(get_denial_reason(&reply).unwrap(), "file is deleted");
    assert_contains(get_system_message(&reply), "hookrules trust --revoke own");
    sandbox.run_hookrules(&["trust", "--revoke", "own"]).assert_success();
    assert_eq!(sandbox.send_bash_call("rm x"), Value::Null);
}

#[test]
fn the_branch_is_read_from_the_session_worktree_in_every_ref_format() {
    for ref_format_flags in [&[][..], &["--ref-format=reftable"]] {
        let sandbox =
            Sandbox::with_rules(&build_rule("r", "PreToolUse", "deny", "when.branch = ['main', 'release/*']"));
        std::fs::remove_dir(sandbox.project.join(".git")).unwrap();
        let run_git = |arguments: &[&str]| {
            run_with_stdin(
                sandbox
                    .build_program_command("git")
                    .args(["-c", "user.name=t", "-c", "user.email=t@example.invalid"])
                    .args(arguments),
                "",
            )
        };
        // Skip the reftable case if `git init` fails, because Git before 2.45 has no `--ref-format` option.
        if run_git(&[&["init", "-b", "main"], ref_format_flags].concat()).status != 0 && !ref_format_flags.is_empty() {
            continue;
        }
        let is_denied_in = |directory: &str| {
            get_denial_reason(&sandbox.run_hook("PreToolUse", json!({"cwd": sandbox.home.join(directory)}))).is_some()
        };
        run_git(&["commit", "--allow-empty", "-m", "first"]).assert_success();
        run_git(&["worktree", "add", "-b", "topic", "../other"]).assert_success();
        assert_eq!(filter_inputs(["project", "other"], is_denied_in), ["project"]);
        run_git(&["checkout", "--detach"]).assert_success();
        run_git(&["-C", "../other", "switch", "-c", "release/1"]).assert_success();
        assert_eq!(filter_inputs(["project", "other"], is_denied_in), ["other"]);
    }
}
