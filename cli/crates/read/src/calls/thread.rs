//! What is open on one thread.

use launchtrace_model::{Id, Name, Path, PathNode, Usage};

use super::clock::{Clock, Moment};
use super::events::EventOrder;
use super::legacy::LegacyOrder;
use super::loose::LooseWaits;
use super::naming::Trail;
use super::open::{Label, OpenCall, Templates};
use super::ranges::{OpenRanges, RangeKind};
use super::stacks::StackCallSite;
use super::succession::Succession;
use super::switches::Switches;
use crate::builder::Builder;
use crate::order::Excuse;
use crate::sink::OpenInstance;

pub type ThreadId = Id<Thread>;

#[derive(Default)]
pub struct Thread {
    pub tid: u32,
    pub ranges: OpenRanges,
    /// A PyTorch operator or autograd node, and any other call that was found on the stack.
    pub operator: StackSlot,
    pub function: StackSlot,
    pub clock: Clock,
    /// Usage that no call has been given yet. It is there, if empty, while any of the ranges has some.
    pub usage: Option<Box<PendingUsage>>,
    /// A count of the operations, nodes and calls that its ranges have had inside them.
    pub activity: u64,
    pub loose: LooseWaits,
    pub group: Option<Box<UnmarkedCall>>,
    pub test: Option<Test>,
    /// The trail that ends with the test.
    pub test_trail: Trail,
    pub test_succession: Option<Box<Succession>>,
    /// The number of the instance that its last step was of, if the order of calls is wanted.
    pub last_instance: Option<u64>,
    /// The call of that instance, if a snapshot holds it.
    pub held_call: Option<Id<PathNode>>,
    pub switches: Switches,
    pub legacy: LegacyOrder,
    pub events: EventOrder,
    pub capturing: Option<Capturing>,
    /// The thread has allocated outside a pool, and launched or captured nothing since.
    pub has_new_memory: bool,
    /// The backward pass that an autograd thread is running.
    pub pass: Option<Box<BackwardPass>>,
    /// The number of the backward pass that it is taken to be waiting for.
    pub awaited_pass: Option<u32>,
    /// The stream of its last submission.
    pub stream: u32,
}

/// The state of a thread that has begun captures and not ended them.
#[derive(Default)]
pub struct Capturing {
    pub open: u32,
    /// What would excuse the work that it has run, with each stream that follows that work.
    pub escaped: Vec<(u64, Excuse)>,
}

/// A thread's unmarked operations since its last call ended.
pub struct UnmarkedCall {
    pub call: OpenCall,
    /// Whether the call has its name from a kernel yet.
    pub has_kernel: bool,
    /// The call's kernels are a benchmark harness's own.
    pub is_harness: bool,
}

/// The backward pass that an autograd thread is running.
pub struct BackwardPass {
    pub number: u32,
    /// The threads that may have begun it. One is left once its first stream is known.
    pub callers: Vec<WaitingCaller>,
}

#[derive(Clone, Copy)]
pub struct WaitingCaller {
    pub thread: ThreadId,
    pub stack: u32,
}

#[derive(Default)]
pub struct PendingUsage {
    /// What lies outside every call.
    pub outside: Usage,
    /// What the call from `site` has used, if its next step comes from there. No site is unmarked work.
    pub at_site: Usage,
    pub site: Option<u32>,
    /// When the first driver call from `site` began.
    pub since: Moment,
}

/// The test that a thread's calls are listed under.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Test {
    pub name: Id<Name>,
    pub kind: TestKind,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum TestKind {
    Pytest,
    Fixtures,
    /// The test's body is on the stack. The test ends with the first operation that lacks that.
    Function,
}

/// Room for a call that was found on the stack, and so has no mark where it ends.
#[derive(Default)]
pub struct StackSlot(Option<Box<StackCall>>);

struct StackCall {
    call: OpenCall,
    site: u32,
    first_step: u32,
    is_unnamed: bool,
}

impl StackSlot {
    pub fn call(&mut self) -> Option<&mut OpenCall> {
        Some(&mut self.0.as_mut()?.call)
    }

    /// The slot's call, if that was made from this place.
    pub fn call_from(&mut self, site: u32) -> Option<&mut OpenCall> {
        self.is_from(site).then(|| self.call())?
    }

    /// Whether it holds a call that was made from this place.
    pub fn is_from(&self, site: u32) -> bool {
        self.0.as_ref().is_some_and(|open| open.site == site)
    }

    pub fn end(&mut self, builder: &mut Builder<'_>, templates: &mut Templates) {
        if let Some(open) = self.0.take() {
            open.call.close(builder, templates, None);
        }
    }

    /// Makes it hold the call of the next operation, which may be the one that it holds already.
    pub fn follow(
        &mut self,
        builder: &mut Builder<'_>,
        templates: &mut Templates,
        next: Option<(&StackCallSite, Label)>,
    ) {
        let Some((found, mut label)) = next else {
            return self.end(builder, templates);
        };
        if let Some(open) = self.0.as_mut().filter(|open| open.site == found.site) {
            let known = &mut open.call.label;
            let moved = known.trail.path != label.trail.path;
            if open.first_step == found.step {
                // The same line again is a new call, or a loop around all of this one.
                label.inferred = !moved;
                known.inferred |= !moved;
            } else if label.chosen || !moved {
                // A chosen function may open ranges of its own, which are not around it.
                known.trail = known.trail.in_common(builder.tables, label.trail);
                if open.is_unnamed && !found.is_unnamed {
                    (known.name, open.is_unnamed) = (found.name, false);
                }
                return;
            }
        }
        self.end(builder, templates);
        self.0 = Some(Box::new(StackCall {
            call: OpenCall::new(label),
            site: found.site,
            first_step: found.step,
            is_unnamed: found.is_unnamed,
        }));
    }
}

impl Thread {
    #[inline]
    pub fn has_stack_call(&self) -> bool {
        self.operator.0.is_some() || self.function.0.is_some()
    }

    /// The instances of all its open calls.
    pub fn instances(&mut self) -> impl Iterator<Item = OpenInstance> {
        let of_ranges = self
            .ranges
            .iter_mut()
            .filter_map(|range| range.call.as_mut());
        let others = [
            self.operator.call(),
            self.function.call(),
            self.group.as_mut().map(|group| &mut group.call),
        ];
        of_ranges
            .chain(others.into_iter().flatten())
            .filter_map(|call| call.instance())
    }

    /// A number that stands for the test that it is in, if any.
    pub fn test_number(&self) -> Option<u64> {
        let marked = self.ranges.number_of_outermost(RangeKind::TestCase);
        marked.or(self.test.map(|test| !(test.name.index() as u64)))
    }

    /// A number for the test or else the outermost range that it is in, if any.
    pub fn scope(&mut self) -> Option<u64> {
        let outermost = (!self.ranges.is_empty()).then(|| self.ranges.at(0).number);
        self.test_number().or(outermost)
    }

    /// The pytest test that it is in, as every thread of the process then is.
    pub fn pytest(&self) -> Path {
        (self.test_trail.path).filter(|_| self.is_in(TestKind::Pytest))
    }

    pub fn is_in(&self, kind: TestKind) -> bool {
        self.test.is_some_and(|test| test.kind == kind)
    }

    /// The last operation turned out to last until `end`. A range has an end of its own.
    pub fn extend_last(&mut self, end: u64) {
        let end = self.clock.at(end);
        for slot in [&mut self.operator, &mut self.function] {
            slot.call().into_iter().for_each(|call| call.extend(end));
        }
    }

    /// The call of this instance, which is a range's or unmarked, has gone on until `end`.
    pub fn extend_instance(&mut self, instance: OpenInstance, end: Moment) {
        let of_ranges = self
            .ranges
            .iter_mut()
            .filter_map(|range| range.call.as_mut());
        let mut calls = of_ranges.chain(self.group.as_mut().map(|group| &mut group.call));
        if let Some(call) =
            calls.find(|call| call.instance().is_some_and(|own| own.slot == instance.slot))
        {
            call.extend(end);
        }
    }

    pub fn end_stack_calls(&mut self, builder: &mut Builder<'_>, templates: &mut Templates) {
        self.function.end(builder, templates);
        self.operator.end(builder, templates);
    }
}
