//! Follows the streams of one instance, to give each step its role and the steps that it waits for.

use indexmap::IndexMap;
use launchtrace_format::StreamKind;
use launchtrace_model::{Id, Interner, Placement, StreamRole};
use rustc_hash::{FxBuildHasher, FxHashMap};

/// The most streams for which a frontier remembers a step that another of its steps implies.
/// Beyond that, a step may list a dependency that it already had through another.
const MOST_IMPLIED: usize = 64;

/// A stream of the process, or one chain of nodes in a graph.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Stream {
    pub id: u64,
    pub kind: StreamKind,
    pub context: u32,
}

impl Stream {
    pub fn of_chain(chain: u32) -> Self {
        Stream {
            id: 1 << 32 | u64::from(chain),
            kind: StreamKind::NonBlocking,
            context: 0,
        }
    }

    fn role(self, earlier_streams: u32) -> StreamRole {
        match self.kind {
            StreamKind::Legacy => StreamRole::Default,
            StreamKind::PerThread => StreamRole::PerThread,
            _ => StreamRole::Own(earlier_streams),
        }
    }
}

/// A point in the order of work that a stream can be made to follow.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Point {
    Event(u64),
    /// A node of the graph that is being launched, or else the start of that launch.
    Node(Option<u32>),
    /// The work so far on a context's legacy stream, and that on its blocking streams since.
    Legacy(u32),
    Blocking(u32),
    /// What all later work of a context follows.
    Context(u32),
}

/// What a thread does to the order of its streams.
#[derive(Clone, Copy)]
pub enum Ordering {
    Record(Stream, Point),
    Await(Stream, Point),
    RecordContext(u32, Point),
    AwaitContext(u32, Point),
}

/// The last step of each stream that comes before some point, in order of stream.
#[derive(Clone, Default)]
struct Frontier(Vec<Reached>);

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Reached {
    stream: usize,
    step: u64,
    /// Another step of the frontier follows this one.
    is_implied: bool,
}

impl Frontier {
    fn add(&mut self, reached: Reached) {
        match self
            .0
            .binary_search_by_key(&reached.stream, |known| known.stream)
        {
            Ok(position) => self.0[position] = self.0[position].max(reached),
            Err(position) => self.0.insert(position, reached),
        }
    }

    fn join(&mut self, other: Option<&Frontier>) {
        other
            .iter()
            .flat_map(|other| &other.0)
            .for_each(|&reached| self.add(reached));
    }
}

struct Followed {
    stream: Stream,
    /// A stream has no role until it has a step.
    role: Option<StreamRole>,
    frontier: Frontier,
}

/// The streams of an instance that has more than one, or has used an event.
#[derive(Default)]
struct Streams {
    all: IndexMap<u64, Followed, FxBuildHasher>,
    points: FxHashMap<Point, Frontier>,
    own: u32,
    used: u64,
}

#[derive(Default)]
pub struct StreamOrder {
    steps: u64,
    /// The only stream so far, with its last step on the GPU.
    only: Option<(Stream, Option<u64>)>,
    several: Option<Box<Streams>>,
}

impl StreamOrder {
    /// How many streams have had a step.
    pub fn streams(&self) -> u64 {
        (self.several.as_ref()).map_or(self.only.is_some().into(), |several| several.used)
    }

    /// Places the next step. A host wait has the role of the stream that it is for, if any, and
    /// takes no part in the GPU's order.
    #[inline]
    pub fn step(
        &mut self,
        placements: &mut Interner<Placement>,
        stream: Option<Stream>,
        is_wait: bool,
    ) -> Id<Placement> {
        let step = self.steps;
        self.steps += 1;
        let Some(stream) = stream else {
            return Id::default();
        };
        if self.several.is_none()
            && let (only, last) = self.only.get_or_insert((stream, None))
            && *only == stream
            && let Some(common) = Placement::common(stream.role(0))
        {
            *last = if is_wait { *last } else { Some(step) };
            return common;
        }
        placements.id(self.several().step(stream, Some(step).filter(|_| !is_wait)))
    }

    pub fn apply(&mut self, ordering: Ordering) {
        let several = self.several();
        match ordering {
            Ordering::Record(stream, point) => {
                let position = several.enter(stream);
                several
                    .points
                    .insert(point, several.all[position].frontier.clone());
                several.leave(position);
            }
            Ordering::Await(stream, point) => {
                let position = several.enter(stream);
                several.all[position]
                    .frontier
                    .join(several.points.get(&point));
                several.leave(position);
            }
            Ordering::RecordContext(context, point) => {
                let mut all = Frontier::default();
                let streams = several
                    .all
                    .values()
                    .filter(|followed| followed.stream.context == context);
                streams.for_each(|followed| all.join(Some(&followed.frontier)));
                several.points.insert(point, all);
            }
            Ordering::AwaitContext(context, point) => {
                let awaited = several.points.get(&point).cloned();
                several
                    .points
                    .entry(Point::Context(context))
                    .or_default()
                    .join(awaited.as_ref());
            }
        }
    }

    #[cold]
    fn several(&mut self) -> &mut Streams {
        self.several.get_or_insert_with(|| {
            let mut several = Box::<Streams>::default();
            if let Some((stream, last)) = self.only {
                several.step(stream, last);
            }
            several
        })
    }
}

impl Streams {
    fn position(&mut self, stream: Stream) -> usize {
        let entry = self.all.entry(stream.id);
        let position = entry.index();
        entry.or_insert(Followed {
            stream,
            role: None,
            frontier: Frontier::default(),
        });
        position
    }

    /// Brings a stream up to date with what it follows implicitly, before it is given anything.
    fn enter(&mut self, stream: Stream) -> usize {
        let position = self.position(stream);
        let frontier = &mut self.all[position].frontier;
        frontier.join(self.points.get(&Point::Context(stream.context)));
        match stream.kind {
            StreamKind::NonBlocking => {}
            StreamKind::Legacy => frontier.join(
                self.points
                    .remove(&Point::Blocking(stream.context))
                    .as_ref(),
            ),
            _ => frontier.join(self.points.get(&Point::Legacy(stream.context))),
        }
        position
    }

    /// Notes what the stream has been given, for those that follow it implicitly.
    fn leave(&mut self, position: usize) {
        let Followed {
            stream, frontier, ..
        } = &self.all[position];
        match stream.kind {
            StreamKind::NonBlocking => {}
            StreamKind::Legacy => drop(
                self.points
                    .insert(Point::Legacy(stream.context), frontier.clone()),
            ),
            _ => self
                .points
                .entry(Point::Blocking(stream.context))
                .or_default()
                .join(Some(frontier)),
        }
    }

    /// Gives a stream its role, and `step` its place in the GPU's order.
    fn step(&mut self, stream: Stream, step: Option<u64>) -> Placement {
        let position = self.position(stream);
        let role = *self.all[position].role.get_or_insert_with(|| {
            let role = stream.role(self.own);
            self.own += u32::from(matches!(role, StreamRole::Own(_)));
            self.used += 1;
            role
        });
        let mut distances = Vec::new();
        if let Some(step) = step {
            self.enter(stream);
            let frontier = &mut self.all[position].frontier;
            for reached in &mut frontier.0 {
                if !std::mem::replace(&mut reached.is_implied, true) && reached.stream != position {
                    distances.push(u32::try_from(step - reached.step).unwrap_or(u32::MAX));
                }
            }
            frontier.0.truncate(MOST_IMPLIED);
            frontier.add(Reached {
                stream: position,
                step,
                is_implied: false,
            });
            self.leave(position);
        }
        distances.sort_unstable_by(|a, b| b.cmp(a));
        Placement {
            role: Some(role),
            distances,
        }
    }
}
