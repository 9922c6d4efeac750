//! A `[[wait]]` rule: how many host waits may belong to no call.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use itertools::Itertools;
use launchtrace_model::select::CallPath;
use launchtrace_model::{Call, Glob};
use serde::Deserialize;

use super::outcome::Outcome;
use super::selected::Selected;
use crate::check::failure::{Counted, Coverage, Reason, Site, Sought, add_source};
use crate::count::Count;

/// The most places of waits that a failure spells out.
const MAX_SHOWN: usize = 5;

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a [[wait]] table")]
pub struct WaitRule {
    /// The call before the wait on its thread, or a range around that call.
    after: Option<Glob>,
    program: Option<Glob>,
    #[serde(default)]
    optional: bool,
    /// The number of such waits in each process.
    count: Count,
}

/// The waits that a rule counts in one process.
#[derive(Default)]
struct Waits {
    /// The number of waits, by their name and the title of the call before them.
    counts: BTreeMap<(String, Option<String>), u64>,
    site: Site,
}

impl WaitRule {
    pub fn name(&self) -> String {
        match &self.after {
            Some(glob) => format!("host waits after {glob}"),
            None => "host waits between calls".to_owned(),
        }
    }

    pub(super) fn judge(&self, selected: &Selected<'_>) -> Outcome {
        let trace = selected.trace;
        let mut outcome = Outcome::default();
        let is_wanted = |call: &&Call<'_>| {
            (self.after.as_ref()).is_none_or(|glob| glob.matches_call(**call))
                && (self.program.as_ref()).is_none_or(|glob| glob.matches(call.program()))
        };
        let cohorts = (selected.calls.iter().filter(is_wanted)).flat_map(|call| call.cohorts());
        let processes = cohorts.map(|cohort| (cohort.began.process, Waits::default()));
        let mut processes = BTreeMap::from_iter(processes);
        if processes.is_empty() && !self.optional {
            outcome.fail(vec![self.why_nothing(&selected.calls)], Site::default);
        }
        for loose in &trace.summary.loose_waits {
            let path = CallPath::of(trace, loose.wait.after);
            if selected.selection.keeps_path(&path)
                && self.after.as_ref().is_none_or(|glob| path.matches(glob))
                && let Some(waits) = processes.get_mut(&loose.process)
            {
                let name = trace.works[loose.wait.work].name(trace);
                let after = loose.wait.after.map(|_| path.title());
                *waits.counts.entry((name, after)).or_default() += loose.count;
                let source = loose.wait.source.map(|source| &trace.sources[source]);
                add_source(&mut waits.site.sources, source);
            }
        }
        for (process, Waits { counts, mut site }) in processes {
            let found = counts.values().sum();
            let total =
                Reason::if_miscounted(Counted::WaitsInNoCall, found, self.count, Coverage::Whole);
            let Some(total) = total else { continue };
            let most = counts
                .into_iter()
                .sorted_by_key(|&(_, count)| Reverse(count));
            let most = most.map(|((name, call), count)| Reason::WaitsAfter { call, name, count });
            site.program = Some(selected.owner(process));
            outcome.fail(
                [total].into_iter().chain(most.take(MAX_SHOWN)).collect(),
                || site,
            );
        }
        outcome
    }

    fn why_nothing(&self, calls: &[Call<'_>]) -> Reason {
        let is_unmatched = |glob: &&Glob| !calls.iter().any(|&call| glob.matches_call(call));
        if let Some(glob) = self.after.as_ref().filter(is_unmatched) {
            Reason::no_such_name(Sought::Call, glob, calls.iter().map(|call| call.name()))
        } else if let Some(glob) = &self.program {
            Reason::no_such_name(
                Sought::Program,
                glob,
                calls.iter().map(|call| call.program()),
            )
        } else {
            Reason::NoCalls
        }
    }
}
