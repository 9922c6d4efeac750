//! Hands on a launch of a graph as instances of the calls that were captured in it.

use std::collections::BTreeSet;
use std::rc::Rc;

use itertools::Either;
use launchtrace_model::summary::Resource;
use launchtrace_model::{InAndBefore, Lines, MemoryKind, Operation, Site, Span, Usage, UsageKind};

use super::links::Link;
use super::script::{LaunchPlace, Script};
use super::{Caller, Grouper};
use crate::builder::Builder;
use crate::order::{Ordering, Point, Stream};
use crate::sink::{Finished, OpenInstance, Replay, ReplayStep};

/// One launch of a graph.
pub struct GraphRun {
    pub script: Rc<Script>,
    pub site: Site,
    pub host: Span,
    /// The operation of each step of the script, or nothing if the GPU recorded none of them.
    pub joined: Vec<Operation>,
    /// The kernels among those operations that have no time.
    pub untimed_kernels: u64,
    /// The graph's nodes that run a host function or wait for a value, and where its uses stand.
    pub uses: Vec<Resource>,
}

impl GraphRun {
    /// The operation of a step that has no GPU record.
    pub fn untimed(&self, step: usize) -> Operation {
        self.script.steps[step].untimed(self.site, self.host)
    }

    /// Gives each step its operation, with no record yet.
    #[inline(never)]
    pub fn list_untimed(&mut self) {
        let steps = self.script.steps.iter();
        self.joined = steps
            .map(|step| step.untimed(self.site, self.host))
            .collect();
    }
}

impl Grouper<'_> {
    pub fn replay(
        &mut self,
        builder: &mut Builder<'_>,
        caller: Caller,
        stream: u32,
        run: &mut GraphRun,
    ) {
        count(builder, run);
        if self.is_paused {
            return;
        }
        let found = self.locate(builder, caller, Some(stream), None);
        let (at, script) = (&found, &*Rc::clone(&run.script));
        self.note_submission(at, stream);
        self.note_activity(at);
        let stream = self.stream(stream);
        self.end_group(builder, at.owner());
        let place = LaunchPlace {
            trail: (self.threads[at.thread].ranges).whole_trail(builder.tables, &self.naming),
            source: at.source(),
        };
        let replay = script.replay(builder.tables, &self.templates, place);
        let Some(last) = script.steps.last() else {
            return;
        };
        let mut last_call = builder.tables.origins.table[replay.origins[last.part as usize]];

        // If the graph is launched inside a `--call` or XLA call, its work joins that call.
        // Captured calls that also match `--call` stay separate.
        let mut taken: Vec<Option<OpenInstance>> = Vec::new();
        if let Some(mark) = self.mark(at).filter(|mark| mark.takes_replays()) {
            let stays = |part: &Option<_>| {
                part.is_some_and(|template| self.templates.table[template].label.chosen)
            };
            let stays: Vec<bool> = script.parts.iter().map(stays).collect();
            if stays.contains(&false) {
                let host = self.threads[mark.holder].clock.around(run.host);
                let call = self.call(builder, at, mark);
                let instance = call.add_replay(builder, host, place.trail.path);
                taken.extend(stays.iter().map(|stays| (!stays).then_some(instance)));
                last_call = call.label.direct();
                builder.add_usage(instance, self.claim_usage(at, Some(mark), false));
            }
        }
        self.threads[at.owner()].loose.note_call(builder, last_call);
        if self.request.steady.is_some() {
            let call =
                |builder: &Builder, part: usize| builder.tables.origins.table[replay.origins[part]];
            let first = if taken.is_empty() {
                call(builder, 0)
            } else {
                last_call
            };
            self.enter_call(builder, at, first, script.steps[0].work, stream);
            self.threads[at.owner()].last_instance = None;
            if script.parts.len() > 1 && self.is_steady(at) {
                self.hold_edges(builder, script, &replay);
            }
            for &(part, amount) in &script.allocations {
                let (memory, bytes) = (MemoryKind::Pool, amount.bytes);
                let resource = Resource::Allocation {
                    memory,
                    bytes,
                    is_kept: false,
                };
                self.hold_node(builder, at, call(builder, part), resource);
            }
            for &resource in &run.uses {
                self.hold_node(builder, at, first, resource);
            }
        }
        self.each_contents(builder, at, |contents| {
            contents.add_graph(&script.contents, stream)
        });
        for (node, contents) in &script.captured_ranges {
            contents.hand_on(builder.sink, *node, Some(place.trail.path), run.host.start);
        }
        let usage = self.claim_usage(at, None, false);
        let is_counted = taken.is_empty()
            && usage.is_none()
            && script.allocations.is_empty()
            && run.joined.is_empty()
            && (builder.sink).count_replay(builder.tables, &replay, run.site, run.host);
        if is_counted {
            builder.log.instances += script.parts.len() as u64;
        } else {
            hand_on(builder, run, &replay, &taken, stream, usage);
        }
    }
}

/// Counts a launch's operations among those of the whole trace.
fn count(builder: &mut Builder<'_>, run: &GraphRun) {
    if run.script.has_unnamed_kernel && !run.joined.is_empty() {
        return run.joined.iter().for_each(|op| builder.count(op));
    }
    let totals = run.script.totals;
    builder.log.totals += totals;
    if !run.joined.is_empty() {
        builder.log.totals.confirmed += totals.kernels - run.untimed_kernels;
    }
    for &kernel in &run.script.launchers {
        builder.log.note_launcher(kernel);
    }
}

/// `taken` gives, for some of the launch's parts, an instance that they join instead. `before` is
/// what the thread used before the launch.
fn hand_on(
    builder: &mut Builder<'_>,
    run: &mut GraphRun,
    replay: &Replay,
    taken: &[Option<OpenInstance>],
    stream: Option<Stream>,
    mut before: Option<Box<InAndBefore<Usage>>>,
) {
    if run.joined.is_empty() {
        run.list_untimed();
    }
    let script = &*run.script;
    let mut instances = vec![None; replay.origins.len()];
    let mut host_call = taken
        .iter()
        .flatten()
        .next()
        .zip(stream)
        .map(|(&instance, stream)| TakingCall::new(builder, instance, stream));
    // A call that takes the work follows each step's edges.
    let lengths = match taken {
        [] => Either::Left(script.stretches.iter().copied()),
        _ => Either::Right(script.steps.iter().map(|_| 1)),
    };
    let mut end = 0;
    for length in lengths {
        end += length;
        let (ops, last) = (&mut run.joined[end - length..end], length - 1);
        let step = &script.steps[end - 1];
        let part = step.part as usize;
        let taker = taken.get(part).copied().flatten();
        let instance = taker
            .unwrap_or_else(|| *instances[part].get_or_insert_with(|| builder.begin_instance()));
        if let Some(call) = &mut host_call {
            ops[last] = call.follow(builder, script, step, ops[last], taker.is_some());
        }
        builder.sink.steps(builder.tables, Some(instance), ops);
        if let own @ Some(_) = step.source {
            let lines = Lines { own, inner: None };
            (builder.sink).lines(builder.tables, Some(instance), &ops[last], lines);
        }
        builder.add_usage(instance, before.take());
        if !step.is_last {
            continue;
        }
        for &(_, amount) in script.allocations.iter().filter(|&&(of, _)| of == part) {
            builder.state(instance).usage.get_or_insert_default().inside[UsageKind::Allocation] +=
                amount;
        }
        if taker.is_none() {
            builder.state(instance).graph_streams = script.streams[part];
            let finished = Finished::replay(replay.origins[part], replay.raw[part], run.host);
            builder.finish(instance, finished);
        }
    }
    host_call.into_iter().for_each(|call| call.end(builder));
}

/// A call that takes the work of a graph. The first chain runs on the stream of the launch, and the
/// others fork from that stream and join it.
struct TakingCall {
    instance: OpenInstance,
    stream: Stream,
    forked: BTreeSet<u32>,
}

impl TakingCall {
    const START: Point = Point::Node(None);

    fn new(builder: &mut Builder<'_>, instance: OpenInstance, stream: Stream) -> Self {
        builder
            .state(instance)
            .order
            .apply(Ordering::Record(stream, Self::START));
        TakingCall {
            instance,
            stream,
            forked: BTreeSet::new(),
        }
    }

    /// Follows one step's edges, and places the step if it is the call's own.
    fn follow(
        &mut self,
        builder: &mut Builder<'_>,
        script: &Script,
        step: &ReplayStep,
        op: Operation,
        is_own: bool,
    ) -> Operation {
        let only_chain = Link::default();
        let link = script
            .links
            .as_ref()
            .map_or(&only_chain, |links| &links[step.node as usize]);
        let stream = if link.chain == 0 {
            self.stream
        } else {
            Stream::of_chain(link.chain)
        };
        let order = &mut builder.state(self.instance).order;
        if link.chain != 0 && self.forked.insert(link.chain) {
            order.apply(Ordering::Await(stream, Self::START));
        }
        link.enter(order, stream);
        let op = if is_own {
            builder.place(self.instance, Some(stream), &op, false)
        } else {
            op
        };
        link.leave(&mut builder.state(self.instance).order, stream, step.node);
        op
    }

    fn end(self, builder: &mut Builder<'_>) {
        let order = &mut builder.state(self.instance).order;
        for chain in self.forked {
            order.apply(Ordering::Record(Stream::of_chain(chain), Self::START));
            order.apply(Ordering::Await(self.stream, Self::START));
        }
    }
}
