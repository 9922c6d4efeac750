//! Each build's kernels against its baseline's, and against those that were launched.

use std::collections::{BTreeMap, BTreeSet};

use launchtrace_text::units;
use serde::Serialize;

use super::{Baseline, Findings};
use crate::sweep::{BuildId, BuildRecord, Directory, Plan};

pub struct Built<'t> {
    pub id: BuildId,
    pub record: &'t BuildRecord,
    /// Both are absent if it is its own baseline, or that has no code to compare with.
    pub added: Option<Vec<Specialisation>>,
    pub removed: Option<Vec<Specialisation>>,
    /// Absent unless each of its configurations has a run, and all of those are complete.
    pub never_launched: Option<Vec<Specialisation>>,
}

#[derive(Clone, Serialize)]
pub struct Specialisation {
    /// It tells the kernel from all others of the sweep.
    pub name: String,
    pub full_name: String,
    pub code_bytes: u64,
    pub ptx_bytes: Option<u64>,
}

/// By signature.
type Kernels = BTreeMap<String, Specialisation>;

pub(super) fn study<'t>(
    plan: &Plan,
    findings: &'t Findings,
    baseline: &Baseline,
) -> Vec<Built<'t>> {
    let kernels = kernels(findings);
    let is_shown = |record: &BuildRecord| {
        record.failure.is_none() && (record.command.is_some() || !record.code.binaries.is_empty())
    };
    let builds = findings
        .builds
        .iter()
        .filter(|(_, record)| is_shown(record));
    let built = builds.map(|(&id, record)| {
        let has_code = |id: &BuildId| {
            findings
                .builds
                .get(id)
                .is_some_and(|it| !it.code.binaries.is_empty())
        };
        let other = Some(plan.build_of(baseline.of(plan, id.0))).filter(|other| *other != id);
        let other = other.filter(|other| has_code(other) && has_code(&id));
        let (own, other) = (&kernels[&id], other.map(|other| &kernels[&other]));
        let launched = launched(plan, findings, id).filter(|_| has_code(&id));
        Built {
            id,
            record,
            added: other.map(|other| except(own, |it| other.contains_key(it))),
            removed: other.map(|other| except(other, |it| own.contains_key(it))),
            never_launched: launched.map(|launched| except(own, |it| launched.contains(it))),
        }
    });
    built.collect()
}

/// The largest first.
fn except(kernels: &Kernels, is_left_out: impl Fn(&str) -> bool) -> Vec<Specialisation> {
    let kept = kernels
        .iter()
        .filter(|(signature, _)| !is_left_out(signature));
    let mut kept = Vec::from_iter(kept.map(|(_, kernel)| kernel.clone()));
    kept.sort_by_key(|kernel| std::cmp::Reverse(kernel.code_bytes));
    kept
}

fn kernels(findings: &Findings) -> BTreeMap<BuildId, Kernels> {
    let of_build = |record: &BuildRecord| {
        let kernels = record.code.kernels.iter().map(|kernel| {
            let (name, shown) = &findings.names[&kernel.symbol];
            let specialisation = Specialisation {
                name: shown.clone(),
                full_name: name.full_name.clone(),
                code_bytes: kernel.code_bytes,
                ptx_bytes: kernel.ptx_bytes,
            };
            (name.signature(), specialisation)
        });
        kernels.collect()
    };
    findings
        .builds
        .iter()
        .map(|(&id, it)| (id, of_build(it)))
        .collect()
}

/// The signatures of all that a build's runs launched, in any call.
fn launched(plan: &Plan, findings: &Findings, build: BuildId) -> Option<BTreeSet<String>> {
    let mut launched = BTreeSet::new();
    for id in plan.users(build) {
        for run in findings.runs.get(&id)? {
            let trace = Some(&run.trace).filter(|trace| trace.is_complete())?;
            let kernels = trace.kernel_summaries(&Vec::from_iter(trace.calls()));
            launched.extend(
                kernels
                    .iter()
                    .map(|it| trace.kernels[it.id].names.signature()),
            );
        }
    }
    Some(launched)
}

/// Reasons to doubt that the figures are those of the code that was meant.
pub(super) fn doubts(directory: &Directory, findings: &Findings) -> Vec<String> {
    let (plan, mut doubts) = (&directory.plan, Vec::new());
    let states = BTreeSet::from_iter(directory.sittings.iter().map(|it| (&it.revision, it.dirty)));
    if states.len() > 1 {
        doubts.push("the sweep was resumed in another state of the git repository".to_owned());
    }
    let mut first_with = BTreeMap::new();
    for (&id, record) in findings
        .builds
        .iter()
        .filter(|(_, it)| it.failure.is_none())
    {
        let name = directory.build_name(id);
        if record.code.uncounted_images > 0 {
            let images = units::count(record.code.uncounted_images, "image");
            doubts.push(format!(
                "{images} of {name} cannot be read, so kernels may be missing"
            ));
        }
        if plan.program.is_empty() && record.code.binaries.is_empty() {
            doubts.push(format!(
                "{name} wrote no file with device code; name one with --binary"
            ));
        }
        let files = record.outputs.iter().map(|file| (&file.path, &file.digest));
        let first = *first_with.entry(Vec::from_iter(files)).or_insert(id);
        if first != id && !record.outputs.is_empty() && plan.build.is_some() {
            let first = directory.build_name(first);
            doubts.push(format!(
                "{name} made the same files as {first}, byte for byte"
            ));
        }
    }
    doubts
}
