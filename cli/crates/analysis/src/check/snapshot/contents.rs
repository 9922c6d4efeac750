//! What a snapshot holds.

use std::collections::{BTreeMap, BTreeSet};

use launchtrace_model::{Mode, PATH_SEPARATOR, Source, Text};

use super::settings::{Globs, Settings};
use crate::check::step::Steps;

/// The title under which host waits are listed that no call came before.
pub const START: &str = "the start";
/// The title under which failures are listed that happened in no call.
pub const NO_CALL: &str = "no call";

/// What a section says about its call.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Topic {
    Direct,
    Replay,
    /// The host waits that follow the call and belong to none.
    WaitsAfter,
    /// What the driver refused in the call.
    Failures,
}

impl Topic {
    pub const ALL: [Topic; 4] = [
        Topic::Direct,
        Topic::Replay,
        Topic::WaitsAfter,
        Topic::Failures,
    ];

    /// The first word of the section.
    pub fn word(self) -> &'static str {
        match self {
            Topic::Direct => "call",
            Topic::Replay => "replay",
            Topic::WaitsAfter => "after",
            Topic::Failures => "failed",
        }
    }

    pub fn mode(self) -> Option<Mode> {
        match self {
            Topic::Direct => Some(Mode::Direct),
            Topic::Replay => Some(Mode::Replay),
            Topic::WaitsAfter | Topic::Failures => None,
        }
    }
}

impl From<Mode> for Topic {
    fn from(mode: Mode) -> Self {
        match mode {
            Mode::Direct => Topic::Direct,
            Mode::Replay => Topic::Replay,
        }
    }
}

/// Names a section, as the file spells it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Key {
    /// The test's name instead, if the snapshot is by test.
    pub program: Text,
    /// `path › name`
    pub title: Text,
    pub topic: Topic,
}

impl Key {
    /// The ranges around the call, as one text. It is empty outside all ranges.
    pub fn path(&self) -> &str {
        let parts = self.title.rsplit_once(PATH_SEPARATOR);
        parts.map_or("", |(path, _)| path)
    }

    pub fn name(&self) -> &str {
        self.title.rsplit(PATH_SEPARATOR).next().unwrap_or_default()
    }

    pub fn about(&self, topic: Topic) -> Key {
        Key {
            topic,
            ..self.clone()
        }
    }

    /// For people, and without the program.
    pub fn label(&self) -> String {
        let title = &self.title;
        match self.topic {
            Topic::Direct => title.to_string(),
            Topic::Replay => format!("{title} (replay)"),
            Topic::WaitsAfter => format!("host waits after {title}"),
            Topic::Failures => format!("failures in {title}"),
        }
    }
}

/// What is known about one sequence of a call.
#[derive(Clone, Debug, Default)]
pub struct Seen {
    /// Only if the snapshot has counts.
    pub instances: Option<u64>,
    /// The lines that made the call, which a failure names. They are never written or compared.
    pub sources: Vec<Source>,
}

impl PartialEq for Seen {
    fn eq(&self, other: &Self) -> bool {
        self.instances == other.instances
    }
}

/// The distinct sequences of one call.
pub type Section = BTreeMap<Steps, Seen>;
pub type Sections = BTreeMap<Key, Section>;

#[derive(Clone, Default)]
pub struct Contents {
    pub settings: Settings,
    pub globs: Globs,
    /// All the sections of each architecture. Only the file sets apart those that they share.
    pub architectures: BTreeMap<String, Sections>,
    /// The architectures that were recorded in format 1, and keep its meaning until their update.
    pub in_format_1: BTreeSet<String>,
}

impl Contents {
    pub fn is_empty(&self) -> bool {
        self.architectures.values().all(Sections::is_empty)
    }
}
