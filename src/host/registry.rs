//! The registry of host adapters, and the host-independent steps of decoding a payload and rendering a reply.
//!
//! A common name is Claude Code's name for an event, tool or field, and a native name is the sending host's name. A
//! delegate is a hook script that a rule runs, and whose output is merged into the reply.

use std::borrow::Cow;

use serde_json::{Value, json};

use super::adapter::{Adapter, EnvLookup, get_hook_specific_output};
use super::settings_locations::collect_settings_locations;
use super::{claude, codex, copilot, cursor, gemini, opencode, tools};
use crate::base::json::merge_values;
use crate::base::paths;
use crate::base::text::escape_for_terminal;
use crate::base::time::Time;
use crate::engine::event::{Disk, Event, ToolCall, ToolInput};
use crate::engine::payload::{Payload, PayloadError};
use crate::engine::project::Project;
use crate::engine::protected_paths::SettingsLocations;
use crate::engine::response::{BlockingDecision, HostReply};
use crate::rules::events::EventName;
use crate::rules::host::Host;

pub fn get_adapter(host: Host) -> &'static Adapter {
    match host {
        Host::Claude => &claude::ADAPTER,
        Host::Codex => &codex::ADAPTER,
        Host::Gemini => &gemini::ADAPTER,
        Host::Copilot => &copilot::ADAPTER,
        Host::OpenCode => &opencode::ADAPTER,
        Host::Cursor => &cursor::ADAPTER,
    }
}

/// Returns the host that sent `payload`. Hosts read each other's settings, so a payload with fields that are specific
/// to another host overrides `named_host`, the `--host` argument of the settings entry. The fallback is Claude Code,
/// whose format is the common format.
pub fn detect_host(payload: &Payload, named_host: Option<Host>, get_env: EnvLookup) -> Host {
    let mut hosts = named_host.iter().chain(Host::ALL).copied();
    let detect_from_environment =
        || Host::ALL.iter().copied().find(|&host| get_adapter(host).payloads.is_in_environment(get_env));
    hosts
        .find(|&host| get_adapter(host).payloads.matches_payload(payload))
        .or(named_host)
        .or_else(detect_from_environment)
        .unwrap_or(Host::Claude)
}

/// Returns the top-level payload fields that `event` has on any host, or `None` if `event` is unknown.
pub fn list_event_fields(event: &EventName) -> Option<Box<dyn Iterator<Item = &'static str>>> {
    let adapters = || Host::ALL.iter().map(|&host| get_adapter(host));
    let event = Some(event.clone()).filter(EventName::is_known)?;
    let event_fields = adapters().filter_map(move |adapter| Some(adapter.find_event_support(&event)?.fields));
    Some(Box::new(
        event_fields.chain(adapters().map(|adapter| adapter.common_fields)).flat_map(str::split_ascii_whitespace),
    ))
}

/// The time and the environment in which a payload was received.
pub struct DecodeContext<'a> {
    pub received_at: Time,
    pub home: &'a str,
    /// Returns the base directory for a payload whose `cwd` is missing or relative.
    pub current_dir: &'a dyn Fn() -> String,
    pub get_env: EnvLookup<'a>,
    pub disk: &'static dyn Disk,
}

/// Decodes `payload` into an event. Decoding is idempotent: an already decoded payload, such as a job's, yields the
/// same event.
pub fn decode_event(host: Host, mut payload: Payload, context: &DecodeContext) -> Result<Event, PayloadError> {
    let adapter = get_adapter(host);
    adapter.payloads.add_required_fields(&mut payload, context.home, context.get_env);
    let native_name = payload.get_string("hook_event_name").ok_or(PayloadError::NoEventName)?;
    let name = match adapter.find_support_by_native_name(&native_name) {
        Some(support) => support.event.clone(),
        None => EventName::from(&*native_name),
    };
    let support = adapter.find_event_support(&name);
    if support.is_some_and(|support| support.native_name.is_some()) {
        payload.set_string("hook_event_name", name.as_str());
    }
    let tool = decode_tool(adapter, &name, &mut payload);
    adapter.payloads.add_common_fields(&mut payload);

    let to_absolute = |path: &str| {
        let base = if path.starts_with('/') { String::new() } else { (context.current_dir)() };
        paths::normalize_path(&paths::make_absolute(path, &base, context.home))
    };
    let cwd = to_absolute(&payload.get_string("cwd").unwrap_or_default());
    let initial_directory =
        adapter.payloads.get_initial_directory(&payload, context.get_env).filter(|path| !path.is_empty());
    Ok(Event {
        supports_watch_list: matches!(name, EventName::SessionStart | EventName::CwdChanged)
            && adapter.find_event_support(&EventName::FileChanged).is_some(),
        capabilities: adapter.capabilities,
        max_context_utf16_units: adapter.max_context_utf16_units,
        host,
        name,
        time: context.received_at,
        session: payload.get_string("session_id").map(Cow::into_owned),
        project: Project::from_directory(initial_directory.map_or_else(|| cwd.clone(), |path| to_absolute(&path))),
        cwd,
        home: context.home.into(),
        tool,
        supported_replies: support
            .map_or(&[], |support| adapter.payloads.get_supported_replies(support, context.get_env)),
        text_cache: Default::default(),
        list_settings_locations,
        disk: context.disk,
        payload,
    })
}

/// Returns the tool call in `payload`, or `None` if there is none. If the tool has a common name, this writes that name
/// to `tool_name` and the native name to `host_tool_name`. A file event is decoded as an unnamed call on its
/// `file_path`.
fn decode_tool(adapter: &Adapter, event: &EventName, payload: &mut Payload) -> Option<ToolCall> {
    if event.is_file_event() {
        let parse_input = |event: &Event| tools::resolve_paths(event, event.get_field_texts("file_path").to_vec());
        return Some(ToolCall::new([], true, parse_input as fn(&Event) -> ToolInput));
    }
    let native_name = payload
        .get_string("host_tool_name")
        .or_else(|| payload.get_string("tool_name"))
        .unwrap_or_default()
        .into_owned();
    if native_name.is_empty() && payload.get_field("tool_input").is_missing() {
        return None;
    }
    // A test may use Claude Code's tool names with any host.
    let known_tool = adapter
        .tools
        .iter()
        .chain(claude::ADAPTER.tools)
        .find(|tool| tool.native_name.eq_ignore_ascii_case(&native_name));
    let mcp_name = adapter.payloads.get_mcp_name(&native_name, payload);
    let common_name = mcp_name.as_deref().or(known_tool.and_then(|tool| tool.common_name));
    if let Some(common_name) = common_name {
        payload.set_string("host_tool_name", &native_name);
        payload.set_string("tool_name", common_name);
    }
    let name = common_name.unwrap_or(&native_name);
    let mcp_name_without_hyphens = name.starts_with("mcp__").then(|| name.replace('-', "_"));
    // Claude Code's Monitor tool has the alias `Bash`, but can also watch a socket. A call that watches a socket has no
    // command, and must not match `Bash`.
    let alias = known_tool
        .and_then(|tool| tool.alias)
        .filter(|&alias| alias != "Bash" || payload.get_string("tool_input.command").is_some());
    let names = [Some(native_name.as_str()), common_name, alias, mcp_name_without_hyphens.as_deref()];
    let is_known_tool = known_tool.is_some()
        || mcp_name_without_hyphens.is_some()
        || adapter.pathless_tools.split_whitespace().any(|pathless_tool| pathless_tool == name);
    Some(ToolCall::new(
        names.into_iter().flatten(),
        is_known_tool,
        known_tool.map_or(tools::parse_default_input, |tool| tool.parse_input),
    ))
}

/// Returns the hook's output for `reply`: a JSON object or plain text, or `None` if the output is empty.
pub fn render_reply(event: &Event, reply: &HostReply) -> Option<Value> {
    let adapter = get_adapter(event.host);
    let mut json = Value::Null;
    if let Some(blocking_decision) = &reply.blocking_decision {
        adapter.replies.write_blocking_decision(&event.name, blocking_decision, &mut json);
    } else if reply.is_approved && event.name == EventName::PermissionRequest {
        get_hook_specific_output(event, &mut json)["decision"]["behavior"] = "allow".into();
    } else if reply.is_approved {
        get_hook_specific_output(event, &mut json)["permissionDecision"] = "allow".into();
    }
    if let Some(input) = reply
        .delegate_output
        .input
        .clone()
        .filter(|_| !matches!(reply.blocking_decision, Some(BlockingDecision::Deny(_))))
    {
        adapter.replies.write_replacement_input(event, input, &mut json);
    }
    if let Some(output) = reply.delegate_output.output.clone() {
        adapter.replies.write_replacement_output(event, output, &mut json);
    }
    if let Some(context) = &reply.context {
        adapter.replies.write_context(adapter.find_event_support(&event.name)?.get_native_name(), context, &mut json);
    }
    if !reply.watched_paths.is_empty() {
        get_hook_specific_output(event, &mut json)["watchPaths"] = json!(reply.watched_paths);
    }
    if let Some(warning) = &reply.warning {
        json["systemMessage"] = escape_for_terminal(warning).into();
    }
    if !reply.delegate_output.passthrough_reply.is_null() {
        json = merge_passthrough_fields(json, reply.delegate_output.passthrough_reply.clone(), event);
    }
    if json.is_null() && !reply.delegate_output.plain_text_output.is_empty() {
        json = reply.delegate_output.plain_text_output.join("\n\n").into();
    }
    Some(json).filter(|json| !json.is_null())
}

/// Returns the delegates' `passthrough` fields merged with `rendered_reply`, whose fields take precedence.
fn merge_passthrough_fields(rendered_reply: Value, mut passthrough: Value, event: &Event) -> Value {
    if passthrough.get("hookSpecificOutput").is_some() {
        // This adds `hookEventName`, which the host requires.
        get_hook_specific_output(event, &mut passthrough);
    }
    merge_values(&mut passthrough, rendered_reply);
    passthrough
}

fn list_settings_locations() -> SettingsLocations {
    collect_settings_locations(Host::ALL.iter().map(|&host| get_adapter(host)))
}

#[cfg(test)]
mod tests {
    use super::list_settings_locations;

    #[test]
    fn settings_locations_cover_every_host() {
        let locations = list_settings_locations();
        let expected_names = ".claude .claude.json .codex .copilot .cursor .gemini .github .mcp.json .opencode \
                              opencode opencode.json opencode.jsonc";
        assert_eq!(locations.names.join(" "), expected_names);
        let expected_variables = ["CLAUDE_CONFIG_DIR", "CODEX_HOME", "COPILOT_HOME", "OPENCODE_CONFIG_DIR"];
        assert_eq!(locations.directory_variables, expected_variables);
    }
}
