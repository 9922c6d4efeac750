//! Each build's kernels against its baseline's, and against those that were launched.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;
use launchtrace_names::{Difference, nearest};
use serde::Serialize;

use super::baseline::Baseline;
use crate::sweep::plan::{BuildId, ConfigurationId, Plan};
use crate::sweep::records::BuildRecord;
use crate::sweep::results::Results;

/// A build with its lists of kernels, each with the largest first.
pub struct Built<'t> {
    pub id: BuildId,
    pub record: &'t BuildRecord,
    /// The added and removed kernels are known if the baseline is another build, and both have code.
    pub added: Option<Vec<Added<'t>>>,
    pub removed: Option<Vec<Specialisation<'t>>>,
    /// The unused kernels are known if each configuration of the build has a run, and all are complete.
    pub never_launched: Option<Vec<Specialisation<'t>>>,
}

#[derive(Clone, Copy, Serialize)]
pub struct Specialisation<'t> {
    /// The name that tells the kernel from all others of the sweep.
    pub name: &'t str,
    pub full_name: &'t str,
    pub code_bytes: u64,
    pub ptx_bytes: Option<u64>,
    pub targets: &'t [String],
    #[serde(skip)]
    base_name: &'t str,
}

/// A kernel that a build has and its baseline lacks.
pub struct Added<'t> {
    pub kernel: Specialisation<'t>,
    /// The nearest kernel of its base name, in the baseline or else among the added, and what sets this one apart.
    pub sibling: Option<(&'t str, Difference)>,
    /// Whether the kernel was launched, which is known where [`Built::never_launched`] is.
    pub launched: Option<bool>,
}

/// A build's kernels by their signatures.
type Kernels<'t> = BTreeMap<String, Specialisation<'t>>;

pub(super) fn study<'t>(plan: &Plan, results: &'t Results, baseline: &Baseline) -> Vec<Built<'t>> {
    let with_code = results
        .builds
        .iter()
        .filter(|(_, record)| record.has_code());
    let kernels = BTreeMap::from_iter(with_code.map(|(id, record)| (id, kernels(results, record))));
    let is_shown = |record: &BuildRecord| {
        record.failure.is_none() && (record.command.is_some() || record.has_code())
    };
    let built = |(&id, record): (&BuildId, &'t _)| {
        let own = kernels.get(&id);
        // Builds that the baseline does not tell apart are set against the first.
        let is_told_apart = plan.build_values(id).any(|(name, _)| baseline.fixes(name));
        let other = plan.build_of(if is_told_apart {
            baseline.of(plan, id.0)
        } else {
            ConfigurationId(0)
        });
        let both = own.zip(kernels.get(&other)).filter(|_| other != id);
        let launched = own.zip(launched(plan, results, id));
        Built {
            id,
            record,
            added: both
                .map(|(own, other)| added(own, other, launched.as_ref().map(|(_, all)| all))),
            removed: both.map(|(own, other)| except(other, |kernel| own.contains_key(kernel))),
            never_launched: launched.map(|(own, all)| except(own, |kernel| all.contains(kernel))),
        }
    };
    results
        .builds
        .iter()
        .filter(|(_, record)| is_shown(record))
        .map(built)
        .collect()
}

fn added<'t>(
    own: &Kernels<'t>,
    baseline: &Kernels<'t>,
    launched: Option<&BTreeSet<String>>,
) -> Vec<Added<'t>> {
    let by_base_name = [baseline, own].map(|kernels| {
        let named = kernels
            .iter()
            .map(|(signature, kernel)| (kernel.base_name, signature));
        named.into_group_map()
    });
    let explain = |(signature, &kernel): (&String, &Specialisation<'t>)| Added {
        kernel,
        sibling: [baseline, own]
            .into_iter()
            .zip(&by_base_name)
            .find_map(|(kernels, siblings)| {
                let siblings = siblings.get(kernel.base_name)?;
                let (at, difference) = nearest(siblings, signature)?;
                Some((kernels[siblings[at]].name, difference))
            }),
        launched: launched.map(|all| all.contains(signature)),
    };
    let new = own
        .iter()
        .filter(|(signature, _)| !baseline.contains_key(*signature));
    new.map(explain)
        .sorted_by_key(|added| Reverse(added.kernel.code_bytes))
        .collect()
}

fn except<'t>(
    kernels: &Kernels<'t>,
    is_left_out: impl Fn(&str) -> bool,
) -> Vec<Specialisation<'t>> {
    let kept = kernels
        .iter()
        .filter(|(signature, _)| !is_left_out(signature));
    kept.map(|(_, kernel)| *kernel)
        .sorted_by_key(|kernel| Reverse(kernel.code_bytes))
        .collect()
}

fn kernels<'t>(results: &'t Results, record: &'t BuildRecord) -> Kernels<'t> {
    let kernels = record.code.kernels.iter().map(|kernel| {
        let (names, name) = &results.names[&kernel.symbol];
        let specialisation = Specialisation {
            name,
            full_name: &names.full_name,
            code_bytes: kernel.code_bytes,
            ptx_bytes: kernel.ptx_bytes,
            targets: &kernel.targets,
            base_name: &names.base_name,
        };
        (names.signature(), specialisation)
    });
    kernels.collect()
}

/// The signatures of all that a build's runs launched, in any call.
fn launched(plan: &Plan, results: &Results, build: BuildId) -> Option<BTreeSet<String>> {
    let mut launched = BTreeSet::new();
    for id in plan.users(build) {
        for run in results.runs.get(&id)? {
            let trace = Some(&run.trace).filter(|trace| trace.is_complete())?;
            let kernels = trace.kernel_summaries(&Vec::from_iter(trace.calls()));
            let names = kernels.iter().map(|kernel| &trace.kernels[kernel.id].names);
            launched.extend(names.map(|names| names.signature()));
        }
    }
    Some(launched)
}
