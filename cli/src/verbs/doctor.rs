//! `launchtrace doctor`

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use launchtrace_report::views;

use crate::record::doctor;
use crate::terminal::streams::print;
use crate::verbs::options::FormatArgs;

#[derive(clap::Args)]
#[command(before_help = "\
Examples:
  launchtrace doctor
  launchtrace doctor --thorough --format markdown    a report for a bug
  launchtrace doctor --cupti ~/venv/lib/python3.12/site-packages/nvidia/cu13/lib/libcupti.so.13")]
pub struct Args {
    /// Try this CUPTI library
    #[arg(long, value_name = "PATH")]
    cupti: Option<PathBuf>,

    /// Also try graphs, threads, blocking calls, sampling and counters, against the kernels' own count
    #[arg(long)]
    thorough: bool,

    #[command(flatten)]
    format: FormatArgs,

    /// Be the program that the doctor traces
    #[arg(long, hide = true)]
    probe: Option<usize>,
}

/// Exits with 1 if a kernel could not be traced.
pub fn run(args: Args) -> Result<ExitCode> {
    if let Some(case) = args.probe {
        return doctor::be_probe(case);
    }
    let findings = doctor::examine(args.cupti, args.thorough);
    print(|out| views::doctor::write(out, &findings, args.format.format()))?;
    Ok(u8::from(!views::doctor::is_healthy(&findings)).into())
}
