//! How many host waits follow a call, in a form that holds however often the call is made.

use std::collections::BTreeMap;
use std::fmt;

use launchtrace_model::Text;

#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub enum Quota {
    #[default]
    None,
    /// The call was made once, so any of the waits may belong to a loop's turn or to its end.
    AfterOnlyInstance(u64),
    Regular {
        each_time: u64,
        more: u64,
    },
}

/// The quota of each cause of waits.
pub type Quotas = BTreeMap<Text, Quota>;

impl Quota {
    /// Reads a quota such as `1 each time and 2 more`.
    pub(super) fn parse(text: &str) -> Option<Quota> {
        let (each_time, more) = match Vec::from_iter(text.split_whitespace())[..] {
            [count, "after", "the", "only", "instance"] => {
                return count.parse().ok().map(Quota::AfterOnlyInstance);
            }
            [more, "in", "all"] => ("0", more),
            [each, "each", "time"] => (each, "0"),
            [each, "each", "time", "and", more, "more"] => (each, more),
            _ => return None,
        };
        Some(Quota::Regular {
            each_time: each_time.parse().ok()?,
            more: more.parse().ok()?,
        })
    }

    /// The number of waits after so many instances. Where several are right, it is the largest that
    /// is not above `found`.
    pub(super) fn total(self, instances: u64, found: u64) -> u64 {
        match self {
            Quota::None => 0,
            Quota::AfterOnlyInstance(count) => {
                let further = instances.saturating_sub(1);
                let each_time = found.saturating_sub(count).checked_div(further);
                count + further * each_time.unwrap_or(0).min(count)
            }
            Quota::Regular { each_time, more } => {
                each_time.saturating_mul(instances).saturating_add(more)
            }
        }
    }
}

impl fmt::Display for Quota {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Quota::None => f.write_str("none"),
            Quota::AfterOnlyInstance(count) => write!(f, "{count} after the only instance"),
            Quota::Regular { each_time: 0, more } => write!(f, "{more} in all"),
            Quota::Regular { each_time, more: 0 } => write!(f, "{each_time} each time"),
            Quota::Regular { each_time, more } => {
                write!(f, "{each_time} each time and {more} more")
            }
        }
    }
}
