//! Instants and durations with millisecond precision. No function here reads a clock.

use std::fmt;
use std::iter::Sum;
use std::ops::{Add, Div, Mul, Sub};

use serde::{Deserialize, Serialize};

/// An instant, in milliseconds since the Unix epoch.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Time(i64);

/// A signed duration in milliseconds. Subtracting a later instant gives a negative duration.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Duration(i64);

impl Time {
    pub const MIN: Self = Self(i64::MIN);

    pub const fn from_millis(millis: i64) -> Self {
        Self(millis)
    }

    /// Returns the Unix epoch if `self` is outside the range of `jiff::Timestamp`.
    pub fn to_timestamp(self) -> jiff::Timestamp {
        jiff::Timestamp::from_millisecond(self.0).unwrap_or_default()
    }

    /// Returns the latest multiple of `step` that is not after `self`.
    pub fn truncate_to_step(self, step: Duration) -> Self {
        Self(self.0 - self.0.rem_euclid(step.0))
    }
}

impl From<jiff::Timestamp> for Time {
    fn from(timestamp: jiff::Timestamp) -> Self {
        Self(timestamp.as_millisecond())
    }
}

impl Duration {
    pub const ZERO: Self = Self(0);

    pub const fn from_millis(count: i64) -> Self {
        Self(count)
    }

    pub const fn from_seconds(count: i64) -> Self {
        Self(count * 1000)
    }

    pub const fn from_minutes(count: i64) -> Self {
        Self::from_seconds(count * 60)
    }

    pub const fn from_hours(count: i64) -> Self {
        Self::from_minutes(count * 60)
    }

    pub const fn from_days(count: i64) -> Self {
        Self::from_hours(count * 24)
    }

    pub const fn as_millis(self) -> i64 {
        self.0
    }

    pub const fn as_seconds(self) -> i64 {
        self.0 / 1000
    }

    pub fn abs(self) -> Self {
        Self(self.0.saturating_abs())
    }

    /// Converts to the standard library's unsigned duration. A negative duration becomes zero.
    pub fn to_std(self) -> std::time::Duration {
        std::time::Duration::from_millis(self.0.max(0).unsigned_abs())
    }
}

impl From<std::time::Duration> for Duration {
    fn from(duration: std::time::Duration) -> Self {
        Self(duration.as_millis().try_into().unwrap_or(i64::MAX))
    }
}

/// Formats the largest nonzero unit, and the next smaller unit if that is nonzero too: `1h30m`, `45s`, and `1h` for one
/// hour and five seconds. A negative duration formats as `0s`.
impl fmt::Display for Duration {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const UNITS: [(i64, &str); 5] = [(86_400_000, "d"), (3_600_000, "h"), (60_000, "m"), (1000, "s"), (1, "ms")];
        let Some(largest_index) = UNITS.iter().position(|&(unit_millis, _)| self.0 >= unit_millis) else {
            return f.pad("0s");
        };
        let (unit_millis, unit_suffix) = UNITS[largest_index];
        let mut text = format!("{}{unit_suffix}", self.0 / unit_millis);
        if let Some(&(next_unit_millis, next_unit_suffix)) = UNITS.get(largest_index + 1)
            && self.0 % unit_millis >= next_unit_millis
        {
            text += &format!("{}{next_unit_suffix}", self.0 % unit_millis / next_unit_millis);
        }
        f.pad(&text)
    }
}

// Addition, subtraction and multiplication saturate, because the operands may come from a trace or a corrupt file.

impl Add<Duration> for Time {
    type Output = Self;

    fn add(self, duration: Duration) -> Self {
        Self(self.0.saturating_add(duration.0))
    }
}

impl Sub<Duration> for Time {
    type Output = Self;

    fn sub(self, duration: Duration) -> Self {
        Self(self.0.saturating_sub(duration.0))
    }
}

impl Sub for Time {
    type Output = Duration;

    fn sub(self, other: Self) -> Duration {
        Duration(self.0.saturating_sub(other.0))
    }
}

impl Add for Duration {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self(self.0.saturating_add(other.0))
    }
}

impl Sub for Duration {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self(self.0.saturating_sub(other.0))
    }
}

impl Mul<i64> for Duration {
    type Output = Self;

    fn mul(self, factor: i64) -> Self {
        Self(self.0.saturating_mul(factor))
    }
}

impl Div<i64> for Duration {
    type Output = Self;

    fn div(self, divisor: i64) -> Self {
        Self(self.0 / divisor)
    }
}

/// Integer division: the number of times that `other` fits into `self`.
impl Div for Duration {
    type Output = i64;

    fn div(self, other: Self) -> i64 {
        self.0 / other.0
    }
}

impl Sum for Duration {
    fn sum<I: Iterator<Item = Self>>(durations: I) -> Self {
        durations.fold(Self::ZERO, Add::add)
    }
}
