//! The Go toolchain and its linter.

use super::validators::is_non_option_value;
use crate::shell::program_spec::OptionKind::{
    CheckedText, Flag, InputFile, Mode, OptionalText, OutputFile, Text, WorkingDirectory,
};
use crate::shell::program_spec::{OperandKind, OptionGroup, OptionOrder, OptionSyntax, ProgramSpec};

pub static SPECS: &[ProgramSpec] = &[GO, GOFMT, GOLANGCI_LINT];

const DIRECTORY: OptionGroup = OptionGroup::new(WorkingDirectory, "-C --C");
const BUILD_FLAGS: OptionGroup = OptionGroup::new(Flag, "-a -n -race -trimpath -v -x --race");
const BUILD_VALUE_OPTIONS: OptionGroup = OptionGroup::new(Text, "-p -tags --tags");
/// `-json` takes a field list in `go list`, and a boolean elsewhere.
const BUILD_OPTIONAL_VALUE_OPTIONS: OptionGroup = OptionGroup::new(OptionalText, "-buildvcs -json");
const MODULE_MODE: OptionGroup = OptionGroup::new(CheckedText(is_read_only_module_mode), "-mod");
const COVERAGE_FLAGS: OptionGroup = OptionGroup::new(Flag, "-cover --cover");
const COVERAGE_VALUE_OPTIONS: OptionGroup = OptionGroup::new(Text, "-covermode -coverpkg");
const OUTPUT: OptionGroup = OptionGroup::new(OutputFile, "-o --o");
/// Each of these options can name a program to run, as `-ldflags=-extld=PROGRAM` does.
const TOOL_OPTIONS: OptionGroup = OptionGroup::new(Text, "-asmflags -compiler -gccgoflags -gcflags -ldflags -toolexec");
const BUILD_INPUTS: OptionGroup = OptionGroup::new(InputFile, "-modfile -overlay -pgo");

const GO: ProgramSpec = ProgramSpec {
    names: &["go"],
    options: &[DIRECTORY],
    option_syntax: OptionSyntax::Unclustered,
    operands: OperandKind::ActionNames,
    subcommands: &[TEST, BUILD, VET, LIST, DOC, ENV, VERSION],
    ..ProgramSpec::DEFAULT
};

const SUBCOMMAND_DEFAULTS: ProgramSpec = ProgramSpec {
    option_syntax: OptionSyntax::Unclustered,
    option_order: OptionOrder::BeforeOperands,
    operands: OperandKind::Reads,
    are_operands_safe: are_local_packages,
    ..ProgramSpec::DEFAULT
};

const BUILD: ProgramSpec = ProgramSpec {
    names: &["build"],
    options: &[
        DIRECTORY,
        BUILD_FLAGS,
        BUILD_VALUE_OPTIONS,
        BUILD_OPTIONAL_VALUE_OPTIONS,
        MODULE_MODE,
        COVERAGE_FLAGS,
        COVERAGE_VALUE_OPTIONS,
        OUTPUT,
    ],
    unsafe_options: &[TOOL_OPTIONS, BUILD_INPUTS],
    ..SUBCOMMAND_DEFAULTS
};

const TEST: ProgramSpec = ProgramSpec {
    names: &["test"],
    options: &[
        DIRECTORY,
        BUILD_FLAGS,
        BUILD_VALUE_OPTIONS,
        BUILD_OPTIONAL_VALUE_OPTIONS,
        MODULE_MODE,
        COVERAGE_FLAGS,
        COVERAGE_VALUE_OPTIONS,
        OUTPUT,
        // `-c` writes the test binary to the working directory, as `go build` does with a main package.
        OptionGroup::new(Flag, "-benchmem -c -failfast -fullpath -short --short"),
        OptionGroup::new(
            Text,
            "-bench -benchtime -count -cpu -list -parallel -run -shuffle -skip -timeout --count --run --timeout",
        ),
        OptionGroup::new(OutputFile, "-blockprofile -coverprofile -cpuprofile -memprofile -mutexprofile -trace"),
    ],
    unsafe_options: &[
        TOOL_OPTIONS,
        BUILD_INPUTS,
        OptionGroup::new(Flag, "-args"),
        OptionGroup::new(Text, "-exec -fuzz -fuzztime -vet"),
        // `-outputdir` changes the directory against which the paths of the profiles are resolved.
        OptionGroup::new(OutputFile, "-outputdir"),
    ],
    option_order: OptionOrder::Anywhere,
    ..SUBCOMMAND_DEFAULTS
};

const VET: ProgramSpec = ProgramSpec {
    names: &["vet"],
    options: &[DIRECTORY, BUILD_FLAGS, BUILD_VALUE_OPTIONS, BUILD_OPTIONAL_VALUE_OPTIONS, MODULE_MODE],
    unsafe_options: &[TOOL_OPTIONS, BUILD_INPUTS, OptionGroup::new(Flag, "-fix"), OptionGroup::new(Text, "-vettool")],
    ..SUBCOMMAND_DEFAULTS
};

const LIST: ProgramSpec = ProgramSpec {
    names: &["list"],
    options: &[
        DIRECTORY,
        BUILD_FLAGS,
        BUILD_VALUE_OPTIONS,
        BUILD_OPTIONAL_VALUE_OPTIONS,
        MODULE_MODE,
        OptionGroup::new(Flag, "-deps -e -find -m -test"),
        OptionGroup::new(Text, "-f"),
    ],
    // `-retracted`, `-u` and `-versions` query the module proxy or the server that a module path names.
    unsafe_options: &[TOOL_OPTIONS, BUILD_INPUTS, OptionGroup::new(Flag, "-retracted -u -versions")],
    ..SUBCOMMAND_DEFAULTS
};

const DOC: ProgramSpec = ProgramSpec {
    names: &["doc"],
    options: &[DIRECTORY, OptionGroup::new(Flag, "-all -c -cmd -short -src -u")],
    unsafe_options: &[OptionGroup::new(Flag, "-http")],
    ..SUBCOMMAND_DEFAULTS
};

const ENV: ProgramSpec = ProgramSpec {
    names: &["env"],
    options: &[DIRECTORY, OptionGroup::new(Flag, "-changed -json")],
    unsafe_options: &[OptionGroup::new(Flag, "-u -w")],
    operands: OperandKind::Text,
    are_operands_safe: are_non_secret_variables,
    ..SUBCOMMAND_DEFAULTS
};

const VERSION: ProgramSpec = ProgramSpec {
    names: &["version"],
    options: &[DIRECTORY, OptionGroup::new(Flag, "-json -m -v")],
    ..SUBCOMMAND_DEFAULTS
};

const GOFMT: ProgramSpec = ProgramSpec {
    names: &["gofmt"],
    options: &[OptionGroup::new(Flag, "-d -e -l -s"), OptionGroup::new(Mode(OperandKind::Writes), "-w")],
    unsafe_options: &[OptionGroup::new(Text, "-r"), OptionGroup::new(OutputFile, "-cpuprofile")],
    option_syntax: OptionSyntax::Unclustered,
    option_order: OptionOrder::BeforeOperands,
    operands: OperandKind::Reads,
    ..ProgramSpec::DEFAULT
};

const LINTER_FLAGS: OptionGroup = OptionGroup::new(Flag, "-h -v --help --verbose");
const LINTER_COLOR: OptionGroup = OptionGroup::new(Text, "--color");

const GOLANGCI_LINT: ProgramSpec = ProgramSpec {
    names: &["golangci-lint"],
    options: &[LINTER_FLAGS, LINTER_COLOR, OptionGroup::new(Flag, "--version")],
    operands: OperandKind::ActionNames,
    subcommands: &[GOLANGCI_LINT_RUN, GOLANGCI_LINT_VERSION],
    ..ProgramSpec::DEFAULT
};

const GOLANGCI_LINT_RUN: ProgramSpec = ProgramSpec {
    names: &["run"],
    options: &[
        LINTER_FLAGS,
        LINTER_COLOR,
        OptionGroup::new(Flag, "-n --allow-parallel-runners --fast-only --new --no-config --whole-files"),
        OptionGroup::new(OptionalText, "--show-stats --tests --uniq-by-line"),
        OptionGroup::new(
            Text,
            "-D -E -j --build-tags --concurrency --default --disable --enable --enable-only --issues-exit-code \
             --max-issues-per-linter --max-same-issues --timeout",
        ),
        // The revision becomes an argument of git.
        OptionGroup::new(CheckedText(is_non_option_value), "--new-from-merge-base --new-from-rev"),
    ],
    unsafe_options: &[
        OptionGroup::new(Flag, "--fix"),
        OptionGroup::new(InputFile, "-c --config --new-from-patch"),
        OptionGroup::new(OutputFile, "--cpu-profile-path --mem-profile-path --trace-path"),
    ],
    option_order: OptionOrder::Anywhere,
    operands: OperandKind::Reads,
    are_operands_safe: are_local_packages,
    ..ProgramSpec::DEFAULT
};

const GOLANGCI_LINT_VERSION: ProgramSpec = ProgramSpec {
    names: &["version"],
    options: &[LINTER_FLAGS, LINTER_COLOR, OptionGroup::new(Flag, "--debug --json --short")],
    operands: OperandKind::ActionNames,
    ..ProgramSpec::DEFAULT
};

/// Returns false for `MODULE@VERSION`, which is downloaded, and for a test binary's option after `--`.
fn are_local_packages(operands: &[&str]) -> bool {
    operands.iter().all(|operand| !operand.contains('@') && !operand.starts_with('-'))
}

/// Returns false for `-mod=mod`, which downloads the module of any package operand and edits go.mod.
fn is_read_only_module_mode(value: &str) -> bool {
    matches!(value, "readonly" | "vendor")
}

/// Returns false if `go env` would print a variable that can contain credentials, as it does with no operand.
fn are_non_secret_variables(operands: &[&str]) -> bool {
    !operands.is_empty() && operands.iter().all(|name| !matches!(*name, "GOAUTH" | "GOPROXY" | "GOSUMDB"))
}
