//! What reports say of counters and of sampled times, beside the step columns.

use launchtrace_model::{Call, Counters, Mode};
use launchtrace_text::units;

use super::words::percent;

/// The lines that go under a call's times.
pub fn remarks(call: Call<'_>) -> impl Iterator<Item = String> {
    let timed = call.timed_instances().map(|timed| {
        let all = units::count(call.count(), "instance");
        format!("{} of {all} timed", units::number(timed))
    });
    let graph = call.graph_counters().map(|it| whole_graph(&it));
    let is_lent = call.mode() == Mode::Replay && call.has_counted_steps();
    let lent = is_lent.then(|| "the steps' counters are the direct call's".to_owned());
    [timed, graph, lent].into_iter().flatten()
}

fn whole_graph(counters: &Counters) -> String {
    let figures = [
        format!("achieved {}", percent(counters.achieved_occupancy)),
        format!("SMs active {}", percent(counters.sm_active)),
        format!(
            "DRAM {} at {}",
            units::bytes(counters.dram_bytes),
            rate(counters.dram_bytes_per_second)
        ),
    ];
    let samples = units::count(counters.samples, "sample");
    let parts = Vec::from_iter(figures.into_iter().chain(metrics(counters)));
    format!("the whole graph: {} ({samples})", parts.join(", "))
}

/// Each metric that the user named, with its value.
pub fn metrics(counters: &Counters) -> impl Iterator<Item = String> {
    counters.metrics.iter().map(|(name, value)| {
        let value = format!("{value:.3}");
        let value = value.trim_end_matches('0').trim_end_matches('.');
        format!("{name} {value}")
    })
}

/// `2,480 GB/s`, in the decimal unit in which the bandwidth of a GPU is stated.
pub fn rate(bytes_per_second: u64) -> String {
    let gigabytes = (bytes_per_second as f64 / 1e9).round() as u64;
    format!("{} GB/s", units::number(gigabytes))
}
