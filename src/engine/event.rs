//! The host-independent representation of a hook event. A host is a coding agent, such as Claude Code.

use std::cell::{OnceCell, RefCell};
use std::collections::BTreeMap;
use std::rc::Rc;

use super::environment::{RuleEnvironment, ShellEnvironmentAdapter};
use super::payload::Payload;
use super::project::Project;
use super::protected_paths::SettingsLocations;
use crate::base::paths;
use crate::base::time::Time;
use crate::rules::events::{EventName, ReplyKind};
use crate::rules::host::Host;
use crate::shell::{AccessKind, Analysis, Command, FileAccess, ResolvedPath, Script};

const WRITING_TOOLS: [&str; 3] = ["edit", "write", "notebookedit"];

pub struct Event {
    pub host: Host,
    pub name: EventName,
    pub time: Time,
    /// The session ID.
    pub session: Option<String>,
    pub project: Project,
    pub cwd: String,
    /// The user's home directory.
    pub home: String,
    /// `None` if the event is not about a tool call.
    pub tool: Option<ToolCall>,
    /// The kinds of reply that the host supports on this event.
    pub supported_replies: &'static [ReplyKind],
    pub capabilities: Capabilities,
    /// True if the reply may list the files that the host must watch.
    pub supports_watch_list: bool,
    /// The maximum length of the context in one reply, in UTF-16 code units.
    pub max_context_utf16_units: usize,
    /// The source for the conditions and placeholders that name a field, and for a command's stdin.
    pub payload: Payload,
    pub text_cache: TextCache,
    pub disk: &'static dyn Disk,
    /// Lists the locations of the hosts' settings. It is called only when `allow` rules check a file access.
    pub list_settings_locations: fn() -> SettingsLocations,
}

/// The hook features that a host supports, in addition to the supported replies of each event.
#[derive(Clone, Copy)]
pub struct Capabilities {
    /// True if a hook can approve a call while the user's own deny rules still apply.
    pub can_approve: bool,
    /// True if a hook can start a turn in an idle session.
    pub can_wake: bool,
    /// True if a hook can replace the input of a tool call.
    pub can_replace_input: bool,
    /// True if a hook can replace the output of a tool call.
    pub can_replace_output: bool,
    /// True if the host's payloads and replies have Claude Code's format, which the hook scripts of `delegate` rules
    /// expect.
    pub is_native: bool,
}

impl Capabilities {
    pub const NONE: Self = Self {
        can_approve: false,
        can_wake: false,
        can_replace_input: false,
        can_replace_output: false,
        is_native: false,
    };
}

/// The file system queries of a host's decoder, for tools whose target file depends on which files exist.
pub trait Disk: Sync {
    fn is_existing_path(&self, path: &str) -> bool;
    /// Returns the names of the subdirectories of `directory`.
    fn list_subdirectories(&self, directory: &str) -> Vec<String>;
}

/// An empty file system, for an event that did not occur on this machine.
pub struct NoDisk;

impl Disk for NoDisk {
    fn is_existing_path(&self, _: &str) -> bool {
        false
    }

    fn list_subdirectories(&self, _: &str) -> Vec<String> {
        Vec::new()
    }
}

pub struct ToolCall {
    /// The tool's name and aliases, in lowercase.
    pub names: Vec<String>,
    /// True if the host's tool table lists the tool.
    pub is_known: bool,
    /// The host's decoder for the call. An input can be megabytes long, so it is decoded only when a rule needs it.
    decode: fn(&Event) -> ToolInput,
    input: OnceCell<ToolInput>,
}

pub enum ToolInput {
    Shell(Script),
    /// Absolute paths. `..` is not collapsed, because it resolves differently after a symlink.
    Files(Vec<String>),
    /// The first list has all files of the patch. The second list has the files that the patch deletes or renames.
    Patch(Vec<String>, Vec<String>),
    /// The input has neither a script nor a file path.
    Other,
}

/// Caches decoded fields by their dotted path, because many rules may match on the same field.
#[derive(Default)]
pub struct TextCache(RefCell<BTreeMap<String, Rc<[String]>>>);

impl ToolCall {
    pub fn new<'a>(names: impl IntoIterator<Item = &'a str>, is_known: bool, decode: fn(&Event) -> ToolInput) -> Self {
        Self { names: names.into_iter().map(str::to_lowercase).collect(), is_known, decode, input: OnceCell::new() }
    }
}

impl Event {
    /// Returns a copy of the event with `fields` replaced in its payload. Each field is a key and a JSON text.
    pub fn with_fields<const N: usize>(&self, fields: [(&'static str, String); N]) -> Self {
        let mut payload = self.payload.clone();
        for (key, json) in fields {
            payload.set_json(key, json);
        }
        let clone_undecoded = |tool: &ToolCall| ToolCall { names: tool.names.clone(), input: OnceCell::new(), ..*tool };
        Self {
            name: self.name.clone(),
            session: self.session.clone(),
            project: self.project.clone(),
            cwd: self.cwd.clone(),
            home: self.home.clone(),
            tool: self.tool.as_ref().map(clone_undecoded),
            payload,
            text_cache: TextCache::default(),
            ..*self
        }
    }

    pub fn is_patch(&self) -> bool {
        matches!(self.get_tool_input(), ToolInput::Patch(..))
    }

    fn get_tool_input(&self) -> &ToolInput {
        self.tool.as_ref().map_or(&ToolInput::Other, |tool| tool.input.get_or_init(|| (tool.decode)(self)))
    }

    pub fn get_files(&self) -> &[String] {
        if let ToolInput::Files(files) | ToolInput::Patch(files, _) = self.get_tool_input() { files } else { &[] }
    }

    /// Returns true if the tool's name or one of its aliases is in `names`, which must be lowercase.
    pub fn is_tool(&self, names: &[&str]) -> bool {
        self.tool.as_ref().is_some_and(|tool| tool.names.iter().any(|name| names.contains(&name.as_str())))
    }

    /// Returns true if the tool only reads or writes the files that its input names.
    pub fn has_file_only_tool(&self) -> bool {
        self.is_tool(&WRITING_TOOLS) || self.is_tool(&["read", "grep"])
    }

    /// Returns the file accesses of a tool that is not a shell. An unknown tool is assumed to read its files.
    pub fn list_tool_accesses(&self) -> Vec<FileAccess> {
        let deleted_files = if let ToolInput::Patch(_, files) = self.get_tool_input() { files.as_slice() } else { &[] };
        let default_kind = if self.is_tool(&WRITING_TOOLS) { AccessKind::Write } else { AccessKind::Read };
        let to_access = |path: &String| FileAccess {
            kind: if deleted_files.contains(path) { AccessKind::Delete } else { default_kind },
            target: ResolvedPath::from_known(path.clone()),
        };
        if self.is_tool(&["glob", "list_directory"]) {
            Vec::new()
        } else {
            self.get_files().iter().map(to_access).collect()
        }
    }

    pub fn get_script(&self) -> Option<&Script> {
        if let ToolInput::Shell(script) = self.get_tool_input() { Some(script) } else { None }
    }

    /// Returns the analysis of the script, or `None` if the call is not a shell call.
    pub fn get_analysis(&self, environment: &dyn RuleEnvironment) -> Option<&Analysis> {
        Some(self.get_script()?.get_analysis(&ShellEnvironmentAdapter(environment)))
    }

    pub fn get_commands(&self, environment: &dyn RuleEnvironment) -> &[Command] {
        self.get_analysis(environment).map_or(&[], |analysis| &analysis.commands)
    }

    /// Returns the texts that patterns are matched against: the text of the field at `path`, or of each item if the
    /// field is an array.
    pub fn get_field_texts(&self, path: &str) -> Rc<[String]> {
        if let Some(texts) = self.text_cache.0.borrow().get(path) {
            return texts.clone();
        }
        let value = self.payload.get_field(path);
        let texts: Rc<[String]> = match value.as_bytes() {
            _ if value.is_missing() => Rc::default(),
            [b'[', ..] => value.iter_items().map(|item| item.to_text().into()).collect(),
            _ => Rc::new([value.to_text().into()]),
        };
        self.text_cache.0.borrow_mut().insert(path.into(), texts.clone());
        texts
    }

    /// Makes `path`, a value from the payload, absolute.
    pub fn resolve_path(&self, path: &str) -> String {
        paths::make_absolute(path, &self.cwd, &self.home)
    }

    pub fn get_transcript_path(&self) -> Option<String> {
        self.payload.get_string("transcript_path").map(|path| self.resolve_path(&path))
    }

    /// Returns the ID of the subagent that sent the event, or `None` for the main thread.
    pub fn get_agent_id(&self) -> Option<std::borrow::Cow<'_, str>> {
        self.payload.get_string("agent_id")
    }

    /// Returns true if the host displays a warning on this event. Returns false inside a subagent, because a warning
    /// there appears only in the subagent's transcript.
    pub fn can_show_warning(&self) -> bool {
        self.supported_replies.contains(&ReplyKind::Warn) && self.get_agent_id().is_none()
    }

    /// Returns an empty string if the event has no session ID.
    pub fn get_session_id(&self) -> &str {
        self.session.as_deref().unwrap_or("")
    }
}
