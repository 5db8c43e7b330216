//! Detects duplicate deliveries of an event, which occur if a host has several registrations of the hook.

use std::fs::OpenOptions;
use std::io::{self, Read, Seek, Write};

use serde::{Deserialize, Serialize};

use super::directory::Store;
use super::layout::SESSIONS;
use crate::base::digest::Digest;
use crate::base::time::{Duration, Time};
use crate::sys::clock::Deadline;
use crate::sys::fs::lock_exclusive;

/// The longest time between two deliveries of one event. Some hosts run their registrations sequentially, so the second
/// delivery may wait for the commands of the first.
const MAX_DELIVERY_INTERVAL: Duration = Duration::from_minutes(10);
const MAX_RECORD_COUNT: usize = 64;

#[derive(Serialize, Deserialize)]
struct DeliveryRecord {
    /// The digest of the payload.
    event_digest: u64,
    /// The digests of the registrations that have delivered the event.
    registration_digests: Vec<u64>,
    first_delivered_at: Time,
}

/// Records this delivery, and returns true if a registration other than `registration` has already delivered `event`.
/// An identical event that the same registration delivers twice is not a duplicate.
pub fn is_duplicate_delivery(
    store: &Store,
    session_id: &str,
    event: Digest,
    registration: Digest,
    at: Time,
    deadline: Deadline,
) -> io::Result<bool> {
    let relative_path = format!("{SESSIONS}/{}.arrivals", Digest::from_bytes(session_id));
    let mut file = store.create_file(&relative_path, OpenOptions::new().read(true).write(true))?;
    lock_exclusive(&file, deadline)?;
    let mut bytes = Vec::new();
    file.read_to_end(&mut bytes)?;
    let mut records: Vec<DeliveryRecord> = postcard::from_bytes(&bytes).unwrap_or_default();
    records.retain(|record| (at - record.first_delivered_at).abs() < MAX_DELIVERY_INTERVAL);
    let (event, registration) = (event.as_u64(), registration.as_u64());
    let previous_delivery = records
        .iter_mut()
        .find(|record| record.event_digest == event && !record.registration_digests.contains(&registration));
    let is_duplicate = previous_delivery.is_some();
    match previous_delivery {
        Some(previous_delivery) => previous_delivery.registration_digests.push(registration),
        None => records.push(DeliveryRecord {
            event_digest: event,
            registration_digests: vec![registration],
            first_delivered_at: at,
        }),
    }
    // This overwrites the previous content without truncating the file. The decoder ignores trailing bytes.
    let recent_records = &records[records.len().saturating_sub(MAX_RECORD_COUNT)..];
    file.rewind()?;
    file.write_all(&postcard::to_vec(recent_records).map_err(io::Error::other)?)?;
    Ok(is_duplicate)
}
