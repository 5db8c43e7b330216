//! The wall clock, a monotonic clock, and deadlines for waiting on other processes.

use std::io::{self, ErrorKind};
use std::time::{Instant, SystemTime, UNIX_EPOCH};

use nix::time::{ClockId, clock_gettime};

use crate::base::digest::Digest;
use crate::base::time::{Duration, Time};

/// A clock that cannot be set, and that advances while the system is suspended.
#[cfg(target_os = "linux")]
const MONOTONIC_CLOCK_ID: ClockId = ClockId::CLOCK_BOOTTIME;
#[cfg(not(target_os = "linux"))]
const MONOTONIC_CLOCK_ID: ClockId = ClockId::CLOCK_MONOTONIC;

/// The maximum time to wait for another process, which may be suspended.
const LOCK_TIMEOUT: std::time::Duration = std::time::Duration::from_millis(250);

pub fn get_unix_nanos() -> u128 {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_nanos()
}

pub fn get_current_time() -> Time {
    Time::from_millis((get_unix_nanos() / 1_000_000) as i64)
}

/// Returns a value that is unique to this call and this process.
pub fn generate_nonce() -> Digest {
    Digest::from_bytes(get_unix_nanos().to_le_bytes()).chain_bytes(std::process::id().to_le_bytes())
}

pub fn format_local_date(at: Time) -> String {
    jiff::tz::TimeZone::system().to_datetime(at.to_timestamp()).date().to_string()
}

/// Starts at the wall clock time and then advances monotonically, regardless of changes to the wall clock.
pub struct MonotonicClock {
    /// The Unix time minus the monotonic time, when this clock was created.
    offset_nanos: i128,
}

fn get_monotonic_nanos() -> i128 {
    clock_gettime(MONOTONIC_CLOCK_ID).map_or(0, |time| std::time::Duration::from(time).as_nanos() as i128)
}

impl MonotonicClock {
    pub fn new() -> Self {
        Self { offset_nanos: get_unix_nanos() as i128 - get_monotonic_nanos() }
    }

    pub fn get_time(&self) -> Time {
        Time::from_millis(((get_monotonic_nanos() + self.offset_nanos) / 1_000_000) as i64)
    }

    /// Returns the duration to add to a wall clock time to convert it to this clock.
    pub fn get_skew(&self) -> Duration {
        Duration::from_millis(
            ((get_monotonic_nanos() + self.offset_nanos - get_unix_nanos() as i128) / 1_000_000) as i64,
        )
    }
}

/// The time at which a hook must stop waiting. Other processes use [`Self::NONE`].
#[derive(Clone, Copy)]
pub struct Deadline(Option<Instant>);

impl Deadline {
    pub const NONE: Self = Self(None);

    pub fn from_timeout(start: Instant, duration: Duration) -> Self {
        Self(Some(start + duration.to_std()))
    }

    /// Returns `None` for [`Self::NONE`].
    pub fn get_remaining_time(self) -> Option<std::time::Duration> {
        self.0.map(|deadline| deadline.saturating_duration_since(Instant::now()))
    }

    pub fn has_passed(self) -> bool {
        self.get_remaining_time().is_some_and(|remaining| remaining.is_zero())
    }

    /// Calls `attempt` until it returns `Some`, and fails at the deadline or after `LOCK_TIMEOUT`, whichever is
    /// first.
    pub fn retry_attempt<T>(self, mut attempt: impl FnMut() -> io::Result<Option<T>>) -> io::Result<T> {
        let retry_deadline =
            Instant::now() + self.get_remaining_time().map_or(LOCK_TIMEOUT, |remaining| remaining.min(LOCK_TIMEOUT));
        loop {
            // The clock is read before the attempt, so that a descheduled process still makes a final attempt.
            let is_last_attempt = Instant::now() >= retry_deadline;
            match attempt()? {
                Some(value) => return Ok(value),
                None if is_last_attempt => {
                    return Err(io::Error::new(ErrorKind::TimedOut, "another process holds the lock"));
                }
                None => std::thread::sleep(std::time::Duration::from_micros(500)),
            }
        }
    }
}
