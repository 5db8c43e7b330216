//! `replay --history`, which replays the hosts' session transcripts against the current rules.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::path::Path;
use std::sync::{Mutex, PoisonError};

use jiff::Timestamp;

use crate::base::paths;
use crate::base::secrets::mask_secrets;
use crate::base::text::truncate_text;
use crate::base::time::{Duration, Time};
use crate::catalog::rule_file::RuleFile;
use crate::cli::context::Context;
use crate::cli::render::progress::Progress;
use crate::cli::render::summary::{Example, Summary};
use crate::engine::event::{Event, NoDisk};
use crate::engine::payload::Payload;
use crate::git::checkout::find_checkout;
use crate::hook::environment::LiveFileSystem;
use crate::host::{self, DecodeContext};
use crate::rules::events::EventName;
use crate::rules::host::Host;
use crate::rules::set::RuleSet;
use crate::sim::simulator::{SimulatedEnvironment, Simulator};
use crate::sys::env::get_current_directory;
use crate::sys::{clock, threads};
use crate::transcript::history::{PastSession, ReplayEvent, TranscriptScan, scan_transcript};
use crate::transcript::sessions;

/// The size of the cache of open transcripts. The events of concurrent sessions interleave, and reopening a transcript
/// for each event would double the run time.
const MAX_OPEN_FILES: usize = 64;

/// The past sessions that are replayed, and their events.
#[derive(Default)]
pub struct History {
    pub sessions: Vec<PastSession>,
    /// The events in chronological order, each with the index of its session in `sessions`.
    events: Vec<(ReplayEvent, usize)>,
    /// The path of each unreadable transcript, and the error message.
    pub unreadable_files: Vec<(String, String)>,
}

/// Selects the sessions to replay.
pub struct SessionFilter {
    start_time: Time,
    /// The root of the project's main checkout, or `None` for all projects.
    project_root: Option<String>,
}

impl SessionFilter {
    /// Selects the sessions that were active within `period` before the current time.
    pub fn new(period: Duration, includes_all_projects: bool) -> Self {
        Self {
            start_time: clock::get_current_time() - period,
            project_root: (!includes_all_projects).then(|| get_main_checkout_root(&get_current_directory())),
        }
    }

    /// Returns true if the transcript at `path` was modified since `start_time` and belongs to the project. If the
    /// modification time or the session metadata cannot be read, the corresponding condition counts as true, so that
    /// the transcript is later reported as unreadable.
    fn matches_transcript(&self, host: Host, path: &str) -> bool {
        let modified_at = fs::metadata(path).and_then(|metadata| metadata.modified()).ok();
        let is_old =
            modified_at.and_then(|at| Timestamp::try_from(at).ok()).is_some_and(|at| Time::from(at) < self.start_time);
        let is_in_other_project = |project_root: &String| {
            let file = Path::new(path).is_file().then(|| File::open(path).ok()).flatten();
            let metadata = file.and_then(|file| sessions::read_session_metadata(host, path, &file));
            metadata.is_some_and(|metadata| {
                metadata.directory.is_none_or(|directory| {
                    paths::strip_directory_prefix(&get_main_checkout_root(&directory), project_root).is_none()
                })
            })
        };
        !is_old && !self.project_root.as_ref().is_some_and(is_in_other_project)
    }
}

/// Returns the root of the main git worktree of the repository that contains `directory`, or `directory` itself if it
/// is in no repository.
fn get_main_checkout_root(directory: &str) -> String {
    find_checkout(directory).map_or(directory.into(), |checkout| checkout.main_root)
}

impl History {
    pub fn load_sessions(filter: &SessionFilter, context: &Context) -> Self {
        let mut transcripts = context.list_transcripts(None);
        transcripts.retain(|(host, path)| filter.matches_transcript(*host, path));
        let mut history = Self::default();
        for (path, scan) in scan_transcripts(&transcripts) {
            match scan {
                Ok(Some((session, events))) => {
                    history.events.extend(
                        events
                            .into_iter()
                            .filter(|replay_event| replay_event.at >= filter.start_time)
                            .map(|replay_event| (replay_event, history.sessions.len())),
                    );
                    history.sessions.push(session);
                }
                Ok(None) => {}
                Err(error) => history.unreadable_files.push((path.clone(), error.to_string())),
            }
        }
        // `sort_by_cached_key` is stable, and allocates less memory than the other stable sorts.
        history.events.sort_by_cached_key(|(replay_event, _)| replay_event.at);
        // A forked session copies the events of its parent, so remove the duplicates.
        let mut seen_keys = BTreeSet::new();
        history
            .events
            .retain(|(replay_event, _)| replay_event.get_deduplication_key().is_none_or(|key| seen_keys.insert(key)));
        history
    }

    /// Dispatches each event in `simulator` against the applicable rules of `files`, and adds the results to `summary`.
    /// Adds each transcript that has a read error or a decode error to `unreadable_files`.
    pub fn replay_events(
        &mut self,
        files: &[RuleFile],
        context: &Context,
        simulator: &mut Simulator,
        summary: &mut Summary,
    ) {
        let mut rule_set_cache =
            RuleSetCache { files, context, depths_by_directory: BTreeMap::new(), sets_by_depths: BTreeMap::new() };
        let mut open_files: BTreeMap<usize, File> = BTreeMap::new();
        let mut errors_by_session = BTreeMap::new();
        let mut progress = Progress::new("replaying", self.events.len());
        for (replay_event, session_index) in &self.events {
            let session = &self.sessions[*session_index];
            let sets = rule_set_cache.get_rule_sets(session.metadata.directory.as_deref().unwrap_or("/"));
            let mut deliver_payload = |payload| {
                let decode_context = DecodeContext {
                    received_at: replay_event.at,
                    home: &context.catalog.home,
                    current_dir: &|| "/".into(),
                    get_env: &|_| None,
                    disk: &NoDisk,
                };
                match Payload::from_bytes(payload)
                    .and_then(|payload| host::decode_event(session.host, payload, &decode_context))
                {
                    Ok(event) => deliver_event(&event, replay_event, session, sets, simulator, summary),
                    Err(error) => drop(errors_by_session.insert(*session_index, error.to_string())),
                }
            };
            if open_files.len() > MAX_OPEN_FILES {
                open_files.pop_first();
            }
            let result =
                open_files.remove(session_index).map_or_else(|| File::open(&session.path), Ok).and_then(|file| {
                    replay_event.read_payloads(session, &file, &mut deliver_payload)?;
                    Ok(open_files.insert(*session_index, file))
                });
            if let Err(error) = result {
                errors_by_session.insert(*session_index, error.to_string());
            }
            progress.advance_count();
        }
        self.unreadable_files.extend(
            errors_by_session
                .into_iter()
                .map(|(session_index, reason)| (self.sessions[session_index].path.clone(), reason)),
        );
    }
}

/// Scans `transcripts` in parallel, and returns the path and the result of each.
fn scan_transcripts(transcripts: &[(Host, String)]) -> impl Iterator<Item = (&String, TranscriptScan)> {
    let progress = Mutex::new(Progress::new("reading transcripts", transcripts.len()));
    let mut scans: Vec<TranscriptScan> = transcripts.iter().map(|_| Ok(None)).collect();
    let work_queue = Mutex::new(transcripts.iter().zip(&mut scans));
    let scan_remaining = || {
        while let Some(((host, path), result)) = work_queue.lock().ok().and_then(|mut work_queue| work_queue.next()) {
            *result = scan_transcript(*host, path);
            progress.lock().unwrap_or_else(PoisonError::into_inner).advance_count();
        }
    };
    threads::run_on_each_core(scan_remaining);
    transcripts.iter().map(|(_, path)| path).zip(scans)
}

/// Advances `simulator` to the time of `event`, dispatches `event`, and adds the results to `summary`.
fn deliver_event(
    event: &Event,
    replay_event: &ReplayEvent,
    session: &PastSession,
    sets: &[RuleSet],
    simulator: &mut Simulator,
    summary: &mut Summary,
) {
    simulator.run_until(event.time);
    simulator.update_transcript(event.get_session_id(), Some(replay_event.get_transcript_metrics()), Some(&event.name));
    let environment = SimulatedEnvironment {
        env: &BTreeMap::new(),
        is_interactive: session.metadata.is_interactive,
        branch: None,
        files: &LiveFileSystem,
    };
    let dispatch_result = simulator.deliver_event(event, &environment, sets);
    if event.name == EventName::PreToolUse && event.capabilities.can_approve {
        summary.count_call(
            dispatch_result.is_approved,
            dispatch_result.uncovered_part.map(|part| mask_secrets(&part.name).into()),
        );
    }
    for result in dispatch_result.rule_results.into_iter().filter(|result| result.has_fired) {
        summary.count_firing(result.set, result.rule, || Example {
            at: event.time.to_timestamp(),
            session: event.get_session_id().into(),
            event: event.name.to_string(),
            subject: describe_event(event),
        });
    }
    summary.event_times.push(event.time);
    summary.add_records(simulator.journal.drain(..));
}

/// Returns a one-line summary of `event`: its file, command, prompt, tool name or working directory.
fn describe_event(event: &Event) -> String {
    let input_text = ["tool_input.command", "prompt"].into_iter().find_map(|field| event.payload.get_string(field));
    let tool_name = event.payload.get_string("tool_name");
    let text = event
        .get_files()
        .first()
        .map(String::as_str)
        .or(input_text.as_deref())
        .or(tool_name.as_deref())
        .unwrap_or(&event.cwd);
    truncate_text(&mask_secrets(text).split_whitespace().collect::<Vec<_>>().join(" "), 100)
}

/// Caches the rule sets of each directory, so that project rules apply only to the sessions that would have loaded
/// them.
struct RuleSetCache<'a> {
    files: &'a [RuleFile],
    context: &'a Context,
    /// For each directory and each element of `files`, the depth: the number of directory levels from the directory up
    /// to the project that has the file. The depth is `None` if the file does not apply in the directory.
    depths_by_directory: BTreeMap<String, Vec<Option<usize>>>,
    /// The rule sets for each distinct value of `depths_by_directory`.
    sets_by_depths: BTreeMap<Vec<Option<usize>>, Vec<RuleSet>>,
}

impl RuleSetCache<'_> {
    fn get_rule_sets(&mut self, directory: &str) -> &[RuleSet] {
        if !self.depths_by_directory.contains_key(directory) {
            let sources = self.context.find_rule_sources(directory);
            let get_levels_up = |file: &RuleFile| {
                sources.iter().find(|source| source.path == file.source.path).map(|source| source.ancestor_depth)
            };
            let depths: Vec<_> = self.files.iter().map(get_levels_up).collect();
            let applicable_sets = self.files.iter().zip(&depths).filter_map(|(file, ancestor_depth)| {
                let (ancestor_depth, mut set) = ((*ancestor_depth)?, file.build_on_disk_set()?);
                // Only a project set has an `ancestor_depth`.
                set.ancestor_depth = set.ancestor_depth.and(Some(ancestor_depth));
                Some(set)
            });
            if !self.sets_by_depths.contains_key(&depths) {
                let sets = applicable_sets.collect();
                self.sets_by_depths.insert(depths.clone(), sets);
            }
            self.depths_by_directory.insert(directory.into(), depths);
        }
        &self.sets_by_depths[&self.depths_by_directory[directory]]
    }
}
