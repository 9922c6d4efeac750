//! A `[[wait]]` rule: how many host waits may belong to no call.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use launchtrace_model::select::unmatched;
use launchtrace_model::{Call, Glob};
use launchtrace_text::units;
use serde::Deserialize;

use super::{Findings, Subject};
use crate::check::Failure;
use crate::check::place::Place;
use crate::check::report::add_source;
use crate::count::Count;

/// The places of waits that a failure spells out.
const SHOWN: usize = 5;

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a [[wait]] table")]
pub struct WaitRule {
    /// The call before the wait on its thread, or a range around that call.
    after: Option<Glob>,
    program: Option<Glob>,
    #[serde(default)]
    optional: bool,
    /// In each process.
    count: Count,
}

impl WaitRule {
    pub fn label(&self) -> String {
        match &self.after {
            Some(glob) => format!("host waits after {glob}"),
            None => "host waits between calls".to_owned(),
        }
    }

    pub(super) fn judge(&self, subject: &Subject<'_>, calls: &[Call<'_>]) -> Findings {
        let (trace, mut findings) = (subject.trace, Findings::default());
        let is_wanted = |call: &&Call<'_>| {
            self.after.as_ref().is_none_or(|it| it.matches_call(**call))
                && (self.program.as_ref()).is_none_or(|it| it.matches(call.program()))
        };
        let cohorts = calls.iter().filter(is_wanted).flat_map(|it| it.cohorts());
        let processes = cohorts.map(|cohort| (cohort.began.process, Vec::new()));
        let mut waits = BTreeMap::from_iter(processes);
        if waits.is_empty() && !self.optional {
            findings.fail(vec![self.why_nothing(calls)], Failure::default);
        }
        for loose in &trace.summary.loose_waits {
            let place = Place::of_origin(trace, loose.wait.after.map(|it| &trace.origins[it]));
            if place.is_in(subject.selection)
                && self.after.as_ref().is_none_or(|glob| place.matches(glob))
                && let Some(of_process) = waits.get_mut(&loose.process)
            {
                of_process.push((loose, place));
            }
        }
        for (process, waits) in waits {
            let found = waits.iter().map(|(loose, _)| loose.count).sum();
            if self.count.contains(found) {
                continue;
            }
            let (mut places, mut sources) = (BTreeMap::<String, u64>::new(), Vec::new());
            for (loose, place) in waits {
                let name = trace.works[loose.wait.work].name(trace);
                let text = match loose.wait.after {
                    Some(_) => format!("{name} after {}", place.title()),
                    None => format!("{name} before the first call"),
                };
                *places.entry(text).or_default() += loose.count;
                add_source(&mut sources, loose.wait.source.map(|it| &trace.sources[it]));
            }
            let mut places = Vec::from_iter(places);
            places.sort_by_key(|&(_, count)| Reverse(count));
            let found = units::count(found, "host wait");
            let mut reasons = vec![format!("{found} in no call, expected {}", self.count)];
            let line =
                |(text, count): &(String, u64)| format!("{} × {text}", units::number(*count));
            reasons.extend(places.iter().take(SHOWN).map(line));
            findings.fail(reasons, || Failure {
                program: Some(subject.owner(process)),
                sources,
                ..Failure::default()
            });
        }
        findings
    }

    fn why_nothing(&self, calls: &[Call<'_>]) -> String {
        let is_called = |glob: &&Glob| calls.iter().any(|&call| glob.matches_call(call));
        match (
            self.after.as_ref().filter(|it| !is_called(it)),
            &self.program,
        ) {
            (Some(glob), _) => {
                let hint = unmatched::nearest_name(glob, calls.iter().map(|it| it.name()));
                format!("no call matches {glob}: {hint}")
            }
            (None, Some(glob)) => {
                let hint = unmatched::nearest_name(glob, calls.iter().map(|it| it.program()));
                format!("no program that makes such a call matches {glob}: {hint}")
            }
            (None, None) => "there are no calls".to_owned(),
        }
    }
}
