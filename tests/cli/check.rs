//! The message of each lint, and a similar valid rule file that triggers no lint.

use crate::sandbox::*;

fn build_spawn_rule(extra_keys: &str) -> String {
    build_rule("r", "UserPromptSubmit", "spawn", extra_keys)
}

fn build_guard(extra_keys: &str) -> String {
    build_rule("r", "PreToolUse", "deny", extra_keys)
}

fn build_arm_rule(on: &str, extra_keys: &str) -> String {
    build_rule("r", on, "arm", &format!("command = 'true'\n{extra_keys}"))
}

fn build_skip_and_guard(skip_keys: &str, guard_keys: &str) -> String {
    build_rule("first", "PreToolUse", "skip", skip_keys) + &build_guard(guard_keys)
}

fn build_guard_with_test(steps: &str) -> String {
    build_guard("") + &format!("[[test]]\nname = 't'\nsteps = [{steps}]")
}

/// Returns tuples of four elements: the case name, a rule file that triggers a lint, a substring of that file, and the
/// replacement for the substring that fixes the file.
fn list_lint_cases() -> Vec<(&'static str, String, &'static str, &'static str)> {
    vec![
        ("syntax", build_guard("message = 'open"), "'open", "'open'"),
        ("unknown table", build_guard("").replace("[[rule]]", "[[rules]]"), "rules", "rule"),
        ("key outside a rule", "on = 'Stop'".into(), "on", "[defaults]\non"),
        ("unknown key", build_guard("mesage = 'x'"), "mesage", "message"),
        ("key from a host's settings", build_guard("matcher = 'Bash'"), "matcher", "when.tool"),
        ("condition by another name", build_guard("when.command = 'rm'"), "command", "shell"),
        ("tool input as a field", build_guard("when.field.command = 'rm*'"), "command", "tool_input.command"),
        ("shell as a permission", build_guard("when.shell = 'Bash(npm publish)'"), "Bash(npm publish)", "npm publish"),
        ("shell with a regex's choice", build_guard("when.shell = 'curl|wget'"), "curl|wget", "{curl,wget}"),
        ("condition without when", build_guard("shell = 'rm'"), "shell", "when.shell"),
        ("unknown condition", build_guard("when.tol = 'Bash'"), "tol", "tool"),
        ("condition without a path", build_guard("when.field = 'x'"), "field", "field.cwd"),
        ("condition with a path", build_guard("when.tool.name = 'Bash'"), ".name", ""),
        ("empty list", build_guard("when.tool = []"), "[]", "['Bash']"),
        ("wrong type", build_guard("once = 'yes'"), "'yes'", "true"),
        ("unknown action", build_rule("r", "Stop", "spwan", "command = 'true'"), "spwan", "Spawn"),
        ("missing key", build_arm_rule("Stop", ""), "command", "debounce = '1s'\ncommand"),
        ("missing message", build_rule("r", "Stop", "log", "to = 'x'"), "to =", "message ="),
        ("blank name", build_rule(" ", "Stop", "log", ""), "' '", "'r'"),
        ("no events", build_rule("r", "Stop", "log", "").replace("'Stop'", "[]"), "[]", "['Stop']"),
        ("empty command", build_spawn_rule("command = []"), "[]", "['true']"),
        ("name in defaults", "[defaults]\nname = 'x'".into(), "name", "message"),
        ("duration without a unit", build_guard("cooldown = 60"), "60", "'60S'"),
        ("duration too long", build_guard("cooldown = '91d'"), "91", "90"),
        ("negative duration", build_guard("cooldown = '-5m'"), "-", ""),
        ("size without a sign", build_guard("when.transcript_size = '100KiB'"), "100", "< 100"),
        ("bad size", build_guard("when.transcript_size = '< 100 kilos'"), "kilos", "kib"),
        ("bare turn time", build_guard("when.turn_time = 60"), "60", "'> 60s'"),
        ("bad limit", build_guard("limit = '0/1h'"), "0/", "1/"),
        ("limit over no time", build_guard("limit = '1/0s'"), "0s", "1s"),
        ("bad count", build_spawn_rule("command = 'true'\nok_exit = 256"), "256", "255"),
        ("bad glob", build_guard("when.file = 'a[b'"), "a[b", "a[b]"),
        ("glob too large", build_guard(&format!("when.file = '{}x'", "{a,b}".repeat(9))), "{a,b}x", "x"),
        ("dot dot after a wildcard", build_guard("when.file = '*/../x'"), "*/", "a/"),
        ("bad placeholder", build_guard("message = '{{.State}}'"), "{{", "{{{{"),
        ("unknown event", build_rule("r", "SesionEnd", "log", ""), "SesionEnd", "sessionend"),
        ("field not carried", build_rule("r", "Stop", "log", "when.field.reason = 'clear'"), "Stop", "SessionEnd"),
        ("placeholder not carried", build_guard("message = '{{sesion_id}}'"), "sesion", "session"),
        (
            "placeholder on some events",
            "[[rule]]\nname = 'r'\non = ['Stop', 'SessionEnd']\naction = 'log'\nmessage = '{{reason}}'".into(),
            "}}",
            "?}}",
        ),
        (
            "key missing on a cancel",
            build_arm_rule("PostToolUse", "debounce = '1s'\nkey = '{{file}}'\ncancel_on = 'Stop'"),
            "'Stop'",
            "'PreToolUse'",
        ),
        ("tool on an event without one", build_rule("r", "Stop", "log", "when.shell = 'rm'"), "Stop", "PostToolUse"),
        ("misspelt tool", build_guard("when.tool = 'Bsah'"), "Bsah", "bash"),
        ("tool as a regex", build_guard("when.tool = 'Edit|Write'"), "Edit|Write", "{Edit,Write}"),
        ("tool with a permission's syntax", build_guard("when.tool = 'Bash(npm:*)'"), "(npm:*)", ""),
        ("tool with a regex's wildcard", build_guard("when.tool = 'mcp__.*'"), ".*", "*"),
        ("shell as a regex", build_guard("when.shell = '^npm publish'"), "^", ""),
        ("backspace in a regex", build_guard("when.regex.cwd = \"\\bx\""), "\"\\bx\"", "'\\bx'"),
        ("glob in exists", build_guard("when.exists = '*.sln'"), "*", "app"),
        ("variable in a path", build_guard("when.file = '$HOME/a/**'"), "$HOME", "~"),
        ("placeholder in a path", build_guard("when.file = '{{project}}/a'"), "{{project}}", "."),
        ("negated path", build_guard("when.file = '!a/**'"), "when.file = '!", "unless.file = '"),
        ("paths in one string", build_guard("when.file = '*.a, *.b'"), "*.a, *.b", "*.{a,b}"),
        (
            "unknown value",
            build_rule("r", "SessionStart", "log", "when.field.source = 'start'"),
            "'start'",
            "['start*', true, 'clear']",
        ),
        ("misspelt tool input", build_guard("when.field.tool_input.comand = 'x'"), "comand", "query"),
        ("key of another action", build_guard("debounce = '1s'"), "debounce", "cooldown"),
        (
            "duplicate name",
            build_rule("same", "Stop", "log", "") + &build_rule("same", "SessionEnd", "log", ""),
            "same'\non = 'Stop",
            "other'\non = 'Stop",
        ),
        ("when against unless", build_guard("when.tool = 'Bash'\nunless.tool = 'B*'"), "B*", "E*"),
        (
            "value against presence",
            build_guard("when.env.CI = 'yes'\nunless.env.CI = true"),
            "unless.env.CI",
            "unless.env.CD",
        ),
        (
            "sizes that exclude each other",
            build_guard("when.transcript_size = '< 10'\nwhen.conversation_size = '> 9'"),
            "> 9",
            "> 8",
        ),
        ("count that cannot be", build_guard("when.prompts = '< 0'"), "< 0", "<= 0"),
        ("shell on another tool", build_guard("when.tool = 'Edit'\nwhen.shell = 'rm'"), "Edit", "Bash"),
        ("file on the shell", build_guard("when.tool = 'Bash'\nwhen.file = '.env'"), "'Bash'", "['Bash', 'Read']"),
        ("shell and file", build_guard("when.shell = 'rm'\nwhen.file = '.env'"), "when.file", "unless.file"),
        ("shadowed", build_skip_and_guard("", "when.tool = 'Bash'"), "'skip'", "'skip'\ncontinue = true"),
        (
            "shadowed by a wider command",
            build_skip_and_guard("when.shell = 'git push -f'", "when.shell = 'git push -uf'"),
            "-uf",
            "-u",
        ),
        (
            "shadowed by a wider directory",
            build_skip_and_guard("when.cwd = '~/a/**'", "when.cwd = '~/a/b/*'"),
            "a/b",
            "ab",
        ),
        (
            "shadowed by a wider range",
            build_skip_and_guard("when.prompts = '< 9'", "when.prompts = '<= 8'"),
            "<= 8",
            "<= 9",
        ),
        (
            "shadowed by a narrower unless",
            build_skip_and_guard("unless.host = 'codex'", "unless.host = ['codex', 'gemini']"),
            "'codex', ",
            "",
        ),
        (
            "shadowed by the same regex",
            build_skip_and_guard("when.regex.cwd = ['a', 'b']", "when.regex.cwd = 'b'"),
            "cwd = 'b",
            "model = 'b",
        ),
        (
            "timer that nothing cancels",
            build_arm_rule("SessionEnd", "debounce = '1m'\ncancel_on = 'UserPromptSubmit'"),
            "SessionEnd",
            "Stop",
        ),
        ("timer that expires", build_arm_rule("Stop", "debounce = '1d'"), "1d", "23h"),
        ("look-around", build_guard("when.regex.cwd = 'a(?!b)'"), "?!", "?:"),
        ("regex too large", build_guard("when.regex.cwd = '(a{1000}){1000}'"), "){1000}", ")"),
        ("operator in a command", build_spawn_rule("command = 'true && false'"), "&&", "\"&&\" \\& a#b {{cwd|json}}"),
        ("comment in a command", build_spawn_rule("command = 'echo #1'"), "#", "\\#"),
        ("operator in a list", build_spawn_rule("command = ['echo', '>', 'x']"), "'>'", "'->'"),
        ("variable in a command", build_spawn_rule("command = 'echo $HOME/x'"), "$HOME", "$5"),
        ("operator in a shell pattern", build_guard("when.shell = 'curl | sh'"), " | ", " "),
        (
            "payload in a shell script",
            build_spawn_rule("command = ['sh', '-c', 'echo {{prompt}}']"),
            " {{prompt}}'",
            " \"$1\"', 'sh', '{{prompt}}'",
        ),
        (
            "payload in a wrapped script",
            build_spawn_rule("command = 'env X=1 nice bash -lc \"cd {{project}}\"'"),
            "{{project}}",
            "{{rules_dir}}",
        ),
        (
            "payload in python",
            build_spawn_rule("command = ['python3', '-Bc', 'print({{prompt|json}})']"),
            "-Bc",
            "/x.py', '-c",
        ),
        (
            "payload in osascript",
            build_spawn_rule("command = ['osascript', '-e', 'a', '-e', 'say {{prompt}}']"),
            "'-e', 'say",
            "'say",
        ),
        ("payload in node", build_spawn_rule("command = ['node', '--eval={{prompt}}']"), "--eval", "/x.js', '--text"),
        (
            "payload in awk",
            build_spawn_rule("command = ['awk', '/{{prompt}}/']"),
            "'/{{prompt}}/'",
            "'-v', 'p={{prompt}}', '$0 ~ p'",
        ),
        (
            "payload in sed",
            build_spawn_rule("command = ['sed', 's/a/{{prompt}}/']"),
            "'s/a/{{prompt}}/'",
            "'p', '/{{prompt}}'",
        ),
        (
            "payload over ssh",
            build_spawn_rule("command = 'ssh host echo {{session_id}}'"),
            "host echo {{session_id}}",
            "{{session_id}} echo",
        ),
        ("variable in a script", build_spawn_rule("command = ['sh', '-c', 'echo {{env.A}}']"), "{{env.A}}", "$A"),
        ("payload as the program", build_spawn_rule("command = 'nice {{prompt}}'"), "nice", "echo --"),
        ("relative program", build_spawn_rule("command = './check'"), "command", "dir = '~'\ncommand"),
        ("relative script", build_spawn_rule("command = 'python3 -u check.py'"), "check.py", "{{project}}/check.py"),
        ("relative shell script", build_spawn_rule("command = 'sh check'"), "sh check", "sh ~/check"),
        ("bad variable name", build_spawn_rule("command = 'true'\nenv.'A=B' = 'x'"), "A=B", "AB"),
        ("free text as an option", build_spawn_rule("command = 'echo {{prompt}}'"), "echo", "echo --text"),
        (
            "free text after an agent's -p",
            build_spawn_rule("command = 'claude -p {{prompt}}'\nlimit = '1/1h'"),
            "-p",
            "-p --",
        ),
        ("program not on PATH", build_spawn_rule("command = ['echo hi']"), "echo hi", "echo', 'hi"),
        (
            "program not there",
            build_spawn_rule("command = '{{rules_dir}}/set.toml'"),
            "{{rules_dir}}/",
            "cat {{rules_dir}}/",
        ),
        ("script not there", build_spawn_rule("command = 'sh {{rules_dir}}/none'"), "none", "set.toml"),
        (
            "agent with no limit",
            build_spawn_rule("command = 'nice claude -p hi'"),
            "command",
            "limit = '9/1h'\ncommand",
        ),
        ("agent in a script", build_spawn_rule("command = ['sh', '-c', 'cat | codex exec']"), "codex", "codexx"),
        (
            "deny on an event that cannot",
            build_rule("r", "PostToolUse", "deny", ""),
            "'deny'",
            "'run'\ncommand = 'true'\nfailure = 'deny'",
        ),
        ("ask on a prompt", build_rule("r", "UserPromptSubmit", "ask", ""), "ask", "deny"),
        ("context on Stop", build_rule("r", "Stop", "context", "message = 'x'"), "Stop", "SessionStart"),
        (
            "deny on SessionEnd",
            build_rule("r", "SessionEnd", "run", "command = 'true'\nfailure = 'deny'"),
            "failure = 'deny'",
            "",
        ),
        (
            "collected without collect",
            build_arm_rule("Stop", "debounce = '1s'\nenv.A = '{{collected}}'"),
            "env.A",
            "collect = '{{cwd}}'\nenv.A",
        ),
        ("dir outside a command", build_spawn_rule("command = 'true'\nlock = '{{dir}}'"), "lock", "env.A"),
        (
            "collecting the environment",
            build_arm_rule("Stop", "debounce = '1s'\ncollect = '{{env.A}}'"),
            "collect",
            "key",
        ),
        ("test of an unknown rule", build_guard_with_test("{ event = 'PreToolUse', fires = 'rr' }"), "rr", "r"),
        ("test that cannot fail", build_guard_with_test("{ event = 'Stop' }"), "'Stop'", "'Stop', fires = []"),
        ("test that goes back", build_guard_with_test("{ at = '2s' }, { at = '1s', started = [] }"), "'1s'", "'2s'"),
        ("expectation with no event", build_guard_with_test("{ fires = 'r' }"), "fires", "started"),
        (
            "unknown transcript fact",
            build_guard_with_test("{ transcript.promts = 1, started = [] }"),
            "promts",
            "prompts",
        ),
    ]
}

#[test]
fn each_lint_reports_its_message_and_accepts_the_fixed_rule() {
    let sandbox = Sandbox::new();
    for name in ["claude", "python3", "osascript", "node", "awk", "sed", "ssh"] {
        sandbox.write_stub(name, "");
    }
    let mut messages = String::new();
    for (name, invalid_text, substring, replacement) in list_lint_cases() {
        sandbox.write_rules("set", &invalid_text);
        let report = sandbox.run_hookrules(&["check", "--strict"]).assert_failure();
        let diagnostics = report.split("\n\n").filter(|part| part.starts_with("error") || part.starts_with("warning"));
        messages += &format!("# {name}\n{}\n\n", diagnostics.collect::<Vec<_>>().join("\n"));
        assert!(invalid_text.contains(substring), "{name}");
        sandbox.write_rules("set", invalid_text.replacen(substring, replacement, 1));
        let fixed_output = sandbox.run_hookrules(&["check", "--strict"]);
        assert_eq!(fixed_output.status, 0, "{name}: {}", fixed_output.stdout);
    }
    insta::assert_snapshot!("lints", messages.replace("~/.config/hookrules/rules/", ""));
}

#[test]
fn check_reports_all_diagnostics_of_all_files_and_fails_only_on_errors() {
    let sandbox = Sandbox::new();
    sandbox.write_file("project/rules/a.toml", build_rule("a", "Stpo", "log", ""));
    sandbox.run_hookrules(&["check"]).assert_success();
    sandbox.write_file(
        "project/rules/b.toml",
        build_guard("once = 1\ncooldown = 'x'") + &build_rule("s", "Stop", "spawn", ""),
    );
    sandbox.write_file("project/rules/c.toml", b"\xff\xfe[\0");
    let report: Value = serde_json::from_str(&sandbox.run_hookrules(&["check", "--json"]).assert_failure()).unwrap();
    let format_location = |diagnostic: &Value| {
        format!(
            "{} {}:{}",
            diagnostic["severity"].as_str().unwrap(),
            diagnostic["file"].as_str().unwrap(),
            diagnostic["line"]
        )
    };
    let locations: Vec<_> = report["diagnostics"]
        .as_array()
        .unwrap()
        .iter()
        .map(format_location)
        .filter(|location| !location.starts_with("note"))
        .collect();
    assert_eq!(
        locations,
        [
            "warning rules/a.toml:3",
            "error rules/b.toml:5",
            "error rules/b.toml:6",
            "error rules/b.toml:7",
            "error rules/c.toml:1"
        ]
    );
}

#[test]
fn the_committed_schema_is_current() {
    let schema = Sandbox::new().run_hookrules(&["schema"]).assert_success();
    assert!(
        schema == read_repository_file("schema/hookrules.schema.json"),
        "run: cargo run -- schema > schema/hookrules.schema.json"
    );
}

#[test]
fn the_schema_describes_every_key() {
    let schema = Sandbox::new().run_hookrules(&["schema"]).assert_success();
    /// Asserts that each property in the schema `value` has a description, and returns the number of properties.
    fn count_described_keys(value: &Value) -> usize {
        let properties = value["properties"]
            .as_object()
            .into_iter()
            .flatten()
            .inspect(|(name, key)| assert!(key["description"].is_string(), "{name}"));
        properties.count()
            + value.as_object().into_iter().flatten().map(|(_, inner)| count_described_keys(inner)).sum::<usize>()
    }
    assert!(count_described_keys(&serde_json::from_str(&schema).unwrap()) > 80);
}

#[test]
fn check_rejects_ineffective_values_with_a_valid_hint() {
    for (keys, hint) in [
        ("command = '$CLAUDE_PROJECT_DIR/x.sh'", "write {{project}}"),
        ("command = ['sh', '${HOME}/x.sh']", "write {{env.HOME}}"),
        ("command = ['true', '--config=$HOME/x']", "write {{env.HOME}}"),
        ("command = 'true'\ndir = '$HOME/x'", "no shell runs `dir`"),
        ("command = 'true'\nenv.PATH = '/opt/bin:$PATH'", "write {{env.PATH}}"),
        ("command = 'true'\nwhen.field.tool_input.timeout = '> 5s'", "matched as text"),
        ("command = 'true'\nwhen.field.duration_ms = '=> 5'", "matched as text"),
        ("command = 'true'\nwhen.transcript_size = 'big'", "write \">= 100KiB\""),
        ("command = 'true'\nwhen.turn_time = 'long'", "write \">= 2m\""),
    ] {
        let sandbox = Sandbox::new();
        sandbox.write_file("project/rules/a.toml", build_rule("r", "PostToolUse", "spawn", keys));
        assert_contains(&sandbox.run_hookrules(&["check", "--strict"]).assert_failure(), hint);
    }
}

#[test]
fn a_numeric_time_field_is_compared_with_a_duration() {
    for (field, comparison, boundary_value, exceeding_value) in [
        ("duration_ms", "> 5s", 5000, 5001),
        ("duration_ms", "> 5m", 300_000, 300_001),
        ("seconds_idle", "> 1h", 3600, 3601),
    ] {
        let sandbox = Sandbox::with_rules(&build_rule(
            "r",
            "Stop",
            "warn",
            &format!("when.field.{field} = '{comparison}'\nmessage = 'slow'"),
        ));
        assert_eq!(
            [boundary_value, exceeding_value]
                .map(|value| get_system_message(&sandbox.run_hook("Stop", json!({field: value}))).to_owned()),
            ["", "slow"]
        );
    }
}
