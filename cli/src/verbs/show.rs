//! `launchtrace show TRACE`

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;

use crate::model::{Call, Op};
use crate::read::{self, Options};
use crate::render::{self, FormatArgs};
use crate::select::{Glob, Selection};
use crate::views::show::{self, Layout};

#[derive(clap::Args)]
#[command(before_help = "\
Examples:
  launchtrace show app.ltrace
  launchtrace show app.ltrace --only 'cub::*' --details
  launchtrace show app.ltrace --launches --kernel '*Onesweep*'
  launchtrace show app.ltrace --json")]
pub struct Args {
    /// A .ltrace file, or a directory of journals
    trace: PathBuf,

    #[command(flatten)]
    format: FormatArgs,

    #[command(flatten)]
    selection: Selection,

    /// Keep only the calls, launches or rows of kernels with this name (repeatable)
    #[arg(long, value_name = "GLOB")]
    kernel: Vec<Glob>,

    /// List every operation in order
    #[arg(long, group = "view")]
    launches: bool,

    /// Give a table by kernel
    #[arg(long, group = "view")]
    by_kernel: bool,

    /// Give only the processes, the totals and the problems
    #[arg(long, group = "view")]
    summary: bool,

    /// Add each step's spread, gap and share, and what limits its occupancy
    #[arg(short, long, conflicts_with = "view")]
    details: bool,

    /// Show every call and step, however many there are
    #[arg(short, long)]
    all: bool,

    /// Keep instances apart whose grids or byte counts differ
    #[arg(long)]
    split: bool,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let trace = read::open(
        &args.trace,
        &Options {
            split: args.split,
            ..args.selection.options()
        },
    )?;
    let wanted: Vec<bool> = trace
        .kernels
        .values()
        .iter()
        .map(|kernel| {
            args.kernel.is_empty() || args.kernel.iter().any(|glob| glob.matches_kernel(kernel))
        })
        .collect();
    let keeps = |op: Op| {
        op.work().launch().map_or(args.kernel.is_empty(), |launch| {
            wanted[launch.kernel.index()]
        })
    };
    let mut calls: Vec<Call> = args.selection.calls(&trace);
    calls.retain(|call| call.first().ops().any(keeps));

    let layout = Layout {
        format: args.format.format(),
        width: render::width(),
        all: args.all,
        details: args.details,
        file: &args.trace,
    };
    super::print(|out| {
        if args.summary {
            show::summary(out, &trace, &layout)
        } else if args.by_kernel {
            let mut kernels = trace.kernel_summaries(&calls);
            kernels.retain(|kernel| wanted[kernel.id.index()]);
            show::by_kernel(out, &trace, kernels, &layout)
        } else if args.launches {
            let mut selected = vec![false; trace.instance_count()];
            calls
                .iter()
                .flat_map(|call| call.instances())
                .for_each(|instance| selected[instance.index()] = true);
            let is_selected = |op: Op| {
                op.instance()
                    .map_or(args.selection.only.is_empty(), |instance| {
                        selected[instance.index()]
                    })
            };
            show::launches(
                out,
                &trace,
                &mut trace
                    .ops_in_order()
                    .filter(|&op| keeps(op) && is_selected(op)),
                &layout,
            )
        } else {
            show::calls(out, &trace, &calls, &layout)
        }
    })?;
    Ok(ExitCode::SUCCESS)
}
