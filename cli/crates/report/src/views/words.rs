//! Phrases about the model that several reports use.

use itertools::Itertools;
use launchtrace_model::{
    Bounds, Call, CallTimes, Delay, DelayCause, Ending, FoundBy, Mode, Stats, Totals, Trace,
};
use launchtrace_names::{Difference, Place};
use launchtrace_text::units::{self, few};

/// `4 kernels, 1 copy, 1 sync`, leaving out what there is none of.
pub fn totals(totals: &Totals) -> String {
    let kinds = [
        (totals.kernels, "kernel"),
        (totals.memsets, "memset"),
        (totals.copies, "copy"),
        (totals.syncs, "sync"),
    ];
    let present = kinds.map(|(count, noun)| (count > 0).then(|| units::count(count, noun)));
    joined(present, ", ").unwrap_or("nothing".to_owned())
}

/// The parts that there are, if there is any.
pub fn joined(parts: impl IntoIterator<Item = Option<String>>, separator: &str) -> Option<String> {
    Some(parts.into_iter().flatten().join(separator)).filter(|text| !text.is_empty())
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
pub fn span(times: &CallTimes) -> Option<String> {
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

/// The range from the least of some times to the most, if there are any.
pub fn range_of(times: impl Iterator<Item = u64>) -> Option<String> {
    let (least, most) = times.minmax().into_option()?;
    Some(between(least, most))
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

/// `polled 3 times for 60 ms, a stream ran 1 host function`. A lazy load is told here only if
/// it is slow, and the trace has it among no call's usage.
pub fn delays(trace: &Trace, delays: &[Delay]) -> Option<String> {
    let describe = |delay: &Delay| {
        let count = |noun| units::count(delay.count, noun);
        let time = units::duration(delay.host_ns);
        Some(match delay.cause {
            DelayCause::Poll => format!("polled {} for {time}", count("time")),
            DelayCause::HostFunction => format!("a stream ran {}", count("host function")),
            DelayCause::WaitValue => format!("a stream waited for a value {}", count("time")),
            DelayCause::LazyLoad
                if delay.host_ns < super::usage::SLOW_LOAD_NS || trace.has_usage() =>
            {
                return None;
            }
            DelayCause::LazyLoad => format!("loading {} at first use took {time}", count("module")),
        })
    };
    joined(delays.iter().map(describe), ", ")
}

/// How the trace's run failed, if it did: `exit status 3`, or `killed by SIGSEGV`.
pub fn run_failure(trace: &Trace) -> Option<String> {
    Some(match trace.run.as_ref()?.ending {
        Ending::Exited(0) | Ending::Unknown => return None,
        Ending::Exited(status) => format!("exit status {status}"),
        Ending::Signalled(signal) => match signal_hook::low_level::signal_name(signal.into()) {
            Some(name) => format!("killed by {name}"),
            None => format!("killed by signal {signal}"),
        },
    })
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

/// The first few places that a call was made from, if any is known.
pub fn sources(call: Call<'_>) -> Option<String> {
    let sources = Vec::from_iter(call.sources().iter().map(ToString::to_string));
    (!sources.is_empty()).then(|| few(&sources))
}

/// The name of a call's step.
pub fn step_name(call: Call<'_>, position: usize) -> String {
    call.trace.works[call.work_at(position)].name(call.trace)
}

/// `program: path › name (replay, inferred)`
pub fn title(call: Call<'_>) -> String {
    titled(call, &call.title())
}

/// A call's [`title`] with other words in place of `path › name`.
pub fn titled(call: Call<'_>, name: &str) -> String {
    let inferred = call.is_inferred().then(|| match call.found_by() {
        FoundBy::Sync => "inferred",
        _ => "boundaries inferred",
    });
    qualified(call, name, inferred)
}

/// `program: name (GPU, replay, note)`, with the program and the GPU only where the trace has several.
pub fn qualified(call: Call<'_>, name: &str, note: Option<&str>) -> String {
    let mut processes = call.trace.processes.values().iter();
    let mut title = match processes.any(|process| process.program != call.program()) {
        true => format!("{}: {name}", call.program()),
        false => name.to_owned(),
    };
    let gpu = call.gpu().filter(|_| call.trace.gpus.len() > 1);
    let notes = [
        gpu.map(|gpu| call.trace.gpu_label(gpu)),
        (call.mode() == Mode::Replay).then(|| call.mode().label().to_owned()),
        note.map(str::to_owned),
    ];
    title.extend(joined(notes, ", ").map(|notes| format!(" ({notes})")));
    title
}

/// `argument 2 is long, not int`
pub fn set_apart(Difference { place, old, new }: &Difference) -> String {
    match place {
        Place::Name => format!("named {new}, not {old}"),
        Place::Argument(number) => format!("argument {number} is {new}, not {old}"),
        Place::InArgument(number) => format!("argument {number} has {new}, not {old}"),
        Place::Parameter(number) => format!("parameter {number} is {new}, not {old}"),
    }
}
