//! The counts and sizes that a rules file expects.

use std::fmt;

use itertools::Itertools;
use launchtrace_model::{Dim3, volume};
use launchtrace_text::units::{dim3, number};
use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize};
use serde_untagged::UntaggedEnumVisitor;

/// An inclusive range of counts: a number, or `{ min, max }` with either bound optional.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
pub struct Count {
    pub min: u64,
    pub max: Option<u64>,
}

impl Count {
    pub fn exactly(value: u64) -> Self {
        Self {
            min: value,
            max: Some(value),
        }
    }

    pub fn contains(self, value: u64) -> bool {
        value >= self.min && self.max.is_none_or(|max| value <= max)
    }

    /// Whether the count says that there is none, and so may be about a name that matches nothing.
    pub fn states_absence(self) -> bool {
        self.max == Some(0)
    }

    fn between<E: Error>(min: Option<u64>, max: Option<u64>) -> Result<Self, E> {
        match (min, max) {
            (None, None) => Err(E::custom("a range needs `min`, `max` or both")),
            (Some(min), Some(max)) if min > max => {
                Err(E::custom(format!("`min` ({min}) is above `max` ({max})")))
            }
            _ => Ok(Count {
                min: min.unwrap_or(0),
                max,
            }),
        }
    }
}

impl fmt::Display for Count {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.min, self.max) {
            (min, Some(max)) if min == max => f.write_str(&number(min)),
            (0, Some(max)) => write!(f, "at most {}", number(max)),
            (min, Some(max)) => write!(f, "{} to {}", number(min), number(max)),
            (min, None) => write!(f, "at least {}", number(min)),
        }
    }
}

impl<'de> Deserialize<'de> for Count {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        #[derive(Deserialize)]
        #[serde(deny_unknown_fields)]
        struct Bounds {
            min: Option<u64>,
            max: Option<u64>,
        }
        UntaggedEnumVisitor::new()
            .expecting("a count, such as 6 or { min = 1, max = 6 }")
            .u64(|value| Ok(Count::exactly(value)))
            .map(|table| {
                let Bounds { min, max } = table.deserialize()?;
                Count::between(min, max)
            })
            .deserialize(deserializer)
    }
}

/// An expected block or grid: a total, a triple or `{ any = […] }`.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Extent {
    Total(Count),
    Exact(Dim3),
    Any(Vec<Extent>),
}

impl Extent {
    pub fn admits(&self, sides: Dim3) -> bool {
        match self {
            Extent::Total(count) => count.contains(volume(sides)),
            Extent::Exact(expected) => *expected == sides,
            Extent::Any(choices) => choices.iter().any(|choice| choice.admits(sides)),
        }
    }
}

impl fmt::Display for Extent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Extent::Total(count) => count.fmt(f),
            Extent::Exact(sides @ [_, 1, 1]) => write!(f, "{}×1×1", dim3(*sides)),
            Extent::Exact(sides) => f.write_str(&dim3(*sides)),
            Extent::Any(choices) => choices.iter().format(" or ").fmt(f),
        }
    }
}

impl<'de> Deserialize<'de> for Extent {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        #[derive(Deserialize)]
        #[serde(deny_unknown_fields)]
        struct Keys {
            any: Option<Vec<Extent>>,
            min: Option<u64>,
            max: Option<u64>,
        }
        const NO_TRIPLE: &str =
            "a list is a triple [x, y, z]; for a choice, write { any = [192, 384] }";
        const NO_CHOICE: &str =
            "give either `any` with some sizes, or a range from `min` up to `max`";
        UntaggedEnumVisitor::new()
            .expecting("a size, such as 256, [16, 16, 1], { any = [192, 384] } or { max = 512 }")
            .u64(|total| Ok(Extent::Total(Count::exactly(total))))
            .seq(|list| {
                let sides = Dim3::try_from(list.deserialize::<Vec<u32>>()?);
                sides
                    .map(Extent::Exact)
                    .map_err(|_| Error::custom(NO_TRIPLE))
            })
            .map(|table| {
                let Keys { any, min, max } = table.deserialize()?;
                match (any, min.or(max)) {
                    (Some(choices), None) if !choices.is_empty() => Ok(Extent::Any(choices)),
                    (None, Some(_)) => Count::between(min, max).map(Extent::Total),
                    _ => Err(Error::custom(NO_CHOICE)),
                }
            })
            .deserialize(deserializer)
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashMap;

    use super::*;

    fn parse(value: &str) -> Result<Count, toml::de::Error> {
        toml::from_str::<HashMap<String, Count>>(&format!("n = {value}")).map(|table| table["n"])
    }

    #[test]
    fn bounds_are_inclusive() {
        let cases = [
            ("2", "2", [false, true, false]),
            ("{ max = 2 }", "at most 2", [true, true, false]),
            ("{ min = 2 }", "at least 2", [false, true, true]),
            ("{ min = 1, max = 3 }", "1 to 3", [true, true, true]),
        ];
        for (value, shown, holds) in cases {
            let count = parse(value).unwrap();
            assert_eq!(count.to_string(), shown);
            assert_eq!([1, 2, 3].map(|n| count.contains(n)), holds);
        }
    }

    #[test]
    fn mistakes_are_named() {
        let cases = [
            ("-1", "expected a count"),
            ("'six'", "expected a count"),
            ("{}", "needs `min`, `max` or both"),
            ("{ most = 1 }", "unknown field `most`"),
            ("{ min = 2, max = 1 }", "is above"),
        ];
        for (value, message) in cases {
            let error = parse(value).unwrap_err().to_string();
            assert!(error.contains(message), "{error}");
        }
    }
}
