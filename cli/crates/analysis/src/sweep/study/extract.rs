//! Figures that the program printed, picked out of its runs' output.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::str::FromStr;

use anyhow::{Context, Result, ensure};
use itertools::Itertools;
use launchtrace_model::median;
use regex::bytes::Regex;

use crate::sweep::plan::ConfigurationId;
use crate::sweep::results::{FinishedRun, Results};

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
    /// The value of each column.
    pub values: Vec<String>,
}

pub struct Extract {
    pub columns: Vec<String>,
    /// The first lines of all configurations, then the second lines, and so on.
    pub traced: Vec<Extracted>,
    pub untraced: Vec<Extracted>,
}

impl Pattern {
    fn columns(&self) -> impl Iterator<Item = &str> {
        self.0.capture_names().flatten()
    }

    pub fn extract(&self, results: &Results) -> Result<Extract> {
        let logs = |(&id, runs): (_, &Vec<FinishedRun>)| {
            (id, runs.iter().map(|run| run.log.clone()).collect())
        };
        let traced = self.rows(&results.runs.iter().map(logs).collect())?;
        ensure!(
            !traced.is_empty() || results.runs.is_empty(),
            "--extract matches no line of the program's output, which is in runs/*.log"
        );
        Ok(Extract {
            columns: self.columns().map(String::from).collect(),
            untraced: self.rows(&results.untraced)?,
            traced,
        })
    }

    fn rows(&self, logs: &BTreeMap<ConfigurationId, Vec<PathBuf>>) -> Result<Vec<Extracted>> {
        let mut rows = Vec::new();
        for (&configuration, logs) in logs {
            let read = |log: &PathBuf| {
                (self.lines(log)).with_context(|| format!("cannot read {}", log.display()))
            };
            let runs: Vec<_> = logs.iter().map(read).collect::<Result<_>>()?;
            for line in 0..runs.iter().map(Vec::len).max().unwrap_or(0) {
                let printed = Vec::from_iter(runs.iter().filter_map(|lines| lines.get(line)));
                let value =
                    |column: usize| agreed(printed.iter().map(|groups| &*groups[column]).collect());
                let extracted = Extracted {
                    configuration,
                    values: (0..self.columns().count()).map(value).collect(),
                };
                rows.push((line, extracted));
            }
        }
        rows.sort_by_key(|(line, _)| *line);
        Ok(rows.into_iter().map(|(_, row)| row).collect())
    }

    /// The groups of each line that matches.
    fn lines(&self, log: &Path) -> Result<Vec<Vec<String>>> {
        let mut found = Vec::new();
        for line in BufReader::new(File::open(log)?).split(b'\n') {
            let line = line?;
            let Some(groups) = self.0.captures(&line) else {
                continue;
            };
            ensure!(
                found.len() < MAX_LINES,
                "--extract matches more than {MAX_LINES} of its lines"
            );
            let text = |name| groups.name(name).map_or(&[][..], |group| group.as_bytes());
            let texts = self
                .columns()
                .map(|name| String::from_utf8_lossy(text(name)));
            found.push(texts.map(String::from).collect());
        }
        Ok(found)
    }
}

/// The median of numbers as it was printed, or else each distinct text.
fn agreed(texts: Vec<&str>) -> String {
    let number = |text: &str| text.parse::<f64>().ok().filter(|number| number.is_finite());
    let numbers: Option<Vec<f64>> = texts.iter().copied().map(number).collect();
    let middle = numbers
        .and_then(median)
        .and_then(|middle| texts.iter().find(|text| number(text) == Some(middle)));
    middle.map_or_else(
        || texts.iter().sorted().dedup().join(" or "),
        ToString::to_string,
    )
}
