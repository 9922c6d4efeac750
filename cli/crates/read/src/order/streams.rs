//! The streams of an instance that has more than one, or has used an event.

use indexmap::IndexMap;
use launchtrace_format::StreamKind;
use launchtrace_model::{Placement, StreamRole};
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::frontier::{Frontier, Reached};
use super::terms::{Awaited, Ordering, Point, StepKind, Stream};

/// The most streams for which a frontier remembers a step that another of its steps implies.
/// Beyond that, a step may list a dependency that it already had through another.
pub const MOST_IMPLIED: usize = 64;

/// What a stream has done in an instance, from its first step on the GPU.
#[derive(Clone, Copy)]
pub struct Conduct {
    pub first: u64,
    pub last: u64,
    /// The stream's [`Stream::awaited_at`] at its first step.
    pub awaited_at: u64,
    /// The stream's first step comes after another stream's, or after a host wait in the instance.
    pub follows: bool,
    pub only_uploads: bool,
    pub only_fills: bool,
    pub reads_back: bool,
    /// How many steps the instance had when the host saw the last one end.
    pub done_at: Option<u64>,
}

impl Conduct {
    #[inline]
    pub fn add(known: &mut Option<Self>, stream: Stream, step: u64, kind: StepKind, follows: bool) {
        let conduct = known.get_or_insert(Conduct {
            first: step,
            last: step,
            awaited_at: stream.awaited_at,
            follows,
            only_uploads: true,
            only_fills: true,
            reads_back: false,
            done_at: None,
        });
        (conduct.last, conduct.done_at) = (step, None);
        conduct.only_uploads &=
            matches!(kind, StepKind::Upload | StepKind::Fill { is_upload: true });
        conduct.only_fills &= matches!(kind, StepKind::Fill { .. });
        conduct.reads_back |= kind == StepKind::ReadBack;
    }
}

pub struct Followed {
    pub stream: Stream,
    /// A stream has no role until it has a step.
    role: Option<StreamRole>,
    pub frontier: Frontier,
    pub conduct: Option<Conduct>,
}

#[derive(Default)]
pub struct Streams {
    pub all: IndexMap<u64, Followed, FxBuildHasher>,
    pub points: FxHashMap<Point, Frontier>,
    own: u32,
    pub used: u64,
    has_waited: bool,
}

impl Streams {
    /// Takes over from an instance's only stream so far.
    pub fn of_only(stream: Stream, conduct: Option<Conduct>) -> Self {
        let mut streams = Streams::default();
        match conduct {
            Some(conduct) => streams.step(stream, conduct.last, StepKind::Other),
            None => streams.step(stream, 0, StepKind::Wait),
        };
        streams.all[0].conduct = conduct;
        streams.has_waited = conduct.is_some_and(|conduct| conduct.done_at.is_some());
        streams
    }

    pub fn apply(&mut self, ordering: Ordering) {
        match ordering {
            Ordering::Record(stream, point) => {
                let position = self.enter(stream);
                self.points
                    .insert(point, self.all[position].frontier.clone());
                self.leave(position);
            }
            Ordering::Await(stream, point) => {
                let position = self.enter(stream);
                self.all[position].frontier.join(self.points.get(&point));
                self.leave(position);
            }
            Ordering::RecordContext(context, point) => {
                let mut all = Frontier::default();
                let streams = self
                    .all
                    .values()
                    .filter(|followed| followed.stream.context == context);
                streams.for_each(|followed| all.join(Some(&followed.frontier)));
                self.points.insert(point, all);
            }
            Ordering::AwaitContext(context, point) => {
                let awaited = self.points.get(&point).cloned();
                self.points
                    .entry(Point::Context(context))
                    .or_default()
                    .join(awaited.as_ref());
            }
        }
    }

    /// The host has waited for something, when the instance had so many steps.
    pub fn host_waited(&mut self, awaited: Awaited, steps: u64) {
        self.has_waited = true;
        let done = match awaited {
            Awaited::Stream(stream) => {
                let position = self.enter(stream);
                Some(self.all[position].frontier.clone())
            }
            Awaited::Event(event) => Some(
                self.points
                    .get(&Point::Event(event))
                    .cloned()
                    .unwrap_or_default(),
            ),
            Awaited::Everything => None,
        };
        for (position, followed) in self.all.values_mut().enumerate().take(MOST_IMPLIED) {
            if let Some(conduct) = &mut followed.conduct
                && (done.iter()).all(|done| done.covers(position, conduct.last))
            {
                conduct.done_at.get_or_insert(steps);
            }
        }
    }

    fn position(&mut self, stream: Stream) -> usize {
        let entry = self.all.entry(stream.id);
        let position = entry.index();
        entry.or_insert(Followed {
            stream,
            role: None,
            frontier: Frontier::default(),
            conduct: None,
        });
        position
    }

    /// Brings a stream up to date with what it follows implicitly, before it is given anything.
    pub fn enter(&mut self, stream: Stream) -> usize {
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

    /// Gives a stream its role, and a step that is no wait its place in the GPU's order.
    pub fn step(&mut self, stream: Stream, step: u64, kind: StepKind) -> Placement {
        let position = self.position(stream);
        let role = *self.all[position].role.get_or_insert_with(|| {
            let role = stream.role(self.own);
            self.own += u32::from(matches!(role, StreamRole::Own(_)));
            self.used += 1;
            role
        });
        let mut distances = Vec::new();
        if kind != StepKind::Wait {
            self.enter(stream);
            let Followed {
                frontier, conduct, ..
            } = &mut self.all[position];
            Conduct::add(
                conduct,
                stream,
                step,
                kind,
                self.has_waited || !frontier.0.is_empty(),
            );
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
