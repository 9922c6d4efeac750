//! Every operation of a trace, for callers of the library. The verbs keep only the summary.

use super::{Call, Instance, InstanceData, Membership, Op, Operation, Trace};

#[derive(Debug, Default)]
pub(crate) struct Whole {
    /// The steps of each instance lie together.
    ops: Vec<Kept>,
    /// By number.
    instances: Vec<Option<KeptInstance>>,
    /// Positions in `ops`, in order of submission.
    order: Vec<u32>,
    /// For each call, the numbers of its instances in order of time.
    by_call: Vec<Vec<u32>>,
}

#[derive(Clone, Copy, Debug)]
struct Kept {
    data: Operation,
    instance: Option<u32>,
}

#[derive(Clone, Copy, Debug)]
struct KeptInstance {
    data: InstanceData,
    first_op: usize,
}

impl Whole {
    pub fn new(trace: &Trace) -> Self {
        Whole {
            instances: vec![None; trace.instance_count()],
            by_call: vec![Vec::new(); trace.calls().len()],
            ..Whole::default()
        }
    }

    /// Takes the operations in order of submission.
    pub fn add(&mut self, op: Op<'_>) {
        let mut kept = Kept {
            data: op.data,
            instance: None,
        };
        let Some(Membership { instance, step }) = op.membership else {
            self.order.push(self.ops.len() as u32);
            return self.ops.push(kept);
        };
        kept.instance = Some(instance.number as u32);
        let known = self.instances[instance.number as usize].get_or_insert_with(|| {
            let first_op = self.ops.len();
            self.ops.resize(first_op + instance.steps as usize, kept);
            self.by_call[instance.call.index()].push(instance.number as u32);
            KeptInstance {
                data: instance,
                first_op,
            }
        });
        let position = known.first_op + step as usize;
        self.ops[position] = kept;
        self.order.push(position as u32);
    }

    /// Puts in their place the waits that lasted so long that they came late.
    pub fn finish(mut self) -> Self {
        let ops = &self.ops;
        self.order
            .sort_by_key(|&at| ops[at as usize].data.host.start);
        self
    }

    fn instance(&self, number: usize) -> &KeptInstance {
        let known = self.instances[number].as_ref();
        known.expect("every instance has an operation")
    }
}

impl Trace {
    fn whole(&self) -> &Whole {
        static EMPTY: Whole = Whole {
            ops: Vec::new(),
            instances: Vec::new(),
            order: Vec::new(),
            by_call: Vec::new(),
        };
        let is_kept = self.whole.is_some() || self.processes.is_empty();
        assert!(is_kept, "a summary keeps no operations");
        self.whole.as_ref().unwrap_or(&EMPTY)
    }

    /// Every operation, in no promised order.
    pub fn ops(&self) -> impl ExactSizeIterator<Item = Op<'_>> {
        self.ops_in_order()
    }

    /// Every operation, in the order in which the host submitted them.
    pub fn ops_in_order(&self) -> impl ExactSizeIterator<Item = Op<'_>> + DoubleEndedIterator {
        let order = self.whole().order.iter();
        order.map(|&position| self.op_at(position as usize))
    }

    pub(super) fn step_of(&self, instance: usize, step: usize) -> Op<'_> {
        let kept = self.whole().instance(instance);
        assert!((step as u64) < kept.data.steps, "there is no step {step}");
        self.op_at(kept.first_op + step)
    }

    fn op_at(&self, position: usize) -> Op<'_> {
        let whole = self.whole();
        let Kept { data, instance } = whole.ops[position];
        let membership = instance.map(|number| {
            let kept = whole.instance(number as usize);
            Membership {
                instance: kept.data,
                step: (position - kept.first_op) as u64,
            }
        });
        Op::new(self, data, membership)
    }
}

impl<'t> Call<'t> {
    /// In order of time.
    pub fn instances(self) -> impl ExactSizeIterator<Item = Instance<'t>> + Clone {
        let whole = self.trace.whole();
        let numbers = whole.by_call[self.index()].iter();
        numbers.map(move |&number| Instance::new(self.trace, whole.instance(number as usize).data))
    }

    pub fn first(self) -> Instance<'t> {
        self.instances().next().expect("a call has an instance")
    }
}
