//! Defines the C `main` directly, because the Rust runtime's startup, which probes file descriptors and the stack,
//! takes a tenth of a hook's run time.

#![no_main]

use std::ffi::{CStr, OsStr, c_char, c_int};

#[unsafe(no_mangle)]
extern "C" fn main(argc: c_int, argv: *const *const c_char) -> c_int {
    // SAFETY: `argv` has `argc` C strings, which live as long as the process. On Unix, any bytes are an `OsStr`.
    let get_argument =
        |index| unsafe { OsStr::from_encoded_bytes_unchecked(CStr::from_ptr(*argv.add(index)).to_bytes()) };
    let arguments: Vec<&OsStr> = (0..argc as usize).map(get_argument).collect();
    hookrules::main(&arguments)
}
