//! Sends the planned requests to the scheduler, and completes the results of their rules.

use super::effects::{Admission, Effects, SchedulerRequest};
use super::event::Event;
use super::journal_record::Outcome;
use super::plan::PlannedRequest;
use super::response::{PartialResponse, RuleResult};
use crate::rules::condition::Stage;

pub fn send_requests(
    event: &Event,
    planned_requests: Vec<PlannedRequest>,
    effects: &mut dyn Effects,
    response: &mut PartialResponse,
) {
    let (requests, rule_results): (Vec<_>, Vec<_>) =
        planned_requests.into_iter().map(|PlannedRequest { request, rule_result }| (request, rule_result)).unzip();
    let submit_result = effects.submit_requests(event, requests);
    response.records.extend(submit_result.records);
    let mut admissions = submit_result.admissions.into_iter();
    for rule_result in rule_results {
        let admission = admissions.next().flatten();
        let Some(mut rule_result) = rule_result else { continue };
        if let Some(admission) = admission {
            apply_admission(&mut rule_result, admission);
        }
        response.rule_results.push(rule_result);
    }
}

/// Discards the requests of a Stop that is denied, and records that their rules have not fired.
pub fn suppress_requests(event: &Event, planned_requests: Vec<PlannedRequest>, response: &mut PartialResponse) {
    for planned in planned_requests {
        if let PlannedRequest { request: SchedulerRequest::Submit(job), rule_result: Some(mut rule_result) } = planned {
            let reason = format!("the {} is denied, so the turn continues", event.name);
            response.records.push(job.origin.build_record(event.time, Outcome::Held, &reason));
            rule_result.mark_not_fired(Stage::Suppression, reason);
            response.rule_results.push(rule_result);
        }
    }
}

/// Updates `rule_result` with `admission`, the scheduler's decision on the job. The scheduler checks the throttles of
/// jobs, so that decision determines whether the rule has fired.
fn apply_admission(rule_result: &mut RuleResult, admission: Admission) {
    rule_result.due_at = admission.due_at.map(|due_at| due_at.to_timestamp());
    match admission.outcome {
        Outcome::Queued if admission.reason.is_empty() => rule_result.reason = "the job starts immediately".into(),
        Outcome::Queued => rule_result.reason = format!("the job is queued: {}", admission.reason),
        Outcome::Armed => rule_result.reason = format!("the timer {}", admission.reason),
        _ => rule_result.mark_not_fired(Stage::Throttle, admission.reason),
    }
}
