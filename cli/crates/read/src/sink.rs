//! What a reader hands on, and to whom.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock};

use launchtrace_model::summary::{Child, LooseWait, RangeInstance, Resource};
use launchtrace_model::{
    Figure, Footprint, HostPart, HostSplit, Id, InAndBefore, Lines, Operation, Origin, Path,
    PathNode, Placement, RawTitle, Reading, Site, Source, Span, TimingState, Totals, Usage,
    UsageEvent, Work,
};

use super::order::{Excuse, Suspect};
use super::tables::Tables;

/// An instance that has begun and is not finished.
#[derive(Clone, Copy, Debug)]
pub struct OpenInstance {
    /// The instance's number among the process's, in the order in which they began.
    pub number: u64,
    /// A small number that no other open instance has, for a sink to keep its state under.
    pub slot: usize,
}

/// What is known of an instance only at its end.
#[derive(Clone, Copy, Debug)]
pub struct Finished {
    pub origin: Id<Origin>,
    pub raw: RawTitle,
    pub host: Span,
    pub host_split: HostSplit,
}

impl Finished {
    /// A replay, whose host time is the launch of its graph.
    pub fn replay(origin: Id<Origin>, raw: RawTitle, host: Span) -> Self {
        let mut host_split = HostSplit::default();
        host_split[HostPart::Launching] = host.duration();
        Finished {
            origin,
            raw,
            host,
            host_split,
        }
    }
}

/// What an instance has used beside its steps.
#[derive(Default)]
pub struct Consumed {
    pub streams: u64,
    pub usage: Option<Box<InAndBefore<Usage>>>,
    pub suspects: Vec<Suspect>,
    /// How many instances of the same origin came before it.
    pub earlier: u64,
}

impl Consumed {
    pub fn footprint(&self) -> InAndBefore<Footprint> {
        let mut footprint = self
            .usage
            .as_ref()
            .map_or_else(InAndBefore::default, |usage| InAndBefore {
                inside: usage.inside.footprint(),
                before: usage.before.footprint(),
            });
        footprint.inside[Figure::Streams] = self.streams;
        footprint
    }
}

/// What a launch of a graph runs, shared out among instances.
#[derive(Debug)]
pub struct Replay {
    pub steps: Arc<[ReplayStep]>,
    /// The origin of each instance, in the order in which they begin.
    pub origins: Vec<Id<Origin>>,
    pub raw: Vec<RawTitle>,
    pub totals: Totals,
    /// How many launches have been offered as a whole, of those that were to be timed and of the others.
    pub offered: [AtomicU64; 2],
    /// Digests of the edges between its instances and the call that lists them, once a snapshot has needed them.
    pub edges: OnceLock<(Path, Resource)>,
}

impl Replay {
    /// Whether this launch can be counted as a whole. The first ones have to make the calls and their
    /// cohorts, and so do those that counters held up.
    pub fn admits(&self, timing: TimingState, warm_ups: u64) -> bool {
        let offered = &self.offered[usize::from(timing == TimingState::Skipped)];
        !timing.disturbs() && offered.fetch_add(1, Relaxed) > warm_ups
    }
}

#[derive(Clone, Copy, Debug)]
pub struct ReplayStep {
    pub work: Id<Work>,
    /// The position of its instance among those of the launch.
    pub part: u32,
    /// The line that it was captured from.
    pub source: Option<Id<Source>>,
    pub placement: Id<Placement>,
    /// The position of its node in the graph.
    pub node: u32,
    /// No later step is of the same instance.
    pub is_last: bool,
}

impl ReplayStep {
    /// The step's operation in a launch of which the GPU has no record.
    #[inline]
    pub fn untimed(&self, site: Site, host: Span) -> Operation {
        Operation {
            placement: self.placement,
            ..Operation::new(self.work, site, host)
        }
    }
}

/// An NVTX range at its opening.
pub struct RangeOpening<'a> {
    /// The range's number among the process's.
    pub number: u64,
    pub thread: u32,
    pub name: &'a str,
    pub start: u64,
    pub pushed: bool,
}

/// Takes a process's operations in the order in which their driver calls returned. Each is already
/// joined with its GPU record. The steps of instances that are open together may alternate.
pub trait Sink {
    /// Takes steps that follow each other on one device, and were watched alike. `instance` is
    /// absent for a host wait that is part of no call.
    fn steps(&mut self, tables: &Tables, instance: Option<OpenInstance>, ops: &[Operation]);

    /// Offers a list for further steps. A sink that keeps steps trades it for its own, to spare a copy.
    /// Its next call is [`Self::steps_in_room`].
    fn trade_room(&mut self, _room: &mut Vec<Operation>) {}

    /// Takes the last so many operations of `room` as steps, and leaves that empty.
    fn steps_in_room(
        &mut self,
        tables: &Tables,
        instance: OpenInstance,
        room: &mut Vec<Operation>,
        count: usize,
    ) {
        if count > 0 {
            self.steps(tables, Some(instance), room);
        }
        room.clear();
    }

    fn finish(
        &mut self,
        tables: &mut Tables,
        instance: OpenInstance,
        finished: Finished,
        consumed: Consumed,
    );

    /// The reader has got through some hundreds of records, or fewer.
    fn pause(&mut self, _: &Tables) {}

    /// A marked call has ended that had no step.
    fn empty_call(&mut self, _: &mut Tables, _: Finished, _: Consumed) {}

    /// Says what a driver call used, whichever call that will belong to.
    fn usage(&mut self, _: UsageEvent) {}

    /// A thread has ended with this usage after its last call.
    fn usage_at_end(&mut self, _: &Usage) {}

    /// Says where the last operation that [`Self::steps`] has had came from.
    fn lines(&mut self, _: &Tables, _: Option<OpenInstance>, _: &Operation, _: Lines) {}

    /// Offers an untimed launch of a graph as a whole. If this returns false, its steps follow.
    fn count_replay(&mut self, _: &mut Tables, _: &Arc<Replay>, _: Site, _host: Span) -> bool {
        false
    }

    /// The counters of the measured launch whose steps come next.
    fn reading(&mut self, _: Arc<Reading>) {}

    fn open_range(&mut self, _: RangeOpening<'_>) {}

    fn close_range(&mut self, _number: u64, _end: u64) {}

    /// Says more of waits that [`Self::steps`] has had without an instance.
    fn loose_waits(&mut self, _: LooseWait, _count: u64) {}

    fn range_contents(&mut self, _: RangeInstance, _: Footprint, _began: u64) {}

    /// An excuse of some finished instances has come about, or never will.
    fn settle(&mut self, _: Excuse, _is_excused: bool) {}

    fn range_use(&mut self, _: Path, _: Resource) {}

    fn range_order(&mut self, _: Id<PathNode>, _: Vec<Child>) {}
}

/// Drops everything.
pub struct Discard;

impl Sink for Discard {
    fn steps(&mut self, _: &Tables, _: Option<OpenInstance>, _: &[Operation]) {}

    fn finish(&mut self, _: &mut Tables, _: OpenInstance, _: Finished, _: Consumed) {}

    fn count_replay(&mut self, _: &mut Tables, _: &Arc<Replay>, _: Site, _: Span) -> bool {
        true
    }
}

/// A sink's state for each open instance.
#[derive(Default)]
pub struct Slots<T>(Vec<T>);

impl<T: Default> Slots<T> {
    #[inline]
    pub fn at(&mut self, instance: OpenInstance) -> &mut T {
        if self.0.len() <= instance.slot {
            self.0.resize_with(instance.slot + 1, T::default);
        }
        &mut self.0[instance.slot]
    }
}
