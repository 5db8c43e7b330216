//! The worker process that owns all timers and queues, its client, and the supervisor of each job.

pub mod client;
mod connections;
pub mod handshake;
mod maintenance;
mod rule_watcher;
pub mod serve;
pub mod snapshot;
mod state;
pub mod supervisor;
mod tick;
mod upgrade;
