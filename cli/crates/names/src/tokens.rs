//! Splits a demangled name into tokens, and knows which `<` and `>` are brackets.

pub const ANONYMOUS: &str = "(anonymous namespace)";

/// The operators, longest first, so that the first match is the whole operator.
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
    Tokens {
        name,
        offset: 0,
        closers: Vec::new(),
        previous: Kind::Other,
    }
}

struct Tokens<'a> {
    name: &'a str,
    offset: usize,
    closers: Vec<char>,
    previous: Kind,
}

impl<'a> Iterator for Tokens<'a> {
    type Item = Token<'a>;

    // Naming a large library spends most of its time here, and a call costs as much as a token.
    #[inline(always)]
    fn next(&mut self) -> Option<Token<'a>> {
        let rest = &self.name[self.offset..];
        let (kind, length) = classify(rest, self.previous, self.closers.last().copied())?;
        if let Kind::Close(_) = kind {
            self.closers.pop();
        }
        let token = Token {
            kind,
            text: &rest[..length],
            offset: self.offset,
            depth: self.closers.len(),
        };
        if let Kind::Open(open) = kind {
            self.closers.push(closer_of(open));
        }
        self.offset += length;
        self.previous = kind;
        Some(token)
    }
}

#[inline(always)]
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

#[inline(always)]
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
    // A lookup has no branches to mispredict.
    static TABLE: [bool; 256] = {
        let mut table = [true; 256];
        let mut byte = 0_u8;
        while byte.is_ascii() {
            table[byte as usize] = byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'$');
            byte += 1;
        }
        table
    };
    TABLE[usize::from(byte)]
}

fn closer_of(open: char) -> char {
    match open {
        '<' => '>',
        '(' => ')',
        '[' => ']',
        _ => '}',
    }
}
