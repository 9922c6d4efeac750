//! `launchtrace man`: one page for all verbs, made from their help.

use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::Result;
use clap::Command;
use clap_mangen::Man;
use clap_mangen::roff::{Roff, roman};
use itertools::chain;

use crate::terminal::streams::print;

const EXIT_STATUSES: [(&str, &str); 6] = [
    (
        "0",
        "Success. run gives the program's own status instead, or 128+N for signal N.",
    ),
    ("1", "The launches differ from what is expected."),
    ("2", "Bad usage or unreadable input, or check cannot judge."),
    ("125", "The program could not be traced."),
    ("126", "The program is not executable."),
    ("127", "The program was not found."),
];

#[derive(clap::Args)]
#[command(before_help = "\
Examples:
  launchtrace man | man -l -
  launchtrace man > ~/.local/share/man/man1/launchtrace.1")]
pub struct Args {}

pub fn run(_: Args, root: Command) -> Result<ExitCode> {
    print(|out| write_page(out, root))?;
    Ok(ExitCode::SUCCESS)
}

fn write_page(out: &mut dyn Write, root: Command) -> io::Result<()> {
    let mut root = root.disable_help_subcommand(true);
    root.build();
    let page = Man::new(root.clone())
        .title("LAUNCHTRACE")
        .manual("User Commands");
    page.render_title(out)?;
    page.render_name_section(out)?;
    write_usage(out, &mut root, "SYNOPSIS")?;
    for verb in root
        .get_subcommands_mut()
        .filter(|verb| !verb.is_hide_set())
    {
        let heading = format!("LAUNCHTRACE {}", verb.get_name().to_uppercase());
        write_usage(out, verb, &heading)?;
        write_options(out, verb)?;
    }
    let mut statuses = Roff::new();
    statuses.control("SH", ["EXIT STATUS"]);
    for (status, meaning) in EXIT_STATUSES {
        statuses
            .control("TP", [])
            .text([roman(status)])
            .text([roman(meaning)]);
    }
    statuses.to_writer(out)
}

/// A section that says what a command is for, how it is called, and gives its examples.
fn write_usage(out: &mut dyn Write, command: &mut Command, heading: &str) -> io::Result<()> {
    let mut section = Roff::new();
    section.control("SH", [heading]);
    let usage = command.render_usage().to_string();
    let usage = usage.trim_start_matches("Usage:").lines().map(str::trim);
    let usage = Vec::from_iter(usage).join("\n");
    if let Some(about) = command.get_long_about().or(command.get_about()) {
        section.text([roman(about.to_string())]);
    }
    for verbatim in chain!([usage], command.get_before_help().map(ToString::to_string)) {
        section
            .control("PP", [])
            .control("nf", [])
            .text([roman(verbatim)])
            .control("fi", []);
    }
    section.to_writer(out)
}

/// The generator makes sections of a verb's options. Here they are subsections of the verb's.
fn write_options(out: &mut dyn Write, verb: &Command) -> io::Result<()> {
    let mut options = Vec::new();
    Man::new(verb.clone()).render_options_section(&mut options)?;
    out.write_all(
        String::from_utf8_lossy(&options)
            .replace("\n.SH ", "\n.SS ")
            .as_bytes(),
    )
}
