//! Lexical path operations. No function here accesses the file system.

/// Makes `path` absolute: a leading `~` expands to `home`, and a relative path is joined to `base_directory`.
pub fn make_absolute(path: &str, base_directory: &str, home: &str) -> String {
    match strip_home(path) {
        Some(remainder) => [home, remainder].concat(),
        None if path.starts_with('/') => path.into(),
        None => [base_directory.trim_end_matches('/'), "/", path].concat(),
    }
}

/// Returns the remainder of `path` after a leading `~` component, or `None` if `path` has no such component.
pub fn strip_home(path: &str) -> Option<&str> {
    path.strip_prefix('~').filter(|remainder| remainder.is_empty() || remainder.starts_with('/'))
}

/// Removes `.`, `..`, and repeated or trailing slashes from the absolute `path`.
pub fn normalize_path(path: &str) -> String {
    let mut normalized = String::with_capacity(path.len());
    for name in split_components(path) {
        push_component(&mut normalized, name);
    }
    if normalized.is_empty() { "/".into() } else { normalized }
}

/// Normalizes `path` if it is absolute. Returns any other `path`, such as the unexpanded `$OUT/`, unchanged.
pub fn normalize_if_absolute(path: &str) -> String {
    if path.starts_with('/') { normalize_path(path) } else { path.into() }
}

// The setup of a `char` search takes longer than scanning a short path, so this module searches with this predicate.
fn is_slash(character: char) -> bool {
    character == '/'
}

pub fn split_components(path: &str) -> impl Iterator<Item = &str> {
    path.split(is_slash)
}

/// Resolves the path component `name` against `directory`, in place. The root directory is the empty string.
pub fn push_component(directory: &mut String, name: &str) {
    match name {
        "" | "." => {}
        ".." => directory.truncate(directory.rfind(is_slash).unwrap_or(0)),
        name => {
            directory.push('/');
            directory.push_str(name);
        }
    }
}

pub fn get_file_name(path: &str) -> &str {
    path.rsplit_once(is_slash).map_or(path, |(_, name)| name)
}

/// Returns the text before the last slash, which is empty if the parent is the root or if `path` has no slash.
pub fn get_parent_directory(path: &str) -> &str {
    path.rsplit_once(is_slash).map_or("", |(directory, _)| directory)
}

/// Returns `path` relative to `directory`, or `None` unless `path` equals `directory` or is under it.
pub fn strip_directory_prefix<'a>(path: &'a str, directory: &str) -> Option<&'a str> {
    let remainder = path.strip_prefix(directory.trim_end_matches('/'))?;
    if remainder.is_empty() { Some(remainder) } else { remainder.strip_prefix('/') }
}
