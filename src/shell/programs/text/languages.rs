//! Programs that apply a script to files. A script file is never allowlisted, because its content is not analysed.

use crate::shell::program_spec::OptionKind::{
    Flag, InPlace, InputFile, MetadataPath, Mode, OptionalText, Script, ScriptFile, Text, TextPair,
};
use crate::shell::program_spec::{OperandKind, OptionGroup, OptionOrder, ProgramSpec, ScriptLanguage};

const SED_FLAGS: OptionGroup = OptionGroup::new(
    Flag,
    "-E -n -r -s -u -z --null-data --posix --quiet --regexp-extended --sandbox --separate --silent --unbuffered",
);
const SED_SCRIPT_OPTIONS: OptionGroup = OptionGroup::new(Script, "-e --expression");
const SED_SCRIPT_FILE_OPTIONS: OptionGroup = OptionGroup::new(ScriptFile, "-f --file");

pub const SED: ProgramSpec = ProgramSpec {
    names: &["sed"],
    options: &[SED_FLAGS, SED_SCRIPT_OPTIONS, OptionGroup::new(InPlace, "--in-place")],
    unsafe_options: &[
        SED_SCRIPT_FILE_OPTIONS,
        // BSD `sed -i` takes the next argument as the backup suffix, so GNU and BSD differ on which is the script.
        OptionGroup::new(InPlace, "-I -i"),
        // `-l` is absent: it takes a value in GNU and none in BSD.
        OptionGroup::new(Text, "--line-length"),
        OptionGroup::new(Flag, "--follow-symlinks"),
    ],
    operands: OperandKind::ScriptThenReads(ScriptLanguage::Sed),
    ..ProgramSpec::DEFAULT
};

pub const GSED: ProgramSpec = ProgramSpec {
    names: &["gsed"],
    options: &[
        SED_FLAGS,
        SED_SCRIPT_OPTIONS,
        OptionGroup::new(InPlace, "-i --in-place"),
        OptionGroup::new(Text, "-l --line-length"),
    ],
    unsafe_options: &[SED_SCRIPT_FILE_OPTIONS, OptionGroup::new(Flag, "--follow-symlinks")],
    option_order: OptionOrder::Anywhere,
    ..SED
};

pub const AWK: ProgramSpec = ProgramSpec {
    names: &["awk", "gawk", "mawk", "nawk"],
    // BWK awk (the original implementation) ignores an unknown option instead of rejecting it, and would run the value
    // of that option as the script. So only the options that it has are allowlisted.
    options: &[OptionGroup::new(Text, "-F -v")],
    unsafe_options: &[
        OptionGroup::new(OptionalText, "-D -d -o -p --debug --dump-variables --pretty-print --profile"),
        OptionGroup::new(Text, "-W -l --assign --field-separator --load"),
        OptionGroup::new(InputFile, "-i --include"),
        OptionGroup::new(Script, "-e --source"),
        OptionGroup::new(ScriptFile, "-E -f --exec --file"),
    ],
    option_order: OptionOrder::BeforeOperands,
    operands: OperandKind::ScriptThenReads(ScriptLanguage::Awk),
    ..ProgramSpec::DEFAULT
};

pub const JQ: ProgramSpec = ProgramSpec {
    names: &["jq"],
    // `--rawfile` and `--slurpfile` are absent: as a `TextPair`, their file would be hidden from guards.
    options: &[
        OptionGroup::new(
            Flag,
            "-C -M -R -S -V -a -c -e -j -n -r -s --ascii-output --color-output --compact-output --exit-status \
             --join-output --monochrome-output --null-input --raw-input --raw-output --raw-output0 --seq --slurp \
             --sort-keys --stream --tab --unbuffered --version",
        ),
        OptionGroup::new(Text, "--indent"),
        OptionGroup::new(TextPair, "--arg --argjson"),
    ],
    unsafe_options: &[
        // `-f` takes no value. It makes the first operand the path of the script.
        OptionGroup::new(Mode(OperandKind::Reads), "-f --from-file"),
        OptionGroup::new(MetadataPath, "-L --library-path"),
    ],
    option_order: OptionOrder::Anywhere,
    operands: OperandKind::ScriptThenReads(ScriptLanguage::Jq),
    ..ProgramSpec::DEFAULT
};

/// Two unrelated programs have this name, one written in Go and one in Python. The analysis of a `Jq` script also
/// detects the operators of the Go implementation that load a file or read the environment.
pub const YQ: ProgramSpec = ProgramSpec {
    names: &["yq"],
    options: &[
        OptionGroup::new(
            Flag,
            "-C -M -N -P -Y -c -e -n -r -y --exit-status --no-colors --no-doc --null-input --prettyPrint --version \
             --yaml-output --yaml-roundtrip",
        ),
        OptionGroup::new(Text, "-I -o -p --indent --input-format --output-format"),
    ],
    // `-s` is absent: it takes the expression of `--split-exp` in the Go yq, and no value in the Python yq.
    unsafe_options: &[
        OptionGroup::new(InPlace, "-i --in-place --inplace"),
        OptionGroup::new(Text, "--split-exp"),
        OptionGroup::new(InputFile, "--split-exp-file"),
        OptionGroup::new(Script, "--expression"),
        OptionGroup::new(ScriptFile, "--from-file"),
    ],
    option_order: OptionOrder::Anywhere,
    operands: OperandKind::ScriptThenReads(ScriptLanguage::Jq),
    are_operands_safe: has_safe_yq_expression,
    ..ProgramSpec::DEFAULT
};

/// Returns false if the expression operand is unsafe in the Go implementation. That program opens the operand if it is
/// the path of a file, and evaluates the file if its extension is `.yq`. The check searches for substrings, because the
/// lexer needs no word boundary: `.a =cenv(HOME)` calls `env`.
fn has_safe_yq_expression(operands: &[&str]) -> bool {
    const UNSAFE_SUBSTRINGS: &[&str] = &["/", ".yq", "env(", "envsubst", "eval", "load", "system"];
    let has_subcommand = matches!(operands.first(), Some(&("e" | "ea" | "eval" | "eval-all")));
    operands.get(usize::from(has_subcommand)).is_none_or(|expression| {
        // ` // ` is the alternative operator.
        expression.split(" // ").all(|term| !UNSAFE_SUBSTRINGS.iter().any(|substring| term.contains(substring)))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn yq_accepts_field_expressions() {
        for operands in [&[][..], &[".jobs.test.env", "ci/a.yaml"], &["eval", ".a // 1", "ci/a.yaml"]] {
            assert!(has_safe_yq_expression(operands), "{operands:?}");
        }
    }

    #[test]
    fn yq_rejects_paths_and_unsafe_operators_in_the_expression() {
        for operands in [&["../a.yaml"][..], &["e", "/a.yaml"], &["a.yq", "a"], &["str_load(.a)"], &[".a =cenv(A)"]] {
            assert!(!has_safe_yq_expression(operands), "{operands:?}");
        }
    }
}
