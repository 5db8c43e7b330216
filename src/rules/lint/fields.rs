//! Checks for conditions and placeholders that use a field which the payloads of the rule's events do not have.

use crate::base::text::find_closest_name;
use crate::rules::condition::Condition;
use crate::rules::diagnostic::{Diagnostics, Span};
use crate::rules::events::{self, EventName};
use crate::rules::parsed::{ParsedRule, TemplateKey};
use crate::rules::template::{BUILT_IN_VARIABLES, Variable};

/// Returns the top-level fields that an event has on any host, or `None` if the fields are unknown.
pub type EventFieldLookup = fn(&EventName) -> Option<Box<dyn Iterator<Item = &'static str>>>;

const BUILT_IN_TOOL_NAMES: &[&str] = &[
    "Bash",
    "Read",
    "Edit",
    "Write",
    "NotebookEdit",
    "Glob",
    "Grep",
    "Agent",
    "Task",
    "Skill",
    "WebFetch",
    "WebSearch",
];
const TOOL_INPUT_FIELDS: [&str; 6] = ["command", "file_path", "content", "old_string", "new_string", "description"];

/// Adds a warning for each unavailable payload field, and for each probable misspelling of a tool name or of a field of
/// `tool_input`.
pub fn report_warnings(parsed: &ParsedRule, get_event_fields: EventFieldLookup, diagnostics: &mut Diagnostics) {
    let on_events: Vec<&EventName> = parsed.rule.on.iter().collect();
    for (check, span) in parsed.iter_checks() {
        // Only an event with a tool call has `tool_name`, so that field is used to test for a tool call.
        let variable = match &check.condition {
            Condition::Field(path, _) | Condition::Regex(path, _) => Variable::Payload(path),
            Condition::File(_) => Variable::File,
            Condition::Shell(_) | Condition::Tool(_) | Condition::Accesses(..) => Variable::Payload("tool_name"),
            _ => continue,
        };
        FieldReference { variable, events: &on_events, is_required: false, span }
            .check_availability(get_event_fields, diagnostics);
        if let Condition::Tool(globs) = &check.condition {
            for tool in globs.iter().filter_map(|glob| glob.as_literal()) {
                check_tool_name_typo(tool, span, diagnostics);
            }
        }
    }
    // A timer's `key` is also rendered for the events in `cancel_on` and `flush_on`.
    let all_events: Vec<&EventName> = parsed.rule.iter_events().collect();
    for (key, template, span) in parsed.list_templates() {
        let events = if key == TemplateKey::Key { &all_events } else { &on_events };
        for placeholder in template.iter_placeholders() {
            FieldReference {
                variable: placeholder.get_variable(),
                events,
                is_required: !placeholder.is_optional,
                span,
            }
            .check_availability(get_event_fields, diagnostics);
        }
    }
}

/// A reference to a payload field from a condition or a placeholder.
struct FieldReference<'a> {
    variable: Variable<'a>,
    events: &'a [&'a EventName],
    /// True if each of `events` must have the field. Otherwise one event is sufficient.
    is_required: bool,
    span: &'a Span,
}

impl FieldReference<'_> {
    fn check_availability(&self, get_event_fields: EventFieldLookup, diagnostics: &mut Diagnostics) {
        let (field, nested_path) = match self.variable {
            Variable::Payload(path) => path.split_once('.').unwrap_or((path, "")),
            Variable::File => ("tool_name", ""),
            _ => return,
        };
        let has_file_path_field = |event: &EventName| self.variable == Variable::File && event.is_file_event();
        let is_field_missing = |event: &&EventName| {
            !has_file_path_field(event)
                && get_event_fields(event).is_some_and(|mut fields| fields.all(|name| name != field))
        };
        let events_without_field: Vec<&EventName> = self.events.iter().copied().filter(is_field_missing).collect();
        let is_missing_in_all = events_without_field.len() == self.events.len();
        if events_without_field.is_empty() || !(self.is_required || is_missing_in_all) {
            if field == "tool_input" {
                check_tool_input_typo(nested_path, self.span, diagnostics);
            }
            return;
        }
        let event_names = events::join_event_names(events_without_field.iter().copied(), " and ");
        if field == "tool_name" {
            diagnostics
                .add_warning(self.span, format!("there is no tool call in {event_names}"))
                .set_help("use PreToolUse or PostToolUse");
            return;
        }
        let known_names = get_event_fields(events_without_field[0])
            .into_iter()
            .flatten()
            .chain(BUILT_IN_VARIABLES.map(|(name, _)| name));
        diagnostics.add_warning(self.span, format!("there is no field `{field}` in {event_names}")).set_help(
            match find_closest_name(field, known_names) {
                _ if TOOL_INPUT_FIELDS.contains(&field) => format!("did you mean `tool_input.{field}`?"),
                Some(name) => format!("did you mean `{name}`?"),
                None if is_missing_in_all => "`hookrules record` saves real payloads for inspection".into(),
                None => format!("write {{{{{field}?}}}} if the field may be missing"),
            },
        );
    }
}

/// Adds a warning if `field_name` is one edit away from a name in `TOOL_INPUT_FIELDS`.
fn check_tool_input_typo(field_name: &str, span: &Span, diagnostics: &mut Diagnostics) {
    if let Some(name) =
        find_closest_name(field_name, TOOL_INPUT_FIELDS).filter(|name| strsim::osa_distance(name, field_name) == 1)
    {
        diagnostics
            .add_warning(span, format!("no built-in tool has an input `{field_name}`"))
            .set_help(format!("did you mean `{name}`?"));
    }
}

/// Adds a warning if `tool`, a lower-case name, is one edit away from a name in `BUILT_IN_TOOL_NAMES`.
fn check_tool_name_typo(tool: &str, span: &Span, diagnostics: &mut Diagnostics) {
    let closest_name = find_closest_name(tool, BUILT_IN_TOOL_NAMES.iter().copied());
    if let Some(name) = closest_name.filter(|name| strsim::osa_distance(&name.to_lowercase(), tool) == 1) {
        diagnostics
            .add_warning(span, format!("no built-in tool is named `{tool}`"))
            .set_help(format!("did you mean `{name}`?"));
    }
}
