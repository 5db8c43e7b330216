//! Separates the user's prompt from the text that Gemini CLI adds to it.

use crate::host::rows::strip_tags;

/// Returns `text` without the hook context that Gemini CLI inserts into the user's prompt.
pub fn strip_hook_context(text: &str) -> String {
    strip_tags(text, &["hook_context"])
}
