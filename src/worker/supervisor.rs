//! The process that owns the lock, timeout, output and result of one running job. It survives the worker's exit.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::os::fd::AsFd;

use serde::{Deserialize, Serialize};
use thiserror::Error;

use super::client::{self, ResumeScope, SubmitError};
use crate::base::time::Duration;
use crate::base::{json, paths};
use crate::engine::environment::{RuleCheckpoint, TemplateEnvironment, TranscriptCheckpoint};
use crate::engine::event::NoDisk;
use crate::engine::ids::JobId;
use crate::engine::journal_record::Outcome;
use crate::engine::payload::{Payload, PayloadError};
use crate::engine::project::Project;
use crate::engine::template_context::{MissingValue, TemplateContext};
use crate::host::adapter::PermanentFailure;
use crate::host::{self, DecodeContext};
use crate::process::child::{Child, WaitCondition};
use crate::process::command::{CommandKind, CommandSpawner, SpawnedCommand, StartError};
use crate::process::environment::{Environment, PackedEnvironment};
use crate::process::login;
use crate::rules::host::Host;
use crate::rules::model::CommandSpec;
use crate::scheduler::job::Job;
use crate::scheduler::job::ReportMode;
use crate::scheduler::request::{Completion, Request};
use crate::scheduler::results::JobResult;
use crate::store::Store;
use crate::store::inbox::{self, RecordError};
use crate::store::layout::JobFile;
use crate::store::notices::{self, Notice, Recipient};
use crate::store::output;
use crate::store::output::{JobOutput, TailBuffer};
use crate::store::stored_command::{JobContext, StoredCommand};
use crate::sys::clock::{self, Deadline};
use crate::sys::descriptors;
use crate::sys::fs::is_lock_acquired;
use crate::sys::process_group::{Exit, format_signal};
use crate::sys::subprocess::{Subcommand, Subprocess};
use crate::transcript::TranscriptFile;

/// How much of the end of the output is kept in memory: enough for an agent's complete final report.
const MAX_TAIL_BYTES: usize = 256 << 10;
/// How much of the end of the output a [`JobResult`] includes.
const MAX_RESULT_BYTES: usize = 8000;

/// The time between SIGTERM and SIGKILL.
const GRACE_PERIOD: Duration = Duration::from_seconds(5);

#[derive(Debug, Error)]
enum JobError {
    #[error("cannot read the job's stored event: {0}")]
    Record(#[from] RecordError),
    #[error("cannot read the job's stored event: {0}")]
    Payload(#[from] PayloadError),
    #[error(transparent)]
    MissingValue(#[from] MissingValue),
    #[error(transparent)]
    Start(#[from] StartError),
}

/// The first line of a supervisor's stdin, as JSON. The job's [`PackedEnvironment`] follows it, as postcard.
///
/// On macOS, a worker whose binary was replaced starts supervisors of the newer release. This type is therefore subject
/// to the same compatibility rules as stored state.
#[derive(Serialize, Deserialize)]
struct SupervisorInput {
    job: Job,
    /// The position in the transcript at which the job's conversation starts.
    #[serde(rename = "mark")]
    checkpoint: TranscriptCheckpoint,
    /// The rule's current command. If this is `None`, the job runs its stored command.
    current_command: Option<StoredCommand>,
}

/// Starts a supervisor for `job`. If that fails, the job is reported as failed.
pub fn spawn_supervisor(
    store: &Store,
    job: &Job,
    checkpoint: TranscriptCheckpoint,
    current_command: Option<&CommandSpec>,
    environment: &Environment,
) -> io::Result<()> {
    remove_run_files(store, job.id)?;
    // The supervisor inherits a lock that is already held, so the job never appears to be unsupervised.
    let lock = store.touch_file(&JobFile::Lock.get_path(job.id))?;
    lock.lock()?;
    let header =
        SupervisorInput { job: job.clone(), checkpoint, current_command: current_command.map(StoredCommand::from) };
    let input =
        [json::to_json_line(&header), postcard::to_vec(&environment.to_packed()).map_err(io::Error::other)?].concat();
    match Subprocess::spawn_with_input(Subcommand::Supervisor, &[store.get_root().as_ref()], &input, Some(lock.as_fd()))
    {
        Ok(_) => Ok(()),
        Err(error) => {
            submit_completion(store, job, Completion::Failed(format!("cannot start the job's supervisor: {error}")))
        }
    }
}

/// The main function of a supervisor's process. `lock` is the job's locked lock file.
///
/// If the worker dies before it has written all of `stdin`, this fails, and the job is recorded as interrupted.
pub fn run_supervisor(store: &Store, stdin: File, lock: &File) -> io::Result<()> {
    let mut stdin = BufReader::new(stdin);
    let (mut header, mut packed_environment) = (Vec::new(), Vec::new());
    stdin.read_until(b'\n', &mut header)?;
    stdin.read_to_end(&mut packed_environment)?;
    let SupervisorInput { job, checkpoint, current_command } = serde_json::from_slice(&header)?;
    let environment: PackedEnvironment = postcard::from_bytes(&packed_environment).map_err(io::Error::other)?;

    let current_command = current_command.map(CommandSpec::from);
    let environment = environment.to_environment(|entry| entry.into());
    Supervisor { store, job: &job, checkpoint, current_command: current_command.as_ref(), environment: &environment }
        .supervise_job(lock);
    Ok(())
}

/// Returns true if the supervisor or the command of job `id` is still running.
pub fn is_alive(store: &Store, id: JobId) -> bool {
    match store.get_path(&JobFile::Lock.get_path(id)).and_then(File::open) {
        Ok(lock) => !is_lock_acquired(lock.try_lock_shared()).unwrap_or(false),
        Err(error) => error.kind() != io::ErrorKind::NotFound,
    }
}

/// Removes the lock file and the stop file of job `id` after a run has ended.
pub fn remove_run_files(store: &Store, id: JobId) -> io::Result<()> {
    store.remove_file(&JobFile::Lock.get_path(id))?;
    store.remove_file(&JobFile::Stop.get_path(id))
}

struct Supervisor<'a> {
    store: &'a Store,
    job: &'a Job,
    checkpoint: TranscriptCheckpoint,
    current_command: Option<&'a CommandSpec>,
    environment: &'a Environment,
}

impl<'a> Supervisor<'a> {
    /// Runs the job's command, submits its completion, releases `lock`, and then waits for the command's background
    /// processes.
    fn supervise_job(&self, lock: &File) {
        // The command inherits the lock, so that the job is not considered dead if the supervisor is killed.
        descriptors::clear_close_on_exec(lock);
        let mut output = JobOutput::new(self.store, self.job.id, self.job.is_continuation);
        if self.job.is_reported_to_model() {
            self.queue_result(None);
        }
        let (completion, child) = match self.start_command() {
            Ok((spawned, command)) => {
                let (completion, child) = self.wait_for_command(spawned, &command, &mut output);
                (completion, Some(child))
            }
            Err(error) => (Completion::Failed(error.to_string()), None),
        };
        output.flush_tail();
        submit_completion(self.store, self.job, completion).ok();
        // Unlock explicitly: closing `lock` would not release it if a daemon started by the job shares the descriptor.
        lock.unlock().ok();
        // The timeout also applies to the background processes of the command.
        if let Some(mut child) = child {
            child.group.close_stdin();
            child.wait_for(WaitCondition::GroupExited, |child| output.push_bytes(&child.take_stdout()));
        }
    }

    fn start_command(&self) -> Result<(SpawnedCommand<'a>, CommandSpec), JobError> {
        let Self { store, job, checkpoint, current_command, environment } = *self;
        let (job_context, payload) = inbox::read_job(store, job.id)?;
        let decode_context = DecodeContext {
            received_at: job_context.at,
            home: &job_context.home,
            current_dir: &|| job.project.clone(),
            get_env: &|_| None,
            disk: &NoDisk,
        };
        let mut event = host::decode_event(job.host, Payload::from_bytes(payload)?, &decode_context)?;
        event.project = Project::from_directory(job.project.clone());

        let command = current_command.cloned().unwrap_or_else(|| job_context.to_command());
        write_job_description(store, job, &command, job_context.default_dir.as_deref());
        let template_context = TemplateContext {
            event: &event,
            environment: &JobTemplateEnvironment { store, environment, job_context: &job_context },
            rule_name: &job.origin.rule,
            rules_dir: paths::get_parent_directory(&job.rule_file),
            default_dir: job_context.default_dir.as_deref(),
            project_name: job_context.project_name.as_deref(),
            files: job_context.files.as_deref(),
            collected: &job.collected,
        };
        let spawner = CommandSpawner {
            command: &command,
            invocation: &template_context.build_invocation(&command)?,
            event: &event,
            transcript: &TranscriptFile::from_job(job, store),
            checkpoint: job.uses_checkpoint().then_some(RuleCheckpoint { rule: job.ids.rule, position: checkpoint }),
            environment,
            kind: CommandKind::Native,
            job_marker: &job.id.to_string(),
            timeout: command.timeout,
            grace_period: GRACE_PERIOD,
        };
        let mut spawned = spawner.spawn_command(store)?;
        // The watchdog needs no journal record: the worker finds the lock free, and records the job as interrupted.
        spawned.child.start_watchdog(store, Vec::new);
        Ok((spawned, command))
    }

    /// Waits for the command to exit, records the delivered transcript rows, and queues the job's result. Also returns
    /// the [`Child`], whose background processes may still be running.
    fn wait_for_command(
        &self,
        mut spawned: SpawnedCommand,
        command: &CommandSpec,
        output: &mut JobOutput,
    ) -> (Completion, Child) {
        let mut tail = TailBuffer::new(MAX_TAIL_BYTES);
        let is_stop_requested = || self.store.has_file(&JobFile::Stop.get_path(self.job.id));
        spawned.child.wait_for(WaitCondition::CommandExited, |child| {
            let bytes = child.take_stdout();
            output.push_bytes(&bytes);
            tail.push_bytes(&bytes);
            if is_stop_requested() {
                child.request_stop();
            }
        });
        let exit = spawned.child.get_exit();
        let output_text = anstream::adapter::strip_str(&tail.decode_text()).to_string();
        let iter_host_setups = || Host::ALL.iter().map(|&host| host::get_adapter(host).setup);
        // If the command runs a coding agent's CLI, search its output for an error that a retry cannot fix.
        let permanent_failure = command
            .find_agent()
            .and_then(|_| iter_host_setups().find_map(|host_setup| host_setup.detect_permanent_failure(&output_text)));
        // A denied write is not a permanent failure if the command has modified files nevertheless.
        let completion = match (
            exit,
            permanent_failure
                .filter(|&reason| reason != PermanentFailure::WriteDenied || !spawned.has_modified_files()),
        ) {
            (Err(error), _) => return (Completion::Failed(error.to_string()), spawned.child),
            (Ok(_), Some(reason)) => Completion::PermanentFailure(reason.to_string()),
            (Ok(Exit::Status(status)), None) if command.ok_exit.contains(&status) => Completion::Succeeded {
                checkpoint: spawned.delivery.end_checkpoint,
                has_remaining_rows: spawned.delivery.has_more_rows,
            },
            (Ok(Exit::Status(status)), None) => {
                let hint = iter_host_setups().find_map(|host_setup| host_setup.find_failure_hint(&output_text));
                Completion::Failed(format!(
                    "exit {status}{}",
                    hint.map(|hint| format!(" ({hint})")).unwrap_or_default()
                ))
            }
            (Ok(Exit::Signal(signal)), None) => Completion::Failed(format!("killed by {}", format_signal(signal))),
        };
        if is_stop_requested() {
            return (completion, spawned.child);
        }
        if matches!(completion, Completion::Succeeded { .. }) {
            spawned.delivery.record_rows(self.store);
        }
        let output_text = output_text.trim_end();
        let (completion, result) = self.job.build_result(
            completion,
            &output_text[output_text.ceil_char_boundary(output_text.len().saturating_sub(MAX_RESULT_BYTES))..],
        );
        if result.is_some() {
            self.queue_result(result);
        }
        (completion, spawned.child)
    }

    /// Queues `result` as a notice; `None` retracts the result of an earlier job. The supervisor queues the
    /// notice, and not the worker, because a supervisor runs exactly once per run.
    fn queue_result(&self, result: Option<JobResult>) {
        let Self { store, job, .. } = *self;
        let recipient = match &result {
            Some(JobResult { report: ReportMode::Warn, .. }) => Recipient::ANY_SESSION,
            _ => Recipient::from_model(&job.origin.session, ""),
        };
        if result.is_some() || notices::has_pending_notices(store, recipient) {
            let notice = Notice {
                record: job.build_record(clock::get_current_time(), Outcome::Context, ""),
                supersede_key: Some(job.get_result_supersede_key()),
                wakes: result.as_ref().is_some_and(|result| result.report == ReportMode::Wake),
                text: result.map(|result| result.text),
            };
            notices::queue_notices(store, recipient, [notice], Deadline::NONE).ok();
        }
    }
}

/// Submits `completion` to the worker. This starts a new worker if the previous one has died, so that a failure is
/// reported and the payload of a finished job is deleted.
fn submit_completion(store: &Store, job: &Job, completion: Completion) -> io::Result<()> {
    match client::submit_request(
        store,
        Request::Ended { id: job.id, run_number: job.run_count, completion },
        ResumeScope::Nothing,
    ) {
        Err(SubmitError::NotStored(error)) => Err(error),
        Ok(()) | Err(SubmitError::NoWorker(_)) => Ok(()),
    }
}

/// Stores the rule, directory and command of `job`. Placeholders are not expanded, because a value may be a secret.
fn write_job_description(store: &Store, job: &Job, command: &CommandSpec, default_dir: Option<&str>) {
    let argv: Vec<String> = command.argv.iter().map(ToString::to_string).collect();
    let command_line = shlex::try_join(argv.iter().map(String::as_str)).unwrap_or_default();
    let directory = command.dir.as_ref().map_or(default_dir.unwrap_or(&job.project).into(), ToString::to_string);
    let rule = format!("{} in {}", job.origin.format_qualified_name(), job.rule_file);
    output::write_description(
        store,
        job.id,
        &format!("Rule       {rule}\nDirectory  {directory}\nCommand    {command_line}"),
    );
}

struct JobTemplateEnvironment<'a> {
    store: &'a Store,
    environment: &'a Environment,
    job_context: &'a JobContext,
}

impl TemplateEnvironment for JobTemplateEnvironment<'_> {
    fn get_env_var(&self, name: &str) -> Option<String> {
        self.environment.get_variable(name)
    }

    fn get_local_date(&self) -> String {
        self.job_context.date.clone().unwrap_or_else(|| self.job_context.at.to_timestamp().strftime("%F").to_string())
    }

    fn get_login_file_path(&self) -> String {
        login::get_login_file_path(self.store)
    }
}
