//! One thread's host waits that are part of no call.

use launchtrace_model::summary::LooseWait;
use launchtrace_model::{Id, Origin, Source, Work};
use rustc_hash::FxHashMap;

use crate::builder::Builder;

/// Holds the waits since the thread's last call, until it is known whether another call follows.
#[derive(Default)]
pub struct LooseWaits {
    pub last_call: Option<Origin>,
    earlier: u32,
    held: FxHashMap<LooseWait, u64>,
}

impl LooseWaits {
    pub fn add(&mut self, builder: &mut Builder<'_>, work: Id<Work>, source: Option<Id<Source>>) {
        let wait = LooseWait {
            work,
            after: self.last_call.map(|call| builder.tables.origins.id(call)),
            earlier: self.earlier,
            trailing: false,
            source,
        };
        *self.held.entry(wait).or_default() += 1;
        self.earlier = (self.earlier + 1).min(LooseWait::MAX_EARLIER);
    }

    /// The thread has made an operation of this call.
    #[inline]
    pub fn note_call(&mut self, builder: &mut Builder<'_>, call: Origin) {
        if self.earlier > 0 {
            self.release(builder, false);
        }
        self.last_call = Some(call);
    }

    /// The thread has gone on to another test.
    pub fn forget_call(&mut self, builder: &mut Builder<'_>) {
        self.release(builder, false);
        self.last_call = None;
    }

    /// `trailing` says that the thread has ended.
    pub fn release(&mut self, builder: &mut Builder<'_>, trailing: bool) {
        for (wait, count) in self.held.drain() {
            builder
                .sink
                .loose_waits(LooseWait { trailing, ..wait }, count);
        }
        self.earlier = 0;
    }
}
