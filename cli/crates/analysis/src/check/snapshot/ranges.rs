//! Describes what a trace's ranges use, and the order of the calls in them.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;
use launchtrace_model::summary::{Child, Predecessor, QueuedUse, Resource};
use launchtrace_model::{Id, Interner, Mode, PATH_SEPARATOR, Path, Process, Text, Trace};
use launchtrace_names::calls::without_build;
use rustc_hash::FxHashMap;

use super::contents::{NO_RANGE, Topic};
use crate::check::detail::Detail;
use crate::check::facts::{Fact, Facts};
use crate::check::step::{Kind, Step, Steps, spell};

/// Memory that is kept is a leak, and no allocator's growth, if a call takes some in each of at least this many instances.
const LEAKING_INSTANCES: u64 = 3;

/// One sequence of a section.
pub struct Entry {
    pub process: Id<Process>,
    pub title: Text,
    pub topic: Topic,
    pub steps: Steps,
    pub count: Option<u64>,
}

/// `path › name`, with nothing that follows the build.
pub fn title<'n>(names: impl IntoIterator<Item = &'n str>) -> Text {
    spell(&names.into_iter().map(without_build).join(PATH_SEPARATOR))
}

/// The uses of one kind in a range.
struct Tally {
    process: Id<Process>,
    count: u64,
    bytes: BTreeSet<u64>,
}

/// `programs` gives what each process is listed as.
pub fn uses(
    trace: &Trace,
    facts: &Facts,
    programs: &[Text],
    steps: &mut Interner<Step>,
) -> Vec<Entry> {
    let uses = &trace.summary.range_uses;
    let is_kept = |resource| matches!(resource, Resource::Allocation { is_kept: true, .. });
    let mut kept = FxHashMap::<_, [u64; 2]>::default();
    for used in uses {
        let [kept, instances] = kept.entry((used.process, used.range)).or_default();
        *kept += u64::from(is_kept(used.resource)) * used.count;
        *instances += u64::from(used.resource == Resource::Instance) * used.count;
    }
    let mut tallies = BTreeMap::new();
    for used in uses {
        let leaks =
            |&[kept, instances]: &[u64; 2]| instances >= LEAKING_INSTANCES && kept >= instances;
        let may_be_growth =
            is_kept(used.resource) && !kept.get(&(used.process, used.range)).is_some_and(leaks);
        let topic = if may_be_growth {
            Topic::Kept
        } else {
            Topic::Uses
        };
        let words;
        let (kind, name, bytes, needed): (_, &str, _, &[Fact]) = match used.resource {
            _ if may_be_growth && trace.processes[used.process].pools_its_memory() => continue,
            Resource::Allocation { memory, bytes, .. } => (
                Kind::Allocation,
                memory.into(),
                Some(bytes),
                &[Fact::Allocations, Fact::Usage],
            ),
            Resource::Prefetch { bytes } => {
                (Kind::Prefetch, "", Some(bytes), &[Fact::Uses, Fact::Usage])
            }
            Resource::Instantiation => (Kind::Instantiation, "", None, &[Fact::Uses]),
            Resource::GraphUpdate => (Kind::GraphUpdate, "", None, &[Fact::Uses]),
            Resource::Poll => (Kind::Poll, "", None, &[Fact::Uses, Fact::Usage]),
            Resource::HostFunction => (Kind::HostFunction, "", None, &[Fact::Uses]),
            Resource::WaitValue => (Kind::WaitValue, "", None, &[Fact::Uses]),
            Resource::WaitEvent(event) => (
                Kind::WaitEvent,
                event.into(),
                None,
                &[Fact::Streams, Fact::Usage],
            ),
            Resource::AfterEvent(earlier) => {
                words = predecessor_name(trace, used.range, earlier);
                (Kind::Follows, &words, None, &[Fact::Streams, Fact::Usage])
            }
            Resource::JoinedByWait | Resource::MissedByWait => (
                Kind::HostWait,
                match used.resource {
                    Resource::JoinedByWait => "reaches it through an event",
                    _ => "after it is for an event that misses it",
                },
                None,
                &[Fact::Streams, Fact::Usage],
            ),
            Resource::SwitchBefore(back) => {
                words = format!("from the call before, to {}", stream_name(back));
                (Kind::StreamSwitch, &words, None, &[Fact::Streams])
            }
            Resource::SwitchAfter(back) => {
                words = format!("in a wait after it, to {}", stream_name(back));
                (Kind::StreamSwitch, &words, None, &[Fact::Streams])
            }
            Resource::SwitchInUse {
                used,
                is_before,
                back,
                is_on_default,
            } => {
                let side = if is_before { "before" } else { "after" };
                let stream = match is_on_default {
                    true => "the default stream".into(),
                    false => stream_name(back),
                };
                words = format!("in {used} {side} it, to {stream}");
                let needed: &[Fact] = match used {
                    QueuedUse::Allocation | QueuedUse::Free => {
                        &[Fact::Streams, Fact::Allocations, Fact::Usage]
                    }
                    _ => &[Fact::Streams, Fact::Uses, Fact::Usage],
                };
                (Kind::StreamSwitch, &words, None, needed)
            }
            Resource::FurtherStream => (
                Kind::StreamSwitch,
                "between its instances",
                None,
                &[Fact::Streams],
            ),
            Resource::AfterLegacy | Resource::BeforeLegacy => (
                Kind::BlockingStream,
                match used.resource {
                    Resource::AfterLegacy => "after the default stream",
                    _ => "before the default stream",
                },
                None,
                &[Fact::Streams, Fact::Usage],
            ),
            Resource::OnStream { .. }
            | Resource::Handover { .. }
            | Resource::Weave { .. }
            | Resource::FirstCall { .. }
            | Resource::Instance => continue,
        };
        if needed.iter().all(|fact| facts.contains(fact)) {
            let title = used
                .range
                .map_or(NO_RANGE.into(), |_| title(trace.path_names(used.range)));
            let tally = tallies
                .entry((
                    &programs[used.process.index()],
                    title,
                    topic,
                    kind,
                    Text::from(name),
                ))
                .or_insert(Tally {
                    process: used.process,
                    count: 0,
                    bytes: BTreeSet::new(),
                });
            tally.count += used.count;
            tally
                .bytes
                .extend(bytes.filter(|_| facts.contains(&Fact::Sizes)));
        }
    }
    let entry = |((_, title, topic, kind, name), tally): ((_, _, _, _, Text), Tally)| {
        let bytes = tally.bytes.iter().map(|&bytes| [bytes, 1, 1]).collect();
        let details = Vec::from_iter((!tally.bytes.is_empty()).then_some(Detail::Bytes(bytes)));
        Entry {
            process: tally.process,
            title,
            topic,
            steps: Steps::from_iter([steps.id(Step::new(kind, &name, details))]),
            // How often a thread has to ask, if at all, depends on the GPU's speed.
            count: (kind != Kind::Poll).then_some(tally.count),
        }
    };
    tallies.into_iter().map(entry).collect()
}

/// The call's title, without the ranges that lie around `own` too.
pub fn predecessor_name(trace: &Trace, own: Path, earlier: Predecessor) -> String {
    let [own, names] = [own, Some(earlier.call)].map(|path| trace.path_names(path));
    let around = own.iter().zip(&names[..names.len() - 1]);
    let common = around.take_while(|(own, other)| own == other).count();
    let which = if earlier.is_stale { "an earlier " } else { "" };
    format!("{which}{}", title(names[common..].iter().copied()))
}

fn stream_name(back: Option<u8>) -> String {
    back.map_or("a new stream".into(), |back| {
        format!("the stream {back} back")
    })
}

pub fn orders(trace: &Trace, steps: &mut Interner<Step>) -> Vec<Entry> {
    let name = |child: &Child| {
        let name = child
            .name
            .map_or("its own steps".into(), |name| title([&*trace.names[name]]));
        let mode = if child.mode == Mode::Replay {
            " (replay)"
        } else {
            ""
        };
        format!("{name}{mode}")
    };
    let first = |child: &Child| {
        child
            .kernel
            .map(|kernel| &trace.kernels[kernel].names.base_name)
    };
    let entries = trace.summary.range_orders.iter().map(|order| {
        let starts = order
            .children
            .iter()
            .map(|child| (name(child), first(child)))
            .unique();
        let starts = starts.counts_by(|(name, _)| name);
        let line = |child| match (name(child), first(child)) {
            (name, Some(kernel)) if starts[&name] > 1 => format!("{name}, from {kernel}"),
            (name, _) => name,
        };
        let lines = order.children.iter().map(line).dedup();
        Entry {
            process: order.process,
            title: title(trace.path_names(Some(order.range))),
            topic: Topic::Order,
            steps: lines
                .map(|line| steps.id(Step::new(Kind::Then, &spell(&line), Vec::new())))
                .collect(),
            count: None,
        }
    });
    entries.filter(|entry| entry.steps.len() > 1).collect()
}
