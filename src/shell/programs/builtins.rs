//! The builtins of bash and zsh. This crate's shell interpreter tracks their effects on the working directory and on
//! variables.
//!
//! Several operands are arithmetic expressions, which can assign a variable (`x=7`) or run a command in a subscript
//! (`path[$(COMMAND)]`).

use super::validators::{has_no_plus_option, is_unsigned_integer};
use crate::shell::program_spec::OptionKind::{Flag, Text};
use crate::shell::program_spec::{OperandKind, OptionGroup, OptionOrder, OptionSyntax, ProgramSpec};

pub static SPECS: &[ProgramSpec] =
    &[ECHO, CD, NO_OPERATION, TEST, PRINTF, PWD, PUSHD, POPD, TYPE, EXIT, SOURCE, EXPORT, UNSET, READ, KILL];

/// The defaults of a builtin, which stops parsing options at its first operand.
const BUILTIN_DEFAULTS: ProgramSpec =
    ProgramSpec { option_order: OptionOrder::BeforeOperands, operands: OperandKind::Text, ..ProgramSpec::DEFAULT };

const ECHO: ProgramSpec = ProgramSpec {
    names: &["echo"],
    option_syntax: OptionSyntax::OperandsOnly,
    operands: OperandKind::AnyText,
    ..BUILTIN_DEFAULTS
};

const NO_OPERATION: ProgramSpec = ProgramSpec { names: &["true", "false", ":"], ..ECHO };

const PRINTF: ProgramSpec = ProgramSpec {
    names: &["printf"],
    unsafe_options: &[OptionGroup::new(Text, "-v")],
    are_operands_safe: has_no_printf_side_effect,
    ..BUILTIN_DEFAULTS
};

/// The way in which a conversion of a `printf` format uses its argument.
#[derive(Clone, Copy, PartialEq)]
enum ConversionKind {
    String,
    Number,
}

/// Requires a literal number for each numeric conversion, because zsh evaluates that argument as arithmetic.
fn has_no_printf_side_effect(operands: &[&str]) -> bool {
    let Some((format, arguments)) = operands.split_first() else { return true };
    parse_printf_format(format).is_some_and(|conversions| {
        let mut pairs = conversions.iter().cycle().zip(arguments);
        pairs.all(|(kind, argument)| *kind == ConversionKind::String || is_decimal_number(argument))
    })
}

/// Returns the conversions of `format`, or `None` if it has an unsupported one, such as `%n`, `%*s` or `%1$d`.
fn parse_printf_format(format: &str) -> Option<Vec<ConversionKind>> {
    // zsh may skip a leading `-`, and it decodes `\u0025` to a `%` that starts a conversion.
    if matches!(format, "-" | "--") || [r"\u", r"\U", r"\%"].iter().any(|escape| format.contains(escape)) {
        return None;
    }
    let mut conversions = Vec::new();
    let mut remainder = format;
    while let Some((_, directive)) = remainder.split_once('%') {
        if let Some(suffix) = directive.strip_prefix('%') {
            remainder = suffix;
            continue;
        }
        let mut characters = directive
            .trim_start_matches(|character| matches!(character, '0'..='9' | '-' | '+' | ' ' | '#' | '.'))
            .chars();
        conversions.push(match characters.next()? {
            'b' | 'c' | 'q' | 's' => ConversionKind::String,
            'E' | 'G' | 'X' | 'd' | 'e' | 'f' | 'g' | 'i' | 'o' | 'u' | 'x' => ConversionKind::Number,
            _ => return None,
        });
        remainder = characters.as_str();
    }
    Some(conversions)
}

fn is_decimal_number(value: &str) -> bool {
    value.strip_prefix('-').unwrap_or(value).splitn(2, '.').all(is_unsigned_integer)
}

const TEST: ProgramSpec = ProgramSpec {
    names: &["test", "["],
    option_syntax: OptionSyntax::OperandsOnly,
    operands: OperandKind::Lists,
    are_operands_safe: has_only_pure_test_operators,
    ..BUILTIN_DEFAULTS
};

/// Rejects the operators that have side effects: `-t` and `-v` evaluate arithmetic, and in zsh `=~` assigns `MATCH`
/// and an unknown operator may load a module.
fn has_only_pure_test_operators(operands: &[&str]) -> bool {
    const PURE_OPERATORS: &[&str] = &[
        "-G", "-L", "-O", "-S", "-a", "-b", "-c", "-d", "-e", "-ef", "-eq", "-f", "-g", "-ge", "-gt", "-h", "-k",
        "-le", "-lt", "-n", "-ne", "-nt", "-o", "-ot", "-p", "-r", "-s", "-u", "-w", "-x", "-z",
    ];
    operands.iter().all(|operand| {
        let is_operator = *operand == "=~" || operand.starts_with('-') && !is_decimal_number(operand);
        !is_operator || PURE_OPERATORS.contains(operand)
    })
}

const CD: ProgramSpec = ProgramSpec {
    names: &["cd"],
    options: &[OptionGroup::new(Flag, "-L -P")],
    operands: OperandKind::Lists,
    are_operands_safe: is_single_directory,
    ..BUILTIN_DEFAULTS
};

const PUSHD: ProgramSpec = ProgramSpec { names: &["pushd"], options: &[], ..CD };

/// Rejects `+N`, which is an index into the directory stack, and `cd OLD NEW`, for which zsh replaces `OLD` with `NEW`
/// in `PWD`.
fn is_single_directory(operands: &[&str]) -> bool {
    operands.len() <= 1 && has_no_plus_option(operands)
}

const POPD: ProgramSpec = ProgramSpec { names: &["popd"], are_operands_safe: has_no_stack_index, ..BUILTIN_DEFAULTS };

/// Rejects any operand, because `popd +N` removes an entry other than the top of the directory stack.
fn has_no_stack_index(operands: &[&str]) -> bool {
    operands.is_empty()
}

const PWD: ProgramSpec =
    ProgramSpec { names: &["pwd"], options: &[OptionGroup::new(Flag, "-L -P")], ..BUILTIN_DEFAULTS };

const TYPE: ProgramSpec =
    ProgramSpec { names: &["type"], options: &[OptionGroup::new(Flag, "-P -a -f -p -t -w")], ..BUILTIN_DEFAULTS };

const EXIT: ProgramSpec = ProgramSpec {
    names: &["exit"],
    option_syntax: OptionSyntax::OperandsOnly,
    are_operands_safe: has_literal_exit_status,
    ..BUILTIN_DEFAULTS
};

/// Requires a literal number, because zsh evaluates the status as arithmetic.
fn has_literal_exit_status(operands: &[&str]) -> bool {
    operands.iter().copied().all(is_decimal_number)
}

const SOURCE: ProgramSpec = ProgramSpec {
    names: &["source", "."],
    operands: OperandKind::Reads,
    are_operands_safe: has_explicit_script_path,
    ..BUILTIN_DEFAULTS
};

/// Rejects a script name without a `/`, which the shell looks up in `PATH`.
fn has_explicit_script_path(operands: &[&str]) -> bool {
    operands.first().is_some_and(|script_path| script_path.contains('/'))
}

const EXPORT: ProgramSpec = ProgramSpec {
    names: &["export"],
    unsafe_options: &[OptionGroup::new(Flag, "-f -n -p")],
    are_operands_safe: are_scalar_assignments,
    ..BUILTIN_DEFAULTS
};

/// Requires one or more operands of the form `NAME` or `NAME=VALUE`, because `export` alone prints the environment.
/// A value must not contain a subscript, which is evaluated if the variable is an integer, or an array literal.
fn are_scalar_assignments(operands: &[&str]) -> bool {
    !operands.is_empty()
        && operands.iter().all(|operand| {
            let (name, value) = operand.split_once('=').unwrap_or((operand, ""));
            is_identifier(name) && !value.contains(['[', '('])
        })
}

const UNSET: ProgramSpec = ProgramSpec {
    names: &["unset"],
    options: &[OptionGroup::new(Flag, "-v")],
    unsafe_options: &[OptionGroup::new(Flag, "-f -m -n")],
    are_operands_safe: are_variable_names,
    ..BUILTIN_DEFAULTS
};

const READ: ProgramSpec = ProgramSpec {
    names: &["read"],
    options: &[OptionGroup::new(Flag, "-r -s"), OptionGroup::new(Text, "-d")],
    // The listed arities are those of bash. In zsh, `-n` and `-p` take no value, and `-t` takes an optional value that
    // is evaluated as arithmetic.
    unsafe_options: &[OptionGroup::new(Text, "-N -a -i -n -p -t -u")],
    are_operands_safe: are_variable_names,
    ..BUILTIN_DEFAULTS
};

/// Rejects an array element, whose subscript is evaluated as arithmetic.
fn are_variable_names(operands: &[&str]) -> bool {
    operands.iter().copied().all(is_identifier)
}

fn is_identifier(name: &str) -> bool {
    name.starts_with(|character: char| !character.is_ascii_digit())
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
}

const KILL: ProgramSpec = ProgramSpec {
    names: &["kill"],
    options: &[
        OptionGroup::new(
            Flag,
            "-l -CONT -HUP -INT -KILL -QUIT -STOP -TERM -USR1 -USR2 -SIGHUP -SIGINT -SIGKILL -SIGTERM",
        ),
        OptionGroup::new(Text, "-n -s"),
    ],
    option_syntax: OptionSyntax::Unclustered,
    accepts_numeric_option: true,
    ..BUILTIN_DEFAULTS
};

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn printf_accepts_literal_numbers_in_numeric_conversions() {
        for operands in [&["%s\\n", "x=7"][..], &["%-8s %5.1f%%\\n", "a", "1.5", "b", "-2"], &["text", "x=7"]] {
            assert!(has_no_printf_side_effect(operands), "{operands:?}");
        }
    }

    #[test]
    fn printf_rejects_arithmetic_and_assignment() {
        for operands in [
            &["%d", "x=7"][..],
            &["%s %d", "a", "1", "b", "x=7"],
            &["%%%d", "x"],
            &["%*s", "x=7", "a"],
            &["%2$d", "1", "x=7"],
            &["%n", "x"],
            &[r"\u0025d", "x=7"],
            &[r"%\x64", "x=7"],
            &["-", "%d", "x=7"],
        ] {
            assert!(!has_no_printf_side_effect(operands), "{operands:?}");
        }
    }

    #[test]
    fn test_rejects_operators_with_side_effects() {
        assert!(has_only_pure_test_operators(&["!", "-f", "a", "-a", "-1", "-lt", "2", "]"]));
        for operands in [&["-t", "x=7"][..], &["!", "-v", "a[x=7]"], &["a", "=~", "a"], &["a", "-pcre-match", "a"]] {
            assert!(!has_only_pure_test_operators(operands), "{operands:?}");
        }
    }

    #[test]
    fn export_requires_scalar_assignments() {
        assert!(are_scalar_assignments(&["CI=1", "NO_COLOR"]));
        for operands in [&[][..], &["a[x=7]=1"], &["COLUMNS=path[x=7]"], &["a=(1)"], &["=1"], &["+"]] {
            assert!(!are_scalar_assignments(operands), "{operands:?}");
        }
    }
}
