//! Digests what tells the instances of a thread's calls apart: where each stands among the others,
//! and which of them it follows. All else in a snapshot is counted by call.
//!
//! A *stretch* is a thread's calls inside one test or outermost range. Outside those, it lasts until the
//! thread has waited for all its calls. Its digests are sums, in which a call is known by its position.

use itertools::Itertools;
use launchtrace_format::StreamKind;
use launchtrace_model::summary::{Aspect, Resource};
use launchtrace_model::{Id, PATH_SEPARATOR, Path, PathNode};
use launchtrace_names::calls::without_build;
use rustc_hash::{FxHashMap, FxHashSet};

use super::places::Places;
use super::script::Script;
use crate::order::Stream;
use crate::sink::Sink;
use crate::tables::Tables;

#[derive(Clone, Copy)]
pub struct Title {
    digest: u64,
    /// The call's path has a test or a range before its name.
    has_parent: bool,
}

impl Title {
    pub fn of(tables: &Tables, call: Id<PathNode>) -> Self {
        let names = PathNode::names(Some(call), &tables.paths.table, &tables.names.table);
        let has_parent = names.len() > 1;
        let title = names.into_iter().map(without_build).join(PATH_SEPARATOR);
        let digest = launchtrace_files::digest(title.as_bytes());
        Title { digest, has_parent }
    }
}

/// An instance of a call, at its first step that is no wait.
pub struct Turn {
    pub call: Id<PathNode>,
    pub title: Title,
    /// Its number among the thread's calls, and that of the call's instance before it or else 0.
    pub number: u64,
    pub previous: u64,
    /// The test or outermost range that is open. A replay has the path of its capture even if none is.
    pub scope: Option<u64>,
    /// It is in the same test or outermost range as the call before it.
    pub shares_scope: bool,
    /// It is not, and the thread has waited for that call.
    pub is_parted: bool,
}

/// The work of the call with this number, on one stream.
#[derive(Clone, Copy)]
pub struct Strand {
    pub number: u64,
    pub stream: u64,
}

pub struct Wait {
    /// What the host has waited for, unless that is everything.
    pub work: Option<Strand>,
    /// The program asked for the wait. An allocator's or a loader's comes and goes.
    pub is_steady: bool,
    /// It is in the same test or outermost range as the latest call.
    pub shares_scope: bool,
}

#[derive(Default)]
pub struct Weave {
    stretch: Stretch,
    /// The last call on each stream, unless a later call or the host has waited for it. The legacy
    /// stream is taken to wait for all others.
    running: FxHashMap<u64, u64>,
    /// A scope that has had no call yet, and the places of its uses so far.
    leading: Option<(u64, Places)>,
}

#[derive(Default)]
struct Stretch {
    first: Option<Id<PathNode>>,
    is_nested: bool,
    /// The numbers of its first call and of its latest.
    start: u64,
    number: u64,
    /// Which calls it has, and their order.
    calls: u64,
    order: u64,
    /// What each call follows, and what each host wait is for.
    edges: u64,
    /// The waits since the latest call's scope ended, which may belong to the next test.
    trailing: u64,
    places: Places,
    first_stream: Option<u64>,
    /// The stream that the latest call is on.
    stream: Option<u64>,
    has_streams: bool,
    has_waits: bool,
    /// Some call is made again, and some comes back after another.
    repeats: bool,
    alternates: bool,
}

pub fn digest(words: [u64; 2]) -> u64 {
    launchtrace_files::digest(words.map(u64::to_le_bytes).as_flattened())
}

pub fn add(sum: &mut u64, part: u64) {
    *sum = sum.wrapping_add(part);
}

/// The sums are mixed once more, since those of several stretches are added up in turn.
pub fn digests(aspect: Aspect, is_nested: bool, [calls, own]: [u64; 2]) -> Resource {
    Resource::Weave {
        aspect,
        is_nested,
        calls: digest([calls, 0]) as u32,
        digest: digest([calls, own]) as u32,
    }
}

/// The edges between the calls of a graph, which has one for each of the script's parts.
/// The call that lists them is the same in whatever order they come.
pub fn of_graph(script: &Script, calls: &[(Id<PathNode>, Title)]) -> (Path, Resource) {
    let listing = calls.iter().min_by_key(|(_, title)| title.digest);
    let mut instances = FxHashMap::<u64, u64>::default();
    let parts = Vec::from_iter(calls.iter().map(|(_, title)| {
        let number = instances.entry(title.digest).or_default();
        *number += 1;
        digest([title.digest, *number])
    }));
    let (mut last_on_chain, mut of_node) = (FxHashMap::default(), FxHashMap::default());
    let mut edges = FxHashSet::default();
    for step in script.steps.iter() {
        let own = parts[step.part as usize];
        let link = (script.links.as_ref()).map(|links| &links[step.node as usize]);
        let before = last_on_chain.insert(link.map_or(0, |link| link.chain), own);
        let awaited = link.iter().flat_map(|link| &link.awaits);
        let earlier = awaited
            .filter_map(|node| of_node.get(node).copied())
            .chain(before);
        edges.extend(
            earlier
                .filter(|&earlier| earlier != own)
                .map(|earlier| digest([earlier, own])),
        );
        if link.is_some_and(|link| link.is_awaited) {
            of_node.insert(step.node, own);
        }
    }
    let calls = parts.into_iter().fold(0, u64::wrapping_add);
    let edges = edges.into_iter().fold(0, u64::wrapping_add);
    (
        listing.map(|&(call, _)| call),
        digests(Aspect::Graph, false, [calls, edges]),
    )
}

impl Weave {
    pub fn enter(&mut self, sink: &mut dyn Sink, turn: Turn) {
        let is_nested = turn.scope.is_some() && turn.title.has_parent;
        let is_over = match self.stretch.is_nested {
            true => !turn.shares_scope,
            false => is_nested || (turn.is_parted && self.running.is_empty()),
        };
        if is_over {
            self.finish(sink);
        }
        let own = &mut self.stretch;
        if own.first.is_none() {
            *own = Stretch {
                first: Some(turn.call),
                is_nested,
                start: turn.number,
                ..Stretch::default()
            };
        }
        own.repeats |= turn.previous >= own.start;
        own.alternates |= turn.previous >= own.start && turn.previous != own.number;
        (own.number, own.stream) = (turn.number, None);
        add(&mut own.calls, turn.title.digest);
        add(
            &mut own.order,
            digest([turn.title.digest, own.number - own.start]),
        );
        own.has_waits |= own.trailing != 0;
        add(&mut own.edges, std::mem::take(&mut own.trailing));
        if let Some((_, places)) = self.leading.take().filter(|own| Some(own.0) == turn.scope) {
            own.places.append(places);
        }
    }

    /// The places of the uses in a scope. `has_call` says that the latest call is in it.
    pub fn places(&mut self, scope: u64, has_call: bool) -> &mut Places {
        if has_call && self.stretch.first.is_some() {
            return &mut self.stretch.places;
        }
        self.leading.take_if(|leading| leading.0 != scope);
        &mut self.leading.get_or_insert((scope, Places::default())).1
    }

    /// A digest of where this work stands in the stretch.
    pub fn positions(&self, works: impl Iterator<Item = Strand>) -> u64 {
        (works.filter_map(|work| work.number.checked_sub(self.stretch.start)))
            .map(|position| digest([position, 1]))
            .fold(0, u64::wrapping_add)
    }

    /// The latest call has had so many more steps.
    #[inline]
    pub fn advance(&mut self, steps: u64) {
        self.stretch.places.turns += steps;
    }

    /// The latest call has a step on this stream. `before` gives the work that was last on it.
    #[inline]
    pub fn step(&mut self, stream: Stream, before: impl FnOnce() -> Option<Strand>) {
        self.advance(1);
        let own = &mut self.stretch;
        if own.stream.replace(stream.id) != Some(stream.id) {
            own.has_streams |= *own.first_stream.get_or_insert(stream.id) != stream.id;
            match stream.kind {
                StreamKind::Legacy => self.forget_running(),
                _ => drop(self.running.insert(stream.id, own.number)),
            }
            before()
                .into_iter()
                .for_each(|earlier| self.follow(earlier));
        }
    }

    /// The latest call comes after this work, by a stream or an event.
    pub fn follow(&mut self, earlier: Strand) {
        let own = &mut self.stretch;
        if (own.start..own.number).contains(&earlier.number) {
            let edge = [own.number, earlier.number].map(|number| number - own.start);
            add(&mut own.edges, digest(edge));
        }
        if own.stream != Some(earlier.stream) {
            self.cover(earlier);
        }
    }

    pub fn wait(&mut self, wait: Wait) {
        match wait.work {
            Some(work) => self.cover(work),
            None => self.forget_running(),
        }
        let own = &mut self.stretch;
        let end = (wait.work).map_or(Some(u64::MAX), |work| work.number.checked_sub(own.start));
        if let Some(end) = end.filter(|_| wait.is_steady) {
            own.has_waits |= wait.shares_scope;
            let sum = match wait.shares_scope {
                true => &mut own.edges,
                false => &mut own.trailing,
            };
            add(sum, digest([!(own.number - own.start), end]));
        }
    }

    fn cover(&mut self, work: Strand) {
        if self.running.get(&work.stream) == Some(&work.number) {
            self.running.remove(&work.stream);
        }
    }

    pub fn forget_running(&mut self) {
        self.running.clear();
        self.running.shrink_to(1);
    }

    /// Ends the stretch, and hands on those of its digests that say more than the counts do.
    pub fn finish(&mut self, sink: &mut dyn Sink) {
        self.forget_running();
        let ended = std::mem::take(&mut self.stretch);
        let mut hand_on = |aspect, calls, own| {
            sink.range_use(ended.first, digests(aspect, ended.is_nested, [calls, own]));
        };
        // Calls outside all ranges may be tests, which run in any order.
        if ended.alternates && ended.is_nested {
            hand_on(Aspect::Order, ended.calls, ended.order);
        }
        let says_more = match ended.repeats {
            true => ended.has_streams || (ended.has_waits && ended.is_nested),
            false => ended.has_streams && ended.has_waits && ended.number > ended.start,
        };
        if says_more {
            hand_on(Aspect::Streams, ended.order, ended.edges);
        }
        if let Some([subject, places]) = ended.places.digests(ended.order) {
            hand_on(Aspect::Uses, subject, places);
        }
    }
}
