//! The lines that go under a call's times: on sampling, counters, delays and where it was called.

use itertools::{Itertools, chain};
use launchtrace_model::{Call, Counters, Mode, PATH_SEPARATOR};
use launchtrace_text::units;

use super::columns::Figure;
use super::words::{self, percent};

pub fn all(call: Call<'_>) -> impl Iterator<Item = String> {
    let delays = words::delays(call.trace, &call.delays());
    let delays = delays.map(|delays| format!("in all calls of this name: {delays}"));
    on_measuring(call).chain(delays).chain(origin(call))
}

/// Where a call was made and, for a replay, launched from if that is somewhere else.
fn origin(call: Call<'_>) -> Option<String> {
    let path = call.path();
    let own = [&path[..], &[call.name()]].concat();
    let is_inside = |from: &[&str]| from.len() > own.len() && from.starts_with(&own);
    let mut elsewhere = call.launched_from();
    elsewhere.retain(|from| !from.is_empty() && *from != path && !is_inside(from));
    let elsewhere = Vec::from_iter(elsewhere.iter().map(|from| from.join(PATH_SEPARATOR)));
    let parts = [
        words::sources(call).map(|sources| format!("at {sources}")),
        (!elsewhere.is_empty()).then(|| format!("launched from {}", units::few(&elsewhere))),
    ];
    words::joined(parts, "; ")
}

/// The lines on sampled times and on counters.
pub fn on_measuring(call: Call<'_>) -> impl Iterator<Item = String> {
    let timed = call.timed_instances().map(|timed| {
        let all = units::count(call.count(), "instance");
        format!("{} of {all} timed", units::number(timed))
    });
    let graph = call.graph_counters().map(|counters| whole_graph(&counters));
    let is_lent = call.mode() == Mode::Replay && call.has_counted_steps();
    let lent = is_lent.then(|| "the steps' counters are the direct call's".to_owned());
    [timed, graph, lent].into_iter().flatten()
}

fn whole_graph(counters: &Counters) -> String {
    let figures = [
        format!("achieved {}", percent(counters.achieved_occupancy)),
        format!("SMs active {}", percent(counters.sm_active)),
    ];
    let dram = counters.dram_bytes.zip(counters.dram_bytes_per_second);
    let dram =
        dram.map(|(bytes, speed)| format!("DRAM {} at {}", units::bytes(bytes), rate(speed)));
    let samples = units::count(counters.samples, "sample");
    let instructions = (counters.instructions)
        .map(|count| format!("{} instructions", Figure::Many(count).to_text()));
    let parts = chain!(figures, dram, instructions, metrics(counters)).join(", ");
    format!("the whole graph: {parts} ({samples})")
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
