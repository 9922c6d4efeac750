//! The report of a sweep: its circumstances, what failed, each call and each build.

mod answer;
mod builds;
mod calls;
mod cells;
mod json;
mod stages;
mod warnings;

use std::collections::BTreeSet;
use std::io::{self, Write};

use anstyle::Style;
use cells::{among, parameter_cells, parameter_columns};
use launchtrace_analysis::sweep::FailedStep;
use launchtrace_analysis::sweep::study::{Extract, Study};
use launchtrace_model::Glob;
use launchtrace_text::units::{self, few};

use super::{findings, words};
use crate::render::document::{INDENT, Layout};
use crate::render::{Cell, Column, Document, Table, style};

/// Failures and problems that are spelled out before the rest is left to `--all`.
const SHOWN: usize = 6;

/// How much is said of each call.
#[derive(Clone, Copy)]
pub struct Detail<'a> {
    /// Leave out the stages, the diffs and the lists of kernels.
    pub summary: bool,
    /// If there are any, give only the stages of these kernels.
    pub kernels: &'a [Glob],
}

pub fn write(
    out: &mut dyn Write,
    study: &Study<'_>,
    detail: Detail<'_>,
    layout: Layout,
) -> io::Result<()> {
    let json = || json::report(study);
    super::report(out, layout, json, |document| {
        write_document(document, study, detail)
    })
}

pub fn write_document(
    document: &mut Document,
    study: &Study<'_>,
    detail: Detail<'_>,
) -> io::Result<()> {
    heading(document, study)?;
    problems(document, study)?;
    for warning in &warnings::all(study) {
        document.paragraph("warning: ", warning, style::WARNING)?;
    }
    let found = study.findings();
    let shown = document.layout.top(&found, SHOWN);
    for (finding, ids) in shown {
        let whose = among(&study.directory.plan, ids.iter().copied());
        findings::write_one(document, finding, &format!("{whose}: "))?;
    }
    document.rest(found.len(), shown.len())?;
    failures(document, &study.results.failures)?;
    let plan = &study.directory.plan;
    let shown = calls::write(document, study)?;
    if !detail.summary {
        for (position, call) in shown.iter().enumerate() {
            stages::write(document, plan, call, detail.kernels, position == 0)?;
        }
        calls::diffs(document, plan, &shown)?;
    }
    extract(document, study)?;
    builds::write(document, plan, &study.builds)?;
    let mut builds = study.builds.iter().filter(|_| !detail.summary);
    builds.try_for_each(|built| builds::write_kernels(document, plan, built))
}

fn extract(document: &mut Document, study: &Study<'_>) -> io::Result<()> {
    let plan = &study.directory.plan;
    let Some(Extract {
        columns,
        traced,
        untraced,
    }) = &study.extract
    else {
        if plan.untraced {
            document.gap()?;
            document.note("--extract takes the program's own figures from the untraced runs.")?;
        }
        return Ok(());
    };
    let shows_traced = untraced.is_empty() || document.layout.all;
    for (rows, label) in [(untraced, "untraced"), (traced, "traced")]
        .into_iter()
        .take(1 + usize::from(shows_traced))
    {
        let columns = parameter_columns(plan).chain(columns.iter().map(Column::right));
        let rows = rows.iter().map(|row| {
            parameter_cells(plan, row.configuration).chain(row.values.iter().map(Cell::from))
        });
        let table = Table::indented(columns).with_rows(rows);
        document.section(&format!("From the program's output, {label}"), &table)?;
    }
    Ok(())
}

fn heading(document: &mut Document, study: &Study<'_>) -> io::Result<()> {
    let Study {
        directory, results, ..
    } = study;
    let count = |count: usize, noun| (count > 0).then(|| units::count(count as u64, noun));
    let listed = |all: BTreeSet<String>| (!all.is_empty()).then(|| few(&Vec::from_iter(all)));
    let gpus = results.traces().flat_map(|trace| trace.gpus.values());
    let title = [
        Some(directory.path.display().to_string()),
        count(directory.plan.configurations().len(), "configuration"),
        count(results.traces().count(), "run"),
        listed(gpus.map(|gpu| gpu.name.clone()).collect()),
        count(results.failures.len(), "failure"),
        Some(words::completeness(results.is_complete())),
    ];
    document.title(&Vec::from_iter(title.into_iter().flatten()))?;

    let revisions = directory.invocations.iter().filter_map(|invocation| {
        let state = if invocation.dirty? { ", dirty" } else { "" };
        Some(format!(
            "revision {:.12}{state}",
            invocation.revision.as_ref()?
        ))
    });
    let code = || results.builds.values().map(|build| &build.code);
    let of_host = BTreeSet::from_iter(code().flat_map(|code| code.host_compilers.clone()));
    // ptxas has the version of its nvcc. Only clang calls it without one.
    let is_by_nvcc = !of_host.is_empty() && !of_host.iter().any(|name| name.starts_with("clang"));
    let mut compilers = BTreeSet::from_iter(code().flat_map(|code| code.compilers.clone()));
    let versions = compilers
        .iter()
        .filter_map(|name| name.strip_prefix("ptxas "));
    let nvcc = BTreeSet::from_iter(versions.map(|version| format!("nvcc {version}")));
    if is_by_nvcc && !nvcc.is_empty() {
        compilers = nvcc;
    }
    let processes = results.traces().flat_map(|trace| trace.processes.values());
    let drivers =
        processes.filter_map(|process| Some(format!("driver {}", process.driver.as_ref()?)));
    let facts = [revisions.collect(), compilers, of_host, drivers.collect()];
    let facts = Vec::from_iter(facts.into_iter().filter_map(listed));
    if !facts.is_empty() {
        document.note(&facts.join(" · "))?;
    }
    let Some(last) = directory.invocations.last() else {
        return Ok(());
    };
    let lead = match count(results.pending, "step") {
        Some(steps) => format!("{steps} to go; resume in {} with:", last.directory),
        None => "Made by:".to_owned(),
    };
    document.command(&lead, &last.command)
}

/// The traces' own problems, each once, with the configurations that have it.
fn problems(document: &mut Document, study: &Study<'_>) -> io::Result<()> {
    let found = study.results.problems();
    let shown = found.len().min(document.layout.limit(SHOWN));
    for ((is_note, message), ids) in found.iter().take(shown) {
        let (lead, style) = super::problems::lead(!is_note);
        let whose = among(&study.directory.plan, ids.iter().copied());
        document.paragraph(lead, &format!("{whose}: {message}"), style)?;
    }
    document.rest(found.len(), shown)
}

/// Steps that ended alike and said the same are given once.
fn failures(document: &mut Document, failures: &[FailedStep]) -> io::Result<()> {
    let mut sorted = Vec::from_iter(failures);
    sorted.sort_by_key(|&step| (&step.ending, &step.output));
    let groups =
        Vec::from_iter(sorted.chunk_by(|a, b| (&a.ending, &a.output) == (&b.ending, &b.output)));
    let shown = document.layout.top(&groups, SHOWN);
    for group in shown {
        let first = group[0];
        document.gap()?;
        document.failure(&few(&Vec::from_iter(
            group.iter().map(|failed| &failed.step),
        )))?;
        let line = format!("{}; all the output is in {}", first.ending, first.log);
        document.line(&line, style::DIM)?;
        let mut lines = vec![(format!("$ {}", first.command), Style::new())];
        lines.extend(first.output.iter().map(|line| (line.clone(), Style::new())));
        document.code("", INDENT, &lines)?;
    }
    document.rest(groups.len(), shown.len())
}
