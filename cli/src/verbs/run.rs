//! `launchtrace [run] -- PROGRAM`

use std::cell::Cell;
use std::ffi::OsString;
use std::mem::ManuallyDrop;
use std::panic::{self, AssertUnwindSafe};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::Result;
use launchtrace_analysis::findings::{Findings, Level};
use launchtrace_model::Trace;
use launchtrace_report::render::document::{Document, Layout};
use launchtrace_report::render::{self, Format};
use launchtrace_report::views::show::{self, View};
use launchtrace_report::views::{findings, problems};
use signal_hook::consts::{SIGABRT, SIGBUS};

use crate::record::{self, RecordArgs};
use crate::terminal::streams::{print_aside, say};
use crate::verbs::options::{CallArgs, FindingArgs};
use crate::verbs::reading::say_unmatched;

#[derive(clap::Args)]
#[command(before_help = "\
Examples:
  launchtrace -- ./my_sort_app --keys 1000000
  launchtrace -o lrb.ltrace --timing all --tag backend=lrb -- ./segsort --backend lrb
  launchtrace --stacks --call 'lrb::sort*' -- ./unmarked_app")]
pub struct Args {
    /// Where to write the trace; an earlier one becomes FILE.old [default: PROGRAM.ltrace]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,

    #[command(flatten)]
    recording: RecordArgs,

    #[command(flatten)]
    calls: CallArgs,

    #[command(flatten)]
    findings: FindingArgs,

    /// Write the trace, and print only its problems and errors
    #[arg(short, long)]
    quiet: bool,

    /// The program and its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "PROGRAM")]
    command: Vec<OsString>,
}

pub fn run(args: Args) -> Result<ExitCode> {
    // The status to end with if anything goes wrong. Once the program has failed, it is the program's.
    let on_trouble = Cell::new(record::CANNOT_TRACE);
    let outcome = panic::catch_unwind(AssertUnwindSafe(|| trace_and_report(&args, &on_trouble)));
    Ok(outcome.ok().flatten().unwrap_or(on_trouble.get()).into())
}

/// The exit status, or `None` after trouble, which has been reported.
fn trace_and_report(args: &Args, on_trouble: &Cell<u8>) -> Option<u8> {
    let output = args
        .output
        .clone()
        .unwrap_or_else(|| record::default_output(&args.command[0]));
    let mut has_run = false;
    let request = args.calls.request();
    let recorded = record::record(&args.recording, &args.command, &output, request, |ending| {
        has_run = true;
        on_trouble.set(ending.failing_status().unwrap_or(record::CANNOT_TRACE));
        // Running out of memory or stack aborts, and a mapped file that is cut raises SIGBUS.
        for signal in [SIGABRT, SIGBUS] {
            let _ = signal_hook::flag::register_conditional_shutdown(
                signal,
                on_trouble.get().into(),
                Arc::new(true.into()),
            );
        }
    });
    let recording = match recorded {
        Ok(recording) => recording,
        Err(failure) => {
            say(&failure);
            return (!has_run).then(|| failure.status());
        }
    };
    let (status, is_stored) = (recording.ending.status()?, recording.is_stored);
    let trace = (recording.trace).inspect_err(|error| say(error)).ok()?;
    // The process is about to end, which frees the summary sooner than dropping it would.
    let trace = &*ManuallyDrop::new(trace);
    let found = Findings::new(trace, &args.calls.selection(), &args.findings.policy());
    report(args, trace, &found, &output, is_stored);
    say_unmatched(&args.calls.selection(), [trace]);
    if !args.quiet {
        record::doctor::suggestion(trace).iter().for_each(say);
    }
    if status != 0 {
        record::suspects(trace).iter().for_each(say);
    }
    let status = if status == 0 { found.status() } else { status };
    (!record::could_not_trace(trace)).then_some(status)
}

fn report(args: &Args, trace: &Trace, found: &Findings, output: &Path, is_stored: bool) {
    let layout = Layout {
        format: Format::Text,
        width: crate::terminal::width_of(std::io::stderr()),
        all: false,
    };
    print_aside(|out| {
        if args.quiet || !is_stored {
            let document = &mut Document::new(out, layout);
            problems::list(document, trace, "")?;
            let errors = found
                .list
                .partition_point(|finding| finding.level == Level::Error);
            return findings::write(document, &found.list[..errors], "");
        }
        writeln!(out)?;
        let calls = &args.calls.selection().calls_with_empty(trace);
        let view = View::Calls {
            calls,
            details: false,
        };
        show::write(out, trace, found, output, view, layout)?;
        writeln!(
            out,
            "\n{0}trace: {1}{0:#}",
            render::style::DIM,
            render::escape::terminal(&output.to_string_lossy())
        )
    });
}
