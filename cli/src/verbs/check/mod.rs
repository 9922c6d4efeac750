//! `launchtrace check (TRACE | -- PROGRAM)`

mod paths;
mod runs;

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, Write};
use std::mem::ManuallyDrop;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};

use anyhow::{Context, Result, bail, ensure};
use clap::ArgGroup;
use clap::builder::{PathBufValueParser, TypedValueParser};
use launchtrace_analysis::check::facts::{Fact, IGNORABLE, Names, Strictness};
use launchtrace_analysis::check::rules::Rules;
use launchtrace_analysis::check::snapshot::{Options, SnapshotFile};
use launchtrace_analysis::check::{Allowances, Expectations};
use launchtrace_files::kinds::{self, Kind};
use launchtrace_report::render::Format;
use launchtrace_report::views::check::{self as view, WordedReport};

use runs::Runner;

use super::reading::summarise;
use super::update_command::update_command;
use crate::record::RecordArgs;
use crate::terminal::streams::{allow_closed_pipe, print, print_aside};
use crate::verbs::options::{CallArgs, FindingArgs, FormatArgs, choice, one_of};

/// With any of these options, a GoogleTest or Catch2 program lists its tests and runs none.
const LISTING_OPTIONS: [&str; 3] = [
    "--gtest_list_tests",
    "--list-tests",
    "--list-test-names-only",
];

#[derive(clap::Args)]
#[command(before_help = "\
Examples:
  launchtrace check -- ./sort_test                                   fail on an error, with no file
  launchtrace check --snapshot sort.snap --update -- ./sort_test     write a snapshot
  launchtrace check --snapshot sort.snap -- ./sort_test              fail if the launches change
  launchtrace check --snapshot all.snap --by-test -- ctest -j8       a whole suite, test by test
  launchtrace check --snapshot all.snap --subset -- ctest -R sort    just some of its tests
  launchtrace check --rules rules.toml --junit out.xml traces/")]
#[command(override_usage = "launchtrace check [OPTIONS] <TRACE|-- PROGRAM [ARG]...>")]
#[command(after_help = "\
In any FILE, {test} stands for the program's name and arguments.
Exit status: 0 pass, 1 a difference or an error, 2 cannot judge; or that of a program that failed.")]
#[command(group(ArgGroup::new("input").required(true).args(["trace", "command"])))]
pub struct Args {
    /// Compare each call's steps with this snapshot
    #[arg(long, value_name = "FILE")]
    snapshot: Option<PathBuf>,

    /// Write the snapshot instead of comparing with it
    #[arg(long, requires = "snapshot")]
    update: bool,

    /// Keep what the snapshot says, and leave free just what this run shows to vary
    #[arg(long, requires = "update")]
    widen: bool,

    /// Run the program at most this often, until two runs agree [default: 5 for a stable snapshot, else 1]
    #[arg(long, value_name = "N", requires = "update", conflicts_with = "trace")]
    #[arg(value_parser = clap::value_parser!(u32).range(1..=100))]
    runs: Option<u32>,

    /// Leave a fact out of the snapshot, which remembers that (repeatable)
    #[arg(
        long,
        value_name = "FACT",
        value_delimiter = ',',
        requires = "snapshot"
    )]
    #[arg(value_parser = one_of(&IGNORABLE))]
    ignore: Vec<Fact>,

    /// Report as usual, and exit with 0 unless the program fails
    #[arg(long)]
    advisory: bool,

    /// Judge, or update, only the snapshot's sections that this run reached
    #[arg(long, requires = "snapshot")]
    subset: bool,

    /// What the snapshot records [default: as the file has it, else stable]
    #[arg(long, value_parser = choice::<Strictness>(), requires = "snapshot")]
    strictness: Option<Strictness>,

    /// What tells kernels apart [default: as the file has it, else whole]
    #[arg(long, value_parser = choice::<Names>(), requires = "snapshot")]
    names: Option<Names>,

    /// List calls by each process's program and arguments [default: as the file has it, else false]
    #[arg(long, requires = "snapshot", value_name = "BOOL")]
    #[arg(num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    by_test: Option<bool>,

    /// Also record how often each sequence occurs [default: as the file or the strictness has it]
    #[arg(long, requires = "snapshot", value_name = "BOOL")]
    #[arg(num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    counts: Option<bool>,

    /// Check the rules and budgets in this TOML file
    #[arg(long, value_name = "FILE")]
    rules: Option<PathBuf>,

    #[command(flatten)]
    calls: CallArgs,

    #[command(flatten)]
    findings: FindingArgs,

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
    #[arg(conflicts_with = "output")]
    #[arg(conflicts_with_all = RecordArgs::NAMES)]
    #[arg(value_parser = PathBufValueParser::new().try_map(paths::trace))]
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
        && (LISTING_OPTIONS.iter()).any(|option| arguments.contains(&option.into()))
    {
        // CMake lists the tests through their launcher as it builds, where there may be no driver.
        let error = Command::new(program).args(arguments).exec();
        return Err(error).with_context(|| format!("cannot run {}", program.display()));
    }
    args.name_files()?;
    let report_file = args.report.as_deref().map(paths::create).transpose()?;
    let junit_file = args.junit.as_deref().map(paths::create).transpose()?;
    let expected = args.expectations()?;
    let request = expected.request(args.calls.grouping());
    let usual_runs = expected
        .snapshot
        .as_ref()
        .filter(|_| args.update)
        .map_or(1, SnapshotFile::usual_runs);
    let mut report = match &args.trace {
        // The process is about to end, which frees the summary sooner than dropping it would.
        Some(path) => expected.judge(&*ManuallyDrop::new([summarise(path, request)?.trace]))?,
        None => Runner {
            recording: &args.recording,
            command: &args.command,
            request,
            output: args.output.as_deref(),
            most_runs: args.runs.unwrap_or(usual_runs),
        }
        .judge(expected)?,
    };
    report.is_advisory = args.advisory;

    let commands = [update_command(&[]), update_command(&["--widen"])];
    let worded = &WordedReport::new(&report, commands.each_ref().map(String::as_str));
    let mut format = args.format.format();
    if let Some(file) = report_file {
        save(file, |out| view::write(out, worded, format, args.all))
            .context("cannot write the report")?;
        format = Format::Text;
    }
    if let Some(file) = junit_file {
        save(file, |out| view::junit::write(out, worded))
            .context("cannot write the JUnit report")?;
    }
    let write = |out: &mut dyn Write| view::write(out, worded, format, args.all);
    match args.trace {
        Some(_) => print(write).context("cannot write the report")?,
        None => print_aside(write),
    }
    Ok(report.status().into())
}

impl Args {
    /// Says what was meant if a program stands in the place of a trace, or the reverse.
    fn check_input(&self) -> Result<()> {
        if let Some(program) = self.command.first().map(Path::new) {
            ensure!(
                !matches!(Kind::of(program), Some(Kind::Trace | Kind::Journal)),
                "{} is a trace, not a program: leave out the -- before it",
                program.display()
            );
        }
        if let Some(extra) = self.extra.first() {
            bail!(
                "unexpected argument {}: check takes one trace, and a program with its arguments goes after --",
                extra.display()
            );
        }
        Ok(())
    }

    /// Settles the name of each file, and refuses an output that would replace another kind of file.
    fn name_files(&mut self) -> Result<()> {
        let trace = self.trace.as_deref();
        let test = paths::test_name(trace, &self.command);
        let inputs = [&mut self.snapshot, &mut self.rules];
        let outputs = [&mut self.report, &mut self.junit, &mut self.output];
        paths::fill_in(inputs.into_iter().chain(outputs).flatten(), &test, trace)?;
        let outputs = [
            (&self.report, Kind::Report),
            (&self.junit, Kind::Junit),
            (&self.output, Kind::Trace),
        ];
        for (output, kind) in outputs {
            if let Some(output) = output {
                kinds::guard(output, kind)
                    .with_context(|| format!("cannot write {}", output.display()))?;
            }
        }
        Ok(())
    }

    fn expectations(&self) -> Result<Expectations> {
        let options = Options {
            strictness: self.strictness,
            names: self.names,
            ignored: self.ignore.iter().copied().collect(),
            counts: self.counts,
            by_test: self.by_test,
            selection: self.calls.selection(),
            grouping: self.calls.grouping(),
            subset: self.subset,
            update: self.update,
            widen: self.widen,
        };
        let open = |path| SnapshotFile::open(path, options);
        Ok(Expectations {
            snapshot: self.snapshot.as_deref().map(open).transpose()?,
            rules: self.rules.as_deref().map(Rules::read).transpose()?,
            selection: self.calls.selection(),
            policy: self.findings.policy(),
            allowances: Allowances {
                no_gpu: self.allow_no_gpu,
                device_launches: self.allow_device_launches,
            },
        })
    }
}

fn save(mut file: File, report: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> io::Result<()> {
    // The JUnit writer hides the kind of an error, so it is given a buffer that cannot fail.
    let mut text = anstream::StripStream::new(Vec::new());
    report(&mut text)?;
    allow_closed_pipe(file.write_all(&text.into_inner()))
}
