//! The errors from parsing a single value of a rule file.

use thiserror::Error;

#[derive(Debug, Error)]
pub enum ValueError {
    #[error("`{0}` is not a duration such as 500ms, 60s, 5m, 1h30m or 2d")]
    InvalidDuration(String),
    #[error("`{0}` is longer than the limit of 90d")]
    DurationTooLong(String),
    #[error("`{0}` is not a number")]
    InvalidNumber(String),
    #[error("`{0}` is not a size such as 4096, 100KiB or 2MB")]
    InvalidSize(String),
    /// `bound` is the value to use in the suggested comparisons.
    #[error("`{text}` is not a comparison: write \">= {bound}\" or \"< {bound}\"")]
    InvalidComparison { text: String, bound: String },
    #[error("`{0}` is not a limit such as \"20/1h\"")]
    InvalidLimit(String),
    #[error("a limit needs a count from 1 to 10000 and a duration above zero")]
    LimitOutOfRange,

    #[error("`{pattern}` is not a glob: {cause}")]
    InvalidGlob { pattern: String, cause: globset::ErrorKind },
    #[error("a glob is limited to 1024 bytes, and its `{{…}}` groups to 500 alternatives")]
    GlobTooLarge,
    #[error("a path glob cannot be empty")]
    EmptyPathGlob,
    #[error("`{0}` has `..` after a wildcard, which no resolved path can match")]
    ParentAfterWildcard(String),
    #[error("a condition takes no placeholders: a relative path starts at the project, and `~` is home")]
    PlaceholderInCondition,

    #[error("a regex cannot look ahead or behind: put the excluded pattern under `unless.regex`")]
    LookAround,
    #[error("invalid regex: {0}")]
    InvalidRegex(String),

    #[error("this pattern has a quote that is never closed")]
    UnclosedQuoteInPattern,
    #[error("a shell pattern needs a program")]
    NoProgram,
    #[error(
        "a shell pattern matches one command's words, which never contain `{0}`: \
         list the commands, or use `regex.tool_input.command`"
    )]
    OperatorInPattern(String),

    #[error("`command` has a quote that is never closed")]
    UnclosedQuoteInCommand,
    #[error(
        "no shell runs `command`, so an unquoted `{0}` has no meaning: quote it, or write [\"sh\", \"-c\", \"SCRIPT\"]"
    )]
    OperatorInCommand(String),

    #[error("`{{{{` is never closed; write `{{{{{{{{` for the text `{{{{`")]
    UnclosedPlaceholder,
    #[error(
        "`{{{{{0}}}}}` is not a placeholder such as {{{{a.b}}}}, {{{{a.b?}}}} or {{{{a.b|json}}}}; \
         `{{{{{{{{` is the text `{{{{`"
    )]
    InvalidPlaceholder(String),
}
