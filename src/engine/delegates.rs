//! Runs the delegates of an event concurrently, and merges their outputs. A delegate is a rule with the `delegate`
//! action, which passes the event to a hook script that was written for Claude Code. A host is native if it uses the
//! payload and reply format of Claude Code. A guard is a rule that can deny the event or ask the user.

use std::collections::BTreeSet;
use std::mem::discriminant;

use serde_json::Value;

use super::effects::{CommandExit, CommandResult, Effects};
use super::environment::RuleEnvironment;
use super::event::Event;
use super::hook_output::HookOutput;
use super::journal_record::{JournalRecord, Outcome};
use super::plan::{ForegroundCommand, Planned};
use super::response::{PartialResponse, PassthroughField, RuleMessage};
use super::rule_state::RuleStateStore;
use super::run_action::{self, NotStarted};
use crate::base::text::truncate_text;
use crate::base::time::Duration;
use crate::base::{json, paths};
use crate::rules::events::{EventName, ReplyKind};
use crate::rules::set::RuleSet;
use crate::shell::{Argument, CommandOrigin};

/// The maximum number of invalid fields that are journalled for one run of a delegate.
const MAX_JOURNALLED_FIELD_COUNT: usize = 20;
const MAX_FIELD_NAME_BYTES: usize = 100;

pub struct DelegateRunner<'a> {
    pub event: &'a Event,
    pub environment: &'a dyn RuleEnvironment,
    pub state_store: &'a mut dyn RuleStateStore,
    pub response: &'a mut PartialResponse,
}

impl DelegateRunner<'_> {
    /// Runs `delegates`, and reserves enough of the host's timeout for the `run` rules of `sets`.
    pub fn run_commands(
        mut self,
        delegates: Vec<Planned<ForegroundCommand>>,
        sets: &[RuleSet],
        effects: &mut dyn Effects,
    ) {
        let event = self.event;
        let admitted_commands = self.admit_commands(delegates);
        if admitted_commands.is_empty() {
            return;
        }
        self.state_store.release_lock();
        let file_events = split_event_by_file(event);
        let input_events: Vec<&Event> = if file_events.is_empty() { vec![event] } else { file_events.iter().collect() };
        let calls: Vec<_> = admitted_commands
            .iter()
            .flat_map(|foreground| input_events.iter().map(|input_event| foreground.build_call(input_event)))
            .collect();
        let remaining_timeouts: Vec<Duration> =
            sets.iter().map(|set| set.total_run_timeout).filter(|&timeout| timeout > Duration::ZERO).collect();
        for (index, CommandResult { duration, result }) in
            effects.run_delegates(&calls, &remaining_timeouts, self.response).into_iter().enumerate()
        {
            let foreground = &admitted_commands[index / input_events.len()];
            let record =
                foreground.origin.build_record(effects.get_current_time(), Outcome::Ran, "").with_duration(duration);
            match result {
                Ok(exit) => self.apply_hook_output(foreground, input_events[index % input_events.len()], &exit, record),
                Err(error) => {
                    self.response.messages.push(run_action::build_error_message(foreground, event, record, &error))
                }
            }
        }
    }

    /// Completes the rule result of each delegate, and returns the commands that may start.
    fn admit_commands(&mut self, delegates: Vec<Planned<ForegroundCommand>>) -> Vec<ForegroundCommand> {
        let mut admitted_commands: Vec<ForegroundCommand> = Vec::new();
        for Planned { action: command, rule_result } in delegates {
            // Drop a duplicate command. Claude Code also runs a hook command only once, even if several of its
            // registrations match the event.
            let admission = match admitted_commands.iter().find(|earlier| earlier.invocation == command.invocation) {
                Some(earlier) => {
                    let reason = format!("{} runs the same command", earlier.origin.format_qualified_name());
                    Err(NotStarted { outcome: Outcome::Dropped, reason })
                }
                None => {
                    run_action::check_throttles(&command, self.event, self.environment, self.state_store, self.response)
                }
            };
            match admission {
                Ok(()) => {
                    self.response.rule_results.push(rule_result);
                    admitted_commands.push(command);
                }
                Err(not_started) => {
                    run_action::record_not_started(&command, rule_result, not_started, self.event, self.response)
                }
            }
        }
        admitted_commands
    }

    /// Merges the output of one delegate into the response. `input_event` is the event that the delegate received on
    /// stdin.
    fn apply_hook_output(
        &mut self,
        foreground: &ForegroundCommand,
        input_event: &Event,
        exit: &CommandExit,
        record: JournalRecord,
    ) {
        let event = self.event;
        let is_ok_exit = foreground.command.ok_exit.contains(&exit.status);
        if is_ok_exit {
            run_action::advance_checkpoint(foreground, exit, event, self.state_store);
        }
        let is_mcp_tool = event.payload.get_string("tool_name").is_some_and(|name| name.starts_with("mcp__"));
        let mut hook_output = HookOutput::from_exit(exit, is_ok_exit, &event.name, is_mcp_tool);
        if self.environment.is_inside_job() {
            hook_output.retain_blocking_decisions();
        } else if self.environment.is_duplicate_delivery() {
            // Retain only the denials and asks, because the first delivery of the event has already sent the other
            // messages.
            hook_output.messages.retain(|(kind, _)| matches!(kind, ReplyKind::Deny | ReplyKind::Ask));
        }
        // The output is not written to the journal, because it may quote the prompt or a tool's input.
        let record = JournalRecord { reason: format!("exit {}", exit.status), ..record };
        let record_without_duration = JournalRecord { duration_ms: None, ..record.clone() };
        if let Some(error) = &hook_output.error {
            let mut message = run_action::build_failure_message(record, &error.to_string());
            message.text =
                format!("{}\n{}", message.text, run_action::format_output_tail(&exit.stderr)).trim_end().into();
            self.response.messages.push(message);
        } else if hook_output.is_approval && event.capabilities.can_approve {
            self.response.is_approved = true;
            self.response.records.push(JournalRecord { outcome: Outcome::Allowed, ..record });
            self.add_messages(hook_output.messages, record_without_duration.clone());
        } else if hook_output.messages.is_empty() {
            self.response.records.push(record);
        } else {
            self.add_messages(hook_output.messages, record);
        }
        if hook_output.is_approval && !event.capabilities.can_approve {
            self.record_unsupported("an approval", &record_without_duration);
        }
        // Many scripts return the tool input or output unchanged, so only a value that differs counts as a rewrite.
        if let Some(input) = hook_output.input
            && json::parse_value(input_event.payload.get_field("tool_input").as_bytes()).ok().as_ref() != Some(&input)
        {
            self.replace_input(input, &record_without_duration);
        }
        if let Some(output) = hook_output.output
            && json::parse_value(input_event.payload.get_field("tool_response").as_bytes()).ok().as_ref()
                != Some(&output)
        {
            self.replace_output(output, &record_without_duration);
        }
        match hook_output.compaction_instructions {
            Some(text) if event.capabilities.is_native => self.response.delegate_output.plain_text_output.push(text),
            Some(_) => self.record_unsupported("plain output", &record_without_duration),
            None => {}
        }
        self.forward_fields(hook_output.passthrough_fields, &record_without_duration);
        for name in hook_output.invalid_field_names.iter().take(MAX_JOURNALLED_FIELD_COUNT) {
            self.record_invalid_field(&truncate_text(name, MAX_FIELD_NAME_BYTES), &record_without_duration);
        }
    }

    /// Adds `messages` to the response, each with a copy of `record`. Only the first copy includes the duration.
    fn add_messages(&mut self, messages: Vec<(ReplyKind, String)>, mut record: JournalRecord) {
        for (kind, text) in messages {
            let text = if text.trim().is_empty() {
                format!("{}: the command gave no reason", record.format_qualified_name())
            } else {
                text
            };
            self.response.messages.push(RuleMessage {
                kind,
                text,
                record: JournalRecord { outcome: kind.into(), ..record.clone() },
            });
            record.duration_ms = None;
        }
    }

    /// Adds a denial to the response. The message ends with `text_suffix`, and the journal record has only `reason`.
    fn add_denial(&mut self, reason: String, text_suffix: &str, record: &JournalRecord) {
        let text = format!("{}: {reason}{text_suffix}", record.format_qualified_name());
        let record = JournalRecord { outcome: Outcome::Denied, reason, ..record.clone() };
        self.response.messages.push(RuleMessage { kind: ReplyKind::Deny, text, record });
    }

    /// Journals that the host ignores `feature`, which describes a part of a delegate's output.
    fn record_unsupported(&mut self, feature: &str, record: &JournalRecord) {
        let reason = format!("{} ignores {feature} on {}", self.event.host.get_display_name(), self.event.name);
        self.response.records.push(JournalRecord { outcome: Outcome::Dropped, reason, ..record.clone() });
    }

    /// Stores `input` as the new tool input. Denies the call if the host cannot apply `input`, or if an earlier
    /// delegate has returned a different input.
    fn replace_input(&mut self, input: Value, record: &JournalRecord) {
        let event = self.event;
        // On PermissionRequest the host applies a new input only with an approval.
        let is_approval_unsupported = event.name == EventName::PermissionRequest && !event.capabilities.can_approve;
        if !event.capabilities.can_replace_input || event.is_patch() || is_approval_unsupported {
            self.add_denial(
                format!(
                    "the delegate rewrites the tool input, which {} does not support for this call",
                    event.host.get_display_name()
                ),
                "",
                record,
            );
        } else if *self.response.delegate_output.input.get_or_insert_with(|| input.clone()) != input {
            self.add_denial(
                "the delegate's rewrite of the tool input conflicts with that of an earlier delegate".into(),
                "",
                record,
            );
        }
    }

    /// Stores `output` as the new tool output. Adds a denial if the host cannot apply `output`, or if an earlier
    /// delegate has returned a different output.
    fn replace_output(&mut self, output: Value, record: &JournalRecord) {
        if !self.event.capabilities.can_replace_output {
            // A host that cannot replace the output sends the reason of the denial to the model instead of the output.
            self.add_denial(
                "the delegate has replaced the tool's output".into(),
                &format!(":\n{}", format_tool_output(&output)),
                record,
            );
        } else if *self.response.delegate_output.output.get_or_insert_with(|| output.clone()) != output {
            // The host discards a replacement of another JSON type, and the model then reads the original output. So
            // prefer the replacement that has the original type.
            let original =
                json::parse_value(self.event.payload.get_field("tool_response").as_bytes()).unwrap_or_default();
            let has_original_type = |value: &Value| discriminant(value) == discriminant(&original);
            if has_original_type(&output)
                && !self.response.delegate_output.output.as_ref().is_some_and(has_original_type)
            {
                self.response.delegate_output.output = Some(output);
            }
            self.add_denial(
                "the delegate's rewrite of the tool output conflicts with that of an earlier delegate".into(),
                "",
                record,
            );
        }
    }

    /// Adds `fields`, each a dotted path and a value, to the response if the host uses Claude Code's format. For other
    /// hosts the fields are journalled as dropped, except that `continue` becomes a denial of a tool call or a prompt.
    fn forward_fields(&mut self, fields: Vec<(String, Value)>, record: &JournalRecord) {
        let mut fields: Vec<_> =
            fields.into_iter().map(|(path, value)| PassthroughField { path, value, record: record.clone() }).collect();
        if self.event.capabilities.is_native {
            return self.response.passthrough_fields.append(&mut fields);
        }
        let mut remove_field = |path: &str| fields.extract_if(.., |field| field.path == path).next();
        // Other hosts cannot end the turn from a hook, and a denial is the closest equivalent.
        let can_deny = matches!(self.event.name, EventName::PreToolUse | EventName::UserPromptSubmit);
        if can_deny && remove_field("continue").is_some() {
            let reason = remove_field("stopReason").map(|field| format!(": {}", format_tool_output(&field.value)));
            self.add_denial("the delegate ends the turn".into(), &reason.unwrap_or_default(), record);
        }
        for field in fields {
            self.record_unsupported(&format!("`{}`", field.get_name()), record);
        }
    }

    fn record_invalid_field(&mut self, name: &str, record: &JournalRecord) {
        if !self.event.capabilities.is_native {
            return self.record_unsupported(&format!("`{name}`"), record);
        }
        let reason =
            format!("the delegate's `{name}` is dropped: the field or its value is not valid on {}", self.event.name);
        self.response.records.push(JournalRecord { outcome: Outcome::Dropped, reason, ..record.clone() });
    }
}

/// Returns the event that the guards evaluate after a delegate has rewritten the tool input of `original_event` to
/// `input`.
pub fn build_rewritten_event(original_event: &Event, input: &Value) -> Event {
    let mut input = input.clone();
    // Claude Code replaces the input. Another host may merge the new input into the original input, so add the original
    // fields that `input` omits.
    if !original_event.capabilities.is_native
        && let (Value::Object(fields), Ok(Value::Object(original_fields))) =
            (&mut input, json::parse_value(original_event.payload.get_field("tool_input").as_bytes()))
    {
        for (name, value) in original_fields {
            fields.entry(name).or_insert(value);
        }
    }
    original_event.with_fields([("tool_input", input.to_string())])
}

/// Returns true if the rewrite has prefixed a command with other arguments, as in a rewrite of `git push` to `wrapper
/// git push`, or has made a command the argument of another command.
pub fn has_wrapped_command(original_event: &Event, rewritten_event: &Event, environment: &dyn RuleEnvironment) -> bool {
    let list_command_texts = |event: &Event| -> BTreeSet<String> {
        let commands =
            event.get_commands(environment).iter().filter(|command| command.origin != CommandOrigin::Arguments);
        let texts = commands
            .map(|command| command.arguments.iter().map(Argument::get_written_text).collect::<Vec<_>>().join(" "));
        texts.filter(|text| !text.is_empty()).map(|text| format!(" {text} ")).collect()
    };
    let (original_texts, rewritten_texts) = (list_command_texts(original_event), list_command_texts(rewritten_event));
    original_texts.difference(&rewritten_texts).any(|removed_text| {
        rewritten_texts.difference(&original_texts).any(|added_text| added_text[1..].contains(removed_text.as_str()))
    })
}

/// Returns the text that the model would receive for the tool output `output`.
pub fn format_tool_output(output: &Value) -> String {
    match output {
        Value::String(text) => text.clone(),
        Value::Array(blocks) => blocks.iter().map(|block| format_tool_output(&block["text"])).collect(),
        _ => match (output["stdout"].as_str(), output["stderr"].as_str()) {
            (Some(stdout), stderr) => [stdout, stderr.unwrap_or("")].concat(),
            (None, _) => output.to_string(),
        },
    }
}

/// Returns one copy of `event` for each of its files, because a delegate expects a file tool to name one file by its
/// absolute path. Returns an empty list if `event` needs no conversion.
fn split_event_by_file(event: &Event) -> Vec<Event> {
    if event.capabilities.is_native || !event.is_tool(&["edit", "write", "read"]) {
        return Vec::new();
    }
    let Ok(Value::Object(input)) = json::parse_value(event.payload.get_field("tool_input").as_bytes()) else {
        return Vec::new();
    };
    let build_file_event = |file: &String| {
        let mut input = input.clone();
        input.insert("file_path".into(), paths::normalize_path(file).into());
        event.with_fields([("tool_input", Value::from(input).to_string())])
    };
    event.get_files().iter().map(build_file_event).collect()
}
