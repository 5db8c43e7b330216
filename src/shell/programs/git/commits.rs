//! The git subcommands that create or rewrite commits.

use crate::shell::program_spec::OptionKind::{CheckedText, Flag, InputFile, Mode, OptionalText, ShellScript, Text};
use crate::shell::program_spec::{InnerSyntax, OperandKind, OptionGroup, ProgramSpec, WrapperSpec};

use super::{PATCH_CONTEXT, PATHSPEC_FILE, SUBCOMMAND_DEFAULTS};

pub const SIGNING: OptionGroup = OptionGroup::new(OptionalText, "-S --gpg-sign");
pub const STRATEGY: OptionGroup = OptionGroup::new(CheckedText(is_builtin_strategy), "-s --strategy");

pub const COMMIT: ProgramSpec = ProgramSpec {
    names: &["commit"],
    options: &[
        OptionGroup::new(
            Flag,
            "-a -i -o -q -s -v -z --all --allow-empty --allow-empty-message --branch --dry-run --include --long \
             --no-edit --no-signoff --no-status --null --only --porcelain --quiet --reset-author --short --signoff \
             --status --verbose --verify",
        ),
        OptionGroup::new(OptionalText, "-u --untracked-files"),
        OptionGroup::new(Text, "-C -m --author --cleanup --date --fixup --message --reuse-message --squash --trailer"),
        OptionGroup::new(InputFile, "-F --file"),
    ],
    unsafe_options: &[
        OptionGroup::new(
            Flag,
            "-e -n -p --amend --edit --interactive --no-dry-run --no-gpg-sign --no-post-rewrite --no-verify --patch \
             --pathspec-file-nul",
        ),
        OptionGroup::new(Text, "-c --reedit-message"),
        OptionGroup::new(InputFile, "-t --template"),
        SIGNING,
        PATCH_CONTEXT,
        PATHSPEC_FILE,
    ],
    operands: OperandKind::Lists,
    ..SUBCOMMAND_DEFAULTS
};

pub const MERGE: ProgramSpec = ProgramSpec {
    names: &["merge"],
    options: &[
        OptionGroup::new(
            Flag,
            "-n -q -v --abort --allow-unrelated-histories --autostash --commit --continue --ff --ff-only \
             --no-autostash --no-commit --no-edit --no-ff --no-log --no-progress --no-squash --no-stat --progress \
             --quiet --quit --rerere-autoupdate --signoff --squash --stat --summary --verbose --verify",
        ),
        OptionGroup::new(OptionalText, "--log"),
        OptionGroup::new(Text, "-X -m --cleanup --into-name --message --strategy-option"),
        OptionGroup::new(InputFile, "-F --file"),
        STRATEGY,
    ],
    unsafe_options: &[
        OptionGroup::new(Flag, "-e --edit --no-gpg-sign --no-verify --overwrite-ignore --verify-signatures"),
        SIGNING,
    ],
    operands: OperandKind::Text,
    ..SUBCOMMAND_DEFAULTS
};

pub const REBASE: ProgramSpec = ProgramSpec {
    names: &["rebase"],
    options: &[
        OptionGroup::new(
            Flag,
            "-f -m -n -q -v --apply --autosquash --autostash --committer-date-is-author-date --force-rebase \
             --fork-point --ignore-date --ignore-whitespace --keep-base --keep-empty --merge --no-autosquash \
             --no-autostash --no-ff --no-fork-point --no-stat --no-update-refs --quiet --reapply-cherry-picks \
             --rerere-autoupdate --reset-author-date --signoff --stat --verbose --verify",
        ),
        // git rejects a combination of one of these with any other argument.
        OptionGroup::new(Mode(OperandKind::Text), "--abort --continue --quit --show-current-patch --skip"),
        OptionGroup::new(OptionalText, "-r --rebase-merges"),
        OptionGroup::new(Text, "-C -X --empty --onto --strategy-option --trailer --whitespace"),
        STRATEGY,
    ],
    unsafe_options: &[
        OptionGroup::new(
            Flag,
            "-i --edit-todo --interactive --no-gpg-sign --no-verify --reschedule-failed-exec --root --update-refs",
        ),
        OptionGroup::new(ShellScript, "-x --exec"),
        SIGNING,
    ],
    operands: OperandKind::Text,
    wrapper: Some(WrapperSpec { inner_syntax: InnerSyntax::OptionOnly, ..WrapperSpec::DEFAULT }),
    ..SUBCOMMAND_DEFAULTS
};

const SEQUENCER_FLAGS: OptionGroup = OptionGroup::new(
    Flag,
    "-n -s --abort --commit --continue --no-commit --no-edit --quit --rerere-autoupdate --signoff --skip",
);
const SEQUENCER_VALUE_OPTIONS: OptionGroup = OptionGroup::new(Text, "-X -m --cleanup --mainline --strategy-option");
const SEQUENCER_STRATEGY: OptionGroup = OptionGroup::new(CheckedText(is_builtin_strategy), "--strategy");

pub const CHERRY_PICK: ProgramSpec = ProgramSpec {
    names: &["cherry-pick"],
    options: &[
        SEQUENCER_FLAGS,
        SEQUENCER_VALUE_OPTIONS,
        SEQUENCER_STRATEGY,
        OptionGroup::new(Flag, "-x --allow-empty --allow-empty-message --ff --keep-redundant-commits"),
        OptionGroup::new(Text, "--empty"),
    ],
    unsafe_options: &[OptionGroup::new(Flag, "-e --edit --no-gpg-sign"), SIGNING],
    operands: OperandKind::Text,
    ..SUBCOMMAND_DEFAULTS
};

pub const REVERT: ProgramSpec = ProgramSpec {
    names: &["revert"],
    options: &[SEQUENCER_FLAGS, SEQUENCER_VALUE_OPTIONS, SEQUENCER_STRATEGY, OptionGroup::new(Flag, "--reference")],
    ..CHERRY_PICK
};

pub const FILTER_BRANCH: ProgramSpec = ProgramSpec {
    names: &["filter-branch"],
    unsafe_options: &[
        OptionGroup::new(Flag, "-f --force --prune-empty"),
        OptionGroup::new(Text, "-d --original --state-branch --subdirectory-filter"),
        OptionGroup::new(
            ShellScript,
            "--commit-filter --env-filter --index-filter --msg-filter --parent-filter --setup --tag-name-filter \
             --tree-filter",
        ),
    ],
    wrapper: Some(WrapperSpec { inner_syntax: InnerSyntax::OptionOnly, ..WrapperSpec::DEFAULT }),
    ..SUBCOMMAND_DEFAULTS
};

pub const FILTER_REPO: ProgramSpec = ProgramSpec { names: &["filter-repo"], ..SUBCOMMAND_DEFAULTS };

/// Returns false for a custom strategy, for which git runs the program `git-merge-NAME`.
fn is_builtin_strategy(name: &str) -> bool {
    matches!(name, "octopus" | "ort" | "ours" | "recursive" | "resolve" | "subtree")
}
