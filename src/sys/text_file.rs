//! Reads small text files that a user may have edited.

use std::fs::{self, File};
use std::io::{self, Read};

const MAX_FILE_BYTES: u64 = 2 << 20;

/// Returns the text of the file `path`, with any byte order mark removed and CRLF converted to LF.
pub fn read_text(path: &str) -> io::Result<String> {
    if !fs::metadata(path)?.is_file() {
        return Err(io::Error::other("the path is not a regular file"));
    }
    let mut text = String::new();
    let mut file = File::open(path)?.take(MAX_FILE_BYTES + 1);
    let read_result = file.read_to_string(&mut text);
    if file.limit() == 0 {
        return Err(io::Error::other("the file is larger than the limit of 2 MiB"));
    }
    read_result.map(|_| text.trim_start_matches('\u{feff}').replace("\r\n", "\n"))
}
