//! `hook --wake`: waits after a Stop for the result of a job, and starts a turn with that result.
//!
//! Claude Code runs this registration in the background, and passes its stderr to the model if the exit status is 2.

use std::io::{self, Write};
use std::os::fd::AsFd;
use std::time::Instant;

use super::input;
use crate::catalog::Catalog;
use crate::host;
use crate::notices::wake::wait_for_results;
use crate::rules::host::Host;
use crate::store::OpenMode;
use crate::sys::env::get_variable;

const WAKE_EXIT_STATUS: i32 = 2;

/// Returns the exit status.
pub fn run_waker() -> i32 {
    let started_at = Instant::now();
    let payload = input::read_payload(io::stdin().as_fd(), Some(input::STDIN_TIMEOUT));
    let claude_payload =
        payload.ok().filter(|payload| host::detect_host(payload, Some(Host::Claude), &get_variable) == Host::Claude);
    let session_id = claude_payload.and_then(|payload| payload.get_string("session_id").map(String::from));
    // Exit at once unless the host is an interactive Claude Code. A headless Claude Code would wait for this process,
    // and so would another host that reads Claude Code's settings.
    let claude = host::get_adapter(Host::Claude).payloads;
    let can_be_woken = claude.is_in_environment(&get_variable) && claude.is_interactive(&get_variable, &Vec::new);
    let Some(session_id) = session_id.filter(|_| can_be_woken) else { return 0 };
    let catalog = Catalog::new(Vec::new(), OpenMode::Create);
    match wait_for_results(&catalog.store, &session_id, started_at) {
        Ok(Some(text)) => io::stderr().write_all(text.as_bytes()).map_or(0, |()| WAKE_EXIT_STATUS),
        Ok(None) | Err(_) => 0,
    }
}
