//! `allow` approves only scripts that are analyzed exactly. The scripts are payload text and are never executed.
//!
//! A command or a path is covered if an `allow` rule matches it. A spec is hookrules' built-in description of the
//! options and operands of a program.

use std::os::unix::fs::symlink;

use crate::sandbox::*;
use crate::uncertain_guards::{assert_decisions, get_decision};

fn create_sandbox_with_builtin_sets() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.run_hookrules(&["init", "read-only", "builds", "--user"]).assert_success();
    sandbox
}

fn create_sandbox_with_allow_rule(conditions: &str) -> Sandbox {
    Sandbox::with_rules(&build_rule("r", "PreToolUse", "allow", conditions))
}

#[test]
fn the_builtin_sets_approve_no_command_of_the_fixtures() {
    let sandbox = create_sandbox_with_builtin_sets();
    sandbox.run_hookrules(&["init", "secrets", "--user"]).assert_success();
    let texts = list_files(format!("{REPOSITORY_ROOT}/tests/fixtures/unapproved"))
        .into_iter()
        .map(|path| std::fs::read_to_string(path).unwrap());
    let text: String = texts.collect();
    let scripts: Vec<String> = text
        .lines()
        .filter(|line| !line.is_empty() && !line.starts_with('#'))
        .map(|line| line.replace('␤', "\n"))
        .collect();
    let approved_scripts: Vec<&String> =
        scripts.iter().filter(|script| get_decision(&sandbox.send_bash_call(script)) == "allow").collect();
    assert!(scripts.len() > 60 && approved_scripts.is_empty(), "{approved_scripts:#?}");
}

#[test]
fn only_allowlisted_inherited_variables_may_be_printed() {
    let sandbox = create_sandbox_with_builtin_sets();
    assert_decisions(&sandbox, "allow", &["echo \"$HOME $PWD $USER\" $?", "x=$(git rev-parse HEAD); echo \"$x\""]);
    let scripts = [
        "echo \"$TOKEN\"",
        "x=$TOKEN; echo \"$x\"",
        "cat <<E\n$TOKEN\nE",
        "cat <<< $TOKEN",
        "false && x=a; echo \"$x\"",
    ];
    assert_decisions(&sandbox, "none", &scripts);
}

#[test]
fn a_wildcard_is_approved_only_if_each_match_is_covered() {
    let sandbox = create_sandbox_with_builtin_sets();
    sandbox.write_file("project/docs/a.md", "");
    sandbox.write_file("outside", "");
    assert_decisions(
        &sandbox,
        "allow",
        &["cat docs/*", "wc -l */*.md", "grep -r --include=*.md x docs", "cd docs && sort *"],
    );
    assert_decisions(&sandbox, "none", &["grep docs/* a", "echo ../*", "grep -r x .*"]);
    symlink("/etc/hosts", sandbox.project.join("docs/b.md")).unwrap();
    assert_decisions(&sandbox, "none", &["cat docs/*", "for f in docs/*; do cat \"$f\"; done"]);
    sandbox.write_file("project/other/-o", "");
    assert_decisions(&sandbox, "none", &["cd other && sort *"]);
}

#[test]
fn a_wildcard_over_more_directory_entries_than_the_limit_is_not_approved() {
    let sandbox = create_sandbox_with_builtin_sets();
    for number in 0..9_999 {
        sandbox.write_file(&format!("project/many/{number}"), "");
    }
    assert_decisions(&sandbox, "allow", &["cat many/777*"]);
    sandbox.write_file("project/many/last", "");
    assert_decisions(&sandbox, "none", &["cat many/777*"]);
}

#[test]
fn listing_outside_the_project_needs_a_rule_on_reads() {
    let sandbox = create_sandbox_with_builtin_sets();
    let scripts = ["ls /etc", "find /etc -name x", "test -e /etc/hosts"];
    assert_decisions(&sandbox, "none", &scripts);
    sandbox.write_rules("own", build_rule("r", "PreToolUse", "allow", "when.tool = 'Bash'\nwhen.reads = '/etc/**'"));
    assert_decisions(&sandbox, "allow", &scripts);
}

#[test]
fn git_is_approved_only_in_the_repository_of_the_session() {
    let sandbox = create_sandbox_with_builtin_sets();
    for file in ["src/main.rs", "vendor/bare/HEAD", "vendor/bare/refs/x", "vendor/clone/.git/HEAD"] {
        sandbox.write_file(&format!("project/{file}"), "");
    }
    assert_decisions(&sandbox, "allow", &["git -C src status", "ls vendor/bare", "git log vendor/clone"]);
    let scripts = [
        "git -C vendor/bare status",
        "cd vendor/bare/refs && git log",
        "git -C vendor/clone status",
        "cd vendor/clone && gh pr list",
    ];
    assert_decisions(&sandbox, "none", &scripts);
}

#[test]
fn a_pattern_approves_a_subcommand_with_no_spec_and_only_the_options_that_it_names() {
    let patterns =
        "['docker compose logs', 'docker compose ps -a', 'kubectl get pods *', 'yarn typecheck', './run --jobs=*']";
    let sandbox = create_sandbox_with_allow_rule(&format!("when.shell = {patterns}"));
    let covered_scripts = [
        "docker compose logs web",
        "docker compose ps -a",
        "kubectl get pods",
        "kubectl get pods -o wide",
        "yarn typecheck",
        "./run --jobs 4 x",
    ];
    assert_decisions(&sandbox, "allow", &covered_scripts);
    let uncovered_scripts =
        ["docker compose logs --follow", "docker compose down", "docker -H other compose logs", "./run --jobs=4 --all"];
    assert_decisions(&sandbox, "none", &uncovered_scripts);
    assert_eq!(sandbox.run_hookrules(&["check", "--strict"]).status, 0);
}

#[test]
fn an_option_outside_the_allowlist_of_a_spec_has_to_be_named_literally() {
    let sandbox = create_sandbox_with_allow_rule(
        "when.shell = ['git push --force-with-lease', 'rg *', 'sort -*', 'HUSKY=0 git commit']",
    );
    assert_decisions(&sandbox, "allow", &["git push --force-with-lease", "rg -n x", "HUSKY=0 git commit -m x"]);
    let scripts =
        ["git push --force-with-lease --mirror", "rg --pre=a x", "sort --compress-program=a", "HUSKY=0 A=1 git commit"];
    assert_decisions(&sandbox, "none", &scripts);
}

#[test]
fn an_allow_rule_evaluates_cwd_for_each_command() {
    let sandbox = create_sandbox_with_allow_rule("when.shell = ['cd', 'make test']\nunless.cwd = './vendor/**'");
    assert_decisions(&sandbox, "allow", &["cd src && make test"]);
    assert_decisions(&sandbox, "none", &["cd vendor/library && make test"]);
}

#[test]
fn check_reports_a_pattern_that_can_never_approve() {
    for pattern in ["xargs grep", "git checkout", "ssh host", "hookrules status", "python -c print", "export CI=1"] {
        let sandbox = create_sandbox_with_allow_rule(&format!("when.shell = '{pattern}'"));
        assert_contains(&sandbox.run_hookrules(&["check", "--strict"]).assert_failure(), "can never approve a command");
    }
}
