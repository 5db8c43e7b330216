//! Helpers that the unit tests share: seeded random input for property tests, and regex searches of the manual.

use std::ops::Range;
use std::path::Path;

use fastrand::Rng;
use regex::Regex;
use walkdir::WalkDir;

/// Fragments that are significant to at least one parser.
#[rustfmt::skip]
const FUZZ_TOKENS: [&str; 40] = [
    "{{", "}}", "{", "}", "[", "]", "(", ")", "\"", "'", "\\", "`", "$(", "${", "$((", "$'", "<<E\n", "\n", " ", ",",
    ":", "=", ".", "*", "**/", "?", "|", "-", "~/", "é", "\\ud800", "0", "99999999999999999999", "1e999", "true", "90d",
    "sh -c ", "env ", "#", "\0",
];

/// Returns consecutive seeds, each with a random number generator that is initialized from the seed. The number of
/// seeds is `base_seed_count` times the environment variable HOOKRULES_ROUNDS (default 1). HOOKRULES_SEED sets the
/// first seed (default 0).
pub fn iter_seeds(base_seed_count: u64) -> impl Iterator<Item = (u64, Rng)> {
    let read_env_number = |name, default| std::env::var(name).map_or(default, |value| value.parse::<u64>().unwrap());
    let first_seed = read_env_number("HOOKRULES_SEED", 0);
    let seed_count = base_seed_count * read_env_number("HOOKRULES_ROUNDS", 1);
    (first_seed..first_seed + seed_count).map(|seed| (seed, Rng::with_seed(seed)))
}

/// Returns the text of each file under `directory`, which is relative to the crate root, sorted by path.
pub fn read_corpus(directory: &str) -> Vec<String> {
    let entries = WalkDir::new(Path::new(env!("CARGO_MANIFEST_DIR")).join(directory)).sort_by_file_name();
    let files = entries.into_iter().map(Result::unwrap).filter(|entry| !entry.file_type().is_dir());
    files.map(|file| std::fs::read_to_string(file.path()).unwrap()).collect()
}

/// Concatenates at most `max_count` random elements of `tokens`.
pub fn join_random_tokens(random: &mut Rng, tokens: &[&str], max_count: usize) -> String {
    (0..random.usize(..=max_count)).map(|_| tokens[random.usize(..tokens.len())]).collect()
}

/// Returns a random element of `corpus`, with up to three ranges replaced by fuzz tokens or by text from `corpus`.
pub fn mutate_text(corpus: &[String], random: &mut Rng) -> String {
    let mut text = random.choice(corpus).unwrap().clone();
    for _ in 0..random.usize(1..4) {
        let source = random.choice(corpus).unwrap();
        let replacement = if random.u8(..4) == 0 {
            source[choose_range(source, random, 40)].into()
        } else {
            join_random_tokens(random, &FUZZ_TOKENS, 2)
        };
        text.replace_range(choose_range(&text, random, 4), &replacement);
    }
    text
}

/// Returns a random range of `text` that is shorter than `length_limit` bytes.
fn choose_range(text: &str, random: &mut Rng, length_limit: usize) -> Range<usize> {
    let start = text.floor_char_boundary(random.usize(..=text.len()));
    start..text.floor_char_boundary(start + random.usize(..length_limit))
}

/// Returns the first capture group of each match of `pattern` in `text`.
pub fn find_captures<'a>(pattern: &str, text: &'a str) -> Vec<&'a str> {
    Regex::new(pattern).unwrap().captures_iter(text).map(|captures| captures.get(1).unwrap().as_str()).collect()
}
