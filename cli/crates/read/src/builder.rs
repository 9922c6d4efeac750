//! Where the parts of a reader put what they find: the tables, the log and the sink.

use launchtrace_model::Operation;

use super::log::Log;
use super::sink::{Finished, OpenInstance, Sink};
use super::tables::Tables;

pub struct Builder<'a> {
    pub tables: &'a mut Tables,
    pub log: &'a mut Log,
    pub sink: &'a mut dyn Sink,
    pub slots: &'a mut FreeSlots,
}

/// Hands out the slots of open instances.
#[derive(Default)]
pub struct FreeSlots {
    returned: Vec<usize>,
    handed_out: usize,
}

impl Builder<'_> {
    #[inline]
    pub fn begin_instance(&mut self) -> OpenInstance {
        let slot = self.slots.returned.pop().unwrap_or_else(|| {
            self.slots.handed_out += 1;
            self.slots.handed_out - 1
        });
        self.log.instances += 1;
        OpenInstance {
            number: self.log.instances - 1,
            slot,
        }
    }

    #[inline]
    pub fn step(&mut self, instance: Option<OpenInstance>, op: &Operation) {
        self.count(op);
        self.sink.step(self.tables, instance, op);
    }

    /// Counts an operation among those of the whole trace.
    #[inline]
    pub fn count(&mut self, op: &Operation) {
        let work = self.tables.work(op.work);
        self.log.totals.count(work, op.gpu.is_some());
        if let Some(launch) = work.launch()
            && self.tables.kernels[launch.kernel].may_launch_from_device
        {
            self.log.note_launcher(launch.kernel);
        }
    }

    #[inline]
    pub fn finish(&mut self, instance: OpenInstance, finished: Finished) {
        self.sink.finish(self.tables, instance, finished);
        self.slots.returned.push(instance.slot);
    }
}
