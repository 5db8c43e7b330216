//! Evaluates rules on one event and produces one result. The engine performs no I/O itself: the caller provides the
//! time, and traits provide the environment and the side effects.
//!
//! [`dispatch::dispatch_event`] is the entry point. In this module, "call" is short for tool call: a request of the
//! language model to run a tool, such as a shell. The host is the coding agent that sends the event. A guard is a rule
//! that can deny the event or ask the user. A delegate is a rule with the `delegate` action, which passes the event to
//! a hook script. A job is the background command of a `spawn` or an `arm` rule.

mod actions;
pub mod allow;
mod call_selection;
mod coverage;
pub mod delegates;
pub mod dispatch;
pub mod effects;
pub mod environment;
pub mod event;
mod hook_output;
mod host_adaptation;
pub mod ids;
mod job_requests;
pub mod journal_record;
mod locations;
mod matcher;
mod passthrough;
pub mod payload;
mod permission_request;
mod pipeline;
mod plan;
pub mod project;
pub mod protected_paths;
pub mod rate_limit;
pub mod response;
mod rule_evaluator;
pub mod rule_state;
mod run_action;
mod shadowing;
pub mod stop_loop_guard;
pub mod template_context;
pub mod throttle;
pub mod timeout_budget;

#[cfg(test)]
mod tests;
