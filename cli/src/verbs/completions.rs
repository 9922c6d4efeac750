//! `launchtrace completions SHELL`

use std::process::ExitCode;

use anyhow::Result;
use clap::Command;
use clap_complete::Shell;

use crate::terminal::streams::print;

#[derive(clap::Args)]
#[command(before_help = "\
Examples:
  source <(launchtrace completions bash)
  launchtrace completions zsh > ~/.zfunc/_launchtrace
  launchtrace completions fish > ~/.config/fish/completions/launchtrace.fish")]
pub struct Args {
    /// The shell to write for
    shell: Shell,
}

pub fn run(args: Args, mut root: Command) -> Result<ExitCode> {
    // The generator panics if a write fails, as one to a closed pipe does.
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut root, "launchtrace", &mut script);
    print(|out| out.write_all(&script))?;
    Ok(ExitCode::SUCCESS)
}
