//! Reads the files of src/, and extracts the Rust paths that they refer to.

use std::fs;
use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;
use walkdir::WalkDir;

/// A file of src/ that is not test code.
pub struct SourceFile {
    /// The path relative to src/, such as `engine/dispatch.rs`.
    pub path: String,
    /// The text, without comment lines and without an inline test module.
    pub code: String,
}

/// Returns the Rust files of src/, except the test modules, which may use any layer.
pub fn read_source_files() -> Vec<SourceFile> {
    let source_directory = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let mut files = Vec::new();
    for entry in WalkDir::new(&source_directory).sort_by_file_name() {
        let absolute_path = entry.unwrap().into_path();
        let path = absolute_path.strip_prefix(&source_directory).unwrap().to_str().unwrap();
        let Some(stem) = path.strip_suffix(".rs") else { continue };
        if !stem.split('/').any(|name| name == "tests" || name == "test_support") {
            files.push(SourceFile::new(path, &fs::read_to_string(&absolute_path).unwrap()));
        }
    }
    files
}

impl SourceFile {
    fn new(path: &str, text: &str) -> Self {
        static NON_CODE: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r"(?m)^ *//.*|^#\[cfg\(test\)\]\nmod tests \{(?s:.*?)^\}").unwrap());
        Self { path: path.into(), code: NON_CODE.replace_all(text, "").into() }
    }

    /// Returns the path of the module that this file defines, such as `crate::engine::dispatch`.
    pub fn get_module_path(&self) -> String {
        format!("crate::{}", self.path.trim_end_matches(".rs").trim_end_matches("/mod").replace('/', "::"))
    }

    /// Returns each path that starts with `crate`, `super` or `std`, in a `use` declaration or inline. Groups are
    /// expanded, and `super` is resolved to a path that starts with `crate`.
    pub fn list_referenced_paths(&self) -> Vec<String> {
        static PATH: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r"\b(?:crate|super|std)::(?:\w+::)*(?:\{[^;]*|\w+|\*)").unwrap());
        let module_path = self.get_module_path();
        let paths = PATH.find_iter(&self.code).flat_map(|use_tree| expand_use_tree(use_tree.as_str()));
        paths.map(|path| resolve_super(&path, &module_path)).collect()
    }
}

/// Expands `a::{b, c::{d as e}}` to `a::b` and `a::c::d`.
fn expand_use_tree(use_tree: &str) -> Vec<String> {
    const DELIMITERS: [char; 3] = ['{', ',', '}'];
    let mut prefixes = Vec::new();
    let mut paths = Vec::new();
    for segment in use_tree.split_inclusive(DELIMITERS) {
        let name = segment.trim_end_matches(DELIMITERS).split_whitespace().next().unwrap_or("");
        if segment.ends_with('{') {
            prefixes.push(name);
        } else if !name.is_empty() {
            paths.push(prefixes.concat() + name);
        }
        if segment.ends_with('}') {
            prefixes.pop();
        }
    }
    paths
}

/// Replaces the leading `super` segments of `path` with the corresponding ancestor of `module_path`.
fn resolve_super(path: &str, module_path: &str) -> String {
    if !path.starts_with("super::") {
        return path.into();
    }
    let mut ancestor = module_path;
    let mut remainder = path;
    while let Some(suffix) = remainder.strip_prefix("super::") {
        ancestor = ancestor.rsplit_once("::").unwrap().0;
        remainder = suffix;
    }
    format!("{ancestor}::{remainder}")
}

#[test]
fn referenced_paths_include_use_trees_and_inline_paths() {
    let text = "\
use std::{fs, os::{fd, unix::net::UnixStream}};
pub use crate::base::{self, time::Time as Timestamp};
/// See [`crate::comment`].
pub(super) fn run() {
    super::sibling::run(crate::cli::main, super::super::hook::Reply { text });
}
#[cfg(test)]
mod tests {
    use super::*;
}
";
    let expected = [
        "std::fs",
        "std::os::fd",
        "std::os::unix::net::UnixStream",
        "crate::base::self",
        "crate::base::time::Time",
        "crate::engine::sibling::run",
        "crate::cli::main",
        "crate::hook::Reply",
    ];
    for path in ["engine/dispatch.rs", "engine/dispatch/mod.rs"] {
        assert_eq!(SourceFile::new(path, text).list_referenced_paths(), expected, "{path}");
    }
}
