//! What all JSON reports share. Keys are only ever added, and an absent value is `null`.

pub mod call;
pub mod trace;
mod usage;

use std::cell::Cell;
use std::collections::BTreeMap;
use std::io::{self, Write};

use serde::{Serialize, Serializer};

use crate::render::ci_log;

pub const SCHEMA: u32 = 1;

pub fn write(out: &mut dyn Write, value: &impl Serialize) -> io::Result<()> {
    serde_json::to_writer(ci_log::Json(&mut *out), value)?;
    writeln!(out)
}

/// A list that is written as its items are made, and so never held whole. It serialises once.
pub struct Streamed<I>(Cell<Option<I>>);

impl<I> Streamed<I> {
    pub fn new(items: I) -> Self {
        Streamed(Cell::new(Some(items)))
    }
}

impl<I: Iterator<Item: Serialize>> Serialize for Streamed<I> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.0.take().into_iter().flatten())
    }
}

/// An object with one more key, whose value may be streamed.
pub fn extended<O, T>(object: O, key: &'static str, value: T) -> Extended<O, T> {
    let more = BTreeMap::from([(key, value)]);
    Extended { object, more }
}

#[derive(Serialize)]
pub struct Extended<O, T> {
    #[serde(flatten)]
    object: O,
    #[serde(flatten)]
    more: BTreeMap<&'static str, T>,
}
