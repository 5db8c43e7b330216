//! A rule file on disk, and the selection of the version that runs. A project's rule file runs only after the user has
//! trusted its text with `hookrules trust`. A guard is a rule that can block an event, such as a `deny` or `ask` rule.

use std::cell::OnceCell;
use std::fs;
use std::io::ErrorKind;

use serde::Serialize;
use strum::Display;

use super::discover::{DirectoryState, RuleSource};
use crate::base::paths::get_file_name;
use crate::rules::model::Action;
use crate::rules::parse::parse_rule_file;
use crate::rules::parsed::{ParsedFile, RuleScope};
use crate::rules::set::{RuleSet, get_set_name};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum TrustState {
    /// The text on disk is valid and trusted, so hooks run it.
    #[serde(rename = "live")]
    #[strum(to_string = "live")]
    Active,
    /// The file has changed since it was trusted.
    Edited,
    /// The file has an error or cannot be read.
    #[serde(rename = "broken")]
    #[strum(to_string = "broken")]
    Invalid,
    /// No version of the file is trusted, so none of its rules run.
    #[strum(to_string = "not trusted")]
    Untrusted,
    /// The file was trusted, and is now deleted or in a shadowed directory. Its guards remain active.
    #[serde(rename = "gone")]
    #[strum(to_string = "gone")]
    Missing,
}

pub struct RuleFile {
    pub path: String,
    /// An identifier of the file that is the same in every worktree.
    pub identity: String,
    pub source: RuleSource,
    /// True if the file was trusted, and is now deleted or in a shadowed directory: a `rules/` over which a sibling
    /// `.hookrules/` takes precedence.
    pub(super) is_deleted_or_shadowed: bool,
    /// True if the user has revoked trust in the file.
    pub is_revoked: bool,
    /// Empty if the file cannot be read.
    pub text: String,
    pub(super) read_error: Option<std::io::Error>,
    /// True if the file does not require `trust`, or if `text` is trusted.
    pub(super) is_trusted: bool,
    /// The trusted or last valid text, if it differs from `text`.
    pub fallback: Option<String>,
    pub(super) parsed: OnceCell<ParsedFile>,
}

impl RuleFile {
    fn parse_text(&self) -> ParsedFile {
        let mut parsed = parse_rule_file(&self.text, self.source.scope);
        if let Some(error) = &self.read_error {
            parsed.diagnostics.add_error(&(0..0), format!("cannot read the file: {error}"));
        }
        parsed
    }

    pub fn get_parsed(&self) -> &ParsedFile {
        self.parsed.get_or_init(|| self.parse_text())
    }

    pub fn take_parsed(&mut self) -> ParsedFile {
        self.parsed.take().unwrap_or_else(|| self.parse_text())
    }

    pub fn get_set_name(&self) -> &str {
        get_set_name(&self.path)
    }

    /// Returns the state of the file. Parses `text`, unless the file is `Missing` or `Untrusted`.
    pub fn get_trust_state(&self) -> TrustState {
        match (self.is_trusted, &self.fallback) {
            _ if self.is_deleted_or_shadowed => TrustState::Missing,
            (false, None) => TrustState::Untrusted,
            _ if self.get_parsed().diagnostics.find_first_error().is_some() => TrustState::Invalid,
            (false, Some(_)) => TrustState::Edited,
            (true, _) => TrustState::Active,
        }
    }

    /// Returns the rules that hooks run. If the file is `Active`, these are the rules on disk. If it is `Missing`, they
    /// are the guards in `fallback`. Otherwise they are the rules in `fallback`, except the `allow` rules.
    pub fn build_active_set(&self) -> Option<RuleSet> {
        let parse_fallback = || Some(parse_rule_file(self.fallback.as_ref()?, self.source.scope));
        let set = match self.get_trust_state() {
            TrustState::Active => self.get_parsed().build_rule_set(&self.path)?,
            TrustState::Missing => {
                let guards = parse_fallback()?.extract_guards();
                let mut set = (!guards.is_empty()).then(|| RuleSet::new(&self.path, guards))?;
                set.is_file_deleted = true;
                set
            }
            // Exclude `allow` rules, because the edit may have been intended to remove one.
            _ => {
                let fallback_file =
                    parse_fallback().filter(|parsed| parsed.diagnostics.find_first_error().is_none())?;
                RuleSet::new(
                    &self.path,
                    fallback_file.iter_rules().filter(|rule| rule.action != Action::Allow).cloned().collect(),
                )
            }
        };
        Some(self.attach_location(set))
    }

    /// Returns the version on disk, whether or not it is trusted. Returns `None` if the file is missing or has an
    /// error.
    pub fn build_on_disk_set(&self) -> Option<RuleSet> {
        self.get_parsed()
            .build_rule_set(&self.path)
            .filter(|_| !self.is_deleted_or_shadowed)
            .map(|set| self.attach_location(set))
    }

    /// Copies the identity of the file, and the depth of a project's rules directory, to `set`.
    fn attach_location(&self, mut set: RuleSet) -> RuleSet {
        set.identity.clone_from(&self.identity);
        set.ancestor_depth = (self.source.scope == RuleScope::Project).then_some(self.source.ancestor_depth);
        set
    }

    /// Returns true if reading the file failed with an error that may not recur, so the result must not be cached.
    /// Errors such as a denied permission are not transient: they recur until the file's metadata changes, and that
    /// change invalidates the cache.
    pub fn has_transient_read_error(&self) -> bool {
        self.read_error.as_ref().is_some_and(|error| {
            error.raw_os_error().is_some()
                && fs::metadata(&self.path).is_ok()
                && error.kind() != ErrorKind::PermissionDenied
        })
    }

    /// Returns true for an untrusted file without a `[[rule]]` header. Many repositories have a `rules/` directory with
    /// another purpose.
    pub fn is_non_rule_file(&self) -> bool {
        let is_rule_header = |line: &str| line.replace([' ', '\t'], "").starts_with("[[rule]]");
        self.get_trust_state() == TrustState::Untrusted && !self.text.lines().any(is_rule_header)
    }

    /// Returns the reason why the file on disk does not run, and how to fix that.
    pub fn describe_problem(&self) -> Option<String> {
        let path = &self.path;
        match self.get_trust_state() {
            TrustState::Active => None,
            TrustState::Untrusted => {
                Some(format!("{path} is not trusted, so it does not run. Read it, then run `hookrules trust`"))
            }
            TrustState::Edited => Some(format!(
                "{path} has been edited. Its trusted version still runs, except `allow` rules. Run `hookrules trust`"
            )),
            TrustState::Invalid => self.describe_first_error(),
            TrustState::Missing => Some(self.describe_missing_file()),
        }
    }

    fn describe_missing_file(&self) -> String {
        let name = self.get_set_name();
        let path = format!("{}/{}", self.source.get_identity(), get_file_name(&self.path));
        let cause = match self.source.directory_state {
            DirectoryState::Shadowed => "does not run, because .hookrules/ takes precedence over rules/",
            DirectoryState::Present | DirectoryState::Missing => "is missing",
        };
        if self.build_active_set().is_some() {
            format!("{path} {cause}. Only its guards remain active, until `hookrules trust --revoke {name}`")
        } else {
            format!(
                "{path} {cause}, so its rules no longer run. If that is intended, run `hookrules trust --revoke {name}`"
            )
        }
    }

    /// Returns the first error in the file on disk, and its consequence.
    pub fn describe_first_error(&self) -> Option<String> {
        let error = self.get_parsed().diagnostics.find_first_error()?;
        let consequence = if self.build_active_set().is_some() {
            "Its last valid version still runs, except `allow` rules"
        } else {
            "It does not run"
        };
        Some(format!(
            "{}:{}: {}. {consequence}. Run `hookrules check`",
            self.path,
            error.get_line_number(&self.text),
            error.message
        ))
    }
}
