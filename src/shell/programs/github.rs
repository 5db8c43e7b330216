//! The GitHub CLI.

mod issues;

use crate::shell::program_spec::OptionKind::{CheckedText, EmbeddedInputFile, Flag, InputFile, Text};
use crate::shell::program_spec::{OperandKind, OptionGroup, OptionOrder, ProgramSpec};

pub static SPECS: &[ProgramSpec] = &[GH];

const REPOSITORY: OptionGroup = OptionGroup::new(CheckedText(is_github_repository), "-R --repo");
const JSON_FIELDS: OptionGroup = OptionGroup::new(Text, "--json");
const JSON_FILTERS: OptionGroup = OptionGroup::new(CheckedText(is_safe_filter), "-q -t --jq --template");
const LIMIT: OptionGroup = OptionGroup::new(Text, "-L --limit");
const NOTES_FILE: OptionGroup = OptionGroup::new(InputFile, "-F --notes-file");
const BROWSER: OptionGroup = OptionGroup::new(Flag, "-w --web");

/// The defaults of a command that only selects a subcommand, such as `gh pr`.
const COMMAND_GROUP: ProgramSpec =
    ProgramSpec { options: &[REPOSITORY], operands: OperandKind::ActionNames, ..ProgramSpec::DEFAULT };

/// The defaults of a subcommand.
const SUBCOMMAND_DEFAULTS: ProgramSpec = ProgramSpec {
    option_order: OptionOrder::Anywhere,
    operands: OperandKind::Text,
    are_operands_safe: are_urls_on_github,
    ..ProgramSpec::DEFAULT
};

const GH: ProgramSpec = ProgramSpec {
    names: &["gh"],
    options: &[OptionGroup::new(Flag, "--version"), REPOSITORY],
    subcommands: &[issues::PR, issues::ISSUE, RUN, REPO, RELEASE, WORKFLOW, GIST, LABEL],
    uses_git_repository: true,
    ..COMMAND_GROUP
};

const RUN: ProgramSpec = ProgramSpec { names: &["run"], subcommands: &[RUN_VIEW, RUN_LIST], ..COMMAND_GROUP };

const REPO: ProgramSpec =
    ProgramSpec { names: &["repo"], options: &[], subcommands: &[REPO_VIEW, REPO_LIST], ..COMMAND_GROUP };

const RELEASE: ProgramSpec = ProgramSpec {
    names: &["release"],
    subcommands: &[RELEASE_VIEW, RELEASE_LIST, RELEASE_CREATE, RELEASE_EDIT],
    ..COMMAND_GROUP
};

const WORKFLOW: ProgramSpec =
    ProgramSpec { names: &["workflow"], subcommands: &[WORKFLOW_VIEW, WORKFLOW_LIST, WORKFLOW_RUN], ..COMMAND_GROUP };

const GIST: ProgramSpec = ProgramSpec {
    names: &["gist"],
    options: &[],
    subcommands: &[GIST_VIEW, GIST_LIST, GIST_CREATE, GIST_EDIT],
    ..COMMAND_GROUP
};

const LABEL: ProgramSpec = ProgramSpec { names: &["label"], subcommands: &[LABEL_LIST], ..COMMAND_GROUP };

const RUN_VIEW: ProgramSpec = ProgramSpec {
    names: &["view"],
    options: &[
        OptionGroup::new(Flag, "-v --exit-status --log --log-failed --verbose"),
        OptionGroup::new(Text, "-a -j --attempt --job"),
        JSON_FIELDS,
        JSON_FILTERS,
        REPOSITORY,
    ],
    unsafe_options: &[BROWSER],
    ..SUBCOMMAND_DEFAULTS
};

const RUN_LIST: ProgramSpec = ProgramSpec {
    names: &["list", "ls"],
    options: &[
        OptionGroup::new(Flag, "-a --all"),
        OptionGroup::new(Text, "-b -c -e -s -u -w --branch --commit --created --event --status --user --workflow"),
        JSON_FIELDS,
        JSON_FILTERS,
        LIMIT,
        REPOSITORY,
    ],
    ..SUBCOMMAND_DEFAULTS
};

const REPO_VIEW: ProgramSpec = ProgramSpec {
    names: &["view"],
    options: &[OptionGroup::new(Text, "-b --branch"), JSON_FIELDS, JSON_FILTERS],
    unsafe_options: &[BROWSER],
    are_operands_safe: |operands| operands.iter().copied().all(is_github_repository),
    ..SUBCOMMAND_DEFAULTS
};

const REPO_LIST: ProgramSpec = ProgramSpec {
    names: &["list", "ls"],
    options: &[
        OptionGroup::new(Flag, "--archived --fork --no-archived --source"),
        OptionGroup::new(Text, "-l --language --topic --visibility"),
        JSON_FIELDS,
        JSON_FILTERS,
        LIMIT,
    ],
    ..SUBCOMMAND_DEFAULTS
};

const RELEASE_VIEW: ProgramSpec = ProgramSpec {
    names: &["view"],
    options: &[JSON_FIELDS, JSON_FILTERS, REPOSITORY],
    unsafe_options: &[BROWSER],
    ..SUBCOMMAND_DEFAULTS
};

const RELEASE_LIST: ProgramSpec = ProgramSpec {
    names: &["list", "ls"],
    options: &[
        OptionGroup::new(Flag, "--exclude-drafts --exclude-pre-releases"),
        OptionGroup::new(Text, "-O --order"),
        JSON_FIELDS,
        JSON_FILTERS,
        LIMIT,
        REPOSITORY,
    ],
    ..SUBCOMMAND_DEFAULTS
};

const RELEASE_CREATE: ProgramSpec = ProgramSpec {
    names: &["create", "new"],
    options: &[
        OptionGroup::new(
            Flag,
            "-d -p --draft --fail-on-no-commits --generate-notes --latest --notes-from-tag --prerelease --verify-tag",
        ),
        OptionGroup::new(Text, "-n -t --discussion-category --notes --notes-start-tag --target --title"),
        NOTES_FILE,
        REPOSITORY,
    ],
    // The first operand is a tag, which the spec over-approximates as a path.
    operands: OperandKind::Reads,
    are_operands_safe: are_upload_paths_literal,
    ..SUBCOMMAND_DEFAULTS
};

const RELEASE_EDIT: ProgramSpec = ProgramSpec {
    names: &["edit"],
    options: &[
        OptionGroup::new(Flag, "--draft --latest --prerelease --verify-tag"),
        OptionGroup::new(Text, "-n -t --discussion-category --notes --tag --target --title"),
        NOTES_FILE,
        REPOSITORY,
    ],
    ..SUBCOMMAND_DEFAULTS
};

const WORKFLOW_VIEW: ProgramSpec = ProgramSpec {
    names: &["view"],
    options: &[OptionGroup::new(Flag, "-y --yaml"), OptionGroup::new(Text, "-r --ref"), REPOSITORY],
    unsafe_options: &[BROWSER],
    ..SUBCOMMAND_DEFAULTS
};

const WORKFLOW_LIST: ProgramSpec = ProgramSpec {
    names: &["list", "ls"],
    options: &[OptionGroup::new(Flag, "-a --all"), JSON_FIELDS, JSON_FILTERS, LIMIT, REPOSITORY],
    ..SUBCOMMAND_DEFAULTS
};

const WORKFLOW_RUN: ProgramSpec = ProgramSpec {
    names: &["run"],
    options: &[OptionGroup::new(Flag, "--json"), OptionGroup::new(Text, "-f -r --raw-field --ref"), REPOSITORY],
    unsafe_options: &[OptionGroup::new(EmbeddedInputFile, "-F --field")],
    operands: OperandKind::ActionNames,
    ..SUBCOMMAND_DEFAULTS
};

const GIST_VIEW: ProgramSpec = ProgramSpec {
    names: &["view"],
    options: &[OptionGroup::new(Flag, "-r --files --raw"), OptionGroup::new(Text, "-f --filename")],
    unsafe_options: &[BROWSER],
    ..SUBCOMMAND_DEFAULTS
};

const GIST_LIST: ProgramSpec = ProgramSpec {
    names: &["list", "ls"],
    options: &[
        OptionGroup::new(Flag, "--include-content --public --secret"),
        OptionGroup::new(Text, "--filter"),
        LIMIT,
    ],
    ..SUBCOMMAND_DEFAULTS
};

const GIST_CREATE: ProgramSpec = ProgramSpec {
    names: &["create", "new"],
    options: &[OptionGroup::new(Text, "-d -f --desc --filename")],
    unsafe_options: &[OptionGroup::new(Flag, "-p --public"), BROWSER],
    operands: OperandKind::Reads,
    are_operands_safe: are_upload_paths_literal,
    ..SUBCOMMAND_DEFAULTS
};

/// `allow` does not cover this subcommand, because it starts an editor unless a source file is given.
const GIST_EDIT: ProgramSpec = ProgramSpec {
    names: &["edit"],
    unsafe_options: &[
        OptionGroup::new(Text, "-d -f -r --desc --filename --remove"),
        OptionGroup::new(InputFile, "-a --add"),
    ],
    operands: OperandKind::Unmodelled,
    ..SUBCOMMAND_DEFAULTS
};

const LABEL_LIST: ProgramSpec = ProgramSpec {
    names: &["list", "ls"],
    options: &[OptionGroup::new(Text, "-S --order --search --sort"), JSON_FIELDS, JSON_FILTERS, LIMIT, REPOSITORY],
    unsafe_options: &[BROWSER],
    ..SUBCOMMAND_DEFAULTS
};

/// Returns false if `repository` may select a server other than github.com, as `HOST/OWNER/NAME` and
/// `git@HOST:OWNER/NAME` do.
fn is_github_repository(repository: &str) -> bool {
    let path = ["https://github.com/", "github.com/"]
        .iter()
        .find_map(|prefix| repository.strip_prefix(prefix))
        .unwrap_or(repository);
    path.matches('/').count() <= 1 && path.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-./_".contains(&byte))
}

/// Returns false if an operand is the URL of a server other than GitHub, which gh would contact. `OWNER:BRANCH` is not
/// a URL.
fn are_urls_on_github(operands: &[&str]) -> bool {
    operands.iter().all(|operand| {
        !operand.contains(":/")
            || operand.starts_with("https://github.com/")
            || operand.starts_with("https://gist.github.com/")
    })
}

/// Returns false if the jq filter or template `filter` may print the environment with `env` or `$ENV`.
fn is_safe_filter(filter: &str) -> bool {
    !filter.contains("env") && !filter.contains("ENV")
}

/// Returns false if gh would expand an operand as a glob, or remove a `#LABEL` suffix from it.
fn are_upload_paths_literal(operands: &[&str]) -> bool {
    !operands.iter().any(|operand| operand.contains(['#', '*', '?', '[', '\\']))
}
