//! What the page is given: the JSON report of `compare`, which may have a single side here.
//!
//! The report is cut to the page's limits, and gains the charts and the terminal's phrases.
//! `page/report.d.ts` declares the keys that the script reads.

use std::io;

use itertools::Itertools;
use launchtrace_analysis::compare::{
    Comparison, Diff, PairedCalls, PooledCall, Side, StepPair, TimeChange,
};
use launchtrace_analysis::show::crash;
use launchtrace_model::summary::Phase;
use launchtrace_model::{Call, Step};
use serde::Serialize;

use super::charts::{self, Charts, Histogram, Timeline};
use super::steps::{self, ColumnJson, StepCells};
use super::texts::{Text, Texts};
use crate::export::selected::Selected;
use crate::render::Table;
use crate::views::columns::StepFacts;
use crate::views::compare::json::{
    BlockJson, ComparisonJson, DiffJson, PairedJson, SideCallJson, SideJson, StepPairJson,
};
use crate::views::compare::words::{
    attribute, beside_steps, dependencies, doubt, letter, side_facts, span,
};
use crate::views::{problems, remarks, show, usage, words};

/// The most rows in the table of calls.
const MAX_CALLS: usize = 2000;
/// The most rows in one table of steps, once repeats are folded.
const MAX_STEPS: usize = 500;
/// The most phases of one call.
const MAX_PHASES: usize = 100;
/// The most steps of all calls together. With the limits for one call, this bounds the page's size.
const MAX_PAGE_STEPS: usize = 100_000;
/// The most streams whose last launches are listed.
const MAX_STREAMS: usize = 64;

#[derive(Serialize)]
pub struct Page<'t> {
    #[serde(flatten)]
    json: ComparisonJson<'t, PageSide<'t>, Vec<PairedJson<PageCall<'t>, PageDiff>>>,
    version: &'static str,
    calls_left_out: usize,
    columns: Vec<ColumnJson>,
    texts: Texts,
}

#[derive(Serialize)]
struct PageSide<'t> {
    #[serde(flatten)]
    json: SideJson<'t>,
    letter: String,
    facts: Vec<String>,
    main_loop: Option<String>,
    /// How the run failed, if it did.
    ending: Option<String>,
    /// The text of each of the `problems`.
    problem_texts: Vec<String>,
    /// A heading and a table, which has rows after a crash.
    last_launches: (String, Table),
}

#[derive(Serialize)]
struct PageCall<'t> {
    #[serde(flatten)]
    json: SideCallJson<'t>,
    title: String,
    contents: String,
    span: Option<String>,
    remarks: Vec<String>,
    /// What a search looks in, which covers the steps that are left out too.
    terms: Vec<Text>,
    /// Whether the call made the last launch before a crash.
    launched_last: bool,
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
    let calls = kept.iter().map(|paired| {
        let call = |side: usize, pooled: &'t PooledCall<'t>| {
            call(
                pooled,
                charts[side].get(&pooled.call.index()),
                is_last(side, pooled),
                &texts,
            )
        };
        PairedJson::new(paired, call, |sides, steps| {
            diff(paired, sides, &steps, &texts)
        })
    });
    let sides = comparison.sides.iter().enumerate().map(side).collect();
    Ok(Page {
        json: ComparisonJson::new(comparison, sides, calls.collect()),
        version: env!("CARGO_PKG_VERSION"),
        calls_left_out: comparison.calls.len() - kept.len(),
        columns: steps::columns(),
        texts,
    })
}

/// The calls that a crash ended on and those that rank first, in their own order.
fn calls_that_fit<'t>(
    calls: &'t [PairedCalls<'t>],
    is_last: impl Fn(usize, &PooledCall) -> bool,
) -> Vec<&'t PairedCalls<'t>> {
    let ranked = calls
        .iter()
        .enumerate()
        .sorted_by_cached_key(|(_, paired)| {
            let is_last = paired.present().any(|(side, pooled)| is_last(side, pooled));
            (!is_last, paired.rank())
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

fn side<'t>((index, side): (usize, &'t Side<'t>)) -> PageSide<'t> {
    let trace = side.trace;
    let mut json = SideJson::new(side);
    // A page is passed around, so it holds no command line, host name or path that it does not show.
    json.trace.command = None;
    json.trace.processes.clear();
    let describe = |problem| problems::describe(trace, problem);
    PageSide {
        json,
        letter: letter(index),
        facts: side_facts(side, true),
        main_loop: show::overview::largest_loop(trace).map(|(_, text)| text),
        ending: words::run_failure(trace),
        problem_texts: trace.problems.iter().map(describe).collect(),
        last_launches: show::ending::table(trace, MAX_STREAMS),
    }
}

fn call<'t>(
    pooled: &'t PooledCall<'t>,
    charts: Option<&Charts<'t>>,
    launched_last: bool,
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
    PageCall {
        json,
        title: words::title(call),
        contents: words::totals(&call.totals()),
        span: span(pooled),
        remarks: remarks::all(call)
            .chain(usage::of_call(call, false))
            .collect(),
        terms: terms(call).map(|term| texts.add(term)).unique().collect(),
        launched_last,
        phases_left_out,
        blocks,
        steps_left_out: call.length() - shown,
        timeline: charts.and_then(|charts| charts.timeline(texts)),
        histogram: charts.map(|charts| charts.histogram.clone()),
    }
}

fn without_steps(phase: &mut Phase) {
    phase.steps = Vec::new();
}

/// The names of a call's steps, and the lines of the call and of those.
fn terms(call: Call<'_>) -> impl Iterator<Item = String> {
    let names = call
        .works()
        .unique_by(|work| work.shape())
        .flat_map(move |work| {
            let kernel = work
                .launch()
                .map(|launch| &call.trace.kernels[launch.kernel]);
            let full_name = kernel.map(|kernel| kernel.names.full_name.clone());
            [work.name(call.trace)].into_iter().chain(full_name)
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
        pair.old
            .iter_mut()
            .chain(&mut pair.new)
            .for_each(without_steps);
    }
    let step = |side: usize, step: &Step<'t>, pair: &StepPair<'t>| {
        let call = diff.calls()[side];
        let mut cells = StepCells::new(call, &StepFacts::alone(call.trace, step.clone()), texts);
        let changes = pair.changes.iter().filter(|_| side == 1);
        cells
            .notes
            .extend(changes.filter_map(|&change| attribute(change, pair)));
        if side == 1 {
            cells.notes.extend(dependencies(diff, pair));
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
