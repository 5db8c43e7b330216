//! Tests of the rule file parser.

use crate::base::time::Duration;
use crate::host;
use crate::rules::lint;
use crate::rules::parse::parse_rule_file;
use crate::rules::parsed::RuleScope;
use crate::sim::timeline;
use crate::test_support::{iter_seeds, mutate_text, read_corpus};

#[test]
fn parser_does_not_panic_on_mutated_rule_files() {
    let mut texts = read_corpus("rules");
    texts.push(include_str!("../../../tests/fixtures/timelines.toml").into());
    let mut accepted_count = 0;
    for (_, mut random) in iter_seeds(600) {
        let mut parsed = parse_rule_file(&mutate_text(&texts, &mut random), RuleScope::User);
        lint::report_warnings(&mut parsed, host::list_event_fields);
        if let Some(set) = parsed.build_rule_set("/rules/set.toml") {
            accepted_count += 1;
            assert!(
                set.clone().pack_rules().iter_rules().map(|rule| rule.into_owned()).eq(parsed.iter_rules().cloned())
            );
            for test in &parsed.tests {
                _ = timeline::run_test(test, &set, |script| Some(crate::shell::parse_to_bytes(script)));
            }
        }
    }
    assert!(accepted_count > 60);
}

#[test]
fn timeouts_have_the_documented_defaults() {
    for (action, seconds) in [("run", 30), ("spawn", 1800)] {
        let parsed = parse_rule_file(
            &format!("[[rule]]\nname = 'r'\non = 'Stop'\naction = '{action}'\ncommand = 'true'"),
            RuleScope::User,
        );
        assert_eq!(parsed.rules[0].rule.action.get_command().unwrap().timeout, Duration::from_seconds(seconds));
    }
}
