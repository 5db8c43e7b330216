//! The `pause` and `resume` commands.
//!
//! During a pause, no rule starts a command or a job, except a guard (a rule that can deny an action or ask the user),
//! and `allow` rules are disabled. With `--rule`, `pause` instead disables the named rule sets or rules, including
//! guards.

use anyhow::{Result, bail};

use crate::base::text::find_closest_name;
use crate::base::time::Duration;
use crate::cli::context::Context;
use crate::cli::render::Printer;
use crate::rules::set::get_set_name;
use crate::store::disabled_rules::{DisabledRule, DisabledRules};
use crate::store::pause::{self, Pause};
use crate::sys::clock;
use crate::sys::env::get_current_directory;

pub fn run_pause(
    duration: Option<Duration>,
    set_or_rule_names: &[String],
    context: &Context,
    out: &mut Printer,
) -> Result<()> {
    let (store, now) = (context.require_store()?, clock::get_current_time());
    let pause = Pause { since: now, until: duration.map(|duration| now + duration) };
    let format_period = |resume_command: &str| {
        duration.map_or(format!("until `hookrules {resume_command}`"), |duration| format!("for {duration}"))
    };
    if set_or_rule_names.is_empty() {
        pause::set_pause(store, Some(pause))?;
        let period = format_period("resume");
        context.record_change(&format!("commands were paused {period}"));
        return Ok(out.print_line(format!(
            "Paused {period}. New events start nothing, waiting jobs wait, and guards still apply."
        ))?);
    }
    let mut disabled_rules = DisabledRules::load_active(store, now);
    for name in set_or_rule_names {
        let matches = find_rules(name, context)?;
        if matches.len() > 1 {
            let display_paths: Vec<String> =
                matches.iter().map(|(file_identity, _)| context.format_display_path(file_identity)).collect();
            out.print_notes([format!(
                "{name} is in {}, and is disabled wherever they apply",
                display_paths.join(" and ")
            )])?;
        }
        for (file_identity, rule) in matches {
            disabled_rules.0.retain(|existing| (&existing.file, &existing.rule) != (&file_identity, &rule));
            disabled_rules.0.push(DisabledRule { file: file_identity, rule, pause });
        }
    }
    disabled_rules.save_records(store)?;
    for name in set_or_rule_names {
        let period = format_period(&format!("resume --rule {name}"));
        context.record_change(&format!("{name} was disabled {period}"));
        out.print_line(format!("{name} is disabled {period}."))?;
    }
    Ok(())
}

pub fn run_resume(set_or_rule_names: &[String], context: &Context, out: &mut Printer) -> Result<()> {
    let (store, now) = (context.require_store()?, clock::get_current_time());
    let mut disabled_rules = DisabledRules::load_active(store, now);
    if set_or_rule_names.is_empty() {
        let was_paused = pause::get_active_pause(store, now).is_some();
        pause::set_pause(store, None)?;
        if was_paused {
            context.record_change("the pause was ended");
        }
        out.print_line(if was_paused { "Resumed." } else { "Commands were not paused." })?;
    }
    for name in set_or_rule_names {
        // A rule whose file has been deleted can still be enabled by name.
        let matches = find_rules(name, context).unwrap_or_default();
        let matches_name = |disabled_rule: &mut DisabledRule| {
            let matches_file = matches.is_empty() || matches.iter().any(|(file, _)| *file == disabled_rule.file);
            matches_file && (format_qualified_name(disabled_rule) == *name || get_set_name(&disabled_rule.file) == name)
        };
        if disabled_rules.0.extract_if(.., matches_name).count() == 0 {
            out.print_line(format!("{name} was not disabled by that name."))?;
            continue;
        }
        disabled_rules.save_records(store)?;
        context.record_change(&format!("{name} was enabled"));
        out.print_line(format!("{name} is enabled."))?;
    }
    Ok(out.print_notes(disabled_rules.0.iter().map(format_reminder))?)
}

/// Returns `set/rule`, or only `set` if the whole set is disabled.
pub fn format_qualified_name(disabled_rule: &DisabledRule) -> String {
    let set = get_set_name(&disabled_rule.file);
    disabled_rule.rule.as_ref().map_or(set.into(), |rule| format!("{set}/{rule}"))
}

pub fn format_reminder(disabled_rule: &DisabledRule) -> String {
    format!("{0} is disabled. Run `hookrules resume --rule {0}`", format_qualified_name(disabled_rule))
}

/// Returns the file identity and the rule name of each match for `name` in the current project. The rule name is `None`
/// if `name` is a set. A file identity is the identifier of a rule file that is the same in every git worktree.
fn find_rules(name: &str, context: &Context) -> Result<Vec<(String, Option<String>)>> {
    // Each candidate has a name (`set` or `set/rule`), a file identity and a rule name.
    let mut candidates = Vec::new();
    for file in context.load_rule_files(&get_current_directory())?.iter().filter(|file| !file.is_non_rule_file()) {
        candidates.push((file.get_set_name().to_owned(), file.identity.clone(), None));
        for rule in file.build_active_set().or_else(|| file.build_on_disk_set()).iter().flat_map(|set| set.iter_rules())
        {
            candidates.push((
                format!("{}/{}", file.get_set_name(), rule.name),
                file.identity.clone(),
                Some(rule.name.clone()),
            ));
        }
    }
    let matches: Vec<_> = candidates
        .iter()
        .filter(|(candidate_name, ..)| candidate_name == name)
        .map(|(_, file, rule)| (file.clone(), rule.clone()))
        .collect();
    if matches.is_empty() {
        let mut qualified_names = candidates.iter().map(|(qualified_name, ..)| qualified_name.as_str());
        match qualified_names
            .clone()
            .find(|qualified_name| qualified_name.ends_with(&format!("/{name}")))
            .or_else(|| find_closest_name(name, &mut qualified_names))
        {
            Some(suggestion) => bail!("there is no set or rule `{name}` here: did you mean `{suggestion}`?"),
            None => bail!("there is no set or rule `{name}` here: `hookrules status` lists the sets"),
        }
    }
    Ok(matches)
}
