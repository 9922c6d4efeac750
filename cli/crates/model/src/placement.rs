//! The stream that a step is on, and the steps on other streams that it waits for.

use std::fmt;

use crate::{Id, Interner};

/// What a stream is to its call. A role follows from no handle, so it is the same in every run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum StreamRole {
    /// The legacy default stream.
    Default,
    PerThread,
    /// The call's other streams, numbered from 0 in order of first use.
    Own(u32),
}

impl fmt::Display for StreamRole {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            StreamRole::Default => f.write_str("default"),
            StreamRole::PerThread => f.write_str("per-thread"),
            StreamRole::Own(0) => f.write_str("main"),
            StreamRole::Own(number) => write!(f, "side {number}"),
        }
    }
}

impl serde::Serialize for StreamRole {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Placement {
    /// A host wait for anything but a stream has no role.
    pub role: Option<StreamRole>,
    /// How far back each step is that this one waits for, the farthest first. So the rounds of a
    /// loop have the same placements.
    pub distances: Vec<u32>,
}

/// The placements with no dependency that every table begins with.
const COMMON: [Option<StreamRole>; 4] = [
    None,
    Some(StreamRole::Default),
    Some(StreamRole::PerThread),
    Some(StreamRole::Own(0)),
];

impl Placement {
    /// The positions of the steps that the one at `position` waits for, in order.
    pub fn after(&self, position: usize) -> impl Iterator<Item = usize> {
        (self.distances.iter()).filter_map(move |&distance| position.checked_sub(distance as usize))
    }

    /// A table in which the default id stands for no stream, and [`Self::common`] is right.
    pub fn table() -> Interner<Placement> {
        let mut table = Interner::<_>::default();
        for role in COMMON {
            table.id(Placement {
                role,
                distances: Vec::new(),
            });
        }
        table
    }

    /// The id of a call's first stream with no dependency, which needs no search.
    #[inline]
    pub fn common(role: StreamRole) -> Option<Id<Placement>> {
        COMMON
            .iter()
            .position(|&common| common == Some(role))
            .map(Id::at)
    }
}
