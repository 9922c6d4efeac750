//! The words for each reason to fail.

use itertools::{Itertools, chain};
use launchtrace_analysis::check::failure::{
    Counted, Coverage, Mismatch, QuotaChange, Reason, Sought,
};
use launchtrace_analysis::check::step::Kind;
use launchtrace_analysis::code::budget::{Breach, Cause};
use launchtrace_model::Figure;
use launchtrace_model::summary::Aspect;
use launchtrace_names::Place;
use launchtrace_text::cut::truncate_middle;
use launchtrace_text::units::{count, dim3, number};

use crate::views::{findings, usage};

/// The room for each side of a difference in a kernel's name.
const MAX_ARGUMENT_WIDTH: usize = 120;

pub fn reason(reason: &Reason) -> String {
    use Reason::*;
    match reason {
        Count {
            counted,
            found,
            expected,
            coverage,
        } => {
            let coverage = match coverage {
                Coverage::Whole => "",
                Coverage::OwnSteps => " of its own",
                Coverage::WithNested => " with nested calls and replays",
            };
            format!("{}{coverage}, expected {expected}", amount(counted, *found))
        }
        Changed {
            step,
            name,
            mismatches,
        } => {
            let step = step.map_or(String::new(), |step| format!("step {step}, "));
            format!(
                "{step}{name}: {}",
                mismatches.iter().map(mismatch).format("; ")
            )
        }
        OtherOrder => "other calls inside this range, or another order".into(),
        OtherUsers => "a stream orders other work than in the snapshot".into(),
        OtherWeave(Aspect::Order) => "the same calls come in another order".into(),
        OtherWeave(Aspect::Streams) => {
            "the same calls follow other instances, through their streams, events or waits".into()
        }
        OtherWeave(Aspect::Graph) => "a graph's edges put the same calls in another order".into(),
        OtherWeave(Aspect::Uses) => {
            "an allocation, a free, a prefetch, a host function or a wait for a value has moved"
                .into()
        }
        OtherWeave(Aspect::Sizes) => "the same sizes occur, but not as often each".into(),
        NotCapturable(blocker) => format!("cannot be captured: {}", findings::blocker(*blocker)),
        OtherSteps => "other steps, or another order".into(),
        NewCall => "a call that the snapshot lacks".into(),
        NewSequence => {
            "a sequence that the snapshot lacks, set against the nearest that it has".into()
        }
        NewEntry(kind) => format!("{} that the snapshot lacks", entry(*kind)),
        MissingCall => "the call was not made".into(),
        MissingSequence => "one of the call's sequences did not occur".into(),
        MissingEntry(kind) => format!("{} that the snapshot lists did not occur", entry(*kind)),
        Moved {
            title,
            program,
            is_renamed,
        } => {
            let how = if *is_renamed { "renamed" } else { "moved" };
            let from = chain!([title], program).format(" in ");
            format!("only {how}, from {from}: its steps are the same")
        }
        WaitsAtStart(waits) => format!("host waits before the first call, {}", quotas(waits)),
        WaitsAfterCall(waits) => format!("host waits after this call, {}", quotas(waits)),
        NoSuchName { sought, glob, hint } => {
            let sought = match sought {
                Sought::Call => "call",
                Sought::Kernel => "kernel of these calls",
                Sought::Program => "program that makes such a call",
            };
            format!("no {sought} matches {glob}: {hint}")
        }
        OnlyWarmUps(glob) => format!("no call matches {glob}: `skip_first` leaves no instance"),
        OnlyElsewhere(glob) => format!(
            "no call matches {glob}: the calls of that name have another path, program, \
             architecture or mode"
        ),
        NoCalls => "there are no calls".into(),
        Forbidden { step, name, item } => match step {
            Some(step) => format!("step {step}, {name}: forbidden by {item}"),
            None => format!("{name}, inside the range: forbidden by {item}"),
        },
        OutOfOrder {
            step,
            items,
            may_end,
        } => {
            let items = items.iter().map(String::as_str);
            let expected = items.chain(may_end.then_some("no more")).format(" or ");
            match step {
                Some((step, name)) => {
                    format!("out of order: step {step} is {name}, expected {expected}")
                }
                None => format!("out of order: the call ends, expected {expected}"),
            }
        }
        NoStepsToOrder => "`order` needs a call's own steps, and this range holds only other \
            calls; --call makes it one call"
            .into(),
        ManyLaunches {
            kernels,
            broken,
            launches,
        } => {
            let [broken, launches] = [*broken, *launches].map(number);
            format!("{broken} of the {launches} launches of {kernels} break the rule")
        }
        MoreSteps(steps) => format!("and {}", count(*steps, "more step")),
        WaitsAfter { call, name, count } => match call {
            Some(call) => format!("{} × {name} after {call}", number(*count)),
            None => format!("{} × {name} before the first call", number(*count)),
        },
        NoReplay => "`replay_equals_direct` found no replay of this call".into(),
        NoDirectCall => "there is no direct call to set this replay against".into(),
        ReplayDiffers => "the replay (+) differs from the direct call (-)".into(),
        Budget(broken) => breach(broken),
    }
}

fn entry(kind: Kind) -> &'static str {
    match kind {
        Kind::Then => "an order of calls",
        Kind::UsedBy => "a stream with these users",
        Kind::Allocation => "an allocation",
        Kind::Prefetch => "a prefetch",
        Kind::GraphUpdate => "an update of a graph",
        Kind::Instantiation => "an instantiation",
        Kind::Poll => "a poll",
        Kind::HostFunction => "a host function",
        Kind::WaitValue => "a wait for a value",
        Kind::WaitEvent => "a stream's wait for an event",
        Kind::Follows => "an event's order between calls",
        Kind::HostWait => "an event's order with a host wait",
        Kind::StreamSwitch => "a change of stream",
        Kind::BlockingStream => "a blocking stream's order with the default stream",
        _ => "a failure",
    }
}

/// What a reason shares with those that the same change causes in other calls, and its own few words.
pub fn in_short(reason: &Reason) -> Vec<(String, String)> {
    let same = |text: String| (text.clone(), text);
    let of_mismatch = |found: &Mismatch| match found {
        Mismatch::Detail { found, expected } => {
            let new = found.to_string();
            let value = new.split_once(' ').map_or(&*new, |(_, value)| value);
            (found.fact().to_string(), format!("{expected} → {value}"))
        }
        other => same(mismatch(other)),
    };
    match reason {
        Reason::Changed { mismatches, .. } => mismatches.iter().map(of_mismatch).collect(),
        Reason::Count { counted, .. } => vec![(amount(counted, 0), self::reason(reason))],
        Reason::Moved { .. } => vec![same("only renamed or moved".into())],
        other => vec![same(self::reason(other))],
    }
}

fn amount(counted: &Counted, found: u64) -> String {
    match counted {
        Counted::Steps(Kind::Sync) => count(found, "host wait"),
        Counted::Steps(Kind::Refused) => count(found, "refused call"),
        Counted::Steps(Kind::Capture) => count(found, "failed capture"),
        Counted::Uses(kind, name) if !name.is_empty() => {
            format!("{} ({name})", count(found, &kind.to_string()))
        }
        Counted::Steps(kind) | Counted::Uses(kind, _) => count(found, &kind.to_string()),
        Counted::Copies(direction) => count(found, &format!("{} copy", direction.label())),
        Counted::Launches(glob) => format!("{} of {glob}", count(found, "launch")),
        Counted::Figure(Figure::AllocatedBytes) => count(found, "allocated byte"),
        Counted::Figure(figure) => count(found, figure.kind().map_or("stream", usage::noun)),
        Counted::Instances => count(found, "instance"),
        Counted::WaitsInNoCall => format!("{} in no call", count(found, "host wait")),
    }
}

fn quotas(change: &QuotaChange) -> String {
    let (cause, found, expected) = (&change.cause, &change.found, &change.expected);
    format!("in no call: sync {cause}, {found}; expected {expected}")
}

fn mismatch(mismatch: &Mismatch) -> String {
    use Mismatch::*;
    match mismatch {
        Name(difference) => {
            let lead = match difference.place {
                Place::Name => String::new(),
                Place::Argument(number) => format!("template argument {number} is "),
                Place::InArgument(number) => format!("template argument {number} has "),
                Place::Parameter(number) => format!("parameter {number} is "),
            };
            let [old, new] = [&difference.old, &difference.new]
                .map(|text| truncate_middle(text, MAX_ARGUMENT_WIDTH));
            format!("{lead}{new}, expected {old}")
        }
        Detail { found, expected } => format!("{found}, expected {expected}"),
        NewDetail(detail) => format!("{detail}, which is new"),
        LostDetail(detail) => format!("no longer {detail}"),
        Extent(key, found, expected) => format!("{key} {}, expected {expected}", dim3(*found)),
        Figure(key, found, expected) => format!("{key} {}, expected {expected}", number(*found)),
    }
}

/// A broken budget, such as `app › scan: specialisations is 4, expected 1`.
pub fn breach(breach: &Breach) -> String {
    let subject = chain!([&breach.binary], &breach.family).join(" › ");
    match breach.cause {
        Cause::NoSuchBinary => format!("{subject}: no binary has this path"),
        Cause::NoKernels => format!("{subject}: no kernels for the budget to count"),
        Cause::NoSuchFamily => format!("{subject}: no kernel has this name"),
        Cause::UnreadImages { images } => {
            format!("{subject}: {images} of its images cannot be read, so its counts are unknown")
        }
        Cause::OutOfRange {
            key,
            expected,
            actual,
        } => format!(
            "{subject}: {key} is {}, expected {expected}",
            number(actual)
        ),
    }
}
