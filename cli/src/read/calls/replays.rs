//! Hands on a launch of a graph as instances of the calls that were captured in it.

use std::rc::Rc;

use super::script::{LaunchPlace, Script};
use super::{Caller, Grouper, ThreadId};
use crate::model::summary::RangeInstance;
use crate::model::{Mode, Operation, Path, Site, Span};
use crate::read::builder::Builder;
use crate::read::sink::{Finished, OpenInstance, Replay};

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
    pub fn replay(&mut self, builder: &mut Builder<'_>, caller: Caller, run: &GraphRun) {
        self.end_group(builder, caller.thread);
        let (script, thread) = (&*run.script, &mut self.threads[caller.thread]);
        let clues = self.stacks.clues(builder.tables, caller.stack, None);
        let clues = clues.as_deref();
        let place = LaunchPlace {
            path: thread.ranges.whole_path(builder.tables),
            source: clues.and_then(|clues| clues.source),
        };
        let replay = script.replay(builder.tables, &self.templates, place);
        let Some(last) = script.steps.last() else {
            return;
        };
        let mut last_call = builder.tables.origins.table[replay.origins[last.part as usize]];

        // A call that `--call` chose around the launch takes all but the captured calls that it
        // chose too.
        let mut taken: Vec<Option<OpenInstance>> = Vec::new();
        if !self.request.calls.is_empty()
            && let Some(mark) = thread.mark(clues)
            && thread.label(builder.tables, &mark, clues).chosen
        {
            let stays =
                |part: &Option<_>| part.is_some_and(|it| self.templates.table[it].label.chosen);
            let stays: Vec<bool> = script.parts.iter().map(stays).collect();
            if stays.contains(&false) {
                let call = thread.call(builder, &mut self.templates, &mark, clues);
                let instance = call.add_replay(builder, run.host, place.path);
                taken.extend(stays.iter().map(|stays| (!stays).then_some(instance)));
                last_call = call.label.direct();
            }
        }
        thread.loose.note_call(builder, last_call);
        if self.request.contents {
            self.count_contents(builder, caller.thread, run, place.path);
        }
        let is_counted = taken.is_empty()
            && run.joined.is_empty()
            && (builder.sink).count_replay(builder.tables, &replay, run.site, run.host);
        if is_counted {
            note_counted(builder, run);
        } else {
            hand_on(builder, run, &replay, &taken);
        }
    }

    fn count_contents(
        &mut self,
        builder: &mut Builder<'_>,
        thread: ThreadId,
        run: &GraphRun,
        launched_from: Path,
    ) {
        for (&shape, &count) in run
            .script
            .contents
            .iter()
            .filter(|_| launched_from.is_some())
        {
            (self.threads[thread].ranges).count(builder.tables, shape, count);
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

/// Logs what [`Builder::step`] would have, for a launch that the sink took as a whole.
fn note_counted(builder: &mut Builder<'_>, run: &GraphRun) {
    builder.log.totals += run.script.totals;
    builder.log.instances += run.script.parts.len() as u64;
    builder.log.note_thread(run.site.thread);
    for &kernel in &run.script.launchers {
        builder.log.note_launcher(kernel);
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
            builder.step(Some(instance), &op);
            continue;
        }
        let instance = *instances[part].get_or_insert_with(|| builder.begin_instance());
        builder.step(Some(instance), &op);
        steps_left[part] -= 1;
        if steps_left[part] == 0 {
            let finished = Finished {
                origin: replay.origins[part],
                host: run.host,
                query_time: 0,
                scattered: false,
            };
            builder.finish(instance, finished);
        }
    }
}
