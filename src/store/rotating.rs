//! A file of records that many processes append to. Its size is bounded by rotation, which retains one older file.

use std::fs::OpenOptions;
use std::io::{self, Seek, Write};

use super::directory::Store;
use crate::sys::fs::default_if_not_found;

pub struct RotatingFile {
    pub name: &'static str,
    pub older_name: &'static str,
    pub max_bytes: u64,
}

impl RotatingFile {
    /// Appends `bytes` with a single `write`, so that the records of different processes never interleave.
    pub fn append_bytes(&self, store: &Store, bytes: &[u8]) -> io::Result<()> {
        let mut file = store.create_file(self.name, OpenOptions::new().append(true))?;
        file.write_all(bytes)?;
        // Check the path under the lock. Otherwise two writers could both rotate, and the older file would be lost.
        if file.stream_position()? > self.max_bytes && file.try_lock().is_ok() && store.is_same_file(self.name, &file) {
            store.rename_file(self.name, self.older_name)?;
        }
        Ok(())
    }

    /// Returns the content of both files, the older first.
    pub fn read_files(&self, store: &Store) -> io::Result<[Vec<u8>; 2]> {
        Ok([default_if_not_found(store.read_file(self.older_name))?, default_if_not_found(store.read_file(self.name))?])
    }
}
