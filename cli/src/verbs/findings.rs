//! `launchtrace findings [ID]`

use std::process::ExitCode;

use anyhow::Result;
use launchtrace_analysis::findings::FindingId;
use launchtrace_report::views::findings;
use strum::VariantArray;

use super::options::one_of;
use crate::terminal::streams::print;

#[derive(clap::Args)]
#[command(before_help = "\
Examples:
  launchtrace findings
  launchtrace findings escaped-capture")]
pub struct Args {
    /// The finding to explain [default: list all]
    #[arg(value_parser = one_of(FindingId::VARIANTS))]
    id: Option<FindingId>,
}

pub fn run(args: Args) -> Result<ExitCode> {
    print(|out| findings::explain(out, args.id))?;
    Ok(ExitCode::SUCCESS)
}
