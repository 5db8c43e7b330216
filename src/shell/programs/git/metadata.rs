//! The git subcommands that print the status, names and configuration of a repository.

use crate::shell::program_spec::OptionKind::{Flag, InputFile, Mode, OptionalText, Text};
use crate::shell::program_spec::{OperandKind, OptionGroup, OptionOrder, OptionSyntax, ProgramSpec};

use super::SUBCOMMAND_DEFAULTS;

pub const STATUS: ProgramSpec = ProgramSpec {
    names: &["status"],
    options: &[
        OptionGroup::new(
            Flag,
            "-b -s -z --ahead-behind --branch --long --no-ahead-behind --no-column --no-renames --null --renames \
             --short --show-stash",
        ),
        OptionGroup::new(Mode(OperandKind::ReadsRevisions), "-v --verbose"),
        OptionGroup::new(
            OptionalText,
            "-M -u --column --find-renames --ignore-submodules --ignored --porcelain --untracked-files",
        ),
    ],
    operands: OperandKind::Lists,
    ..SUBCOMMAND_DEFAULTS
};

pub const LS_FILES: ProgramSpec = ProgramSpec {
    names: &["ls-files"],
    options: &[
        OptionGroup::new(
            Flag,
            "-c -d -f -i -k -m -o -s -t -u -v -z --cached --deduplicate --deleted --directory --eol --error-unmatch \
             --exclude-standard --full-name --ignored --killed --modified --no-empty-directory --others \
             --recurse-submodules --sparse --stage --unmerged",
        ),
        OptionGroup::new(OptionalText, "--abbrev"),
        OptionGroup::new(Text, "-x --exclude --format --with-tree"),
        OptionGroup::new(InputFile, "-X --exclude-from"),
    ],
    operands: OperandKind::Lists,
    ..SUBCOMMAND_DEFAULTS
};

pub const LS_TREE: ProgramSpec = ProgramSpec {
    names: &["ls-tree"],
    options: &[
        OptionGroup::new(Flag, "-d -l -r -t -z --full-name --full-tree --long --name-only --name-status --object-only"),
        OptionGroup::new(OptionalText, "--abbrev"),
        OptionGroup::new(Text, "--format"),
    ],
    operands: OperandKind::Lists,
    ..SUBCOMMAND_DEFAULTS
};

pub const REV_PARSE: ProgramSpec = ProgramSpec {
    names: &["rev-parse"],
    options: &[
        OptionGroup::new(
            Flag,
            "-q --absolute-git-dir --all --git-common-dir --git-dir --is-bare-repository --is-inside-git-dir \
             --is-inside-work-tree --is-shallow-repository --no-flags --no-revs --not --quiet --revs-only \
             --show-cdup --show-prefix --show-superproject-working-tree --show-toplevel --symbolic \
             --symbolic-full-name --verify",
        ),
        OptionGroup::new(
            OptionalText,
            "--abbrev-ref --branches --path-format --remotes --short --show-object-format --tags",
        ),
        OptionGroup::new(Text, "--default --git-path"),
    ],
    option_syntax: OptionSyntax::Unclustered,
    operands: OperandKind::Lists,
    ..SUBCOMMAND_DEFAULTS
};

pub const MERGE_BASE: ProgramSpec = ProgramSpec {
    names: &["merge-base"],
    options: &[OptionGroup::new(Flag, "-a --all --fork-point --independent --is-ancestor --octopus")],
    operands: OperandKind::Text,
    ..SUBCOMMAND_DEFAULTS
};

pub const DESCRIBE: ProgramSpec = ProgramSpec {
    names: &["describe"],
    options: &[
        OptionGroup::new(Flag, "--all --always --contains --exact-match --first-parent --long --tags"),
        OptionGroup::new(OptionalText, "--abbrev --broken --dirty"),
        OptionGroup::new(Text, "--candidates --exclude --match"),
    ],
    operands: OperandKind::Text,
    ..SUBCOMMAND_DEFAULTS
};

pub const NAME_REV: ProgramSpec = ProgramSpec {
    names: &["name-rev"],
    options: &[
        OptionGroup::new(Flag, "--all --always --annotate-stdin --name-only --no-undefined --tags"),
        OptionGroup::new(Text, "--exclude --refs"),
    ],
    operands: OperandKind::Text,
    ..SUBCOMMAND_DEFAULTS
};

pub const CHECK_IGNORE: ProgramSpec = ProgramSpec {
    names: &["check-ignore"],
    options: &[OptionGroup::new(Flag, "-n -q -v --no-index --non-matching --quiet --verbose")],
    operands: OperandKind::Lists,
    ..SUBCOMMAND_DEFAULTS
};

pub const COUNT_OBJECTS: ProgramSpec = ProgramSpec {
    names: &["count-objects"],
    options: &[OptionGroup::new(Flag, "-H -v --human-readable --verbose")],
    operands: OperandKind::Text,
    ..SUBCOMMAND_DEFAULTS
};

pub const CHERRY: ProgramSpec = ProgramSpec {
    names: &["cherry"],
    options: &[OptionGroup::new(Flag, "-v --verbose"), OptionGroup::new(OptionalText, "--abbrev")],
    operands: OperandKind::Text,
    ..SUBCOMMAND_DEFAULTS
};

pub const FSCK: ProgramSpec = ProgramSpec {
    names: &["fsck"],
    options: &[OptionGroup::new(
        Flag,
        "-v --cache --connectivity-only --dangling --full --name-objects --no-dangling --no-full --no-progress \
         --no-reflogs --progress --root --strict --tags --unreachable --verbose",
    )],
    unsafe_options: &[OptionGroup::new(Flag, "--lost-found")],
    operands: OperandKind::Text,
    ..SUBCOMMAND_DEFAULTS
};

/// `get`, `set` and `list` are not listed as subcommands, because the first operand may also be a key.
pub const CONFIG: ProgramSpec = ProgramSpec {
    names: &["config"],
    options: &[
        OptionGroup::new(
            Flag,
            "-z --bool --bool-or-int --get --get-all --global --int --local --null --path --show-origin \
             --show-scope --system --worktree",
        ),
        OptionGroup::new(Text, "--default --type"),
        OptionGroup::new(InputFile, "-f --file"),
    ],
    unsafe_options: &[
        OptionGroup::new(
            Flag,
            "-e -l --add --edit --get-regexp --get-urlmatch --list --name-only --remove-section --rename-section \
             --replace-all --unset --unset-all",
        ),
        OptionGroup::new(Text, "--blob --comment"),
    ],
    // `git config user.name --global` assigns the value `--global`.
    option_order: OptionOrder::BeforeOperands,
    operands: OperandKind::Text,
    are_operands_safe: is_non_secret_config_query,
    ..SUBCOMMAND_DEFAULTS
};

/// The configuration keys whose values are not credentials, as `SECTION.NAME` without a subsection, or `SECTION.*`.
const NON_SECRET_CONFIG_KEYS: &str = "\
    advice.* blame.* branch.* checkout.* color.* commit.* extensions.* feature.* fetch.prune fetch.prunetags gc.* \
    index.* init.* log.* maintenance.* pack.* pull.* rebase.* rerere.* status.* tag.* worktree.* \
    core.attributesfile core.autocrlf core.bare core.editor core.eol core.excludesfile core.filemode core.fsmonitor \
    core.hookspath core.ignorecase core.pager core.quotepath core.repositoryformatversion core.sparsecheckout \
    core.symlinks core.worktree diff.algorithm diff.renames diff.tool gpg.format merge.conflictstyle merge.ff \
    merge.tool push.autosetupremote push.default push.followtags remote.fetch remote.pushdefault \
    submodule.branch submodule.path submodule.recurse user.email user.name";

/// Returns true if `operands` query one of [`NON_SECRET_CONFIG_KEYS`]. A second operand is rejected because it would be
/// a value to assign, and an unlisted key because any tool may store a token under its own key. Also returns true if
/// `operands` is empty, because `git config` then needs an unsafe option to do anything.
fn is_non_secret_config_query(operands: &[&str]) -> bool {
    let ([key] | ["get", key]) = operands else {
        return operands.is_empty();
    };
    let (Some((section, _)), Some((_, name))) = (key.split_once('.'), key.rsplit_once('.')) else {
        return false;
    };
    NON_SECRET_CONFIG_KEYS.split_ascii_whitespace().filter_map(|listed_key| listed_key.split_once('.')).any(
        |(listed_section, listed_name)| {
            section.eq_ignore_ascii_case(listed_section)
                && (listed_name == "*" || name.eq_ignore_ascii_case(listed_name))
        },
    )
}
