//! The format of the state directory, and its size limits.
//!
//! In the state directory, `memos` holds the rule state (throttles and checkpoints), `approved` holds the trust
//! records, and `inbox` holds the requests that the worker has not yet applied.

use std::fs::{self, File};
use std::time::{Duration, SystemTime};

use crate::sandbox::*;

/// The first release wrote tests/fixtures/state-1 with `HOME=/home/user`. Unknown fields were then added to it.
#[test]
fn state_of_format_1_is_loaded_completely() {
    let sandbox = Sandbox::with_home("home");
    let fixture_directory = format!("{REPOSITORY_ROOT}/tests/fixtures/state-1");
    let pause_record: Value =
        serde_json::from_str(&read_repository_file("tests/fixtures/state-1/paused.json")).unwrap();
    // `since` is the time at which `hookrules pause` ran while the fixture was written, in Unix milliseconds.
    let age_ms = jiff::Timestamp::now().as_millisecond() - pause_record["since"].as_i64().unwrap();
    let timestamp_pattern = regex::Regex::new(r":(\d{13})\b").unwrap();
    for path in list_files(&fixture_directory) {
        let text = fs::read_to_string(&path).unwrap().replace("/home/user", sandbox.home.to_str().unwrap());
        // Shift each timestamp by `age_ms`, because the stored jobs would otherwise have expired.
        let text = timestamp_pattern
            .replace_all(&text, |captures: &regex::Captures| {
                format!(":{}", captures[1].parse::<i64>().unwrap() + age_ms)
            })
            .into_owned();
        sandbox.write_file(
            &format!(".local/state/hookrules/{}", path.strip_prefix(&fixture_directory).unwrap().display()),
            text,
        );
    }
    let status = sandbox.run_hookrules_json(&["status"]);
    let list_sessions = |phase: &str| {
        status[phase]
            .as_array()
            .unwrap()
            .iter()
            .map(|job| job["session"].as_str().unwrap())
            .collect::<Vec<_>>()
            .join(" ")
    };
    // The job of the session `running` has no supervisor process in this sandbox, so it is listed as failed.
    assert_eq!(
        ["timers", "waiting", "running", "failed"].map(list_sessions),
        ["armed in-inbox", "waiting resting", "", "failed running"]
    );
    assert_eq!((status["paused"].clone(), status["last_event"]["event"].clone()), (json!(true), json!("Stop")));
    assert_eq!(sandbox.read_journal("failed")[0]["why"], "exit 3");
    assert_contains(
        &sandbox.run_hookrules(&["log", "--job", status["failed"][0]["id"].as_str().unwrap()]).assert_success(),
        "its output",
    );
    assert_contains(get_system_message(&sandbox.run_hook("SessionStart", json!({"cwd": "/"}))), "failed: exit 3");

    // Trust records and rule state are keyed by path digests, so the fixture's keys match only under /home/user.
    let hash_path = |path: &str| format!("{:012x}", xxhash_rust::xxh3::xxh3_64(path.as_bytes()));
    let fixture_digest = hash_path("/home/user/project/rules");
    let trust_record = fs::read_to_string(sandbox.get_state_path(&format!("approved/{fixture_digest}.json"))).unwrap();
    let sandbox_digest = hash_path(sandbox.project.join("rules").to_str().unwrap());
    fs::write(sandbox.get_state_path(&format!("approved/{sandbox_digest}.json")), trust_record).unwrap();
    sandbox.write_file("project/rules/all.toml", "# edited");
    assert_eq!(sandbox.run_hookrules_json(&["status"])["sets"][0]["rules"], 5);
    let rule_state: Value =
        serde_json::from_slice(&fs::read(&list_files(sandbox.get_state_path("memos"))[0]).unwrap()).unwrap();
    assert_eq!(rule_state["stamps"].as_array().unwrap().len(), 1);

    sandbox.write_file("fixed", "");
    sandbox.run_hookrules(&["resume"]).assert_success();
    sandbox.run_hookrules(&["retry", status["failed"][0]["id"].as_str().unwrap()]).assert_success();
    sandbox.wait_for_file("ran", "failed\n");
    sandbox.wait_for_records(1, "interrupted");
}

#[test]
fn state_of_a_newer_format_is_rejected_and_not_modified_and_deny_rules_still_apply() {
    let sandbox = Sandbox::with_rules(
        &(build_rule("no", "PreToolUse", "deny", "message = 'no'") + &build_script_rule("Stop", "spawn", "true", "")),
    );
    sandbox.write_file(".local/state/hookrules/format", "99\n");
    assert_eq!(get_denial_reason(&sandbox.send_bash_call("ls")), Some("no"));
    assert_contains(get_system_message(&sandbox.send_event("Stop", "a")), "has format 99");
    for command in [&["log"][..], &["pause"], &["retry", "--all"], &["record"], &["init", "wiki"], &["install"]] {
        assert_contains(&sandbox.run_hookrules(command).assert_failure(), "upgrade hookrules");
    }
    assert_contains(&sandbox.run_hookrules(&["status"]).assert_success(), "upgrade hookrules");
    assert_eq!(list_files(sandbox.get_state_path("")), [sandbox.get_state_path("format")]);
}

#[test]
fn the_journal_keeps_two_files_of_8_mib() {
    let sandbox = Sandbox::with_rules(&build_rule("r", "Stop", "log", "message = '{{session_id}}'"));
    for session_id in ["first", "second", "third"] {
        sandbox.send_event("Stop", session_id);
        let line = fs::read_to_string(sandbox.get_state_path("journal.jsonl")).unwrap();
        fs::write(sandbox.get_state_path("journal.jsonl"), line.repeat((8 << 20) / line.len())).unwrap();
        sandbox.send_event("Stop", session_id);
        assert!(!sandbox.get_state_path("journal.jsonl").exists());
    }
    assert_contains(&sandbox.run_hookrules(&["log", "-n", "1"]).assert_success(), "third");
    assert!(
        list_files(sandbox.get_state_path("")).iter().map(|path| path.metadata().unwrap().len()).sum::<u64>() < 9 << 20
    );
}

#[test]
fn garbage_collection_prunes_a_year_of_files() {
    let sandbox = Sandbox::with_rules(&build_rule("r", "Stop", "log", "once = true"));
    for day in 0..365 {
        for (directory, byte_count) in [("memos", 10), ("output", 20 << 20), ("cache", 10), ("inbox", 10)] {
            let file =
                File::create(sandbox.write_file(&format!(".local/state/hookrules/{directory}/.{day}"), "")).unwrap();
            file.set_len(byte_count).unwrap();
            file.set_modified(SystemTime::now() - Duration::from_hours(24 * day + 12)).unwrap();
        }
    }
    sandbox.send_event("Stop", "a");
    let count_remaining_files = |directory| {
        list_files(sandbox.get_state_path(directory))
            .iter()
            .filter(|path| path.file_name().unwrap().to_str().unwrap().starts_with('.'))
            .count()
    };
    // Rule state is retained for 90 days and the cache for 30 days. 3 output files of 20 MiB fit in the 64 MiB limit.
    wait_until("garbage collection", || {
        ["memos", "output", "cache", "inbox"].map(count_remaining_files) == [90, 3, 30, 0]
    });
}

#[test]
fn rules_are_cached_despite_a_dangling_symlink_or_an_unavailable_state_directory() {
    let sandbox = Sandbox::with_rules(&build_rule("r", "PreToolUse", "deny", "message = 'one'"));
    let (symlink_path, target) = (sandbox.home.join(".config/hookrules/rules/a.toml"), sandbox.home.join("later.toml"));
    std::os::unix::fs::symlink(&target, &symlink_path).unwrap();
    wait_until("the cache", || {
        get_denial_reason(&sandbox.send_bash_call("ls")).is_some()
            && !list_files(sandbox.get_state_path("cache")).is_empty()
    });
    std::fs::write(target, build_rule("r", "PreToolUse", "deny", "message = 'two'")).unwrap();
    assert_eq!(get_denial_reason(&sandbox.send_bash_call("ls")), Some("two\none"));

    let send_call = || {
        sandbox.run_hook_with_env(&[("XDG_STATE_HOME", "/dev/null")], sandbox.build_payload("PreToolUse", json!({})))
    };
    wait_until("the fallback cache", || {
        get_denial_reason(&send_call()).is_some() && !list_files(sandbox.home.join(".cache/hookrules/cache")).is_empty()
    });
    sandbox.write_rules("set", "");
    assert_eq!(get_denial_reason(&send_call()), Some("two"));
}

#[test]
fn an_unrelated_rules_directory_is_ignored_until_it_contains_a_rule_file() {
    let sandbox = Sandbox::new();
    for index in 0..20 {
        sandbox.write_file(&format!("project/rules/{index}.toml"), b"[rule]\nquery = '\xff'\n");
    }
    assert_contains(&sandbox.run_hookrules(&["check"]).assert_success(), "20 files in rules have no `[[rule]]`");
    wait_until("the cache", || {
        sandbox.send_event("SessionStart", "s").is_null() && !list_files(sandbox.get_state_path("cache")).is_empty()
    });
    sandbox.write_file("project/rules/7.toml", build_rule("r", "PreToolUse", "deny", ""));
    assert_contains(get_system_message(&sandbox.send_event("SessionStart", "s")), "7.toml is not trusted");
    sandbox.run_hookrules(&["trust"]).assert_success();
    assert!(get_denial_reason(&sandbox.send_bash_call("ls")).is_some());
}
