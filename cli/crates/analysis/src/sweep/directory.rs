//! Reads the directory that is a sweep's whole record. A step is done once its `.json` is there.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use itertools::Itertools;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::plan::{BuildId, Plan, RunId, RunKind, file_stem};
use super::records::{BuildRecord, Index, Invocation, RunRecord};

pub const INDEX: &str = "sweep.json";
/// How much of a failed step's output a report gives.
const OUTPUT_LINES: usize = 15;
const OUTPUT_BYTES: u64 = 4096;

/// A build or a run that went wrong.
#[derive(Default, Serialize)]
pub struct FailedStep {
    pub step: String,
    pub command: String,
    pub ending: String,
    /// The last lines of the output.
    pub output: Vec<String>,
    pub log: String,
}

pub struct Directory {
    pub path: PathBuf,
    pub plan: Plan,
    pub invocations: Vec<Invocation>,
}

impl Directory {
    pub fn open(path: &Path) -> Result<Self> {
        #[derive(Deserialize)]
        struct Versioned {
            version: u32,
        }
        let file = path.join(INDEX);
        let shown = path.display();
        let absent = || format!("{shown} is not a sweep's directory: it has no {INDEX}");
        // A newer index may have any other shape, so its version is read first.
        let Versioned { version } = read(&file)?.with_context(absent)?;
        ensure!(
            version <= Index::VERSION,
            "{shown} is a sweep of version {version}, and this launchtrace reads up to {}",
            Index::VERSION
        );
        let Index {
            plan, invocations, ..
        } = read(&file)?.with_context(absent)?;
        plan.check()
            .with_context(|| format!("cannot read {}", file.display()))?;
        Ok(Directory {
            path: path.to_owned(),
            plan,
            invocations,
        })
    }

    /// The folders that only the sweep itself writes to.
    pub fn folders(&self) -> [PathBuf; 4] {
        ["builds", "runs", "untraced", "counters"].map(|folder| self.path.join(folder))
    }

    pub fn build_file(&self, build: BuildId, extension: &str) -> PathBuf {
        let stem = file_stem(build.0, self.plan.build_values(build));
        self.path.join(format!("builds/{stem}.{extension}"))
    }

    pub fn run_file(&self, run: RunId, extension: &str) -> PathBuf {
        let stem = file_stem(run.configuration, self.plan.values(run.configuration));
        self.path.join(match run.kind {
            RunKind::Traced(number) => format!("runs/{stem}-run{number}.{extension}"),
            RunKind::Untraced(number) => format!("untraced/{stem}-run{number}.{extension}"),
            RunKind::Counters => format!("counters/{stem}.{extension}"),
        })
    }

    pub fn build_record(&self, build: BuildId) -> Result<Option<BuildRecord>> {
        read(&self.build_file(build, "json"))
    }

    pub fn run_record(&self, run: RunId) -> Result<Option<RunRecord>> {
        read(&self.run_file(run, "json"))
    }

    pub fn build_failure(&self, build: BuildId, record: &BuildRecord) -> Option<FailedStep> {
        Some(FailedStep {
            ending: record.failure.clone()?,
            command: record.command.clone().unwrap_or_default(),
            ..FailedStep::logged(self.plan.build_name(build), &self.build_file(build, "log"))
        })
    }

    pub fn run_failure(&self, run: RunId, record: RunRecord) -> Option<FailedStep> {
        Some(FailedStep {
            ending: record.failure?,
            command: record.command,
            ..FailedStep::logged(self.plan.run_name(run), &self.run_file(run, "log"))
        })
    }
}

impl FailedStep {
    fn logged(step: String, log: &Path) -> Self {
        let text = tail(log).unwrap_or_else(|error| format!("cannot read its output: {error}"));
        FailedStep {
            step,
            output: text.lines().tail(OUTPUT_LINES).map(str::to_owned).collect(),
            log: log.display().to_string(),
            ..FailedStep::default()
        }
    }
}

fn tail(log: &Path) -> io::Result<String> {
    let mut file = File::open(log)?;
    file.seek(SeekFrom::Start(
        file.metadata()?.len().saturating_sub(OUTPUT_BYTES),
    ))?;
    let mut bytes = Vec::new();
    file.read_to_end(&mut bytes)?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

/// Reads a record, if its file is there.
pub fn read<T: DeserializeOwned>(path: &Path) -> Result<Option<T>> {
    let read = || match fs::read(path) {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
            Ok(None)
        }
        bytes => anyhow::Ok(Some(serde_json::from_slice(&bytes?)?)),
    };
    read().with_context(|| format!("cannot read {}", path.display()))
}
