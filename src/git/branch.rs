//! Finds the current branch of a worktree. It reads the files of the repository, and starts no process.

use std::fs::File;
use std::io::Read;

use crate::base::paths;
use crate::sys::text_file::read_text;

/// The number of bytes to read from a reftable file. Refs are sorted by name, so HEAD is within the first block.
const MAX_TABLE_BYTES: u64 = 4096;

/// Returns the branch of the worktree at `root`, or `None` if HEAD is detached.
pub fn read_branch(root: &str) -> Option<String> {
    let mut git_directory = format!("{root}/.git");
    if let Ok(git_file) = read_text(&git_directory) {
        git_directory = paths::make_absolute(git_file.strip_prefix("gitdir:")?.trim(), root, "");
    }
    let head = read_text(&format!("{git_directory}/HEAD")).ok()?;
    let target = match head.strip_prefix("ref:")?.trim() {
        // git writes this placeholder if the repository stores its refs in the binary reftable format.
        "refs/heads/.invalid" => read_reftable_head(&format!("{git_directory}/reftable"))?,
        target => target.into(),
    };
    target.strip_prefix("refs/heads/").map(Into::into)
}

/// Returns the target of HEAD in the reftable `directory`. The newest table that contains HEAD takes precedence.
#[cold]
fn read_reftable_head(directory: &str) -> Option<String> {
    read_text(&format!("{directory}/tables.list")).ok()?.lines().rev().find_map(|name| {
        let mut table = Vec::new();
        File::open(format!("{directory}/{name}")).ok()?.take(MAX_TABLE_BYTES).read_to_end(&mut table).ok()?;
        parse_table_head(&table)
    })
}

/// Returns the target of HEAD in the reftable file `table`, or an empty string if HEAD is present but is not a symbolic
/// ref. The format is specified in git's `technical/reftable`.
fn parse_table_head(table: &[u8]) -> Option<String> {
    // Byte 4 is the format version. After version 1, bytes 24 to 27 identify the hash function. Lengths are in bytes.
    let (header_length, hash_length) = match (table.get(4)?, table.get(24..28)?) {
        (1, _) => (24, 20),
        (_, b"s256") => (28, 32),
        _ => (28, 20),
    };
    // A ref block starts with `r` and a 3-byte block length.
    let mut remainder = table.get(header_length..)?.strip_prefix(b"r")?.get(3..)?;
    let mut name = Vec::new();
    while name.as_slice() < b"HEAD".as_slice() {
        // A record starts with the length of the prefix that its name shares with the previous name.
        name.truncate(read_varint(&mut remainder)?);
        // The low 3 bits are the value type: 3 is a symbolic ref, and 0 to 2 are the number of hashes in the value.
        let suffix_length_and_value_type = read_varint(&mut remainder)?;
        name.extend(remainder.split_off(..suffix_length_and_value_type >> 3)?);
        let _update_index = read_varint(&mut remainder)?;
        let is_symbolic = suffix_length_and_value_type & 7 == 3;
        let length =
            if is_symbolic { read_varint(&mut remainder)? } else { (suffix_length_and_value_type & 7) * hash_length };
        let value = remainder.split_off(..length)?;
        if name == b"HEAD" {
            return Some(if is_symbolic { String::from_utf8_lossy(value).into() } else { String::new() });
        }
    }
    None
}

/// Decodes a reftable variable-length integer at the start of `bytes`, and advances `bytes` past it.
fn read_varint(bytes: &mut &[u8]) -> Option<usize> {
    let mut value: usize = 0;
    loop {
        let byte = *bytes.split_off_first()?;
        value |= usize::from(byte & 0x7f);
        if byte & 0x80 == 0 {
            return Some(value);
        }
        value = value.checked_add(1)?.checked_mul(0x80)?;
    }
}
