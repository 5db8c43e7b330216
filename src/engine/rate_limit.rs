//! Sliding-window rate limits over a list of timestamps in ascending order.

use thiserror::Error;

use crate::base::time::{Duration, Time};
use crate::rules::units::Limit;

/// The tolerance for timestamps in the future, which occur because concurrent hooks store their timestamps out of
/// order. A timestamp beyond this tolerance is from an incorrect clock.
const MAX_CLOCK_SKEW: Duration = Duration::from_seconds(10);

#[derive(Debug, Error)]
#[error("limit {limit} is reached; retry after {retry_after}")]
pub struct LimitReached {
    pub limit: Limit,
    pub retry_after: Duration,
}

/// Returns true if `timestamp` is more than `MAX_CLOCK_SKEW` after `now`.
pub fn is_in_future(timestamp: Time, now: Time) -> bool {
    timestamp > now + MAX_CLOCK_SKEW
}

/// Returns the `timestamps` that are less than `window` before `now`, except for those in the future.
pub fn filter_in_window(window: Duration, timestamps: &[Time], now: Time) -> impl DoubleEndedIterator<Item = Time> {
    timestamps.iter().copied().filter(move |&timestamp| !is_in_future(timestamp, now) && now - timestamp < window)
}

/// Returns the reached limit with the longest `retry_after`, or `None` if no limit is reached.
pub fn find_reached_limit(limits: impl Iterator<Item = Limit>, timestamps: &[Time], now: Time) -> Option<LimitReached> {
    let reached_limits = limits.filter_map(|limit| {
        let last_past_index = timestamps.iter().rposition(|&timestamp| !is_in_future(timestamp, now))?;
        let oldest_timestamp = Some(timestamps[last_past_index.checked_sub(limit.count - 1)?])
            .filter(|&oldest_timestamp| now - oldest_timestamp < limit.per)?;
        Some(LimitReached { limit, retry_after: oldest_timestamp + limit.per - now })
    });
    reached_limits.max_by_key(|reached| reached.retry_after)
}

/// Returns the `timestamps` that are within the longest window of `limits`, followed by `now`.
pub fn append_timestamp(limits: impl Iterator<Item = Limit>, timestamps: &[Time], now: Time) -> Vec<Time> {
    filter_in_window(limits.map(|limit| limit.per).max().unwrap_or_default(), timestamps, now).chain([now]).collect()
}
