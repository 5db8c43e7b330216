//! The git subcommands that create repositories and transfer commits between them.

use crate::shell::program_spec::OptionKind::{Flag, MetadataPath, OptionalText, OutputFile, Text};
use crate::shell::program_spec::{OperandKind, OptionGroup, ProgramSpec};

use super::SUBCOMMAND_DEFAULTS;
use super::commits::{SIGNING, STRATEGY};

const SHALLOW_LIMITS: OptionGroup = OptionGroup::new(Text, "--deepen --depth --shallow-exclude --shallow-since");
const UNSAFE_FETCH_VALUE_OPTIONS: OptionGroup =
    OptionGroup::new(Text, "-o --negotiation-tip --refmap --server-option --upload-pack");

pub const FETCH: ProgramSpec = ProgramSpec {
    names: &["fetch"],
    options: &[
        OptionGroup::new(
            Flag,
            "-4 -6 -a -k -n -p -q -t -v --all --append --atomic --dry-run --ipv4 --ipv6 --keep --no-progress \
             --no-prune --no-recurse-submodules --no-tags --porcelain --progress --prune --quiet --refetch \
             --set-upstream --tags --unshallow --update-shallow --verbose",
        ),
        OptionGroup::new(OptionalText, "--recurse-submodules"),
        OptionGroup::new(Text, "-j --filter --jobs"),
        SHALLOW_LIMITS,
    ],
    unsafe_options: &[
        OptionGroup::new(Flag, "-P -f -m -u --force --multiple --no-dry-run --prune-tags --stdin --update-head-ok"),
        UNSAFE_FETCH_VALUE_OPTIONS,
    ],
    operands: OperandKind::Text,
    are_operands_safe: are_remote_and_refspecs_safe,
    ..SUBCOMMAND_DEFAULTS
};

pub const PULL: ProgramSpec = ProgramSpec {
    names: &["pull"],
    options: &[
        OptionGroup::new(
            Flag,
            "-4 -6 -n -p -q -t -v --all --allow-unrelated-histories --autostash --commit --dry-run --ff --ff-only \
             --ipv4 --ipv6 --no-autostash --no-commit --no-edit --no-ff --no-progress --no-rebase \
             --no-recurse-submodules --no-stat --no-tags --progress --prune --quiet --set-upstream --squash --stat \
             --tags --unshallow --verbose --verify",
        ),
        OptionGroup::new(OptionalText, "-j -r --jobs --log --rebase --recurse-submodules --signoff"),
        OptionGroup::new(Text, "-X --cleanup --strategy-option"),
        SHALLOW_LIMITS,
        STRATEGY,
    ],
    unsafe_options: &[
        OptionGroup::new(Flag, "-f --edit --force --no-dry-run --no-verify --verify-signatures"),
        UNSAFE_FETCH_VALUE_OPTIONS,
        SIGNING,
    ],
    ..FETCH
};

pub const PUSH: ProgramSpec = ProgramSpec {
    names: &["push"],
    options: &[OptionGroup::new(
        Flag,
        "-4 -6 -n -q -u -v --all --atomic --branches --dry-run --follow-tags --ipv4 --ipv6 --no-follow-tags \
         --no-progress --no-thin --porcelain --progress --quiet --set-upstream --tags --thin --verbose --verify",
    )],
    unsafe_options: &[
        OptionGroup::new(
            Flag,
            "-d -f --delete --force --force-if-includes --mirror --no-delete --no-dry-run --no-force \
             --no-force-if-includes --no-force-with-lease --no-mirror --no-verify --prune",
        ),
        OptionGroup::new(OptionalText, "--force-with-lease --signed"),
        OptionGroup::new(Text, "-o --exec --push-option --receive-pack --recurse-submodules --repo"),
    ],
    ..FETCH
};

pub const REMOTE: ProgramSpec = ProgramSpec {
    names: &["remote"],
    // These print each URL with its credentials, including those that a global `url.BASE.insteadOf` setting adds.
    unsafe_options: &[OptionGroup::new(Flag, "-v --verbose")],
    subcommands: &[REMOTE_GET_URL, REMOTE_SHOW, REMOTE_ADD],
    ..SUBCOMMAND_DEFAULTS
};

const REMOTE_GET_URL: ProgramSpec = ProgramSpec {
    names: &["get-url"],
    options: &[OptionGroup::new(Flag, "--all --push")],
    operands: OperandKind::Text,
    ..SUBCOMMAND_DEFAULTS
};

const REMOTE_SHOW: ProgramSpec = ProgramSpec {
    names: &["show"],
    options: &[OptionGroup::new(Flag, "-n")],
    operands: OperandKind::Text,
    are_operands_safe: |operands| operands.iter().copied().all(is_remote_name),
    ..SUBCOMMAND_DEFAULTS
};

const REMOTE_ADD: ProgramSpec = ProgramSpec {
    names: &["add"],
    options: &[OptionGroup::new(Flag, "--no-tags --tags"), OptionGroup::new(Text, "-m -t --master --track")],
    unsafe_options: &[OptionGroup::new(Flag, "-f --fetch"), OptionGroup::new(OptionalText, "--mirror")],
    ..SUBCOMMAND_DEFAULTS
};

pub const CLONE: ProgramSpec = ProgramSpec {
    names: &["clone"],
    options: &[
        OptionGroup::new(
            Flag,
            "-4 -6 -n -q -v --ipv4 --ipv6 --no-checkout --no-single-branch --no-tags --progress --quiet \
             --shallow-submodules --single-branch --sparse --verbose",
        ),
        OptionGroup::new(
            Text,
            "-b -j -o --branch --depth --filter --jobs --origin --revision --shallow-exclude --shallow-since",
        ),
    ],
    unsafe_options: &[
        OptionGroup::new(Flag, "-l -s --bare --dissociate --local --mirror --no-hardlinks --shared"),
        OptionGroup::new(OptionalText, "--recurse-submodules --recursive"),
        OptionGroup::new(Text, "-c -u --bundle-uri --config --ref-format --server-option --upload-pack"),
        OptionGroup::new(MetadataPath, "--reference --reference-if-able --template"),
        OptionGroup::new(OutputFile, "--separate-git-dir"),
    ],
    operands: OperandKind::TextThenWrites,
    are_operands_safe: are_clone_paths_explicit,
    ..SUBCOMMAND_DEFAULTS
};

pub const INIT: ProgramSpec = ProgramSpec {
    names: &["init"],
    options: &[
        OptionGroup::new(Flag, "-q --quiet"),
        OptionGroup::new(Text, "-b --initial-branch --object-format --ref-format"),
    ],
    unsafe_options: &[
        OptionGroup::new(Flag, "--bare"),
        OptionGroup::new(OptionalText, "--shared"),
        OptionGroup::new(MetadataPath, "--template"),
        OptionGroup::new(OutputFile, "--separate-git-dir"),
    ],
    operands: OperandKind::Writes,
    ..SUBCOMMAND_DEFAULTS
};

/// Returns false if `repository` has the syntax of a URL or a path.
fn is_remote_name(repository: &str) -> bool {
    repository.bytes().all(|byte| byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'_'))
}

/// Returns false for a repository that is not given by name, and for a refspec that forces an update (`+REF`) or
/// deletes a ref (`:REF`).
fn are_remote_and_refspecs_safe(operands: &[&str]) -> bool {
    operands.split_first().is_none_or(|(repository, refspecs)| {
        is_remote_name(repository) && !refspecs.iter().any(|refspec| refspec.starts_with(['+', ':']))
    })
}

/// Returns false if the source is a local path or the target directory is omitted. `TextThenWrites` would not report
/// the access to either path.
fn are_clone_paths_explicit(operands: &[&str]) -> bool {
    let [source, _] = operands else {
        return false;
    };
    source.starts_with("https://")
        || source.starts_with("ssh://")
        || source.split_once(':').is_some_and(|(host, _)| host.starts_with("git@") && !host.contains('/'))
}
