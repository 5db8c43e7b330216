//! Parses OpenCode's messages. OpenCode stores them in a database, so the plugin sends them, and the hook writes one
//! message per line.
//!
//! A row is a transcript line that holds one message. A segment is a part of a row: user text, assistant text, a tool
//! call or a tool result.

use super::TOOLS;
use crate::base::json::Json;
use crate::host::adapter::TranscriptParser;
use crate::host::preview::format_preview;
use crate::host::rows::{Line, MessageRole, Row, RowId, SegmentKind, SessionMetadata};

pub struct OpenCodeTranscriptParser;

/// Returns the text of a message's `parts`, without the synthetic parts of the host or a plugin. Returns `None` if no
/// text remains.
pub fn extract_authored_text(parts: Json) -> Option<String> {
    let mut texts = Vec::new();
    for [kind, text, synthetic] in parts.iter_items().map(|part| part.get_members(["type", "text", "synthetic"])) {
        if kind.matches_string("text") && !synthetic.is_true() {
            texts.extend(text.decode_string().map(|text| unquote_prompt(&text)));
        }
    }
    Some(texts.join("\n")).filter(|text| !text.is_empty())
}

/// Removes the quotes that `opencode run` adds around a prompt that contains a space.
fn unquote_prompt(text: &str) -> String {
    let inner = text.strip_prefix('"').and_then(|remainder| remainder.strip_suffix('"'));
    let is_quoted_by_host = |inner: &&str| inner.contains(' ') && !inner.replace("\\\"", "").contains('"');
    inner.filter(is_quoted_by_host).map_or(text.into(), |inner| inner.replace("\\\"", "\""))
}

/// Returns the tool name and the `state` object of each tool call in `parts`.
fn list_tool_parts(parts: Json<'_>) -> impl Iterator<Item = [Json<'_>; 2]> {
    parts.iter_items().map(|part| part.get_members(["tool", "state"])).filter(|[tool, _]| !tool.is_missing())
}

impl TranscriptParser for OpenCodeTranscriptParser {
    fn parse_line<'a>(&self, line: Json<'a>) -> Line<'a> {
        let [info, parts] = line.get_members(["info", "parts"]);
        let [id, role, time, summary] = info.get_members(["id", "role", "time", "summary"]);
        let role = match role.get_raw_string() {
            _ if summary.is_true() => return Line::Other,
            Some(b"assistant") => MessageRole::Assistant,
            Some(b"user") if extract_authored_text(parts).is_some() => MessageRole::Prompt,
            Some(_) => return Line::Other,
            None => return Line::Unrecognized,
        };
        Line::Row(Row { id: RowId::from_native_id(id), ..Row::new(role, time.get_member("created"), parts) })
    }

    fn visit_segments(&self, row: &Row, emit: &mut dyn FnMut(SegmentKind, &str)) {
        emit(
            if row.role == MessageRole::Prompt { SegmentKind::User } else { SegmentKind::Reply },
            &extract_authored_text(row.body).unwrap_or_default(),
        );
        for [tool, state] in list_tool_parts(row.body) {
            let [input, output] = state.get_members(["input", "output"]);
            let common_name = TOOLS
                .iter()
                .find(|known_tool| tool.matches_string(known_tool.native_name))
                .and_then(|known_tool| known_tool.common_name);
            emit(
                SegmentKind::ToolCall,
                &format!("{} {}", common_name.unwrap_or(&tool.to_text()), format_preview(input)),
            );
            if tool.matches_string("question") {
                emit(SegmentKind::User, &output.to_text());
            } else {
                emit(SegmentKind::ToolResult, &format_preview(output));
            }
        }
    }

    fn visit_tool_calls(&self, row: &Row, emit: &mut dyn FnMut(&str, &[u8])) {
        for [tool, state] in list_tool_parts(row.body) {
            emit(&tool.to_text(), state.get_member("input").as_bytes());
        }
    }

    fn parse_session_metadata(&self, _line: Json) -> Option<SessionMetadata> {
        None
    }

    fn get_globs(&self) -> &'static [&'static str] {
        &[]
    }

    fn get_inline_field(&self) -> Option<&'static str> {
        Some("messages")
    }
}
