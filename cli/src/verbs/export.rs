//! `launchtrace export TRACE… -o FILE`

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};

use crate::export::{Destination, Format, Subject};
use crate::render;
use crate::select::Selection;

#[derive(clap::Args)]
#[command(before_help = "\
Examples:
  launchtrace export app.ltrace -o app.html                    a page to browse
  launchtrace export cub.ltrace lrb.ltrace -o compare.html     two traces side by side
  launchtrace export app.ltrace -o app.pftrace                 a timeline for Perfetto
  launchtrace export app.ltrace --format csv -o - | head       a row for each operation")]
pub struct Args {
    /// .ltrace files, or directories of journals
    #[arg(required = true, value_name = "TRACE")]
    traces: Vec<PathBuf>,

    /// The file to write, or - for stdout
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,

    /// What to write [default: by the extension of FILE]
    #[arg(long, value_enum)]
    format: Option<Format>,

    #[command(flatten)]
    selection: Selection,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let output = args.output.display();
    let format = args.format.or_else(|| Format::of(&args.output));
    let format = format.with_context(|| {
        format!("cannot tell the format from the name {output}; add --format html, perfetto or csv")
    })?;
    let cannot_write = || format!("cannot write {output}");
    let destination = Destination::open(&args.output, &args.traces).with_context(cannot_write)?;
    ensure!(
        format != Format::Perfetto || !destination.is_terminal(),
        "a Perfetto trace is binary; send it to a file or a pipe"
    );

    let traces = args
        .traces
        .iter()
        .map(|path| format.read(path, &args.selection))
        .collect::<Result<Vec<_>>>()?;
    let labelled = render::labels(&args.traces, Path::file_stem)
        .into_iter()
        .zip(&traces);
    let subjects: Vec<Subject> = labelled
        .map(|(label, trace)| Subject::new(label, trace, &args.selection))
        .collect();
    let matches =
        args.selection.is_everything() || subjects.iter().any(|subject| !subject.calls.is_empty());
    ensure!(
        matches,
        "--only and --skip leave no call to export; `launchtrace show` lists the calls"
    );

    destination
        .write(|out| format.exporter().write(out, &subjects))
        .with_context(cannot_write)?;
    for (path, _) in args
        .traces
        .iter()
        .zip(&traces)
        .filter(|(_, trace)| !trace.is_complete())
    {
        super::say(format_args!(
            "{} is not complete; `launchtrace show --summary` says why",
            path.display()
        ));
    }
    Ok(ExitCode::SUCCESS)
}
