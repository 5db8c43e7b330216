//! Programs that transfer files over a network, and programs that manage keys.
//!
//! An option that takes the path of a key or a certificate is `Text` and not `InputFile` if the program uses the file
//! without printing it, so that a guard on file reads does not match.

use crate::shell::program_spec::OptionKind::{
    CheckedText, EmbeddedInputFile, Flag, InputFile, MetadataPath, Mode, OutputFile, Text,
};
use crate::shell::program_spec::{OperandKind, OptionGroup, OptionOrder, OptionSyntax, ProgramSpec};

pub static SPECS: &[ProgramSpec] = &[CURL, WGET, RSYNC, SCP, SSH_ADD, SSH_KEYGEN, OPENSSL];

const CURL: ProgramSpec = ProgramSpec {
    names: &["curl"],
    options: &[
        OptionGroup::new(
            Flag,
            "-# -4 -6 -G -I -L -N -S -V -f -g -i -s -v --compressed --fail --fail-with-body --get --globoff --head \
             --http1.1 --http2 --include --ipv4 --ipv6 --location --no-buffer --no-progress-meter --progress-bar \
             --retry-all-errors --retry-connrefused --show-error --silent --verbose --version",
        ),
        OptionGroup::new(
            Text,
            "-A -X -e -m -r -u --connect-timeout --data-raw --form-string --limit-rate --max-filesize --max-redirs \
             --max-time --range --referer --request --retry --retry-delay --retry-max-time --user --user-agent",
        ),
        OptionGroup::new(CheckedText(is_inline_value), "-H --header"),
        OptionGroup::new(CheckedText(is_safe_write_out_format), "-w --write-out"),
        OptionGroup::new(EmbeddedInputFile, "-d --data --data-ascii --data-binary --json"),
        OptionGroup::new(OutputFile, "-D -c -o --cookie-jar --dump-header --output"),
    ],
    unsafe_options: &[
        OptionGroup::new(
            Flag,
            "-J -O -k -n --create-dirs --insecure --location-trusted --netrc --remote-header-name --remote-name \
             --remote-name-all",
        ),
        OptionGroup::new(
            Text,
            "-C -E -Q -U -b -x -z --cacert --capath --cert --connect-to --continue-at --cookie --interface --key \
             --netrc-file --noproxy --oauth2-bearer --proto --proxy --proxy-user --quote --resolve --time-cond \
             --unix-socket --url",
        ),
        // `-F` accepts `<FILE` and a `;type=` suffix, and `-T` expands `{a,b}`, so the path may differ from the value.
        OptionGroup::new(EmbeddedInputFile, "-F --data-urlencode --form --url-query"),
        OptionGroup::new(InputFile, "-K -T --config --upload-file"),
        OptionGroup::new(OutputFile, "--etag-save --libcurl --output-dir --stderr --trace --trace-ascii"),
    ],
    option_order: OptionOrder::Anywhere,
    operands: OperandKind::ActionNames,
    are_operands_safe: are_http_urls,
    ..ProgramSpec::DEFAULT
};

const WGET: ProgramSpec = ProgramSpec {
    names: &["wget"],
    options: &[
        OptionGroup::new(Flag, "-4 -6 -S -V -q -v --no-verbose --quiet --server-response --spider --verbose --version"),
        OptionGroup::new(Text, "-T -U -t --header --timeout --tries --user-agent"),
        OptionGroup::new(OutputFile, "-O -a -o --append-output --output-document --output-file"),
    ],
    unsafe_options: &[
        OptionGroup::new(
            Flag,
            "-N -b -c -m -r --background --continue --mirror --no-check-certificate --recursive --timestamping",
        ),
        // `-nv`, `-nc` and `-np` are `-n` with a value.
        OptionGroup::new(Text, "-e -l -n --body-data --execute --level --method --password --post-data --user"),
        OptionGroup::new(InputFile, "-i --body-file --config --input-file --post-file"),
        OptionGroup::new(OutputFile, "-P --directory-prefix --save-cookies"),
    ],
    operands: OperandKind::Text,
    are_operands_safe: has_no_url_operand,
    ..ProgramSpec::DEFAULT
};

const RSYNC: ProgramSpec = ProgramSpec {
    names: &["rsync"],
    options: &[
        OptionGroup::new(
            Flag,
            "-P -a -c -g -h -i -l -n -o -p -q -r -t -u -v -x -z --archive --checksum --compress --dry-run \
             --existing --group --human-readable --ignore-existing --itemize-changes --links --one-file-system \
             --owner --partial --perms --progress --quiet --recursive --size-only --stats --times --update --verbose",
        ),
        OptionGroup::new(Text, "--bwlimit --exclude --include --max-size --min-size --timeout"),
    ],
    unsafe_options: &[
        OptionGroup::new(
            Flag,
            "-A -C -D -E -F -H -I -K -L -O -R -S -W -X -b -d -k -m -s --append --backup --copy-dirlinks \
             --copy-links --copy-unsafe-links --del --delete --delete-after --delete-before --delete-delay \
             --delete-during --delete-excluded --force --inplace --keep-dirlinks --list-only --mkpath --relative",
        ),
        OptionGroup::new(Mode(OperandKind::Moves), "--remove-source-files"),
        OptionGroup::new(
            Text,
            "-B -M -e -f --block-size --chmod --chown --filter --info --max-delete --out-format --password-file \
             --port --remote-option --rsh --rsync-path --suffix",
        ),
        OptionGroup::new(MetadataPath, "--compare-dest --copy-dest --link-dest"),
        OptionGroup::new(InputFile, "--exclude-from --files-from --include-from --read-batch"),
        OptionGroup::new(
            OutputFile,
            "-T --backup-dir --log-file --only-write-batch --partial-dir --temp-dir --write-batch",
        ),
    ],
    operands: OperandKind::Copies,
    are_operands_safe: are_literal_local_paths,
    ..ProgramSpec::DEFAULT
};

const SCP: ProgramSpec = ProgramSpec {
    names: &["scp"],
    options: &[OptionGroup::new(Flag, "-4 -6 -B -C -p -q -v"), OptionGroup::new(Text, "-P -c -l")],
    // `-r` follows symlinks.
    unsafe_options: &[OptionGroup::new(Flag, "-3 -A -O -R -T -r -s"), OptionGroup::new(Text, "-D -F -J -S -X -i -o")],
    operands: OperandKind::Copies,
    are_operands_safe: are_literal_local_paths,
    ..ProgramSpec::DEFAULT
};

const SSH_ADD: ProgramSpec = ProgramSpec {
    names: &["ssh-add"],
    options: &[OptionGroup::new(Flag, "-L -c -l -q -v"), OptionGroup::new(Text, "-E -t")],
    unsafe_options: &[OptionGroup::new(Flag, "-D -K -T -X -d -k -x"), OptionGroup::new(Text, "-H -S -e -h -s")],
    operands: OperandKind::ActionNames,
    ..ProgramSpec::DEFAULT
};

/// No option is allowlisted, because the other options determine whether the file of `-f` is read or written.
const SSH_KEYGEN: ProgramSpec = ProgramSpec {
    names: &["ssh-keygen"],
    unsafe_options: &[
        OptionGroup::new(Flag, "-A -B -H -K -L -Q -U -c -e -g -h -i -k -l -p -q -u -v -y"),
        OptionGroup::new(Text, "-C -D -E -F -I -M -N -O -P -R -V -Y -Z -a -b -f -m -n -r -s -t -w -z"),
    ],
    operands: OperandKind::ActionNames,
    ..ProgramSpec::DEFAULT
};

const OPENSSL: ProgramSpec = ProgramSpec {
    names: &["openssl"],
    option_syntax: OptionSyntax::Unclustered,
    operands: OperandKind::ActionNames,
    subcommands: &[OPENSSL_KEY, OPENSSL_PKCS12, OPENSSL_ENC, OPENSSL_X509],
    ..ProgramSpec::DEFAULT
};

const OPENSSL_INPUT: OptionGroup = OptionGroup::new(InputFile, "-in --in");
const OPENSSL_OUTPUT: OptionGroup = OptionGroup::new(OutputFile, "-out --out");

/// The listed options are those that `rsa`, `pkey` and `ec` have in common.
const OPENSSL_KEY: ProgramSpec = ProgramSpec {
    names: &["rsa", "pkey", "ec"],
    unsafe_options: &[
        OptionGroup::new(Flag, "-check -noout -pubin -pubout -text"),
        OptionGroup::new(Text, "-inform -outform -passin -passout"),
        OPENSSL_INPUT,
        OPENSSL_OUTPUT,
    ],
    option_syntax: OptionSyntax::Unclustered,
    ..ProgramSpec::DEFAULT
};

/// `x509` prints only the certificate in its input, never a private key, so `-in` does not count as a read.
const OPENSSL_X509: ProgramSpec = ProgramSpec {
    names: &["x509"],
    unsafe_options: &[OptionGroup::new(Text, "-in --in"), OPENSSL_OUTPUT],
    option_syntax: OptionSyntax::Unclustered,
    operands: OperandKind::ActionNames,
    ..ProgramSpec::DEFAULT
};

const OPENSSL_PKCS12: ProgramSpec = ProgramSpec {
    names: &["pkcs12"],
    unsafe_options: &[
        OptionGroup::new(Flag, "-cacerts -clcerts -export -info -legacy -nocerts -nodes -noenc -nokeys -noout"),
        OptionGroup::new(Text, "-CAfile -certfile -name -passin -passout -password"),
        OptionGroup::new(InputFile, "-inkey --inkey"),
        OPENSSL_INPUT,
        OPENSSL_OUTPUT,
    ],
    option_syntax: OptionSyntax::Unclustered,
    ..ProgramSpec::DEFAULT
};

const OPENSSL_ENC: ProgramSpec = ProgramSpec {
    names: &["enc", "base64"],
    unsafe_options: &[
        OptionGroup::new(Flag, "-A -a -base64 -d -e -nopad -nosalt -pbkdf2 -salt"),
        OptionGroup::new(Text, "-K -S -iter -iv -k -kfile -md -pass"),
        OPENSSL_INPUT,
        OPENSSL_OUTPUT,
    ],
    option_syntax: OptionSyntax::Unclustered,
    ..ProgramSpec::DEFAULT
};

/// Returns false for `@FILE`, for which curl reads the value from `FILE`.
fn is_inline_value(value: &str) -> bool {
    !value.starts_with('@')
}

/// Returns false if curl reads `format` from a file, or if `format` redirects the output with `%output{FILE}`.
fn is_safe_write_out_format(format: &str) -> bool {
    is_inline_value(format) && !format.contains("%output{")
}

/// Returns false for a protocol other than HTTP or HTTPS, such as `file:`, and for a URL glob, because curl substitutes
/// its matches for `#1` in the path of `--output`.
fn are_http_urls(operands: &[&str]) -> bool {
    operands.iter().all(|url| {
        ["http://", "https://", "localhost:", "localhost/", "127.0.0.1:", "127.0.0.1/"]
            .iter()
            .any(|prefix| url.starts_with(prefix))
            && !url.contains(['{', '['])
    })
}

/// Returns false if there is a URL, because wget derives the name of its output file from it unless `-O` is given.
fn has_no_url_operand(operands: &[&str]) -> bool {
    operands.is_empty()
}

/// Returns false for `HOST:PATH`, which is not a local path, and for a glob, which rsync expands itself.
fn are_literal_local_paths(operands: &[&str]) -> bool {
    !operands.iter().any(|operand| operand.contains([':', '*', '?', '[']))
}
