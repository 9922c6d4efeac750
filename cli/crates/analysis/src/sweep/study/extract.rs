//! Figures that the program printed, picked out of its runs' output.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{BufRead, BufReader};
use std::str::FromStr;

use anyhow::{Context, Result, ensure};
use regex::bytes::Regex;

use super::{Findings, Run};
use crate::sweep::ConfigurationId;

/// The most lines that are taken from one run.
const MAX_LINES: usize = 1000;

/// A regular expression whose named groups are the columns of a table.
#[derive(Clone)]
pub struct Pattern(Regex);

impl FromStr for Pattern {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        let regex = regex::bytes::RegexBuilder::new(text).unicode(false).build();
        let pattern = Pattern(regex?);
        ensure!(
            pattern.columns().next().is_some(),
            r"name what to take, as in 'took (?<ms>\S+)'"
        );
        Ok(pattern)
    }
}

/// The first line that matches in each run of a configuration, or the second, and so on.
pub struct Extracted {
    pub configuration: ConfigurationId,
    /// One for each column.
    pub values: Vec<String>,
}

pub struct Extract {
    pub columns: Vec<String>,
    /// The first lines of all configurations, then the second lines, and so on.
    pub rows: Vec<Extracted>,
}

impl Pattern {
    fn columns(&self) -> impl Iterator<Item = &str> {
        self.0.capture_names().flatten()
    }

    pub fn extract(&self, findings: &Findings) -> Result<Extract> {
        let (columns, mut rows) = (Vec::from_iter(self.columns().map(String::from)), Vec::new());
        for (&configuration, runs) in &findings.runs {
            let read = |run: &Run| {
                let lines = self.lines(run);
                lines.with_context(|| format!("cannot read {}", run.log.display()))
            };
            let runs: Vec<_> = runs.iter().map(read).collect::<Result<_>>()?;
            for line in 0..runs.iter().map(Vec::len).max().unwrap_or(0) {
                let printed = Vec::from_iter(runs.iter().filter_map(|lines| lines.get(line)));
                let value = |column: usize| agreed(printed.iter().map(|it| &*it[column]).collect());
                let extracted = Extracted {
                    configuration,
                    values: (0..columns.len()).map(value).collect(),
                };
                rows.push((line, extracted));
            }
        }
        ensure!(
            !rows.is_empty() || findings.runs.is_empty(),
            "--extract matches no line of the program's output, which is in runs/*.log"
        );
        rows.sort_by_key(|(line, _)| *line);
        let rows = rows.into_iter().map(|(_, row)| row).collect();
        Ok(Extract { columns, rows })
    }

    /// The groups of each line that matches.
    fn lines(&self, run: &Run) -> Result<Vec<Vec<String>>> {
        let mut found = Vec::new();
        for line in BufReader::new(File::open(&run.log)?).split(b'\n') {
            let line = line?;
            let Some(groups) = self.0.captures(&line) else {
                continue;
            };
            ensure!(
                found.len() < MAX_LINES,
                "--extract matches more than {MAX_LINES} of its lines"
            );
            let text = |name| groups.name(name).map_or(&[][..], |it| it.as_bytes());
            let texts = self.columns().map(|it| String::from_utf8_lossy(text(it)));
            found.push(texts.map(String::from).collect());
        }
        Ok(found)
    }
}

/// The median of numbers, as it was printed. Of other texts, each distinct one.
fn agreed(mut texts: Vec<&str>) -> String {
    let number = |text: &str| text.parse::<f64>().unwrap_or(f64::NAN);
    if texts.iter().all(|it| number(it).is_finite()) {
        texts.sort_by(|a, b| number(a).total_cmp(&number(b)));
        return texts[(texts.len() - 1) / 2].to_owned();
    }
    Vec::from_iter(BTreeSet::from_iter(texts)).join(" or ")
}
