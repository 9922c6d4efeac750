//! The figures behind a call's timeline and its histogram.

use std::io;

use launchtrace_model::{Call, Entry, Instance, Mode, Op, Order, Span, Stats};
use rustc_hash::FxHashMap;
use serde::Serialize;

use super::texts::{Text, Texts};
use crate::export::selected::Selected;

/// The most operations in one timeline.
pub const MAX_MARKS: usize = 2000;
const BINS: usize = 32;

/// The charts of one call. Its instances are measured by their span on the GPU or, lacking that,
/// on the host.
pub struct Charts<'t> {
    call: Call<'t>,
    instances_seen: u64,
    pub histogram: Histogram,
    /// The instance with the median time, as it ran. Medians of single steps need not fit together.
    typical: Option<Typical<'t>>,
}

struct Typical<'t> {
    /// The instance's number among the call's, from 1.
    number: u64,
    index: usize,
    distance: u64,
    ops: Vec<Op<'t>>,
}

#[derive(Clone, Serialize)]
pub struct Histogram {
    on_gpu: bool,
    stats: Stats,
    /// A few slow instances would squeeze all others into one bin, so those above this count apart.
    limit: u64,
    /// Bins of equal width, from the least time to the limit.
    bins: [u64; BINS],
    beyond: u64,
}

#[derive(Serialize)]
pub struct Timeline {
    instance: u64,
    on_gpu: bool,
    length: u64,
    marks: Vec<Mark>,
    untimed: usize,
    left_out: usize,
}

#[derive(Serialize)]
struct Mark {
    position: usize,
    lane: Text,
    name: Text,
    kind: &'static str,
    start: i64,
    time: u64,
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
    selected.rows(Order::Instances, |entries| {
        for op in entries.filter_map(Entry::into_op) {
            if let Some(instance) = op.instance()
                && let Some(charts) = all.get_mut(&instance.call().index())
            {
                charts.add(instance, op);
            }
        }
        Ok(all)
    })
}

impl<'t> Charts<'t> {
    fn new(call: Call<'t>) -> Option<Self> {
        let times = call.times();
        Some(Charts {
            call,
            instances_seen: 0,
            histogram: Histogram::new(times.span.is_some(), times.span.or(times.host)?),
            typical: None,
        })
    }

    fn add(&mut self, instance: Instance<'t>, op: Op<'t>) {
        if op.step() == Some(0) {
            self.instances_seen += 1;
            let span = if self.histogram.on_gpu {
                instance.gpu_span()
            } else {
                Some(instance.host())
            };
            if let Some(span) = span {
                self.measure(instance, span.duration());
            }
        }
        if let Some(typical) = &mut self.typical
            && typical.index == instance.index()
            && typical.ops.len() < MAX_MARKS
        {
            typical.ops.push(op);
        }
    }

    fn measure(&mut self, instance: Instance<'t>, time: u64) {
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
                ops: Vec::new(),
            });
        }
    }

    pub fn timeline(&self, texts: &Texts) -> Option<Timeline> {
        let on_gpu = self.histogram.on_gpu;
        let (call, typical) = (self.call, self.typical.as_ref()?);
        let placed = |(position, &op)| Some((position, op, place(op, on_gpu)?));
        let ops = Vec::from_iter(typical.ops.iter().enumerate().filter_map(placed));
        let spans = || ops.iter().map(|(.., (_, span))| *span);
        // A host wait may begin long before the GPU does, and is cut to the GPU's part.
        let timed = ops.iter().filter_map(|(_, op, _)| op.gpu());
        let window = timed.reduce(Span::join).filter(|_| on_gpu);
        let window = window.or_else(|| spans().reduce(Span::join))?;
        // On the host, all that one driver call submitted is one mark.
        let together = ops.chunk_by(|(.., one), (.., other)| !on_gpu && one == other);
        let marks = together.map(|ops| {
            let (position, op, (lane, span)) = &ops[0];
            let (name, kind) = match op.mode() {
                Mode::Replay if !on_gpu => ("graph launch".to_owned(), "graph"),
                _ if ops.len() > 1 => (format!("batch of {}", ops.len()), op.work().kind()),
                _ => (op.work().name(call.trace), op.work().kind()),
            };
            Mark {
                position: *position,
                lane: texts.add(lane),
                name: texts.add(name),
                kind,
                start: span.start.wrapping_sub(window.start).cast_signed(),
                time: span.duration(),
            }
        });
        Some(Timeline {
            instance: typical.number,
            on_gpu,
            length: window.duration(),
            marks: marks.collect(),
            untimed: typical.ops.len() - ops.len(),
            left_out: call.length() - typical.ops.len(),
        })
    }
}

/// The lane that an operation is drawn in, and its time there.
fn place(op: Op<'_>, on_gpu: bool) -> Option<(String, Span)> {
    if !on_gpu || op.work().is_sync() {
        return Some(("host".to_owned(), op.host()));
    }
    let device = op
        .device()
        .filter(|&device| device > 0)
        .map_or(String::new(), |device| format!("GPU {device} "));
    let stream = op
        .stream()
        .map_or("?".to_owned(), |stream| stream.to_string());
    Some((format!("{device}stream {stream}"), op.gpu()?))
}
