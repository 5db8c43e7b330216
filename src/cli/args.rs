//! The command-line syntax and the text of `--help`.

use std::ffi::OsStr;

use clap::{CommandFactory, Parser, Subcommand};
use clap_complete::Shell;

use super::commands::{check, control, explain, fire, import, init, install, log, record, replay, stats, trust};
use super::values::build_host_parser;
use crate::base::time::Duration;
use crate::rules::host::Host;
use crate::rules::units::parse_duration;

/// Hooks for coding agents as TOML rules.
#[derive(Parser)]
#[command(
    name = "hookrules",
    version,
    after_help = "\
Examples:
  hookrules install                 register the hook with Claude Code
  hookrules init wiki --user        add a built-in rule set for every project
  hookrules explain --event Stop    show which rules would fire, and why the others would not
  hookrules status                  show the registration, rule sets, jobs and problems"
)]
pub struct CliArgs {
    /// Use only the rules in this directory or file, without requiring trust
    #[arg(long, global = true, value_name = "PATH")]
    pub rules: Vec<String>,
    #[command(subcommand)]
    pub command: CliCommand,
}

#[derive(Subcommand)]
pub enum CliCommand {
    /// Register the hook with a host
    #[command(
        after_help = "Examples:\n  hookrules install\n  hookrules install --host codex --dry-run\n  hookrules install --shared"
    )]
    Install(install::InstallArgs),
    /// Convert Claude Code's command hooks to rules, and register hookrules instead
    #[command(after_help = "Examples:\n  hookrules import --dry-run\n  hookrules import --project")]
    Import(import::ImportArgs),
    /// Remove the hook from a host's settings, and restore imported hooks
    #[command(after_help = "Examples:\n  hookrules uninstall --host gemini")]
    Uninstall(install::InstallArgs),
    /// Write or list built-in rule sets
    #[command(
        after_help = "Examples:\n  hookrules init\n  hookrules init wiki quiet --user\n  hookrules init --update"
    )]
    Init(init::InitArgs),
    /// Trust the current content of this project's rule files
    #[command(
        after_help = "Examples:\n  hookrules trust\n  hookrules trust --revoke\n  hookrules trust --revoke quiet"
    )]
    Trust(trust::TrustArgs),
    /// Report errors and warnings in rule files
    #[command(after_help = "Examples:\n  hookrules check\n  hookrules check --strict --host gemini rules")]
    Check(check::CheckArgs),
    /// Show which rules match an event and why the others do not, without side effects
    #[command(after_help = "\
Examples:
  hookrules explain payload.json
  hookrules explain --event Stop
  hookrules explain --shell 'git push --force'
  hookrules explain --last")]
    Explain(explain::ExplainArgs),
    /// Dispatch an event manually, wait for its jobs and show their output
    #[command(after_help = "Examples:\n  hookrules fire payload.json\n  hookrules fire --event SessionEnd")]
    Fire(fire::FireArgs),
    /// Run the [[test]] timelines on a simulated clock
    #[command(after_help = "Examples:\n  hookrules test\n  hookrules test rules/quiet.toml")]
    Test {
        /// Directories or files to test instead of the user and project rules
        paths: Vec<String>,
    },
    /// Record payloads for a limited time, for replay and explain --last
    #[command(after_help = "Examples:\n  hookrules record 2h\n  hookrules record --delete")]
    Record(record::RecordArgs),
    /// Replay past sessions or a trace against the current rules on a simulated clock
    #[command(
        after_help = "Examples:\n  hookrules replay --history\n  hookrules replay --history 7d --all\n  hookrules replay night.jsonl --job-takes 4s --job-exit 1"
    )]
    Replay(replay::ReplayArgs),
    /// Show the registration, trust state, timers, jobs and problems
    #[command(after_help = "Examples:\n  hookrules status --json")]
    Status {
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Show the journal, or a job's output
    #[command(
        after_help = "Examples:\n  hookrules log --since 1h --outcome failed\n  hookrules log --job 3fa9\n  hookrules log -f"
    )]
    Log(log::LogArgs),
    /// Chart the journal over time
    #[command(after_help = "Examples:\n  hookrules stats --since 1d")]
    Stats(stats::StatsArgs),
    /// Stop starting commands temporarily; guards still apply
    #[command(after_help = "Examples:\n  hookrules pause 2h\n  hookrules pause --rule quiet")]
    Pause {
        /// The duration of the pause [default: until resume]
        #[arg(value_parser = parse_duration)]
        duration: Option<Duration>,
        /// Disable only this rule set or rule, even a guard
        #[arg(long, value_name = "SET[/RULE]")]
        rule: Vec<String>,
    },
    /// End a pause
    #[command(after_help = "Examples:\n  hookrules resume\n  hookrules resume --rule quiet")]
    Resume {
        /// Enable this rule set or rule again
        #[arg(long, value_name = "SET[/RULE]")]
        rule: Vec<String>,
    },
    /// Run a failed, limited, expired or interrupted job again, in this environment
    #[command(after_help = "Examples:\n  hookrules retry 3fa9\n  hookrules retry --all\n  hookrules retry 3fa9 --now")]
    Retry {
        #[command(flatten)]
        jobs: control::JobSelection,
        /// Start immediately, bypassing the rule's rate limit
        #[arg(long)]
        now: bool,
    },
    /// Cancel a timer or a job, and terminate the job if it is running
    #[command(after_help = "Examples:\n  hookrules cancel 3fa9\n  hookrules cancel --all")]
    Cancel(control::JobSelection),
    /// Print the JSON Schema of a rule file
    Schema,
    /// Print a shell's completions
    #[command(after_help = "Examples:\n  hookrules completions zsh > ~/.zfunc/_hookrules")]
    Completions { shell: Shell },
    /// Handle the payload on stdin (called by the host); always exits 0
    Hook {
        /// The calling host [default: detected from the payload]
        #[arg(long, value_parser = build_host_parser(), ignore_case = true)]
        host: Option<Host>,
        /// The host's timeout for this hook [default: the host's default timeout]
        #[arg(long, value_name = "DURATION", value_parser = parse_duration)]
        timeout: Option<Duration>,
        /// Mark a shared registration, whose events a personal registration may also deliver
        #[arg(long)]
        shared: bool,
        /// Wait after a Stop for a job's result, and exit with 2 to wake the session
        #[arg(long, conflicts_with_all = ["host", "timeout"])]
        wake: bool,
    },
}

/// Returns true if the first subcommand name in `arguments`, which failed to parse, is `hook`.
pub fn is_hook_invocation(arguments: &[&OsStr]) -> bool {
    let command = CliArgs::command();
    arguments
        .iter()
        .skip(1)
        .find(|argument| command.find_subcommand(argument).is_some())
        .is_some_and(|argument| *argument == "hook")
}

pub fn generate_completions(shell: Shell) -> Vec<u8> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut CliArgs::command(), "hookrules", &mut script);
    script
}
