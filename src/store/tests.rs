//! Each stored type reads and writes the literal text of format 2, so that a rename in Rust cannot change a stored key.
//!
//! The literals must not change. tests/cli/contract.rs covers the private types, the file names and the digests.

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::catalog::trust_store::TrustStore;
use crate::rules::model::CommandSpec;
use crate::scheduler::Delta;
use crate::scheduler::job::Job;
use crate::sim::trace::TraceLine;
use crate::store::disabled_rules::DisabledRules;
use crate::store::imports::Import;
use crate::store::inbox::InboxRecord;
use crate::store::notices::Notice;
use crate::store::recording::LastEvent;
use crate::store::stored_command::JobContext;
use crate::worker::handshake::{Handshake, ResumeScope};

/// A key that is renamed, or that is no longer skipped, makes the output differ from `stored`.
#[track_caller]
fn assert_round_trip<T: Serialize + DeserializeOwned>(stored: Value) {
    let value: T = serde_json::from_value(stored.clone()).unwrap();
    assert_eq!(serde_json::to_value(value).unwrap(), stored);
}

/// Returns `object` with the members of `overrides`.
fn merge_members(mut object: Value, overrides: Value) -> Value {
    object.as_object_mut().unwrap().extend(overrides.as_object().unwrap().clone());
    object
}

/// Returns a job with none of the keys that are omitted when they have their default value.
fn build_minimal_job() -> Value {
    json!({
        "id": "00000000000a", "origin": {"session": "s", "event": "Stop", "set": "set", "rule": "rule"},
        "rule_file": "/rules/set.toml", "host": "claude", "project": "/project", "transcript": "/t.jsonl", "at": 1,
        "keys": {"rule": "000000000001", "keyed": "000000000002", "mark": "000000000003"}, "lock": "000000000004",
        "windows": {"cooldown": 2, "once": true, "new_prompts": 3, "limits": [{"count": 4, "per": 5}]},
        "policy": {"busy": "queue", "retries": 6, "expires": 7}, "timing": {"debounce": 8, "max_wait": 9},
        "reads_news": true, "collected": ["a"], "bytes": 10, "phase": {"waiting": {"place": 11}},
        "runs": 12, "failures": 13, "is_rest": true, "reports": {"success": "silent", "failure": "warn"},
        "rule_owner": "user", "command": "000000000005", "namespace": 14,
    })
}

#[test]
fn jobs_keep_their_keys() {
    let mut variants = vec![
        json!({}),
        json!({"main_project": "/main", "has_transcript": true, "counted_at": 15, "is_urgent": true, "is_retried": true,
            "has_outlived_rule": true}),
        json!({"keys": {"rule": "000000000001", "keyed": "000000000002", "mark": "000000000003",
            "former_mark": "000000000006", "shared_limit": "000000000007"}}),
        json!({"phase": {"armed": {"since": 1, "due": 2}}}),
        json!({"phase": {"resting": {"until": 1}}}),
        json!({"phase": {"running": {"since": 1, "stopping": "cancelled"}}}),
        json!({"phase": {"kept": {"since": 1, "outcome": "failed", "why": "exit 1"}}}),
        json!({"reports": {"success": "context", "failure": "wake"}, "rule_owner": "project"}),
    ];
    variants.extend(["drop", "restart"].map(|busy| json!({"policy": {"busy": busy, "retries": 6, "expires": 7}})));
    variants.extend(["codex", "gemini", "copilot", "opencode", "cursor"].map(|host| json!({"host": host})));
    for overrides in variants {
        assert_round_trip::<Job>(merge_members(build_minimal_job(), overrides));
    }
}

#[test]
fn schedule_deltas_keep_their_keys() {
    assert_round_trip::<Delta>(json!({
        "jobs": {"00000000000a": build_minimal_job(), "00000000000b": null},
        "memos": {"000000000001": {"stamps": [1], "number": 2, "used": 3}, "000000000002": {"number": 2, "used": 3}},
        "brakes": {"000000000003": {
            "rule": "set/rule", "failures": 5, "last_failure": 1, "until": 2, "wait": 3, "project": "/project",
            "failing_projects": ["000000000004"], "last_tried": ["000000000005", "000000000006"],
        }},
    }));
}

#[test]
fn inbox_records_keep_their_keys() {
    let mut requests = vec![
        json!({"submit": [build_minimal_job(), "000000000001"]}),
        json!({"cancel": ["000000000001", "Stop"]}),
        json!({"flush": "000000000001"}),
        json!({"retry": ["00000000000a"]}),
        json!({"rerun": {"ids": ["00000000000a"], "is_urgent": true, "namespace": 1}}),
        json!({"abort": ["00000000000a"]}),
        json!("uninstalled"),
    ];
    let results = [
        json!({"succeeded": {"mark": 1, "more": true}}),
        json!({"failed": "exit 1"}),
        json!({"gave_up": "exit 1"}),
        json!({"reported": "exit 1"}),
        json!("interrupted"),
    ];
    requests.extend(results.map(|result| json!({"ended": {"id": "00000000000a", "run": 1, "end": result}})));
    for request in requests {
        assert_round_trip::<InboxRecord>(json!({"request": request, "launch": null}));
    }
}

#[test]
fn commands_keep_their_keys_and_the_input_of_their_digest() {
    for stdin in ["payload", "none", "conversation", "new_conversation"] {
        let command = json!({"words": ["a", "{{cwd}}"], "dir": "~", "env": [["A", "b"]], "stdin": stdin, "timeout": 1, "ok_exit": [0]});
        let stored = json!({"command": command, "at": 1, "home": "/home", "date": "2027-01-01", "files": ["/a"],
            "default_dir": "/b", "project_name": "c"});
        assert_round_trip::<JobContext>(stored.clone());
        // The digest is computed from the JSON text of `command`, so the order of the keys matters too.
        let parsed: CommandSpec = serde_json::from_value::<JobContext>(stored).unwrap().to_command();
        assert_eq!(parsed.compute_digest().as_u64(), xxhash_rust::xxh3::xxh3_64(format!("{command}\n").as_bytes()));
    }
}

#[test]
fn other_state_files_keep_their_keys() {
    let record = json!({"at": "2027-01-01T00:00:00Z", "session": "s", "event": "Stop", "set": "set", "rule": "rule",
        "outcome": "failed", "why": "exit 1"});
    assert_round_trip::<Notice>(record.clone());
    let optional_members = json!({"job": "00000000000a", "ms": 1, "text": "a", "slot": "000000000001", "wakes": true});
    assert_round_trip::<Notice>(merge_members(record, optional_members));
    assert_round_trip::<TrustStore>(json!({
        "key": "/rules", "born": {"secs_since_epoch": 1, "nanos_since_epoch": 2},
        "checkouts": [["/rules", {"a.toml": "text"}]], "revoked": ["b.toml"],
    }));
    assert_round_trip::<Import>(json!({
        "settings": "/a", "registered_in": "/b", "rules": "/c", "is_of_project": true, "written": "000000000001",
        "hooks": [{"event": "Stop", "group": {"matcher": "*"}, "handler": {"command": "true"}}],
    }));
    assert_round_trip::<DisabledRules>(json!([{"file": "/a", "rule": "b", "pause": {"since": 1, "until": 2}}]));
    assert_round_trip::<LastEvent>(json!({"at": 1, "event": "Stop", "host": "claude"}));

    let trace_line = json!({
        "at": "2027-01-01T00:00:00Z", "payload": {}, "env": {"A": "b"},
        "transcript": {"size": 1, "conversation_size": 2, "prompts": 3, "turn_time_ms": 4},
        "host": "claude", "project": "/project", "interactive": true, "branch": "main",
    });
    let text = trace_line.to_string();
    assert_eq!(serde_json::to_value(serde_json::from_str::<TraceLine>(&text).unwrap()).unwrap(), trace_line);
}

/// A hook sends this message to the worker of an older release, and postcard identifies fields by their order.
#[test]
fn the_handshake_keeps_its_byte_layout() {
    let cases: [(&[u8], ResumeScope); 3] = [
        (b"\x00", ResumeScope::Nothing),
        (b"\x01\x02/p", ResumeScope::Project("/p".into())),
        (b"\x02", ResumeScope::All),
    ];
    for (scope_bytes, scope) in cases {
        // One job id, the resume scope, the umask 0o22, and the environment variables.
        let bytes = [b"\x01\x0c00000000000a", scope_bytes, b"\x12\x04A=b\0"].concat();
        let handshake: Handshake = postcard::from_bytes(&bytes).unwrap();
        assert_eq!(std::mem::discriminant(&handshake.resume_scope), std::mem::discriminant(&scope));
        assert_eq!(postcard::to_vec(&handshake).unwrap(), bytes);
    }
}
