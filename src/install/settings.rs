//! Adds and removes the hook's entries in a host's settings, and preserves the remaining text.
//!
//! An entry is the JSON object in a host's settings that runs hookrules on one event. The wake entry (`hook --wake`)
//! resumes an idle session when a background job reports.

use std::collections::BTreeSet;

use jsonc_parser::ParseOptions;
use jsonc_parser::cst::{CstArray, CstInputValue, CstNode, CstObject, CstRootNode};
use serde_json::{Map, Value, json};
use thiserror::Error;

use crate::base::paths::get_file_name;
use crate::base::time::Duration;
use crate::host::layout::{InstalledEntry, SHARED_FLAG, Style};
use crate::rules::units::parse_duration;

#[derive(Debug, Error)]
pub enum SettingsError {
    #[error(transparent)]
    Syntax(#[from] jsonc_parser::errors::ParseError),
    #[error("the settings are not a JSON object")]
    NotObject,
    #[error("`hooks` is not an object")]
    HooksNotObject,
    #[error("`hooks.{0}` is not a list")]
    EventNotList(String),
}

/// Gemini CLI allows comments. No host allows the other JSON extensions that this parser supports.
const PARSE_OPTIONS: ParseOptions = ParseOptions {
    allow_comments: true,
    allow_loose_object_property_names: false,
    allow_trailing_commas: false,
    allow_missing_commas: false,
    allow_single_quoted_strings: false,
    allow_hexadecimal_numbers: false,
    allow_unary_plus_numbers: false,
    allow_bare_decimal_point_numbers: false,
    allow_non_finite_numbers: false,
    allow_extended_string_escapes: false,
};

/// A parsed settings file. Its concrete syntax tree preserves formatting, and is edited through shared references.
pub struct Settings {
    /// The byte order mark at the start of the file, or an empty string.
    bom: &'static str,
    root: CstRootNode,
}

/// A hook handler in the settings, which may run any program.
pub struct Handler {
    /// The host's native name for the event.
    pub event: String,
    /// The members of the handler's group, such as `matcher`, without the list of handlers.
    pub group: Map<String, Value>,
    /// The handler's JSON object.
    pub value: Value,
    /// The index of the group within the event, and the index of the handler within that group.
    pub position: (usize, usize),
    node: CstNode,
    /// The node of the handler's group, and that group's list of handlers.
    parent_group: Option<(CstNode, CstArray)>,
}

/// A handler that runs hookrules.
pub struct Registration {
    pub handler: Handler,
    /// The path or name of the hookrules executable.
    pub program: String,
    /// The value of the entry's `--timeout` argument.
    pub timeout: Option<Duration>,
    /// True if `install --shared` wrote the entry.
    pub is_shared: bool,
}

impl Handler {
    /// Returns the matcher of the handler's group, or `None` if the handler matches everything.
    pub fn get_matcher(&self) -> Option<&str> {
        self.group.get("matcher").and_then(Value::as_str).filter(|matcher| !matches!(*matcher, "" | "*"))
    }

    pub fn as_installed_entry(&self) -> InstalledEntry<'_> {
        InstalledEntry { event: &self.event, position: self.position, value: &self.value }
    }

    fn is_wake_entry(&self) -> bool {
        is_wake_entry(&self.value)
    }
}

impl Settings {
    pub fn parse(text: &str) -> Result<Self, SettingsError> {
        let bom = if text.starts_with('\u{feff}') { "\u{feff}" } else { "" };
        let root = CstRootNode::parse(&text[bom.len()..], &PARSE_OPTIONS)?;
        Ok(Self { bom, root })
    }

    pub fn to_text(&self) -> String {
        format!("{}{}", self.bom, self.root)
    }

    pub fn get_members(&self) -> Map<String, Value> {
        if let Some(Value::Object(members)) = self.root.to_serde_value() { members } else { Default::default() }
    }

    pub fn has_comment(&self) -> bool {
        let strict_options = ParseOptions { allow_comments: false, ..PARSE_OPTIONS };
        CstRootNode::parse(&self.root.to_string(), &strict_options).is_err()
    }

    fn get_hooks_object(&self) -> Option<CstObject> {
        self.root.object_value()?.object_value("hooks")
    }

    /// Returns the entries of hookrules, except the `hook --wake` entry.
    pub fn list_registrations(&self) -> Vec<Registration> {
        self.list_all_entries().into_iter().filter(|entry| !entry.handler.is_wake_entry()).collect()
    }

    pub fn has_wake_entry(&self) -> bool {
        self.list_all_entries().iter().any(|entry| entry.handler.is_wake_entry())
    }

    fn list_all_entries(&self) -> Vec<Registration> {
        self.list_handlers().into_iter().filter_map(Registration::from_handler).collect()
    }

    /// Returns the handlers that do not run hookrules.
    pub fn list_other_handlers(&self) -> Vec<Handler> {
        self.list_handlers().into_iter().filter(|handler| parse_hookrules_argv(&handler.value).is_none()).collect()
    }

    fn list_handlers(&self) -> Vec<Handler> {
        let mut handlers = Vec::new();
        for event in self.get_hooks_object().iter().flat_map(CstObject::properties) {
            let Some(name) = event.decoded_name() else { continue };
            for (group_index, group_node) in event.array_value().iter().flat_map(CstArray::elements).enumerate() {
                let Some(Value::Object(mut group)) = group_node.to_serde_value() else { continue };
                group.shift_remove("hooks");
                let siblings = group_node.as_object().and_then(|group| group.array_value("hooks"));
                let nodes = siblings.as_ref().map_or_else(|| vec![group_node.clone()], CstArray::elements);
                for (index, node) in nodes.into_iter().enumerate() {
                    handlers.push(Handler {
                        event: name.clone(),
                        group: group.clone(),
                        value: node.to_serde_value().unwrap_or_default(),
                        position: (group_index, index),
                        node,
                        parent_group: siblings.clone().map(|siblings| (group_node.clone(), siblings)),
                    });
                }
            }
        }
        handlers
    }

    /// Makes `required_entries`, which are pairs of a native event name and a handler, the only entries of hookrules.
    /// An existing entry is updated in place.
    pub fn set_registrations(&self, required_entries: &[(String, Value)], style: Style) -> Result<(), SettingsError> {
        let mut updated_entry_keys = BTreeSet::new();
        for Registration { handler: existing_handler, .. } in self.list_all_entries() {
            let is_same_entry = |(event, handler): &&(String, Value)| {
                *event == existing_handler.event && is_wake_entry(handler) == existing_handler.is_wake_entry()
            };
            match required_entries.iter().find(is_same_entry).filter(|_| existing_handler.get_matcher().is_none()) {
                Some((_, handler))
                    if updated_entry_keys
                        .insert((existing_handler.event.clone(), existing_handler.is_wake_entry())) =>
                {
                    if let Some(old_node) =
                        existing_handler.node.as_object().filter(|_| existing_handler.value != *handler)
                    {
                        old_node.replace_with(to_cst_value(handler));
                    }
                }
                _ => self.remove_handler(existing_handler, style),
            }
        }
        for (event, handler) in required_entries {
            if updated_entry_keys.contains(&(event.clone(), is_wake_entry(handler))) {
                continue;
            } else if style == Style::Flat {
                let root = self.root.object_value_or_create().ok_or(SettingsError::NotObject)?;
                if root.get("version").is_none() {
                    root.append("version", to_cst_value(&json!(1)));
                }
                self.get_or_create_event_list(event)?.append(to_cst_value(handler));
            } else {
                self.add_handler(event, Map::new(), handler)?;
            }
        }
        Ok(())
    }

    /// Adds `handler` to `event` in a new group, which has the members of `group`.
    pub fn add_handler(
        &self,
        event: &str,
        mut group: Map<String, Value>,
        handler: &Value,
    ) -> Result<(), SettingsError> {
        group.insert("hooks".into(), json!([handler]));
        self.get_or_create_event_list(event)?.append(to_cst_value(&group.into()));
        Ok(())
    }

    fn get_or_create_event_list(&self, event: &str) -> Result<CstArray, SettingsError> {
        let root = self.root.object_value_or_create().ok_or(SettingsError::NotObject)?;
        let hooks = root.object_value_or_create("hooks").ok_or(SettingsError::HooksNotObject)?;
        hooks.array_value_or_create(event).ok_or_else(|| SettingsError::EventNotList(event.into()))
    }

    /// Removes `handler`, and each enclosing group, list or object that becomes empty. With
    /// [`Style::IndexStableGroups`], an empty group is retained if another group follows it.
    pub fn remove_handler(&self, handler: Handler, style: Style) {
        let has_next_group = |node: &CstNode| node.next_siblings().any(|sibling| sibling.as_object().is_some());
        handler.node.remove();
        if let Some((group, siblings)) = handler.parent_group {
            if !siblings.elements().is_empty() || (style == Style::IndexStableGroups && has_next_group(&group)) {
                return;
            }
            group.remove();
        }
        let Some(hooks) = self.get_hooks_object() else { return };
        if let Some(event) =
            hooks.get(&handler.event).filter(|event| event.array_value().is_some_and(|list| list.elements().is_empty()))
        {
            event.remove();
        }
        if let Some(property) =
            self.root.object_value().and_then(|root| root.get("hooks")).filter(|_| hooks.properties().is_empty())
        {
            property.remove();
        }
    }
}

impl Registration {
    fn from_handler(handler: Handler) -> Option<Self> {
        let argv = parse_hookrules_argv(&handler.value)?;
        let timeout = argv.iter().skip_while(|argument| *argument != "--timeout").nth(1);
        Some(Self {
            program: argv[0].clone(),
            timeout: timeout.and_then(|timeout| parse_duration(timeout).ok()),
            is_shared: argv.iter().any(|argument| argument == SHARED_FLAG),
            handler,
        })
    }
}

/// Returns the argv of `handler` if it has a form that `install` writes. Returns `None` for a hookrules command that
/// the user wrote, such as one with `--rules` or inside a longer script.
fn parse_hookrules_argv(handler: &Value) -> Option<Vec<String>> {
    let command = handler["command"].as_str()?;
    let argv: Vec<String> = match (handler["args"].as_array(), command.find(&format!("{SHARED_FLAG} 2>"))) {
        (Some(args), _) => {
            std::iter::once(command).chain(args.iter().filter_map(Value::as_str)).map(Into::into).collect()
        }
        (None, Some(start)) => shlex::split(&command[..start + SHARED_FLAG.len()])?,
        (None, None) => shlex::split(command.trim_end_matches(" || true"))?,
    };
    let unshared_argv: Vec<&str> =
        argv.iter().map(String::as_str).filter(|argument| *argument != SHARED_FLAG).collect();
    let is_hookrules = matches!(
        unshared_argv[..],
        [program, "hook"] | [program, "hook", "--wake"] | [program, "hook", "--host", _] | [program, "hook", "--host", _, "--timeout", _]
        if get_file_name(program).starts_with("hookrules")
    );
    is_hookrules.then_some(argv)
}

fn is_wake_entry(handler: &Value) -> bool {
    handler["command"].as_str().is_some_and(|command| command.ends_with(" hook --wake"))
}

fn to_cst_value(value: &Value) -> CstInputValue {
    match value {
        Value::Null => CstInputValue::Null,
        Value::Bool(flag) => CstInputValue::Bool(*flag),
        Value::Number(number) => CstInputValue::Number(number.to_string()),
        Value::String(text) => CstInputValue::String(text.clone()),
        Value::Array(items) => CstInputValue::Array(items.iter().map(to_cst_value).collect()),
        Value::Object(members) => {
            CstInputValue::Object(members.iter().map(|(key, value)| (key.clone(), to_cst_value(value))).collect())
        }
    }
}
