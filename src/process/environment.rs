//! The environment variables and umask of a command. They are sent over a socket and never written to disk.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::rc::Rc;

use serde::{Deserialize, Serialize};

use crate::engine::ids::JobId;
use crate::sys::env;

/// The wire format: `variables` is a sequence of NUL-terminated `NAME=value` entries.
#[derive(Default, Serialize, Deserialize)]
pub struct PackedEnvironment {
    umask: u32,
    #[serde(with = "serde_bytes")]
    variables: Vec<u8>,
}

impl PackedEnvironment {
    pub fn from_current_process() -> Self {
        let mut variables = Vec::new();
        for (name, value) in std::env::vars_os() {
            for part in [name.as_encoded_bytes(), b"=", value.as_encoded_bytes(), b"\0"] {
                variables.extend_from_slice(part);
            }
        }
        Self { umask: env::get_umask(), variables }
    }

    /// Unpacks the variables. `intern` converts each `NAME=value` entry to a shared allocation.
    pub fn to_environment(&self, mut intern: impl FnMut(&[u8]) -> Rc<[u8]>) -> Environment {
        let variables =
            self.variables.split(|&byte| byte == 0).filter(|entry| !entry.is_empty()).map(&mut intern).collect();
        Environment { umask: self.umask, variables }
    }
}

#[derive(Clone)]
pub struct Environment {
    pub umask: u32,
    /// The `NAME=value` entries.
    variables: Rc<[Rc<[u8]>]>,
}

impl Environment {
    pub fn from_current_process() -> Self {
        PackedEnvironment::from_current_process().to_environment(|entry| entry.into())
    }

    pub fn to_packed(&self) -> PackedEnvironment {
        let variables = self.variables.iter().flat_map(|entry| [&**entry, b"\0"]).collect::<Vec<_>>().concat();
        PackedEnvironment { umask: self.umask, variables }
    }

    pub fn get_variable(&self, name: &str) -> Option<String> {
        self.iter_variables()
            .find(|(variable_name, _)| *variable_name == name)
            .map(|(_, value)| value.to_string_lossy().into())
    }

    pub fn iter_variables(&self) -> impl Iterator<Item = (&OsStr, &OsStr)> {
        self.variables.iter().filter_map(|entry| {
            let (name, value) = entry.split_at(memchr::memchr(b'=', entry)?);
            Some((env::to_os_str(name), env::to_os_str(&value[1..])))
        })
    }
}

/// The environments of jobs. Sessions have most variables in common, so the entries are interned in `interned`.
#[derive(Default)]
pub struct Environments {
    pub by_job: BTreeMap<JobId, Environment>,
    interned: BTreeSet<Rc<[u8]>>,
}

impl Environments {
    /// Assigns `packed` to each of `jobs` that has no environment.
    pub fn assign_environment(&mut self, jobs: impl IntoIterator<Item = JobId>, packed: &PackedEnvironment) {
        let mut unpacked_environment = None;
        for id in jobs {
            let intern = |entry: &[u8]| {
                let interned = self.interned.get(entry).cloned().unwrap_or_else(|| entry.into());
                self.interned.insert(interned.clone());
                interned
            };
            self.by_job
                .entry(id)
                .or_insert_with(|| unpacked_environment.get_or_insert_with(|| packed.to_environment(intern)).clone());
        }
    }

    pub fn prune_unused_variables(&mut self) {
        self.interned.retain(|entry| Rc::strong_count(entry) > 1);
    }
}
