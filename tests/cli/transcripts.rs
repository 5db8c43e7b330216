//! Transcript counts, checkpoints, and the conversation as a job's input.
//!
//! A transcript is the host's JSONL file of a session, and a row is one line of it. The conversation is its messages as
//! plain text. A checkpoint is the transcript position up to which a rule has processed the conversation.

use crate::sandbox::*;

/// Returns the prompt count and the conversation size (`N bytes`) of the transcript at `path`. Both are parsed from the
/// mismatches that `explain` reports for two conditions that cannot match. Replaces the rule set `set`.
pub fn measure_transcript(sandbox: &Sandbox, host: &str, path: &str) -> [String; 2] {
    sandbox.write_rules(
        "set",
        build_rule("p", "Stop", "skip", "when.prompts = '> 999999'")
            + &build_rule("c", "Stop", "skip", "when.conversation_size = '> 9GB'"),
    );
    let payload = sandbox.build_payload("Stop", json!({"transcript_path": path}));
    let explanation: Value = serde_json::from_str(
        &run_with_stdin(&mut sandbox.build_command(&["explain", "-", "--json", "--host", host]), payload)
            .assert_success(),
    )
    .unwrap();
    [0, 1].map(|index| explanation["rules"][index]["why"].as_str().unwrap().split("got ").nth(1).unwrap().into())
}

/// Returns the text that a job receives for the transcript at `path` if its rule has the `stdin` value `stdin_mode`.
/// Replaces the rule set `set`.
pub fn render_conversation(sandbox: &Sandbox, host: &str, path: &str, stdin_mode: &str) -> String {
    sandbox.write_rules("set", build_script_rule("Stop", "spawn", "cat > got", &format!("stdin = '{stdin_mode}'")));
    run_with_stdin(
        &mut sandbox.build_command(&["fire", "-", "--host", host]),
        sandbox.build_payload("Stop", json!({"transcript_path": path})),
    )
    .assert_success();
    sandbox.read_file("got")
}

#[test]
fn captured_claude_transcripts_have_the_known_counts() {
    let sandbox = Sandbox::new();
    for (name, prompt_count, byte_count) in [
        ("headless-1-prompt", 1, 1761),
        ("interactive-1-prompt", 1, 1852),
        ("headless-5-prompts-tools", 5, 20069),
        ("interactive-3-prompts-mixed", 3, 18402),
        ("headless-quota", 1, 1874),
        ("2.1.143-headless-1-prompt", 1, 1313),
        ("2.1.143-interactive-1-prompt", 1, 1305),
    ] {
        let path = format!("{REPOSITORY_ROOT}/tests/fixtures/transcripts/claude/{name}.jsonl");
        assert_eq!(
            measure_transcript(&sandbox, "claude", &path),
            [prompt_count.to_string(), format!("{byte_count} bytes")],
            "{name}"
        );
    }
}

#[test]
fn conversations_of_all_hosts_render_in_the_same_format() {
    for host in ["claude", "codex", "gemini"] {
        let sandbox = Sandbox::new();
        let path = list_files(format!("{REPOSITORY_ROOT}/tests/fixtures/transcripts/{host}")).pop().unwrap();
        let path = path.to_str().unwrap();
        assert_eq!(measure_transcript(&sandbox, host, path)[0], "3", "{host}");
        let text = render_conversation(&sandbox, host, path, "conversation");
        assert_eq!(render_conversation(&sandbox, host, path, "new_conversation"), text);
        insta::assert_snapshot!(format!("conversation-{host}"), text);
    }
}

#[test]
fn the_wiki_set_skips_transcripts_under_102400_bytes() {
    let sandbox = Sandbox::with_rules(&read_repository_file("rules/wiki.toml"));
    sandbox.write_stub("claude", "cat > page.md");
    let format_sized_row = |byte_count: usize| build_prompt_line(&"x".repeat(byte_count - build_prompt_line("").len()));
    sandbox.write_file("t.jsonl", format_sized_row(102_399));
    sandbox.send_event("SessionEnd", "small");
    assert_contains(
        &sandbox.run_hookrules(&["log"]).assert_success(),
        "set/too-small: nothing worth distilling (transcript size: 102399 bytes)  [SessionEnd small]",
    );
    assert!(!sandbox.get_state_path("worker.lock").exists() && !sandbox.get_state_path("memos.lock").exists());
    sandbox.write_file("t.jsonl", format_sized_row(102_400));
    sandbox.send_event("SessionEnd", "large");
    sandbox.wait_for_records(1, "succeeded");
    assert!(sandbox.read_file("wiki/personal/page.md").starts_with("User: xxx"));
}

#[test]
fn new_conversation_resumes_in_parts_from_the_last_success() {
    let sandbox = Sandbox::with_rules(&build_script_rule(
        "Stop",
        "spawn",
        "grep -o 'User: .' | tr -d '\\n' >> got; echo >> got; test ! -e fail",
        "stdin = 'new_conversation'",
    ));
    let format_long_row = |character: &str| build_prompt_line(&character.repeat(150_000));
    sandbox.write_file("t.jsonl", ["a", "b", "c"].map(format_long_row).concat() + "{\"type\":\"user\",\"mess");
    sandbox.run_fire_subcommand("Stop", json!({})).assert_success();
    assert_contains(&sandbox.run_fire_subcommand("Stop", json!({})).assert_success(), "nothing new");
    sandbox.append_to_file("t.jsonl", "age\":{\"content\":\"d\"}}\n");
    let failure_marker = sandbox.write_file("fail", "");
    sandbox.run_fire_subcommand("Stop", json!({})).assert_failure();
    std::fs::remove_file(failure_marker).unwrap();
    sandbox.append_to_file("t.jsonl", &build_prompt_line("e"));
    sandbox.run_fire_subcommand("Stop", json!({})).assert_success();
    assert_eq!(sandbox.read_file("got").replace("User: ", ""), "ab\nc\nd\nde\n");
}

#[test]
fn the_parts_of_a_long_conversation_contain_each_row_once_in_order() {
    let script = "grep -o 'row-[0-9]*' >> got; echo part >> parts";
    let sandbox = Sandbox::with_rules(&build_script_rule("Stop", "spawn", script, "stdin = 'new_conversation'"));
    let row_labels: Vec<String> = (0..1000).map(|index| format!("row-{index}")).collect();
    sandbox.write_file(
        "t.jsonl",
        row_labels.iter().map(|label| build_prompt_line(&format!("{label:<999}."))).collect::<String>(),
    );
    sandbox.run_fire_subcommand("Stop", json!({})).assert_success();
    assert_eq!(sandbox.read_file("got").lines().collect::<Vec<_>>(), row_labels);
    assert_eq!(sandbox.read_file("parts").lines().count(), 3);
}

#[test]
fn conversation_is_the_latest_400_kb_with_tool_results_truncated() {
    let sandbox = Sandbox::new();
    let tool_result_row =
        json!({"type": "user", "message": {"content": [{"type": "tool_result", "content": "é\"".repeat(9000)}]}});
    let path = sandbox.write_file(
        "t.jsonl",
        ["a", "b", "c"].map(|character| build_prompt_line(&character.repeat(150_000))).concat()
            + &tool_result_row.to_string(),
    );
    let text = render_conversation(&sandbox, "claude", path.to_str().unwrap(), "conversation");
    let messages: Vec<_> = text.split_terminator("\n\n").map(|rendered| (&rendered[..7], rendered.len())).collect();
    assert_eq!(messages, [("User: b", 150_006), ("User: c", 150_006), ("Tool re", 316)]);
}

#[test]
fn new_prompts_is_checked_again_when_a_job_starts() {
    let sandbox = Sandbox::with_rules(&build_script_rule("Stop", "spawn", BLOCKING_SCRIPT, "new_prompts = 2"));
    sandbox.write_file("t.jsonl", build_prompt_line("x").repeat(2));
    for turn in [1, 2] {
        sandbox.run_hook("Stop", json!({"turn": turn}));
    }
    sandbox.wait_for_records(2, "queued");
    sandbox.write_file("go", "");
    assert_eq!(sandbox.wait_for_records(1, "skipped"), "new_prompts: 0 of 2");
}

#[test]
fn the_old_part_of_a_transcript_is_not_read_again_unless_it_was_replaced() {
    let sandbox = Sandbox::with_rules(&build_rule("r", "Stop", "warn", "when.prompts = '>= 101'\nmessage = 'many'"));
    let rows = build_prompt_line(&"x".repeat(5000)).repeat(100);
    sandbox.write_file("t.jsonl", &rows);
    assert_eq!(sandbox.send_event("Stop", "a"), Value::Null);
    // The first row is now corrupt, so the count reaches 101 only if that row is not read again.
    sandbox.write_file("t.jsonl", rows.replacen("user", "xxxx", 1) + &build_prompt_line("new"));
    assert_eq!(get_system_message(&sandbox.send_event("Stop", "a")), "many");
    sandbox.write_file("t.jsonl", build_prompt_line(&"y".repeat(9000)).repeat(99));
    assert_eq!(sandbox.send_event("Stop", "a"), Value::Null);
}

#[test]
fn each_line_is_counted_once_regardless_of_chunk_boundaries() {
    // A multiple of the 64 KiB chunks in which src/transcript/lines.rs reads a transcript.
    const CHUNK_BYTES: usize = 512 << 10;
    let sandbox = Sandbox::new();
    let format_sized_row = |byte_count: usize| build_prompt_line(&"x".repeat(byte_count - build_prompt_line("").len()));
    // Lines that end at a chunk boundary, one byte before it and one byte after it, a line that spans several chunks,
    // and many short lines.
    let mut rows = [CHUNK_BYTES, CHUNK_BYTES - 1, CHUNK_BYTES + 2, CHUNK_BYTES - 1, 3 * CHUNK_BYTES + 17]
        .map(format_sized_row)
        .to_vec();
    let mut random = fastrand::Rng::with_seed(1);
    rows.extend((0..2000).map(|_| format_sized_row(random.usize(200..3000))));
    let text = rows.concat();
    for (name, text) in [("ended.jsonl", text.as_str()), ("unended.jsonl", text.trim_end())] {
        sandbox.write_file(name, text);
        let actual = measure_transcript(&sandbox, "claude", sandbox.home.join(name).to_str().unwrap());
        assert_eq!(actual, [rows.len().to_string(), format!("{} bytes", text.len())], "{name}");
    }
}

#[test]
fn a_transcript_that_is_missing_or_a_pipe_is_empty() {
    let sandbox = Sandbox::with_rules(&build_rule(
        "r",
        "Stop",
        "warn",
        "when.prompts = 0\nwhen.transcript_size = 0\nmessage = 'empty'",
    ));
    assert_eq!(get_system_message(&sandbox.send_event("Stop", "a")), "empty");
    nix::unistd::mkfifo(&sandbox.home.join("t.jsonl"), nix::sys::stat::Mode::S_IRWXU).unwrap();
    assert_eq!(get_system_message(&sandbox.send_event("Stop", "a")), "empty");
}
