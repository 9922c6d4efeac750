//! The command line, and all that touches the machine: the traced program, sweeps and the terminal.

#![forbid(unsafe_code)]

mod record;
mod signals;
mod sweep;
mod terminal;
mod verbs;

use std::io::{self, Write};
use std::process::ExitCode;

use launchtrace_report::render::escape;

fn main() -> ExitCode {
    launchtrace_follow::share_futex_table();
    verbs::main(std::env::args_os()).unwrap_or_else(|error| {
        let _ = writeln!(
            io::stderr(),
            "launchtrace: {}",
            escape::lines(&format!("{error:#}"))
        );
        verbs::BAD_INPUT.into()
    })
}
