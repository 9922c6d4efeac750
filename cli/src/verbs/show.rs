//! `launchtrace show TRACE`

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use launchtrace_model::{Call, Entry, Fold, Glob, Order, Request, Work};
use launchtrace_report::export::Subject;
use launchtrace_report::views::show::{self, Layout};

use crate::terminal::streams::print;
use crate::verbs::options::{CallArgs, FormatArgs};
use crate::verbs::reading::{say_unmatched, summarise};

#[derive(clap::Args)]
#[command(before_help = "\
Examples:
  launchtrace show app.ltrace
  launchtrace show app.ltrace --only 'cub::*' --details
  launchtrace show app.ltrace --launches --kernel '*Onesweep*'
  launchtrace show app.ltrace --merge 'request *' --waits
  launchtrace show app.ltrace --json")]
pub struct Args {
    /// A .ltrace file, or a directory of journals
    trace: PathBuf,

    #[command(flatten)]
    format: FormatArgs,

    #[command(flatten)]
    calls: CallArgs,

    /// Keep only the calls, launches or rows of kernels with this name (repeatable)
    #[arg(long, value_name = "GLOB")]
    kernel: Vec<Glob>,

    /// List every operation in order
    #[arg(long, group = "view")]
    launches: bool,

    /// Give a table by kernel
    #[arg(long, group = "view")]
    by_kernel: bool,

    /// List the host waits by the line that made them
    #[arg(long, group = "view")]
    waits: bool,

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
    let request = Request {
        raw_names: args.launches,
        waits: args.waits,
        fold: if args.split {
            Fold::Sizes
        } else {
            Fold::Shapes
        },
        ..args.calls.request()
    };
    let summarised = summarise(&args.trace, request)?;
    let trace = &summarised.trace;
    say_unmatched(&args.calls.selection(), [trace]);
    let wanted: Vec<bool> = trace
        .kernels
        .values()
        .iter()
        .map(|kernel| {
            args.kernel.is_empty() || args.kernel.iter().any(|glob| glob.matches_kernel(kernel))
        })
        .collect();
    let keeps = |work: &Work| {
        work.launch().map_or(args.kernel.is_empty(), |launch| {
            wanted[launch.kernel.index()]
        })
    };
    let mut calls: Vec<Call> = args.calls.selection().calls(trace);
    calls.retain(|call| call.works().any(keeps));

    let layout = Layout {
        format: args.format.format(),
        width: crate::terminal::width(),
        all: args.all,
        details: args.details,
        file: &args.trace,
    };
    print(|out| {
        if args.summary {
            show::summary(out, trace, &layout)
        } else if args.by_kernel {
            let mut kernels = trace.kernel_summaries(&calls);
            kernels.retain(|kernel| wanted[kernel.id.index()]);
            show::by_kernel(out, trace, kernels, &layout)
        } else if args.waits {
            let with_loose = args.calls.selection().only.is_empty() && args.kernel.is_empty();
            show::waits(out, trace, &calls, with_loose, &layout)
        } else if args.launches {
            let subject = Subject::new(String::new(), trace, &summarised, &args.calls.selection());
            subject.rows(Order::Submission, |entries| {
                let mut ops = entries
                    .filter_map(Entry::into_op)
                    .filter(|op| keeps(op.work()));
                show::launches(out, trace, &mut ops, &layout)
            })
        } else {
            show::calls(out, trace, &calls, &layout)
        }
    })?;
    Ok(ExitCode::SUCCESS)
}
