//! An expected block or grid: a total, a triple, `{ any = […] }` or `{ min, max }`.

use std::fmt;

use launchtrace_model::Dim3;
use launchtrace_text::units;
use serde::de::{self, Deserialize, Deserializer, MapAccess, SeqAccess, Visitor};

use crate::count::Count;

#[derive(Debug)]
pub enum Extent {
    Total(Count),
    Exact(Dim3),
    Any(Vec<Extent>),
}

impl Extent {
    pub fn admits(&self, sides: Dim3, total: u64) -> bool {
        match self {
            Extent::Total(count) => count.contains(total),
            Extent::Exact(expected) => *expected == sides,
            Extent::Any(choices) => choices.iter().any(|choice| choice.admits(sides, total)),
        }
    }
}

impl fmt::Display for Extent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Extent::Total(count) => count.fmt(f),
            Extent::Exact(sides @ [_, 1, 1]) => write!(f, "{}×1×1", units::dim3(*sides)),
            Extent::Exact(sides) => f.write_str(&units::dim3(*sides)),
            Extent::Any(choices) => {
                let choices: Vec<String> = choices.iter().map(Extent::to_string).collect();
                f.write_str(&choices.join(" or "))
            }
        }
    }
}

impl<'de> Deserialize<'de> for Extent {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(ExtentVisitor)
    }
}

#[derive(serde::Deserialize)]
#[serde(deny_unknown_fields)]
struct Table {
    any: Option<Vec<Extent>>,
    min: Option<u64>,
    max: Option<u64>,
}

struct ExtentVisitor;

impl<'de> Visitor<'de> for ExtentVisitor {
    type Value = Extent;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a size, such as 256, [16, 16, 1], { any = [192, 384] } or { max = 512 }")
    }

    fn visit_i64<E: de::Error>(self, value: i64) -> Result<Extent, E> {
        let total = u64::try_from(value)
            .map_err(|_| E::invalid_value(de::Unexpected::Signed(value), &self))?;
        Ok(Extent::Total(Count::exactly(total)))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, sides: A) -> Result<Extent, A::Error> {
        let sides = Vec::<u32>::deserialize(de::value::SeqAccessDeserializer::new(sides))?;
        let wrong = |_| {
            de::Error::custom(
                "a list is a triple [x, y, z]; for a choice, write { any = [192, 384] }",
            )
        };
        sides.try_into().map(Extent::Exact).map_err(wrong)
    }

    fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Extent, A::Error> {
        let Table { any, min, max } =
            Table::deserialize(de::value::MapAccessDeserializer::new(map))?;
        let is_range = min.is_some() || max.is_some();
        let min = min.unwrap_or(0);
        match any {
            Some(choices) if !is_range && !choices.is_empty() => Ok(Extent::Any(choices)),
            None if is_range && max.is_none_or(|max| min <= max) => {
                Ok(Extent::Total(Count { min, max }))
            }
            _ => Err(de::Error::custom(
                "give either `any` with some sizes, or a range from `min` up to `max`",
            )),
        }
    }
}
