//! The options of a verb that records, beyond those of [`TracerArgs`](super::TracerArgs).

use std::ffi::OsString;

use launchtrace_format::settings;

// A doc comment here would replace the verb's own help.
#[derive(Clone, Debug, Default, clap::Args)]
pub struct Sampling {
    /// Set by `--timing sampled`, which `TracerArgs` takes for `kernels`
    #[arg(
        long,
        hide = true,
        default_value_if("timing", settings::SAMPLED, "true")
    )]
    pub timing_is_sampled: bool,
}

// A doc comment here would replace the verb's own help.
#[derive(Clone, Debug, Default, clap::Args)]
pub struct Extras {
    #[command(flatten)]
    sampling: Sampling,

    /// Measure achieved occupancy, active SMs and DRAM bytes, on a few instances of each launch
    #[arg(long)]
    counters: bool,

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

impl Extras {
    /// The ids by which clap knows these options.
    pub const NAMES: [&str; 5] = [
        "counters",
        "counters_kernel",
        "counters_call",
        "counters_metric",
        "body_kernels",
    ];

    pub fn with_counters() -> Self {
        Extras {
            counters: true,
            ..Extras::default()
        }
    }

    /// Without its option a variable is left alone, so that a job's environment can set it.
    pub(super) fn variables(&self) -> Vec<(&'static str, OsString)> {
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
            self.sampling
                .timing_is_sampled
                .then(|| (settings::TIMING, settings::SAMPLED.into())),
        );
        variables.extend(
            self.body_kernels
                .map(|count| (settings::BODY_KERNELS, count.to_string().into())),
        );
        variables
    }
}
