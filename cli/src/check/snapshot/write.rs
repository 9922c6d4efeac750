//! A snapshot as text. Everything is sorted, so the order of calls in time leaves no mark.

use std::fmt::{self, Write};

use super::{Architectures, Key, Sequences, Settings};
use crate::check::diff::Line;
use crate::model::{Mode, Table, Text};
use crate::repeats;

pub fn text(settings: Settings, all: &Architectures, texts: &Table<Text>) -> String {
    let mut out = String::new();
    write_all(&mut out, settings, all, texts).expect("a String takes any text");
    out
}

fn write_all(
    out: &mut String,
    settings: Settings,
    all: &Architectures,
    texts: &Table<Text>,
) -> fmt::Result {
    writeln!(out, "strictness {}", settings.strictness.label())?;
    if settings.counts {
        writeln!(out, "counts")?;
    }
    let names: Vec<&str> = all.keys().map(String::as_str).collect();
    writeln!(out, "architectures {}", names.join(" "))?;

    let is_shared = |&(key, sequences): &(&Key, &Sequences)| {
        all.values().all(|calls| calls.get(key) == Some(sequences))
    };
    write_calls(out, all.values().take(1).flatten().filter(is_shared), texts)?;
    for (name, calls) in all {
        let mut own = calls.iter().filter(|call| !is_shared(call)).peekable();
        if own.peek().is_some() {
            writeln!(out, "\n[{name}]")?;
            write_calls(out, own, texts)?;
        }
    }
    Ok(())
}

fn write_calls<'a>(
    out: &mut String,
    calls: impl Iterator<Item = (&'a Key, &'a Sequences)>,
    texts: &Table<Text>,
) -> fmt::Result {
    let mut program = None;
    for (key, sequences) in calls {
        if program.replace(&key.program) != Some(&key.program) {
            writeln!(out, "\nprogram {}", key.program)?;
        }
        let mut sequences: Vec<_> = sequences.iter().collect();
        let text = |&line: &Line| &texts[line];
        sequences.sort_by(|(a, _), (b, _)| {
            a.len()
                .cmp(&b.len())
                .then_with(|| a.iter().map(text).cmp(b.iter().map(text)))
        });
        for (steps, seen) in sequences {
            let word = if key.mode == Mode::Replay {
                "replay"
            } else {
                "call"
            };
            writeln!(out, "\n{word} {}", key.title)?;
            if let Some(instances) = seen.instances {
                writeln!(out, "  instances {instances}")?;
            }
            write_steps(out, steps, texts)?;
        }
    }
    Ok(())
}

fn write_steps(out: &mut String, steps: &[Line], texts: &Table<Text>) -> fmt::Result {
    for repeat in repeats::find(steps.len(), |a, b| steps[a] == steps[b]) {
        let mut block = steps[repeat.start..][..repeat.length].iter();
        if repeat.times == 1 {
            block.try_for_each(|&line| writeln!(out, "  {}", texts[line]))?;
        } else {
            writeln!(out, "  repeat {}", repeat.times)?;
            block.try_for_each(|&line| writeln!(out, "    {}", texts[line]))?;
            writeln!(out, "  end")?;
        }
    }
    Ok(())
}
