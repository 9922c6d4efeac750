//! Follows the events that one thread records or awaits for another thread's calls.

use launchtrace_model::summary::Resource;
use launchtrace_model::{Id, Path, PathNode};
use rustc_hash::{FxHashMap, FxHashSet};

use super::last_steps::{LastSteps, remember};
use super::thread::ThreadId;
use crate::order::{Awaited, Stream};
use crate::sink::Sink;

/// A selected call, at one of its steps.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Launcher {
    pub call: Id<PathNode>,
    /// The thread that the call is made for.
    pub thread: ThreadId,
    /// An autograd thread makes the call, and has no [order of its own](super::events).
    pub is_delegated: bool,
}

/// The way from a step to an event, or to a stream that has been made to wait.
#[derive(Clone, Copy)]
struct Route {
    start: Launcher,
    /// The stream of that step, and its number among the process's.
    start_stream: u64,
    number: u64,
    /// The thread that led the route to its latest stream.
    holder: ThreadId,
    /// The first thread but the launcher to take the route up from a stream where another had left it.
    taker: Option<ThreadId>,
    /// The last thread to leave it to another in that way.
    giver: Option<ThreadId>,
}

impl Route {
    fn taken_up_by(self, thread: ThreadId) -> Self {
        if self.holder == thread {
            return self;
        }
        Route {
            taker: (self.taker).or((thread != self.start.thread).then_some(thread)),
            giver: Some(self.holder),
            ..self
        }
    }
}

/// An order between a call and a later call, or else a host wait, in this pytest test.
#[derive(PartialEq, Eq, Hash)]
struct Handover {
    test: Path,
    from: Id<PathNode>,
    to: Path,
    /// Each thread in between, with the call that would make it a peer of the thread at that end.
    go_betweens: [Option<(ThreadId, Id<PathNode>)>; 2],
}

#[derive(Default)]
pub struct Handovers {
    steps: u64,
    /// The last step on each stream, with its number.
    last: LastSteps<(Launcher, u64)>,
    /// The last step that each thread has seen end, on one stream or else on all.
    waited: FxHashMap<(ThreadId, Option<u64>), u64>,
    recorded: FxHashMap<u64, Vec<Route>>,
    /// What each stream has been made to wait for since its last step.
    awaited: FxHashMap<u64, Vec<Route>>,
    found: FxHashSet<Handover>,
    /// The calls that each thread makes.
    made: FxHashSet<(ThreadId, Id<PathNode>)>,
}

impl Handovers {
    #[inline]
    pub fn step(&mut self, test: Path, launcher: Launcher, stream: Stream) {
        self.steps += 1;
        let before = self.last.replace(stream, (launcher, self.steps));
        if before.is_none_or(|(before, _)| before != launcher) {
            self.made.insert((launcher.thread, launcher.call));
        }
        if !self.awaited.is_empty() {
            for route in self.awaited.remove(&stream.id).into_iter().flatten() {
                if self.is_needed(&route, launcher.thread) {
                    self.arrive(test, route.taken_up_by(launcher.thread), Some(launcher));
                }
            }
        }
    }

    /// An event that is recorded for a whole context has no stream.
    pub fn record(&mut self, thread: ThreadId, stream: Option<Stream>, event: u64) {
        let routes = stream.into_iter().flat_map(|stream| {
            let last = self
                .last
                .before(stream)
                .map(|(start_stream, (start, number))| Route {
                    number,
                    start,
                    start_stream,
                    holder: start.thread,
                    taker: None,
                    giver: None,
                });
            let awaited = self.awaited.get(&stream.id).into_iter().flatten();
            awaited.copied().chain(last)
        });
        let needed = routes.filter(|route| self.is_needed(route, thread));
        let routes = needed.map(|route| route.taken_up_by(thread)).collect();
        self.recorded.insert(event, routes);
    }

    /// The thread makes a stream wait for an event.
    pub fn follow(&mut self, holder: ThreadId, stream: u64, event: u64) {
        for &route in self.recorded.get(&event).into_iter().flatten() {
            let awaited = self.awaited.entry(stream).or_default();
            remember(awaited, Route { holder, ..route }, |route| route.start);
        }
    }

    pub fn wait(&mut self, test: Path, thread: ThreadId, awaited: Awaited) {
        let routes = match awaited {
            Awaited::Stream(stream) => {
                let routes = self.awaited.get(&stream.id).into_iter().flatten();
                routes.map(|route| route.taken_up_by(thread)).collect()
            }
            Awaited::Event(event) => self.recorded.get(&event).cloned().unwrap_or_default(),
            Awaited::Everything => Vec::new(),
        };
        for route in routes {
            if self.is_needed(&route, thread) {
                self.arrive(test, route, None);
                self.waited
                    .insert((thread, Some(route.start_stream)), route.number);
            }
        }
        match awaited {
            Awaited::Stream(stream) => self.waited.insert((thread, Some(stream.id)), self.steps),
            Awaited::Everything => self.waited.insert((thread, None), self.steps),
            Awaited::Event(_) => None,
        };
    }

    /// No order lasts from one test into the next.
    pub fn part(&mut self) {
        (self.last, self.awaited, self.waited) = Default::default();
    }

    /// Whether a route still orders anything for this thread. The wait of a thread that has no part
    /// in it comes when the schedule says, and so does not count.
    fn is_needed(&self, route: &Route, thread: ThreadId) -> bool {
        let has_waited = |thread| {
            let seen = [None, Some(route.start_stream)].map(|on| self.waited.get(&(thread, on)));
            seen.into_iter().any(|seen| seen >= Some(&route.number))
        };
        ![route.start.thread, thread].into_iter().any(has_waited)
    }

    fn arrive(&mut self, test: Path, route: Route, end: Option<Launcher>) {
        let start = route.start;
        let is_delegated = start.is_delegated || end.is_some_and(|end| end.is_delegated);
        if end == Some(start) || (route.giver.is_none() && !is_delegated) {
            return;
        }
        let giver = (route.giver.zip(end)).filter(|(giver, end)| *giver != end.thread);
        self.found.insert(Handover {
            test,
            from: start.call,
            to: end.map(|end| end.call),
            go_betweens: [
                route.taker.map(|taker| (taker, start.call)),
                giver.map(|(giver, end)| (giver, end.call)),
            ],
        });
    }

    /// Threads that make the same call are peers, and which of them was last on a stream follows
    /// the schedule. So an order is left out if a thread in between makes one of its calls too.
    pub fn finish(self, sink: &mut dyn Sink) {
        for handover in self.found {
            let Handover { test, from, to, .. } = handover;
            let mut go_betweens = handover.go_betweens.iter().flatten();
            if !go_betweens.any(|peer| self.made.contains(peer)) {
                sink.range_use(test, Resource::Handover { from, to });
            }
        }
    }
}
