//! `launchtrace compare TRACE TRACE…`

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Result, ensure};

use crate::compare::{Comparison, Side};
use crate::model::{Mode, Trace};
use crate::render::{self, FormatArgs};
use crate::select::unmatched;
use crate::select::{Glob, Selection};
use crate::views::compare::{self, Layout};

#[derive(clap::Args)]
#[command(before_help = "\
Examples:
  launchtrace compare cub.ltrace lrb.ltrace                        a table, and a diff of the steps
  launchtrace compare cub.ltrace radix.ltrace lrb.ltrace           a table of calls by trace
  launchtrace compare app.ltrace --side 'cub::*' --side 'lrb::*'   calls of one trace
  launchtrace compare app.ltrace --modes                           direct calls against replays
  launchtrace compare old.ltrace new.ltrace --format markdown      for a pull request")]
pub struct Args {
    /// .ltrace files or directories of journals. The others are measured against the first
    #[arg(required = true, value_name = "TRACE")]
    traces: Vec<PathBuf>,

    #[command(flatten)]
    format: FormatArgs,

    #[command(flatten)]
    selection: Selection,

    /// Make a side of the calls with this name, or inside a range with it (once for each side)
    #[arg(long, value_name = "GLOB")]
    side: Vec<Glob>,

    /// Set direct calls against replays
    #[arg(long)]
    modes: bool,

    /// Show every call and step, also those that agree or launch no kernel
    #[arg(short, long)]
    all: bool,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let (traces, globs) = (args.traces.len(), args.side.len());
    ensure!(
        traces > 1 || globs > 1 || args.modes,
        "one trace has nothing to be compared with: give another, --side GLOB twice, or --modes"
    );
    ensure!(
        traces == 1 || globs == 0 || globs == traces,
        "{traces} traces need one --side each, not {globs} in all; --only selects in every trace"
    );
    let options = args.selection.options();
    let traces: Vec<Trace> = args
        .traces
        .iter()
        .map(|path| super::summarise(path, (&options).into()))
        .collect::<Result<_>>()?;
    let notes = unmatched::notes(&args.selection, &Vec::from_iter(&traces));
    notes.iter().for_each(super::say);
    let comparison = Comparison::new(sides(&args, &traces)?);
    let layout = Layout {
        format: args.format.format(),
        width: render::width(),
        all: args.all,
    };
    super::print(|out| compare::write(out, &comparison, &layout))?;
    Ok(ExitCode::SUCCESS)
}

fn sides<'t>(args: &Args, traces: &'t [Trace]) -> Result<Vec<Side<'t>>> {
    let labels = render::labels(&args.traces, Path::file_name);
    let mut sides = Vec::new();
    for at in 0..traces.len().max(args.side.len()) {
        let file = at.min(traces.len() - 1);
        let trace = &traces[file];
        let mut side = Side {
            label: labels[file].clone(),
            trace,
            calls: args.selection.calls(trace),
        };
        if let Some(glob) = args.side.get(at) {
            side.calls.retain(|&call| glob.matches_call(call));
            ensure!(
                !side.calls.is_empty(),
                "--side '{glob}' matches no call in {}; `launchtrace show` lists them",
                side.label
            );
            side.label = format!("{} ({glob})", side.label);
        }
        if args.modes {
            sides.extend([Mode::Direct, Mode::Replay].map(|mode| in_mode(&side, mode)));
        } else {
            sides.push(side);
        }
    }
    let has_calls = |side: &Side| !side.calls.is_empty();
    ensure!(
        args.selection.is_everything() || sides.iter().any(has_calls),
        "--only and --skip leave no call in any trace; `launchtrace show` lists them"
    );
    Ok(sides)
}

fn in_mode<'t>(side: &Side<'t>, mode: Mode) -> Side<'t> {
    Side {
        label: format!("{} ({})", side.label, mode.label()),
        trace: side.trace,
        calls: side
            .calls
            .iter()
            .copied()
            .filter(|call| call.mode() == mode)
            .collect(),
    }
}
