//! Shells, which run an inline script, a script file or their stdin.

use crate::shell::program_spec::OptionKind::{
    CheckedText, Flag, InputFile, OutputFile, ScriptFile, ShellScript, Text, WorkingDirectory,
};
use crate::shell::program_spec::{InnerSyntax, OperandKind, OptionGroup, OptionSyntax, ProgramSpec, WrapperSpec};

pub static SPECS: &[ProgramSpec] = &[SH, BASH, ZSH, DASH, KSH, FISH, POWERSHELL];

const POSIX_FLAGS: OptionGroup = OptionGroup::new(Flag, "-c -e -l -n -s -u -v -x");
/// `-o NAME` sets the shell option `NAME`, as in `-o pipefail`.
const NAMED_OPTION: OptionGroup = OptionGroup::new(CheckedText(is_tracing_or_error_option), "-o");
/// These flags change how the script is expanded or which files the shell sources. `-i` also makes the shell ignore
/// `-n`.
const UNSAFE_POSIX_FLAGS: OptionGroup = OptionGroup::new(Flag, "-C -E -a -b -f -i -m -p");

const DEFAULTS: ProgramSpec = ProgramSpec {
    options: &[POSIX_FLAGS, NAMED_OPTION],
    unsafe_options: &[UNSAFE_POSIX_FLAGS],
    option_syntax: OptionSyntax::Shell,
    operands: OperandKind::MayRead,
    wrapper: Some(WrapperSpec { inner_syntax: InnerSyntax::Shell, ..WrapperSpec::DEFAULT }),
    ..ProgramSpec::DEFAULT
};

/// `sh` is bash on macOS and on some Linux distributions.
const SH: ProgramSpec = ProgramSpec { names: &["sh"], unsafe_options: BASH.unsafe_options, ..DEFAULTS };

const BASH: ProgramSpec = ProgramSpec {
    names: &["bash"],
    options: &[POSIX_FLAGS, NAMED_OPTION, OptionGroup::new(Flag, "--login --noprofile --norc --verbose")],
    unsafe_options: &[
        UNSAFE_POSIX_FLAGS,
        OptionGroup::new(Flag, "-B -H -P -T -h -k -r -t --debugger --noediting --posix --restricted --version"),
        OptionGroup::new(Text, "-O"),
        OptionGroup::new(InputFile, "--init-file --rcfile"),
    ],
    ..DEFAULTS
};

const ZSH: ProgramSpec = ProgramSpec {
    names: &["zsh"],
    options: &[POSIX_FLAGS, NAMED_OPTION, OptionGroup::new(Flag, "--login --no-rcs")],
    unsafe_options: &[UNSAFE_POSIX_FLAGS, OptionGroup::new(Text, "--emulate")],
    ..DEFAULTS
};

const DASH: ProgramSpec = ProgramSpec { names: &["dash", "ash"], ..DEFAULTS };

const KSH: ProgramSpec = ProgramSpec { names: &["ksh"], ..DEFAULTS };

const FISH: ProgramSpec = ProgramSpec {
    names: &["fish"],
    options: &[OptionGroup::new(Flag, "-N -P -l -n --login --no-config --no-execute --private")],
    unsafe_options: &[
        OptionGroup::new(Flag, "-i --interactive"),
        OptionGroup::new(Text, "-d -f --debug --features"),
        OptionGroup::new(OutputFile, "-o -p --debug-output --profile --profile-startup"),
        // fish has other quoting rules, so the analysis of its scripts is only approximate.
        OptionGroup::new(ShellScript, "-C -c --command --init-command"),
    ],
    ..DEFAULTS
};

/// The options are case-insensitive, and are listed in lower case.
const POWERSHELL: ProgramSpec = ProgramSpec {
    names: &["pwsh", "powershell"],
    unsafe_options: &[
        OptionGroup::new(
            Flag,
            "-c -command -commandwithargs -cwa -i -interactive -l -login -mta -noe -noexit -nol -nologo -noni \
             -noninteractive -nop -noprofile -noprofileloadtime -sta",
        ),
        OptionGroup::new(
            Text,
            "-config -configurationname -custompipename -e -ec -encodedcommand -ep -ex -executionpolicy -if -inp \
             -inputformat -o -of -outputformat -w -windowstyle",
        ),
        OptionGroup::new(InputFile, "-configurationfile -settings -settingsfile"),
        OptionGroup::new(ScriptFile, "-f -file"),
        OptionGroup::new(WorkingDirectory, "-wd -workingdirectory"),
    ],
    option_syntax: OptionSyntax::Unclustered,
    wrapper: Some(WrapperSpec { inner_syntax: InnerSyntax::PowerShell, ..WrapperSpec::DEFAULT }),
    ..ProgramSpec::DEFAULT
};

/// Returns true for the `-o` options that affect only tracing and error handling, and not what the script means.
fn is_tracing_or_error_option(value: &str) -> bool {
    matches!(value, "errexit" | "nounset" | "pipefail" | "verbose" | "xtrace")
}
