//! The tables `when` and `unless`.

use schemars::{JsonSchema, json_schema};

use super::reader::{self, FromToml, Node, Reader};
use super::table::{Key, Partial, Table, table};
use super::values::{List, Named, inline_schema};
use crate::rules::condition::{Condition, Measure, ValuePattern};
use crate::rules::diagnostic::Span;
use crate::rules::glob::{Glob, PathGlob};
use crate::rules::host::Host;
use crate::rules::regex::Regex;
use crate::rules::shell_pattern::ShellPattern;
use crate::rules::template::Template;
use crate::rules::units::{Comparison, Unit};
use crate::shell::AccessKind;

// Conditions are evaluated in declaration order.
table! {
    pub struct RawConditions {
        /// The host that sent the event.
        host = "host": AnyOf<Host>,
        /// Globs for the tool name, using Claude Code's names: Bash, Edit, mcp__github__*.
        tool = "tool": AnyOf<ToolGlob>,
        /// Environment variables of the session: true (set and not empty), false, or globs.
        env = "env": ByName<ValuePattern>,
        /// Whether the session is interactive. True unless the host reports otherwise.
        interactive = "interactive": bool,
        /// Path globs for the session's current directory, which changes with cd.
        cwd = "cwd": AnyOf<DirectoryGlobs>,
        /// Path globs for the directory that the session started in.
        project = "project": AnyOf<DirectoryGlobs>,
        /// Globs for the branch of the session's working tree.
        branch = "branch": AnyOf<Glob>,
        /// A path that must exist in the project, such as Cargo.toml. Placeholders such as {{file}} are allowed.
        exists = "exists": AnyOf<Template>,
        /// Dotted paths into the payload: globs, a comparison, true (present, and not empty, false or 0) or false.
        field = "field": ByName<ValuePattern>,
        /// Dotted paths into the payload, each with regular expressions to search for in the field's text.
        regex = "regex": ByName<Regex>,
        /// Path globs for the files that a file tool names. Under unless, exempts only those files.
        file = "file": AnyOf<FileGlobs>,
        /// A program and arguments to match each command of a shell call. Under unless, exempts only those commands.
        shell = "shell": AnyOf<ShellPattern>,
        /// Globs for the paths that a tool or a shell command reads. Under unless, exempts only those paths.
        reads = "reads": AnyOf<FileGlobs>,
        /// Globs for the paths that a tool or a shell command writes or deletes. Under unless, exempts only those
        /// paths.
        writes = "writes": AnyOf<FileGlobs>,
        /// Globs for the paths that a tool or a shell command deletes. Under unless, exempts only those paths.
        deletes = "deletes": AnyOf<FileGlobs>,
        /// The size of the transcript file, such as "< 100KiB".
        transcript_size = "transcript_size": AnyOf<SizeComparison>,
        /// The size of the user and assistant messages in the transcript, such as ">= 100KiB".
        conversation_size = "conversation_size": AnyOf<SizeComparison>,
        /// The number of prompts that the user has sent, such as ">= 3".
        prompts = "prompts": AnyOf<CountComparison>,
        /// The time since the user's last prompt, such as "> 2m".
        turn_time = "turn_time": AnyOf<TimeComparison>,
    }
}

impl RawConditions {
    /// Returns each condition, with the span of its value.
    pub fn list_conditions(&self) -> Vec<(Condition, Span)> {
        // The destructuring is exhaustive, so that a new field causes a compile error here.
        let Self {
            host,
            tool,
            env,
            interactive,
            cwd,
            project,
            branch,
            exists,
            field,
            regex,
            file,
            shell,
            reads,
            writes,
            deletes,
            transcript_size,
            conversation_size,
            prompts,
            turn_time,
        } = self;
        let flatten_directory_globs =
            |globs: Vec<DirectoryGlobs>| globs.into_iter().flat_map(|globs| globs.0).collect();
        let unwrap_sizes = |sizes: Vec<SizeComparison>| sizes.into_iter().map(|size| size.0).collect();
        let mut collector = ConditionCollector::default();
        collector.add_condition(host, Condition::Host);
        collector.add_condition(tool, |globs| Condition::Tool(globs.into_iter().map(|glob| glob.0).collect()));
        collector.add_by_name(env, Condition::Env);
        if let (Some(flag), Some(spans)) = (interactive.value, &interactive.spans) {
            collector.0.push((Condition::Interactive(flag), spans.value.clone()));
        }
        collector.add_condition(cwd, |globs| Condition::Cwd(flatten_directory_globs(globs)));
        collector.add_condition(project, |globs| Condition::Project(flatten_directory_globs(globs)));
        collector.add_condition(branch, Condition::Branch);
        collector.add_condition(exists, Condition::Exists);
        collector.add_by_name(field, Condition::Field);
        collector.add_by_name(regex, Condition::Regex);
        collector.add_condition(file, |globs| Condition::File(globs.into_iter().flat_map(|globs| globs.0).collect()));
        collector.add_condition(shell, Condition::Shell);
        for (key, access) in [(reads, AccessKind::Read), (writes, AccessKind::Write), (deletes, AccessKind::Delete)] {
            collector.add_condition(key, |globs| {
                Condition::Accesses(access, globs.into_iter().flat_map(|globs| globs.0).collect())
            });
        }
        collector.add_condition(transcript_size, |list| Condition::Transcript(Measure::FileSize, unwrap_sizes(list)));
        collector.add_condition(conversation_size, |list| {
            Condition::Transcript(Measure::ConversationSize, unwrap_sizes(list))
        });
        collector.add_condition(prompts, |list| {
            Condition::Transcript(Measure::PromptCount, list.iter().map(|count| count.0).collect())
        });
        collector.add_condition(turn_time, |list| {
            Condition::Transcript(Measure::TurnTime, list.iter().map(|time| time.0).collect())
        });
        collector.0
    }
}

#[derive(Default)]
struct ConditionCollector(Vec<(Condition, Span)>);

impl ConditionCollector {
    fn add_condition<T: Clone>(&mut self, key: &Key<AnyOf<T>>, build_condition: impl FnOnce(Vec<T>) -> Condition) {
        if let (Some(values), Some(spans)) = (&key.value, &key.spans) {
            self.0.push((build_condition(values.0.clone()), spans.value.clone()));
        }
    }

    /// Adds one condition for each environment variable or payload path under `key`.
    fn add_by_name<T: Clone>(&mut self, key: &Key<ByName<T>>, build_condition: fn(String, Vec<T>) -> Condition) {
        for (name, key) in key.value.iter().flat_map(|by_name| &by_name.0.0) {
            self.add_condition(key, |values| build_condition(name.clone(), values));
        }
    }
}

impl FromToml for RawConditions {
    fn read(node: &Node, reader: &mut Reader) -> Option<Self> {
        let report_unknown_key = |name: &str, span: &Span, reader: &mut Reader| {
            let message = format!("unknown condition `{}.{name}`", reader.path);
            let error = reader.diagnostics.add_error(span, message);
            match name {
                "command" | "bash" => error.set_help("did you mean `shell`?"),
                "path" | "paths" | "file_path" => error.set_help("did you mean `file`, `reads` or `writes`?"),
                "matcher" | "tool_name" => error.set_help("did you mean `tool`?"),
                _ => error.suggest_name(name, Self::KEYS.iter().copied()),
            }
        };
        Partial::read_with(node, reader, report_unknown_key).into_valid()
    }

    fn apply_defaults(&mut self, defaults: &Self) {
        self.copy_missing_keys(defaults, |_| true);
    }
}

/// One or more alternatives. The condition matches if any alternative matches.
#[derive(Clone)]
pub struct AnyOf<T>(Vec<T>);

inline_schema!([T: JsonSchema] AnyOf<T>, |generator| generator.subschema_for::<List<T>>());

impl<T: FromToml> FromToml for AnyOf<T> {
    fn read(node: &Node, reader: &mut Reader) -> Option<Self> {
        if let Some((_, span, _)) =
            node.get_ref().as_table().and_then(|table| reader::list_leaves(table).into_iter().next())
        {
            reader.diagnostics.add_error(&span, format!("`{}` takes a value, and no key after it", reader.path));
            return None;
        }
        if reader::get_items(node).is_empty() {
            reader.diagnostics.add_error(&reader.key_span, "an empty list matches nothing");
            return None;
        }
        Some(Self(List::read(node, reader)?.0))
    }
}

/// The alternatives for each environment variable or dotted payload path.
#[derive(Clone)]
pub struct ByName<T>(Named<AnyOf<T>>);

inline_schema!([T: JsonSchema] ByName<T>, |generator| {
    let values = generator.subschema_for::<List<T>>();
    json_schema!({"type": "object", "additionalProperties": {"anyOf": [values, {"type": "object"}]}})
});

impl<T: FromToml + Clone> FromToml for ByName<T> {
    fn read(node: &Node, reader: &mut Reader) -> Option<Self> {
        if node.get_ref().as_table().is_none_or(|table| table.is_empty()) {
            let key = &reader.path;
            reader.diagnostics.add_error(&reader.key_span, format!("`{key}` needs a name after it: `{key}.NAME = …`"));
            return None;
        }
        Named::read(node, reader).map(Self)
    }

    fn apply_defaults(&mut self, defaults: &Self) {
        self.0.apply_defaults(&defaults.0);
    }
}

/// A glob for a tool name, in lower case.
#[derive(Clone)]
pub struct ToolGlob(Glob);

inline_schema!(ToolGlob, {"type": "string"});

impl FromToml for ToolGlob {
    fn read(node: &Node, reader: &mut Reader) -> Option<Self> {
        // Codex replaces hyphens in an MCP server's name with underscores, so all MCP names are normalized likewise.
        let is_mcp_tool = |text: &str| text.starts_with("mcp__") && !text.contains('[');
        let normalize_name = |text: String| if is_mcp_tool(&text) { text.replace('-', "_") } else { text };
        reader.read_string(node, |text| Glob::parse_pattern(&normalize_name(text.to_lowercase()))).map(Self)
    }
}

/// The globs that a single directory pattern expands to.
#[derive(Clone)]
pub struct DirectoryGlobs(Vec<PathGlob>);

inline_schema!(DirectoryGlobs, {"type": "string"});

impl FromToml for DirectoryGlobs {
    fn read(node: &Node, reader: &mut Reader) -> Option<Self> {
        reader.read_string(node, PathGlob::parse_alternatives).map(Self)
    }
}

/// The globs that a single file pattern expands to.
#[derive(Clone)]
pub struct FileGlobs(Vec<PathGlob>);

inline_schema!(FileGlobs, {"type": "string"});

impl FromToml for FileGlobs {
    fn read(node: &Node, reader: &mut Reader) -> Option<Self> {
        // A file name cannot end with a slash, so a trailing slash selects all files under the directory.
        let expand_trailing_slash = |text: &str| if text.ends_with('/') { format!("{text}**") } else { text.into() };
        reader.read_string(node, |text| PathGlob::parse_alternatives(&expand_trailing_slash(text))).map(Self)
    }
}

inline_schema!(Glob, {"type": "string"});

impl FromToml for Glob {
    fn read(node: &Node, reader: &mut Reader) -> Option<Self> {
        reader.read_string(node, Self::parse_pattern)
    }
}

inline_schema!(Regex, {"type": "string"});

impl FromToml for Regex {
    fn read(node: &Node, reader: &mut Reader) -> Option<Self> {
        reader.read_string(node, Self::parse_pattern)
    }
}

inline_schema!(ShellPattern, {"type": "string"});

impl FromToml for ShellPattern {
    fn read(node: &Node, reader: &mut Reader) -> Option<Self> {
        reader.read_string(node, Self::parse_pattern)
    }
}

inline_schema!(ValuePattern, {"type": ["string", "number", "boolean"]});

impl FromToml for ValuePattern {
    fn read(node: &Node, reader: &mut Reader) -> Option<Self> {
        if let Some(present) = node.get_ref().as_bool() {
            return Some(Self::Present(present));
        }
        if let Some(number) = reader::parse_number(node) {
            return Some(Self::Comparison(Comparison::from_exact_value(number, Unit::Number)));
        }
        let text = String::read(node, reader)?;
        // Durations are tried before sizes, because `5m` is valid as both.
        if let (Some(scale), Ok(time)) = (get_millis_per_unit(&reader.path), Comparison::parse_text(&text, Unit::Time))
        {
            return Some(Self::Comparison(time.scale_to_number(scale)));
        }
        if let Ok(comparison) =
            Comparison::parse_text(&text, Unit::Number).or_else(|_| Comparison::parse_text(&text, Unit::Bytes))
        {
            return Some(Self::Comparison(comparison));
        }
        let bound = text.trim_start().trim_start_matches(['<', '>', '=', '!']);
        if bound.len() < text.trim_start().len() && bound.trim_start().starts_with(|c: char| c.is_ascii_digit()) {
            reader
                .diagnostics
                .add_warning(&node.span(), format!("`{text}` is not a valid comparison for `{}`, so it is matched as text", reader.path))
                .set_help("compare with one number or size, such as \"> 5000\"; a duration needs a field name with `ms` or `seconds`");
        }
        reader.read_string(node, Glob::parse_pattern).map(Self::Glob)
    }
}

/// Returns the number of milliseconds per unit of the field at `field_path`, if that path contains the word `ms` or
/// `seconds`.
fn get_millis_per_unit(field_path: &str) -> Option<f64> {
    field_path.to_lowercase().rsplit(['.', '_']).find_map(|word| match word {
        "ms" => Some(1.0),
        "seconds" => Some(1000.0),
        _ => None,
    })
}

fn read_comparison(node: &Node, reader: &mut Reader, unit: Unit) -> Option<Comparison> {
    match reader::parse_number(node) {
        Some(_) if unit == Unit::Time => reader.expect_value(node, "a comparison such as \"> 2m\"", None),
        Some(number) => Some(Comparison::from_exact_value(number, unit)),
        None => reader.read_string(node, |text| Comparison::parse_text(text, unit)),
    }
}

macro_rules! define_comparison_types {
    ($($name:ident: $unit:expr),*) => {$(
        #[derive(Clone)]
        pub struct $name(Comparison);

        inline_schema!($name, {"type": ["string", "number"]});

        impl FromToml for $name {
            fn read(node: &Node, reader: &mut Reader) -> Option<Self> {
                read_comparison(node, reader, $unit).map(Self)
            }
        }
    )*};
}

define_comparison_types!(SizeComparison: Unit::Bytes, CountComparison: Unit::Number, TimeComparison: Unit::Time);
