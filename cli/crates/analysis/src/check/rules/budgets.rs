//! Applies `[[binary]]` budgets to the binaries that the traced processes had loaded.

use launchtrace_model::Trace;

use super::Rules;
use crate::check::Failure;
use crate::code::traced::Modules;

/// The failures of each budget. Nothing is judged unless every binary is as it was traced.
pub fn judge(rules: &Rules, trace: &Trace, obstacles: &mut Vec<String>) -> Vec<Vec<Failure>> {
    let budgets = &rules.budgets;
    if budgets.is_empty() {
        return Vec::new();
    }
    let mut modules = Modules::default();
    modules.add(trace);
    let loaded = modules.load(|path| budgets.iter().any(|budget| budget.covers(path)));
    if !loaded.doubts.is_empty() {
        let obstacle = |doubt| format!("a [[binary]] budget cannot be checked: {doubt}");
        obstacles.extend(loaded.doubts.into_iter().map(obstacle));
        return Vec::new();
    }
    let mut failures: Vec<Vec<Failure>> = budgets.iter().map(|_| Vec::new()).collect();
    for broken in rules.broken_budgets(&loaded.binaries) {
        failures[broken.budget].push(Failure {
            reasons: vec![broken.to_string()],
            ..Failure::default()
        });
    }
    failures
}
