//! A rules file: `[[call]]` and `[[wait]]` rules, `[[binary]]` budgets and `[[allow]]` tables. `docs/rules.md` lists
//! the keys.

mod allow;
mod calls;
mod kernels;
mod order;
mod outcome;
mod pattern;
mod replay;
mod selected;
mod selector;
mod shapes;
mod toml_file;
mod waits;

use std::path::Path;

use allow::Allowance;
use anyhow::{Result, bail};
use calls::CallRule;
use launchtrace_model::Trace;
use launchtrace_model::select::Selection;
use outcome::Outcome;
use selected::Selected;
use serde::Deserialize;
use toml_file::TomlFile;
use waits::WaitRule;

use super::failure::{Case, Reason, Report, Site, Suite};
use crate::code::budget::Budget;
use crate::code::modules::Modules;
use crate::findings::Finding;
use crate::gate::{Note, Obstacle};

const VERSION: u32 = 1;

/// The rules and budgets of one file, each with the number of its line.
pub struct Rules {
    file: String,
    calls: Vec<(usize, CallRule)>,
    waits: Vec<(usize, WaitRule)>,
    budgets: Vec<(usize, Budget)>,
    allowances: Vec<Allowance>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Document {
    #[serde(rename = "version")]
    _version: u32,
    call: Vec<CallRule>,
    wait: Vec<WaitRule>,
    binary: Vec<Budget>,
    allow: Vec<Allowance>,
}

impl Rules {
    pub fn read(path: &Path) -> Result<Self> {
        let file = path.display().to_string();
        let text = toml_file::read(path)?;
        let toml = TomlFile::parse(&file, &text)?;
        // The version comes first, since a later one may have keys that this one lacks.
        if let Some(other) = toml
            .get::<u32>("version")?
            .filter(|&found| found != VERSION)
        {
            bail!("{file} has version {other}, and this launchtrace reads version {VERSION}");
        }
        let document: Document = toml.whole()?;
        if document.call.is_empty()
            && document.wait.is_empty()
            && document.binary.is_empty()
            && document.allow.is_empty()
        {
            bail!(
                "{file} has no [[call]] rule, [[wait]] rule, [[binary]] budget or [[allow]] table"
            );
        }
        Ok(Rules {
            calls: toml.lines_of("call").zip(document.call).collect(),
            waits: toml.lines_of("wait").zip(document.wait).collect(),
            budgets: toml.lines_of("binary").zip(document.binary).collect(),
            allowances: document.allow,
            file,
        })
    }

    pub fn budgets(&self) -> impl ExactSizeIterator<Item = &Budget> {
        self.budgets.iter().map(|(_, budget)| budget)
    }

    pub(super) fn allows(&self, finding: &Finding) -> bool {
        self.allowances
            .iter()
            .any(|allowance| allowance.allows(finding))
    }

    /// The most first instances that any rule passes over.
    pub(super) fn warm_ups(&self) -> u64 {
        let skipped = self.calls.iter().map(|(_, rule)| rule.skip_first);
        skipped.max().unwrap_or(0)
    }

    /// If `by_test`, failures name a test and not just its program.
    pub(super) fn judge(
        &self,
        trace: &Trace,
        selection: &Selection,
        by_test: bool,
        report: &mut Report,
    ) {
        let selected = Selected::new(trace, selection, by_test);
        for (line, rule) in &self.calls {
            let outcome = rule.judge(&selected);
            self.record(Suite::Rule, *line, rule.name.to_string(), outcome, report);
        }
        for (line, rule) in &self.waits {
            let outcome = rule.judge(&selected);
            self.record(Suite::Rule, *line, rule.name(), outcome, report);
        }
        self.judge_budgets(trace, report);
        if let kernels @ 1.. = trace.bystanders.kernels {
            let ranges = trace.bystanders.ranges.clone();
            report.notes.push(Note::OtherThreads { kernels, ranges });
        }
    }

    /// Applies the budgets to the binaries that were loaded, if every one is as it was traced.
    fn judge_budgets(&self, trace: &Trace, report: &mut Report) {
        let mut modules = Modules::default();
        modules.add(trace);
        let (binaries, doubts) =
            modules.read(|path| self.budgets().any(|budget| budget.covers(path)));
        if !doubts.is_empty() {
            return (report.obstacles).extend(doubts.into_iter().map(Obstacle::BudgetInDoubt));
        }
        for (line, budget) in &self.budgets {
            let mut outcome = Outcome::default();
            for breach in budget.breaches(&binaries) {
                outcome.fail(vec![Reason::Budget(breach)], Site::default);
            }
            self.record(Suite::Budget, *line, budget.path.clone(), outcome, report);
        }
    }

    fn record(
        &self,
        suite: Suite,
        line: usize,
        name: String,
        outcome: Outcome,
        report: &mut Report,
    ) {
        let rule = format!("{}:{line}", self.file);
        for unknown in outcome.unknown {
            let rule = rule.clone();
            report.obstacles.push(Obstacle::InRule { rule, unknown });
        }
        for range in outcome.partly_ordered {
            let rule = rule.clone();
            report.notes.push(Note::OrderOfOwnSteps { rule, range });
        }
        report.checked.push(Case {
            suite,
            group: self.file.clone(),
            line: Some(line),
            name,
            failures: outcome.failures,
        });
    }
}
