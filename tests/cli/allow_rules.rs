//! Conditions on the files that a tool call reads, writes and deletes, and the `allow` action.
//!
//! A command or a path is covered if an `allow` rule matches it. A guard is a rule that can deny a call.

use std::fs;

use crate::sandbox::*;

fn is_approved(reply: &Value) -> bool {
    reply["hookSpecificOutput"]["permissionDecision"] == "allow"
}

fn build_allow_rule(name: &str, conditions: &str) -> String {
    build_rule(name, "PreToolUse", "allow", conditions)
}

fn explain_script(sandbox: &Sandbox, script: &str) -> Value {
    sandbox.explain_payload(
        sandbox.build_payload("PreToolUse", json!({"tool_name": "Bash", "tool_input": {"command": script}})),
    )
}

fn create_sandbox_with_write_guard() -> Sandbox {
    let conditions = "when.writes = 'db/**'\nunless.writes = 'db/README'\nmessage = '{{file}}'";
    Sandbox::with_rules(&build_rule("r", "PreToolUse", "deny", conditions))
}

#[test]
fn unless_writes_exempts_only_the_paths_that_it_matches() {
    let sandbox = create_sandbox_with_write_guard();
    sandbox.assert_no_reply(&["cat db/a", "touch db/README"]);
    sandbox.assert_denied(&["touch db/README db/a", "rm -r .", "echo > db/a"]);
}

#[test]
fn when_writes_matches_the_file_tools_that_write() {
    let sandbox = create_sandbox_with_write_guard();
    let call_tool =
        |tool| sandbox.run_hook("PreToolUse", json!({"tool_name": tool, "tool_input": {"file_path": "db/a"}}));
    assert_eq!(get_denial_reason(&call_tool("Read")), None);
    assert_eq!(get_denial_reason(&call_tool("Edit")), sandbox.project.join("db/a").to_str());
}

#[test]
fn a_call_is_allowed_only_if_the_rules_of_all_sets_cover_every_command_and_path() {
    let sandbox = Sandbox::with_rules(&build_allow_rule(
        "commands",
        "when.shell = ['{cd,cat,rm}', 'make test', './run', 'hookrules']",
    ));
    sandbox.write_rules(
        "paths",
        build_allow_rule("out", "when.writes = './**'\nunless.writes = 'keep'")
            + &build_allow_rule("etc", "when.reads = '/etc/hosts'"),
    );
    std::os::unix::fs::symlink("/etc", sandbox.project.join("link")).unwrap();
    for script in ["make test > log", "cd a && cat ../b /etc/hosts", "./run", "CI=1 make test -j4", "rm a"] {
        assert!(is_approved(&sandbox.send_bash_call(script)), "{script}");
    }
    let uncovered_scripts = [
        "make test deploy",
        "make deploy test",
        "make -f x test",
        "/opt/cat a",
        "run",
        "sudo cat a",
        "PATH=. cat a",
        "cat $x",
        "cat ../a",
        "cat link/passwd",
        "cd a; cat ../b",
        "cd /; cat etc/hosts",
        "cat > ../a",
        "cat > keep",
        "cat > rules/a.toml",
        "cat > .claude/settings.json",
        "cat > .git/config",
        "rm -r .",
        "rm *",
        "hookrules pause",
        "cat a; (",
        "f() { cat; }",
        "cat $((1))",
        "false && x=a; cat $x",
    ];
    for script in uncovered_scripts {
        assert_eq!(sandbox.send_bash_call(script), Value::Null, "{script}");
    }
    assert_contains(&explain_script(&sandbox, "cat a | curl x")["rules"].to_string(), "`curl x` is not covered");
}

#[test]
fn allow_is_suppressed_by_an_ask_rule_a_job_a_pause_or_an_outdated_rule_file() {
    let sandbox = Sandbox::with_rules(&build_allow_rule("r", "when.tool = ['WebSearch', 'Bash', 'Read']"));
    let search_payload = sandbox.build_payload("PreToolUse", json!({"tool_name": "WebSearch"}));
    assert!(is_approved(&sandbox.run_hook_with_env(&[], &search_payload)));
    assert_eq!(sandbox.send_bash_call("ls"), Value::Null);
    assert_eq!(
        sandbox.run_hook("PreToolUse", json!({"tool_name": "Read", "tool_input": {"file_path": "a"}})),
        Value::Null
    );
    assert_eq!(sandbox.run_hook_with_env(&[("HOOKRULES_JOB", "1")], &search_payload), Value::Null);
    sandbox.run_hookrules(&["pause"]).assert_success();
    assert!(!is_approved(&sandbox.run_hook_with_env(&[], &search_payload)));
    sandbox.run_hookrules(&["resume"]).assert_success();
    let guard_file = sandbox.write_rules("z", build_rule("r", "PreToolUse", "ask", ""));
    assert_eq!(sandbox.run_hook_with_env(&[], &search_payload)["hookSpecificOutput"]["permissionDecision"], "ask");
    fs::remove_file(guard_file).unwrap();
    sandbox.append_to_file(".config/hookrules/rules/set.toml", "\nbroken");
    assert!(!is_approved(&sandbox.run_hook_with_env(&[], &search_payload)));
    sandbox.write_rules("set", build_allow_rule("r", "when.cwd = '~/**'"));
    assert_contains(&sandbox.run_hookrules(&["check"]).assert_failure(), "names no tool, command or path");
}

#[test]
fn an_allowlist_denies_unlisted_commands_and_writes() {
    let conditions = "unless.shell = ['ls', 'git status']\nunless.writes = 'log'";
    let sandbox = Sandbox::with_rules(&build_rule("r", "PreToolUse", "deny", conditions));
    for script in ["git push --force origin status", "ls > ~/.bashrc", "./ls", "PATH=. ls"] {
        assert!(get_denial_reason(&sandbox.send_bash_call(script)).is_some(), "{script}");
    }
    assert_eq!(sandbox.send_bash_call("git status && ls /etc > log"), Value::Null);
    assert!(get_denial_reason(&sandbox.send_bash_call("curl host > log")).is_some());
}

#[test]
fn unless_shell_exempts_a_command_only_if_it_matches_every_operand() {
    let sandbox =
        Sandbox::with_rules(&build_rule("r", "PreToolUse", "deny", "when.shell = 'rm -r'\nunless.shell = 'rm /tmp/*'"));
    sandbox.assert_no_reply(&["rm -rf /tmp/x /tmp/y"]);
    sandbox.assert_denied(&["rm -rf /tmp/x /srv/data", "rm -rf /tmp/../srv"]);
}

#[test]
fn the_read_only_set_allows_no_command_variant_that_writes_or_executes() {
    let sandbox = Sandbox::new();
    sandbox.run_hookrules(&["init", "read-only", "--user"]).assert_success();
    sandbox.write_file("project/a1", "");
    sandbox.write_file("project/a2", "");
    sandbox.write_file("project/-o", "");
    let scripts = [
        "git shortlog -n --output=a",
        "git diff --outp=a",
        "git branch --list new --no-list",
        "git branch --format a*",
        "git -c core.pager=a log",
        "xxd -ps a b",
        "find -- . -delete",
        "sed -l 5 'w a' b",
        "sed --expr='w a' p",
        "sed 's/a/b/e'",
        "awk --assign a 'BEGIN{system(1)}'",
        "rg --pre=a b",
        "echo *(e:a:)",
        "echo {a,${b@P}}",
        "cat <<E\n${a@P}\nE",
        "echo $a[b]",
        "printf %n PATH",
        "path=.; cat a",
        "cat a >& b",
        "sort *",
    ];
    let approved_scripts: Vec<_> =
        scripts.into_iter().filter(|script| is_approved(&sandbox.send_bash_call(script))).collect();
    assert_eq!(approved_scripts, [] as [&str; 0]);
    assert!(is_approved(&sandbox.send_bash_call("sed -n '1,9p' a | awk -F: '{print $1}' | grep -E '(a|b)$'")));
}

#[test]
fn a_guard_matches_the_case_and_unicode_normalization_variants_of_a_path() {
    let sandbox = Sandbox::with_rules(&build_rule(
        "r",
        "PreToolUse",
        "deny",
        "when.writes = ['secrets/**', 'caf?.txt', 'olé/**']",
    ));
    let is_denied = |path: &str| get_denial_reason(&sandbox.send_bash_call(&format!("touch {path}"))).is_some();
    let normalization_variants = ["café.txt", "cafe\u{301}.txt", "ole\u{301}/a"];
    let case_variants = ["Secrets/a", "OLÉ/a"];
    let paths = [&normalization_variants[..], &["caféé.txt"], &case_variants].concat();
    let uppercase_project = sandbox.home.join("PROJECT");
    if !uppercase_project.exists() {
        assert_eq!(filter_inputs(paths.clone(), is_denied), normalization_variants);
        // This symlink simulates a case-insensitive volume.
        std::os::unix::fs::symlink(&sandbox.project, uppercase_project).unwrap();
    }
    assert_eq!(filter_inputs(paths, is_denied), [&normalization_variants[..], &case_variants].concat());
}

#[test]
fn the_builtin_sets_allow_no_ambiguous_argument() {
    let sandbox = Sandbox::new();
    sandbox.run_hookrules(&["init", "read-only", "builds", "--user"]).assert_success();
    let unambiguous_scripts = [
        "git --no-pager log --oneline -- a",
        "sed 's/[[:space:]]*x[^a]/b/' a",
        "cargo clippy --all-targets -- -D warnings",
        "cargo test -- --nocapture --test-threads=1",
        "npm test -- --coverage",
        "gh pr view https://github.com/a/b/pull/1 --json title --jq .title",
        "tsc --noEmit -p web",
    ];
    for script in unambiguous_scripts {
        assert!(is_approved(&sandbox.send_bash_call(script)), "{script}");
    }
    let ambiguous_scripts = [
        "git --attr-source log push",
        "npm --tag ls publish",
        "rg --context-separator -- --pre=sh -e x a",
        "sed 's/[[:alpha:]/]/p/;e touch x #/' a",
        "sed 'w x' a -e p",
        "npm test -script-shell=x",
        "npm test -- --clearCache",
        "pytest --debug=x",
        "make test -j deploy",
        "pnpm -c exec echo '; touch x'",
        "git config core.hooksPath -x",
        "xxd a -p",
        "cargo test -- --logfile x",
        "grep --reg=. /etc/hosts",
        "find -O3 /etc -exec cat {} +",
        "gh pr view 1 -R host.example/a/b",
        "gh -R host.example/a/b pr view 1",
        "tree -Lo 1 x",
        "sort --files0-from=-",
        "jq -n 'import \"a\" as $a; $a'",
        "strings @list",
        "go test -test.coverprofile=x",
        "tsc --outfile x",
    ];
    for script in ambiguous_scripts {
        assert!(!is_approved(&sandbox.send_bash_call(script)), "{script}");
    }
}

#[test]
fn exists_is_evaluated_for_each_matched_file() {
    let conditions = "when.exists = '{{file}}'\nwhen.writes = 'db/**'\nmessage = '{{file}}'";
    let sandbox = Sandbox::with_rules(&build_rule("r", "PreToolUse", "deny", conditions));
    let existing_file = sandbox.write_file("project/db/old", "");
    sandbox.write_file("project/other", "");
    assert_eq!(get_denial_reason(&sandbox.send_bash_call("touch db/new other")), None);
    assert_eq!(get_denial_reason(&sandbox.send_bash_call("touch db/new db/old")), existing_file.to_str());
    assert!(get_denial_reason(&sandbox.send_bash_call("rm db/*d")).is_some());
    sandbox.write_rules("set", build_rule("r", "PreToolUse", "deny", "unless.exists = '~/{{session_id}}.ok'"));
    assert!(get_denial_reason(&sandbox.send_bash_call("ls")).is_some());
    sandbox.write_file("s1.ok", "");
    assert!(get_denial_reason(&sandbox.send_bash_call("ls")).is_none());
    sandbox.write_rules("set", build_allow_rule("r", "when.writes = './**'\nunless.exists = '{{file}}'"));
    assert_contains(&sandbox.run_hookrules(&["check"]).assert_failure(), "an `allow` cannot test");
}

#[test]
fn no_rule_allows_a_change_to_settings_in_any_location() {
    let sandbox = Sandbox::with_rules(&build_allow_rule("r", "when.shell = '{touch,rm}'\nwhen.writes = '/**'"));
    let config_directory = sandbox.home.join("work/agent");
    let env = [("CLAUDE_CONFIG_DIR", config_directory.to_str().unwrap())];
    let is_script_approved = |cwd: &str, script: &str| {
        let call = json!({"cwd": sandbox.home.join(cwd), "tool_name": "Bash", "tool_input": {"command": script}});
        is_approved(&sandbox.run_hook_with_env(&env, sandbox.build_payload("PreToolUse", call)))
    };
    let settings_changes = [
        "touch ~/.claude.json",
        "touch ~/work/agent/settings.json",
        "rm -r ~/work",
        "rm -r ~/.config",
        "rm -r ~/.local",
        "touch .Claude/settings.json",
        "touch opencode.jsonc",
        "rm -r rules",
        "rm -r ../project",
    ];
    for script in settings_changes {
        assert!(!is_script_approved("project", script), "{script}");
    }
    assert!(is_script_approved("project", "touch ~/work/notes ~/.config/other rules/notes.md a.toml"));
    sandbox.write_file(".claude/worktrees/w/.git/HEAD", "");
    assert!(is_script_approved(".claude/worktrees/w", "touch settings.json"));
    assert!(!is_script_approved(".claude", "touch settings.json"));
    fs::rename(sandbox.home.join(".config/hookrules"), sandbox.home.join("dotfiles")).unwrap();
    std::os::unix::fs::symlink("../dotfiles", sandbox.home.join(".config/hookrules")).unwrap();
    let scripts = ["touch a", "rm -r ~/.config", "rm -r ~/dotfiles"];
    assert_eq!(filter_inputs(scripts, |script| is_script_approved("project", script)), ["touch a"]);
}

#[test]
fn a_non_shell_tool_is_covered_only_by_a_rule_that_matches_the_tool() {
    let file_input = json!({"file_path": "a"});
    let approved_cases = [
        ("when.tool = 'WebSearch'\nunless.shell = 'x'\nunless.writes = 'b'", "WebSearch", json!({})),
        ("when.reads = './**'", "Read", file_input.clone()),
        ("when.reads = './**'\nunless.writes = 'a'", "Read", file_input.clone()),
        ("when.file = 'a'", "Edit", file_input.clone()),
        ("when.writes = './**'\nunless.file = 'b'", "Edit", file_input.clone()),
        ("when.file = 'a'\nwhen.tool = 'mcp__disk__*'", "mcp__disk__erase", file_input.clone()),
    ];
    let unapproved_cases = [
        ("when.tool = 'Bash'", "Bash", json!({})),
        ("when.shell = '*'", "Bash", json!({"command": " "})),
        ("when.shell = '*'", "PowerShell", json!({"command": "ls"})),
        ("when.shell = '*'", "Bash", json!({"command": "ls", "dangerouslyDisableSandbox": true})),
        ("when.reads = './**'", "WebSearch", json!({})),
        ("when.reads = './**'", "Edit", file_input.clone()),
        ("when.reads = './**'\nunless.reads = 'a'", "Read", file_input.clone()),
        ("when.file = 'b'\nwhen.writes = './**'", "Edit", file_input.clone()),
        ("when.writes = './**'\nunless.file = 'a'", "Edit", file_input.clone()),
        ("when.writes = './**'\nwhen.shell = 'rm'", "Edit", file_input.clone()),
        ("when.file = 'a'", "mcp__disk__erase", file_input.clone()),
        ("when.file = 'a'\nunless.tool = 'Edit'", "mcp__disk__erase", file_input.clone()),
    ];
    let is_call_approved = |conditions: &str, tool: &str, input: &Value| {
        let sandbox = Sandbox::with_rules(&build_allow_rule("r", conditions));
        is_approved(&sandbox.run_hook("PreToolUse", json!({"tool_name": tool, "tool_input": input})))
    };
    for (conditions, tool, input) in approved_cases {
        assert!(is_call_approved(conditions, tool, &input), "{tool} {input}: {conditions}");
    }
    for (conditions, tool, input) in unapproved_cases {
        assert!(!is_call_approved(conditions, tool, &input), "{tool} {input}: {conditions}");
    }
}

#[test]
fn the_paths_of_a_command_are_covered_only_by_a_rule_that_matches_the_command() {
    let sandbox = Sandbox::with_rules(
        &[
            build_allow_rule(
                "commands",
                "when.shell = ['{touch,tee,rm,cat}', 'ls -l', 'bin/run x']\nunless.shell = 'cat -v'",
            ),
            build_allow_rule("careful", "when.shell = 'head'\nunless.reads = '.env'\nunless.writes = 'keep'"),
            build_allow_rule("own", "when.shell = 'touch'\nwhen.writes = 'a'"),
            build_allow_rule("any", "when.writes = 'b'\nunless.shell = 'rm'"),
            build_allow_rule("tools", "when.file = 'c'"),
        ]
        .concat(),
    );
    for script in ["touch a", "tee b", "head keep", "head c > b", "ls -l c", "bin/run x y"] {
        assert!(is_approved(&sandbox.send_bash_call(script)), "{script}");
    }
    for script in
        ["touch b; tee a", "rm b", "tee c", "cat -v a", "head .env", "ls -la", "ls c -l", "bin/run", "other/run x"]
    {
        assert!(!is_approved(&sandbox.send_bash_call(script)), "{script}");
    }
    let previous_record_count = sandbox.read_journal("allowed").len();
    sandbox.send_bash_call("tee b");
    let rule_names: Vec<_> =
        sandbox.read_journal("allowed")[previous_record_count..].iter().map(|record| record["rule"].clone()).collect();
    assert_eq!(rule_names, ["commands", "any"]);
}
