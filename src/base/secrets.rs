//! Masks credentials that have a recognizable format.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::{Captures, Regex};

const MASK: &str = "[masked]";

/// One regex alternative for each credential format. Where a pattern accepts a newline, it also accepts the two
/// characters `\n`, because tool input is rendered as JSON.
const SECRET_PATTERNS: &str = r"(?x-u)
      -----BEGIN[A-Z\ ]*PRIVATE\ KEY[A-Z\ ]*-----
        (?: [\s\\A-Za-z0-9+/=]* -----END[A-Z\ ]*----- | (?: (?:\s|\\[nr])* [A-Za-z0-9+/=]{16,} )+ )
    | sk-(?:ant|proj|svcacct|admin|or)-[\w-]{20,} | (?:\b|\\n)sk-[A-Za-z0-9]{32,}   # Anthropic, OpenAI, OpenRouter
    | gh[pousr]_[A-Za-z0-9]{30,} | github_pat_\w{30,} | glpat-[\w-]{20,}
    | (?:AKIA|ASIA)[A-Z0-9]{16}\b | (?i:aws_secret_access_key)[\s=:\x22'\\]+[A-Za-z0-9+/]{40}
    | AIza[\w-]{35} | ya29\.[\w-]{20,}                                              # Google
    | xox[abeprs]-[A-Za-z0-9-]{20,} | hooks\.slack\.com/services/[\w/]{20,}
    | [rs]k_(?:live|test)_[A-Za-z0-9]{16,}                                          # Stripe
    | npm_[A-Za-z0-9]{36} | pypi-Ag[\w-]{40,} | hf_[A-Za-z0-9]{30,}
    | eyJ[\w-]{8,}\.eyJ[\w-]{8,}\.[\w-]*                                            # a JSON web token
    | (?i:bearer)\ [\w.~+/=-]{20,}
    | ://[\w.%+-]*:[\w.%+!*=~$&,;:^()-]+@                                           # a password in a URL
";

pub fn mask_secrets(text: &str) -> Cow<'_, str> {
    static PATTERN: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(SECRET_PATTERNS).expect("SECRET_PATTERNS is a valid regex"));
    PATTERN.replace_all(text, |captures: &Captures| match captures[0].starts_with("://") {
        true => format!("://{MASK}@"),
        false => MASK.into(),
    })
}
