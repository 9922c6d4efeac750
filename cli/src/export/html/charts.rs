//! The figures behind a call's timeline and its histogram.

use serde_json::{Value, json};

use crate::model::{Call, Instance, Interner, Op, Span, Stats};

/// The most operations in one timeline.
pub const MAX_MARKS: usize = 2000;
const BINS: usize = 32;

/// What a call's instances are measured by: their span on the GPU or, lacking that, on the host.
#[derive(Clone, Copy)]
pub struct Measure {
    on_gpu: bool,
    stats: Stats,
}

impl Measure {
    pub fn new(span: Option<Stats>, host: Option<Stats>) -> Option<Self> {
        Some(Measure {
            on_gpu: span.is_some(),
            stats: span.or(host)?,
        })
    }

    fn of(self, instance: Instance<'_>) -> Option<u64> {
        if self.on_gpu {
            instance.gpu_span()
        } else {
            Some(instance.host())
        }
        .map(Span::duration)
    }

    /// The instances behind its statistics, with their numbers from 1: not the first, if any other
    /// was measured.
    fn samples(self, call: Call<'_>) -> impl Iterator<Item = (usize, Instance<'_>, u64)> {
        let measured = move |(at, instance)| Some((at + 1, instance, self.of(instance)?));
        let all = call.instances().enumerate().filter_map(measured);
        let skips_first = all.clone().any(|(number, ..)| number > 1);
        all.filter(move |&(number, ..)| number > 1 || !skips_first)
    }
}

/// The instance with the median time, as it ran. Medians of single steps need not fit together.
pub fn timeline(call: Call<'_>, measure: Measure, names: &mut Interner<String>) -> Option<Value> {
    let (number, instance, _) = measure
        .samples(call)
        .min_by_key(|&(.., time)| time.abs_diff(measure.stats.median))?;
    let placed = |(position, op)| Some((position, op, place(op, measure.on_gpu)?));
    let ops: Vec<_> = instance
        .ops()
        .enumerate()
        .take(MAX_MARKS)
        .filter_map(placed)
        .collect();
    let spans = || ops.iter().map(|(.., (_, span))| *span);
    // A host wait may begin long before the GPU does, and is cut to the GPU's part.
    let timed = ops
        .iter()
        .filter_map(|(_, op, _)| op.gpu())
        .filter(|_| measure.on_gpu);
    let window = timed
        .reduce(Span::join)
        .or_else(|| spans().reduce(Span::join))?;
    let marks = ops.iter().map(|(position, op, (lane, span))| {
        json!({
            "number": position + 1,
            "lane": names.id(lane.clone()).index(),
            "name": names.id(op.work().name(call.trace)).index(),
            "kind": op.work().kind(),
            "start": span.start.wrapping_sub(window.start).cast_signed(),
            "time": span.duration(),
        })
    });
    Some(json!({
        "instance": number,
        "instances": call.count(),
        "onGpu": measure.on_gpu,
        "length": window.duration(),
        "marks": marks.collect::<Value>(),
        "untimed": instance.ops().len().min(MAX_MARKS) - ops.len(),
        "leftOut": instance.ops().len().saturating_sub(MAX_MARKS),
    }))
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

pub fn histogram(call: Call<'_>, measure: Measure) -> Value {
    let Stats { min, p95, max, .. } = measure.stats;
    // A few slow instances would squeeze all the others into one bin, so they are counted apart.
    let limit = max.min(p95.saturating_add(p95 - min));
    let (mut bins, mut beyond) = ([0_u64; BINS], 0_u64);
    for (.., time) in measure.samples(call) {
        let bin =
            u128::from(time.saturating_sub(min)) * BINS as u128 / (u128::from(limit - min) + 1);
        // Statistics round times over a second down, so the slowest can lie just above `max`.
        if time > limit && limit < max {
            beyond += 1;
        } else {
            bins[(bin as usize).min(BINS - 1)] += 1;
        }
    }
    json!({"onGpu": measure.on_gpu, "stats": measure.stats, "limit": limit, "bins": bins, "beyond": beyond})
}
