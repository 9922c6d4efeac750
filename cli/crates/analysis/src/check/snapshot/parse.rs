//! Reads a snapshot's text. Indentation, blank lines and `#` comments mean nothing.

use launchtrace_files::stored::Stored;
use launchtrace_model::{Id, Interner, Text};
use launchtrace_text::cut::truncate_middle;
use launchtrace_text::spelling::unknown;
use launchtrace_text::units;

use super::contents::{Contents, Key, Seen, Topic};
use super::glossary::{self, Glossary};
use super::settings::WINDOW;
use super::waits::Quota;
use crate::check::levels::level;
use crate::check::step::{Kind, Step, Steps};

const MAX_ARCHITECTURES: usize = 64;
/// In one sequence, with its repeats.
const MAX_STEPS: u64 = 1_000_000_000_000;
const SETTINGS: [&str; 11] = [
    "strictness",
    "names",
    "counts",
    "by-test",
    "--call",
    "--only",
    "--skip",
    "--merge",
    WINDOW,
    "architectures",
    "format-1",
];
const STRUCTURE: [&str; 5] = ["program", "instances", "repeat", "end", glossary::ENTRY];

struct Parser<'a> {
    contents: Contents,
    /// Format 1 has none.
    glossary: Option<Glossary>,
    steps: &'a mut Interner<Step>,
    /// `None` among the calls that all architectures share.
    architecture: Option<String>,
    program: Option<Text>,
    entry: Option<Entry>,
}

/// The sequence that is being read.
struct Entry {
    key: Key,
    steps: Steps,
    instances: Option<u64>,
    repeat: Option<OpenRepeat>,
}

struct OpenRepeat {
    block: Vec<Id<Step>>,
    times: u64,
}

pub fn parse(stored: &Stored, steps: &mut Interner<Step>) -> anyhow::Result<Contents> {
    // The glossary is at the end of the file, and the steps need it.
    let mut glossary = Glossary::default();
    for (line, text) in stored.lines() {
        let (key, value) = split(text);
        (glossary.line(key, value)).map_err(|error| stored.error(line, &error))?;
    }
    let mut parser = Parser {
        contents: Contents::default(),
        glossary: (stored.version > 1).then_some(glossary),
        steps,
        architecture: None,
        program: None,
        entry: None,
    };
    let mut last = 1;
    for (line, text) in stored.lines() {
        (parser.line(text)).map_err(|error| stored.error(line, &error))?;
        last = line;
    }
    (parser.close_entry()).map_err(|error| stored.error(last, &error))?;
    let mut contents = parser.contents;
    if stored.version == 1 {
        contents.in_format_1 = contents.architectures.keys().cloned().collect();
    }
    Ok(contents)
}

fn split(line: &str) -> (&str, &str) {
    let (key, value) = line.split_once(char::is_whitespace).unwrap_or((line, ""));
    (key, value.trim_start())
}

fn positive(key: &str, value: &str) -> Result<u64, String> {
    let number = value.parse().ok().filter(|&number| number > 0);
    number.ok_or_else(|| {
        format!(
            "`{key}` needs a whole number above 0, not `{}`",
            truncate_middle(value, 60)
        )
    })
}

impl Parser<'_> {
    fn line(&mut self, text: &str) -> Result<(), String> {
        if let Some(name) = text.strip_prefix('[').and_then(|it| it.strip_suffix(']')) {
            return self.open_architecture(name.trim());
        }
        let (key, value) = split(text);
        if let Some(topic) = Topic::ALL.into_iter().find(|topic| topic.word() == key) {
            return self.open_entry(value, topic);
        }
        if let Some(kind) = Kind::ALL.into_iter().find(|kind| kind.word() == key) {
            return self.step(Step::new(kind, value));
        }
        match key {
            _ if SETTINGS.contains(&key) => self.setting(key, value)?,
            glossary::ENTRY | glossary::PART => self.close_entry()?,
            "program" => {
                self.close_entry()?;
                self.program = Some(value.into());
            }
            "instances" if !self.contents.settings.counts => {
                return Err("`instances` needs a `counts` line at the top".to_owned());
            }
            "instances" => self.entry(key)?.instances = Some(positive(key, value)?),
            "repeat" => {
                let (block, times) = (Vec::new(), positive(key, value)?);
                let open = &mut self.entry(key)?.repeat;
                if open.replace(OpenRepeat { block, times }).is_some() {
                    return Err("a `repeat` cannot hold another".to_owned());
                }
            }
            "end" => self.close_repeat()?,
            _ => {
                let known = SETTINGS.into_iter().chain(STRUCTURE);
                let known = known.chain(Topic::ALL.map(Topic::word));
                return Err(unknown("key", key, known.chain(Kind::ALL.map(Kind::word))));
            }
        }
        Ok(())
    }

    fn setting(&mut self, key: &str, value: &str) -> Result<(), String> {
        if self.program.is_some() || self.architecture.is_some() {
            return Err(format!("`{key}` belongs at the top, before any `program`"));
        }
        let contents = &mut self.contents;
        let words = value.split_whitespace().map(str::to_owned);
        match key {
            "counts" | "by-test" | WINDOW if !value.is_empty() => {
                return Err(format!("`{key}` takes no value"));
            }
            "counts" => contents.settings.counts = true,
            "by-test" => contents.settings.by_test = true,
            WINDOW => contents.globs.profiler_window = true,
            _ if value.is_empty() => return Err(format!("`{key}` needs a value")),
            "strictness" => contents.settings.strictness = level(key, value)?,
            "names" => contents.settings.names = level(key, value)?,
            "format-1" => contents.in_format_1.extend(words),
            "architectures" => {
                let empty = words.map(|name| (name, Default::default()));
                contents.architectures.extend(empty);
            }
            option => contents.globs.add(option, value),
        }
        if contents.architectures.len() > MAX_ARCHITECTURES {
            return Err(format!("more than {MAX_ARCHITECTURES} architectures"));
        }
        Ok(())
    }

    fn open_architecture(&mut self, name: &str) -> Result<(), String> {
        self.close_entry()?;
        if !self.contents.architectures.contains_key(name) {
            return Err(format!(
                "the `architectures` line does not list `{}`",
                truncate_middle(name, 60)
            ));
        }
        (self.architecture, self.program) = (Some(name.to_owned()), None);
        Ok(())
    }

    fn open_entry(&mut self, title: &str, topic: Topic) -> Result<(), String> {
        self.close_entry()?;
        if self.contents.architectures.is_empty() {
            return Err("a call needs an `architectures` line before it".to_owned());
        }
        let program = self.program.clone();
        let key = Key {
            program: program.ok_or("a call needs a `program` line before it")?,
            title: title.into(),
            topic,
        };
        self.entry = Some(Entry {
            key,
            steps: Steps::default(),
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

    fn step(&mut self, mut step: Step) -> Result<(), String> {
        let key = step.kind.word();
        if let Some(glossary) = self.glossary.as_ref().filter(|_| step.kind == Kind::Kernel) {
            step.name = glossary.resolve(&step.name)?.into();
        }
        if self.entry(key)?.key.topic == Topic::WaitsAfter && Quota::of(&step).is_none() {
            let examples = "`sync stream, 1 each time` or `sync free, 2 in all`";
            return Err(format!("after a call come host waits, such as {examples}"));
        }
        let id = self.steps.id(step);
        let entry = self.entry(key)?;
        match &mut entry.repeat {
            Some(repeat) => repeat.block.push(id),
            None => entry.steps.push([id], 1),
        }
        Ok(())
    }

    fn close_repeat(&mut self) -> Result<(), String> {
        let entry = self.entry("end")?;
        let OpenRepeat { block, times } = entry.repeat.take().ok_or("`end` without a `repeat`")?;
        if block.is_empty() {
            return Err("the `repeat` that ends here has no steps".to_owned());
        }
        if times.saturating_mul(block.len() as u64) > MAX_STEPS.saturating_sub(entry.steps.len()) {
            let limit = units::number(MAX_STEPS);
            return Err(format!("more than {limit} steps in one call"));
        }
        entry.steps.push(block, times);
        Ok(())
    }

    fn close_entry(&mut self) -> Result<(), String> {
        let Some(entry) = self.entry.take() else {
            return Ok(());
        };
        let is_counted = self.contents.settings.counts && entry.key.topic != Topic::WaitsAfter;
        let lacks = [
            (entry.repeat.is_some(), "`end` for its `repeat`"),
            (entry.steps.is_empty(), "steps"),
            (is_counted && entry.instances.is_none(), "`instances`"),
        ];
        if let Some((_, what)) = lacks.iter().find(|(lacking, _)| *lacking) {
            return Err(format!("{}, above, has no {what}", entry.key.title));
        }
        for (name, sections) in &mut self.contents.architectures {
            if self.architecture.as_ref().is_none_or(|only| only == name) {
                let seen = Seen {
                    instances: entry.instances,
                    sources: Vec::new(),
                };
                let section = sections.entry(entry.key.clone()).or_default();
                section.insert(entry.steps.clone(), seen);
            }
        }
        Ok(())
    }
}
