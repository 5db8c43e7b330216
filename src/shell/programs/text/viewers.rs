//! Programs that print text files, in whole or in part.

use crate::shell::program_spec::OptionKind::{CheckedText, Flag, OptionalText, OutputFile, Text};
use crate::shell::program_spec::{OperandKind, OptionGroup, OptionOrder, ProgramSpec};
use crate::shell::programs::validators::has_no_plus_option;

pub const HEAD: ProgramSpec = ProgramSpec {
    names: &["head"],
    options: &[
        OptionGroup::new(Flag, "-q -v -z --quiet --silent --verbose --zero-terminated"),
        OptionGroup::new(Text, "-c -n --bytes --lines"),
    ],
    accepts_numeric_option: true,
    operands: OperandKind::Reads,
    ..ProgramSpec::DEFAULT
};

pub const TAIL: ProgramSpec = ProgramSpec {
    names: &["tail"],
    options: &[
        OptionGroup::new(Flag, "-F -f -q -r -v -z --quiet --retry --silent --verbose --zero-terminated"),
        OptionGroup::new(OptionalText, "--follow"),
        OptionGroup::new(Text, "-c -n -s --bytes --lines --pid --sleep-interval"),
    ],
    // `-b` takes a block count on BSD. GNU accepts it without a value, as an obsolete form.
    unsafe_options: &[OptionGroup::new(Text, "-b")],
    accepts_numeric_option: true,
    operands: OperandKind::Reads,
    ..ProgramSpec::DEFAULT
};

pub const CAT: ProgramSpec = ProgramSpec {
    names: &["cat"],
    options: &[OptionGroup::new(
        Flag,
        "-A -E -T -b -e -n -s -t -u -v --number --number-nonblank --show-all --show-ends --show-nonprinting \
         --show-tabs --squeeze-blank",
    )],
    operands: OperandKind::Reads,
    ..ProgramSpec::DEFAULT
};

pub const NL: ProgramSpec = ProgramSpec {
    names: &["nl"],
    options: &[
        OptionGroup::new(Flag, "-p --no-renumber"),
        OptionGroup::new(
            Text,
            "-b -d -f -h -i -l -n -s -v -w --body-numbering --line-increment --number-format --number-separator \
             --number-width --starting-line-number",
        ),
    ],
    operands: OperandKind::Reads,
    ..ProgramSpec::DEFAULT
};

pub const TAC: ProgramSpec = ProgramSpec {
    names: &["tac"],
    options: &[OptionGroup::new(Flag, "-b -r --before --regex"), OptionGroup::new(Text, "-s --separator")],
    operands: OperandKind::Reads,
    ..ProgramSpec::DEFAULT
};

pub const ZCAT: ProgramSpec = ProgramSpec {
    names: &["zcat", "gzcat"],
    options: &[OptionGroup::new(Flag, "-f -q --force --quiet")],
    operands: OperandKind::Reads,
    ..ProgramSpec::DEFAULT
};

const LESS_LOG_OPTIONS: OptionGroup = OptionGroup::new(OutputFile, "-O -o --LOG-FILE --log-file");

pub const LESS: ProgramSpec = ProgramSpec {
    names: &["less"],
    options: &[OptionGroup::new(Flag, "-E -F -I -N -R -S -X -e -i -n -r -s")],
    unsafe_options: &[LESS_LOG_OPTIONS],
    operands: OperandKind::Reads,
    are_operands_safe: has_no_plus_option,
    ..ProgramSpec::DEFAULT
};

/// On macOS, `more` is `less`.
pub const MORE: ProgramSpec = ProgramSpec { names: &["more"], options: &[OptionGroup::new(Flag, "-s")], ..LESS };

pub const BAT: ProgramSpec = ProgramSpec {
    names: &["bat", "batcat"],
    options: &[
        OptionGroup::new(Flag, "-A -P -S -n -p -s --no-pager --number --plain --show-all --squeeze-blank"),
        OptionGroup::new(
            Text,
            "-H -l -r --color --decorations --highlight-line --language --line-range --style --tabs --theme --wrap",
        ),
        OptionGroup::new(CheckedText(|mode| mode == "never"), "--paging"),
    ],
    unsafe_options: &[OptionGroup::new(Text, "--pager")],
    option_order: OptionOrder::Anywhere,
    operands: OperandKind::Reads,
    are_operands_safe: has_no_cache_subcommand,
    ..ProgramSpec::DEFAULT
};

/// Rejects `bat cache`, which is a subcommand that writes bat's cache directory.
fn has_no_cache_subcommand(operands: &[&str]) -> bool {
    operands.first() != Some(&"cache")
}
