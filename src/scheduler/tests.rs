//! Tests of the scheduler, including a comparison with a simple reference model: one `arm` rule, one lock, no indexes.

use std::collections::BTreeMap;

use crate::base::digest::Digest;
use crate::base::time::{Duration, Time};
use crate::engine::environment::{Transcript, TranscriptCheckpoint};
use crate::engine::ids::{FiringIds, JobId, KeyId, LockId, RuleId};
use crate::engine::journal_record::{Origin, Outcome};
use crate::rules::host::Host;
use crate::scheduler::job::{
    Job, JobLimit, JobThrottles, Phase, Policy, ReportModes, TRANSCRIPT_LAG, Timing, WhenBusy,
};
use crate::scheduler::request::{Completion, Request, Rerun};
use crate::scheduler::{Delta, RuleSnapshot, Scheduler, SchedulerEnvironment};
use crate::store::Store;
use crate::sys::clock::Deadline;
use crate::test_support::iter_seeds;
use crate::transcript::TranscriptFile;

/// The reference model represents times and durations as integers.
type Millis = i64;

const SECOND: Millis = 1000;
const MINUTE: Millis = 60 * SECOND;
const HOUR: Millis = 60 * MINUTE;
const DAY: Millis = 24 * HOUR;
const DEBOUNCE: Millis = 10 * SECOND;
const EXPIRES: Millis = 3 * HOUR;

struct StubEnvironment(Store);

impl SchedulerEnvironment for StubEnvironment {
    fn is_paused(&self) -> bool {
        false
    }

    fn has_environment_variables(&self, _: JobId) -> bool {
        true
    }

    fn open_transcript<'a>(&'a self, _: &'a Job) -> Box<dyn Transcript + 'a> {
        Box::new(TranscriptFile::new(None, Host::Claude, &self.0, Deadline::NONE))
    }
}

fn to_time(millis: Millis) -> Time {
    Time::from_millis(millis)
}

fn to_digest(number: u64) -> Digest {
    format!("{number:x}").parse().unwrap()
}

/// Builds the job of an `arm` rule. `key` is its timer key, and `at` is the time of its event.
fn build_job(id: u64, key: u64, at: Millis) -> Job {
    Job {
        id: JobId(to_digest(id)),
        origin: Origin::default(),
        rule_file: String::new(),
        host: Host::Claude,
        project: String::new(),
        main_project: None,
        transcript: None,
        at: to_time(at),
        ids: FiringIds { key: KeyId(to_digest(key)), ..FiringIds::default() },
        lock: LockId::default(),
        throttles: JobThrottles::default(),
        policy: Policy { busy: WhenBusy::Queue, retries: 1, expires: Duration::from_millis(EXPIRES) },
        timing: Some(Timing { debounce: Duration::from_millis(DEBOUNCE), max_wait: None }),
        reads_new_conversation: false,
        has_transcript: false,
        collected: Vec::new(),
        payload_bytes: 0,
        phase: Phase::Queued { sequence_number: 0 },
        run_count: 0,
        failure_count: 0,
        is_continuation: false,
        reports: ReportModes::default(),
        rule_owner: None,
        command: None,
        counted_at: None,
        namespace: None,
        bypasses_limits: false,
        is_retried: false,
        is_rule_deleted: false,
    }
}

#[derive(Clone, Copy, Debug)]
struct ModelJob {
    id: u64,
    key: u64,
    at: Millis,
    run_count: u32,
    /// The time at which the job's timer or backoff ends.
    due: Option<Millis>,
}

#[derive(Default, Debug)]
struct Model {
    timers: Vec<ModelJob>,
    /// In queue order, except for the jobs in backoff.
    waiting: Vec<ModelJob>,
    running: Option<ModelJob>,
    failure_count: u32,
    breaker_open_duration: Millis,
    breaker_open_until: Millis,
}

impl Model {
    fn fire_timer(&mut self, key: u64) {
        for timer in self.timers.extract_if(.., |timer| timer.key == key) {
            self.waiting.retain(|model_job| model_job.key != key);
            self.waiting.push(ModelJob { due: None, ..timer });
        }
    }

    fn complete_run(&mut self, model_job: ModelJob, completion: &Completion, now: Millis) {
        match completion {
            Completion::Succeeded { .. } => self.failure_count = 0,
            Completion::Interrupted | Completion::FailureReportedToModel(_) => {}
            Completion::Failed(_) | Completion::PermanentFailure(_) => {
                self.failure_count += 1;
                if self.failure_count <= 5 || now >= self.breaker_open_until {
                    let max_duration = if self.failure_count < 30 { HOUR } else { 6 * HOUR };
                    self.breaker_open_duration =
                        if self.failure_count <= 5 { MINUTE } else { max_duration.min(2 * self.breaker_open_duration) };
                    self.breaker_open_until = now + self.breaker_open_duration;
                }
            }
        }
        let is_retried =
            model_job.run_count == 1 && matches!(completion, Completion::Failed(_) | Completion::Interrupted);
        self.waiting.extend(is_retried.then_some(ModelJob { due: Some(now + MINUTE), ..model_job }));
    }

    fn set_clock_back(&mut self, now: Millis) {
        self.breaker_open_until = self.breaker_open_until.min(now + self.breaker_open_duration);
        for model_job in self.timers.iter_mut().chain(&mut self.waiting).chain(&mut self.running) {
            model_job.at = model_job.at.min(now);
            model_job.due =
                model_job.due.map(|due| due.min(now + if model_job.run_count == 0 { DEBOUNCE } else { MINUTE }));
        }
    }

    /// Returns the ID of the job that starts, if any.
    fn advance_time(&mut self, now: Millis) -> Option<u64> {
        for list in [&mut self.timers, &mut self.waiting] {
            list.retain(|model_job| now < model_job.at + EXPIRES);
        }
        let mut due: Vec<ModelJob> = self
            .timers
            .iter()
            .chain(&self.waiting)
            .copied()
            .filter(|model_job| model_job.due.is_some_and(|due| due <= now))
            .collect();
        due.sort_by_key(|model_job| (model_job.due, model_job.id));
        for model_job in due {
            if model_job.run_count == 0 {
                self.fire_timer(model_job.key);
            } else if self.waiting.extract_if(.., |backoff_job| backoff_job.id == model_job.id).count() > 0 {
                self.waiting.push(ModelJob { due: None, ..model_job });
            }
        }
        let may_start = self.running.is_none() && (self.failure_count < 5 || now >= self.breaker_open_until);
        let model_job = self
            .waiting
            .remove(self.waiting.iter().position(|model_job| model_job.due.is_none()).filter(|_| may_start)?);
        Some(self.running.insert(ModelJob { run_count: model_job.run_count + 1, ..model_job }).id)
    }
}

#[test]
fn the_scheduler_starts_the_same_jobs_as_the_reference_model() {
    let (environment, mut start_count, mut open_breaker_count) = (StubEnvironment(Store::create_unavailable()), 0, 0);
    for (seed, mut random) in iter_seeds(150) {
        let (mut scheduler, mut model, mut log, mut now) =
            (Scheduler::default(), Model::default(), Vec::new(), 1000 * DAY);
        for step in 0..300 {
            let key = random.u64(..4);
            // Each step applies a random operation: submit, cancel, flush, complete a run, restart, or move the clock.
            match (random.u8(..20), model.running) {
                (0..6, _) => {
                    scheduler.apply_request(
                        Request::Submit(Box::new(build_job(step, key, now)), None),
                        to_time(now),
                        &environment,
                    );
                    model.timers.retain(|timer| timer.key != key);
                    model.timers.push(ModelJob { id: step, key, at: now, run_count: 0, due: Some(now + DEBOUNCE) });
                }
                (6, _) => {
                    scheduler.apply_request(
                        Request::Cancel(KeyId(to_digest(key)), String::new()),
                        to_time(now),
                        &environment,
                    );
                    for list in [&mut model.timers, &mut model.waiting] {
                        list.retain(|model_job| model_job.key != key);
                    }
                }
                (7..9, _) => {
                    scheduler.apply_request(Request::Flush(KeyId(to_digest(key))), to_time(now), &environment);
                    model.fire_timer(key);
                }
                (9..14, Some(model_job)) => {
                    let completion = match random.u8(..12) {
                        0 => Completion::Succeeded { checkpoint: TranscriptCheckpoint(0), has_remaining_rows: false },
                        1 => Completion::Interrupted,
                        2 => Completion::PermanentFailure(String::new()),
                        3 => Completion::FailureReportedToModel(String::new()),
                        _ => Completion::Failed(String::new()),
                    };
                    model.running = None;
                    model.complete_run(model_job, &completion, now);
                    // A result that is delivered twice, or late, must count once.
                    for run_number in [model_job.run_count - 1, model_job.run_count, model_job.run_count] {
                        scheduler.apply_request(
                            Request::Ended {
                                id: JobId(to_digest(model_job.id)),
                                run_number,
                                completion: completion.clone(),
                            },
                            to_time(now),
                            &environment,
                        );
                    }
                }
                (14, _) => {
                    now -= [0, 0, 5 * SECOND, 4 * DAY][random.usize(..4)];
                    let mut stored = Delta::default();
                    log.iter().for_each(|line: &String| stored.merge_delta(serde_json::from_str(line).unwrap()));
                    scheduler = Scheduler::from_snapshot(stored, to_time(now));
                    log = vec![serde_json::to_string(&scheduler.create_snapshot()).unwrap()];
                    model.set_clock_back(now);
                }
                (15, _) => now += random.i64(0..4 * HOUR),
                (16, _) => {
                    now = scheduler
                        .get_next_deadline(to_time(now))
                        .map_or(now, |next| (next - to_time(0)).as_millis())
                        .min(now + HOUR)
                        - random.i64(0..2)
                }
                _ => now += random.i64(0..40) * SECOND,
            }
            scheduler.advance_time(to_time(now), &environment);
            let started_ids: Vec<JobId> =
                std::mem::take(&mut scheduler.outbox).jobs_to_start.iter().map(|(id, _)| *id).collect();
            assert_eq!(
                started_ids,
                model.advance_time(now).map(|id| JobId(to_digest(id))).as_slice(),
                "seed {seed}, step {step}: {model:?}"
            );
            assert_eq!(
                scheduler.jobs.count_live(),
                model.timers.len() + model.waiting.len() + model.running.iter().len(),
                "seed {seed}, step {step}"
            );
            assert!(scheduler.get_next_deadline(to_time(now)).is_none_or(|deadline| deadline > to_time(now)));
            log.push(serde_json::to_string(&scheduler.take_changes()).unwrap());
            start_count += started_ids.len();
            open_breaker_count += scheduler.iter_open_breakers().count();
        }
    }
    assert!(start_count > 1000 && open_breaker_count > 1000);
}

#[test]
fn the_state_stays_bounded_over_a_year() {
    let (environment, mut scheduler) = (StubEnvironment(Store::create_unavailable()), Scheduler::default());
    for (id, now) in (0..365 * DAY).step_by(HOUR as usize).enumerate() {
        // Each job has a new session and a new rule, stores a cooldown, and fails.
        let mut job = Job { timing: None, payload_bytes: 20 << 20, ..build_job(id as u64, id as u64, now) };
        job.throttles.cooldown = Some(Duration::from_minutes(1));
        job.policy.retries = 0;
        job.ids.rule = RuleId(job.id.0);
        scheduler.apply_request(Request::Submit(Box::new(job), None), to_time(now), &environment);
        scheduler.advance_time(to_time(now), &environment);
        scheduler.apply_request(
            Request::Ended {
                id: JobId(to_digest(id as u64)),
                run_number: 1,
                completion: Completion::Failed(String::new()),
            },
            to_time(now),
            &environment,
        );
        assert!(scheduler.jobs.get_payload_bytes() <= 1 << 30);
    }
    let snapshot = scheduler.create_snapshot();
    // 51 payloads of 20 MiB fit in the limit of 1 GiB.
    assert_eq!(snapshot.jobs.len(), 51);
    let rule_state_retention_days = snapshot.rule_states.len() / 24;
    assert_eq!(rule_state_retention_days, 91);
    let circuit_breaker_retention_days = snapshot.circuit_breakers.len() / 24;
    assert_eq!(circuit_breaker_retention_days, 16);
    assert_eq!(scheduler.count_records(), snapshot.count_records());
    scheduler.advance_time(to_time(364 * DAY + 23 * HOUR + 7 * DAY - 1), &environment);
    assert_eq!(scheduler.jobs.count_retryable(), 1);
    scheduler.advance_time(to_time(372 * DAY), &environment);
    let dropped_records = scheduler.outbox.journal_records.iter().filter(|record| record.outcome == Outcome::Dropped);
    assert_eq!(scheduler.jobs.count_retryable(), 0);
    assert_eq!(dropped_records.count(), 365 * 24);
    assert_eq!(scheduler.outbox.discarded_ids.len(), 365 * 24);
}

#[test]
fn job_and_rule_state_counts_are_bounded() {
    let (environment, mut scheduler) = (StubEnvironment(Store::create_unavailable()), Scheduler::default());
    for id in 0..21_000 {
        let mut job = build_job(id, id, 0);
        job.timing = job.timing.filter(|_| id < 10_001);
        job.throttles.once = true;
        scheduler.apply_request(Request::Submit(Box::new(job), None), to_time(0), &environment);
    }
    assert_eq!(scheduler.jobs.count_armed(), 10_000);
    assert_eq!(scheduler.jobs.count_waiting(RuleId::default()), 1000);
    assert_eq!(scheduler.jobs.count_retryable(), 10_000);
    scheduler.advance_time(to_time(DEBOUNCE), &environment);
    assert_eq!(scheduler.jobs.count_retryable(), 10_000);
    // Rule states are pruned to 90% of their maximum of 20,000.
    assert_eq!(scheduler.create_snapshot().rule_states.len(), 18_000);
}

#[test]
fn collected_values_over_the_size_limit_are_split_between_jobs() {
    let (environment, mut scheduler) = (StubEnvironment(Store::create_unavailable()), Scheduler::default());
    for id in 0..25 {
        // Each value counts as 9,992 + 8 bytes, so ten values reach the limit of 100,000 bytes.
        let job = Job { collected: vec![format!("{id:09992}")], ..build_job(id, 0, 0) };
        scheduler.apply_request(Request::Submit(Box::new(job), None), to_time(0), &environment);
    }
    scheduler.apply_request(Request::Flush(KeyId(to_digest(0))), to_time(0), &environment);
    assert_eq!(scheduler.jobs.iter().map(|job| job.collected.len()).collect::<Vec<_>>(), [10, 10, 5]);
}

#[test]
fn job_starts_never_exceed_the_rate_limit_and_no_job_is_lost_in_an_outage() {
    const LIMITS: [(usize, Millis); 2] = [(20, HOUR), (100, DAY)];
    let environment = StubEnvironment(Store::create_unavailable());
    for (seed, mut random) in iter_seeds(40) {
        // Half of the seeds stay under the rate limit, so that only the outage delays their jobs.
        let is_under_limit = seed % 2 == 0;
        let outage = random.i64(0..5 * HOUR);
        let outage = outage..outage + 10 * HOUR;
        let (mut scheduler, mut start_times, mut event_count, mut success_count) =
            (Scheduler::default(), Vec::new(), 0, 0);
        for now in (0..4 * DAY).step_by(MINUTE as usize) {
            let arrival_count = match now < 16 * HOUR {
                true if is_under_limit => u64::from(now % (10 * MINUTE) == 0),
                true => random.u64(..40).saturating_sub(36),
                false => 0,
            };
            for _ in 0..arrival_count {
                event_count += 1;
                let mut job = Job {
                    project: random.u8(..1 + seed as u8 % 5).to_string(),
                    ..build_job(event_count, event_count, now)
                };
                job.timing = job.timing.filter(|_| random.bool());
                job.throttles.limits =
                    LIMITS.map(|(count, per)| JobLimit { count, per: Duration::from_millis(per) }).into();
                job.policy.retries = 7;
                job.policy.expires = Duration::from_days(3);
                scheduler.apply_request(Request::Submit(Box::new(job), None), to_time(now), &environment);
            }
            match random.u16(..400) {
                0 if !is_under_limit => {
                    let ids = scheduler.jobs.iter().map(|job| job.id).collect();
                    scheduler.apply_request(
                        Request::Rerun(Rerun { ids, ..Rerun::default() }),
                        to_time(now),
                        &environment,
                    );
                }
                1 => {
                    let stored = serde_json::to_string(&scheduler.create_snapshot()).unwrap();
                    scheduler = Scheduler::from_snapshot(serde_json::from_str(&stored).unwrap(), to_time(now));
                }
                _ => {}
            }
            scheduler.advance_time(to_time(now), &environment);
            while let Some((id, checkpoint)) = scheduler.outbox.jobs_to_start.pop() {
                start_times.push(now);
                let has_remaining_rows = !is_under_limit && random.u8(..3) == 0;
                let completion = if outage.contains(&now) {
                    Completion::Failed(String::new())
                } else {
                    Completion::Succeeded { checkpoint, has_remaining_rows }
                };
                success_count += u64::from(!outage.contains(&now));
                let run_number = scheduler.jobs.get_job(id).unwrap().run_count;
                scheduler.apply_request(Request::Ended { id, run_number, completion }, to_time(now), &environment);
                scheduler.advance_time(to_time(now), &environment);
            }
        }
        for (count, per) in LIMITS {
            assert!(start_times.windows(count + 1).all(|times| times[count] - times[0] >= per), "seed {seed}");
        }
        assert!(start_times.len() > 100, "seed {seed}");
        assert!(!is_under_limit || success_count == event_count, "seed {seed}: {success_count} of {event_count}");
    }
}

#[test]
fn only_the_first_run_bypasses_the_limit_and_each_continuation_resets_the_failure_count() {
    let environment = StubEnvironment(Store::create_unavailable());
    let (failed, partial_success) = (
        Completion::Failed(String::new()),
        Completion::Succeeded { checkpoint: TranscriptCheckpoint::default(), has_remaining_rows: true },
    );
    for completions in [[&failed, &partial_success, &failed], [&partial_success, &failed, &partial_success]] {
        let mut job = Job { timing: None, bypasses_limits: true, ..build_job(1, 1, 0) };
        job.throttles.limits = vec![JobLimit { count: 1, per: Duration::from_minutes(30) }];
        let mut scheduler = Scheduler::default();
        scheduler.apply_request(Request::Submit(Box::new(job), None), to_time(0), &environment);
        let mut now = 0;
        let start_times = [completions[0], completions[1], completions[2], &failed].map(|completion| {
            run_next_job(&mut scheduler, &mut now, completion.clone(), |_| {}).unwrap();
            now / MINUTE
        });
        assert_eq!(start_times, [0, 30, 60, 90]);
    }
}

/// Advances `now` until a job starts, and ends that run with `completion`. Returns `None` if no job starts within
/// two hours.
fn run_next_job(
    scheduler: &mut Scheduler,
    now: &mut Millis,
    completion: Completion,
    while_running: impl Fn(&mut Scheduler),
) -> Option<JobId> {
    let environment = StubEnvironment(Store::create_unavailable());
    for _ in 0..120 {
        scheduler.advance_time(to_time(*now), &environment);
        if let Some((id, _)) = scheduler.outbox.jobs_to_start.pop() {
            while_running(scheduler);
            let run_number = scheduler.jobs.get_job(id)?.run_count;
            scheduler.apply_request(Request::Ended { id, run_number, completion }, to_time(*now), &environment);
            return Some(id);
        }
        *now += MINUTE;
    }
    None
}

#[test]
fn under_a_limit_first_runs_precede_retries_and_a_manual_retry_resets_the_failure_count() {
    let (environment, mut scheduler, mut now) = (StubEnvironment(Store::create_unavailable()), Scheduler::default(), 0);
    let build_request = |number, timing| {
        let mut job = Job { timing, ..build_job(number, number, 0) };
        job.throttles.limits = vec![JobLimit { count: 1, per: Duration::from_minutes(10) }];
        Request::Submit(Box::new(job), None)
    };
    let id = |number| JobId(to_digest(number));
    let timing = Timing { debounce: Duration::from_minutes(5), max_wait: None };
    for request in
        [build_request(1, None), build_request(2, None), build_request(3, Some(timing)), Request::Retry(vec![id(2)])]
    {
        scheduler.apply_request(request, to_time(0), &environment);
    }
    let build_success =
        || Completion::Succeeded { checkpoint: TranscriptCheckpoint::default(), has_remaining_rows: false };
    let build_failure = || Completion::Failed(String::new());
    let start_order = [build_failure(), build_success(), build_success(), build_failure()]
        .map(|completion| run_next_job(&mut scheduler, &mut now, completion, |_| {}));
    assert_eq!(start_order, [1, 3, 2, 1].map(|number| Some(id(number))));
    scheduler.apply_request(Request::Retry(vec![id(1)]), to_time(now), &environment);
    let start_order = [(); 3].map(|()| run_next_job(&mut scheduler, &mut now, build_failure(), |_| {}));
    assert_eq!(start_order, [Some(id(1)), Some(id(1)), None]);
}

#[test]
fn a_job_of_a_deleted_rule_continues_only_after_a_manual_retry_or_if_the_rule_is_restored() {
    let (environment, mut scheduler, mut now) = (StubEnvironment(Store::create_unavailable()), Scheduler::default(), 0);
    let job = Job { timing: None, ..build_job(1, 1, 0) };
    let (id, rule) = (job.id, job.ids.rule);
    scheduler.apply_request(Request::Submit(Box::new(job), None), to_time(0), &environment);
    let build_partial_success =
        || Completion::Succeeded { checkpoint: TranscriptCheckpoint::default(), has_remaining_rows: true };
    let delete_rule = |scheduler: &mut Scheduler| scheduler.apply_rule_changes("", &BTreeMap::new(), to_time(0));
    let delete_and_restore_rule = |scheduler: &mut Scheduler| {
        delete_rule(scheduler);
        scheduler.apply_rule_changes(
            "",
            &BTreeMap::from([(rule, RuleSnapshot { command: to_digest(1), limits: Vec::new() })]),
            to_time(0),
        );
    };
    assert_eq!(run_next_job(&mut scheduler, &mut now, build_partial_success(), delete_and_restore_rule), Some(id));
    assert_eq!(run_next_job(&mut scheduler, &mut now, build_partial_success(), delete_rule), Some(id));
    assert_eq!(run_next_job(&mut scheduler, &mut now, build_partial_success(), |_| {}), None);
    scheduler.apply_request(Request::Retry(vec![id]), to_time(now), &environment);
    let uninstall = |scheduler: &mut Scheduler| scheduler.apply_request(Request::Uninstalled, to_time(0), &environment);
    assert_eq!(run_next_job(&mut scheduler, &mut now, build_partial_success(), uninstall), Some(id));
    assert_eq!(run_next_job(&mut scheduler, &mut now, build_partial_success(), |_| {}), None);
}

#[test]
fn after_a_stop_event_a_job_with_no_new_messages_waits_for_the_transcript_lag() {
    let (environment, mut scheduler) = (StubEnvironment(Store::create_unavailable()), Scheduler::default());
    let mut job = Job { timing: None, reads_new_conversation: true, ..build_job(1, 1, 0) };
    job.origin.event = "Stop".into();
    scheduler.apply_request(Request::Submit(Box::new(job), None), to_time(0), &environment);
    scheduler.advance_time(to_time(0), &environment);
    assert_eq!(scheduler.get_next_deadline(to_time(0)), Some(to_time(0) + TRANSCRIPT_LAG));
    scheduler.advance_time(to_time(0) + TRANSCRIPT_LAG, &environment);
    assert_eq!(scheduler.outbox.journal_records.last().unwrap().outcome, Outcome::Skipped);
}
