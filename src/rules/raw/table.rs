//! Tables with known keys, and the macro that declares one.

use std::borrow::Cow;

use schemars::{JsonSchema, Schema, SchemaGenerator};

use super::reader::{self, FromToml, Node, Reader};
use crate::rules::diagnostic::Span;

/// A key of a table, which may be absent, invalid or valid.
#[derive(Clone)]
pub struct Key<T> {
    /// `None` if the key is absent. Most keys of a rule are absent, so boxing reduces the size of a rule.
    pub spans: Option<Box<KeyValueSpans>>,
    /// `None` if the key is absent or its value is invalid.
    pub value: Option<T>,
}

#[derive(Clone)]
pub struct KeyValueSpans {
    pub key: Span,
    pub value: Span,
}

impl<T> Default for Key<T> {
    fn default() -> Self {
        Self { spans: None, value: None }
    }
}

impl<T: FromToml + Clone> Key<T> {
    pub fn read(name: &str, key_span: &Span, node: &Node, reader: &mut Reader) -> Self {
        let spans = KeyValueSpans { key: key_span.clone(), value: node.span() };
        Self { spans: Some(Box::new(spans)), value: reader.read_key(name, key_span, node) }
    }

    /// Copies `default` if this key is absent. If both values are tables, copies only the missing nested keys.
    pub fn apply_defaults(&mut self, default: &Self) {
        match (&mut self.value, &default.value) {
            (Some(value), Some(default)) => value.apply_defaults(default),
            _ if self.spans.is_none() => *self = default.clone(),
            _ => {}
        }
    }

    pub fn clone_value(&self) -> Option<T> {
        self.value.clone()
    }

    pub fn is_present(&self) -> bool {
        self.spans.is_some()
    }

    /// Returns the span of the value, or `fallback` if the key is absent.
    pub fn get_span_or<'a>(&'a self, fallback: &'a Span) -> &'a Span {
        self.spans.as_ref().map_or(fallback, |spans| &spans.value)
    }
}

impl<T: JsonSchema> JsonSchema for Key<T> {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        T::schema_name()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        generator.subschema_for::<T>()
    }
}

/// A table with a fixed set of keys. [`table!`] implements this trait.
pub trait Table: Default {
    /// The keys, in the order in which they are declared.
    const KEYS: &[&str];

    /// Reads the value of the key `name`. Returns whether the value is valid, or `None` if `name` is not in `KEYS`.
    fn read_key(&mut self, name: &str, key_span: &Span, node: &Node, reader: &mut Reader) -> Option<bool>;

    /// Returns the keys that are present, each with its spans.
    fn list_present_keys(&self) -> Vec<(&'static str, &KeyValueSpans)>;

    /// Copies from `defaults` the missing keys for which `predicate` returns true.
    fn copy_missing_keys(&mut self, defaults: &Self, predicate: impl Fn(&str) -> bool);
}

/// A table in which some keys may have failed to parse.
#[derive(Clone, Default)]
pub struct Partial<T> {
    pub table: T,
    /// The span of the table's header.
    pub span: Span,
    /// True if a key was unknown or a value was invalid. Further checks would then only report follow-on errors.
    pub has_error: bool,
}

impl<T: Table> Partial<T> {
    pub fn read(node: &Node, reader: &mut Reader) -> Self {
        Self::read_with(node, reader, |name, span, reader| {
            reader
                .diagnostics
                .add_error(span, format!("unknown key `{name}`"))
                .suggest_name(name, T::KEYS.iter().copied());
        })
    }

    pub fn read_with(node: &Node, reader: &mut Reader, report_unknown_key: impl Fn(&str, &Span, &mut Reader)) -> Self {
        let mut partial = Self { table: T::default(), span: node.span(), has_error: false };
        let Some(table) = reader.read_table(node) else {
            return Self { has_error: true, ..partial };
        };
        for (name, key_span, value) in reader::list_entries(table) {
            let is_valid = partial.table.read_key(name, &key_span, value, reader);
            if is_valid.is_none() {
                report_unknown_key(name, &key_span, reader);
            }
            partial.has_error |= is_valid != Some(true);
        }
        partial
    }

    pub fn into_valid(self) -> Option<T> {
        (!self.has_error).then_some(self.table)
    }
}

/// Declares a struct with a [`Key`] for each line of the form `field = "toml_key": Type,`. A field's doc comment is its
/// description in the schema.
macro_rules! table {
    ($(#[$meta:meta])* pub struct $name:ident { $($(#[doc = $doc:literal])+ $field:ident = $key:literal: $type:ty,)* }) => {
        #[derive(Clone, Default, schemars::JsonSchema)]
        $(#[$meta])*
        #[schemars(deny_unknown_fields)]
        pub struct $name {
            $($(#[doc = $doc])+ #[schemars(rename = $key, default)] pub $field: $crate::rules::raw::table::Key<$type>,)*
        }

        impl $crate::rules::raw::table::Table for $name {
            const KEYS: &[&str] = &[$($key),*];

            fn read_key(
                &mut self,
                name: &str,
                key_span: &$crate::rules::diagnostic::Span,
                node: &$crate::rules::raw::reader::Node,
                reader: &mut $crate::rules::raw::reader::Reader,
            ) -> Option<bool> {
                match name {
                    $($key => {
                        self.$field = $crate::rules::raw::table::Key::read(name, key_span, node, reader);
                        Some(self.$field.value.is_some())
                    })*
                    _ => None,
                }
            }

            fn list_present_keys(&self) -> Vec<(&'static str, &$crate::rules::raw::table::KeyValueSpans)> {
                let key_spans = [$(($key, &self.$field.spans)),*];
                key_spans.into_iter().filter_map(|(key, spans)| Some((key, spans.as_deref()?))).collect()
            }

            fn copy_missing_keys(&mut self, defaults: &Self, predicate: impl Fn(&str) -> bool) {
                $(if defaults.$field.is_present() && predicate($key) {
                    self.$field.apply_defaults(&defaults.$field);
                })*
            }
        }
    };
}
pub(crate) use table;
