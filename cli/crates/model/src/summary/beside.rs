//! What is kept beside the calls: host waits, the contents of ranges, and the last launches.

use std::cmp::Reverse;

use crate::{
    Bounds, Cause, Footprint, Id, Lines, Mode, Operation, Origin, Path, PathNode, Process, Samples,
    Shape, Source, Work,
};

/// Host waits that are part of no call, and alike.
#[derive(Debug)]
pub struct LooseWaits {
    pub process: Id<Process>,
    pub wait: LooseWait,
    pub count: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct LooseWait {
    pub work: Id<Work>,
    /// The call that its thread last submitted work for.
    pub after: Option<Id<Origin>>,
    /// How many such waits the thread had made since that call, up to [`Self::MAX_EARLIER`].
    pub earlier: u32,
    /// Whether no call follows it on its thread.
    pub trailing: bool,
    pub source: Option<Id<Source>>,
}

impl LooseWait {
    pub const MAX_EARLIER: u32 = 1000;
}

/// The host waits of one line.
#[derive(Debug)]
pub struct LineWaits {
    pub place: WaitPlace,
    pub times: Samples,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct WaitPlace {
    pub lines: Lines,
    pub cause: Cause,
    pub call: Option<Id<Origin>>,
}

/// The instances of a range that held the same operations, counting those of nested calls and of
/// the graphs that were launched inside it.
#[derive(Debug)]
pub struct RangeContents {
    pub process: Id<Process>,
    pub range: RangeInstance,
    /// When the earliest was opened or, in a replay, launched.
    pub began: u64,
    /// The least and the most of each figure in one instance.
    pub footprint: Bounds<Footprint>,
    pub count: u64,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct RangeInstance {
    /// The range's name and the path around it.
    pub node: Id<PathNode>,
    /// `Replay` for a range that was open at a capture, each time that the graph runs.
    pub mode: Mode,
    pub launched_from: Path,
    /// How often each shape occurs in one instance.
    pub contents: Vec<(Shape, u64)>,
}

/// The last kernels that a process submitted to a stream, the earliest first.
#[derive(Debug, Default)]
pub struct LastLaunches(pub Vec<LastLaunch>);

#[derive(Clone, Copy, Debug)]
pub struct LastLaunch {
    pub op: Operation,
    /// The operation's number in its process, which tells apart those of one graph launch.
    pub number: u64,
    pub origin: Id<Origin>,
}

impl LastLaunches {
    pub const KEPT: usize = 3;

    pub fn add(&mut self, launch: LastLaunch) {
        let order = |launch: &LastLaunch| Reverse((launch.op.host.start, launch.number));
        let position = self
            .0
            .partition_point(|other| order(other) > order(&launch));
        self.0.insert(position, launch);
        if self.0.len() > Self::KEPT {
            self.0.remove(0);
        }
    }
}
