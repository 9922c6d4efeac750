//! Holds a run's findings against what its snapshot accepts.

use std::collections::BTreeSet;

use launchtrace_model::{Text, Trace};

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
    /// The snapshot was written from a trace that could show every finding.
    pub is_whole: bool,
    /// The snapshot has just been updated, and lists all findings that are not denied.
    pub is_update: bool,
    /// The run is of all that the snapshot was written from.
    pub is_covered: bool,
}

pub fn judge(trace: &Trace, findings: Findings, accepted: &Accepted, report: &mut Report) {
    let mut occurring = BTreeSet::new();
    for finding in &findings.list {
        let line = |&place| accepted_as(trace, finding, place);
        let lines = BTreeSet::from_iter(finding.places.iter().map(line));
        let is_listed = lines.is_subset(&accepted.listed);
        occurring.extend(lines);
        if is_listed && !finding.is_denied {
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
    let gone = accepted.listed.difference(&occurring).count() as u64;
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
    let title = finding.call.is_some().then(|| finding.call_path().title());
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
