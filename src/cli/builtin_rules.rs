//! The built-in rule sets, and the fingerprints of all versions that hookrules has written.

use sha2::{Digest, Sha256};

use crate::rules::schema;

macro_rules! include_rule_sets {
    ($($directory:literal $name:literal),* $(,)?) => {
        [$(($name, include_str!(concat!("../../rules/", $directory, $name, ".toml")))),*]
    };
}

/// The name and text of each rule set. The first line of the text is the `#:schema` directive, and the second is a
/// description.
pub const BUILTIN_RULE_SETS: [(&str, &str); 14] = include_rule_sets![
    "" "wiki",
    "" "quiet",
    "recipes/" "secrets",
    "recipes/" "destructive",
    "recipes/" "read-only",
    "recipes/" "builds",
    "recipes/" "format",
    "recipes/" "tests",
    "recipes/" "watch-tests",
    "recipes/" "git-context",
    "recipes/" "notify",
    "recipes/" "webhook",
    "recipes/" "backup",
    "recipes/" "audit",
];

/// Each line has the name of a rule set and the result of [`compute_fingerprint`] for one version. A test fails if the
/// current version has no line.
const KNOWN_FINGERPRINTS: &str = include_str!("shipped_versions.txt");

/// The result of comparing a rule file with the built-in set of the same name.
#[derive(PartialEq)]
pub enum VersionStatus {
    /// The file equals the version in this binary.
    Current,
    /// The file is an unedited copy of an older version.
    Outdated,
    /// The file matches no known version.
    Edited,
    /// No built-in rule set has the name of the file.
    NotBuiltin,
}

/// Returns the text that `init` writes for the rule set `name`.
pub fn get_builtin_text(name: &str) -> Option<String> {
    let (_, text) = BUILTIN_RULE_SETS.into_iter().find(|(builtin_name, _)| *builtin_name == name)?;
    Some(format!("#:schema ./{}\n{}", schema::FILE_NAME, strip_schema_directive(text)) + "\n")
}

/// Compares `text`, the content of a rule file, with the versions of the built-in set `name`.
pub fn get_version_status(name: &str, text: &str) -> VersionStatus {
    match get_builtin_text(name) {
        None => VersionStatus::NotBuiltin,
        Some(current_text) if strip_schema_directive(&current_text) == strip_schema_directive(text) => {
            VersionStatus::Current
        }
        Some(_) if KNOWN_FINGERPRINTS.contains(&format!("{name} {}", compute_fingerprint(text))) => {
            VersionStatus::Outdated
        }
        Some(_) => VersionStatus::Edited,
    }
}

/// Returns `text` without a leading `#:schema` line and without trailing whitespace.
fn strip_schema_directive(text: &str) -> &str {
    text.strip_prefix("#:schema")
        .and_then(|remainder| remainder.split_once('\n'))
        .map_or(text, |(_, remainder)| remainder)
        .trim_end()
}

/// Returns the first 8 bytes, in hexadecimal, of the SHA-256 digest of `text` without its schema directive.
fn compute_fingerprint(text: &str) -> String {
    Sha256::digest(strip_schema_directive(text))[..8].iter().map(|byte| format!("{byte:02x}")).collect()
}
