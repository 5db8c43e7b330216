//! Programs that dump, encode or hash the bytes of files.

use crate::shell::program_spec::OptionKind::{CheckedText, Flag, InputFile, OptionalText, OutputFile, Text};
use crate::shell::program_spec::{OperandKind, OptionGroup, OptionOrder, OptionSyntax, ProgramSpec};
use crate::shell::programs::validators::{has_no_plus_option, is_unsigned_integer};

pub const OD: ProgramSpec = ProgramSpec {
    names: &["od"],
    options: &[
        OptionGroup::new(Flag, "-a -b -c -d -f -h -i -l -o -s -v -x --output-duplicates"),
        OptionGroup::new(OptionalText, "-w --width"),
        OptionGroup::new(Text, "-A -N -j -t --address-radix --endian --format --read-bytes --skip-bytes"),
    ],
    operands: OperandKind::Reads,
    ..ProgramSpec::DEFAULT
};

pub const XXD: ProgramSpec = ProgramSpec {
    names: &["xxd"],
    options: &[
        OptionGroup::new(Flag, "-C -E -a -b -d -e -i -p -plain -ps -r -revert -u"),
        OptionGroup::new(Text, "-c -g -l -n -o -s"),
    ],
    // xxd ignores the suffix in `-cols=8` and consumes the next argument as the value, which shifts the operands.
    unsafe_options: &[OptionGroup::new(Text, "-cols -len -seek")],
    option_syntax: OptionSyntax::Unclustered,
    option_order: OptionOrder::BeforeOperands,
    operands: OperandKind::ReadsThenWrites,
    ..ProgramSpec::DEFAULT
};

pub const HEXDUMP: ProgramSpec = ProgramSpec {
    names: &["hexdump"],
    options: &[
        OptionGroup::new(Flag, "-C -b -c -d -o -v -x --canonical --no-squeezing"),
        OptionGroup::new(Text, "-e -n -s --format --length --skip"),
        OptionGroup::new(InputFile, "-f --format-file"),
    ],
    operands: OperandKind::Reads,
    ..ProgramSpec::DEFAULT
};

pub const STRINGS: ProgramSpec = ProgramSpec {
    names: &["strings"],
    // The values are checked because GNU also expands `@FILE` in the position of a value.
    options: &[
        OptionGroup::new(Flag, "-a -o --all"),
        OptionGroup::new(CheckedText(is_unsigned_integer), "-n --bytes"),
        OptionGroup::new(CheckedText(|radix| matches!(radix, "d" | "o" | "x")), "-t --radix"),
    ],
    accepts_numeric_option: true,
    operands: OperandKind::Reads,
    are_operands_safe: has_no_response_file,
    ..ProgramSpec::DEFAULT
};

/// Rejects `@FILE`, from which GNU `strings` reads further arguments.
fn has_no_response_file(operands: &[&str]) -> bool {
    !operands.iter().any(|operand| operand.starts_with('@'))
}

pub const BASE64: ProgramSpec = ProgramSpec {
    names: &["base64"],
    options: &[
        OptionGroup::new(Flag, "-D -d --decode --ignore-garbage"),
        OptionGroup::new(Text, "-b -w --break --wrap"),
        OptionGroup::new(InputFile, "--input"),
        OptionGroup::new(OutputFile, "-o --output"),
    ],
    // `-i` takes the input file on macOS, and no value in GNU.
    unsafe_options: &[OptionGroup::new(InputFile, "-i")],
    operands: OperandKind::Reads,
    are_operands_safe: has_no_output_operand,
    ..ProgramSpec::DEFAULT
};

/// Rejects a second operand, which the `base64` implementation from Fourmilab uses as its output file.
fn has_no_output_operand(operands: &[&str]) -> bool {
    operands.len() <= 1
}

pub const MD5: ProgramSpec = ProgramSpec {
    names: &["md5"],
    options: &[OptionGroup::new(Flag, "-p -q -r"), OptionGroup::new(Text, "-s")],
    operands: OperandKind::Reads,
    ..ProgramSpec::DEFAULT
};

const DIGEST_FORMAT_OPTIONS: OptionGroup = OptionGroup::new(Flag, "-b -t -z --binary --tag --text --zero");

/// `--check` reads the files that its input lists. The other options are valid only together with it.
const DIGEST_CHECK_OPTIONS: OptionGroup =
    OptionGroup::new(Flag, "-c -w --check --ignore-missing --quiet --status --strict --warn");

pub const DIGEST_SUM: ProgramSpec = ProgramSpec {
    names: &["md5sum", "sha1sum", "sha224sum", "sha256sum", "sha384sum", "sha512sum"],
    options: &[DIGEST_FORMAT_OPTIONS],
    unsafe_options: &[DIGEST_CHECK_OPTIONS],
    operands: OperandKind::Reads,
    ..ProgramSpec::DEFAULT
};

pub const B2SUM: ProgramSpec = ProgramSpec {
    names: &["b2sum"],
    options: &[DIGEST_FORMAT_OPTIONS, OptionGroup::new(Text, "-l --length")],
    ..DIGEST_SUM
};

pub const SHASUM: ProgramSpec = ProgramSpec {
    names: &["shasum"],
    options: &[OptionGroup::new(Flag, "-U -b -t --binary --tag --text"), OptionGroup::new(Text, "-a --algorithm")],
    option_order: OptionOrder::Anywhere,
    // Perl's `Getopt::Long` parses `+c` as `--check`.
    are_operands_safe: has_no_plus_option,
    ..DIGEST_SUM
};

pub const CKSUM: ProgramSpec = ProgramSpec {
    names: &["cksum"],
    options: &[OptionGroup::new(Flag, "--tag --untagged"), OptionGroup::new(Text, "-a -l -o --algorithm --length")],
    ..DIGEST_SUM
};

pub const SUM: ProgramSpec = ProgramSpec {
    names: &["sum"],
    options: &[OptionGroup::new(Flag, "-r -s --sysv")],
    operands: OperandKind::Reads,
    ..ProgramSpec::DEFAULT
};
