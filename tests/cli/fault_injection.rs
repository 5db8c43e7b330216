//! Kills and suspends hooks, the worker and supervisors at seeded random times, and replaces and removes their binary.
//!
//! HOOKRULES_FAULTS sets the number of injected faults, and HOOKRULES_SEED sets the random seed.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use nix::sys::signal::Signal;

use crate::sandbox::*;

/// The number of injected faults between two replacements of the installed binary.
const BINARY_REPLACEMENT_INTERVAL: u64 = 10;

/// Parses the environment variable `name` as a number. Returns `default` if the variable is not set.
pub fn read_env_number(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |value| value.parse().unwrap())
}

#[test]
fn every_accepted_job_runs_once_or_is_listed_as_interrupted() {
    let script = "echo start $SESSION >> ran; sleep 0.01; echo end $SESSION >> ran; echo the-result";
    let sandbox = Sandbox::with_rules(&build_script_rule("Stop", "spawn", script, "lock = 'one'\nsuccess = 'context'"));
    sandbox.write_rules(
        "timer",
        build_script_rule("Interrupt", "arm", script, "lock = 'one'\ndebounce = '30ms'\nsuccess = 'context'"),
    );
    let installed_binary = sandbox.bin.join("hookrules");
    let mut random = fastrand::Rng::with_seed(read_env_number("HOOKRULES_SEED", 7));
    // Each session requests one job. The job is accepted if the hook that requested it exits with status 0.
    let (mut accepted_sessions, mut suspended_pids, mut hooks) = (BTreeSet::new(), Vec::new(), Vec::new());

    for fault_index in 0..read_env_number("HOOKRULES_FAULTS", 60) {
        let (session, event) = (format!("s{fault_index}"), if random.bool() { "Stop" } else { "Interrupt" });
        let background_pids: Vec<i32> = sandbox.list_processes().iter().map(|process| process.pid).collect();
        if fault_index % BINARY_REPLACEMENT_INTERVAL == 0 {
            sandbox.install_binary(BINARY);
        }
        let hook = spawn_with_stdin(
            sandbox.build_program_command(&installed_binary).arg("hook"),
            sandbox.build_payload(event, json!({"session_id": session})),
        );
        // On macOS, a process cannot execute its binary after the file is removed. recovery.rs tests that case.
        if cfg!(target_os = "linux") && (fault_index + 1) % (2 * BINARY_REPLACEMENT_INTERVAL) == 0 {
            std::fs::remove_file(&installed_binary).unwrap();
            // The worker must start the queued jobs while no binary exists.
            std::thread::sleep(Duration::from_millis(30));
        }
        let target_pid =
            random.choice(&background_pids).filter(|_| random.u8(..3) > 0).map_or(hook.id() as i32, |pid| *pid);
        let signal_at = Instant::now() + Duration::from_micros(random.u64(..6000));
        while Instant::now() < signal_at {
            std::hint::spin_loop();
        }
        let sent_signal = if random.u8(..3) > 0 { Signal::SIGKILL } else { Signal::SIGSTOP };
        send_signal(target_pid, sent_signal);
        suspended_pids.extend((sent_signal == Signal::SIGSTOP).then_some(target_pid));
        hooks.push((session, hook));
        if random.u8(..3) == 0 {
            suspended_pids.drain(..).for_each(|pid| send_signal(pid, Signal::SIGCONT));
            accepted_sessions.extend(
                hooks.drain(..).filter_map(|(session, hook)| (wait_for_output(hook).status == 0).then_some(session)),
            );
        }
    }
    suspended_pids.into_iter().for_each(|pid| send_signal(pid, Signal::SIGCONT));
    accepted_sessions
        .extend(hooks.into_iter().filter_map(|(session, hook)| (wait_for_output(hook).status == 0).then_some(session)));

    // An event of the project restarts a killed worker, which resumes the pending jobs. The session ID is arbitrary.
    sandbox.send_event("Notification", "revive");
    sandbox.wait_for_idle();
    let status = sandbox.run_hookrules_json(&["status"]);
    assert!(["timers", "waiting", "running"].iter().all(|phase| status[phase] == json!([])), "{status:#}");

    let (job_log, mut started_sessions, mut latest_session) = (sandbox.read_file("ran"), BTreeSet::new(), "");
    for (marker, session) in job_log.lines().map(|line| line.split_once(' ').unwrap()) {
        if marker == "start" {
            assert!(started_sessions.insert(session), "{session} ran twice");
            latest_session = session;
        }
        assert_eq!(session, latest_session, "two jobs overlapped on the lock");
    }
    // Before `exec`, a job has the command line of a supervisor, so SIGKILL can reach the job itself.
    let is_interrupted = |job: &&Value| {
        job["why"].as_str().is_some_and(|reason| reason.starts_with("interrupted") || reason.contains("SIGKILL"))
    };
    let interrupted_sessions: BTreeSet<_> = status["failed"]
        .as_array()
        .unwrap()
        .iter()
        .filter(is_interrupted)
        .map(|job| job["session"].as_str().unwrap())
        .collect();
    for session in &accepted_sessions {
        assert!(
            job_log.contains(&format!("end {session}\n")) || interrupted_sessions.contains(session.as_str()),
            "{session} was lost"
        );
        let result_count = sandbox.send_event("UserPromptSubmit", session)["hookSpecificOutput"]
            .to_string()
            .matches("the-result")
            .count();
        assert!(
            result_count == 1 || (result_count == 0 && interrupted_sessions.contains(session.as_str())),
            "{session} has {result_count} results"
        );
    }
    assert!(
        started_sessions.len() > accepted_sessions.len() / 3,
        "expected more than a third of the accepted jobs to start"
    );
    println!(
        "{} accepted, {} started, {} interrupted",
        accepted_sessions.len(),
        started_sessions.len(),
        interrupted_sessions.len()
    );
}
