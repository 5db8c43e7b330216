//! The server side of the worker's socket. All I/O is non-blocking, so a client cannot stall the worker.

use std::io::{self, ErrorKind, Read};
use std::os::fd::AsFd;

use super::handshake::Handshake;
use crate::base::time::Duration;
use crate::engine::ids::JobId;
use crate::sys::descriptors;
use crate::sys::socket::{UnixListener, UnixStream};

const MAX_HANDSHAKE_BYTES: u64 = 16 << 20;

struct Connection {
    /// `None` after the client has closed the connection.
    stream: Option<UnixStream>,
    /// The bytes received so far.
    bytes: Vec<u8>,
    /// `None` until `bytes` contains a complete handshake.
    handshake: Option<Handshake>,
}

pub struct Connections {
    listener: UnixListener,
    connections: Vec<Connection>,
}

impl Connections {
    pub fn new(listener: UnixListener) -> io::Result<Self> {
        listener.set_nonblocking(true)?;
        Ok(Self { listener, connections: Vec::new() })
    }

    /// Accepts pending connections, and reads the available bytes of every connection.
    pub fn read_available(&mut self) {
        while let Ok((stream, _)) = self.listener.accept() {
            if stream.set_nonblocking(true).is_ok() {
                // Reading immediately closes finished connections, so that a backlog does not exhaust descriptors.
                self.connections
                    .push_mut(Connection { stream: Some(stream), bytes: Vec::new(), handshake: None })
                    .read_available();
            }
        }
        for connection in &mut self.connections {
            connection.read_available();
        }
    }

    /// Removes the closed connections and returns their handshakes. The records of those clients are in the inbox.
    pub fn take_finished_client_handshakes(&mut self) -> Vec<Handshake> {
        self.connections
            .extract_if(.., |connection| connection.stream.is_none())
            .filter_map(|connection| connection.handshake)
            .collect()
    }

    /// Returns the handshake that lists job `id`, among the connections that have not been removed.
    pub fn find_handshake(&self, id: JobId) -> Option<&Handshake> {
        self.connections
            .iter()
            .filter_map(|connection| connection.handshake.as_ref())
            .find(|handshake| handshake.jobs.contains(&id))
    }

    pub fn is_empty(&self) -> bool {
        self.connections.is_empty()
    }

    /// Blocks until the listener or a connection is readable, or until `timeout` has elapsed.
    pub fn wait_for_input(&self, timeout: Duration) {
        let mut watched_descriptors = vec![self.listener.as_fd()];
        for connection in &self.connections {
            // Return without waiting if a connection is closed, because the next tick must process it immediately.
            let Some(stream) = &connection.stream else { return };
            watched_descriptors.push(stream.as_fd());
        }
        descriptors::poll_readable(&watched_descriptors, timeout);
    }
}

impl Connection {
    fn read_available(&mut self) {
        let Some(stream) = &self.stream else { return };
        let remaining_bytes = MAX_HANDSHAKE_BYTES.saturating_sub(self.bytes.len() as u64);
        if !stream
            .take(remaining_bytes)
            .read_to_end(&mut self.bytes)
            .is_err_and(|error| error.kind() == ErrorKind::WouldBlock)
        {
            self.stream = None;
        }
        if self.handshake.is_none() {
            self.handshake = postcard::from_bytes(&self.bytes).ok();
        }
    }
}
