//! The option parser: divides the arguments of a command into subcommands, options and operands according to the
//! program's [`ProgramSpec`] (its spec).

use std::ops::Range;

use super::program_spec::{
    Arity, Forwarding, InnerSyntax, OperandKind, OptionGroup, OptionKind, OptionOrder, OptionSyntax, ProgramSpec,
};
use super::programs::find_program_spec;
use crate::base::paths;

static UNSPECIFIED: ProgramSpec = ProgramSpec::UNSPECIFIED;

/// All indices refer to the command's arguments, in which index 0 is the program.
pub struct ParsedArguments {
    pub program_spec: &'static ProgramSpec,
    pub subcommands: Vec<ParsedSubcommand>,
    pub options: Vec<ParsedOption>,
    /// The operands of the innermost subcommand, or of the program if it has no subcommand.
    pub operands: Operands,
    /// The operands that the program passes on to another program.
    pub forwarded_operands: Option<Operands>,
    /// For a wrapper (a program that starts another, such as `sudo`), the index of the first argument of its inner
    /// command or script.
    pub inner_index: Option<usize>,
    /// The index of the `--` that ends the options.
    pub separator_index: Option<usize>,
    /// The index of the first option that some implementations of the program treat as an operand.
    pub ambiguous_option_index: Option<usize>,
}

pub struct ParsedSubcommand {
    pub index: usize,
    pub spec: &'static ProgramSpec,
}

pub struct Operands {
    pub spec: &'static ProgramSpec,
    /// The value of `spec.operands`, unless an [`OptionKind::Mode`] option has replaced it.
    pub kind: OperandKind,
    /// True if the command has an [`OptionKind::Mode`] option.
    pub has_mode_option: bool,
    pub indices: Vec<usize>,
}

pub struct ParsedOption {
    /// The name with its dashes. For an abbreviated long option, this is the full name.
    pub name: String,
    pub kind: OptionKind,
    pub status: OptionStatus,
    /// The index of the argument that contains the option's name.
    pub index: usize,
    pub value: Option<OptionValue>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum OptionStatus {
    /// The option is in [`ProgramSpec::options`], so an `allow` rule may approve it without naming it.
    Allowlisted,
    /// The spec lists the option as unsafe, or the option is abbreviated or has a value that is not allowlisted.
    Unsafe,
    /// The spec does not list the option, so its arity is unknown.
    Unlisted,
    /// The option belongs to a program or subcommand that has no spec.
    Unspecified,
}

#[derive(Clone)]
pub struct OptionValue {
    /// The arguments that contain the value. There are several only for the arities `Two` and `Variadic`.
    pub indices: Range<usize>,
    /// The byte offset of the value in its first argument, which is nonzero if that argument also contains the option
    /// name.
    pub offset: usize,
}

impl OptionValue {
    pub fn get_text<'a>(&self, arguments: &'a [impl AsRef<str>]) -> &'a str {
        &arguments[self.indices.start].as_ref()[self.offset..]
    }
}

impl ParsedArguments {
    /// Returns the specs of the program and of each subcommand, the outermost first.
    pub fn iter_specs(&self) -> impl DoubleEndedIterator<Item = &'static ProgramSpec> {
        std::iter::once(self.program_spec).chain(self.subcommands.iter().map(|subcommand| subcommand.spec))
    }

    pub fn has_option(&self, names: &[&str]) -> bool {
        self.options.iter().any(|option| names.contains(&option.name.as_str()))
    }

    /// Returns true if a shell is given `-n`, with which it only parses its script.
    pub fn is_syntax_check(&self) -> bool {
        self.has_option(&["-n"]) && !self.has_option(&["+n", "+o", "-i"])
    }

    /// Returns true if an option supplies the program's script or search pattern, inline or in a file.
    pub fn has_script_option(&self) -> bool {
        self.options.iter().any(|option| matches!(option.kind, OptionKind::Script | OptionKind::ScriptFile))
    }

    /// Returns the index of the first argument that may be a wrapped program, because no spec describes it. Returns
    /// `None` if a spec describes all arguments.
    pub fn find_first_unrecognized_index(&self) -> Option<usize> {
        let is_specified = |operands: &Operands| operands.spec.is_specified();
        if is_specified(&self.operands) && self.forwarded_operands.as_ref().is_none_or(is_specified) {
            return None;
        }
        let includes_subcommand = self.program_spec.runs_unlisted_subcommands;
        Some(self.subcommands.last().map_or(1, |subcommand| subcommand.index + usize::from(!includes_subcommand)))
    }
}

/// Returns the spec for the program `path`, ignoring a version suffix as in `python3.12` and `jest@29`.
pub fn find_spec_for_program(path: &str) -> Option<&'static ProgramSpec> {
    let name = strip_package_version(paths::get_file_name(path));
    find_program_spec(name).or_else(|| {
        let unversioned_name = name.trim_end_matches(|character: char| character.is_ascii_digit() || character == '.');
        find_program_spec(Some(unversioned_name).filter(|stem| stem.len() < name.len())?)
            .filter(|spec| spec.is_interpreter())
    })
}

/// Returns `tool` for `tool@latest`, which is the program that `npx tool@latest` runs.
pub fn strip_package_version(name: &str) -> &str {
    name.split_once('@').map_or(name, |(package, _)| package)
}

/// Parses `arguments` by `spec`, and treats an unlisted option as a flag. If there is such an option, a second result
/// follows in which each unlisted option takes a value.
pub fn parse_arguments(spec: Option<&'static ProgramSpec>, arguments: &[impl AsRef<str>]) -> Vec<ParsedArguments> {
    let arguments: Vec<&str> = arguments.iter().map(AsRef::as_ref).collect();
    let spec = spec.unwrap_or(&UNSPECIFIED);
    let mut parses = vec![OptionParser::new(spec, &arguments, OptionKind::Flag).parse_all()];
    if parses[0].options.iter().any(|option| option.status == OptionStatus::Unlisted) {
        parses.push(OptionParser::new(spec, &arguments, OptionKind::Text).parse_all());
    }
    parses
}

struct OptionParser<'a> {
    arguments: &'a [&'a str],
    /// The index of the next argument to parse.
    index: usize,
    /// The kind that is assumed for an option that the spec does not list.
    unlisted_option_kind: OptionKind,
    accepts_options: bool,
    parsed: ParsedArguments,
}

impl<'a> OptionParser<'a> {
    fn new(spec: &'static ProgramSpec, arguments: &'a [&'a str], unlisted_option_kind: OptionKind) -> Self {
        let parsed = ParsedArguments {
            program_spec: spec,
            subcommands: Vec::new(),
            options: Vec::new(),
            operands: Operands::new(spec),
            forwarded_operands: None,
            inner_index: None,
            separator_index: None,
            ambiguous_option_index: None,
        };
        Self { arguments, index: 1, unlisted_option_kind, accepts_options: true, parsed }
    }

    fn get_current_operands(&mut self) -> &mut Operands {
        self.parsed.forwarded_operands.as_mut().unwrap_or(&mut self.parsed.operands)
    }

    fn get_current_spec(&self) -> &'static ProgramSpec {
        self.parsed.forwarded_operands.as_ref().unwrap_or(&self.parsed.operands).spec
    }

    fn parse_all(mut self) -> ParsedArguments {
        while let Some(&argument) = self.arguments.get(self.index).filter(|_| self.parsed.inner_index.is_none()) {
            let index = self.index;
            self.index += 1;
            let spec = self.get_current_spec();
            let accepts_options = self.accepts_options && spec.option_syntax != OptionSyntax::OperandsOnly;
            let has_option_prefix =
                argument.starts_with('-') || (argument.starts_with('+') && spec.option_syntax == OptionSyntax::Shell);
            if accepts_options && argument == "--" {
                self.parse_separator(index);
            } else if accepts_options && has_option_prefix && (argument.len() > 1 || accepts_lone_dash_option(spec)) {
                self.parse_option_argument(index);
            } else {
                self.parse_operand(index);
            }
        }
        self.parsed
    }

    /// Parses the `--` at `index`.
    fn parse_separator(&mut self, index: usize) {
        let spec = self.get_current_spec();
        let is_forwarded = self.parsed.forwarded_operands.is_some();
        self.record_ambiguous_option(index);
        if !spec.is_specified() {
            // The program may pass the later arguments on as options, so `--` is recorded as an option, which an
            // `allow` pattern has to name.
            self.push_option("--".into(), (OptionKind::Flag, OptionStatus::Unspecified), index, None);
        } else if is_forwarded || !spec.subcommands.is_empty() && spec.operands == OperandKind::Unmodelled {
            // Here `--` does not end the parsing: options follow in `mise run test -- -v`, and a subcommand follows in
            // `git -- status`.
            return;
        }
        self.parsed.separator_index = Some(index);
        match (spec.forwarding, spec.wrapper) {
            (Forwarding::AfterSeparator(forwarded_spec), _) => self.start_forwarding(forwarded_spec),
            (_, Some(wrapper)) if wrapper.inner_syntax == InnerSyntax::CommandAfterSeparator => {
                self.parsed.inner_index = Some(self.index).filter(|&next| next < self.arguments.len());
            }
            // `find` reads its expression after `--` too.
            _ => self.accepts_options = spec.operands == OperandKind::FindRoots,
        }
    }

    /// Records the option or `--` at `index` if some implementations treat it as an operand.
    fn record_ambiguous_option(&mut self, index: usize) {
        let spec = self.get_current_spec();
        if spec.option_order == OptionOrder::ImplementationDefined && !self.get_current_operands().indices.is_empty() {
            self.parsed.ambiguous_option_index.get_or_insert(index);
        }
    }

    fn start_forwarding(&mut self, spec: &'static ProgramSpec) {
        self.parsed.forwarded_operands = Some(Operands::new(spec));
        self.accepts_options = true;
    }

    fn parse_operand(&mut self, index: usize) {
        let spec = self.get_current_spec();
        let operand_count = self.get_current_operands().indices.len();
        // After `git stash --`, the operands are paths.
        if !spec.subcommands.is_empty() && operand_count == 0 && self.accepts_options {
            let subcommand_spec = spec.find_subcommand(self.arguments[index]);
            // An option that selects a mode, as in `git config --get NAME`, takes the position of a subcommand.
            if subcommand_spec.is_some()
                || matches!(self.parsed.operands.kind, OperandKind::Unmodelled | OperandKind::ActionNames)
            {
                let spec = subcommand_spec.unwrap_or(&UNSPECIFIED);
                self.parsed.subcommands.push(ParsedSubcommand { index, spec });
                self.parsed.operands = Operands::new(spec);
                return;
            }
        }
        if spec.wrapper.is_some_and(|wrapper| wrapper.inner_syntax == InnerSyntax::Shell)
            && (!self.parsed.has_option(&["-c", "+c", "-s"]) || self.parsed.is_syntax_check())
        {
            self.parsed.operands.indices.push(index);
            return self.start_forwarding(&UNSPECIFIED);
        }
        if let Some(wrapper) = spec.wrapper.filter(|_| !self.parsed.operands.has_mode_option)
            && !matches!(wrapper.inner_syntax, InnerSyntax::CommandAfterSeparator | InnerSyntax::OptionOnly)
            && operand_count >= wrapper.leading_operand_count
        {
            self.parsed.inner_index = Some(index);
            return;
        }
        self.get_current_operands().indices.push(index);
        match spec.forwarding {
            Forwarding::AfterFirstOperand(forwarded_spec) => self.start_forwarding(forwarded_spec),
            _ => self.accepts_options &= spec.option_order != OptionOrder::BeforeOperands || spec.wrapper.is_some(),
        }
    }

    fn parse_option_argument(&mut self, index: usize) {
        let spec = self.get_current_spec();
        let argument = self.arguments[index];
        self.record_ambiguous_option(index);
        if spec.accepts_numeric_option && argument.len() > 1 && argument[1..].bytes().all(|byte| byte.is_ascii_digit())
        {
            self.push_option(argument.into(), (OptionKind::Flag, OptionStatus::Allowlisted), index, None);
        } else if argument.starts_with("--") || argument.len() == 1 || spec.option_syntax == OptionSyntax::Unclustered {
            self.parse_long_option(index);
        } else {
            self.parse_short_options(index);
        }
        if let (Forwarding::AfterFirstOperand(forwarded_spec), OptionOrder::BeforeOperands) =
            (spec.forwarding, spec.option_order)
            && self.parsed.has_script_option()
        {
            self.start_forwarding(forwarded_spec);
        }
    }

    fn parse_long_option(&mut self, index: usize) {
        let argument = self.arguments[index];
        let (name, attached_value) =
            argument.split_once('=').map_or((argument, None), |(name, value)| (name, Some(value)));
        let is_powershell =
            self.get_current_spec().wrapper.is_some_and(|wrapper| wrapper.inner_syntax == InnerSyntax::PowerShell);
        let mut full_name = if is_powershell { name.to_lowercase() } else { name.to_owned() };
        let (kind, mut status) =
            self.find_option(&full_name).unwrap_or_else(|| match self.find_abbreviated_option(name) {
                Some((listed_name, kind)) => {
                    full_name = listed_name.into();
                    (kind, OptionStatus::Unsafe)
                }
                None => self.classify_unlisted_option(),
            });
        if status == OptionStatus::Allowlisted
            && kind.get_arity() == Arity::Zero
            && attached_value
                .is_some_and(|value| matches!(kind, OptionKind::Mode(_)) || !matches!(value, "true" | "false"))
        {
            status = OptionStatus::Unsafe;
        }
        self.push_option(full_name, (kind, status), index, attached_value.map(|_| name.len() + 1));
    }

    fn parse_short_options(&mut self, index: usize) {
        let argument = self.arguments[index];
        for (offset, character) in argument.char_indices().skip(1) {
            let name = format!("-{character}");
            let (kind, status) = self.find_option(&name).unwrap_or_else(|| self.classify_unlisted_option());
            let remainder_offset = offset + character.len_utf8();
            let is_shell = self.get_current_spec().option_syntax == OptionSyntax::Shell;
            // A shell reads the value of `-o` from the next argument, also inside a cluster such as `-oc`.
            let takes_remainder = kind.get_arity() != Arity::Zero && remainder_offset < argument.len() && !is_shell;
            let name = if argument.starts_with('+') { format!("+{character}") } else { name };
            self.push_option(name, (kind, status), index, takes_remainder.then_some(remainder_offset));
            if takes_remainder {
                break;
            }
        }
    }

    /// Records an option and consumes its values. `value_offset` is the byte offset of a value that is in the same
    /// argument as the option, at `index`.
    fn push_option(
        &mut self,
        name: String,
        kind_and_status: (OptionKind, OptionStatus),
        index: usize,
        value_offset: Option<usize>,
    ) {
        let (kind, mut status) = kind_and_status;
        // ugrep takes the next argument after `-e=`, and ripgrep removes the `=` of `-g=GLOB`, whereas GNU programs
        // keep it. An empty attached value, or one that starts with `=`, therefore makes the option unsafe.
        let attached_value =
            value_offset.map(|offset| &self.arguments[index][offset..]).filter(|_| !matches!(kind, OptionKind::Text));
        let has_equals_sign = attached_value.is_some_and(|value| value.starts_with('='));
        if status == OptionStatus::Allowlisted && (has_equals_sign || attached_value == Some("")) {
            status = OptionStatus::Unsafe;
        }
        let value_offset = value_offset.map(|offset| offset + usize::from(has_equals_sign));
        let start = if value_offset.is_some() { index } else { self.index };
        let end = match kind.get_arity() {
            Arity::Zero | Arity::Optional => start + usize::from(value_offset.is_some()),
            Arity::One => start + 1,
            Arity::Two => start + 2,
            Arity::Variadic => self.find_command_terminator(start),
        };
        let indices = start..end.min(self.arguments.len());
        self.index = self.index.max(indices.end + usize::from(kind.get_arity() == Arity::Variadic));
        let value = (!indices.is_empty()).then(|| OptionValue { indices, offset: value_offset.unwrap_or(0) });
        match (kind, &value) {
            (OptionKind::CheckedText(is_safe) | OptionKind::OptionalCheckedText(is_safe), Some(value))
                if !is_safe(value.get_text(self.arguments)) =>
            {
                status = OptionStatus::Unsafe;
            }
            (OptionKind::Mode(operand_kind), _) => {
                let operands = self.get_current_operands();
                (operands.kind, operands.has_mode_option) = (operand_kind, true);
            }
            _ => {}
        }
        if !self.get_current_spec().is_specified() {
            status = OptionStatus::Unspecified;
        }
        self.parsed.options.push(ParsedOption { name, kind, status, index, value });
    }

    /// Returns the index of the `;`, or of the `+` after `{}`, that ends the command which starts at `start`.
    fn find_command_terminator(&self, start: usize) -> usize {
        let is_terminator =
            |&index: &usize| self.arguments[index] == ";" || self.arguments[index - 1..=index] == ["{}", "+"];
        (start..self.arguments.len()).find(is_terminator).unwrap_or(self.arguments.len())
    }

    /// Returns the option groups that apply at the current argument, each with the status of its options.
    fn iter_option_groups(&self) -> impl Iterator<Item = (&'static OptionGroup, OptionStatus)> {
        let inherits_options = self.parsed.forwarded_operands.is_none();
        let parent_specs =
            self.parsed.iter_specs().rev().skip(1).filter(move |spec| inherits_options && spec.has_global_options);
        std::iter::once(self.get_current_spec()).chain(parent_specs).flat_map(|spec| {
            let allowlisted = spec.options.iter().map(|group| (group, OptionStatus::Allowlisted));
            allowlisted.chain(spec.unsafe_options.iter().map(|group| (group, OptionStatus::Unsafe)))
        })
    }

    fn find_option(&self, name: &str) -> Option<(OptionKind, OptionStatus)> {
        let (group, status) =
            self.iter_option_groups().find(|(group, _)| group.iter_names().any(|listed| listed == name))?;
        Some((group.kind, status))
    }

    /// Returns the shortest listed option that starts with `prefix`. Most programs accept such an abbreviation, and an
    /// abbreviation that is ambiguous in the spec may be unique in an older version of the program.
    fn find_abbreviated_option(&self, prefix: &str) -> Option<(&'static str, OptionKind)> {
        if prefix.len() <= 2 || !prefix.starts_with("--") || !self.get_current_spec().is_specified() {
            return None;
        }
        let options =
            self.iter_option_groups().flat_map(|(group, _)| group.iter_names().map(|name| (name, group.kind)));
        options.filter(|(name, _)| name.starts_with(prefix)).min_by_key(|(name, _)| name.len())
    }

    fn classify_unlisted_option(&self) -> (OptionKind, OptionStatus) {
        if !self.get_current_spec().is_specified() {
            (OptionKind::Flag, OptionStatus::Unspecified)
        } else {
            (self.unlisted_option_kind, OptionStatus::Unlisted)
        }
    }
}

impl Operands {
    fn new(spec: &'static ProgramSpec) -> Self {
        Self { spec, kind: spec.operands, has_mode_option: false, indices: Vec::new() }
    }
}

/// Returns true if a lone `-` is an option and not an operand. For `env` it means `-i`, and for a shell `--`.
fn accepts_lone_dash_option(spec: &ProgramSpec) -> bool {
    spec.wrapper.is_some() && (spec.names.contains(&"env") || spec.option_syntax == OptionSyntax::Shell)
}
