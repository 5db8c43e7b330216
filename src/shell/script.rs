//! The script of a shell tool call, which is analyzed at most once, and only if a rule could match it.

use std::cell::OnceCell;
use std::panic::{AssertUnwindSafe, catch_unwind};

use super::command::Analysis;
use super::environment::ShellEnvironment;
use super::interpreter;
use super::limits::MAX_PARSED_BYTES;
pub use super::syntax::Dialect;

pub struct Script {
    text: String,
    dialect: Dialect,
    directory: String,
    home: String,
    /// The text in lower case and without quotes. `None` if an expansion could produce a word that is not in the text.
    searchable_text: OnceCell<Option<String>>,
    analysis: OnceCell<Analysis>,
}

impl Script {
    /// `directory` is the shell's working directory at the start of the script, and `home` is the home directory.
    pub fn new(text: String, dialect: Dialect, directory: &str, home: &str) -> Self {
        let (directory, home) = (directory.into(), home.into());
        Self { text, dialect, directory, home, searchable_text: OnceCell::new(), analysis: OnceCell::new() }
    }

    pub fn get_analysis(&self, environment: &dyn ShellEnvironment) -> &Analysis {
        let analyze =
            || interpreter::analyze_script(&self.text, self.dialect, &self.directory, &self.home, environment);
        // A panic becomes an incomplete analysis, so that `deny` and `ask` rules ask the user instead of permitting
        // the tool call.
        self.analysis.get_or_init(|| catch_unwind(AssertUnwindSafe(analyze)).unwrap_or_else(|_| Analysis::from_panic()))
    }

    /// Returns false only if no argument of any command can contain `text`, in any letter case.
    pub fn may_contain(&self, text: &str) -> bool {
        let Some(searchable_text) = self.searchable_text.get_or_init(|| self.build_searchable_text()) else {
            return true;
        };
        if text.bytes().any(|byte| byte.is_ascii_uppercase() || matches!(byte, b'\'' | b'"' | b'\\')) {
            return searchable_text.contains(&normalize_for_search(text));
        }
        searchable_text.contains(text)
    }

    fn build_searchable_text(&self) -> Option<String> {
        if self.text.len() > MAX_PARSED_BYTES || self.dialect == Dialect::PowerShell {
            return None;
        }
        let text = normalize_for_search(&self.text);
        let has_tilde_prefix =
            text.match_indices('~').any(|(offset, _)| !text[..offset].ends_with(char::is_alphanumeric));
        let has_brace_group = text.contains('{') && (text.contains(',') || text.contains(".."));
        let may_generate_words = text.contains('$')
            || has_tilde_prefix
            || has_brace_group
            || self.text.contains("\\\n")
            || ["pwsh", "powershell"].iter().any(|program| text.contains(program));
        (!may_generate_words).then_some(text)
    }
}

fn normalize_for_search(text: &str) -> String {
    let mut normalized = text.to_ascii_lowercase();
    normalized.retain(|character| !matches!(character, '\'' | '"' | '\\'));
    normalized
}
