//! What the page is given: the JSON report of `compare`, which may have a single side here.
//!
//! The report is cut to the page's limits, and gains the charts and the terminal's phrases.
//! `page/report.d.ts` declares the keys that the script reads.

use std::io;

use itertools::{Itertools, chain};
use launchtrace_analysis::compare::{
    Comparison, Diff, Difference, PairedCalls, PooledCall, StepPair, TimeChange,
};
use launchtrace_analysis::findings::Finding;
use launchtrace_analysis::show::crash;
use launchtrace_model::summary::Phase;
use launchtrace_model::{Call, Launch, Step};
use rustc_hash::FxHashMap;
use serde::Serialize;

use super::charts::{self, Charts, Histogram};
use super::namesakes;
use super::sides::PageSide;
use super::steps::{self, ColumnJson, StepCells};
use super::texts::{Text, Texts};
use super::timeline::Timeline;
use crate::export::selected::Selected;
use crate::views::columns::StepFacts;
use crate::views::compare::json::{
    BlockJson, ComparisonJson, DiffJson, PairedJson, SideCallJson, StepPairJson,
};
use crate::views::compare::words::{
    attributes, beside_steps, dependencies, divided_change, doubt, span, unequal_loose_waits,
};
use crate::views::{findings, show, usage, words};

/// The most rows in the table of calls.
const MAX_CALLS: usize = 2000;
/// The most rows in one table of steps, once repeats are folded.
const MAX_STEPS: usize = 500;
/// The most phases of one call.
const MAX_PHASES: usize = 100;
/// The most steps of all calls together. With the limits for one call, this bounds the page's size.
const MAX_PAGE_STEPS: usize = 100_000;
/// The most blockers of one call's capture.
const MAX_BLOCKERS: usize = 20;

#[derive(Serialize)]
pub struct Page<'t> {
    #[serde(flatten)]
    json: ComparisonJson<'t, PageSide<'t>, Vec<PairedJson<PageCall<'t>, PageDiff>>>,
    version: &'static str,
    calls_left_out: usize,
    /// How many of the calls that are left out are not the same on all sides.
    differing_left_out: usize,
    loose_waits: Option<String>,
    finding_links: Vec<FindingLink>,
    columns: Vec<ColumnJson>,
    texts: Texts,
}

/// A finding's heading, and the row that it leads to.
#[derive(Serialize)]
struct FindingLink {
    heading: String,
    row: Option<usize>,
}

#[derive(Serialize)]
struct PageCall<'t> {
    #[serde(flatten)]
    json: SideCallJson<'t>,
    title: String,
    contents: String,
    span: Option<String>,
    /// What tells the call from the calls of the same title, and what it uses if it has no kernel.
    distinction: Option<String>,
    remarks: Vec<String>,
    /// What `--details` adds to the remarks.
    details: Vec<String>,
    /// What a search looks in, which covers the steps that are left out too.
    terms: Vec<Text>,
    /// Whether the call made the last launch before a crash.
    launched_last: bool,
    waits_in_loop: bool,
    phases_left_out: usize,
    blocks: Vec<BlockJson<StepCells>>,
    steps_left_out: usize,
    timeline: Option<Timeline>,
    histogram: Option<Histogram>,
}

#[derive(Serialize)]
struct PageDiff {
    #[serde(flatten)]
    json: DiffJson<Vec<BlockJson<StepPairJson<StepCells>>>>,
    pairing: Option<String>,
    /// Each difference that is not in the steps.
    beside_steps: Vec<String>,
    divided_change: Option<String>,
    /// Why the span is neither faster nor slower.
    doubt: Option<&'static str>,
    /// The doubt of each phase, if the calls have equally many.
    phase_doubts: Vec<Option<&'static str>>,
    only_differences: bool,
    is_cut: bool,
}

/// The comparison has a side for each of the `traces`.
pub fn page<'t>(comparison: &'t Comparison<'t>, traces: &[Selected<'t>]) -> io::Result<Page<'t>> {
    let last_call = |selected: &Selected| crash::last_call(selected.trace).map(Call::index);
    let last_calls = Vec::from_iter(traces.iter().map(last_call));
    let is_last = |side: usize, pooled: &PooledCall| last_calls[side] == Some(pooled.call.index());
    let kept = calls_that_fit(&comparison.calls, is_last);
    let charts = traces.iter().enumerate().map(|(side, selected)| {
        let calls = kept.iter().filter_map(|paired| paired.sides[side].as_ref());
        charts::gather(selected, calls.map(|pooled| pooled.call))
    });
    let charts: Vec<_> = charts.try_collect()?;
    let texts = Texts::default();
    let replays = traces
        .iter()
        .map(|side| side.trace.replays_by_direct_call());
    let replays = Vec::from_iter(replays);
    let distinctions = (comparison.sides.iter())
        .map(|side| namesakes::tell_apart(side.calls.iter().map(|pooled| pooled.call)));
    let distinctions = Vec::from_iter(distinctions);
    let calls = kept.iter().map(|paired| {
        let call = |side: usize, pooled: &'t PooledCall<'t>| {
            let index = pooled.call.index();
            let replay = replays[side].get(&index).copied();
            let uses = usage::in_short(pooled.call).filter(|_| pooled.call.totals().kernels == 0);
            PageCall {
                launched_last: is_last(side, pooled),
                distinction: words::joined([distinctions[side].get(&index).cloned(), uses], "; "),
                ..call(pooled, replay, charts[side].get(&index), &texts)
            }
        };
        PairedJson::new(paired, call, |sides, steps| {
            diff(paired, sides, &steps, &texts)
        })
    });
    let sides = comparison.sides.iter().enumerate().map(|(index, side)| {
        let is_repeated =
            (traces[..index].iter()).any(|other| std::ptr::eq(other.trace, side.trace));
        PageSide::new(index, side, is_repeated)
    });
    let sides = sides.try_collect()?;
    Ok(Page {
        json: ComparisonJson::new(comparison, sides, calls.collect()),
        version: env!("CARGO_PKG_VERSION"),
        calls_left_out: comparison.calls.len() - kept.len(),
        differing_left_out: comparison.calls.iter().filter(|row| differs(row)).count()
            - kept.iter().filter(|row| differs(row)).count(),
        loose_waits: unequal_loose_waits(comparison),
        finding_links: finding_links(comparison, &kept),
        columns: steps::columns(),
        texts,
    })
}

fn differs(paired: &PairedCalls<'_>) -> bool {
    paired.sides.len() > 1 && paired.compare().difference() <= Difference::Count
}

/// The calls that a crash ended on, those that differ and those that rank first, in their own order.
fn calls_that_fit<'t>(
    calls: &'t [PairedCalls<'t>],
    is_last: impl Fn(usize, &PooledCall) -> bool,
) -> Vec<&'t PairedCalls<'t>> {
    let ranked = calls
        .iter()
        .enumerate()
        .sorted_by_cached_key(|(_, paired)| {
            let is_last = paired.present().any(|(side, pooled)| is_last(side, pooled));
            (!is_last, !differs(paired), paired.rank())
        });
    let mut total = 0;
    let kept = ranked.take(MAX_CALLS).take_while_inclusive(|(_, paired)| {
        let lengths = paired
            .calls()
            .map(|call| call.length().min(charts::MAX_MARKS));
        total += lengths.sum::<usize>();
        total < MAX_PAGE_STEPS
    });
    kept.sorted_by_key(|(at, _)| *at)
        .map(|(_, paired)| paired)
        .collect()
}

/// A link for each finding of the report. Of the calls in its place, it goes to one that has its step.
fn finding_links(comparison: &Comparison<'_>, rows: &[&PairedCalls<'_>]) -> Vec<FindingLink> {
    let mut by_origin = FxHashMap::<_, Vec<_>>::default();
    for (row, paired) in rows.iter().enumerate() {
        for (side, pooled) in paired.present() {
            let origins = pooled.call.cohorts().iter().map(|cohort| cohort.origin);
            for origin in origins.unique() {
                let calls = by_origin.entry((side, Some(origin))).or_default();
                calls.push((row, pooled.call));
            }
        }
    }
    let link = |side: usize, finding: &Finding| {
        let calls = by_origin.get(&(side, finding.places[0].1));
        let lacks_step = |call: Call<'_>| {
            let position = finding.step.filter(|&step| step <= call.length());
            let name = position.map(|step| words::step_name(call, step - 1));
            let both = name.as_ref().zip(finding.subject.as_ref());
            !both.is_some_and(|(name, subject)| name.contains(subject))
        };
        let best = calls.and_then(|calls| calls.iter().min_by_key(|(_, call)| lacks_step(*call)));
        FindingLink {
            heading: findings::heading(finding),
            row: best.map(|&(row, _)| row),
        }
    };
    let sides = comparison.sides.iter().enumerate();
    let all = sides.flat_map(|(at, side)| side.findings.list.iter().map(move |found| (at, found)));
    all.map(|(side, finding)| link(side, finding)).collect()
}

fn call<'t>(
    pooled: &'t PooledCall<'t>,
    replay: Option<Call<'t>>,
    charts: Option<&Charts<'t>>,
    texts: &Texts,
) -> PageCall<'t> {
    let call = pooled.call;
    let mut json = SideCallJson::new(pooled);
    json.call.source = None;
    json.call.sources.clear();
    json.call.usage = None;
    let phases_left_out = json.call.phases.as_mut().map_or(0, |phases| {
        phases.iter_mut().for_each(without_steps);
        phases.drain(MAX_PHASES.min(phases.len())..).count()
    });
    let times = call.times();
    let mut rows = 0;
    let blocks = call.blocks().take_while_inclusive(|block| {
        rows += block.steps.len();
        rows < MAX_STEPS
    });
    let blocks = Vec::from_iter(blocks.map(|block| {
        let repeats = block.repeats;
        let steps = StepFacts::of_block(call, block, &times);
        let steps = steps
            .iter()
            .map(|facts| StepCells::new(call, facts, texts))
            .collect();
        BlockJson { repeats, steps }
    }));
    let shown: usize = blocks
        .iter()
        .map(|block| block.steps.len() * block.repeats)
        .sum();
    let [remarks, mut details] =
        [None, Some(MAX_BLOCKERS)].map(|details| show::call::lines(call, &times, replay, details));
    details.retain(|line| !remarks.contains(line));
    PageCall {
        json,
        title: words::title(call),
        contents: words::totals(&call.totals()),
        span: span(pooled),
        distinction: None,
        remarks,
        details,
        terms: terms(call).map(|term| texts.add(term)).unique().collect(),
        launched_last: false,
        waits_in_loop: call.totals().syncs > 0
            && (call.trace.summary.main_loop())
                .is_some_and(|found| call.count() >= found.turns / 2),
        phases_left_out,
        blocks,
        steps_left_out: call.length() - shown,
        timeline: charts.and_then(|charts| Timeline::new(call, charts, texts)),
        histogram: charts.map(|charts| charts.histogram.clone()),
    }
}

fn without_steps(phase: &mut Phase) {
    phase.steps = Vec::new();
}

/// The names of a call's steps, and the lines of the call and of those.
fn terms(call: Call<'_>) -> impl Iterator<Item = String> {
    let works = call.works().unique_by(|work| work.shape());
    let names = works.flat_map(move |work| {
        let names = |launch: &Launch| &call.trace.kernels[launch.kernel].names;
        let full_name = work.launch().map(|launch| names(launch).full_name.clone());
        chain!([work.name(call.trace)], full_name)
    });
    let sources = call.sources().into_iter().chain(call.step_sources());
    names.chain(sources.map(ToString::to_string))
}

fn diff<'t>(
    paired: &PairedCalls<'t>,
    [old, new]: [usize; 2],
    diff: &Diff<'t>,
    texts: &Texts,
) -> PageDiff {
    let doubt = |span: Option<TimeChange>| span.map_or(Some("not timed"), doubt);
    let mut summary = diff.summary();
    let mut phase_doubts = Vec::new();
    if !summary.has_lone_phases() {
        phase_doubts.extend(summary.phases.iter().flatten().map(|pair| doubt(pair.span)));
    }
    for pair in summary.phases.iter_mut().flatten() {
        chain!(&mut pair.old, &mut pair.new).for_each(without_steps);
    }
    let step = |side: usize, step: &Step<'t>, pair: &StepPair<'t>| {
        let call = diff.calls()[side];
        let mut cells = StepCells::new(call, &StepFacts::alone(call.trace, step.clone()), texts);
        if side == 1 {
            cells
                .notes
                .extend(chain!(attributes(pair), dependencies(diff, pair)));
        }
        if pair.moved.has_other_stream && !call.has_several_streams() {
            cells.notes.extend(steps::placement(step));
        }
        cells
    };
    let excerpt = diff.excerpt(MAX_STEPS);
    let blocks = excerpt.blocks.into_iter();
    let blocks = blocks
        .map(|(_, block)| BlockJson::of_diff(block, step))
        .collect();
    PageDiff {
        pairing: paired.paired_by.map(|rule| rule.to_string()),
        beside_steps: beside_steps(diff, &summary),
        divided_change: divided_change(&summary),
        doubt: doubt(summary.span),
        phase_doubts,
        only_differences: excerpt.only_differences,
        is_cut: excerpt.is_cut,
        json: DiffJson {
            old,
            new,
            summary,
            blocks,
        },
    }
}
