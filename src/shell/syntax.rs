//! The syntax tree that the interpreter executes. It is serializable, because a child process may produce it.

use std::rc::Rc;

use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
pub enum Node {
    Command(SimpleCommand),
    /// Each connector applies to the result of all earlier items together.
    List(Vec<(Connector, Node)>),
    Pipeline(Vec<Node>),
    Negation(Box<Node>),
    Subshell(Box<Node>),
    /// A command substitution or a process substitution.
    Substitution(Box<Node>),
    Redirected(Box<Node>, Vec<Redirection>),
    If {
        condition: Box<Node>,
        then_branch: Box<Node>,
        else_branch: Box<Node>,
    },
    /// `while`, `until` or an arithmetic `for`.
    Loop {
        condition: Box<Node>,
        body: Box<Node>,
    },
    For {
        variable: String,
        words: Vec<Word>,
        body: Box<Node>,
    },
    /// `words` contains the word that is matched, followed by the patterns.
    Case {
        words: Vec<Word>,
        branches: Vec<Node>,
    },
    Function {
        name: String,
        body: Rc<Node>,
    },
    /// The text of a substitution that the parser returned without parsing it.
    NestedScript(String),
    /// Text in which only substitutions are executed. `command` is a simple command that has the text as arguments, and
    /// `source` is the original text.
    NestedWords {
        command: String,
        source: String,
    },
    /// Text that was not parsed. The token fallback treats each of its tokens as a possible program, argument and path.
    Unparsed(String),
    /// Marks a construct that can run code which the analysis does not see. The string names the construct.
    Unsupported(String),
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Connector {
    /// The item is the first of its list, or follows `;`, `&` or a newline.
    Always,
    /// The item follows `&&`.
    IfSucceeded,
    /// The item follows `||`.
    IfFailed,
}

#[derive(Serialize, Deserialize)]
pub struct SimpleCommand {
    pub assignments: Vec<Word>,
    pub words: Vec<Word>,
    pub redirections: Vec<Redirection>,
}

#[derive(Serialize, Deserialize)]
pub struct Word {
    /// The source text with its quotes, in which `$'…'` and `$"…"` have been converted to ordinary quotes.
    pub text: String,
    /// The nodes that the shell executes to expand the word.
    pub substitutions: Vec<Node>,
}

#[derive(Serialize, Deserialize)]
pub enum Redirection {
    Input(Word),
    Output(Word),
    HereString(Word),
    /// `is_expanded` is false if the delimiter was quoted.
    Heredoc {
        content: Word,
        is_expanded: bool,
    },
}

impl Node {
    pub fn from_sequence(nodes: impl IntoIterator<Item = Self>) -> Self {
        Self::List(nodes.into_iter().map(|node| (Connector::Always, node)).collect())
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Dialect {
    /// bash or zsh.
    Posix,
    PowerShell,
}
