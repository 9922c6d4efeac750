//! `launchtrace pack DIR -o FILE`

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use launchtrace_read as read;

use crate::record;

#[derive(clap::Args)]
#[command(before_help = "\
Examples:
  launchtrace pack traces -o tests.ltrace")]
pub struct Args {
    /// A directory of journals, as `launchtrace env` or a killed run leaves it. It is not changed
    #[arg(value_name = "DIR")]
    directory: PathBuf,

    /// Where to write the trace; an earlier one becomes FILE.old
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
}

pub fn run(args: Args) -> Result<ExitCode> {
    record::pack(&read::source(&args.directory)?, &args.output)?;
    Ok(ExitCode::SUCCESS)
}
