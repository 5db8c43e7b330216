//! The entry point of the subprocesses that hookrules starts for itself.

use std::ffi::OsStr;
use std::io::{self, ErrorKind};

use crate::process::shell_parser::run_shell_parser;
use crate::process::watchdog::run_watchdog;
use crate::store::{OpenMode, Store, gc};
use crate::sys::subprocess::{InheritedStreams, Subcommand, initialize_subprocess};
use crate::worker::serve::run_worker;
use crate::worker::supervisor::run_supervisor;

/// Runs `subcommand` with the `arguments` that follow it. The first argument, if any, is the state directory.
///
/// # Safety
/// The process must not have opened a descriptor yet.
pub unsafe fn run_subcommand(subcommand: Subcommand, arguments: &[&OsStr]) -> io::Result<()> {
    // SAFETY: the caller guarantees that no value owns a descriptor.
    let InheritedStreams { stdin, stdout } = unsafe { initialize_subprocess() }?;
    let open_store = |directory: &OsStr, open_mode| Store::open_directory(directory.into(), open_mode);
    match (subcommand, arguments) {
        (Subcommand::Worker, [directory]) => {
            run_worker(open_store(directory, OpenMode::Update), stdin.into(), stdout.into())
        }
        (Subcommand::Supervisor, [directory]) => {
            run_supervisor(&open_store(directory, OpenMode::Update), stdin.into(), &stdout.into())
        }
        (Subcommand::Watchdog, [directory, process_group_id]) => {
            let process_group_id =
                process_group_id.to_string_lossy().parse().ok().filter(|process_group_id| *process_group_id > 1);
            run_watchdog(
                &open_store(directory, OpenMode::Create),
                process_group_id.ok_or(ErrorKind::InvalidInput)?,
                stdin.into(),
            )
        }
        (Subcommand::GarbageCollector, [directory]) => {
            gc::collect_garbage(&open_store(directory, OpenMode::Update));
            Ok(())
        }
        (Subcommand::ShellParser, []) => run_shell_parser(stdin.into(), stdout.into()),
        _ => Err(ErrorKind::InvalidInput.into()),
    }
}
