#![allow(clippy::disallowed_methods, clippy::disallowed_macros, reason = "only the core of src/ is pure")]

use std::hash::{DefaultHasher, Hasher};
use std::path::Path;
use std::{fs, io};

/// Names this build, so that what another one has cached is never loaded.
fn main() -> io::Result<()> {
    let mut hasher = DefaultHasher::new();
    for source in ["src", "Cargo.toml"] {
        println!("cargo::rerun-if-changed={source}");
        hash(Path::new(source), &mut hasher)?;
    }
    println!("cargo::rustc-env=HOOKRULES_BUILD={:016x}", hasher.finish());
    Ok(())
}

fn hash(path: &Path, hasher: &mut DefaultHasher) -> io::Result<()> {
    if path.is_file() {
        hasher.write(&fs::read(path)?);
        return Ok(());
    }
    let mut children = fs::read_dir(path)?.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?;
    children.sort();
    for child in children {
        hash(&child, hasher)?;
    }
    Ok(())
}
