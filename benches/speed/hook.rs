//! End-to-end latency of hook processes, run in random order together with the baseline and alternative tools.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use serde_json::json;

use crate::harness::TranscriptContent::CapturedRows;
use crate::harness::{
    self, Harness, Home, ROOT, Stdin, compute_percentile, format_guard_rules, format_shell_condition,
};

const ROUND_COUNT: usize = 300;
const WARM_UP_ROUND_COUNT: usize = 5;
const ALLOWED_COMMAND: &str = "cargo test --workspace && git status --short";
const DENIED_COMMAND: &str = "cargo test --workspace && terraform destroy -auto-approve";
const USER_RULES_DIRECTORY: &str = ".config/hookrules/rules";
const SPAWN_RULE: &str = "[[rule]]\nname = \"job\"\non = \"SessionEnd\"\naction = \"spawn\"\ncommand = \"true\"\n";

struct Case {
    name: String,
    /// Builds the command for a round index.
    build_command: Box<dyn Fn(usize) -> Command>,
    stdin: Stdin,
    /// Text that stdout must contain, or `None` if stdout must be empty.
    expected_output: Option<&'static str>,
    /// The index of the case whose median is the denominator of this case's ratio.
    baseline_index: usize,
    /// The delay after each run, so that the case's background processes do not take CPU time from the next case.
    delay_after_run: Duration,
}

fn build_case(
    name: &str,
    build_command: impl Fn(usize) -> Command + 'static,
    payload: Vec<u8>,
    expected_output: Option<&'static str>,
) -> Case {
    Case {
        name: name.into(),
        build_command: Box::new(build_command),
        stdin: Stdin::Socket(payload),
        expected_output,
        baseline_index: 0,
        delay_after_run: Duration::ZERO,
    }
}

fn build_hook_case(name: &str, home: &Home, payload: Vec<u8>, expected_output: Option<&'static str>) -> Case {
    let home = home.clone();
    build_case(name, move |_| home.build_hook_command(), payload, expected_output)
}

fn build_shell_payload(home: &Home, command: &str) -> Vec<u8> {
    home.build_payload("PreToolUse.Bash", json!({"tool_input": {"command": command, "description": "Test"}}))
}

fn read_builtin_sets(names: &[&str]) -> Vec<String> {
    names.iter().map(|name| fs::read_to_string(format!("{ROOT}/rules/{name}.toml")).unwrap()).collect()
}

pub fn time_hooks(harness: &Harness) {
    let ten_rule_home = harness.create_home(&format_guard_rules(10, format_shell_condition));
    let (wiki_home, quiet_home) =
        (harness.create_home(&read_builtin_sets(&["wiki"])[0]), harness.create_home(&read_builtin_sets(&["quiet"])[0]));
    // An idle worker exits only after several seconds, so cold starts rotate through many homes.
    let cold_homes: Vec<Home> = (0..60).map(|_| harness.create_home(SPAWN_RULE)).collect();
    let build_baseline_case = |name: &str, payload| {
        let (home, baseline_program) = (ten_rule_home.clone(), harness.baseline_program.clone());
        build_case(name, move |_| home.build_command(&baseline_program), payload, None)
    };
    let mut cases = vec![build_baseline_case(
        "baseline: a static C program that reads stdin",
        build_shell_payload(&ten_rule_home, ALLOWED_COMMAND),
    )];
    cases.extend(build_guard_cases(harness, &ten_rule_home));
    cases.extend(build_job_cases(harness, &wiki_home, &quiet_home, &cold_homes));
    cases.extend(build_file_system_cases(harness));
    cases.extend(build_longline_cases(harness));

    let build_large_payload = |text: String| {
        ten_rule_home.build_payload("PostToolUse.Bash", json!({"tool_response": {"stdout": text, "stderr": ""}}))
    };
    let large_file = harness.write_file("large.json", build_large_payload(harness::generate_source_code(5_800_000)));
    for from_file in [false, true] {
        let stdin =
            || if from_file { Stdin::File(large_file.clone()) } else { Stdin::Socket(fs::read(&large_file).unwrap()) };
        let (source, baseline_index) = (if from_file { "file" } else { "socket" }, cases.len());
        cases.push(Case {
            stdin: stdin(),
            baseline_index,
            ..build_baseline_case(&format!("baseline, 6 MB from a {source}"), Vec::new())
        });
        cases.push(Case {
            stdin: stdin(),
            baseline_index,
            ..build_hook_case(&format!("a 6 MB PostToolUse from a {source}"), &ten_rule_home, Vec::new(), None)
        });
    }

    for home in &cold_homes {
        harness::time_command(
            home.build_hook_command(),
            &Stdin::Socket(home.build_payload("SessionEnd.clear", json!({}))),
        );
    }
    cold_homes.iter().for_each(Home::wait_for_idle);
    measure_and_print_cases(&cases);

    let run_count = ROUND_COUNT + WARM_UP_ROUND_COUNT;
    assert_eq!(
        (wiki_home.count_records("skipped"), quiet_home.count_records("armed"), ten_rule_home.count_records("denied")),
        (run_count, run_count, run_count)
    );
    quiet_home.run_hookrules(&["cancel", "--all"]);
    cold_homes.iter().chain([&quiet_home]).for_each(Home::wait_for_idle);
    assert_eq!(
        cold_homes.iter().map(|home| home.count_records("succeeded")).sum::<usize>(),
        run_count + cold_homes.len()
    );
    let measure_peak = |payload: &Path| harness.measure_peak_megabytes(&ten_rule_home, &["hook"], payload);
    let ordinary_megabytes =
        measure_peak(&harness.write_file("ordinary.json", build_shell_payload(&ten_rule_home, DENIED_COMMAND)));
    println!(
        "\nPeak memory: {ordinary_megabytes:.1} MB for an ordinary event, {:.1} MB for the 6 MB payload.",
        measure_peak(&large_file)
    );
}

/// Runs only the baseline and the cases of [`build_guard_cases`], which need no third-party program.
pub fn time_guard_hooks(harness: &Harness) {
    let ten_rule_home = harness.create_home(&format_guard_rules(10, format_shell_condition));
    let (home, baseline_program) = (ten_rule_home.clone(), harness.baseline_program.clone());
    let mut cases = vec![build_case(
        "baseline",
        move |_| home.build_command(&baseline_program),
        build_shell_payload(&ten_rule_home, ALLOWED_COMMAND),
        None,
    )];
    cases.extend(build_guard_cases(harness, &ten_rule_home));
    measure_and_print_cases(&cases);
}

fn measure_and_print_cases(cases: &[Case]) {
    let (mut times, mut random) = (vec![Vec::new(); cases.len()], fastrand::Rng::new());
    let mut order: Vec<usize> = (0..cases.len()).collect();
    for round in 0..WARM_UP_ROUND_COUNT + ROUND_COUNT {
        random.shuffle(&mut order);
        for &index in &order {
            let case = &cases[index];
            let (elapsed_ms, stdout) = harness::time_command((case.build_command)(round), &case.stdin);
            // The first event in a home may print a notice.
            let is_expected_output = round == 0
                || case.expected_output.map_or(stdout.is_empty(), |expected_output| stdout.contains(expected_output));
            assert!(is_expected_output, "{}: {stdout}", case.name);
            times[index].extend((round >= WARM_UP_ROUND_COUNT).then_some(elapsed_ms));
            std::thread::sleep(case.delay_after_run);
        }
    }
    let medians: Vec<f64> = times.into_iter().map(|times| compute_percentile(times, 0.5)).collect();
    println!("| case | median, ms | × baseline |\n|---|--:|--:|");
    for (case, median) in cases.iter().zip(&medians) {
        println!("| {} | {median:.3} | {:.2} |", case.name, median / medians[case.baseline_index]);
    }
}

/// Returns the cases that evaluate rules on PreToolUse.
fn build_guard_cases(harness: &Harness, ten_rule_home: &Home) -> Vec<Case> {
    let format_regex_condition =
        |program: &str, argument: &str| format!("when.regex.tool_input.command = '\\b{program}\\s+{argument}\\b'");
    let builtin_home = harness.create_home_with_builtin_sets();
    let build_allowed_case =
        |name, home: &Home| build_hook_case(name, home, build_shell_payload(home, ALLOWED_COMMAND), None);
    let read_payload = builtin_home.build_payload(
        "PreToolUse.Read",
        json!({"tool_input": {"file_path": builtin_home.project.join("src/main.rs")}}),
    );
    vec![
        build_allowed_case("10 shell rules, no match", ten_rule_home),
        build_hook_case(
            "10 shell rules, no match, but the command has to be parsed",
            ten_rule_home,
            build_shell_payload(ten_rule_home, "git commit -m 'ready to push' && cargo test"),
            None,
        ),
        build_hook_case(
            "10 shell rules, the last one denies",
            ten_rule_home,
            build_shell_payload(ten_rule_home, DENIED_COMMAND),
            Some("\"deny\""),
        ),
        build_allowed_case(
            "100 shell rules, no match",
            &harness.create_home(&format_guard_rules(100, format_shell_condition)),
        ),
        build_allowed_case(
            "100 regex rules, no match",
            &harness.create_home(&format_guard_rules(100, format_regex_condition)),
        ),
        build_allowed_case(
            "1,000 shell rules, no match",
            &harness.create_home(&format_guard_rules(1000, format_shell_condition)),
        ),
        {
            let home = harness.create_home(&format_guard_rules(10, format_regex_condition));
            build_hook_case(
                "10 regex rules, the last one denies",
                &home,
                build_shell_payload(&home, DENIED_COMMAND),
                Some("\"deny\""),
            )
        },
        build_hook_case("six built-in sets, a Read", &builtin_home, read_payload, None),
    ]
}

/// Returns cases for common file system states that could slow down a hook.
fn build_file_system_cases(harness: &Harness) -> Vec<Case> {
    let guards = format_guard_rules(10, format_shell_condition);
    let create_home_with_user_rules = || {
        let home = harness.create_home("");
        fs::create_dir_all(home.path.join(USER_RULES_DIRECTORY)).unwrap();
        fs::write(home.path.join(USER_RULES_DIRECTORY).join("guards.toml"), &guards).unwrap();
        home.run_hookrules(&["trust", "--revoke"]);
        fs::remove_dir_all(home.project.join("rules")).unwrap();
        home
    };
    let build_allowed_case =
        |name, home: &Home| build_hook_case(name, home, build_shell_payload(home, ALLOWED_COMMAND), None);
    let dangling_symlink_home = create_home_with_user_rules();
    std::os::unix::fs::symlink("gone", dangling_symlink_home.path.join(USER_RULES_DIRECTORY).join("link.toml"))
        .unwrap();
    let unwritable_state_home = create_home_with_user_rules();
    fs::remove_dir_all(unwritable_state_home.get_state_path("")).unwrap();
    fs::write(unwritable_state_home.get_state_path("").components().collect::<PathBuf>(), "").unwrap();
    let many_files_home = harness.create_home(&guards);
    for index in 0..1500 {
        let suffix: &[u8] = if index == 7 { b"\xff" } else { b"" };
        fs::write(
            many_files_home.project.join(format!("rules/{index}.toml")),
            [b"[rule]\nquery = 'x'\n", suffix].concat(),
        )
        .unwrap();
    }
    let gc_home = harness.create_home("[[rule]]\nname = 'r'\non = 'PreToolUse'\naction = 'log'\ncooldown = '1ms'\n");
    fs::create_dir_all(gc_home.get_state_path("memos")).unwrap();
    for index in 0..20_000 {
        fs::write(gc_home.get_state_path(&format!("memos/{index}")), "{}").unwrap();
    }
    let gc_payload = build_shell_payload(&gc_home, ALLOWED_COMMAND);
    let build_gc_command = move |_| {
        fs::remove_file(gc_home.get_state_path("swept")).ok();
        gc_home.build_hook_command()
    };
    vec![
        build_allowed_case("10 rules beside a dangling symlink", &dangling_symlink_home),
        build_allowed_case("10 rules, and a state directory that cannot be written", &unwritable_state_home),
        build_allowed_case("10 rules among 1,500 other files, one of them not UTF-8", &many_files_home),
        Case {
            delay_after_run: Duration::from_millis(90),
            ..build_case(
                "the hook that starts garbage collection of 20,000 rule state files",
                build_gc_command,
                gc_payload,
                None,
            )
        },
    ]
}

fn build_job_cases(harness: &Harness, wiki_home: &Home, quiet_home: &Home, cold_homes: &[Home]) -> Vec<Case> {
    let session_end_payload = wiki_home.build_payload(
        "SessionEnd.clear",
        json!({"transcript_path": harness.write_file("small.jsonl", "{}\n".repeat(1500))}),
    );
    let stop_payload = quiet_home.build_payload(
        "Stop.plain",
        json!({"transcript_path": harness.write_file("50.jsonl", harness::generate_transcript(50_000_000, CapturedRows))}),
    );
    let build_script_case = |name: &'static str, payload: &Vec<u8>| {
        let (home, path) = (harness.create_home(""), PathBuf::from(format!("{ROOT}/benches/baseline/{name}")));
        let build_command = move |_| {
            let mut command = home.build_command(Path::new("/bin/bash"));
            command.arg(&path).env("STATE", &home.path).env("JOB", "true").env("QUIET", "1");
            command
        };
        Case {
            delay_after_run: Duration::from_millis(3),
            ..build_case(&format!("{name} (bash and jq)"), build_command, payload.clone(), None)
        }
    };
    let homes = cold_homes.to_vec();
    let build_cold_command = move |round: usize| {
        homes[round % homes.len()].wait_for_idle();
        homes[round % homes.len()].build_hook_command()
    };
    vec![
        build_hook_case("rules/wiki.toml skips a small transcript", wiki_home, session_end_payload.clone(), None),
        Case {
            delay_after_run: Duration::from_millis(1),
            ..build_hook_case("rules/quiet.toml re-arms, 50 MB transcript", quiet_home, stop_payload.clone(), None)
        },
        Case {
            delay_after_run: Duration::from_millis(10),
            ..build_case("a spawn that has to start the worker", build_cold_command, session_end_payload.clone(), None)
        },
        build_script_case("session-end.sh", &session_end_payload),
        build_script_case("stop.sh", &stop_payload),
    ]
}

fn build_longline_cases(harness: &Harness) -> Vec<Case> {
    let program = harness::install_longline();
    let build_longline_case = |(rule_count, command, name, expected_output): (usize, &str, &str, &'static str)| {
        let format_rule = |(index, (program, argument))| {
            format!(
                "- {{id: r{index}, level: high, decision: deny, reason: stop, match: {{command: {program}, args: {{any_of: [{argument}]}}}}}}\n"
            )
        };
        let rules: String = harness::generate_guards(rule_count).enumerate().map(format_rule).collect();
        let (home, config, program) = (
            harness.create_home(""),
            harness.write_file(&format!("{rule_count}.yaml"), format!("version: 1\nrules:\n{rules}")),
            program.clone(),
        );
        let payload = build_shell_payload(&home, command);
        let build_command = move |_| {
            let mut command = home.build_command(&program);
            command.arg("--config").arg(&config);
            command
        };
        build_case(
            &format!("longline 0.21.3, {rule_count} rules, {name}"),
            build_command,
            payload,
            Some(expected_output),
        )
    };
    [
        (10, ALLOWED_COMMAND, "no match", "\"ask\""),
        (10, DENIED_COMMAND, "the last one denies", "\"deny\""),
        (100, ALLOWED_COMMAND, "no match", "\"ask\""),
    ]
    .map(build_longline_case)
    .into()
}
