//! One row of the timeline. Slices on a Perfetto track must nest, so a row is as many tracks as
//! its overlapping slices need. They share a name, and the viewer draws them as one.

use std::collections::BTreeSet;
use std::io;

use launchtrace_model::Span;

use super::proto::Event;
use super::writer::{TrackId, Writer};

/// Perfetto drops slices that are nested much deeper.
const MAX_DEPTH: usize = 200;

/// The tracks of one row. They take nested slices in order of their start, and of two that
/// start together the longer first.
pub struct Tracks {
    group: TrackId,
    name: String,
    rank: i32,
    /// The track of the nested slices, with the ends of those that are open, outermost first.
    nest: Option<TrackId>,
    open: Vec<u64>,
    /// Tracks that hold one slice at a time, and for each the end of its last slice.
    lanes: Vec<TrackId>,
    taken_until: BTreeSet<(u64, usize)>,
}

impl Tracks {
    pub fn new(group: TrackId, name: String, rank: i32) -> Self {
        Tracks {
            group,
            name,
            rank,
            nest: None,
            open: Vec::new(),
            lanes: Vec::new(),
            taken_until: BTreeSet::new(),
        }
    }

    /// Adds a slice inside those that are open, or beside them if it outlasts one.
    pub fn nest(&mut self, writer: &mut Writer<'_>, span: Span, event: Event) -> io::Result<()> {
        self.close_until(writer, span.start)?;
        if self.open.last().is_some_and(|&end| end < span.end) || self.open.len() == MAX_DEPTH {
            return self.beside(writer, span, event);
        }
        let track = match self.nest {
            Some(track) => track,
            None => *self
                .nest
                .insert(writer.track(self.group, &self.name, self.rank)?),
        };
        self.open.push(span.end.max(span.start));
        writer.begin(track, span.start, event)
    }

    /// Adds a slice that is no part of any other, in the lane that came free last.
    pub fn beside(&mut self, writer: &mut Writer<'_>, span: Span, event: Event) -> io::Result<()> {
        let mut free = self.taken_until.range(..=(span.start, usize::MAX)).copied();
        let free = free
            .next_back()
            .and_then(|free| self.taken_until.take(&free));
        let lane = free.map_or(self.lanes.len(), |(_, lane)| lane);
        if lane == self.lanes.len() {
            self.lanes
                .push(writer.track(self.group, &self.name, self.rank)?);
        }
        let end = span.end.max(span.start);
        self.taken_until.insert((end, lane));
        writer.begin(self.lanes[lane], span.start, event)?;
        writer.end(self.lanes[lane], end)
    }

    /// Ends the nested slices that are over by `time`.
    pub fn close_until(&mut self, writer: &mut Writer<'_>, time: u64) -> io::Result<()> {
        while let Some(track) = self.nest
            && let Some(end) = self.open.pop_if(|end| *end <= time)
        {
            writer.end(track, end)?;
        }
        Ok(())
    }
}
