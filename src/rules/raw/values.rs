//! The TOML syntax and the JSON Schema of each value type.

use std::borrow::Cow;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use toml::de::DeValue;

use super::reader::{self, FromToml, Node, Reader};
use super::table::Key;
use crate::base::time::Duration;
use crate::rules::events::EventName;
use crate::rules::host::Host;
use crate::rules::model::{ActionKind, BusyPolicy, StdinSource};
use crate::rules::template::Template;
use crate::rules::units::{Limit, parse_duration};

/// Implements `JsonSchema` for a type that is inlined in the schema and has no named definition.
macro_rules! inline_schema {
    ([$($generics:tt)*] $type:ty, |$generator:pat_param| $schema:expr) => {
        impl<$($generics)*> schemars::JsonSchema for $type {
            fn inline_schema() -> bool {
                true
            }

            fn schema_name() -> std::borrow::Cow<'static, str> {
                std::any::type_name::<Self>().into()
            }

            fn json_schema($generator: &mut schemars::SchemaGenerator) -> schemars::Schema {
                $schema
            }
        }
    };
    ($type:ty, $schema:tt) => {
        inline_schema!([] $type, |_| schemars::json_schema!($schema));
    };
}
pub(crate) use inline_schema;

/// Implements `FromToml` for enums whose variants are written as their names.
macro_rules! impl_from_toml_for_enums {
    ($($type:ty),*) => {
        $(impl $crate::rules::raw::reader::FromToml for $type {
            fn read(node: &$crate::rules::raw::reader::Node, reader: &mut $crate::rules::raw::reader::Reader) -> Option<Self> {
                reader.read_variant(node)
            }
        })*
    };
}
pub(crate) use impl_from_toml_for_enums;

impl_from_toml_for_enums!(ActionKind, BusyPolicy, Host, StdinSource);

/// One value, or a list of them.
#[derive(Clone)]
pub struct List<T>(pub Vec<T>);

impl<T: FromToml> FromToml for List<T> {
    fn read(node: &Node, reader: &mut Reader) -> Option<Self> {
        // All items are read before the first failure is propagated, so that every invalid item is reported.
        let items: Vec<Option<T>> = reader::get_items(node).iter().map(|item| T::read(item, reader)).collect();
        items.into_iter().collect::<Option<_>>().map(Self)
    }
}

inline_schema!([T: JsonSchema] List<T>, |generator| {
    let item = generator.subschema_for::<T>();
    json_schema!({"anyOf": [item, {"type": "array", "items": item}]})
});

impl<T: Clone> Key<List<T>> {
    pub fn to_vec(&self) -> Vec<T> {
        self.value.as_ref().map(|list| list.0.clone()).unwrap_or_default()
    }
}

/// A table with user-defined keys. Nested tables are flattened into dotted names.
#[derive(Clone)]
pub struct Named<T>(pub Vec<(String, Key<T>)>);

impl<T: FromToml + Clone> FromToml for Named<T> {
    fn read(node: &Node, reader: &mut Reader) -> Option<Self> {
        let mut entries = Vec::new();
        for (name, key_span, leaf) in reader::list_leaves(reader.read_table(node)?) {
            let key = Key::read(&name, &key_span, leaf, reader);
            entries.push((name, key));
        }
        entries.iter().all(|(_, key)| key.value.is_some()).then_some(Self(entries))
    }

    fn apply_defaults(&mut self, defaults: &Self) {
        for (name, default) in &defaults.0 {
            if self.0.iter().all(|(existing_name, _)| existing_name != name) {
                self.0.push((name.clone(), default.clone()));
            }
        }
    }
}

inline_schema!([T: JsonSchema] Named<T>, |generator| {
    json_schema!({"type": "object", "additionalProperties": generator.subschema_for::<T>()})
});

impl<T: Clone> Key<Named<T>> {
    pub fn get_entries(&self) -> &[(String, Key<T>)] {
        self.value.as_ref().map_or(&[], |named| &named.0)
    }

    pub fn to_pairs(&self) -> Vec<(String, T)> {
        self.get_entries().iter().filter_map(|(name, key)| Some((name.clone(), key.value.clone()?))).collect()
    }
}

/// An integer from 0 to `MAX`.
#[derive(Clone, Copy)]
pub struct Count<const MAX: u32>(pub u32);

impl<const MAX: u32> FromToml for Count<MAX> {
    fn read(node: &Node, reader: &mut Reader) -> Option<Self> {
        let count = reader::parse_number(node)
            .filter(|count| node.get_ref().is_integer() && (0.0..=MAX.into()).contains(count));
        reader.expect_value(node, &format!("an integer from 0 to {MAX}"), count.map(|count| Self(count as u32)))
    }
}

inline_schema!([const MAX: u32] Count<MAX>, |_| json_schema!({"type": "integer", "minimum": 0, "maximum": MAX}));

impl FromToml for String {
    fn read(node: &Node, reader: &mut Reader) -> Option<Self> {
        reader.read_string(node, |text| Ok(text.into()))
    }
}

impl FromToml for bool {
    fn read(node: &Node, reader: &mut Reader) -> Option<Self> {
        reader.expect_value(node, "true or false", node.get_ref().as_bool())
    }
}

impl FromToml for Template {
    fn read(node: &Node, reader: &mut Reader) -> Option<Self> {
        reader.read_string(node, Self::parse_text)
    }
}

inline_schema!(Template, {"type": "string"});

impl FromToml for Duration {
    fn read(node: &Node, reader: &mut Reader) -> Option<Self> {
        if let Some(number) = reader::parse_number(node) {
            reader
                .diagnostics
                .add_error(&node.span(), "a duration needs a unit")
                .set_help(format!("for seconds, write \"{number}s\""));
            return None;
        }
        reader.read_string(node, parse_duration)
    }
}

inline_schema!(Duration, {"type": "string", "pattern": "[0-9].*[A-Za-z]", "examples": ["60s", "5m"]});

impl FromToml for Limit {
    fn read(node: &Node, reader: &mut Reader) -> Option<Self> {
        reader.read_string(node, Self::parse_text)
    }
}

inline_schema!(Limit, {"type": "string", "pattern": "^ *[0-9]+ */", "examples": ["20/1h"]});

impl FromToml for EventName {
    fn read(node: &Node, reader: &mut Reader) -> Option<Self> {
        let event = Self::from(String::read(node, reader)?.as_str());
        if let Self::Other(name) = &event {
            reader
                .diagnostics
                .add_warning(&node.span(), format!("unknown event `{name}`"))
                .suggest_name(name, Self::iter_known_names());
        }
        Some(event)
    }
}

impl JsonSchema for EventName {
    fn schema_name() -> Cow<'static, str> {
        "event".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        // Any string is allowed, so the list serves only for completion in editors.
        json_schema!({"anyOf": [{"enum": Self::iter_known_names().collect::<Vec<_>>()}, {"type": "string"}]})
    }
}

impl FromToml for serde_json::Value {
    fn read(node: &Node, _: &mut Reader) -> Option<Self> {
        Some(to_json(node))
    }
}

fn to_json(node: &Node) -> serde_json::Value {
    match (node.get_ref(), reader::parse_number(node)) {
        (DeValue::Integer(_), Some(number)) => (number as i64).into(),
        (DeValue::String(text), _) => text.as_ref().into(),
        (DeValue::Boolean(flag), _) => (*flag).into(),
        (DeValue::Datetime(time), _) => time.to_string().into(),
        (DeValue::Array(items), _) => items.iter().map(to_json).collect(),
        (DeValue::Table(table), _) => {
            table.iter().map(|(key, value)| (key.get_ref().as_ref(), to_json(value))).collect()
        }
        (_, number) => number.into(),
    }
}
