//! What a step column is computed from, and the figure that it gives.

use std::borrow::Cow;

use launchtrace_analysis::compare::{Diff, StepPair};
use launchtrace_model::{
    Block, Bounds, Call, CallTimes, Counters, Dim3, Fit, Kernel, Launch, Op, Stats, Step, Trace,
};
use launchtrace_text::units;

use crate::views::{remarks, words};

/// A step of a call, or a single operation seen as a step that ran once.
#[derive(Clone)]
pub struct StepFacts<'t> {
    pub trace: &'t Trace,
    pub step: Step<'t>,
    /// The step's part of its call's span, over all its repeats.
    pub share: Option<f64>,
}

impl<'t> StepFacts<'t> {
    /// A step that `repeats` in a call with these times.
    pub fn within(trace: &'t Trace, step: Step<'t>, repeats: usize, times: &CallTimes) -> Self {
        let share = times.share_of_step(&step);
        let share = share.map(|share| (share * repeats as f64).min(1.0));
        StepFacts { trace, step, share }
    }

    /// The steps of a block, in a call with these times.
    pub fn of_block(call: Call<'t>, block: Block<'t>, times: &CallTimes) -> Vec<Self> {
        let facts = |step| Self::within(call.trace, step, block.repeats, times);
        block.steps.into_iter().map(facts).collect()
    }

    /// The old step and the new one of a pair.
    pub fn of_pair(diff: &Diff<'t>, pair: &StepPair<'t>) -> [Option<Self>; 2] {
        let [old, new] = diff.calls();
        [(old, &pair.old), (new, &pair.new)]
            .map(|(call, step)| Some(Self::alone(call.trace, step.clone()?)))
    }

    pub fn of_op(trace: &'t Trace, op: Op<'t>) -> Self {
        Self::alone(trace, op.as_step())
    }

    /// A step without its share of a span.
    pub fn alone(trace: &'t Trace, step: Step<'t>) -> Self {
        StepFacts {
            trace,
            step,
            share: None,
        }
    }

    /// The step's counters, unless they are of only one of its sizes.
    pub fn counters(&self) -> Option<&Counters> {
        self.step
            .own_or_direct_counters()
            .filter(|counters| counters.stand_for(self.step.grids))
    }

    pub fn launch(&self) -> Option<&'t Launch> {
        self.step.work.launch()
    }

    pub fn kernel(&self) -> Option<&'t Kernel> {
        Some(&self.trace.kernels[self.launch()?.kernel])
    }

    pub fn fit(&self) -> Option<Fit> {
        self.launch()?.fit(self.trace)
    }

    /// The step's name with its size, if it has one: `copy device→host, 8 B`.
    pub fn label(&self) -> String {
        let name = self.step.work.name(self.trace);
        match self.step.bytes {
            Some(_) => format!("{name}, {}", words::bounds(self.step.bytes, units::bytes)),
            None => name,
        }
    }

    /// What is too rare to have a column.
    pub fn notes(&self) -> Vec<String> {
        let (Some(launch), Some(kernel)) = (self.launch(), self.kernel()) else {
            return Vec::new();
        };
        let Step { untimed, time, .. } = self.step;
        let from_device = "may launch work from the device, which is not counted";
        let notes = [
            kernel.may_launch_from_device.then(|| from_device.into()),
            (launch.cluster).map(|cluster| format!("clusters of {}", units::dim3(cluster))),
            (launch.preferred_cluster)
                .map(|cluster| format!("preferably of {}", units::dim3(cluster))),
            (launch.shared_mode).map(|mode| format!("shared memory {}", mode.label())),
            launch.cooperative.then(|| "cooperative".into()),
            (launch.programmatic).then(|| "programmatic dependent launch".into()),
            (untimed > 0 && time.is_some()).then(|| units::count(untimed, "launch") + " untimed"),
        ];
        let metrics = self.counters().into_iter().flat_map(remarks::metrics);
        notes.into_iter().flatten().chain(metrics).collect()
    }
}

/// A value with its unit. One that has bounds may differ between the instances of a call.
pub enum Figure<'t> {
    Count(u64),
    /// A count that people read rounded.
    Many(u64),
    Bytes(Bounds<u64>),
    Extent(Bounds<Dim3>),
    /// A share from 0 to 1.
    Fraction(f64),
    Real(Bounds<f64>),
    /// Bytes a second.
    Rate(u64),
    /// Nanoseconds.
    Time(u64),
    Median(Stats),
    Untimed,
    Text(Cow<'t, str>),
}

/// A figure as programs read it: unrounded, and without a unit.
pub enum Plain<'t> {
    Text(Cow<'t, str>),
    Integer(u64),
    Real(f64),
}

/// The type of a column in a typed export.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Text,
    /// A whole number that takes few distinct values.
    Integer,
    /// A whole number that rises from row to row, or takes many values.
    Series,
    Real,
}

impl<'t> Figure<'t> {
    pub(super) fn count(count: impl Into<u64>) -> Option<Self> {
        Some(Figure::Count(count.into()))
    }

    pub(super) fn text(text: impl Into<Cow<'t, str>>) -> Option<Self> {
        Some(Figure::Text(text.into()))
    }

    pub(super) fn bytes(bytes: impl Into<u64>) -> Self {
        Figure::Bytes(Bounds::only(bytes.into()))
    }

    pub(super) fn extent(extent: Dim3) -> Self {
        Figure::Extent(Bounds::only(extent))
    }

    pub fn to_text(&self) -> String {
        match *self {
            Figure::Count(count) => count.to_string(),
            Figure::Many(count @ ..100_000) => units::number(count),
            Figure::Many(count) => format!("{:.2} M", count as f64 / 1e6),
            Figure::Bytes(bounds) => words::bounds(Some(bounds), units::bytes_or_zero),
            Figure::Extent(bounds) => words::bounds(Some(bounds), units::dim3),
            Figure::Fraction(fraction) => words::percent(fraction),
            Figure::Real(Bounds { min, max }) => match [min, max].map(|end| format!("{end:.2}")) {
                [min, max] if min == max => min,
                [min, max] => format!("{min}–{max}"),
            },
            Figure::Rate(rate) => remarks::rate(rate),
            Figure::Time(time) | Figure::Median(Stats { median: time, .. }) => {
                units::duration(time)
            }
            Figure::Untimed => "untimed".to_owned(),
            Figure::Text(ref text) => text.to_string(),
        }
    }

    /// The number that a table sorts the figure by.
    pub fn magnitude(self) -> Option<f64> {
        if let Figure::Extent(bounds) = self {
            return Some(bounds.max.map(f64::from).iter().product());
        }
        match self.into_plain()? {
            Plain::Integer(value) => Some(value as f64),
            Plain::Real(value) => Some(value),
            Plain::Text(_) => None,
        }
    }

    /// The figure for programs. One that varies gives its largest value.
    pub fn into_plain(self) -> Option<Plain<'t>> {
        Some(match self {
            Figure::Count(value)
            | Figure::Many(value)
            | Figure::Rate(value)
            | Figure::Time(value) => Plain::Integer(value),
            Figure::Bytes(bounds) => Plain::Integer(bounds.max),
            Figure::Median(stats) => Plain::Integer(stats.median),
            Figure::Fraction(value) | Figure::Real(Bounds { max: value, .. }) => Plain::Real(value),
            Figure::Extent(bounds) => Plain::Text(units::dim3(bounds.max).into()),
            Figure::Text(text) => Plain::Text(text),
            Figure::Untimed => return None,
        })
    }
}
