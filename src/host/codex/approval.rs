//! Checks whether the user has approved a hook in Codex. Codex runs a settings entry only if `config.toml` holds the
//! entry's hash, under a key that consists of the settings path, the event and the entry's position.

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::host::layout::InstalledEntry;

/// Returns true if `config`, the parsed `config.toml`, holds the current hash of `entry` and does not disable `entry`.
pub fn is_approved(settings_path: &str, entry: &InstalledEntry, config: &Value) -> bool {
    let event = to_snake_case(entry.event);
    let (group_index, handler_index) = entry.position;
    let state = &config["hooks"]["state"][format!("{settings_path}:{event}:{group_index}:{handler_index}")];
    state["enabled"] != false && state["trusted_hash"] == hash_handler(&event, entry.value)
}

/// Returns the hash of `handler` with its default values applied, serialized as JSON with sorted keys.
fn hash_handler(event: &str, handler: &Value) -> String {
    let default_timeout_seconds = if matches!(event, "session_end" | "interrupt") { 1 } else { 600 };
    let timeout = handler["timeout"].as_u64().unwrap_or(default_timeout_seconds);
    let hook = json!({"async": false, "command": handler["command"], "timeout": timeout, "type": "command"});
    let digest = Sha256::digest(json!({"event_name": event, "hooks": [hook]}).to_string());
    format!("sha256:{}", digest.iter().map(|byte| format!("{byte:02x}")).collect::<String>())
}

fn to_snake_case(name: &str) -> String {
    let mut snake_case_name = String::new();
    for c in name.chars() {
        if c.is_ascii_uppercase() && !snake_case_name.is_empty() {
            snake_case_name.push('_');
        }
        snake_case_name.push(c.to_ascii_lowercase());
    }
    snake_case_name
}
