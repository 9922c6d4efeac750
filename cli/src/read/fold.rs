//! Lists each instance's operations, and folds instances that agree into calls.

use std::hash::{Hash, Hasher};

use rustc_hash::{FxHashMap, FxHasher};

use crate::model::{CallData, Dim3, Gpu, Id, Instance, Interner, Op, Shape, Table, Trace, Work};

pub fn fold(trace: &mut Trace, split: bool) {
    list_members(trace);
    trace.calls = calls(trace, split);
}

/// A counting sort of the operations by instance.
fn list_members(trace: &mut Trace) {
    for instance in trace.ops.values().iter().filter_map(|op| op.instance) {
        trace.instances[instance].members_end += 1;
    }
    let mut total = 0;
    for instance in trace.instances.values_mut() {
        // For now, where its next member goes.
        (instance.members_end, total) = (total, total + instance.members_end);
    }
    trace.members = vec![Id::at(0); total as usize];
    for op in trace.ops.ids() {
        if let Some(instance) = trace.ops[op].instance {
            let next = &mut trace.instances[instance].members_end;
            trace.members[*next as usize] = op;
            *next += 1;
        }
    }
}

/// What must agree for two steps to fold.
type StepKey = (Shape, Option<(Dim3, u64)>);

fn step_key(work: &Work, split: bool) -> StepKey {
    let size = work
        .launch()
        .map_or(([0; 3], work.bytes().unwrap_or(0)), |launch| {
            (launch.grid, launch.shared_dynamic.into())
        });
    (work.shape(), split.then_some(size))
}

fn gpu_of(instance: Instance<'_>) -> Option<Id<Gpu>> {
    instance.ops().find_map(|op| op.work().launch()?.gpu)
}

fn calls(trace: &Trace, split: bool) -> Table<CallData> {
    let mut keys = Interner::default();
    let keys: Vec<Id<StepKey>> = trace
        .works
        .values()
        .iter()
        .map(|work| keys.id(step_key(work, split)))
        .collect();
    let key = |op: Op<'_>| keys[op.work_id().index()];
    let mut programs = Interner::default();
    let programs: Vec<_> = trace
        .processes
        .values()
        .iter()
        .map(|process| programs.id(&process.program))
        .collect();

    let mut calls: Vec<CallData> = Vec::new();
    let mut known = FxHashMap::default();
    for id in trace.instances.ids() {
        let instance = Instance::new(trace, id);
        let (origin, process) = (instance.origin(), instance.process());
        let gpu = gpu_of(instance).or(trace.processes[process].gpus.first().copied());
        let mut hasher = FxHasher::default();
        instance.ops().for_each(|op| key(op).hash(&mut hasher));
        let mut identity = (
            programs[process.index()],
            gpu,
            origin.name,
            origin.path,
            origin.mode,
            hasher.finish(),
        );
        let call = loop {
            let call = *known.entry(identity).or_insert_with(|| {
                calls.push(CallData {
                    gpu,
                    instances: Vec::new(),
                });
                calls.len() - 1
            });
            let first = calls[call]
                .instances
                .first()
                .map(|&first| Instance::new(trace, first));
            if first.is_none_or(|first| first.ops().map(key).eq(instance.ops().map(key))) {
                break call;
            }
            // Two sequences share a hash.
            identity.5 = identity.5.wrapping_add(1);
        };
        calls[call].instances.push(id);
    }

    let began = |id| (Instance::new(trace, id).op(0).host().start, id);
    calls
        .iter_mut()
        .for_each(|call| call.instances.sort_unstable_by_key(|&id| began(id)));
    calls.sort_unstable_by_key(|call| began(call.instances[0]));
    calls.into_iter().collect()
}
