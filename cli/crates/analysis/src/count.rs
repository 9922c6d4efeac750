//! An expected count in a rules file: a number, or `{ min, max }` with either bound optional.

use std::fmt;

use launchtrace_text::units::number;
use serde::de::{self, Deserialize, Deserializer, MapAccess, Visitor};

/// An inclusive range of counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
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

// By hand, because an untagged enum would answer every mistake with "did not match any variant".
impl<'de> Deserialize<'de> for Count {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Written::deserialize(deserializer).map(|written| written.count)
    }
}

/// A count with the way in which it was written, since `3` and `{ min = 3, max = 3 }` differ in
/// what they cover in a range.
#[derive(Clone, Copy, Debug)]
pub struct Written {
    pub count: Count,
    pub is_number: bool,
}

impl Written {
    fn number(value: u64) -> Self {
        Written {
            count: Count::exactly(value),
            is_number: true,
        }
    }

    /// Whether it says that there is none, and so may be about a name that matches nothing.
    pub fn states_absence(self) -> bool {
        self.count.max == Some(0)
    }
}

impl<'de> Deserialize<'de> for Written {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(CountVisitor)
    }
}

#[derive(serde::Deserialize)]
#[serde(deny_unknown_fields)]
struct Bounds {
    min: Option<u64>,
    max: Option<u64>,
}

struct CountVisitor;

impl<'de> Visitor<'de> for CountVisitor {
    type Value = Written;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a count, such as 6 or { min = 1, max = 6 }")
    }

    fn visit_u64<E: de::Error>(self, value: u64) -> Result<Written, E> {
        Ok(Written::number(value))
    }

    fn visit_i64<E: de::Error>(self, value: i64) -> Result<Written, E> {
        u64::try_from(value)
            .map(Written::number)
            .map_err(|_| E::invalid_value(de::Unexpected::Signed(value), &self))
    }

    fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Written, A::Error> {
        let Bounds { min, max } = Bounds::deserialize(de::value::MapAccessDeserializer::new(map))?;
        match (min, max) {
            (None, None) => Err(de::Error::custom("a range needs `min`, `max` or both")),
            (Some(min), Some(max)) if min > max => Err(de::Error::custom(format!(
                "`min` ({min}) is above `max` ({max})"
            ))),
            _ => Ok(Written {
                count: Count {
                    min: min.unwrap_or(0),
                    max,
                },
                is_number: false,
            }),
        }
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
