//! Compares the project's lazy JSON scanner with serde_json's `RawValue`, which also skips over values.

use std::collections::BTreeMap;
use std::hint::black_box;

use serde_json::value::RawValue;

use crate::harness::{self, Harness, measure_median_ms};

#[allow(dead_code, reason = "only finding a member is timed")]
#[path = "../../src/base/json.rs"]
mod json;

pub fn time_json_scanner(_: &Harness) {
    let payload = serde_json::json!({"tool_response": {"stdout": harness::generate_source_code(5_800_000)}, "last": 1})
        .to_string();
    let rows = include_str!("../../tests/fixtures/transcripts/claude/headless-5-prompts-tools.jsonl").repeat(35);
    println!("| input | JSON scanner, ms | `RawValue`, ms |\n|---|--:|--:|");
    for (name, text, key) in
        [("a 6 MB payload: its last field", payload, "last"), ("6 MB of transcript: each row's type", rows, "type")]
    {
        let scanner_ms = measure_median_ms(21, || {
            for line in text.lines() {
                assert!(!black_box(json::Json::new(line.as_bytes()).get_member(key)).is_missing());
            }
        });
        let raw_value_ms = measure_median_ms(21, || {
            for line in text.lines() {
                let members: BTreeMap<&str, &RawValue> = serde_json::from_slice(line.as_bytes()).unwrap();
                assert!(black_box(members).contains_key(key));
            }
        });
        println!("| {name} | {scanner_ms:.1} | {raw_value_ms:.1} |");
    }
}
