//! The directory that is a sweep's whole record. A step is done once its `.json` is there.

use std::fs::{self, File};
use std::io::{self, BufWriter, ErrorKind, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, bail, ensure};
use launchtrace_files::atomic::Draft;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::plan::file_stem;
use super::{BuildId, BuildRecord, ConfigurationId, Plan};

const VERSION: u32 = 1;
const INDEX: &str = "sweep.json";
const LOCK: &str = ".lock";
const FOLDERS: [&str; 3] = ["builds", "runs", "counters"];
/// How much of a failed step's output a report gives.
const OUTPUT_LINES: usize = 15;
const OUTPUT_BYTES: u64 = 4096;

#[derive(Serialize, Deserialize)]
struct Index {
    version: u32,
    plan: Plan,
    sittings: Vec<Sitting>,
}

/// The circumstances in which a sweep was started or resumed.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Sitting {
    pub command: String,
    pub directory: String,
    pub launchtrace: String,
    /// Both are absent outside a git repository.
    pub revision: Option<String>,
    /// Whether a tracked file differed from the revision.
    pub dirty: Option<bool>,
}

#[derive(Clone, Copy)]
pub struct RunId {
    pub configuration: ConfigurationId,
    /// From 1. The run that reads counters has none.
    pub number: Option<usize>,
}

#[derive(Serialize, Deserialize)]
pub struct RunRecord {
    pub command: String,
    /// How it ended, unless that was well.
    pub failure: Option<String>,
}

/// A build or a run that went wrong.
#[derive(Serialize)]
pub struct Failure {
    pub step: String,
    pub command: String,
    pub ending: String,
    /// The last lines.
    pub output: Vec<String>,
    pub log: String,
}

pub struct Directory {
    pub path: PathBuf,
    pub plan: Plan,
    pub sittings: Vec<Sitting>,
    /// It keeps a second sweep out for as long as this one records.
    _lock: Option<File>,
}

impl Directory {
    pub fn open(path: &Path) -> Result<Self> {
        #[derive(Deserialize)]
        struct Versioned {
            version: u32,
        }
        let (file, shown) = (path.join(INDEX), path.display());
        let absent = || format!("{shown} is not a sweep's directory: it has no {INDEX}");
        let Versioned { version } = read(&file)?.with_context(absent)?;
        ensure!(
            version <= VERSION,
            "{shown} is a sweep of version {version}, and this launchtrace reads up to {VERSION}"
        );
        let Index { plan, sittings, .. } = read(&file)?.with_context(absent)?;
        plan.check()
            .with_context(|| format!("cannot read {}", file.display()))?;
        let path = path.to_owned();
        Ok(Directory {
            path,
            plan,
            sittings,
            _lock: None,
        })
    }

    /// Takes a new or empty directory, or one with the same sweep. [`Self::save`] first changes it.
    pub fn begin(path: &Path, mut plan: Plan) -> Result<Self> {
        let (shown, sitting) = (path.display(), Sitting::now()?);
        let cannot = || format!("cannot keep the sweep in {shown}");
        fs::create_dir_all(path).with_context(cannot)?;
        let resumes = path.join(INDEX).exists();
        let mut entries = fs::read_dir(path).with_context(cannot)?.flatten();
        ensure!(
            resumes || entries.all(|it| it.file_name() == LOCK),
            "{shown} holds other files; give -o a new directory"
        );
        if resumes {
            // Another program's file of that name is refused before a lock is put beside it.
            Self::open(path)?;
        }
        let mut options = File::options();
        let lock = options.append(true).create(true).open(path.join(LOCK));
        let lock = lock.with_context(cannot)?;
        if let Err(fs::TryLockError::WouldBlock) = lock.try_lock() {
            bail!("another sweep is writing to {shown}");
        }
        let mut sittings = Vec::new();
        if resumes {
            let earlier = Self::open(path)?;
            let (runs, counters) = (earlier.plan.runs, earlier.plan.counters);
            ensure!(
                earlier.plan
                    == Plan {
                        runs,
                        counters,
                        ..plan.clone()
                    },
                "{shown} holds another sweep; give -o a new directory, or resume that one with: {}",
                earlier.sittings.last().map_or("", |it| &it.command)
            );
            (plan.runs, plan.counters) = (plan.runs.max(runs), plan.counters || counters);
            sittings = earlier.sittings;
        }
        sittings.push(sitting);
        sittings.dedup();
        Ok(Directory {
            path: path.to_owned(),
            plan,
            sittings,
            _lock: Some(lock),
        })
    }

    pub fn save(&self) -> Result<()> {
        let index = Index {
            version: VERSION,
            plan: self.plan.clone(),
            sittings: self.sittings.clone(),
        };
        write(&self.path.join(INDEX), &index)?;
        let made = self.folders().into_iter().try_for_each(fs::create_dir_all);
        made.with_context(|| format!("cannot keep the sweep in {}", self.path.display()))
    }

    /// The folders that only the sweep itself writes to.
    pub fn folders(&self) -> [PathBuf; 3] {
        FOLDERS.map(|folder| self.path.join(folder))
    }

    pub fn build_file(&self, build: BuildId, extension: &str) -> PathBuf {
        let stem = file_stem(build.0, self.plan.build_values(build));
        self.path.join(format!("builds/{stem}.{extension}"))
    }

    pub fn run_file(&self, run: RunId, extension: &str) -> PathBuf {
        let stem = file_stem(run.configuration, self.plan.values(run.configuration));
        self.path.join(match run.number {
            Some(number) => format!("runs/{stem}-run{number}.{extension}"),
            None => format!("counters/{stem}.{extension}"),
        })
    }

    /// Every run of the plan: each round in turn, and then those that read counters.
    pub fn runs(&self) -> Vec<RunId> {
        let plan = &self.plan;
        let rounds = (1..=plan.runs)
            .map(Some)
            .chain(plan.counters.then_some(None));
        let rounds = rounds.take_while(|_| !plan.program.is_empty());
        let round = |number| {
            plan.configurations().map(move |configuration| RunId {
                configuration,
                number,
            })
        };
        rounds.flat_map(round).collect()
    }

    pub fn build_record(&self, build: BuildId) -> Result<Option<BuildRecord>> {
        read(&self.build_file(build, "json"))
    }

    pub fn run_record(&self, run: RunId) -> Result<Option<RunRecord>> {
        read(&self.run_file(run, "json"))
    }

    pub fn build_name(&self, build: BuildId) -> String {
        format!("the build for {}", self.plan.build_label(build))
    }

    pub fn run_name(&self, run: RunId) -> String {
        let label = self.plan.label(run.configuration);
        match run.number {
            Some(number) => format!("run {number} of {label}"),
            None => format!("the counters of {label}"),
        }
    }

    pub fn build_failure(&self, build: BuildId, record: &BuildRecord) -> Option<Failure> {
        let (ending, command) = (record.failure.clone()?, record.command.clone());
        let log = self.build_file(build, "log");
        Some(Failure::new(
            self.build_name(build),
            command.unwrap_or_default(),
            ending,
            &log,
        ))
    }

    pub fn run_failure(&self, run: RunId, record: RunRecord) -> Option<Failure> {
        let log = self.run_file(run, "log");
        Some(Failure::new(
            self.run_name(run),
            record.command,
            record.failure?,
            &log,
        ))
    }
}

impl Failure {
    fn new(step: String, command: String, ending: String, log: &Path) -> Self {
        let tail = || {
            let (mut file, mut bytes) = (File::open(log)?, Vec::new());
            let start = file.metadata()?.len().saturating_sub(OUTPUT_BYTES);
            file.seek(SeekFrom::Start(start))?;
            file.read_to_end(&mut bytes)?;
            io::Result::Ok(String::from_utf8_lossy(&bytes).into_owned())
        };
        let text = tail().unwrap_or_else(|error| format!("cannot read its output: {error}"));
        let earlier = text.lines().count().saturating_sub(OUTPUT_LINES);
        let output = text.lines().skip(earlier).map(str::to_owned).collect();
        let log = log.display().to_string();
        Failure {
            step,
            command,
            ending,
            output,
            log,
        }
    }
}

impl Sitting {
    fn now() -> Result<Self> {
        let git = |arguments: &[&str]| {
            let done = Command::new("git").args(arguments).output().ok()?;
            let text = String::from_utf8_lossy(&done.stdout).trim().to_owned();
            done.status.success().then_some(text)
        };
        let arguments = std::env::args_os()
            .skip(1)
            .map(|it| it.display().to_string());
        let changes = git(&[
            "--no-optional-locks",
            "status",
            "--porcelain",
            "--untracked-files=no",
        ]);
        Ok(Sitting {
            command: format!("launchtrace {}", typed(&Vec::from_iter(arguments))),
            directory: std::env::current_dir()?.display().to_string(),
            launchtrace: env!("CARGO_PKG_VERSION").to_owned(),
            revision: git(&["rev-parse", "HEAD"]),
            dirty: changes.map(|changes| !changes.is_empty()),
        })
    }
}

/// The words as a shell command.
pub fn typed(words: &[String]) -> String {
    shlex::try_join(words.iter().map(String::as_str)).unwrap_or_default()
}

/// Absent if there is no such file.
pub fn read<T: DeserializeOwned>(path: &Path) -> Result<Option<T>> {
    let read = || match fs::read(path) {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
            Ok(None)
        }
        bytes => anyhow::Ok(Some(serde_json::from_slice(&bytes?)?)),
    };
    read().with_context(|| format!("cannot read {}", path.display()))
}

pub fn write(path: &Path, value: &impl Serialize) -> Result<()> {
    let write = || {
        let mut draft = Draft::begin(path)?;
        let mut out = BufWriter::new(draft.file());
        serde_json::to_writer_pretty(&mut out, value)?;
        out.into_inner()?;
        draft.finish()
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}
