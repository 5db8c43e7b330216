//! Compares the globs of the rule language with globset.

use crate::rules::glob::{Glob, GlobContext, PathGlob};
use crate::test_support::{iter_seeds, join_random_tokens};

/// globset matches bytes. This maps each non-ASCII character of the test to an ASCII one, and preserves their order.
fn map_to_ascii(text: &str) -> String {
    let map_character = |character| "éабя語😀".chars().zip('u'..='z').find(|(from, _)| *from == character);
    text.chars().map(|character| map_character(character).map_or(character, |(_, to)| to)).collect()
}

#[test]
fn globs_agree_with_globset() {
    #[rustfmt::skip]
    const PATTERN_TOKENS: [&str; 32] = [
        "a", "b", "ab", "*", "*", "*", "?", "/a", "/*", "[ab]", "[!a]", "[^б]", "[a-c]", "[а-я]", "[!é-б]", "[é-😀]", "[]a]",
        "[a-]", "[+-9]", "[[:digit:]б]", "[{,]", "{a,b}", "{,a/b}", "{a,{b,c}a}", "\\*", "\\{", "\\б", ",", "/**/a", "/**/?",
        "é", "語",
    ];
    const TEXT_TOKENS: [&str; 19] =
        ["a", "b", "a", "b", "c", "/a", "/a", "/b", "*", "{", ",", "]", "-", "1", "é", "б", "я", "語", "😀"];
    let context = GlobContext { project: "/", home: "/", canonicalize: &|path| path.into(), ignores_case: &|_| false };
    let mut match_count = 0;
    for (_, mut random) in iter_seeds(2500) {
        let pattern =
            join_random_tokens(&mut random, &["**/a"], 1) + &join_random_tokens(&mut random, &PATTERN_TOKENS, 5);
        // An empty alternative between two `*` would join them into `**`.
        if pattern.replace("{,a/b}", "").replace("/**/", "/").trim_start_matches("**/").contains("**") {
            continue;
        }
        let [text_oracle, path_oracle] = [false, true].map(|is_path| {
            let ascii_pattern = map_to_ascii(&pattern);
            let mut builder = globset::GlobBuilder::new(&ascii_pattern);
            builder.literal_separator(is_path).empty_alternates(true).build().unwrap().compile_matcher()
        });
        let (text_glob, path_glob) =
            (Glob::parse_pattern(&pattern).unwrap(), PathGlob::parse_pattern(&format!("/x/{pattern}")).unwrap());
        for _ in 0..40 {
            // A long text exercises the substring search.
            let padding = "c".repeat(if random.u8(..8) == 0 { 70 } else { 0 });
            let text = [
                join_random_tokens(&mut random, &TEXT_TOKENS, 3),
                padding,
                join_random_tokens(&mut random, &TEXT_TOKENS, 3),
            ]
            .concat();
            let expected = text_oracle.is_match(map_to_ascii(&text));
            match_count += usize::from(expected);
            assert_eq!(text_glob.matches_text(&text), expected, "{pattern} on {text}");
            if ![&pattern, &text].iter().any(|text| text.is_empty() || text.starts_with(['/', '{'])) {
                let is_match = path_glob.matches_path(&format!("/x/{text}"), &context);
                assert_eq!(is_match, path_oracle.is_match(map_to_ascii(&text)), "path {pattern} on {text}");
            }
        }
    }
    assert!(match_count > 1000, "only {match_count} texts matched");
}
