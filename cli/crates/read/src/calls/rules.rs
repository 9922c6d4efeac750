//! The one ordered table of the rules that say which call an operation belongs to. Work that no rule
//! marks is [unmarked](super::unmarked).

use launchtrace_model::FoundBy;

use super::context::{CallContext, ParentThread};
use super::open::{Label, OpenCall};
use super::ranges::RangeKind;
use super::stacks::StackCallSite;
use super::{Grouper, ThreadId};
use crate::builder::Builder;
use crate::tables::Tables;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Rule {
    /// The outermost range or function that matches `--call`.
    ChosenRange,
    ChosenFunction,
    /// The outermost compilation of a function by XLA, or else run of one.
    Compilation,
    Jitted,
    /// The outermost range or function of CUB or Thrust.
    LibraryRange,
    LibraryFunction,
    /// The outermost PyTorch operator or autograd node, unless `emit_nvtx` has marked them.
    Operator,
    InnermostRange,
    /// The function or the Python line that called CUDA.
    Launcher,
}

/// The first that applies decides. `docs/calls.md` has the same table.
const RULES: [Rule; 9] = [
    Rule::ChosenRange,
    Rule::ChosenFunction,
    Rule::Compilation,
    Rule::Jitted,
    Rule::LibraryRange,
    Rule::LibraryFunction,
    Rule::Operator,
    Rule::InnermostRange,
    Rule::Launcher,
];

/// The rule that applies, and what it found.
#[derive(Clone, Copy)]
pub struct Mark<'c> {
    pub rule: Rule,
    /// The thread whose range or stack it is.
    pub holder: ThreadId,
    pub what: Marker<'c>,
}

#[derive(Clone, Copy)]
pub enum Marker<'c> {
    /// A range, by its position among the open ones.
    Range(usize),
    Function(&'c StackCallSite),
}

impl Mark<'_> {
    /// Whether the call takes the work of the graphs that are launched inside it.
    pub fn takes_replays(self) -> bool {
        matches!(
            self.rule,
            Rule::ChosenRange | Rule::ChosenFunction | Rule::Compilation | Rule::Jitted
        )
    }
}

impl Grouper<'_> {
    #[inline]
    pub(super) fn mark<'c>(&self, at: &'c CallContext) -> Option<Mark<'c>> {
        if at.stack_facts.is_none()
            && at.parent.is_none()
            && self.threads[at.thread].ranges.is_empty()
        {
            return None;
        }
        // A loop over the array itself is unrolled, so that each rule compiles to its own few tests.
        for rule in RULES {
            if let found @ Some(_) = self.apply(rule, at) {
                return found;
            }
        }
        None
    }

    #[inline(always)]
    fn apply<'c>(&self, rule: Rule, at: &'c CallContext) -> Option<Mark<'c>> {
        let mark = |holder, what| Mark { rule, holder, what };
        let own = &self.threads[at.thread].ranges;
        let outermost = |kind| {
            let of_parent = at.parent.and_then(|ParentThread { thread, depth, .. }| {
                let position = self.threads[thread].ranges.outermost(kind)?;
                (position < depth).then(|| mark(thread, Marker::Range(position)))
            });
            of_parent.or_else(|| Some(mark(at.thread, Marker::Range(own.outermost(kind)?))))
        };
        let function = |found: Option<&'c StackCallSite>| {
            let holder = if found?.is_callers {
                at.owner()
            } else {
                at.thread
            };
            Some(mark(holder, Marker::Function(found?)))
        };
        match rule {
            Rule::ChosenRange => outermost(RangeKind::Chosen),
            Rule::ChosenFunction => function(at.stack_facts.as_ref()?.chosen.as_ref()),
            Rule::Compilation => outermost(RangeKind::Compilation),
            Rule::Jitted => outermost(RangeKind::Jitted),
            Rule::LibraryRange => outermost(RangeKind::Library),
            Rule::LibraryFunction => function(at.stack_facts.as_ref()?.library.as_ref()),
            Rule::Operator => function(self.operator(at)),
            Rule::InnermostRange => match own.depth().checked_sub(1) {
                Some(position) => Some(mark(at.thread, Marker::Range(position))),
                // The order in which several threads add to one range follows the schedule.
                None => (at.parent)
                    .filter(|parent| parent.is_waiting)
                    .and_then(|parent| {
                        Some(mark(
                            parent.thread,
                            Marker::Range(parent.depth.checked_sub(1)?),
                        ))
                    }),
            },
            Rule::Launcher => function(at.stack_facts.as_ref()?.launcher.as_ref()),
        }
    }

    fn operator<'c>(&self, at: &'c CallContext) -> Option<&'c StackCallSite> {
        let found = at.stack_facts.as_ref()?.operator.as_ref()?;
        let annotated = self.threads[at.thread]
            .ranges
            .outermost(RangeKind::Annotated);
        annotated.is_none().then_some(found)
    }

    pub(super) fn label(&mut self, tables: &mut Tables, at: &CallContext, mark: Mark) -> Label {
        let operator = self.operator(at);
        let ranges = &mut self.threads[mark.holder].ranges;
        let (mut label, is_library) = match mark.what {
            Marker::Range(position) => (
                ranges.label(tables, &self.naming, position, at.source()),
                ranges.at(position).is(RangeKind::Library),
            ),
            Marker::Function(found) => {
                let label = Label {
                    chosen: mark.rule == Rule::ChosenFunction,
                    source: found.source,
                    ..Label::new(
                        found.name,
                        ranges.trail_outside_library(tables, &self.naming),
                        FoundBy::Stack,
                    )
                };
                (label, mark.rule == Rule::LibraryFunction)
            }
        };
        label.is_library = match (mark.rule, mark.what) {
            (Rule::Launcher, Marker::Function(found)) => found.is_public,
            (rule, _) => is_library || label.chosen || rule == Rule::Operator,
        };
        if let Some(operator) = operator.filter(|_| is_library) {
            label.trail = label.trail.enter(tables, &self.naming, operator.name, None);
        }
        label
    }

    /// The call that is open for `mark`, after ending those that the operation shows to be over.
    #[inline]
    pub(super) fn call(
        &mut self,
        builder: &mut Builder,
        at: &CallContext,
        mark: Mark,
    ) -> &mut OpenCall {
        if at.stack_facts.is_some() || self.threads[at.thread].has_stack_call() {
            self.follow_stack(builder, at, mark);
        }
        if let Marker::Range(position) = mark.what
            && self.threads[mark.holder].ranges.at(position).call.is_none()
        {
            let call = OpenCall::new(self.label(builder.tables, at, mark));
            self.threads[mark.holder].ranges.at(position).call = Some(call);
        }
        self.open_call(mark)
    }

    /// What [`Self::call`] has just given for this mark.
    #[inline]
    pub(super) fn open_call(&mut self, mark: Mark) -> &mut OpenCall {
        let holder = &mut self.threads[mark.holder];
        let call = match mark.what {
            Marker::Range(position) => holder.ranges.at(position).call.as_mut(),
            Marker::Function(_) if mark.rule == Rule::Operator => holder.operator.call(),
            Marker::Function(_) => holder.function.call(),
        };
        call.expect("it has just been opened")
    }

    /// An operator stays open while the library calls inside it run.
    fn follow_stack(&mut self, builder: &mut Builder, at: &CallContext, mark: Mark) {
        let operator = self.operator(at).map(|found| Mark {
            rule: Rule::Operator,
            holder: at.thread,
            what: Marker::Function(found),
        });
        let function = Some(mark).filter(|mark| mark.rule != Rule::Operator);
        let [operator, function] = [operator, function].map(|mark| match mark?.what {
            Marker::Function(found) => Some((found, self.label(builder.tables, at, mark?))),
            Marker::Range(_) => None,
        });
        let templates = &mut self.templates;
        (self.threads[at.thread].operator).follow(builder, templates, operator);
        let holder = function.map_or(at.thread, |_| mark.holder);
        (self.threads[holder].function).follow(builder, templates, function);
    }
}
