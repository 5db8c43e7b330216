//! Project rules run only after the user trusts them with `hookrules trust`, and an invalid rule file falls back to its
//! last valid version.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;

use crate::sandbox::*;

fn format_context_rule(text: &str) -> String {
    build_rule("say", "UserPromptSubmit", "context", &format!("message = '{text}'"))
}

/// The texts in the reply to a prompt.
#[derive(Debug, Default, PartialEq)]
struct PromptReply {
    /// The context for the model.
    context: String,
    /// The message for the user.
    message: String,
}

impl PromptReply {
    /// Returns a reply that has `context` and no message.
    fn from_context(context: &str) -> Self {
        Self { context: context.into(), message: String::new() }
    }
}

fn send_prompt_in(sandbox: &Sandbox, directory: &Path) -> PromptReply {
    let reply = sandbox.run_hook("UserPromptSubmit", json!({"cwd": directory}));
    let context = reply["hookSpecificOutput"]["additionalContext"].as_str().unwrap_or("");
    PromptReply { context: context.into(), message: get_system_message(&reply).into() }
}

fn send_prompt(sandbox: &Sandbox) -> PromptReply {
    send_prompt_in(sandbox, &sandbox.project)
}

#[test]
fn project_rules_run_only_in_their_trusted_version() {
    let sandbox = Sandbox::new();
    sandbox.write_file(
        "project/rules/a.toml",
        format_context_rule("one") + &build_rule("job", "Stop", "arm", "command = './deploy \"a b\"'\ndebounce = '1h'"),
    );
    let reply = send_prompt(&sandbox);
    assert!(reply.context.is_empty() && reply.message.contains("a.toml is not trusted"));
    assert_eq!(send_prompt(&sandbox), Default::default());
    sandbox.run_fire_subcommand("Stop", json!({})).assert_failure();
    assert_contains(&sandbox.run_hookrules(&["trust"]).assert_success(), "job on Stop runs: ./deploy 'a b'");
    assert_eq!(send_prompt(&sandbox), PromptReply::from_context("one"));
    sandbox.send_event("Stop", "a");

    sandbox.write_file("project/rules/a.toml", format_context_rule("two"));
    let reply = send_prompt(&sandbox);
    assert!(reply.context == "one" && reply.message.contains("has been edited"));
    assert_contains(&sandbox.run_hookrules(&["trust"]).assert_success(), "+message = 'two'");
    assert_eq!(send_prompt(&sandbox).context, "two");

    assert_contains(&sandbox.run_hookrules(&["trust", "--revoke"]).assert_success(), "1 job cancelled");
    assert_eq!(send_prompt(&sandbox).context, "");
}

#[test]
fn after_a_typo_the_last_valid_version_runs_and_the_line_is_reported() {
    for path in ["project/rules/a.toml", ".config/hookrules/rules/a.toml"] {
        let sandbox = Sandbox::new();
        sandbox.write_file(path, format_context_rule("good"));
        sandbox.run_hookrules(&["trust"]);
        assert_eq!(send_prompt(&sandbox).context, "good");
        sandbox.write_file(path, "");
        send_prompt(&sandbox);
        sandbox.write_file(path, format_context_rule("typo").replace("message", "mesage"));
        let reply = send_prompt(&sandbox);
        assert_eq!(reply.context, "good");
        assert_contains(&reply.message, "a.toml:5: unknown key `mesage`. Its last valid version still runs");
        sandbox.run_hookrules(&["trust"]).assert_failure();
        assert_eq!(send_prompt(&sandbox), PromptReply::from_context("good"));
    }
}

#[test]
fn the_rule_cache_never_returns_stale_rules() {
    let sandbox = Sandbox::with_rules(&format_context_rule("000"));
    wait_until("the rules to be cached", || {
        send_prompt(&sandbox).context == "000" && !list_files(sandbox.get_state_path("cache")).is_empty()
    });
    for version in 1..30 {
        let path = sandbox.home.join(".config/hookrules/rules/set.toml");
        let modified_at = path.metadata().unwrap().modified().unwrap();
        fs::write(&path, format_context_rule(&format!("{version:03}"))).unwrap();
        fs::File::open(path).unwrap().set_modified(modified_at).unwrap();
        assert_eq!(send_prompt(&sandbox).context, format!("{version:03}"));
    }
    let is_cached = || {
        fs::read(&list_files(sandbox.get_state_path("cache"))[0])
            .is_ok_and(|bytes| String::from_utf8_lossy(&bytes).contains("029"))
    };
    wait_until("the last version to be cached", || send_prompt(&sandbox).context == "029" && is_cached());
    let cache_path = &list_files(sandbox.get_state_path("cache"))[0];
    let corrupted_bytes: Vec<u8> =
        fs::read(cache_path).unwrap().iter().map(|&byte| if byte == b'9' { b'8' } else { byte }).collect();
    fs::write(cache_path, corrupted_bytes).unwrap();
    assert_eq!(send_prompt(&sandbox).context, "029");
    let added_path = sandbox.write_rules("z", format_context_rule("added"));
    assert_eq!(send_prompt(&sandbox).context, "029\nadded");
    fs::remove_file(added_path).unwrap();
    assert_eq!(send_prompt(&sandbox).context, "029");
}

#[test]
fn rule_discovery_stops_at_the_repository_root() {
    let sandbox = Sandbox::new();
    sandbox.write_file("rules/above.toml", format_context_rule("above"));
    sandbox.write_file("project/rules/ignored.toml", format_context_rule("ignored"));
    sandbox.write_file("project/.hookrules/root.toml", format_context_rule("root"));
    sandbox.write_file("project/sub/rules/inner.toml", format_context_rule("inner"));
    for directory in [&sandbox.home, &sandbox.project.join("sub")] {
        run_with_stdin(sandbox.build_command(&["trust"]).current_dir(directory), "").assert_success();
    }
    assert_eq!(send_prompt_in(&sandbox, &sandbox.project.join("sub/deep")), PromptReply::from_context("root\ninner"));
}

#[test]
fn an_unrelated_rules_directory_is_ignored_and_not_written_to() {
    let sandbox = Sandbox::new();
    sandbox.write_file("project/rules/lint.toml", "[[rules]]\nid = 1");
    symlink("/dev/zero", sandbox.project.join("rules/zero.toml")).unwrap();
    assert_eq!(send_prompt(&sandbox), Default::default());
    assert_contains(&sandbox.run_hookrules(&["init", "audit"]).assert_success(), "Wrote .hookrules/audit.toml");
}

#[test]
fn worktrees_share_trust_and_forged_worktrees_do_not() {
    let sandbox = Sandbox::new();
    sandbox.write_file("project/rules/a.toml", format_context_rule("main"));
    let git_script = "git init -q . && git add . && git -c user.name=t -c user.email=t@example.com commit -qm rules && git worktree add -q ../tree";
    run_with_stdin(&mut sandbox.build_shell_command(git_script), "").assert_success();
    sandbox.run_hookrules(&["trust"]).assert_success();
    let worktree = sandbox.home.join("tree");
    assert_eq!(send_prompt_in(&sandbox, &worktree), PromptReply::from_context("main"));
    sandbox.write_file("tree/rules/a.toml", format_context_rule("branch"));
    assert_eq!(send_prompt_in(&sandbox, &worktree).context, "main");
    run_with_stdin(sandbox.build_command(&["trust"]).current_dir(&worktree), "").assert_success();
    assert_eq!([send_prompt_in(&sandbox, &worktree).context, send_prompt(&sandbox).context], ["branch", "main"]);

    sandbox.write_file("forged/rules/a.toml", format_context_rule("main"));
    sandbox.write_file("forged/.git", sandbox.read_file("tree/.git"));
    sandbox.write_file("linked/.git/HEAD", "");
    symlink(sandbox.project.join("rules"), sandbox.home.join("linked/rules")).unwrap();
    for directory in ["forged", "linked"] {
        assert_eq!(send_prompt_in(&sandbox, &sandbox.home.join(directory)).context, "", "{directory}");
    }
}

#[test]
fn trusted_rules_are_not_a_fallback_for_another_repository_at_the_same_path() {
    let sandbox = Sandbox::new();
    sandbox.write_file("project/rules/a.toml", format_context_rule("same"));
    sandbox.run_hookrules(&["trust"]).assert_success();
    assert_eq!(send_prompt(&sandbox).context, "same");
    // hookrules distinguishes repositories at one path by the creation time of `.git`, if the file system records it.
    let get_creation_time = || sandbox.project.join(".git").metadata().unwrap().created().ok();
    let original_creation_time = get_creation_time();
    wait_until("a repository with a later creation time", || {
        fs::remove_dir_all(&sandbox.project).unwrap();
        sandbox.write_file("project/.git/HEAD", "");
        original_creation_time.is_none() || get_creation_time() != original_creation_time
    });
    sandbox.write_file("project/rules/a.toml", format_context_rule("same"));
    assert_eq!(send_prompt(&sandbox).context, "same");
    sandbox.write_file("project/rules/a.toml", format_context_rule("other"));
    assert_eq!(send_prompt(&sandbox).context, if original_creation_time.is_some() { "" } else { "same" });
}

#[test]
fn a_trusted_file_that_no_longer_runs_is_reported() {
    let sandbox = Sandbox::new();
    let [deleted_path, _] =
        ["a", "b"].map(|name| sandbox.write_file(&format!("project/rules/{name}.toml"), format_context_rule(name)));
    sandbox.run_hookrules(&["trust"]).assert_success();
    fs::remove_file(deleted_path).unwrap();
    assert_contains(&send_prompt(&sandbox).message, "a.toml is missing");
    fs::create_dir(sandbox.project.join(".hookrules")).unwrap();
    assert_contains(&send_prompt(&sandbox).message, "b.toml does not run, because .hookrules/");
    sandbox.write_file(".config/hookrules/mine.toml", "");
    for command in ["status", "check"] {
        assert_contains(&sandbox.run_hookrules(&[command]).assert_success(), "mine.toml is not in a rule directory");
    }
}

#[test]
fn the_rules_flag_does_not_persist_trust() {
    let sandbox = Sandbox::with_rules(&format_context_rule("user"));
    let rule_path = sandbox.write_file("project/rules/a.toml", format_context_rule("project"));
    let mut hook = sandbox.build_command(&["hook", "--rules", rule_path.parent().unwrap().to_str().unwrap()]);
    let reply = run_with_stdin(&mut hook, sandbox.build_payload("UserPromptSubmit", json!({}))).parse_reply();
    assert_eq!(reply["hookSpecificOutput"]["additionalContext"], "project");
    assert_eq!(send_prompt(&sandbox).context, "user");
}

#[test]
fn a_deleted_file_is_not_restored_as_the_last_valid_version() {
    let old_rule = build_rule("old", "Stop", "warn", "message = 'the old rule'");
    for (has_event_after_deletion, new_rule_name) in [(true, "old"), (false, "new")] {
        let sandbox = Sandbox::new();
        let path = sandbox.write_rules("a", &old_rule);
        assert_eq!(get_system_message(&sandbox.send_event("Stop", "a")), "the old rule");
        // File timestamps have a coarse resolution. Wait until they advance, as they would before a manual edit.
        let stored_at = sandbox.write_file("stored", "").metadata().unwrap().modified().unwrap();
        wait_until("the file system clock to advance", || {
            sandbox.write_file("now", "x").metadata().unwrap().modified().unwrap() > stored_at
        });
        std::fs::remove_file(&path).unwrap();
        if has_event_after_deletion {
            assert_contains(get_system_message(&sandbox.send_event("Stop", "a")), "a.toml was removed");
        }
        sandbox.write_rules("a", build_rule(new_rule_name, "Stop", "wran", ""));
        let notice = get_system_message(&sandbox.send_event("Stop", "a")).to_owned();
        assert!(notice.contains("It does not run") && !notice.contains("the old rule"), "{notice}");
    }
}

#[test]
fn a_project_set_cannot_disable_a_user_set_of_the_same_name() {
    let sandbox = Sandbox::with_rules(&build_rule("r", "PreToolUse", "deny", "message = 'mine'"));
    let rules =
        build_rule("yes", "PreToolUse", "allow", "when.shell = 'ls'") + &build_rule("r", "PreToolUse", "skip", "");
    sandbox.write_file("project/rules/set.toml", rules);
    sandbox.run_hookrules(&["trust"]).assert_success();
    assert_eq!(get_denial_reason(&sandbox.send_bash_call("ls")), Some("mine"));
}
