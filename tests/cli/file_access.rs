//! The file accesses of each shell command in tests/fixtures/calls.txt, and whether its analysis is complete.
//!
//! A line of the fixture is `SCRIPT => ACCESSES`. The suffix ` ! REASON` means that the analysis is incomplete, so an
//! `allow` rule that matches everything must not approve the script. `␤` represents a newline.

use crate::sandbox::*;

/// Formats the file accesses in `explanation` as calls.txt does: `reads a b; writes c`.
fn format_accesses(sandbox: &Sandbox, explanation: &Value) -> String {
    let (project, home) = (sandbox.project.to_str().unwrap(), sandbox.home.to_str().unwrap());
    let abbreviate_path = |path: &Value| {
        path.as_str().unwrap().replace(&format!("{project}/"), "").replace(project, ".").replace(home, "~")
    };
    let format_access = |(access, paths): (&String, &Value)| {
        let mut paths: Vec<String> = paths.as_array().unwrap().iter().map(abbreviate_path).collect();
        paths.sort();
        format!("{access} {}", paths.join(" "))
    };
    explanation["tool"]["touches"].as_object().unwrap().iter().map(format_access).collect::<Vec<_>>().join("; ")
}

#[test]
fn each_fixture_command_has_the_expected_accesses_and_decision() {
    let match_all_conditions = "when.shell = '*'\nwhen.writes = '/**'\nwhen.reads = '/**'";
    let sandbox = Sandbox::with_rules(&build_rule("r", "PreToolUse", "allow", match_all_conditions));
    let table = read_repository_file("tests/fixtures/calls.txt");
    let mut mismatches = Vec::new();
    for line in table.lines().filter(|line| !line.is_empty() && !line.starts_with('#')) {
        let (script, expected) = line.rsplit_once(" =>").unwrap();
        let (expected_accesses, expected_reason) = expected
            .rsplit_once(" ! ")
            .map_or((expected, None), |(expected_accesses, reason)| (expected_accesses, Some(reason)));
        let call = json!({"tool_name": "Bash", "tool_input": {"command": script.replace('␤', "\n")}});
        let explanation = sandbox.explain_payload(sandbox.build_payload("PreToolUse", call));
        let (actual_accesses, reason) =
            (format_accesses(&sandbox, &explanation), explanation["rules"][0]["why"].as_str().unwrap());
        let is_decision_expected = match expected_reason {
            Some(expected_reason) => explanation["reply"].is_null() && reason.contains(expected_reason),
            None => explanation["reply"]["hookSpecificOutput"]["permissionDecision"] == "allow",
        };
        if !is_decision_expected || actual_accesses != expected_accesses.trim() {
            mismatches.push(format!("{line}\n    got {actual_accesses} ! {reason}"));
        }
    }
    assert!(mismatches.is_empty(), "{}", mismatches.join("\n"));
}
