//! What each build cost, and what it made.

use std::io;

use launchtrace_analysis::sweep::study::{Built, Specialisation};
use launchtrace_analysis::sweep::{Plan, Study};
use launchtrace_text::units::{bytes, count, duration, few, number};

use super::Detail;
use crate::render::plot::{Bar, Part, Plot};
use crate::render::{Column, Document, Table};

/// Kernels of one list that are shown before the rest is left to `--all`.
const KERNELS_SHOWN: usize = 6;

/// Picks one of a build's lists of kernels.
type List = for<'b> fn(&'b Built) -> &'b Option<Vec<Specialisation>>;

pub fn write(document: &mut Document, study: &Study<'_>, detail: Detail<'_>) -> io::Result<()> {
    let (plan, builds) = (&study.directory.plan, &study.builds);
    document.section("Builds", &table(plan, builds))?;
    document.plot(|| {
        plot(plan, builds, "CPU time of the build", duration, |it| {
            let cost = it.record.cost.iter();
            cost.map(|it| Part {
                name: "CPU time".to_owned(),
                size: it.cpu_ns,
            })
            .collect()
        })
    })?;
    document.plot(|| {
        plot(
            plan,
            builds,
            "Machine code and PTX, by target",
            bytes,
            |it| {
                let targets = it.record.code.targets.iter();
                targets
                    .map(|it| Part {
                        name: it.target.clone(),
                        size: it.code_bytes,
                    })
                    .collect()
            },
        )
    })?;
    for built in builds.iter().filter(|_| !detail.summary) {
        let mut place = few(&built.record.code.binaries);
        if plan.build_values(built.id).next().is_some() {
            place = format!("{place} for {}", plan.build_label(built.id));
        }
        for (what, kernels) in [
            ("Added", &built.added),
            ("Never launched", &built.never_launched),
        ] {
            let kernels = kernels.as_deref().unwrap_or_default();
            list(document, &format!("{what} in {place}"), kernels)?;
        }
    }
    Ok(())
}

fn list(document: &mut Document, heading: &str, kernels: &[Specialisation]) -> io::Result<()> {
    let kinds: &[&str] = match kernels.iter().all(|kernel| kernel.ptx_bytes.is_some()) {
        true => &["machine code", "PTX"],
        false => &["machine code and PTX"],
    };
    let size = |kernel: &Specialisation, kind: usize| {
        let ptx = kernel.ptx_bytes.unwrap_or(0);
        [kernel.code_bytes.saturating_sub(ptx), ptx][kind]
    };
    let mut totals = vec![count(kernels.len() as u64, "kernel")];
    let mut columns = vec![Column::left("kernel").flexible().templates().code()];
    let mut present = Vec::new();
    for (kind, &label) in kinds.iter().enumerate() {
        let total = kernels.iter().map(|kernel| size(kernel, kind)).sum();
        if total > 0 {
            totals.push(format!("{} of {label}", bytes(total)));
            columns.push(Column::right(label));
            present.push(kind);
        }
    }
    let shown = document.layout.top(kernels, KERNELS_SHOWN);
    let rows = shown.iter().map(|kernel| {
        let sizes = present.iter().map(|&kind| bytes(size(kernel, kind)));
        [kernel.name.clone()].into_iter().chain(sizes)
    });
    let heading = format!("{heading}: {}", totals.join(", "));
    document.section(&heading, &Table::indented(columns).with_rows(rows))?;
    document.rest(kernels.len(), shown.len())
}

fn table(plan: &Plan, builds: &[Built<'_>]) -> Table {
    let tallies: [(&str, List); 3] = [
        ("added", |it| &it.added),
        ("removed", |it| &it.removed),
        ("never launched", |it| &it.never_launched),
    ];
    let tallies = Vec::from_iter(
        tallies
            .into_iter()
            .filter(|(_, pick)| builds.iter().any(|it| pick(it).is_some())),
    );
    let mut columns = vec![Column::left("build").flexible()];
    let is_timed = plan.build.is_some();
    columns.extend(
        ["wall", "CPU", "memory"]
            .map(Column::right)
            .into_iter()
            .filter(|_| is_timed),
    );
    columns.extend([
        Column::left("target"),
        Column::right("kernels"),
        Column::right("code"),
    ]);
    columns.extend(tallies.iter().map(|(heading, _)| Column::right(*heading)));
    let mut table = Table::indented(columns);
    for built in builds {
        let mut start = vec![plan.build_label(built.id)];
        let cost = built.record.cost.filter(|_| is_timed).into_iter();
        start.extend(cost.flat_map(|it| {
            [
                duration(it.wall_ns),
                duration(it.cpu_ns),
                bytes(it.peak_bytes),
            ]
        }));
        let mut targets = built
            .record
            .code
            .targets
            .iter()
            .map(|it| vec![it.target.clone(), number(it.kernels), bytes(it.code_bytes)]);
        let first = targets
            .next()
            .unwrap_or_else(|| vec!["no device code found".into(), String::new(), String::new()]);
        let counts = tallies
            .iter()
            .map(|(_, pick)| pick(built).as_ref().map(|it| number(it.len() as u64)));
        let blank = vec![String::new(); start.len()];
        table.row(
            [
                start,
                first,
                counts.map(Option::unwrap_or_default).collect(),
            ]
            .concat(),
        );
        targets.for_each(|target| table.row([blank.clone(), target].concat()));
    }
    table
}

fn plot(
    plan: &Plan,
    builds: &[Built<'_>],
    caption: &str,
    show: fn(u64) -> String,
    parts: fn(&Built<'_>) -> Vec<Part>,
) -> Plot {
    let bars = builds.iter().map(|built| Bar {
        label: plan.build_label(built.id),
        figure: show(parts(built).iter().map(|part| part.size).sum()),
        parts: parts(built),
        dots: Vec::new(),
    });
    Plot {
        caption: caption.to_owned(),
        bars: bars.filter(|bar| !bar.parts.is_empty()).collect(),
    }
}
