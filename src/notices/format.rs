//! Formats notices as lines for the user.

use crate::base::json::Json;
use crate::base::paths::get_file_name;
use crate::base::text::{format_count, truncate_text};
use crate::engine::journal_record::{JournalRecord, Outcome};
use crate::store::layout::JobFile;
use crate::store::notices::Notice;
use crate::store::{Store, output};

/// The maximum number of lines for journal records. Three times as many messages of rules are shown, so at most four
/// times as many groups are shown in total.
const MAX_LINE_COUNT: usize = 8;

/// Returns each distinct message of a rule, and one line for each group of journal records with the same rule and
/// outcome.
pub fn format_notices(notices: &[Notice], store: &Store) -> Vec<String> {
    // The latest notice of each group, and the number of notices in the group.
    let mut groups: Vec<(&Notice, usize)> = Vec::new();
    for notice in notices {
        match groups.iter_mut().take(4 * MAX_LINE_COUNT).find(|(latest, _)| is_same_group(latest, notice)) {
            Some(group) => *group = (notice, group.1 + 1),
            None => groups.push((notice, 1)),
        }
    }
    // The messages of rules are not in the journal, so their limit is higher.
    let (message_groups, record_groups): (Vec<_>, Vec<_>) =
        groups.into_iter().partition(|(notice, _)| notice.text.is_some());
    let mut lines: Vec<String> =
        message_groups.iter().take(3 * MAX_LINE_COUNT).filter_map(|(notice, _)| notice.text.clone()).collect();
    lines.extend(
        record_groups
            .iter()
            .take(MAX_LINE_COUNT)
            .map(|(notice, occurrence_count)| format_record(&notice.record, *occurrence_count, store)),
    );
    if record_groups.len() > MAX_LINE_COUNT || message_groups.len() > 3 * MAX_LINE_COUNT {
        lines.push("hookrules: more notices are in `hookrules log`".into());
    }
    lines
}

fn is_same_group(first: &Notice, other: &Notice) -> bool {
    if first.text.is_some() || other.text.is_some() {
        return first.text == other.text;
    }
    let (first, other) = (&first.record, &other.record);
    (&first.set, &first.rule, first.outcome) == (&other.set, &other.rule, other.outcome)
        && (!matches!(first.outcome, Outcome::Error | Outcome::Changed) || first.reason == other.reason)
}

/// Returns one line that lists the untrusted rule files in `paths`.
pub fn format_untrusted_files<'a>(paths: impl ExactSizeIterator<Item = &'a String>) -> String {
    let verb = if paths.len() == 1 { "is" } else { "are" };
    let names = truncate_text(&paths.map(|path| get_file_name(path)).collect::<Vec<_>>().join(", "), 300);
    format!(
        "hookrules: in this project's rules, {names} {verb} not trusted as written. Read it, then run `hookrules trust`"
    )
}

fn format_record(record: &JournalRecord, occurrence_count: usize, store: &Store) -> String {
    let prefix = match record.outcome {
        _ if record.rule.is_empty() => String::new(),
        Outcome::Retrying => format!("{} failed: ", record.format_qualified_name()),
        outcome => format!("{} {outcome}: ", record.format_qualified_name()),
    };
    let repetition_suffix =
        if occurrence_count > 1 { format!(" ({})", format_count(occurrence_count, "time")) } else { String::new() };
    let is_retryable = record
        .job
        .is_some_and(|id| record.outcome != Outcome::Dropped || store.has_file(&JobFile::Record.get_path(id)));
    let hint = match (record.job, record.outcome) {
        (Some(id), Outcome::Failed | Outcome::Retrying) => {
            // Read the output from its own file. It may quote a prompt, so the journal must not contain it.
            let job_output = anstream::adapter::strip_str(&output::read_output(store, id)).to_string();
            let last_line = job_output.lines().map(str::trim).rfind(|line| !line.is_empty());
            // If the job ran an agent with JSON output, the final message is in the `result` member.
            let message = last_line
                .map(|line| Json::new(line.as_bytes()).get_member("result").decode_string().unwrap_or(line.into()));
            let output_suffix =
                message.map(|message| format!(": {}", truncate_text(&message, 300))).unwrap_or_default();
            format!("{output_suffix}. See `hookrules log --job {id}`")
        }
        (Some(id), Outcome::Limited | Outcome::Expired | Outcome::Interrupted | Outcome::Dropped) if is_retryable => {
            let bypass_flag = if record.outcome == Outcome::Limited { " --now" } else { "" };
            let arguments = if repetition_suffix.is_empty() { id.to_string() + bypass_flag } else { "--all".into() };
            format!(". To run it: `hookrules retry {arguments}`")
        }
        _ => String::new(),
    };
    format!("hookrules: {prefix}{}{repetition_suffix}{hint}", record.reason)
}
