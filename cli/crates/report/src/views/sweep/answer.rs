//! The table that leads a sweep's report: which configuration is fastest in each call.

use std::io;

use indexmap::IndexMap;
use itertools::Itertools;
use launchtrace_analysis::compare::{TimeChange, Trend};
use launchtrace_analysis::sweep::study::{MODES, Measured, Standing, StudiedCall, Study};
use launchtrace_model::Mode;

use crate::render::{Column, Document, Table};
use crate::views::compare::words::flag;

const UNDECIDED: &str = "no difference shown";

/// The configurations that share a baseline, and have the same outcome.
#[derive(Default)]
struct Groups {
    labels: Vec<String>,
    changes: Vec<TimeChange>,
}

pub fn write(
    document: &mut Document,
    study: &Study<'_>,
    calls: &[&StudiedCall<'_>],
) -> io::Result<()> {
    let mut rows = Vec::new();
    for call in calls {
        let [direct, replay] = MODES.map(|mode| outcomes(study, call, mode));
        let replay_agrees = direct.keys().eq(replay.keys())
            && (direct.values().zip(replay.values()))
                .all(|(one, other)| one.labels == other.labels);
        let mut name = match &call.titles[..] {
            [only] => only.clone(),
            several => format!("{} …", several[0]),
        };
        let by_mode = MODES.into_iter().zip([direct, replay]);
        for (mode, all) in by_mode.take(if replay_agrees { 1 } else { 2 }) {
            let groups: usize = all.values().map(|groups| groups.labels.len()).sum();
            for (winner, own) in all {
                let (labels, mut changes) = (own.labels, own.changes);
                changes.sort_by(|a, b| b.ratio.total_cmp(&a.ratio));
                let ends = [changes.first(), changes.last()].into_iter();
                let change = ends
                    .filter_map(|change| Some(flag(change.copied())?.0))
                    .dedup()
                    .join(" to ");
                let scope = match &labels[..] {
                    [only] => only.clone(),
                    _ if groups == labels.len() => "all".to_owned(),
                    _ => format!("{} of {groups}", labels.len()),
                };
                let mode = if replay_agrees { "both" } else { mode.label() };
                let name = std::mem::take(&mut name);
                rows.push([name, mode.to_owned(), scope, winner, change]);
            }
        }
    }
    let is_filled = |column: usize| rows.iter().any(|row| !row[column].is_empty());
    let columns = [
        Column::left("call").flexible(),
        Column::left("mode"),
        Column::left("for").flexible().headed_if(is_filled(2)),
        Column::left("fastest"),
        Column::right("change").headed_if(is_filled(4)),
    ];
    document.section("Answer", &Table::indented(columns).with_rows(rows))
}

/// Who is fastest, with the groups in which that is so.
fn outcomes(study: &Study<'_>, call: &StudiedCall<'_>, mode: Mode) -> IndexMap<String, Groups> {
    let labels = |measured: &Measured<'_>| {
        study
            .baseline
            .labels(&study.directory.plan, measured.configuration)
    };
    let own = call
        .measured
        .iter()
        .filter(|measured| measured.call().mode() == mode);
    let mut outcomes = IndexMap::<String, Groups>::new();
    for best in own
        .clone()
        .filter(|measured| measured.standing == Some(Standing::Best))
    {
        let rivals = own.clone().filter(|other| {
            other.baseline == best.baseline && other.configuration != best.configuration
        });
        let (tied, slower): (Vec<_>, Vec<_>) =
            rivals.partition(|other| other.standing == Some(Standing::Tied));
        let [own_label, group] = labels(best);
        let is_baseline_tied = tied
            .iter()
            .any(|other| other.configuration == other.baseline);
        let winner = match tied.len() {
            _ if slower.is_empty() || is_baseline_tied => UNDECIDED.to_owned(),
            0 => own_label,
            1 => format!("{own_label} or {}", labels(tied[0])[0]),
            more => format!("{own_label}, tied with {more}"),
        };
        let groups = outcomes.entry(winner).or_default();
        groups.labels.push(group);
        groups
            .changes
            .extend(best.change.filter(|change| change.trend == Trend::Faster));
    }
    outcomes
}
