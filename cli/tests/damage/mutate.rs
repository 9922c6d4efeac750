//! Changes to a recording that no checksum can catch, and that no tracer would make.

use fastrand::Rng;
use launchtrace_format::{GraphChange, Lane, NodeId, Record, Timing, WaitCause, Work};

use crate::recording::Recording;

enum Field<'r> {
    Narrow(&'r mut u32),
    Wide(&'r mut u64),
    Text(&'r mut &'static [u8]),
}

/// Something made of fields that a mutation may change.
trait Fields {
    fn fields(&mut self) -> Vec<Field<'_>>;
}

macro_rules! fields {
    ($($part:expr),*) => {
        [$($part.fields()),*].into_iter().flatten().collect()
    };
}

macro_rules! implement {
    ($($type:ty: |$it:ident| $fields:expr;)*) => {$(
        impl Fields for $type {
            fn fields(&mut self) -> Vec<Field<'_>> {
                let $it = self;
                $fields
            }
        }
    )*};
}

impl<T: Fields> Fields for Option<T> {
    fn fields(&mut self) -> Vec<Field<'_>> {
        self.iter_mut().flat_map(T::fields).collect()
    }
}

implement! {
    u32: |it| vec![Field::Narrow(it)];
    u64: |it| vec![Field::Wide(it)];
    &'static [u8]: |it| vec![Field::Text(it)];
    [u32; 3]: |it| it.iter_mut().map(Field::Narrow).collect();
    NodeId: |it| fields!(it.graph, it.index);
    Work: |it| match it {
        Work::Kernel(it) => {
            fields!(it.kernel, it.grid, it.block, it.shared_dynamic, it.cluster, it.carveout)
        }
        Work::Memset { bytes } | Work::Copy { bytes, .. } => fields!(bytes),
        Work::Conditional { bodies, .. } => fields!(bodies),
        _ => Vec::new(),
    };
}

impl Fields for Record<'static> {
    fn fields(&mut self) -> Vec<Field<'_>> {
        use Record::*;
        match self {
            Run(it) => fields!(it.status, it.signal),
            Process(it) => fields!(it.pid, it.executable, it.wall_clock, it.rank),
            CudaStarted(it) => fields!(it.cuda_version, it.cupti_version, it.gpu_clock),
            Device(it) => fields!(
                it.ordinal,
                it.name,
                it.major,
                it.minor,
                it.sms,
                it.threads_per_sm,
                it.blocks_per_sm,
                it.registers_per_sm,
                it.shared_per_sm,
                it.shared_reserved_per_block
            ),
            Stream(it) => fields!(it.id, it.number, it.context, it.device),
            Kernel {
                id,
                symbol,
                attributes: Some(it),
            } => {
                fields!(
                    id,
                    symbol,
                    it.registers,
                    it.shared_static,
                    it.local,
                    it.max_threads,
                    it.cluster
                )
            }
            Name { id, text } => fields!(id, text),
            Frame {
                id,
                parent,
                module,
                address,
            } => fields!(id, parent, module, address),
            Location {
                module,
                address,
                frames,
            } => match frames.last_mut() {
                Some(it) => fields!(module, address, it.function, it.file, it.line),
                None => fields!(module, address),
            },
            Exit { status: number }
            | Thread { tid: number }
            | CaptureEnded { result: number, .. } => {
                fields!(number)
            }
            Submit {
                work,
                stream,
                stack,
                node,
                duration,
            } => fields!(work, stream, stack, node, duration),
            Wait {
                target,
                stack,
                duration,
                ..
            } => fields!(target, stack, duration),
            EventRecorded {
                event,
                stream,
                duration,
            }
            | EventAwaited {
                event,
                stream,
                duration,
            } => {
                fields!(event, stream, duration)
            }
            Query { duration: number } | GraphDestroyed { exec: number } => fields!(number),
            Failed {
                function,
                result,
                symbol,
                stack,
            } => fields!(function, result, symbol, stack),
            RangeOpened {
                id,
                domain,
                name,
                text,
            } => fields!(id, domain, name, text),
            RangeClosed { id, domain } => fields!(id, domain),
            NodeAdded { node } => fields!(node),
            NodeCloned {
                node,
                original: other,
            }
            | NodeInstantiated {
                node,
                source: other,
            } => fields!(node, other),
            GraphNode {
                node,
                parent,
                body,
                work,
            } => fields!(node, parent, body, work),
            GraphEdge { from, to, .. } => fields!(from, to),
            GraphReady { exec, graph, .. } => fields!(exec, graph),
            NodeEnabled { exec, node, .. } => fields!(exec, node),
            GraphLaunched {
                exec,
                stream,
                stack,
                duration,
            } => fields!(exec, stream, stack, duration),
            GpuShape(it) => fields!(
                it.id,
                it.symbol,
                it.grid,
                it.block,
                it.registers,
                it.max_active_clusters
            ),
            GpuRun(it) => fields!(it.shape, it.stream_number, it.node, it.duration),
            _ => Vec::new(),
        }
    }
}

const TEXTS: [&[u8]; 9] = [
    b"",
    b"CCCL",
    b"cub::",
    b"_Z",
    b"_ZN1aIS_S0_EEvT_",
    b"memset32",
    b"<(,::>) [&",
    b"\xff\x1b[2J\r\n",
    "\u{1d6d1}\u{300}表".as_bytes(),
];

fn pick<T: Copy>(rng: &mut Rng, values: &[T]) -> T {
    values[rng.usize(..values.len())]
}

/// Near the old value or small, which makes cycles and mix-ups of ids, or else at an edge.
fn number(rng: &mut Rng, old: u64) -> u64 {
    let near = old.wrapping_add_signed(rng.i64(-3..=3));
    let edge = (1_u64 << pick(rng, &[16, 31, 32, 63])) - rng.u64(..2);
    let (small, any) = (rng.u64(..12), rng.u64(..) >> rng.u32(..64));
    pick(
        rng,
        &[
            0,
            near,
            near,
            small,
            small,
            edge,
            any,
            u64::MAX,
            u64::MAX - 1,
        ],
    )
}

fn change_field(rng: &mut Rng, record: &mut Record<'static>) {
    match rng.choice(record.fields()) {
        Some(Field::Narrow(value)) => *value = number(rng, (*value).into()) as u32,
        Some(Field::Wide(value)) => *value = number(rng, *value),
        Some(Field::Text(text)) if rng.bool() => *text = &text[..rng.usize(..=text.len())],
        Some(Field::Text(text)) => *text = pick(rng, &TEXTS),
        None => {}
    }
}

fn change_kind(rng: &mut Rng, record: &mut Record<'static>) {
    let conditional = Work::Conditional {
        condition: Default::default(),
        bodies: 1,
    };
    match record {
        Record::Submit { work, .. } | Record::GraphNode { work, .. } => {
            let memset = Work::Memset { bytes: 1 };
            *work = pick(
                rng,
                &[
                    Work::Nothing,
                    Work::Child,
                    conditional,
                    memset,
                    Work::Unknown(200),
                ],
            );
        }
        Record::GraphReady { change, .. } => {
            *change = pick(
                rng,
                &[
                    GraphChange::Instantiated,
                    GraphChange::Updated,
                    GraphChange::NodeUpdated,
                ],
            );
        }
        Record::Wait { cause, .. } => {
            *cause = pick(rng, &[WaitCause::Stream, WaitCause::Event, WaitCause::Free])
        }
        Record::Process(process) => process.timing = pick(rng, &[Timing::None, Timing::All]),
        Record::Kernel { attributes, .. } => *attributes = None,
        Record::GpuRun(run) => run.duration = None,
        _ => *record = Record::Unknown(pick(rng, &[99, 100])),
    }
}

pub fn mutate(rng: &mut Rng, recording: &mut Recording, donor: &Recording) {
    let key = *rng.choice(recording.lanes.keys()).unwrap();
    let records = recording.lanes.get_mut(&key).unwrap();
    if records.is_empty() {
        return;
    }
    let (at, other) = (rng.usize(..records.len()), rng.usize(..records.len()));
    let run = at..records.len().min(at + rng.usize(1..12));
    let (stamp, record) = &mut records[at];
    match rng.u32(..20) {
        0 => stamp.time = number(rng, stamp.time),
        1 => stamp.correlation = number(rng, stamp.correlation.into()) as u32,
        2 | 3 => change_kind(rng, record),
        4 => records.swap(at, other),
        5 => drop(records.drain(run)),
        6 => drop(records.splice(other..other, records[run].to_vec())),
        7 => {
            let foreign = donor.lanes.get(&key).into_iter().flatten();
            records.splice(at..at, foreign.skip(other).take(run.len()).cloned());
        }
        8 => {
            let (moved, to) = (
                records.drain(run).collect(),
                (rng.u32(..2), Lane(rng.u32(..6))),
            );
            recording.lanes.entry(to).or_insert(moved);
        }
        9 => {
            // The same change to every record of a kind, so that sums of it overflow.
            let (kind, seed) = (std::mem::discriminant(record), rng.u64(..));
            let alike = records
                .iter_mut()
                .filter(|(_, it)| std::mem::discriminant(it) == kind);
            alike.for_each(|(_, it)| change_field(&mut Rng::with_seed(seed), it));
        }
        _ => change_field(rng, record),
    }
}
