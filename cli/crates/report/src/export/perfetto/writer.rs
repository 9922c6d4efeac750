//! Writes tracks and events as packets, with repeated strings stored once.

use std::io::{self, Write};
use std::mem;

use prost::Message;
use rustc_hash::FxHashMap;

use super::proto::{self, Argument, Event, Interned, InternedString, Packet};
use crate::render::escape;
use crate::views::columns::Plain;

#[derive(Clone, Copy)]
pub struct TrackId(u64);

/// The most strings of one kind that are remembered. One that is forgotten is stored again.
const MOST_REMEMBERED: usize = 1 << 16;

#[derive(Default)]
struct Strings {
    ids: FxHashMap<String, u64>,
    stored: u64,
    unwritten: Vec<InternedString>,
}

impl Strings {
    fn id(&mut self, text: &str) -> u64 {
        if let Some(&id) = self.ids.get(text) {
            return id;
        }
        if self.ids.len() == MOST_REMEMBERED {
            self.ids.clear();
        }
        self.stored += 1;
        let id = self.stored;
        self.ids.insert(text.to_owned(), id);
        self.unwritten.push(InternedString {
            id,
            text: escape::terminal(text).into_owned(),
        });
        id
    }
}

pub struct Writer<'o> {
    out: &'o mut dyn Write,
    buffer: Vec<u8>,
    tracks: u64,
    flows: u64,
    categories: Strings,
    event_names: Strings,
    argument_names: Strings,
    argument_texts: Strings,
}

impl<'o> Writer<'o> {
    pub fn new(out: &'o mut dyn Write) -> io::Result<Self> {
        let [categories, event_names, argument_names, argument_texts] = Default::default();
        let mut writer = Writer {
            out,
            buffer: Vec::new(),
            tracks: 0,
            flows: 0,
            categories,
            event_names,
            argument_names,
            argument_texts,
        };
        writer.packet(Packet {
            sequence_flags: Packet::CLEARS_INTERNED,
            ..Packet::default()
        })?;
        Ok(writer)
    }

    /// A track that others go under, in order of their rank.
    pub fn group(&mut self, name: &str) -> io::Result<TrackId> {
        self.describe(name, None, proto::Track::BY_RANK, 0)
    }

    pub fn track(&mut self, group: TrackId, name: &str, rank: i32) -> io::Result<TrackId> {
        self.describe(name, Some(group.0), 0, rank)
    }

    fn describe(
        &mut self,
        name: &str,
        parent: Option<u64>,
        child_ordering: i32,
        rank: i32,
    ) -> io::Result<TrackId> {
        self.tracks += 1;
        let track = proto::Track {
            uuid: self.tracks,
            name: escape::terminal(name).into_owned(),
            parent,
            child_ordering,
            rank,
        };
        self.packet(Packet {
            track: Some(track),
            ..Packet::default()
        })?;
        Ok(TrackId(self.tracks))
    }

    /// The id of a new arrow.
    pub fn flow(&mut self) -> u64 {
        self.flows += 1;
        self.flows
    }

    /// An event that is yet to be placed. Absent arguments are left out.
    pub fn event<'a>(
        &mut self,
        category: &str,
        name: &str,
        arguments: impl IntoIterator<Item = (&'a str, Option<Plain<'a>>)>,
    ) -> Event {
        let argument = |(name, value): (&str, Option<Plain>)| {
            let mut argument = Argument::default();
            match value? {
                Plain::Integer(value) => argument.integer = Some(value),
                Plain::Real(value) => argument.real = Some(value),
                Plain::Text(text) => argument.text = Some(self.argument_texts.id(&text)),
            }
            Some(Argument {
                name: self.argument_names.id(name),
                ..argument
            })
        };
        Event {
            arguments: arguments.into_iter().filter_map(argument).collect(),
            category: Some(self.categories.id(category)),
            name: Some(self.event_names.id(name)),
            ..Event::default()
        }
    }

    pub fn begin(&mut self, track: TrackId, time: u64, event: Event) -> io::Result<()> {
        self.place(Event::BEGIN, track, time, event)
    }

    /// Ends the track's innermost open slice.
    pub fn end(&mut self, track: TrackId, time: u64) -> io::Result<()> {
        self.place(Event::END, track, time, Event::default())
    }

    pub fn instant(&mut self, track: TrackId, time: u64, event: Event) -> io::Result<()> {
        self.place(Event::INSTANT, track, time, event)
    }

    fn place(&mut self, kind: i32, track: TrackId, time: u64, event: Event) -> io::Result<()> {
        let interned = Interned {
            categories: mem::take(&mut self.categories.unwritten),
            event_names: mem::take(&mut self.event_names.unwritten),
            argument_names: mem::take(&mut self.argument_names.unwritten),
            argument_texts: mem::take(&mut self.argument_texts.unwritten),
        };
        self.packet(Packet {
            timestamp: Some(time),
            event: Some(Event {
                kind,
                track: track.0,
                ..event
            }),
            interned: (interned != Interned::default()).then_some(interned),
            sequence_flags: Packet::NEEDS_INTERNED,
            ..Packet::default()
        })
    }

    fn packet(&mut self, mut packet: Packet) -> io::Result<()> {
        packet.sequence = 1;
        self.buffer.clear();
        proto::Trace { packet }.encode(&mut self.buffer)?;
        self.out.write_all(&self.buffer)
    }
}
