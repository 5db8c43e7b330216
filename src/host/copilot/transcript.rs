//! Parses Copilot CLI's `events.jsonl`.
//!
//! A row is a transcript line that holds one message. A segment is a part of a row: user text, assistant text, a tool
//! call or a tool result.

use super::TOOLS;
use crate::base::json::Json;
use crate::base::time::Duration;
use crate::host::adapter::TranscriptParser;
use crate::host::preview::format_preview;
use crate::host::rows::{Line, MessageRole, Row, RowId, SegmentKind, SessionMetadata, count_embedded_bytes};

pub struct CopilotTranscriptParser;

impl TranscriptParser for CopilotTranscriptParser {
    fn parse_line<'a>(&self, line: Json<'a>) -> Line<'a> {
        let [kind, id, timestamp, data, subagent_id] = line.get_members(["type", "id", "timestamp", "data", "agentId"]);
        let (role, text_id) = match kind.get_raw_string() {
            _ if data.is_missing() || id.is_missing() => return Line::Unrecognized,
            _ if !subagent_id.is_missing() => return Line::Other,
            Some(b"user.message") => {
                let [content, source, delivery] = data.get_members(["content", "source", "delivery"]);
                // The host sets `source` on the messages that it generates, such as a skill's text.
                if source.is_truthy() && !source.matches_string("user") {
                    return Line::Other;
                }
                let role =
                    if delivery.matches_string("steering") { MessageRole::QueuedPrompt } else { MessageRole::Prompt };
                (role, RowId::from_native_id(content).filter(|_| !delivery.matches_string("idle")))
            }
            Some(b"assistant.message") => (MessageRole::Assistant, None),
            Some(b"tool.execution_complete") => (MessageRole::Host, None),
            Some(b"hook.end") if data.get_member("hookType").matches_string("agentStop") => {
                return RowId::from_native_id(data.get_member("output").get_member("reason"))
                    .map_or(Line::Other, Line::Injection);
            }
            _ => return Line::Other,
        };
        let count_attachment_bytes = |line: Json| count_embedded_bytes(line, "\"mimeType\"", &["\"data\":\""]);
        Line::Row(Row {
            id: RowId::from_native_id(id),
            text_id,
            line,
            count_attachment_bytes,
            ..Row::new(role, timestamp, data)
        })
    }

    fn visit_segments(&self, row: &Row, emit: &mut dyn FnMut(SegmentKind, &str)) {
        let [content, result, error] = row.body.get_members(["content", "result", "error"]);
        match row.role {
            MessageRole::Prompt | MessageRole::QueuedPrompt => emit(SegmentKind::User, &content.to_text()),
            MessageRole::Assistant => emit(SegmentKind::Reply, &content.decode_string().unwrap_or_default()),
            MessageRole::Host if result.is_missing() => {
                emit(SegmentKind::ToolResult, &format_preview(error.get_member("message")))
            }
            MessageRole::Host => emit(SegmentKind::ToolResult, &format_preview(result.get_member("content"))),
        }
        self.visit_tool_calls(row, &mut |name, input| {
            let common_name =
                TOOLS.iter().find(|tool| tool.native_name.eq_ignore_ascii_case(name)).and_then(|tool| tool.common_name);
            emit(
                SegmentKind::ToolCall,
                &format!("{} {}", common_name.unwrap_or(name), format_preview(Json::new(input))),
            );
        });
    }

    fn visit_tool_calls(&self, row: &Row, emit: &mut dyn FnMut(&str, &[u8])) {
        for call in row.body.get_member("toolRequests").iter_items() {
            match call.get_members(["name", "arguments"]) {
                [name, patch] if patch.get_raw_string().is_some() => {
                    emit(&name.to_text(), format!("{{\"command\":{patch}}}").as_bytes())
                }
                [name, input] => emit(&name.to_text(), input.as_bytes()),
            }
        }
    }

    fn parse_session_metadata(&self, line: Json) -> Option<SessionMetadata> {
        let [id, context] = line.get_member("data").get_members(["sessionId", "context"]);
        Some(SessionMetadata {
            id: id.decode_string()?.into(),
            directory: context.get_member("cwd").decode_string().map(Into::into),
            is_interactive: true,
        })
    }

    fn get_globs(&self) -> &'static [&'static str] {
        &["session-state/*/*events.jsonl"]
    }

    fn get_write_delay(&self) -> Duration {
        Duration::from_millis(400)
    }

    fn has_unique_names(&self) -> bool {
        false
    }
}
