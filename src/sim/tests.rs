//! Simulates the built-in rules on random payloads.

use crate::base::time::Time;
use crate::engine::payload::Payload;
use crate::host::{self, DecodeContext};
use crate::rules::parse::parse_rule_file;
use crate::rules::parsed::RuleScope;
use crate::sim::simulator::{SimulatedEnvironment, Simulator};
use crate::test_support::{iter_seeds, mutate_text, read_corpus};

#[test]
fn dispatching_a_mutated_payload_does_not_panic() {
    let sets: Vec<_> = read_corpus("rules")
        .iter()
        .map(|text| parse_rule_file(text, RuleScope::User).build_rule_set("/rules/set.toml").unwrap())
        .collect();
    let payloads = read_corpus("tests/fixtures/payloads");
    for (_, mut random) in iter_seeds(1500) {
        let text = mutate_text(&payloads, &mut random);
        let payload = Payload::from_bytes(text.into_bytes());
        let decode_context = DecodeContext {
            received_at: Time::default(),
            home: "/home",
            current_dir: &|| "/".into(),
            get_env: &|_| None,
            disk: &crate::engine::event::NoDisk,
        };
        if let Ok(event) = payload.and_then(|payload| {
            host::decode_event(host::detect_host(&payload, None, &|_| None), payload, &decode_context)
        }) {
            Simulator::new(event.time, |script| Some(crate::shell::parse_to_bytes(script))).deliver_event(
                &event,
                &SimulatedEnvironment {
                    env: &Default::default(),
                    is_interactive: true,
                    branch: None,
                    files: &Vec::new(),
                },
                &sets,
            );
        }
    }
}
