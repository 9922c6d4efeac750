//! `launchtrace [run] -- PROGRAM`

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::Result;

use super::{print_aside, say};
use crate::model::Trace;
use crate::read;
use crate::record::{self, TracerArgs};
use crate::render::{self, Format};
use crate::select::Selection;
use crate::views::show::{self, Layout};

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
    tracer: TracerArgs,

    #[command(flatten)]
    selection: Selection,

    /// Write the trace, and print only its problems
    #[arg(short, long)]
    quiet: bool,

    /// The program and its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "PROGRAM")]
    command: Vec<OsString>,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let output = args
        .output
        .clone()
        .unwrap_or_else(|| record::default_output(&args.command[0]));
    let status = match record::record(&args.tracer, &args.command, &output) {
        Ok(ending) => ending.status().unwrap_or(record::CANNOT_TRACE),
        Err(failure) => {
            say(&failure);
            return Ok(failure.status().into());
        }
    };
    let traced = match read::open(&output, &args.selection.options()) {
        Ok(trace) => {
            summarise(&args, &trace, &output);
            !record::could_not_trace(&trace)
        }
        Err(error) => {
            say(format_args!("{error:#}"));
            false
        }
    };
    Ok(if status == 0 && !traced {
        record::CANNOT_TRACE
    } else {
        status
    }
    .into())
}

fn summarise(args: &Args, trace: &Trace, output: &Path) {
    let layout = Layout {
        format: Format::Text,
        width: render::width_of(std::io::stderr()),
        all: false,
        details: false,
        file: output,
    };
    print_aside(|out| {
        if args.quiet {
            return crate::views::problems::write(out, trace, layout.format, layout.width);
        }
        writeln!(out)?;
        show::calls(out, trace, &args.selection.calls(trace), &layout)?;
        writeln!(
            out,
            "\n{0}trace: {1}{0:#}",
            render::style::DIM,
            render::escape::terminal(&output.to_string_lossy())
        )
    });
}
