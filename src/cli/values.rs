//! Parsers for the values of options that several commands have.

use clap::builder::{PossibleValuesParser, TypedValueParser};
use strum::VariantNames;

use crate::rules::host::Host;

pub fn build_host_parser() -> impl TypedValueParser<Value = Host> {
    PossibleValuesParser::new(Host::VARIANTS).try_map(|name| name.parse::<Host>())
}

/// The value of a `--host` option that also accepts `all`.
#[derive(Clone, Copy, PartialEq)]
pub enum HostSelection {
    One(Host),
    All,
}

pub fn build_host_selection_parser() -> impl TypedValueParser<Value = HostSelection> {
    PossibleValuesParser::new(Host::VARIANTS.iter().chain(&["all"]))
        .map(|name| name.parse().map_or(HostSelection::All, HostSelection::One))
}
