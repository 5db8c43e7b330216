//! Compares the table in docs/hosts.md with the adapters.

use crate::engine::event::Capabilities;
use crate::host;
use crate::rules::events::{EventName, ReplyKind};
use crate::rules::host::Host;
use crate::test_support::find_captures;

#[test]
fn the_documented_capabilities_match_the_adapters() {
    let document = include_str!("../../docs/hosts.md");
    let get_row_cells = |row_title: &str| -> Vec<&str> {
        let line = document.lines().find(|line| line.starts_with(&format!("| {row_title} |"))).expect(row_title);
        line.split(" | ").skip(1).map(|cell| cell.trim_end_matches(" |")).collect()
    };
    for (column_index, &host) in Host::ALL.iter().enumerate() {
        let adapter = host::get_adapter(host);
        let is_documented_as_supported =
            |row_title: &str| get_row_cells(row_title)[column_index].split([';', ':']).next() != Some("no");
        let supports_reply = |kind| adapter.events.iter().any(|support| support.supported_replies.contains(&kind));
        assert!(get_row_cells("User's file")[column_index].contains(adapter.setup.get_layout().user_file), "{host}");
        assert!(
            get_row_cells("With `--project`")[column_index].contains(adapter.setup.get_layout().project_files[0]),
            "{host}"
        );
        for event in find_captures(r"(?m)^\| ([A-Z][a-z]+[A-Z]\w+|Stop|Interrupt|Notification) \|", document) {
            assert_eq!(
                is_documented_as_supported(event),
                adapter.find_event_support(&event.into()).is_some(),
                "{event} on {host}"
            );
        }
        let Capabilities { can_approve, can_wake, can_replace_input, can_replace_output, .. } = adapter.capabilities;
        for (row_title, is_supported) in [
            ("`ask`", supports_reply(ReplyKind::Ask)),
            ("`warn`", supports_reply(ReplyKind::Warn)),
            ("`allow`", can_approve),
            ("`wake`", can_wake),
            ("A delegate's new input", can_replace_input),
            ("A delegate's new output", can_replace_output),
            ("`replay --history`", !adapter.transcripts.get_globs().is_empty()),
        ] {
            assert_eq!(is_documented_as_supported(row_title), is_supported, "{row_title} on {host}");
        }
        for event in
            [EventName::SessionStart, EventName::UserPromptSubmit, EventName::PreToolUse, EventName::PostToolUse]
        {
            let supports_context =
                adapter.find_event_support(&event).unwrap().supported_replies.contains(&ReplyKind::Context);
            assert_eq!(
                get_row_cells("`context`")[column_index].contains(event.as_str()),
                !supports_context,
                "{event} on {host}"
            );
        }
    }
}
