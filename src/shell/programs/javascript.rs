//! The JavaScript package managers, test runners, compiler and linter.

use super::validators::{are_non_option_operands, is_non_option_value};
use crate::shell::program_spec::OptionKind::{
    CheckedText, Flag, InputFile, MetadataPath, OptionalCheckedText, OptionalText, OutputFile, ShellScript, Text,
    WorkingDirectory,
};
use crate::shell::program_spec::{
    Forwarding, OperandKind, OptionGroup, OptionOrder, OptionSyntax, ProgramSpec, WrapperSpec,
};

pub static SPECS: &[ProgramSpec] = &[NPM, PNPM, YARN, NPX, BUNX, JEST, VITEST, TSC, ESLINT];

/// None of these programs accepts `-nVALUE` as getopt does. To npm, `-name` is `--name`.
const DEFAULTS: ProgramSpec = ProgramSpec {
    option_syntax: OptionSyntax::Unclustered,
    option_order: OptionOrder::Anywhere,
    ..ProgramSpec::DEFAULT
};

const WRAPPER_DEFAULTS: ProgramSpec = ProgramSpec { wrapper: Some(WrapperSpec::DEFAULT), ..DEFAULTS };

/// The arguments of a package.json script or of a task of the mise task runner. The program that receives them is not
/// known, so this spec must be safe for each common test runner: each listed option is harmless or rejected in `go
/// test`, jest, vitest, pytest and `cargo test`. The one exception is that jest reads `-run`, `-count` and `-timeout`
/// as clusters of short options that contain `-u`, which updates the project's snapshots.
pub const TEST_RUNNER: ProgramSpec = ProgramSpec {
    names: &["(test runner)"],
    options: &[
        OptionGroup::new(
            Flag,
            "-failfast -q -race -short -v -vv -x --check --ci --coverage --detectOpenHandles --forceExit --no-cache \
             --no-color --no-coverage --noEmit --nocapture --passWithNoTests --quiet --run --runInBand --silent \
             --verbose",
        ),
        OptionGroup::new(OptionalCheckedText(is_boolean_or_number), "--bail --watch --watchAll"),
        OptionGroup::new(
            CheckedText(is_safe_runner_value),
            "-count -k -run -t -tags -timeout --grep --max-warnings --testNamePattern --testPathPattern \
             --testPathPatterns --testTimeout",
        ),
        OptionGroup::new(CheckedText(is_builtin_reporter), "--reporter"),
    ],
    operands: OperandKind::Reads,
    are_operands_safe: are_safe_runner_operands,
    ..DEFAULTS
};

/// A package script that is run as a subcommand, and receives all later arguments.
const PACKAGE_SCRIPT: ProgramSpec = ProgramSpec {
    names: &["test", "lint", "build", "typecheck"],
    forwarding: Forwarding::AfterSeparator(&TEST_RUNNER),
    ..TEST_RUNNER
};

const NPM_UNSAFE_FLAGS: OptionGroup = OptionGroup::new(Flag, "-f -g -y --force --global --no --yes");
const NPM_UNSAFE_VALUE_OPTIONS: OptionGroup =
    OptionGroup::new(Text, "--cache --node-options --otp --registry --script-shell --tag");
const NPM_CONFIGURATION_FILES: OptionGroup = OptionGroup::new(InputFile, "--globalconfig --userconfig");
const NPM_CALL_OPTIONS: OptionGroup = OptionGroup::new(ShellScript, "-c --call");

/// `--filter`, `--dir` and `--cwd` are absent: npm reads them as unknown boolean options, so it would use the next
/// argument as the subcommand.
const NPM: ProgramSpec = ProgramSpec {
    names: &["npm"],
    options: &[
        OptionGroup::new(
            Flag,
            "-q -s -v --if-present --ignore-scripts --include-workspace-root --no-color --offline --quiet --silent \
             --verbose --version --workspaces",
        ),
        OptionGroup::new(CheckedText(is_safe_npm_value), "-w --loglevel --workspace"),
    ],
    unsafe_options: &[
        NPM_UNSAFE_FLAGS,
        NPM_UNSAFE_VALUE_OPTIONS,
        NPM_CONFIGURATION_FILES,
        // npm expands `${NAME}` in this path from the environment, and prints the result in an error message.
        OptionGroup::new(WorkingDirectory, "-C --prefix"),
    ],
    operands: OperandKind::ActionNames,
    subcommands: &[NPM_RUN, NPM_TEST, NPM_LIST, NPM_EXEC],
    has_global_options: true,
    ..DEFAULTS
};

/// npm parses its own options after the script name too, so only the arguments after `--` are forwarded as written.
const NPM_RUN: ProgramSpec = ProgramSpec {
    names: &["run", "run-script"],
    operands: OperandKind::ActionNames,
    are_operands_safe: has_script_name,
    forwarding: Forwarding::AfterSeparator(&TEST_RUNNER),
    ..DEFAULTS
};

const NPM_TEST: ProgramSpec = ProgramSpec {
    names: &["test", "t"],
    operands: OperandKind::Reads,
    are_operands_safe: are_safe_runner_operands,
    ..NPM_RUN
};

const NPM_LIST: ProgramSpec = ProgramSpec {
    names: &["ls", "list"],
    options: &[
        OptionGroup::new(Flag, "-a -l -p --all --dev --json --long --package-lock-only --parseable --prod"),
        OptionGroup::new(CheckedText(is_non_option_value), "--depth --include --omit"),
    ],
    operands: OperandKind::Text,
    ..DEFAULTS
};

const NPM_EXEC: ProgramSpec = ProgramSpec {
    names: &["exec", "x"],
    unsafe_options: &[NPM_CALL_OPTIONS, OptionGroup::new(Text, "--package")],
    are_operands_safe: is_inner_command_unambiguous,
    ..WRAPPER_DEFAULTS
};

const NPX: ProgramSpec = ProgramSpec {
    names: &["npx"],
    options: &[OptionGroup::new(Flag, "-q -s --no-install --offline --prefer-offline --quiet --silent")],
    unsafe_options: &[
        NPM_CALL_OPTIONS,
        NPM_UNSAFE_FLAGS,
        NPM_UNSAFE_VALUE_OPTIONS,
        NPM_CONFIGURATION_FILES,
        OptionGroup::new(Text, "-p -w --loglevel --package --shell --workspace"),
        OptionGroup::new(MetadataPath, "--prefix"),
    ],
    ..WRAPPER_DEFAULTS
};

/// `-w` is the boolean `--workspace-root`, unlike npm's `-w`.
const PNPM_FLAGS: OptionGroup =
    OptionGroup::new(Flag, "-r -w --aggregate-output --no-color --parallel --recursive --stream --workspace-root");
const PNPM_VALUE_OPTIONS: OptionGroup =
    OptionGroup::new(CheckedText(is_safe_pnpm_value), "-F --filter --filter-prod --loglevel --workspace-concurrency");
const PNPM_DIRECTORY: OptionGroup = OptionGroup::new(WorkingDirectory, "-C --dir");
const PNPM_SCRIPT_FLAGS: OptionGroup = OptionGroup::new(Flag, "-s --if-present --silent");
const PNPM_GLOBAL_PACKAGE_FLAGS: OptionGroup = OptionGroup::new(Flag, "-g --global");
const PNPM_SHELL_MODE: OptionGroup = OptionGroup::new(Flag, "-c --shell-mode");
const PNPM_PACKAGE_OPTIONS: OptionGroup = OptionGroup::new(Text, "--allow-build --package");
const PNPM_UNSAFE_VALUE_OPTIONS: OptionGroup = OptionGroup::new(Text, "--env-file --registry --reporter --store-dir");

const PNPM_DEFAULTS: ProgramSpec = ProgramSpec {
    options: &[PNPM_FLAGS, PNPM_VALUE_OPTIONS, PNPM_DIRECTORY],
    unsafe_options: &[PNPM_UNSAFE_VALUE_OPTIONS],
    ..DEFAULTS
};

const PNPM: ProgramSpec = ProgramSpec {
    names: &["pnpm"],
    runs_unlisted_subcommands: true,
    options: &[
        PNPM_FLAGS,
        PNPM_VALUE_OPTIONS,
        PNPM_DIRECTORY,
        PNPM_SCRIPT_FLAGS,
        OptionGroup::new(Flag, "-v --version"),
    ],
    unsafe_options: &[PNPM_UNSAFE_VALUE_OPTIONS, PNPM_GLOBAL_PACKAGE_FLAGS, PNPM_SHELL_MODE, PNPM_PACKAGE_OPTIONS],
    operands: OperandKind::ActionNames,
    subcommands: &[PACKAGE_SCRIPT, PNPM_RUN, PNPM_LIST, PNPM_EXEC, PNPM_DLX],
    ..PNPM_DEFAULTS
};

const PNPM_RUN: ProgramSpec = ProgramSpec {
    names: &["run"],
    options: &[PNPM_FLAGS, PNPM_VALUE_OPTIONS, PNPM_DIRECTORY, PNPM_SCRIPT_FLAGS],
    option_order: OptionOrder::BeforeOperands,
    operands: OperandKind::ActionNames,
    forwarding: Forwarding::AfterFirstOperand(&TEST_RUNNER),
    ..PNPM_DEFAULTS
};

const PNPM_LIST: ProgramSpec = ProgramSpec {
    names: &["ls", "list"],
    options: &[
        PNPM_FLAGS,
        PNPM_VALUE_OPTIONS,
        PNPM_DIRECTORY,
        OptionGroup::new(Flag, "-D -P --dev --json --long --no-optional --only-projects --parseable --prod"),
        OptionGroup::new(CheckedText(is_non_option_value), "--depth"),
    ],
    unsafe_options: &[PNPM_UNSAFE_VALUE_OPTIONS, PNPM_GLOBAL_PACKAGE_FLAGS],
    operands: OperandKind::Text,
    ..PNPM_DEFAULTS
};

const PNPM_EXEC: ProgramSpec = ProgramSpec {
    names: &["exec"],
    unsafe_options: &[PNPM_UNSAFE_VALUE_OPTIONS, PNPM_SHELL_MODE],
    wrapper: Some(WrapperSpec::DEFAULT),
    ..PNPM_DEFAULTS
};

const PNPM_DLX: ProgramSpec = ProgramSpec {
    names: &["dlx"],
    options: &[],
    unsafe_options: &[PNPM_UNSAFE_VALUE_OPTIONS, PNPM_SHELL_MODE, PNPM_PACKAGE_OPTIONS],
    ..PNPM_EXEC
};

const YARN: ProgramSpec = ProgramSpec {
    names: &["yarn"],
    runs_unlisted_subcommands: true,
    options: &[
        OptionGroup::new(Flag, "-s -v --non-interactive --offline --silent --version"),
        OptionGroup::new(WorkingDirectory, "--cwd"),
    ],
    unsafe_options: &[
        OptionGroup::new(Text, "--cache-folder --modules-folder --mutex --registry"),
        OptionGroup::new(InputFile, "--use-yarnrc"),
    ],
    operands: OperandKind::ActionNames,
    subcommands: &[PACKAGE_SCRIPT, YARN_RUN, YARN_LIST, YARN_EXEC, YARN_DLX],
    ..DEFAULTS
};

const YARN_RUN: ProgramSpec = ProgramSpec {
    names: &["run"],
    options: &[OptionGroup::new(Flag, "-s --silent")],
    option_order: OptionOrder::BeforeOperands,
    operands: OperandKind::ActionNames,
    forwarding: Forwarding::AfterFirstOperand(&TEST_RUNNER),
    ..DEFAULTS
};

/// Yarn has no `ls`: it would run a package script of that name.
const YARN_LIST: ProgramSpec = ProgramSpec {
    names: &["list"],
    options: &[
        OptionGroup::new(Flag, "--json"),
        OptionGroup::new(CheckedText(is_non_option_value), "--depth --pattern"),
    ],
    operands: OperandKind::Text,
    ..DEFAULTS
};

const YARN_EXEC: ProgramSpec =
    ProgramSpec { names: &["exec"], are_operands_safe: is_inner_command_unambiguous, ..WRAPPER_DEFAULTS };

const YARN_DLX: ProgramSpec = ProgramSpec {
    names: &["dlx"],
    options: &[OptionGroup::new(Flag, "-q --quiet")],
    unsafe_options: &[OptionGroup::new(Text, "-p --package")],
    ..WRAPPER_DEFAULTS
};

pub const BUNX: ProgramSpec = ProgramSpec {
    names: &["bunx"],
    options: &[OptionGroup::new(Flag, "--bun --no-install --silent --verbose")],
    unsafe_options: &[OptionGroup::new(Text, "-p --package")],
    ..WRAPPER_DEFAULTS
};

const JEST: ProgramSpec = ProgramSpec {
    names: &["jest"],
    options: &[
        OptionGroup::new(
            Flag,
            "-e -f -h -i -o --ci --colors --detectOpenHandles --expand --findRelatedTests --forceExit --help --json \
             --listTests --no-cache --no-color --no-coverage --noStackTrace --onlyChanged --onlyFailures \
             --passWithNoTests --runInBand --runTestsByPath --version",
        ),
        OptionGroup::new(
            OptionalCheckedText(is_boolean_or_number),
            "--bail --coverage --silent --verbose --watch --watchAll",
        ),
        OptionGroup::new(
            CheckedText(is_non_option_value),
            "-t -w --changedSince --maxWorkers --selectProjects --shard --testNamePattern --testPathIgnorePatterns \
             --testPathPattern --testPathPatterns --testTimeout",
        ),
        OptionGroup::new(OutputFile, "--outputFile"),
    ],
    unsafe_options: &[
        OptionGroup::new(Flag, "-u --clearCache --updateSnapshot"),
        OptionGroup::new(InputFile, "-c --config"),
        // jest expands `<rootDir>` in these paths.
        OptionGroup::new(OutputFile, "--cacheDirectory --coverageDirectory"),
    ],
    operands: OperandKind::Reads,
    are_operands_safe: are_safe_runner_operands,
    ..DEFAULTS
};

const VITEST: ProgramSpec = ProgramSpec {
    names: &["vitest"],
    options: &[
        OptionGroup::new(Flag, "-h -v --help --no-cache --no-color --no-coverage --passWithNoTests --run --version"),
        OptionGroup::new(OptionalCheckedText(is_boolean_or_number), "--coverage --silent --watch"),
        OptionGroup::new(
            CheckedText(is_non_option_value),
            "-t --bail --exclude --maxWorkers --project --retry --shard --testNamePattern --testTimeout",
        ),
        OptionGroup::new(CheckedText(is_builtin_reporter), "--reporter"),
        OptionGroup::new(OutputFile, "--outputFile"),
    ],
    unsafe_options: &[
        OptionGroup::new(OptionalText, "-u --update"),
        OptionGroup::new(InputFile, "-c --config"),
        OptionGroup::new(MetadataPath, "-r --dir --root"),
    ],
    operands: OperandKind::Reads,
    are_operands_safe: are_safe_runner_operands,
    ..DEFAULTS
};

const TSC: ProgramSpec = ProgramSpec {
    names: &["tsc"],
    options: &[
        OptionGroup::new(
            Flag,
            "-b -h -noEmit -v --allowJs --build --checkJs --esModuleInterop --help --listFiles --noEmit \
             --noUnusedLocals --noUnusedParameters --pretty --showConfig --skipLibCheck --strict --version",
        ),
        OptionGroup::new(CheckedText(is_non_option_value), "-m -t --jsx --lib --module --moduleResolution --target"),
        OptionGroup::new(InputFile, "-p -project --project"),
        OptionGroup::new(OutputFile, "-declarationDir -outDir -outFile --declarationDir --outDir --outFile"),
    ],
    unsafe_options: &[
        OptionGroup::new(Flag, "--clean --init"),
        OptionGroup::new(OutputFile, "--generateTrace --tsBuildInfoFile"),
    ],
    operands: OperandKind::Reads,
    are_operands_safe: are_safe_paths_without_backslash,
    ..DEFAULTS
};

const ESLINT: ProgramSpec = ProgramSpec {
    names: &["eslint"],
    options: &[
        OptionGroup::new(
            Flag,
            "-h -v --cache --fix-dry-run --help --no-cache --no-color --no-error-on-unmatched-pattern --no-fix \
             --no-warn-ignored --quiet --report-unused-disable-directives --version",
        ),
        OptionGroup::new(CheckedText(is_non_option_value), "--ext --ignore-pattern --max-warnings"),
        OptionGroup::new(CheckedText(is_builtin_formatter), "-f --format"),
        OptionGroup::new(OutputFile, "-o --output-file"),
    ],
    unsafe_options: &[
        OptionGroup::new(Flag, "--fix --init"),
        OptionGroup::new(Text, "--parser --plugin --rule"),
        OptionGroup::new(InputFile, "-c --config"),
        // Without `--cache`, eslint deletes this file.
        OptionGroup::new(OutputFile, "--cache-file --cache-location"),
    ],
    operands: OperandKind::Reads,
    are_operands_safe: are_safe_paths_without_backslash,
    ..DEFAULTS
};

/// Returns false if an operand may be parsed as an option, satisfies [`selects_non_test_action`] or has a `..`
/// component. A package script resolves `..` against the package's directory, which may be an ancestor of the working
/// directory, so the path may differ from the one that was analysed.
fn are_safe_runner_operands(operands: &[&str]) -> bool {
    are_non_option_operands(operands)
        && operands.iter().all(|operand| !selects_non_test_action(operand) && !has_parent_component(operand))
}

/// Returns true if `path` has a `..` component. The path is also split at `\`, which is a separator for tsc and eslint,
/// and at `:`, because pytest reads `PATH::TEST_NAME`.
fn has_parent_component(path: &str) -> bool {
    path.split(['/', '\\', ':']).any(|component| component == "..")
}

/// Returns false if an operand may be parsed as an option, or contains `\`, which tsc and eslint convert to `/` on
/// every platform.
fn are_safe_paths_without_backslash(operands: &[&str]) -> bool {
    are_non_option_operands(operands) && !operands.iter().any(|operand| operand.contains('\\'))
}

/// Returns true if `argument` may make a runner do something other than run tests: `:::` makes the mise task runner
/// start a further task, `init` is a vitest subcommand that installs packages, and Go downloads `MODULE@VERSION`.
fn selects_non_test_action(argument: &str) -> bool {
    matches!(argument, ":::" | "init") || argument.contains('@')
}

/// Returns false if the option value `value` would be unsafe as an operand, or is an absolute path. A test runner that
/// splits the option differently receives the value as an operand: pytest reads `-run PATH` as `-r un PATH`.
fn is_safe_runner_value(value: &str) -> bool {
    let is_external_path = value.starts_with('/') || has_parent_component(value);
    is_non_option_value(value) && !selects_non_test_action(value) && !is_external_path
}

/// Returns true if `value` names a built-in reporter that only prints. A reporter that is not listed here may be loaded
/// as a module or write files.
fn is_builtin_reporter(value: &str) -> bool {
    matches!(value, "basic" | "default" | "dot" | "json" | "line" | "list" | "spec" | "tap" | "verbose")
}

/// Returns true if `value` names a built-in formatter of eslint. eslint loads a formatter that is not built in as a
/// module.
fn is_builtin_formatter(value: &str) -> bool {
    matches!(value, "html" | "json" | "json-with-metadata" | "stylish")
}

/// Always returns false, so that `allow` never covers `npm exec` or `yarn exec`: their operands do not determine which
/// program runs. Both also parse their own options after the inner program, as in `npm exec echo --package=NAME`. And
/// `npm exec --offline true PROGRAM` runs `PROGRAM`, because the boolean option `--offline` consumes `true`.
fn is_inner_command_unambiguous(_operands: &[&str]) -> bool {
    false
}

/// Returns false if there is no operand before `--`, as in `npm run -- SCRIPT`. The analysis would then treat `SCRIPT`
/// as a path that is forwarded to the script, although npm runs it as the script.
fn has_script_name(operands: &[&str]) -> bool {
    !operands.is_empty()
}

/// Returns true if `value` is `true`, `false` or an unsigned integer. In `--boolean-option=VALUE`, an option parser may
/// treat a `VALUE` of a different form as an operand.
fn is_boolean_or_number(value: &str) -> bool {
    matches!(value, "true" | "false") || value.parse::<u32>().is_ok()
}

/// Returns false if npm would read `value` as the next option, or expand `${NAME}` in it from the environment. Unlike
/// [`is_non_option_value`], this accepts a leading `@`, because a scoped package name starts with `@`.
fn is_safe_npm_value(value: &str) -> bool {
    !value.starts_with('-') && !value.contains("${")
}

/// Returns false if `value` fails [`is_safe_npm_value`] or contains `[-`. pnpm passes the `REVISION` of the package
/// selector `--filter [REVISION]` to git, which parses it as an option if it starts with `-`.
fn is_safe_pnpm_value(value: &str) -> bool {
    is_safe_npm_value(value) && !value.contains("[-")
}
