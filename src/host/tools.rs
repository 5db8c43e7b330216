//! The type of an element of a host's tool table, and the tool input parsers that several hosts share.

use serde_json::Value;

use crate::base::paths;
use crate::engine::event::{Event, ToolInput};
use crate::engine::payload::Payload;
use crate::rules::glob;
use crate::shell::{Dialect, Script};

/// A tool that runs a command, accesses a file, or has a different name in Claude Code.
pub struct Tool {
    pub native_name: &'static str,
    /// Claude Code's name for the tool, which replaces `native_name` in the payload.
    pub common_name: Option<&'static str>,
    /// An additional name by which rules match this tool. It is not written to the payload.
    pub alias: Option<&'static str>,
    pub parse_input: fn(&Event) -> ToolInput,
}

pub const fn define_tool(native_name: &'static str, parse_input: fn(&Event) -> ToolInput) -> Tool {
    Tool { native_name, common_name: None, alias: None, parse_input }
}

impl Tool {
    /// Sets Claude Code's name for the tool, which replaces the native name in the payload's `tool_name`.
    pub const fn with_common_name(mut self, common_name: &'static str) -> Self {
        self.common_name = Some(common_name);
        self
    }

    /// Sets an additional name by which rules match the tool. The payload's `tool_name` does not change.
    pub const fn with_matching_alias(mut self, alias: &'static str) -> Self {
        self.alias = Some(alias);
        self
    }
}

/// The input parser of a tool that has no command or path argument.
pub fn ignore_input(_: &Event) -> ToolInput {
    ToolInput::Other
}

/// Parses a tool input whose script is in `command`.
pub fn parse_shell_input(event: &Event) -> ToolInput {
    parse_shell_input_in_directory(event, &[])
}

/// Like [`parse_shell_input`], but one of `directory_fields` may specify the working directory of the call.
pub fn parse_shell_input_in_directory(event: &Event, directory_fields: &[&str]) -> ToolInput {
    let Some(script) = event.payload.get_string("tool_input.command") else { return ToolInput::Other };
    let directory = get_input_strings(event, directory_fields).first().map(|directory| event.resolve_path(directory));
    let dialect = if event.is_tool(&["powershell"]) { Dialect::PowerShell } else { Dialect::Posix };
    ToolInput::Shell(Script::new(script.into(), dialect, directory.as_ref().unwrap_or(&event.cwd), &event.home))
}

/// Parses a tool input whose `command` is a patch in the format of OpenAI's models.
pub fn parse_patch_input(event: &Event) -> ToolInput {
    const HEADERS: [&str; 4] = ["*** Add File:", "*** Update File:", "*** Move to:", "*** Delete File:"];
    let patch = event.payload.get_string("tool_input.command").unwrap_or_default();
    let (mut files, mut deleted_files) = (Vec::new(), Vec::new());
    for line in patch.lines() {
        let Some((header, path)) = HEADERS.iter().find_map(|header| Some((*header, line.trim().strip_prefix(header)?)))
        else {
            continue;
        };
        let path = event.resolve_path(path.trim());
        match header {
            "*** Delete File:" => deleted_files.push(path.clone()),
            "*** Move to:" => deleted_files.extend(files.last().cloned()),
            _ => {}
        }
        files.push(path);
    }
    ToolInput::Patch(files, deleted_files)
}

/// The input fields of a host's file tools, as pairs of the native name and Claude Code's name.
pub struct InputFieldMap(pub &'static [(&'static str, &'static str)]);

impl InputFieldMap {
    /// Adds Claude Code's field names to the input of a file tool. The host reads the native field, so its value
    /// overrides an existing field with Claude Code's name.
    pub fn add_common_names(&self, payload: &mut Payload) {
        if !["Read", "Write", "Edit"].iter().any(|tool| payload.get_field("tool_name").matches_string(tool)) {
            return;
        }
        let input = payload.get_field("tool_input");
        let has_field = |name: &str| input.iter_members().any(|(key, _)| key == name.as_bytes());
        let present_fields: Vec<_> = self.0.iter().filter(|(native_name, _)| has_field(native_name)).collect();
        if present_fields.is_empty() {
            return;
        }
        let added_members = present_fields
            .iter()
            .map(|(native_name, common_name)| format!("\"{common_name}\":{}", input.get_member(native_name)));
        let retained_members = input
            .iter_members()
            .filter(|(key, _)| !present_fields.iter().any(|(_, common_name)| common_name.as_bytes() == *key));
        let members: Vec<String> = added_members
            .chain(retained_members.map(|(key, value)| format!("\"{}\":{value}", String::from_utf8_lossy(key))))
            .collect();
        payload.set_json("tool_input", format!("{{{}}}", members.join(",")));
    }

    /// Returns `input` with the host's native field names. `input` is the replacement tool input from a delegate, a
    /// hook script that uses Claude Code's field names.
    pub fn to_native_input(&self, event: &Event, mut input: Value) -> Value {
        if let Some(fields) = input.as_object_mut().filter(|_| event.is_tool(&["read", "write", "edit"])) {
            for (native_name, common_name) in self.0 {
                if let Some(value) = fields.shift_remove(*common_name) {
                    fields.insert((*native_name).into(), value);
                }
            }
        }
        input
    }
}

/// Adds Claude Code's `stdout` field to the response of a shell call, with the value of `native_field`.
pub fn add_stdout(payload: &mut Payload, native_field: &str) {
    let response = payload.get_field("tool_response");
    let output = response.get_member(native_field);
    if payload.get_field("tool_name").matches_string("Bash")
        && output.get_raw_string().is_some()
        && let Some(members) = response.to_string().strip_prefix('{')
    {
        payload.set_json("tool_response", format!("{{\"stdout\":{output},{members}"));
    }
}

/// Returns the non-empty strings in `fields` of the tool input. Each field holds a string or a list of strings.
pub fn get_input_strings(event: &Event, fields: &[&str]) -> Vec<String> {
    let texts = fields.iter().flat_map(|field| event.get_field_texts(&format!("tool_input.{field}")).to_vec());
    texts.filter(|text| !text.is_empty()).collect()
}

/// Returns the paths in the first of `fields` that is present. The remaining fields are not looked up, because the
/// lookup of a missing field scans the entire file content in the input.
pub fn parse_first_path_field(event: &Event, fields: &[&str]) -> ToolInput {
    let texts = fields.iter().map(|field| get_input_strings(event, &[field])).find(|texts| !texts.is_empty());
    resolve_paths(event, texts.unwrap_or_default())
}

pub fn resolve_paths(event: &Event, paths: Vec<String>) -> ToolInput {
    ToolInput::Files(paths.iter().map(|path| event.resolve_path(path)).collect())
}

/// Parses the input of a tool that is in no tool table, such as an MCP tool.
pub fn parse_default_input(event: &Event) -> ToolInput {
    parse_first_path_field(event, &["file_path", "notebook_path"])
}

/// Returns paths that represent the files under `directory` that a search selects with `globs`.
///
/// The existing files are unknown, so each glob yields two file names: the glob itself, so that `*.pem` matches a rule
/// on `*.pem`, and the glob with each `*` removed, so that `.env*` matches a rule on `.env`. Negated globs are
/// skipped, and only the first 100 of the remaining globs are used.
pub fn expand_search_globs<'a>(directory: &str, globs: impl IntoIterator<Item = &'a str>) -> Vec<String> {
    let mut files = Vec::new();
    for pattern in globs.into_iter().filter(|pattern| !pattern.starts_with('!')).take(100) {
        for alternative in glob::expand_braces_if_valid(pattern) {
            let alternative = alternative.replace("**/", "");
            for name in [alternative.replace('*', ""), alternative] {
                let path = if name.starts_with('/') { name.clone() } else { format!("{directory}/{name}") };
                if !matches!(paths::get_file_name(&name), "" | "*" | ".") && !files.contains(&path) {
                    files.push(path);
                }
            }
        }
    }
    files
}
