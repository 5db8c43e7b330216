//! Transcript checkpoints, which record how much of a session a rule has processed. The digests of delivered rows in
//! `given.bin` also prevent a second delivery, so some tests delete that file to isolate the checkpoint.
//!
//! A row is a line of a transcript. A row is delivered when a rule's command has received it. A fork is a new session
//! whose transcript starts with a copy of the rows of another session.

use std::fs;

use crate::sandbox::*;

fn format_prompt_row(text: &str) -> String {
    format!("{}\n", json!({"type": "user", "uuid": text, "message": {"content": text}}))
}

/// Writes a transcript with `prompts` for `session`, sends a Stop event, and returns the reply.
fn send_stop(sandbox: &Sandbox, session: &str, prompts: &[&str]) -> Value {
    let path = sandbox.write_file(
        &format!("{session}.jsonl"),
        prompts.iter().map(|text| format_prompt_row(text)).collect::<String>(),
    );
    sandbox.run_hook("Stop", json!({"session_id": session, "transcript_path": path}))
}

/// Returns a sandbox with a rule that writes the undelivered part of the conversation to the file `got` on each Stop.
fn create_reader_sandbox() -> Sandbox {
    Sandbox::with_rules(&build_script_rule("Stop", "run", "cat > got", "stdin = 'new_conversation'"))
}

/// Sends a Stop event and returns the prompts that the rule of [`create_reader_sandbox`] receives, joined by spaces.
fn get_delivered_prompts(sandbox: &Sandbox, session: &str, prompts: &[&str]) -> String {
    sandbox.write_file("got", "");
    send_stop(sandbox, session, prompts);
    sandbox.read_file("got").replace("User: ", "").split_whitespace().collect::<Vec<_>>().join(" ")
}

#[test]
fn a_rule_with_no_job_counts_the_prompts_since_it_last_fired() {
    let sandbox = Sandbox::with_rules(&build_rule("r", "Stop", "warn", "message = 'said'\nnew_prompts = 2"));
    let prompts = ["a", "b", "c", "d", "e"];
    let fires_at = |prompt_count| !send_stop(&sandbox, "s", &prompts[..prompt_count]).is_null();
    assert_eq!(filter_inputs(1..=5, fires_at), [2, 4]);
}

#[test]
fn a_fork_does_not_count_prompts_already_delivered_to_a_job() {
    let sandbox = Sandbox::with_rules(&build_script_rule("Stop", "spawn", "echo $SESSION >> ran", "new_prompts = 2"));
    send_stop(&sandbox, "first", &["a", "b"]);
    sandbox.wait_for_records(1, "succeeded");
    send_stop(&sandbox, "fork", &["a", "b", "d"]);
    assert_eq!(sandbox.wait_for_records(1, "held"), "new_prompts: 1 of 2");
    send_stop(&sandbox, "other", &["a", "b", "d", "e"]);
    sandbox.wait_for_file("ran", "first\nother\n");
}

#[test]
fn a_checkpoint_applies_after_the_delivered_row_digests_are_deleted() {
    let sandbox = create_reader_sandbox();
    assert_eq!(get_delivered_prompts(&sandbox, "s", &["a", "b"]), "a b");
    fs::remove_file(sandbox.get_state_path("given.bin")).unwrap();
    assert_eq!(get_delivered_prompts(&sandbox, "s", &["a", "b", "c"]), "c");
}

#[test]
fn a_checkpoint_from_release_0_1_0_is_a_byte_offset_unless_it_exceeds_the_file_size() {
    let row_length = format_prompt_row("a").len();
    for (offset, expected) in [(row_length, "b c"), (3 * row_length, ""), (3 * row_length + 1, "a b c")] {
        let sandbox = create_reader_sandbox();
        get_delivered_prompts(&sandbox, "s", &["a"]);
        fs::remove_file(sandbox.get_state_path("given.bin")).unwrap();
        fs::write(&list_files(sandbox.get_state_path("memos"))[0], json!({"number": offset}).to_string()).unwrap();
        assert_eq!(get_delivered_prompts(&sandbox, "s", &["a", "b", "c"]), expected);
        if !expected.is_empty() {
            assert_eq!(get_delivered_prompts(&sandbox, "fork", &["a", "b", "c", "d"]), "d");
        }
    }
}

#[test]
fn conversation_size_counts_only_the_latest_version_of_active_rows() {
    let format_row = |id: &str, parent: &str, text: &str| {
        format!("{}\n", json!({"type": "user", "uuid": id, "parentUuid": parent, "message": {"content": text}}))
    };
    let active_rows = [format_row("a", "start", "first"), format_row("c", "a", "in its place, at length")];
    let rule = build_rule(
        "r",
        "Stop",
        "warn",
        &format!("message = 'x'\nwhen.conversation_size = {}", active_rows.concat().len()),
    );
    let sandbox = Sandbox::with_rules(&rule);
    let rows = [
        &active_rows[0],
        &format_row("b", "a", "rewound"),
        &format_row("c", "a", "in"),
        &format_row("c", "a", "in its"),
        &active_rows[1],
    ];
    sandbox.write_file("t.jsonl", rows.map(String::as_str).concat());
    assert_eq!(get_system_message(&sandbox.send_event("Stop", "s")), "x");
}

/// Each digest has 8 bytes, so 4 MiB of padding in `given.bin` simulates more than 500,000 delivered rows.
#[test]
fn a_delivered_row_is_retained_for_forks_through_500_000_newer_rows() {
    let sandbox = create_reader_sandbox();
    assert_eq!(get_delivered_prompts(&sandbox, "first", &["a"]), "a");
    sandbox.extend_state_file("given.bin", 4 << 20);
    assert_eq!(get_delivered_prompts(&sandbox, "other", &["b"]), "b");
    sandbox.extend_state_file("given.bin", 500_000 * 8);
    assert_eq!(get_delivered_prompts(&sandbox, "fork", &["a", "b", "c"]), "c");
    sandbox.extend_state_file("given.bin", 4 << 20);
    assert_eq!(get_delivered_prompts(&sandbox, "another", &["d"]), "d");
    assert_eq!(get_delivered_prompts(&sandbox, "late-fork", &["a", "c", "e"]), "a e");
}

#[test]
fn a_failed_run_does_not_advance_its_checkpoint() {
    let keys = "stdin = 'new_conversation'\nnew_prompts = 1";
    let sandbox = Sandbox::with_rules(&build_script_rule("Stop", "run", "cat > got; test -e fine", keys));
    assert_eq!(get_delivered_prompts(&sandbox, "s", &["a"]), "a");
    sandbox.write_file("fine", "");
    assert_eq!(get_delivered_prompts(&sandbox, "s", &["a", "b"]), "a b");
}

#[test]
fn a_duplicate_of_an_old_row_is_not_a_new_prompt() {
    let conditions = "message = 'x'\nwhen.prompts = 100\nwhen.turn_time = '> 1h'";
    let sandbox = Sandbox::with_rules(&build_rule("r", "Stop", "warn", conditions));
    let format_dated_row = |second: i64| {
        let (timestamp, text) = (jiff::Timestamp::from_second(second).unwrap(), "x".repeat(5000));
        format!(
            "{}\n",
            json!({"type": "user", "uuid": timestamp, "timestamp": timestamp, "message": {"content": text}})
        )
    };
    for new_rows in [(0..100).map(format_dated_row).collect(), format_dated_row(3)] {
        sandbox.append_to_file("t.jsonl", &new_rows);
        assert_eq!(get_system_message(&sandbox.send_event("Stop", "s")), "x");
    }
}
