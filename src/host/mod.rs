//! The adapters for the hosts' events, payloads, replies, transcripts and configuration directories. A host is a coding
//! agent, such as Claude Code, that runs hookrules as a hook.
//!
//! Each host has a directory that implements the traits of [`adapter`], with the types of [`capabilities`] and
//! [`layout`]. [`rows`] is the host-independent model that transcripts are parsed into: a row is a transcript line that
//! holds one message.

pub mod adapter;
pub mod capabilities;
pub mod claude;
mod codex;
mod copilot;
mod cursor;
mod gemini;
pub mod layout;
mod opencode;
mod preview;
mod registry;
pub mod rows;
mod settings_locations;
mod tools;

#[cfg(test)]
mod tests;

pub use registry::{DecodeContext, decode_event, detect_host, get_adapter, list_event_fields, render_reply};
