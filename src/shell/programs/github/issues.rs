//! The gh subcommands for issues and pull requests.

use crate::shell::program_spec::OptionKind::{Flag, InputFile, Text};
use crate::shell::program_spec::{OptionGroup, ProgramSpec};

use super::{BROWSER, COMMAND_GROUP, JSON_FIELDS, JSON_FILTERS, LIMIT, REPOSITORY, SUBCOMMAND_DEFAULTS};

const ATTACHMENT: OptionGroup = OptionGroup::new(InputFile, "--attach");
const BODY_FILE: OptionGroup = OptionGroup::new(InputFile, "-F --body-file");

pub const PR: ProgramSpec = ProgramSpec {
    names: &["pr"],
    subcommands: &[VIEW, PR_LIST, PR_DIFF, PR_CHECKS, PR_STATUS, PR_CREATE, PR_EDIT, COMMENT, PR_REVIEW, PR_MERGE],
    ..COMMAND_GROUP
};

pub const ISSUE: ProgramSpec = ProgramSpec {
    names: &["issue"],
    subcommands: &[VIEW, ISSUE_LIST, ISSUE_CREATE, ISSUE_EDIT, COMMENT],
    ..COMMAND_GROUP
};

/// `gh pr view` and `gh issue view`.
const VIEW: ProgramSpec = ProgramSpec {
    names: &["view"],
    options: &[OptionGroup::new(Flag, "-c --comments"), JSON_FIELDS, JSON_FILTERS, REPOSITORY],
    unsafe_options: &[BROWSER],
    ..SUBCOMMAND_DEFAULTS
};

/// `gh pr comment` and `gh issue comment`.
const COMMENT: ProgramSpec = ProgramSpec {
    names: &["comment"],
    options: &[
        OptionGroup::new(Flag, "--create-if-none --edit-last"),
        OptionGroup::new(Text, "-b --body"),
        BODY_FILE,
        REPOSITORY,
    ],
    unsafe_options: &[OptionGroup::new(Flag, "-e --delete-last --editor --yes"), ATTACHMENT, BROWSER],
    ..SUBCOMMAND_DEFAULTS
};

const PR_LIST: ProgramSpec = ProgramSpec {
    names: &["list", "ls"],
    options: &[
        OptionGroup::new(Flag, "-d --draft"),
        OptionGroup::new(Text, "-A -B -H -S -a -l -s --app --assignee --author --base --head --label --search --state"),
        JSON_FIELDS,
        JSON_FILTERS,
        LIMIT,
        REPOSITORY,
    ],
    unsafe_options: &[BROWSER],
    ..SUBCOMMAND_DEFAULTS
};

const PR_DIFF: ProgramSpec = ProgramSpec {
    names: &["diff"],
    options: &[
        OptionGroup::new(Flag, "--name-only --patch"),
        OptionGroup::new(Text, "-e --color --exclude"),
        REPOSITORY,
    ],
    unsafe_options: &[BROWSER],
    ..SUBCOMMAND_DEFAULTS
};

const PR_CHECKS: ProgramSpec = ProgramSpec {
    names: &["checks"],
    options: &[
        OptionGroup::new(Flag, "--fail-fast --required --watch"),
        OptionGroup::new(Text, "-i --interval"),
        JSON_FIELDS,
        JSON_FILTERS,
        REPOSITORY,
    ],
    unsafe_options: &[BROWSER],
    ..SUBCOMMAND_DEFAULTS
};

const PR_STATUS: ProgramSpec = ProgramSpec {
    names: &["status"],
    options: &[OptionGroup::new(Flag, "-c --conflict-status"), JSON_FIELDS, JSON_FILTERS, REPOSITORY],
    ..SUBCOMMAND_DEFAULTS
};

const PR_CREATE: ProgramSpec = ProgramSpec {
    names: &["create", "new"],
    options: &[
        OptionGroup::new(Flag, "-d -f --draft --dry-run --fill --fill-first --fill-verbose --no-maintainer-edit"),
        OptionGroup::new(
            Text,
            "-B -H -a -b -l -m -p -r -t --assignee --base --body --head --label --milestone --project --reviewer \
             --title",
        ),
        BODY_FILE,
        REPOSITORY,
    ],
    unsafe_options: &[
        OptionGroup::new(Flag, "-e --editor"),
        OptionGroup::new(InputFile, "-T --recover --template"),
        ATTACHMENT,
        BROWSER,
    ],
    ..SUBCOMMAND_DEFAULTS
};

const PR_EDIT: ProgramSpec = ProgramSpec {
    names: &["edit"],
    options: &[
        OptionGroup::new(Flag, "--remove-milestone"),
        OptionGroup::new(
            Text,
            "-B -b -m -t --add-assignee --add-label --add-project --add-reviewer --base --body --milestone \
             --remove-assignee --remove-label --remove-project --remove-reviewer --title",
        ),
        BODY_FILE,
        REPOSITORY,
    ],
    unsafe_options: &[ATTACHMENT],
    ..SUBCOMMAND_DEFAULTS
};

const PR_REVIEW: ProgramSpec = ProgramSpec {
    names: &["review"],
    options: &[
        OptionGroup::new(Flag, "-a -c -r --approve --comment --request-changes"),
        OptionGroup::new(Text, "-b --body"),
        BODY_FILE,
        REPOSITORY,
    ],
    ..SUBCOMMAND_DEFAULTS
};

const PR_MERGE: ProgramSpec = ProgramSpec {
    names: &["merge"],
    options: &[
        OptionGroup::new(Flag, "-m -r -s --auto --disable-auto --merge --rebase --squash"),
        OptionGroup::new(Text, "-A -b -t --author-email --body --match-head-commit --subject"),
        BODY_FILE,
        REPOSITORY,
    ],
    unsafe_options: &[OptionGroup::new(Flag, "-d --admin --delete-branch")],
    ..SUBCOMMAND_DEFAULTS
};

const ISSUE_LIST: ProgramSpec = ProgramSpec {
    names: &["list", "ls"],
    options: &[
        OptionGroup::new(
            Text,
            "-A -S -a -l -m -s --app --assignee --author --label --mention --milestone --search --state --type",
        ),
        JSON_FIELDS,
        JSON_FILTERS,
        LIMIT,
        REPOSITORY,
    ],
    unsafe_options: &[BROWSER],
    ..SUBCOMMAND_DEFAULTS
};

const ISSUE_CREATE: ProgramSpec = ProgramSpec {
    names: &["create", "new"],
    options: &[
        OptionGroup::new(
            Text,
            "-T -a -b -l -m -p -t --assignee --body --label --milestone --project --template --title --type",
        ),
        BODY_FILE,
        REPOSITORY,
    ],
    unsafe_options: &[
        OptionGroup::new(Flag, "-e --editor"),
        OptionGroup::new(InputFile, "--recover"),
        ATTACHMENT,
        BROWSER,
    ],
    ..SUBCOMMAND_DEFAULTS
};

const ISSUE_EDIT: ProgramSpec = ProgramSpec {
    names: &["edit"],
    options: &[
        OptionGroup::new(Flag, "--remove-milestone --remove-type"),
        OptionGroup::new(
            Text,
            "-b -m -t --add-assignee --add-label --add-project --body --milestone --remove-assignee --remove-label \
             --remove-project --title --type",
        ),
        BODY_FILE,
        REPOSITORY,
    ],
    unsafe_options: &[ATTACHMENT],
    ..SUBCOMMAND_DEFAULTS
};
