//! The entry point: parses the arguments, runs the command and selects the exit status.

use std::ffi::OsStr;
use std::io::{self, ErrorKind, IsTerminal, Write};

use clap::Parser;

use super::args::{self, CliArgs, CliCommand};
use super::commands::*;
use super::context::Context;
use super::render::Printer;
use super::subcommands::run_subcommand;
use crate::base::text::escape_for_terminal;
use crate::base::time::Duration;
use crate::hook;
use crate::host::layout::SHARED_FLAG;
use crate::rules::schema;
use crate::store::OpenMode;
use crate::sys::{descriptors, process, signals};

pub fn main(arguments: &[&OsStr]) -> ! {
    descriptors::reopen_standard_streams();
    signals::block_write_signals();
    process::exit_immediately(match parse_registered_command_line(arguments) {
        Some(hook_arguments) => {
            hook::run_hook(hook_arguments);
            0
        }
        None => parse_and_run(arguments),
    })
}

/// Parses a command line that `install` registers with a host, and returns `None` for any other command line. This
/// function does not use clap, because building clap's command tree takes longer than most runs of the hook.
fn parse_registered_command_line(arguments: &[&OsStr]) -> Option<hook::HookArguments> {
    // A registered command line has at most 6 arguments, so 7 are enough to detect a longer command line.
    let mut argv: Vec<&str> =
        arguments.iter().skip(1).take(7).map(|argument| argument.to_str()).collect::<Option<_>>()?;
    let is_shared = argv.len() > 1 && argv.pop_if(|last| *last == SHARED_FLAG).is_some();
    let (host, timeout) = match argv[..] {
        // Run the hook if there are no arguments and stdin is not a terminal. Some hosts omit the `args` of a
        // registration, and would treat exit status 2 of a usage error as a denial.
        [] if !io::stdin().is_terminal() => (None, None),
        ["hook"] => (None, None),
        ["hook", "--host", host] => (Some(host.parse().ok()?), None),
        ["hook", "--host", host, "--timeout", timeout] => {
            let seconds: u32 = timeout.strip_suffix('s')?.parse().ok()?;
            (Some(host.parse().ok()?), Some(Duration::from_seconds(seconds.into())))
        }
        _ => return None,
    };
    Some(hook::HookArguments { host, timeout, is_shared, rules: Vec::new() })
}

/// Runs an internal subcommand, or parses `arguments` with clap and runs the command. Returns the exit status.
#[cold]
fn parse_and_run(arguments: &[&OsStr]) -> i32 {
    if let Some(subcommand) = arguments.get(1).and_then(|name| name.to_str()?.parse().ok()) {
        // SAFETY: this is the start of the process, and `main` has opened no descriptor.
        return i32::from(unsafe { run_subcommand(subcommand, &arguments[2..]) }.is_err());
    }
    let args = match CliArgs::try_parse_from(arguments) {
        Ok(args) => args,
        // The hook must exit with 0 even after a usage error, because a host treats exit status 2 as a denial.
        Err(error) if error.use_stderr() && args::is_hook_invocation(arguments) => {
            let text = error.render().to_string();
            hook::report_invalid_arguments(text.lines().next().unwrap_or("").trim_start_matches("error: "));
            return 0;
        }
        Err(error) => {
            error.print().and_then(|()| io::stdout().flush()).ok();
            return error.exit_code();
        }
    };
    if let CliCommand::Hook { host, timeout, shared, wake } = args.command {
        if wake {
            return hook::waker::run_waker();
        }
        hook::run_hook(hook::HookArguments { host, timeout, is_shared: shared, rules: args.rules });
        return 0;
    }
    let mut out = Printer::new();
    let result = run_command(args, &mut out);
    match out.flush().map_err(Into::into).and(result) {
        Ok(is_success) => i32::from(!is_success),
        Err(error) if error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == ErrorKind::BrokenPipe) => 0,
        Err(error) => {
            writeln!(io::stderr(), "error: {}", escape_for_terminal(&format!("{error:#}"))).ok();
            1
        }
    }
}

/// Runs any command except `hook`. Returns false if the command completed but found a problem.
fn run_command(CliArgs { rules, command }: CliArgs, out: &mut Printer) -> anyhow::Result<bool> {
    let open_read_only = || Context::from_rule_paths(&rules, OpenMode::Read);
    let open_writable = || Context::from_rule_paths(&rules, OpenMode::Create);
    let open_with_paths = |paths: &[String]| Context::from_rule_paths(&[&rules, paths].concat(), OpenMode::Read);
    match command {
        CliCommand::Check(args) => return check::run_check(&args, &open_with_paths(&args.paths)?, out),
        CliCommand::Test { paths } => return test::run_test(&open_with_paths(&paths)?, out),
        CliCommand::Fire(args) => return fire::run_fire(&args, &open_writable()?, out),
        CliCommand::Trust(args) => return trust::run_trust(&args, &open_writable()?, out),
        CliCommand::Init(args) => return init::run_init(&args, &open_writable()?, out),
        CliCommand::Explain(args) => explain::run_explain(&args, &open_read_only()?, out)?,
        CliCommand::Record(args) => record::run_record(&args, &open_writable()?, out)?,
        CliCommand::Replay(args) => replay::run_replay(&args, &open_read_only()?, out)?,
        CliCommand::Status { json } => status::run_status(json, &open_read_only()?, out)?,
        CliCommand::Log(args) => log::run_log(&args, &open_read_only()?, out)?,
        CliCommand::Stats(args) => stats::run_stats(&args, &open_read_only()?, out)?,
        CliCommand::Install(args) => install::run_install(&args, &open_writable()?, out)?,
        CliCommand::Import(args) => import::run_import(&args, &open_writable()?, out)?,
        CliCommand::Uninstall(args) => uninstall::run_uninstall(&args, &open_writable()?, out)?,
        CliCommand::Pause { duration, rule } => pause::run_pause(duration, &rule, &open_writable()?, out)?,
        CliCommand::Resume { rule } => pause::run_resume(&rule, &open_writable()?, out)?,
        CliCommand::Retry { jobs, now } => control::run_retry(&jobs, now, &open_writable()?, out)?,
        CliCommand::Cancel(jobs) => control::run_cancel(&jobs, &open_writable()?, out)?,
        CliCommand::Schema => out.write_all(schema::generate_schema_text().as_bytes())?,
        CliCommand::Completions { shell } => out.write_all(&args::generate_completions(shell))?,
        CliCommand::Hook { .. } => unreachable!("`hook` has its own exit status, and `parse_and_run` runs it"),
    }
    Ok(true)
}
