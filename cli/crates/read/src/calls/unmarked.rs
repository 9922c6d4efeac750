//! Work that nothing marks. Its call is a thread's operations up to that thread's next host wait,
//! marked call or graph launch. A benchmark harness's own kernels are a call apart.

use launchtrace_model::{FoundBy, Operation};

use super::context::CallContext;
use super::open::{Label, OpenCall};
use super::thread::{TestKind, UnmarkedCall};
use super::{Grouper, ThreadId};
use crate::builder::Builder;
use crate::sink::OpenInstance;

impl Grouper<'_> {
    /// Adds an operation to its thread's group, which it begins if there is none.
    #[inline]
    pub(super) fn group(
        &mut self,
        builder: &mut Builder<'_>,
        at: &CallContext,
        op: &Operation,
    ) -> OpenInstance {
        let is_harness = builder
            .tables
            .kernel_of(op.work)
            .map(|kernel| kernel.names.is_harness());
        let thread = &mut self.threads[at.owner()];
        let trail = thread.ranges.root();
        // Which of pytest's fixtures run together depends on the order of the tests.
        let stands_alone = thread.is_in(TestKind::Fixtures);
        let has_ended = |group: &mut Box<UnmarkedCall>| {
            let changes_hands = group.has_kernel && is_harness == Some(!group.is_harness);
            stands_alone || changes_hands || group.call.label.trail != trail
        };
        if let Some(ended) = thread.group.take_if(has_ended) {
            ended.call.finish(builder, None);
        }
        let group = thread.group.get_or_insert_with(|| {
            let label = Label::new(builder.tables.name_of(op.work), trail, FoundBy::Sync);
            let call = OpenCall::new(Label {
                inferred: true,
                ..label
            });
            Box::new(UnmarkedCall {
                call,
                has_kernel: false,
                is_harness: false,
            })
        });
        if let Some(is_harness) = is_harness.filter(|_| !group.has_kernel) {
            group.is_harness = is_harness;
            (group.has_kernel, group.call.label.name) = (true, builder.tables.name_of(op.work));
        }
        thread.loose.note_call(builder, group.call.label.direct());
        let goes_on = group.call.instance().is_some();
        let instance = group.call.add(builder, thread.clock.around(op.host));
        builder.add_usage(instance, self.claim_usage(at, None, goes_on));
        instance
    }

    /// The instance of an unmarked wait. Without work before it, a wait is part of no call, unless
    /// it would then be listed after another test's call.
    pub(super) fn group_wait(
        &mut self,
        builder: &mut Builder<'_>,
        at: &CallContext,
        op: &Operation,
    ) -> Option<OpenInstance> {
        let thread = &mut self.threads[at.owner()];
        let is_in_fixtures = thread.is_in(TestKind::Fixtures);
        if let Some(group) = thread.group.as_mut().filter(|_| !is_in_fixtures) {
            let instance = group.call.add(builder, thread.clock.around(op.host));
            builder.add_usage(instance, self.claim_usage(at, None, true));
            return Some(instance);
        }
        let opens_test = thread.test.is_some() && thread.loose.last_call.is_none();
        (is_in_fixtures || opens_test).then_some(())?;
        let instance = self.group(builder, at, op);
        let thread = &mut self.threads[at.owner()];
        let label = &mut thread.group.as_mut()?.call.label;
        label.source = at.source();
        thread.loose.note_call(builder, label.direct());
        Some(instance)
    }

    #[inline]
    pub(super) fn end_group(&mut self, builder: &mut Builder<'_>, thread: ThreadId) {
        if let Some(group) = self.threads[thread].group.take() {
            group.call.finish(builder, None);
        }
    }
}
