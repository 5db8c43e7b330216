//! Records the hooks that `hookrules import` has moved from a host's settings file to a rule file, so that `uninstall`
//! can restore them.

use std::io;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::directory::Store;
use super::layout::INSTALLS;
use crate::base::digest::Digest;
use crate::base::json;

const FILE_SUFFIX: &str = ".import.json";

#[derive(Default, Serialize, Deserialize)]
pub struct Import {
    /// The path of the settings file that contained the hooks.
    pub settings: String,
    /// The path of the settings file in which hookrules is registered to run the imported hooks.
    pub registered_in: String,
    /// The path of the rule file that the hooks were converted to.
    pub rules: String,
    #[serde(rename = "is_of_project")]
    pub is_project_file: bool,
    /// The digest of the rule file's text. `None` if the user has edited the file.
    #[serde(rename = "written")]
    pub rules_digest: Option<Digest>,
    pub hooks: Vec<MovedHook>,
}

#[derive(PartialEq, Serialize, Deserialize)]
pub struct MovedHook {
    /// The name of the event in the settings file.
    pub event: String,
    /// The matcher group that contained `handler` in the settings file.
    pub group: Map<String, Value>,
    /// The JSON object that defined the hook in the settings file.
    pub handler: Value,
}

impl Import {
    pub fn load_all(store: &Store) -> Vec<Self> {
        let names = store.list_directory(INSTALLS).into_iter().filter(|name| name.ends_with(FILE_SUFFIX));
        names
            .filter_map(|name| serde_json::from_slice(&store.read_file(&format!("{INSTALLS}/{name}")).ok()?).ok())
            .collect()
    }

    fn get_record_path(settings_path: &str) -> String {
        format!("{INSTALLS}/{}{FILE_SUFFIX}", Digest::from_bytes(settings_path))
    }

    pub fn save_record(&self, store: &Store) -> io::Result<()> {
        store.replace_file_durably(&Self::get_record_path(&self.settings), &json::to_json_line(self))
    }

    pub fn delete_record(store: &Store, settings_path: &str) -> io::Result<()> {
        store.remove_file(&Self::get_record_path(settings_path))
    }
}
