//! What follows a step's name in a snapshot.

use std::fmt;

use itertools::Itertools;
use launchtrace_model::{DependencyWait, Dim3, Launch, Placement, StreamRole, Trace, Work};
use launchtrace_text::units::dim3;

use super::facts::{Fact, Facts};
use super::values::{Values, parse_extent};

/// A step's details come in this order. A resource is `None` if the driver did not give it.
#[derive(Clone, PartialEq, Eq, Hash, strum::EnumDiscriminants)]
#[strum_discriminants(name(DetailKind), derive(PartialOrd, Ord))]
pub enum Detail {
    Block(Dim3),
    Cluster(Dim3),
    Cooperative,
    Programmatic,
    ReadsEarly,
    Grid(Values),
    /// The grid fills the GPU just so many times, and so may follow the kernel's occupancy.
    Waves(u64),
    Registers(Option<u32>),
    Shared(Values),
    Local(Option<u32>),
    Spills,
    Bytes(Values),
    Pageable,
    /// A step on the main stream has none of these.
    On(StreamRole),
    /// The distance back to each step that this one waits for.
    After(Vec<u32>),
    Error(u32),
}

/// So many bytes of local memory come and go with options such as `-rdc`, and are no spill.
const SMALL_FRAME: u32 = 32;

const MAIN: StreamRole = StreamRole::Own(0);

impl Detail {
    pub fn fact(&self) -> Fact {
        match self {
            Self::Block(_) => Fact::Blocks,
            Self::Cluster(_) | Self::Cooperative | Self::Programmatic | Self::ReadsEarly => {
                Fact::LaunchAttributes
            }
            Self::Grid(_) | Self::Waves(_) => Fact::Grids,
            Self::Registers(_) | Self::Local(_) => Fact::Resources,
            Self::Shared(_) => Fact::Shared,
            Self::Spills => Fact::Spills,
            Self::Bytes(_) | Self::Pageable => Fact::Sizes,
            Self::On(_) | Self::After(_) => Fact::Streams,
            Self::Error(_) => Fact::FailedCalls,
        }
    }

    pub fn kind(&self) -> DetailKind {
        self.into()
    }

    /// The detail's values, if it is one of those that follow the data.
    pub fn values(&self) -> Option<&Values> {
        match self {
            Self::Grid(values) | Self::Shared(values) | Self::Bytes(values) => Some(values),
            _ => None,
        }
    }

    pub(super) fn parse(text: &str) -> Option<Self> {
        let sides = |text| {
            let [x, y, z] = parse_extent(text)?.map(|side| u32::try_from(side).ok());
            Some([x?, y?, z?])
        };
        Some(match &Vec::from_iter(text.split_whitespace())[..] {
            ["block", extent] => Self::Block(sides(extent)?),
            ["cluster", extent] => Self::Cluster(sides(extent)?),
            ["cooperative"] => Self::Cooperative,
            ["programmatic"] => Self::Programmatic,
            ["reads", "before", "it", "waits"] => Self::ReadsEarly,
            ["grid", values @ ..] => Self::Grid(Values::parse(values)?),
            [count, "wave" | "waves"] => Self::Waves(count.parse().ok()?),
            ["registers", count] => Self::Registers(count.parse().ok()),
            ["shared", values @ ..] => Self::Shared(Values::parse(values)?),
            ["local", bytes] => Self::Local(bytes.parse().ok()),
            ["spills"] => Self::Spills,
            ["bytes", values @ ..] => Self::Bytes(Values::parse(values)?),
            ["pageable"] => Self::Pageable,
            ["on", "default"] => Self::On(StreamRole::Default),
            ["on", "per-thread"] => Self::On(StreamRole::PerThread),
            ["on", "side", number] => Self::On(StreamRole::Own(number.parse().ok()?)),
            ["after", distances @ .., "back"] => {
                let numbers = distances.iter().filter(|&&word| word != "and");
                Self::After(
                    numbers
                        .map(|word| word.parse().ok())
                        .collect::<Option<_>>()?,
                )
            }
            ["error", code] => Self::Error(code.parse().ok()?),
            _ => return None,
        })
    }

    /// The details of a step that do not follow the data.
    pub(super) fn of_shape(
        trace: &Trace,
        work: &Work,
        placement: &Placement,
        facts: &Facts,
    ) -> Vec<Self> {
        let has_usage = facts.contains(&Fact::Usage);
        let of_launch = |launch: &Launch| {
            let reads_early = launch.dependency_wait(trace) == Some(DependencyWait::AfterRead);
            [
                Some(Self::Block(launch.block)),
                launch
                    .cluster
                    .filter(|&sides| sides != [1; 3])
                    .map(Self::Cluster),
                launch.cooperative.then_some(Self::Cooperative),
                launch.programmatic.then_some(Self::Programmatic),
                (reads_early && has_usage).then_some(Self::ReadsEarly),
                Some(Self::Registers(launch.registers)),
                Some(Self::Local(launch.local)),
                (launch.local > Some(SMALL_FRAME)).then_some(Self::Spills),
            ]
        };
        let is_told =
            |&role: &StreamRole| role != MAIN && (has_usage || role != StreamRole::PerThread);
        let others = [
            (has_usage && matches!(work, Work::Copy { pageable: true, .. }))
                .then_some(Self::Pageable),
            placement.role.filter(is_told).map(Self::On),
            (!placement.distances.is_empty()).then(|| Self::After(placement.distances.clone())),
        ];
        let all = work
            .launch()
            .into_iter()
            .flat_map(of_launch)
            .chain(others)
            .flatten();
        all.filter(|detail| facts.contains(&detail.fact()))
            .collect()
    }

    /// The details that follow the data, of a step that did each of these works.
    pub(super) fn of_sizes<'w>(
        works: impl Iterator<Item = &'w Work> + Clone,
        facts: &Facts,
    ) -> Vec<Self> {
        let launches = works.clone().filter_map(Work::launch);
        let grids = Values::from_iter(launches.clone().map(|launch| launch.grid.map(u64::from)));
        let shared =
            Values::from_iter(launches.filter_map(|launch| Some([launch.shared()?.into(), 1, 1])));
        let bytes = Values::from_iter(works.filter_map(|work| Some([work.bytes()?, 1, 1])));
        let is_kernel = !grids.known().is_empty();
        let tells_shared = facts.contains(&Fact::Resources) || shared.known() != [[0, 1, 1]];
        let all = [
            is_kernel.then_some(Self::Grid(grids)),
            (is_kernel && tells_shared).then_some(Self::Shared(shared)),
            (!bytes.known().is_empty()).then_some(Self::Bytes(bytes)),
        ];
        all.into_iter()
            .flatten()
            .filter(|detail| facts.contains(&detail.fact()))
            .collect()
    }

    /// What a step without a detail of this kind has in its place.
    pub(super) fn when_absent(&self) -> Option<Self> {
        match self {
            Self::On(_) => Some(Self::On(MAIN)),
            Self::Shared(_) => Some(Self::Shared(Values::from_iter([[0, 1, 1]]))),
            _ => None,
        }
    }
}

impl fmt::Display for Detail {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let figure =
            |value: &Option<u32>| value.map_or("unknown".into(), |value| value.to_string());
        match self {
            Self::Block(sides) => write!(f, "block {}", dim3(*sides)),
            Self::Cluster(sides) => write!(f, "cluster {}", dim3(*sides)),
            Self::Cooperative => write!(f, "cooperative"),
            Self::Programmatic => write!(f, "programmatic"),
            Self::ReadsEarly => write!(f, "reads before it waits"),
            Self::Grid(values) => write!(f, "grid {values}"),
            Self::Waves(1) => write!(f, "1 wave"),
            Self::Waves(count) => write!(f, "{count} waves"),
            Self::Registers(count) => write!(f, "registers {}", figure(count)),
            Self::Shared(values) => write!(f, "shared {values}"),
            Self::Local(bytes) => write!(f, "local {}", figure(bytes)),
            Self::Spills => write!(f, "spills"),
            Self::Bytes(values) => write!(f, "bytes {values}"),
            Self::Pageable => write!(f, "pageable"),
            Self::On(role) => write!(f, "on {role}"),
            Self::After(distances) => write!(f, "after {} back", distances.iter().format(" and ")),
            Self::Error(code) => write!(f, "error {code}"),
        }
    }
}
