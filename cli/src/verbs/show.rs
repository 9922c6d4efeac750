//! `launchtrace show TRACE`

use std::cmp::Reverse;
use std::mem::ManuallyDrop;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use launchtrace_analysis::findings::Findings;
use launchtrace_analysis::show::waits;
use launchtrace_model::{Entry, Glob, Kernel, Order, Request, Work};
use launchtrace_report::export::Selected;
use launchtrace_report::views::show::{self, View};

use crate::terminal::streams::print;
use crate::verbs::options::{CallArgs, FindingArgs, FormatArgs, fold};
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

    #[command(flatten)]
    findings: FindingArgs,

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
        fold: fold(args.split),
        ..args.calls.request()
    };
    // The process ends here, and freeing a large summary piece by piece would only delay that.
    let summarised = ManuallyDrop::new(summarise(&args.trace, request)?);
    let trace = &summarised.trace;
    let selection = args.calls.selection();
    say_unmatched(&selection, [trace]);
    let is_wanted = |kernel: &Kernel| {
        args.kernel.is_empty() || args.kernel.iter().any(|glob| glob.matches_kernel(kernel))
    };
    let wanted = Vec::from_iter(trace.kernels.values().iter().map(is_wanted));
    let keeps = |work: &Work| {
        work.launch().map_or(args.kernel.is_empty(), |launch| {
            wanted[launch.kernel.index()]
        })
    };
    let mut calls = selection.calls_with_empty(trace);
    calls.retain(|call| args.kernel.is_empty() || call.works().any(keeps));

    let found = &Findings::new(trace, &selection, &args.findings.policy());
    let layout = crate::terminal::layout(args.format.format(), args.all);
    print(|out| {
        let mut write = |view| show::write(out, trace, found, &args.trace, view, layout);
        if args.summary {
            write(View::Summary)
        } else if args.by_kernel {
            let mut kernels = trace.kernel_summaries(&calls);
            kernels.retain(|kernel| wanted[kernel.id.index()]);
            kernels.sort_by_key(|kernel| Reverse((kernel.total_time, kernel.launches)));
            write(View::Kernels(kernels))
        } else if args.waits {
            let with_loose = selection.only.is_empty() && args.kernel.is_empty();
            write(View::Waits(waits::by_line(trace, &calls, with_loose)))
        } else if args.launches {
            let selected = Selected::new(String::new(), trace, &*summarised, &selection);
            selected.rows(Order::Submission, |entries| {
                let ops = entries.filter_map(Entry::into_op);
                let view = View::Launches(&mut ops.filter(|op| keeps(op.work())));
                show::write(out, trace, found, &args.trace, view, layout)
            })
        } else {
            write(View::Calls {
                calls: &calls,
                details: args.details,
            })
        }
    })?;
    Ok(found.status().into())
}
