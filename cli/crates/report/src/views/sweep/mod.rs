//! The report of a sweep: its circumstances, what failed, each call and each build.

mod builds;
mod calls;
mod json;
mod stages;

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Write};

use anstyle::Style;
use launchtrace_analysis::sweep::study::Extract;
use launchtrace_analysis::sweep::{ConfigurationId, Failure, Plan, Study};
use launchtrace_model::Glob;
use launchtrace_text::units;
use launchtrace_text::units::few;

use super::words;
use crate::render::document::{INDENT, Layout};
use crate::render::{Column, Document, Table, style};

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
    super::report(out, layout, json, |it| write_document(it, study, detail))
}

pub fn write_document(
    document: &mut Document,
    study: &Study<'_>,
    detail: Detail<'_>,
) -> io::Result<()> {
    heading(document, study)?;
    problems(document, study)?;
    for warning in &study.warnings {
        document.paragraph("warning: ", warning, style::WARNING)?;
    }
    failures(document, &study.findings.failures)?;
    calls::write(document, study, detail)?;
    extract(document, study)?;
    builds::write(document, study, detail)
}

fn extract(document: &mut Document, study: &Study<'_>) -> io::Result<()> {
    let (plan, Some(Extract { columns, rows })) = (&study.directory.plan, &study.extract) else {
        return Ok(());
    };
    let columns = parameter_columns(plan).chain(columns.iter().map(Column::right));
    let rows = rows.iter().map(|row| {
        parameter_cells(plan, row.configuration).chain(row.values.iter().map(String::as_str))
    });
    let table = Table::indented(columns).with_rows(rows);
    document.section("From the program's output", &table)
}

fn heading(document: &mut Document, study: &Study<'_>) -> io::Result<()> {
    let (directory, findings, plan) = (study.directory, study.findings, &study.directory.plan);
    let count = |count: usize, noun| (count > 0).then(|| units::count(count as u64, noun));
    let listed = |all: BTreeSet<String>| (!all.is_empty()).then(|| few(&Vec::from_iter(all)));
    let gpus = findings.traces().flat_map(|it| it.gpus.values());
    let title = [
        Some(directory.path.display().to_string()),
        count(plan.configurations().len(), "configuration"),
        count(findings.traces().count(), "run"),
        listed(gpus.map(|gpu| gpu.name.clone()).collect()),
        count(findings.failures.len(), "failure"),
        Some(words::completeness(findings.is_complete())),
    ];
    document.title(&Vec::from_iter(title.into_iter().flatten()))?;

    let revisions = directory.sittings.iter().filter_map(|it| {
        let state = if it.dirty? { ", dirty" } else { "" };
        Some(format!("revision {:.12}{state}", it.revision.as_ref()?))
    });
    let compilers = findings.builds.values().flat_map(|it| &it.code.compilers);
    let processes = findings.traces().flat_map(|it| it.processes.values());
    let drivers = processes.filter_map(|it| Some(format!("driver {}", it.driver.as_ref()?)));
    let facts = [
        revisions.collect(),
        compilers.cloned().collect(),
        drivers.collect(),
    ];
    let facts = Vec::from_iter(facts.into_iter().filter_map(listed));
    if !facts.is_empty() {
        document.note(&facts.join(" · "))?;
    }
    let Some(sitting) = directory.sittings.last() else {
        return Ok(());
    };
    let lead = match count(findings.pending, "step") {
        Some(steps) => format!("{steps} to go; resume in {} with:", sitting.directory),
        None => "Made by:".to_owned(),
    };
    document.command(&lead, &sitting.command)
}

/// The traces' own problems, each once, with the configurations that have it.
fn problems(document: &mut Document, study: &Study<'_>) -> io::Result<()> {
    let mut found: BTreeMap<_, BTreeSet<ConfigurationId>> = BTreeMap::new();
    let runs = study.findings.runs.iter();
    let runs = runs.flat_map(|(id, runs)| runs.iter().map(move |run| (id, run)));
    for (&id, run) in runs.chain(&study.findings.counters) {
        for problem in &run.trace.problems {
            found
                .entry((!problem.affects_counts, &problem.message))
                .or_default()
                .insert(id);
        }
    }
    let shown = found.len().min(document.layout.limit(SHOWN));
    for ((is_note, message), ids) in found.iter().take(shown) {
        let (lead, style) = super::problems::lead(!is_note);
        let whose = among(&study.directory.plan, ids.iter().copied());
        document.paragraph(lead, &format!("{whose}: {message}"), style)?;
    }
    document.rest(found.len(), shown)
}

/// Those that ended alike and said the same are given once.
fn failures(document: &mut Document, failures: &[Failure]) -> io::Result<()> {
    let mut alike: BTreeMap<_, Vec<&Failure>> = BTreeMap::new();
    for failure in failures {
        alike
            .entry((&failure.ending, &failure.output))
            .or_default()
            .push(failure);
    }
    let shown = alike.len().min(document.layout.limit(SHOWN));
    for group in alike.values().take(shown) {
        let Failure {
            ending,
            command,
            output,
            log,
            ..
        } = group[0];
        document.gap()?;
        document.failure(&few(&Vec::from_iter(group.iter().map(|it| &it.step))))?;
        document.line(&format!("{ending}; all the output is in {log}"), style::DIM)?;
        let lines = [format!("$ {command}")]
            .into_iter()
            .chain(output.iter().cloned());
        document.code(
            "",
            INDENT,
            &Vec::from_iter(lines.map(|it| (it, Style::new()))),
        )?;
    }
    document.rest(alike.len(), shown)
}

/// `backend=cub bits=32 and 3 more`
fn among(plan: &Plan, mut ids: impl ExactSizeIterator<Item = ConfigurationId>) -> String {
    let first = ids.next().map(|id| plan.label(id)).unwrap_or_default();
    match ids.len() {
        0 => first,
        more => format!("{first} and {more} more"),
    }
}

/// A column for each parameter that varies.
fn parameter_columns(plan: &Plan) -> impl Iterator<Item = Column> {
    let varying = plan.parameters.iter().filter(|it| it.values.len() > 1);
    varying.map(|parameter| Column::left(&parameter.name))
}

fn parameter_cells(plan: &Plan, id: ConfigurationId) -> impl Iterator<Item = &str> {
    let values = plan.values(id).zip(&plan.parameters);
    values
        .filter(|(_, it)| it.values.len() > 1)
        .map(|((_, value), _)| value)
}
