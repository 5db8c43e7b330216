//! The prefilter of shell patterns, compared with the full analysis on random scripts.

use crate::rules::shell_pattern::ShellPattern;
use crate::shell::{Analysis, Dialect, EmptyEnvironment, Script};
use crate::test_support::{iter_seeds, mutate_text};

#[test]
fn prefilter_has_no_false_negatives() {
    let fixture_lines = include_str!("../../../tests/fixtures/shell-commands.txt").lines();
    let samples: Vec<String> = fixture_lines.map(|line| line[2..].replace('⏎', "\n")).collect();
    let patterns =
        ["rm -rf", "git push --force", "{rm,git} bu*"].map(|text| ShellPattern::parse_pattern(text).unwrap());
    let mut filtered_count = 0;
    for (_, mut random) in iter_seeds(4000) {
        let text = mutate_text(&samples, &mut random);
        let script = Script::new(text.clone(), Dialect::Posix, "/", "/");
        let analysis = script.get_analysis(&EmptyEnvironment);
        assert_ne!(analysis.incomplete_reason, Some(Analysis::PANIC_REASON), "{text:?}");
        for pattern in patterns
            .iter()
            .chain(&ShellPattern::parse_pattern(&text).ok())
            .filter(|pattern| !pattern.may_match_script(&script))
        {
            filtered_count += 1;
            assert!(
                !analysis.commands.iter().any(|command| pattern.may_match_command(command, &|| true)),
                "{pattern} in {text:?}"
            );
        }
    }
    assert!(filtered_count > 1000, "{filtered_count}");
}
