//! The real programs that implement each command, and the method that measures the arity of their options. A command
//! path is a program followed by its subcommands, such as `git stash list`.

use crate::commands::strip_path_prefix;
use crate::exceptions::is_unprobed_command;
use crate::probe::SENTINEL;

/// One real program that implements a command.
#[derive(PartialEq, Eq, Hash)]
pub struct Implementation {
    /// The program and the arguments that precede the option under test.
    pub command_line: Vec<String>,
    pub method: Method,
    pub setup_script: &'static str,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Method {
    /// Passes this unknown option, the sentinel, after the option under test. See [`crate::probe::SentinelProbe`].
    Sentinel(&'static str),
    /// See [`crate::probe::measure_with_attached_value`].
    AttachedValue,
    /// Parses the help text that this shell script prints, for a parser whose errors do not show the arity.
    Documentation(&'static str),
}

/// Describes how to probe some commands and their subcommands.
struct ProbeConfig {
    /// Command paths, separated by commas. The configurations with the longest matching path apply.
    paths: &'static str,
    /// One command line for each implementation. `{}` is replaced by the matching path, and subcommands are appended.
    command_lines: &'static [&'static str],
    method: Method,
    /// A shell script that creates the files without which the program stops before it parses all options.
    setup_script: &'static str,
}

const DEFAULT: ProbeConfig =
    ProbeConfig { paths: "", command_lines: &["{}"], method: Method::Sentinel(SENTINEL), setup_script: "" };
const ATTACHED_VALUE: ProbeConfig = ProbeConfig { method: Method::AttachedValue, ..DEFAULT };

const BUILTIN: ProbeConfig = ProbeConfig { method: Method::Sentinel("-_"), ..DEFAULT };
const BASH_BUILTIN: &str = r#"bash -c "$@" bash {}"#;
const ZSH_BUILTIN: &str = r#"zsh -fc "$@" zsh {}"#;

const GIT: ProbeConfig = ProbeConfig {
    setup_script: "git config --global user.name name && git config --global user.email name@example.invalid
        git init -q . && echo 1 >file && git add file && git commit -qm message && echo 2 >file && git stash -q",
    ..DEFAULT
};

const NPM_SCRIPT: &str = concat!("node - <<'EOF'\n", include_str!("npm_options.js"), "EOF");
const JEST_SCRIPT: &str = concat!("node - <<'EOF'\n", include_str!("jest_options.js"), "EOF");
const VITEST_SCRIPT: &str = "vitest run --help --expand-help; vitest --help";
const YARN_SCRIPT: &str = "yarn --offline --help; yarn --offline list --help";

/// The arguments of these commands are forwarded to whichever test runner the project uses.
pub const TEST_RUNNER_PATHS: &str = "(test runner), pnpm build, pnpm lint, pnpm test, pnpm typecheck, yarn build, \
                                 yarn lint, yarn test, yarn typecheck";

const fn define_documentation_probe(paths: &'static str, script: &'static str) -> ProbeConfig {
    ProbeConfig { paths, method: Method::Documentation(script), ..DEFAULT }
}

const PROBE_CONFIGS: &[ProbeConfig] = &[
    ProbeConfig {
        paths: "bash, bundle, busybox, chroot, column, curl, dash, direnv, doas, docker-compose, eslint, expr, file, \
                fish, flock, gh, go, gofmt, golangci-lint, hexdump, ionice, ksh, kubectl, less, lsof, lua, more, node, \
                openssl, perl, pgrep, php, poetry, ps, python, python3, rev, rg, rsync, ruby, scp, script, setsid, \
                shasum, shellcheck, ssh, ssh-keygen, strace, strings, su, sudo, taskset, time, tsc, watch, wget, \
                which, xargs, xxd, yq, zcat, zsh",
        ..DEFAULT
    },
    // Two releases are probed: conda-forge's, which is first in `PATH`, and Debian's older one in `/usr/bin`.
    ProbeConfig {
        paths: "b2sum, base64, basename, cat, chgrp, chmod, chown, cksum, cmp, comm, cp, cut, date, dd, df, diff, \
                dirname, du, env, expand, fold, head, id, install, join, jq, ln, ls, make, md5sum, mkdir, mkfifo, mv, \
                nice, nl, nohup, nproc, od, paste, readlink, realpath, rm, rmdir, sed, seq, sha1sum, sha224sum, \
                sha256sum, sha384sum, sha512sum, shred, sleep, sort, stat, stdbuf, sum, tac, tail, tee, timeout, \
                touch, tr, tree, truncate, uname, uniq, unlink, uptime, wc, whoami",
        command_lines: &["{}", "/usr/bin/{}"],
        ..DEFAULT
    },
    ProbeConfig {
        paths: "bat, cargo, fd, go test, just, mise, mypy, pipenv, pnpm, pytest, ruff, uv, uvx",
        ..ATTACHED_VALUE
    },
    // Programs with several implementations.
    ProbeConfig { paths: "grep, egrep, fgrep, ugrep", command_lines: &["grep", "ugrep", "/usr/bin/ugrep"], ..DEFAULT },
    ProbeConfig { paths: "find, bfs", command_lines: &["find", "bfs -true"], ..DEFAULT },
    ProbeConfig { paths: "awk, gawk, mawk, nawk", command_lines: &["gawk", "mawk", "original-awk"], ..DEFAULT },
    ProbeConfig { paths: "sh", command_lines: &["dash", "bash --posix"], ..DEFAULT },
    ProbeConfig { paths: "sh, ash", command_lines: &["busybox ash"], ..BUILTIN },
    ProbeConfig {
        paths: "., :, [, builtin, echo, eval, exit, export, false, noglob, popd, pushd, pwd, read, source, test, true, \
                type, unset",
        command_lines: &[BASH_BUILTIN, ZSH_BUILTIN],
        ..BUILTIN
    },
    // In zsh these treat an unknown option as an operand, so there is no error to measure.
    ProbeConfig { paths: "cd, command, exec, printf, trap", command_lines: &[BASH_BUILTIN], ..BUILTIN },
    ProbeConfig { paths: TEST_RUNNER_PATHS, command_lines: &["go test", "pytest"], ..ATTACHED_VALUE },
    ProbeConfig { command_lines: &["jest"], ..define_documentation_probe(TEST_RUNNER_PATHS, JEST_SCRIPT) },
    ProbeConfig { command_lines: &["vitest"], ..define_documentation_probe(TEST_RUNNER_PATHS, VITEST_SCRIPT) },
    // Other names of the same program.
    ProbeConfig { paths: "batcat", command_lines: &["bat"], ..ATTACHED_VALUE },
    ProbeConfig { paths: "fdfind", command_lines: &["fd"], ..ATTACHED_VALUE },
    ProbeConfig { paths: "gmake", command_lines: &["make"], ..DEFAULT },
    ProbeConfig { paths: "gsed", command_lines: &["sed"], ..DEFAULT },
    ProbeConfig { paths: "gtimeout", command_lines: &["timeout"], ..DEFAULT },
    ProbeConfig { paths: "gzcat", command_lines: &["zcat"], ..DEFAULT },
    // Commands that need operands or files.
    ProbeConfig { paths: "git", ..GIT },
    ProbeConfig {
        paths: "git cherry-pick, git diff-index, git diff-tree, git rev-list, git revert",
        command_lines: &["{} HEAD"],
        ..GIT
    },
    ProbeConfig { paths: "zgrep", command_lines: &["zgrep pattern /dev/null"], ..DEFAULT },
    ProbeConfig {
        paths: "docker",
        setup_script: r#"mkdir -p .docker/cli-plugins && ln -s "$(command -v docker-compose)" .docker/cli-plugins"#,
        ..DEFAULT
    },
    // Commands whose options another program or subcommand parses.
    ProbeConfig { paths: "cargo clippy", command_lines: &["cargo clippy", "cargo fix"], ..ATTACHED_VALUE },
    ProbeConfig { paths: "(libtest)", command_lines: &["/conformance --exact nonexistent"], ..DEFAULT },
    ProbeConfig { paths: "(lint levels)", command_lines: &["clippy-driver"], ..DEFAULT },
    ProbeConfig { paths: "(rustfmt)", command_lines: &["rustfmt"], ..DEFAULT },
    ProbeConfig { paths: "deno", command_lines: &["deno run"], ..ATTACHED_VALUE },
    ProbeConfig { paths: "deno eval, deno run, deno test", ..ATTACHED_VALUE },
    ProbeConfig { paths: "yarn dlx", command_lines: &["$PROGRAMS/yarn/node_modules/.bin/yarn dlx"], ..DEFAULT },
    // Parsers that accept a missing value or an unknown option without an error.
    define_documentation_probe("npm, npx", NPM_SCRIPT),
    define_documentation_probe("jest", JEST_SCRIPT),
    define_documentation_probe("vitest", VITEST_SCRIPT),
    define_documentation_probe("yarn", YARN_SCRIPT),
    define_documentation_probe("bun", "bun run --help; bun test --help; bun --help"),
    define_documentation_probe("bunx, bun x", "bun x --help || true"),
    define_documentation_probe("Rscript", "Rscript --help"),
];

/// Returns the implementations of the command `path`. The list is empty if exceptions.rs exempts the command, or if no
/// [`ProbeConfig`] matches it.
pub fn list_implementations(path: &str) -> Vec<Implementation> {
    if is_unprobed_command(path) {
        return Vec::new();
    }
    let matches: Vec<_> = PROBE_CONFIGS
        .iter()
        .flat_map(|config| config.paths.split(", ").map(move |prefix| (config, prefix)))
        .filter_map(|(config, prefix)| Some((config, prefix, strip_path_prefix(path, prefix)?)))
        .collect();
    let longest_prefix_length = matches.iter().map(|(_, prefix, _)| prefix.len()).max();
    let mut implementations = Vec::new();
    for (config, prefix, subcommands) in
        matches.into_iter().filter(|(_, prefix, _)| Some(prefix.len()) == longest_prefix_length)
    {
        for template in config.command_lines {
            let command_line = format!("{} {subcommands}", template.replace("{}", prefix));
            implementations.push(Implementation {
                command_line: command_line.split_whitespace().map(String::from).collect(),
                method: config.method,
                setup_script: config.setup_script,
            });
        }
    }
    implementations
}
