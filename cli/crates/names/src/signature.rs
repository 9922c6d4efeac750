//! Finds the name and the parameter list in a demangled function signature.

use super::tokens::{Kind, Token, tokens};

const QUALIFIERS: [&str; 2] = ["const", "volatile"];

pub struct Signature<'a> {
    /// The qualified name with its template arguments.
    pub name: &'a str,
    /// The parameters in their parentheses and whatever follows them, or nothing.
    pub parameters: &'a str,
}

impl<'a> Signature<'a> {
    pub fn split(text: &'a str) -> Self {
        let mut start = 0;
        let mut parameters = None;
        let mut in_operator = false;
        let mut outer = tokens(text).filter(|token| token.depth == 0).peekable();
        while let Some(token) = outer.next() {
            match token.kind {
                Kind::Open('(') => parameters = Some(token.offset),
                // Those parameters belonged to the function around a lambda or local class.
                Kind::Scope => parameters = None,
                Kind::Word if token.text == "operator" => in_operator = true,
                Kind::Space if !in_operator && outer.peek().is_some_and(can_start_name) => {
                    (start, parameters) = (token.offset + 1, None);
                }
                _ => {}
            }
        }
        let end = parameters.unwrap_or(text.len());
        Self {
            name: &text[start..end],
            parameters: &text[end..],
        }
    }

    /// The name without template arguments, parameters of enclosing functions or ABI tags.
    pub fn qualified_name(&self) -> String {
        scopes(self.name).join("::")
    }

    pub fn base_name(&self) -> String {
        scopes(self.name).pop().unwrap_or_default()
    }
}

/// Whether a space before `token` ends a return type.
fn can_start_name(token: &Token) -> bool {
    token.kind == Kind::Word && !QUALIFIERS.contains(&token.text) && token.text != "noexcept"
}

/// The parts of a qualified name, each bare: `f<int>(int)::{lambda(int)#1}` is `f`, `{lambda#1}`.
pub fn scopes(name: &str) -> Vec<String> {
    let mut scopes = Vec::new();
    let mut scope = String::new();
    let mut skipped_depth = None;
    for token in tokens(name) {
        match (skipped_depth, token.kind) {
            (Some(depth), Kind::Close(_)) if depth == token.depth => skipped_depth = None,
            (Some(_), _) => {}
            (None, Kind::Open('<' | '(' | '[')) => skipped_depth = Some(token.depth),
            (None, Kind::Scope) if token.depth == 0 => {
                scopes.push(scope.trim_end().to_owned());
                scope.clear();
            }
            (None, Kind::Word) if QUALIFIERS.contains(&token.text) => {}
            (None, _) => scope.push_str(token.text),
        }
    }
    scopes.push(scope.trim_end().to_owned());
    scopes
}
