//! The commands and options whose arity cannot be confirmed by probing (running) the real programs, each with its
//! reason. A command path is a program followed by its subcommands, such as `git stash list`.

use crate::commands::strip_path_prefix;
use crate::implementations::TEST_RUNNER_PATHS;

/// Commands that are not run, with their subcommands.
const UNPROBED_COMMANDS: &[&str] = &[
    // Only macOS has these.
    "caffeinate",
    "md5",
    "osascript",
    "trash",
    "xcodebuild",
    // Neither Debian, npm nor PyPI has PowerShell, and its spec allowlists no option.
    "powershell",
    "pwsh",
    // These specs list no option.
    "ffmpeg",
    "java",
    "terraform",
    "tofu",
    // These treat an unknown option as a command or a signal name, so there is no error to measure.
    "bundle exec",
    "kill",
    "unbuffer",
    // ssh-add connects to ssh-agent before it parses its options.
    "ssh-add",
];

/// Each row has command paths, separated by commas, and option names, separated by spaces.
type OptionTable = &'static [(&'static str, &'static str)];

/// Options that are never passed, because they download a package.
const UNPROBED_OPTIONS: OptionTable = &[("eslint", "--init")];

/// Options that every installed implementation may reject.
const REJECTED_OPTIONS: OptionTable = &[
    // Options of the BSD and macOS implementations.
    ("base64", "-D -b -o --break --input --output"),
    ("chmod", "-E -I -N -i"),
    ("chroot", "-G -g -u"),
    ("cksum", "-o"),
    ("comm", "-i"),
    ("cp", "-X -c"),
    ("date", "-j -v"),
    ("df", "-g"),
    ("doas", "-a"),
    ("du", "-I -g"),
    ("env", "-L -P -U"),
    ("file", "-I -M"),
    ("install", "-B -f"),
    ("ln, mv", "-h"),
    ("ls", "-@ -O -e"),
    ("lsof", "-D"),
    ("more", "-O -o --LOG-FILE --log-file"),
    ("pgrep", "-q"),
    ("rm", "-P -W -x"),
    ("script", "-F -d -k -p -r"),
    ("sed", "-I"),
    ("stat", "-F -l -n -q -r -s -x"),
    ("tail", "-r"),
    ("time", "-h -l"),
    ("touch", "-A"),
    ("tr", "-u"),
    ("which", "-s"),
    ("xargs", "-J -R -S"),
    // The Python program named yq. The installed one is written in Go.
    ("yq", "-Y -y --in-place --yaml-output --yaml-roundtrip"),
    // Releases that are newer than the installed one.
    ("git branch", "--delete-merged --dry-run --forked"),
    // Releases that are older than the installed one.
    ("jest", "--testPathPattern"),
    ("npm ls, npm list", "--prod"),
    ("pnpm", "-c -g --allow-build --global --package --shell-mode"),
    ("uv, uv run, uv tool run, uvx", "--native-tls"),
    // Options of mocha, tsc, prettier, libtest and jest 29.
    (TEST_RUNNER_PATHS, "--check --grep --noEmit --nocapture --testPathPattern"),
    // The spec shares these with a related command that has them.
    ("ash", "-p"),
    ("git blame, git range-diff, git shortlog", "--stdin"),
    ("git range-diff", "--show-signature"),
    ("git rev-list", "--remerge-diff"),
    ("git rev-list, git shortlog", "-L"),
    ("git stash save", "--pathspec-file-nul --pathspec-from-file"),
    // Valid only in combination with another argument.
    ("(lint levels)", "--no-deps"),
    ("flock", "-c --command"),
    ("gh", "-R --repo"),
    ("git diff", "--merge-base"),
    ("go", "-C --C"),
    ("perl, ruby", "-1 -2 -3 -4 -5 -6 -7"),
    // Without a program operand, gawk prints the same usage text as for an unknown option.
    ("awk, gawk, mawk, nawk", "-D -d -o -p --debug --dump-variables --pretty-print --profile"),
    // `git filter-branch` is a shell script that passes the value to another program, which reports an unknown option.
    ("git filter-branch", "-d"),
    // Handled outside the parser, and absent from its definitions.
    ("Rscript", "-e"),
    ("go test", "-args"),
    ("npx", "--no-install"),
    ("pnpm, pnpm run", "--silent"),
    ("vitest", "--no-cache --no-coverage"),
];

/// Options whose measured arity may differ from that in the spec.
const ACCEPTED_MISMATCHES: OptionTable = &[
    // The next argument is a value only if it is present or, for the test runners, does not start with `-`. The spec
    // checks that argument as an operand or an option.
    ("git branch, git for-each-ref, git tag", "--contains --merged --no-contains --no-merged"),
    ("just", "-l --list"),
    ("vitest", "-u --silent --update"),
    // The test runners disagree: `--run` takes a value in `go test`, and `--bail` and `--silent` take one in vitest.
    (TEST_RUNNER_PATHS, "--bail --run --silent"),
    // A flag that makes an operand mandatory, which the probe cannot distinguish from a value.
    ("ash, bash, dash, sh", "-c"),
    ("taskset", "-p --pid"),
    // The spec has the arity of BSD's base64 and tail, and of OpenSSH 9.4 and later.
    ("base64", "-i"),
    ("ssh", "-P"),
    ("tail", "-b"),
    // npx rewrites npm's `-p` to `--package`.
    ("npx", "-p"),
    // The value is optional, and is not taken from an argument that starts with `-`.
    ("node", "-p --print --run"),
    ("sudo", "-h"),
    // The error for an invalid value reads like that for an unknown option.
    ("ash, bash, dash, ksh, sh", "-O -o"),
    // The value must be in the same argument, and the error for its absence does not say so.
    ("git rev-parse", "--path-format"),
    ("perl", "-M -m"),
    // `git stash list` discards the errors of `git log`, for which these options are checked.
    ("git stash list", "-L --diff-algorithm --inter-hunk-context --ws-error-highlight"),
    // The flag changes how the next argument is reported: as a stack trace in poetry, and as an operand in zsh.
    ("poetry", "-v --verbose"),
    ("zsh", "-b"),
];

pub fn is_unprobed_command(command_path: &str) -> bool {
    UNPROBED_COMMANDS.iter().any(|prefix| strip_path_prefix(command_path, prefix).is_some())
}

pub fn is_unprobed_option(command_path: &str, option: &str) -> bool {
    contains_option(UNPROBED_OPTIONS, command_path, option)
}

pub fn may_be_rejected(command_path: &str, option: &str) -> bool {
    contains_option(REJECTED_OPTIONS, command_path, option)
}

pub fn is_accepted_mismatch(command_path: &str, option: &str) -> bool {
    contains_option(ACCEPTED_MISMATCHES, command_path, option)
}

fn contains_option(table: OptionTable, command_path: &str, option: &str) -> bool {
    table.iter().any(|(paths, options)| {
        paths.split(", ").any(|listed_path| listed_path == command_path)
            && options.split(' ').any(|name| name == option)
    })
}
