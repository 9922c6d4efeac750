//! The values that a size takes over the instances of a call.

use std::collections::BTreeSet;
use std::fmt;

use itertools::Itertools;
use twox_hash::XxHash3_64;

/// The most values that are listed.
const MOST_LISTED: usize = 6;

/// A grid, or a number followed by two ones.
pub type Extent = [u64; 3];

#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Values {
    /// Each of the values. The list is empty if the driver did not say.
    Few(Vec<Extent>),
    Many {
        bounds: [Extent; 2],
        count: u64,
        digest: u32,
    },
}

fn spell(extent: &Extent) -> String {
    let ones = extent[1..]
        .iter()
        .rev()
        .take_while(|&&side| side == 1)
        .count();
    extent[..3 - ones].iter().join("×")
}

pub fn parse_extent(text: &str) -> Option<Extent> {
    let sides = text.split('×').map(|side| side.parse().ok());
    let mut sides = sides.collect::<Option<Vec<u64>>>()?;
    sides.resize(sides.len().max(3), 1);
    sides.try_into().ok()
}

impl FromIterator<Extent> for Values {
    fn from_iter<I: IntoIterator<Item = Extent>>(values: I) -> Self {
        let sorted = Vec::from_iter(BTreeSet::from_iter(values));
        if sorted.len() <= MOST_LISTED {
            return Values::Few(sorted);
        }
        Values::Many {
            bounds: [sorted[0], sorted[sorted.len() - 1]],
            count: sorted.len() as u64,
            digest: XxHash3_64::oneshot(sorted.iter().map(spell).join(" ").as_bytes()) as u32,
        }
    }
}

impl Values {
    pub fn parse(words: &[&str]) -> Option<Self> {
        match *words {
            ["unknown"] => Some(Values::Few(Vec::new())),
            [least, "to", most, "in", count, "values", digest] => Some(Values::Many {
                bounds: [parse_extent(least)?, parse_extent(most)?],
                count: count.parse().ok()?,
                digest: u32::from_str_radix(digest.strip_prefix('#')?, 16).ok()?,
            }),
            _ => {
                let listed = words.split(|&word| word == "or");
                listed
                    .map(|words| parse_extent(words.iter().exactly_one().ok()?))
                    .collect()
            }
        }
    }

    /// The values that are spelled out.
    pub fn known(&self) -> &[Extent] {
        match self {
            Values::Few(values) => values,
            Values::Many { bounds, .. } => bounds,
        }
    }

    /// Whether `part` may be what some of the same instances give.
    pub fn may_hold(&self, part: &Values) -> bool {
        part.known().iter().all(|value| match self {
            Values::Few(values) => values.contains(value) && matches!(part, Values::Few(_)),
            Values::Many { bounds, .. } => (bounds[0]..=bounds[1]).contains(value),
        })
    }
}

impl fmt::Display for Values {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Values::Few(values) if values.is_empty() => f.write_str("unknown"),
            Values::Few(values) => write!(f, "{}", values.iter().map(spell).format(" or ")),
            Values::Many {
                bounds,
                count,
                digest,
            } => {
                let [least, most] = bounds.each_ref().map(spell);
                write!(f, "{least} to {most} in {count} values #{digest:08x}")
            }
        }
    }
}
