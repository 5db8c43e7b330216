//! Reads and atomically writes a user-owned file, such as a host's settings.

use std::fs;
use std::io::{self, Write};
use std::path::Path;

use anyhow::{Context as _, Result, ensure};
use tempfile::NamedTempFile;

use super::settings::Settings;
use crate::catalog::Catalog;
use crate::host::get_adapter;
use crate::rules::host::Host;
use crate::sys::fs::{canonicalize_path, default_if_not_found};

pub struct UserFile {
    /// The path in the form that the user would type.
    pub display_path: String,
    /// The canonical path, so that a write follows a symlink instead of replacing it.
    pub path: String,
    /// The content, or `None` if the file does not exist.
    pub text: Option<String>,
}

impl UserFile {
    pub fn read(path: &str, catalog: &Catalog) -> Result<Self> {
        let display_path = catalog.format_display_path(path);
        let text = default_if_not_found(fs::read_to_string(path).map(Some))
            .with_context(|| format!("cannot read {display_path}"))?;
        Ok(Self { display_path, path: canonicalize_path(path), text })
    }

    /// Returns the error message for a file that is left unmodified because it does not parse.
    pub fn format_parse_failure(&self) -> String {
        format!("{} was not modified, because it does not parse", self.display_path)
    }

    pub fn parse_settings(&self) -> Result<Settings> {
        Settings::parse(self.text.as_deref().unwrap_or("")).with_context(|| self.format_parse_failure())
    }

    /// Like [`Self::parse_settings`], but fails if `host` would ignore the file because of a comment.
    pub fn parse_settings_for_host(&self, host: Host) -> Result<Settings> {
        let settings = self.parse_settings()?;
        ensure!(
            get_adapter(host).setup.get_layout().allows_comments || !settings.has_comment(),
            "{} was not modified, because it has a comment, and {} then ignores the whole file. Remove the comment",
            self.display_path,
            host.get_display_name()
        );
        Ok(settings)
    }

    /// Replaces the content with `text`, or removes the file if `text` is `None`.
    pub fn write(&self, text: Option<&str>) -> Result<()> {
        let result = match text {
            Some(text) => self.write_atomically(text),
            None => fs::remove_file(&self.path),
        };
        result.with_context(|| format!("cannot write {}", self.display_path))
    }

    /// Writes a temporary file in the same directory and renames it, so that a crash or a full disk preserves the old
    /// content.
    fn write_atomically(&self, text: &str) -> io::Result<()> {
        let directory = Path::new(&self.path).parent().unwrap_or(Path::new("/"));
        fs::create_dir_all(directory)?;
        let mut file = NamedTempFile::new_in(directory)?;
        if let Ok(old_metadata) = fs::metadata(&self.path) {
            file.as_file().set_permissions(old_metadata.permissions())?;
        }
        file.write_all(text.as_bytes())?;
        file.as_file().sync_all()?;
        file.persist(&self.path)?;
        Ok(())
    }
}
