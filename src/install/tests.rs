//! Registers the hook in random settings files.

use serde_json::json;

use crate::host::layout::Style;
use crate::install::settings::Settings;
use crate::test_support::{iter_seeds, mutate_text};

#[test]
fn a_successful_registration_leaves_one_entry_for_each_event() {
    let corpus =
        [json!({"a": 1, "hooks": {"Stop": [{"hooks": [{"command": "hookrules hook"}, {"command": "x"}]}]}})
            .to_string()];
    let entries = ["Stop", "Setup"].map(|event| (event.into(), json!({"command": "hookrules hook"})));
    for (_, mut random) in iter_seeds(3000) {
        if let Ok(settings) = Settings::parse(&mutate_text(&corpus, &mut random))
            && settings.set_registrations(&entries, Style::Groups).is_ok()
        {
            assert_eq!(
                Settings::parse(&settings.to_text()).unwrap().list_registrations().len(),
                2,
                "{}",
                settings.to_text()
            );
        }
    }
}
