//! Renders the templates of a rule. A placeholder, such as `{{file}}`, is substituted once, and its value is never
//! expanded again.

use serde::Serialize;
use thiserror::Error;

use super::environment::TemplateEnvironment;
use super::event::Event;
use crate::base::json::quote_string;
use crate::base::paths;
use crate::base::text::{escape_controls, escape_mentions, escape_mentions_in_json};
use crate::rules::events::EventName;
use crate::rules::model::CommandSpec;
use crate::rules::template::{Placeholder, Segment, Template, Variable};

/// The values of the placeholders.
#[derive(Clone, Copy)]
pub struct TemplateContext<'a> {
    pub event: &'a Event,
    pub environment: &'a dyn TemplateEnvironment,
    pub rule_name: &'a str,
    /// The directory of the rule's file.
    pub rules_dir: &'a str,
    /// The working directory of a command that has no `dir`. `None` selects the project directory.
    pub default_dir: Option<&'a str>,
    /// The stored project name of a job, whose worktree may be deleted before the job starts.
    pub project_name: Option<&'a str>,
    /// The files that `when.file` matched. `None` selects all files of the event.
    pub files: Option<&'a [String]>,
    /// The values of `{{collected}}`, which the `collect` key of an `arm` rule accumulates across events.
    pub collected: &'a [String],
}

#[derive(Debug, Error)]
#[error("{placeholder} has no value in this {event} event")]
pub struct MissingValue {
    placeholder: String,
    event: EventName,
    /// True if the value would have come from the payload, and false for an environment variable.
    pub is_from_payload: bool,
}

/// A command that is ready to start.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Invocation {
    /// The program and its arguments.
    pub command: Vec<String>,
    /// The working directory.
    pub dir: String,
    /// The names and values of the environment variables that the rule sets.
    #[serde(skip)]
    pub env: Vec<(String, String)>,
}

/// The additional context for the templates of a command.
#[derive(Clone, Copy, Default)]
struct CommandContext<'a> {
    /// The working directory of the command, which is the value of `{{dir}}`.
    dir: Option<&'a str>,
    /// True if the command runs a coding agent. File mentions (`@path`) in payload text are then escaped, so that they
    /// attach no file to the agent's prompt.
    is_for_agent: bool,
}

impl<'a> TemplateContext<'a> {
    pub fn new(
        event: &'a Event,
        environment: &'a dyn TemplateEnvironment,
        rule_name: &'a str,
        rules_dir: &'a str,
    ) -> Self {
        Self {
            event,
            environment,
            rule_name,
            rules_dir,
            default_dir: None,
            project_name: None,
            files: None,
            collected: &[],
        }
    }

    pub fn render_text(&self, template: &Template) -> Result<String, MissingValue> {
        self.expand_template(template, CommandContext::default(), |value, _| value)
    }

    /// Renders `template` with the control characters in values escaped, so that no value can add a line or a terminal
    /// escape sequence.
    pub fn render_line(&self, template: &Template) -> Result<String, MissingValue> {
        self.expand_template(template, CommandContext::default(), |value, _| escape_controls(&value).into())
    }

    /// Renders `template` as an absolute path. Each value becomes a single path component, except for a directory
    /// placeholder at the start of `template`.
    pub fn render_path(&self, template: &Template) -> Result<String, MissingValue> {
        let mut path = self.expand_template(template, CommandContext::default(), |value, leading_placeholder| {
            match value.as_str() {
                _ if leading_placeholder.is_some_and(is_directory_placeholder) => value,
                "." | ".." => "_".repeat(value.len()),
                _ => value.replace(|c: char| c == '/' || c.is_control(), "_"),
            }
        })?;
        // Only the rule's literal text may make a path absolute or relative to the home directory.
        if template
            .get_leading_placeholder()
            .is_some_and(|leading_placeholder| !is_directory_placeholder(leading_placeholder))
        {
            path.insert_str(0, "./");
        }
        Ok(paths::normalize_path(&paths::make_absolute(&path, &self.event.project.directory, &self.event.home)))
    }

    /// Renders `template` as one argument, or as one argument per value if `template` is only `{{file}}` or
    /// `{{collected}}`.
    pub fn render_arguments(&self, template: &Template) -> Result<Vec<String>, MissingValue> {
        self.expand_arguments(template, CommandContext::default())
    }

    pub fn build_invocation(&self, command: &CommandSpec) -> Result<Invocation, MissingValue> {
        let dir = match &command.dir {
            Some(dir) => self.render_path(dir)?,
            None => self.default_dir.unwrap_or(&self.event.project.directory).into(),
        };
        let context = CommandContext { dir: Some(&dir), is_for_agent: command.find_agent().is_some() };
        let mut arguments = Vec::new();
        for argument in &command.argv {
            // The shell expands `~` in a script. If the home directory were substituted here, a space or a quote in its
            // path would be interpreted as code.
            if argument.as_str().starts_with('~') && command.is_script(argument) {
                arguments.push(self.expand_template(argument, context, |value, _| value)?);
            } else {
                arguments.extend(self.expand_arguments(argument, context)?);
            }
        }
        let mut env = Vec::new();
        for (name, value) in &command.env {
            env.push((name.clone(), self.expand_argument(value, context)?));
        }
        Ok(Invocation { command: arguments, env, dir })
    }

    fn expand_arguments(&self, template: &Template, context: CommandContext) -> Result<Vec<String>, MissingValue> {
        let sole_placeholder = template.get_sole_placeholder().filter(|placeholder| !placeholder.as_json);
        match sole_placeholder.map(|placeholder| placeholder.get_variable()) {
            Some(Variable::Collected) => Ok(self.collected.to_vec()),
            Some(Variable::File) if !self.list_normalized_files().is_empty() => Ok(self.list_normalized_files()),
            _ => Ok(vec![self.expand_argument(template, context)?]),
        }
    }

    fn expand_argument(&self, template: &Template, context: CommandContext) -> Result<String, MissingValue> {
        let text = self.expand_template(template, context, |value, _| value)?;
        Ok(if template.as_str().starts_with("~/") { format!("{}{}", self.event.home, &text[1..]) } else { text })
    }

    /// `escape` receives each value, and also its placeholder if the placeholder is at the start of `template`.
    fn expand_template(
        &self,
        template: &Template,
        context: CommandContext,
        escape: impl Fn(String, Option<Placeholder>) -> String,
    ) -> Result<String, MissingValue> {
        let mut rendered = String::new();
        for (index, segment) in template.iter_segments().enumerate() {
            match segment {
                Segment::Text(text) => rendered += text,
                Segment::Placeholder(placeholder) => {
                    rendered +=
                        &escape(self.resolve_placeholder(placeholder, context)?, (index == 0).then_some(placeholder));
                }
            }
        }
        Ok(rendered)
    }

    fn resolve_placeholder(&self, placeholder: Placeholder, context: CommandContext) -> Result<String, MissingValue> {
        let event = self.event;
        let encode = |text: String| if placeholder.as_json { quote_string(&text) } else { text };
        let value = match placeholder.get_variable() {
            Variable::Payload(path) => self.format_payload_field(path, placeholder.as_json, context.is_for_agent),
            Variable::Collected if placeholder.as_json => Some(serde_json::Value::from(self.collected).to_string()),
            Variable::Collected => Some(self.collected.join("\n")),
            Variable::File => {
                Some(self.list_normalized_files().join("\n")).filter(|files| !files.is_empty()).map(encode)
            }
            Variable::Env(name) => self.environment.get_env_var(name).map(encode),
            Variable::Project => Some(encode(event.project.directory.clone())),
            Variable::ProjectName => {
                Some(encode(self.project_name.map_or_else(|| event.project.get_name(), Into::into)))
            }
            Variable::Event => Some(encode(event.name.to_string())),
            Variable::Rule => Some(encode(self.rule_name.into())),
            Variable::RulesDir => Some(encode(self.rules_dir.into())),
            Variable::Dir => Some(encode(context.dir.unwrap_or(&event.project.directory).into())),
            Variable::ClaudeLogin => Some(encode(self.environment.get_login_file_path())),
            Variable::Now => Some(encode(format!("{:.0}", event.time.to_timestamp()))),
            Variable::Date => Some(encode(self.environment.get_local_date())),
        };
        match value {
            Some(value) => Ok(value),
            None if placeholder.is_optional => Ok(if placeholder.as_json { "null" } else { "" }.into()),
            None => Err(MissingValue {
                placeholder: placeholder.to_string(),
                event: event.name.clone(),
                is_from_payload: placeholder.is_from_payload(),
            }),
        }
    }

    fn format_payload_field(&self, path: &str, as_json: bool, is_for_agent: bool) -> Option<String> {
        let value = self.event.payload.get_field(path);
        if value.is_missing() {
            return None;
        }
        // A path is not escaped, because the agent could not open the escaped path.
        let must_escape = is_for_agent && path != "cwd" && !path.ends_with("path");
        Some(match (as_json, must_escape) {
            (true, true) => escape_mentions_in_json(&value.to_string()),
            (true, false) => value.to_string(),
            (false, true) => escape_mentions(&value.to_text()).into(),
            (false, false) => value.to_text().into(),
        })
    }

    fn list_normalized_files(&self) -> Vec<String> {
        self.files
            .unwrap_or_else(|| self.event.get_files())
            .iter()
            .map(|file| paths::normalize_if_absolute(file))
            .collect()
    }
}

/// Returns true if the value of `placeholder` may be used as the leading directory of a path, with its slashes.
fn is_directory_placeholder(placeholder: Placeholder) -> bool {
    !placeholder.is_optional
        && matches!(
            placeholder.get_variable(),
            Variable::Project | Variable::RulesDir | Variable::Env(_) | Variable::Payload("cwd")
        )
}
