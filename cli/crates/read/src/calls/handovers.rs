//! Follows the events that one thread records or awaits for another thread's calls.

use std::collections::{BTreeMap, BTreeSet};

use launchtrace_model::summary::{Predecessor, Resource};
use launchtrace_model::{Id, Path, PathNode};
use rustc_hash::{FxHashMap, FxHashSet};

use super::last_steps::{CallStep, LastSteps, are_tied, remember};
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

#[derive(Clone, Copy)]
struct Step {
    launcher: Launcher,
    stream: Stream,
    /// Its number among the process's steps.
    number: u64,
}

impl CallStep for Step {
    fn call(&self) -> Id<PathNode> {
        self.launcher.call
    }

    fn thread(&self) -> ThreadId {
        self.launcher.thread
    }
}

/// The way from a step to an event, or to a stream that has been made to wait.
#[derive(Clone, Copy)]
struct Route {
    start: Step,
    /// The thread that recorded the route's first event, and how many steps the process had made by then.
    recorder: ThreadId,
    recorded_after: u64,
    /// Another thread had gone on with the call on its stream by the time that the recorder awaited the event.
    is_stale: bool,
    /// The thread that recorded that event had made another call on the stream since the step.
    is_incidental: bool,
    /// The thread that led the route to its latest stream.
    holder: ThreadId,
    /// The first thread but the launcher to take the route up from a stream, or to leave it on one for another.
    go_between: Option<ThreadId>,
}

impl Route {
    fn taken_up_by(mut self, thread: ThreadId) -> Self {
        if self.holder != thread {
            let mut others = [self.holder, thread].into_iter();
            let other = others.find(|&other| other != self.start.launcher.thread);
            self.go_between = self.go_between.or(other);
        }
        self
    }
}

/// An order between a call and a later call, or else a host wait, in this pytest test.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Order {
    test: Path,
    from: Id<PathNode>,
    to: Path,
}

/// One way in which an order came about.
#[derive(PartialEq, Eq, Hash)]
struct Handover {
    order: Order,
    /// The threads at its start and its end, and the one in between.
    threads: [ThreadId; 3],
    is_stale: bool,
    /// The event was for this order, and no host wait had given it by then.
    is_needed: bool,
}

/// What the handovers of one order have shown between them.
#[derive(Default)]
struct Shown {
    has_fresh: bool,
    needs_fresh: bool,
    needs_stale: bool,
}

#[derive(Default)]
pub struct Handovers {
    steps: u64,
    last: LastSteps<Step>,
    /// The last step that each thread or else any has seen end, on one stream or else on all.
    waited: BTreeMap<(Option<ThreadId>, Option<u64>), u64>,
    /// The steps of other streams that each stream has followed, each with the number of its follower.
    followed: FxHashMap<u64, Vec<(Step, u64)>>,
    recorded: FxHashMap<u64, Vec<Route>>,
    /// What each stream has been made to wait for since its last step.
    awaited: FxHashMap<u64, Vec<Route>>,
    found: FxHashSet<Handover>,
    /// The calls that each thread makes. No call stands for its waits for events, on the host or in a stream.
    made: BTreeSet<(ThreadId, Path)>,
}

impl Handovers {
    #[inline]
    pub fn step(&mut self, test: Path, launcher: Launcher, stream: Stream) {
        let number = self.steps + 1;
        if !self.awaited.is_empty() {
            for route in self.awaited.remove(&stream.id).into_iter().flatten() {
                let route = route.taken_up_by(launcher.thread);
                self.arrive(test, route, launcher.thread, Some(launcher));
                self.note_follower(route.start, stream.id, number);
            }
        }
        self.steps = number;
        let step = Step {
            launcher,
            stream,
            number,
        };
        let before = self.last.replace(stream, step);
        if before.is_none_or(|before| before.launcher != launcher) {
            self.made.insert((launcher.thread, Some(launcher.call)));
        }
        if let Some(before) = before
            && before.stream.id != stream.id
            && are_tied(before.stream, stream)
        {
            self.note_follower(before, stream.id, number);
        }
    }

    fn note_follower(&mut self, earlier: Step, stream: u64, number: u64) {
        let followed = self.followed.entry(stream).or_default();
        remember(followed, (earlier, number), |(step, _)| step.stream.id);
    }

    /// An event that is recorded for a whole context has no stream.
    pub fn record(&mut self, thread: ThreadId, stream: Option<Stream>, event: u64) {
        let routes = stream.into_iter().flat_map(|stream| {
            let own = self
                .last
                .before(stream)
                .find(|step| step.thread() == thread);
            let recorded_after = self.steps;
            let last = self.last.before(stream).map(move |start| Route {
                is_incidental: own
                    .is_some_and(|own| own.number > start.number && own.call() != start.call()),
                start,
                recorder: thread,
                recorded_after,
                is_stale: false,
                holder: start.launcher.thread,
                go_between: None,
            });
            let awaited = self.awaited.get(&stream.id).into_iter().flatten();
            awaited.copied().chain(last)
        });
        let open = routes.filter(|route| self.is_open(route, thread));
        let routes = open.map(|route| route.taken_up_by(thread)).collect();
        self.recorded.insert(event, routes);
    }

    /// The thread makes a stream wait for an event.
    pub fn follow(&mut self, holder: ThreadId, stream: u64, event: u64) {
        self.made.insert((holder, None));
        for &route in self.recorded.get(&event).into_iter().flatten() {
            let route = self.awaited_by(holder, route);
            let awaited = self.awaited.entry(stream).or_default();
            remember(awaited, Route { holder, ..route }, |route| {
                (route.start.launcher, route.start.stream.id)
            });
        }
    }

    /// Between two things that different threads do, the schedule decides what else is done.
    fn awaited_by(&self, thread: ThreadId, mut route: Route) -> Route {
        let is_missed = |Step {
                             launcher, number, ..
                         }| {
            (launcher.call == route.start.call() && number > route.recorded_after)
                && (launcher.thread != thread || launcher.is_delegated)
        };
        let has_missed =
            thread == route.recorder && self.last.before(route.start.stream).any(is_missed);
        route.is_stale |= has_missed;
        route
    }

    pub fn wait(&mut self, test: Path, thread: ThreadId, awaited: Awaited) {
        let (routes, ended) = match awaited {
            Awaited::Stream(stream) => {
                let routes = self.awaited.get(&stream.id).into_iter().flatten();
                let routes = routes.map(|route| route.taken_up_by(thread));
                (routes.collect(), Some(Some(stream.id)))
            }
            Awaited::Event(event) => {
                self.made.insert((thread, None));
                let routes = self.recorded.get(&event).into_iter().flatten();
                (
                    routes
                        .map(|&route| self.awaited_by(thread, route))
                        .collect(),
                    None,
                )
            }
            Awaited::Everything => (Vec::new(), Some(None)),
        };
        (routes.iter()).for_each(|&route| self.arrive(test, route, thread, None));
        let starts =
            (routes.iter()).map(|Route { start, .. }| (Some(start.stream.id), start.number));
        let mut ended = Vec::from_iter(starts.chain(ended.map(|stream| (stream, self.steps))));
        for &(stream, number) in &ended {
            self.note_wait(Some(thread), stream, number);
        }
        while let Some((stream, number)) = ended.pop() {
            self.note_wait(None, stream, number);
            if let Some(followed) = stream.and_then(|stream| self.followed.get_mut(&stream)) {
                let earlier = followed.extract_if(.., |&mut (_, follower)| follower <= number);
                ended.extend(earlier.map(|(step, _)| (Some(step.stream.id), step.number)));
            }
        }
    }

    fn note_wait(&mut self, thread: Option<ThreadId>, stream: Option<u64>, number: u64) {
        let seen = self.waited.entry((thread, stream)).or_default();
        *seen = number.max(*seen);
    }

    /// No order lasts from one test into the next.
    pub fn part(&mut self) {
        (self.last, self.awaited, self.waited, self.followed) = Default::default();
    }

    fn has_waited(&self, thread: Option<ThreadId>, step: &Step) -> bool {
        let mut streams = [None, Some(step.stream.id)].into_iter();
        streams.any(|stream| self.waited.get(&(thread, stream)) >= Some(&step.number))
    }

    /// Whether a route still orders anything for this thread, in whatever schedule.
    fn is_open(&self, Route { start, .. }: &Route, thread: ThreadId) -> bool {
        let mut waiters = [start.launcher.thread, thread].into_iter();
        !waiters.any(|waiter| self.has_waited(Some(waiter), start))
    }

    /// A route has led to a step of this thread's, or else to its host wait.
    fn arrive(&mut self, test: Path, route: Route, thread: ThreadId, end: Option<Launcher>) {
        let start = route.start.launcher;
        let is_delegated = start.is_delegated || end.is_some_and(|end| end.is_delegated);
        let is_handed = route.go_between.is_some() || is_delegated;
        if !is_handed || end == Some(start) || !self.is_open(&route, thread) {
            return;
        }
        self.found.insert(Handover {
            order: Order {
                test,
                from: start.call,
                to: end.map(|end| end.call),
            },
            threads: [start.thread, thread, route.go_between.unwrap_or(thread)],
            is_stale: route.is_stale,
            is_needed: !route.is_incidental && !self.has_waited(None, &route.start),
        });
    }

    /// Whether several threads have a part in it and each plays all the parts. Such threads run the
    /// same code, and which of them comes first on a stream is up to the schedule.
    fn is_among_peers(&self, Handover { order, threads, .. }: &Handover) -> bool {
        let parts = [Some(order.from), order.to, None];
        let plays_all = |&thread| {
            parts
                .iter()
                .all(|&part| self.made.contains(&(thread, part)))
        };
        threads.iter().any(|&thread| thread != threads[0]) && threads.iter().all(plays_all)
    }

    /// A snapshot asks of later runs the least that this run needed: an order with any instance of the
    /// call, or with its latest if no other was ever met. All else that the run shows is spare.
    pub fn finish(self, sink: &mut dyn Sink) {
        let mut orders = FxHashMap::<Order, Shown>::default();
        for handover in (self.found.iter()).filter(|handover| !self.is_among_peers(handover)) {
            let shown = orders.entry(handover.order).or_default();
            shown.has_fresh |= !handover.is_stale;
            shown.needs_fresh |= handover.is_needed && !handover.is_stale;
            shown.needs_stale |= handover.is_needed && handover.is_stale;
        }
        for (Order { test, from, to }, shown) in orders {
            let mut hand_on = |is_stale, is_asked: bool| {
                let from = Predecessor {
                    call: from,
                    is_stale,
                };
                let is_spare = !is_asked;
                sink.range_use(test, Resource::Handover { from, to, is_spare });
            };
            hand_on(true, shown.needs_stale);
            if shown.has_fresh {
                hand_on(false, shown.needs_fresh && !shown.needs_stale);
            }
        }
    }
}
