//! Option values and assignments in shell patterns, and conditions that are evaluated for each command.
//!
//! A shell pattern is a value of `when.shell` or `unless.shell`. A spec is the built-in description of the options of a
//! program. A command or path is exempt if an `unless` condition matches it.

use crate::sandbox::*;
use crate::uncertain_guards::assert_decisions;

/// Returns a sandbox with one PreToolUse `deny` rule that has the TOML lines `conditions`.
fn create_sandbox(conditions: &str) -> Sandbox {
    Sandbox::with_rules(&build_rule("r", "PreToolUse", "deny", conditions))
}

/// Makes `side` in the home directory a linked worktree on the branch `main`, and puts the project on `feature`.
fn add_main_worktree(sandbox: &Sandbox) {
    let git_directory = sandbox.project.join(".git/worktrees/side");
    sandbox.write_file("project/.git/HEAD", "ref: refs/heads/feature\n");
    sandbox.write_file("project/.git/worktrees/side/HEAD", "ref: refs/heads/main\n");
    sandbox.write_file("project/.git/worktrees/side/commondir", "../..\n");
    sandbox.write_file("project/.git/worktrees/side/gitdir", format!("{}\n", sandbox.home.join("side/.git").display()));
    sandbox.write_file("side/.git", format!("gitdir: {}\n", git_directory.display()));
}

#[test]
fn a_value_is_bound_to_its_option() {
    for pattern in ["kubectl --context prod*", "kubectl --context=prod*", "{kubectl,oc} {--context,--cluster}=prod*"] {
        let sandbox = create_sandbox(&format!("when.shell = '{pattern}'"));
        let matching_scripts = ["kubectl --context=prod-eu delete pod x", "kubectl delete pod x --context prod-eu"];
        assert_decisions(&sandbox, "deny", &matching_scripts);
        assert_decisions(&sandbox, "none", &["kubectl --context staging apply -f prod.yaml", "kubectl apply prod"]);
    }
}

#[test]
fn a_value_is_bound_to_a_short_option_with_or_without_a_spec() {
    let sandbox = create_sandbox("when.shell = ['git commit -m=fix*', 'deploy -m=fix*', 'deploy --to=prod']");
    for program in ["git commit", "deploy"] {
        for (arguments, expected) in
            [("-m fixed", "deny"), ("-am fixed", "deny"), ("-mfixed", "deny"), ("-m a fixed", "none")]
        {
            assert_decisions(&sandbox, expected, &[&format!("{program} {arguments}")]);
        }
    }
    assert_decisions(&sandbox, "deny", &["deploy --to prod", "deploy --to=prod"]);
    assert_decisions(&sandbox, "none", &["deploy --to test prod"]);
}

#[test]
fn a_pattern_word_matches_an_option_value_of_kubectl() {
    assert_decisions(&create_sandbox("when.shell = 'kubectl *prod*'"), "deny", &["kubectl -n prod delete pod x"]);
}

#[test]
fn a_leading_assignment_is_part_of_the_pattern() {
    let sandbox = create_sandbox("when.shell = 'HUSKY=0 git commit'");
    let matching_scripts = [
        "HUSKY=0 git commit -m x",
        "env HUSKY=0 git commit",
        "export HUSKY=0; git commit",
        "HUSKY=0 bash -c 'git commit'",
        "(export HUSKY=0; git commit",
    ];
    assert_decisions(&sandbox, "deny", &matching_scripts);
    let non_matching_scripts = [
        "git commit",
        "HUSKY=1 git commit",
        "HUSKY=0 ls; git commit",
        "HUSKY=0; git commit",
        "(export HUSKY=0); git commit",
    ];
    assert_decisions(&sandbox, "none", &non_matching_scripts);
}

#[test]
fn a_pattern_that_was_copied_from_a_web_page_matches_or_is_reported() {
    assert_decisions(&create_sandbox("when.shell = 'git\u{a0}push\u{200b} --force'"), "deny", &["git push --force"]);
    let sandbox = create_sandbox("when.shell = 'git push \u{2014}force'");
    assert_contains(&sandbox.run_hookrules(&["check", "--strict"]).assert_failure(), "typographic dash");
}

#[test]
fn an_exempt_wrapper_exempts_the_command_inside_it() {
    let sandbox = create_sandbox("when.shell = 'python*'\nunless.shell = 'uv run'");
    assert_decisions(&sandbox, "none", &["uv run python x.py", "uv run timeout 5 python3 x.py"]);
    assert_decisions(&sandbox, "deny", &["python x.py", "uv run ls; python x.py", "uv run echo $(python x.py)"]);
}

#[test]
fn cwd_is_evaluated_for_the_directory_of_the_matched_command() {
    let sandbox = create_sandbox("when.shell = 'npm install'\nunless.cwd = './frontend'");
    sandbox.write_file("project/frontend/package.json", "");
    assert_decisions(&sandbox, "none", &["cd frontend; npm install", "npm --prefix frontend install"]);
    let scripts_outside_frontend =
        ["npm install", "(cd frontend; npm install); npm install", "cd \"$(cat name)\" && npm install"];
    assert_decisions(&sandbox, "deny", &scripts_outside_frontend);
}

#[test]
fn branch_is_evaluated_for_the_directory_of_the_matched_command() {
    let sandbox = create_sandbox("when.shell = 'git commit'\nwhen.branch = 'main'");
    add_main_worktree(&sandbox);
    assert_decisions(&sandbox, "deny", &["git -C ../side commit", "git commit; cd ../side && git commit"]);
    assert_decisions(
        &sandbox,
        "none",
        &["git commit", "git -C ../side status; git commit", "git -C \"$(cat name)\" commit"],
    );
    let call = json!({"tool_name": "Bash", "tool_input": {"command": "git commit"}});
    assert_contains(
        &sandbox.explain_payload(sandbox.build_payload("PreToolUse", call))["rules"].to_string(),
        "`feature`",
    );
}

#[test]
fn branch_is_evaluated_for_the_worktree_of_the_matched_path() {
    let sandbox = create_sandbox("when.writes = './**'\nwhen.branch = 'main'\nmessage = '{{file}}'");
    add_main_worktree(&sandbox);
    assert_eq!(get_denial_reason(&sandbox.send_bash_call("touch a ../side/b")), sandbox.home.join("side/b").to_str());
    let send_edit =
        |path| sandbox.run_hook("PreToolUse", json!({"tool_name": "Edit", "tool_input": {"file_path": path}}));
    assert_eq!(filter_inputs(["a", "../side/b"], |path| get_denial_reason(&send_edit(path)).is_some()), ["../side/b"]);
}

#[test]
fn the_file_placeholder_comes_from_the_first_command_that_satisfies_all_conditions() {
    let sandbox =
        create_sandbox("when.shell = 'mv'\nwhen.reads = 'db/**'\nwhen.writes = 'old/**'\nmessage = '{{file}}'");
    assert_decisions(&sandbox, "none", &["mv db/a b; mv c old/d"]);
    let reply = sandbox.send_bash_call("mv c old/c; mv db/a old/a; mv db/b old/b");
    let reason = get_denial_reason(&reply).unwrap();
    assert!(reason.contains("old/a") && !reason.contains("old/b") && !reason.contains("old/c"), "{reason}");
}

#[test]
fn an_exempt_path_in_one_command_does_not_exempt_another_command() {
    let sandbox = create_sandbox("when.writes = 'db/**'\nunless.deletes = '*.tmp'");
    assert_decisions(&sandbox, "none", &["rm db/a.tmp"]);
    assert_decisions(&sandbox, "deny", &["rm db/a.tmp; touch db/b"]);
}
