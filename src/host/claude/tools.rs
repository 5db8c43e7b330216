//! Claude Code's tools, according to `sdk-tools.d.ts` in its SDK and the tool lists of its releases.

use crate::engine::event::{Event, ToolInput};
use crate::host::tools::{
    Tool, define_tool, expand_search_globs, get_input_strings, parse_first_path_field, parse_shell_input, resolve_paths,
};

pub static TOOLS: [Tool; 18] = [
    define_tool("Bash", parse_shell_input),
    define_tool("Read", parse_file_input),
    define_tool("Edit", parse_file_input),
    define_tool("Write", parse_file_input),
    define_tool("Grep", parse_grep_input),
    define_tool("Glob", |event| parse_first_path_field(event, &["path"])),
    define_tool("Monitor", parse_shell_input).with_matching_alias("Bash"),
    define_tool("PowerShell", parse_shell_input).with_matching_alias("Bash"),
    define_tool("MultiEdit", parse_file_input).with_matching_alias("Edit"),
    define_tool("NotebookEdit", |event| parse_first_path_field(event, &["notebook_path", "file_path"])),
    define_tool("LSP", |event| parse_first_path_field(event, &["filePath"])),
    define_tool("Workflow", |event| parse_first_path_field(event, &["scriptPath"])),
    define_tool("Projects", |event| parse_first_path_field(event, &["local_path"])),
    define_tool("EnterWorktree", |event| parse_first_path_field(event, &["path"])),
    define_tool("SendUserFile", |event| parse_first_path_field(event, &["files"])),
    define_tool("SendUserMessage", |event| parse_first_path_field(event, &["attachments"])),
    define_tool("Brief", |event| parse_first_path_field(event, &["attachments"])),
    define_tool("Artifact", |event| {
        resolve_paths(event, get_input_strings(event, &["file_path", "file_paths", "out_dir"]))
    }),
];

/// The tools that have no command or path argument, separated by spaces.
pub const PATHLESS_TOOLS: &str = "Agent AskUserQuestion CronCreate CronDelete CronList DeferredToolPlaceholder \
    EnterPlanMode ExitPlanMode ExitWorktree ListAgents ListMcpResourcesTool OfferChromeSetup ProposeGoal ProposeSkills \
    PushNotification ReadMcpResourceDirTool ReadMcpResourceTool ReadNotifications RefreshMcpTools RemoteTrigger \
    ReportFindings ScheduleWakeup SendMessage ShowOnboardingRolePicker Skill Task TaskCreate TaskGet TaskList \
    TaskOutput TaskStop TaskUpdate TodoWrite ToolSearch WebFetch WebSearch";

fn parse_file_input(event: &Event) -> ToolInput {
    parse_first_path_field(event, &["file_path", "path"])
}

pub fn parse_grep_input(event: &Event) -> ToolInput {
    let mut paths = get_input_strings(event, &["path", "paths", "file_path"]);
    let globs = get_input_strings(event, &["glob", "include"]).join(" ");
    // Spaces, and commas outside braces, separate the globs.
    let mut brace_depth = 0;
    let globs = globs.split(|c| {
        brace_depth += i32::from(c == '{') - i32::from(c == '}');
        c == ' ' || (c == ',' && brace_depth == 0)
    });
    paths.extend(expand_search_globs(paths.first().map_or(".", String::as_str), globs));
    resolve_paths(event, paths)
}
