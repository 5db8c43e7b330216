//! The rule files and the state directory that a command operates on.

use anyhow::{Context as _, Result, ensure};

use crate::base::paths;
use crate::catalog::Catalog;
use crate::catalog::discover::RuleSource;
use crate::catalog::rule_file::{RuleFile, TrustState};
use crate::catalog::scan::scan_related_files;
use crate::engine::journal_record::{JournalRecord, Origin, Outcome};
use crate::engine::project::Project;
use crate::git::checkout::find_checkout;
use crate::host;
use crate::install::registration;
use crate::rules::host::Host;
use crate::rules::parsed::RuleScope;
use crate::store::{OpenMode, Store, journal};
use crate::sys::clock::{self, Deadline};
use crate::sys::env::{get_current_directory, get_variable};
use crate::transcript::sessions;

pub struct Context {
    pub catalog: Catalog,
}

/// The result of reading the rule directories of a project.
pub struct RuleScan {
    pub files: Vec<RuleFile>,
    /// Notes for the user about the files that were skipped.
    pub notes: Vec<String>,
}

impl Context {
    /// Opens the state directory with `open_mode`. Unless `rule_paths` is empty, its paths replace the user and project
    /// rules.
    pub fn from_rule_paths(rule_paths: &[String], open_mode: OpenMode) -> Result<Self> {
        let mut catalog = Catalog::new(Vec::new(), open_mode);
        if let Some(error) = catalog.path_error.as_ref().filter(|_| rule_paths.is_empty()) {
            anyhow::bail!("{error}");
        }
        for path in rule_paths {
            let absolute_path =
                paths::normalize_path(&paths::make_absolute(path, &get_current_directory(), &catalog.home));
            std::fs::metadata(&absolute_path).with_context(|| format!("cannot read the rules in {path}"))?;
            catalog.explicit_rule_paths.push(absolute_path);
        }
        Ok(Self { catalog })
    }

    /// Returns the store, or an error if the state directory is unusable.
    pub fn require_store(&self) -> Result<&Store> {
        Ok(self.catalog.store.require_usable()?)
    }

    /// Returns true if the rules are those that hooks load, not paths from the command line.
    pub fn uses_default_rules(&self) -> bool {
        self.catalog.explicit_rule_paths.is_empty()
    }

    /// Returns the rule sources of a session that starts in `directory`.
    pub fn find_rule_sources(&self, directory: &str) -> Vec<RuleSource> {
        self.catalog.list_sources(&Project::from_session(directory.into(), directory, find_checkout))
    }

    /// Writes `description`, a change to the active rules, to the journal. If this process runs in an agent's shell,
    /// the user is also notified.
    pub fn record_change(&self, description: &str) {
        let calling_host = Host::ALL
            .iter()
            .find(|&&host| get_variable(host::get_adapter(host).payloads.get_shell_marker_variable()).is_some());
        let agent_name =
            calling_host.map(|host| host.get_display_name()).or(get_variable("AI_AGENT").map(|_| "an agent"));
        let reason = agent_name.map_or(description.into(), |name| format!("{description}, from the shell of {name}"));
        let record = JournalRecord {
            is_notice: agent_name.is_some(),
            ..Origin::default().build_record(clock::get_current_time(), Outcome::Changed, reason)
        };
        journal::write_records(&self.catalog.store, &[record], Deadline::NONE).ok();
    }

    /// Returns the host and path of each transcript of `host_filter`, or of all hosts if `host_filter` is `None`.
    pub fn list_transcripts(&self, host_filter: Option<Host>) -> Vec<(Host, String)> {
        let mut transcripts = Vec::new();
        for &host in Host::ALL.iter().filter(|&&host| host_filter.is_none_or(|host_filter| host_filter == host)) {
            let paths = sessions::list_transcripts(host, &registration::get_user_directory(host, &self.catalog));
            transcripts.extend(paths.into_iter().map(|path| (host, path)));
        }
        transcripts
    }

    /// Returns the rule files of `project_directory` as they are on disk, and the trusted files that have been deleted.
    pub fn load_rule_files(&self, project_directory: &str) -> Result<Vec<RuleFile>> {
        Ok(self.scan_project(project_directory)?.files)
    }

    /// Returns the existing rule files for the current directory. Fails if the `--rules` paths contain no rule file.
    pub fn scan_current_project(&self) -> Result<RuleScan> {
        let mut scan = self.scan_project(&get_current_directory())?;
        let deleted_files = scan.files.extract_if(.., |file| file.get_trust_state() == TrustState::Missing);
        scan.notes.extend(deleted_files.filter_map(|file| file.describe_problem()));
        ensure!(
            !scan.files.is_empty() || self.uses_default_rules(),
            "there is no .toml file in {}",
            self.catalog.explicit_rule_paths.join(" or ")
        );
        Ok(scan)
    }

    fn scan_project(&self, project_directory: &str) -> Result<RuleScan> {
        let mut scan = RuleScan { files: Vec::new(), notes: Vec::new() };
        for source in self.find_rule_sources(project_directory) {
            let (files, skipped_count) = scan_related_files(&self.catalog.store, &source)
                .with_context(|| format!("cannot read the rules in {}", source.path))?;
            scan.files.extend(files);
            if skipped_count > 0 && source.scope == RuleScope::Project {
                let directory = self.format_display_path(&source.path);
                scan.notes.push(format!("{skipped_count} files in {directory} have no `[[rule]]`, and are skipped"));
            }
        }
        Ok(scan)
    }

    /// Returns a note for each file that appears to contain rules but is in a location that hooks do not read.
    pub fn describe_misplaced_files(&self, project_directory: &str) -> Vec<String> {
        let mut notes = Vec::new();
        if !self.uses_default_rules() {
            return notes;
        }
        let user_rules = &self.catalog.user_rules;
        for path in [
            paths::get_parent_directory(user_rules).into(),
            format!("{project_directory}/.hookrules/rules"),
            format!("{project_directory}/hookrules.toml"),
        ] {
            for file in RuleSource::new(path, RuleScope::User).list_files().unwrap_or_default() {
                let [file, user_rules] = [&file, user_rules].map(|path| self.format_display_path(path));
                notes.push(format!(
                    "{file} is not in a rule directory. Move it to {user_rules} or the project's rules/"
                ));
            }
        }
        notes
    }

    /// Abbreviates `path` to the form that the user would type.
    pub fn format_display_path(&self, path: &str) -> String {
        self.catalog.format_display_path(path)
    }
}
