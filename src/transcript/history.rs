//! Reconstructs the hook events that a transcript implies, from its rows (messages). A scan first records only the byte
//! offset of each event's row, so that all events can be sorted by time in little memory. The payload of each event is
//! read when the event is replayed.

use std::fs::File;
use std::io;

use thiserror::Error;

use super::index::{IndexedRow, TranscriptIndex};
use super::lines::{self, LineReader};
use super::sessions;
use crate::base::json::{Json, quote_string};
use crate::base::paths::get_file_name;
use crate::base::time::{Duration, Time};
use crate::host;
use crate::host::rows::{Line, MessageRole, RowId, SegmentKind, SessionMetadata};
use crate::rules::events::EventName;
use crate::rules::host::Host;
use crate::rules::timeline::TranscriptMetrics;

pub struct PastSession {
    pub host: Host,
    pub path: String,
    pub metadata: SessionMetadata,
}

#[derive(Clone, Copy, PartialEq)]
enum ReplayEventKind {
    Start,
    Prompt,
    ToolCalls,
    Stop,
    End,
}

/// A position in a transcript at which events fired.
#[derive(Clone, Copy)]
pub struct ReplayEvent {
    pub at: Time,
    kind: ReplayEventKind,
    row_id: RowId,
    /// The byte offset of the row's line in the file.
    offset: u64,
    /// The length of the row's line in bytes.
    length: u32,
    prompt_count: u32,
    file_size: u64,
    conversation_size: u64,
    turn_started_at: Time,
}

#[derive(Debug, Error)]
pub enum HistoryError {
    #[error(transparent)]
    Unreadable(#[from] io::Error),
    #[error("the file is in no transcript format of {0} that this version of hookrules supports")]
    UnrecognizedFormat(&'static str),
    #[error("the transcript has no session ID")]
    NoSession,
}

/// A session and its events, or `Ok(None)` if the session has no messages.
pub type TranscriptScan = Result<Option<(PastSession, Vec<ReplayEvent>)>, HistoryError>;

pub fn scan_transcript(host: Host, path: &str) -> TranscriptScan {
    if !std::fs::metadata(path)?.is_file() {
        return Err(io::Error::other("the path is not a regular file").into());
    }
    let file = File::open(path)?;
    let format = host::get_adapter(host).transcripts;
    let mut index = TranscriptIndex::new(get_file_name(path));
    let mut collector = ReplayEventCollector::default();
    LineReader::new(&file).visit_lines(0, |bytes, length| {
        let line = format.parse_line(Json::new(bytes));
        if let (Ok(Some(indexed_row)), Line::Row(row)) = (index.add_line(&line, length), &line) {
            let mut has_tool_calls = false;
            if row.role == MessageRole::Assistant {
                format.visit_tool_calls(row, &mut |_, _| has_tool_calls = true);
            }
            collector.add_row(&index, indexed_row, has_tool_calls);
        }
        true
    })?;
    if !index.is_format_recognized() {
        return Err(HistoryError::UnrecognizedFormat(host.get_display_name()));
    }
    let events = collector.into_events(&index, file.metadata()?.modified()?);
    if events.is_empty() {
        return Ok(None);
    }
    let metadata = sessions::read_session_metadata(host, path, &file).ok_or(HistoryError::NoSession)?;
    Ok(Some((PastSession { host, path: path.into(), metadata }, events)))
}

#[derive(Default)]
struct ReplayEventCollector {
    events: Vec<ReplayEvent>,
    /// The Stop event that ends the turn, unless the assistant continues.
    pending_stop: Option<ReplayEvent>,
    /// An `End` event at the most recent row.
    last_row_event: Option<ReplayEvent>,
}

impl ReplayEventCollector {
    fn add_row(&mut self, index: &TranscriptIndex, row: IndexedRow, has_tool_calls: bool) {
        let previous_time = self.last_row_event.map_or(Time::MIN, |event| event.at);
        // Never let the time decrease: the clocks of a host's components differ slightly, and the order of the rows is
        // authoritative.
        let at = row.at.unwrap_or(Time::MIN).max(previous_time);
        let build_event = |kind| ReplayEvent {
            at,
            kind,
            row_id: row.id,
            offset: row.offset,
            length: row.length as u32,
            prompt_count: index.prompt_count as u32,
            file_size: index.offset,
            conversation_size: index.conversation_size,
            turn_started_at: index.last_prompt_at.unwrap_or(at),
        };
        if self.last_row_event.is_none() {
            self.events.push(ReplayEvent {
                prompt_count: 0,
                file_size: 0,
                conversation_size: 0,
                ..build_event(ReplayEventKind::Start)
            });
        }
        let is_revision_of_last_row = self.last_row_event.is_some_and(|event| event.row_id == row.id);
        if row.is_revision() && !is_revision_of_last_row {
            return;
        }
        match row.role {
            MessageRole::Prompt | MessageRole::QueuedPrompt if !is_revision_of_last_row => {
                self.events.extend(self.pending_stop.take());
                self.events.push(build_event(ReplayEventKind::Prompt));
            }
            MessageRole::Assistant if has_tool_calls => {
                self.pending_stop = None;
                self.events.pop_if(|previous| previous.row_id == row.id && previous.kind == ReplayEventKind::ToolCalls);
                self.events.push(build_event(ReplayEventKind::ToolCalls));
            }
            MessageRole::Assistant => self.pending_stop = Some(build_event(ReplayEventKind::Stop)),
            _ => {}
        }
        self.last_row_event = Some(build_event(ReplayEventKind::End));
    }

    /// Returns the events, including the final Stop and `End`. Leading events without a timestamp get the first known
    /// timestamp, or else `modified_at`, the modification time of the file.
    fn into_events(mut self, index: &TranscriptIndex, modified_at: std::time::SystemTime) -> Vec<ReplayEvent> {
        self.events.extend(self.pending_stop);
        self.events.extend(self.last_row_event.map(|event| ReplayEvent { file_size: index.offset, ..event }));
        let first_known_time = self.events.iter().map(|event| event.at).find(|&at| at != Time::MIN);
        let fallback_time =
            first_known_time.or(jiff::Timestamp::try_from(modified_at).ok().map(Time::from)).unwrap_or_default();
        for event in self.events.iter_mut().take_while(|event| event.at == Time::MIN) {
            (event.at, event.turn_started_at) = (fallback_time, fallback_time);
        }
        self.events
    }
}

impl ReplayEvent {
    /// Returns a key that is the same in a session and in its fork: the row ID, and whether the event is a Stop.
    /// Returns `None` for `Start` and `End`, which each session has separately.
    pub fn get_deduplication_key(&self) -> Option<(RowId, bool)> {
        let is_per_session = matches!(self.kind, ReplayEventKind::Start | ReplayEventKind::End);
        (!is_per_session).then_some((self.row_id, self.kind == ReplayEventKind::Stop))
    }

    pub fn get_transcript_metrics(&self) -> TranscriptMetrics {
        TranscriptMetrics {
            size: Some(self.file_size),
            conversation_size: Some(self.conversation_size),
            prompt_count: Some(self.prompt_count.into()),
            turn_time: Some((self.at - self.turn_started_at).max(Duration::ZERO)),
        }
    }

    /// Calls `fire` with the payload of each event, as the host of `session` would have sent it.
    pub fn read_payloads(&self, session: &PastSession, file: &File, fire: &mut dyn FnMut(Vec<u8>)) -> io::Result<()> {
        let adapter = host::get_adapter(session.host);
        let mut fire_event = |event: EventName, fields: &[&[u8]]| {
            let native_name =
                adapter.find_event_support(&event).and_then(|support| support.native_name).unwrap_or(event.as_str());
            let [id, cwd, path] =
                [&session.metadata.id, session.metadata.directory.as_deref().unwrap_or("/"), &session.path]
                    .map(quote_string);
            let common_fields = format!(
                r#"{{"hook_event_name":"{native_name}","session_id":{id},"cwd":{cwd},"transcript_path":{path},"#
            );
            fire([&[common_fields.as_bytes()], fields, &[b"}"]].concat().concat());
        };
        let mut bytes = Vec::new();
        match self.kind {
            ReplayEventKind::Start => fire_event(EventName::SessionStart, &[br#""source":"startup""#]),
            ReplayEventKind::End => fire_event(EventName::SessionEnd, &[br#""reason":"other""#]),
            _ => lines::read_line_at(file, self.offset, self.length.into(), &mut bytes)?,
        }
        let Line::Row(row) = adapter.transcripts.parse_line(Json::new(&bytes)) else { return Ok(()) };
        let quote_segments = |expected_kind: SegmentKind| {
            let mut texts = Vec::new();
            adapter.transcripts.visit_segments(&row, &mut |segment, text| {
                texts.extend((segment == expected_kind).then(|| text.to_owned()))
            });
            quote_string(texts.join("\n").trim())
        };
        match self.kind {
            ReplayEventKind::Prompt => fire_event(
                EventName::UserPromptSubmit,
                &[br#""prompt":"#, quote_segments(SegmentKind::User).as_bytes()],
            ),
            ReplayEventKind::Stop => {
                let reply = quote_segments(SegmentKind::Reply);
                fire_event(
                    EventName::Stop,
                    &[br#""stop_hook_active":false,"last_assistant_message":"#, reply.as_bytes()],
                );
            }
            _ => {
                let mut call_number = 0;
                adapter.transcripts.visit_tool_calls(&row, &mut |name, input| {
                    call_number += 1;
                    let tool_fields = format!(
                        r#""tool_name":{},"tool_use_id":"{}-{call_number}","tool_input":"#,
                        quote_string(name),
                        self.offset
                    );
                    let input = if input.starts_with(b"{") { input } else { b"{}" };
                    fire_event(EventName::PreToolUse, &[tool_fields.as_bytes(), input]);
                    fire_event(EventName::PostToolUse, &[tool_fields.as_bytes(), input]);
                });
            }
        }
        Ok(())
    }
}
