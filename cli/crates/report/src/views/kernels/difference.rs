//! How two builds differ, as text or Markdown.

use std::collections::BTreeSet;
use std::io;

use launchtrace_analysis::code::verdict::Review;
use launchtrace_cubin::diff::{Build, Change, Diff, TargetChange};
use launchtrace_cubin::fingerprint::Difference;
use launchtrace_cubin::{CodeKind, Inventory, Kernel, TargetSummary};
use launchtrace_text::units::{bytes, count, number};
use rustc_hash::FxHashMap;

use super::listing::{self, Row, TOP_ROWS};
use super::{contents, instructions};
use crate::render::document::INDENT;
use crate::render::{Column, Document, Table, style};

pub fn write(document: &mut Document, review: &Review) -> io::Result<()> {
    let diff = review.diff;
    let (renamed, changed): (Vec<_>, Vec<_>) =
        (diff.changed.iter()).partition(|change| change.targets.is_empty());
    title(document, review, renamed.len())?;
    for obstacle in &review.obstacles {
        document.paragraph(INDENT, &format!("warning: {obstacle}"), style::WARNING)?;
    }
    totals(document, diff)?;
    contents::skipped(document, diff.old.binaries)?;
    contents::skipped(document, diff.new.binaries)?;

    let has_names = !(diff.added.is_empty() && diff.removed.is_empty() && diff.changed.is_empty());
    let names = if has_names {
        diff.display_names()
    } else {
        FxHashMap::default()
    };
    for (heading, kernels) in [("Added", &diff.added), ("Removed", &diff.removed)] {
        let rows = kernels.iter().map(|kernel| Row {
            name: &names[&kernel.name.signature()],
            entries: &kernel.entries,
            launched: None,
        });
        listing::write(document, heading, &rows.collect::<Vec<_>>())?;
    }
    changes(document, &changed, &names)?;
    definitions(document, review)?;
    renames(document, &renamed, &names)?;
    instructions::write(document, diff, &review.explained, &names)
}

fn title(document: &mut Document, review: &Review, renamed: usize) -> io::Result<()> {
    let diff = review.diff;
    let tally = |how_many: usize, what: &str| format!("{} {what}", number(how_many as u64));
    let if_any = |how_many, what| (how_many > 0).then(|| tally(how_many, what));
    let mut parts = vec![
        format!("{} → {}", subject(diff.old), subject(diff.new)),
        tally(diff.added.len(), "added"),
        tally(diff.removed.len(), "removed"),
        tally(diff.changed.len() - renamed, "changed"),
    ];
    parts.extend(if_any(renamed, "renamed"));
    parts.push(tally(diff.unchanged as usize, "unchanged"));
    let others: BTreeSet<_> = review.definitions.iter().map(|each| &each.name).collect();
    parts.extend(if_any(others.len(), "changed outside kernels"));
    match review.not_compared as u64 {
        0 => {}
        unread => parts.push(format!("{} not compared", count(unread, "image"))),
    }
    document.title(&parts)
}

fn subject(inventory: &Inventory) -> String {
    let names = inventory.binaries.iter().map(|binary| {
        let note = if binary.has_device_code() {
            ""
        } else {
            " (no device code)"
        };
        format!("{}{note}", binary.path.display())
    });
    names.collect::<Vec<_>>().join(", ")
}

fn totals(document: &mut Document, diff: &Diff) -> io::Result<()> {
    let figures = ["kernels", "code", "change"].map(Column::right);
    let mut table = Table::indented([Column::left("target")].into_iter().chain(figures));
    let mut row = |label: String, kernels: [u64; 2], code: [u64; 2]| {
        let (kernels, sizes) = (kernels.map(Some), code.map(Some));
        table.row([
            label,
            step(kernels, number),
            step(sizes, bytes),
            growth(code),
        ]);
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
            both(|s| s.kernels),
            both(|s| s.code_bytes),
        );
    }
    for (kind, label) in [(CodeKind::Sass, "machine code"), (CodeKind::Ptx, "PTX")] {
        let kernels = sides.map(|side| {
            let has_kind = |kernel: &&Kernel| kernel.by_target().any(|(t, _)| t.kind == kind);
            side.kernels.iter().filter(has_kind).count() as u64
        });
        if all_targets
            .iter()
            .filter(|target| target.kind == kind)
            .count()
            > 1
        {
            row(
                label.to_owned(),
                kernels,
                sides.map(|side| side.sizes().of_kind(kind)),
            );
        }
    }
    document.section("Targets", &table)
}

fn changes(
    document: &mut Document,
    changes: &[&Change],
    names: &FxHashMap<String, String>,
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
        let [old, new] = labels(change, names);
        let mut label = new.clone();
        if change.is_renamed() {
            table.row([old, "", "", "", "renamed"]);
            label = format!("→ {new}");
        }
        for target in &change.targets {
            let both = |figure| figures(target, figure);
            let code = both(|build| Some(build.code_bytes)).map(Option::unwrap_or_default);
            table.row([
                std::mem::take(&mut label),
                target.target.to_string(),
                growth(code),
                step(
                    both(|build| build.resources.registers.map(u64::from)),
                    number,
                ),
                other_changes(target, &change.differences(target.target)),
            ]);
        }
    }
    document.section("Changed", &table)?;
    document.rest(changes.len(), shown.len())
}

fn definitions(document: &mut Document, review: &Review) -> io::Result<()> {
    let by_name = Vec::from_iter(review.definitions.chunk_by(|a, b| a.name == b.name));
    let name = Column::left("device function or variable");
    let mut table = Table::indented([name.flexible().templates().code(), Column::left("targets")]);
    let shown = document.layout.top(&by_name, TOP_ROWS);
    for subjects in shown {
        let targets = Vec::from_iter(subjects.iter().map(|each| each.target.to_string()));
        table.row([subjects[0].name.clone(), listing::abridge(&targets, 3)]);
    }
    document.section("Changed outside kernels", &table)?;
    document.rest(by_name.len(), shown.len())
}

fn renames(
    document: &mut Document,
    changes: &[&Change],
    names: &FxHashMap<String, String>,
) -> io::Result<()> {
    let mut table = Table::indented([Column::left("kernel").flexible().code()]);
    let shown = document.layout.top(changes, TOP_ROWS);
    for change in shown {
        let [old, new] = labels(change, names);
        table.row([old]);
        table.row([format!("→ {new}")]);
    }
    document.section("Renamed, with the same code", &table)?;
    document.rest(changes.len(), shown.len())
}

fn labels<'n>(change: &Change, names: &'n FxHashMap<String, String>) -> [&'n String; 2] {
    [change.old, change.new].map(|kernel| &names[&kernel.name.signature()])
}

type Figure = fn(Build) -> Option<u64>;

fn figures(change: &TargetChange, figure: Figure) -> [Option<u64>; 2] {
    [change.old, change.new].map(|build| build.and_then(figure))
}

fn other_changes(change: &TargetChange, differences: &BTreeSet<Difference>) -> String {
    if change.old.is_none() {
        return "target added".to_owned();
    }
    if change.new.is_none() {
        return "target removed".to_owned();
    }
    let describe = |label: &str, figure: Figure, show: fn(u64) -> String| {
        let values = figures(change, figure);
        (values[0] != values[1]).then(|| format!("{label} {}", step(values, show)))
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
    let same_figures = change.old.map(|b| b.resources) == change.new.map(|b| b.resources);
    let words = differences
        .iter()
        .filter_map(|difference| match difference {
            Difference::Instructions => Some("instructions"),
            Difference::ParameterOffsets => Some("parameter offsets"),
            Difference::Data => Some("data"),
            Difference::Attributes => Some("attributes"),
            Difference::Copies => Some("copies"),
            // The figures say more, unless it is a copy that needs less than another which changed.
            Difference::Resources if same_figures => Some("resources"),
            Difference::Resources | Difference::Target => None,
        });
    let all = words
        .map(str::to_owned)
        .chain(changes.into_iter().flatten());
    all.collect::<Vec<_>>().join(", ")
}

/// `32 → 40`, or one figure if it stayed.
pub fn step([old, new]: [Option<u64>; 2], show: fn(u64) -> String) -> String {
    if old == new {
        return old.map(show).unwrap_or_default();
    }
    let [old, new] = [old, new].map(|value| value.map_or("–".to_owned(), show));
    format!("{old} → {new}")
}

fn growth([old, new]: [u64; 2]) -> String {
    match new.cmp(&old) {
        std::cmp::Ordering::Equal => String::new(),
        std::cmp::Ordering::Greater => format!("+{}", bytes(new - old)),
        std::cmp::Ordering::Less => format!("-{}", bytes(old - new)),
    }
}
