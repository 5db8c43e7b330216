//! Parses Claude Code's transcripts. Each row refers to its parent, so the rows form a tree, of which one branch is
//! active.
//!
//! A row is a transcript line that holds one message. A segment is a part of a row: user text, assistant text, a tool
//! call or a tool result.

use crate::base::digest::Digest;
use crate::base::json::Json;
use crate::host::adapter::TranscriptParser;
use crate::host::preview::format_preview;
use crate::host::rows::{
    Line, MessageRole, Row, RowId, SegmentKind, SessionMetadata, count_embedded_bytes, extract_tag_content, strip_tags,
};

/// The prefixes of user rows that the host generated. A slash command that is sent to the model starts with
/// `<command-message>`. A command that the host handles, such as `/model`, starts with `<command-name>`.
const SYNTHETIC_PREFIXES: [&str; 8] = [
    "<command-name>",
    "<local-command-",
    "<bash-",
    "<task-notification>",
    "<teammate-message",
    "<channel source=",
    "<user-prompt-submit-hook>",
    "[Request interrupted",
];
/// The tags that enclose the text that the host inserts into a user message.
const SYNTHETIC_TAGS: [&str; 5] =
    ["system-reminder", "ide_opened_file", "ide_selection", "ide_diagnostics", "user-prompt-submit-hook"];
/// The types of the lines that are nodes of the tree.
const TREE_NODE_TYPES: [&str; 5] = ["user", "assistant", "attachment", "system", "progress"];
/// The types of metadata lines. The list is incomplete, but suffices to recognize a transcript that has no row yet.
const METADATA_TYPES: [&str; 8] = [
    "mode",
    "permission-mode",
    "queue-operation",
    "file-history-snapshot",
    "summary",
    "last-prompt",
    "custom-title",
    "worktree-state",
];
/// The only attachment type that can contain user input.
const QUEUED_COMMAND_TYPE: &str = "queued_command";
/// The result of a call that the user rejected starts with the first string. The user's reason follows the second
/// string.
const REJECTION_MARKERS: [&str; 2] = ["The user doesn't want to proceed", "the user said:"];

pub struct ClaudeTranscriptParser;

#[derive(Default)]
struct LineFields<'a> {
    kind: Json<'a>,
    uuid: Json<'a>,
    parent_uuid: Json<'a>,
    session_id: Json<'a>,
    timestamp: Json<'a>,
    message: Json<'a>,
    attachment: Json<'a>,
    /// The `toolUseResult` member: the metadata of a tool result.
    details: Json<'a>,
    origin: Json<'a>,
    prompt_source: Json<'a>,
    /// True if the line has `isMeta` or `isSidechain`, which exclude its text from the conversation.
    is_meta: bool,
    is_compaction_summary: bool,
}

impl TranscriptParser for ClaudeTranscriptParser {
    fn parse_line<'a>(&self, line: Json<'a>) -> Line<'a> {
        let mut fields = LineFields::default();
        for (key, value) in line.iter_members() {
            match key {
                // Most lines have a type outside `TREE_NODE_TYPES`, so parsing of those lines stops as soon as the type
                // is known.
                b"type"
                    if fields.parent_uuid.as_bytes().is_empty()
                        && !TREE_NODE_TYPES.iter().any(|kind| value.matches_string(kind)) =>
                {
                    return if METADATA_TYPES.iter().any(|kind| value.matches_string(kind)) {
                        Line::Other
                    } else {
                        Line::Unrecognized
                    };
                }
                b"type" => fields.kind = value,
                b"uuid" => fields.uuid = value,
                b"parentUuid" => fields.parent_uuid = value,
                b"sessionId" => fields.session_id = value,
                b"timestamp" => fields.timestamp = value,
                b"message" => fields.message = value,
                b"attachment" => fields.attachment = value,
                b"toolUseResult" => fields.details = value,
                b"origin" => fields.origin = value,
                b"promptSource" => fields.prompt_source = value,
                b"isMeta" | b"isSidechain" => fields.is_meta |= value.is_true(),
                b"isCompactSummary" => fields.is_compaction_summary = value.is_true(),
                _ => {}
            }
        }
        let id = RowId::from_native_id(fields.uuid);
        let Some((role, body)) = fields.get_role_and_body() else {
            return match id {
                Some(id) => Line::ParentLink { id, parent: RowId::from_native_id(fields.parent_uuid) },
                None if fields.kind.is_missing() => Line::Unrecognized,
                None => Line::Other,
            };
        };
        let count_attachment_bytes: fn(Json) -> usize = match role {
            MessageRole::Assistant => |_| 0,
            _ => |line| count_embedded_bytes(line, "\"base64\"", &["\"data\":\"", "\"base64\":\""]),
        };
        let parent = fields.get_parent_id(role);
        Line::Row(Row {
            id,
            parent,
            count_attachment_bytes,
            line,
            details: fields.details,
            ..Row::new(role, fields.timestamp, body)
        })
    }

    fn visit_segments(&self, row: &Row, emit: &mut dyn FnMut(SegmentKind, &str)) {
        let emit_text = |text: Json, emit: &mut dyn FnMut(SegmentKind, &str)| match row.role {
            MessageRole::Assistant => emit(SegmentKind::Reply, &text.to_text()),
            MessageRole::Prompt | MessageRole::QueuedPrompt => {
                emit(SegmentKind::User, &extract_user_input(&text.to_text()))
            }
            MessageRole::Host => {}
        };
        let is_queued_prompt = row.role == MessageRole::QueuedPrompt;
        if row.role != MessageRole::Host {
            let content = if is_queued_prompt { row.body } else { row.body.get_member("content") };
            if content.get_raw_string().is_some() {
                emit_text(content, emit);
            }
        }
        for block in row.body.iter_items().chain(row.body.iter_items_at("content").take_while(|_| !is_queued_prompt)) {
            let [kind, text, name, input, result] = block.get_members(["type", "text", "name", "input", "content"]);
            if kind.matches_string("text") {
                emit_text(text, emit);
            } else if kind.matches_string("tool_use") {
                emit(SegmentKind::ToolCall, &format!("{} {}", name.to_text(), format_preview(input)));
            } else if kind.matches_string("tool_result") {
                emit_tool_result(
                    result.iter_items().next().map_or(result, |first| first.get_member("text")),
                    row.details,
                    emit,
                );
            }
        }
    }

    fn visit_tool_calls(&self, row: &Row, emit: &mut dyn FnMut(&str, &[u8])) {
        for block in row.body.iter_items_at("content") {
            let [kind, name, input] = block.get_members(["type", "name", "input"]);
            if kind.matches_string("tool_use") {
                emit(&name.to_text(), input.as_bytes());
            }
        }
    }

    fn parse_session_metadata(&self, line: Json) -> Option<SessionMetadata> {
        let [id, cwd, entrypoint] = line.get_members(["sessionId", "cwd", "entrypoint"]);
        let is_interactive = !is_headless_entrypoint(&entrypoint.to_text());
        Some(SessionMetadata {
            id: id.decode_string()?.into(),
            directory: Some(cwd.decode_string()?.into()),
            is_interactive,
        })
    }

    fn get_globs(&self) -> &'static [&'static str] {
        &["projects/*/*.jsonl"]
    }

    fn get_project_directory_name(&self, project: &str) -> Option<String> {
        Some(project.replace(|c: char| !c.is_ascii_alphanumeric(), "-"))
    }
}

impl<'a> LineFields<'a> {
    fn get_role_and_body(&self) -> Option<(MessageRole, Json<'a>)> {
        if self.kind.matches_string("attachment") {
            if self.is_meta || !self.attachment.get_member("type").matches_string(QUEUED_COMMAND_TYPE) {
                return None;
            }
            let [prompt, mode, origin, is_meta] =
                self.attachment.get_members(["prompt", "commandMode", "origin", "isMeta"]);
            let is_prompt = (mode.is_missing() || mode.matches_string("prompt")) && !is_meta.is_true();
            return (is_prompt && is_user_input(prompt, origin)).then_some((MessageRole::QueuedPrompt, prompt));
        }
        let role = match self.kind.get_raw_string()? {
            b"assistant" => MessageRole::Assistant,
            b"user" => MessageRole::Host,
            _ => return None,
        };
        if self.is_meta || self.is_compaction_summary {
            return Some((MessageRole::Host, Json::default()));
        }
        let is_prompt = role == MessageRole::Host
            && self.details.is_missing()
            && is_user_input(self.message.get_member("content"), self.origin);
        Some((if is_prompt { MessageRole::Prompt } else { role }, self.message))
    }

    fn get_parent_id(&self, role: MessageRole) -> Option<RowId> {
        // The parent of a compaction summary may be in a previous turn. The parent is omitted, so that the summarized
        // turns are not removed from the conversation.
        if self.is_compaction_summary {
            return None;
        }
        // A prompt with a null parent gets a synthetic root as its parent. A prompt of an old Claude Code version,
        // which has no `origin` or `promptSource`, gets no parent, because old versions also started a new tree in the
        // same file after `/clear`.
        let has_origin = !self.origin.is_missing() || !self.prompt_source.is_missing();
        let is_at_root = role == MessageRole::Prompt && has_origin && self.parent_uuid.as_bytes() == b"null";
        let get_root_id =
            || is_at_root.then(|| RowId::new(Digest::from_bytes("root").chain_bytes(self.session_id.as_bytes())));
        RowId::from_native_id(self.parent_uuid).or_else(get_root_id)
    }
}

/// Returns true if `entrypoint`, which identifies how the host was started, denotes a headless session.
pub fn is_headless_entrypoint(entrypoint: &str) -> bool {
    entrypoint.starts_with("sdk-") || entrypoint.ends_with("github-action") || entrypoint == "mcp"
}

fn is_user_input(content: Json, origin: Json) -> bool {
    if !origin.is_missing() {
        return origin.get_member("kind").matches_string("human");
    }
    let mut text = content.get_raw_string();
    for block in content.iter_items() {
        let mut members = block.iter_members();
        // A tool result is detected by these keys, because they precede its content, which can be long.
        if members.any(|(key, value)| key == b"tool_use_id" || (key == b"type" && value.matches_string("tool_result")))
        {
            return false;
        }
        text = text.or(block.get_member("text").get_raw_string());
    }
    !text.is_some_and(|text| SYNTHETIC_PREFIXES.iter().any(|prefix| text.starts_with(prefix.as_bytes())))
}

/// Returns `text` without the host's generated tags. A slash command is returned as `/name arguments`.
fn extract_user_input(text: &str) -> String {
    match text.starts_with("<command-").then(|| extract_tag_content(text, "command-name")).flatten() {
        Some(name) => {
            format!("/{} {}", name.trim_start_matches('/'), extract_tag_content(text, "command-args").unwrap_or(""))
        }
        None => strip_tags(text, &SYNTHETIC_TAGS),
    }
}

/// Emits the segments of a tool `result`. The user's answers to a question, and the reason for rejecting a call, are
/// recorded as the result of that call.
fn emit_tool_result(result: Json, details: Json, emit: &mut dyn FnMut(SegmentKind, &str)) {
    let has_answers =
        [br#"{"questions""#.as_slice(), br#"{"answers""#].iter().any(|prefix| details.as_bytes().starts_with(prefix));
    if has_answers {
        let [answers, annotations, response] = details.get_members(["answers", "annotations", "response"]);
        for (question, answer) in answers.iter_members() {
            let annotation = annotations
                .iter_members()
                .find(|(key, _)| *key == question)
                .map(|(_, annotation)| annotation.get_member("notes"));
            let notes = annotation.and_then(Json::decode_string).unwrap_or_default();
            let question = [b"\"", question, b"\""].concat();
            emit(SegmentKind::Reply, &Json::new(&question).to_text());
            emit(SegmentKind::User, &format!("{}\n{notes}", answer.to_text()));
        }
        return emit(SegmentKind::User, &response.decode_string().unwrap_or_default());
    }
    let is_rejection = result.get_raw_string().is_some_and(|text| text.starts_with(REJECTION_MARKERS[0].as_bytes()));
    if is_rejection && let Some((_, reason)) = result.to_text().split_once(REJECTION_MARKERS[1]) {
        emit(SegmentKind::ToolResult, "The user refused this call.");
        return emit(SegmentKind::User, &strip_tags(reason, &SYNTHETIC_TAGS));
    }
    emit(SegmentKind::ToolResult, &format_preview(result));
}
