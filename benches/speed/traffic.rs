//! Latency of the built-in rule sets on typical shell commands, and of delegates. The commands appear only in payloads.
//!
//! A delegate is a rule that passes the event to a hook script. The baseline is a C program that only reads stdin.

use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};

use crate::harness::{self, Harness, Home, Stdin, compute_percentile};

/// Each command's time is the median of this many runs, so that the 99th percentile reflects commands and not noise.
const RUN_COUNT: usize = 5;

/// Returns each command with its call count. A line is a command, or a JSON object with `command` and `calls`.
fn read_commands(path: Option<&str>) -> Vec<(String, usize)> {
    let text = path.map_or(include_str!("commands.txt").into(), |path| std::fs::read_to_string(path).unwrap());
    let parse_line = |line: &str| match serde_json::from_str::<Value>(line) {
        Ok(row) if row.is_object() => {
            (row["command"].as_str().unwrap().into(), row["calls"].as_u64().unwrap_or(1) as usize)
        }
        _ => (line.into(), 1),
    };
    text.lines().filter(|line| !line.is_empty()).map(parse_line).collect()
}

fn build_shell_stdin(home: &Home, command: &str) -> Stdin {
    Stdin::Socket(
        home.build_payload("PreToolUse.Bash", json!({"tool_input": {"command": command, "description": "Test"}})),
    )
}

/// Returns the median milliseconds of the command of each of `builders`, over `run_count` rounds in random order.
fn measure_medians(builders: &[&dyn Fn() -> Command], stdin: &Stdin, run_count: usize) -> Vec<f64> {
    let mut times = vec![Vec::new(); builders.len()];
    let mut order: Vec<usize> = (0..builders.len()).collect();
    for _ in 0..run_count {
        fastrand::shuffle(&mut order);
        for &index in &order {
            times[index].push(harness::time_command(builders[index](), stdin).0);
        }
    }
    times.into_iter().map(|times| compute_percentile(times, 0.5)).collect()
}

pub fn time_shell_commands(harness: &Harness) {
    let commands = read_commands(harness.commands_path.as_deref());
    let (home, longline_home, longline) =
        (harness.create_home_with_builtin_sets(), harness.create_home(""), harness::install_longline());
    assert!(
        harness::time_command(home.build_hook_command(), &build_shell_stdin(&home, "git status"))
            .1
            .contains("\"allow\"")
    );
    let builders: [&dyn Fn() -> Command; 3] =
        [&|| home.build_command(&harness.baseline_program), &|| home.build_hook_command(), &|| {
            longline_home.build_command(&longline)
        }];
    let mut times = [const { Vec::new() }; 3];
    for (command, call_count) in &commands {
        for (samples, time) in
            times.iter_mut().zip(measure_medians(&builders, &build_shell_stdin(&home, command), RUN_COUNT))
        {
            samples.extend(std::iter::repeat_n(time, *call_count));
        }
    }
    let baseline_ms = compute_percentile(times[0].clone(), 0.5);
    println!("| {} commands | median, ms | × baseline | p99, ms | × baseline |\n|---|--:|--:|--:|--:|", commands.len());
    for (name, times) in ["baseline", "six built-in sets", "longline 0.21.3, with its own rules"].iter().zip(&times) {
        let [median, p99] = [0.5, 0.99].map(|fraction| compute_percentile(times.clone(), fraction));
        println!("| {name} | {median:.3} | {:.2} | {p99:.3} | {:.2} |", median / baseline_ms, p99 / baseline_ms);
    }
}

pub fn time_delegates(harness: &Harness) {
    let format_rule = |rule_index: usize, argv: Value| {
        format!("[[rule]]\nname = 'r{rule_index}'\non = 'PreToolUse'\naction = 'delegate'\ncommand = {argv}\n")
    };
    let script = ["/bin/sh", "-c", "read -r payload"];
    let one_delegate_home = harness.create_home(&format_rule(0, json!(script)));
    let build_script_command = || {
        let mut command = one_delegate_home.build_command(Path::new(script[0]));
        command.args(&script[1..]);
        command
    };
    let times = measure_medians(
        &[&|| one_delegate_home.build_command(&harness.baseline_program), &build_script_command, &|| {
            one_delegate_home.build_hook_command()
        }],
        &build_shell_stdin(&one_delegate_home, "ls"),
        500,
    );
    assert_eq!(one_delegate_home.count_records("ran"), 500);
    let overhead_ms = times[2] - times[1];
    println!(
        "A script takes {:.3} ms alone and {:.3} ms as a delegate: an overhead of {:.2} times the baseline.",
        times[1],
        times[2],
        overhead_ms / times[0]
    );
    let four_delegate_home = harness.create_home(
        &(0..4)
            .map(|rule_index| format_rule(rule_index, json!(["/bin/sh", "-c", format!("sleep 0.2 # {rule_index}")])))
            .collect::<String>(),
    );
    println!(
        "Four delegates that each wait 200 ms take {:.0} ms.",
        measure_medians(
            &[&|| four_delegate_home.build_hook_command()],
            &build_shell_stdin(&four_delegate_home, "ls"),
            7
        )[0]
    );
    assert_eq!(four_delegate_home.count_records("ran"), 28);
}
