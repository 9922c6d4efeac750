//! The choice of calls that a report is about.

mod call_path;
pub mod unmatched;

pub use call_path::CallPath;

use crate::{Call, Glob, Trace};

#[derive(Clone, Debug, Default)]
pub struct Selection {
    /// The outermost range or function with one of these names is a call.
    pub call: Vec<Glob>,
    /// If there are any, a call is kept only if it or a range around it has one of these names.
    pub only: Vec<Glob>,
    /// A call is left out if it or a range around it has one of these names.
    pub skip: Vec<Glob>,
}

impl Selection {
    pub fn is_everything(&self) -> bool {
        self.only.is_empty() && self.skip.is_empty()
    }

    pub fn calls<'t>(&self, trace: &'t Trace) -> Vec<Call<'t>> {
        self.among(trace.calls())
    }

    /// The selected calls, and then the marked calls that launch nothing.
    pub fn calls_with_empty<'t>(&self, trace: &'t Trace) -> Vec<Call<'t>> {
        self.among(trace.calls_with_empty())
    }

    fn among<'t>(&self, calls: impl Iterator<Item = Call<'t>>) -> Vec<Call<'t>> {
        let is_kept = |&call: &Call<'_>| self.keeps(|glob| glob.matches_call(call));
        calls.filter(is_kept).collect()
    }

    pub fn keeps_path(&self, path: &CallPath<'_>) -> bool {
        self.keeps(|glob| path.matches(glob))
    }

    /// Whether `--only` and `--skip` leave something, given which globs match it.
    pub fn keeps(&self, matches: impl Fn(&Glob) -> bool) -> bool {
        (self.only.is_empty() || self.only.iter().any(&matches)) && !self.skip.iter().any(matches)
    }
}

impl Glob {
    /// A call matches by its name, a range around it or its graph's launch, or `path › name`.
    pub fn matches_call(&self, call: Call<'_>) -> bool {
        self.matches(call.name())
            || call.path().iter().any(|range| self.matches(range))
            || self.matches(&call.title())
            || call
                .launched_from()
                .iter()
                .flatten()
                .any(|range| self.matches(range))
    }
}
