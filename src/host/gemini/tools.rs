//! Gemini CLI's tools. The host normalizes a path before use, but the hook receives the original path.

use std::collections::VecDeque;

use percent_encoding::percent_decode_str;

use crate::engine::event::{Event, ToolInput};
use crate::host::tools::{
    Tool, define_tool, expand_search_globs, get_input_strings, ignore_input, parse_shell_input_in_directory,
};

/// `with_common_name` replaces the tool name in the payload with Claude Code's name. `with_matching_alias` leaves the
/// payload unchanged, and adds a name by which rules match the tool.
pub static TOOLS: [Tool; 11] = [
    define_tool("run_shell_command", |event| parse_shell_input_in_directory(event, &["dir_path"]))
        .with_common_name("Bash"),
    define_tool("read_file", |event| parse_path_field(event, "file_path")).with_common_name("Read"),
    define_tool("write_file", |event| parse_path_field(event, "file_path")).with_common_name("Write"),
    define_tool("replace", parse_replace_input).with_common_name("Edit"),
    define_tool("grep_search", |event| parse_search_input(event, "include_pattern")).with_common_name("Grep"),
    define_tool("search_file_content", |event| parse_search_input(event, "include")).with_common_name("Grep"),
    define_tool("read_many_files", |event| parse_search_input(event, "include")).with_matching_alias("Read"),
    define_tool("glob", |event| parse_path_field(event, "dir_path")).with_common_name("Glob"),
    define_tool("list_directory", |event| parse_path_field(event, "dir_path")),
    define_tool("web_fetch", ignore_input).with_common_name("WebFetch"),
    define_tool("google_web_search", ignore_input).with_common_name("WebSearch"),
];

/// The tools that have no command or path argument, separated by spaces.
pub const PATHLESS_TOOLS: &str = "activate_skill ask_user complete_task enter_plan_mode exit_plan_mode get_internal_docs \
    invoke_agent list_background_processes list_mcp_resources read_background_output read_mcp_resource \
    tracker_add_dependency tracker_create_task tracker_get_task tracker_list_tasks tracker_update_task \
    tracker_visualize update_topic write_todos";

/// The directory limit of [`find_files_by_suffix`]. The host searches 50 directories, and skips those that git ignores.
/// hookrules does not know which directories git ignores, so its limit is higher.
const MAX_SEARCHED_DIRECTORY_COUNT: usize = 2000;

pub fn find_common_name(native_name: &str) -> Option<&'static str> {
    TOOLS.iter().find(|tool| tool.native_name == native_name)?.common_name
}

/// Normalizes `path` like the host's `resolveDefensiveToolPath` and `resolveToRealPath`: removes NUL characters, a
/// leading `@` (unless the first component exists with the `@`) and `file://`, and decodes percent escapes. A relative
/// path remains relative.
fn normalize_tool_path(event: &Event, path: &str) -> String {
    let path = path.replace('\0', "");
    let exists = |path: &str| event.disk.is_existing_path(&event.resolve_path(path));
    let path = match path.strip_prefix('@').map(|remainder| remainder.trim_start_matches(['/', '\\'])) {
        Some(remainder) if !remainder.is_empty() && !exists(path.split(['/', '\\']).next().unwrap_or(&path)) => {
            remainder
        }
        _ => &path,
    };
    percent_decode_str(path.strip_prefix("file://").unwrap_or(path)).decode_utf8_lossy().into()
}

fn parse_path_field(event: &Event, field: &str) -> ToolInput {
    ToolInput::Files(
        get_input_strings(event, &[field])
            .iter()
            .map(|path| event.resolve_path(&normalize_tool_path(event, path)))
            .collect(),
    )
}

fn parse_search_input(event: &Event, glob_field: &str) -> ToolInput {
    let mut paths: Vec<String> =
        get_input_strings(event, &["dir_path", "path"]).iter().map(|path| normalize_tool_path(event, path)).collect();
    let globs: Vec<String> =
        get_input_strings(event, &[glob_field]).iter().map(|glob| normalize_tool_path(event, glob)).collect();
    paths.extend(expand_search_globs(paths.first().map_or(".", String::as_str), globs.iter().map(String::as_str)));
    ToolInput::Files(paths.iter().map(|path| event.resolve_path(path)).collect())
}

/// Parses the input of `replace`. If a relative path does not exist, the host edits a file in a subdirectory whose path
/// has that suffix.
fn parse_replace_input(event: &Event) -> ToolInput {
    let Some(path) = event.payload.get_string("tool_input.file_path").map(|path| normalize_tool_path(event, &path))
    else {
        return ToolInput::Other;
    };
    let resolved_path = event.resolve_path(&path);
    let creates_file = event.payload.get_field("tool_input.old_string").matches_string("");
    if path.starts_with('/') || creates_file || event.disk.is_existing_path(&resolved_path) {
        return ToolInput::Files(vec![resolved_path]);
    }
    let matching_paths = find_files_by_suffix(event, &path.replace('\\', "/"));
    ToolInput::Files(if matching_paths.is_empty() { vec![resolved_path] } else { matching_paths })
}

/// Searches the working directory of `event` breadth-first for paths that end with `suffix`.
fn find_files_by_suffix(event: &Event, suffix: &str) -> Vec<String> {
    let name = suffix.rsplit('/').next().unwrap_or(suffix);
    let mut matching_paths = Vec::new();
    let mut directories = VecDeque::from([event.cwd.clone()]);
    for _ in 0..MAX_SEARCHED_DIRECTORY_COUNT {
        let Some(directory) = directories.pop_front() else { break };
        let candidate = format!("{directory}/{name}");
        if candidate.ends_with(suffix) && event.disk.is_existing_path(&candidate) {
            matching_paths.push(candidate);
        }
        let subdirectories = event
            .disk
            .list_subdirectories(&directory)
            .into_iter()
            .filter(|name| !matches!(name.as_str(), ".git" | "node_modules"));
        directories.extend(subdirectories.map(|name| format!("{directory}/{name}")));
    }
    matching_paths
}
