//! The words for a report's obstacles, notes, update and remedy, which `kernels` uses too.

use itertools::Itertools;
use launchtrace_analysis::check::facts::{Fact, Facts};
use launchtrace_analysis::check::snapshot::Variation;
use launchtrace_analysis::gate::{Changes, Doubt, Note, Obstacle, Remedy, Unknown};
use launchtrace_model::Ending;
use launchtrace_model::select::unmatched::NO_WINDOW;
use launchtrace_text::units::{count, number};

use crate::views::findings;

pub fn obstacles(all: &[Obstacle]) -> Vec<String> {
    all.iter().map(obstacle).collect()
}

fn obstacle(obstacle: &Obstacle) -> String {
    use Obstacle::*;
    match obstacle {
        NoTrace(text) | DeviceFault(text) => text.clone(),
        ProgramFailed(process, ending) => {
            let who = process.as_deref().unwrap_or("the program");
            match ending {
                Ending::Exited(status) => format!("{who} failed with exit status {status}"),
                Ending::Signalled(signal) => format!("{who} failed by signal {signal}"),
                Ending::Unknown => format!("{who} failed"),
            }
        }
        NeverAttached => "the tracer never attached: the program did not start CUDA, or lost the \
            tracer's variables. For a test that uses no GPU, pass --allow-no-gpu"
            .into(),
        ProfilerWindowNeverOpened => NO_WINDOW.into(),
        DeviceLaunch(text) => {
            format!("{text}. To judge only what the host launched, pass --allow-device-launches")
        }
        Incomplete(text) => format!("the trace is not complete: {text}"),
        NoSnapshot(path) => format!("there is no snapshot {} yet", path.display()),
        TraceTooOld => {
            "the snapshot holds allocations, and a trace of launchtrace 0.1 has none: record again"
                .into()
        }
        FindingsUnseen(ids) => format!("{}, so --deny cannot be judged", findings::unseen(ids)),
        NoCallSelected => "--only and --skip leave no call for the snapshot".into(),
        NoGpuWork => "nothing ran on a GPU. For a test that uses none, pass --allow-no-gpu".into(),
        NoGpuWorkForListedCalls => "nothing ran on a GPU, yet the snapshot lists calls. \
            If that is intended, delete it"
            .into(),
        InRule { rule, unknown } => format!("{rule}: {}", self::unknown(unknown)),
        BudgetInDoubt(why) => format!("a [[binary]] budget cannot be checked: {}", doubt(why)),
        UnreadImages {
            binary,
            images,
            reasons,
        } => format!(
            "{} of {} cannot be read: {}",
            count(*images, "image"),
            binary.display(),
            reasons.iter().format(", ")
        ),
        NoKernelsToRecord => "there are no kernels to record".into(),
        NoKernelsToCompare => "there are no kernels to compare".into(),
    }
}

fn unknown(unknown: &Unknown) -> String {
    match unknown {
        Unknown::Step {
            item,
            meant,
            kernel,
        } => {
            let or_kernel = |name| format!(" A kernel of that name is `kernel {name}`");
            let or_kernel = kernel.as_ref().map(or_kernel).unwrap_or_default();
            format!("unknown step `{item}`; did you mean `{meant}`?{or_kernel}")
        }
        Unknown::Figure { key, kernel } => format!("`{key}` is not known for {kernel}"),
        Unknown::Usage { key } => {
            format!("a trace of launchtrace 0.1 does not hold `{key}`: record again")
        }
        Unknown::Counters { kernel, call } => format!(
            "{kernel} in {call} has no counters: record with --counters, and make the call at \
             least twice outside a graph"
        ),
    }
}

pub fn doubt(doubt: &Doubt) -> String {
    use Doubt::*;
    match doubt {
        BinaryChanged(path) => format!("{} has changed since it was traced", path.display()),
        BinaryNotLoaded(path) => format!(
            "{} was not loaded when traced; its kernels are matched by name",
            path.display()
        ),
        BinariesMissing(paths) => {
            let paths = paths.iter().map(|path| path.display()).format(", ");
            format!("loaded when traced, but not here now: {paths}")
        }
        BinaryUnreadable(error) => error.clone(),
        TraceIncomplete(path) => format!(
            "{}: the trace is not complete, so launches may be missing",
            path.display()
        ),
        TracedProgramFailed(path) => format!(
            "{}: the program failed, so it may not have made all its launches",
            path.display()
        ),
        OnlySelectedCalls => "only the launches of the selected calls count".into(),
    }
}

pub fn note(note: &Note) -> String {
    use Note::*;
    match note {
        Trace(text) => text.clone(),
        NoExitStatus { process, others } => {
            let others = match others {
                0 => String::new(),
                more => format!(" and {more} more"),
            };
            format!(
                "no exit status was seen for {process}{others}: the counts are exact, but only the \
                 test runner knows of a kill"
            )
        }
        NoGpuAllowed => "nothing ran on a GPU, which --allow-no-gpu allows".into(),
        OtherThreads { kernels, ranges } => format!(
            "other threads launched {} in no range during {}; rules on ranges do not count those",
            count(*kernels, "kernel"),
            ranges.join(", ")
        ),
        OrderOfOwnSteps { rule, range } => format!(
            "{rule}: `order` judges only the own steps of {range}, and not its nested calls and \
             replays; --call makes it one call"
        ),
        UnlistedArchitecture { found, nearest } => {
            format!("the snapshot does not list {found}, so it is held to {nearest}")
        }
        Finding(finding, is_accepted) => {
            let lead = if *is_accepted {
                "the snapshot accepts"
            } else {
                "warning"
            };
            format!(
                "{lead} {}: {}",
                findings::heading(finding),
                findings::message(finding)
            )
        }
        FindingsUnseen(ids) => findings::unseen(ids),
        Varied(Variation {
            section,
            fact,
            values,
        }) => match (fact, values) {
            (None, _) => format!("optional in {section}: what only some runs did"),
            (Some(fact), Some([old, new])) => {
                format!("free {fact} in {section}: one run had {old}, and another {new}")
            }
            (Some(fact), None) => format!("free {fact} in {section}: the runs differed"),
        },
        Runs {
            count,
            has_settled: true,
        } => format!("ran the program {count} times, until two runs agreed"),
        Runs {
            count,
            has_settled: false,
        } => format!(
            "ran the program {count} times, and no two runs agreed; if a check yet fails on something \
             that varies, --update --widen frees it"
        ),
        RunFailed(number, why) => {
            let why = why.first().map_or("the program failed".into(), obstacle);
            format!("run {number} is left out, and the earlier ones stand: {why}")
        }
        SizesNotJudged(sections) => format!(
            "not judged: sizes in {} that are from a GPU with another number of SMs, and are no multiple of it",
            count(*sections, "section")
        ),
        MemoryNotJudged => {
            "not judged: memory that is never freed differs, but so do the calls or their \
             order, and a pool's growth follows those; an update on all the tests holds it again"
                .into()
        }
        FactsNotHeld(all) => format!("the snapshot lacks {}; --update adds them", facts(all)),
        FactsAdded(all) => format!("the snapshot now holds {}", facts(all)),
        CallsNotJudged(calls) => format!(
            "not judged: {} of the snapshot that this run leaves out",
            count(*calls, "call")
        ),
        FindingsGone(findings) => format!(
            "the snapshot accepts {} that this run lacks; after --update, one that comes back fails",
            count(*findings, "finding")
        ),
        CallsKept(calls) => format!(
            "kept as they were: {} that this run leaves out",
            count(*calls, "call")
        ),
        SequencesKept(section) => format!(
            "{section} keeps the sequences that did not occur, which may be other tests'; \
             an update without --subset removes those that are not"
        ),
        SelectionRemembered(lines) => format!("the snapshot now remembers {}", lines.join(" ")),
    }
}

fn facts(facts: &Facts) -> String {
    let nouns = facts.iter().map(|fact| match fact {
        Fact::DistinguishingArguments => "template arguments",
        Fact::WholeNames => "whole kernel names",
        Fact::LaunchAttributes => "launch attributes",
        Fact::Waits => "host waits between calls",
        Fact::FailedCalls => "refused launches",
        Fact::Usage => "allocations, prefetches, polls",
        other => other.into(),
    });
    nouns.format(", ").to_string()
}

/// A line such as `added: NAME` for the first `limit` of each kind of change.
pub fn changes(changes: &Changes, limit: usize) -> Vec<String> {
    let kinds = [
        ("added", &changes.added),
        ("changed", &changes.changed),
        ("removed", &changes.removed),
    ];
    let mut lines = Vec::new();
    for (verb, names) in kinds {
        let shown = names.iter().take(limit);
        lines.extend(shown.map(|name| format!("{verb}: {name}")));
        if names.len() > limit {
            let more = number((names.len() - limit) as u64);
            lines.push(format!("{verb}: {more} more; --all shows them"));
        }
    }
    lines
}

/// The words before the command with `--update`.
pub fn remedy(remedy: Remedy) -> &'static str {
    match remedy {
        Remedy::WriteSnapshot => "To write the snapshot:",
        Remedy::AcceptChange | Remedy::AcceptOrWiden => "If the change is intended, accept it:",
    }
}
