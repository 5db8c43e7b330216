//! Programs that search for files or in their content.

use super::validators::is_unsigned_integer;
use crate::shell::program_spec::OptionKind::{
    CheckedText, Command, Flag, InputFile, MetadataPath, Mode, NameFilter, OptionalText, OutputFile, Script,
    ScriptFile, Text, WorkingDirectory,
};
use crate::shell::program_spec::{OperandKind, OptionGroup, OptionOrder, OptionSyntax, ProgramSpec, ScriptLanguage};

pub static SPECS: &[ProgramSpec] = &[GREP, RG, FIND, FD, TREE, WHICH, ZGREP];

/// The command `grep` may be GNU grep, BSD grep or ugrep.
const GREP: ProgramSpec = ProgramSpec {
    names: &["grep", "egrep", "fgrep", "ugrep"],
    // `-NUMBER` and `-Z` are absent: in ugrep, the first searches recursively and the second takes a value.
    options: &[
        OptionGroup::new(
            Flag,
            "-E -F -G -H -I -L -P -T -U -V -a -b -c -h -i -l -n -o -q -r -s -v -w -x -z --basic-regexp --byte-offset \
             --count --extended-regexp --files-with-matches --files-without-match --fixed-strings --ignore-case \
             --initial-tab --invert-match --line-buffered --line-number --line-regexp --no-filename \
             --no-group-separator --no-messages --null --null-data --only-matching --perl-regexp --quiet --recursive \
             --silent --text --version --with-filename --word-regexp",
        ),
        OptionGroup::new(OptionalText, "--color --colour"),
        OptionGroup::new(Text, "-A -B -C -m --after-context --before-context --binary-files --max-count"),
        // An empty value is rejected because ugrep takes the next argument as the value of `--exclude=`.
        OptionGroup::new(CheckedText(|value| !value.is_empty()), "--exclude --exclude-dir --label"),
        OptionGroup::new(InputFile, "--exclude-from"),
        OptionGroup::new(NameFilter, "--include"),
        OptionGroup::new(Script, "-e --regexp"),
    ],
    unsafe_options: &[
        // These follow symlinks.
        OptionGroup::new(Flag, "-R -S --dereference-recursive"),
        OptionGroup::new(OptionalText, "--config --pager --save-config --view"),
        // The value of `--context` is optional in BSD grep, and that of `--group-separator` in ugrep.
        OptionGroup::new(Text, "-D -d --context --devices --directories --filter --group-separator"),
        OptionGroup::new(InputFile, "--from --include-from"),
        OptionGroup::new(NameFilter, "-g --glob --iglob"),
        // ugrep looks for a missing pattern file in other directories, and reads `FILE` for `-f=FILE`.
        OptionGroup::new(ScriptFile, "-f --file"),
    ],
    option_order: OptionOrder::Anywhere,
    operands: OperandKind::ScriptThenReads(ScriptLanguage::Pattern),
    ..ProgramSpec::DEFAULT
};

/// The BSD implementation is a shell script that splits option values into words and does not recognise `-e` in a
/// cluster.
const ZGREP: ProgramSpec = ProgramSpec {
    names: &["zgrep"],
    options: &[
        OptionGroup::new(Flag, "-E -F -H -L -a -c -h -i -l -n -o -q -s -v -w -x"),
        OptionGroup::new(CheckedText(is_unsigned_integer), "-A -B -C -m"),
    ],
    unsafe_options: &[OptionGroup::new(Script, "-e --regexp"), OptionGroup::new(ScriptFile, "-f --file")],
    operands: OperandKind::ScriptThenReads(ScriptLanguage::Pattern),
    ..ProgramSpec::DEFAULT
};

const RG: ProgramSpec = ProgramSpec {
    names: &["rg"],
    options: &[
        OptionGroup::new(
            Flag,
            "-. -0 -F -H -I -N -P -S -U -V -a -b -c -h -i -l -n -o -p -q -s -u -v -w -x --binary --byte-offset \
             --case-sensitive --column --count --count-matches --crlf --files-with-matches --files-without-match \
             --fixed-strings --glob-case-insensitive --heading --help --hidden --ignore-case --include-zero \
             --invert-match --json --line-buffered --line-number --line-regexp --max-columns-preview --multiline \
             --multiline-dotall --no-config --no-filename --no-heading --no-ignore --no-ignore-dot \
             --no-ignore-parent --no-ignore-vcs --no-line-number --no-messages --no-require-git --null --null-data \
             --one-file-system --only-matching --passthru --pcre2 --pretty --quiet --smart-case --stats --text --trim \
             --type-list --unrestricted --version --vimgrep --with-filename --word-regexp",
        ),
        OptionGroup::new(Mode(OperandKind::Lists), "--files"),
        OptionGroup::new(
            Text,
            "-A -B -C -E -M -T -d -j -m -r -t --after-context --before-context --color --colors --context \
             --context-separator --encoding --engine --max-columns --max-count --max-depth --max-filesize --replace \
             --sort --sortr --threads --type --type-not",
        ),
        OptionGroup::new(InputFile, "--ignore-file"),
        OptionGroup::new(NameFilter, "-g --glob --iglob"),
        OptionGroup::new(Script, "-e --regexp"),
        OptionGroup::new(ScriptFile, "--file"),
    ],
    unsafe_options: &[
        // `--search-zip` runs decompression programs.
        OptionGroup::new(Flag, "-L -z --follow --search-zip"),
        // `--type-add` selects files by a glob that is embedded in its value.
        OptionGroup::new(Text, "--hostname-bin --pre --pre-glob --type-add"),
        // `-f=FILE` reads `FILE`, not `=FILE`.
        OptionGroup::new(ScriptFile, "-f"),
    ],
    option_order: OptionOrder::Anywhere,
    operands: OperandKind::ScriptThenReads(ScriptLanguage::Pattern),
    ..ProgramSpec::DEFAULT
};

/// The command `find` may be GNU find, BSD find or bfs. bfs also accepts a root (a directory to search) after the
/// expression.
const FIND: ProgramSpec = ProgramSpec {
    names: &["find", "bfs"],
    options: &[
        OptionGroup::new(
            Flag,
            "-E -P -a -and -daystart -depth -empty -executable -false -ls -mount -nogroup -not -nouser -o -or -print \
             -print0 -prune -quit -readable -s -true -writable -x -xdev",
        ),
        OptionGroup::new(
            Text,
            "-amin -atime -cmin -ctime -gid -group -ilname -inum -iregex -links -lname -maxdepth -mindepth \
             -mmin -mtime -newerat -newerct -newermt -perm -printf -regex -regextype -size -type -uid -user -xtype",
        ),
        OptionGroup::new(MetadataPath, "-anewer -cnewer -newer -samefile"),
        OptionGroup::new(NameFilter, "-iname -ipath -iwholename -name -path -wholename"),
    ],
    unsafe_options: &[
        OptionGroup::new(Flag, "-H -L -delete -follow -rm"),
        // BSD parses a leading `-fstype PATH` as `-f stype PATH`, and searches `PATH`.
        OptionGroup::new(Text, "-D -S -fstype"),
        OptionGroup::new(MetadataPath, "-f"),
        OptionGroup::new(InputFile, "-files0-from"),
        // These create a file even if its name is `-`. The second value of `-fprintf` is parsed as a root.
        OptionGroup::new(OutputFile, "-fls -fprint -fprint0 -fprintf"),
        OptionGroup::new(Command, "-exec -execdir -ok -okdir"),
    ],
    option_syntax: OptionSyntax::Unclustered,
    option_order: OptionOrder::Anywhere,
    operands: OperandKind::FindRoots,
    ..ProgramSpec::DEFAULT
};

/// The first operand is a pattern, but the spec treats it as a listed path like the other operands. This
/// over-approximates the accessed paths and omits none.
const FD: ProgramSpec = ProgramSpec {
    names: &["fd", "fdfind"],
    options: &[
        OptionGroup::new(
            Flag,
            "-0 -1 -F -H -I -V -a -g -i -p -q -s -u --absolute-path --case-sensitive --fixed-strings --full-path \
             --glob --hidden --ignore-case --no-ignore --no-ignore-vcs --one-file-system --print0 --prune --quiet \
             --unrestricted --version",
        ),
        OptionGroup::new(
            Text,
            "-E -S -c -d -e -j -o -t --changed-before --changed-within --color --exact-depth --exclude --extension \
             --format --max-depth --max-results --min-depth --owner --size --threads --type",
        ),
        OptionGroup::new(MetadataPath, "--search-path"),
        OptionGroup::new(InputFile, "--ignore-file"),
    ],
    unsafe_options: &[
        // `--list-details` runs `ls`.
        OptionGroup::new(Flag, "-L -l --follow --list-details"),
        OptionGroup::new(WorkingDirectory, "-C --base-directory"),
        OptionGroup::new(Command, "-X -x --exec --exec-batch"),
    ],
    option_order: OptionOrder::Anywhere,
    operands: OperandKind::Lists,
    ..ProgramSpec::DEFAULT
};

/// A short option takes its value from the next argument even inside a cluster: `-Lo 1 FILE` is `-L 1 -o FILE`.
const TREE: ProgramSpec = ProgramSpec {
    names: &["tree"],
    options: &[
        OptionGroup::new(
            Flag,
            "-A -C -D -F -J -N -Q -U -X -a -c -d -f -g -h -i -n -p -q -r -s -t -u -v -x --dirsfirst --du --filesfirst \
             --gitignore --ignore-case --matchdirs --noreport --prune --si --version",
        ),
        OptionGroup::new(Text, "--charset --filelimit --sort --timefmt"),
        OptionGroup::new(CheckedText(is_unsigned_integer), "-L"),
        OptionGroup::new(CheckedText(is_invalid_tree_cluster), "-I -P"),
    ],
    unsafe_options: &[
        // `-R` writes a file in each directory, and `-l` follows symlinks.
        OptionGroup::new(Flag, "-R -l"),
        OptionGroup::new(Mode(OperandKind::Reads), "--fromfile --fromtabfile"),
        OptionGroup::new(Text, "-H -T"),
        OptionGroup::new(InputFile, "--gitfile --hintro --houtro --infofile"),
        OptionGroup::new(OutputFile, "-o"),
    ],
    option_order: OptionOrder::Anywhere,
    operands: OperandKind::Lists,
    ..ProgramSpec::DEFAULT
};

/// Returns true if `tree` exits with a usage error when `value` is attached to its option, as in `-Inode_modules`. Such
/// a value is safe. tree would parse an attached value that consists only of digits and option letters as further
/// options.
fn is_invalid_tree_cluster(value: &str) -> bool {
    const SHORT_OPTIONS: &str = "ACDFHIJLNPQRSTUXacdfghilnopqrstuvx";
    value.chars().any(|character| !character.is_ascii_digit() && !SHORT_OPTIONS.contains(character))
}

const WHICH: ProgramSpec = ProgramSpec {
    names: &["which"],
    options: &[OptionGroup::new(Flag, "-a -s")],
    // An operand with a `/` is a path.
    operands: OperandKind::Lists,
    ..ProgramSpec::DEFAULT
};
