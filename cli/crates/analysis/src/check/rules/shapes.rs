//! The steps that one instance of a call or a range holds, without their order.

use std::collections::BTreeMap;

use launchtrace_model::align::Runs;
use launchtrace_model::{Call, Shape, Trace};

/// How often each shape occurs.
pub type ShapeCounts = BTreeMap<Shape, u64>;

pub fn of_call(call: Call<'_>) -> ShapeCounts {
    let mut counts = ShapeCounts::new();
    for (work, times) in Runs::of(call).weighted() {
        *counts.entry(call.trace.works[work].shape()).or_default() += times;
    }
    counts
}

/// The number of steps whose shape `is_counted`.
pub fn count(shapes: &ShapeCounts, is_counted: impl Fn(Shape) -> bool) -> u64 {
    let counted = shapes.iter().filter(|&(&shape, _)| is_counted(shape));
    counted.map(|(_, count)| count).sum()
}

/// A step as a rule spells it: `kernel scan`, `memset`, `copy device→host` or `sync stream`.
pub fn spelling(shape: Shape, trace: &Trace) -> String {
    match shape {
        Shape::Kernel { kernel, .. } => format!("kernel {}", trace.kernels[kernel].name),
        Shape::Memset => "memset".to_owned(),
        Shape::Copy(direction) => format!("copy {}", direction.label()),
        Shape::Sync(cause) => format!("sync {}", cause.label()),
    }
}
