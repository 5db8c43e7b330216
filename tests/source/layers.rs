//! Compares the dependencies between the files of src/ with docs/architecture.md. A layer is a top-level directory of
//! src/, and may use only itself and the layers that the document lists before it. The ban on I/O in the core layers is
//! enforced by clippy, not here.

use std::collections::{BTreeMap, BTreeSet};

use regex::Regex;

use crate::source_file::{SourceFile, read_source_files};

/// Returns the first capture group of each match of `pattern` in `text`.
fn find_captures<'a>(pattern: &str, text: &'a str) -> Vec<&'a str> {
    Regex::new(pattern).unwrap().captures_iter(text).map(|captures| captures.get(1).unwrap().as_str()).collect()
}

/// Returns the directories of src/ in the order of the table in docs/architecture.md.
fn list_documented_layers() -> Vec<&'static str> {
    find_captures(r"(?m)^\| `(\w+)/` \|", include_str!("../../docs/architecture.md"))
}

fn read_files_outside_sys() -> impl Iterator<Item = SourceFile> {
    read_source_files().into_iter().filter(|file| !file.path.starts_with("sys/"))
}

#[test]
fn the_library_declares_the_documented_layers_in_order() {
    let mut declared_layers = find_captures(r"(?m)^mod (\w+);", include_str!("../../src/lib.rs"));
    declared_layers.retain(|name| *name != "test_support");
    assert_eq!(declared_layers, list_documented_layers());
}

#[test]
fn each_layer_uses_only_earlier_layers() {
    let layers = list_documented_layers();
    for file in read_source_files() {
        let Some((directory, _)) = file.path.split_once('/') else { continue };
        let layer_index = layers.iter().position(|layer| *layer == directory).expect(directory);
        for path in file.list_referenced_paths() {
            let Some(relative_path) = path.strip_prefix("crate::") else { continue };
            let used_layer = relative_path.split("::").next().unwrap();
            assert!(layers[..=layer_index].contains(&used_layer), "{} uses {path}", file.path);
        }
    }
}

#[test]
fn only_sys_uses_nix_libc_or_cfg() {
    let pattern = Regex::new(r"\b(nix::|libc::|cfg!?\()").unwrap();
    for file in read_files_outside_sys() {
        let code = file.code.replace("#[cfg(test)]", "");
        assert_eq!(pattern.find(&code).map(|usage| usage.as_str()), None, "{}", file.path);
    }
}

#[test]
fn only_sys_uses_std_os_unix() {
    let violating_paths: Vec<String> = read_files_outside_sys()
        .filter(|file| file.list_referenced_paths().iter().any(|path| path.starts_with("std::os::unix")))
        .map(|file| file.path)
        .collect();
    assert!(violating_paths.is_empty(), "these files outside sys/ use std::os::unix: {violating_paths:?}");
}

/// Maps the path of each module to the modules that it refers to. A `mod.rs` is omitted, because it depends on its
/// submodules and they may use its items.
fn build_dependency_graph() -> BTreeMap<String, BTreeSet<String>> {
    let mut files = read_source_files();
    files.retain(|file| !file.path.ends_with("/mod.rs"));
    let modules: BTreeSet<String> = files.iter().map(SourceFile::get_module_path).collect();
    let find_defining_module = |path: &String| {
        let mut prefixes = std::iter::successors(Some(path.as_str()), |path| Some(path.rsplit_once("::")?.0));
        prefixes.find_map(|prefix| modules.get(prefix).cloned())
    };
    let mut graph = BTreeMap::new();
    for file in &files {
        let module = file.get_module_path();
        let mut dependencies: BTreeSet<String> =
            file.list_referenced_paths().iter().filter_map(find_defining_module).collect();
        // Ignore self-references, which a macro makes when it refers to the items of its module through `$crate`.
        dependencies.remove(&module);
        graph.insert(module, dependencies);
    }
    graph
}

#[test]
fn the_module_graph_has_no_cycle() {
    let mut graph = build_dependency_graph();
    // Check one known dependency, so that the test cannot pass because the graph has no edges.
    assert!(graph["crate::engine::dispatch"].contains("crate::rules::set"));
    // Repeatedly remove each module that has no dependency or no dependent among the remaining modules, because such
    // a module is in no cycle.
    loop {
        let modules: BTreeSet<String> = graph.keys().cloned().collect();
        let used_modules: BTreeSet<String> = graph.values().flatten().cloned().collect();
        graph.retain(|module, dependencies| used_modules.contains(module) && !dependencies.is_disjoint(&modules));
        if graph.len() == modules.len() {
            break;
        }
    }
    assert!(graph.is_empty(), "these modules form a dependency cycle: {:#?}", graph.keys());
}
