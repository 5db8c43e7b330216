//! Latency of the interactive CLI commands, each at two input sizes that differ by a factor of ten.

use std::fs;

use jiff::Timestamp;
use serde_json::json;

use crate::harness::{Harness, ROOT, format_guard_rules, format_shell_condition, measure_median_ms};

/// The combined size of both files of the journal (the log of rule outcomes) just before rotation.
const FULL_JOURNAL_BYTES: usize = 16 << 20;

fn print_row(label: &str, sizes: [&str; 2], [small_ms, large_ms]: [f64; 2]) {
    println!("| {label} | {} | {small_ms:.1} | {} | {large_ms:.1} | {:.1} |", sizes[0], sizes[1], large_ms / small_ms);
}

fn build_timestamp(offset_seconds: usize) -> Timestamp {
    Timestamp::from_second(1_790_000_000 + offset_seconds as i64).unwrap()
}

pub fn time_cli_commands(harness: &Harness) {
    println!("| command | input | ms | 10× input | ms | ratio |\n|---|---|--:|---|--:|--:|");
    let homes =
        [1000, 10_000].map(|rule_count| harness.create_home(&format_guard_rules(rule_count, format_shell_condition)));
    for arguments in [&["check"][..], &["explain", "--shell", "git status"]] {
        print_row(
            arguments[0],
            ["1,000 rules", "10,000"],
            homes.each_ref().map(|home| measure_median_ms(7, || _ = home.run_hookrules(arguments))),
        );
    }

    let (home, rules_directory) = (harness.create_home(""), format!("{ROOT}/rules"));
    for (label, exit_status) in [("replay", "0"), ("replay, every job failing", "1")] {
        let time_replay = |event_count: usize| {
            let format_line = |index: usize| {
                let event = ["UserPromptSubmit", "PreToolUse", "Stop", "SessionEnd"][index % 4];
                let payload =
                    json!({"hook_event_name": event, "session_id": format!("s{}", index / 20), "cwd": "/app"});
                format!(
                    "{}\n",
                    json!({"at": build_timestamp(index * 3), "payload": payload, "transcript": {"conversation_size": index % 20 * 9000}})
                )
            };
            let trace = harness.write_file("trace.jsonl", (0..event_count).map(format_line).collect::<String>());
            let arguments = [
                "replay",
                trace.to_str().unwrap(),
                "--rules",
                &rules_directory,
                "--job-exit",
                exit_status,
                "--job-takes",
                "40s",
            ];
            measure_median_ms(3, || {
                assert!(home.run_hookrules(&arguments).starts_with(&format!("{event_count} events")))
            })
        };
        print_row(label, ["10,000 events", "100,000"], [10_000, 100_000].map(time_replay));
    }

    let journal_homes = [FULL_JOURNAL_BYTES / 10, FULL_JOURNAL_BYTES].map(|byte_count| {
        let format_line = |index: usize| {
            let (outcome, rule) = (["skipped", "armed", "denied", "cancelled"][index % 4], format!("rule-{}", index % 23));
            let record = json!({"at": build_timestamp(index * 7), "session": format!("{:036}", index / 50), "event": "Stop", "set": "wiki", "rule": rule, "outcome": outcome, "why": "nothing worth distilling"});
            format!("{record}\n")
        };
        let (home, line_count) = (harness.create_home(""), byte_count / format_line(0).len() / 2);
        fs::write(home.get_state_path("journal.1.jsonl"), (0..line_count).map(format_line).collect::<String>()).unwrap();
        fs::write(home.get_state_path("journal.jsonl"), (line_count..2 * line_count).map(format_line).collect::<String>()).unwrap();
        home
    });
    for arguments in [&["status"][..], &["log", "-n", "50"], &["log"], &["log", "--json"], &["stats"]] {
        let times = journal_homes.each_ref().map(|home| measure_median_ms(7, || _ = home.run_hookrules(arguments)));
        print_row(&arguments.join(" "), ["1.6 MiB of journal", "full journal"], times);
    }
}
