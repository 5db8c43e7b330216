//! The git subcommands that list and change refs, reflogs and stash entries.

use crate::shell::program_spec::OptionKind::{CheckedText, Flag, InputFile, Mode, OptionalText, Text};
use crate::shell::program_spec::{OperandKind, OptionGroup, ProgramSpec};

use super::history::{LOG, STASH_SHOW};
use super::{PATCH_CONTEXT, PATHSPEC_FILE, SUBCOMMAND_DEFAULTS};

const REF_FORMATS: OptionGroup = OptionGroup::new(CheckedText(is_safe_ref_format), "--format --points-at --sort");
/// Each of these selects list mode, and takes the next argument as its value unless it is the last argument. In list
/// mode that value and an operand are both text.
const REF_FILTERS: OptionGroup =
    OptionGroup::new(Mode(OperandKind::Text), "--contains --merged --no-contains --no-merged");

pub const BRANCH: ProgramSpec = ProgramSpec {
    names: &["branch"],
    options: &[
        OptionGroup::new(
            Flag,
            "-a -i -q -r -v --all --ignore-case --no-abbrev --no-color --no-column --omit-empty --quiet --remotes \
             --show-current --verbose",
        ),
        OptionGroup::new(Mode(OperandKind::Text), "-l --list"),
        OptionGroup::new(OptionalText, "--abbrev --color --column"),
        REF_FILTERS,
        REF_FORMATS,
    ],
    unsafe_options: &[
        OptionGroup::new(
            Flag,
            "-C -D -M -c -d -f -m --copy --create-reflog --delete --dry-run --edit-description --force --move \
             --no-delete --no-force --no-track --recurse-submodules --unset-upstream",
        ),
        OptionGroup::new(Mode(OperandKind::ActionNames), "--no-list"),
        OptionGroup::new(OptionalText, "-t --track"),
        OptionGroup::new(Text, "-u --delete-merged --forked --set-upstream-to"),
    ],
    operands: OperandKind::ActionNames,
    ..SUBCOMMAND_DEFAULTS
};

pub const TAG: ProgramSpec = ProgramSpec {
    names: &["tag"],
    options: &[
        OptionGroup::new(Flag, "-i --ignore-case --no-column --omit-empty"),
        OptionGroup::new(Mode(OperandKind::Text), "-l --list"),
        OptionGroup::new(OptionalText, "-n --color --column"),
        REF_FILTERS,
        REF_FORMATS,
    ],
    unsafe_options: &[
        OptionGroup::new(
            Flag,
            "-a -d -e -f -s -v --annotate --create-reflog --delete --edit --force --no-sign --sign --verify",
        ),
        OptionGroup::new(Text, "-m -u --cleanup --local-user --message --trailer"),
        OptionGroup::new(InputFile, "-F --file"),
    ],
    operands: OperandKind::ActionNames,
    ..SUBCOMMAND_DEFAULTS
};

pub const FOR_EACH_REF: ProgramSpec = ProgramSpec {
    names: &["for-each-ref"],
    options: &[
        OptionGroup::new(Flag, "--ignore-case --include-root-refs --omit-empty --perl --python --shell --tcl"),
        OptionGroup::new(OptionalText, "--color"),
        OptionGroup::new(CheckedText(is_safe_ref_format), "--count --exclude"),
        REF_FILTERS,
        REF_FORMATS,
    ],
    operands: OperandKind::Text,
    ..SUBCOMMAND_DEFAULTS
};

pub const SHOW_REF: ProgramSpec = ProgramSpec {
    names: &["show-ref"],
    options: &[
        OptionGroup::new(Flag, "-d -q --branches --dereference --exists --head --heads --quiet --tags --verify"),
        OptionGroup::new(OptionalText, "-s --abbrev --hash"),
    ],
    operands: OperandKind::Text,
    ..SUBCOMMAND_DEFAULTS
};

pub const UPDATE_REF: ProgramSpec = ProgramSpec {
    names: &["update-ref"],
    options: &[OptionGroup::new(Flag, "--create-reflog --deref --no-deref"), OptionGroup::new(Text, "-m")],
    unsafe_options: &[OptionGroup::new(Flag, "-d -z --batch-updates --stdin")],
    ..SUBCOMMAND_DEFAULTS
};

/// Without a subcommand this is `git reflog show`.
pub const REFLOG: ProgramSpec = ProgramSpec {
    names: &["reflog"],
    operands: OperandKind::ActionNames,
    subcommands: &[
        ProgramSpec { names: &["show"], ..LOG },
        ProgramSpec { names: &["exists", "list"], operands: OperandKind::Text, ..SUBCOMMAND_DEFAULTS },
        REFLOG_DELETE,
        REFLOG_EXPIRE,
        REFLOG_DROP,
    ],
    ..LOG
};

const REFLOG_PRUNING_FLAGS: OptionGroup = OptionGroup::new(Flag, "-n --dry-run --rewrite --verbose");

const REFLOG_DELETE: ProgramSpec = ProgramSpec {
    names: &["delete"],
    options: &[REFLOG_PRUNING_FLAGS],
    unsafe_options: &[OptionGroup::new(Flag, "--no-dry-run --updateref")],
    ..SUBCOMMAND_DEFAULTS
};

const REFLOG_EXPIRE: ProgramSpec = ProgramSpec {
    names: &["expire"],
    options: &[REFLOG_PRUNING_FLAGS],
    unsafe_options: &[
        OptionGroup::new(Flag, "--all --no-dry-run --single-worktree --stale-fix --updateref"),
        OptionGroup::new(Text, "--expire --expire-unreachable"),
    ],
    ..SUBCOMMAND_DEFAULTS
};

const REFLOG_DROP: ProgramSpec = ProgramSpec {
    names: &["drop"],
    unsafe_options: &[OptionGroup::new(Flag, "--all --single-worktree")],
    ..SUBCOMMAND_DEFAULTS
};

/// Without a subcommand this is `git stash push`.
pub const STASH: ProgramSpec = ProgramSpec {
    names: &["stash"],
    operands: OperandKind::ActionNames,
    subcommands: &[
        ProgramSpec { names: &["list"], ..LOG },
        STASH_SHOW,
        STASH_PUSH,
        ProgramSpec { names: &["save"], operands: OperandKind::Text, ..STASH_PUSH },
        STASH_APPLY,
        STASH_DROP,
        ProgramSpec { names: &["branch", "clear"], operands: OperandKind::Text, ..SUBCOMMAND_DEFAULTS },
    ],
    ..STASH_PUSH
};

const STASH_PUSH: ProgramSpec = ProgramSpec {
    names: &["push"],
    options: &[
        OptionGroup::new(Flag, "-S -k -q -u --include-untracked --keep-index --no-keep-index --quiet --staged"),
        OptionGroup::new(Text, "-m --message"),
    ],
    // `--all` removes ignored files from the working tree.
    unsafe_options: &[OptionGroup::new(Flag, "-a -p --all --patch --pathspec-file-nul"), PATCH_CONTEXT, PATHSPEC_FILE],
    operands: OperandKind::Lists,
    ..SUBCOMMAND_DEFAULTS
};

const STASH_APPLY: ProgramSpec = ProgramSpec {
    names: &["apply", "pop"],
    options: &[OptionGroup::new(Flag, "-q --index --quiet")],
    operands: OperandKind::Text,
    ..SUBCOMMAND_DEFAULTS
};

const STASH_DROP: ProgramSpec = ProgramSpec {
    names: &["drop"],
    options: &[OptionGroup::new(Flag, "-q --quiet")],
    operands: OperandKind::Text,
    ..SUBCOMMAND_DEFAULTS
};

/// Returns false if `value` may contain the `signature` field, which runs the program that verifies signatures. The
/// values of options other than `--format` are checked too: in `--contains --points-at --format=VALUE`, one of
/// [`REF_FILTERS`] consumes `--points-at`, so git parses the apparent value as an option.
fn is_safe_ref_format(value: &str) -> bool {
    !value.contains("signature")
}
