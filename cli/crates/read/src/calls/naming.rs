//! Turns the names of ranges and tests into those that calls fold by.

use std::cell::RefCell;
use std::cmp::Reverse;

use launchtrace_model::{Glob, Id, Name, Path, PathNode, Request};
use launchtrace_names as names;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::tables::Tables;

pub struct Naming<'a> {
    request: &'a Request,
    /// Each glob of `--merge` with its text. The longest is first, so that their order means nothing.
    merged: Vec<(String, &'a Glob)>,
    /// The parts of each `--call DOMAIN@NAME`.
    in_domains: Vec<(Glob, Glob)>,
    numbered: RefCell<Numbered>,
    /// What the first names have been turned into.
    known: RefCell<FxHashMap<Box<str>, Named>>,
}

const MOST_KNOWN: usize = 4096;

/// The most names of one process that are kept apart though they differ only in their numbers.
/// Ranges that launch nothing take at most two thirds of those.
const MOST_NUMBERED: usize = 15_000;

/// The names with numbers that are kept, and how many there are of each pattern.
#[derive(Default)]
struct Numbered {
    kept: FxHashSet<Box<str>>,
    counts: FxHashMap<String, usize>,
}

impl Numbered {
    /// The pattern that stands for a name, if there is no room for the name itself.
    fn overflow(&mut self, name: &str) -> Option<String> {
        if !name.bytes().any(|byte| byte.is_ascii_digit()) || self.kept.contains(name) {
            return None;
        }
        let pattern = names::calls::without_numbers(name);
        if self.counts.get(&pattern) == Some(&MOST_NUMBERED) {
            return Some(pattern);
        }
        *self.counts.entry(pattern).or_default() += 1;
        self.kept.insert(name.into());
        None
    }
}

/// The ranges around something, by the names that it folds by and by those that the program gave.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Trail {
    pub path: Path,
    /// The path as the program gave it, if [`Request::raw_names`] asks.
    pub raw: Path,
}

/// A name as calls fold by it, and as the program gave it.
#[derive(Clone, Copy)]
pub struct Named {
    pub name: Id<Name>,
    pub raw: Option<Id<Name>>,
}

impl<'a> Naming<'a> {
    pub fn new(request: &'a Request) -> Self {
        let globs = request.grouping.merge.iter();
        let mut merged = Vec::from_iter(globs.map(|glob| (glob.to_string(), glob)));
        merged.sort_by_key(|(text, _)| Reverse((text.len(), text.clone())));
        Naming {
            request,
            merged,
            in_domains: request.calls.iter().filter_map(Glob::in_domain).collect(),
            numbered: RefCell::default(),
            known: RefCell::default(),
        }
    }

    pub fn name(&self, tables: &mut Tables, raw: &str) -> Named {
        let mut known = self.known.borrow_mut();
        known.get(raw).copied().unwrap_or_else(|| {
            let named = self.name_anew(tables, raw);
            if known.len() < MOST_KNOWN {
                known.insert(raw.into(), named);
            }
            named
        })
    }

    fn name_anew(&self, tables: &mut Tables, raw: &str) -> Named {
        let request = self.request;
        let bare = names::calls::without_counters(raw);
        let matches = |(_, glob): &&(String, &Glob)| glob.matches(&bare) || glob.matches(raw);
        let name = match self.merged.iter().find(matches) {
            // What `--call` chose has to be found under a name that it matches.
            Some((glob, _)) if !self.is_chosen_only_as(raw, glob) => glob,
            _ if self.is_chosen_only_as(raw, &bare) => raw,
            _ => &*bare,
        };
        let pattern = (self.numbered.borrow_mut().overflow(name))
            .filter(|pattern| !self.is_chosen_only_as(raw, pattern));
        Named {
            name: tables.names.id_of(pattern.as_deref().unwrap_or(name)),
            raw: request.raw_names.then(|| tables.names.id_of(raw)),
        }
    }

    /// Whether `--call` matches the name in any of its forms.
    pub fn is_chosen(&self, domain: Option<&str>, raw: &str) -> bool {
        let calls = &self.request.calls;
        !calls.is_empty() && {
            let bare = names::calls::without_counters(raw);
            let in_domain = self
                .in_domains
                .iter()
                .filter(|(glob, _)| domain.is_some_and(|domain| glob.matches(domain)));
            let mut globs = calls.iter().chain(in_domain.map(|(_, name)| name));
            globs.any(|glob| glob.matches(raw) || glob.matches(&bare))
        }
    }

    fn is_chosen_only_as(&self, raw: &str, other: &str) -> bool {
        let is_matched = |name| self.request.calls.iter().any(|glob| glob.matches(name));
        is_matched(raw) && !is_matched(other)
    }
}

impl Trail {
    /// The trail that goes on into a range. `raw` is needed only where it is another name.
    pub fn enter(
        self,
        tables: &mut Tables,
        naming: &Naming<'_>,
        name: Id<Name>,
        raw: Option<Id<Name>>,
    ) -> Trail {
        let mut node = |parent, name| tables.paths.id(PathNode { parent, name });
        Trail {
            path: Some(node(self.path, name)),
            raw: (naming.request.raw_names).then(|| node(self.raw, raw.unwrap_or(name))),
        }
    }

    /// The ranges that both start with.
    pub fn in_common(self, tables: &Tables, other: Trail) -> Trail {
        Trail {
            path: common_path(tables, self.path, other.path),
            raw: common_path(tables, self.raw, other.raw),
        }
    }
}

fn common_path(tables: &Tables, mut first: Path, mut second: Path) -> Path {
    // A node is always made after its parent, so the later of two cannot be the other's ancestor.
    while first != second {
        let later = if first > second {
            &mut first
        } else {
            &mut second
        };
        *later = later.and_then(|node| tables.paths.table[node].parent);
    }
    first
}
