//! The Python test runner, linters and environment managers.

use super::validators::{are_non_option_operands, is_non_option_value};
use crate::shell::program_spec::OptionKind::{
    CheckedText, Flag, InputFile, MetadataPath, Mode, OptionalCheckedText, OptionalText, OutputFile, Text,
    WorkingDirectory,
};
use crate::shell::program_spec::{OperandKind, OptionGroup, OptionOrder, ProgramSpec, WrapperSpec};

pub static SPECS: &[ProgramSpec] = &[PYTEST, MYPY, RUFF, UV, UVX, POETRY, PIPENV];

/// pytest, mypy and ruff replace each argument `@FILE` with the arguments in that file. They also read `-o=PATH` as
/// `-o PATH`, unlike getopt, so no short option that takes a path is allowlisted.
const CHECKER_DEFAULTS: ProgramSpec = ProgramSpec {
    option_order: OptionOrder::Anywhere,
    operands: OperandKind::Reads,
    are_operands_safe: are_non_option_operands,
    ..ProgramSpec::DEFAULT
};

const WRAPPER_DEFAULTS: ProgramSpec = ProgramSpec { wrapper: Some(WrapperSpec::DEFAULT), ..ProgramSpec::DEFAULT };

/// The spec includes the common options of the plugins pytest-cov, pytest-timeout and pytest-xdist.
const PYTEST: ProgramSpec = ProgramSpec {
    names: &["pytest"],
    options: &[
        OptionGroup::new(
            Flag,
            "-V -h -l -q -s -v -x --co --collect-only --cov-branch --disable-warnings --doctest-modules --exitfirst \
             --failed-first --ff --fixtures --full-trace --help --last-failed --lf --markers --nf --no-cov \
             --no-header --no-summary --quiet --runxfail --setup-show --showlocals --stepwise --strict-markers --sw \
             --verbose --version",
        ),
        OptionGroup::new(OptionalCheckedText(is_local_coverage_source), "--cov"),
        OptionGroup::new(
            CheckedText(is_non_option_value),
            "-k -m -n -r --capture --color --cov-fail-under --deselect --dist --durations --ignore --ignore-glob \
             --import-mode --log-cli-level --log-level --maxfail --numprocesses --show-capture --tb --timeout",
        ),
        OptionGroup::new(CheckedText(is_terminal_report), "--cov-report"),
        OptionGroup::new(CheckedText(is_plugin_disabling_value), "-p"),
        OptionGroup::new(CheckedText(is_builtin_warning_filter), "-W"),
    ],
    unsafe_options: &[
        OptionGroup::new(Flag, "--pdb --pyargs"),
        OptionGroup::new(Text, "-o --override-ini --pastebin --pdbcls --tx"),
        OptionGroup::new(InputFile, "-c --config-file --cov-config"),
        OptionGroup::new(MetadataPath, "--confcutdir --rootdir"),
        // pytest deletes the `--basetemp` directory, and expands `~` and variables in the path of a JUnit report.
        OptionGroup::new(OutputFile, "--basetemp --junit-xml --junitxml --log-file"),
    ],
    are_operands_safe: are_safe_node_ids,
    ..CHECKER_DEFAULTS
};

const MYPY: ProgramSpec = ProgramSpec {
    names: &["mypy"],
    options: &[
        OptionGroup::new(
            Flag,
            "-V -h -v --check-untyped-defs --disallow-untyped-defs --explicit-package-bases --help \
             --hide-error-codes --ignore-missing-imports --no-color-output --no-error-summary --no-incremental \
             --pretty --show-column-numbers --show-error-codes --show-error-context --strict --verbose --version \
             --warn-return-any --warn-unreachable --warn-unused-ignores",
        ),
        OptionGroup::new(
            CheckedText(is_non_option_value),
            "--disable-error-code --enable-error-code --exclude --follow-imports --platform --python-version",
        ),
        OptionGroup::new(CheckedText(is_module_name), "-m -p --module --package"),
    ],
    unsafe_options: &[
        OptionGroup::new(Flag, "--install-types --non-interactive --pdb"),
        OptionGroup::new(Text, "-c --command --python-executable"),
        OptionGroup::new(InputFile, "--config-file"),
        OptionGroup::new(OutputFile, "--cache-dir --html-report --junit-xml --txt-report --xml-report"),
    ],
    ..CHECKER_DEFAULTS
};

const RUFF: ProgramSpec = ProgramSpec {
    names: &["ruff"],
    options: &[
        OptionGroup::new(Flag, "-V -h -q -s -v --help --isolated --quiet --silent --verbose --version"),
        OptionGroup::new(CheckedText(is_non_option_value), "--color"),
    ],
    // The value is a file or an inline setting, such as `fix=true`.
    unsafe_options: &[OptionGroup::new(InputFile, "--config")],
    operands: OperandKind::ActionNames,
    subcommands: &[RUFF_CHECK, RUFF_FORMAT],
    has_global_options: true,
    ..ProgramSpec::DEFAULT
};

const RUFF_FLAGS: OptionGroup = OptionGroup::new(Flag, "-n --force-exclude --no-cache --preview");
const RUFF_VALUE_OPTIONS: OptionGroup = OptionGroup::new(
    CheckedText(is_non_option_value),
    "--exclude --extend-exclude --line-length --output-format --target-version",
);

const RUFF_CHECK: ProgramSpec = ProgramSpec {
    names: &["check"],
    options: &[
        RUFF_FLAGS,
        RUFF_VALUE_OPTIONS,
        OptionGroup::new(Flag, "-e --diff --exit-zero --ignore-noqa --no-fix --show-files --show-fixes --statistics"),
        OptionGroup::new(CheckedText(is_non_option_value), "--extend-select --ignore --select"),
        OptionGroup::new(OutputFile, "--output-file"),
    ],
    unsafe_options: &[
        OptionGroup::new(Flag, "-w --fix --fix-only --unsafe-fixes --watch"),
        OptionGroup::new(OptionalText, "--add-noqa"),
        OptionGroup::new(OutputFile, "-o --cache-dir"),
    ],
    ..CHECKER_DEFAULTS
};

const RUFF_FORMAT: ProgramSpec = ProgramSpec {
    names: &["format"],
    options: &[RUFF_FLAGS, RUFF_VALUE_OPTIONS, OptionGroup::new(Mode(OperandKind::Reads), "--check --diff")],
    unsafe_options: &[OptionGroup::new(OutputFile, "--cache-dir")],
    operands: OperandKind::Writes,
    ..CHECKER_DEFAULTS
};

const UV_GLOBAL_FLAGS: OptionGroup = OptionGroup::new(
    Flag,
    "-V -n -q -v --no-cache --no-progress --no-python-downloads --offline --quiet --verbose --version",
);
const UV_COLOR: OptionGroup = OptionGroup::new(Text, "--color");
const UV_DIRECTORY: OptionGroup = OptionGroup::new(WorkingDirectory, "--directory");
const UV_UNSAFE_GLOBAL_FLAGS: OptionGroup =
    OptionGroup::new(Flag, "--managed-python --no-config --no-managed-python --system-certs");
const UV_UNSAFE_GLOBAL_VALUE_OPTIONS: OptionGroup =
    OptionGroup::new(Text, "--allow-insecure-host --cache-dir --project");
const UV_CONFIGURATION_FILE: OptionGroup = OptionGroup::new(InputFile, "--config-file");
/// These options and `UV_INSTALLER_VALUE_OPTIONS` change which interpreter or packages uv downloads and runs.
const UV_INSTALLER_FLAGS: OptionGroup = OptionGroup::new(
    Flag,
    "-U --compile-bytecode --isolated --no-binary --no-build --no-build-isolation --no-index --no-sources --refresh \
     --reinstall --upgrade",
);
const UV_INSTALLER_VALUE_OPTIONS: OptionGroup = OptionGroup::new(
    Text,
    "-C -P -f -i -p -w --config-setting --default-index --env-file --exclude-newer --extra-index-url --find-links \
     --fork-strategy --index --index-strategy --index-url --keyring-provider --link-mode --no-binary-package \
     --no-build-package --prerelease --python --python-platform --refresh-package --reinstall-package --resolution \
     --upgrade-package --with --with-editable --with-requirements",
);
const UV_TOOL_VALUE_OPTIONS: OptionGroup =
    OptionGroup::new(Text, "-b -c --build-constraints --constraints --from --overrides --torch-backend");

const UV: ProgramSpec = ProgramSpec {
    names: &["uv"],
    options: &[UV_GLOBAL_FLAGS, UV_COLOR, UV_DIRECTORY],
    unsafe_options: &[UV_UNSAFE_GLOBAL_FLAGS, UV_UNSAFE_GLOBAL_VALUE_OPTIONS, UV_CONFIGURATION_FILE],
    operands: OperandKind::ActionNames,
    subcommands: &[UV_RUN, UV_TOOL],
    has_global_options: true,
    ..ProgramSpec::DEFAULT
};

const UV_RUN: ProgramSpec = ProgramSpec {
    names: &["run"],
    options: &[
        OptionGroup::new(
            Flag,
            "--all-extras --all-groups --all-packages --dev --frozen --locked --no-default-groups --no-dev \
             --no-env-file --no-sync --only-dev",
        ),
        OptionGroup::new(Text, "--extra --group --no-extra --no-group --only-group --package"),
    ],
    unsafe_options: &[
        UV_INSTALLER_FLAGS,
        UV_INSTALLER_VALUE_OPTIONS,
        OptionGroup::new(Flag, "-m -s --active --exact --gui-script --module --no-editable --no-project --script"),
    ],
    ..WRAPPER_DEFAULTS
};

const UV_TOOL: ProgramSpec = ProgramSpec { names: &["tool"], subcommands: &[UV_TOOL_RUN], ..ProgramSpec::DEFAULT };

const UV_TOOL_RUN: ProgramSpec = ProgramSpec {
    names: &["run"],
    unsafe_options: &[UV_INSTALLER_FLAGS, UV_INSTALLER_VALUE_OPTIONS, UV_TOOL_VALUE_OPTIONS],
    ..WRAPPER_DEFAULTS
};

const UVX: ProgramSpec = ProgramSpec {
    names: &["uvx"],
    options: UV.options,
    unsafe_options: &[
        UV_UNSAFE_GLOBAL_FLAGS,
        UV_UNSAFE_GLOBAL_VALUE_OPTIONS,
        UV_CONFIGURATION_FILE,
        UV_INSTALLER_FLAGS,
        UV_INSTALLER_VALUE_OPTIONS,
        UV_TOOL_VALUE_OPTIONS,
    ],
    ..WRAPPER_DEFAULTS
};

const RUN_SUBCOMMAND: ProgramSpec = ProgramSpec { names: &["run"], ..WRAPPER_DEFAULTS };

const POETRY: ProgramSpec = ProgramSpec {
    names: &["poetry"],
    options: &[
        OptionGroup::new(Flag, "-V -n -q -v --ansi --no-ansi --no-interaction --quiet --verbose --version"),
        OptionGroup::new(WorkingDirectory, "-C --directory"),
    ],
    unsafe_options: &[OptionGroup::new(Flag, "--no-cache --no-plugins"), OptionGroup::new(Text, "-P --project")],
    operands: OperandKind::ActionNames,
    subcommands: &[RUN_SUBCOMMAND],
    has_global_options: true,
    ..ProgramSpec::DEFAULT
};

const PIPENV: ProgramSpec = ProgramSpec {
    names: &["pipenv"],
    options: &[OptionGroup::new(Flag, "-q -v --quiet --verbose --version")],
    unsafe_options: &[OptionGroup::new(Text, "--pypi-mirror --python")],
    operands: OperandKind::ActionNames,
    subcommands: &[RUN_SUBCOMMAND],
    has_global_options: true,
    ..ProgramSpec::DEFAULT
};

/// Returns false if an operand may be parsed as an option, or is a node ID (pytest's `PATH::TEST_NAME`) such as
/// `..::NAME`, for which pytest imports the `conftest.py` of the parent directory.
fn are_safe_node_ids(operands: &[&str]) -> bool {
    are_non_option_operands(operands) && !operands.iter().any(|operand| operand.contains("..::"))
}

/// Returns false if `source` may be a directory outside the project, whose files the coverage report would list.
fn is_local_coverage_source(source: &str) -> bool {
    !source.starts_with(['/', '~']) && !source.contains("..")
}

/// Returns false for a coverage report that is written to a file, such as `html:DIRECTORY`.
fn is_terminal_report(value: &str) -> bool {
    matches!(value, "" | "term" | "term-missing" | "term:skip-covered" | "term-missing:skip-covered")
}

/// Returns true for `-p no:PLUGIN`, which disables a plugin, and false for `-p MODULE`, which imports that module.
fn is_plugin_disabling_value(value: &str) -> bool {
    value.starts_with("no:")
}

/// Returns false for a `-W` warning filter that contains `.`, because Python imports the module of a warning category
/// that is written as `MODULE.CLASS`. The filter must also satisfy [`is_non_option_value`].
pub fn is_builtin_warning_filter(value: &str) -> bool {
    is_non_option_value(value) && !value.contains('.')
}

/// Returns true if `value` has only the characters of a dotted Python module name, so that it has no `/`.
fn is_module_name(value: &str) -> bool {
    value.chars().all(|character| character.is_alphanumeric() || matches!(character, '.' | '_'))
}
