//! Compares `Regex`, which has a prefilter, with the regex crate.

use crate::rules::regex::Regex;
use crate::test_support::{iter_seeds, join_random_tokens};

#[test]
fn the_regex_prefilter_never_changes_a_result() {
    for (_, mut random) in iter_seeds(1500) {
        let source = join_random_tokens(
            &mut random,
            &[
                "a", "B", "ks", "(?i)", "(?-i)", "[Aa]", "[Aab]", "[^a]", "(a|b)", "(ab|)", "|", "?", "+", "*", "{0}",
                "{2}", "\\s", "\\W", "\\pL", "[a-c&&b]", "^", "$", "(?m)", "(?x)", " ", "\\b", ".", "é", "(", ")",
            ],
            6,
        );
        let (actual, oracle) = (Regex::parse_pattern(&source), regex::Regex::new(&source));
        assert_eq!(actual.is_ok(), oracle.is_ok(), "{source}");
        for _ in 0..20 {
            let text =
                join_random_tokens(&mut random, &["a", "A", "b", "B", "ks", "KS", "\u{212a}s", "é", "É", " "], 5);
            assert_eq!(
                actual.as_ref().is_ok_and(|actual| actual.matches_text(&text)),
                oracle.as_ref().is_ok_and(|oracle| oracle.is_match(&text)),
                "{source} on {text}"
            );
        }
    }
}
