//! Programs that inspect, create, copy or delete files.

use crate::shell::program_spec::OptionKind::{Flag, InputFile, MetadataPath, Mode, OptionalText, OutputFile, Text};
use crate::shell::program_spec::{OperandKind, OptionGroup, OptionOrder, OptionSyntax, ProgramSpec};

pub static SPECS: &[ProgramSpec] = &[
    LS, MKDIR, RM, CP, MV, TEE, TOUCH, CHMOD, STAT, FILE, DU, DF, REALPATH, READLINK, BASENAME, DIRNAME, RMDIR, UNLINK,
    SHRED, TRASH, TRUNCATE, MKFIFO, CHOWN, CHGRP, INSTALL, LN, DD,
];

const LS: ProgramSpec = ProgramSpec {
    names: &["ls"],
    // `-D`, `-I`, `-T` and `-w` are absent: each takes a value in only one of GNU and BSD.
    options: &[
        OptionGroup::new(
            Flag,
            "-1 -@ -A -B -C -F -G -H -N -O -Q -R -S -U -X -a -b -c -d -e -f -g -h -i -k -l -m -n -o -p -q -r -s -t -u \
             -v -x --all --almost-all --directory --full-time --group-directories-first --human-readable --inode \
             --numeric-uid-gid --recursive --reverse --si --size",
        ),
        OptionGroup::new(OptionalText, "--classify --color"),
        OptionGroup::new(Text, "--block-size --format --hide --ignore --sort --time --time-style --width"),
    ],
    unsafe_options: &[OptionGroup::new(Flag, "-L --dereference")],
    operands: OperandKind::Lists,
    ..ProgramSpec::DEFAULT
};

const STAT: ProgramSpec = ProgramSpec {
    names: &["stat"],
    // `-f` and `-t` are absent: they take a format in BSD and no value in GNU.
    options: &[
        OptionGroup::new(Flag, "-F -L -l -n -q -r -s -x --dereference --file-system --terse"),
        OptionGroup::new(Text, "-c --format --printf"),
    ],
    operands: OperandKind::Lists,
    ..ProgramSpec::DEFAULT
};

/// The operands are `Lists` and not `Reads`, because the output describes their content and does not include it.
const FILE: ProgramSpec = ProgramSpec {
    names: &["file"],
    options: &[
        OptionGroup::new(
            Flag,
            "-I -L -N -b -h -i -k --brief --dereference --extension --keep-going --mime --mime-encoding --mime-type \
             --no-dereference --no-pad",
        ),
        OptionGroup::new(Text, "-F --separator"),
    ],
    unsafe_options: &[
        // `--compile` writes a file, and `--uncompress` runs decompression programs.
        OptionGroup::new(Flag, "-C -Z -z --compile --uncompress --uncompress-noreport"),
        OptionGroup::new(InputFile, "-M -f -m --files-from --magic-file"),
    ],
    option_order: OptionOrder::Anywhere,
    operands: OperandKind::Lists,
    ..ProgramSpec::DEFAULT
};

const DU: ProgramSpec = ProgramSpec {
    names: &["du"],
    options: &[
        OptionGroup::new(
            Flag,
            "-0 -A -H -P -S -a -b -c -g -h -k -l -m -s -x --all --apparent-size --bytes --human-readable --inodes \
             --one-file-system --si --summarize --total",
        ),
        OptionGroup::new(Text, "-B -I -d -t --block-size --exclude --max-depth --threshold"),
        OptionGroup::new(InputFile, "-X --exclude-from"),
    ],
    unsafe_options: &[OptionGroup::new(Flag, "-L --dereference"), OptionGroup::new(InputFile, "--files0-from")],
    operands: OperandKind::Lists,
    ..ProgramSpec::DEFAULT
};

const DF: ProgramSpec = ProgramSpec {
    names: &["df"],
    // `-T` and `-t` are absent: each takes a value in only one of GNU and macOS.
    options: &[
        OptionGroup::new(
            Flag,
            "-H -P -a -g -h -i -k -l -m --all --human-readable --inodes --local --portability --print-type --si \
             --total",
        ),
        OptionGroup::new(OptionalText, "--output"),
        OptionGroup::new(Text, "-B -x --block-size --exclude-type --type"),
    ],
    operands: OperandKind::Lists,
    ..ProgramSpec::DEFAULT
};

const REALPATH: ProgramSpec = ProgramSpec {
    names: &["realpath"],
    options: &[
        OptionGroup::new(
            Flag,
            "-L -P -e -m -q -s -z --canonicalize-existing --canonicalize-missing --no-symlinks --quiet --zero",
        ),
        OptionGroup::new(MetadataPath, "--relative-base --relative-to"),
    ],
    operands: OperandKind::Lists,
    ..ProgramSpec::DEFAULT
};

const READLINK: ProgramSpec = ProgramSpec {
    names: &["readlink"],
    options: &[OptionGroup::new(
        Flag,
        "-e -f -m -n -q -s -v -z --canonicalize --canonicalize-existing --canonicalize-missing --no-newline",
    )],
    operands: OperandKind::Lists,
    ..ProgramSpec::DEFAULT
};

const BASENAME: ProgramSpec = ProgramSpec {
    names: &["basename"],
    options: &[OptionGroup::new(Flag, "-a -z --multiple --zero"), OptionGroup::new(Text, "-s --suffix")],
    option_order: OptionOrder::BeforeOperands,
    operands: OperandKind::AnyText,
    ..ProgramSpec::DEFAULT
};

const DIRNAME: ProgramSpec = ProgramSpec {
    names: &["dirname"],
    options: &[OptionGroup::new(Flag, "-z --zero")],
    operands: OperandKind::AnyText,
    ..ProgramSpec::DEFAULT
};

const RM: ProgramSpec = ProgramSpec {
    names: &["rm"],
    options: &[
        OptionGroup::new(Flag, "-I -R -d -f -i -r -v -x --dir --force --one-file-system --recursive --verbose"),
        OptionGroup::new(OptionalText, "--interactive --preserve-root"),
    ],
    unsafe_options: &[OptionGroup::new(Flag, "-P -W --no-preserve-root")],
    operands: OperandKind::Deletes,
    ..ProgramSpec::DEFAULT
};

const RMDIR: ProgramSpec = ProgramSpec {
    names: &["rmdir"],
    options: &[OptionGroup::new(Flag, "-v --ignore-fail-on-non-empty --verbose")],
    // `-p` and `--parents` also delete the ancestors of each operand.
    unsafe_options: &[OptionGroup::new(Flag, "-p --parents")],
    operands: OperandKind::Deletes,
    ..ProgramSpec::DEFAULT
};

const UNLINK: ProgramSpec = ProgramSpec { names: &["unlink"], operands: OperandKind::Deletes, ..ProgramSpec::DEFAULT };

const SHRED: ProgramSpec = ProgramSpec {
    names: &["shred"],
    options: &[
        OptionGroup::new(Flag, "-f -u -v -x -z --exact --force --verbose --zero"),
        OptionGroup::new(OptionalText, "--remove"),
        OptionGroup::new(Text, "-n -s --iterations --size"),
        OptionGroup::new(InputFile, "--random-source"),
    ],
    operands: OperandKind::Deletes,
    ..ProgramSpec::DEFAULT
};

/// Several unrelated programs have this name. In one of them, `-e` and `-s` empty the trash.
const TRASH: ProgramSpec = ProgramSpec {
    names: &["trash"],
    options: &[OptionGroup::new(Flag, "-v")],
    operands: OperandKind::Deletes,
    ..ProgramSpec::DEFAULT
};

const TEE: ProgramSpec = ProgramSpec {
    names: &["tee"],
    options: &[
        OptionGroup::new(Flag, "-a -i -p --append --ignore-interrupts"),
        OptionGroup::new(OptionalText, "--output-error"),
    ],
    operands: OperandKind::Writes,
    ..ProgramSpec::DEFAULT
};

const TOUCH: ProgramSpec = ProgramSpec {
    names: &["touch"],
    options: &[
        OptionGroup::new(Flag, "-a -c -f -h -m --no-create --no-dereference"),
        OptionGroup::new(Text, "-A -d -t --date --time"),
        OptionGroup::new(MetadataPath, "-r --reference"),
    ],
    operands: OperandKind::Writes,
    ..ProgramSpec::DEFAULT
};

const TRUNCATE: ProgramSpec = ProgramSpec {
    names: &["truncate"],
    options: &[
        OptionGroup::new(Flag, "-c --io-blocks --no-create"),
        OptionGroup::new(Text, "-s --size"),
        OptionGroup::new(MetadataPath, "-r --reference"),
    ],
    operands: OperandKind::Writes,
    ..ProgramSpec::DEFAULT
};

const MODE_OPTIONS: OptionGroup = OptionGroup::new(Text, "-m --mode");

const MKDIR: ProgramSpec = ProgramSpec {
    names: &["mkdir"],
    options: &[OptionGroup::new(Flag, "-p -v --parents --verbose"), MODE_OPTIONS],
    operands: OperandKind::Writes,
    ..ProgramSpec::DEFAULT
};

const MKFIFO: ProgramSpec = ProgramSpec { names: &["mkfifo"], options: &[MODE_OPTIONS], ..MKDIR };

const ATTRIBUTE_FLAGS: OptionGroup = OptionGroup::new(
    Flag,
    "-P -R -c -f -h -v --changes --no-dereference --preserve-root --quiet --recursive --silent --verbose",
);
const UNSAFE_ATTRIBUTE_FLAGS: OptionGroup = OptionGroup::new(Flag, "-H -L --dereference --no-preserve-root");

/// With `--reference` the first operand is a path too, although `TextThenWrites` treats it as text.
const ATTRIBUTE_REFERENCE_OPTION: OptionGroup = OptionGroup::new(MetadataPath, "--reference");

const CHMOD: ProgramSpec = ProgramSpec {
    names: &["chmod"],
    options: &[ATTRIBUTE_FLAGS],
    unsafe_options: &[
        UNSAFE_ATTRIBUTE_FLAGS,
        ATTRIBUTE_REFERENCE_OPTION,
        // These are symbolic modes, as in `chmod -x FILE`, or the ACL options of macOS that replace the mode.
        OptionGroup::new(Mode(OperandKind::Writes), "-E -I -N -X -a -i -r -s -t -w -x"),
    ],
    operands: OperandKind::TextThenWrites,
    ..ProgramSpec::DEFAULT
};

const CHOWN: ProgramSpec = ProgramSpec {
    names: &["chown"],
    options: &[ATTRIBUTE_FLAGS, OptionGroup::new(Text, "--from")],
    unsafe_options: &[UNSAFE_ATTRIBUTE_FLAGS, ATTRIBUTE_REFERENCE_OPTION],
    operands: OperandKind::TextThenWrites,
    ..ProgramSpec::DEFAULT
};

const CHGRP: ProgramSpec = ProgramSpec { names: &["chgrp"], options: &[ATTRIBUTE_FLAGS], ..CHOWN };

const TARGET_DIRECTORY_OPTIONS: OptionGroup = OptionGroup::new(OutputFile, "-t --target-directory");

/// `--backup` is unsafe because it writes a backup file that no operand names.
const BACKUP_OPTION: OptionGroup = OptionGroup::new(OptionalText, "--backup");

const CP: ProgramSpec = ProgramSpec {
    names: &["cp"],
    options: &[
        OptionGroup::new(
            Flag,
            "-H -P -R -X -a -c -d -f -i -n -p -u -v -x --archive --attributes-only --force --interactive --no-clobber \
             --no-dereference --one-file-system --recursive --remove-destination --strip-trailing-slashes --verbose",
        ),
        OptionGroup::new(OptionalText, "--preserve --reflink --update"),
        OptionGroup::new(Text, "--no-preserve --sparse"),
        TARGET_DIRECTORY_OPTIONS,
    ],
    // `-S` is absent: it takes a suffix in GNU and no value on macOS.
    unsafe_options: &[
        // BSD treats `-r` as `-RL`, which follows symlinks. `-T` and `--parents` change the paths that are written.
        OptionGroup::new(
            Flag,
            "-L -T -b -l -r -s --copy-contents --dereference --link --no-target-directory --parents --symbolic-link",
        ),
        BACKUP_OPTION,
        OptionGroup::new(Text, "--suffix"),
    ],
    operands: OperandKind::Copies,
    ..ProgramSpec::DEFAULT
};

const MV: ProgramSpec = ProgramSpec {
    names: &["mv"],
    options: &[
        OptionGroup::new(Flag, "-f -i -n -u -v --force --interactive --no-clobber --strip-trailing-slashes --verbose"),
        OptionGroup::new(OptionalText, "--update"),
        TARGET_DIRECTORY_OPTIONS,
    ],
    unsafe_options: &[
        OptionGroup::new(Flag, "-T -b -h --exchange --no-target-directory"),
        BACKUP_OPTION,
        OptionGroup::new(Text, "-S --suffix"),
    ],
    operands: OperandKind::Moves,
    ..ProgramSpec::DEFAULT
};

const INSTALL: ProgramSpec = ProgramSpec {
    names: &["install"],
    options: &[
        OptionGroup::new(Flag, "-C -c -p -v --compare --preserve-timestamps --verbose"),
        OptionGroup::new(Mode(OperandKind::Writes), "-d --directory"),
        OptionGroup::new(Text, "-g -m -o --group --mode --owner"),
        TARGET_DIRECTORY_OPTIONS,
    ],
    // `-S` is absent: it takes a suffix in GNU and no value in BSD.
    unsafe_options: &[
        // `-D` and `-T` take a value in BSD, and `--strip` runs a program.
        OptionGroup::new(Flag, "-D -T -b -s --no-target-directory --strip"),
        BACKUP_OPTION,
        OptionGroup::new(Text, "-B -f --strip-program --suffix"),
    ],
    operands: OperandKind::Copies,
    ..ProgramSpec::DEFAULT
};

const LN: ProgramSpec = ProgramSpec {
    names: &["ln"],
    options: &[
        OptionGroup::new(Flag, "-L -P -f -i -v --force --interactive --logical --physical --verbose"),
        TARGET_DIRECTORY_OPTIONS,
    ],
    unsafe_options: &[
        // `-s` is unsafe because the target of a symlink is relative to the symlink and not to the working directory,
        // and later commands would follow the symlink.
        OptionGroup::new(
            Flag,
            "-F -T -b -d -h -n -r -s --directory --no-dereference --no-target-directory --relative --symbolic",
        ),
        BACKUP_OPTION,
        OptionGroup::new(Text, "-S --suffix"),
    ],
    operands: OperandKind::Copies,
    are_operands_safe: has_link_name,
    ..ProgramSpec::DEFAULT
};

/// Rejects `ln SOURCE`, which creates a link in the working directory that no operand names.
fn has_link_name(operands: &[&str]) -> bool {
    operands.len() >= 2
}

const DD: ProgramSpec = ProgramSpec {
    names: &["dd"],
    option_syntax: OptionSyntax::OperandsOnly,
    operands: OperandKind::DdAssignments,
    ..ProgramSpec::DEFAULT
};
