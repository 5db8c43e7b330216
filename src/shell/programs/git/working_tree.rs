//! The git subcommands that change the index and the working tree.

use crate::shell::program_spec::OptionKind::{Flag, Mode, OptionalText, Text};
use crate::shell::program_spec::{OperandKind, OptionGroup, ProgramSpec};

use super::{PATCH_CONTEXT, PATHSPEC_FILE, SUBCOMMAND_DEFAULTS};

const SUBMODULE_RECURSION: OptionGroup = OptionGroup::new(OptionalText, "--recurse-submodules");

pub const ADD: ProgramSpec = ProgramSpec {
    names: &["add"],
    options: &[
        OptionGroup::new(
            Flag,
            "-A -N -n -u -v --all --dry-run --ignore-errors --ignore-missing --ignore-removal --intent-to-add \
             --no-all --refresh --renormalize --sparse --update --verbose",
        ),
        OptionGroup::new(Text, "--chmod"),
    ],
    unsafe_options: &[
        OptionGroup::new(
            Flag,
            "-e -f -i -p --edit --force --interactive --no-dry-run --no-force --patch --pathspec-file-nul",
        ),
        PATCH_CONTEXT,
        PATHSPEC_FILE,
    ],
    operands: OperandKind::Reads,
    ..SUBCOMMAND_DEFAULTS
};

pub const MV: ProgramSpec = ProgramSpec {
    names: &["mv"],
    options: &[OptionGroup::new(Flag, "-k -n -v --dry-run --sparse --verbose")],
    unsafe_options: &[OptionGroup::new(Flag, "-f --force --no-dry-run --no-force")],
    operands: OperandKind::Moves,
    ..SUBCOMMAND_DEFAULTS
};

pub const RM: ProgramSpec = ProgramSpec {
    names: &["rm"],
    options: &[
        OptionGroup::new(Flag, "-n -q -r --dry-run --ignore-unmatch --quiet --sparse"),
        OptionGroup::new(Mode(OperandKind::Lists), "--cached"),
    ],
    unsafe_options: &[
        OptionGroup::new(Flag, "-f --force --no-dry-run --no-force --pathspec-file-nul"),
        OptionGroup::new(Mode(OperandKind::Deletes), "--no-cached"),
        PATHSPEC_FILE,
    ],
    operands: OperandKind::Deletes,
    ..SUBCOMMAND_DEFAULTS
};

pub const CLEAN: ProgramSpec = ProgramSpec {
    names: &["clean"],
    options: &[OptionGroup::new(Flag, "-X -d -n -q -x --dry-run --quiet"), OptionGroup::new(Text, "-e --exclude")],
    unsafe_options: &[OptionGroup::new(Flag, "-f -i --force --interactive --no-dry-run --no-force")],
    operands: OperandKind::Lists,
    ..SUBCOMMAND_DEFAULTS
};

pub const RESET: ProgramSpec = ProgramSpec {
    names: &["reset"],
    options: &[OptionGroup::new(Flag, "-N -q --intent-to-add --mixed --no-refresh --quiet --refresh --soft")],
    unsafe_options: &[
        OptionGroup::new(Flag, "-p --hard --keep --merge --no-recurse-submodules --patch --pathspec-file-nul"),
        SUBMODULE_RECURSION,
        PATCH_CONTEXT,
        PATHSPEC_FILE,
    ],
    operands: OperandKind::Lists,
    ..SUBCOMMAND_DEFAULTS
};

pub const CHECKOUT: ProgramSpec = ProgramSpec {
    names: &["checkout"],
    options: &[
        OptionGroup::new(
            Flag,
            "-2 -3 -d -l -q --detach --guess --no-guess --no-progress --no-recurse-submodules --no-track --ours \
             --overlay --progress --quiet --theirs",
        ),
        OptionGroup::new(OptionalText, "-t --track"),
        OptionGroup::new(Text, "-b"),
    ],
    unsafe_options: &[
        OptionGroup::new(
            Flag,
            "-f -h -m -p --force --help --ignore-other-worktrees --ignore-skip-worktree-bits --merge --no-force \
             --no-overlay --no-overwrite-ignore --no-patch --overwrite-ignore --patch --pathspec-file-nul",
        ),
        OptionGroup::new(Text, "-B --conflict --orphan"),
        SUBMODULE_RECURSION,
        PATCH_CONTEXT,
        PATHSPEC_FILE,
    ],
    operands: OperandKind::GitCheckout,
    ..SUBCOMMAND_DEFAULTS
};

pub const SWITCH: ProgramSpec = ProgramSpec {
    names: &["switch"],
    options: &[
        OptionGroup::new(
            Flag,
            "-d -q --detach --guess --no-guess --no-progress --no-recurse-submodules --no-track --progress --quiet",
        ),
        OptionGroup::new(OptionalText, "-t --track"),
        OptionGroup::new(Text, "-c --create"),
    ],
    unsafe_options: &[
        OptionGroup::new(
            Flag,
            "-f -m --discard-changes --force --ignore-other-worktrees --merge --no-discard-changes --no-force \
             --no-overwrite-ignore --overwrite-ignore",
        ),
        OptionGroup::new(Text, "-C --conflict --force-create --orphan"),
        SUBMODULE_RECURSION,
    ],
    operands: OperandKind::Text,
    ..SUBCOMMAND_DEFAULTS
};

pub const RESTORE: ProgramSpec = ProgramSpec {
    names: &["restore"],
    options: &[
        OptionGroup::new(
            Flag,
            "-2 -3 -S -W -q --ignore-unmerged --no-overlay --no-progress --no-recurse-submodules --ours --overlay \
             --progress --quiet --staged --theirs --worktree",
        ),
        OptionGroup::new(Text, "-s --source"),
    ],
    unsafe_options: &[
        OptionGroup::new(
            Flag,
            "-h -m -p --help --ignore-skip-worktree-bits --merge --no-patch --no-source --no-staged --no-worktree \
             --patch --pathspec-file-nul",
        ),
        OptionGroup::new(Text, "--conflict"),
        SUBMODULE_RECURSION,
        PATCH_CONTEXT,
        PATHSPEC_FILE,
    ],
    operands: OperandKind::GitRestore,
    ..SUBCOMMAND_DEFAULTS
};

pub const WORKTREE: ProgramSpec = ProgramSpec {
    names: &["worktree"],
    subcommands: &[WORKTREE_LIST, WORKTREE_ADD, WORKTREE_REMOVE, WORKTREE_MOVE, WORKTREE_PRUNE],
    ..SUBCOMMAND_DEFAULTS
};

const WORKTREE_LIST: ProgramSpec = ProgramSpec {
    names: &["list"],
    options: &[OptionGroup::new(Flag, "-v -z --porcelain --verbose"), OptionGroup::new(Text, "--expire")],
    ..SUBCOMMAND_DEFAULTS
};

const WORKTREE_ADD: ProgramSpec = ProgramSpec {
    names: &["add"],
    options: &[
        OptionGroup::new(
            Flag,
            "-d -q --checkout --detach --guess-remote --lock --no-checkout --no-track --orphan --quiet \
             --relative-paths --track",
        ),
        OptionGroup::new(Text, "-b --reason"),
    ],
    unsafe_options: &[OptionGroup::new(Flag, "-f --force"), OptionGroup::new(Text, "-B")],
    // The second operand is a revision, which the spec over-approximates as a path.
    operands: OperandKind::Writes,
    ..SUBCOMMAND_DEFAULTS
};

const WORKTREE_REMOVE: ProgramSpec = ProgramSpec {
    names: &["remove"],
    unsafe_options: &[OptionGroup::new(Flag, "-f --force --no-force")],
    operands: OperandKind::Deletes,
    are_operands_safe: are_worktree_paths_explicit,
    ..SUBCOMMAND_DEFAULTS
};

const WORKTREE_MOVE: ProgramSpec = ProgramSpec { names: &["move"], operands: OperandKind::Moves, ..WORKTREE_REMOVE };

const WORKTREE_PRUNE: ProgramSpec = ProgramSpec {
    names: &["prune"],
    options: &[OptionGroup::new(Flag, "-n -v --dry-run --verbose"), OptionGroup::new(Text, "--expire")],
    ..SUBCOMMAND_DEFAULTS
};

/// Returns false if the first operand does not start with `/`, `./` or `../`. git also identifies a worktree by a
/// suffix of its path, so such an operand may select a worktree in another directory.
fn are_worktree_paths_explicit(operands: &[&str]) -> bool {
    operands.first().is_none_or(|path| ["/", "./", "../"].iter().any(|prefix| path.starts_with(prefix)))
}
