//! How two builds differ.

use std::collections::BTreeSet;
use std::io::{self, Write};

use itertools::Itertools;
use launchtrace_analysis::code::builds::BuildDiff;
use launchtrace_analysis::code::kernel_change::{Figures, KernelChange, TargetChange};
use launchtrace_analysis::gate::Report;
use launchtrace_cubin::fingerprint::{Attribute, Difference};
use launchtrace_cubin::{CodeKind, Inventory, Kernel, TargetSummary};
use launchtrace_names as names;
use launchtrace_text::units::{bytes, count, number};

use super::listing::{self, KernelRow, TOP_ROWS, old_and_new};
use super::{difference_json, instructions, sections};
use crate::render::document::{INDENT, Layout};
use crate::render::{Column, Document, Table, style};
use crate::views::check::remarks;
use crate::views::words;

pub fn write(out: &mut dyn Write, report: &Report<BuildDiff>, layout: Layout) -> io::Result<()> {
    let errors = &remarks::obstacles(&report.obstacles);
    let json = || difference_json::report(report, errors);
    crate::views::report(out, layout, json, |document| {
        all_sections(document, &report.checked, errors)
    })
}

fn all_sections(document: &mut Document, diff: &BuildDiff, errors: &[String]) -> io::Result<()> {
    let (renamed, changed): (Vec<_>, Vec<_>) =
        (diff.changed.iter()).partition(|change| change.targets.is_empty());
    title(document, diff, renamed.len())?;
    for obstacle in errors {
        document.paragraph(INDENT, &format!("warning: {obstacle}"), style::WARNING)?;
    }
    totals(document, diff)?;
    sections::skipped(document, diff.old.binaries)?;
    sections::skipped(document, diff.new.binaries)?;

    for (heading, kernels) in [("Added", &diff.added), ("Removed", &diff.removed)] {
        let rows = kernels.iter().map(|kernel| KernelRow {
            name: diff.name(kernel),
            entries: &kernel.entries,
            launched: None,
        });
        listing::write(document, heading, &rows.collect::<Vec<_>>())?;
    }
    changes(document, diff, "Replaced", &Vec::from_iter(&diff.replaced))?;
    changes(document, diff, "Changed", &changed)?;
    definitions(document, diff)?;
    renames(document, diff, &renamed)?;
    instructions::write(document, diff)
}

fn title(document: &mut Document, diff: &BuildDiff, renamed: usize) -> io::Result<()> {
    let tally = |how_many: usize, what: &str| format!("{} {what}", number(how_many as u64));
    let if_any = |how_many, what| (how_many > 0).then(|| tally(how_many, what));
    let mut parts = vec![
        format!("{} → {}", subject(diff.old), subject(diff.new)),
        tally(diff.added.len(), "added"),
        tally(diff.removed.len(), "removed"),
        tally(diff.changed.len() - renamed, "changed"),
    ];
    parts.extend(if_any(renamed, "renamed"));
    parts.push(tally(diff.unchanged, "unchanged"));
    let others = diff.definitions.iter().map(|definition| &definition.name);
    parts.extend(if_any(others.unique().count(), "changed outside kernels"));
    match diff.not_compared as u64 {
        0 => {}
        unread => parts.push(format!("{} not compared", count(unread, "image"))),
    }
    document.title(&parts)
}

fn subject(inventory: &Inventory) -> String {
    let mut names = inventory.binaries.iter().map(|binary| {
        let note = if binary.has_device_code() {
            ""
        } else {
            " (no device code)"
        };
        format!("{}{note}", binary.path.display())
    });
    names.join(", ")
}

fn totals(document: &mut Document, diff: &BuildDiff) -> io::Result<()> {
    let figures = ["kernels", "code", "change"].map(Column::right);
    let mut table = Table::indented([Column::left("target")].into_iter().chain(figures));
    let mut row = |label: String, kernels: [u64; 2], code: [u64; 2]| {
        let kernels = old_and_new(kernels.map(Some), number);
        let sizes = old_and_new(code.map(Some), bytes);
        table.row([label, kernels, sizes, growth(code)]);
    };
    let sides = [diff.old, diff.new];
    let targets = sides.map(Inventory::targets);
    let all_targets: BTreeSet<_> = targets.iter().flat_map(|side| side.keys()).collect();
    for &target in &all_targets {
        let both = |figure: fn(&TargetSummary) -> u64| {
            (targets.each_ref()).map(|side| side.get(target).map_or(0, figure))
        };
        row(
            target.to_string(),
            both(|sum| sum.kernels),
            both(|sum| sum.code_bytes),
        );
    }
    for (kind, label) in [(CodeKind::Sass, "machine code"), (CodeKind::Ptx, "PTX")] {
        let kernels = sides.map(|side| {
            let has_kind =
                |kernel: &&Kernel| kernel.by_target().any(|(target, _)| target.kind == kind);
            side.kernels.iter().filter(has_kind).count() as u64
        });
        let code = sides.map(|side| side.sizes().of_kind(kind));
        let of_kind = all_targets.iter().filter(|target| target.kind == kind);
        if of_kind.count() > 1 {
            row(label.to_owned(), kernels, code);
        }
    }
    document.section("Targets", &table)
}

fn changes(
    document: &mut Document,
    diff: &BuildDiff,
    heading: &str,
    changes: &[&KernelChange],
) -> io::Result<()> {
    let mut table = Table::indented([
        Column::left("kernel").flexible().code(),
        Column::left("target"),
        Column::right("code"),
        Column::right("regs"),
        Column::left("what differs"),
    ]);
    let shown = document.layout.top(changes, TOP_ROWS);
    for change in shown {
        let [old, new] = [change.old, change.new].map(|kernel| diff.name(kernel));
        let mut label = new.to_owned();
        if change.is_renamed() {
            let [was, is] = [change.old, change.new].map(|kernel| kernel.name.signature());
            let plainest = names::differences(&was, &is).into_iter().next();
            let how = plainest.filter(|found| found.place != names::Place::Name);
            let how = how.map_or("renamed".to_owned(), |how| words::set_apart(&how));
            table.row([old, "", "", "", &how]);
            label = format!("→ {new}");
        }
        for target in &change.targets {
            let both = |figure| figures(target, figure);
            let code = both(|build| Some(build.code_bytes)).map(Option::unwrap_or_default);
            let registers = both(|build| build.resources.registers.map(u64::from));
            table.row([
                std::mem::take(&mut label),
                target.target.to_string(),
                growth(code),
                old_and_new(registers, number),
                other_changes(target),
            ]);
        }
    }
    document.section(heading, &table)?;
    document.rest(changes.len(), shown.len())
}

fn definitions(document: &mut Document, diff: &BuildDiff) -> io::Result<()> {
    let by_name = Vec::from_iter(diff.definitions.chunk_by(|a, b| a.name == b.name));
    let name = Column::left("device function or variable");
    let mut table = Table::indented([name.flexible().templates().code(), Column::left("targets")]);
    let shown = document.layout.top(&by_name, TOP_ROWS);
    for definitions in shown {
        let targets = definitions.iter().map(|definition| definition.target);
        table.row([definitions[0].name.clone(), listing::abridge(targets, 3)]);
    }
    document.section("Changed outside kernels", &table)?;
    document.rest(by_name.len(), shown.len())
}

fn renames(document: &mut Document, diff: &BuildDiff, changes: &[&KernelChange]) -> io::Result<()> {
    let mut table = Table::indented([Column::left("kernel").flexible().code()]);
    let shown = document.layout.top(changes, TOP_ROWS);
    for change in shown {
        let [old, new] = [change.old, change.new].map(|kernel| diff.name(kernel));
        table.row([old]);
        table.row([format!("→ {new}")]);
    }
    document.section("Renamed, with the same code", &table)?;
    document.rest(changes.len(), shown.len())
}

type Figure = fn(Figures) -> Option<u64>;

fn figures(change: &TargetChange, figure: Figure) -> [Option<u64>; 2] {
    [change.old, change.new].map(|build| build.and_then(figure))
}

fn other_changes(change: &TargetChange) -> String {
    if change.old.is_none() {
        return "target added".to_owned();
    }
    if change.new.is_none() {
        return "target removed".to_owned();
    }
    let describe = |label: &str, figure: Figure, show: fn(u64) -> String| {
        let values = figures(change, figure);
        (values[0] != values[1]).then(|| format!("{label} {}", old_and_new(values, show)))
    };
    let changes = [
        describe("shared", |build| build.resources.shared_bytes, bytes),
        describe(
            "stack",
            |build| build.resources.stack_bytes.map(u64::from),
            bytes,
        ),
        describe("entries", |build| Some(build.entries), number),
    ];
    let same_figures = change.old.map(|old| old.resources) == change.new.map(|new| new.resources);
    let words = (change.differences.iter()).filter_map(|difference| match difference {
        Difference::Instructions => Some("instructions"),
        Difference::ParameterOffsets => Some("parameter offsets"),
        Difference::Data => Some("data"),
        Difference::Attributes => change.attributes.is_empty().then_some("attributes"),
        Difference::Copies => Some("copies"),
        // The figures say more, unless it is a copy that needs less than another which changed.
        Difference::Resources if same_figures => Some("resources"),
        Difference::Resources | Difference::Target => None,
    });
    let attributes = change.attributes.iter().map(|attribute| match attribute {
        Attribute::Parameters => "parameters",
        Attribute::LaunchBounds => "launch bounds",
        Attribute::Clusters => "clusters",
    });
    let words = words.chain(attributes).map(str::to_owned);
    words.chain(changes.into_iter().flatten()).join(", ")
}

fn growth([old, new]: [u64; 2]) -> String {
    match new.cmp(&old) {
        std::cmp::Ordering::Equal => String::new(),
        std::cmp::Ordering::Greater => format!("+{}", bytes(new - old)),
        std::cmp::Ordering::Less => format!("-{}", bytes(old - new)),
    }
}
