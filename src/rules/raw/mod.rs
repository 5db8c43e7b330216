//! The syntax of a rule file: one type for each TOML table, in which every value retains its source span.
//!
//! The schema is derived from these types. They are read from `toml`'s tree and not through serde, which stops at
//! the first error.

mod argv;
pub mod conditions;
pub mod reader;
pub mod rule;
pub mod table;
pub mod test;
pub mod values;
