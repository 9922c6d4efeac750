//! What the environment says about this process and how to trace it.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{self, Path, PathBuf};
use std::sync::OnceLock;
use std::time::SystemTime;
use std::{env, fs};

use launchtrace_follow::report::{Report, WATCHERS};
use launchtrace_format::{MAX_TEXT, Process, Record, Timing, clip, journal, settings};

/// Where MPI launchers, Slurm and torchrun put a process's rank. The innermost launcher is first.
const RANK_VARIABLES: [&str; 6] = [
    "RANK",
    "OMPI_COMM_WORLD_RANK",
    "PMIX_RANK",
    "PMI_RANK",
    "MV2_COMM_WORLD_RANK",
    "SLURM_PROCID",
];

fn rank() -> Option<u32> {
    let number = |name: &str| env::var(name).ok()?.parse::<u32>().ok();
    // Slurm also sets its variable to 0 for a job's script or shell, and so for all that those start.
    let is_alone = number("SLURM_STEP_NUM_TASKS").is_none_or(|tasks| tasks == 1);
    RANK_VARIABLES.iter().find_map(|&name| {
        number(name).filter(|&rank| !(name == "SLURM_PROCID" && rank == 0 && is_alone))
    })
}

pub fn journal_directory() -> PathBuf {
    let given = env::var_os(settings::DIR).filter(|directory| !directory.is_empty());
    let directory = PathBuf::from(given.unwrap_or("launchtrace-journals".into()));
    path::absolute(&directory).unwrap_or(directory)
}

fn body_kernels() -> Option<u64> {
    let (name, default) = (settings::BODY_KERNELS, settings::DEFAULT_BODY_KERNELS);
    let (word, most) = (
        env::var(name).unwrap_or_default(),
        settings::MAX_BODY_KERNELS,
    );
    let given = word.parse().ok().filter(|count| (1..=most).contains(count));
    if given.is_none() && !word.is_empty() {
        crate::complain(&format!(
            "{name} is {word:?}, not a number from 1 to {most}; using {default}"
        ));
    }
    given
}

/// An empty journal tells a reader that a process is missing.
pub fn leave_empty_journal() {
    let directory = journal_directory();
    let name = format!("failed-{}.{}", std::process::id(), journal::EXTENSION);
    let _ = fs::create_dir_all(&directory).and_then(|()| fs::File::create(directory.join(name)));
}

/// At the exit, another thread may be changing the environment.
static WATCHERS_AT_START: OnceLock<OsString> = OnceLock::new();

/// Tells each launchtrace above this process that it has started CUDA, and where its journal is.
pub fn report_start(journal: Option<&Path>) {
    let watchers = env::var_os(OsStr::from_bytes(WATCHERS.to_bytes())).unwrap_or_default();
    let program = PathBuf::from(env::args_os().next().unwrap_or_default());
    let report = Report::Started {
        pid: std::process::id(),
        parent: std::os::unix::process::parent_id(),
        program: clip(program.file_name().unwrap_or_default().as_bytes(), 255),
        journal: journal.map_or(&[], |journal| journal.as_os_str().as_bytes()),
    };
    report.send(WATCHERS_AT_START.get_or_init(|| watchers).as_bytes());
}

/// Tells them that the journal is as good as whole, and that the process is about to succeed.
pub fn report_success() {
    let parent = std::os::unix::process::parent_id();
    Report::Exiting { parent }.send(WATCHERS_AT_START.get().map_or(&[], |all| all.as_bytes()));
}

pub struct Identity {
    pub timing: Timing,
    pub is_sampled: bool,
    pub stacks: bool,
    pub counters: bool,
    pub body_kernels: Option<u64>,
    wall_clock: u64,
    host: Vec<u8>,
    executable: Vec<u8>,
    command: Vec<u8>,
    tags: Vec<u8>,
}

impl Identity {
    pub fn read() -> Self {
        let word = env::var(settings::TIMING).ok();
        let is_sampled = word.as_deref() == Some(settings::SAMPLED);
        let timing = word
            .filter(|_| !is_sampled)
            .map_or(Timing::Kernels, |word| {
                Timing::parse(&word).unwrap_or_else(|| {
                    let name = settings::TIMING;
                    crate::complain(&format!(
                        "{name} is {word:?}, not none, sampled, kernels or all; using kernels"
                    ));
                    Timing::Kernels
                })
            });
        let can_hang = timing != Timing::None
            && launchtrace_locate::records_can_hang(cupti_sys::nvml::oldest_architecture);
        if can_hang {
            crate::complain(
                "counting without times: under MPS, they can hang this GPU with a driver before 580",
            );
        }
        Identity {
            timing: if can_hang { Timing::None } else { timing },
            is_sampled: is_sampled && !can_hang,
            stacks: env::var_os(settings::STACKS).is_some_and(|value| value == "1"),
            counters: env::var_os(settings::COUNTERS).is_some_and(|value| value == "1"),
            body_kernels: body_kernels(),
            wall_clock: SystemTime::UNIX_EPOCH
                .elapsed()
                .map_or(0, |since| since.as_nanos() as u64),
            host: fs::read("/proc/sys/kernel/hostname").unwrap_or_default(),
            executable: env::current_exe()
                .unwrap_or_default()
                .as_os_str()
                .as_bytes()
                .to_vec(),
            command: fs::read("/proc/self/cmdline").unwrap_or_default(),
            tags: env::var_os(settings::TAGS).unwrap_or_default().into_vec(),
        }
    }

    /// A name that sorts by start. The caller adds to `attempt` while the name is taken.
    pub fn journal_name(&self, attempt: u64) -> String {
        format!(
            "{:020}-{}.{}",
            self.wall_clock + attempt,
            std::process::id(),
            journal::EXTENSION
        )
    }

    pub fn record(&self) -> Record<'_> {
        let command = clip(
            self.command.strip_suffix(b"\0").unwrap_or(&self.command),
            4 * MAX_TEXT,
        );
        let tags = clip(&self.tags, 4 * MAX_TEXT).split(|&byte| byte == b'\n');
        Record::Process(Process {
            pid: std::process::id(),
            parent: std::os::unix::process::parent_id(),
            executable: &self.executable,
            command: command.split(|&byte| byte == 0).collect(),
            host: self.host.trim_ascii(),
            wall_clock: self.wall_clock,
            rank: rank(),
            timing: self.timing,
            stacks: self.stacks,
            tags: tags.filter(|tag| !tag.is_empty()).collect(),
            tracer_version: env!("CARGO_PKG_VERSION").as_bytes(),
        })
    }
}
