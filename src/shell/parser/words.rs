//! Finds what the shell executes while it expands a word, including the parts that rable (the third-party parser)
//! returns as plain text.

use rable::NodeKind;

use crate::shell::quoting::{self, QuoteState};
use crate::shell::syntax::{Node, Word};

/// Converts the word with the source `text`. `convert_node` converts a part that rable has parsed as commands.
pub fn convert_word(text: String, parts: Vec<rable::Node>, convert_node: &mut dyn FnMut(rable::Node) -> Node) -> Word {
    let mut substitutions = Vec::new();
    if !text.bytes().any(|byte| matches!(byte, b'$' | b'`' | b'(')) {
        return Word { text, substitutions };
    }
    let mut quote_state = QuoteState::Unquoted;
    let mut requoted_parts = Vec::new();
    let mut has_arithmetic = text.starts_with("$[");
    for part in parts {
        match part.kind {
            NodeKind::WordLiteral { value } => {
                substitutions.extend(find_literal_substitution(&value, &mut quote_state))
            }
            NodeKind::AnsiCQuote { content, decoded } => {
                // bash ends the value at a NUL byte and zsh does not, and the two differ in some escapes.
                if decoded.contains('\0') || !quoting::has_only_portable_escapes(&content) {
                    substitutions.push(Node::Unsupported("an escape sequence".into()));
                }
                requoted_parts.push((format!("$'{content}'"), quoting::quote_literal(&decoded)));
            }
            NodeKind::LocaleString { content, inner } => {
                // zsh keeps the `$`.
                substitutions.push(Node::Unsupported("a translated string".into()));
                substitutions.extend(find_substitutions(&inner));
                requoted_parts.push((format!("${content}"), content));
            }
            NodeKind::ParamExpansion { param, arg, .. } | NodeKind::ParamIndirect { param, arg, .. } => {
                for operand in arg.into_iter().chain([param]) {
                    substitutions.extend(find_substitutions(&operand));
                    // Outside quotes, a default value may also contain a process substitution.
                    if operand.contains("<(") || operand.contains(">(") {
                        substitutions.push(Node::Unparsed(operand));
                    }
                }
            }
            NodeKind::ParamLength { param } => substitutions.extend(find_substitutions(&param)),
            NodeKind::BraceExpansion { content } => {
                if QuoteState::Unquoted.scan_for_substitution(&content) {
                    substitutions.push(Node::Unparsed(content));
                }
            }
            // `$((a) | (b))` is a command, which rable treats as arithmetic that it cannot parse.
            NodeKind::ArithmeticExpansion { expression: None } if quoting::may_start_subshell(&text) => {
                substitutions.push(Node::Unparsed(text.clone()));
            }
            NodeKind::ArithmeticExpansion { .. } | NodeKind::ArithDeprecated { .. } => has_arithmetic = true,
            _ => substitutions.push(convert_node(part)),
        }
    }
    if has_arithmetic {
        substitutions.push(Node::Unsupported("arithmetic".into()));
        substitutions.extend(find_substitutions(&text.replace("$((", "((").replace("$[", "[")));
    }
    substitutions.extend(find_unreported_constructs(&text));
    Word { text: replace_in_order(text, requoted_parts), substitutions }
}

/// Returns the constructs of the word `text` that rable does not report as parts.
fn find_unreported_constructs(text: &str) -> Vec<Node> {
    let mut nodes = Vec::new();
    // rable keeps the escapes inside backticks, and the shell removes one level of them.
    if text.contains('\\') && QuoteState::Unquoted.scan_for_substitution(text) {
        nodes.extend(quoting::extract_escaped_backtick_scripts(text).into_iter().map(Node::NestedScript));
        // The extraction does not track quotes, so a quoted backtick can make it miss a script.
        if text.contains('`') && text.contains(['\'', '"']) {
            nodes.push(Node::Unsupported("an escape in a word with backticks and quotes".into()));
        }
    }
    if !quoting::is_single_quoted(text) && has_brace_substitution(text) {
        nodes.push(Node::Unparsed(text.into()));
    }
    if quoting::has_unquoted_parenthesis(text) {
        nodes.push(Node::Unsupported("a parenthesis in a word".into()));
        // An extended glob such as `@(a|b)` names files, and in zsh `*(e:code:)` runs code. An array does neither.
        if !text.contains("=(") || text.starts_with("=(") {
            nodes.push(Node::Unparsed(text.into()));
        }
    }
    nodes
}

/// Returns true if `text` has `${ command; }`, which runs a command in bash 5.3 and in zsh.
fn has_brace_substitution(text: &str) -> bool {
    text.contains("${") && ["${ ", "${|", "${\n", "${\t"].iter().any(|opener| text.contains(opener))
}

/// For each `(source, replacement)` pair in order, replaces the first occurrence of `source` after the previous
/// replacement.
fn replace_in_order(text: String, replacements: Vec<(String, String)>) -> String {
    if replacements.is_empty() {
        return text;
    }
    let mut replaced_text = String::new();
    let mut remainder = text.as_str();
    for (source, replacement) in replacements {
        if let Some((before, after)) = remainder.split_once(&source) {
            replaced_text.extend([before, &replacement]);
            remainder = after;
        }
    }
    replaced_text + remainder
}

/// Returns a node for a substitution in the literal `text`, if there is one. rable returns a substitution as literal
/// text if it is nested three levels deep, or if it does not parse.
fn find_literal_substitution(text: &str, quote_state: &mut QuoteState) -> Option<Node> {
    let inner = ["$(", "<(", ">("].iter().find_map(|opener| text.strip_prefix(opener)?.strip_suffix(')'));
    match inner {
        Some(script) if *quote_state != QuoteState::Single => Some(Node::NestedScript(script.into())),
        _ => quote_state.scan_for_substitution(text).then(|| Node::Unparsed(text.into())),
    }
}

/// Returns the substitutions in `text`, in which quotes have no meaning.
pub fn find_substitutions(text: &str) -> Option<Node> {
    let has_substitution = text.contains("$(") || text.contains('`');
    has_substitution.then(|| Node::NestedWords {
        command: format!(": {}", quoting::enclose_in_double_quotes(text)),
        source: text.into(),
    })
}

/// Returns the substitutions in the `content` of a heredoc whose delimiter is not quoted.
pub fn find_heredoc_substitutions(content: &str) -> Vec<Node> {
    let brace_substitution = has_brace_substitution(content).then(|| Node::Unparsed(content.into()));
    find_substitutions(content).into_iter().chain(brace_substitution).collect()
}

/// Returns the substitutions in `word`, which is an operand of `[[ … ]]`.
pub fn find_test_substitutions(word: &str) -> Option<Node> {
    let has_substitution = QuoteState::Unquoted.scan_for_substitution(word);
    has_substitution.then(|| Node::NestedWords { command: format!(": {word}"), source: word.into() })
}
