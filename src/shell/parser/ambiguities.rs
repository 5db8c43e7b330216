//! Detects source text that rable (the third-party parser), bash and zsh tokenize differently, where rable's tree does
//! not show the difference.
//!
//! The scans ignore quotes, so the adapter uses a result only if the tree has a construct of the same kind.

use std::collections::BTreeSet;

/// The ambiguous forms of redirections that occur anywhere in a script.
#[derive(Clone, Copy, Default)]
pub struct RedirectionAmbiguities {
    /// True if the script has a form such as `12>FILE`, in which zsh treats the number as an argument.
    has_multi_digit_descriptor: bool,
    /// True if the script has a form such as `2&>FILE`, in which zsh treats the number as a file descriptor.
    has_descriptor_before_ampersand: bool,
    /// True if the script has a form such as `>&-x`, with which zsh writes the file `-x`.
    has_text_after_close: bool,
}

fn is_word_delimiter(character: char) -> bool {
    " \t\n;&|()<>`".contains(character)
}

impl RedirectionAmbiguities {
    pub fn scan_source(source: &str) -> Self {
        let mut ambiguities = Self::default();
        let source = source.replace("\\\n", "");
        for (offset, _) in source.match_indices(['<', '>']) {
            let (before, after) = (&source[..offset], &source[offset + 1..]);
            ambiguities.has_multi_digit_descriptor |= count_trailing_number_digits(before) > 1;
            ambiguities.has_descriptor_before_ampersand |= before
                .strip_suffix('&')
                .is_some_and(|text| count_trailing_number_digits(text) > 0 || text.ends_with('}'));
            ambiguities.has_text_after_close |=
                after.strip_prefix("&-").is_some_and(|text| text.starts_with(|next| !is_word_delimiter(next)));
        }
        ambiguities
    }

    /// Returns true if one of the detected forms may be the redirection with this `operator` and `descriptor`.
    /// `descriptor` is -1 if the redirection has no explicit file descriptor.
    pub fn may_affect_redirection(self, operator: &str, descriptor: i32) -> bool {
        (self.has_multi_digit_descriptor && (descriptor >= 0 || operator == ">&-"))
            || (self.has_descriptor_before_ampersand && operator.starts_with('&'))
            || (self.has_text_after_close && operator == ">&-")
    }
}

/// Returns the length of the last word of `text` if that word consists of digits, and else 0.
fn count_trailing_number_digits(text: &str) -> usize {
    let prefix = text.trim_end_matches(|character: char| character.is_ascii_digit());
    if prefix.chars().next_back().is_none_or(is_word_delimiter) { text.len() - prefix.len() } else { 0 }
}

/// Returns true if a shell may end a heredoc of `source` at another line than rable does. rable decodes only simple
/// quotes in `delimiters`, and it accepts white space after a delimiter, which bash and zsh do not.
pub fn has_ambiguous_heredoc_end(source: &str, delimiters: &BTreeSet<String>) -> bool {
    let is_complex = |delimiter: &String| delimiter.contains(['$', '`', '\\', '\'', '"', '(', '\n', '\t']);
    let is_padded_delimiter =
        |line: &str| line.trim_end() != line && delimiters.contains(line.trim_start_matches('\t').trim_end());
    !delimiters.is_empty()
        && (delimiters.iter().any(is_complex)
            || source.split('\n').chain(source.replace("\\\n", "").split('\n')).any(is_padded_delimiter))
}
