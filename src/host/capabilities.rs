//! The types of a host's event table: which events it sends, which replies it acts on, and its hook timeouts.

use crate::base::time::Duration;
use crate::rules::events::{EventName, ReplyKind};

/// The major, minor and patch version of a host.
pub type HostVersion = [u32; 3];

/// Describes how one host supports one event.
pub struct EventSupport {
    pub event: EventName,
    /// The host's native name for the event, if it differs from Claude Code's.
    pub native_name: Option<&'static str>,
    /// The payload fields that are specific to the event, separated by spaces.
    pub fields: &'static str,
    /// The replies that the host acts on. It includes `Warn` only if the host shows the warning to the user.
    pub supported_replies: &'static [ReplyKind],
    pub timeouts: Timeouts,
    pub registration: Registrable,
    /// A limitation to report to the author of a rule on this event.
    pub caveat: Option<&'static str>,
}

/// Specifies which versions of a host accept a hook for an event.
#[derive(Clone, Copy, PartialEq)]
pub enum Registrable {
    Always,
    /// This version and newer versions. Older versions warn about the event name.
    Since(HostVersion),
    /// A hook on the event would replace the host's built-in behaviour.
    Never,
}

/// The timeouts that a host applies to the hook on one event.
#[derive(Clone, Copy)]
pub struct Timeouts {
    /// The host timeout that the hook assumes if its settings entry has no `--timeout` argument.
    pub assumed: Duration,
    /// The timeout that `install` registers, unless the rules require a longer one.
    pub default: Duration,
    /// The longest timeout that `install` registers.
    pub max: Duration,
}

impl Timeouts {
    pub const TEN_MINUTES: Self =
        Self { assumed: Duration::from_minutes(10), default: Duration::from_minutes(10), max: Duration::from_days(1) };
}

/// Returns an event table element with default values, which the builder methods of [`EventSupport`] override.
pub const fn define_event(
    event: EventName,
    supported_replies: &'static [ReplyKind],
    fields: &'static str,
) -> EventSupport {
    let timeouts = Timeouts::TEN_MINUTES;
    EventSupport {
        event,
        native_name: None,
        fields,
        supported_replies,
        timeouts,
        registration: Registrable::Always,
        caveat: None,
    }
}

impl EventSupport {
    pub const fn with_native_name(mut self, native_name: &'static str) -> Self {
        self.native_name = Some(native_name);
        self
    }

    pub const fn with_timeouts(mut self, timeouts: Timeouts) -> Self {
        self.timeouts = timeouts;
        self
    }

    pub const fn with_registration(mut self, registration: Registrable) -> Self {
        self.registration = registration;
        self
    }

    pub const fn with_caveat(mut self, caveat: &'static str) -> Self {
        self.caveat = Some(caveat);
        self
    }

    /// Returns the host's native name for the event.
    pub fn get_native_name(&self) -> &str {
        self.native_name.unwrap_or(self.event.as_str())
    }

    /// Returns true if `version` of the host accepts a hook for the event. `None` means the latest version.
    pub fn is_registrable(&self, version: Option<HostVersion>) -> bool {
        match self.registration {
            Registrable::Always => true,
            Registrable::Since(min_version) => version.is_none_or(|version| version >= min_version),
            Registrable::Never => false,
        }
    }
}
