//! The options that a snapshot remembers, and how the command line's combine with them.

use std::collections::BTreeSet;

use launchtrace_model::select::Selection;
use launchtrace_model::{Glob, Grouping};

use crate::check::levels::word;
pub use crate::check::levels::{Names, Strictness};
use crate::check::step::spell;

pub(super) const WINDOW: &str = "--profiler-window";

/// What the command line asks of a snapshot. What it leaves open stays as the file has it.
#[derive(Clone, Copy, Debug, Default)]
pub struct Request {
    pub strictness: Option<Strictness>,
    pub counts: Option<bool>,
    pub update: bool,
}

/// The rest of a [`Request`], which only the command line can make.
#[derive(Clone, Debug, Default)]
pub struct Options {
    pub names: Option<Names>,
    pub by_test: Option<bool>,
    pub subset: bool,
    pub grouping: Grouping,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Settings {
    pub strictness: Strictness,
    pub names: Names,
    pub counts: bool,
    pub by_test: bool,
}

impl Settings {
    pub fn with(self, request: Request, options: &Options) -> Self {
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
    pub merge: BTreeSet<String>,
    pub profiler_window: bool,
}

impl Globs {
    /// `--skip` adds to the remembered globs, and the others take their place.
    pub fn with(&self, given: &Selection, grouping: &Grouping) -> Self {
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
            merge: either(&grouping.merge, &self.merge),
            profiler_window: self.profiler_window || grouping.profiler_window,
        }
    }

    pub fn grouping(&self) -> Grouping {
        Grouping {
            merge: self.merge.iter().map(|it| (&**it).into()).collect(),
            profiler_window: self.profiler_window,
        }
    }

    /// The options that decide what the calls are, as it has them, if `other` differs in any.
    pub fn grouped_unlike(&self, other: &Globs) -> Option<String> {
        let [ours, theirs] = [self, other].map(|it| {
            let globs = |option: &str, patterns: &BTreeSet<String>| match patterns.is_empty() {
                true => format!("no {option}"),
                false => {
                    Vec::from_iter(patterns.iter().map(|it| format!("{option} '{it}'"))).join(" ")
                }
            };
            let window = if it.profiler_window { "" } else { "no " };
            [
                globs("--call", &it.call),
                globs("--merge", &it.merge),
                format!("{window}{WINDOW}"),
            ]
        });
        let unlike = Vec::from_iter(ours.into_iter().filter(|it| !theirs.contains(it)));
        (!unlike.is_empty()).then(|| unlike.join(" and "))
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
            ("--merge", &self.merge),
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
        lines.extend(self.profiler_window.then(|| WINDOW.to_owned()));
        lines
    }

    /// Takes in one of those lines.
    pub fn add(&mut self, option: &str, text: &str) {
        let patterns = match option {
            "--call" => &mut self.call,
            "--only" => &mut self.only,
            "--merge" => &mut self.merge,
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
