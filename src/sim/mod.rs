//! The engine and the scheduler on a simulated clock, for `test` and `replay`. No command is run.

mod jobs;
mod results;
mod session;
pub mod simulator;
pub mod timeline;
pub mod trace;

#[cfg(test)]
mod tests;

pub use jobs::CommandBehavior;
