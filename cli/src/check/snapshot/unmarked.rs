//! Groups the unmarked work of a process with several threads in a way that no schedule changes.
//!
//! The model ends such a group at a wait by any thread, wherever that happens to fall. Here only
//! the thread's own order counts: a group ends at its next wait or marked call. What it never
//! waits for may be its share of a pool's tasks, so each of those steps stands alone.

use rustc_hash::FxHashMap;

use crate::model::{FoundBy, Gpu, Id, Instance, Process, Trace, Work};
use crate::select::{Glob, Selection};

/// The processes in which several threads submit or wait.
pub struct Threaded<'t> {
    trace: &'t Trace,
    processes: Vec<bool>,
}

#[derive(PartialEq, Eq, Hash)]
pub struct Group<'t> {
    pub program: &'t str,
    pub gpu: Option<Id<Gpu>>,
    pub name: &'t str,
    pub works: Vec<Id<Work>>,
}

fn is_unmarked(instance: Instance<'_>) -> bool {
    instance.origin().found_by == FoundBy::Sync
}

impl<'t> Threaded<'t> {
    pub fn find(trace: &'t Trace) -> Self {
        let mut first_threads = vec![None; trace.processes.len()];
        let mut processes = vec![false; trace.processes.len()];
        for op in trace.ops() {
            let at = op.process().index();
            processes[at] |= *first_threads[at].get_or_insert(op.thread()) != op.thread();
        }
        Threaded { trace, processes }
    }

    /// Whether the instance's work is in [`Self::groups`] instead.
    pub fn regroups(&self, instance: Instance<'_>) -> bool {
        is_unmarked(instance) && self.processes[instance.process().index()]
    }

    /// The distinct groups that are selected, and how often each occurs.
    pub fn groups(&self, selection: &Selection) -> FxHashMap<Group<'t>, u64> {
        let mut groups = FxHashMap::default();
        let mut close = |process, works| {
            if let Some(group) = self.group(process, works) {
                *groups.entry(group).or_insert(0) += 1;
            }
        };
        let mut open: FxHashMap<(Id<Process>, u32), Vec<Id<Work>>> = FxHashMap::default();
        // One thread's direct operations are stored in the order in which it made them.
        for op in self
            .trace
            .ops()
            .filter(|op| self.processes[op.process().index()])
        {
            let works = open.entry((op.process(), op.thread())).or_default();
            let unmarked = op.instance().is_none_or(is_unmarked);
            if unmarked {
                works.push(op.work_id());
            }
            if !works.is_empty() && (!unmarked || op.work().is_sync()) {
                close(op.process(), std::mem::take(works));
            }
        }
        for ((process, _), works) in open {
            works
                .into_iter()
                .for_each(|work| close(process, vec![work]));
        }
        let any = |globs: &[Glob], name| globs.iter().any(|glob| glob.matches(name));
        groups.retain(|group: &Group, _| {
            (selection.only.is_empty() || any(&selection.only, group.name))
                && !any(&selection.skip, group.name)
        });
        groups
    }

    /// Named after its first kernel, as the model does. A wait alone is no group.
    fn group(&self, process: Id<Process>, works: Vec<Id<Work>>) -> Option<Group<'t>> {
        let (trace, process) = (self.trace, &self.trace.processes[process]);
        let first = Some(&trace.works[*works.first()?]).filter(|work| !work.is_sync())?;
        let launch = works.iter().find_map(|&work| trace.works[work].launch());
        Some(Group {
            program: &process.program,
            gpu: launch
                .and_then(|launch| launch.gpu)
                .or(process.gpus.first().copied()),
            name: launch.map_or(first.kind(), |launch| {
                &trace.kernels[launch.kernel].names.base_name
            }),
            works,
        })
    }
}
