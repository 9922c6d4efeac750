//! A name as a tree of template arguments.

use std::cell::OnceCell;

use super::signature::scopes;
use super::tokens::{ANONYMOUS, Kind, tokens};

/// Arguments nested deeper than this stay text, which bounds every walk of the tree.
const MAX_DEPTH: usize = 48;

const BUILT_IN_WORDS: [&str; 12] = [
    "bool",
    "char",
    "short",
    "int",
    "long",
    "signed",
    "unsigned",
    "float",
    "double",
    "__int128",
    "__half",
    "__nv_bfloat16",
];

/// `hub<int, 4>::Policy` has the text `hub::Policy` and the arguments `int` and `4`.
#[derive(Debug, Default)]
pub struct Node {
    pub text: String,
    pub arguments: Vec<Node>,
    /// Where in the text its first list of arguments stood.
    list_at: Option<usize>,
    short_text: OnceCell<String>,
}

impl Node {
    pub fn parse(name: &str) -> Self {
        // Each enclosing node, with the bracket depth of its open argument list.
        let mut parents: Vec<(Node, usize)> = Vec::new();
        let mut node = Node::default();
        for token in tokens(name) {
            let list_depth = parents.last().map(|(_, depth)| *depth);
            match token.kind {
                Kind::Open('<') if parents.len() < MAX_DEPTH => {
                    node.list_at.get_or_insert(node.text.len());
                    parents.push((std::mem::take(&mut node), token.depth));
                }
                Kind::Comma if list_depth.map(|depth| depth + 1) == Some(token.depth) => {
                    if let Some((parent, _)) = parents.last_mut() {
                        parent.adopt(std::mem::take(&mut node));
                    }
                }
                Kind::Close('>') if list_depth == Some(token.depth) => {
                    if let Some((parent, _)) = parents.pop() {
                        let argument = std::mem::replace(&mut node, parent);
                        node.adopt(argument);
                    }
                }
                Kind::Space if node.text.is_empty() => {}
                _ => node.text.push_str(token.text),
            }
        }
        while let Some((mut parent, _)) = parents.pop() {
            parent.adopt(node);
            node = parent;
        }
        node
    }

    fn adopt(&mut self, argument: Node) {
        // An empty parameter pack leaves nothing between its commas.
        if !argument.text.is_empty() {
            self.arguments.push(argument);
        }
    }

    /// The arithmetic type that this argument is or points to.
    pub fn built_in_type(&self) -> Option<&str> {
        let text = pointee(&self.text);
        is_built_in(text).then_some(text)
    }

    /// The first built-in type at any depth. A `char*` is untyped memory, and does not count.
    pub fn first_built_in_type(&self) -> Option<&str> {
        let mut arguments = self.arguments.iter().filter(|node| node.text != "char*");
        arguments.find_map(|node| node.built_in_type().or_else(|| node.first_built_in_type()))
    }

    /// Whether the two agree in their text and in all their arguments.
    pub fn is_like(&self, other: &Node) -> bool {
        let mut pairs = self.arguments.iter().zip(&other.arguments);
        self.text == other.text
            && self.arguments.len() == other.arguments.len()
            && pairs.all(|(ours, theirs)| ours.is_like(theirs))
    }

    /// The name of the template that takes its arguments, without any scope.
    pub fn template(&self) -> &str {
        let name = &self.text[..self.list_at.unwrap_or(self.text.len())];
        name.rsplit("::").next().unwrap_or(name).trim_end()
    }

    /// The text as one would say it: `plus` for `cuda::std::plus`, `7` for `(unsigned long)7`.
    pub fn short_text(&self) -> &str {
        self.short_text.get_or_init(|| shorten(&self.text))
    }
}

/// `int` for `int const*`, and for `int`.
pub fn pointee(text: &str) -> &str {
    text.trim_end_matches('*').trim_end_matches(" const")
}

fn shorten(text: &str) -> String {
    if text.contains("{lambda") {
        return short_lambda(text);
    }
    match text.strip_prefix('(').and_then(|cast| cast.split_once(')')) {
        Some((cast, value)) if is_built_in(cast) => value.to_owned(),
        _ => without_namespaces(text),
    }
}

fn is_built_in(text: &str) -> bool {
    text.split(' ').all(|word| BUILT_IN_WORDS.contains(&word))
}

fn without_namespaces(text: &str) -> String {
    let mut short = String::new();
    let mut tokens = tokens(text).peekable();
    while let Some(token) = tokens.next() {
        let is_namespace =
            token.kind == Kind::Word && tokens.next_if(|next| next.kind == Kind::Scope).is_some();
        if !is_namespace {
            short.push_str(token.text);
        }
    }
    short
}

/// The function that holds a lambda, and the lambda's number at each level: `add::lambda#1#3`.
fn short_lambda(text: &str) -> String {
    let mut owner = String::new();
    let mut numbers = String::new();
    for scope in scopes(text) {
        if let Some(number) = scope.strip_prefix("{lambda") {
            numbers.push_str(&number.replace('}', ""));
        } else if numbers.is_empty() && scope != "operator()" && scope != ANONYMOUS {
            owner = scope;
        }
    }
    if numbers.is_empty() {
        return owner;
    }
    format!("{owner}::lambda{numbers}")
}
