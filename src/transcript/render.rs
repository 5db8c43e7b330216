//! Renders a transcript as plain text, in the same format for every host.

use crate::base::json::Json;
use crate::base::secrets::mask_secrets;
use crate::base::text::escape_mentions;
use crate::host::adapter::TranscriptParser;
use crate::host::rows::{Line, SegmentKind};

const MAX_BYTES: usize = 400_000;

/// Renders one segment, a part of a message, as the input of a command. Adds the label of `segment`, masks credentials
/// in prompts and replies, and escapes `@` mentions so that an agent that reads the text attaches no file.
pub fn render_segment(segment: SegmentKind, text: &str) -> String {
    let text = text.trim_end();
    let (label, masked) = match segment {
        SegmentKind::User => ("User: ", mask_secrets(text)),
        SegmentKind::Reply => ("Assistant: ", mask_secrets(text)),
        SegmentKind::ToolCall => ("Tool call: ", text.into()),
        SegmentKind::ToolResult => ("Tool result: ", text.into()),
    };
    if text.is_empty() { String::new() } else { [label, &escape_mentions(&masked), "\n\n"].concat() }
}

/// Renders one line of a transcript. The result is empty if the line has no message text.
pub fn render_line(format: &dyn TranscriptParser, line: &[u8]) -> String {
    let mut rendered = String::new();
    if let Line::Row(row) = format.parse_line(Json::new(line)) {
        format.visit_segments(&row, &mut |segment, text| rendered += &render_segment(segment, text));
    }
    rendered
}

/// Rendered messages of up to [`MAX_BYTES`] in total, or a single longer message: a prompt or a reply is never
/// truncated.
#[derive(Default)]
pub struct Conversation {
    messages: Vec<String>,
    byte_count: usize,
}

impl Conversation {
    /// Appends `message` and returns true, or returns false without appending if the total would exceed `MAX_BYTES`.
    pub fn push_message(&mut self, message: String) -> bool {
        let has_capacity = self.byte_count == 0 || message.is_empty() || self.byte_count + message.len() <= MAX_BYTES;
        if has_capacity {
            self.byte_count += message.len();
            self.messages.push(message);
        }
        has_capacity
    }

    pub fn into_text(self) -> String {
        self.messages.concat()
    }

    /// Returns the text of messages that were pushed in reverse order.
    pub fn into_reversed_text(self) -> String {
        self.messages.into_iter().rev().collect()
    }
}
