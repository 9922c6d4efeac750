//! How a build differs from another, or from its snapshot.

use std::collections::BTreeSet;
use std::io::{self, Write};

use launchtrace_analysis::code::snapshot::{Code, Outcome};
use launchtrace_analysis::code::verdict::{Review, Verdict};
use launchtrace_cubin::Kernel;
use launchtrace_cubin::diff::{Build, Change};
use launchtrace_cubin::disassembly::{Explained, Explanation};
use launchtrace_cubin::fingerprint::Difference;
use launchtrace_files::stored::Changes;
use serde::Serialize;

use super::contents::{SummaryJson, kernel, summary};
use super::{SCHEMA, TargetJson, write};
use crate::views::json::Streamed;

#[derive(Serialize)]
struct DiffJson<'a, Added, Removed, Changed> {
    schema: u32,
    verdict: Verdict,
    errors: &'a [String],
    old: SummaryJson<'a>,
    new: SummaryJson<'a>,
    unchanged: u64,
    added: Added,
    removed: Removed,
    changed: Changed,
    changed_outside_kernels: Vec<DefinitionJson<'a>>,
}

#[derive(Serialize)]
struct ChangeJson<'a> {
    name: &'a str,
    full_name: &'a str,
    renamed_from: Option<&'a str>,
    code_differs: bool,
    targets: Vec<TargetChangeJson<'a>>,
}

#[derive(Serialize)]
struct TargetChangeJson<'a> {
    #[serde(flatten)]
    target: TargetJson,
    old: Option<Build>,
    new: Option<Build>,
    code_differs: bool,
    differences: BTreeSet<Difference>,
    instructions: Option<&'a Explanation>,
}

#[derive(Serialize)]
struct DefinitionJson<'a> {
    name: &'a str,
    #[serde(flatten)]
    target: TargetJson,
}

#[derive(Serialize)]
struct SnapshotJson<'a> {
    schema: u32,
    verdict: Verdict,
    status: u8,
    errors: &'a [String],
    lines: usize,
    differences: Vec<MismatchJson<'a>>,
    updated: Option<&'a Changes>,
}

#[derive(Serialize)]
struct MismatchJson<'a> {
    name: &'a str,
    target: &'a str,
    old: Option<&'a Code>,
    new: Option<&'a Code>,
}

pub fn write_diff(out: &mut dyn Write, review: &Review) -> io::Result<()> {
    let (diff, explained) = (review.diff, &review.explained);
    let names = diff.display_names();
    let name = |kernel: &Kernel| names[&kernel.name.signature()].as_str();
    let changed = diff.changed.iter().enumerate().map(|(at, each)| {
        let explained = explained.iter().find(|explained| explained.change == at);
        change(each, name(each.new), explained)
    });
    let definitions = review.definitions.iter().map(|subject| DefinitionJson {
        name: &subject.name,
        target: subject.target.into(),
    });
    let json = DiffJson {
        schema: SCHEMA,
        verdict: review.verdict(),
        errors: &review.obstacles,
        old: summary(diff.old),
        new: summary(diff.new),
        unchanged: diff.unchanged,
        added: Streamed::new(diff.added.iter().map(|k| kernel(k, name(k), None))),
        removed: Streamed::new(diff.removed.iter().map(|k| kernel(k, name(k), None))),
        changed: Streamed::new(changed),
        changed_outside_kernels: definitions.collect(),
    };
    write(out, &json)
}

fn change<'a>(
    change: &'a Change,
    name: &'a str,
    explained: Option<&'a Explained>,
) -> ChangeJson<'a> {
    let targets = change.targets.iter().map(|each| {
        let differences = change.differences(each.target);
        TargetChangeJson {
            target: each.target.into(),
            old: each.old,
            new: each.new,
            code_differs: differences.iter().any(|it| it.is_in_instructions()),
            differences,
            instructions: explained
                .filter(|explained| explained.target == each.target)
                .and_then(|explained| explained.outcome.as_ref()?.as_ref().ok()),
        }
    });
    ChangeJson {
        name,
        full_name: &change.new.name.full_name,
        renamed_from: change.is_renamed().then_some(&change.old.name.full_name),
        code_differs: change.code_differs(),
        targets: targets.collect(),
    }
}

pub fn write_snapshot(out: &mut dyn Write, outcome: &Outcome) -> io::Result<()> {
    let differences = outcome.mismatches.iter().map(|each| MismatchJson {
        name: &each.key.name,
        target: &each.key.target,
        old: each.old.as_ref(),
        new: each.new.as_ref(),
    });
    let json = SnapshotJson {
        schema: SCHEMA,
        verdict: outcome.verdict,
        status: outcome.verdict.status(),
        errors: &outcome.obstacles,
        lines: outcome.lines,
        differences: differences.collect(),
        updated: outcome.updated.as_ref(),
    };
    write(out, &json)
}
