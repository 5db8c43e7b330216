//! Interpreters of general-purpose languages, and programs of which only the option syntax is known.
//!
//! An unsafe `Script` option supplies inline code. `--env-file` is `Text`, so that loading an environment file into a
//! program does not count as reading it.

use super::javascript::BUNX;
use super::python::is_builtin_warning_filter;
use crate::shell::program_spec::OptionKind::{
    CheckedText, Flag, InPlace, InputFile, OptionalText, Script, ScriptFile, Text, WorkingDirectory,
};
use crate::shell::program_spec::{
    Forwarding, OperandKind, OptionGroup, OptionOrder, OptionSyntax, ProgramSpec, ScriptLanguage,
};

pub static SPECS: &[ProgramSpec] =
    &[PYTHON, NODE, BUN, DENO, PERL, RUBY, PHP, LUA, RSCRIPT, OSASCRIPT, JAVA, TERRAFORM, TOFU, FFMPEG, XCODEBUILD];

/// An interpreter whose first operand is a script file, which receives the later arguments.
const SCRIPT_FILE_DEFAULTS: ProgramSpec = ProgramSpec {
    option_order: OptionOrder::BeforeOperands,
    operands: OperandKind::MayRead,
    are_operands_safe: has_no_stdin_or_remote_script_operand,
    forwarding: Forwarding::AfterFirstOperand(&ProgramSpec::UNSPECIFIED),
    ..ProgramSpec::DEFAULT
};

/// An interpreter that parses further options after inline code, as in `osascript -e LINE -e LINE`.
const OPTIONS_AFTER_CODE_DEFAULTS: ProgramSpec =
    ProgramSpec { option_order: OptionOrder::Anywhere, ..SCRIPT_FILE_DEFAULTS };

/// An interpreter that treats the operands after its code as files, which it reads or edits in place.
const CODE_THEN_FILES_DEFAULTS: ProgramSpec = ProgramSpec {
    option_order: OptionOrder::BeforeOperands,
    operands: OperandKind::ScriptThenReads(ScriptLanguage::Code),
    ..ProgramSpec::DEFAULT
};

const PYTHON: ProgramSpec = ProgramSpec {
    names: &["python", "python3"],
    options: &[
        OptionGroup::new(Flag, "-B -E -I -O -P -S -V -b -h -q -s -u -v --help --version"),
        OptionGroup::new(CheckedText(is_builtin_warning_filter), "-W"),
        // The value is a module name, and not code in any language. It replaces the script file and ends the options.
        OptionGroup::new(Script, "-m"),
    ],
    unsafe_options: &[
        OptionGroup::new(Flag, "-d -i -x"),
        OptionGroup::new(Text, "-X --check-hash-based-pycs"),
        OptionGroup::new(Script, "-c"),
    ],
    ..SCRIPT_FILE_DEFAULTS
};

const NODE: ProgramSpec = ProgramSpec {
    names: &["node"],
    options: &[
        OptionGroup::new(
            Flag,
            "-c -h -v --check --enable-source-maps --experimental-strip-types --experimental-vm-modules --help \
             --no-deprecation --no-warnings --test --test-only --trace-warnings --version",
        ),
        OptionGroup::new(OptionalText, "--max-old-space-size"),
        OptionGroup::new(Text, "--test-concurrency --test-name-pattern --test-skip-pattern --test-timeout"),
    ],
    unsafe_options: &[
        OptionGroup::new(Flag, "-i --interactive --watch"),
        OptionGroup::new(OptionalText, "--inspect --inspect-brk --inspect-wait"),
        OptionGroup::new(
            Text,
            "-C --conditions --disable-warning --env-file --env-file-if-exists --input-type --run --test-reporter \
             --title --unhandled-rejections --watch-path",
        ),
        OptionGroup::new(InputFile, "-r --experimental-loader --import --loader --require"),
        OptionGroup::new(Script, "-e -p -pe --eval --print"),
    ],
    option_syntax: OptionSyntax::Unclustered,
    ..OPTIONS_AFTER_CODE_DEFAULTS
};

/// The first operand is a subcommand, a package script or a script file.
const BUN: ProgramSpec = ProgramSpec { names: &["bun"], subcommands: &[BUN_RUN, BUN_X], ..BUN_RUN };

const BUN_RUN: ProgramSpec = ProgramSpec {
    names: &["run", "test"],
    options: &[
        OptionGroup::new(Flag, "-b -v --bun --if-present --no-env-file --no-install --silent --smol --version"),
        OptionGroup::new(WorkingDirectory, "--cwd"),
    ],
    unsafe_options: &[
        OptionGroup::new(Flag, "-i --hot --watch"),
        OptionGroup::new(Text, "-F --conditions --env-file --filter --install --port --shell"),
        OptionGroup::new(InputFile, "-r --import --preload --require"),
        OptionGroup::new(Script, "-e -p --eval --print"),
    ],
    ..SCRIPT_FILE_DEFAULTS
};

const BUN_X: ProgramSpec = ProgramSpec { names: &["x"], ..BUNX };

const DENO_FLAGS: OptionGroup =
    OptionGroup::new(Flag, "-q --cached-only --no-config --no-lock --no-npm --no-remote --quiet");
const DENO_UNSAFE_OPTIONAL_VALUE_OPTIONS: OptionGroup =
    OptionGroup::new(OptionalText, "--env-file --reload --v8-flags");
const DENO_UNSAFE_VALUE_OPTIONS: OptionGroup = OptionGroup::new(Text, "--conditions --ext --location --seed");
const DENO_INPUT_FILES: OptionGroup =
    OptionGroup::new(InputFile, "-c --cert --config --import-map --preload --require");

/// The first operand is a subcommand or a script file.
const DENO: ProgramSpec = ProgramSpec { names: &["deno"], subcommands: &[DENO_RUN, DENO_EVAL], ..DENO_RUN };

const DENO_RUN: ProgramSpec = ProgramSpec {
    names: &["run", "test"],
    options: &[DENO_FLAGS],
    unsafe_options: &[
        DENO_UNSAFE_OPTIONAL_VALUE_OPTIONS,
        DENO_UNSAFE_VALUE_OPTIONS,
        DENO_INPUT_FILES,
        OptionGroup::new(Flag, "-A --allow-all"),
        OptionGroup::new(
            OptionalText,
            "--allow-env --allow-ffi --allow-import --allow-net --allow-read --allow-run --allow-sys --allow-write",
        ),
    ],
    ..SCRIPT_FILE_DEFAULTS
};

const DENO_EVAL: ProgramSpec = ProgramSpec {
    names: &["eval"],
    options: &[DENO_FLAGS, OptionGroup::new(Flag, "-p --print")],
    unsafe_options: &[DENO_UNSAFE_OPTIONAL_VALUE_OPTIONS, DENO_UNSAFE_VALUE_OPTIONS, DENO_INPUT_FILES],
    ..CODE_THEN_FILES_DEFAULTS
};

/// The octal value of `-0` or `-l` ends at the first character that is not an octal digit, and further short options
/// may follow, as in `-0777pe`. Listing the digits as flags splits such a cluster correctly.
const OCTAL_DIGITS: OptionGroup = OptionGroup::new(Flag, "-0 -1 -2 -3 -4 -5 -6 -7");

const PERL: ProgramSpec = ProgramSpec {
    names: &["perl"],
    options: &[
        OCTAL_DIGITS,
        OptionGroup::new(Flag, "-T -W -X -a -c -l -n -p -t -v -w"),
        OptionGroup::new(InPlace, "-i"),
    ],
    unsafe_options: &[
        OptionGroup::new(Flag, "-S -U -f -s -u"),
        // perl evaluates the values of `-F`, `-M`, `-d` and `-m` as code.
        OptionGroup::new(OptionalText, "-C -D -F -M -V -d -m -x"),
        OptionGroup::new(Text, "-I"),
        OptionGroup::new(Script, "-E -e"),
    ],
    ..CODE_THEN_FILES_DEFAULTS
};

const RUBY: ProgramSpec = ProgramSpec {
    names: &["ruby"],
    options: &[
        OCTAL_DIGITS,
        OptionGroup::new(Flag, "-a -c -l -n -p -v -w --verbose --version"),
        OptionGroup::new(InPlace, "-i"),
        OptionGroup::new(WorkingDirectory, "-C"),
    ],
    unsafe_options: &[
        OptionGroup::new(Flag, "-S -d -s"),
        OptionGroup::new(OptionalText, "-F -W -x"),
        OptionGroup::new(Text, "-E -I -r --disable --enable --encoding"),
        OptionGroup::new(Script, "-e"),
    ],
    ..CODE_THEN_FILES_DEFAULTS
};

const PHP: ProgramSpec = ProgramSpec {
    names: &["php"],
    options: &[
        OptionGroup::new(Flag, "-l -m -n -q -v --modules --no-php-ini --syntax-check --version"),
        OptionGroup::new(ScriptFile, "-f --file"),
    ],
    unsafe_options: &[
        // `-i` prints the environment.
        OptionGroup::new(Flag, "-a -i --info --interactive"),
        OptionGroup::new(Text, "-S -d -t -z --define --docroot --server --zend-extension"),
        OptionGroup::new(InputFile, "-c --php-ini"),
        OptionGroup::new(ScriptFile, "-F --process-file"),
        OptionGroup::new(Script, "-B -E -R -r --process-begin --process-code --process-end --run"),
    ],
    ..OPTIONS_AFTER_CODE_DEFAULTS
};

const LUA: ProgramSpec = ProgramSpec {
    names: &["lua"],
    options: &[OptionGroup::new(Flag, "-E -W -v")],
    unsafe_options: &[OptionGroup::new(Flag, "-i"), OptionGroup::new(Text, "-l"), OptionGroup::new(Script, "-e")],
    ..OPTIONS_AFTER_CODE_DEFAULTS
};

const RSCRIPT: ProgramSpec = ProgramSpec {
    names: &["Rscript"],
    options: &[OptionGroup::new(Flag, "--no-environ --no-init-file --no-site-file --vanilla --verbose --version")],
    unsafe_options: &[OptionGroup::new(OptionalText, "--default-packages"), OptionGroup::new(Script, "-e")],
    option_syntax: OptionSyntax::Unclustered,
    ..OPTIONS_AFTER_CODE_DEFAULTS
};

const OSASCRIPT: ProgramSpec = ProgramSpec {
    names: &["osascript"],
    options: &[OptionGroup::new(Text, "-l -s")],
    unsafe_options: &[OptionGroup::new(Flag, "-i"), OptionGroup::new(Script, "-e")],
    ..OPTIONS_AFTER_CODE_DEFAULTS
};

/// A program whose long options have one dash, so that `-auto-approve` is not a cluster of short options.
const SINGLE_DASH_DEFAULTS: ProgramSpec =
    ProgramSpec { option_syntax: OptionSyntax::Unclustered, ..ProgramSpec::UNSPECIFIED };

const JAVA: ProgramSpec = ProgramSpec { names: &["java"], ..SINGLE_DASH_DEFAULTS };
const TERRAFORM: ProgramSpec = ProgramSpec { names: &["terraform"], ..SINGLE_DASH_DEFAULTS };
const TOFU: ProgramSpec = ProgramSpec { names: &["tofu"], ..SINGLE_DASH_DEFAULTS };
const FFMPEG: ProgramSpec = ProgramSpec { names: &["ffmpeg"], ..SINGLE_DASH_DEFAULTS };
const XCODEBUILD: ProgramSpec = ProgramSpec { names: &["xcodebuild"], ..SINGLE_DASH_DEFAULTS };

/// Returns false if the first operand, which names the script, is `-` (stdin), or is a URL or a registry package, as
/// deno permits. Returns true if there is no operand.
fn has_no_stdin_or_remote_script_operand(operands: &[&str]) -> bool {
    const REMOTE_SCHEMES: [&str; 5] = ["data", "http", "https", "jsr", "npm"];
    operands.first().is_none_or(|operand| {
        let scheme = operand.split_once(':').map(|(scheme, _)| scheme.to_ascii_lowercase());
        *operand != "-" && scheme.is_none_or(|scheme| !REMOTE_SCHEMES.contains(&scheme.as_str()))
    })
}
