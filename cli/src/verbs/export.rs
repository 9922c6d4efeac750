//! `launchtrace export TRACE… -o FILE`

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use launchtrace_files::kinds::Kind;
use launchtrace_model::{Mode, Request};
use launchtrace_report::export::{self, Destination, Selected};
use launchtrace_report::render;

use crate::signals;
use crate::terminal::streams::{allow_closed_pipe, say};
use crate::verbs::options::CallArgs;
use crate::verbs::reading::{say_unmatched, summarise};

#[derive(clap::Args)]
#[command(before_help = "\
Examples:
  launchtrace export app.ltrace -o app.html                    a page to browse
  launchtrace export cub.ltrace lrb.ltrace -o compare.html     two traces side by side
  launchtrace export app.ltrace -o app.pftrace                 a timeline for Perfetto
  launchtrace export rank*.ltrace -o job.parquet               rows for DuckDB or Spark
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
    format: Option<Output>,

    /// On the page, set each trace's direct calls against its replays
    #[arg(long)]
    modes: bool,

    #[command(flatten)]
    calls: CallArgs,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Output {
    /// One page that needs no network (.html)
    Html,
    /// A timeline for ui.perfetto.dev (.pftrace)
    Perfetto,
    /// A row for each operation (.csv)
    Csv,
    /// The same rows, typed and compressed (.parquet)
    Parquet,
}

impl Output {
    fn of(file: &Path) -> Option<Output> {
        match &*file.extension()?.to_str()?.to_ascii_lowercase() {
            "html" | "htm" => Some(Output::Html),
            "pftrace" | "perfetto-trace" => Some(Output::Perfetto),
            "csv" => Some(Output::Csv),
            "parquet" => Some(Output::Parquet),
            _ => None,
        }
    }

    fn kind(self) -> Kind {
        match self {
            Output::Html => Kind::Page,
            Output::Perfetto => Kind::Timeline,
            Output::Csv => Kind::Csv,
            Output::Parquet => Kind::Parquet,
        }
    }

    fn write(self, out: &mut dyn Write, traces: &[Selected<'_>]) -> io::Result<()> {
        match self {
            Output::Html => export::html::write(out, traces),
            Output::Perfetto => export::perfetto::write(out, traces),
            Output::Csv => export::csv::write(out, traces),
            Output::Parquet => export::parquet::write(out, traces),
        }
    }
}

pub fn run(args: Args) -> Result<ExitCode> {
    let output = args.output.display();
    let format = args.format.or_else(|| Output::of(&args.output));
    let format = format.with_context(|| {
        format!("cannot tell the format from the name {output}; add --format html, perfetto, csv or parquet")
    })?;
    let is_page = matches!(format, Output::Html);
    ensure!(
        is_page || !args.modes,
        "--modes is for the page; the other formats give each row's mode"
    );
    let cannot_write = || format!("cannot write {output}");
    let destination = Destination::open(&args.output, format.kind()).with_context(cannot_write)?;
    if let Destination::File(draft) = &destination
        && let Some(name) = draft.name()
    {
        signals::remove_when_interrupted(name.to_owned()).context("cannot catch signals")?;
    }
    ensure!(
        matches!(format, Output::Html | Output::Csv) || !destination.is_terminal(),
        "that format is binary; send it to a file or a pipe"
    );

    let request = Request {
        raw_names: !is_page,
        waits: is_page,
        ..args.calls.request()
    };
    let summaries = args
        .traces
        .iter()
        .map(|path| summarise(path, request.clone()));
    let summaries = summaries.collect::<Result<Vec<_>>>()?;
    let selection = args.calls.selection();
    say_unmatched(&selection, summaries.iter().map(|read| &read.trace));
    let labels = render::labels(&args.traces, Path::file_stem).into_iter();
    let traces = Vec::from_iter(labels.zip(&summaries).map(|(label, read)| {
        let mut selected = Selected::new(label, &read.trace, read, &selection);
        if is_page {
            selected.calls = selection.calls_with_empty(&read.trace);
        }
        selected
    }));
    ensure!(
        selection.is_everything() || traces.iter().any(|selected| !selected.calls.is_empty()),
        "--only and --skip leave no call to export; `launchtrace show` lists the calls"
    );

    let written = destination.write(|out| match args.modes {
        true => {
            let sides = traces
                .iter()
                .flat_map(|whole| [Mode::Direct, Mode::Replay].map(|mode| whole.in_mode(mode)));
            format.write(out, &Vec::from_iter(sides))
        }
        false => format.write(out, &traces),
    });
    allow_closed_pipe(written).with_context(cannot_write)?;
    for (path, selected) in args.traces.iter().zip(&traces) {
        if !selected.trace.is_complete() {
            let path = path.display();
            say(format_args!(
                "{path} is not complete; `launchtrace show --summary` says why"
            ));
        }
    }
    Ok(ExitCode::SUCCESS)
}
