//! Applies `[[binary]]` budgets to the binaries that the traced processes had loaded.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::{Result, bail};

use crate::binary::budget::{self, Budget};
use crate::binary::traced::Modules;
use crate::binary::{self, Binary};
use crate::check::Failure;
use crate::model::Trace;

/// The failures of each budget. Nothing is judged unless every binary is as it was traced.
pub fn judge(budgets: &[Budget], trace: &Trace, obstacles: &mut Vec<String>) -> Vec<Vec<Failure>> {
    if budgets.is_empty() {
        return Vec::new();
    }
    let mut modules = Modules::default();
    modules.add(trace);
    let loaded = trace
        .processes
        .values()
        .iter()
        .flat_map(|process| &process.modules);
    let mut paths: BTreeSet<&Path> = loaded.map(|module| module.path.as_path()).collect();
    // The vDSO is a module with no file.
    paths.retain(|path| path.is_absolute() && budgets.iter().any(|budget| budget.covers(path)));
    let binaries = paths.into_iter().map(|path| read(path, &modules));
    let binaries = match binaries.collect::<Result<Vec<_>>>() {
        Ok(binaries) => binaries,
        Err(error) => {
            obstacles.push(format!("a [[binary]] budget cannot be checked: {error:#}"));
            return Vec::new();
        }
    };
    // A glob such as `*.so` also covers libraries that have nothing to do with CUDA.
    let binaries: Vec<Binary> = binaries
        .into_iter()
        .filter(Binary::has_device_code)
        .collect();
    let mut failures: Vec<Vec<Failure>> = budgets.iter().map(|_| Vec::new()).collect();
    for broken in budget::evaluate(budgets, &binaries) {
        failures[broken.budget].push(Failure {
            reasons: vec![broken.to_string()],
            ..Failure::default()
        });
    }
    failures
}

fn read(path: &Path, modules: &Modules) -> Result<Binary> {
    let binary = binary::read(path)?;
    if let Some(doubt) = modules.doubt(path) {
        bail!(doubt);
    }
    Ok(binary)
}
