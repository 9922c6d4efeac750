//! The figures behind a call's timeline and its histogram.

use std::io;

use launchtrace_model::{Call, Entry, Instance, Mode, Op, Order, Span, Stats};
use rustc_hash::FxHashMap;

use super::data::Texts;
use super::report::{self, Mark, Timeline};
use crate::export::Subject;

/// The most operations in one timeline.
pub const MAX_MARKS: usize = 2000;
const BINS: usize = 32;

/// The charts of one call. Its instances are measured by their span on the GPU or, lacking that,
/// on the host.
pub struct Charts<'t> {
    call: Call<'t>,
    on_gpu: bool,
    stats: Stats,
    instances_seen: u64,
    histogram: Histogram,
    /// The instance with the median time, as it ran. Medians of single steps need not fit together.
    typical: Option<Typical<'t>>,
}

struct Typical<'t> {
    /// Among the call's instances, from 1.
    number: u64,
    index: usize,
    distance: u64,
    ops: Vec<Op<'t>>,
}

#[derive(Default)]
struct Histogram {
    bins: [u64; BINS],
    beyond: u64,
}

/// The charts of these calls of one trace, by [`Call::index`].
pub fn gather<'t>(
    subject: &Subject<'t>,
    calls: impl Iterator<Item = Call<'t>>,
) -> io::Result<FxHashMap<usize, Charts<'t>>> {
    let mut all: FxHashMap<_, _> = calls
        .filter_map(|call| Some((call.index(), Charts::new(call)?)))
        .collect();
    subject.rows(Order::Instances, |entries| {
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
            on_gpu: times.span.is_some(),
            stats: times.span.or(times.host)?,
            instances_seen: 0,
            histogram: Histogram::default(),
            typical: None,
        })
    }

    fn add(&mut self, instance: Instance<'t>, op: Op<'t>) {
        if op.step() == Some(0) {
            self.instances_seen += 1;
            let span = if self.on_gpu {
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
        // The statistics have left this one out, as they do an instance that counters held up.
        if time > self.stats.max && self.instances_seen > 1 {
            return;
        }
        // As in the statistics, the first instance counts only if no other was measured.
        if self.typical.as_ref().is_some_and(|it| it.number == 1) {
            (self.typical, self.histogram) = Default::default();
        }
        let distance = time.abs_diff(self.stats.median);
        if self
            .typical
            .as_ref()
            .is_none_or(|it| distance < it.distance)
        {
            self.typical = Some(Typical {
                number: self.instances_seen,
                index: instance.index(),
                distance,
                ops: Vec::new(),
            });
        }
        let (min, limit) = (self.stats.min, self.limit());
        if time > limit {
            self.histogram.beyond += 1;
        } else {
            let above = u128::from(time.saturating_sub(min));
            self.histogram.bins[(above * BINS as u128 / (u128::from(limit - min) + 1)) as usize] +=
                1;
        }
    }

    /// A few slow instances would squeeze all others into one bin, so those above this count apart.
    fn limit(&self) -> u64 {
        let Stats { min, p95, max, .. } = self.stats;
        max.min(p95.saturating_add(p95 - min))
    }

    pub fn histogram(&self) -> report::Histogram {
        report::Histogram {
            on_gpu: self.on_gpu,
            stats: self.stats,
            limit: self.limit(),
            bins: self.histogram.bins.into(),
            beyond: self.histogram.beyond,
        }
    }

    pub fn timeline(&self, texts: &mut Texts) -> Option<Timeline> {
        let (call, typical) = (self.call, self.typical.as_ref()?);
        let placed = |(position, op)| Some((position, op, place(op, self.on_gpu)?));
        let ops: Vec<_> = typical
            .ops
            .iter()
            .copied()
            .enumerate()
            .filter_map(placed)
            .collect();
        let spans = || ops.iter().map(|(.., (_, span))| *span);
        // A host wait may begin long before the GPU does, and is cut to the GPU's part.
        let timed = ops
            .iter()
            .filter_map(|(_, op, _)| op.gpu())
            .filter(|_| self.on_gpu);
        let window = timed
            .reduce(Span::join)
            .or_else(|| spans().reduce(Span::join))?;
        // On the host, all that one driver call submitted is one mark.
        let together = ops.chunk_by(|(.., one), (.., other)| !self.on_gpu && one == other);
        let marks = together.map(|ops| {
            let (position, op, (lane, span)) = &ops[0];
            let (name, kind) = match op.mode() {
                Mode::Replay if !self.on_gpu => ("graph launch".to_owned(), "graph"),
                _ if ops.len() > 1 => (format!("batch of {}", ops.len()), op.work().kind()),
                _ => (op.work().name(call.trace), op.work().kind()),
            };
            Mark {
                number: position + 1,
                lane: texts.add(lane),
                name: texts.add(name),
                kind,
                start: span.start.wrapping_sub(window.start).cast_signed(),
                time: span.duration(),
            }
        });
        Some(Timeline {
            instance: typical.number,
            instances: call.count(),
            on_gpu: self.on_gpu,
            length: window.duration(),
            marks: marks.collect(),
            untimed: typical.ops.len() - ops.len(),
            left_out: call.length() - typical.ops.len(),
        })
    }
}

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
