//! Compares the tables of the reference manual with the definitions in the code.

use std::collections::BTreeSet;

use strum::VariantArray;

use crate::rules::condition::Stage;
use crate::rules::events::{EventName, ReplyKind};
use crate::rules::model::ActionKind;
use crate::rules::parse::parse_rule_file;
use crate::rules::parsed::RuleScope;
use crate::rules::raw::conditions::RawConditions;
use crate::rules::raw::rule::RawRule;
use crate::rules::raw::table::Table;
use crate::rules::raw::test::RawStep;
use crate::rules::template::BUILT_IN_VARIABLES;
use crate::test_support::find_captures;

const RULES_MANUAL: &str = include_str!("../../../docs/rules.md");

#[test]
fn documented_pipeline_lists_stages_and_conditions_in_evaluation_order() {
    let pipeline = RULES_MANUAL.split("## The pipeline").nth(1).unwrap().split("\n## ").next().unwrap();
    assert_eq!(
        find_captures(r"(?m)^\| `(\w+)` \|", pipeline),
        Stage::VARIANTS.iter().map(Stage::to_string).collect::<Vec<_>>()
    );
    assert_eq!(find_captures(r"`when\.(\w+)`", pipeline), RawConditions::KEYS);
    for key in RawConditions::KEYS {
        let parsed = [" = 'claude'", ".x = 'a'", " = true", " = '> 1'", " = '> 1s'"].into_iter().find_map(|value| {
            parse_rule_file(
                &format!("[[rule]]\nname = 'r'\non = 'Stop'\naction = 'log'\nwhen.{key}{value}"),
                RuleScope::User,
            )
            .rules
            .pop()
        });
        let condition = &parsed.unwrap().rule.checks[0].condition;
        let row = pipeline.lines().find(|line| line.starts_with(&format!("| `{}`", condition.get_stage()))).unwrap();
        assert!(condition.get_name() == *key && row.contains(&format!("`when.{key}`")), "{key}");
    }
}

#[test]
fn every_rule_key_is_documented() {
    for key in RawRule::KEYS {
        assert!(find_captures(r"`(\w+)(?:`| = )", RULES_MANUAL).contains(key), "{key}");
        assert!(ActionKind::VARIANTS.iter().any(|action| action.supports_key(key)), "no action takes {key}");
    }
}

#[test]
fn every_action_is_documented() {
    for action in ActionKind::VARIANTS {
        assert!(RULES_MANUAL.contains(&format!("| `{action}` |")), "{action}");
    }
}

#[test]
fn every_placeholder_is_documented() {
    for (name, _) in BUILT_IN_VARIABLES {
        assert!(RULES_MANUAL.contains(&format!("`{{{{{name}}}}}`")), "{name}");
    }
}

#[test]
fn every_test_step_key_is_documented() {
    for key in RawStep::KEYS {
        assert!(include_str!("../../../docs/testing.md").contains(&format!("`{key}`")), "{key}");
    }
}

#[test]
fn manual_lists_the_supported_events_of_each_reply_kind() {
    for kind in [ReplyKind::Deny, ReplyKind::Ask, ReplyKind::Context] {
        let table = RULES_MANUAL.split("| reply | events |").nth(1).unwrap();
        let row = table.lines().find(|line| line.starts_with(&format!("| `{kind}` |"))).unwrap();
        let documented_events: BTreeSet<&str> = find_captures(r"\b([A-Z]\w+)", row).into_iter().collect();
        assert_eq!(
            documented_events,
            EventName::iter_known()
                .filter(|event| event.get_allowed_replies().contains(&kind))
                .map(Into::into)
                .collect()
        );
    }
}
