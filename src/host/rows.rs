//! The host-independent model of a transcript line. A row is a line that holds one message of the conversation.

use serde::{Deserialize, Serialize};

use crate::base::digest::Digest;
use crate::base::json::Json;
use crate::engine::environment::TranscriptCheckpoint;

/// Identifies a row, even after the row is copied or moved. The id is stored as a transcript checkpoint: the position
/// up to which a rule has processed the transcript.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct RowId(u64);

/// The bit that is set in every id. A checkpoint without this bit was written by hookrules 0.1.0, and is a byte
/// offset in the transcript file.
const ROW_ID_FLAG: u64 = 1 << 63;

impl RowId {
    pub fn new(digest: Digest) -> Self {
        Self(digest.as_u64() | ROW_ID_FLAG)
    }

    /// Hashes `id`, the host's native id of a row. Returns `None` if `id` is not a string.
    pub fn from_native_id(id: Json) -> Option<Self> {
        id.get_raw_string().map(|id| Self::new(Digest::from_bytes(id)))
    }

    pub fn from_checkpoint(checkpoint: TranscriptCheckpoint) -> Option<Self> {
        (checkpoint.0 & ROW_ID_FLAG != 0).then_some(Self(checkpoint.0))
    }

    pub fn to_checkpoint(self) -> TranscriptCheckpoint {
        TranscriptCheckpoint(self.0)
    }

    pub fn to_bytes(self) -> [u8; 8] {
        self.0.to_le_bytes()
    }
}

/// The classification of one transcript line.
pub enum Line<'a> {
    Row(Row<'a>),
    /// A line that is not part of the conversation, but that other lines may refer to.
    ParentLink {
        id: RowId,
        parent: Option<RowId>,
    },
    /// Starts the rows of the session with this id. In a forked session, the copied rows follow their original header.
    Header(RowId),
    /// Removes the row with this id and all subsequent rows from the conversation.
    RewindTo(RowId),
    /// Removes this number of turns from the end of the conversation.
    RollBack(usize),
    /// Removes the rows with these ids from the conversation.
    Remove(Vec<RowId>),
    /// A hook has denied a Stop, with a reason that the host will record as a prompt. The id is the hash of the reason.
    Injection(RowId),
    /// Metadata of the host.
    Other,
    /// A line that is not in this host's format.
    Unrecognized,
}

/// A message of the user or the assistant.
pub struct Row<'a> {
    pub role: MessageRole,
    /// A subsequent row with the same id replaces this row.
    pub id: Option<RowId>,
    /// The id of the line that this row responds to. A prompt whose parent is in a previous turn removes the turns in
    /// between.
    pub parent: Option<RowId>,
    /// The hash of the row's text, if that text may be the reason of a preceding [`Line::Injection`].
    pub text_id: Option<RowId>,
    pub timestamp: Json<'a>,
    /// Counts the bytes of the images and files in `line`. It is a function because only size computations need the
    /// count.
    pub count_attachment_bytes: fn(Json) -> usize,
    /// The JSON that `count_attachment_bytes` is applied to: the complete line, or by default `body`.
    pub line: Json<'a>,
    /// The part of `line` that holds the text.
    pub body: Json<'a>,
    /// The metadata that the host adds to a tool result.
    pub details: Json<'a>,
}

impl<'a> Row<'a> {
    pub fn new(role: MessageRole, timestamp: Json<'a>, body: Json<'a>) -> Self {
        Self {
            role,
            id: None,
            parent: None,
            text_id: None,
            timestamp,
            count_attachment_bytes: |_| 0,
            line: body,
            body,
            details: Json::default(),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum MessageRole {
    /// A user prompt that starts a turn.
    Prompt,
    /// A prompt that the user submitted during a turn.
    QueuedPrompt,
    Assistant,
    /// A tool result, or a user message that the host generated.
    Host,
}

impl MessageRole {
    pub fn is_user_input(self) -> bool {
        matches!(self, Self::Prompt | Self::QueuedPrompt)
    }
}

/// The kind of a text segment of a row.
#[derive(Clone, Copy, PartialEq)]
pub enum SegmentKind {
    /// Text that the user wrote.
    User,
    /// Text that the assistant wrote.
    Reply,
    ToolCall,
    ToolResult,
}

/// The metadata that a transcript records about its session.
pub struct SessionMetadata {
    pub id: String,
    /// The initial working directory of the session.
    pub directory: Option<String>,
    pub is_interactive: bool,
}

/// Returns the total length of the string contents that follow any of `prefixes` in `line`, or 0 if `line` is shorter
/// than 1000 bytes or does not contain `marker`. Each prefix ends inside a JSON string. A quote inside a string is
/// escaped, so a prefix that contains quotes matches only the JSON structure of `line`.
pub fn count_embedded_bytes(line: Json, marker: &str, prefixes: &[&str]) -> usize {
    let line = line.as_bytes();
    if line.len() < 1000 || memchr::memmem::find(line, marker.as_bytes()).is_none() {
        return 0;
    }
    let start_offsets =
        prefixes.iter().flat_map(|prefix| memchr::memmem::find_iter(line, prefix).map(|offset| offset + prefix.len()));
    start_offsets.filter_map(|start| memchr::memchr(b'"', &line[start..])).sum()
}

/// Returns `text` without the `<tag>…</tag>` elements of `tags`, in which hosts insert generated text into a user
/// message.
pub fn strip_tags(text: &str, tags: &[&str]) -> String {
    let mut text = text.to_owned();
    for tag in tags {
        if !text.contains(tag) {
            continue;
        }
        let (opening_tag, closing_tag) = (format!("<{tag}>"), format!("</{tag}>"));
        let mut retained_text = String::new();
        let mut remainder = text.as_str();
        while let Some((before, inside)) = remainder.split_once(&opening_tag)
            && let Some((_, after)) = inside.split_once(&closing_tag)
        {
            retained_text += before;
            remainder = after;
        }
        text = retained_text + remainder;
    }
    text.trim().into()
}

/// Returns the trimmed part of `text` between `<tag>` and `</tag>`.
pub fn extract_tag_content<'a>(text: &'a str, tag: &str) -> Option<&'a str> {
    Some(text.split_once(&format!("<{tag}>"))?.1.rsplit_once(&format!("</{tag}>"))?.0.trim())
}
