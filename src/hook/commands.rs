//! Runs the commands that a session waits for: those of the `run` and `delegate` actions. A delegate is an existing
//! hook command, which receives the host's payload and replies as a hook does.

use std::fs;
use std::io::Write;
use std::time::Instant;

use thiserror::Error;

use super::environment::LiveEnvironment;
use crate::base::time::Duration;
use crate::engine::effects::{CommandCall, CommandError, CommandExit, CommandResult};
use crate::engine::environment::{NESTED_DELEGATE, TemplateEnvironment};
use crate::engine::journal_record::{JournalRecord, Outcome};
use crate::engine::response::PartialResponse;
use crate::engine::timeout_budget::{HostTimeout, TimeoutBudget};
use crate::process::child::{Child, WaitCondition, WaitError, wait_for_children};
use crate::process::command::{CommandKind, CommandSpawner, SpawnedCommand, StartError};
use crate::process::environment::Environment;
use crate::store::Store;
use crate::store::output::TailBuffer;
use crate::sys::clock;
use crate::sys::descriptors;
use crate::sys::fs::open_to_append;
use crate::sys::process_group::Exit;

/// The number of trailing output bytes to retain from a `run` command. It is much larger than the limit of a message,
/// so that a long JSON reply is not truncated.
const RUN_TAIL_BYTES: usize = 256 << 10;
/// Each delegate uses four file descriptors, and macOS limits a process to 256.
const MAX_PARALLEL_DELEGATES: usize = 32;
/// The time after which a running delegate gets a watchdog: a process that journals the interruption if the hook is
/// terminated. A delegate that exits sooner saves the cost of starting that process.
const WATCHDOG_DELAY: Duration = Duration::from_millis(15);

pub struct CommandRunner<'a> {
    pub rule_environment: &'a LiveEnvironment<'a>,
    pub store: &'a Store,
    /// The time at which the host started to wait, and the host's timeout.
    pub host_timing: Option<(Instant, HostTimeout)>,
    /// The timeouts of the event's later commands, for which part of the host's timeout is reserved.
    pub remaining_timeouts: &'a [Duration],
    pub partial_response: &'a PartialResponse,
}

#[derive(Debug, Error)]
enum RunError {
    #[error(transparent)]
    Start(#[from] StartError),
    #[error(transparent)]
    Wait(WaitError),
    #[error("timed out after {0}, the time remaining in the host's hook timeout: see `hookrules check`")]
    HostTimeoutReached(Duration),
}

impl RunError {
    fn classify_cause(&self, call: &CommandCall) -> CommandError {
        let is_caused_by_call = matches!(self, Self::Start(error) if error.is_caused_by_call(call.command));
        CommandError { message: self.to_string(), is_caused_by_call }
    }
}

impl CommandRunner<'_> {
    pub fn run_command(&self, call: &CommandCall) -> CommandResult {
        let started_at = Instant::now();
        descriptors::set_close_on_exec();
        let result = self.start_command(call, &Environment::from_current_process(), CommandKind::Native).and_then(
            |mut spawned| {
                let mut tail = TailBuffer::new(RUN_TAIL_BYTES);
                spawned.child.start_watchdog(self.store, || self.build_interruption_records(call));
                spawned.child.wait_for(WaitCondition::CommandExited, |child| tail.push_bytes(&child.take_stdout()));
                let output = anstream::adapter::strip_str(&tail.decode_text()).to_string();
                self.finish_command(call, &spawned, output, String::new())
            },
        );
        CommandResult {
            duration: started_at.elapsed().into(),
            result: result.map_err(|error| error.classify_cause(call)),
        }
    }

    pub fn run_delegates(&self, calls: &[CommandCall]) -> Vec<CommandResult> {
        // Claude Code gives each hook a separate `CLAUDE_ENV_FILE`, which a script may overwrite. Each delegate
        // therefore gets its own file, and the files are appended to the shared file afterwards.
        let shared_env_file = self.rule_environment.get_env_var("CLAUDE_ENV_FILE").filter(|_| calls.len() > 1);
        let delegate_env_files: Vec<Option<String>> =
            (0..calls.len()).map(|index| shared_env_file.as_ref().map(|file| format!("{file}.{index}.part"))).collect();
        let batches = calls.chunks(MAX_PARALLEL_DELEGATES).zip(delegate_env_files.chunks(MAX_PARALLEL_DELEGATES));
        let mut results = Vec::new();
        for (batch, env_files) in batches {
            // Reserve the longest timeout of each later batch, so that a delegate that hangs cannot use all of the
            // host's timeout.
            let remaining_batches = calls[results.len() + batch.len()..].chunks(MAX_PARALLEL_DELEGATES);
            let mut remaining_timeouts: Vec<Duration> =
                remaining_batches.filter_map(|batch| batch.iter().map(|call| call.command.timeout).max()).collect();
            remaining_timeouts.extend(self.remaining_timeouts);
            results.extend(
                CommandRunner { remaining_timeouts: &remaining_timeouts, ..*self }.run_delegate_batch(batch, env_files),
            );
        }
        for part_file in delegate_env_files.iter().flatten() {
            if let (Ok(text), Some(file)) = (fs::read(part_file), &shared_env_file) {
                open_to_append(file).and_then(|mut file| file.write_all(&[&text[..], b"\n"].concat())).ok();
                fs::remove_file(part_file).ok();
            }
        }
        results
    }

    fn run_delegate_batch(&self, calls: &[CommandCall], env_files: &[Option<String>]) -> Vec<CommandResult> {
        let started_at = Instant::now();
        let environment = Environment::from_current_process();
        let start_delegate = |(call, env_file): (_, &Option<String>)| {
            self.start_command(call, &environment, CommandKind::Delegate { env_file: env_file.as_deref() })
        };
        let mut start_results: Vec<Result<SpawnedCommand, RunError>> =
            calls.iter().zip(env_files).map(start_delegate).collect();
        let (running_calls, mut children): (Vec<_>, Vec<&mut Child>) = calls
            .iter()
            .zip(&mut start_results)
            .filter_map(|(call, spawned)| Some((call, &mut spawned.as_mut().ok()?.child)))
            .unzip();
        wait_for_children(&mut children, WaitCondition::OutputClosed, |index, child| {
            if started_at.elapsed() > WATCHDOG_DELAY.to_std()
                && !(child.group.has_closed_output() && child.get_exit().is_ok())
            {
                child.start_watchdog(self.store, || self.build_interruption_records(running_calls[index]));
            }
        });
        let build_result = |(call, spawned): (_, Result<SpawnedCommand, RunError>)| {
            let mut duration = Duration::ZERO;
            let result = spawned.and_then(|spawned| {
                duration = (spawned.child.get_finish_time() - started_at).into();
                let [stdout, stderr] = [&spawned.child.group.stdout, &spawned.child.group.stderr]
                    .map(|pipe| String::from_utf8_lossy(&pipe.bytes));
                self.finish_command(call, &spawned, stdout.into(), anstream::adapter::strip_str(&stderr).to_string())
            });
            CommandResult { duration, result: result.map_err(|error| error.classify_cause(call)) }
        };
        calls.iter().zip(start_results).map(build_result).collect()
    }

    fn start_command(
        &self,
        call: &CommandCall,
        environment: &Environment,
        kind: CommandKind,
    ) -> Result<SpawnedCommand<'_>, RunError> {
        let TimeoutBudget { timeout, grace_period } = match self.host_timing {
            Some((started_at, timeout)) => {
                timeout.allocate_budget(started_at.elapsed().into(), call.command.timeout, self.remaining_timeouts)
            }
            None => TimeoutBudget::from_timeout(call.command.timeout),
        };
        let spawner = CommandSpawner {
            command: call.command,
            invocation: call.invocation,
            event: call.event,
            transcript: &self.rule_environment.transcript,
            checkpoint: call.checkpoint,
            environment,
            kind,
            job_marker: match kind {
                CommandKind::Native => "run",
                CommandKind::Delegate { .. } if self.rule_environment.is_inside_job() => NESTED_DELEGATE,
                CommandKind::Delegate { .. } => "delegate",
            },
            timeout,
            grace_period,
        };
        Ok(spawner.spawn_command(self.store)?)
    }

    /// Returns the exit status and the output of `spawned`. If the command succeeded, also records the transcript rows
    /// that were delivered to it.
    fn finish_command(
        &self,
        call: &CommandCall,
        spawned: &SpawnedCommand,
        output: String,
        stderr: String,
    ) -> Result<CommandExit, RunError> {
        // A command that a signal terminated has failed, with the status that a shell would report.
        let status = spawned.child.get_exit().map(Exit::to_shell_status).map_err(|error| match error {
            WaitError::TimedOut(timeout) if timeout < call.command.timeout => RunError::HostTimeoutReached(timeout),
            error => RunError::Wait(error),
        })?;
        if call.command.ok_exit.contains(&status) {
            spawned.delivery.record_rows(self.store);
        }
        Ok(CommandExit { status, output, stderr, delivered_until: spawned.delivery.end_checkpoint })
    }

    /// Returns the records to journal if the hook is terminated. The reply is then lost, but the failures should still
    /// be in the journal.
    fn build_interruption_records(&self, call: &CommandCall) -> Vec<JournalRecord> {
        let records = self.partial_response.messages.iter().map(|message| &message.record);
        let failure_records = records.filter(|record| record.outcome == Outcome::Failed).cloned();
        let interruption_record = call.origin.build_record(
            clock::get_current_time(),
            Outcome::Interrupted,
            "the hook was terminated while the command was running",
        );
        failure_records.chain([interruption_record]).collect()
    }
}
