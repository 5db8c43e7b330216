//! The tables of a `[[test]]` and of its steps.

use schemars::JsonSchema;
use strum::{EnumString, VariantNames};

use super::reader::{self, FromToml, Node, Reader};
use super::table::{Partial, Table, table};
use super::values::{Count, List, Named, impl_from_toml_for_enums, inline_schema};
use crate::base::time::Duration;
use crate::rules::diagnostic::Span;
use crate::rules::events::{EventName, ReplyKind};
use crate::rules::host::Host;
use crate::rules::units::Unit;

table! {
    #[schemars(extend("required" = ["name", "steps"]))]
    pub struct RawTest {
        /// The name of the test, which describes the tested behavior.
        name = "name": String,
        /// Events and expectations, in time order.
        steps = "steps": List<Partial<RawStep>>,
    }
}

table! {
    pub struct RawStep {
        /// The time since the start of the test. Default: the time of the previous step.
        at = "at": Duration,
        /// The event to send. A step without an event only advances the clock.
        event = "event": EventName,
        /// The event's session. Default: "test".
        session = "session": String,
        /// The event's host. Default: claude.
        host = "host": Host,
        /// The directory that the session started in. Default: "~/project".
        project = "project": String,
        /// Whether the session is interactive. Default: true.
        interactive = "interactive": bool,
        /// The branch of the project. Default: none.
        branch = "branch": String,
        /// The paths that exist in the project.
        exists = "exists": List<String>,
        /// The event's environment.
        env = "env": Named<String>,
        /// Fields of the payload.
        payload = "payload": Named<serde_json::Value>,
        /// Shorthand for payload.tool_name.
        tool = "tool": String,
        /// Shorthand for a Bash call with this command.
        shell = "shell": String,
        /// Shorthand for an Edit call, or a call of `tool`, on this file.
        file = "file": String,
        /// The session's size, conversation_size, prompts and turn_time from now on.
        transcript = "transcript": RawTranscript,
        /// The exit status of the commands that start from now on. Default: 0.
        job_exit = "job_exit": Count<255>,
        /// The duration of the jobs that start from now on. Default: 0s.
        job_takes = "job_takes": Duration,
        /// Expects exactly these rules to fire on the event.
        fires = "fires": List<String>,
        /// The expected highest-priority reply to the event.
        reply = "reply": ExpectedReply,
        /// Expects the jobs of exactly these rules to have started since the previous step.
        started = "started": List<String>,
        /// Whether a job is expected to have woken a session since the previous step.
        woken = "woken": bool,
    }
}

table! {
    pub struct RawTranscript {
        /// The size of the transcript file.
        size = "size": Bytes,
        /// The size of the user and assistant messages.
        conversation_size = "conversation_size": Bytes,
        /// The number of prompts that the user has sent.
        prompts = "prompts": Number,
        /// The time since the user's last prompt.
        turn_time = "turn_time": Millis,
    }
}

#[derive(Clone, Copy, JsonSchema, EnumString, VariantNames)]
#[schemars(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase", ascii_case_insensitive)]
pub enum ExpectedReply {
    None,
    Allow,
    Deny,
    Ask,
    Context,
    Warn,
}

impl_from_toml_for_enums!(ExpectedReply);

impl ExpectedReply {
    pub fn is_allow(self) -> bool {
        matches!(self, Self::Allow)
    }

    pub fn to_reply_kind(self) -> Option<ReplyKind> {
        match self {
            Self::None | Self::Allow => None,
            Self::Deny => Some(ReplyKind::Deny),
            Self::Ask => Some(ReplyKind::Ask),
            Self::Context => Some(ReplyKind::Context),
            Self::Warn => Some(ReplyKind::Warn),
        }
    }
}

inline_schema!([] Partial<RawStep>, |generator| generator.subschema_for::<RawStep>());

/// A step with an error is retained, so that the other steps are still checked.
impl FromToml for Partial<RawStep> {
    fn read(node: &Node, reader: &mut Reader) -> Option<Self> {
        Some(Partial::read(node, &mut Reader::new(reader.diagnostics)))
    }
}

impl FromToml for RawTranscript {
    fn read(node: &Node, reader: &mut Reader) -> Option<Self> {
        let report_unknown_key = |name: &str, key_span: &Span, reader: &mut Reader| {
            let span = &node.get_ref().get(name).map_or(key_span.clone(), Node::span);
            reader
                .diagnostics
                .add_error(span, format!("unknown key `transcript.{name}`"))
                .suggest_name(name, Self::KEYS.iter().copied());
        };
        Partial::read_with(node, reader, report_unknown_key).into_valid()
    }
}

/// Reads a number, or a string with a unit suffix.
fn read_quantity(node: &Node, reader: &mut Reader, unit: Unit) -> Option<u64> {
    let Some(number) = reader::parse_number(node) else {
        return reader.read_string(node, |text| unit.parse_value(text)).map(|quantity| quantity as u64);
    };
    match unit.parse_value(&number.to_string()) {
        Ok(quantity) => Some(quantity as u64),
        Err(error) => {
            reader.diagnostics.add_error(&node.span(), error.to_string());
            None
        }
    }
}

macro_rules! define_quantity_types {
    ($($name:ident: $unit:expr),*) => {$(
        #[derive(Clone, Copy)]
        pub struct $name(pub u64);

        inline_schema!($name, {"type": ["string", "number"]});

        impl FromToml for $name {
            fn read(node: &Node, reader: &mut Reader) -> Option<Self> {
                read_quantity(node, reader, $unit).map(Self)
            }
        }
    )*};
}

define_quantity_types!(Bytes: Unit::Bytes, Number: Unit::Number, Millis: Unit::Time);
