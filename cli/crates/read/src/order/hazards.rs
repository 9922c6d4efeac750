//! Finds the streams of an ended instance that are not tied to the others. `docs/findings.md` has the
//! rules in words.

use launchtrace_format::StreamKind;
use launchtrace_model::summary::{Hazard, HazardKind};

use super::streams::{Conduct, MOST_IMPLIED, Streams};
use super::terms::Point;

/// What can yet show a hazard to be none.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Excuse {
    /// Something waits for this event before it is recorded on another stream.
    Event(u64),
    /// The thread waits for the work of this number before its capture ends.
    SetUp(u64),
}

#[derive(Clone, Copy)]
pub struct Suspect {
    pub hazard: Hazard,
    pub excuse: Option<Excuse>,
}

impl Suspect {
    pub fn new(kind: HazardKind, step: u64) -> Self {
        let step = step as usize;
        Suspect {
            hazard: Hazard { kind, step },
            excuse: None,
        }
    }
}

/// What is expected of an instance.
pub struct Promise {
    pub is_library: bool,
    /// No instance of its origin came before it.
    pub is_first: bool,
    /// A stream that waited for an event from this time on was forked for it.
    pub began: u64,
}

#[derive(Clone, Copy)]
struct Used {
    position: usize,
    kind: StreamKind,
    conduct: Conduct,
    was_forked: bool,
}

impl Used {
    fn is_root(&self) -> bool {
        !self.was_forked && !self.conduct.follows
    }

    fn is_legacy(&self) -> bool {
        self.kind == StreamKind::Legacy
    }
}

#[cold]
pub(super) fn find(streams: &mut Streams, promise: Promise) -> Vec<Suspect> {
    let mut used = used_streams(streams, &promise);
    let all = used.clone();
    let is_set_up = |own: &Used| {
        let goes_on = |done| all.iter().any(|other| other.conduct.last >= done);
        let Conduct {
            done_at,
            only_uploads,
            reads_back,
            ..
        } = own.conduct;
        done_at
            .is_some_and(|done| only_uploads || (promise.is_first && !reads_back && goes_on(done)))
    };
    let mut found = Vec::new();
    used.retain(|own| {
        let is_first = own.position == all[0].position;
        let is_prefetch =
            own.conduct.only_fills || own.conduct.only_uploads && !(is_first && promise.is_library);
        if !own.is_legacy() && is_prefetch && own.is_root() && !is_first {
            found.push(Suspect::new(HazardKind::Prefetch, own.conduct.first));
        }
        let is_joined = own.conduct.done_at.is_some()
            || (streams.all[all[0].position].frontier).covers(own.position, own.conduct.last);
        if !own.is_legacy() && is_prefetch && !own.is_root() && !is_joined {
            found.push(Suspect::new(HazardKind::UnjoinedPrefetch, own.conduct.last));
        }
        if own.is_legacy() {
            !is_set_up(own)
        } else {
            !is_prefetch
        }
    });
    if used.len() < 2 {
        return found;
    }
    let mut loose = loose_ends(streams, &used);
    let others = || used.iter().filter(|own| !own.is_legacy());
    if let Some(legacy) = used.iter().find(|own| own.is_legacy())
        && !legacy.was_forked
        && !others().all(|other| other.was_forked)
    {
        let is_implicit = others().all(|other| other.kind != StreamKind::NonBlocking);
        let is_ordered = is_implicit || loose.is_empty();
        loose.retain(|_| is_implicit);
        found.push(Suspect::new(
            HazardKind::OnDefault { is_ordered },
            legacy.conduct.first,
        ));
    }
    found.extend(loose);
    found
}

/// The streams with steps in the context of the first, in order of first use.
fn used_streams(streams: &Streams, promise: &Promise) -> Vec<Used> {
    let is_judged = streams.all.len() <= MOST_IMPLIED;
    let all = streams.all.values().enumerate().filter(|_| is_judged);
    let mut used = Vec::from_iter(all.filter_map(|(position, followed)| {
        let conduct = followed.conduct.filter(|_| !followed.stream.is_chain())?;
        Some(Used {
            position,
            kind: followed.stream.kind,
            conduct,
            was_forked: conduct.awaited_at >= promise.began.max(1),
        })
    }));
    used.sort_by_key(|own| own.conduct.first);
    let context = |own: &Used| streams.all[own.position].stream.context;
    let first = used.first().map(context);
    used.retain(|own| Some(context(own)) == first);
    used
}

/// The streams that follow nothing, apart from the first such, and else those that nothing follows.
fn loose_ends(streams: &mut Streams, used: &[Used]) -> Vec<Suspect> {
    let roots = Vec::from_iter(used.iter().filter(|own| own.is_root()));
    if let Some(extra) = roots.get(1) {
        return vec![Suspect::new(HazardKind::Unforked, extra.conduct.first)];
    }
    // If every stream with a step was forked, any stream may be the caller's.
    let may_be_callers = |&position: &usize| {
        streams.all[position].conduct.is_none()
            || roots.iter().all(|root| root.position == position)
    };
    let callers = Vec::from_iter((0..streams.all.len()).filter(may_be_callers));
    let left_running = callers.into_iter().map(|position| {
        streams.enter(streams.all[position].stream);
        let frontier = &streams.all[position].frontier;
        let running = used.iter().filter(|own| own.conduct.done_at.is_none());
        Vec::from_iter(running.filter(|own| !frontier.covers(own.position, own.conduct.last)))
    });
    let fewest = left_running.min_by_key(Vec::len).unwrap_or_default();
    let unjoined = |own: &Used| {
        let events = streams
            .points
            .iter()
            .filter_map(|(point, frontier)| match point {
                Point::Event(event) if frontier.covers(own.position, own.conduct.last) => {
                    Some(*event)
                }
                _ => None,
            });
        Suspect {
            excuse: events.min().map(Excuse::Event),
            ..Suspect::new(HazardKind::Unjoined, own.conduct.last)
        }
    };
    fewest.into_iter().take(1).map(unjoined).collect()
}
