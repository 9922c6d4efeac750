//! Reads a snapshot's text. Indentation, blank lines and `#` comments mean nothing.

use super::{Architectures, Key, Seen, Settings, Steps, Strictness};
use crate::check::diff::Line;
use crate::model::{Interner, Mode, Text};
use crate::read::MAX_OPERATIONS;
use crate::render::{truncate_middle, units};
use crate::stored::{Stored, unknown};

const MAX_ARCHITECTURES: usize = 64;
const KEYS: [&str; 13] = [
    "strictness",
    "counts",
    "architectures",
    "program",
    "call",
    "replay",
    "instances",
    "repeat",
    "end",
    "kernel",
    "memset",
    "copy",
    "sync",
];

#[derive(Default)]
struct Parser {
    settings: Settings,
    all: Architectures,
    /// `None` among the calls that all architectures share.
    section: Option<String>,
    program: Option<Text>,
    entry: Option<Entry>,
    total_steps: usize,
}

/// The sequence that is being read.
struct Entry {
    key: Key,
    steps: Vec<Line>,
    instances: Option<u64>,
    /// Where the open `repeat` begins, and its number.
    repeat: Option<(usize, usize)>,
}

pub fn parse(
    stored: &Stored,
    lines: &mut Interner<Text>,
) -> anyhow::Result<(Settings, Architectures)> {
    let (mut parser, mut last) = (Parser::default(), 1);
    for (line, text) in stored.lines() {
        parser
            .line(text, lines)
            .map_err(|error| stored.error(line, &error))?;
        last = line;
    }
    parser
        .close_entry()
        .map_err(|error| stored.error(last, &error))?;
    Ok((parser.settings, parser.all))
}

fn positive(key: &str, value: &str) -> Result<usize, String> {
    let number = value.parse().ok().filter(|&number| number > 0);
    number.ok_or_else(|| {
        format!(
            "`{key}` needs a whole number above 0, not `{}`",
            truncate_middle(value, 60)
        )
    })
}

impl Parser {
    fn line(&mut self, text: &str, lines: &mut Interner<Text>) -> Result<(), String> {
        if let Some(name) = text
            .strip_prefix('[')
            .and_then(|rest| rest.strip_suffix(']'))
        {
            return self.open_section(name.trim());
        }
        let (key, value) = text.split_once(char::is_whitespace).unwrap_or((text, ""));
        let value = value.trim_start();
        match key {
            "strictness" | "counts" | "architectures" => self.setting(key, value)?,
            "program" => {
                self.close_entry()?;
                self.program = Some(value.into());
            }
            "call" => self.open_entry(value, Mode::Direct)?,
            "replay" => self.open_entry(value, Mode::Replay)?,
            "instances" if !self.settings.counts => {
                return Err("`instances` needs a `counts` line at the top".to_owned());
            }
            "instances" => self.entry(key)?.instances = Some(positive(key, value)? as u64),
            "repeat" => {
                let entry = self.entry(key)?;
                if entry
                    .repeat
                    .replace((entry.steps.len(), positive(key, value)?))
                    .is_some()
                {
                    return Err("a `repeat` cannot hold another".to_owned());
                }
            }
            "end" => self.close_repeat()?,
            "kernel" | "memset" | "copy" | "sync" => {
                let step = lines.id(format!("{key} {value}").trim_end().into());
                self.entry(key)?.steps.push(step);
            }
            _ => return Err(unknown("key", key, KEYS)),
        }
        Ok(())
    }

    fn setting(&mut self, key: &str, value: &str) -> Result<(), String> {
        if self.program.is_some() || self.section.is_some() {
            return Err(format!("`{key}` belongs at the top, before any `program`"));
        }
        match key {
            "strictness" => {
                let level = Strictness::ALL
                    .into_iter()
                    .find(|level| level.label() == value);
                self.settings.strictness = level
                    .ok_or_else(|| unknown(key, value, Strictness::ALL.map(Strictness::label)))?;
            }
            "counts" if value.is_empty() => self.settings.counts = true,
            "counts" => return Err("`counts` takes no value".to_owned()),
            _ => self.all.extend(
                value
                    .split_whitespace()
                    .map(|name| (name.to_owned(), Default::default())),
            ),
        }
        if self.all.len() > MAX_ARCHITECTURES {
            return Err(format!("more than {MAX_ARCHITECTURES} architectures"));
        }
        Ok(())
    }

    fn open_section(&mut self, name: &str) -> Result<(), String> {
        self.close_entry()?;
        if !self.all.contains_key(name) {
            return Err(format!(
                "the `architectures` line does not list `{}`",
                truncate_middle(name, 60)
            ));
        }
        (self.section, self.program) = (Some(name.to_owned()), None);
        Ok(())
    }

    fn open_entry(&mut self, title: &str, mode: Mode) -> Result<(), String> {
        self.close_entry()?;
        if self.all.is_empty() {
            return Err("a call needs an `architectures` line before it".to_owned());
        }
        let program = self
            .program
            .clone()
            .ok_or("a call needs a `program` line before it")?;
        let key = Key {
            program,
            title: title.into(),
            mode,
        };
        self.entry = Some(Entry {
            key,
            steps: Vec::new(),
            instances: None,
            repeat: None,
        });
        Ok(())
    }

    fn entry(&mut self, key: &str) -> Result<&mut Entry, String> {
        self.entry
            .as_mut()
            .ok_or_else(|| format!("`{key}` needs a `call` or `replay` line before it"))
    }

    fn close_repeat(&mut self) -> Result<(), String> {
        let room = MAX_OPERATIONS.saturating_sub(self.total_steps);
        let entry = self.entry("end")?;
        let (start, times) = entry.repeat.take().ok_or("`end` without a `repeat`")?;
        let block = start..entry.steps.len();
        if block.is_empty() {
            return Err("the `repeat` that ends here has no steps".to_owned());
        }
        if block.len().saturating_mul(times).saturating_add(start) > room {
            return Err(format!(
                "more than {} steps in all",
                units::number(MAX_OPERATIONS as u64)
            ));
        }
        (1..times).for_each(|_| entry.steps.extend_from_within(block.clone()));
        Ok(())
    }

    fn close_entry(&mut self) -> Result<(), String> {
        let Some(Entry {
            key,
            steps,
            instances,
            repeat,
        }) = self.entry.take()
        else {
            return Ok(());
        };
        let lacks = [
            (repeat.is_some(), "`end` for its `repeat`"),
            (steps.is_empty(), "steps"),
            (self.settings.counts && instances.is_none(), "`instances`"),
        ];
        if let Some((_, what)) = lacks.iter().find(|(lacking, _)| *lacking) {
            return Err(format!("{}, above, has no {what}", key.title));
        }
        self.total_steps += steps.len();
        let steps = Steps::from(steps);
        for (name, calls) in &mut self.all {
            if self.section.as_ref().is_none_or(|section| section == name) {
                let seen = Seen {
                    instances,
                    sources: Vec::new(),
                };
                calls
                    .entry(key.clone())
                    .or_default()
                    .insert(steps.clone(), seen);
            }
        }
        Ok(())
    }
}
