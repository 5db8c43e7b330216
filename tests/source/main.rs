//! Tests that only read the source code and the documentation.

#![allow(clippy::disallowed_methods, reason = "the ban on I/O applies only to the core layers of src/")]

mod layers;
mod source_file;
