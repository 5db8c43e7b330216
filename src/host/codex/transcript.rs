//! Parses Codex's transcripts (rollout files), which have three formats.
//!
//! - Lines with an `ordinal` have each message and call as an `item_completed` event.
//! - Lines without an `ordinal` have `user_message` and `agent_message` events, and calls only as response items.
//! - The first Codex versions wrote each response item as the line itself, not under `payload`.
//!
//! A row is a transcript line that holds one message. A segment is a part of a row: user text, assistant text, a tool
//! call or a tool result.

use serde_json::json;

use crate::base::digest::Digest;
use crate::base::json::Json;
use crate::host::adapter::TranscriptParser;
use crate::host::preview::format_preview;
use crate::host::rows::{
    Line, MessageRole, Row, RowId, SegmentKind, SessionMetadata, count_embedded_bytes, strip_tags,
};

/// The tags that enclose the text that the host inserts into a user message.
const SYNTHETIC_TAGS: [&str; 4] = ["environment_context", "user_instructions", "user_action", "turn_aborted"];
/// An editor integration inserts its open files and its selection into the prompt, before this heading.
const REQUEST_HEADING: &str = "## My request for Codex:";
const SHELL_TOOLS: [&str; 4] = ["shell", "shell_command", "exec_command", "container.exec"];

pub struct CodexTranscriptParser;

impl TranscriptParser for CodexTranscriptParser {
    fn parse_line<'a>(&self, line: Json<'a>) -> Line<'a> {
        let [kind, payload, timestamp, ordinal] = line.get_members(["type", "payload", "timestamp", "ordinal"]);
        let build_row = |role, body| Row {
            count_attachment_bytes: |body| count_embedded_bytes(body, ";base64,", &[";base64,"]),
            ..Row::new(role, timestamp, body)
        };
        if payload.is_missing() {
            return parse_legacy_line(line, kind, build_row);
        }
        if kind.matches_string("session_meta") {
            return RowId::from_native_id(payload.get_member("id")).map_or(Line::Other, Line::Header);
        }
        let payload_type = payload.get_member("type");
        let role = match (kind.get_raw_string().unwrap_or_default(), payload_type.get_raw_string().unwrap_or_default())
        {
            (b"event_msg", b"item_completed") => return parse_completed_item(payload, build_row),
            (b"event_msg", b"thread_rolled_back") => {
                return Line::RollBack(payload.get_member("num_turns").to_text().parse().unwrap_or(0));
            }
            (b"event_msg", b"user_message") => Some(classify_user_message(payload)),
            (b"event_msg", b"agent_message") => Some(MessageRole::Assistant),
            // Each message is repeated as a response item, among synthetic messages, so only tool items are used.
            (b"response_item", _) if ordinal.is_missing() || has_user_answers(payload.get_member("output")) => {
                classify_tool_item(payload_type)
            }
            _ => None,
        };
        role.map_or(Line::Other, |role| Line::Row(build_row(role, payload)))
    }

    fn visit_segments(&self, row: &Row, emit: &mut dyn FnMut(SegmentKind, &str)) {
        let [kind, changes, output, aggregated_output] =
            row.body.get_members(["type", "changes", "output", "aggregated_output"]);
        if kind.matches_string("FileChange") {
            return emit(SegmentKind::ToolCall, &format!("Edit {}", format_preview(changes)));
        }
        self.visit_tool_calls(row, &mut |name, input| {
            let (name, display_input) = match name {
                "Bash" => (name, Json::new(input).get_member("command")),
                "apply_patch" => ("Edit", Json::new(input).get_member("command")),
                _ => (name, Json::new(input)),
            };
            emit(SegmentKind::ToolCall, &format!("{name} {}", format_preview(display_input)));
        });
        if has_user_answers(output) {
            for (_, response) in Json::new(output.to_text().as_bytes()).get_member("answers").iter_members() {
                response
                    .get_member("answers")
                    .iter_items()
                    .for_each(|answer| emit(SegmentKind::User, &answer.to_text()));
            }
        } else if let Some(result) = [output, aggregated_output].into_iter().find(|result| !result.is_missing()) {
            emit(SegmentKind::ToolResult, &format_preview(result));
        }
        if row.role != MessageRole::Host {
            let segment_kind = if row.role == MessageRole::Assistant { SegmentKind::Reply } else { SegmentKind::User };
            list_texts(row.body).for_each(|text| {
                emit(segment_kind, &if row.role.is_user_input() { extract_user_input(&text) } else { text })
            });
        }
    }

    fn visit_tool_calls(&self, row: &Row, emit: &mut dyn FnMut(&str, &[u8])) {
        let [kind, name, arguments, input] = row.body.get_members(["type", "name", "arguments", "input"]);
        let to_command_input = |text: &str| json!({"command": text}).to_string().into_bytes();
        match kind.get_raw_string().unwrap_or_default() {
            b"CommandExecution" => emit("Bash", &to_command_input(&extract_script(row.body))),
            b"local_shell_call" => emit("Bash", &to_command_input(&extract_script(row.body.get_member("action")))),
            b"function_call" if SHELL_TOOLS.iter().any(|tool| name.matches_string(tool)) => {
                emit("Bash", &to_command_input(&extract_script(Json::new(arguments.to_text().as_bytes()))));
            }
            b"function_call" => emit(&name.to_text(), arguments.to_text().as_bytes()),
            b"custom_tool_call" => emit(&name.to_text(), &to_command_input(&input.to_text())),
            b"FileChange" => {
                let format_header = |(path, _)| format!("*** Update File: {}\n", String::from_utf8_lossy(path));
                emit(
                    "apply_patch",
                    &to_command_input(
                        &row.body.get_member("changes").iter_members().map(format_header).collect::<String>(),
                    ),
                );
            }
            b"McpToolCall" => {
                let [server, tool] = row.body.get_members(["server", "tool"]).map(Json::to_text);
                emit(&format!("mcp__{server}__{tool}"), arguments.as_bytes());
            }
            _ => {}
        }
    }

    fn parse_session_metadata(&self, line: Json) -> Option<SessionMetadata> {
        let header = Some(line.get_member("payload")).filter(|payload| !payload.is_missing()).unwrap_or(line);
        let [id, cwd, originator, source] = header.get_members(["id", "cwd", "originator", "source"]);
        [id, cwd, originator].iter().any(|value| !value.is_missing()).then(|| SessionMetadata {
            id: id.to_text().into(),
            directory: cwd.decode_string().map(Into::into),
            is_interactive: !(source.matches_string("exec")
                || source.matches_string("mcp")
                || originator.matches_string("codex_exec")),
        })
    }

    fn get_globs(&self) -> &'static [&'static str] {
        &["sessions/*/*/*/rollout-*", "archived_sessions/rollout-*"]
    }
}

fn parse_completed_item<'a>(payload: Json<'a>, build_row: impl Fn(MessageRole, Json<'a>) -> Row<'a>) -> Line<'a> {
    let [turn_id, item] = payload.get_members(["turn_id", "item"]);
    let role = match item.get_member("type").get_raw_string().unwrap_or_default() {
        b"UserMessage" => MessageRole::Prompt,
        b"AgentMessage" | b"Plan" | b"CommandExecution" | b"FileChange" | b"McpToolCall" => MessageRole::Assistant,
        _ => return Line::Other,
    };
    // The row id includes the turn id, because some model providers number their items from 1 in each response.
    let id = item
        .get_member("id")
        .get_raw_string()
        .map(|id| RowId::new(Digest::from_bytes(turn_id.as_bytes()).chain_bytes(id)));
    Line::Row(Row { id, ..build_row(role, item) })
}

/// Parses a line in the format of the first Codex versions, which has no `payload`.
fn parse_legacy_line<'a>(
    line: Json<'a>,
    kind: Json<'a>,
    build_row: impl Fn(MessageRole, Json<'a>) -> Row<'a>,
) -> Line<'a> {
    let [role, id, timestamp] = line.get_members(["role", "id", "timestamp"]);
    if kind.matches_string("message") && !role.is_missing() {
        return Line::Row(build_row(
            if role.matches_string("assistant") { MessageRole::Assistant } else { classify_user_message(line) },
            line,
        ));
    }
    match (classify_tool_item(kind), RowId::from_native_id(id)) {
        (Some(role), _) => Line::Row(build_row(role, line)),
        (None, Some(id)) if kind.is_missing() && !timestamp.is_missing() => Line::Header(id),
        _ => Line::Unrecognized,
    }
}

fn classify_user_message(message: Json) -> MessageRole {
    let is_synthetic = |text: String| text.starts_with('<') && extract_user_input(&text).is_empty();
    if list_texts(message).next().is_some_and(is_synthetic) { MessageRole::Host } else { MessageRole::Prompt }
}

fn classify_tool_item(kind: Json) -> Option<MessageRole> {
    match kind.get_raw_string()? {
        b"function_call" | b"custom_tool_call" | b"local_shell_call" => Some(MessageRole::Assistant),
        b"function_call_output" | b"custom_tool_call_output" => Some(MessageRole::Host),
        _ => None,
    }
}

/// Returns true if `output` is from `request_user_input`, whose output is JSON in a string.
fn has_user_answers(output: Json) -> bool {
    output.as_bytes().starts_with(br#""{\"answers\":"#)
}

fn list_texts(message: Json<'_>) -> impl Iterator<Item = String> {
    let [message_text, plan, content] = message.get_members(["message", "text", "content"]);
    [message_text, plan]
        .into_iter()
        .chain(content.iter_items().map(|part| part.get_member("text")))
        .filter_map(Json::decode_string)
        .map(Into::into)
}

/// Returns `text` without the editor context before [`REQUEST_HEADING`] and without the [`SYNTHETIC_TAGS`] elements.
fn extract_user_input(text: &str) -> String {
    let request = text.starts_with('#').then(|| text.split_once(REQUEST_HEADING)).flatten();
    strip_tags(request.map_or(text, |(_, request)| request), &SYNTHETIC_TAGS)
}

/// Returns the script of `call`. Its command is a script, or an argv that usually consists of a shell, a flag and a
/// script.
fn extract_script(call: Json) -> String {
    let [command, cmd] = call.get_members(["command", "cmd"]);
    let argv: Vec<_> = command.iter_items().map(Json::to_text).collect();
    match argv.as_slice() {
        [] => command.decode_string().or(cmd.decode_string()).unwrap_or_default().into(),
        [_, flag, script] if matches!(&**flag, "-c" | "-lc") => script.to_string(),
        _ => shlex::try_join(argv.iter().map(|argument| &**argument)).unwrap_or_default(),
    }
}
