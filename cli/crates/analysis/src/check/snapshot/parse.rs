//! Reads a snapshot's text. Indentation, blank lines and `#` comments mean nothing.

use std::collections::BTreeMap;

use launchtrace_files::snapshot::{Stored, first_word};
use launchtrace_model::{Id, Interner, Text};
use launchtrace_names::without_const_parameters;
use launchtrace_text::cut::truncate_middle;
use launchtrace_text::spelling::unknown;
use launchtrace_text::units;
use strum::{VariantArray, VariantNames};

use super::contents::{Contents, Key, Listing, Topic};
use super::glossary::{self, Glossary};
use super::settings::WINDOW;
use super::v1;
use super::variation::FREEABLE;
use crate::check::detail::Detail;
use crate::check::facts::{Fact, Facts, IGNORABLE, Names, Strictness};
use crate::check::quota::{Quota, Quotas};
use crate::check::step::{Kind, Step, Steps};

const MAX_ARCHITECTURES: usize = 64;
/// The most steps in one sequence, with its repeats.
const MAX_STEPS: u64 = 1_000_000_000_000;
/// The first word of the line that lists the architectures which were recorded by release 0.1.
pub const WITHOUT_USAGE: &str = "recorded-by-0.1";
const SETTINGS: [&str; 13] = [
    WITHOUT_USAGE,
    "ignore",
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
const STRUCTURE: [&str; 9] = [
    "sms",
    "free",
    "optional",
    "on",
    "program",
    "instances",
    "repeat",
    "end",
    glossary::ENTRY,
];

struct Parser<'a> {
    contents: Contents,
    glossary: Glossary,
    steps: &'a mut Interner<Step>,
    /// The architecture whose heading came last. The calls before any heading belong to all.
    architecture: Option<String>,
    program: Option<Text>,
    /// The SMs of each architecture's sections, where they do not give their own.
    sms: BTreeMap<String, u32>,
    open: Option<OpenSection>,
}

/// The heading that is being read, and its lines so far.
struct OpenSection {
    key: Key,
    steps: Steps,
    waits: Quotas,
    instances: Option<u64>,
    is_optional: bool,
    free: Facts,
    sms: Option<u32>,
    /// The stream of all its steps, if they share one other than the main stream.
    stream: Option<Detail>,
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
        sms: BTreeMap::new(),
        open: None,
    };
    // A file that does not say is older than the level that is now the default.
    parser.contents.settings.strictness = Strictness::Block;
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

/// The facts that a line lists, which must be among those `known`.
fn facts(value: &str, known: &[Fact]) -> Result<Facts, String> {
    let words = value.split([',', ' ']).filter(|word| !word.is_empty());
    words.map(|word| one_of("fact", word, known)).collect()
}

fn one_of<L: Copy + Into<&'static str>>(key: &str, value: &str, known: &[L]) -> Result<L, String> {
    let known = || known.iter().copied();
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
        // A step with no name has its first comma straight after its kind.
        let word = key.trim_end_matches(',');
        if let Ok(kind) = word.parse() {
            return self.step(word, Step::parse(kind, text[word.len()..].trim_start()));
        }
        match key {
            _ if SETTINGS.contains(&key) => self.setting(key, value)?,
            glossary::ENTRY | glossary::PART => self.close_section()?,
            "program" => {
                self.close_section()?;
                self.program = Some(value.into());
            }
            "sms" => {
                let (count, place) = first_word(value);
                let sms = u32::try_from(positive(key, count)?).unwrap_or(u32::MAX);
                match first_word(place) {
                    ("on", architecture) => drop(self.sms.insert(architecture.into(), sms)),
                    _ => self.open_for(key)?.sms = Some(sms),
                }
            }
            "free" => self.open_for(key)?.free.extend(facts(value, &FREEABLE)?),
            "optional" => self.open_for(key)?.is_optional = true,
            "on" => {
                let stream = Detail::parse(text).ok_or("`on` needs `default` or `per-thread`")?;
                self.open_for(key)?.stream = Some(stream);
            }
            "instances"
                if !self.contents.settings.facts().contains(&Fact::Counts)
                    && !self.contents.settings.is_stable() =>
            {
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
                let known = [&SETTINGS, &STRUCTURE[..], Topic::VARIANTS, Kind::VARIANTS];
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
            "strictness" => {
                contents.settings.strictness = one_of(key, value, Strictness::VARIANTS)?
            }
            "names" => contents.settings.names = one_of(key, value, Names::VARIANTS)?,
            "ignore" => contents.settings.ignored.extend(facts(value, &IGNORABLE)?),
            WITHOUT_USAGE => {
                for name in value.split_whitespace() {
                    let listing = contents.architectures.entry(name.into()).or_default();
                    listing.omitted.insert(Fact::Usage);
                }
            }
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
            is_optional: false,
            free: Facts::new(),
            sms: None,
            stream: None,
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
        step = step.with(open.stream.clone());
        if step.kind == Kind::Kernel {
            step.name = without_const_parameters(self.glossary.resolve(&step.name)?).into();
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
        let is_counted = self.contents.settings.facts().contains(&Fact::Counts)
            && open.key.has_counts()
            && !open.is_optional
            && !open.free.contains(&Fact::Counts);
        let lacks = [
            (open.repeat.is_some(), "`end` for its `repeat`"),
            (
                open.steps.is_empty() && open.waits.is_empty() && open.free.is_empty(),
                "steps",
            ),
            (is_counted && open.instances.is_none(), "`instances`"),
        ];
        if let Some((_, what)) = lacks.iter().find(|(lacking, _)| *lacking) {
            return Err(format!("{}, above, has no {what}", open.key.title));
        }
        for (name, listing) in &mut self.contents.architectures {
            if self.architecture.as_ref().is_none_or(|only| only == name) {
                let section = listing.sections.entry(open.key.clone()).or_default();
                section.waits.extend(open.waits.clone());
                section.free.extend(&open.free);
                let sms = open.sms.or(self.sms.get(name).copied());
                section.sms = sms.filter(|_| open.key.has_sizes()).unwrap_or(0);
                if !open.steps.is_empty() {
                    let seen = section.sequences.entry(open.steps.clone()).or_default();
                    seen.instances = open.instances.filter(|_| is_counted);
                    seen.is_optional = open.is_optional;
                }
            }
        }
        Ok(())
    }
}
