//! Hands on a launch of a graph as instances of the calls that were captured in it.

use std::rc::Rc;

use launchtrace_model::summary::RangeInstance;
use launchtrace_model::{Lines, Mode, Operation, Path, Site, Span};

use super::context::CallContext;
use super::script::{LaunchPlace, Script};
use super::{Caller, Grouper};
use crate::builder::Builder;
use crate::sink::{Finished, OpenInstance, Replay, ReplayStep};

/// One launch of a graph.
pub struct GraphRun {
    pub script: Rc<Script>,
    pub site: Site,
    pub host: Span,
    /// One for each of the script's steps. It is empty if the GPU recorded none of them.
    pub joined: Vec<Operation>,
}

impl GraphRun {
    /// The operation of a step that has no GPU record.
    pub fn untimed(&self, step: usize) -> Operation {
        Operation {
            work: self.script.steps[step].work,
            site: self.site,
            host: self.host,
            gpu: None,
        }
    }
}

impl Grouper<'_> {
    pub fn replay(
        &mut self,
        builder: &mut Builder<'_>,
        caller: Caller,
        stream: u32,
        run: &GraphRun,
    ) {
        if self.is_paused {
            return pass_over(builder, run);
        }
        let found = self.locate(builder, caller, Some(stream), None);
        let (at, script) = (&found, &*run.script);
        self.note_submission(at, stream);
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
                let call = self.call(builder, at, mark);
                let instance = call.add_replay(builder, run.host, place.trail.path);
                taken.extend(stays.iter().map(|stays| (!stays).then_some(instance)));
                last_call = call.label.direct();
            }
        }
        self.threads[at.owner()].loose.note_call(builder, last_call);
        if self.request.contents {
            self.count_contents(builder, at, run, place.trail.path);
        }
        let is_counted = taken.is_empty()
            && run.joined.is_empty()
            && (builder.sink).count_replay(builder.tables, &replay, run.site, run.host);
        if is_counted {
            builder.log.instances += script.parts.len() as u64;
            pass_over(builder, run);
        } else {
            hand_on(builder, run, &replay, &taken);
        }
    }

    fn count_contents(
        &mut self,
        builder: &mut Builder<'_>,
        at: &CallContext,
        run: &GraphRun,
        launched_from: Path,
    ) {
        for (&shape, &count) in run
            .script
            .contents
            .iter()
            .filter(|_| launched_from.is_some())
        {
            self.count_inside(builder, at, shape, count);
        }
        for (node, contents) in &run.script.captured_ranges {
            let instance = RangeInstance {
                node: *node,
                mode: Mode::Replay,
                launched_from,
                contents: contents.clone().into_iter().collect(),
            };
            builder.sink.range_contents(instance, run.host.start);
        }
    }
}

/// Logs what [`Builder::step`] would have, for a launch whose steps the sink is not given.
fn pass_over(builder: &mut Builder<'_>, run: &GraphRun) {
    builder.log.totals += run.script.totals;
    builder.log.totals.confirmed += run
        .joined
        .iter()
        .filter(|op| op.gpu.is_some() && builder.tables.work(op.work).launch().is_some())
        .count() as u64;
    for &kernel in &run.script.launchers {
        builder.log.note_launcher(kernel);
    }
}

#[inline]
fn hand_on_step(
    builder: &mut Builder<'_>,
    instance: OpenInstance,
    op: &Operation,
    step: &ReplayStep,
) {
    builder.step(Some(instance), op);
    if let own @ Some(_) = step.source {
        let lines = Lines { own, inner: None };
        builder
            .sink
            .lines(builder.tables, Some(instance), op, lines);
    }
}

/// `taken` gives, for some of the launch's parts, an instance that they join instead.
fn hand_on(
    builder: &mut Builder<'_>,
    run: &GraphRun,
    replay: &Replay,
    taken: &[Option<OpenInstance>],
) {
    let mut steps_left = vec![0_usize; replay.origins.len()];
    for step in replay.steps.iter() {
        steps_left[step.part as usize] += 1;
    }
    let mut instances = vec![None; replay.origins.len()];
    for (position, step) in replay.steps.iter().enumerate() {
        let op = run.joined.get(position).copied();
        let (op, part) = (op.unwrap_or(run.untimed(position)), step.part as usize);
        if let Some(&Some(instance)) = taken.get(part) {
            hand_on_step(builder, instance, &op, step);
            continue;
        }
        let instance = *instances[part].get_or_insert_with(|| builder.begin_instance());
        hand_on_step(builder, instance, &op, step);
        steps_left[part] -= 1;
        if steps_left[part] == 0 {
            let finished = Finished {
                origin: replay.origins[part],
                raw: replay.raw[part],
                host: run.host,
                query_time: 0,
            };
            builder.finish(instance, finished);
        }
    }
}
