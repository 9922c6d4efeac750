//! Joins the GPU's records to the operations, and reports where the two sources disagree.

use std::collections::BTreeMap;

use anyhow::Result;
use launchtrace_format::source::Reader;
use launchtrace_format::{Dim3, GpuKind, GpuShape, Lane, NodeId, Record};
use rustc_hash::FxHashMap;

use super::builder::{Builder, UNNAMED};
use super::definitions::Definitions;
use super::graphs::Replay;
use super::host::Submitted;
use super::text;
use crate::model::{
    Ending, Id, Launch, Mode, Nanos, OpData, ProblemKind, Site, Span, Timing, Work,
};
use crate::names::KernelName;
use crate::render::units;

/// The first `cuptiGetVersion` that is sure to record the kernels in a loop's body (CUDA 12.8).
const LOOPS_RECORDED_SINCE: u32 = 26;
/// How far the GPU's clock may be ahead of or behind the host's.
const CLOCK_SLACK: u64 = 1_000_000_000;

/// One record of the GPU's.
#[derive(Clone, Copy, Debug)]
pub struct Ran {
    pub correlation: u32,
    pub node: NodeId,
    pub span: Option<Span>,
    kind: GpuKind,
    shape: u32,
    stream: u32,
}

impl Ran {
    /// Untimed records sort last.
    pub fn start(&self) -> u64 {
        self.span.map_or(u64::MAX, |span| span.start)
    }
}

struct Shape {
    symbol: String,
    grid: Dim3,
    block: Dim3,
    registers: u32,
    shared_static: u32,
    max_active_clusters: u32,
}

/// What kernel records say, and which work each has been seen to agree with.
#[derive(Default)]
pub struct Shapes {
    shapes: FxHashMap<u32, Shape>,
    confirmed: FxHashMap<(Id<Work>, u32), Option<Id<Work>>>,
}

impl Shapes {
    fn add(&mut self, shape: &GpuShape<'_>) {
        let GpuShape {
            id,
            symbol,
            grid,
            block,
            registers,
            shared_static,
            max_active_clusters,
            ..
        } = *shape;
        self.shapes.insert(
            id,
            Shape {
                symbol: text(symbol),
                grid,
                block,
                registers,
                shared_static,
                max_active_clusters,
            },
        );
    }

    /// The work with what the record adds to it, or `None` if the record is of something else.
    pub fn confirm(
        &mut self,
        builder: &mut Builder,
        work: Id<Work>,
        ran: &Ran,
    ) -> Option<Id<Work>> {
        let launch = match (&builder.works.table[work], ran.kind) {
            (Work::Kernel(launch), GpuKind::Kernel) => launch,
            // The driver may run a memset or a copy as a kernel of its own.
            (Work::Memset { .. } | Work::Copy { .. }, GpuKind::Kernel) => {
                return self
                    .shapes
                    .get(&ran.shape)
                    .is_some_and(|shape| shape.symbol.starts_with("mem"))
                    .then_some(work);
            }
            (Work::Memset { .. } | Work::Copy { .. }, _) => return Some(work),
            _ => return None,
        };
        if let Some(&known) = self.confirmed.get(&(work, ran.shape)) {
            return known;
        }
        let launch = *launch;
        let confirmed = self.shapes.get(&ran.shape).and_then(|shape| {
            let symbol = &builder.trace.kernels[launch.kernel].names.symbol;
            let agrees = (*symbol == shape.symbol || symbol == UNNAMED)
                && (launch.grid, launch.block) == (shape.grid, shape.block);
            let launch = agrees.then(|| Launch {
                kernel: builder.kernel(shape.symbol.clone()),
                registers_allocated: Some(shape.registers),
                shared_static: launch.shared_static.or(Some(shape.shared_static)),
                max_active_clusters: launch.cluster.map(|_| shape.max_active_clusters),
                ..launch
            })?;
            Some(builder.works.id(Work::Kernel(launch)))
        });
        *self.confirmed.entry((work, ran.shape)).or_insert(confirmed)
    }

    /// Gives the record to the operation, if it is that operation's.
    pub fn apply(&mut self, builder: &mut Builder, id: Id<OpData>, ran: &Ran) -> bool {
        let op = builder.trace.ops[id];
        // A kernel has one record. A batch of copies has several, and lasts for them all.
        if op.gpu().is_some() && builder.kernel_of(op.work).is_some() {
            return false;
        }
        let Some(work) = self.confirm(builder, op.work, ran) else {
            return false;
        };
        let site = builder.sites.table[op.site];
        if site.mode == Mode::Replay && site.stream != Some(ran.stream) {
            builder.trace.ops[id].site = builder.sites.id(Site {
                stream: Some(ran.stream),
                ..site
            });
        }
        let joined = &mut builder.trace.ops[id];
        joined.work = work;
        if let Some(span) = ran
            .span
            .map(|span| op.gpu().map_or(span, |earlier| span.join(earlier)))
        {
            (joined.gpu_start, joined.gpu_time) = (span.start, Nanos::new(span.duration()));
        }
        true
    }
}

/// The entries of a sorted list that have this correlation id. There are several once ids wrap.
/// Records mostly come in order, so the search starts where the last one ended.
fn entries<'l, T>(list: &'l [T], hint: &mut usize, wanted: u32, id: impl Fn(&T) -> u32) -> &'l [T] {
    let is_first = |at: usize| {
        list.get(at).is_some_and(|it| id(it) == wanted) && (at == 0 || id(&list[at - 1]) != wanted)
    };
    *hint = [*hint, *hint + 1]
        .into_iter()
        .find(|&at| is_first(at))
        .unwrap_or_else(|| list.partition_point(|it| id(it) < wanted));
    let rest = &list[*hint..];
    &rest[..rest
        .iter()
        .take_while(|it| id(it) == wanted)
        .take(64)
        .count()]
}

fn could_be(builder: &Builder, op: Id<OpData>, ran: &Ran) -> bool {
    builder.trace.ops[op].host_start <= ran.start().saturating_add(CLOCK_SLACK)
}

struct Join<'a> {
    builder: &'a mut Builder,
    shapes: Shapes,
    direct: Vec<(u32, Id<OpData>)>,
    replays: Vec<Replay>,
    hints: [usize; 2],
    /// Kernels that the GPU ran and the journal lacks, by symbol.
    unseen: BTreeMap<String, u64>,
    inferred: bool,
}

impl Join<'_> {
    fn record(&mut self, ran: &Ran) {
        let joined = if ran.node.is_some() {
            self.replayed(ran)
        } else {
            self.direct(ran)
        };
        if !joined && ran.kind == GpuKind::Kernel {
            let symbol = self
                .shapes
                .shapes
                .get(&ran.shape)
                .map_or(UNNAMED, |shape| &shape.symbol);
            *self.unseen.entry(symbol.to_owned()).or_default() += 1;
        }
    }

    fn direct(&mut self, ran: &Ran) -> bool {
        let candidates = entries(&self.direct, &mut self.hints[0], ran.correlation, |entry| {
            entry.0
        });
        candidates.iter().rev().any(|&(_, op)| {
            (candidates.len() == 1 || could_be(self.builder, op, ran))
                && self.shapes.apply(self.builder, op, ran)
        })
    }

    fn replayed(&mut self, ran: &Ran) -> bool {
        let candidates = entries(
            &self.replays,
            &mut self.hints[1],
            ran.correlation,
            |replay| replay.correlation,
        );
        let is_in_time = |replay: &&Replay| {
            candidates.len() == 1 || could_be(self.builder, Id::at(replay.first_op as usize), ran)
        };
        let Some(replay) = candidates
            .iter()
            .filter(|replay| replay.sequence.len() > 0)
            .rfind(is_in_time)
        else {
            return false;
        };
        let op = |slot| Id::at(replay.first_op as usize + slot);
        if replay
            .sequence
            .slot(ran.node.index)
            .is_some_and(|slot| self.shapes.apply(self.builder, op(slot), ran))
        {
            return true;
        }
        // The driver numbered its nodes in a way that we do not know.
        let found = (0..replay.sequence.len()).map(op).any(|op| {
            self.builder.trace.ops[op].gpu().is_none() && self.shapes.apply(self.builder, op, ran)
        });
        self.inferred |= found;
        found
    }
}

pub fn join(
    builder: &mut Builder,
    definitions: &Definitions,
    submitted: Submitted,
    reader: &Reader<'_>,
) -> Result<()> {
    let Submitted {
        mut direct,
        mut replays,
        first_op,
    } = submitted;
    direct.sort_unstable();
    replays
        .expanded
        .sort_unstable_by_key(|replay| (replay.correlation, replay.first_op));
    let mut join = Join {
        builder,
        shapes: Shapes::default(),
        direct,
        replays: replays.expanded,
        hints: [0; 2],
        unseen: BTreeMap::new(),
        inferred: false,
    };
    let mut has_untimed_records = false;
    reader
        .lane(Lane::GPU)
        .for_each(|stamp, record| match record {
            Record::GpuShape(shape) => join.shapes.add(&shape),
            Record::GpuRun(run) => {
                let start = definitions.gpu_time(stamp.time);
                let span = run.duration.map(|duration| Span {
                    start,
                    end: start.saturating_add(duration),
                });
                let ran = Ran {
                    correlation: stamp.correlation,
                    node: run.node,
                    span,
                    kind: run.kind,
                    shape: run.shape,
                    stream: run.stream_number,
                };
                has_untimed_records |= span.is_none();
                if !replays.conditionals.take(ran) {
                    join.record(&ran);
                }
            }
            Record::Unknown(kind) => join.builder.unknown_record(kind),
            _ => {}
        });

    let Join {
        builder,
        mut shapes,
        unseen,
        inferred,
        ..
    } = join;
    let last_conditional = replays.conditionals.last_launch();
    replays
        .conditionals
        .expand(builder, definitions, &replays.templates, &mut shapes)?;
    let untimed = review_kernels(builder, definitions, first_op);
    if let Some(why) = last_conditional.and_then(|last| {
        why_bodies_are_unknown(definitions, last, untimed > 0 || has_untimed_records)
    }) {
        builder.problem(
            ProblemKind::ConditionalUnknown,
            true,
            format!("how often the bodies of conditional graph nodes ran is not known: {why}"),
        );
    }
    if inferred {
        let message =
            "some times in graphs were matched to their nodes by kernel name and shape alone";
        builder.problem(ProblemKind::GraphUnmatched, false, message.to_owned());
    }
    for (symbol, count) in unseen {
        let (name, times) = (
            KernelName::new(&symbol).base_name,
            units::count(count, "time"),
        );
        builder.problem(
            ProblemKind::UnseenLaunch,
            true,
            format!("the GPU ran {name} {times} more than the host was seen to launch it"),
        );
    }
    Ok(())
}

fn why_bodies_are_unknown(
    definitions: &Definitions,
    last_launch: u64,
    lacks_times: bool,
) -> Option<&'static str> {
    if definitions.process.timing == Timing::None {
        Some("that takes GPU records, and --timing none has none")
    } else if definitions.cupti_version < LOOPS_RECORDED_SINCE {
        Some("this CUPTI may not record them; use one from CUDA 12.8 or later")
    } else if lacks_times
        || definitions
            .flushed_at
            .is_none_or(|flushed| flushed < last_launch)
    {
        Some("some GPU records never arrived")
    } else {
        None
    }
}

/// Reports the process's kernels that have no time or may launch from the device. Returns the
/// number without a time.
fn review_kernels(builder: &mut Builder, definitions: &Definitions, first_op: usize) -> u64 {
    let (mut untimed, mut launchers) = (0, Vec::new());
    for op in &builder.trace.ops.values()[first_op..] {
        if let Some(launch) = builder.works.table[op.work].launch() {
            untimed += u64::from(op.gpu().is_none());
            if builder.trace.kernels[launch.kernel].may_launch_from_device
                && !launchers.contains(&launch.kernel)
            {
                launchers.push(launch.kernel);
            }
        }
    }
    for kernel in launchers {
        let name = &builder.trace.kernels[kernel].names.base_name;
        builder.problem(
            ProblemKind::DeviceLaunch,
            true,
            format!("{name} may launch work from the device, which cannot be seen"),
        );
    }
    if untimed > 0 && definitions.process.timing != Timing::None {
        let why = match definitions.process.ending {
            Ending::Unknown => "the process ended before their GPU records were fetched",
            _ => "CUPTI gave no time for them, as after a fault or when a program exits first",
        };
        builder.problem(
            ProblemKind::Untimed,
            false,
            format!(
                "{} counted but not timed: {why}",
                units::count(untimed, "kernel")
            ),
        );
    }
    untimed
}
