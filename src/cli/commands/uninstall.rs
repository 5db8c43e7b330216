//! The `uninstall` command, which removes the hook from a host's settings and restores the hooks that `import`
//! converted.

use anyhow::Result;

use super::control;
use super::init::choose_destination;
use super::install::{InstallArgs, run_for_each_host};
use crate::cli::context::Context;
use crate::cli::install_frontend::create_installer;
use crate::cli::render::Printer;
use crate::cli::values::HostSelection;
use crate::host::layout::InstallScope;
use crate::install::registration::{self, HostRegistration};
use crate::rules::host::Host;

pub fn run_uninstall(args: &InstallArgs, context: &Context, out: &mut Printer) -> Result<()> {
    let hosts = match args.host {
        Some(HostSelection::All) => Host::ALL.to_vec(),
        Some(HostSelection::One(host)) => vec![host],
        None => vec![Host::Claude],
    };
    let scope = args.get_scope();
    let import_destination = choose_destination(scope == InstallScope::User, context).ok();
    let mut installer = create_installer(context, out, args.dry_run);
    let mut was_registered = false;
    run_for_each_host(&hosts, |host| {
        was_registered |= installer.uninstall_hook(host, scope, import_destination.as_ref())?;
        Ok(())
    })?;
    let remaining_registrations = registration::find_registrations(&installer.project, &context.catalog);
    if !was_registered {
        let host_name = if let [host] = hosts[..] { host.get_display_name() } else { "any host" };
        out.print_line(format!("The hook is not registered with {host_name} there."))?;
    } else if !installer.has_install_records() && remaining_registrations.is_empty() {
        control::suspend_jobs(&context.catalog.store, out)?;
    }
    let other_registrations =
        remaining_registrations.iter().filter(|host_registration| !hosts.contains(&host_registration.host));
    Ok(out.print_notes(other_registrations.map(HostRegistration::format_removal_hint))?)
}
