//! Checks of values and operands that the specs of several families share.

/// Returns false for a value that a program may read as an option (`-x`) or as a file of further arguments (`@FILE`).
pub fn is_non_option_value(value: &str) -> bool {
    !value.starts_with(['-', '@'])
}

/// Returns true if each operand satisfies [`is_non_option_value`]. An operand after `--` can start with `-`, and a
/// program may still parse it as an option or forward it to a program that does.
pub fn are_non_option_operands(operands: &[&str]) -> bool {
    operands.iter().copied().all(is_non_option_value)
}

/// Returns true if `value` consists of one or more ASCII digits.
pub fn is_unsigned_integer(value: &str) -> bool {
    !value.is_empty() && value.bytes().all(|byte| byte.is_ascii_digit())
}

/// Rejects an operand that starts with `+`, which `less`, `more`, `uniq` and `lsof` parse as an option or a command.
pub fn has_no_plus_option(operands: &[&str]) -> bool {
    !operands.iter().any(|operand| operand.starts_with('+'))
}
