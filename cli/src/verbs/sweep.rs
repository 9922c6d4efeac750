//! `launchtrace sweep`: builds and records a matrix of configurations, or reports on one.

use std::collections::HashSet;
use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use launchtrace_analysis::sweep::study::{Baseline, Pattern, Study};
use launchtrace_analysis::sweep::{Directory, Parameter, Plan, Results};
use launchtrace_model::Glob;
use launchtrace_report::export::{Destination, html};
use launchtrace_report::render::Format;
use launchtrace_report::views::sweep::{self as view, Detail};

use crate::record::TracerArgs;
use crate::sweep::Event;
use crate::terminal::progress::Steps;
use crate::terminal::streams::{print, say};
use crate::verbs::options::CallArgs;
use crate::verbs::reading::{say_unmatched, summarise};

const PAGE: &str = "report.html";

#[derive(clap::Args)]
#[command(before_help = "\
Examples:
  launchtrace sweep -p backend=cub,lrb -o study -- ./segsort --backend {backend}
  launchtrace sweep -p t=int,float --build 'nvcc -DT={t} a.cu -o a' -o study -- ./a
  launchtrace sweep -p arch=80,90 --build 'nvcc -arch=sm_{arch} -c a.cu' -o code    no GPU
  launchtrace sweep study --baseline backend=lrb --format markdown                 report again")]
#[command(
    override_usage = "launchtrace sweep [OPTIONS] -o <DIR> [-- PROGRAM [ARG]...]\n       launchtrace sweep [OPTIONS] <DIR>"
)]
pub struct Args {
    /// Report on the sweep in this directory, and run nothing
    #[arg(value_name = "DIR", required_unless_present = "output", conflicts_with_all = [
        "output", "parameters", "build", "binaries", "runs", "counters", "untraced", "program", "timing", "stacks", "cupti", "tag",
    ])]
    directory: Option<PathBuf>,

    /// The directory to record in. The same command resumes there
    #[arg(short, long, value_name = "DIR")]
    output: Option<String>,

    /// The values that {NAME} takes in the build command and the program (repeatable)
    #[arg(short, long = "parameter", value_name = "NAME=A,B")]
    parameters: Vec<Parameter>,

    /// A shell command to run once for each combination of the parameters in it; each of several is timed apart (repeatable)
    #[arg(long, value_name = "COMMAND")]
    build: Vec<String>,

    /// A file that the build makes [default: those it writes under the working directory] (repeatable)
    #[arg(long = "binary", value_name = "PATH")]
    binaries: Vec<String>,

    /// How often to record each configuration
    #[arg(long, value_name = "N", default_value_t = 5, value_parser = clap::value_parser!(u32).range(1..))]
    runs: u32,

    /// Record each configuration once more, with hardware counters
    #[arg(long, requires = "program")]
    counters: bool,

    /// Run each configuration as often without the tracer, for the figures that --extract takes
    #[arg(long, requires = "program")]
    untraced: bool,

    #[command(flatten)]
    tracer: TracerArgs,

    /// Set each configuration against the one with this value and its own others (repeatable) [default: the first value of the parameter that most changes the kernels]
    #[arg(long, value_name = "NAME=VALUE")]
    baseline: Vec<String>,

    #[command(flatten)]
    calls: CallArgs,

    /// Give only the stages of kernels with this name (repeatable)
    #[arg(long, value_name = "GLOB")]
    kernel: Vec<Glob>,

    /// Add a table of what the program printed, with a column for each named group
    #[arg(long, value_name = "REGEX")]
    extract: Option<Pattern>,

    /// Leave out the stages, the diffs and the lists of kernels
    #[arg(long)]
    summary: bool,

    /// Show every call, stage and kernel, however many there are
    #[arg(short, long)]
    all: bool,

    /// The form of the report
    #[arg(long, value_enum, default_value_t)]
    format: Form,

    /// Short for --format json
    #[arg(long, conflicts_with = "format")]
    json: bool,

    /// The program and its arguments
    #[arg(last = true, value_name = "PROGRAM")]
    program: Vec<String>,
}

#[derive(Clone, Copy, Default, clap::ValueEnum)]
enum Form {
    #[default]
    Text,
    Json,
    Markdown,
    Html,
}

pub fn run(args: Args) -> Result<ExitCode> {
    // The lock is held until the page is written too.
    let (directory, _lock) = match &args.output {
        Some(output) => record(&args, output.as_ref()).map(|(taken, lock)| (taken, Some(lock)))?,
        None => (
            Directory::open(args.directory.as_ref().context("give a directory")?)?,
            None,
        ),
    };
    let chosen = Baseline::new(&directory.plan, &args.baseline)?;
    let results = Results::read(&directory, |path| {
        Ok(summarise(path, args.calls.request())?.trace)
    })?;
    let baseline = chosen.unwrap_or_else(|| Baseline::like_with_like(&directory.plan, &results));
    let selection = args.calls.selection();
    if !results.runs.is_empty() {
        say_unmatched(&selection, results.traces());
    }
    let extract = args
        .extract
        .as_ref()
        .map(|pattern| pattern.extract(&results));
    let study = Study::new(
        &directory,
        &results,
        &baseline,
        &selection,
        extract.transpose()?,
    );
    let detail = Detail {
        summary: args.summary,
        kernels: &args.kernel,
    };
    let page = |out: &mut dyn Write| {
        let title = directory.path.display().to_string();
        html::plain::write(out, &title, |document| {
            view::write_document(document, &study, detail)
        })
    };
    let report = |out: &mut dyn Write, format| {
        let layout = crate::terminal::layout(format, args.all);
        view::write(out, &study, detail, layout)
    };
    print(|out| match args.format {
        _ if args.json => report(out, Format::Json),
        Form::Text => report(out, Format::Text),
        Form::Json => report(out, Format::Json),
        Form::Markdown => report(out, Format::Markdown),
        Form::Html => page(out),
    })?;
    if args.output.is_none() {
        return Ok(ExitCode::SUCCESS);
    }
    let file = directory.path.join(PAGE);
    let written = Destination::open(&file, launchtrace_files::kinds::Kind::Page)
        .and_then(|destination| Ok(destination.write(page)?));
    written.with_context(|| format!("cannot write {}", file.display()))?;
    say(format_args!(
        "the report with its plots is {}",
        file.display()
    ));
    Ok(u8::from(!results.failures.is_empty()).into())
}

fn record(args: &Args, output: &Path) -> Result<(Directory, File)> {
    let plan = Plan {
        parameters: args.parameters.clone(),
        build: args.build.clone(),
        binaries: args.binaries.clone(),
        program: args.program.clone(),
        flags: args.tracer.flags(),
        runs: args.runs as usize,
        counters: args.counters,
        untraced: args.untraced,
    };
    plan.check()?;
    Baseline::new(&plan, &args.baseline)?;
    for Parameter { name, .. } in &plan.parameters {
        let is_its_tag = |tag: &String| tag.split('=').next() == Some(name);
        ensure!(
            !args.tracer.tag.iter().any(is_its_tag),
            "{name} is both a parameter and a --tag"
        );
    }
    let (directory, lock) = crate::sweep::begin(output, plan)?;
    let mut steps = Steps::default();
    let mut said = HashSet::new();
    crate::sweep::conduct(&directory, &mut |event| match event {
        Event::Starting { step, done, all } => steps.start(step, done, all),
        Event::Failed(failure) => {
            steps.say(&format!("{} failed: {}", failure.step, failure.ending));
            if said.insert(failure.output.clone()) {
                (failure.output.iter()).for_each(|line| steps.say(&format!("  {line}")));
            }
        }
    })?;
    Ok((directory, lock))
}
