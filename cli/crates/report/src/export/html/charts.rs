//! Goes through a trace's rows for each call's histogram, and for the instance that its timeline draws.

use std::collections::VecDeque;
use std::io;

use launchtrace_model::idle::{Backlog, Idle};
use launchtrace_model::{
    Call, Entry, Id, Instance, Op, Order, Process, Span, SpanPart, SpanSplit, Stats, UsageEvent,
};
use rustc_hash::{FxHashMap, FxHashSet};
use serde::Serialize;

use crate::export::selected::Selected;

/// The most operations in one timeline.
pub const MAX_MARKS: usize = 2000;
const BINS: usize = 32;
/// The most allocations and loads that are drawn before an instance's first step.
const RECENT_USAGE: usize = 64;

/// The charts of one call. Its instances are measured by their span on the GPU or, lacking that,
/// on the host.
pub struct Charts<'t> {
    instances_seen: u64,
    pub histogram: Histogram,
    /// The instance with the median time, as it ran. Medians of single steps need not fit together.
    pub typical: Option<Typical<'t>>,
}

pub struct Typical<'t> {
    /// The instance's number among the call's, from 1.
    pub number: u64,
    index: usize,
    distance: u64,
    thread: (Id<Process>, u32),
    pub host: Span,
    /// The instance's steps, each with the parts of the gap before it.
    pub ops: Vec<(Op<'t>, SpanSplit)>,
    pub usage: Vec<UsageEvent>,
    idle: Idle,
    busy_until: Option<u64>,
}

#[derive(Clone, Serialize)]
pub struct Histogram {
    pub on_gpu: bool,
    stats: Stats,
    /// A few slow instances would squeeze all others into one bin, so those above this count apart.
    limit: u64,
    /// Bins of equal width, from the least time to the limit.
    bins: [u64; BINS],
    beyond: u64,
}

impl Histogram {
    fn new(on_gpu: bool, stats @ Stats { min, p95, max, .. }: Stats) -> Self {
        let limit = max.min(p95.saturating_add(p95 - min));
        Histogram {
            on_gpu,
            stats,
            limit,
            bins: [0; BINS],
            beyond: 0,
        }
    }

    fn add(&mut self, time: u64) {
        let above = u128::from(time.saturating_sub(self.stats.min));
        let width = u128::from(self.limit - self.stats.min) + 1;
        match time > self.limit {
            true => self.beyond += 1,
            false => self.bins[(above * BINS as u128 / width) as usize] += 1,
        }
    }
}

/// The charts of these calls of one trace, by [`Call::index`].
pub fn gather<'t>(
    selected: &Selected<'t>,
    calls: impl Iterator<Item = Call<'t>>,
) -> io::Result<FxHashMap<usize, Charts<'t>>> {
    let mut all: FxHashMap<_, _> = calls
        .filter_map(|call| Some((call.index(), Charts::new(call)?)))
        .collect();
    // The calls that are not drawn keep the GPU busy too.
    selected.all_rows(Order::SubmissionWithRanges, |entries| {
        let mut threads = FxHashMap::<_, Thread>::default();
        let mut backlogs = FxHashMap::default();
        for entry in entries {
            match entry {
                Entry::Op(op) => {
                    let backlog = backlogs
                        .entry(op.process())
                        .or_insert_with(|| Backlog::new(false));
                    let call = op.instance().map(|instance| instance.call().index());
                    let typical = call.and_then(|call| all.get_mut(&call)?.typical_of(op));
                    let Some((call, typical)) = call.zip(typical) else {
                        Idle::default().add(backlog, op, 0);
                        continue;
                    };
                    if typical.ops.is_empty() {
                        let thread = threads.entry((op.process(), op.thread())).or_default();
                        for &event in &thread.recent {
                            typical.add_usage(event);
                        }
                        thread.calls.insert(call);
                    }
                    typical.add(op, backlog);
                }
                Entry::Usage(event) => {
                    let thread = threads.entry((event.process, event.thread)).or_default();
                    thread.calls.retain(|call| {
                        let typical = all.get_mut(call).and_then(|charts| charts.typical.as_mut());
                        typical.is_some_and(|typical| {
                            typical.add_usage(event);
                            event.span.start < typical.host.end
                        })
                    });
                    thread.recent.truncate(RECENT_USAGE);
                    thread.recent.push_front(event);
                }
                Entry::Range(_) => {}
            }
        }
        Ok(all)
    })
}

/// What a thread uses, for the instances that are drawn.
#[derive(Default)]
struct Thread {
    /// The thread's last events, since an instance may allocate before its first step.
    recent: VecDeque<UsageEvent>,
    /// The calls whose typical instance may still be open on the thread.
    calls: FxHashSet<usize>,
}

impl<'t> Typical<'t> {
    fn add_usage(&mut self, event: UsageEvent) {
        let is_own = self.thread == (event.process, event.thread)
            && (self.host.start..self.host.end).contains(&event.span.start);
        if is_own && self.usage.len() < MAX_MARKS {
            self.usage.push(event);
        }
    }

    fn add(&mut self, op: Op<'t>, backlog: &mut Backlog) {
        let gap = op
            .gpu()
            .zip(self.busy_until)
            .map(|(span, until)| span.start.saturating_sub(until));
        self.busy_until = self.busy_until.max(op.gpu().map(|span| span.end));
        let before = self.idle.parts;
        self.idle.add(backlog, op, gap.unwrap_or(0));
        let mut parts = SpanSplit::from_fn(|part| self.idle.parts[part] - before[part]);
        parts[SpanPart::Other] = gap.unwrap_or(0).saturating_sub(parts.values().sum());
        if self.ops.len() < MAX_MARKS {
            self.ops.push((op, parts));
        }
    }
}

impl<'t> Charts<'t> {
    fn new(call: Call<'t>) -> Option<Self> {
        let times = Some(call).filter(|call| call.length() > 0)?.times();
        Some(Charts {
            instances_seen: 0,
            histogram: Histogram::new(times.span.is_some(), times.span.or(times.host)?),
            typical: None,
        })
    }

    /// Counts the step's instance if that begins with it, and gives it if it is the most typical so far.
    fn typical_of(&mut self, op: Op<'t>) -> Option<&mut Typical<'t>> {
        let instance = op.instance()?;
        if op.step() == Some(0) {
            self.instances_seen += 1;
            let span = if self.histogram.on_gpu {
                instance.gpu_span()
            } else {
                Some(instance.host())
            };
            if let Some(span) = span {
                self.measure(instance, (op.process(), op.thread()), span.duration());
            }
        }
        (self.typical.as_mut()).filter(|typical| typical.index == instance.index())
    }

    fn measure(&mut self, instance: Instance<'t>, thread: (Id<Process>, u32), time: u64) {
        let Histogram { on_gpu, stats, .. } = self.histogram;
        // The statistics have left this one out, as they do an instance that counters held up.
        if time > stats.max && self.instances_seen > 1 {
            return;
        }
        // As in the statistics, the first instance counts only if no other was measured.
        if self.typical.take_if(|first| first.number == 1).is_some() {
            self.histogram = Histogram::new(on_gpu, stats);
        }
        self.histogram.add(time);
        let distance = time.abs_diff(stats.median);
        let nearest = self.typical.as_ref().map(|typical| typical.distance);
        if nearest.is_none_or(|nearest| distance < nearest) {
            self.typical = Some(Typical {
                number: self.instances_seen,
                index: instance.index(),
                distance,
                thread,
                host: instance.host(),
                ops: Vec::new(),
                usage: Vec::new(),
                idle: Idle::default(),
                busy_until: None,
            });
        }
    }
}
