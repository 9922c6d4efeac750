//! `launchtrace check (TRACE | -- PROGRAM)`

mod files;

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, Write};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Command, ExitCode};

use anyhow::{Context, Result};
use clap::ArgGroup;
use clap::builder::{PathBufValueParser, TypedValueParser};
use launchtrace_analysis::check::evidence::Allowances;
use launchtrace_analysis::check::rules::Rules;
use launchtrace_analysis::check::snapshot::{Names, Options, Request, SnapshotFile, Strictness};
use launchtrace_analysis::check::{Expectations, Judgement, Report};
use launchtrace_files::{make_parent, stored};
use launchtrace_report::render::Format;
use launchtrace_report::views::check::{
    View, {self as view},
};

use super::reading::{summarise, summarise_source};
use crate::record::{self, RecordArgs};
use crate::terminal::streams::{allow_closed_pipe, print, print_aside};
use crate::verbs::options::{CallArgs, FormatArgs, choice};

/// With these, a GoogleTest or Catch2 program lists its tests and runs none.
const LISTING_OPTIONS: [&str; 3] = [
    "--gtest_list_tests",
    "--list-tests",
    "--list-test-names-only",
];

#[derive(clap::Args)]
#[command(before_help = "\
Examples:
  launchtrace check --snapshot sort.snap --update -- ./sort_test     write a snapshot
  launchtrace check --snapshot sort.snap -- ./sort_test              fail if the launches change
  launchtrace check --snapshot all.snap --by-test -- ctest -j8       a whole suite, test by test
  launchtrace check --snapshot all.snap --subset -- ctest -R sort    just some of its tests
  launchtrace check --rules rules.toml --junit out.xml traces/")]
#[command(
    override_usage = "launchtrace check [OPTIONS] <--snapshot FILE|--rules FILE> <TRACE|-- PROGRAM [ARG]...>"
)]
#[command(after_help = "\
In any FILE, {test} stands for the program's name and arguments.
Exit status: 0 pass, 1 the launches differ, 2 cannot judge; or that of a program that failed.")]
#[command(group(ArgGroup::new("expected").required(true).multiple(true).args(["snapshot", "rules"])))]
#[command(group(ArgGroup::new("input").required(true).args(["trace", "command"])))]
pub struct Args {
    /// Compare each call's steps with this snapshot
    #[arg(long, value_name = "FILE")]
    snapshot: Option<PathBuf>,

    /// Write the snapshot instead of comparing with it
    #[arg(long, requires = "snapshot")]
    update: bool,

    /// Judge, or update, only the snapshot's sections that this run reached
    #[arg(long, requires = "snapshot")]
    subset: bool,

    /// What the snapshot records [default: as the file has it, else block]
    #[arg(long, value_parser = choice::<Strictness>(), requires = "snapshot")]
    strictness: Option<Strictness>,

    /// What tells kernels apart [default: as the file has it, else whole]
    #[arg(long, value_parser = choice::<Names>(), requires = "snapshot")]
    names: Option<Names>,

    /// List calls by each process's program and arguments [default: as the file has it, else false]
    #[arg(long, requires = "snapshot", value_name = "BOOL")]
    #[arg(num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    by_test: Option<bool>,

    /// Also record how often each sequence occurs [default: as the file has it, else false]
    #[arg(long, requires = "snapshot", value_name = "BOOL")]
    #[arg(num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    counts: Option<bool>,

    /// Check the rules and budgets in this TOML file
    #[arg(long, value_name = "FILE")]
    rules: Option<PathBuf>,

    #[command(flatten)]
    calls: CallArgs,

    /// Pass a program that runs nothing on a GPU, unless its snapshot lists calls
    #[arg(long)]
    allow_no_gpu: bool,

    /// Judge what the host launched, though kernels may launch more from the device
    #[arg(long)]
    allow_device_launches: bool,

    #[command(flatten)]
    format: FormatArgs,

    /// Write the report in that format to a file, and print the text form
    #[arg(long, value_name = "FILE")]
    report: Option<PathBuf>,

    /// Also write a JUnit XML report
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,

    /// Spell out every failure, not just the first ten
    #[arg(long)]
    all: bool,

    /// Keep the program's trace
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,

    #[command(flatten)]
    recording: RecordArgs,

    /// A packed trace, or a directory of journals
    #[arg(conflicts_with_all = ["output"])]
    #[arg(conflicts_with_all = RecordArgs::NAMES)]
    #[arg(value_parser = PathBufValueParser::new().try_map(files::trace))]
    trace: Option<PathBuf>,

    /// Words after the trace, which are the arguments of a program that lacks its `--`.
    #[arg(hide = true)]
    extra: Vec<OsString>,

    /// The program to run, and its arguments. The report then goes to stderr
    #[arg(last = true, value_name = "PROGRAM")]
    command: Vec<OsString>,
}

pub fn run(mut args: Args) -> Result<ExitCode> {
    args.check_input()?;
    if let [program, arguments @ ..] = &args.command[..]
        && arguments
            .iter()
            .any(|word| LISTING_OPTIONS.iter().any(|it| word == it))
    {
        // CMake lists the tests through their launcher as it builds, where there may be no driver.
        let error = Command::new(program).args(arguments).exec();
        return Err(error).with_context(|| format!("cannot run {}", program.display()));
    }
    args.name_files()?;
    let report_file = args.report.as_deref().map(files::create).transpose()?;
    let junit_file = args.junit.as_deref().map(files::create).transpose()?;
    let expected = args.expectations()?;
    let Judgement { report, changes } = match &args.trace {
        Some(path) => {
            let trace = summarise(path, expected.request(args.calls.grouping())?)?;
            expected.judge(&trace.trace)?
        }
        None => run_and_judge(&args, expected)?,
    };

    let view = View {
        report: &report,
        update_command: &stored::accept_command(),
        all: args.all,
    };
    let mut format = args.format.format();
    if let Some(file) = report_file {
        save(file, |out| view::write(out, view, &changes, format))
            .context("cannot write the report")?;
        format = Format::Text;
    }
    if let Some(file) = junit_file {
        save(file, |out| view::junit::write(out, view)).context("cannot write the JUnit report")?;
    }
    if args.trace.is_none() {
        print_aside(|out| view::write(out, view, &changes, format));
    } else {
        print(|out| view::write(out, view, &changes, format)).context("cannot write the report")?;
    }
    Ok(report.status().into())
}

impl Args {
    fn expectations(&self) -> Result<Expectations> {
        let request = Request {
            strictness: self.strictness,
            counts: self.counts,
            update: self.update,
        };
        let options = Options {
            names: self.names,
            by_test: self.by_test,
            subset: self.subset,
            grouping: self.calls.grouping(),
        };
        let open = |path| SnapshotFile::open_with(path, request, options.clone());
        Ok(Expectations {
            snapshot: self.snapshot.as_deref().map(open).transpose()?,
            rules: self.rules.as_deref().map(Rules::read).transpose()?,
            selection: self.calls.selection(),
            allowances: Allowances {
                allow_no_gpu: self.allow_no_gpu,
                allow_device_launches: self.allow_device_launches,
            },
        })
    }
}

fn run_and_judge(args: &Args, expected: Expectations) -> Result<Judgement> {
    let request = expected.request(args.calls.grouping())?;
    let scratch = tempfile::Builder::new()
        .prefix("launchtrace-")
        .tempdir()
        .context("cannot make a directory for the trace")?;
    let output = args
        .output
        .clone()
        .unwrap_or_else(|| scratch.path().join("check.ltrace"));
    make_parent(&output).with_context(|| format!("cannot write {}", output.display()))?;
    let recorded = record::record(&args.recording, &args.command, &output, |_| ());
    let (program_status, obstacle) = match recorded {
        Ok(recording) => {
            let program_status = recording.ending.failing_status();
            match summarise_source(recording.source, request) {
                Ok(trace) => {
                    let mut judgement = expected.judge(&trace.trace)?;
                    judgement.report.program_status = program_status;
                    return Ok(judgement);
                }
                Err(error) => (program_status, format!("{error:#}")),
            }
        }
        Err(failure @ record::Failure::CannotTrace(_)) => (None, failure.to_string()),
        Err(failure) => (Some(failure.status()), failure.to_string()),
    };
    let report = Report {
        program_status,
        obstacles: vec![obstacle],
        ..Report::default()
    };
    Ok(Judgement {
        report,
        ..Judgement::default()
    })
}

fn save(mut file: File, report: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> io::Result<()> {
    // The JUnit writer hides the kind of an error, so it is given a buffer that cannot fail.
    let mut text = anstream::StripStream::new(Vec::new());
    report(&mut text)?;
    allow_closed_pipe(file.write_all(&text.into_inner()))
}
