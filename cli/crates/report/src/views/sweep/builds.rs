//! What each build cost, and what it made.

use std::io;

use launchtrace_analysis::sweep::study::{Built, Specialisation};
use launchtrace_analysis::sweep::{BuildRecord, Plan};
use launchtrace_text::units::{bytes, count, duration, few, number};

use crate::render::plot::{Bar, Part, Plot};
use crate::render::{Column, Document, Table};

/// Kernels of one list that are shown before the rest is left to `--all`.
const KERNELS_SHOWN: usize = 6;

/// Writes the table of all builds, and their plots.
pub fn write(document: &mut Document, plan: &Plan, builds: &[Built<'_>]) -> io::Result<()> {
    document.section("Builds", &table(plan, builds))?;
    let plot =
        |caption: &str, show: fn(u64) -> String, sizes: fn(&BuildRecord) -> Vec<(&str, u64)>| {
            let bars = builds.iter().map(|built| {
                let sizes = sizes(built.record);
                let part = |&(name, size): &(&str, u64)| Part {
                    name: name.to_owned(),
                    size,
                };
                Bar {
                    label: plan.build_label(built.id),
                    figure: show(sizes.iter().map(|(_, size)| size).sum()),
                    parts: sizes.iter().map(part).collect(),
                    dots: Vec::new(),
                }
            });
            Plot {
                caption: caption.to_owned(),
                bars: bars.filter(|bar| !bar.parts.is_empty()).collect(),
            }
        };
    document.plot(|| plot("CPU time of the build", duration, cpu_time))?;
    document.plot(|| plot("Machine code and PTX, by target", bytes, code_sizes))
}

fn cpu_time(record: &BuildRecord) -> Vec<(&str, u64)> {
    Vec::from_iter(record.cost.map(|cost| ("CPU time", cost.cpu_ns)))
}

fn code_sizes(record: &BuildRecord) -> Vec<(&str, u64)> {
    let targets = record.code.targets.iter();
    targets
        .map(|code| (&*code.target, code.code_bytes))
        .collect()
}

fn table(plan: &Plan, builds: &[Built<'_>]) -> Table {
    let counts = |built: &Built| {
        [&built.added, &built.removed, &built.never_launched]
            .map(|list| list.as_ref().map(Vec::len))
    };
    let known = (0..3).filter(|&list| builds.iter().any(|built| counts(built)[list].is_some()));
    let known = Vec::from_iter(known);
    let mut columns = vec![Column::left("build").flexible()];
    if plan.build.is_some() {
        columns.extend(["wall", "CPU", "memory"].map(Column::right));
    }
    let leading = columns.len();
    columns.push(Column::left("target"));
    columns.extend(["kernels", "code"].map(Column::right));
    columns.extend(
        known
            .iter()
            .map(|&list| Column::right(["added", "removed", "never launched"][list])),
    );
    let mut table = Table::indented(columns);
    for built in builds {
        let mut cells = vec![plan.build_label(built.id)];
        if let Some(cost) = built.record.cost {
            cells.extend([cost.wall_ns, cost.cpu_ns].map(duration));
            cells.push(bytes(cost.peak_bytes));
        }
        cells.resize(leading, String::new());
        let targets = built.record.code.targets.iter();
        let mut targets = targets.map(|code| {
            [
                code.target.clone(),
                number(code.kernels),
                bytes(code.code_bytes),
            ]
        });
        cells.extend(
            targets
                .next()
                .unwrap_or(["no device code found", "", ""].map(String::from)),
        );
        let count =
            |&list: &usize| counts(built)[list].map_or(String::new(), |count| number(count as u64));
        table.row(cells.into_iter().chain(known.iter().map(count)));
        targets
            .for_each(|target| table.row(vec![String::new(); leading].into_iter().chain(target)));
    }
    table
}

/// Lists the kernels that a build adds to its baseline, and those that it never launched.
pub fn write_kernels(document: &mut Document, plan: &Plan, built: &Built<'_>) -> io::Result<()> {
    let mut place = few(&built.record.code.binaries);
    if plan.build_values(built.id).next().is_some() {
        place = format!("{place} for {}", plan.build_label(built.id));
    }
    let [added, unused] =
        [&built.added, &built.never_launched].map(|list| list.as_deref().unwrap_or_default());
    list(document, &format!("Added in {place}"), added)?;
    list(document, &format!("Never launched in {place}"), unused)
}

fn list(document: &mut Document, heading: &str, kernels: &[Specialisation<'_>]) -> io::Result<()> {
    let kinds: &[&str] = match kernels.iter().all(|kernel| kernel.ptx_bytes.is_some()) {
        true => &["machine code", "PTX"],
        false => &["machine code and PTX"],
    };
    let size = |kernel: &Specialisation, kind: usize| {
        let ptx = kernel.ptx_bytes.unwrap_or(0);
        [kernel.code_bytes.saturating_sub(ptx), ptx][kind]
    };
    let mut heading = format!("{heading}: {}", count(kernels.len() as u64, "kernel"));
    let mut columns = vec![Column::left("kernel").flexible().templates().code()];
    let mut present = Vec::new();
    for (kind, &label) in kinds.iter().enumerate() {
        let total = kernels.iter().map(|kernel| size(kernel, kind)).sum();
        if total > 0 {
            heading += &format!(", {} of {label}", bytes(total));
            columns.push(Column::right(label));
            present.push(kind);
        }
    }
    let shown = document.layout.top(kernels, KERNELS_SHOWN);
    let rows = shown.iter().map(|kernel| {
        let sizes = present.iter().map(|&kind| bytes(size(kernel, kind)));
        [kernel.name.to_owned()].into_iter().chain(sizes)
    });
    document.section(&heading, &Table::indented(columns).with_rows(rows))?;
    document.rest(kernels.len(), shown.len())
}
