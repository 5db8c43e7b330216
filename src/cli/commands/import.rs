//! The `import` command, which converts Claude Code's command hooks to rules and registers hookrules instead.

use anyhow::{Result, ensure};

use super::init::choose_destination;
use crate::cli::context::Context;
use crate::cli::install_frontend::create_installer;
use crate::cli::render::Printer;
use crate::host::layout::InstallScope;

#[derive(clap::Args)]
pub struct ImportArgs {
    /// Import from this project's local settings instead of the user settings
    #[arg(long)]
    project: bool,
    /// Show the change, and write nothing
    #[arg(long)]
    dry_run: bool,
}

pub fn run_import(args: &ImportArgs, context: &Context, out: &mut Printer) -> Result<()> {
    ensure!(
        context.uses_default_rules(),
        "`import` writes where hooks find their rules, so it does not accept --rules"
    );
    // Check the state directory first, so that its error is reported instead of an error from `choose_destination`.
    context.require_store()?;
    let scope = if args.project { InstallScope::Project } else { InstallScope::User };
    create_installer(context, out, args.dry_run).import_hooks(scope, &choose_destination(!args.project, context)?)
}
