//! Task runners, environment loaders and shellcheck.

use super::javascript::TEST_RUNNER;
use super::validators::is_non_option_value;
use crate::shell::program_spec::OptionKind::{
    CheckedText, Flag, InputFile, MetadataPath, OptionalText, ShellScript, Text, TextPair, WorkingDirectory,
};
use crate::shell::program_spec::{
    Forwarding, InnerSyntax, OperandKind, OptionGroup, OptionOrder, OptionSyntax, ProgramSpec, WrapperSpec,
};

pub static SPECS: &[ProgramSpec] = &[MAKE, JUST, MISE, SHELLCHECK, BUNDLE, DIRENV];

const MAKE: ProgramSpec = ProgramSpec {
    names: &["make", "gmake"],
    options: &[
        OptionGroup::new(
            Flag,
            "-B -k -n -s -w --always-make --dry-run --just-print --keep-going --no-print-directory --print-directory \
             --quiet --silent --version",
        ),
        // The value is optional: make consumes the next argument only if it is a number, so `make -j deploy` builds
        // `deploy`.
        OptionGroup::new(OptionalText, "-j --jobs"),
        OptionGroup::new(WorkingDirectory, "-C --directory"),
    ],
    unsafe_options: &[
        // `-p` prints the environment, and `-t` updates the timestamps of the targets.
        OptionGroup::new(Flag, "-e -i -p -t --environment-overrides --ignore-errors --print-data-base --touch"),
        OptionGroup::new(Text, "-E -W -o --eval --old-file --what-if"),
        OptionGroup::new(InputFile, "-f --file --makefile"),
        OptionGroup::new(MetadataPath, "-I --include-dir"),
    ],
    option_order: OptionOrder::Anywhere,
    operands: OperandKind::ActionNames,
    ..ProgramSpec::DEFAULT
};

/// Each argument after a recipe is either its parameter or a further recipe, depending on the justfile.
const JUST: ProgramSpec = ProgramSpec {
    names: &["just"],
    options: &[
        OptionGroup::new(Flag, "-V -l -n -q -v --dry-run --list --no-deps --quiet --summary --verbose --version"),
        OptionGroup::new(Text, "--color"),
    ],
    unsafe_options: &[
        OptionGroup::new(Flag, "-g --global-justfile --yes"),
        OptionGroup::new(Text, "-E --chooser --dotenv-filename --dotenv-path --shell --shell-arg"),
        OptionGroup::new(TextPair, "--set"),
        OptionGroup::new(InputFile, "-f --justfile"),
        OptionGroup::new(MetadataPath, "-d --working-directory"),
    ],
    option_order: OptionOrder::BeforeOperands,
    operands: OperandKind::ActionNames,
    ..ProgramSpec::DEFAULT
};

/// The syntax is `Unclustered` because mise reads `-C=DIRECTORY` as `-C DIRECTORY`, unlike getopt.
const MISE: ProgramSpec = ProgramSpec {
    names: &["mise"],
    options: &[
        OptionGroup::new(Flag, "-q -v --locked --quiet --raw --silent --verbose --version"),
        OptionGroup::new(Text, "-j --jobs"),
        OptionGroup::new(WorkingDirectory, "-C --cd"),
    ],
    unsafe_options: &[OptionGroup::new(Flag, "-y --yes"), OptionGroup::new(Text, "-E --env")],
    option_syntax: OptionSyntax::Unclustered,
    operands: OperandKind::ActionNames,
    subcommands: &[MISE_RUN, MISE_EXEC],
    has_global_options: true,
    ..ProgramSpec::DEFAULT
};

const MISE_RUN: ProgramSpec = ProgramSpec {
    names: &["run", "r"],
    options: &[
        OptionGroup::new(Flag, "-S -c -f -n -r --continue-on-error --dry-run --force --no-timings --skip-deps"),
        OptionGroup::new(Text, "-o --output --timeout"),
    ],
    unsafe_options: &[OptionGroup::new(Text, "-s -t --shell --tool")],
    option_syntax: OptionSyntax::Unclustered,
    option_order: OptionOrder::BeforeOperands,
    operands: OperandKind::ActionNames,
    forwarding: Forwarding::AfterFirstOperand(&TEST_RUNNER),
    ..ProgramSpec::DEFAULT
};

/// Each operand before `--` is a tool that mise installs.
const MISE_EXEC: ProgramSpec = ProgramSpec {
    names: &["exec", "x"],
    unsafe_options: &[OptionGroup::new(ShellScript, "-c --command")],
    option_syntax: OptionSyntax::Unclustered,
    option_order: OptionOrder::Anywhere,
    operands: OperandKind::ActionNames,
    wrapper: Some(WrapperSpec { inner_syntax: InnerSyntax::CommandAfterSeparator, ..WrapperSpec::DEFAULT }),
    ..ProgramSpec::DEFAULT
};

const SHELLCHECK: ProgramSpec = ProgramSpec {
    names: &["shellcheck"],
    options: &[
        // `-x` parses sourced files, but only `-a` prints their lines.
        OptionGroup::new(Flag, "-V -x --external-sources --help --list-optional --norc --version"),
        OptionGroup::new(OptionalText, "-C --color"),
        OptionGroup::new(
            CheckedText(is_non_option_value),
            "-S -W -e -f -i -o -s --enable --exclude --format --include --severity --shell --wiki-link-count",
        ),
    ],
    unsafe_options: &[
        OptionGroup::new(Flag, "-a --check-sourced"),
        OptionGroup::new(Text, "-P --source-path"),
        OptionGroup::new(InputFile, "--rcfile"),
    ],
    option_order: OptionOrder::Anywhere,
    operands: OperandKind::Reads,
    ..ProgramSpec::DEFAULT
};

const BUNDLE: ProgramSpec = ProgramSpec {
    names: &["bundle"],
    operands: OperandKind::ActionNames,
    subcommands: &[BUNDLE_EXEC],
    ..ProgramSpec::DEFAULT
};

const BUNDLE_EXEC: ProgramSpec = ProgramSpec {
    names: &["exec"],
    unsafe_options: &[OptionGroup::new(Flag, "--keep-file-descriptors"), OptionGroup::new(InputFile, "--gemfile")],
    wrapper: Some(WrapperSpec::DEFAULT),
    ..ProgramSpec::DEFAULT
};

const DIRENV: ProgramSpec = ProgramSpec { names: &["direnv"], subcommands: &[DIRENV_EXEC], ..ProgramSpec::DEFAULT };

const DIRENV_EXEC: ProgramSpec = ProgramSpec {
    names: &["exec"],
    are_operands_safe: is_current_directory,
    wrapper: Some(WrapperSpec { leading_operand_count: 1, ..WrapperSpec::DEFAULT }),
    ..ProgramSpec::DEFAULT
};

/// Returns false for `direnv exec` with another directory, whose `.envrc` it would run.
fn is_current_directory(operands: &[&str]) -> bool {
    operands.first() == Some(&".")
}
