//! Splits a demangled name into tokens, and knows which `<` and `>` are brackets.

pub const ANONYMOUS: &str = "(anonymous namespace)";

/// Longest first, so that the first match is the whole operator.
const OPERATORS: [&str; 39] = [
    "<=>", "<<=", ">>=", "->*", "()", "[]", "<<", ">>", "<=", ">=", "==", "!=", "&&", "||", "++",
    "--", "->", "+=", "-=", "*=", "/=", "%=", "&=", "|=", "^=", "<", ">", "+", "-", "*", "/", "%",
    "&", "|", "^", "~", "!", "=", ",",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// An identifier, a number, an operator's name or [`ANONYMOUS`].
    Word,
    /// `::`
    Scope,
    Open(char),
    Close(char),
    Comma,
    Space,
    Other,
}

#[derive(Clone, Copy, Debug)]
pub struct Token<'a> {
    pub kind: Kind,
    pub text: &'a str,
    pub offset: usize,
    /// The number of brackets around the token. A bracket is outside itself.
    pub depth: usize,
}

pub fn tokens(name: &str) -> impl Iterator<Item = Token<'_>> {
    let mut offset = 0;
    let mut closers = Vec::new();
    let mut previous = Kind::Other;
    std::iter::from_fn(move || {
        let rest = &name[offset..];
        let (kind, length) = classify(rest, previous, closers.last().copied())?;
        if let Kind::Close(_) = kind {
            closers.pop();
        }
        let token = Token {
            kind,
            text: &rest[..length],
            offset,
            depth: closers.len(),
        };
        if let Kind::Open(open) = kind {
            closers.push(closer_of(open));
        }
        offset += length;
        previous = kind;
        Some(token)
    })
}

fn classify(rest: &str, previous: Kind, closer: Option<char>) -> Option<(Kind, usize)> {
    let byte = *rest.as_bytes().first()?;
    let first = char::from(byte);
    let kind = match first {
        _ if is_word_byte(byte) => return Some((Kind::Word, word_length(rest))),
        '(' if rest.starts_with(ANONYMOUS) => return Some((Kind::Word, ANONYMOUS.len())),
        ':' if rest.starts_with("::") => return Some((Kind::Scope, 2)),
        '-' if rest.starts_with("->") => return Some((Kind::Other, 2)),
        // Demanglers put operands in parentheses, so a comparison never follows a name.
        '<' if matches!(previous, Kind::Word | Kind::Space | Kind::Close(']')) => Kind::Open('<'),
        '(' | '[' | '{' => Kind::Open(first),
        _ if closer == Some(first) => Kind::Close(first),
        ',' => Kind::Comma,
        ' ' => Kind::Space,
        _ => Kind::Other,
    };
    Some((kind, 1))
}

fn word_length(rest: &str) -> usize {
    let length = rest.bytes().take_while(|&byte| is_word_byte(byte)).count();
    let (word, after) = rest.split_at(length);
    if word != "operator" {
        return length;
    }
    let operator = OPERATORS.iter().find(|sign| after.starts_with(**sign));
    length + operator.map_or(0, |sign| sign.len())
}

/// Whatever is not ASCII is part of a word, so a token never ends inside a character.
fn is_word_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'$' | 0x80..)
}

fn closer_of(open: char) -> char {
    match open {
        '<' => '>',
        '(' => ')',
        '[' => ']',
        _ => '}',
    }
}
