//! Programs and shell builtins whose purpose is to run another command.

use crate::shell::program_spec::OptionKind::{
    Flag, InputFile, Mode, OptionalText, OutputFile, ShellScript, Text, WorkingDirectory,
};
use crate::shell::program_spec::{
    ExecutionContext, InnerSyntax, OperandKind, OptionGroup, OptionOrder, ProgramSpec, WrapperSpec,
};

pub static SPECS: &[ProgramSpec] = &[
    XARGS, TIMEOUT, TIME, ENV, COMMAND, SUDO, DOAS, BUILTIN, NOGLOB, EXEC, EVAL, TRAP, NOHUP, SETSID, BUSYBOX,
    UNBUFFER, NICE, IONICE, STDBUF, CAFFEINATE, CHROOT, TASKSET, FLOCK, WATCH, STRACE, SU, SCRIPT,
];

const DEFAULTS: ProgramSpec =
    ProgramSpec { wrapper: Some(WrapperSpec::DEFAULT), exposes_option_values: true, ..ProgramSpec::DEFAULT };
const IN_CURRENT_SHELL: WrapperSpec = WrapperSpec { context: ExecutionContext::CurrentShell, ..WrapperSpec::DEFAULT };
const AFTER_ONE_OPERAND: WrapperSpec = WrapperSpec { leading_operand_count: 1, ..WrapperSpec::DEFAULT };

const XARGS: ProgramSpec = ProgramSpec {
    names: &["xargs"],
    options: &[
        OptionGroup::new(Flag, "-0 -r -t -x --exit --no-run-if-empty --null --verbose"),
        OptionGroup::new(Text, "-E -L -P -d -n -s --delimiter --max-args --max-chars --max-procs"),
    ],
    unsafe_options: &[
        OptionGroup::new(Flag, "-o -p --interactive --open-tty --show-limits"),
        // `-I`, `-J` and `-i` substitute the input into any argument of the inner command.
        OptionGroup::new(Text, "-I -J -R -S --process-slot-var"),
        OptionGroup::new(OptionalText, "-e -i -l --eof --max-lines --replace"),
        OptionGroup::new(InputFile, "-a --arg-file"),
    ],
    wrapper: Some(WrapperSpec { inner_syntax: InnerSyntax::CommandWithInputArguments, ..WrapperSpec::DEFAULT }),
    ..DEFAULTS
};

const TIMEOUT: ProgramSpec = ProgramSpec {
    names: &["timeout", "gtimeout"],
    options: &[
        OptionGroup::new(Flag, "-f -p -v --foreground --preserve-status --verbose"),
        OptionGroup::new(Text, "-k -s --kill-after --signal"),
    ],
    wrapper: Some(AFTER_ONE_OPERAND),
    ..DEFAULTS
};

/// The shell keyword, GNU time and BSD time. The keyword runs an option that it does not know as a command name.
const TIME: ProgramSpec = ProgramSpec {
    names: &["time"],
    options: &[
        OptionGroup::new(Flag, "-a -h -l -p -q -v --append --portability --quiet --verbose"),
        OptionGroup::new(Text, "-f --format"),
        OptionGroup::new(OutputFile, "-o --output"),
    ],
    wrapper: Some(IN_CURRENT_SHELL),
    ..DEFAULTS
};

const ENV: ProgramSpec = ProgramSpec {
    names: &["env"],
    options: &[OptionGroup::new(WorkingDirectory, "-C --chdir")],
    unsafe_options: &[
        // Removing a variable such as `PATH` or `HOME` changes which program runs, or its configuration.
        OptionGroup::new(Flag, "-0 -i -v --debug --ignore-environment --list-signal-handling --null"),
        OptionGroup::new(Text, "-L -P -U -a -u --argv0 --unset"),
        OptionGroup::new(OptionalText, "--block-signal --default-signal --ignore-signal"),
        OptionGroup::new(ShellScript, "-S --split-string"),
    ],
    ..DEFAULTS
};

const COMMAND: ProgramSpec = ProgramSpec {
    names: &["command"],
    options: &[OptionGroup::new(Flag, "-p"), OptionGroup::new(Mode(OperandKind::Text), "-V -v")],
    wrapper: Some(IN_CURRENT_SHELL),
    ..DEFAULTS
};

const SUDO: ProgramSpec = ProgramSpec {
    names: &["sudo"],
    options: &[OptionGroup::new(Flag, "-n --non-interactive")],
    unsafe_options: &[
        OptionGroup::new(
            Flag,
            "-A -B -E -H -K -N -P -S -V -b -i -k -s -v --askpass --background --bell --help --login --no-update \
             --preserve-groups --remove-timestamp --reset-timestamp --set-home --shell --stdin --validate --version",
        ),
        OptionGroup::new(OptionalText, "--preserve-env"),
        OptionGroup::new(
            Text,
            "-C -R -T -U -a -c -g -h -p -r -t -u --auth-type --chroot --close-from --command-timeout --group --host \
             --login-class --other-user --prompt --role --type --user",
        ),
        OptionGroup::new(WorkingDirectory, "-D --chdir"),
        OptionGroup::new(Mode(OperandKind::Text), "-l --list"),
        OptionGroup::new(Mode(OperandKind::Writes), "-e --edit"),
    ],
    ..DEFAULTS
};

const DOAS: ProgramSpec = ProgramSpec {
    names: &["doas"],
    options: &[OptionGroup::new(Flag, "-n")],
    unsafe_options: &[
        OptionGroup::new(Flag, "-L -s"),
        OptionGroup::new(Text, "-a -u"),
        OptionGroup::new(InputFile, "-C"),
    ],
    ..DEFAULTS
};

const BUILTIN: ProgramSpec = ProgramSpec { names: &["builtin"], wrapper: Some(IN_CURRENT_SHELL), ..DEFAULTS };

const NOGLOB: ProgramSpec = ProgramSpec { names: &["noglob"], wrapper: Some(IN_CURRENT_SHELL), ..DEFAULTS };

const EXEC: ProgramSpec = ProgramSpec {
    names: &["exec"],
    // `-a` and `-l` change `argv[0]`, which selects the behaviour of a multi-call binary or a shell.
    unsafe_options: &[OptionGroup::new(Flag, "-c -l"), OptionGroup::new(Text, "-a")],
    ..DEFAULTS
};

const EVAL: ProgramSpec = ProgramSpec {
    names: &["eval"],
    wrapper: Some(WrapperSpec { inner_syntax: InnerSyntax::JoinedScript, ..IN_CURRENT_SHELL }),
    ..DEFAULTS
};

const TRAP: ProgramSpec = ProgramSpec {
    names: &["trap"],
    // `trap` in zsh has neither `-l` nor `-p`, and installs such an argument as the handler.
    unsafe_options: &[OptionGroup::new(Mode(OperandKind::Text), "-l -p")],
    wrapper: Some(WrapperSpec { inner_syntax: InnerSyntax::ScriptOperand, ..WrapperSpec::DEFAULT }),
    ..DEFAULTS
};

const NOHUP: ProgramSpec = ProgramSpec { names: &["nohup"], ..DEFAULTS };

const SETSID: ProgramSpec =
    ProgramSpec { names: &["setsid"], options: &[OptionGroup::new(Flag, "-c -f -w --ctty --fork --wait")], ..DEFAULTS };

const BUSYBOX: ProgramSpec = ProgramSpec { names: &["busybox"], ..DEFAULTS };

const UNBUFFER: ProgramSpec =
    ProgramSpec { names: &["unbuffer"], options: &[OptionGroup::new(Flag, "-p")], ..DEFAULTS };

const NICE: ProgramSpec = ProgramSpec {
    names: &["nice"],
    options: &[OptionGroup::new(Text, "-n --adjustment")],
    accepts_numeric_option: true,
    ..DEFAULTS
};

const IONICE: ProgramSpec = ProgramSpec {
    names: &["ionice"],
    options: &[OptionGroup::new(Flag, "-t --ignore"), OptionGroup::new(Text, "-c -n --class --classdata")],
    unsafe_options: &[OptionGroup::new(Text, "-P -p -u --pgid --pid --uid")],
    ..DEFAULTS
};

const STDBUF: ProgramSpec = ProgramSpec {
    names: &["stdbuf"],
    options: &[OptionGroup::new(Text, "-e -i -o --error --input --output")],
    ..DEFAULTS
};

const CAFFEINATE: ProgramSpec = ProgramSpec {
    names: &["caffeinate"],
    options: &[OptionGroup::new(Flag, "-d -i -m -s -u"), OptionGroup::new(Text, "-t -w")],
    ..DEFAULTS
};

const CHROOT: ProgramSpec = ProgramSpec {
    names: &["chroot"],
    unsafe_options: &[OptionGroup::new(Flag, "--skip-chdir"), OptionGroup::new(Text, "-G -g -u --groups --userspec")],
    are_operands_safe: is_new_root_directory_safe,
    wrapper: Some(AFTER_ONE_OPERAND),
    ..DEFAULTS
};

const TASKSET: ProgramSpec = ProgramSpec {
    names: &["taskset"],
    options: &[OptionGroup::new(Flag, "-a -c --all-tasks --cpu-list")],
    unsafe_options: &[OptionGroup::new(Mode(OperandKind::Text), "-p --pid")],
    wrapper: Some(AFTER_ONE_OPERAND),
    ..DEFAULTS
};

const FLOCK: ProgramSpec = ProgramSpec {
    names: &["flock"],
    options: &[
        OptionGroup::new(
            Flag,
            "-F -e -n -o -s -u -x --close --exclusive --nb --no-fork --nonblock --shared --unlock --verbose",
        ),
        OptionGroup::new(Text, "-E -w --conflict-exit-code --timeout --wait"),
    ],
    unsafe_options: &[OptionGroup::new(ShellScript, "-c --command")],
    option_order: OptionOrder::Anywhere,
    wrapper: Some(AFTER_ONE_OPERAND),
    ..DEFAULTS
};

const WATCH: ProgramSpec = ProgramSpec {
    names: &["watch"],
    options: &[
        OptionGroup::new(
            Flag,
            "-b -c -e -g -p -t -w --beep --chgexit --color --errexit --no-title --no-wrap --precise",
        ),
        OptionGroup::new(OptionalText, "-d --differences"),
        OptionGroup::new(Text, "-n -q --equexit --interval"),
    ],
    // With `-x` the arguments are a command, and not a script.
    unsafe_options: &[OptionGroup::new(Flag, "-x --exec")],
    wrapper: Some(WrapperSpec { inner_syntax: InnerSyntax::JoinedScript, ..WrapperSpec::DEFAULT }),
    ..DEFAULTS
};

const STRACE: ProgramSpec = ProgramSpec {
    names: &["strace"],
    options: &[
        OptionGroup::new(
            Flag,
            "-C -T -Z -c -f -i -k -n -q -r -t -w -x -y -z --failed-only --follow-forks --successful-only --summary \
             --summary-only",
        ),
        OptionGroup::new(Text, "-P -S -a --signal --status --trace --trace-path"),
    ],
    unsafe_options: &[
        // `-v` prints the environment, as can `-e`, which also injects faults.
        OptionGroup::new(Flag, "-A -D -d -v --no-abbrev --seccomp-bpf"),
        OptionGroup::new(Text, "-E -I -O -U -X -b -e -p -s -u --attach --env --fault --inject --string-limit --user"),
        // `-o '|COMMAND'` runs a command.
        OptionGroup::new(OutputFile, "-o --output"),
    ],
    ..DEFAULTS
};

const SU: ProgramSpec = ProgramSpec {
    names: &["su"],
    unsafe_options: &[
        OptionGroup::new(Flag, "-P -f -l -m -p --fast --login --preserve-environment --pty"),
        OptionGroup::new(Text, "-G -g -s -w --group --shell --supp-group --whitelist-environment"),
        OptionGroup::new(ShellScript, "-c --command --session-command"),
    ],
    option_order: OptionOrder::Anywhere,
    wrapper: Some(WrapperSpec { inner_syntax: InnerSyntax::OptionOnly, ..WrapperSpec::DEFAULT }),
    ..DEFAULTS
};

/// The util-linux form is `script -c SCRIPT FILE`, and the BSD form is `script FILE COMMAND`. `-t` is not listed,
/// because its value is optional in the first and required in the second.
const SCRIPT: ProgramSpec = ProgramSpec {
    names: &["script"],
    options: &[OptionGroup::new(Flag, "-F -a -e -f -q --append --flush --quiet --return")],
    unsafe_options: &[
        OptionGroup::new(Flag, "-d -k -p -r --force"),
        OptionGroup::new(Text, "-E -m -o --echo --logging-format --output-limit"),
        OptionGroup::new(OutputFile, "-B -I -O -T --log-in --log-io --log-out --log-timing"),
        OptionGroup::new(ShellScript, "-c --command"),
    ],
    option_order: OptionOrder::Anywhere,
    are_operands_safe: is_log_discarded,
    wrapper: Some(AFTER_ONE_OPERAND),
    ..DEFAULTS
};

/// Always returns false, so that `allow` never covers `chroot`: it resolves the inner program and its paths against
/// another root directory.
fn is_new_root_directory_safe(_operands: &[&str]) -> bool {
    false
}

/// Returns false if the program `script` writes a log file, which is `typescript` by default.
fn is_log_discarded(operands: &[&str]) -> bool {
    operands.first() == Some(&"/dev/null")
}
