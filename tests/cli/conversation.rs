//! The conversation that a command receives: all user input, no host-generated text, and each turn exactly once.

use std::fs;

use crate::sandbox::*;
use crate::transcripts::{measure_transcript, render_conversation};

fn to_json_lines(rows: &[Value]) -> String {
    rows.iter().map(|row| format!("{row}\n")).collect()
}

#[derive(Debug, PartialEq)]
struct Conversation {
    prompt_count: usize,
    /// The rendered messages, separated by ` | `.
    text: String,
}

fn read_conversation(host: &str, rows: &[Value]) -> Conversation {
    let sandbox = Sandbox::new();
    let path = sandbox.write_file("t.jsonl", to_json_lines(rows));
    let [prompt_count, _] = measure_transcript(&sandbox, host, path.to_str().unwrap());
    let text = render_conversation(&sandbox, host, path.to_str().unwrap(), "conversation");
    Conversation { prompt_count: prompt_count.parse().unwrap(), text: text.trim().replace("\n\n", " | ") }
}

fn build_user_message(content: Value) -> Value {
    json!({"type": "user", "message": {"role": "user", "content": content}})
}

#[test]
fn claude_transcripts_include_all_user_input_and_exclude_host_generated_text() {
    let build_queued_command = |prompt, mode| json!({"type": "attachment", "attachment": {"type": "queued_command", "prompt": prompt, "commandMode": mode}});
    let build_tool_result =
        |text| build_user_message(json!([{"tool_use_id": "t", "type": "tool_result", "content": text}]));
    let long_answer = "x".repeat(900);
    let mut answer_result = build_tool_result("answered");
    answer_result["toolUseResult"] = json!({"questions": [], "answers": {"One?": long_answer, "Two \"2\"?": "b"}, "annotations": {"Two \"2\"?": {"notes": "why"}}});
    let rows = [
        build_user_message(json!([{"type": "text", "text": "<ide_opened_file>a.rs</ide_opened_file>"}, {"type": "text", "text": "go<system-reminder>no</system-reminder>"}])),
        build_queued_command("also this", "prompt"),
        build_queued_command("<task-notification>", "task-notification"),
        build_user_message("<command-message>fix</command-message>\n<command-name>/fix</command-name>\n<command-args>the total</command-args>".into()),
        build_user_message("<command-name>/model</command-name>".into()),
        answer_result,
        build_tool_result("The user doesn't want to proceed with this tool use. To tell you how to proceed, the user said:\nuse tabs"),
    ];
    let expected = format!(
        "User: go | User: also this | User: /fix the total | Assistant: One? | User: {long_answer} | Assistant: Two \"2\"? | \
         User: b\nwhy | Tool result: The user refused this call. | User: use tabs"
    );
    assert_eq!(read_conversation("claude", &rows), Conversation { prompt_count: 3, text: expected });
}

#[test]
fn claude_attachments_link_to_their_parent_in_any_key_order() {
    let build_prompt =
        |id: &str, parent: &str| json!({"parentUuid": parent, "type": "user", "message": {"content": id}, "uuid": id});
    let build_attachment = |attachment: Value| json!({"parentUuid": "one", "isSidechain": false, "attachment": attachment, "type": "attachment", "uuid": "link"});
    let inner = json!({"type": "data", "row": {"attachment": {}, "type": "attachment", "uuid": "inner"}});
    let attachments = [
        build_attachment(json!({"type": "date"})),
        build_attachment(json!({"type": "text", "text": inner.to_string()})),
        build_attachment(inner),
        json!({"uuid": "link", "type": "attachment", "attachment": {"type": "date"}, "parentUuid": "one"}),
    ];
    for attachment in attachments {
        // The parent of prompt `three` is the attachment, so prompt `two` is rewound.
        let rows = [
            build_prompt("one", "start"),
            attachment.clone(),
            build_prompt("two", "link"),
            build_prompt("three", "link"),
        ];
        assert_eq!(
            read_conversation("claude", &rows),
            Conversation { prompt_count: 2, text: "User: one | User: three".into() },
            "{attachment}"
        );
    }
    let queued_prompt = build_attachment(json!({"type": "queued_command", "prompt": "also"}));
    assert_eq!(
        read_conversation("claude", &[build_prompt("one", "start"), queued_prompt]),
        Conversation { prompt_count: 2, text: "User: one | User: also".into() }
    );
}

#[test]
fn older_codex_formats_are_parsed_without_rolled_back_turns() {
    let build_event = |payload| json!({"timestamp": "2026-01-01T00:00:00Z", "type": "event_msg", "payload": payload});
    let build_response_item = |payload| json!({"type": "response_item", "payload": payload});
    let build_prompt = |text| build_event(json!({"type": "user_message", "message": text}));
    let call = json!({"type": "function_call", "name": "shell", "arguments": r#"{"command":["bash","-lc","ls"]}"#});
    let build_message = |role, text| json!({"type": "message", "role": role, "content": [{"text": text}]});
    let rows = [
        build_response_item(build_message("user", "# AGENTS.md")),
        build_prompt("# Context from my IDE setup:\na.rs\n## My request for Codex:\nlook"),
        build_response_item(call.clone()),
        build_response_item(
            json!({"type": "function_call_output", "output": r#"{"answers":{"q":{"answers":["yes"]}}}"#}),
        ),
        build_event(json!({"type": "agent_message", "message": "done"})),
        build_prompt("withdrawn"),
        build_event(json!({"type": "thread_rolled_back", "num_turns": 1})),
    ];
    assert_eq!(
        read_conversation("codex", &rows),
        Conversation { prompt_count: 1, text: "User: look | Tool call: Bash ls | User: yes | Assistant: done".into() }
    );
    let context = build_message("user", "<environment_context>x</environment_context>");
    let unwrapped_items = [context, build_message("user", "look"), call, build_message("assistant", "done")];
    assert_eq!(
        read_conversation("codex", &unwrapped_items),
        Conversation { prompt_count: 1, text: "User: look | Tool call: Bash ls | Assistant: done".into() }
    );
}

#[test]
fn gemini_transcripts_exclude_attachments_and_rewound_turns_and_include_compressed_turns() {
    let build_prompt = |id, text| json!({"id": id, "type": "user", "content": [{"text": text}]});
    let rows = [
        json!({"id": "1", "type": "user", "content": [{"text": "the file"}], "displayContent": [{"text": "explain @notes.txt"}]}),
        build_prompt("2", "rewound"),
        json!({"$rewindTo": "2"}),
        build_prompt("3", "removed"),
        build_prompt("4", "kept"),
        json!({"$patch": {"removeIds": ["3"]}}),
        build_prompt("5", "<state_snapshot>"),
        json!({"$patch": {"removeIds": ["1"], "orderIds": ["5", "4"]}}),
    ];
    assert_eq!(
        read_conversation("gemini", &rows),
        Conversation { prompt_count: 2, text: "User: explain \\@notes.txt | User: kept".into() }
    );
}

#[test]
fn image_data_is_excluded_from_the_size() {
    let sandbox = Sandbox::new();
    let build_image_line = |data: &str| {
        to_json_lines(&[build_user_message(json!([{"type": "image", "source": {"type": "base64", "data": data}}]))])
    };
    let path = sandbox.write_file("t.jsonl", build_image_line(&"A".repeat(200_000)));
    assert_eq!(
        measure_transcript(&sandbox, "claude", path.to_str().unwrap())[1],
        format!("{} bytes", build_image_line("").len())
    );
}

#[test]
fn credentials_are_masked_before_a_preview_is_truncated() {
    let token_suffix = "a1B2".repeat(10);
    let key = format!("-----BEGIN RSA PRIVATE {0}-----\n{token_suffix}\nAA==\n-----END RSA PRIVATE {0}-----", "KEY");
    let prompt = format!(
        "ghp_{token_suffix}, sk-ant-{token_suffix}, {key}, bearer {token_suffix}, db://me:p$&,w@host and task-{token_suffix}"
    );
    let result = json!([{"type": "tool_result", "content": format!("{} ghp_{token_suffix}", "é".repeat(140))}]);
    let Conversation { text, .. } =
        read_conversation("claude", &[build_user_message(prompt.into()), build_user_message(result)]);
    assert_contains(
        &text,
        &format!("User: [masked], [masked], [masked], [masked], db://[masked]\\@host and task-{token_suffix} |"),
    );
    assert!(text.ends_with("é [masked]"), "{text}");
}

#[test]
fn a_deleted_or_unrecognized_transcript_fails_the_job() {
    for cause in ["is missing", "unrecognized format for Claude Code"] {
        let keys = "stdin = 'new_conversation'\ndebounce = '1h'\nflush_on = 'SessionEnd'\nnew_prompts = 1";
        let sandbox = Sandbox::with_rules(&build_script_rule("Stop", "arm", "cat", keys));
        let path = sandbox.write_file("t.jsonl", build_prompt_line("hello"));
        sandbox.send_event("Stop", "a");
        sandbox.wait_for_records(1, "armed");
        fs::remove_file(path).unwrap();
        if cause != "is missing" {
            sandbox.write_file("t.jsonl", "{\"kind\":\"next year's\"}\n");
        }
        sandbox.send_event("SessionEnd", "a");
        assert_contains(&sandbox.wait_for_records(1, "failed"), cause);
        sandbox.wait_for_idle();
        assert_contains(get_system_message(&sandbox.send_event("SessionStart", "b")), cause);
    }
}

#[test]
fn an_unflushed_assistant_message_is_read_from_the_payload() {
    let sandbox = Sandbox::with_rules(&build_script_rule("Stop", "spawn", "cat > got", "stdin = 'conversation'"));
    sandbox.write_file("t.jsonl", build_prompt_line("hello"));
    sandbox.run_fire_subcommand("Stop", json!({"last_assistant_message": "late"})).assert_success();
    assert_eq!(sandbox.read_file("got"), "User: hello\n\nAssistant: late\n\n");
}

/// A simulated session, with a transcript in Claude Code's format.
#[derive(Clone, Default)]
struct Session {
    id: usize,
    /// The name of the directory that contains the transcript.
    directory_index: usize,
    /// The content of the transcript.
    text: String,
    /// For each turn that is not rewound: the turn number, the parent ID of its prompt, and its transcript lines.
    turns: Vec<(usize, Value, String)>,
    /// The ID that becomes the `parentUuid` of the next row.
    last_row_id: Value,
}

impl Session {
    fn get_path(&self) -> String {
        format!(".claude/projects/{}/{}.jsonl", self.directory_index, self.id)
    }

    /// Returns `row` as a transcript line whose parent is `last_row_id`, and sets `last_row_id` to `id`.
    fn build_line(&mut self, id: String, unix_seconds: usize, mut row: Value) -> String {
        row["parentUuid"] = std::mem::replace(&mut self.last_row_id, id.clone().into());
        row["uuid"] = id.into();
        row["timestamp"] = jiff::Timestamp::from_second(unix_seconds as i64).unwrap().to_string().into();
        format!("{row}\n")
    }

    fn append_turn(&mut self, number: usize, call_count: usize) {
        let parent = self.last_row_id.clone();
        let mut prompt = build_user_message(format!("turn-{number}").into());
        prompt["origin"] = json!({"kind": "human"});
        let mut text = self.build_line(format!("p{number}"), number, prompt);
        for call in 0..call_count {
            let result = build_user_message(json!([{"type": "tool_result", "content": "x".repeat(6000)}]));
            text += &self.build_line(format!("c{number}-{call}"), number, result);
        }
        text += &self.build_line(format!("s{number}"), number, json!({"type": "system"}));
        self.text += &text;
        self.turns.push((number, parent, text));
    }
}

#[test]
fn each_active_turn_is_delivered_exactly_once_in_order() {
    for seed in 0..6 {
        let mut random = fastrand::Rng::with_seed(seed);
        let script = "grep -o 'turn-[0-9]*' >> got; test ! -e fail";
        let sandbox = Sandbox::with_rules(&build_script_rule("Stop", "run", script, "stdin = 'new_conversation'"));
        let mut sessions = vec![Session::default()];
        let mut delivered_turns = Vec::new();
        for step in 1..70 {
            let index = random.usize(..sessions.len());
            let fork_id = sessions.len();
            let session = &mut sessions[index];
            let turn_index = random.usize(..=session.turns.len());
            match random.u8(..12) {
                // Move the transcript to another directory.
                0 => {
                    let old_path = sandbox.write_file(&session.get_path(), &session.text);
                    session.directory_index += 1;
                    fs::rename(old_path, sandbox.write_file(&session.get_path(), "")).unwrap();
                }
                // Fork the session. The fork may begin at a compaction.
                1 if turn_index < session.turns.len() => {
                    let turns = session.turns[turn_index..].to_vec();
                    let text = turns.iter().map(|turn| turn.2.as_str()).collect();
                    let last_row_id = format!("s{}", turns.last().unwrap().0).into();
                    sessions.push(Session { id: fork_id, directory_index: 0, text, turns, last_row_id });
                }
                // Rewind the session to before the turn at `turn_index`, and append a new turn.
                2 if turn_index < session.turns.len() => {
                    session.last_row_id = session.turns.split_off(turn_index).swap_remove(0).1;
                    session.append_turn(step, 0);
                }
                // Append duplicates of existing rows.
                3 => session.text.extend(session.turns[turn_index..].iter().map(|turn| turn.2.as_str())),
                // Compact the session: append a boundary row without a parent, and a summary.
                4 => {
                    session.last_row_id = Value::Null;
                    let boundary = session.build_line(format!("b{step}"), step, json!({"type": "system"}));
                    let summary = json!({"type": "user", "isCompactSummary": true, "message": {"content": "turn-0"}});
                    let summary = session.build_line(format!("z{step}"), step, summary);
                    session.text += &(boundary + &summary);
                }
                // Send a Stop event, and check which turns the command receives.
                5..=7 => {
                    let truncated_line =
                        if random.bool() { "{\"type\":\"user\",\"message\":{\"content\":\"turn-0" } else { "" };
                    let path = sandbox.write_file(&session.get_path(), session.text.clone() + truncated_line);
                    let (fail_file, should_fail) = (sandbox.write_file("fail", ""), random.u8(..4) == 0);
                    if !should_fail {
                        fs::remove_file(fail_file).unwrap();
                    }
                    sandbox.write_file("got", "");
                    sandbox.run_hook("Stop", json!({"session_id": session.id.to_string(), "transcript_path": path}));
                    let mut expected: Vec<_> = session.turns.iter().map(|turn| format!("turn-{}", turn.0)).collect();
                    expected.retain(|turn| !delivered_turns.contains(turn));
                    assert_eq!(
                        sandbox.read_file("got").lines().collect::<Vec<_>>(),
                        expected,
                        "seed {seed}, step {step}"
                    );
                    delivered_turns.extend(expected.into_iter().filter(|_| !should_fail));
                }
                _ => session.append_turn(step, random.usize(..40)),
            }
        }
        assert!(delivered_turns.len() > 3, "seed {seed}");
    }
}
