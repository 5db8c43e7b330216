//! git's global options and its subcommands.

mod commits;
mod history;
mod metadata;
mod refs;
mod repositories;
mod working_tree;

use crate::shell::program_spec::OptionKind::{
    Flag, InputFile, MetadataPath, Mode, OptionalText, Text, WorkingDirectory,
};
use crate::shell::program_spec::{
    InnerSyntax, OperandKind, OptionGroup, OptionOrder, OptionSyntax, ProgramSpec, WrapperSpec,
};

pub static SPECS: &[ProgramSpec] = &[GIT];

/// The defaults of a subcommand. Its operands are not files, and `allow` covers an operand only if a pattern of the
/// rule names that operand.
const SUBCOMMAND_DEFAULTS: ProgramSpec =
    ProgramSpec { option_order: OptionOrder::Anywhere, operands: OperandKind::ActionNames, ..ProgramSpec::DEFAULT };

const PATCH_CONTEXT: OptionGroup = OptionGroup::new(Text, "-U --inter-hunk-context --unified");
const PATHSPEC_FILE: OptionGroup = OptionGroup::new(InputFile, "--pathspec-from-file");

const GIT: ProgramSpec = ProgramSpec {
    names: &["git"],
    options: &[
        OptionGroup::new(
            Flag,
            "-P --literal-pathspecs --no-advice --no-lazy-fetch --no-optional-locks --no-pager --no-replace-objects",
        ),
        OptionGroup::new(Mode(OperandKind::Text), "-v --version"),
        OptionGroup::new(WorkingDirectory, "-C"),
    ],
    unsafe_options: &[
        OptionGroup::new(
            Flag,
            "-h -p --bare --glob-pathspecs --help --html-path --icase-pathspecs --info-path --man-path \
             --noglob-pathspecs --paginate",
        ),
        OptionGroup::new(OptionalText, "--exec-path"),
        OptionGroup::new(Text, "-c --attr-source --config-env --namespace"),
        OptionGroup::new(MetadataPath, "--git-dir --work-tree"),
    ],
    option_syntax: OptionSyntax::Unclustered,
    subcommands: &[
        history::DIFF,
        history::LOG,
        history::BLAME,
        history::CAT_FILE,
        history::DIFF_FILES,
        history::DIFF_INDEX,
        history::DIFF_TREE,
        history::GREP,
        history::RANGE_DIFF,
        history::REV_LIST,
        history::SHORTLOG,
        metadata::STATUS,
        metadata::CHECK_IGNORE,
        metadata::CHERRY,
        metadata::CONFIG,
        metadata::COUNT_OBJECTS,
        metadata::DESCRIBE,
        metadata::FSCK,
        metadata::LS_FILES,
        metadata::LS_TREE,
        metadata::MERGE_BASE,
        metadata::NAME_REV,
        metadata::REV_PARSE,
        refs::BRANCH,
        refs::FOR_EACH_REF,
        refs::REFLOG,
        refs::SHOW_REF,
        refs::STASH,
        refs::TAG,
        refs::UPDATE_REF,
        working_tree::ADD,
        working_tree::CHECKOUT,
        working_tree::CLEAN,
        working_tree::MV,
        working_tree::RESET,
        working_tree::RESTORE,
        working_tree::RM,
        working_tree::SWITCH,
        working_tree::WORKTREE,
        commits::CHERRY_PICK,
        commits::COMMIT,
        commits::FILTER_BRANCH,
        commits::FILTER_REPO,
        commits::MERGE,
        commits::REBASE,
        commits::REVERT,
        repositories::CLONE,
        repositories::FETCH,
        repositories::INIT,
        repositories::PULL,
        repositories::PUSH,
        repositories::REMOTE,
        BISECT,
        SUBMODULE,
    ],
    uses_git_repository: true,
    ..ProgramSpec::DEFAULT
};

const BISECT: ProgramSpec = ProgramSpec { names: &["bisect"], subcommands: &[BISECT_RUN], ..SUBCOMMAND_DEFAULTS };

/// The inner command runs in other revisions of the repository, so `allow` never covers it.
const BISECT_RUN: ProgramSpec = ProgramSpec {
    names: &["run"],
    are_operands_safe: |_| false,
    wrapper: Some(WrapperSpec::DEFAULT),
    ..SUBCOMMAND_DEFAULTS
};

const SUBMODULE: ProgramSpec = ProgramSpec {
    names: &["submodule"],
    options: &[OptionGroup::new(Flag, "-q --cached --quiet")],
    subcommands: &[SUBMODULE_FOREACH, SUBMODULE_STATUS],
    ..SUBCOMMAND_DEFAULTS
};

const SUBMODULE_FOREACH: ProgramSpec = ProgramSpec {
    names: &["foreach"],
    options: &[OptionGroup::new(Flag, "-q --quiet --recursive")],
    // The inner command runs in other repositories, so `allow` never covers it.
    are_operands_safe: |_| false,
    wrapper: Some(WrapperSpec { inner_syntax: InnerSyntax::JoinedScript, ..WrapperSpec::DEFAULT }),
    ..SUBCOMMAND_DEFAULTS
};

const SUBMODULE_STATUS: ProgramSpec = ProgramSpec {
    names: &["status"],
    options: &[OptionGroup::new(Flag, "-q --cached --quiet --recursive")],
    option_order: OptionOrder::BeforeOperands,
    operands: OperandKind::Lists,
    ..SUBCOMMAND_DEFAULTS
};
