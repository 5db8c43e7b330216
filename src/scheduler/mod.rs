//! Timers, queues, locks, retries and circuit breakers, shared by the worker and the simulator.
//!
//! The inputs, in [`step`], are requests and the current time. The outputs are the outbox and the next deadline.

mod admission;
pub mod circuit_breaker;
mod completion;
mod control;
pub mod job;
mod job_index;
pub mod request;
pub mod results;
mod selection;
mod state;
mod step;
pub mod wake;

#[cfg(test)]
mod tests;

pub use control::RuleSnapshot;
pub use state::{DUPLICATE_WINDOW, Delta, MAX_WAITING_PER_RULE, Scheduler, SchedulerEnvironment};
