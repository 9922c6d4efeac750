use std::io::{self, Write};
use std::process::ExitCode;

use launchtrace::render::escape;
use launchtrace::verbs;

fn main() -> ExitCode {
    verbs::main(std::env::args_os()).unwrap_or_else(|error| {
        let _ = writeln!(
            io::stderr(),
            "launchtrace: {}",
            escape::lines(&format!("{error:#}"))
        );
        verbs::BAD_INPUT.into()
    })
}
