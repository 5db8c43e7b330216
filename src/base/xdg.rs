//! The directories of hookrules under the XDG base directories.

use super::paths;

pub struct XdgDirectory {
    /// The name of the environment variable that overrides the base directory.
    pub variable: &'static str,
    /// The base directory relative to HOME, which applies unless `variable` is an absolute path.
    default_base: &'static str,
}

pub const CONFIG: XdgDirectory = XdgDirectory { variable: "XDG_CONFIG_HOME", default_base: ".config" };
pub const STATE: XdgDirectory = XdgDirectory { variable: "XDG_STATE_HOME", default_base: ".local/state" };
pub const CACHE: XdgDirectory = XdgDirectory { variable: "XDG_CACHE_HOME", default_base: ".cache" };

pub struct ResolvedDirectory {
    pub path: String,
    /// The environment variable that `path` is derived from.
    pub source_variable: &'static str,
}

impl XdgDirectory {
    /// Returns the `hookrules` directory in this base directory, or `None` if neither its variable nor HOME is an
    /// absolute path.
    pub fn resolve_path(&self, get_variable: impl Fn(&str) -> Option<String>) -> Option<ResolvedDirectory> {
        let get_path =
            |name| get_variable(name).filter(|path| path.starts_with('/')).map(|path| paths::normalize_path(&path));
        let (source_variable, base_directory) = match get_path(self.variable) {
            Some(directory) => (self.variable, directory),
            None => ("HOME", format!("{}/{}", get_path("HOME")?, self.default_base)),
        };
        Some(ResolvedDirectory { path: base_directory + "/hookrules", source_variable })
    }
}
