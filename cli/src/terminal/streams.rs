//! The standard streams.

use std::io::{self, BufWriter, Write};

use anstream::AutoStream;
use launchtrace_report::render::{ci_log, escape};

/// Writes a report to stdout, buffered, and with styles only where they are wanted.
pub fn print(report: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> io::Result<()> {
    let mut out = BufWriter::new(anstream::stdout().lock());
    allow_closed_pipe(report(&mut out).and_then(|()| out.flush()))
}

/// A reader that has seen enough, such as `head`, must not change the verb's status.
pub fn allow_closed_pipe(written: io::Result<()>) -> io::Result<()> {
    match written {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        other => other,
    }
}

/// Writes a report to stderr. One that cannot be written there has nowhere else to go.
pub fn print_aside(report: impl FnOnce(&mut dyn Write) -> io::Result<()>) {
    // The buffer lies below the stripping of styles, which writes each piece between two of them alone.
    let buffered: Box<dyn Write> = Box::new(BufWriter::new(io::stderr().lock()));
    let mut out = AutoStream::new(buffered, AutoStream::choice(&io::stderr()));
    let _ = report(&mut out).and_then(|()| out.flush());
}

/// One line on stderr.
pub fn say(message: impl std::fmt::Display) {
    let line = format!("launchtrace: {}", escape::terminal(&message.to_string()));
    print_aside(|out| writeln!(out, "{}", ci_log::inert(&line)));
}
