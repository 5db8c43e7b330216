//! Notices: the messages that reach the user or the model after the event or the job that produced them.
//!
//! The queue files are in `store/notices.rs`, because the journal, the catalog and the worker also append to them.

pub mod delivery;
pub mod format;
mod queueing;
pub mod wake;
