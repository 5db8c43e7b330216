//! Lists the configuration locations of all hosts. A write to such a location can change the model's permissions.

use super::adapter::Adapter;
use crate::base::paths::get_file_name;
use crate::engine::protected_paths::SettingsLocations;

/// Returns the settings locations of `adapters`, sorted and without duplicates.
pub fn collect_settings_locations<'a>(adapters: impl Iterator<Item = &'a Adapter>) -> SettingsLocations {
    let mut locations = SettingsLocations::default();
    for adapter in adapters {
        let layout = adapter.setup.get_layout();
        locations.names.extend([get_file_name(layout.user_directory), layout.project_directory]);
        locations.names.extend(layout.parent_variable.map(|(_, name)| name));
        locations.names.extend(layout.extra_file_names);
        locations.directory_variables.extend(layout.directory_variable);
        locations.directory_variables.extend(layout.extra_directory_variables);
    }
    for list in [&mut locations.names, &mut locations.directory_variables] {
        list.sort_unstable();
        list.dedup();
    }
    locations
}
