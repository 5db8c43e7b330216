//! A progress indicator on stderr, which is erased when the task ends.

use std::io::{self, IsTerminal, Write};

const CLEAR_LINE: &str = "\r\x1b[K";

pub struct Progress {
    task_name: &'static str,
    total_count: usize,
    completed_count: usize,
    is_visible: bool,
}

impl Progress {
    pub fn new(task_name: &'static str, total_count: usize) -> Self {
        Self { task_name, total_count, completed_count: 0, is_visible: io::stderr().is_terminal() }
    }

    /// Counts one completed item, and redraws the indicator if the percentage has changed.
    pub fn advance_count(&mut self) {
        let to_percent = |completed_count| completed_count * 100 / self.total_count.max(1);
        if self.is_visible && to_percent(self.completed_count + 1) != to_percent(self.completed_count) {
            write!(io::stderr(), "{CLEAR_LINE}{}: {}%", self.task_name, to_percent(self.completed_count + 1)).ok();
        }
        self.completed_count += 1;
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        if self.is_visible {
            write!(io::stderr(), "{CLEAR_LINE}").ok();
        }
    }
}
