//! Reads one payload without waiting for end of file, because a host may never close the stream.

use std::io::{self, ErrorKind};
use std::os::fd::BorrowedFd;
use std::time::Instant;

use thiserror::Error;

use crate::base::time::Duration;
use crate::engine::payload::{Framer, Payload, PayloadError};
use crate::sys::clock::Deadline;
use crate::sys::input::{prefer_huge_pages, read_chunk};

/// How long a hook waits for the next byte of its payload.
pub const STDIN_TIMEOUT: Duration = Duration::from_seconds(10);
const MAX_BYTES: usize = 64 << 20;
const INITIAL_CAPACITY: usize = 16 << 10;
/// Small enough that the bytes are still in the CPU cache when they are scanned.
const MAX_BYTES_PER_READ: usize = 256 << 10;

#[derive(Debug, Error)]
pub enum InputError {
    #[error("the payload is larger than the limit of 64 MiB")]
    TooLarge,
    #[error("cannot allocate memory for a payload of more than {0} bytes")]
    OutOfMemory(usize),
    #[error("stdin stayed open for {STDIN_TIMEOUT} with no new byte of an incomplete payload")]
    TimedOut,
    #[error("cannot read the payload: {0}")]
    Unreadable(io::Error),
    #[error(transparent)]
    Invalid(#[from] PayloadError),
}

/// Reads one JSON payload from `input`. `idle_timeout` limits the wait for each new byte, so a payload that arrives
/// slowly is still read completely.
pub fn read_payload(input: BorrowedFd, idle_timeout: Option<Duration>) -> Result<Payload, InputError> {
    let compute_deadline =
        || idle_timeout.map_or(Deadline::NONE, |timeout| Deadline::from_timeout(Instant::now(), timeout));
    let mut deadline = compute_deadline();
    let mut bytes = Vec::with_capacity(INITIAL_CAPACITY);
    let mut framer = Framer::default();
    while !framer.is_complete(&bytes)? {
        if bytes.len() == bytes.capacity() {
            grow_buffer(&mut bytes)?;
        }
        match read_chunk(input, &mut bytes, MAX_BYTES_PER_READ, deadline) {
            Ok(0) => break,
            Ok(_) => deadline = compute_deadline(),
            Err(error) => match error.kind() {
                ErrorKind::Interrupted | ErrorKind::WouldBlock => {}
                ErrorKind::TimedOut => return Err(InputError::TimedOut),
                _ => return Err(InputError::Unreadable(error)),
            },
        }
    }
    Ok(framer.into_payload(bytes)?)
}

fn grow_buffer(bytes: &mut Vec<u8>) -> Result<(), InputError> {
    if bytes.len() >= MAX_BYTES {
        return Err(InputError::TooLarge);
    }
    let capacity = if bytes.len() < MAX_BYTES_PER_READ {
        MAX_BYTES_PER_READ
    } else {
        (bytes.len() * 4).clamp(16 << 20, MAX_BYTES)
    };
    bytes.try_reserve_exact(capacity - bytes.len()).map_err(|_| InputError::OutOfMemory(bytes.len()))?;
    prefer_huge_pages(bytes.spare_capacity_mut());
    Ok(())
}
