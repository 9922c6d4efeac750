//! Phrases about the model that several reports use.

use launchtrace_analysis::compare::Side;
use launchtrace_model::summary::Phase;
use launchtrace_model::{
    Bounds, Call, Delay, DelayCause, Ending, Mode, Stats, Totals, Trace, Work,
};
use launchtrace_text::units;
use launchtrace_text::units::few;

/// `4 kernels, 1 copy, 1 sync`, leaving out what there is none of.
pub fn totals(totals: &Totals) -> String {
    let kinds = [
        (totals.kernels, "kernel"),
        (totals.memsets, "memset"),
        (totals.copies, "copy"),
        (totals.syncs, "sync"),
    ];
    let present: Vec<String> = kinds
        .iter()
        .filter(|(count, _)| *count > 0)
        .map(|&(count, noun)| units::count(count, noun))
        .collect();
    if present.is_empty() {
        "nothing".to_owned()
    } else {
        present.join(", ")
    }
}

/// `47%`
pub fn percent(fraction: f64) -> String {
    format!("{:.0}%", (fraction * 100.0).round())
}

/// The median, or nothing.
pub fn median(stats: Option<Stats>) -> String {
    stats.map_or(String::new(), |stats| units::duration(stats.median))
}

/// The median span, as `≥ 12.0 µs` if it leaves out much.
pub fn span(times: &launchtrace_model::CallTimes) -> Option<String> {
    let bound = if times.span_is_lower_bound() {
        "≥ "
    } else {
        ""
    };
    Some(format!("{bound}{}", units::duration(times.span?.median)))
}

/// `412`, or `63–412` where instances differ.
pub fn bounds<T: Copy + PartialEq>(
    bounds: Option<Bounds<T>>,
    show: impl Fn(T) -> String,
) -> String {
    match bounds {
        Some(bounds) if bounds.varies() => format!("{}–{}", show(bounds.min), show(bounds.max)),
        Some(bounds) => show(bounds.min),
        None => String::new(),
    }
}

/// `31.0–192.2 µs`
pub fn between(least: u64, most: u64) -> String {
    let [least, most] = [least, most].map(units::duration);
    match (least.split_once(' '), most.split_once(' ')) {
        _ if least == most => least,
        (Some((number, unit)), Some((_, other))) if unit == other => format!("{number}–{most}"),
        _ => format!("{least}–{most}"),
    }
}

/// From the least of their median spans to the most.
pub fn span_of_phases(phases: &[Phase]) -> Option<String> {
    let medians = || phases.iter().filter_map(|phase| Some(phase.span?.median));
    Some(between(medians().min()?, medians().max()?))
}

/// Says that a range does not cover work that its author may expect it to.
pub fn bystanders(trace: &Trace) -> Option<String> {
    (trace.bystanders.kernels > 0).then(|| {
        format!(
            "Other threads launched {} in no range during {}. A pushed range covers only its own \
             thread; a started one covers all threads while it is the only one open.",
            units::count(trace.bystanders.kernels, "kernel"),
            trace.bystanders.ranges.join(", "),
        )
    })
}

/// The name of a step with its size, if it has one: `copy device→host, 8 B`.
pub fn work(trace: &Trace, work: &Work) -> String {
    work.bytes().map_or_else(
        || work.name(trace),
        |bytes| format!("{}, {}", work.name(trace), units::bytes(bytes)),
    )
}

/// `exit status 3`, or `killed by SIGSEGV`. Nothing unless the program failed.
pub fn failure(ending: Ending) -> Option<String> {
    match ending {
        Ending::Exited(0) | Ending::Unknown => None,
        Ending::Exited(status) => Some(format!("exit status {status}")),
        Ending::Signalled(signal) => {
            Some(match signal_hook::low_level::signal_name(signal.into()) {
                Some(name) => format!("killed by {name}"),
                None => format!("killed by signal {signal}"),
            })
        }
    }
}

/// `polled 3 times for 60 ms, a stream ran 1 host function`. Every program loads a module, so a quick load
/// is left out.
pub fn delays(delays: &[Delay]) -> Option<String> {
    const SLOW_LOAD_NS: u64 = 10_000_000;
    let describe = |delay: &Delay| {
        let (count, time) = (
            |noun| units::count(delay.count, noun),
            units::duration(delay.host_ns),
        );
        Some(match delay.cause {
            DelayCause::Poll => format!("polled {} for {time}", count("time")),
            DelayCause::HostFunction => format!("a stream ran {}", count("host function")),
            DelayCause::WaitValue => format!("a stream waited for a value {}", count("time")),
            DelayCause::LazyLoad if delay.host_ns < SLOW_LOAD_NS => return None,
            DelayCause::LazyLoad => format!("loading {} at first use took {time}", count("module")),
        })
    };
    let parts: Vec<String> = delays.iter().filter_map(describe).collect();
    (!parts.is_empty()).then(|| parts.join(", "))
}

/// How the trace's run failed, if it did.
pub fn run_failure(trace: &Trace) -> Option<String> {
    failure(trace.run.as_ref()?.ending)
}

/// The first few of the trace's GPUs.
pub fn gpus(trace: &Trace) -> String {
    let gpus = trace.gpus.values().iter();
    few(&Vec::from_iter(gpus.map(|gpu| trace.gpu_label(gpu))))
}

/// `key=value` for each tag.
pub fn tags(trace: &Trace) -> impl Iterator<Item = String> {
    let tags = trace.tags.iter();
    tags.map(|(key, value)| format!("{key}={value}"))
}

/// What a side of a comparison is a recording of, and how much it holds.
pub fn side(side: &Side<'_>, with_calls: bool) -> Vec<String> {
    let (trace, calls) = (side.trace, side.calls.iter());
    let instances = calls.clone().map(|call| call.count()).sum();
    let kernels = calls.map(|call| call.all_totals().kernels).sum();
    let mut facts = vec![few(&trace.programs()), gpus(trace)];
    facts.extend(tags(trace));
    facts.extend(with_calls.then(|| units::count(instances, "call")));
    facts.push(units::count(kernels, "kernel"));
    facts.extend(run_failure(trace));
    facts.retain(|fact| !fact.is_empty());
    facts
}

pub fn completeness(is_complete: bool) -> String {
    String::from(if is_complete {
        "complete"
    } else {
        "NOT COMPLETE"
    })
}

/// The part of the bracket around a repeating block that belongs on row `at` of its `rows`.
pub fn bracket(repeats: usize, at: usize, rows: usize) -> String {
    match at {
        _ if repeats == 1 => String::new(),
        0 if rows == 1 => units::times(repeats as u64),
        0 => units::times(repeats as u64) + "┌",
        _ if at + 1 == rows => "└".to_owned(),
        _ => "│".to_owned(),
    }
}

/// `program: title (GPU, replay, note)`, with the GPU only where the trace has several.
pub fn qualified(call: Call<'_>, title: &str, with_program: bool, note: Option<&str>) -> String {
    let program = with_program.then(|| format!("{}: ", call.program()));
    let title = program.unwrap_or_default() + title;
    let gpu = call.gpu().filter(|_| call.trace.gpus.len() > 1);
    let gpu = gpu.map(|gpu| call.trace.gpu_label(gpu));
    let replay = (call.mode() == Mode::Replay).then(|| call.mode().label());
    let notes = [gpu.as_deref(), replay, note];
    match &Vec::from_iter(notes.into_iter().flatten())[..] {
        [] => title,
        notes => format!("{title} ({})", notes.join(", ")),
    }
}
