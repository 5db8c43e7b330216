//! The `install` command, which registers the hook in a host's settings. `uninstall` has the same arguments.

use anyhow::{Result, bail, ensure};

use crate::cli::context::Context;
use crate::cli::install_frontend::create_installer;
use crate::cli::render::Printer;
use crate::cli::values::{HostSelection, build_host_selection_parser};
use crate::host::layout::InstallScope;
use crate::install::{is_host_present, registration};
use crate::rules::host::Host;

#[derive(clap::Args)]
pub struct InstallArgs {
    /// The host, or all hosts on this machine [default: claude]
    #[arg(long, value_parser = build_host_selection_parser(), ignore_case = true)]
    pub host: Option<HostSelection>,
    /// Apply to this project only, instead of all projects
    #[arg(long)]
    project: bool,
    /// Use the project's shared settings, which are committed for all contributors
    #[arg(long, conflicts_with = "project")]
    shared: bool,
    /// Show the change, and write nothing
    #[arg(long)]
    pub dry_run: bool,
}

impl InstallArgs {
    pub fn get_scope(&self) -> InstallScope {
        match (self.shared, self.project) {
            (true, _) => InstallScope::Team,
            (false, true) => InstallScope::Project,
            (false, false) => InstallScope::User,
        }
    }
}

pub fn run_install(args: &InstallArgs, context: &Context, out: &mut Printer) -> Result<()> {
    let find_present_hosts = || Host::ALL.iter().copied().filter(|&host| is_host_present(host, &context.catalog));
    let hosts: Vec<Host> = match args.host {
        Some(HostSelection::All) => find_present_hosts().collect(),
        Some(HostSelection::One(host)) => vec![host],
        None => vec![Host::Claude],
    };
    ensure!(!hosts.is_empty(), "no host was found on PATH or in the home directory: name one with --host");
    let mut installer = create_installer(context, out, args.dry_run);
    run_for_each_host(&hosts, |host| installer.install_hook(host, args.get_scope(), &[]))?;
    let is_unregistered_other_host = |&host: &Host| {
        host != Host::Claude
            && registration::find_host_registration(host, &installer.project, &context.catalog).is_none()
    };
    let unregistered_host_names: Vec<&str> =
        find_present_hosts().filter(is_unregistered_other_host).map(Host::get_display_name).collect();
    if args.host.is_none() && !unregistered_host_names.is_empty() {
        out.print_notes([format!(
            "also on this machine: {}. `hookrules install --host all` registers with each",
            unregistered_host_names.join(", ")
        )])?;
    }
    Ok(())
}

/// Runs `operation` for each of `hosts` even if it fails for some, and returns the combined errors.
pub fn run_for_each_host(hosts: &[Host], operation: impl FnMut(Host) -> Result<()>) -> Result<()> {
    let errors: Vec<_> = hosts.iter().copied().map(operation).filter_map(Result::err).collect();
    match <[_; 1]>::try_from(errors) {
        Ok([error]) => Err(error),
        Err(errors) if errors.is_empty() => Ok(()),
        Err(errors) => bail!("{}", errors.iter().map(|error| format!("{error:#}")).collect::<Vec<_>>().join("\n")),
    }
}
