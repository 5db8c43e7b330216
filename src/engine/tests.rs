//! Compares `Payload`, and the `Framer` that builds it from chunks of input, with serde_json on random input.

use fastrand::Rng;
use serde_json::{Value, json};

use crate::base::json::Json;
use crate::engine::payload::{Framer, Payload};
use crate::test_support::{iter_seeds, join_random_tokens, mutate_text, read_corpus};

#[test]
fn a_payload_that_serde_json_accepts_has_the_same_value() {
    let payloads = read_corpus("tests/fixtures/payloads");
    for (seed, mut random) in iter_seeds(1500) {
        let text = mutate_text(&payloads, &mut random);
        if let Ok(expected @ Value::Object(_)) = serde_json::from_str(&text) {
            let line = Payload::from_bytes(text.into_bytes()).unwrap().to_line();
            assert_eq!(serde_json::from_slice::<Value>(&line).unwrap(), expected, "seed {seed}");
        }
    }
}

fn generate_json(random: &mut Rng, depth: usize) -> Value {
    match random.u8(..if depth == 0 { 3 } else { 5 }) {
        0 => join_random_tokens(random, &["\"", "\\", "a", "plain words without an escape, ", "},", "\n", "é"], 60)
            .into(),
        1 => random.i8(..).into(),
        2 => Value::Null,
        3 => (0..random.usize(..4)).map(|_| generate_json(random, depth - 1)).collect(),
        _ => (0..random.usize(..4)).map(|index| (format!("k{index}"), generate_json(random, depth - 1))).collect(),
    }
}

fn assert_same_value(actual: Json, expected: &Value) {
    assert_eq!(actual.to_string(), expected.to_string());
    assert_eq!(actual.decode_string().as_deref(), expected.as_str());
    assert_eq!(actual.iter_items().count(), expected.as_array().map_or(0, Vec::len));
    assert_eq!(actual.iter_members().count(), expected.as_object().map_or(0, |members| members.len()));
    for (actual_item, expected_item) in actual.iter_items().zip(expected.as_array().into_iter().flatten()) {
        assert_same_value(actual_item, expected_item);
    }
    for (key, expected_member) in expected.as_object().into_iter().flatten() {
        assert_same_value(actual.get_member(key), expected_member);
    }
}

#[test]
fn the_framer_agrees_with_serde_json_for_any_chunk_sizes() {
    for (_, mut random) in iter_seeds(1000) {
        let value = json!({"a": generate_json(&mut random, 3), "b": generate_json(&mut random, 1)});
        let text = if random.bool() { format!("{value:#}") } else { value.to_string() };
        let (mut framer, mut received_length) = (Framer::default(), 0);
        while received_length < text.len() {
            assert!(!framer.is_complete(&text.as_bytes()[..received_length]).unwrap());
            received_length += random.usize(1..150);
        }
        let payload = framer.into_payload(text.into_bytes()).unwrap();
        for key in ["a", "b"] {
            assert_same_value(payload.get_field(key), &value[key]);
        }
    }
}
