//! The options that a snapshot remembers, and how the command line's combine with them.

use std::collections::BTreeSet;

use itertools::Itertools;
use launchtrace_model::select::Selection;
use launchtrace_model::{Glob, Grouping};

use crate::check::facts::{Fact, Facts, Names, Strictness};
use crate::check::step::spell;

pub const WINDOW: &str = "--profiler-window";

/// What the command line asks of a snapshot. What it leaves open stays as the file has it.
#[derive(Clone)]
pub struct Options {
    pub strictness: Option<Strictness>,
    pub names: Option<Names>,
    pub ignored: Facts,
    pub counts: Option<bool>,
    pub by_test: Option<bool>,
    pub selection: Selection,
    pub grouping: Grouping,
    pub subset: bool,
    pub update: bool,
    pub widen: bool,
}

#[derive(Clone, Default)]
pub struct Settings {
    pub strictness: Strictness,
    pub names: Names,
    pub ignored: Facts,
    pub counts: bool,
    pub by_test: bool,
}

impl Settings {
    pub fn with(&self, options: &Options) -> Self {
        let strictness = options.strictness.unwrap_or(self.strictness);
        let mut ignored = &self.ignored | &options.ignored;
        match options.counts {
            Some(true) => ignored.remove(&Fact::Counts),
            Some(false) => ignored.insert(Fact::Counts),
            None => false,
        };
        let counts = options.counts.unwrap_or(self.counts) && !ignored.contains(&Fact::Counts);
        Settings {
            strictness,
            ignored: &ignored & &strictness.facts(),
            names: options.names.unwrap_or(self.names),
            counts: counts && strictness != Strictness::Stable,
            by_test: options.by_test.unwrap_or(self.by_test),
        }
    }

    pub fn is_stable(&self) -> bool {
        self.strictness == Strictness::Stable
    }

    pub fn facts(&self) -> Facts {
        let mut facts = &self.strictness.facts() - &self.ignored;
        if self.names == Names::Whole {
            facts.extend([Fact::DistinguishingArguments, Fact::WholeNames]);
        }
        facts.extend(self.counts.then_some(Fact::Counts));
        facts
    }

    /// The command line that asks for these settings.
    pub fn options(&self) -> Vec<String> {
        vec![
            format!("--strictness {}", self.strictness),
            format!("--names {}", self.names),
            format!("--counts={}", self.facts().contains(&Fact::Counts)),
            match self.ignored.is_empty() {
                true => "no --ignore".to_owned(),
                false => self
                    .ignored
                    .iter()
                    .map(|fact| format!("--ignore {fact}"))
                    .join(" "),
            },
            format!("--by-test={}", self.by_test),
        ]
    }
}

type Patterns = BTreeSet<String>;

/// A selection of calls, as the file spells it.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Globs {
    pub call: Patterns,
    pub only: Patterns,
    pub skip: Patterns,
    pub merge: Patterns,
    pub profiler_window: bool,
}

fn compile(patterns: &Patterns) -> Vec<Glob> {
    patterns.iter().cloned().map(Glob::from).collect()
}

impl Globs {
    /// Adds the command line's `--skip` to these globs. Its other globs take their place.
    pub fn with(mut self, options: &Options) -> Self {
        let replaced = [
            (&mut self.call, &options.selection.call),
            (&mut self.only, &options.selection.only),
            (&mut self.merge, &options.grouping.merge),
        ];
        for (patterns, given) in replaced.into_iter().filter(|(_, given)| !given.is_empty()) {
            *patterns = given.iter().map(Glob::to_string).collect();
        }
        (self.skip).extend(options.selection.skip.iter().map(Glob::to_string));
        self.profiler_window |= options.grouping.profiler_window;
        self
    }

    pub fn grouping(&self) -> Grouping {
        Grouping {
            merge: compile(&self.merge),
            profiler_window: self.profiler_window,
        }
    }

    pub fn selection(&self) -> Selection {
        Selection {
            call: compile(&self.call),
            only: compile(&self.only),
            skip: compile(&self.skip),
        }
    }

    /// The options that decide what the calls are, such as `--call 'sort'` and `no --merge`.
    pub fn grouping_options(&self) -> Vec<String> {
        let spell = |option: &str, patterns: &Patterns| match patterns.is_empty() {
            true => format!("no {option}"),
            false => (patterns.iter().map(|glob| format!("{option} '{glob}'"))).join(" "),
        };
        let no = if self.profiler_window { "" } else { "no " };
        vec![
            spell("--call", &self.call),
            spell("--merge", &self.merge),
            format!("{no}{WINDOW}"),
        ]
    }

    /// The file's line for each glob, such as `--only cub::*`.
    pub fn lines(&self) -> Vec<String> {
        let options = [
            ("--call", &self.call),
            ("--only", &self.only),
            ("--skip", &self.skip),
            ("--merge", &self.merge),
        ];
        let mut lines = Vec::new();
        for (option, patterns) in options {
            lines.extend(
                patterns
                    .iter()
                    .map(|glob| format!("{option} {}", quote(glob))),
            );
        }
        lines.extend(self.profiler_window.then(|| WINDOW.to_owned()));
        lines
    }

    /// Takes in the glob of one such line.
    pub fn add(&mut self, option: &str, text: &str) {
        let patterns = match option {
            "--call" => &mut self.call,
            "--only" => &mut self.only,
            "--merge" => &mut self.merge,
            _ => &mut self.skip,
        };
        patterns.insert(unquote(text).unwrap_or_else(|| text.to_owned()));
    }
}

/// A glob as it stands, or as a JSON string if it would not read back.
fn quote(glob: &str) -> String {
    if *spell(glob) == *glob && unquote(glob).is_none() {
        return glob.to_owned();
    }
    serde_json::Value::from(glob).to_string()
}

/// The glob inside the quotes, if the text is all one quoted string. An update writes double
/// quotes, and someone who adds a line by hand may use a shell's single ones.
fn unquote(text: &str) -> Option<String> {
    match text.split_at_checked(1)? {
        ("\"", _) => serde_json::from_str(text).ok(),
        ("'", rest) => rest.strip_suffix('\'').map(str::to_owned),
        _ => None,
    }
}
