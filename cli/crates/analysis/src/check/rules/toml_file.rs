//! Reads the TOML of a rules file, so that each mistake gets its line and the nearest valid word.
//!
//! `toml` parses the text. Its own deserialiser turns an unknown key into a sentence at once, so
//! the parsed values reach serde through [`Value`], whose error type is told the valid keys.

use std::fmt::Display;
use std::path::Path;

use anyhow::{Context, Result, anyhow};
use launchtrace_files::text;
use launchtrace_text::cut::truncate_middle;
use launchtrace_text::spelling::unknown;
use serde::de::value::{MapDeserializer, SeqDeserializer};
use serde::de::{self, DeserializeOwned, Deserializer, IntoDeserializer, Unexpected, Visitor};
use toml::Spanned;
use toml::de::{DeTable, DeValue};
use toml_parser::lexer::{Token, TokenKind};

const MAX_MEBIBYTES: u64 = 1;

/// The file's text. A no-break space is part of a name inside a string, and a space anywhere else.
pub fn read(path: &Path) -> Result<String> {
    let text = text::read(path, MAX_MEBIBYTES)
        .with_context(|| format!("cannot read the rules in {}", path.display()))?;
    let spelled = |token: Token| match &text[token.span().start()..token.span().end()] {
        bare if token.kind() == TokenKind::Atom => text::with_plain_spaces(bare),
        other => other.to_owned(),
    };
    Ok(toml_parser::Source::new(&text).lex().map(spelled).collect())
}

pub struct TomlFile<'a> {
    name: &'a str,
    text: &'a str,
    root: DeTable<'a>,
}

impl<'a> TomlFile<'a> {
    pub fn parse(name: &'a str, text: &'a str) -> Result<Self> {
        let root = DeTable::new();
        let mut file = TomlFile { name, text, root };
        let parsed = DeTable::parse(text)
            .map_err(|error| file.error(error.span().map(|span| span.start), error.message()));
        file.root = parsed?.into_inner();
        Ok(file)
    }

    pub fn whole<T: DeserializeOwned>(&self) -> Result<T> {
        self.convert(Spanned::new(0..0, DeValue::Table(self.root.clone())))
    }

    pub fn get<T: DeserializeOwned>(&self, key: &str) -> Result<Option<T>> {
        let value = self.root.get(key).cloned();
        value.map(|value| self.convert(value)).transpose()
    }

    /// The line on which each table of the array `key` starts.
    pub fn lines_of(&self, key: &str) -> impl Iterator<Item = usize> {
        let array = self
            .root
            .get(key)
            .and_then(|value| value.get_ref().as_array());
        (array.into_iter().flatten()).map(|table| self.line_at(table.span().start))
    }

    fn convert<T: DeserializeOwned>(&self, value: Spanned<DeValue<'_>>) -> Result<T> {
        T::deserialize(Value(value)).map_err(|mistake| self.error(mistake.offset, &mistake.message))
    }

    fn line_at(&self, offset: usize) -> usize {
        1 + memchr::memchr_iter(b'\n', &self.text.as_bytes()[..offset.min(self.text.len())]).count()
    }

    /// An error of the form `FILE:LINE: message`, with the line itself below it.
    fn error(&self, offset: Option<usize>, message: &str) -> anyhow::Error {
        let line = self.line_at(offset.unwrap_or(0));
        let source = self.text.lines().nth(line - 1).unwrap_or_default();
        let source = truncate_middle(source.trim(), 90);
        anyhow!("{}:{line}: {}\n    {source}", self.name, message.trim())
    }
}

#[derive(Debug, thiserror::Error)]
#[error("{message}")]
struct Mistake {
    message: String,
    /// Where in the text the innermost value that is wrong starts.
    offset: Option<usize>,
}

impl Mistake {
    fn at(mut self, offset: usize) -> Self {
        self.offset.get_or_insert(offset);
        self
    }
}

impl de::Error for Mistake {
    fn custom<T: Display>(message: T) -> Self {
        Mistake {
            message: message.to_string(),
            offset: None,
        }
    }

    fn unknown_field(key: &str, known: &'static [&'static str]) -> Self {
        Self::custom(unknown("key", key, known.iter().copied()))
    }

    fn unknown_variant(value: &str, known: &'static [&'static str]) -> Self {
        Self::custom(unknown("value", value, known.iter().copied()))
    }

    fn missing_field(key: &'static str) -> Self {
        Self::custom(format!("missing key `{key}`"))
    }
}

struct Value<'a>(Spanned<DeValue<'a>>);

impl<'de> Deserializer<'de> for Value<'_> {
    type Error = Mistake;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Mistake> {
        let start = self.0.span().start;
        let visited = match self.0.into_inner() {
            DeValue::String(text) => visitor.visit_str(&text),
            DeValue::Boolean(value) => visitor.visit_bool(value),
            DeValue::Integer(digits) => {
                match u64::from_str_radix(digits.as_str(), digits.radix()) {
                    Ok(number) => visitor.visit_u64(number),
                    Err(_) => Err(de::Error::invalid_value(
                        Unexpected::Other(digits.as_str()),
                        &visitor,
                    )),
                }
            }
            DeValue::Array(items) => {
                visitor.visit_seq(SeqDeserializer::new(items.into_iter().map(Value)))
            }
            DeValue::Table(table) => {
                let entries = table.into_iter().map(|(key, value)| {
                    let key = Spanned::new(key.span(), DeValue::String(key.into_inner()));
                    (Value(key), Value(value))
                });
                visitor.visit_map(MapDeserializer::new(entries))
            }
            other => Err(de::Error::invalid_type(
                Unexpected::Other(other.type_str()),
                &visitor,
            )),
        };
        visited.map_err(|mistake| mistake.at(start))
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Mistake> {
        visitor.visit_some(self)
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &str,
        _: &[&str],
        visitor: V,
    ) -> Result<V::Value, Mistake> {
        let start = self.0.span().start;
        let word: String = de::Deserialize::deserialize(self)?;
        (visitor.visit_enum(word.into_deserializer())).map_err(|mistake: Mistake| mistake.at(start))
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char str string bytes byte_buf unit unit_struct
        newtype_struct seq tuple tuple_struct map struct identifier ignored_any
    }
}

impl IntoDeserializer<'_, Mistake> for Value<'_> {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}
