//! The files through which the hooks of a session signal its state to the `hook --wake` process.

use std::fs::File;
use std::io;

use super::directory::Store;
use super::layout::SESSIONS;
use crate::base::digest::Digest;

#[derive(Clone, Copy)]
pub enum SessionFile {
    /// Exists from a Stop that ends the turn until the next activity of the session.
    Idle,
    /// Locked while a hook handles a Stop event, because that hook may still start a job.
    Stopping,
    /// Locked by the single `hook --wake` process that waits for the session.
    Waiter,
}

impl SessionFile {
    pub fn get_path(self, session_id: &str) -> String {
        let extension = match self {
            Self::Idle => "idle",
            Self::Stopping => "stop.lock",
            Self::Waiter => "wake.lock",
        };
        format!("{SESSIONS}/{}.{extension}", Digest::from_bytes(session_id))
    }

    pub fn open_file(self, store: &Store, session_id: &str) -> io::Result<File> {
        store.touch_file(&self.get_path(session_id))
    }
}
