//! `launchtrace compare TRACE TRACE…`

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Result, bail, ensure};
use indexmap::IndexMap;
use launchtrace_analysis::compare::{Comparison, Recording, Side};
use launchtrace_model::{Glob, Mode, Request, Trace};
use launchtrace_report::render;
use launchtrace_report::views::compare;

use crate::terminal::streams::print;
use crate::verbs::options::{CallArgs, FormatArgs, fold};
use crate::verbs::reading::{say_unmatched, summarise};

#[derive(clap::Args)]
#[command(before_help = "\
Examples:
  launchtrace compare cub.ltrace lrb.ltrace                        a table, and a diff of the steps
  launchtrace compare cub.ltrace radix.ltrace lrb.ltrace           a table of calls by trace
  launchtrace compare app.ltrace --side 'cub::*' --side 'lrb::*'   calls of one trace
  launchtrace compare app.ltrace --modes                           direct calls against replays
  launchtrace compare --by backend runs/*.ltrace                   several runs a side
  launchtrace compare old.ltrace new.ltrace --format markdown      for a pull request")]
pub struct Args {
    /// .ltrace files or directories of journals. The others are measured against the first
    #[arg(required = true, value_name = "TRACE")]
    traces: Vec<PathBuf>,

    #[command(flatten)]
    format: FormatArgs,

    #[command(flatten)]
    calls: CallArgs,

    /// Make a side of the calls with this name, or inside a range with it (once for each side)
    #[arg(long, value_name = "GLOB")]
    side: Vec<Glob>,

    /// Make a side of each value of this tag, and judge times by the spread between its runs
    #[arg(long, value_name = "TAG")]
    by: Option<String>,

    /// Set direct calls against replays
    #[arg(long)]
    modes: bool,

    /// Keep instances apart whose grids or byte counts differ
    #[arg(long)]
    split: bool,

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
        traces == 1 || globs == 0 || globs == traces || args.by.is_some(),
        "{traces} traces need one --side each, not {globs} in all; --only selects in every trace"
    );
    let request = Request {
        fold: fold(args.split),
        ..args.calls.request()
    };
    let read = |path: &PathBuf| Ok(summarise(path, request.clone())?.trace);
    let traces = args.traces.iter().map(read).collect::<Result<Vec<_>>>()?;
    say_unmatched(&args.calls.selection(), &traces);
    let comparison = comparison(&args, &traces)?;
    let layout = crate::terminal::layout(args.format.format(), args.all);
    print(|out| compare::write(out, &comparison, layout))?;
    Ok(ExitCode::SUCCESS)
}

fn comparison<'t>(args: &Args, traces: &'t [Trace]) -> Result<Comparison<'t>> {
    let labels = render::labels(&args.traces, Path::file_name);
    let mut sides = Vec::new();
    let mut has_calls = false;
    let groups = match &args.by {
        Some(tag) => by_tag(args, traces, tag)?,
        None => Vec::from_iter(labels.iter().cloned().zip((0..).map(|file| vec![file]))),
    };
    for at in 0..groups.len().max(args.side.len()) {
        let (label, files) = &groups[at.min(groups.len() - 1)];
        let glob = args.side.get(at);
        let label = glob.map_or(label.clone(), |glob| format!("{label} ({glob})"));
        let mut runs = Vec::new();
        for &file in files {
            let (label, trace) = (labels[file].clone(), &traces[file]);
            let mut calls = args.calls.selection().calls_with_empty(trace);
            if let Some(glob) = glob {
                calls.retain(|&call| glob.matches_call(call));
                ensure!(
                    !calls.is_empty(),
                    "--side '{glob}' matches no call in {label}; `launchtrace show` lists them"
                );
            }
            has_calls |= !calls.is_empty();
            runs.push(Recording {
                label,
                trace,
                calls,
            });
        }
        if args.modes {
            sides.extend([Mode::Direct, Mode::Replay].map(|mode| {
                let runs = runs.iter().map(|run| run.in_mode(mode));
                Side::new(format!("{label} ({})", mode.label()), runs.collect())
            }));
        } else {
            sides.push(Side::new(label, runs));
        }
    }
    ensure!(
        args.calls.selection().is_everything() || has_calls,
        "--only and --skip leave no call in any trace; `launchtrace show` lists them"
    );
    Ok(Comparison::new(sides))
}

/// Each value of the tag in order of first appearance, with the positions of its traces.
fn by_tag(args: &Args, traces: &[Trace], tag: &str) -> Result<Vec<(String, Vec<usize>)>> {
    let mut groups: IndexMap<String, Vec<usize>> = IndexMap::new();
    let mut seen = HashSet::new();
    for (file, (path, trace)) in args.traces.iter().zip(traces).enumerate() {
        let shown = path.display();
        ensure!(
            seen.insert(path.canonicalize()?),
            "{shown} is given twice, and would count as two runs"
        );
        let Some((_, value)) = trace.tags.iter().rfind(|(key, _)| key == tag) else {
            bail!("{shown} has no tag {tag}; record it with --tag {tag}=VALUE");
        };
        groups.entry(value.clone()).or_default().push(file);
    }
    let groups = Vec::from_iter(groups);
    let (values, globs) = (groups.len(), args.side.len());
    ensure!(
        values > 1 || globs > 1 || args.modes,
        "every trace has {tag}={}, so there is nothing to compare it with",
        groups[0].0
    );
    ensure!(
        values == 1 || globs == 0 || globs == values,
        "{values} values of {tag} need one --side each, not {globs} in all"
    );
    Ok(groups)
}
