//! The queries that the analysis makes about the machine on which a script would run.

/// A function that parses a script by calling [`super::parse_to_bytes`] in a subprocess under a CPU time limit. It
/// returns the serialized result, or `None` if the subprocess crashed or timed out.
pub type SubprocessParser = fn(&str) -> Option<Vec<u8>>;

pub struct DirectoryEntry {
    pub name: String,
    /// False for a symlink to a directory.
    pub is_directory: bool,
}

pub trait ShellEnvironment {
    /// Returns a variable of the hook's environment, which the shell probably inherits too.
    fn get_variable(&self, name: &str) -> Option<String>;
    fn is_existing_path(&self, path: &str) -> bool;
    /// Returns up to `max_count` entries of the directory `path`, or an empty list if it cannot be read.
    fn list_directory(&self, path: &str, max_count: usize) -> Vec<DirectoryEntry>;
    /// Returns true if the volume that contains `path` ignores letter case.
    fn is_case_insensitive(&self, path: &str) -> bool;
    /// Returns the function that parses a script that is too large or too complex to parse in this process.
    fn get_subprocess_parser(&self) -> SubprocessParser;

    /// Returns true if a shell in `directory` would find a program whose name is typed in another letter case.
    fn is_program_lookup_case_insensitive(&self, directory: &str) -> bool {
        let search_path = self.get_variable("PATH").unwrap_or_default();
        let mut directories = search_path.split(':').filter(|entry| entry.starts_with('/')).chain([directory]);
        directories.any(|directory| self.is_case_insensitive(directory))
    }

    /// Returns true if `cd path` would succeed. Resolving `path/.` requires a directory with search permission.
    fn can_enter_directory(&self, path: &str) -> bool {
        self.is_existing_path(&format!("{path}/."))
    }
}

/// An environment with no variables and no files, for scripts that hookrules generates itself.
pub struct EmptyEnvironment;

impl ShellEnvironment for EmptyEnvironment {
    fn get_variable(&self, _: &str) -> Option<String> {
        None
    }

    fn is_existing_path(&self, _: &str) -> bool {
        false
    }

    fn list_directory(&self, _: &str, _: usize) -> Vec<DirectoryEntry> {
        Vec::new()
    }

    fn is_case_insensitive(&self, _: &str) -> bool {
        false
    }

    fn get_subprocess_parser(&self) -> SubprocessParser {
        // Generated scripts are parsed in this process.
        |script| Some(super::parse_to_bytes(script))
    }
}
