//! What the command line can ask of a reader and a check. The analyses take these as plain values.

pub mod levels;

use crate::model::{Glob, Grouping, Options, Request};

// A doc comment here would replace the verb's own help.
#[derive(Clone, Debug, Default, clap::Args)]
pub struct GroupingArgs {
    /// Make all ranges whose names match one range, named GLOB (repeatable)
    #[arg(long, value_name = "GLOB")]
    merge: Vec<Glob>,

    /// Keep only what lies between cudaProfilerStart and cudaProfilerStop
    #[arg(long)]
    profiler_window: bool,
}

impl GroupingArgs {
    pub(crate) fn grouping(&self) -> Grouping {
        Grouping {
            merge: self.merge.clone(),
            profiler_window: self.profiler_window,
        }
    }

    pub(crate) fn request(&self, options: &Options) -> Request {
        Request {
            grouping: self.grouping(),
            ..options.into()
        }
    }
}

// A doc comment here would replace the verb's own help.
#[derive(Clone, Copy, Debug, Default, clap::Args)]
pub struct Allowances {
    /// Pass a program that runs nothing on a GPU, unless its snapshot lists calls
    #[arg(long)]
    pub allow_no_gpu: bool,

    /// Judge what the host launched, though kernels may launch more from the device
    #[arg(long)]
    pub allow_device_launches: bool,
}
