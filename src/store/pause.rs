//! Stores the pause that `hookrules pause` starts. During a pause, rules start no commands, except guards, and `allow`
//! rules are disabled.

use std::io;

use serde::{Deserialize, Serialize};

use super::directory::Store;
use super::layout::PAUSED;
use crate::base::json;
use crate::base::time::{Duration, Time};

/// The interval of a pause, either of all rules or, with `pause --rule`, of one rule or rule set.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Pause {
    /// The time at which the pause started.
    pub since: Time,
    /// The time at which the pause ends, or `None` if it has no time limit.
    pub until: Option<Time>,
}

impl Pause {
    /// Returns true if the pause applies at `now`. A timed pause that starts more than a minute after `now` was
    /// recorded with an incorrect clock, and is not active.
    pub fn is_active(self, now: Time) -> bool {
        self.until.is_none_or(|until| (self.since - Duration::from_minutes(1)..until).contains(&now))
    }
}

pub fn get_active_pause(store: &Store, now: Time) -> Option<Pause> {
    let pause: Pause = serde_json::from_slice(&store.read_file(PAUSED).ok()?).ok()?;
    pause.is_active(now).then_some(pause)
}

/// Stores `pause`, or ends the current pause if `pause` is `None`.
pub fn set_pause(store: &Store, pause: Option<Pause>) -> io::Result<()> {
    match pause {
        Some(pause) => store.replace_file_durably(PAUSED, &json::to_json_line(&pause)),
        None => store.remove_file(PAUSED),
    }
}
