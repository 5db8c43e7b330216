//! The description of one program's command line: its options, its operands, and the command that it starts.
//!
//! A guard is a `deny` or `ask` rule. An `allow` rule covers a command if it may approve the command, and a pattern is
//! a shell pattern of a rule. A wrapper is a program that starts another command, its inner command, as `sudo` does.

/// The command-line interface of one program or subcommand.
///
/// A spec is used by both guards and `allow` rules. Guards use every listed option to find the paths and the inner
/// commands of a call. `allow` covers only the options in [`Self::options`].
pub struct ProgramSpec {
    /// The names of the program or subcommand. Two names share a spec only if their options are identical.
    pub names: &'static [&'static str],
    /// The allowlist. In every implementation of the program, each of these options has the listed arity or is
    /// rejected, and has no effect beyond what its [`OptionKind`] and [`Self::operands`] describe.
    pub options: &'static [OptionGroup],
    /// Options that are listed only for their arity and their paths. `allow` covers each only if a pattern names it.
    pub unsafe_options: &'static [OptionGroup],
    pub option_syntax: OptionSyntax,
    pub option_order: OptionOrder,
    /// True if `-NUMBER` is an allowlisted option, as in `head -5`.
    pub accepts_numeric_option: bool,
    pub operands: OperandKind,
    /// Returns false if `allow` must not cover the program with these operands, regardless of [`Self::operands`].
    pub are_operands_safe: fn(&[&str]) -> bool,
    /// If this list is not empty, the first operand selects a subcommand, whose spec describes the later arguments.
    pub subcommands: &'static [ProgramSpec],
    /// True if the options of this spec are also valid after a subcommand, as in `kubectl get pods --context prod`.
    pub has_global_options: bool,
    /// True if an unlisted subcommand may be the name of a program to run, as in `pnpm prisma migrate reset`.
    pub runs_unlisted_subcommands: bool,
    pub forwarding: Forwarding,
    /// `None` if the program is not a wrapper.
    pub wrapper: Option<WrapperSpec>,
    /// True if the program obeys the configuration of the git repository that contains its working directory.
    pub uses_git_repository: bool,
    /// True if a word of a shell pattern may match an option's value although the pattern does not name the option.
    /// It is set where values select a target, so that `kubectl *prod*` matches `kubectl -n prod delete pod x`.
    pub exposes_option_values: bool,
}

/// Options that have the same arity and the same meaning.
#[derive(Clone, Copy)]
pub struct OptionGroup {
    pub kind: OptionKind,
    /// The exact names of the options with their dashes, separated by spaces.
    pub names: &'static str,
}

/// The arity and the meaning of an option.
#[derive(Clone, Copy)]
pub enum OptionKind {
    /// Takes no value.
    Flag,
    /// Takes no value, and replaces the spec's [`OperandKind`], as `git branch --list` does. A wrapper that is given
    /// such an option starts no command, as with `command -v`.
    Mode(OperandKind),
    /// Takes a value only in the same argument, as in `--color=never` or `-U5`. The value is not a path.
    OptionalText,
    /// The same as `OptionalText`, but `allow` covers only the values for which the function returns true.
    OptionalCheckedText(fn(&str) -> bool),
    /// Makes the program write its file operands. A value in the same argument is the suffix of a backup file.
    InPlace,
    /// Takes a value that is not a path.
    Text,
    /// The same as `Text`, but `allow` covers only the values for which the function returns true.
    CheckedText(fn(&str) -> bool),
    /// Takes two values that are not paths, as `jq --arg NAME VALUE` does.
    TextPair,
    /// Takes a path whose metadata or directory entries are read.
    MetadataPath,
    /// Takes the path of a file whose content is read.
    InputFile,
    /// Takes a value that may end with the path of an input file after a `:`, `=` or `@`, as in `git log -L1,9:FILE`
    /// and `curl -d @FILE`.
    EmbeddedInputFile,
    /// Takes a path that is written. For `Copies` and `Moves` operands it is the target directory.
    OutputFile,
    /// Takes the directory that the program changes to before it resolves other paths or starts its command.
    WorkingDirectory,
    /// Takes a glob that selects the files to process under the operands, as `grep --include` and `find -name` do.
    NameFilter,
    /// Takes the program's script or search pattern, which the first operand then no longer supplies.
    Script,
    /// The same as `Script`, but the value is the path of a file that contains the script.
    ScriptFile,
    /// Takes a shell script that the program runs, as `su -c` does.
    ShellScript,
    /// Takes the following arguments, up to `;` or `{} +`, as a command to run, as `find -exec` does.
    Command,
}

/// How a program divides an argument into options.
#[derive(Clone, Copy, PartialEq)]
pub enum OptionSyntax {
    /// `-ab` is `-a -b`. A value is written as `-nVALUE`, `-n VALUE`, `--name=VALUE` or `--name VALUE`.
    Getopt,
    /// The same as `Getopt`, and `+x` turns the option `-x` off, as in a shell's command line.
    Shell,
    /// Each argument is one option, so `-ab` is not `-a -b`. A value is written as `-name=VALUE` or `-name VALUE`.
    /// Each accepted form is listed: `-run` and `--run` are two names.
    Unclustered,
    /// The program has no option syntax, and each argument is an operand, as for `test` and `echo`.
    OperandsOnly,
}

/// Where a program accepts options.
#[derive(Clone, Copy, PartialEq)]
pub enum OptionOrder {
    /// Every implementation accepts options after an operand.
    Anywhere,
    /// GNU accepts options after an operand, and BSD treats them as operands. `allow` does not cover a call with an
    /// option after an operand.
    ImplementationDefined,
    /// All arguments after the first operand are operands.
    BeforeOperands,
}

/// What a program does with its operands.
#[derive(Clone, Copy, PartialEq)]
pub enum OperandKind {
    /// No operand is a path.
    Text,
    /// No operand is a path, and no value of any argument has a side effect. `allow` therefore also covers arguments
    /// whose values are unknown, as in `echo "$(git rev-parse HEAD)"`.
    AnyText,
    /// Each operand selects a further action, as a target of `make` does. `allow` covers each only if a pattern names
    /// it.
    ActionNames,
    /// Each operand is a path whose metadata or directory entries are read, but not its content.
    Lists,
    /// Each operand is a file that is read, or a directory whose files are read without following symlinks.
    Reads,
    /// The same as `Reads`, but symlinks inside a directory operand are followed, as `diff` does.
    ReadsThroughSymlinks,
    /// Each operand is a git revision, a pathspec or `REVISION:PATH`, whose content is read.
    ReadsRevisions,
    /// Each operand may be a file that is read. This describes a program that has no spec.
    MayRead,
    /// Each operand is a path that is written.
    Writes,
    /// Each operand is a path that is deleted.
    Deletes,
    /// The first operand is a script in this language, unless an option supplies the script. The others are read.
    ScriptThenReads(ScriptLanguage),
    /// The first operand is not a path, and the others are written, as for `chmod`.
    TextThenWrites,
    /// The first operand is read and the second is written, as for `uniq`.
    ReadsThenWrites,
    /// The last operand is the target, and the others are sources that are read.
    Copies,
    /// The same as `Copies`, and the sources are deleted.
    Moves,
    /// The operands of `git restore`: paths that are written, unless an option selects the files.
    GitRestore,
    /// The operands of `git checkout`: a revision, which may be omitted before `--`, and paths that are written.
    GitCheckout,
    /// The operands of `find`: the directories to search.
    FindRoots,
    /// The operands of `dd`: `if=PATH` is read and `of=PATH` is written.
    DdAssignments,
    /// The effects of the program are not modelled, so `allow` never covers it.
    Unmodelled,
}

/// The language of a script that is passed on the command line.
#[derive(Clone, Copy, PartialEq)]
pub enum ScriptLanguage {
    /// A search pattern, which has no side effects.
    Pattern,
    Sed,
    Awk,
    Jq,
    /// A general-purpose language. `allow` never covers inline code in it.
    Code,
}

/// The arguments that a program passes on to another program.
#[derive(Clone, Copy)]
pub enum Forwarding {
    None,
    /// This spec describes the arguments after `--`, as in `cargo test -- --nocapture`.
    AfterSeparator(&'static ProgramSpec),
    /// This spec describes the arguments after the first operand, as in `python x.py --flag`, or after a `Script` or
    /// `ScriptFile` option if the spec's order is `BeforeOperands`, as in `python -c CODE --flag`.
    AfterFirstOperand(&'static ProgramSpec),
}

/// How a wrapper finds and starts its inner command.
#[derive(Clone, Copy)]
pub struct WrapperSpec {
    /// The number of operands before the inner command, such as 1 for the duration of `timeout`.
    pub leading_operand_count: usize,
    pub inner_syntax: InnerSyntax,
    pub context: ExecutionContext,
}

/// The form in which a wrapper receives its inner command. A `ShellScript` option can supply the inner command in each
/// form.
#[derive(Clone, Copy, PartialEq)]
pub enum InnerSyntax {
    /// The remaining arguments are `NAME=VALUE` assignments, a program and its arguments.
    Command,
    /// The same as `Command`, and the wrapper adds arguments that it reads from stdin, as `xargs` does.
    CommandWithInputArguments,
    /// The arguments after `--` are a program and its arguments, as for `kubectl exec`.
    CommandAfterSeparator,
    /// The remaining arguments are joined with spaces into a shell script, as for `eval` and `ssh`.
    JoinedScript,
    /// The next operand is a shell script, as for `trap`.
    ScriptOperand,
    /// The wrapper is a shell: with `-c`, its first operand is the script. Otherwise that operand is a script file, and
    /// with no operand the shell reads the script from stdin.
    Shell,
    /// The wrapper is PowerShell: the arguments after its options are a PowerShell script.
    PowerShell,
    /// Only a `ShellScript` option supplies the inner command, as for `su`.
    OptionOnly,
}

/// Where the inner command of a wrapper runs.
#[derive(Clone, Copy, PartialEq)]
pub enum ExecutionContext {
    ChildProcess,
    /// In the calling shell, so that a `cd` or an assignment persists, as with `eval`.
    CurrentShell,
    /// On another machine or in a container, where paths do not refer to local files.
    Remote,
}

impl ProgramSpec {
    /// The values of the fields that a spec does not set.
    pub const DEFAULT: Self = Self {
        names: &[],
        options: &[],
        unsafe_options: &[],
        option_syntax: OptionSyntax::Getopt,
        option_order: OptionOrder::ImplementationDefined,
        accepts_numeric_option: false,
        operands: OperandKind::Unmodelled,
        are_operands_safe: |_| true,
        subcommands: &[],
        has_global_options: false,
        runs_unlisted_subcommands: false,
        forwarding: Forwarding::None,
        wrapper: None,
        uses_git_repository: false,
        exposes_option_values: false,
    };

    /// The fallback spec for a program that has no spec, and for the arguments of a script.
    pub const UNSPECIFIED: Self =
        Self { option_order: OptionOrder::Anywhere, operands: OperandKind::MayRead, ..Self::DEFAULT };

    /// Returns false for [`Self::UNSPECIFIED`], and for a spec that adds only a name and an option syntax to it.
    pub fn is_specified(&self) -> bool {
        self.operands != OperandKind::MayRead
            || !self.options.is_empty()
            || !self.unsafe_options.is_empty()
            || self.wrapper.is_some()
    }

    /// Returns true if the program runs code in a general-purpose language, from an argument or from a script file.
    pub fn is_interpreter(&self) -> bool {
        let takes_script_file =
            self.operands == OperandKind::MayRead && matches!(self.forwarding, Forwarding::AfterFirstOperand(_));
        takes_script_file || self.operands == OperandKind::ScriptThenReads(ScriptLanguage::Code)
    }

    pub fn find_subcommand(&self, name: &str) -> Option<&'static Self> {
        self.subcommands.iter().find(|subcommand| subcommand.names.contains(&name))
    }
}

impl OptionGroup {
    pub const fn new(kind: OptionKind, names: &'static str) -> Self {
        Self { kind, names }
    }

    pub fn iter_names(&self) -> impl Iterator<Item = &'static str> + use<> {
        self.names.split_ascii_whitespace()
    }
}

/// How many values an option takes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Arity {
    Zero,
    /// One value if it is in the same argument as the option, and otherwise none.
    Optional,
    One,
    Two,
    /// All arguments up to a terminator.
    Variadic,
}

impl OptionKind {
    pub fn get_arity(self) -> Arity {
        match self {
            Self::Flag | Self::Mode(_) => Arity::Zero,
            Self::OptionalText | Self::OptionalCheckedText(_) | Self::InPlace => Arity::Optional,
            Self::Text
            | Self::CheckedText(_)
            | Self::MetadataPath
            | Self::InputFile
            | Self::EmbeddedInputFile
            | Self::OutputFile
            | Self::WorkingDirectory
            | Self::NameFilter
            | Self::Script
            | Self::ScriptFile
            | Self::ShellScript => Arity::One,
            Self::TextPair => Arity::Two,
            Self::Command => Arity::Variadic,
        }
    }
}

impl WrapperSpec {
    /// A wrapper that runs its remaining arguments as a command in a child process, as `nice` does.
    pub const DEFAULT: Self =
        Self { leading_operand_count: 0, inner_syntax: InnerSyntax::Command, context: ExecutionContext::ChildProcess };
}
