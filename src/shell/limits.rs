//! The bounds on the time and memory of one analysis. docs/promises.md states them for users.

/// Text beyond this offset is not parsed, and goes to the token fallback, which treats each token as a possible
/// program, argument and path.
pub const MAX_PARSED_BYTES: usize = 1 << 20;
/// The maximum depth of substitutions, wrappers and inner scripts.
pub const MAX_NESTING_DEPTH: usize = 24;
/// The maximum number of subprocesses that one analysis may use for parsing.
pub const MAX_SUBPROCESS_PARSE_COUNT: usize = 8;
/// A longer variable value is treated as unknown. Linux rejects a longer argument, so such a value cannot reach a
/// program.
pub const MAX_VALUE_BYTES: usize = 128 << 10;
/// The kernel rejects a longer path.
pub const MAX_PATH_BYTES: usize = 4096;
/// The maximum number of directory entries that the wildcards of one script are compared with.
pub const MAX_DIRECTORY_ENTRY_COUNT: usize = 10_000;
/// The maximum number of directories that the shell may be in at one point of a script.
pub const MAX_WORKING_DIRECTORY_COUNT: usize = 64;

/// The initial [`Budget`] of one analysis.
const BUDGET_BYTES: usize = 16 << 20;
/// The approximate size of one allocated value, without its text.
const ITEM_OVERHEAD_BYTES: usize = 96;

/// The work that an analysis may still do, measured as the bytes that it allocates or scans.
pub struct Budget {
    /// `None` once the budget is exhausted.
    remaining_bytes: Option<usize>,
}

impl Default for Budget {
    fn default() -> Self {
        Self { remaining_bytes: Some(BUDGET_BYTES) }
    }
}

impl Budget {
    /// The budget for expanding one token of unparsed text.
    pub const TOKEN_BYTES: usize = 1 << 20;

    pub fn for_one_token() -> Self {
        Self { remaining_bytes: Some(Self::TOKEN_BYTES) }
    }

    /// Deducts one item with `text_bytes` of text, and returns false if the budget is exhausted.
    pub fn try_spend(&mut self, text_bytes: usize) -> bool {
        self.remaining_bytes =
            self.remaining_bytes.and_then(|bytes| bytes.checked_sub(text_bytes + ITEM_OVERHEAD_BYTES));
        !self.is_exhausted()
    }

    pub fn mark_exhausted(&mut self) {
        self.remaining_bytes = None;
    }

    pub fn is_exhausted(&self) -> bool {
        self.remaining_bytes.is_none()
    }
}
