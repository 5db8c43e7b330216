//! The `retry` and `cancel` commands, which send requests about jobs to the worker (the background job process).

use anyhow::{Result, anyhow, bail, ensure};

use crate::base::text::format_count;
use crate::cli::context::Context;
use crate::cli::render::Printer;
use crate::engine::ids::JobId;
use crate::scheduler::job::Job;
use crate::scheduler::request::{Request, Rerun};
use crate::scheduler::{MAX_WAITING_PER_RULE, Scheduler};
use crate::store::Store;
use crate::sys::clock;
use crate::sys::env::get_mount_namespace;
use crate::worker::client::{self, ResumeScope, SubmitError};
use crate::worker::snapshot;

#[derive(clap::Args)]
#[group(required = true, multiple = false)]
pub struct JobSelection {
    /// Job IDs from `hookrules status`, or unique prefixes of them
    #[arg(value_name = "ID")]
    ids: Vec<String>,
    /// Every job
    #[arg(long)]
    all: bool,
}

pub fn run_retry(selection: &JobSelection, bypasses_limits: bool, context: &Context, out: &mut Printer) -> Result<()> {
    let store = context.require_store()?;
    let scheduler = snapshot::load_scheduler(store, clock::get_current_time())?;
    let mut selected_jobs = selection.select_jobs(&scheduler)?;
    // An orphaned job, whose supervisor process no longer exists, is still in the running phase but can be retried.
    let is_executing = |job: &Job| job.is_running() && !snapshot::is_orphaned(job, store);
    if let Some(job) = selected_jobs.iter().find(|job| is_executing(job) && !selection.all) {
        bail!("job {} is still running", job.id);
    }
    if selected_jobs.is_empty() {
        return Ok(out.print_line("There is nothing to retry.")?);
    }
    selected_jobs.retain(|job| !is_executing(job));
    selected_jobs.sort_by_key(|job| job.at);
    // The request may include timers. A timer that has not expired keeps its deadline.
    let rerun = Rerun {
        ids: selected_jobs.iter().map(|job| job.id).collect(),
        bypasses_limits,
        namespace: get_mount_namespace(),
    };
    send_request(store, Request::Rerun(rerun), if selection.all { ResumeScope::All } else { ResumeScope::Nothing })?;
    out.print_line(format!(
        "Retrying {}. `hookrules log -f` shows the progress.",
        format_count(selected_jobs.len(), "job")
    ))?;
    if !bypasses_limits && selected_jobs.iter().any(|job| !job.throttles.limits.is_empty()) {
        out.print_line("Jobs wait until their rule's rate limit allows a start. --now bypasses the limit.")?;
    }
    if selected_jobs.len() > MAX_WAITING_PER_RULE {
        out.print_line(format!(
            "At most {MAX_WAITING_PER_RULE} jobs are queued for each rule; the others remain retryable."
        ))?;
    }
    Ok(())
}

pub fn run_cancel(selection: &JobSelection, context: &Context, out: &mut Printer) -> Result<()> {
    let store = context.require_store()?;
    let job_ids: Vec<JobId> = selection
        .select_jobs(&snapshot::load_scheduler(store, clock::get_current_time())?)?
        .iter()
        .map(|job| job.id)
        .collect();
    Ok(out.print_line(format!("Cancelled {}.", format_count(abort_jobs(store, job_ids)?, "job")))?)
}

/// Moves all armed, waiting and running jobs to the retryable state. `uninstall` calls this function after it has
/// removed the hook from the last host.
pub fn suspend_jobs(store: &Store, out: &mut Printer) -> Result<()> {
    let live_count =
        snapshot::load_scheduler(store, clock::get_current_time()).map_or(0, |scheduler| scheduler.jobs.count_live());
    if live_count > 0 {
        send_request(store, Request::Uninstalled, ResumeScope::Nothing)?;
        out.print_line(format!(
            "Suspended {}, which `hookrules retry --all` can still run.",
            format_count(live_count, "job")
        ))?;
    }
    Ok(())
}

/// Cancels the jobs in `ids`, and returns their count.
pub fn abort_jobs(store: &Store, ids: Vec<JobId>) -> Result<usize> {
    let job_count = ids.len();
    if job_count > 0 {
        send_request(store, Request::Abort(ids), ResumeScope::Nothing)?;
    }
    Ok(job_count)
}

/// Submits `request` to the worker. `resume_scope` selects the recovered jobs that receive the environment variables of
/// this process.
fn send_request(store: &Store, request: Request, resume_scope: ResumeScope) -> Result<()> {
    client::submit_request(store, request, resume_scope).map_err(|error| match error {
        SubmitError::NotStored(error) => anyhow!(store.describe_error(&error)),
        SubmitError::NoWorker(error) => anyhow!("the request is stored, but the worker did not respond: {error}"),
    })
}

impl JobSelection {
    fn select_jobs<'a>(&self, scheduler: &'a Scheduler) -> Result<Vec<&'a Job>> {
        if self.all {
            return Ok(scheduler.jobs.iter().collect());
        }
        let find_job = |prefix: &String| {
            let mut matches =
                scheduler.jobs.iter().filter(|job| job.id.to_string().starts_with(&prefix.to_lowercase()));
            let job =
                matches.next().ok_or_else(|| anyhow!("there is no job `{prefix}`: `hookrules status` lists them"))?;
            ensure!(matches.next().is_none(), "the ids of several jobs start with `{prefix}`");
            Ok(job)
        };
        self.ids.iter().map(find_job).collect()
    }
}
