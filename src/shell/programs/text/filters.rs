//! Programs that count, transform or compare lines of text.

use crate::shell::program_spec::OptionKind::{CheckedText, Flag, InputFile, OptionalText, OutputFile, Text};
use crate::shell::program_spec::{OperandKind, OptionGroup, OptionOrder, ProgramSpec};
use crate::shell::programs::validators::has_no_plus_option;

pub const WC: ProgramSpec = ProgramSpec {
    names: &["wc"],
    options: &[OptionGroup::new(Flag, "-L -c -l -m -w --bytes --chars --lines --max-line-length --words")],
    unsafe_options: &[OptionGroup::new(InputFile, "--files0-from")],
    operands: OperandKind::Reads,
    ..ProgramSpec::DEFAULT
};

pub const SORT: ProgramSpec = ProgramSpec {
    names: &["sort"],
    options: &[
        OptionGroup::new(
            Flag,
            "-C -M -R -V -b -c -d -f -g -h -i -m -n -r -s -u -z --dictionary-order --general-numeric-sort \
             --human-numeric-sort --ignore-case --ignore-leading-blanks --merge --month-sort --numeric-sort \
             --random-sort --reverse --stable --unique --version-sort --zero-terminated",
        ),
        OptionGroup::new(OptionalText, "--check"),
        OptionGroup::new(Text, "-S -k -t --buffer-size --field-separator --key --parallel --sort"),
        OptionGroup::new(InputFile, "--random-source"),
        OptionGroup::new(OutputFile, "-o --output"),
    ],
    unsafe_options: &[
        OptionGroup::new(Text, "--compress-program"),
        OptionGroup::new(InputFile, "--files0-from"),
        OptionGroup::new(OutputFile, "-T --temporary-directory"),
    ],
    option_order: OptionOrder::Anywhere,
    operands: OperandKind::Reads,
    ..ProgramSpec::DEFAULT
};

pub const UNIQ: ProgramSpec = ProgramSpec {
    names: &["uniq"],
    options: &[
        OptionGroup::new(Flag, "-c -d -i -u -z --count --ignore-case --repeated --unique --zero-terminated"),
        OptionGroup::new(OptionalText, "--all-repeated --group"),
        OptionGroup::new(Text, "-f -s -w --check-chars --skip-chars --skip-fields"),
    ],
    operands: OperandKind::ReadsThenWrites,
    are_operands_safe: has_no_plus_option,
    ..ProgramSpec::DEFAULT
};

pub const CUT: ProgramSpec = ProgramSpec {
    names: &["cut"],
    options: &[
        OptionGroup::new(Flag, "-n -s -w -z --complement --only-delimited --zero-terminated"),
        OptionGroup::new(Text, "-b -c -d -f --bytes --characters --delimiter --fields --output-delimiter"),
    ],
    operands: OperandKind::Reads,
    ..ProgramSpec::DEFAULT
};

pub const TR: ProgramSpec = ProgramSpec {
    names: &["tr"],
    options: &[OptionGroup::new(Flag, "-C -c -d -s -t -u --complement --delete --squeeze-repeats --truncate-set1")],
    option_order: OptionOrder::BeforeOperands,
    operands: OperandKind::Text,
    ..ProgramSpec::DEFAULT
};

pub const DIFF: ProgramSpec = ProgramSpec {
    names: &["diff"],
    options: &[
        OptionGroup::new(
            Flag,
            "-B -N -T -Z -a -b -c -d -i -p -q -r -s -t -u -w -y --brief --expand-tabs --ignore-all-space \
             --ignore-blank-lines --ignore-case --ignore-space-change --ignore-trailing-space --left-column --minimal \
             --new-file --no-dereference --normal --recursive --report-identical-files --show-c-function \
             --side-by-side --strip-trailing-cr --suppress-common-lines --text",
        ),
        OptionGroup::new(OptionalText, "--color --context --unified"),
        OptionGroup::new(Text, "-C -I -L -U -W -x --exclude --ignore-matching-lines --label --width"),
        OptionGroup::new(InputFile, "-X --exclude-from"),
    ],
    unsafe_options: &[
        // These run `pr`.
        OptionGroup::new(Flag, "-l --paginate"),
        // The value may be a directory, whose symlinks are followed.
        OptionGroup::new(InputFile, "--from-file --to-file"),
    ],
    option_order: OptionOrder::Anywhere,
    operands: OperandKind::ReadsThroughSymlinks,
    ..ProgramSpec::DEFAULT
};

pub const CMP: ProgramSpec = ProgramSpec {
    names: &["cmp"],
    options: &[
        OptionGroup::new(Flag, "-b -l -s --print-bytes --quiet --silent --verbose"),
        OptionGroup::new(Text, "-i -n --bytes --ignore-initial"),
    ],
    operands: OperandKind::Reads,
    ..ProgramSpec::DEFAULT
};

pub const COMM: ProgramSpec = ProgramSpec {
    names: &["comm"],
    options: &[
        OptionGroup::new(Flag, "-1 -2 -3 -i -z --check-order --nocheck-order --total"),
        OptionGroup::new(Text, "--output-delimiter"),
    ],
    operands: OperandKind::Reads,
    ..ProgramSpec::DEFAULT
};

pub const JOIN: ProgramSpec = ProgramSpec {
    names: &["join"],
    options: &[
        OptionGroup::new(Flag, "-i -z --check-order --header --ignore-case --nocheck-order"),
        OptionGroup::new(Text, "-1 -2 -e -j -o -t -v"),
        // BSD treats an argument after `-a` as a file unless it is `1` or `2`.
        OptionGroup::new(CheckedText(|file_number| matches!(file_number, "1" | "2")), "-a"),
    ],
    operands: OperandKind::Reads,
    ..ProgramSpec::DEFAULT
};

pub const PASTE: ProgramSpec = ProgramSpec {
    names: &["paste"],
    options: &[OptionGroup::new(Flag, "-s -z --serial"), OptionGroup::new(Text, "-d --delimiters")],
    operands: OperandKind::Reads,
    ..ProgramSpec::DEFAULT
};

pub const FOLD: ProgramSpec = ProgramSpec {
    names: &["fold"],
    options: &[OptionGroup::new(Flag, "-b -s --bytes --spaces"), OptionGroup::new(Text, "-w --width")],
    accepts_numeric_option: true,
    operands: OperandKind::Reads,
    ..ProgramSpec::DEFAULT
};

pub const COLUMN: ProgramSpec = ProgramSpec {
    names: &["column"],
    // `-n` is absent: it takes a value in util-linux and none in bsdmainutils.
    options: &[
        OptionGroup::new(Flag, "-t -x --fillrows --table"),
        OptionGroup::new(Text, "-N -c -o -s --output-separator --output-width --separator --table-columns"),
    ],
    operands: OperandKind::Reads,
    ..ProgramSpec::DEFAULT
};

pub const EXPAND: ProgramSpec = ProgramSpec {
    names: &["expand"],
    options: &[OptionGroup::new(Flag, "-i --initial"), OptionGroup::new(Text, "-t --tabs")],
    accepts_numeric_option: true,
    operands: OperandKind::Reads,
    ..ProgramSpec::DEFAULT
};

pub const REV: ProgramSpec = ProgramSpec { names: &["rev"], operands: OperandKind::Reads, ..ProgramSpec::DEFAULT };
