//! The JSON Schema of a rule file, derived from the types that the parser reads.

use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use schemars::{JsonSchema, Schema};
use serde_json::{Value, json};

use super::raw::rule::RawRule;
use super::raw::table::Key;
use super::raw::test::RawTest;
use super::raw::values::{List, inline_schema};

pub const FILE_NAME: &str = "hookrules.schema.json";

#[derive(JsonSchema)]
#[schemars(title = "hookrules rule set", deny_unknown_fields)]
#[expect(dead_code, reason = "only its schema is used")]
struct RuleFileSchema {
    /// Default values for each rule whose action accepts the key.
    #[schemars(default)]
    defaults: Key<Defaults>,
    /// The rules, in evaluation order: the first match consumes the event.
    #[schemars(default)]
    rule: Key<List<NamedRule>>,
    /// Timelines for `hookrules test`.
    #[schemars(default)]
    test: Key<List<RawTest>>,
}

/// The schema of `[defaults]`: all rule keys except `name`.
struct Defaults;

inline_schema!([] Defaults, |generator| {
    let mut schema = RawRule::json_schema(generator);
    if let Some(Value::Object(keys)) = schema.get_mut("properties") {
        keys.shift_remove("name");
    }
    schema
});

/// The schema of `[[rule]]`. Only `name` is required, because every other key may come from `[defaults]`.
struct NamedRule;

inline_schema!([] NamedRule, |generator| {
    schemars::json_schema!({"allOf": [generator.subschema_for::<RawRule>()], "required": ["name"]})
});

pub fn generate_schema_text() -> String {
    let settings = SchemaSettings::draft07().with_transform(RecursiveTransform(make_enum_case_insensitive));
    format!("{:#}\n", settings.into_generator().into_root_schema_for::<RuleFileSchema>().as_value())
}

/// Adds a case-insensitive pattern to an enum, because the parser ignores case. The list of variants is retained for
/// completion in editors.
fn make_enum_case_insensitive(schema: &mut Schema) {
    if schema.get("type").is_none() {
        return;
    }
    let Some(Value::Array(variants)) = schema.remove("enum") else { return };
    let to_case_insensitive_pattern =
        |variant: &str| variant.chars().map(|c| format!("[{c}{}]", c.to_ascii_uppercase())).collect();
    let pattern =
        variants.iter().filter_map(Value::as_str).map(to_case_insensitive_pattern).collect::<Vec<String>>().join("|");
    schema.insert("anyOf".into(), json!([{"enum": variants}, {"pattern": format!("^({pattern})$")}]));
}
