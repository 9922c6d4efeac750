//! How two builds differ, as JSON. Long lists are serialised an item at a time, never held whole.

use std::collections::BTreeSet;

use launchtrace_analysis::code::builds::BuildDiff;
use launchtrace_analysis::code::instructions::{Explained, Explanation};
use launchtrace_analysis::code::kernel_change::{Figures, KernelChange};
use launchtrace_analysis::gate::{Report, Verdict};
use launchtrace_cubin::Kernel;
use launchtrace_cubin::fingerprint::{Attribute, Difference};
use serde::Serialize;

use super::contents_json::{SummaryJson, TargetJson, kernel, summary};
use crate::views::json::{SCHEMA, Streamed};

#[derive(Serialize)]
struct DiffJson<'a, Kernels, Changed> {
    schema: u32,
    verdict: Verdict,
    errors: &'a [String],
    old: SummaryJson<'a>,
    new: SummaryJson<'a>,
    unchanged: usize,
    added: Kernels,
    removed: Kernels,
    changed: Changed,
    replaced: Changed,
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
    old: Option<Figures>,
    new: Option<Figures>,
    code_differs: bool,
    differences: &'a BTreeSet<Difference>,
    attributes: &'a [Attribute],
    instructions: Option<&'a Explanation>,
}

#[derive(Serialize)]
struct DefinitionJson<'a> {
    name: &'a str,
    #[serde(flatten)]
    target: TargetJson,
}

pub fn report<'a>(report: &'a Report<BuildDiff>, errors: &'a [String]) -> impl Serialize {
    let diff = &report.checked;
    let listed = |kernels: &'a [&'a Kernel]| {
        let named = |&listed: &&'a Kernel| kernel(listed, diff.name(listed).to_owned(), None);
        Streamed::new(kernels.iter().map(named))
    };
    let changes = |list: &'a [KernelChange], first: usize| {
        Streamed::new(list.iter().zip(first..).map(|(changed, at)| {
            let explained = (diff.explained.iter()).find(|explained| explained.change == at);
            change(changed, diff.name(changed.new), explained)
        }))
    };
    let definitions = diff.definitions.iter().map(|definition| DefinitionJson {
        name: &definition.name,
        target: definition.target.into(),
    });
    DiffJson {
        schema: SCHEMA,
        verdict: report.verdict(),
        errors,
        old: summary(diff.old),
        new: summary(diff.new),
        unchanged: diff.unchanged,
        added: listed(&diff.added),
        removed: listed(&diff.removed),
        changed: changes(&diff.changed, 0),
        replaced: changes(&diff.replaced, diff.changed.len()),
        changed_outside_kernels: definitions.collect(),
    }
}

fn change<'a>(
    change: &'a KernelChange,
    name: &'a str,
    explained: Option<&'a Explained>,
) -> ChangeJson<'a> {
    let targets = change.targets.iter().map(|target| TargetChangeJson {
        target: target.target.into(),
        old: target.old,
        new: target.new,
        code_differs: target.code_differs(),
        differences: &target.differences,
        attributes: &target.attributes,
        instructions: explained
            .filter(|explained| explained.target == target.target)
            .and_then(|explained| explained.outcome.as_ref()?.as_ref().ok()),
    });
    ChangeJson {
        name,
        full_name: &change.new.name.full_name,
        renamed_from: change.is_renamed().then_some(&change.old.name.full_name),
        code_differs: change.code_differs(),
        targets: targets.collect(),
    }
}
