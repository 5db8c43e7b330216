//! Translates a command hook in Claude Code's settings to the text of an equivalent rule.

use serde_json::Value;
use thiserror::Error;
use toml_writer::ToTomlValue;

use super::settings::Handler;
use crate::base::paths::get_file_name;
use crate::base::time::Duration;
use crate::host::capabilities::Registrable;
use crate::host::claude::ADAPTER;
use crate::rules::events::EventName;
use crate::rules::parse::parse_rule_file;
use crate::rules::parsed::RuleScope;
use crate::rules::regex::Regex;
use crate::shell::quoting::quote_literal;

const PROJECT_DIR_PLACEHOLDER: &str = "${CLAUDE_PROJECT_DIR}";
/// Pairs of an old and a new tool name. A matcher for the old name also matches the new name.
const RENAMED_TOOLS: [(&str, &str); 4] =
    [("Task", "Agent"), ("KillShell", "TaskStop"), ("BashOutputTool", "TaskOutput"), ("AgentOutputTool", "TaskOutput")];

pub struct ImportedRule {
    /// The preferred rule name, which is used unless another rule has the same name.
    pub name: String,
    pub event: EventName,
    /// The lines of the rule, except the header and the name.
    pub body: String,
    /// True if the hook runs in the background, so that the rule starts a job (`spawn`).
    pub is_async: bool,
}

/// The reason why a hook cannot be imported.
#[derive(Debug, Error)]
pub enum NotImportable {
    #[error("it is not a command hook")]
    NotCommand,
    #[error("it calls hookrules itself")]
    CallsHookrules,
    /// The hook has this key with a value that no rule can express.
    #[error("rules have no equivalent of its `{0}`")]
    Key(String),
    #[error("hookrules cannot replace a hook on this event")]
    Event,
    #[error("its matcher has no exact equivalent")]
    Matcher,
    /// The generated rule does not parse. The value is the error message.
    #[error("the equivalent rule is invalid: {0}")]
    Invalid(String),
}

/// Returns the rule that is equivalent to `handler`. The action is `spawn` for an async hook, and otherwise `delegate`,
/// which runs the command as a hook and passes its output to the host.
pub fn translate_hook(handler: &Handler, scope: RuleScope) -> Result<ImportedRule, NotImportable> {
    let hook = &handler.value;
    let command = hook["command"].as_str().filter(|_| hook["type"] == "command").ok_or(NotImportable::NotCommand)?;
    if command.contains("hookrules ") || get_file_name(command) == "hookrules" {
        return Err(NotImportable::CallsHookrules);
    }
    if let Some((key, _)) = hook.as_object().into_iter().flatten().find(|(key, value)| !is_supported_key(key, value)) {
        return Err(NotImportable::Key(key.clone()));
    }
    let event = find_importable_event(&handler.event).ok_or(NotImportable::Event)?;
    let is_async = hook["async"] == true;
    let mut lines = vec![format!("on = \"{event}\""), "when.host = \"claude\"".into()];
    if handler.group.get("matcher").is_some_and(|matcher| !matcher.is_string()) {
        return Err(NotImportable::Matcher);
    }
    lines.extend(handler.get_matcher().map(|matcher| translate_matcher(&event, matcher)).transpose()?.flatten());
    if is_async {
        let job_lines = [
            "action = \"spawn\"",
            "continue = true",
            // Without these keys, a job would recreate a directory that the session has deleted, and the circuit
            // breaker would delay a command that often exits with status 1.
            "when.exists = \"{{cwd}}\"",
            "dir = \"{{cwd}}\"",
            "ok_exit = [0, 1, 2]",
            "lock = \"{{rule}} {{session_id}} {{now}} {{tool_use_id?}}\"",
        ];
        lines.extend(job_lines.map(String::from));
    } else {
        lines.push("action = \"delegate\"".into());
    }
    lines.extend(translate_timeout(hook, &event).map(|timeout| format!("timeout = \"{timeout}\"")));
    let mut error_message = String::new();
    for argv in list_command_variants(command, hook["args"].as_array()) {
        let body = format!(
            "{}\ncommand = {}\n",
            lines.join("\n"),
            format_toml_array(argv.iter().map(|argument| argument.replace("{{", "{{{{")))
        );
        match parse_rule_file(&format!("[[rule]]\nname = 'x'\n{body}"), scope).diagnostics.find_first_error() {
            Some(diagnostic) => error_message.clone_from(&diagnostic.message),
            None => return Ok(ImportedRule { name: derive_rule_name(&argv), event, body, is_async }),
        }
    }
    Err(NotImportable::Invalid(error_message))
}

fn is_supported_key(key: &str, value: &Value) -> bool {
    match key {
        "type" | "command" | "statusMessage" => true,
        "args" => value.as_array().is_some_and(|args| args.iter().all(Value::is_string)),
        "timeout" => value.as_f64().is_some_and(|seconds| seconds > 0.0),
        "async" => value.is_boolean(),
        "shell" => value == "bash",
        "onFailure" => value == "continue",
        "once" | "asyncRewake" => *value == false,
        _ => false,
    }
}

/// Returns the event called `name`, if its hooks can be imported. Excluded are the events that are denied only by an
/// exit status, which hookrules never uses, and FileChanged, whose matcher is a list of files to watch.
fn find_importable_event(name: &str) -> Option<EventName> {
    use EventName::{Elicitation, ElicitationResult, FileChanged, TaskCompleted, TeammateIdle};
    let support = ADAPTER.events.iter().find(|support| support.get_native_name() == name)?;
    let is_unsupported =
        matches!(support.event, TaskCompleted | TeammateIdle | Elicitation | ElicitationResult | FileChanged);
    (support.registration != Registrable::Never && !is_unsupported).then(|| support.event.clone())
}

/// Returns the rule condition that is equivalent to `matcher`, or `None` if the host ignores matchers on `event`.
fn translate_matcher(event: &EventName, matcher: &str) -> Result<Option<String>, NotImportable> {
    use EventName::*;
    let field = match event {
        PreToolUse | PostToolUse | PostToolUseFailure | PermissionRequest | PermissionDenied => "tool_name",
        SessionStart | ConfigChange => "source",
        SessionEnd => "reason",
        Setup | PreCompact | PostCompact => "trigger",
        Notification => "notification_type",
        SubagentStart | SubagentStop => "agent_type",
        StopFailure => "error",
        InstructionsLoaded => "load_reason",
        UserPromptExpansion => "command_name",
        UserPromptSubmit | Stop | PostToolBatch | TaskCreated | CwdChanged => return Ok(None),
        _ => return Err(NotImportable::Matcher),
    };
    let renamed_tools = RENAMED_TOOLS.iter().filter(|_| field == "tool_name");
    let name_list_punctuation = if *event == StopFailure { "_|" } else { "_|-, " };
    if matcher.chars().all(|c| c.is_ascii_alphanumeric() || name_list_punctuation.contains(c)) {
        let mut names: Vec<&str> = matcher.split(['|', ',']).map(str::trim).filter(|name| !name.is_empty()).collect();
        names.extend(renamed_tools.filter(|(old, _)| names.contains(old)).map(|(_, new)| *new).collect::<Vec<_>>());
        return Ok(Some(format!("when.field.{field} = {}", format_toml_array(names))));
    }
    // Claude Code evaluates a matcher as a JavaScript regex. These constructs have a different meaning in JavaScript
    // than in a rule's regex, or are invalid in JavaScript.
    let has_incompatible_syntax = matcher.replace("(?:", "").contains("(?")
        || ["[[", "&&", "\\p", "\\A", "\\z", "\\<", "\\>"].iter().any(|construct| matcher.contains(construct));
    let regex =
        Regex::parse_pattern(matcher).ok().filter(|_| !has_incompatible_syntax).ok_or(NotImportable::Matcher)?;
    let new_name_patterns = renamed_tools
        .filter(|(old, new)| regex.matches_text(old) && !regex.matches_text(new))
        .map(|(_, new)| format!("^{new}$"));
    Ok(Some(format!(
        "when.regex.{field} = {}",
        format_toml_array(std::iter::once(matcher.to_owned()).chain(new_name_patterns))
    )))
}

/// Returns the timeout for the rule, or `None` if the rule's default equals the host's default.
fn translate_timeout(hook: &Value, event: &EventName) -> Option<Duration> {
    let timeouts = ADAPTER.find_event_support(event)?.timeouts;
    match hook["timeout"].as_f64() {
        Some(seconds) => Some(Duration::from_millis((seconds * 1000.0).ceil() as i64)),
        None => Some(timeouts.assumed).filter(|&assumed| assumed < Duration::from_minutes(10) && hook["async"] != true),
    }
}

/// Returns the equivalent argv variants of `command`, the simplest first.
fn list_command_variants(command: &str, args: Option<&Vec<Value>>) -> Vec<Vec<String>> {
    let wrap_in_shell = |line: String| vec!["/bin/sh".into(), "-c".into(), line];
    let Some(args) = args else { return vec![wrap_in_shell(command.into())] };
    let argv: Vec<String> =
        std::iter::once(command).chain(args.iter().filter_map(Value::as_str)).map(Into::into).collect();
    let quoted_arguments = argv.iter().map(|argument| {
        argument.split(PROJECT_DIR_PLACEHOLDER).map(quote_literal).collect::<Vec<_>>().join("\"$CLAUDE_PROJECT_DIR\"")
    });
    let shell_argv = wrap_in_shell(format!("exec {}", quoted_arguments.collect::<Vec<_>>().join(" ")));
    let needs_shell =
        argv.iter().any(|argument| argument.contains(PROJECT_DIR_PLACEHOLDER) || argument.starts_with("~/"));
    if needs_shell { vec![shell_argv] } else { vec![argv, shell_argv] }
}

/// Derives a rule name of at most 40 characters from the first script in `argv`, or else from the program of `argv`.
fn derive_rule_name(argv: &[String]) -> String {
    let line = if argv[0] == "/bin/sh" && argv.len() == 3 { argv[2].clone() } else { argv.join(" ") };
    let list_tokens = || line.split([' ', '"', '\'', ';', '\n']).filter(|token| !token.is_empty() && *token != "exec");
    let is_script =
        |token: &&str| [".sh", ".py", ".js", ".mjs", ".ts", ".rb"].iter().any(|extension| token.ends_with(extension));
    let file_name = get_file_name(list_tokens().find(is_script).or(list_tokens().next()).unwrap_or(""));
    let stem = file_name.split(['.', '=']).next().unwrap_or(file_name);
    let name: String = stem.chars().filter(|c| c.is_alphanumeric() || "-_".contains(*c)).take(40).collect();
    if name.is_empty() { "hook".into() } else { name }
}

fn format_toml_array(texts: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    let quoted_texts: Vec<String> = texts.into_iter().map(|text| text.as_ref().to_toml_value()).collect();
    format!("[{}]", quoted_texts.join(", "))
}
