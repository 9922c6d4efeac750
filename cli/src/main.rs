use std::io::{self, Write};
use std::process::ExitCode;

use launchtrace::render::escape;
use launchtrace::verbs;

fn main() -> ExitCode {
    verbs::main(std::env::args_os()).unwrap_or_else(|error| {
        // Whoever closed the pipe, such as `head`, has all that it wants.
        if error.chain().any(is_closed_pipe) {
            return ExitCode::SUCCESS;
        }
        let _ = writeln!(
            io::stderr(),
            "launchtrace: {}",
            escape::lines(&format!("{error:#}"))
        );
        verbs::BAD_INPUT.into()
    })
}

fn is_closed_pipe(cause: &(dyn std::error::Error + 'static)) -> bool {
    let kind = cause.downcast_ref::<io::Error>().map(io::Error::kind);
    kind == Some(io::ErrorKind::BrokenPipe)
}
