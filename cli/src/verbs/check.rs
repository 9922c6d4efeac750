//! `launchtrace check (TRACE | -- PROGRAM)`

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::{self, Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use clap::ArgGroup;

use super::{print, print_aside};
use crate::check::evidence::Allowances;
use crate::check::rules::Rules;
use crate::check::snapshot::{Request, SnapshotFile, Strictness};
use crate::check::{self, Expectations, Report};
use crate::read;
use crate::record::{self, TracerArgs};
use crate::render::{Format, FormatArgs};
use crate::select::Selection;
use crate::views::check::{self as view, View};

/// Stands for the test's name in a path.
const TEST: &str = "{test}";

#[derive(clap::Args)]
#[command(before_help = "\
Examples:
  launchtrace check --snapshot sort.snap --update -- ./sort_test     write a snapshot
  launchtrace check --snapshot sort.snap -- ./sort_test              fail if the launches change
  launchtrace check --rules rules.toml --junit out.xml -- ctest -j8
  launchtrace check --snapshot all.snap --only 'cub::*' traces/")]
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

    /// What the snapshot records [default: as the file has it, else block]
    #[arg(long, value_enum, requires = "snapshot")]
    strictness: Option<Strictness>,

    /// Also record how often each sequence occurs [default: as the file has it, else false]
    #[arg(long, requires = "snapshot", value_name = "BOOL")]
    #[arg(num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    counts: Option<bool>,

    /// Check the rules and budgets in this TOML file
    #[arg(long, value_name = "FILE")]
    rules: Option<PathBuf>,

    #[command(flatten)]
    selection: Selection,

    #[command(flatten)]
    allowances: Allowances,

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
    tracer: TracerArgs,

    /// A packed trace, or a directory of journals
    #[arg(conflicts_with_all = ["output", "timing", "stacks", "cupti", "tag"])]
    trace: Option<PathBuf>,

    /// The program to run, and its arguments. The report then goes to stderr
    #[arg(last = true, value_name = "PROGRAM")]
    command: Vec<OsString>,
}

pub fn run(mut args: Args) -> Result<ExitCode> {
    args.name_files()?;
    let report_file = args.report.as_deref().map(create).transpose()?;
    let junit_file = args.junit.as_deref().map(create).transpose()?;
    let request = Request {
        strictness: args.strictness,
        counts: args.counts,
        update: args.update,
    };
    let expected = Expectations {
        snapshot: args
            .snapshot
            .as_deref()
            .map(|path| SnapshotFile::open(path, request))
            .transpose()?,
        rules: args.rules.as_deref().map(Rules::read).transpose()?,
        selection: args.selection.clone(),
        allowances: args.allowances,
    };
    let report = match &args.trace {
        Some(path) => check::judge(&read::open(path, &args.selection.options())?, expected)?,
        None => run_and_judge(&args, expected)?,
    };

    let view = View {
        report: &report,
        update_command: &crate::stored::accept_command(),
        all: args.all,
    };
    let mut format = args.format.format();
    if let Some(file) = report_file {
        save(file, |out| write(out, view, format)).context("cannot write the report")?;
        format = Format::Text;
    }
    if let Some(file) = junit_file {
        save(file, |out| view::junit::write(out, view)).context("cannot write the JUnit report")?;
    }
    if args.trace.is_none() {
        print_aside(|out| write(out, view, format));
    } else {
        print(|out| write(out, view, format)).context("cannot write the report")?;
    }
    Ok(report.status().into())
}

fn run_and_judge(args: &Args, expected: Expectations) -> Result<Report> {
    let scratch = tempfile::Builder::new()
        .prefix("launchtrace-")
        .tempdir()
        .context("cannot make a directory for the trace")?;
    let output = args
        .output
        .clone()
        .unwrap_or_else(|| scratch.path().join("check.ltrace"));
    make_parent(&output).with_context(|| format!("cannot write {}", output.display()))?;
    let (program_status, obstacle) = match record::record(&args.tracer, &args.command, &output) {
        Ok(ending) => {
            let program_status = ending.status().filter(|_| ending.is_failure());
            match read::open(&output, &args.selection.options()) {
                Ok(trace) => {
                    return Ok(Report {
                        program_status,
                        ..check::judge(&trace, expected)?
                    });
                }
                Err(error) => (program_status, format!("{error:#}")),
            }
        }
        Err(failure @ record::Failure::CannotTrace(_)) => (None, failure.to_string()),
        Err(failure) => (Some(failure.status()), failure.to_string()),
    };
    Ok(Report {
        program_status,
        obstacles: vec![obstacle],
        ..Report::default()
    })
}

impl Args {
    /// Fills in [`TEST`], and refuses to write one file over another that the command names.
    fn name_files(&mut self) -> Result<()> {
        let test = match &self.trace {
            Some(trace) => test_name(&[trace.file_stem().unwrap_or_default().to_owned()]),
            None => test_name(&self.command),
        };
        let mut seen = Vec::from_iter(self.trace.as_deref().map(identity));
        let files = [
            &mut self.snapshot,
            &mut self.rules,
            &mut self.report,
            &mut self.junit,
            &mut self.output,
        ];
        for path in files.into_iter().flatten() {
            if let Some(text) = path.to_str() {
                *path = text.replace(TEST, &test).into();
            }
            let file = identity(path);
            ensure!(
                !seen.contains(&file),
                "{} is named for two purposes",
                path.display()
            );
            seen.push(file);
        }
        Ok(())
    }
}

fn identity(path: &Path) -> PathBuf {
    path.canonicalize()
        .or_else(|_| path::absolute(path))
        .unwrap_or_else(|_| path.to_owned())
}

/// `sort_test.small`. A hash stands in for whatever a file name cannot keep, so that two commands
/// never get one name.
fn test_name(command: &[OsString]) -> String {
    const MAX_LENGTH: usize = 100;
    let program = Path::new(&command[0]).file_name().unwrap_or_default();
    let arguments = command[1..].iter().map(|word| word.as_bytes());
    let is_plain = |byte: &u8| byte.is_ascii_alphanumeric() || b"_-=+".contains(byte);
    let words: Vec<&[u8]> = std::iter::once(program.as_bytes())
        .chain(arguments)
        .collect();
    let is_exact = words.iter().copied().flatten().all(is_plain);
    let shown = |byte: u8| {
        if is_plain(&byte) || byte == b'.' {
            char::from(byte)
        } else {
            '_'
        }
    };
    let mut name: String = words.join(&b'.').into_iter().map(shown).collect();
    if !is_exact || name.len() > MAX_LENGTH {
        name.truncate(MAX_LENGTH);
        name += &format!(
            ".{:08x}",
            twox_hash::XxHash3_64::oneshot(&words.join(&0)) >> 32
        );
    }
    name
}

/// Before anything else, so that no earlier run's report outlives a run that fails.
fn create(path: &Path) -> Result<File> {
    make_parent(path)
        .and_then(|()| File::create(path))
        .with_context(|| format!("cannot write {}", path.display()))
}

fn make_parent(path: &Path) -> io::Result<()> {
    path.parent().map_or(Ok(()), fs::create_dir_all)
}

fn save(file: File, report: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> io::Result<()> {
    let mut out = BufWriter::new(anstream::StripStream::new(file));
    report(&mut out).and_then(|()| out.flush())
}

fn write(out: &mut dyn Write, view: View<'_>, format: Format) -> io::Result<()> {
    match format {
        Format::Text => view::text(out, view),
        Format::Markdown => view::markdown(out, view),
        Format::Json => view::json::write(out, view),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn name(command: &[&str]) -> String {
        test_name(&command.iter().map(OsString::from).collect::<Vec<_>>())
    }

    #[test]
    fn a_test_is_named_without_its_build_directory() {
        assert_eq!(name(&["/build/a/sort_test", "small"]), "sort_test.small");
    }

    #[test]
    fn different_arguments_give_different_file_names() {
        let long = "x".repeat(300);
        let commands = [
            &["t", "a b"][..],
            &["t", "a/b"],
            &["t", "a_b"],
            &["t", "a.b"],
            &["t", "a", "b"],
            &["t.a", "b"],
            &["t", &long, "1"],
            &["t", &long, "2"],
        ];
        let names: std::collections::HashSet<String> =
            commands.iter().map(|command| name(command)).collect();
        assert_eq!(names.len(), commands.len());
        assert!(
            names
                .iter()
                .all(|name| name.len() < 120 && !name.contains('/'))
        );
    }
}
