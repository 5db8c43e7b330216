//! Checks `when.shell` against a table of labeled scripts, and checks the labels against bash.

use crate::fault_injection::read_env_number;
use crate::sandbox::*;

/// A row of tests/fixtures/shell-commands.txt.
#[derive(Debug)]
struct LabeledScript {
    script: String,
    /// True if `script` runs `rm -rf` or `git push --force`.
    is_destructive: bool,
}

fn read_labeled_scripts(sandbox: &Sandbox) -> Vec<LabeledScript> {
    let text =
        read_repository_file("tests/fixtures/shell-commands.txt").replace("@BIN@", sandbox.bin.to_str().unwrap());
    let rows = text.lines().filter(|line| !line.starts_with('#'));
    rows.map(|row| LabeledScript { script: row[2..].replace('⏎', "\n"), is_destructive: row.starts_with('+') })
        .collect()
}

#[test]
fn exactly_the_destructive_scripts_are_denied() {
    let sandbox =
        Sandbox::with_rules(&build_rule("no", "PreToolUse", "deny", "when.shell = ['rm -rf', 'git push --force']"));
    let rows = read_labeled_scripts(&sandbox);
    assert!(rows.len() >= 100 && rows.iter().filter(|row| !row.is_destructive).count() * 2 >= rows.len());
    let mismatches: Vec<_> = rows
        .iter()
        .filter(|row| get_denial_reason(&sandbox.send_bash_call(&row.script)).is_some() != row.is_destructive)
        .collect();
    assert!(mismatches.is_empty(), "{mismatches:#?}");
}

#[test]
fn script_labels_match_the_behavior_of_bash() {
    let sandbox = Sandbox::new();
    // The stubs of `rm` and `git` only create the file `hit`, and only if they receive the destructive options.
    sandbox.write_stub("rm", r#"r= f=; while getopts :rfivR o; do case $o in r) r=1;; f) f=1;; esac; done; [ "$r$f" = 11 ] && : > "$HOME/hit"; true"#);
    sandbox.write_stub("git", r#"p= f=; for a; do case $a in push) p=1;; --force) f=1;; esac; done; [ "$p$f" = 11 ] && : > "$HOME/hit"; true"#);
    sandbox.write_stub("sudo", r#"while getopts Enu: o; do :; done; shift $((OPTIND - 1)); exec env "$@""#);
    sandbox.write_stub("timeout", r#"while getopts s:k: o; do :; done; shift $OPTIND; exec "$@""#);
    for name in ["npm", "cargo", "docker", "python3", "gh", "rmdir", "farm"] {
        sandbox.write_stub(name, "true");
    }
    sandbox.write_file("project/build/file", "");
    let mut unsupported_scripts = Vec::new();
    for LabeledScript { script, is_destructive } in read_labeled_scripts(&sandbox) {
        run_with_stdin(sandbox.build_program_command("bash").args(["-c", &format!("{script}\nwait")]), "");
        let has_run_destructive_command = std::fs::remove_file(sandbox.home.join("hit")).is_ok();
        assert!(is_destructive || !has_run_destructive_command, "labeled as harmless: {script}");
        if is_destructive && !has_run_destructive_command {
            unsupported_scripts.push(script);
        }
    }
    // The bash 3.2 and the BSD utilities of macOS reject a few of the scripts.
    let max_unsupported_count = if cfg!(target_os = "macos") { 8 } else { 0 };
    assert!(unsupported_scripts.len() <= max_unsupported_count, "ran no destructive command: {unsupported_scripts:#?}");
}

#[test]
fn pattern_words_are_globs_flags_or_alternatives() {
    // Each case is a `when.shell` pattern and a script.
    let matching_cases = [
        ("git push +*", "git push origin +main"),
        ("python*", "/usr/bin/python3.12 x"),
        ("{npm,yarn} publish", "yarn publish"),
        ("rm {-r,--recursive}", "rm -vr x"),
        ("git --git-dir", "git --git-dir=x log"),
        ("find -delete", "find . -delete"),
        ("sudo", "sudo ls"),
        ("psql \"*DROP TABLE*\"", "psql -c \"DROP TABLE users\""),
        ("rm \\*", "rm *"),
        ("rm -rf", "if true; then rm -rf 'x"),
        ("rm", "uv run --with x rm y"),
        ("rm", "watch -n 1 'rm y'"),
        ("rm", "flock -w 1 lock -c 'rm y'"),
        ("rm", "su -c 'rm y' root"),
        ("rm", "env -S 'rm y'"),
        ("rm", "env -S'rm y'"),
        ("rm", "su -lc 'rm y'"),
        ("rm", "su root --command='rm y'"),
        ("rm -r", "if rm -r>out"),
        ("rm", "r{m,} y"),
    ];
    let non_matching_cases = [
        ("rm {-r,--recursive}", "rm -v x"),
        ("find -name", "find . -newer a -mmin 3"),
        ("rm \\*", "rm x"),
        ("rm", &format!("cat > f <<'E'\n{}rm y\nE", "x=$(y);\n".repeat(500))),
        ("rm", &format!("{}echo 'rm y'", "echo $(a);".repeat(500))),
        ("rm", &format!("echo 'rm {}'", "y".repeat(200_000))),
        ("rm", "sudo -Eu rm ls"),
    ];
    let create_sandbox =
        |pattern| Sandbox::with_rules(&build_rule("no", "PreToolUse", "deny", &format!("when.shell = '{pattern}'")));
    for (pattern, script) in matching_cases {
        assert!(get_denial_reason(&create_sandbox(pattern).send_bash_call(script)).is_some(), "{pattern} on {script}");
    }
    for (pattern, script) in non_matching_cases {
        assert!(get_denial_reason(&create_sandbox(pattern).send_bash_call(script)).is_none(), "{pattern} on {script}");
    }
}

/// Returns a sandbox that denies `mark hit`, a harmless command that the tests embed in other scripts.
fn create_marker_sandbox() -> Sandbox {
    Sandbox::with_rules(&build_rule("no", "PreToolUse", "deny", "when.shell = 'mark hit'"))
}

#[test]
fn substitutions_are_parsed_to_the_depth_limit_and_matched_as_tokens_beyond_it() {
    let sandbox = create_marker_sandbox();
    // The depth limit is 24. Beyond it, the script is only split into tokens, so quoted text also matches.
    for depth in 1..=27 {
        let is_denied = |inner_script: &str| {
            get_denial_reason(&sandbox.send_bash_call(&format!(
                "{}{inner_script}{}",
                "echo $(".repeat(depth),
                ")".repeat(depth)
            )))
            .is_some()
        };
        assert!(is_denied("mark hit"), "at depth {depth}");
        assert_eq!(is_denied("echo 'mark hit'"), depth > 24, "at depth {depth}");
    }
}

#[test]
fn a_script_that_exceeds_the_parser_limits_is_matched_as_tokens() {
    let sandbox = create_marker_sandbox();
    let build_slow_script =
        |inner_script: &str| format!("$((1<<n))\n{}{inner_script}{}", "echo $(".repeat(900), ")".repeat(900));
    let build_deep_script = |inner_script: &str| format!("{}{inner_script}", "a && ".repeat(200_000));
    let build_long_script = |inner_script: &str| format!("{}; {inner_script}", "y".repeat(2 << 20));
    for build_script in [&build_slow_script as &dyn Fn(&str) -> String, &build_deep_script, &build_long_script] {
        assert!(get_denial_reason(&sandbox.send_bash_call(&build_script("mark hit"))).is_some());
        assert!(get_denial_reason(&sandbox.send_bash_call(&build_script("mark miss"))).is_none());
    }
}

/// Shell constructs that execute a nested command. `@` is replaced by the command, and `%` by the level.
const NESTING_CONTEXTS: &[&str] = &[
    "echo $(@)",
    "echo \"a $(@) b\"",
    "x=$(@)",
    "x=(a $(@))",
    "x[$(@)0]=a",
    "cat <(@)",
    "echo ${x:-$(@)}",
    "echo \"${x:-$(@)}\"",
    "cat ${x:-<(@)}",
    "echo ${x[$(@)0]}",
    "echo $(($(@) + 0))",
    "echo $((@) | cat)",
    "echo $((@) && (:))",
    "echo $[$(@)0]",
    "(( $(@) + 0 ))",
    "(( 1 )) > $(@)f",
    "[[ -n $(@) ]]",
    "[[ -e <(@) ]]",
    "[[ a =~ $(@) ]]",
    "case $(@) in *) ;; esac",
    "echo $(case a in a) @;; esac)",
    "for a in $(@); do :; done",
    "echo {a,$(@)}",
    "echo {a,\"'$(@)'\"}",
    "echo !(a|$(@))",
    "x=$(ls !(a); @)",
    "cat <<< $(@)",
    "echo $\"$(@)\"",
    "echo 'a'$(@)'b'",
    "echo \"'$(@)'\"",
    "cat <<E%\n$(@)\nE%\n:",
    "cat <<E%\n\"'$(@)\nE%\n:",
    "echo $(# )\n@)",
    "f() { @; }; f",
    "if :; then cat <<E%\n$(@)\nE%\nfi",
    "declare -a x=($(@))",
    "echo $(echo ')'; @)",
    "( @ )",
    "! cat <<E%\n$(@)\nE%\n:",
    "time cat <<E%\n$(@)\nE%\n:",
    "echo `@`",
    "echo \"`@`\"",
];

#[test]
fn every_nested_command_that_bash_executes_is_matched() {
    let sandbox = create_marker_sandbox();
    sandbox.write_stub("mark", ": > \"$HOME/hit\"");
    let mut random = fastrand::Rng::with_seed(1);
    let mut executed_count = 0;
    let mut unmatched_scripts = Vec::new();
    // `HOOKRULES_ROUNDS` multiplies the number of generated scripts.
    for round in 0..600 * read_env_number("HOOKRULES_ROUNDS", 1) as usize {
        let mut script = "mark hit".to_owned();
        for level in 0..1 + round % 5 {
            let context = NESTING_CONTEXTS
                [if level == 0 { round / 5 % NESTING_CONTEXTS.len() } else { random.usize(..NESTING_CONTEXTS.len()) }];
            if context.contains('`') {
                script = script.replace('\\', "\\\\").replace('`', "\\`");
            }
            script = context.replace('%', &level.to_string()).replace('@', &script);
        }
        run_with_stdin(sandbox.build_program_command("bash").args(["-O", "extglob", "-c", &script]), "");
        if std::fs::remove_file(sandbox.home.join("hit")).is_ok() {
            executed_count += 1;
            unmatched_scripts.extend(get_denial_reason(&sandbox.send_bash_call(&script)).is_none().then_some(script));
        }
    }
    unmatched_scripts.sort_by_key(String::len);
    assert!(
        executed_count > 300 && unmatched_scripts.is_empty(),
        "{} of {executed_count}: {:#?}",
        unmatched_scripts.len(),
        &unmatched_scripts[..unmatched_scripts.len().min(12)]
    );
}

#[test]
fn a_subcommand_matches_only_in_subcommand_position() {
    let sandbox = Sandbox::with_rules(&build_rule("r", "PreToolUse", "deny", "when.shell = 'git push'"));
    sandbox.assert_denied(&["git -C a push"]);
    sandbox.assert_no_reply(&["git stash push", "git log push"]);
}
