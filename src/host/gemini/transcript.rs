//! Parses Gemini CLI's chat files. A chat file is a change log: a message is appended again each time that it grows.
//!
//! A row is a transcript line that holds one message. A segment is a part of a row: user text, assistant text, a tool
//! call or a tool result.

use super::prompt::strip_hook_context;
use super::tools::find_common_name;
use crate::base::json::Json;
use crate::host::adapter::TranscriptParser;
use crate::host::preview::format_preview;
use crate::host::rows::{
    Line, MessageRole, Row, RowId, SegmentKind, SessionMetadata, count_embedded_bytes, extract_tag_content,
};

/// The prefixes of the user and assistant messages that the host generates.
const SYNTHETIC_PREFIXES: [&str; 6] = [
    "<session_context>",
    "<state_snapshot>",
    "Got it. Thanks for the additional context!",
    "Here is the user's editor context as a JSON object.",
    "Here is a summary of changes in the user's editor context",
    "System: Please continue.",
];
/// The prefix of a prompt that the user submitted during a turn.
const QUEUED_PROMPT_PREFIX: &str = "User steering update:";

pub struct GeminiTranscriptParser;

/// Returns `display_content` if it is set. It holds the user's input, whereas `content` also includes the referenced
/// files.
fn get_display_content<'a>(content: Json<'a>, display_content: Json<'a>) -> Json<'a> {
    if display_content.is_truthy() { display_content } else { content }
}

/// Returns the non-empty texts of `content`, without the text that the host generated.
fn list_texts(content: Json<'_>) -> impl Iterator<Item = String> {
    let texts = content
        .decode_string()
        .into_iter()
        .chain(content.iter_items().filter_map(|part| part.get_member("text").decode_string()));
    texts
        // Old Gemini CLI versions have no `displayContent`, so the referenced files are dropped here.
        .take_while(|text| !text.trim_start().starts_with("--- Content from referenced files ---"))
        .map(|text| {
            strip_hook_context(
                extract_tag_content(&text, "user_input")
                    .filter(|_| text.starts_with(QUEUED_PROMPT_PREFIX))
                    .unwrap_or(&text),
            )
        })
        .filter(|text| !text.is_empty() && !SYNTHETIC_PREFIXES.iter().any(|prefix| text.starts_with(prefix)))
}

impl TranscriptParser for GeminiTranscriptParser {
    fn parse_line<'a>(&self, line: Json<'a>) -> Line<'a> {
        let [kind, id, timestamp, content, display_content, rewind_id, patch, set, session_id] = line.get_members([
            "type",
            "id",
            "timestamp",
            "content",
            "displayContent",
            "$rewindTo",
            "$patch",
            "$set",
            "sessionId",
        ]);
        if let Some(id) = RowId::from_native_id(rewind_id) {
            return Line::RewindTo(id);
        }
        let [removed_ids, ordered_ids] = patch.get_members(["removeIds", "orderIds"]);
        // A patch with `orderIds` is ignored: it is a compaction, which removes messages and moves its summary to the
        // front, but does not rewind the conversation.
        if removed_ids.is_truthy() && ordered_ids.is_missing() {
            return Line::Remove(removed_ids.iter_items().filter_map(RowId::from_native_id).collect());
        }
        let Some(id) = RowId::from_native_id(id) else {
            return if [patch, set, session_id].iter().all(|value| value.is_missing()) {
                Line::Unrecognized
            } else {
                Line::Other
            };
        };
        let visible_content = get_display_content(content, display_content);
        let role = match kind.get_raw_string() {
            Some(b"gemini") => MessageRole::Assistant,
            Some(b"user") if list_texts(visible_content).next().is_some() => MessageRole::Prompt,
            Some(b"user") => MessageRole::Host,
            _ => return Line::ParentLink { id, parent: None },
        };
        let count_attachment_bytes: fn(Json) -> usize = match role {
            MessageRole::Prompt if display_content.is_truthy() => |line| line.get_member("content").as_bytes().len(),
            _ => |line| count_embedded_bytes(line, "\"inlineData\"", &["\"data\":\""]),
        };
        Line::Row(Row { id: Some(id), count_attachment_bytes, ..Row::new(role, timestamp, line) })
    }

    fn visit_segments(&self, row: &Row, emit: &mut dyn FnMut(SegmentKind, &str)) {
        let [content, display_content] = row.body.get_members(["content", "displayContent"]);
        for text in list_texts(get_display_content(content, display_content)) {
            emit(if row.role == MessageRole::Assistant { SegmentKind::Reply } else { SegmentKind::User }, &text);
        }
        self.visit_tool_calls(row, &mut |name, input| {
            emit(
                SegmentKind::ToolCall,
                &format!("{} {}", find_common_name(name).unwrap_or(name), format_preview(Json::new(input))),
            );
        });
        for part in content.iter_items() {
            let [name, response] = part.get_member("functionResponse").get_members(["name", "response"]);
            let output = response.get_member("output");
            if name.matches_string("ask_user") && !output.is_missing() {
                for (_, answer) in Json::new(output.to_text().as_bytes()).get_member("answers").iter_members() {
                    emit(SegmentKind::User, &answer.to_text());
                }
            } else if !response.is_missing() {
                emit(SegmentKind::ToolResult, &format_preview(if output.is_missing() { response } else { output }));
            }
        }
    }

    fn visit_tool_calls(&self, row: &Row, emit: &mut dyn FnMut(&str, &[u8])) {
        for call in row.body.get_member("toolCalls").iter_items() {
            let [name, input] = call.get_members(["name", "args"]);
            emit(&name.to_text(), input.as_bytes());
        }
    }

    fn parse_session_metadata(&self, line: Json) -> Option<SessionMetadata> {
        Some(SessionMetadata {
            id: line.get_member("sessionId").decode_string()?.into(),
            directory: None,
            is_interactive: true,
        })
    }

    fn get_globs(&self) -> &'static [&'static str] {
        &["tmp/*/chats/session-*"]
    }

    fn get_directory_file(&self) -> Option<&'static str> {
        Some("../.project_root")
    }
}
