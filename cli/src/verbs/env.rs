//! `launchtrace env DIR`

use std::fs;
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::{self, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, bail};
use launchtrace_format::journal;

use crate::record::{Attachment, RecordArgs, mark_as_trace};
use crate::terminal::streams::{allow_closed_pipe, say};

#[derive(clap::Args)]
#[command(before_help = "\
Examples:
  vars=$(launchtrace env traces --timing none) && eval \"$vars\" && ctest -j8
  launchtrace show traces
  launchtrace env traces --plain >> \"$GITHUB_ENV\"")]
pub struct Args {
    /// The directory for the journals, one for each process
    #[arg(value_name = "DIR")]
    directory: PathBuf,

    #[command(flatten)]
    recording: RecordArgs,

    /// Add to the journals that DIR holds already
    #[arg(long)]
    append: bool,

    /// Print NAME=VALUE lines, without `export` or quotes
    #[arg(long)]
    plain: bool,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let directory = path::absolute(&args.directory)?;
    let earlier = || -> io::Result<bool> {
        mark_as_trace(&directory)?;
        let mut entries = fs::read_dir(&directory)?.flatten();
        Ok(entries.any(|entry| entry.path().extension() == Some(journal::EXTENSION.as_ref())))
    };
    let name = args.directory.display();
    if earlier().with_context(|| format!("cannot write to {name}"))? && !args.append {
        bail!(
            "{name} holds the journals of an earlier run: remove it, choose another, or pass --append"
        );
    }
    let attachment = Attachment::new(&args.recording, &directory)?;
    attachment.replaced.iter().for_each(say);

    let mut lines = Vec::new();
    for (name, value) in &attachment.variables {
        let line = if !args.plain {
            let quoted = shlex::bytes::try_quote(value.as_bytes())?;
            [b"export ", name.as_bytes(), b"=", &quoted].concat()
        } else if value.as_bytes().contains(&b'\n') {
            bail!("--plain cannot carry the line break in {name}; give at most one --tag");
        } else {
            [name.as_bytes(), b"=", value.as_bytes()].concat()
        };
        lines.extend(line);
        lines.push(b'\n');
    }
    // Not through `print`: these are the paths' own bytes, which nothing may strip.
    allow_closed_pipe(io::stdout().write_all(&lines))?;
    Ok(ExitCode::SUCCESS)
}
