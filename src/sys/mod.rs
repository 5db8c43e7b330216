//! Operating system interfaces. Every use of nix, libc and `cfg` is in this module, which does not depend on the rule
//! language.

pub mod clock;
pub mod descriptors;
pub mod env;
pub mod fs;
pub mod input;
pub mod private_files;
pub mod process;
pub mod process_group;
pub mod signals;
pub mod socket;
pub mod subprocess;
pub mod text_file;
pub mod threads;

#[cfg(test)]
mod tests;
