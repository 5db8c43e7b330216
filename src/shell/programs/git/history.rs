//! The git subcommands that print commits, diffs and the content of files.

use crate::shell::program_spec::OptionKind::{
    CheckedText, EmbeddedInputFile, Flag, InputFile, Mode, OptionalCheckedText, OptionalText, OutputFile, Script,
    ScriptFile, Text,
};
use crate::shell::program_spec::{OperandKind, OptionGroup, ProgramSpec, ScriptLanguage};

use super::SUBCOMMAND_DEFAULTS;

const DIFF_FLAGS: OptionGroup = OptionGroup::new(
    Flag,
    "-D -R -W -a -b -p -s -u -w -z --binary --check --compact-summary --cumulative --default-prefix --exit-code \
     --find-copies-harder --follow --full-index --function-context --histogram --ignore-all-space \
     --ignore-blank-lines --ignore-cr-at-eol --ignore-space-at-eol --ignore-space-change --indent-heuristic \
     --irreversible-delete --minimal --name-only --name-status --no-color --no-color-moved --no-ext-diff --no-patch \
     --no-prefix --no-relative --no-renames --no-textconv --numstat --patch --patch-with-raw --patch-with-stat \
     --patience --pickaxe-all --pickaxe-regex --quiet --raw --shortstat --summary --text",
);
const DIFF_OPTIONAL_VALUE_OPTIONS: OptionGroup = OptionGroup::new(
    OptionalText,
    "-B -C -M -U -X --abbrev --break-rewrites --color --color-moved --color-words --dirstat --dirstat-by-file \
     --find-copies --find-renames --ignore-submodules --relative --stat --submodule --unified --word-diff",
);
const DIFF_VALUE_OPTIONS: OptionGroup = OptionGroup::new(
    CheckedText(has_no_leading_dash),
    "-G -I -S -l --anchored --color-moved-ws --diff-algorithm --diff-filter --dst-prefix --find-object \
     --ignore-matching-lines --inter-hunk-context --line-prefix --src-prefix --stat-count --stat-graph-width \
     --stat-name-width --stat-width --word-diff-regex --ws-error-highlight",
);
const REVISION_FLAGS: OptionGroup = OptionGroup::new(
    Flag,
    "-E -F -P -g -i --abbrev-commit --all --all-match --author-date-order --basic-regexp --boundary --cherry \
     --cherry-mark --cherry-pick --children --count --date-order --dense --extended-regexp --first-parent \
     --fixed-strings --full-history --graph --invert-grep --left-only --left-right --merge --merges \
     --no-abbrev-commit --no-merges --no-notes --not --oneline --parents --perl-regexp --reflog \
     --regexp-ignore-case --relative-date --reverse --right-only --show-pulls --simplify-by-decoration \
     --simplify-merges --sparse --topo-order --walk-reflogs",
);
const REVISION_OPTIONAL_VALUE_OPTIONS: OptionGroup =
    OptionGroup::new(OptionalText, "--ancestry-path --branches --max-parents --min-parents --no-walk --remotes --tags");
const REVISION_VALUE_OPTIONS: OptionGroup = OptionGroup::new(
    CheckedText(has_no_leading_dash),
    "--after --author --before --date --exclude --glob --grep --grep-reflog --since --skip --until",
);
/// These options are separate from [`REVISION_VALUE_OPTIONS`] because `-n` and `--committer` take no value in `git
/// shortlog`.
const COMMIT_LIMITS: OptionGroup = OptionGroup::new(CheckedText(has_no_leading_dash), "-n --committer --max-count");
const COMMIT_FORMATS: OptionGroup = OptionGroup::new(OptionalCheckedText(is_safe_commit_format), "--format --pretty");

const UNSAFE_DIFF_FLAGS: OptionGroup =
    OptionGroup::new(Flag, "--ext-diff --remerge-diff --show-signature --stdin --textconv");
const ORDER_FILE: OptionGroup = OptionGroup::new(InputFile, "-O");
const OUTPUT_FILE: OptionGroup = OptionGroup::new(OutputFile, "--output");

pub const LOG: ProgramSpec = ProgramSpec {
    names: &["log", "show", "whatchanged"],
    options: &[
        DIFF_FLAGS,
        DIFF_OPTIONAL_VALUE_OPTIONS,
        DIFF_VALUE_OPTIONS,
        REVISION_FLAGS,
        REVISION_OPTIONAL_VALUE_OPTIONS,
        REVISION_VALUE_OPTIONS,
        COMMIT_LIMITS,
        COMMIT_FORMATS,
        OptionGroup::new(
            Flag,
            "-c -m -q -r -t --cc --full-diff --mailmap --no-decorate --no-diff-merges --no-mailmap \
             --no-show-signature --source --use-mailmap",
        ),
        OptionGroup::new(OptionalText, "--decorate --notes"),
        OptionGroup::new(CheckedText(has_no_leading_dash), "--decorate-refs --decorate-refs-exclude"),
    ],
    // `-L` takes no value at the end of a cluster, so `git log -pL --output=FILE` writes `FILE`.
    unsafe_options: &[UNSAFE_DIFF_FLAGS, ORDER_FILE, OUTPUT_FILE, OptionGroup::new(EmbeddedInputFile, "-L")],
    accepts_numeric_option: true,
    operands: OperandKind::ReadsRevisions,
    are_operands_safe: has_no_option_like_operand,
    ..SUBCOMMAND_DEFAULTS
};

pub const DIFF: ProgramSpec = ProgramSpec {
    names: &["diff"],
    options: &[
        DIFF_FLAGS,
        DIFF_OPTIONAL_VALUE_OPTIONS,
        DIFF_VALUE_OPTIONS,
        OptionGroup::new(Flag, "-c -r --base --cached --cc --merge-base --oneline --ours --staged --theirs"),
        OptionGroup::new(Mode(OperandKind::Reads), "--no-index"),
    ],
    unsafe_options: &[UNSAFE_DIFF_FLAGS, ORDER_FILE, OUTPUT_FILE],
    operands: OperandKind::ReadsRevisions,
    are_operands_safe: has_no_option_like_operand,
    ..SUBCOMMAND_DEFAULTS
};

pub const DIFF_TREE: ProgramSpec = ProgramSpec {
    names: &["diff-tree"],
    options: &[
        DIFF_FLAGS,
        DIFF_OPTIONAL_VALUE_OPTIONS,
        DIFF_VALUE_OPTIONS,
        COMMIT_FORMATS,
        OptionGroup::new(Flag, "-c -m -r -t -v --always --cc --merge-base --no-commit-id --oneline --root"),
    ],
    ..DIFF
};

pub const DIFF_INDEX: ProgramSpec = ProgramSpec {
    names: &["diff-index"],
    options: &[
        DIFF_FLAGS,
        DIFF_OPTIONAL_VALUE_OPTIONS,
        DIFF_VALUE_OPTIONS,
        OptionGroup::new(Flag, "-m --cached --merge-base"),
    ],
    ..DIFF
};

pub const DIFF_FILES: ProgramSpec = ProgramSpec {
    names: &["diff-files"],
    options: &[
        DIFF_FLAGS,
        DIFF_OPTIONAL_VALUE_OPTIONS,
        DIFF_VALUE_OPTIONS,
        OptionGroup::new(Flag, "-c -q --base --cc --ours --theirs"),
    ],
    ..DIFF
};

pub const RANGE_DIFF: ProgramSpec = ProgramSpec {
    names: &["range-diff"],
    options: &[
        DIFF_FLAGS,
        DIFF_OPTIONAL_VALUE_OPTIONS,
        DIFF_VALUE_OPTIONS,
        OptionGroup::new(Flag, "--left-only --no-dual-color --no-notes --right-only"),
        OptionGroup::new(Text, "--creation-factor"),
    ],
    ..DIFF
};

pub const STASH_SHOW: ProgramSpec = ProgramSpec {
    names: &["show"],
    // `git stash show` treats a value in a separate argument as a revision, so `DIFF_VALUE_OPTIONS` is absent.
    options: &[DIFF_FLAGS, DIFF_OPTIONAL_VALUE_OPTIONS, OptionGroup::new(Flag, "--include-untracked --only-untracked")],
    ..DIFF
};

pub const SHORTLOG: ProgramSpec = ProgramSpec {
    names: &["shortlog"],
    options: &[
        REVISION_FLAGS,
        REVISION_OPTIONAL_VALUE_OPTIONS,
        REVISION_VALUE_OPTIONS,
        COMMIT_FORMATS,
        OptionGroup::new(Flag, "-c -e -n -s --committer --email --numbered --summary"),
        OptionGroup::new(OptionalText, "-w"),
        OptionGroup::new(CheckedText(is_safe_commit_format), "--group"),
    ],
    ..LOG
};

pub const REV_LIST: ProgramSpec = ProgramSpec {
    names: &["rev-list"],
    options: &[
        REVISION_FLAGS,
        REVISION_OPTIONAL_VALUE_OPTIONS,
        REVISION_VALUE_OPTIONS,
        COMMIT_LIMITS,
        COMMIT_FORMATS,
        OptionGroup::new(Flag, "--header --no-commit-header --no-object-names --objects --quiet --timestamp"),
        OptionGroup::new(OptionalText, "--abbrev --disk-usage"),
    ],
    operands: OperandKind::Lists,
    ..LOG
};

pub const BLAME: ProgramSpec = ProgramSpec {
    names: &["blame"],
    options: &[
        OptionGroup::new(
            Flag,
            "-b -c -e -f -l -n -p -s -t -w --color-by-age --color-lines --first-parent --incremental \
             --line-porcelain --minimal --no-progress --porcelain --reverse --root --show-email --show-name \
             --show-number --show-stats",
        ),
        OptionGroup::new(OptionalText, "-C -M --abbrev"),
        OptionGroup::new(CheckedText(has_no_leading_dash), "-L --date --ignore-rev --since"),
        OptionGroup::new(InputFile, "-S --contents --ignore-revs-file"),
    ],
    ..DIFF
};

pub const CAT_FILE: ProgramSpec = ProgramSpec {
    names: &["cat-file"],
    options: &[
        OptionGroup::new(Flag, "-p --batch-all-objects --buffer --unordered"),
        // git rejects a combination of one of these with `-p` or with a type operand.
        OptionGroup::new(Mode(OperandKind::Lists), "-e -s -t"),
        OptionGroup::new(OptionalText, "--batch-check"),
    ],
    unsafe_options: &[
        OptionGroup::new(Flag, "--filters --textconv"),
        // These print the objects that stdin names.
        OptionGroup::new(OptionalText, "--batch --batch-command"),
        OptionGroup::new(Text, "--path"),
    ],
    operands: OperandKind::ReadsRevisions,
    ..SUBCOMMAND_DEFAULTS
};

pub const GREP: ProgramSpec = ProgramSpec {
    names: &["grep"],
    options: &[
        OptionGroup::new(
            Flag,
            "-E -F -G -H -I -L -P -W -a -c -h -i -l -n -o -p -q -r -v -w -z --all-match --and --basic-regexp \
             --break --cached --column --count --exclude-standard --extended-regexp --files-with-matches \
             --files-without-match --fixed-strings --full-name --function-context --heading --ignore-case \
             --invert-match --line-number --name-only --no-color --no-index --not --null --only-matching --or \
             --perl-regexp --quiet --recurse-submodules --recursive --show-function --text --untracked --word-regexp",
        ),
        OptionGroup::new(OptionalText, "--color"),
        OptionGroup::new(
            Text,
            "-A -B -C -m --after-context --before-context --context --max-count --max-depth --threads",
        ),
        OptionGroup::new(Script, "-e"),
        OptionGroup::new(ScriptFile, "-f"),
    ],
    unsafe_options: &[OptionGroup::new(Flag, "--textconv"), OptionGroup::new(OptionalText, "-O --open-files-in-pager")],
    accepts_numeric_option: true,
    operands: OperandKind::ScriptThenReads(ScriptLanguage::Pattern),
    ..SUBCOMMAND_DEFAULTS
};

/// Returns false if git may parse `value` as an option. `git log` removes its own options in a first pass, so
/// `--grep -q --grep --output=FILE` writes `FILE`.
fn has_no_leading_dash(value: &str) -> bool {
    !value.starts_with('-')
}

/// Returns false if git may parse an operand after `--` as an option. `git stash list -- --output=FILE` and
/// `git blame -- PATH --output=FILE` both write `FILE`.
fn has_no_option_like_operand(operands: &[&str]) -> bool {
    operands.iter().copied().all(has_no_leading_dash)
}

/// Returns false if `format` has a `%G` placeholder, which runs the program that verifies signatures.
fn is_safe_commit_format(format: &str) -> bool {
    !format.split('%').skip(1).any(|placeholder| placeholder.trim_start_matches(['+', '-', ' ']).starts_with('G'))
}
