//! The `init` command, which writes built-in rule sets and trusts the written files.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::path::Path;

use anyhow::{Context as _, Result, anyhow, ensure};

use crate::base::paths::get_file_name;
use crate::base::text::find_closest_name;
use crate::catalog::discover::{PROJECT_RULES_DIRECTORIES, RuleSource};
use crate::catalog::rule_file::TrustState;
use crate::catalog::scan::scan_rule_files;
use crate::catalog::trust_store;
use crate::cli::builtin_rules::{self, BUILTIN_RULE_SETS, VersionStatus};
use crate::cli::context::Context;
use crate::cli::render::{BOLD, Printer, SUCCESS_STYLE, UNSTYLED, WARNING_STYLE};
use crate::install::registration;
use crate::install::user_file::UserFile;
use crate::rules::parse::parse_rule_file;
use crate::rules::parsed::RuleScope;
use crate::rules::schema;
use crate::sys::env::get_current_directory;
use crate::sys::text_file::read_text;

#[derive(clap::Args)]
pub struct InitArgs {
    /// The rule sets to write; if omitted, list the built-in sets
    #[arg(value_name = "SET")]
    sets: Vec<String>,
    /// Write to the user's rule directory, which applies to every project
    #[arg(long)]
    user: bool,
    /// Update unedited copies of built-in rule sets
    #[arg(long)]
    update: bool,
}

/// Returns false if a set was skipped because its file already exists with different content.
pub fn run_init(args: &InitArgs, context: &Context, out: &mut Printer) -> Result<bool> {
    if args.update {
        return update_rule_sets(args, context, out).map(|()| true);
    }
    if args.sets.is_empty() {
        for (name, text) in BUILTIN_RULE_SETS {
            out.print_styled(&[
                (BOLD, &format!("{name:<13}")),
                // The second line of a built-in set is a comment that describes the set.
                (UNSTYLED, text.lines().nth(1).unwrap_or("").trim_start_matches("# ")),
            ])?;
        }
        out.print_line("")?;
        out.print_line("`hookrules init NAME` writes one into this project, and with --user for every project.")?;
        return Ok(true);
    }
    let names = args.sets.iter().map(|name| resolve_builtin_name(name)).collect::<Result<Vec<_>>>()?;
    let store = context.require_store()?;
    let destination = choose_destination(args.user, context)?;
    fs::create_dir_all(&destination.path).with_context(|| format!("cannot create {}", destination.path))?;
    create_file_if_missing(&format!("{}/{}", destination.path, schema::FILE_NAME), &schema::generate_schema_text())?;

    let mut events = Vec::new();
    let mut all_succeeded = true;
    for name in names {
        let text = builtin_rules::get_builtin_text(name).unwrap_or_default();
        let path = format!("{}/{name}.toml", destination.path);
        let display_path = context.format_display_path(&path);
        if create_file_if_missing(&path, &text)? {
            context.record_change(&format!("{path} was written and trusted"));
            out.print_styled(&[(SUCCESS_STYLE, "Wrote "), (UNSTYLED, &display_path)])?;
        } else if read_text(&path).is_ok_and(|existing_text| existing_text == text) {
            out.print_line(format!("{display_path} already exists."))?;
        } else {
            all_succeeded = false;
            out.print_styled(&[
                (WARNING_STYLE, "Skipped: "),
                (
                    UNSTYLED,
                    &format!("{display_path} already exists, and differs from the built-in set: see `hookrules init --update`"),
                ),
            ])?;
            continue;
        }
        events.extend(
            parse_rule_file(&text, destination.scope).iter_rules().flat_map(|rule| rule.iter_events()).cloned(),
        );
        trust_store::trust_file(store, &destination, &format!("{name}.toml"), &text)
            .context("cannot update the trust store")?;
    }
    out.print_notes(registration::check_event_registrations(
        &registration::find_registrations(&get_current_directory(), &context.catalog),
        &events,
    ))?;
    Ok(all_succeeded)
}

/// Overwrites each unedited copy of an older built-in set with the current version, and trusts the new text if the old
/// text was trusted. Prints a diff for an edited copy, and does not change that copy.
fn update_rule_sets(args: &InitArgs, context: &Context, out: &mut Printer) -> Result<()> {
    let store = context.require_store()?;
    let names = args.sets.iter().map(|name| resolve_builtin_name(name)).collect::<Result<Vec<_>>>()?;
    let mut files = context.scan_current_project()?.files;
    files.retain(|file| !file.is_non_rule_file() && (!args.user || file.source.scope == RuleScope::User));
    files.retain(|file| {
        builtin_rules::get_builtin_text(file.get_set_name()).is_some()
            && (names.is_empty() || names.contains(&file.get_set_name()))
    });
    if files.is_empty() {
        out.print_line("There is no copy of a built-in set here.")?;
    }
    let mut events = Vec::new();
    for file in files {
        let (builtin_text, display_path) = (
            builtin_rules::get_builtin_text(file.get_set_name()).unwrap_or_default(),
            context.format_display_path(&file.path),
        );
        match builtin_rules::get_version_status(file.get_set_name(), &file.text) {
            VersionStatus::Current | VersionStatus::NotBuiltin => {
                out.print_line(format!("{display_path} is up to date."))?
            }
            VersionStatus::Edited => {
                out.print_styled(&[
                    (WARNING_STYLE, "Skipped: "),
                    (UNSTYLED, &format!("{display_path} has been edited. The built-in set differs like this:")),
                ])?;
                out.print_diff(&file.text, &builtin_text, 2, "  ")?;
            }
            VersionStatus::Outdated => {
                let was_trusted = file.get_trust_state() == TrustState::Active;
                UserFile::read(&file.path, &context.catalog)?.write(Some(&builtin_text))?;
                UserFile::read(&format!("{}/{}", file.source.path, schema::FILE_NAME), &context.catalog)?
                    .write(Some(&schema::generate_schema_text()))?;
                if was_trusted {
                    trust_store::trust_file(store, &file.source, get_file_name(&file.path), &builtin_text)
                        .context("cannot update the trust store")?;
                }
                events.extend(
                    parse_rule_file(&builtin_text, file.source.scope)
                        .iter_rules()
                        .flat_map(|rule| rule.iter_events())
                        .cloned(),
                );
                context.record_change(&format!("{} was updated", file.path));
                out.print_styled(&[(SUCCESS_STYLE, "Updated "), (UNSTYLED, &display_path)])?;
            }
        }
    }
    Ok(out.print_notes(registration::check_event_registrations(
        &registration::find_registrations(&get_current_directory(), &context.catalog),
        &events,
    ))?)
}

/// Returns the built-in set name that equals `name`, ignoring case and a `.toml` suffix.
fn resolve_builtin_name(name: &str) -> Result<&'static str> {
    let builtin_name = BUILTIN_RULE_SETS
        .into_iter()
        .map(|(name, _)| name)
        .find(|candidate| candidate.eq_ignore_ascii_case(name.trim_end_matches(".toml")));
    builtin_name.ok_or_else(|| match find_closest_name(name, BUILTIN_RULE_SETS.map(|(name, _)| name)) {
        Some(suggestion) => anyhow!("there is no built-in set `{name}`: did you mean `{suggestion}`?"),
        None => anyhow!("there is no built-in set `{name}`: `hookrules init` lists them"),
    })
}

/// Returns the directory for new rule files: the `--rules` path if there is exactly one, else the user's rule directory
/// if `is_user_scope` is true, else the project's `rules/`. The project's `.hookrules/` replaces `rules/` if
/// `.hookrules/` exists, or if `rules/` has content but neither a rule file nor the schema file.
pub fn choose_destination(is_user_scope: bool, context: &Context) -> Result<RuleSource> {
    if let [path] = &context.catalog.explicit_rule_paths[..] {
        return Ok(RuleSource::new(path.clone(), RuleScope::Named));
    }
    if is_user_scope {
        ensure!(!context.catalog.user_rules.is_empty(), "HOME is not set");
        return Ok(RuleSource::new(context.catalog.user_rules.clone(), RuleScope::User));
    }
    let [hidden_source, visible_source] = PROJECT_RULES_DIRECTORIES
        .map(|name| RuleSource::new(format!("{}/{name}", get_current_directory()), RuleScope::Project));
    let has_content = fs::read_dir(&visible_source.path)
        .map_or(Path::new(&visible_source.path).exists(), |mut entries| entries.next().is_some());
    let has_rule_files = scan_rule_files(&context.catalog.store, &visible_source).is_ok_and(|files| {
        files.iter().any(|file| !file.is_non_rule_file() && file.get_trust_state() != TrustState::Missing)
    }) || Path::new(&visible_source.path).join(schema::FILE_NAME).exists();
    Ok(if Path::new(&hidden_source.path).is_dir() || (has_content && !has_rule_files) {
        hidden_source
    } else {
        visible_source
    })
}

/// Writes `text` to a new file at `path`. Returns false if the file already exists.
fn create_file_if_missing(path: &str, text: &str) -> Result<bool> {
    let result: io::Result<()> = File::create_new(path).and_then(|mut file| file.write_all(text.as_bytes()));
    match result {
        Err(error) if error.kind() == ErrorKind::AlreadyExists => Ok(false),
        result => result.map(|()| true).with_context(|| format!("cannot write {path}")),
    }
}
