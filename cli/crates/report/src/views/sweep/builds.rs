//! What each build cost, and what it made.

use std::io;

use itertools::chain;
use launchtrace_analysis::sweep::study::{Added, Built, Specialisation};
use launchtrace_analysis::sweep::{BuildRecord, Plan};
use launchtrace_text::units::{bytes, count, duration, few, number};

use crate::render::plot::{Bar, Part, Plot, Unit};
use crate::render::{Column, Document, Table};
use crate::views::words;

/// Kernels of one list that are shown before the rest is left to `--all`.
const KERNELS_SHOWN: usize = 6;

/// Writes the table of all builds, and their plots.
pub fn write(document: &mut Document, plan: &Plan, builds: &[Built<'_>]) -> io::Result<()> {
    document.section("Builds", &table(plan, builds))?;
    if plan.build.len() > 1 && !builds.is_empty() {
        let mut commands = (1..).zip(&plan.build);
        commands.try_for_each(|(number, command)| {
            document.command(&format!("Command {number}:"), command)
        })?;
    }
    let plot = |caption, unit, parts: fn(&BuildRecord) -> Vec<Part>| {
        let bars = builds.iter().map(|built| {
            let parts = parts(built.record);
            Bar {
                label: plan.build_label(built.id),
                whole: parts.iter().map(|part| part.size).sum(),
                parts,
                dots: Vec::new(),
            }
        });
        let bars = bars.filter(|bar| !bar.parts.is_empty()).collect();
        Plot {
            caption,
            unit,
            bars,
        }
    };
    document.plot(|| plot("CPU time of the build", Unit::Nanoseconds, cpu_time))?;
    document.plot(|| plot("Machine code and PTX, by target", Unit::Bytes, code_sizes))
}

fn cpu_time(record: &BuildRecord) -> Vec<Part> {
    Vec::from_iter(record.cost.map(|cost| Part {
        name: "CPU time".to_owned(),
        size: cost.cpu_ns,
    }))
}

fn code_sizes(record: &BuildRecord) -> Vec<Part> {
    Vec::from_iter(record.code.targets.iter().map(|code| Part {
        name: code.target.clone(),
        size: code.code_bytes,
    }))
}

/// The cells or headings of the columns that a table keeps.
fn kept<T>(items: [T; 3], is_kept: [bool; 3]) -> impl Iterator<Item = T> {
    let items = items.into_iter().zip(is_kept);
    items.filter_map(|(item, is_kept)| is_kept.then_some(item))
}

fn table(plan: &Plan, builds: &[Built<'_>]) -> Table {
    let counts = |built: &Built| {
        let [removed, unused] =
            [&built.removed, &built.never_launched].map(|list| list.as_ref().map(Vec::len));
        [built.added.as_ref().map(Vec::len), removed, unused]
    };
    let known = [0, 1, 2].map(|list| builds.iter().any(|built| counts(built)[list].is_some()));
    let mut columns = vec![Column::left("build").flexible()];
    if plan.builds_anything() {
        columns.extend(["wall", "CPU", "memory"].map(Column::right));
    }
    let several = if plan.build.len() > 1 {
        plan.build.len()
    } else {
        0
    };
    columns.extend((1..=several).map(|number| Column::right(format!("wall {number}"))));
    let leading = columns.len();
    columns.push(Column::left("target"));
    columns.extend(["kernels", "code"].map(Column::right));
    columns.extend(kept(["added", "removed", "never launched"], known).map(Column::right));
    let mut table = Table::indented(columns);
    for built in builds {
        let mut cells = vec![plan.build_label(built.id)];
        if let Some(cost) = built.record.cost {
            cells.extend([cost.wall_ns, cost.cpu_ns].map(duration));
            cells.push(bytes(cost.peak_bytes));
        }
        let costs = built.record.costs.iter().take(several);
        cells.extend(costs.map(|cost| duration(cost.wall_ns)));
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
            |count: Option<usize>| count.map_or(String::new(), |count| number(count as u64));
        table.row(chain!(cells, kept(counts(built), known).map(count)));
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
    let added = built.added.as_deref().unwrap_or_default();
    let kernels = Vec::from_iter(added.iter().map(|added| added.kernel));
    list(document, &format!("Added in {place}"), &kernels, added)?;
    // A program that the sweep did not build is expected to hold more than it is asked to run.
    let unused = built
        .never_launched
        .as_deref()
        .filter(|_| plan.builds_anything() || document.layout.all);
    list(
        document,
        &format!("Never launched in {place}"),
        unused.unwrap_or_default(),
        &[],
    )
}

/// Whether an added kernel was launched, its targets, and what sets it apart from its nearest sibling.
fn explanation(added: &Added<'_>) -> [String; 3] {
    [
        added
            .launched
            .map_or("", |launched| if launched { "yes" } else { "no" })
            .to_owned(),
        few(added.kernel.targets),
        (added.sibling.as_ref()).map_or("a new kernel".to_owned(), |(_, difference)| {
            words::set_apart(difference)
        }),
    ]
}

/// `added` is empty, or has the same kernels.
fn list(
    document: &mut Document,
    heading: &str,
    kernels: &[Specialisation<'_>],
    added: &[Added<'_>],
) -> io::Result<()> {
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
    let explained = Vec::from_iter(added.iter().take(shown.len()).map(explanation));
    let is_filled = [0, 1, 2].map(|at| explained.iter().any(|row| !row[at].is_empty()));
    let headings = [
        Column::left("launched"),
        Column::left("targets").optional(),
        Column::left("beside its nearest sibling"),
    ];
    columns.extend(kept(headings, is_filled));
    let mut explained = explained.into_iter();
    let rows = shown.iter().map(|kernel| {
        let sizes = present.iter().map(|&kind| bytes(size(kernel, kind)));
        let explanation = kept(explained.next().unwrap_or_default(), is_filled);
        chain!([kernel.name.to_owned()], sizes, explanation)
    });
    document.section(&heading, &Table::indented(columns).with_rows(rows))?;
    document.rest(kernels.len(), shown.len())
}
