//! Bar charts drawn with Unicode block characters.

use crate::base::time::{Duration, Time};

const MAX_COLUMNS: i64 = 72;
/// The character at index N fills N eighths of a cell's height.
const BAR_CHARACTERS: [char; 9] = [' ', '▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];

/// A time axis of `column_count` columns, each of which spans the duration `step`.
pub struct Axis {
    pub start: Time,
    pub step: Duration,
    pub column_count: usize,
}

impl Axis {
    /// Returns an axis that covers `first` to `last` in at most `MAX_COLUMNS` columns, with a round step such as 5m.
    pub fn from_range(first: Time, last: Time) -> Self {
        let divisors_of_sixty = [1, 2, 3, 5, 10, 15, 30];
        let mut steps = Vec::from(divisors_of_sixty.map(Duration::from_seconds));
        steps.extend(divisors_of_sixty.map(Duration::from_minutes));
        steps.extend([1, 2, 3, 6, 12].map(Duration::from_hours));
        let count_columns = |step: Duration| (last.truncate_to_step(step) - first.truncate_to_step(step)) / step + 1;
        // Subtract 2 because the first and the last column may be only partly inside the range.
        let step_in_days = Duration::from_days((last - first) / Duration::from_days(1) / (MAX_COLUMNS - 2) + 1);
        let step = steps.into_iter().find(|&step| count_columns(step) <= MAX_COLUMNS).unwrap_or(step_in_days);
        Self { start: first.truncate_to_step(step), step, column_count: count_columns(step) as usize }
    }

    pub fn get_end_time(&self) -> Time {
        self.start + self.step * self.column_count as i64
    }

    /// Returns the number of `times` in each column.
    pub fn count_per_column(&self, times: &[Time]) -> Vec<usize> {
        let mut counts = vec![0; self.column_count];
        for &time in times.iter().filter(|time| (self.start..self.get_end_time()).contains(time)) {
            counts[((time - self.start) / self.step) as usize] += 1;
        }
        counts
    }
}

/// Returns the `height` rows of a bar chart of `counts`, top row first. Every nonzero count has a visible bar.
pub fn render_bars(counts: &[usize], height: usize) -> Vec<String> {
    let max_count = counts.iter().copied().max().unwrap_or(0).max(1);
    let render_cell = |count: usize, row: usize| {
        BAR_CHARACTERS[(count * height * 8).div_ceil(max_count).saturating_sub(row * 8).min(8)]
    };
    (0..height)
        .rev()
        .map(|row| counts.iter().map(|&count| render_cell(count, row)).collect::<String>().trim_end().into())
        .collect()
}
