//! Tests of the glob matcher.

use crate::base::glob::{GlobMode, matches_glob};
use crate::test_support::{iter_seeds, join_random_tokens};

#[test]
fn nested_wildcards_agree_with_globset() {
    for (_, mut random) in iter_seeds(1000) {
        let components = ["**/", "**/", "*/", "a/", "a*/", "*b/", "*a*/", "?/"];
        let pattern =
            join_random_tokens(&mut random, &components, 4) + random.choice(["**", "*", "a", "*b", "a**"]).unwrap();
        for mode in [GlobMode::Text, GlobMode::Path] {
            let oracle = globset::GlobBuilder::new(&pattern).literal_separator(mode == GlobMode::Path).build();
            let oracle = oracle.unwrap().compile_matcher();
            for _ in 0..40 {
                let text = join_random_tokens(&mut random, &["a", "b", "a/", "b/"], 8);
                assert_eq!(matches_glob(&pattern, &text, mode), oracle.is_match(&text), "{mode:?} {pattern} on {text}");
            }
        }
    }
}

#[test]
fn malformed_globs_match_as_literal_text() {
    for pattern in ["[", "a[b", "[]", "[!]", "[a-", "a\\", "{a,b}"] {
        assert!(
            matches_glob(pattern, pattern, GlobMode::Path) && !matches_glob(pattern, "a", GlobMode::Path),
            "{pattern}"
        );
    }
}

#[test]
fn matching_avoids_exponential_backtracking() {
    for mode in [GlobMode::Text, GlobMode::Path] {
        assert!(!matches_glob(&("*a".repeat(100) + "?b"), &"a".repeat(1000), mode));
        assert!(!matches_glob(&("**/*a*/".repeat(50) + "?b"), &"aa/".repeat(300), mode));
    }
}

#[test]
fn random_globs_do_not_panic() {
    for mode in [GlobMode::Text, GlobMode::Path] {
        for (_, mut random) in iter_seeds(5000) {
            let tokens = ["*", "?", "[", "]", "!", "-", "\\", "/", "[:", "alpha", ":]", "a", "б"];
            matches_glob(
                &join_random_tokens(&mut random, &tokens, 8),
                &join_random_tokens(&mut random, &tokens, 8),
                mode,
            );
        }
    }
}
