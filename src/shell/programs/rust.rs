//! Cargo, and the programs to which it forwards arguments.

use super::validators::is_non_option_value;
use crate::shell::program_spec::OptionKind::{CheckedText, Flag, InputFile, OutputFile, Text, WorkingDirectory};
use crate::shell::program_spec::{Forwarding, OperandKind, OptionGroup, OptionOrder, ProgramSpec};

pub static SPECS: &[ProgramSpec] = &[CARGO];

const COMMON_FLAGS: OptionGroup =
    OptionGroup::new(Flag, "-h -q -v --frozen --help --locked --offline --quiet --verbose");
const COLOR: OptionGroup = OptionGroup::new(CheckedText(is_non_option_value), "--color");
const MANIFEST_PATH: OptionGroup = OptionGroup::new(InputFile, "--manifest-path");
const FEATURE_FLAGS: OptionGroup = OptionGroup::new(Flag, "--all-features --no-default-features");
const FEATURE_OPTIONS: OptionGroup = OptionGroup::new(CheckedText(is_non_option_value), "-F --features");
const BUILD_FLAGS: OptionGroup =
    OptionGroup::new(Flag, "--all --bins --examples --ignore-rust-version --lib --timings --workspace");
const BUILD_VALUE_OPTIONS: OptionGroup = OptionGroup::new(
    CheckedText(is_non_option_value),
    "-j -p --bin --example --exclude --jobs --message-format --package --profile",
);
const TEST_TARGET_FLAGS: OptionGroup = OptionGroup::new(Flag, "--all-targets --benches --tests");
const TEST_TARGET_OPTIONS: OptionGroup = OptionGroup::new(CheckedText(is_non_option_value), "--bench --test");
const TARGET_OPTION: OptionGroup = OptionGroup::new(CheckedText(is_target_tuple), "--target");
const TARGET_DIRECTORY: OptionGroup = OptionGroup::new(OutputFile, "--target-dir");
/// `--config` can name a compiler wrapper, a linker or a test runner.
const CONFIGURATION_OPTIONS: OptionGroup = OptionGroup::new(Text, "-Z --config");
/// Cargo reads `-m=PATH` as `-m PATH`, unlike getopt.
const SHORT_MANIFEST_PATH: OptionGroup = OptionGroup::new(InputFile, "-m");

/// Expands to the options that all compiling subcommands share, followed by the given groups.
macro_rules! extend_build_options {
    ($($group:expr),* $(,)?) => {
        &[
            COMMON_FLAGS, COLOR, MANIFEST_PATH, FEATURE_FLAGS, FEATURE_OPTIONS, BUILD_FLAGS, BUILD_VALUE_OPTIONS,
            TARGET_OPTION, TARGET_DIRECTORY, $($group),*
        ]
    };
}

const CARGO: ProgramSpec = ProgramSpec {
    names: &["cargo"],
    options: &[COMMON_FLAGS, COLOR, OptionGroup::new(Flag, "-V --version"), OptionGroup::new(WorkingDirectory, "-C")],
    unsafe_options: &[CONFIGURATION_OPTIONS],
    operands: OperandKind::ActionNames,
    subcommands: &[BUILD, TEST, CLIPPY, FMT, DOC, TREE, METADATA, BENCH, NEXTEST],
    ..ProgramSpec::DEFAULT
};

const SUBCOMMAND_DEFAULTS: ProgramSpec = ProgramSpec {
    unsafe_options: &[CONFIGURATION_OPTIONS, SHORT_MANIFEST_PATH],
    option_order: OptionOrder::Anywhere,
    operands: OperandKind::ActionNames,
    ..ProgramSpec::DEFAULT
};

const BUILD: ProgramSpec = ProgramSpec {
    names: &["build", "check"],
    options: extend_build_options![
        TEST_TARGET_FLAGS,
        TEST_TARGET_OPTIONS,
        OptionGroup::new(Flag, "-r --future-incompat-report --keep-going --release"),
    ],
    ..SUBCOMMAND_DEFAULTS
};

const TEST: ProgramSpec = ProgramSpec {
    names: &["test"],
    options: extend_build_options![
        TEST_TARGET_FLAGS,
        TEST_TARGET_OPTIONS,
        OptionGroup::new(Flag, "-r --doc --future-incompat-report --no-fail-fast --no-run --release"),
    ],
    operands: OperandKind::Text,
    forwarding: Forwarding::AfterSeparator(&LIBTEST),
    ..SUBCOMMAND_DEFAULTS
};

const BENCH: ProgramSpec = ProgramSpec {
    names: &["bench"],
    options: extend_build_options![
        TEST_TARGET_FLAGS,
        TEST_TARGET_OPTIONS,
        OptionGroup::new(Flag, "--no-fail-fast --no-run")
    ],
    ..TEST
};

/// The arguments of a test binary that uses libtest, the built-in test harness of Rust.
const LIBTEST: ProgramSpec = ProgramSpec {
    names: &["(libtest)"],
    options: &[
        OptionGroup::new(
            Flag,
            "-q --exact --ignored --include-ignored --list --no-capture --nocapture --quiet --show-output",
        ),
        OptionGroup::new(CheckedText(is_non_option_value), "--color --format --skip --test-threads"),
    ],
    unsafe_options: &[OptionGroup::new(OutputFile, "--logfile"), OptionGroup::new(Text, "-Z")],
    option_order: OptionOrder::Anywhere,
    operands: OperandKind::Text,
    ..ProgramSpec::DEFAULT
};

const CLIPPY: ProgramSpec = ProgramSpec {
    names: &["clippy"],
    options: extend_build_options![
        TEST_TARGET_FLAGS,
        TEST_TARGET_OPTIONS,
        OptionGroup::new(Flag, "-V -r --keep-going --no-deps --release --version"),
    ],
    unsafe_options: &[
        CONFIGURATION_OPTIONS,
        SHORT_MANIFEST_PATH,
        OptionGroup::new(Flag, "--allow-dirty --allow-staged --fix"),
    ],
    forwarding: Forwarding::AfterSeparator(&LINT_LEVELS),
    ..SUBCOMMAND_DEFAULTS
};

/// Clippy passes these arguments to rustc, whose other options can name a linker or an output file.
const LINT_LEVELS: ProgramSpec = ProgramSpec {
    names: &["(lint levels)"],
    options: &[
        OptionGroup::new(Flag, "--no-deps"),
        OptionGroup::new(CheckedText(is_lint_name), "-A -D -F -W --allow --deny --forbid --warn"),
    ],
    option_order: OptionOrder::Anywhere,
    operands: OperandKind::ActionNames,
    ..ProgramSpec::DEFAULT
};

const FMT: ProgramSpec = ProgramSpec {
    names: &["fmt"],
    options: &[
        OptionGroup::new(Flag, "-h -q -v --all --check --help --quiet --verbose --version"),
        OptionGroup::new(CheckedText(is_non_option_value), "-p --message-format --package"),
        MANIFEST_PATH,
    ],
    unsafe_options: &[],
    forwarding: Forwarding::AfterSeparator(&RUSTFMT),
    ..SUBCOMMAND_DEFAULTS
};

const RUSTFMT: ProgramSpec = ProgramSpec {
    names: &["(rustfmt)"],
    options: &[
        OptionGroup::new(Flag, "-l -q -v --check --files-with-diff --quiet --verbose"),
        OptionGroup::new(CheckedText(is_non_option_value), "--color --edition --style-edition"),
    ],
    unsafe_options: &[
        OptionGroup::new(Text, "--config --emit --print-config"),
        OptionGroup::new(InputFile, "--config-path"),
    ],
    option_order: OptionOrder::Anywhere,
    operands: OperandKind::Writes,
    ..ProgramSpec::DEFAULT
};

const DOC: ProgramSpec = ProgramSpec {
    names: &["doc"],
    options: extend_build_options![OptionGroup::new(
        Flag,
        "-r --document-private-items --keep-going --no-deps --release"
    )],
    unsafe_options: &[CONFIGURATION_OPTIONS, SHORT_MANIFEST_PATH, OptionGroup::new(Flag, "--open")],
    ..SUBCOMMAND_DEFAULTS
};

const TREE: ProgramSpec = ProgramSpec {
    names: &["tree"],
    options: &[
        COMMON_FLAGS,
        COLOR,
        MANIFEST_PATH,
        FEATURE_FLAGS,
        FEATURE_OPTIONS,
        TARGET_OPTION,
        OptionGroup::new(Flag, "-d --duplicates --no-dedupe --workspace"),
        OptionGroup::new(
            CheckedText(is_non_option_value),
            "-e -f -i -p --charset --depth --edges --exclude --format --invert --package --prefix --prune",
        ),
    ],
    ..SUBCOMMAND_DEFAULTS
};

const METADATA: ProgramSpec = ProgramSpec {
    names: &["metadata"],
    options: &[
        COMMON_FLAGS,
        COLOR,
        MANIFEST_PATH,
        FEATURE_FLAGS,
        FEATURE_OPTIONS,
        OptionGroup::new(Flag, "--no-deps"),
        OptionGroup::new(CheckedText(is_non_option_value), "--format-version"),
        OptionGroup::new(CheckedText(is_target_tuple), "--filter-platform"),
    ],
    ..SUBCOMMAND_DEFAULTS
};

const NEXTEST_CONFIGURATION_FILES: OptionGroup = OptionGroup::new(InputFile, "--config-file --user-config-file");

const NEXTEST: ProgramSpec = ProgramSpec {
    names: &["nextest"],
    options: &[
        COLOR,
        MANIFEST_PATH,
        OptionGroup::new(Flag, "-V -h -v --help --no-pager --verbose --version"),
        OptionGroup::new(CheckedText(is_non_option_value), "-P --profile"),
    ],
    unsafe_options: &[NEXTEST_CONFIGURATION_FILES, OptionGroup::new(Text, "--tool-config-file")],
    subcommands: &[NEXTEST_RUN],
    ..SUBCOMMAND_DEFAULTS
};

const NEXTEST_RUN: ProgramSpec = ProgramSpec {
    names: &["run"],
    options: &[
        COLOR,
        MANIFEST_PATH,
        FEATURE_FLAGS,
        FEATURE_OPTIONS,
        BUILD_FLAGS,
        BUILD_VALUE_OPTIONS,
        TEST_TARGET_FLAGS,
        TEST_TARGET_OPTIONS,
        TARGET_OPTION,
        TARGET_DIRECTORY,
        OptionGroup::new(
            Flag,
            "-h -r -v --cargo-quiet --fail-fast --frozen --help --hide-progress-bar --locked --no-capture \
             --no-fail-fast --no-pager --no-run --nocapture --offline --release --verbose",
        ),
        OptionGroup::new(
            CheckedText(is_non_option_value),
            "-E -P --build-jobs --cargo-profile --failure-output --filterset --final-status-level --max-fail \
             --no-tests --partition --retries --run-ignored --status-level --success-output --test-threads",
        ),
    ],
    unsafe_options: &[
        CONFIGURATION_OPTIONS,
        NEXTEST_CONFIGURATION_FILES,
        OptionGroup::new(Text, "--debugger --tool-config-file --tracer"),
        OptionGroup::new(InputFile, "--archive-file"),
        OptionGroup::new(OutputFile, "--extract-to"),
    ],
    ..TEST
};

/// Returns false for the path of a JSON target specification, which can name a linker.
fn is_target_tuple(value: &str) -> bool {
    is_non_option_value(value) && !value.contains('/') && !value.ends_with(".json")
}

/// Returns false for an option, for `@FILE`, from which rustc reads arguments, and for a value with an upper-case
/// letter, which may contain `__CLIPPY_HACKERY__`, the separator at which Clippy splits its arguments.
fn is_lint_name(value: &str) -> bool {
    is_non_option_value(value) && !value.contains(char::is_uppercase)
}
