//! Writes a made-up trace of any size, for `tests/bench/scale.py`.
//!
//! With `changed`, it is the same program after an edit. With `untimed`, it has no GPU records. A
//! number seeds the shape `mixed`.

mod program;
mod shapes;

use std::process::ExitCode;

use program::Settings;

fn main() -> ExitCode {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let result = if let [shape, launches, file, rest @ ..] = &arguments[..]
        && let Ok(launches) = launches.parse()
    {
        let settings = Settings {
            changed: rest.iter().any(|word| word == "changed"),
            untimed: rest.iter().any(|word| word == "untimed"),
        };
        let seed = rest.iter().find_map(|word| word.parse().ok()).unwrap_or(0);
        shapes::write(shape, launches, seed, settings, file.as_ref())
            .map_err(|error| format!("{file}: {error}"))
    } else {
        let shapes = shapes::SHAPES.map(|(name, _)| name).join("|");
        Err(format!(
            "usage: synthetic_scale {shapes} LAUNCHES FILE [changed] [untimed] [SEED]"
        ))
    };
    result
        .inspect_err(|message| eprintln!("{message}"))
        .map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}
