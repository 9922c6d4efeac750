//! Where the parts of a reader put what they find: the tables, the log and the sink.

use launchtrace_model::{FoundBy, InAndBefore, Operation, Usage};

use super::log::Log;
use super::order::{Excuse, Promise, StepKind, Stream, StreamOrder, Suspect};
use super::sink::{Consumed, Finished, OpenInstance, Sink};
use super::tables::Tables;

pub struct Builder<'a> {
    pub tables: &'a mut Tables,
    pub log: &'a mut Log,
    pub sink: &'a mut dyn Sink,
    pub slots: &'a mut OpenInstances,
}

/// What is followed of each open instance, whatever the sink.
#[derive(Default)]
pub struct OpenInstances {
    all: Vec<InstanceState>,
    /// The slots that no instance has at present.
    free: Vec<usize>,
    /// How many instances have ended, by the origin that they [repeat](launchtrace_model::Origin::repeated).
    ended: Vec<u64>,
}

#[derive(Default)]
pub struct InstanceState {
    pub order: StreamOrder,
    /// When its last step was submitted.
    pub submitted: u64,
    /// The streams of a replay, whose steps have their placements already.
    pub graph_streams: u64,
    pub usage: Option<Box<InAndBefore<Usage>>>,
    pub suspects: Vec<Suspect>,
}

impl OpenInstances {
    #[inline]
    pub fn state(&mut self, instance: OpenInstance) -> &mut InstanceState {
        &mut self.all[instance.slot]
    }
}

impl Builder<'_> {
    #[inline]
    pub fn begin_instance(&mut self) -> OpenInstance {
        let slot = self.slots.free.pop().unwrap_or_else(|| {
            self.slots.all.push(InstanceState::default());
            self.slots.all.len() - 1
        });
        self.log.instances += 1;
        OpenInstance {
            number: self.log.instances - 1,
            slot,
        }
    }

    #[inline]
    pub fn state(&mut self, instance: OpenInstance) -> &mut InstanceState {
        self.slots.state(instance)
    }

    #[inline]
    pub fn add_usage(&mut self, instance: OpenInstance, more: Option<Box<InAndBefore<Usage>>>) {
        if let Some(more) = more {
            let usage = self.state(instance).usage.get_or_insert_default();
            usage.inside += &more.inside;
            usage.before += &more.before;
        }
    }

    /// The operation as the instance's next step, on this stream.
    #[inline]
    pub fn place(
        &mut self,
        instance: OpenInstance,
        stream: Option<Stream>,
        op: &Operation,
        has_new_memory: bool,
    ) -> Operation {
        let InstanceState {
            order, submitted, ..
        } = &mut self.slots.all[instance.slot];
        let last = std::mem::replace(submitted, op.host.start);
        let kind = StepKind::of(self.tables.work(op.work), has_new_memory);
        Operation {
            placement: order.step(&mut self.tables.placements, stream, kind),
            follows_event: stream.is_some_and(|stream| stream.awaited_at > last),
            ..*op
        }
    }

    #[inline]
    pub fn step(&mut self, instance: Option<OpenInstance>, op: &Operation) {
        self.count(op);
        self.sink
            .steps(self.tables, instance, std::slice::from_ref(op));
    }

    /// Counts an operation among those of the whole trace.
    #[inline(always)]
    pub fn count(&mut self, op: &Operation) {
        let work = self.tables.work(op.work);
        self.log.totals.count(work, op.gpu.is_some());
        if let Some(launch) = work.launch()
            && self.tables.kernels[launch.kernel].may_launch_from_device
        {
            self.log.note_launcher(launch.kernel);
        }
    }

    /// Takes back the hazards that have this excuse.
    pub fn excuse(&mut self, excuse: Excuse) {
        if matches!(excuse, Excuse::SetUp(_)) {
            for state in &mut self.slots.all {
                (state.suspects).retain(|suspect| suspect.excuse != Some(excuse));
            }
        }
        self.sink.settle(excuse, true);
    }

    #[inline]
    pub fn finish(&mut self, instance: OpenInstance, finished: Finished) {
        let mut state = std::mem::take(self.state(instance));
        let origin = self.tables.origins.table[finished.origin];
        let repeated = match origin.repeated() {
            same if same == origin => finished.origin,
            other => self.tables.origins.id(other),
        };
        let ended = &mut self.slots.ended;
        if ended.len() <= repeated.index() {
            ended.resize(self.tables.origins.table.len(), 0);
        }
        let earlier = ended[repeated.index()];
        ended[repeated.index()] += 1;
        let promise = || {
            Promise {
                is_library: origin.is_library,
                is_first: earlier == 0,
                // Only a range shows when a call began, before its first step.
                began: if origin.found_by == FoundBy::Nvtx {
                    finished.host.start
                } else {
                    0
                },
            }
        };
        state.order.find_hazards(promise, &mut state.suspects);
        let consumed = Consumed {
            streams: state.order.streams() + state.graph_streams,
            usage: state.usage,
            suspects: state.suspects,
            earlier,
        };
        self.sink.finish(self.tables, instance, finished, consumed);
        self.slots.free.push(instance.slot);
    }
}
