//! Converts the statements from rable, the third-party bash parser, to the interpreter's syntax tree.

use std::collections::BTreeSet;

use rable::NodeKind;
use rable::ast::{ListItem, ListOperator};

use super::ambiguities::{RedirectionAmbiguities, has_ambiguous_heredoc_end};
use super::words;
use crate::shell::syntax::{Connector, Node, Redirection, SimpleCommand, Word};

/// `MAX_TREE_DEPTH` and `MAX_NODE_COUNT` bound the stack and the memory that the interpreter needs for one tree.
const MAX_TREE_DEPTH: usize = 100;
const MAX_NODE_COUNT: usize = 100_000;

/// Returns the statements of `text`, or the byte offset of an error. The offset is 0 if the tree exceeds
/// `MAX_TREE_DEPTH` or `MAX_NODE_COUNT`.
pub fn parse_statements(text: &str) -> Result<Vec<Node>, usize> {
    // A panic is treated as a syntax error, so that `deny` and `ask` rules still apply if rable has a bug.
    let nodes = match std::panic::catch_unwind(|| rable::parse(text, true)) {
        Ok(Ok(nodes)) => nodes,
        Ok(Err(error)) => return Err(text.char_indices().nth(error.pos()).map_or(text.len(), |(offset, _)| offset)),
        Err(_) => return Err(text.len()),
    };
    let mut converter = Converter { ambiguities: RedirectionAmbiguities::scan_source(text), ..Converter::default() };
    let mut statements: Vec<Node> = nodes.into_iter().map(|node| converter.convert_node(node)).collect();
    if has_ambiguous_heredoc_end(text, &converter.heredoc_delimiters) {
        statements.insert(0, build_unsupported("a heredoc delimiter", [Node::Unparsed(text.into())]));
    }
    if converter.has_exceeded_limit { Err(0) } else { Ok(statements) }
}

#[derive(Default)]
struct Converter {
    depth: usize,
    node_count: usize,
    has_exceeded_limit: bool,
    ambiguities: RedirectionAmbiguities,
    heredoc_delimiters: BTreeSet<String>,
}

/// Returns a sequence of a [`Node::Unsupported`] that names `construct`, followed by `nodes`.
fn build_unsupported(construct: &str, nodes: impl IntoIterator<Item = Node>) -> Node {
    Node::from_sequence(std::iter::once(Node::Unsupported(construct.into())).chain(nodes))
}

impl Converter {
    fn convert_node(&mut self, node: rable::Node) -> Node {
        self.node_count += 1;
        self.has_exceeded_limit |= self.depth >= MAX_TREE_DEPTH || self.node_count > MAX_NODE_COUNT;
        if self.has_exceeded_limit {
            return Node::List(Vec::new());
        }
        self.depth += 1;
        let converted_node = self.convert_kind(node.kind);
        self.depth -= 1;
        converted_node
    }

    fn convert_boxed(&mut self, node: rable::Node) -> Box<Node> {
        Box::new(self.convert_node(node))
    }

    fn convert_kind(&mut self, kind: NodeKind) -> Node {
        use NodeKind::*;
        let (node, redirects) = match kind {
            Command { assignments, words, redirects } => return self.convert_command(assignments, words, redirects),
            List { items } => return self.convert_list(items),
            Pipeline { commands, .. } => {
                return Node::Pipeline(commands.into_iter().map(|command| self.convert_node(command)).collect());
            }
            Negation { pipeline } => return Node::Negation(self.convert_boxed(*pipeline)),
            // zsh may run a timed command in a subshell, so its changes to the state are as uncertain as a pipeline's.
            Time { pipeline, .. } => return Node::Pipeline(vec![self.convert_node(*pipeline)]),
            Function { name, body } => {
                return build_unsupported(
                    "a function",
                    [Node::Function { name, body: self.convert_node(*body).into() }],
                );
            }
            Coproc { command, .. } => {
                return build_unsupported("a coprocess", [Node::Subshell(self.convert_boxed(*command))]);
            }

            If { condition, then_body, else_body, redirects } => {
                let (condition, then_branch) = (self.convert_boxed(*condition), self.convert_boxed(*then_body));
                let else_branch = self.convert_boxed(else_body.map_or(rable::Node::empty(Empty), |body| *body));
                (Node::If { condition, then_branch, else_branch }, redirects)
            }
            While { condition, body, redirects } | Until { condition, body, redirects } => {
                (Node::Loop { condition: self.convert_boxed(*condition), body: self.convert_boxed(*body) }, redirects)
            }
            For { var, words, body, redirects } => (self.convert_for(var, words, *body), redirects),
            Select { var, words, body, redirects } => {
                (build_unsupported("`select`", [self.convert_for(var, words, *body)]), redirects)
            }
            ForArith { init, cond, incr, body, redirects } => {
                let substitutions = [init, cond, incr].into_iter().filter_map(|text| words::find_substitutions(&text));
                let condition = Box::new(build_unsupported("arithmetic", substitutions));
                (Node::Loop { condition, body: self.convert_boxed(*body) }, redirects)
            }
            Case { word, patterns, redirects } => {
                let (mut words, mut branches) = (vec![self.convert_word(*word)], Vec::new());
                for pattern in patterns {
                    words.extend(self.convert_words(pattern.patterns));
                    branches.extend(pattern.body.map(|body| self.convert_node(body)));
                }
                (Node::Case { words, branches }, redirects)
            }
            Subshell { body, redirects } => (Node::Subshell(self.convert_boxed(*body)), redirects),
            BraceGroup { body, redirects } => (self.convert_node(*body), redirects),
            ConditionalExpr { body, redirects } => {
                (build_unsupported("`[[ … ]]`", [self.convert_node(*body)]), redirects)
            }
            ArithmeticCommand { raw_content, redirects, .. } => {
                (build_unsupported("arithmetic", words::find_substitutions(&raw_content)), redirects)
            }

            BinaryTest { left, right, .. } | CondAnd { left, right } | CondOr { left, right } => {
                return Node::from_sequence([self.convert_node(*left), self.convert_node(*right)]);
            }
            UnaryTest { operand: inner, .. } | CondNot { operand: inner } | CondParen { inner } => {
                return self.convert_node(*inner);
            }
            CondTerm { value, .. } => return Node::from_sequence(words::find_test_substitutions(&value)),

            Word { value, parts, .. } => return Node::from_sequence(self.convert_parts(value, parts).substitutions),
            CommandSubstitution { command, .. } | ProcessSubstitution { command, .. } => {
                return Node::Substitution(self.convert_boxed(*command));
            }
            Array { elements } => {
                let substitutions: Vec<Node> = elements.into_iter().map(|element| self.convert_node(element)).collect();
                return build_unsupported("an array", substitutions);
            }
            Empty | Comment { .. } => return Node::List(Vec::new()),

            // The conversion of a word or a redirection handles these kinds, and rable never returns one elsewhere.
            WordLiteral { .. }
            | Redirect { .. }
            | HereDoc { .. }
            | ParamExpansion { .. }
            | ParamLength { .. }
            | ParamIndirect { .. }
            | AnsiCQuote { .. }
            | LocaleString { .. }
            | BraceExpansion { .. }
            | ArithmeticExpansion { .. }
            | ArithDeprecated { .. }
            | ArithNumber { .. }
            | ArithVar { .. }
            | ArithBinaryOp { .. }
            | ArithUnaryOp { .. }
            | ArithPreIncr { .. }
            | ArithPostIncr { .. }
            | ArithPreDecr { .. }
            | ArithPostDecr { .. }
            | ArithAssign { .. }
            | ArithTernary { .. }
            | ArithComma { .. }
            | ArithSubscript { .. }
            | ArithEmpty
            | ArithEscape { .. }
            | ArithConcat { .. } => return build_unsupported("an unexpected syntax node", []),
        };
        if redirects.is_empty() {
            return node;
        }
        self.convert_redirects(redirects, |redirections| Node::Redirected(Box::new(node), redirections))
    }

    fn convert_command(
        &mut self,
        assignments: Vec<rable::Node>,
        words: Vec<rable::Node>,
        redirects: Vec<rable::Node>,
    ) -> Node {
        let (assignments, words) = (self.convert_words(assignments), self.convert_words(words));
        self.convert_redirects(redirects, |redirections| {
            Node::Command(SimpleCommand { assignments, words, redirections })
        })
    }

    fn convert_for(&mut self, variable: String, words: Option<Vec<rable::Node>>, body: rable::Node) -> Node {
        let words = match words {
            Some(words) => self.convert_words(words),
            None => vec![Word { text: "\"$@\"".into(), substitutions: Vec::new() }],
        };
        Node::For { variable, words, body: self.convert_boxed(body) }
    }

    /// rable nests a list to the left, one level for each operator. This flattens those levels without recursion.
    fn convert_list(&mut self, mut items: Vec<ListItem>) -> Node {
        let mut reversed_items = Vec::new();
        loop {
            reversed_items.extend(items.drain(items.len().min(1)..).rev());
            match items.pop() {
                Some(ListItem { command: rable::Node { kind: NodeKind::List { items: inner }, .. }, operator })
                    if inner.last().is_some_and(|last| last.operator.is_none()) =>
                {
                    items = inner;
                    let last_index = items.len() - 1;
                    items[last_index].operator = operator;
                }
                first => {
                    reversed_items.extend(first);
                    break;
                }
            }
        }
        let mut list = Vec::with_capacity(reversed_items.len());
        let mut connector = Connector::Always;
        let mut chain_start_index = 0;
        for ListItem { command, operator } in reversed_items.into_iter().rev() {
            if connector == Connector::Always {
                chain_start_index = list.len();
            }
            list.push((connector, self.convert_node(command)));
            if operator == Some(ListOperator::Background) {
                let chain = Node::List(list.split_off(chain_start_index));
                list.push((Connector::Always, Node::Subshell(Box::new(chain))));
            }
            connector = match operator {
                Some(ListOperator::And) => Connector::IfSucceeded,
                Some(ListOperator::Or) => Connector::IfFailed,
                Some(ListOperator::Semi | ListOperator::Background) | None => Connector::Always,
            };
        }
        Node::List(list)
    }

    /// Passes the converted_node `redirects` to `build_node`, and adds a [`Node::Unsupported`] to the result if a
    /// redirection is not supported.
    fn convert_redirects(
        &mut self,
        redirects: Vec<rable::Node>,
        build_node: impl FnOnce(Vec<Redirection>) -> Node,
    ) -> Node {
        let mut redirections = Vec::new();
        let mut is_supported = true;
        for redirect in redirects {
            match redirect.kind {
                NodeKind::HereDoc { content, quoted, delimiter, fd, .. } => {
                    is_supported &= !self.ambiguities.may_affect_redirection("<<", fd);
                    self.heredoc_delimiters.insert(delimiter);
                    let substitutions = if quoted { Vec::new() } else { words::find_heredoc_substitutions(&content) };
                    let content = Word { text: content, substitutions };
                    redirections.push(Redirection::Heredoc { content, is_expanded: !quoted });
                }
                NodeKind::Redirect { op, target, fd, varfd } => {
                    let target = self.convert_word(*target);
                    // For `>&2-`, with which zsh creates the file `2-`, rable drops the `-` and only the span shows it.
                    let source_length = redirect.span.end.saturating_sub(redirect.span.start);
                    let is_descriptor_move =
                        op == ">&" && fd == -1 && source_length != op.len() + target.text.chars().count();
                    is_supported &=
                        varfd.is_none() && !is_descriptor_move && is_supported_redirection(&op, fd, &target.text);
                    is_supported &= !self.ambiguities.may_affect_redirection(&op, fd);
                    if op == "<>" {
                        redirections
                            .push(Redirection::Input(Word { text: target.text.clone(), substitutions: Vec::new() }));
                    }
                    redirections.extend(classify_redirection(&op, target));
                }
                _ => is_supported = false,
            }
        }
        let node = build_node(redirections);
        if is_supported { node } else { build_unsupported("a redirection", [node]) }
    }

    fn convert_words(&mut self, nodes: Vec<rable::Node>) -> Vec<Word> {
        nodes.into_iter().map(|node| self.convert_word(node)).collect()
    }

    fn convert_word(&mut self, node: rable::Node) -> Word {
        self.node_count += 1;
        self.has_exceeded_limit |= self.node_count > MAX_NODE_COUNT;
        match node.kind {
            NodeKind::Word { value, parts, .. } => self.convert_parts(value, parts),
            _ => Word {
                text: String::new(),
                substitutions: vec![build_unsupported("a word", [self.convert_node(node)])],
            },
        }
    }

    fn convert_parts(&mut self, text: String, parts: Vec<rable::Node>) -> Word {
        words::convert_word(text, parts, &mut |part| self.convert_node(part))
    }
}

fn is_descriptor_number(target: &str) -> bool {
    !target.is_empty() && target.bytes().all(|byte| byte.is_ascii_digit())
}

/// Returns `None` if the redirection duplicates or closes a file descriptor, and so names no file.
fn classify_redirection(operator: &str, target: Word) -> Option<Redirection> {
    match operator {
        ">&-" => None,
        ">&" | "<&" if is_descriptor_number(&target.text) => None,
        "<<<" => Some(Redirection::HereString(target)),
        "<" | "<&" => Some(Redirection::Input(target)),
        _ => Some(Redirection::Output(target)),
    }
}

/// Returns false if the analysis cannot model the redirection exactly in both bash and zsh.
/// `descriptor` is -1 if the redirection has no explicit file descriptor.
fn is_supported_redirection(operator: &str, descriptor: i32, target: &str) -> bool {
    match operator {
        // In zsh, `<1-9>` is a wildcard for a number.
        "<" if target.contains('-') && target.bytes().all(|byte| byte.is_ascii_digit() || b"-\\\n".contains(&byte)) => {
            false
        }
        // If an input file became stdout, a write to /dev/stdout would reopen that file for writing.
        "<" => descriptor <= 0,
        "<&" => false,
        ">&" if is_descriptor_number(target) => matches!(target, "1" | "2"),
        // In zsh, `>! FILE` is one operator and a file.
        _ => !target.starts_with('!'),
    }
}
