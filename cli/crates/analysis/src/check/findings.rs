//! Holds a run's findings against what its snapshot accepts.

use std::collections::BTreeSet;

use launchtrace_model::{PATH_SEPARATOR, Text, Trace};

use super::failure::{Case, Failure, Report, Site, Suite};
use super::snapshot::accepted_as;
use super::test_names;
use crate::findings::{Finding, Findings, Level};
use crate::gate::{Note, Obstacle};

/// The findings that a snapshot lists, each as its call's title and its own line.
#[derive(Default)]
pub struct Accepted {
    pub listed: BTreeSet<(Text, Text)>,
    /// The snapshot lists warnings too, so a new one fails.
    pub holds_warnings: bool,
    /// It was written from a trace that could show every finding.
    pub is_whole: bool,
    /// It has just been updated, and lists all that are not denied.
    pub is_update: bool,
    /// The run is of all that the snapshot was written from.
    pub is_covered: bool,
}

pub fn judge(trace: &Trace, findings: Findings, accepted: &Accepted, report: &mut Report) {
    for finding in &findings.list {
        let is_listed = |&place| {
            accepted
                .listed
                .contains(&accepted_as(trace, finding, place))
        };
        if finding.places.iter().all(is_listed) && !finding.is_denied {
            continue;
        }
        let is_new = accepted.holds_warnings && (accepted.is_whole || !finding.id.needs_usage());
        if finding.is_denied || (!accepted.is_update && (finding.level == Level::Error || is_new)) {
            report.checked.push(case(trace, finding));
        } else {
            report
                .notes
                .push(Note::Finding(finding.clone().into(), accepted.is_update));
        }
    }
    let places = findings.list.iter().flat_map(|finding| {
        finding
            .places
            .iter()
            .map(|&place| accepted_as(trace, finding, place))
    });
    let gone = accepted.listed.difference(&places.collect()).count() as u64;
    if gone > 0 && accepted.is_covered && !accepted.is_update && findings.unseen.is_empty() {
        report.notes.push(Note::FindingsGone(gone));
    }
    if !findings.unjudged.is_empty() {
        report
            .obstacles
            .push(Obstacle::FindingsUnseen(findings.unjudged));
    } else if !findings.unseen.is_empty() {
        report.notes.push(Note::FindingsUnseen(findings.unseen));
    }
    report.findings = findings.list;
}

fn case(trace: &Trace, finding: &Finding) -> Case {
    let program = test_names::of_owner(trace, finding.places[0].0, false);
    let names = Vec::from_iter(finding.path.iter().chain(&finding.call).map(String::as_str));
    let title = finding.call.is_some().then(|| names.join(PATH_SEPARATOR));
    let name = title.iter().fold(finding.id.to_string(), |id, title| {
        format!("{id} in {title}")
    });
    let site = Site {
        program: Some(program.to_string()),
        call: title,
        mode: None,
        sources: Vec::from_iter(finding.source.clone()),
    };
    Case {
        suite: Suite::Finding,
        group: program.to_string(),
        line: None,
        name,
        failures: vec![Failure {
            finding: Some(finding.clone().into()),
            ..site.fails(Vec::new())
        }],
    }
}
