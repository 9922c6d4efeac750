//! The command line: one file for each verb.

mod check;
mod compare;
mod completions;
mod doctor;
mod env;
mod export;
mod findings;
mod kernels;
mod man;
mod options;
mod pack;
mod reading;
mod run;
mod show;
mod sweep;
mod update_command;

use std::ffi::OsString;
use std::process::ExitCode;

use anyhow::Result;
use clap::{CommandFactory, Parser, Subcommand};

/// The exit status for bad usage and for input that cannot be read.
pub const BAD_INPUT: u8 = 2;

/// Shows exactly what each CUDA library call launches
#[derive(Parser)]
#[command(name = "launchtrace", version, arg_required_else_help = true)]
#[command(
    override_usage = "launchtrace [OPTIONS] -- PROGRAM [ARG]...\n       launchtrace <COMMAND>"
)]
#[command(before_help = "\
Examples:
  launchtrace -- ./my_sort_app                  trace a program and show its calls
  launchtrace show my_sort_app.ltrace           show them again, with no GPU
  launchtrace compare cub.ltrace lrb.ltrace     set two traces side by side
  launchtrace check --snapshot s.snap -- ./t    fail when a test's launches change")]
struct Cli {
    #[command(subcommand)]
    verb: Verb,
}

#[derive(Subcommand)]
enum Verb {
    /// Trace a program and show its calls (the default)
    Run(run::Args),
    /// Show the calls in a trace
    Show(show::Args),
    /// Set the calls of several traces side by side, and diff their steps
    Compare(compare::Args),
    /// Build and record a matrix of configurations, and report on them
    Sweep(Box<sweep::Args>),
    /// Fail on an error, or when launches differ from a snapshot or break a rule
    Check(Box<check::Args>),
    /// List what launchtrace can find wrong with a call, or explain one finding
    Findings(findings::Args),
    /// List the kernels compiled into binaries, and those never launched
    Kernels(kernels::Args),
    /// Write traces as a web page, a Perfetto timeline, CSV or Parquet
    Export(export::Args),
    /// Print the variables that attach the tracer without the wrapper
    Env(env::Args),
    /// Pack a directory of journals into one small file
    Pack(pack::Args),
    /// Say what was found, what is missing and how to mend it
    Doctor(doctor::Args),
    /// Print the completion script for a shell
    Completions(completions::Args),
    /// Print the manual page
    Man(man::Args),
}

/// Does what a command line says. Bad usage ends the process.
pub fn main(arguments: impl IntoIterator<Item = OsString>) -> Result<ExitCode> {
    crate::signals::survive_file_size_limit()?;
    match Cli::parse_from(with_verb(arguments)).verb {
        Verb::Run(args) => run::run(args),
        Verb::Show(args) => show::run(args),
        Verb::Compare(args) => compare::run(args),
        Verb::Sweep(args) => sweep::run(*args),
        Verb::Check(args) => check::run(*args),
        Verb::Findings(args) => findings::run(args),
        Verb::Kernels(args) => kernels::run(args),
        Verb::Export(args) => export::run(args),
        Verb::Env(args) => env::run(args),
        Verb::Pack(args) => pack::run(args),
        Verb::Doctor(args) => doctor::run(args),
        Verb::Completions(args) => completions::run(args, Cli::command()),
        Verb::Man(args) => man::run(args, Cli::command()),
    }
}

/// Puts in the verb `run` where it is left out.
fn with_verb(arguments: impl IntoIterator<Item = OsString>) -> Vec<OsString> {
    let mut arguments: Vec<OsString> = arguments.into_iter().collect();
    let implies_run = |first: &OsString| {
        let first = first.to_string_lossy();
        let is_general = ["-h", "--help", "-V", "--version"].contains(&&*first);
        // Any other word may be a misspelt verb, for which clap has a better answer.
        !is_general && (first.starts_with('-') || first.contains('/'))
    };
    if arguments.get(1).is_some_and(implies_run) {
        arguments.insert(1, "run".into());
    }
    arguments
}
