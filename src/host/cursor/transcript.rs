//! The rows of Cursor's agent transcripts, as others have described them. They have no ids, times or tool results.

use crate::base::json::Json;
use crate::host::adapter::Transcripts;
use crate::host::preview::preview;
use crate::host::rows::{Line, Passage, Role, Row, SessionFacts, in_tag};

pub struct CursorTranscripts;

impl Transcripts for CursorTranscripts {
    fn line<'a>(&self, line: Json<'a>) -> Line<'a> {
        let [role, message] = line.get_members(["role", "message"]);
        let role = match role.get_raw_string() {
            Some(b"user") => Role::Prompt,
            Some(b"assistant") => Role::Assistant,
            _ => return Line::Foreign,
        };
        Line::Row(Row::new(role, Json::default(), message.get_member("content")))
    }

    fn passages(&self, row: &Row, out: &mut dyn FnMut(Passage, &str)) {
        for text in row.body.iter_items().filter_map(|block| block.get_member("text").decode_string()) {
            match row.role {
                // What surrounds the query is the editor's.
                Role::Prompt => out(Passage::User, in_tag(&text, "user_query").unwrap_or(&text)),
                _ => out(Passage::Reply, &text),
            }
        }
        self.calls(row, &mut |name, input| out(Passage::ToolCall, &format!("{name} {}", preview(Json::new(input)))));
    }

    fn calls(&self, row: &Row, out: &mut dyn FnMut(&str, &[u8])) {
        for [kind, name, input] in row.body.iter_items().map(|block| block.get_members(["type", "name", "input"])) {
            if kind.matches_string("tool_use") {
                out(&name.to_text(), input.as_bytes());
            }
        }
    }

    fn session(&self, _line: Json) -> Option<SessionFacts> {
        None
    }

    fn places(&self) -> &'static [&'static str] {
        &[]
    }
}
