//! A rules file: `[[call]]` rules and `[[binary]]` budgets. `docs/ci.md` lists the keys.

mod budgets;
mod calls;
mod extent;
mod kernels;
mod order;
mod replay;

use std::path::Path;

use anyhow::{Context, Result, anyhow, bail};
use serde::Deserialize;
use toml::Spanned;

use super::diff::Aligner;
use super::{Case, Report, Suite};
use crate::binary::budget::Budget;
use crate::model::{Call, Trace};
use crate::render::truncate_middle;
use crate::select::Glob;
use crate::stored;
use calls::CallRule;

const VERSION: u32 = 1;
const MAX_MEBIBYTES: u64 = 1;

pub struct Rules {
    file: String,
    /// Each with its line.
    calls: Vec<(usize, CallRule)>,
    pub budgets: Vec<Budget>,
    budget_lines: Vec<usize>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Document {
    #[serde(default, rename = "version")]
    _version: u32,
    #[serde(default)]
    call: Vec<Spanned<CallRule>>,
    #[serde(default)]
    binary: Vec<Spanned<Budget>>,
}

/// Read first, since a later version may have keys that this one lacks.
#[derive(Deserialize)]
struct Versioned {
    version: Option<u32>,
}

impl<'de> Deserialize<'de> for Glob {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer).map(|pattern| pattern.as_str().into())
    }
}

impl Rules {
    pub fn read(path: &Path) -> Result<Self> {
        let file = path.display().to_string();
        let text = stored::read(path, MAX_MEBIBYTES)
            .with_context(|| format!("cannot read the rules in {file}"))?;
        let explained = |error| anyhow!("{file}:{}", explain(&error, &text));
        let Versioned { version } = toml::from_str(&text).map_err(explained)?;
        if let Some(other) = version.filter(|&version| version != VERSION) {
            bail!("{file} has version {other}, and this launchtrace reads version {VERSION}");
        }
        let document: Document = toml::from_str(&text).map_err(explained)?;
        if document.call.is_empty() && document.binary.is_empty() {
            bail!("{file} has no [[call]] rule and no [[binary]] budget");
        }
        let numbered =
            |rule: Spanned<CallRule>| (line_at(&text, rule.span().start), rule.into_inner());
        Ok(Rules {
            calls: document.call.into_iter().map(numbered).collect(),
            budget_lines: document
                .binary
                .iter()
                .map(|budget| line_at(&text, budget.span().start))
                .collect(),
            budgets: document
                .binary
                .into_iter()
                .map(Spanned::into_inner)
                .collect(),
            file,
        })
    }

    pub(super) fn judge(
        &self,
        trace: &Trace,
        calls: &[Call<'_>],
        aligner: &Aligner,
        report: &mut Report,
    ) {
        for (line, rule) in &self.calls {
            let findings = rule.judge(trace, calls, aligner);
            let unknown = findings
                .unknown
                .iter()
                .map(|what| format!("{}:{line}: {what}", self.file));
            report.obstacles.extend(unknown);
            report.cases.push(self.case(
                Suite::Rule,
                *line,
                &rule.name.to_string(),
                findings.failures,
            ));
        }
        let broken = budgets::judge(&self.budgets, trace, &mut report.obstacles);
        for ((budget, &line), failures) in self.budgets.iter().zip(&self.budget_lines).zip(broken) {
            report
                .cases
                .push(self.case(Suite::Budget, line, &budget.path, failures));
        }
    }

    fn case(
        &self,
        suite: Suite,
        line: usize,
        name: &str,
        mut failures: Vec<super::Failure>,
    ) -> Case {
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
        && let Some(nearest) = stored::nearest(word, known.split('`').skip(1).step_by(2))
    {
        message = format!("{unknown}`; did you mean `{nearest}`?");
    }
    let source = text.lines().nth(line - 1).unwrap_or_default().trim();
    format!("{line}: {message}\n    {}", truncate_middle(source, 90))
}
