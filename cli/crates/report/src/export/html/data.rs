//! Makes the page's [`Report`] from a comparison, which may have a single side.

use std::io;

use launchtrace_analysis::compare::phases::PhasePair;
use launchtrace_analysis::compare::{
    Comparison, Diff, DiffBlock, Judgement, KernelMatch, Line, Row, Side, letter,
};
use launchtrace_model::{Call, Interner};
use launchtrace_text::units;
use rustc_hash::{FxHashMap, FxHashSet};

use super::charts::{self, Charts};
use super::crash;
use super::report::{self, Report, Text};
use crate::views::columns::{Figure, LIMITED_BY, PAGE, PAGE_DIFF, StepFacts};
use crate::views::{problems, rank_row, show, words};

/// The most rows in the table of calls.
const MAX_ROWS: usize = 2000;
/// The most rows in one table of steps, once repeats are folded.
const MAX_STEPS: usize = 500;
/// The most phases of one call.
const MAX_PHASES: usize = 100;
/// The most steps of all calls together. With the limits for one call, this bounds the page's size.
const MAX_PAGE_STEPS: usize = 100_000;

pub fn report<'t>(
    comparison: &Comparison<'t>,
    subjects: &[crate::export::Subject<'t>],
) -> io::Result<Report> {
    let sides = comparison.sides.iter();
    let last_calls = Vec::from_iter(sides.clone().map(|it| crash::last_call(it.trace)));
    let rows = rows_that_fit(&comparison.rows, &last_calls);
    let charts = subjects
        .iter()
        .enumerate()
        .map(|(at, subject)| charts::gather(subject, rows.iter().filter_map(|row| row.calls[at])));
    let mut describer = Describer {
        comparison,
        last_calls,
        texts: Texts::default(),
        several_programs: sides
            .clone()
            .map(|it| it.trace.programs().len() > 1)
            .collect(),
        charts: charts.collect::<io::Result<_>>()?,
    };
    let columns = PAGE.iter().map(|column| report::StepColumn {
        heading: column.name,
        in_diff: PAGE_DIFF.iter().any(|it| it.name == column.name),
        if_measured: column.if_measured,
        states: column.states,
    });
    Ok(Report {
        version: env!("CARGO_PKG_VERSION"),
        sides: sides.enumerate().map(side).collect(),
        warnings: comparison
            .cautions(&letter)
            .into_iter()
            .map(|it| it.message)
            .collect(),
        columns: columns.collect(),
        rows: rows.iter().map(|row| describer.row(row)).collect(),
        rows_left_out: comparison.rows.len() - rows.len(),
        texts: describer.texts.0.table.into_values(),
    })
}

/// The rows that a crash ended on and those that rank first, in their own order.
fn rows_that_fit<'c, 't>(rows: &'c [Row<'t>], last_calls: &[Option<usize>]) -> Vec<&'c Row<'t>> {
    let mut ranked = Vec::from_iter(0..rows.len());
    let is_last = |(side, call): (usize, Call<'_>)| last_calls[side] == Some(call.index());
    ranked.sort_by_cached_key(|&at| (!rows[at].present().any(is_last), rank_row(&rows[at])));
    let mut total = 0;
    let fits = |&at: &usize| {
        let has_room = total < MAX_PAGE_STEPS;
        let lengths = rows[at].present().map(|(_, call)| call.length());
        total += lengths.map(|it| it.min(charts::MAX_MARKS)).sum::<usize>();
        has_room
    };
    let mut kept = Vec::from_iter(ranked.into_iter().take(MAX_ROWS).take_while(fits));
    kept.sort_unstable();
    kept.into_iter().map(|at| &rows[at]).collect()
}

fn side((at, side): (usize, &Side<'_>)) -> report::Side {
    let (trace, ending) = (side.trace, words::run_failure(side.trace));
    let is_told = |problem| crash::faults(trace).any(|fault| fault == problem);
    let problems = trace.problems.iter().filter(|&it| !is_told(it));
    let problems = problems.map(|problem| report::Problem {
        text: problems::describe(trace, problem),
        affects_counts: problem.affects_counts,
    });
    let mut facts = words::side(side, true);
    facts.retain(|fact| Some(fact) != ending.as_ref());
    let remarks = [
        show::overview::largest_loop(trace).map(|(_, text)| text),
        words::bystanders(trace),
    ];
    report::Side {
        letter: letter(at),
        label: side.label.clone(),
        facts,
        remarks: remarks.into_iter().flatten().collect(),
        failure: crash::failure(trace),
        crash: crash::describe(trace),
        complete: trace.is_complete(),
        problems: problems.collect(),
    }
}

fn phases(call: Call<'_>) -> Option<report::Phases> {
    let phases = call.phases();
    let first = phases.iter().take(MAX_PHASES).map(|phase| report::Phase {
        count: phase.count,
        span: phase.span,
        largest_grid: phase.largest_grid.map(units::dim3),
    });
    (!phases.is_empty()).then(|| report::Phases {
        spans: words::span_of_phases(&phases),
        count: phases.len(),
        first: first.collect(),
    })
}

fn verdict(span: Option<Judgement>) -> report::Verdict {
    report::Verdict {
        change: span.map(|it| it.change),
        doubt: span.map_or(Some("not timed"), Judgement::doubt),
    }
}

#[derive(Default)]
pub struct Texts(Interner<String>);

impl Texts {
    pub fn add(&mut self, text: impl Into<String>) -> Text {
        Text(self.0.id(text.into()).index())
    }
}

struct Describer<'c, 't> {
    comparison: &'c Comparison<'t>,
    texts: Texts,
    several_programs: Vec<bool>,
    last_calls: Vec<Option<usize>>,
    /// For each side, by [`Call::index`].
    charts: Vec<FxHashMap<usize, Charts<'t>>>,
}

impl<'t> Describer<'_, 't> {
    fn row(&mut self, row: &Row<'t>) -> report::Row {
        let (comparison, sides) = (self.comparison, 0..row.calls.len());
        report::Row {
            calls: sides
                .clone()
                .map(|at| Some(self.call(row.calls[at]?, at)))
                .collect(),
            diffs: sides
                .map(|at| Some(self.diff(&comparison.diff(row, at)?)))
                .collect(),
            paired_by: row.paired_by.map(|by| by.label()),
        }
    }

    fn call(&mut self, call: Call<'t>, side: usize) -> report::Call {
        let (times, totals) = (call.times(), call.totals());
        let (blocks, _) = first_rows(call.blocks(), |block| block.steps.len());
        let shown: usize = blocks.iter().map(|it| it.steps.len() * it.repeats).sum();
        let charts = self.charts[side].remove(&call.index());
        let title = show::title(call, self.several_programs[side]);
        let terms = self.terms(call);
        let launched_last = self.last_calls[side] == Some(call.index());
        let blocks = blocks.into_iter().map(|block| {
            let (repeats, steps) = (block.repeats, StepFacts::of_block(call, block, &times));
            let steps = steps.iter().map(|it| self.step(call, it)).collect();
            report::Block { repeats, steps }
        });
        report::Call {
            title,
            remarks: show::remarks(call).collect(),
            terms,
            launched_last,
            contents: words::totals(&totals),
            count: call.count(),
            totals,
            span: times.span,
            span_is_lower_bound: times.span_is_lower_bound(),
            busy: times.busy,
            host: times.host,
            waits: times.waits,
            phases: phases(call),
            blocks: blocks.collect(),
            steps_left_out: call.length() - shown,
            timeline: charts.as_ref().and_then(|it| it.timeline(&mut self.texts)),
            histogram: charts.as_ref().map(Charts::histogram),
        }
    }

    fn terms(&mut self, call: Call<'t>) -> Vec<Text> {
        let (mut shapes, mut terms) = (FxHashSet::default(), Vec::new());
        for work in call.works().filter(|work| shapes.insert(work.shape())) {
            terms.push(self.texts.add(work.name(call.trace)));
            let kernel = work.launch().map(|it| &call.trace.kernels[it.kernel]);
            terms.extend(kernel.map(|it| self.texts.add(&it.names.full_name)));
        }
        let sources = call.sources().into_iter().chain(call.step_sources());
        terms.extend(sources.map(|it| self.texts.add(it.to_string())));
        let mut seen = FxHashSet::default();
        terms.retain(|term| seen.insert(term.0));
        terms
    }

    fn step(&mut self, call: Call<'t>, facts: &StepFacts<'_>) -> report::Step {
        let source = call.source_at(facts.step.position);
        let source = source.filter(|it| it.line.is_some() && call.sources() != [*it]);
        let figures = PAGE.iter().map(|column| {
            (column.figure)(facts).map(|figure| report::Figure {
                text: self.texts.add(figure.to_text()),
                is_fraction: matches!(figure, Figure::Fraction(_)),
                value: figure.magnitude(),
            })
        });
        report::Step {
            figures: figures.collect(),
            number: facts.step.position + 1,
            kind: facts.step.work.kind(),
            name: self.texts.add(facts.label()),
            full_name: facts.kernel().map(|it| self.texts.add(&it.names.full_name)),
            notes: facts.notes(),
            source: source.map(|it| self.texts.add(it.to_string())),
            limited_by: self.texts.add(LIMITED_BY.text(facts)),
            time: facts.step.time,
        }
    }

    fn diff(&mut self, diff: &Diff<'t>) -> report::Diff {
        let rows = |block: &DiffBlock<'_>| block.lines.len();
        let (mut blocks, mut cut) = first_rows(diff.blocks(), rows);
        let only_differences = cut;
        if only_differences {
            let differs = |block: &DiffBlock<'_>| block.lines.iter().any(Line::differs);
            (blocks, cut) = first_rows(diff.blocks().filter(differs), rows);
        }
        let blocks = blocks.into_iter().map(|block| {
            let (repeats, steps) = (block.repeats, StepFacts::of_lines(diff, &block));
            let lines = block.lines.into_iter().zip(steps);
            let lines = lines
                .map(|(line, steps)| self.line(diff, line, steps))
                .collect();
            report::DiffBlock { repeats, lines }
        });
        let phases = diff.phases();
        let is_phased = !phases.iter().any(PhasePair::is_lone);
        let phases = phases.into_iter().take(MAX_PHASES);
        report::Diff {
            summary: diff.summary(),
            span: verdict(diff.span()),
            phases: if is_phased {
                phases.map(|it| verdict(it.span)).collect()
            } else {
                Vec::new()
            },
            blocks: blocks.collect(),
            approximate: diff.approximate,
            only_differences,
            cut,
        }
    }

    fn line(
        &mut self,
        diff: &Diff<'t>,
        line: Line<'t>,
        [old, new]: [Option<StepFacts<'t>>; 2],
    ) -> report::Line {
        let [before, after] =
            [(diff.old, old), (diff.new, new)].map(|(call, step)| Some(self.step(call, &step?)));
        report::Line {
            before,
            after,
            attributes: line.attribute_changes().map(|it| it.to_string()).collect(),
            changes: line.changes,
            time: line.time,
            other_types: line
                .kernel_match
                .is_some_and(|it| it != KernelMatch::FullName),
        }
    }
}

/// The blocks that fill a table of steps, and whether more follow.
fn first_rows<B>(blocks: impl Iterator<Item = B>, rows: impl Fn(&B) -> usize) -> (Vec<B>, bool) {
    let (mut kept, mut total) = (Vec::new(), 0);
    for block in blocks {
        if total >= MAX_STEPS {
            return (kept, true);
        }
        total += rows(&block);
        kept.push(block);
    }
    (kept, false)
}
