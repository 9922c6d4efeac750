//! Writes a made-up trace of any size, for `tests/bench/scale.py`.
//!
//! With `changed`, it is the same program after an edit. With `untimed`, it has no GPU records. A
//! number seeds its random choices.

use std::process::ExitCode;

use launchtrace_synthetic::{Settings, shapes};

fn main() -> ExitCode {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let names = shapes::SHAPES.map(|(name, _)| name);
    if let [shape, launches, file, rest @ ..] = &arguments[..]
        && names.contains(&shape.as_str())
        && let Ok(launches) = launches.parse()
    {
        let settings = Settings {
            changed: rest.iter().any(|word| word == "changed"),
            untimed: rest.iter().any(|word| word == "untimed"),
        };
        let seed = rest.iter().find_map(|word| word.parse().ok()).unwrap_or(0);
        shapes::write(shape, launches, seed, settings, file.as_ref());
        return ExitCode::SUCCESS;
    }
    eprintln!(
        "usage: launchtrace-synthetic {} LAUNCHES FILE [changed] [untimed] [SEED]",
        names.join("|")
    );
    ExitCode::FAILURE
}
