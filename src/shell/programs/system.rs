//! Programs that report on the system and its processes, and utilities that compute or wait.

use super::validators::{has_no_plus_option, is_unsigned_integer};
use crate::shell::program_spec::OptionKind::{
    CheckedText, Flag, InputFile, MetadataPath, OptionalCheckedText, OptionalText, Text,
};
use crate::shell::program_spec::{OperandKind, OptionGroup, OptionOrder, OptionSyntax, ProgramSpec};

pub static SPECS: &[ProgramSpec] = &[SLEEP, DATE, PS, PGREP, LSOF, UNAME, WHOAMI, ID, UPTIME, NPROC, SEQ, EXPR];

const SLEEP: ProgramSpec = ProgramSpec { names: &["sleep"], operands: OperandKind::Text, ..ProgramSpec::DEFAULT };

const DATE: ProgramSpec = ProgramSpec {
    names: &["date"],
    options: &[
        OptionGroup::new(Flag, "-R -j -u --rfc-email --universal --utc"),
        OptionGroup::new(OptionalText, "-I --iso-8601"),
        OptionGroup::new(Text, "-d -v --date --rfc-3339"),
        OptionGroup::new(MetadataPath, "-r --reference"),
    ],
    // `-f` takes a file in GNU, and in BSD the format of an operand that sets the clock.
    unsafe_options: &[OptionGroup::new(Text, "-s --set"), OptionGroup::new(InputFile, "-f --file")],
    operands: OperandKind::Text,
    are_operands_safe: are_output_formats,
    ..ProgramSpec::DEFAULT
};

/// Rejects an operand that does not start with `+`, with which `date` sets the clock.
fn are_output_formats(operands: &[&str]) -> bool {
    operands.iter().all(|operand| operand.starts_with('+'))
}

/// The meaning of a `ps` option depends on whether it has a dash and on the other arguments, so the spec treats all
/// arguments as operands and [`prints_no_environment`] checks them together.
const PS: ProgramSpec = ProgramSpec {
    names: &["ps"],
    option_syntax: OptionSyntax::OperandsOnly,
    operands: OperandKind::Text,
    are_operands_safe: prints_no_environment,
    ..ProgramSpec::DEFAULT
};

/// Rejects the arguments with which `ps` may print environments: `e`, `-E` on macOS, and the column `environ`.
///
/// procps, the Linux implementation, retries an invalid command line in BSD syntax, where `-e` means `e`, as in `ps -ef
/// -o args`. So `-e` is accepted only in forms that are valid in UNIX syntax.
fn prints_no_environment(arguments: &[&str]) -> bool {
    let is_output_option = |argument: &str| {
        matches!(argument, "-w" | "-ww" | "--no-headers")
            || argument.strip_prefix("--sort=").is_some_and(is_safe_column_list)
    };
    let output_option_count = arguments.iter().rev().take_while(|argument| is_output_option(argument)).count();
    match &arguments[..arguments.len() - output_option_count] {
        ["-e" | "-ef" | "-efww"] | ["-e", "-f"] => true,
        ["-eo", columns] | ["-e", "-o", columns] => is_safe_column_list(columns),
        clusters => are_allowlisted_ps_clusters(clusters),
    }
}

/// Accepts process IDs, and clusters of allowlisted options in which only the last option takes a value.
fn are_allowlisted_ps_clusters(arguments: &[&str]) -> bool {
    let are_flags = |cluster: &str| cluster.chars().all(|flag| "Aacfhjlmruvwx".contains(flag));
    let mut arguments = arguments.iter().copied();
    while let Some(argument) = arguments.next() {
        let cluster = argument.strip_prefix('-').unwrap_or(argument);
        let is_allowlisted = if let Some(flags) = cluster.strip_suffix('o') {
            // In `-uo`, the `o` may be the value of `-u`, and the column list would then be parsed as options.
            are_flags(flags) && !flags.contains('u') && arguments.next().is_some_and(is_safe_column_list)
        } else if let Some(flags) = cluster.strip_suffix('p') {
            are_flags(flags) && arguments.next().is_some_and(is_process_id_list)
        } else {
            are_flags(cluster) || is_process_id_list(cluster)
        };
        if !is_allowlisted {
            return false;
        }
    }
    true
}

/// Returns true if `value` is a list of `ps` column names that does not contain `env`, as the column `environ` does.
fn is_safe_column_list(value: &str) -> bool {
    !value.contains("env")
        && value.bytes().all(|byte| byte.is_ascii_lowercase() || matches!(byte, b',' | b'=' | b'%' | b'_' | b'-'))
}

fn is_process_id_list(value: &str) -> bool {
    value.split(',').all(is_unsigned_integer)
}

const PGREP: ProgramSpec = ProgramSpec {
    names: &["pgrep"],
    options: &[
        OptionGroup::new(
            Flag,
            "-a -c -f -i -l -n -o -q -v -x --count --exact --full --ignore-case --inverse --list-full --list-name \
             --newest --oldest",
        ),
        OptionGroup::new(Text, "-G -P -U -d -g -t -u --delimiter --euid --group --parent --pgroup --terminal --uid"),
        OptionGroup::new(InputFile, "-F --pidfile"),
    ],
    operands: OperandKind::Text,
    ..ProgramSpec::DEFAULT
};

/// `-i` and `-s` also take a value from the next argument, which is parsed as an operand here. Options may follow it.
const LSOF: ProgramSpec = ProgramSpec {
    names: &["lsof"],
    options: &[
        OptionGroup::new(Flag, "-P -R -U -a -b -l -n -t -w"),
        OptionGroup::new(OptionalCheckedText(is_safe_lsof_selector), "-i -s"),
        OptionGroup::new(CheckedText(is_safe_lsof_selector), "-c -d -p -u"),
    ],
    // `-D` may write a device cache file.
    unsafe_options: &[OptionGroup::new(Text, "-D")],
    option_order: OptionOrder::Anywhere,
    operands: OperandKind::Lists,
    are_operands_safe: has_no_host_or_plus_option,
    ..ProgramSpec::DEFAULT
};

/// Accepts a list of names, numbers or ports. It rejects a path, a further option and `@HOST`, which lsof resolves.
fn is_safe_lsof_selector(value: &str) -> bool {
    !value.starts_with('-')
        && value.bytes().all(|byte| byte.is_ascii_alphanumeric() || matches!(byte, b':' | b',' | b'^' | b'_' | b'-'))
}

/// Rejects `@HOST`, which lsof resolves through DNS, and options such as `+D` and `+m`.
fn has_no_host_or_plus_option(operands: &[&str]) -> bool {
    has_no_plus_option(operands) && !operands.iter().any(|operand| operand.contains('@'))
}

const UNAME: ProgramSpec = ProgramSpec {
    names: &["uname"],
    options: &[OptionGroup::new(
        Flag,
        "-a -i -m -n -o -p -r -s -v --all --kernel-name --kernel-release --kernel-version --machine --nodename \
         --operating-system --processor",
    )],
    operands: OperandKind::Text,
    ..ProgramSpec::DEFAULT
};

const WHOAMI: ProgramSpec = ProgramSpec { names: &["whoami"], operands: OperandKind::Text, ..ProgramSpec::DEFAULT };

const ID: ProgramSpec = ProgramSpec {
    names: &["id"],
    options: &[OptionGroup::new(Flag, "-G -g -n -r -u --group --groups --name --real --user")],
    operands: OperandKind::Text,
    ..ProgramSpec::DEFAULT
};

/// The coreutils implementation reads login records from its operand.
const UPTIME: ProgramSpec = ProgramSpec {
    names: &["uptime"],
    options: &[OptionGroup::new(Flag, "-p -s --pretty --since")],
    operands: OperandKind::Reads,
    ..ProgramSpec::DEFAULT
};

const NPROC: ProgramSpec = ProgramSpec {
    names: &["nproc"],
    options: &[OptionGroup::new(Flag, "--all"), OptionGroup::new(Text, "--ignore")],
    operands: OperandKind::Text,
    ..ProgramSpec::DEFAULT
};

const SEQ: ProgramSpec = ProgramSpec {
    names: &["seq"],
    options: &[OptionGroup::new(Flag, "-w --equal-width"), OptionGroup::new(Text, "-f -s --format --separator")],
    option_order: OptionOrder::BeforeOperands,
    operands: OperandKind::Text,
    ..ProgramSpec::DEFAULT
};

const EXPR: ProgramSpec = ProgramSpec {
    names: &["expr"],
    option_syntax: OptionSyntax::OperandsOnly,
    operands: OperandKind::Text,
    ..ProgramSpec::DEFAULT
};

#[cfg(test)]
mod tests {
    use super::*;

    fn is_ps_covered(arguments: &str) -> bool {
        prints_no_environment(&arguments.split_whitespace().collect::<Vec<_>>())
    }

    #[test]
    fn ps_accepts_common_forms() {
        for arguments in
            ["", "aux", "-ef", "auxww --sort=-%mem", "-eo pid,etime,args", "-p 1,2 -o comm=", "-axo pid,command", "12"]
        {
            assert!(is_ps_covered(arguments), "{arguments}");
        }
    }

    #[test]
    fn ps_rejects_forms_that_may_print_an_environment() {
        for arguments in [
            "e",
            "auxeww",
            "-E",
            "-ex",
            "-e -x",
            "-ef -o args",
            "-ww -o args e -p 1",
            "-o environ",
            "-eo pid,environ",
            "-u e",
            "-uo etime",
            "-p e",
        ] {
            assert!(!is_ps_covered(arguments), "{arguments}");
        }
    }
}
