//! Reads from a stream with a deadline, without zeroing the buffer first.

use std::io::{self, ErrorKind};
use std::mem::MaybeUninit;
use std::os::fd::{AsRawFd, BorrowedFd};

use nix::errno::Errno;
use nix::libc;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};

use super::clock::Deadline;

/// Appends up to `max_bytes` to `bytes`, within its capacity. Returns the byte count, which is 0 at end of file.
pub fn read_chunk(input: BorrowedFd, bytes: &mut Vec<u8>, max_bytes: usize, deadline: Deadline) -> io::Result<usize> {
    let timeout =
        deadline.get_remaining_time().and_then(|remaining| remaining.try_into().ok()).unwrap_or(PollTimeout::NONE);
    if poll(&mut [PollFd::new(input, PollFlags::POLLIN)], timeout)? == 0 {
        return Err(ErrorKind::TimedOut.into());
    }
    // Read into uninitialized memory, because `Read::read` requires zeroing it first, which would double the cost.
    let uninitialized = bytes.spare_capacity_mut();
    // SAFETY: the pointer and the length lie within the spare capacity, which the kernel only writes to.
    let byte_count = Errno::result(unsafe {
        libc::read(input.as_raw_fd(), uninitialized.as_mut_ptr().cast(), uninitialized.len().min(max_bytes))
    })?;
    // SAFETY: `read` has initialized `byte_count` more bytes.
    unsafe { bytes.set_len(bytes.len() + byte_count as usize) };
    Ok(byte_count as usize)
}

/// Advises the kernel to back `_memory` with huge pages, because one page fault per 4 KiB costs more than reading
/// megabytes of input. The kernel may ignore the advice. Does nothing on macOS, which has no such call.
pub fn prefer_huge_pages(_memory: &mut [MaybeUninit<u8>]) {
    #[cfg(target_os = "linux")]
    {
        const HUGE_PAGE_BYTES: usize = 2 << 20;
        if let Some(aligned_memory) = _memory
            .get_mut(_memory.as_ptr().align_offset(HUGE_PAGE_BYTES)..)
            .filter(|remainder| remainder.len() >= HUGE_PAGE_BYTES)
        {
            // SAFETY: the range lies within `_memory`, and `MADV_HUGEPAGE` does not change its contents.
            unsafe { libc::madvise(aligned_memory.as_mut_ptr().cast(), aligned_memory.len(), libc::MADV_HUGEPAGE) };
        }
    }
}
