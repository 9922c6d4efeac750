//! The calls and ranges of a trace that `--only` and `--skip` leave to the rules.

use launchtrace_model::select::{CallPath, Selection};
use launchtrace_model::summary::RangeContents;
use launchtrace_model::{Call, Cohort, Id, Process, Trace};

use crate::check::failure::{Site, add_source};
use crate::check::test_names;

pub struct Selected<'t> {
    pub trace: &'t Trace,
    pub selection: &'t Selection,
    pub calls: Vec<Call<'t>>,
    /// The instances of ranges, the earliest first.
    pub ranges: Vec<&'t RangeContents>,
    by_test: bool,
}

fn path_of<'t>(trace: &'t Trace, contents: &RangeContents) -> CallPath<'t> {
    CallPath {
        names: trace.path_names(Some(contents.range.node)),
        launched_from: trace.path_names(contents.range.launched_from),
    }
}

impl<'t> Selected<'t> {
    pub fn new(trace: &'t Trace, selection: &'t Selection, by_test: bool) -> Self {
        let mut ranges = Vec::from_iter(&trace.summary.range_contents);
        ranges.retain(|range| selection.keeps_path(&path_of(trace, range)));
        ranges.sort_by_key(|range| range.began);
        let calls = selection.calls_with_empty(trace);
        Selected {
            trace,
            selection,
            calls,
            ranges,
            by_test,
        }
    }

    /// The name of each call and range.
    pub fn names(&self) -> impl Iterator<Item = &'t str> {
        let nodes = (self.ranges.iter()).map(|contents| self.trace.paths[contents.range.node]);
        let calls = self.calls.iter().map(|call| call.name());
        calls.chain(nodes.map(|node| &*self.trace.names[node.name]))
    }

    /// The program or test that a failure in this process names.
    pub fn owner(&self, process: Id<Process>) -> String {
        test_names::of_owner(self.trace, process, self.by_test)
    }

    /// The site of a failure in these instances of a call.
    pub fn call_site(&self, call: Call<'_>, cohorts: &[&Cohort]) -> Site {
        let mut sources = Vec::new();
        for cohort in cohorts {
            let origin = &self.trace.origins[cohort.origin];
            add_source(&mut sources, self.trace.source(origin));
        }
        Site {
            program: cohorts.first().map(|first| self.owner(first.began.process)),
            call: Some(call.title()),
            mode: Some(call.mode()),
            sources,
        }
    }

    pub fn range_site(&self, contents: &RangeContents) -> Site {
        Site {
            program: Some(self.owner(contents.process)),
            call: Some(path_of(self.trace, contents).title()),
            mode: Some(contents.range.mode),
            sources: Vec::new(),
        }
    }
}
