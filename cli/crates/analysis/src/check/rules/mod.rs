//! A rules file: `[[call]]` and `[[wait]]` rules, and `[[binary]]` budgets. `docs/rules.md` lists
//! the keys.

mod budgets;
mod calls;
mod contents;
mod counters;
mod extent;
mod kernels;
mod order;
mod pattern;
mod replay;
mod selector;
mod waits;

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail};
use calls::CallRule;
use launchtrace_cubin::Binary;
use launchtrace_files::stored;
use launchtrace_model::Trace;
use launchtrace_model::select::Selection;
use launchtrace_text::cut::truncate_middle;
use launchtrace_text::spelling;
use serde::Deserialize;
use toml::Spanned;
use waits::WaitRule;

use super::{Case, Failure, Report, Suite};
use crate::code::budget::{self, Budget, IdenticalLimits};

const VERSION: u32 = 1;
const MAX_MEBIBYTES: u64 = 1;

pub struct Rules {
    file: String,
    /// Each with its line.
    calls: Vec<(usize, CallRule)>,
    waits: Vec<(usize, WaitRule)>,
    /// These lack the limits `identical` and `identical_bytes`, which [`super::judge`] applies too.
    pub budgets: Vec<Budget>,
    /// Both have an item for each budget.
    identical_limits: Vec<IdenticalLimits>,
    budget_lines: Vec<usize>,
}

/// What is judged.
pub(super) struct Subject<'a> {
    pub trace: &'a Trace,
    pub selection: &'a Selection,
    /// Failures name a test, and not just its program.
    pub by_test: bool,
}

/// What one rule found.
#[derive(Default)]
struct Findings {
    failures: Vec<Failure>,
    /// What the rule asks about and the trace does not say.
    unknown: BTreeSet<String>,
    /// What the rule did not judge.
    notes: BTreeSet<String>,
}

impl Findings {
    /// Adds a failure with these reasons, if there are any.
    fn fail(&mut self, reasons: Vec<String>, place: impl FnOnce() -> Failure) {
        if !reasons.is_empty() {
            self.failures.push(Failure { reasons, ..place() });
        }
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Document {
    #[serde(default, rename = "version")]
    _version: u32,
    #[serde(default)]
    call: Vec<Spanned<CallRule>>,
    #[serde(default)]
    wait: Vec<Spanned<WaitRule>>,
    #[serde(default)]
    binary: Vec<Spanned<budget::Table>>,
}

/// Read first, since a later version may have keys that this one lacks.
#[derive(Deserialize)]
struct Versioned {
    version: Option<u32>,
}

impl Rules {
    pub fn read(path: &Path) -> Result<Self> {
        let file = path.display().to_string();
        let text = stored::read(path, MAX_MEBIBYTES)
            .with_context(|| format!("cannot read the rules in {file}"))?;
        let text = text.trim_start_matches('\u{feff}');
        // A no-break space is part of a name inside a string, and a slip anywhere else.
        let text = match text.parse::<toml::Table>() {
            Ok(_) => text.to_owned(),
            Err(_) => stored::tidy(text),
        };
        let explained = |error| anyhow!("{file}:{}", explain(&error, &text));
        let Versioned { version } = toml::from_str(&text).map_err(explained)?;
        if let Some(other) = version.filter(|&version| version != VERSION) {
            bail!("{file} has version {other}, and this launchtrace reads version {VERSION}");
        }
        let document: Document = toml::from_str(&text).map_err(explained)?;
        if document.call.is_empty() && document.wait.is_empty() && document.binary.is_empty() {
            bail!("{file} has no [[call]] rule, [[wait]] rule or [[binary]] budget");
        }
        let tables = numbered(document.binary, &text).into_iter();
        let (budget_lines, (budgets, identical_limits)) =
            tables.map(|(line, table)| (line, table.split())).unzip();
        Ok(Rules {
            calls: numbered(document.call, &text),
            waits: numbered(document.wait, &text),
            budgets,
            identical_limits,
            budget_lines,
            file,
        })
    }

    pub fn broken_budgets(&self, binaries: &[Binary]) -> Vec<budget::Failure> {
        budget::evaluate_with(&self.budgets, &self.identical_limits, binaries)
    }

    /// The most first instances that any rule passes over.
    pub(super) fn warm_ups(&self) -> u64 {
        self.calls
            .iter()
            .map(|(_, rule)| rule.skip_first)
            .max()
            .unwrap_or(0)
    }

    pub(super) fn judge(&self, subject: &Subject<'_>, report: &mut Report) {
        let candidates = selector::Candidates::new(subject);
        let mut record = |line: usize, name: String, findings: Findings| {
            let located = |what: &String| format!("{}:{line}: {what}", self.file);
            report
                .obstacles
                .extend(findings.unknown.iter().map(located));
            report.notes.extend(findings.notes.iter().map(located));
            report
                .cases
                .push(self.case(Suite::Rule, line, &name, findings.failures));
        };
        for (line, rule) in &self.calls {
            record(
                *line,
                rule.name.to_string(),
                rule.judge(subject, &candidates),
            );
        }
        for (line, rule) in &self.waits {
            record(*line, rule.label(), rule.judge(subject, &candidates.calls));
        }
        let broken = budgets::judge(self, subject.trace, &mut report.obstacles);
        for ((budget, &line), failures) in self.budgets.iter().zip(&self.budget_lines).zip(broken) {
            report
                .cases
                .push(self.case(Suite::Budget, line, &budget.path, failures));
        }
    }

    fn case(&self, suite: Suite, line: usize, name: &str, mut failures: Vec<Failure>) -> Case {
        for failure in &mut failures {
            failure.rule = Some(format!("{}:{line}", self.file));
        }
        Case {
            suite,
            group: self.file.clone(),
            name: format!("{name} (line {line})"),
            failures,
        }
    }
}

fn numbered<R>(rules: Vec<Spanned<R>>, text: &str) -> Vec<(usize, R)> {
    let with_line = |rule: Spanned<R>| (line_at(text, rule.span().start), rule.into_inner());
    rules.into_iter().map(with_line).collect()
}

fn line_at(text: &str, offset: usize) -> usize {
    1 + memchr::memchr_iter(b'\n', &text.as_bytes()[..offset.min(text.len())]).count()
}

/// `LINE: what is wrong`, with the nearest valid word and the line itself.
fn explain(error: &toml::de::Error, text: &str) -> String {
    let line = line_at(text, error.span().map_or(0, |span| span.start));
    let mut message = error
        .message()
        .trim()
        .replace(" field `", " key `")
        .replace("unknown variant", "unknown value");
    // serde lists what it expected, each word between backticks.
    if let Some((unknown, known)) = message
        .rsplit_once("`, expected")
        .filter(|_| message.starts_with("unknown"))
        && let Some((_, word)) = unknown.split_once('`')
        && let Some(nearest) = spelling::nearest(word, known.split('`').skip(1).step_by(2))
    {
        message = format!("{unknown}`; did you mean `{nearest}`?");
    }
    let source = text.lines().nth(line - 1).unwrap_or_default().trim();
    format!("{line}: {message}\n    {}", truncate_middle(source, 90))
}
