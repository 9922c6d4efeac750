//! The options that a snapshot remembers, and how the command line's combine with them.

use std::collections::BTreeSet;

use crate::check::step::spell;
pub(crate) use crate::options::levels::Names;
pub use crate::options::levels::Strictness;
use crate::options::levels::word;
use crate::select::{Glob, Selection};

/// What the command line asks of a snapshot. What it leaves open stays as the file has it.
#[derive(Clone, Copy, Debug, Default)]
pub struct Request {
    pub strictness: Option<Strictness>,
    pub counts: Option<bool>,
    pub update: bool,
}

/// The rest of a [`Request`], which only the command line can make.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Options {
    pub names: Option<Names>,
    pub by_test: Option<bool>,
    pub subset: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Settings {
    pub strictness: Strictness,
    pub names: Names,
    pub counts: bool,
    pub by_test: bool,
}

impl Settings {
    pub fn with(self, request: Request, options: Options) -> Self {
        Settings {
            strictness: request.strictness.unwrap_or(self.strictness),
            names: options.names.unwrap_or(self.names),
            counts: request.counts.unwrap_or(self.counts),
            by_test: options.by_test.unwrap_or(self.by_test),
        }
    }

    /// The options that would ask for these, of those in which `other` differs.
    pub fn unlike(self, other: Settings) -> String {
        let [ours, theirs] = [self, other].map(|it| {
            [
                format!("--strictness {}", word(it.strictness)),
                format!("--names {}", word(it.names)),
                format!("--counts={}", it.counts),
                format!("--by-test={}", it.by_test),
            ]
        });
        Vec::from_iter(ours.into_iter().filter(|it| !theirs.contains(it))).join(" ")
    }
}

/// A selection of calls, as the file spells it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct Globs {
    pub call: BTreeSet<String>,
    pub only: BTreeSet<String>,
    pub skip: BTreeSet<String>,
}

impl Globs {
    /// `--call` and `--only` take the place of the remembered ones, and `--skip` adds to them.
    pub fn with(&self, given: &Selection) -> Self {
        let patterns = |globs: &[Glob]| globs.iter().map(Glob::to_string).collect::<BTreeSet<_>>();
        let either = |given: &[Glob], remembered: &BTreeSet<String>| {
            if given.is_empty() {
                remembered.clone()
            } else {
                patterns(given)
            }
        };
        Globs {
            call: either(&given.call, &self.call),
            only: either(&given.only, &self.only),
            skip: &self.skip | &patterns(&given.skip),
        }
    }

    pub fn selection(&self) -> Selection {
        let globs =
            |patterns: &BTreeSet<String>| patterns.iter().map(|it| (&**it).into()).collect();
        Selection {
            call: globs(&self.call),
            only: globs(&self.only),
            skip: globs(&self.skip),
        }
    }

    /// A line for each, such as `--only cub::*`. A glob that a line would change is a JSON string.
    pub fn lines(&self) -> Vec<String> {
        let options = [
            ("--call", &self.call),
            ("--only", &self.only),
            ("--skip", &self.skip),
        ];
        let mut lines = Vec::new();
        for (option, patterns) in options {
            for pattern in patterns {
                let text = if *spell(pattern) == **pattern && decode(pattern) == *pattern {
                    pattern.clone()
                } else {
                    encode(pattern)
                };
                lines.push(format!("{option} {text}"));
            }
        }
        lines
    }

    /// Takes in one of those lines.
    pub fn add(&mut self, option: &str, text: &str) {
        let patterns = match option {
            "--call" => &mut self.call,
            "--only" => &mut self.only,
            _ => &mut self.skip,
        };
        patterns.insert(decode(text));
    }
}

fn encode(pattern: &str) -> String {
    serde_json::Value::from(pattern).to_string()
}

/// Someone who adds a line by hand may quote its glob as in a shell.
fn decode(text: &str) -> String {
    let quoted = text.strip_prefix('\'').and_then(|it| it.strip_suffix('\''));
    serde_json::from_str(text).unwrap_or_else(|_| quoted.unwrap_or(text).to_owned())
}
