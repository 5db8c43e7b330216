//! `cargo bench` prints the tables of docs/performance.md. `cargo bench -- hook` runs only the benchmark named `hook`.
//!
//! `cargo bench -- traffic --commands=FILE` times the shell commands in `FILE` instead of those in `commands.txt`.

#![allow(clippy::disallowed_methods, clippy::disallowed_macros, clippy::disallowed_types)]

mod commands;
mod harness;
mod hook;
mod json_scanner;
mod timers;
mod traffic;
mod transcripts;

fn main() {
    let selected_names: Vec<String> = std::env::args().skip(1).filter(|argument| !argument.starts_with('-')).collect();
    let harness = harness::Harness::new();
    let benchmarks = [
        ("hook", hook::time_hooks as fn(&harness::Harness)),
        ("brief", hook::time_guard_hooks),
        ("traffic", traffic::time_shell_commands),
        ("delegates", traffic::time_delegates),
        ("transcripts", transcripts::time_transcripts),
        ("history", transcripts::time_history_replay),
        ("json-scanner", json_scanner::time_json_scanner),
        ("timers", timers::measure_timers),
        ("commands", commands::time_cli_commands),
    ];
    for (name, run_benchmark) in benchmarks {
        if (selected_names.is_empty() && name != "brief") || selected_names.iter().any(|argument| argument == name) {
            println!("\n## {name}\n");
            run_benchmark(&harness);
        }
    }
}
