//! Follows the streams of one instance, to give each step its role and the steps that it waits for.

mod frontier;
mod hazards;
mod streams;
mod terms;

pub use hazards::{Excuse, Promise, Suspect};
use launchtrace_model::{Id, Interner, Placement};
use streams::{Conduct, Streams};
pub use terms::{Awaited, Ordering, Point, StepKind, Stream};

#[derive(Default)]
pub struct StreamOrder {
    pub steps: u64,
    /// The only stream so far.
    only: Option<(Stream, Option<Conduct>)>,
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
        kind: StepKind,
    ) -> Id<Placement> {
        let step = self.steps;
        self.steps += 1;
        let Some(stream) = stream else {
            return Id::default();
        };
        if self.several.is_none()
            && let (only, conduct) = self.only.get_or_insert((stream, None))
            && only.id == stream.id
            && let Some(common) = Placement::common(stream.role(0))
        {
            if kind != StepKind::Wait {
                Conduct::add(conduct, stream, step, kind, false);
            }
            return common;
        }
        placements.id(self.several().step(stream, step, kind))
    }

    /// The placement of a further step on the instance's stream, if it has had just one and no event.
    #[inline]
    pub fn only_placement(&self) -> Option<Id<Placement>> {
        let (only, _) = self.only.as_ref().filter(|_| self.several.is_none())?;
        Placement::common(only.role(0))
    }

    /// Adds so many steps that have [`Self::only_placement`], and are no waits.
    #[inline]
    pub fn go_on(&mut self, kind: StepKind, count: u64) {
        self.steps += count;
        if let Some((stream, conduct)) = &mut self.only {
            Conduct::add(conduct, *stream, self.steps - 1, kind, false);
        }
    }

    pub fn apply(&mut self, ordering: Ordering) {
        self.several().apply(ordering);
    }

    #[inline]
    pub fn host_waited(&mut self, awaited: Awaited) {
        match (&mut self.several, &mut self.only, awaited) {
            (Some(several), ..) => several.host_waited(awaited, self.steps),
            (_, Some((only, _)), Awaited::Stream(other)) if only.id != other.id => {
                let steps = self.steps;
                self.several().host_waited(awaited, steps)
            }
            (_, Some((_, Some(conduct))), _) => drop(conduct.done_at.get_or_insert(self.steps)),
            _ => {}
        }
    }

    /// Adds what is amiss with the streams of an instance that has ended.
    #[inline]
    pub fn find_hazards(&mut self, promise: impl FnOnce() -> Promise, found: &mut Vec<Suspect>) {
        if let Some(several) = self.several.as_mut().filter(|several| several.used > 1) {
            found.extend(hazards::find(several, promise()));
        }
    }

    #[cold]
    fn several(&mut self) -> &mut Streams {
        let taken_over = || (self.only).map(|(stream, conduct)| Streams::of_only(stream, conduct));
        (self.several).get_or_insert_with(|| taken_over().unwrap_or_default().into())
    }
}
