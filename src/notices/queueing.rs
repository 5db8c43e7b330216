//! Queues the messages that an event cannot deliver, for a later event.

use crate::engine::event::Event;
use crate::engine::journal_record::Outcome;
use crate::engine::response::RuleMessage;
use crate::host;
use crate::rules::events::{EventName, ReplyKind};
use crate::store::Store;
use crate::store::notices::{self, Notice, Recipient};
use crate::sys::clock::Deadline;

/// Returns the recipient of notices for the model: the main agent or the subagent that sent `event`.
pub fn get_model_recipient(event: &Event) -> Recipient {
    Recipient::from_model(event.get_session_id(), &event.get_agent_id().unwrap_or_default())
}

/// Queues the context in `messages` for the model, and the warnings for the session. If no later event of the session
/// can show a warning, all pending warnings of the session are queued for `Recipient::ANY_SESSION` instead.
pub fn queue_deferred_messages(store: &Store, event: &Event, messages: Vec<RuleMessage>, deadline: Deadline) {
    let session_recipient = Recipient::from_session(event.get_session_id());
    let supports_warnings = || {
        host::get_adapter(event.host).events.iter().any(|support| support.supported_replies.contains(&ReplyKind::Warn))
    };
    let is_undeliverable = event.name == EventName::SessionEnd || (!messages.is_empty() && !supports_warnings());
    let build_notice = |message: RuleMessage| Notice { text: Some(message.text), ..message.record.into() };
    let (context, warnings): (Vec<_>, Vec<_>) =
        messages.into_iter().partition(|message| message.kind == ReplyKind::Context);
    notices::queue_notices(store, get_model_recipient(event), context.into_iter().map(build_notice), deadline).ok();
    let warnings = warnings.into_iter().map(build_notice);
    if is_undeliverable {
        // Drop the notices that name the rule that denied an event, because they are irrelevant to another session.
        let pending_notices = notices::take_notices(store, session_recipient).into_iter().chain(warnings);
        let forwarded_notices = pending_notices.filter(|notice| notice.record.outcome != Outcome::Denied);
        notices::queue_notices(store, Recipient::ANY_SESSION, forwarded_notices, deadline).ok();
    } else {
        notices::queue_notices(store, session_recipient, warnings, deadline).ok();
    }
}
