//! Reads the values of a command's options and operands.

use super::arguments::{Operands, ParsedArguments, ParsedOption};
use super::value::{Argument, Value};

/// The arguments of a command, with one result of the option parser.
#[derive(Clone, Copy)]
pub struct ParsedCommand<'a> {
    pub arguments: &'a [Argument],
    pub parsed: &'a ParsedArguments,
}

impl ParsedCommand<'_> {
    pub fn get_option_value(&self, option: &ParsedOption) -> Option<Value> {
        let value = option.value.as_ref()?;
        Some(self.arguments[value.indices.start].value.strip_prefix_bytes(value.offset))
    }

    pub fn list_operand_values(&self, operands: &Operands) -> Vec<&Value> {
        operands.indices.iter().map(|&index| &self.arguments[index].value).collect()
    }
}
