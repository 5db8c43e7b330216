//! Checks for commands that would execute untrusted text, could never start, or start an agent without a rate limit.
//!
//! The command is the `command` key of a rule, and an agent is a coding agent such as `claude`.

use crate::base::paths::strip_home;
use crate::rules::command_structure::CommandStructure;
use crate::rules::diagnostic::{Diagnostics, Severity};
use crate::rules::parsed::{ParsedRule, RuleScope};
use crate::rules::template::Variable;

/// Returns true if a session, a model or a cloned repository can control the value of `variable`.
fn is_untrusted_variable(variable: Variable) -> bool {
    matches!(variable, Variable::Payload(_) | Variable::File | Variable::Collected | Variable::ProjectName)
}

/// Adds an error for an untrusted placeholder in a program or a script, for a relative program or script path in a user
/// rule, and for an invalid name in `env`.
pub fn report_errors(parsed: &ParsedRule, scope: RuleScope, diagnostics: &mut Diagnostics) {
    let Some(command) = parsed.rule.action.get_command() else { return };
    let structure = CommandStructure::from_argv(&command.argv);
    let span = parsed.get_span(&parsed.raw.command);
    for placeholder in structure
        .programs
        .iter()
        .flat_map(|argument| argument.iter_placeholders())
        .filter(|placeholder| is_untrusted_variable(placeholder.get_variable()))
    {
        diagnostics
            .add_error(span, format!("`{placeholder}` would choose the program to run"))
            .set_help("name the program, and pass the value as an argument");
    }
    for placeholder in structure.scripts.iter().flat_map(|argument| argument.iter_placeholders()) {
        if is_untrusted_variable(placeholder.get_variable())
            || matches!(placeholder.get_variable(), Variable::Project | Variable::Dir)
        {
            diagnostics.add_error(span, format!("`{placeholder}` inside a script would be run as code")).set_help(
                format!(
                    "set `env.VALUE = \"{placeholder}\"` and read that variable in the script, \
                 or pass it as an argument after the script"
                ),
            );
        }
    }
    if scope == RuleScope::User && command.dir.is_none() {
        let programs = structure.programs.iter().filter(|program| program.as_str().contains('/'));
        for argument in programs.chain(&structure.script_files) {
            let text = argument.as_str();
            if !text.starts_with('/') && strip_home(text).is_none() && argument.get_leading_placeholder().is_none() {
                diagnostics
                    .add_error(
                        span,
                        format!("relative path `{text}` in a user rule resolves against the current project directory"),
                    )
                    .set_help(format!(
                        "write \"{{{{rules_dir}}}}/{}\" or an absolute path, or set `dir`",
                        text.trim_start_matches("./")
                    ));
            }
        }
    }
    for (name, key) in parsed.raw.env.get_entries() {
        if name.is_empty() || name.contains(['=', '\0']) {
            diagnostics.add_error(parsed.get_span(key), format!("`{name}` cannot be the name of a variable"));
        }
    }
}

/// Adds a warning for an agent without `limit`, for `{{env.NAME}}` in a script, for an unexpanded `$NAME`, and for free
/// text that may be parsed as an option.
pub fn report_warnings(parsed: &ParsedRule, diagnostics: &mut Diagnostics) {
    let Some(command) = parsed.rule.action.get_command() else { return };
    let structure = CommandStructure::from_argv(&command.argv);
    let span = parsed.get_span(&parsed.raw.command);
    let agent = command.find_agent();
    if let Some(agent) = agent.filter(|_| parsed.rule.throttles.limits.is_empty()) {
        diagnostics
            .add_warning(
                span,
                format!("`{agent}` is started with no `limit`, so a burst of events can spend your quota"),
            )
            .set_help("add `limit = \"20/1h\"`");
    }
    for placeholder in structure.scripts.iter().flat_map(|argument| argument.iter_placeholders()) {
        if let Variable::Env(name) = placeholder.get_variable() {
            diagnostics
                .add_warning(span, format!("`{placeholder}` inside a script would be run as code"))
                .set_help(format!("read ${name} in the script"));
        }
    }
    check_unexpanded_variables(parsed, &structure, diagnostics);
    if !structure.scripts.is_empty() {
        return;
    }
    let mut previous_argument = "";
    for argument in structure.arguments.iter().take_while(|argument| argument.as_str() != "--") {
        let text = argument.as_str();
        // An agent's `-p` takes no value, so the prompt after `-p` can still be parsed as an option.
        let is_option_value =
            previous_argument.starts_with('-') && !(agent.is_some() && matches!(previous_argument, "-p" | "--print"));
        if let Some(placeholder) = argument
            .get_leading_placeholder()
            .filter(|placeholder| !placeholder.as_json && !is_option_value && is_free_text(placeholder.get_variable()))
        {
            diagnostics
                .add_warning(
                    span,
                    format!("`{placeholder}` is free text, and is read as an option if it starts with a dash"),
                )
                .set_help("add a \"--\" argument before the placeholder, or prefix the placeholder with text");
        }
        previous_argument = text;
    }
}

/// Reports `$NAME` in `command`, `dir` and `env`, which is not expanded because no shell processes these keys.
fn check_unexpanded_variables(parsed: &ParsedRule, structure: &CommandStructure, diagnostics: &mut Diagnostics) {
    let Some(command) = parsed.rule.action.get_command() else { return };
    let raw = &parsed.raw;
    let arguments = command.argv.iter().filter(|argument| !structure.scripts.contains(argument));
    let mut templates: Vec<_> =
        arguments.map(|argument| ("command".to_owned(), argument, parsed.get_span(&raw.command))).collect();
    templates.extend(command.dir.iter().map(|dir| ("dir".into(), dir, parsed.get_span(&raw.dir))));
    for (name, key) in raw.env.get_entries() {
        templates.extend(key.value.iter().map(|value| (format!("env.{name}"), value, parsed.get_span(key))));
    }
    for (key, template, span) in templates {
        // Prose, such as a prompt, may mention a variable intentionally, so it is not reported.
        let is_prose = template.as_str().contains(' ') && !template.as_str().starts_with('$');
        let Some((_, remainder)) = template.as_str().split_once('$').filter(|_| !is_prose) else { continue };
        let remainder = remainder.trim_start_matches('{');
        let name = remainder.split(|c: char| !c.is_ascii_alphanumeric() && c != '_').next().unwrap_or(remainder);
        if !name.starts_with(|c: char| c.is_ascii_uppercase()) {
            continue;
        }
        let placeholder = if name == "CLAUDE_PROJECT_DIR" { "project".into() } else { format!("env.{name}") };
        let message = format!("no shell runs `{key}`, so `${name}` is not expanded");
        let is_program = structure.programs.contains(&template);
        // A program with `$NAME` in its path can never start. This error is reported with the warnings and not during
        // parsing, so that the file's other rules still run.
        diagnostics
            .add_diagnostic(if is_program { Severity::Error } else { Severity::Warning }, span, message)
            .set_help(format!("write {{{{{placeholder}}}}}"));
    }
}

/// Returns true if `variable` is a payload field whose value is arbitrary text, which may start with a dash.
fn is_free_text(variable: Variable) -> bool {
    let Variable::Payload(path) = variable else { return false };
    let free_text_fields = [
        "prompt",
        "last_assistant_message",
        "message",
        "custom_instructions",
        "compact_summary",
        "tool_input",
        "tool_response",
    ];
    path.split('.').next().is_some_and(|field| free_text_fields.contains(&field)) && !path.ends_with("_path")
}
