//! The options of the verbs that record. A doc comment on one of these structs would replace the
//! help of the verb that includes it.

use std::env;
use std::ffi::OsString;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use launchtrace_format::settings;

#[derive(Clone, Copy, Default, clap::ValueEnum, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum TimingMode {
    /// nothing: the same launches, at the least cost
    None,
    /// each new call, then a few per cent of the kernels: for long runs
    Sampled,
    /// kernels, and large memsets and copies
    #[default]
    Kernels,
    /// kernels, and all memsets and copies
    All,
}

// The options that `sweep` passes on to each of its runs.
#[derive(Default, clap::Args)]
pub struct TracerArgs {
    /// What the GPU times [default: kernels]
    #[arg(long, value_enum)]
    pub timing: Option<TimingMode>,

    /// Record host stacks, to find unmarked calls and the lines that made them
    #[arg(long)]
    pub stacks: bool,

    /// The CUPTI library to use, or its directory
    #[arg(long, value_name = "PATH")]
    pub cupti: Option<PathBuf>,

    /// A note to keep in the trace (repeatable)
    #[arg(long, value_name = "KEY=VALUE", value_parser = parse_tag)]
    pub tag: Vec<String>,
}

fn parse_tag(tag: &str) -> Result<String, &'static str> {
    match tag.split_once('=') {
        Some((key, _)) if !key.is_empty() && !tag.contains('\n') => Ok(tag.to_owned()),
        _ => Err("a tag is KEY=VALUE, on one line"),
    }
}

impl TracerArgs {
    /// The same options, as `launchtrace run` takes them.
    pub fn flags(&self) -> Vec<String> {
        let flags = [
            self.timing.map(|timing| format!("--timing={timing}")),
            self.stacks.then(|| "--stacks".to_owned()),
            self.cupti
                .as_ref()
                .map(|path| format!("--cupti={}", path.display())),
        ];
        let tags = self.tag.iter().map(|tag| format!("--tag={tag}"));
        flags.into_iter().flatten().chain(tags).collect()
    }

    /// The library that `--cupti` or its variable names.
    pub(super) fn chosen_cupti(&self) -> Result<Option<PathBuf>> {
        let inherited = env::var_os(settings::CUPTI)
            .filter(|path| !path.is_empty())
            .map(PathBuf::from);
        let Some(given) = self.cupti.clone().or(inherited) else {
            return Ok(None);
        };
        let context = || {
            format!(
                "cannot use {} as CUPTI (give the path of libcupti.so)",
                given.display()
            )
        };
        let mut path = given.canonicalize().with_context(context)?;
        if path.is_dir() {
            path = launchtrace_locate::cupti_in(&path)
                .context("no libcupti.so in it")
                .with_context(context)?;
        }
        ensure!(is_elf(&path), "{}: it is not a shared library", context());
        Ok(Some(path))
    }
}

fn is_elf(path: &Path) -> bool {
    let mut magic = [0; 4];
    File::open(path)
        .and_then(|mut file| file.read_exact(&mut magic))
        .is_ok()
        && magic == object::elf::ELFMAG
}

#[derive(Default, clap::Args)]
pub struct RecordArgs {
    #[command(flatten)]
    pub tracer: TracerArgs,

    /// Measure achieved occupancy, active SMs and DRAM bytes, on a few instances of each launch
    #[arg(long)]
    pub counters: bool,

    /// Measure only the kernels whose base or qualified name matches (repeatable; implies --counters)
    #[arg(long, value_name = "GLOB", value_parser = one_line)]
    counters_kernel: Vec<String>,

    /// Measure only inside the NVTX ranges that match (repeatable; implies --counters)
    #[arg(long, value_name = "GLOB", value_parser = one_line)]
    counters_call: Vec<String>,

    /// Also measure this metric, named as in Nsight Compute, if it fits in the same pass (repeatable; implies --counters)
    #[arg(long, value_name = "NAME", value_delimiter = ',', value_parser = one_line)]
    counters_metric: Vec<String>,

    /// The most kernels to count in conditional graph nodes. A program that has such nodes pays 48 bytes of GPU memory for each [default: 5500000, or what fits in 1 % of the free memory]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..=settings::MAX_BODY_KERNELS))]
    body_kernels: Option<u64>,
}

fn one_line(text: &str) -> Result<String, &'static str> {
    let is_one_line = !text.is_empty() && !text.contains('\n');
    is_one_line
        .then(|| text.to_owned())
        .ok_or("it must be one line that is not empty")
}

impl RecordArgs {
    /// The ids by which clap knows these options.
    pub const NAMES: [&str; 9] = [
        "timing",
        "stacks",
        "cupti",
        "tag",
        "counters",
        "counters_kernel",
        "counters_call",
        "counters_metric",
        "body_kernels",
    ];

    /// Without its option a variable is left alone, so that a job's environment can set it.
    pub(super) fn optional_variables(&self) -> Vec<(&'static str, OsString)> {
        let lists = [
            (settings::COUNTER_KERNELS, &self.counters_kernel),
            (settings::COUNTER_CALLS, &self.counters_call),
            (settings::COUNTER_METRICS, &self.counters_metric),
        ];
        let mut variables = Vec::new();
        if self.counters || lists.iter().any(|(_, list)| !list.is_empty()) {
            variables.push((settings::COUNTERS, "1".into()));
            variables.extend(lists.map(|(name, list)| (name, list.join("\n").into())));
        }
        variables.extend(
            self.body_kernels
                .map(|count| (settings::BODY_KERNELS, count.to_string().into())),
        );
        variables
    }
}
