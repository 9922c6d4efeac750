//! Runs a program with the tracer attached, and packs what it recorded.

mod attach;
mod child;
pub mod descendants;
pub mod doctor;
mod failure;
mod head_start;
mod library;
mod options;
mod output;
mod preflight;
mod suspects;
mod watcher;

use std::ffi::{OsStr, OsString};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::mpsc;

use anyhow::{Context, anyhow};
pub use attach::Attachment;
pub use failure::{CANNOT_TRACE, Failure};
use head_start::HeadStart;
use launchtrace_format::source::Source;
use launchtrace_format::{MAX_TEXT, Record, Run, TroubleKind, clip, packed};
use launchtrace_model::{Ending, ProblemKind, Request, Trace};
pub use options::{RecordArgs, TracerArgs};
use output::Output;
pub use output::{mark_as_trace, pack};
pub use preflight::NO_DRIVER;
pub use suspects::suspects;
use watcher::Watcher;

use crate::terminal::progress;
use crate::terminal::streams::say;

/// Arguments of the command that the trace keeps.
const MAX_ARGUMENTS: usize = 128;

/// `PROGRAM.ltrace`, in the working directory.
pub fn default_output(program: &OsStr) -> PathBuf {
    let name = Path::new(program).file_name().unwrap_or("program".as_ref());
    Path::new(name).with_added_extension(packed::EXTENSION)
}

/// Whether processes started CUDA, and the tracer got to work in none of them.
pub fn could_not_trace(trace: &Trace) -> bool {
    let mut losses = trace
        .problems
        .iter()
        .filter(|problem| problem.affects_counts);
    let mut processes = trace.processes.values().iter();
    losses.any(|problem| problem.kind != ProblemKind::StillRunning)
        && !processes.any(|process| process.traced)
}

/// What one run recorded, whatever has become of its file since.
pub struct Recording {
    pub ending: Ending,
    pub trace: io::Result<Trace>,
    /// Whether the trace was stored. One without any GPU work does not replace a trace that has some.
    pub is_stored: bool,
}

/// What a trace says of the run as a whole.
#[derive(Clone)]
struct RunNotes {
    command: Vec<OsString>,
    tags: Vec<String>,
    replaced: Vec<String>,
}

impl RunNotes {
    fn add_to(&self, source: &mut Source, ending: Ending) {
        let words = self.command.iter();
        source.run.note([Record::Run(Run {
            command: words
                .map(|word| clip(word.as_bytes(), MAX_TEXT / 16))
                .collect(),
            tags: self.tags.iter().map(String::as_bytes).collect(),
            status: match ending {
                Ending::Exited(status) => Some(status.into()),
                _ => None,
            },
            signal: ending.signal().map(u32::from),
        })]);
        for note in &self.replaced {
            source.run.note_trouble(TroubleKind::Environment, note);
        }
    }
}

/// Runs `command` to its end, leaves its packed trace at `output`, and reads that. `ended` is told how
/// the program ended before anything else can fail.
pub fn record(
    options: &RecordArgs,
    command: &[OsString],
    output: &Path,
    request: Request,
    ended: impl FnOnce(Ending),
) -> Result<Recording, Failure> {
    let program = preflight::find_program(&command[0])?;
    let warning = preflight::check_cuda(&program, &options.tracer)?;
    let (shown, output) = (output.display(), Output::prepare(output)?);
    let attachment = Attachment::new(options, output.journals())?;
    warning.iter().chain(&attachment.replaced).for_each(say);

    let (tell_exit, exiting) = mpsc::channel();
    let mut watcher = Watcher::new(tell_exit).context("cannot watch the program's processes")?;
    let notes = RunNotes {
        command: command.iter().take(MAX_ARGUMENTS).cloned().collect(),
        tags: options.tracer.tag.clone(),
        replaced: attachment.replaced.clone(),
    };
    let (early, paths) = (
        notes.clone(),
        [output.journals(), output.file()].map(Path::to_owned),
    );
    let note_success = move |source: &mut Source| early.add_to(source, Ending::Exited(0));
    // Stacks are resolved after the end, which changes the source.
    let head_start = match options.tracer.stacks {
        true => HeadStart::default(),
        false => HeadStart::new(exiting, paths, note_success, request.clone()),
    };
    let mut child = Command::new(&command[0]);
    child
        .args(&command[1..])
        .envs(attachment.variables.iter().cloned())
        .envs([watcher.variable()])
        .envs(
            attachment
                .preload_for(&program)
                .map(|value| ("LD_PRELOAD", value)),
        );
    let ending = child::run(child, &mut watcher)?;
    ended(ending);
    let open = |journals: &Path| {
        let mut source = launchtrace_read::source(journals)?;
        watcher.finish(&mut source, journals)?;
        notes.add_to(&mut source, ending);
        Ok(source)
    };
    let read = |source| progress::summarise(source, request).map(|read| read.trace);
    let (trace, is_stored) = output
        .finish(open, head_start, read)
        .map_err(|error| match ending.failing_status() {
            Some(status) => anyhow!("{error:#} (the program ended with status {status})"),
            None => error,
        })?;
    if !is_stored {
        say(format_args!(
            "the run gave the GPU no work, so {shown} still holds an earlier run"
        ));
    }
    Ok(Recording {
        ending,
        trace,
        is_stored,
    })
}
