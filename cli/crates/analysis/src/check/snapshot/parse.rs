//! Reads a snapshot's text. Indentation, blank lines and `#` comments mean nothing.

use launchtrace_files::snapshot::{Stored, first_word};
use launchtrace_model::{Id, Interner, Text};
use launchtrace_text::cut::truncate_middle;
use launchtrace_text::spelling::unknown;
use launchtrace_text::units;
use strum::{VariantArray, VariantNames};

use super::contents::{Contents, Key, Listing, Topic};
use super::glossary::{self, Glossary};
use super::settings::WINDOW;
use super::v1;
use crate::check::quota::{Quota, Quotas};
use crate::check::step::{Kind, Step, Steps};

const MAX_ARCHITECTURES: usize = 64;
/// The most steps in one sequence, with its repeats.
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
    v1::KEY,
];
const STRUCTURE: [&str; 5] = ["program", "instances", "repeat", "end", glossary::ENTRY];

struct Parser<'a> {
    contents: Contents,
    glossary: Glossary,
    steps: &'a mut Interner<Step>,
    /// The architecture whose heading came last. The calls before any heading belong to all.
    architecture: Option<String>,
    program: Option<Text>,
    open: Option<OpenSection>,
}

/// The heading that is being read, and its lines so far.
struct OpenSection {
    key: Key,
    steps: Steps,
    waits: Quotas,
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
        let (key, value) = first_word(text);
        (glossary.line(key, value)).map_err(|error| stored.error(line, &error))?;
    }
    let mut parser = Parser {
        contents: Contents::default(),
        glossary,
        steps,
        architecture: None,
        program: None,
        open: None,
    };
    let mut last = 1;
    for (line, text) in stored.lines() {
        (parser.line(text)).map_err(|error| stored.error(line, &error))?;
        last = line;
    }
    (parser.close_section()).map_err(|error| stored.error(last, &error))?;
    let mut contents = parser.contents;
    contents.globs.get_or_insert_default();
    v1::migrate(stored, &mut contents);
    Ok(contents)
}

/// The level that a setting's value names.
fn level<L: VariantArray + Copy + Into<&'static str>>(key: &str, value: &str) -> Result<L, String> {
    let known = || L::VARIANTS.iter().copied();
    let found = known().find(|&level| level.into() == value);
    found.ok_or_else(|| unknown(key, value, known().map(Into::into)))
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
        if let Some(name) = text
            .strip_prefix('[')
            .and_then(|rest| rest.strip_suffix(']'))
        {
            return self.open_architecture(name.trim());
        }
        let (key, value) = first_word(text);
        if let Ok(topic) = key.parse() {
            return self.open_section(value, topic);
        }
        if let Ok(kind) = key.parse() {
            return self.step(key, Step::parse(kind, value));
        }
        match key {
            _ if SETTINGS.contains(&key) => self.setting(key, value)?,
            glossary::ENTRY | glossary::PART => self.close_section()?,
            "program" => {
                self.close_section()?;
                self.program = Some(value.into());
            }
            "instances" if !self.contents.settings.counts => {
                return Err("`instances` needs a `counts` line at the top".to_owned());
            }
            "instances" => self.open_for(key)?.instances = Some(positive(key, value)?),
            "repeat" => {
                let (block, times) = (Vec::new(), positive(key, value)?);
                let repeat = &mut self.open_for(key)?.repeat;
                if repeat.replace(OpenRepeat { block, times }).is_some() {
                    return Err("a `repeat` cannot hold another".to_owned());
                }
            }
            "end" => self.close_repeat()?,
            _ => {
                let known = [
                    &SETTINGS,
                    &STRUCTURE[..],
                    Topic::VARIANTS,
                    <Kind as VariantNames>::VARIANTS,
                ];
                return Err(unknown("key", key, known.concat()));
            }
        }
        Ok(())
    }

    fn setting(&mut self, key: &str, value: &str) -> Result<(), String> {
        if self.program.is_some() || self.architecture.is_some() {
            return Err(format!("`{key}` belongs at the top, before any `program`"));
        }
        let contents = &mut self.contents;
        match key {
            "counts" | "by-test" | WINDOW if !value.is_empty() => {
                return Err(format!("`{key}` takes no value"));
            }
            "counts" => contents.settings.counts = true,
            "by-test" => contents.settings.by_test = true,
            WINDOW => contents.globs.get_or_insert_default().profiler_window = true,
            _ if value.is_empty() => return Err(format!("`{key}` needs a value")),
            "strictness" => contents.settings.strictness = level(key, value)?,
            "names" => contents.settings.names = level(key, value)?,
            v1::KEY => {}
            "architectures" => {
                let empty =
                    (value.split_whitespace()).map(|name| (name.into(), Listing::default()));
                contents.architectures.extend(empty);
            }
            option => contents.globs.get_or_insert_default().add(option, value),
        }
        if contents.architectures.len() > MAX_ARCHITECTURES {
            return Err(format!("more than {MAX_ARCHITECTURES} architectures"));
        }
        Ok(())
    }

    fn open_architecture(&mut self, name: &str) -> Result<(), String> {
        self.close_section()?;
        if !self.contents.architectures.contains_key(name) {
            return Err(format!(
                "the `architectures` line does not list `{}`",
                truncate_middle(name, 60)
            ));
        }
        (self.architecture, self.program) = (Some(name.to_owned()), None);
        Ok(())
    }

    fn open_section(&mut self, title: &str, topic: Topic) -> Result<(), String> {
        self.close_section()?;
        if self.contents.architectures.is_empty() {
            return Err("a call needs an `architectures` line before it".to_owned());
        }
        let program = self.program.clone();
        let key = Key {
            program: program.ok_or("a call needs a `program` line before it")?,
            title: title.into(),
            topic,
        };
        self.open = Some(OpenSection {
            key,
            steps: Steps::default(),
            waits: Quotas::new(),
            instances: None,
            repeat: None,
        });
        Ok(())
    }

    fn open_for(&mut self, key: &str) -> Result<&mut OpenSection, String> {
        self.open
            .as_mut()
            .ok_or_else(|| format!("`{key}` needs a `call` or `replay` line before it"))
    }

    fn step(&mut self, key: &str, mut step: Step) -> Result<(), String> {
        let open = self.open_for(key)?;
        if open.key.topic == Topic::WaitsAfter {
            let examples = "`sync stream, 1 each time` or `sync free, 2 in all`";
            let (cause, quota) = step.name.split_once(',').unwrap_or_default();
            let quota = Quota::parse(quota).filter(|_| step.kind == Kind::Sync);
            let quota = quota.ok_or(format!("after a call come host waits, such as {examples}"))?;
            open.waits.insert(cause.trim_end().into(), quota);
            return Ok(());
        }
        if step.kind == Kind::Kernel {
            step.name = self.glossary.resolve(&step.name)?.into();
        }
        let id = self.steps.id(step);
        let open = self.open_for(key)?;
        match &mut open.repeat {
            Some(repeat) => repeat.block.push(id),
            None => open.steps.push([id], 1),
        }
        Ok(())
    }

    fn close_repeat(&mut self) -> Result<(), String> {
        let open = self.open_for("end")?;
        let OpenRepeat { block, times } = open.repeat.take().ok_or("`end` without a `repeat`")?;
        if block.is_empty() {
            return Err("the `repeat` that ends here has no steps".to_owned());
        }
        if times.saturating_mul(block.len() as u64) > MAX_STEPS.saturating_sub(open.steps.len()) {
            let limit = units::number(MAX_STEPS);
            return Err(format!("more than {limit} steps in one call"));
        }
        open.steps.push(block, times);
        Ok(())
    }

    fn close_section(&mut self) -> Result<(), String> {
        let Some(open) = self.open.take() else {
            return Ok(());
        };
        let is_counted = self.contents.settings.counts && open.key.topic != Topic::WaitsAfter;
        let lacks = [
            (open.repeat.is_some(), "`end` for its `repeat`"),
            (open.steps.is_empty() && open.waits.is_empty(), "steps"),
            (is_counted && open.instances.is_none(), "`instances`"),
        ];
        if let Some((_, what)) = lacks.iter().find(|(lacking, _)| *lacking) {
            return Err(format!("{}, above, has no {what}", open.key.title));
        }
        for (name, listing) in &mut self.contents.architectures {
            if self.architecture.as_ref().is_none_or(|only| only == name) {
                let section = listing.sections.entry(open.key.clone()).or_default();
                section.waits.extend(open.waits.clone());
                if !open.steps.is_empty() {
                    let seen = section.sequences.entry(open.steps.clone()).or_default();
                    seen.instances = open.instances;
                }
            }
        }
        Ok(())
    }
}
