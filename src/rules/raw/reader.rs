//! Reads typed values from TOML. An invalid value adds a diagnostic with its span, and reading continues.

use std::str::FromStr;

use strum::VariantNames;
use toml::Spanned;
use toml::de::{DeTable, DeValue};

use crate::rules::diagnostic::{Diagnostics, Span};
use crate::rules::error::ValueError;

pub type Node<'a> = Spanned<DeValue<'a>>;

pub trait FromToml: Sized {
    /// Returns `None` if `node` is invalid, after adding an error to `reader.diagnostics`.
    fn read(node: &Node, reader: &mut Reader) -> Option<Self>;

    /// Copies missing keys from the corresponding table in `[defaults]`. This does nothing for a value that is not a
    /// table.
    fn apply_defaults(&mut self, _defaults: &Self) {}
}

pub struct Reader<'a> {
    pub diagnostics: &'a mut Diagnostics,
    /// The dotted key whose value is being read, relative to the rule or the test step.
    pub path: String,
    /// The span of the last component of `path`.
    pub key_span: Span,
}

/// Returns the entries of `table` in file order, each with the span of its key.
pub fn list_entries<'a>(table: &'a DeTable<'a>) -> Vec<(&'a str, Span, &'a Node<'a>)> {
    let mut entries: Vec<_> = table.iter().map(|(key, value)| (key.get_ref().as_ref(), key.span(), value)).collect();
    entries.sort_by_key(|(_, span, _)| span.start);
    entries
}

/// Returns the leaf values of `table` and its nested tables, each with its dotted path and the span of its last key.
pub fn list_leaves<'a>(table: &'a DeTable<'a>) -> Vec<(String, Span, &'a Node<'a>)> {
    let mut leaves = Vec::new();
    for (key, span, node) in list_entries(table) {
        match node.get_ref().as_table() {
            Some(nested_table) if !nested_table.is_empty() => {
                leaves.extend(
                    list_leaves(nested_table)
                        .into_iter()
                        .map(|(path, span, leaf)| (format!("{key}.{path}"), span, leaf)),
                );
            }
            _ => leaves.push((key.into(), span, node)),
        }
    }
    leaves
}

/// Returns the items if `node` is an array, and otherwise `node` as the only item.
pub fn get_items<'a>(node: &'a Node<'a>) -> &'a [Node<'a>] {
    node.get_ref().as_array().map_or(std::slice::from_ref(node), |items| items)
}

pub fn parse_number(node: &Node) -> Option<f64> {
    match node.get_ref() {
        DeValue::Integer(int) => i64::from_str_radix(int.as_str(), int.radix()).ok().map(|int| int as f64),
        DeValue::Float(float) => float.as_str().parse().ok().filter(|float: &f64| float.is_finite()),
        _ => None,
    }
}

impl<'a> Reader<'a> {
    pub fn new(diagnostics: &'a mut Diagnostics) -> Self {
        Self { diagnostics, path: String::new(), key_span: 0..0 }
    }

    /// Reads the value of the key `name`.
    pub fn read_key<T: FromToml>(&mut self, name: &str, key_span: &Span, node: &Node) -> Option<T> {
        let parent_path_length = self.path.len();
        self.path.extend([if parent_path_length == 0 { "" } else { "." }, name]);
        self.key_span = key_span.clone();
        let value = T::read(node, self);
        self.path.truncate(parent_path_length);
        value
    }

    /// Returns `value`. If `value` is `None`, reports that `node` is not the type that `expected` describes.
    pub fn expect_value<T>(&mut self, node: &Node, expected: &str, value: Option<T>) -> Option<T> {
        if value.is_none() {
            self.diagnostics
                .add_error(&node.span(), format!("expected {expected}, found this {}", node.get_ref().type_str()));
        }
        value
    }

    pub fn read_table<'n>(&mut self, node: &'n Node<'n>) -> Option<&'n DeTable<'n>> {
        self.expect_value(node, "a table", node.get_ref().as_table())
    }

    /// Reads a string and converts it with `parse`.
    pub fn read_string<T>(&mut self, node: &Node, parse: impl FnOnce(&str) -> Result<T, ValueError>) -> Option<T> {
        let text = self.expect_value(node, "a string", node.get_ref().as_str())?;
        match parse(text) {
            Ok(value) => Some(value),
            Err(error) => {
                self.diagnostics.add_error(&node.span(), error.to_string());
                None
            }
        }
    }

    /// Reads a string that names a variant of `T`.
    pub fn read_variant<T: FromStr + VariantNames>(&mut self, node: &Node) -> Option<T> {
        let text = self.expect_value(node, "a string", node.get_ref().as_str())?;
        let variant = text.parse().ok();
        if variant.is_none() {
            self.diagnostics
                .add_error(&node.span(), format!("unknown value `{text}`"))
                .suggest_name(text, T::VARIANTS.iter().copied());
        }
        variant
    }
}
