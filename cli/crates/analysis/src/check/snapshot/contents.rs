//! What a snapshot holds.

use std::collections::BTreeMap;

use launchtrace_model::{Mode, PATH_SEPARATOR, Source, Text};
use strum::{Display, EnumString, VariantNames};

use super::settings::{Globs, Settings};
use crate::check::facts::Facts;
use crate::check::quota::Quotas;
use crate::check::step::Steps;

/// The title under which host waits are listed that no call came before.
pub const START: &str = "the start";
/// The title under which failures are listed that happened in no call.
pub const NO_CALL: &str = "no call";

/// The title under which uses are listed that lie in no range.
pub const NO_RANGE: &str = "no range";

/// The title under which streams are listed that are used in no pytest test.
pub const NO_TEST: &str = "all threads";

/// The title of the section with the [digest](super::kept) of a program's calls.
pub const CALL_ORDER: &str = "this order of calls";

/// What a section says about its call, and the section's first word.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Display, EnumString, VariantNames)]
pub enum Topic {
    #[strum(serialize = "call")]
    Direct,
    #[strum(serialize = "replay")]
    Replay,
    /// The host waits that follow the call and belong to none.
    #[strum(serialize = "after")]
    WaitsAfter,
    /// What the driver refused in the call.
    #[strum(serialize = "failed")]
    FailedCalls,
    /// What a range uses beside its steps.
    #[strum(serialize = "uses")]
    Uses,
    /// What a range allocates and never frees.
    #[strum(serialize = "keeps")]
    Kept,
    /// The order of the calls inside a range.
    #[strum(serialize = "order")]
    Order,
    /// What shares each [stream](super::streams) of a test's threads.
    #[strum(serialize = "stream")]
    Stream,
    /// The same where one thread has all of those streams, and another the default stream. Such a
    /// section comes and goes as work moves to a worker, so it is judged only if both sides have it.
    #[strum(serialize = "beside")]
    Beside,
    /// What events order where one thread records or awaits them for another. The schedule can add
    /// such an order by chance, so only one that is lost fails.
    #[strum(serialize = "handover")]
    Handover,
    /// [Digests](super::weave) of how the instances of repeated calls stand to each other.
    #[strum(serialize = "weave")]
    Weave,
    /// A digest of how often each size occurs, which is judged as a weave is.
    #[strum(serialize = "mix")]
    Mix,
    #[strum(serialize = "accept")]
    Findings,
}

impl Topic {
    /// Whether the section says how calls stand to each other.
    pub fn is_about_order(self) -> bool {
        matches!(
            self,
            Topic::Order | Topic::Stream | Topic::Beside | Topic::Handover
        ) || self.has_digests()
    }

    pub fn has_digests(self) -> bool {
        matches!(self, Topic::Weave | Topic::Mix)
    }

    pub fn mode(self) -> Option<Mode> {
        match self {
            Topic::Direct => Some(Mode::Direct),
            Topic::Replay => Some(Mode::Replay),
            _ => None,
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
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Key {
    /// The program's name, or the test's if the snapshot is by test.
    pub program: Text,
    /// The call's title, `path › name`.
    pub title: Text,
    pub topic: Topic,
}

impl Key {
    /// The ranges around the call, as one text. It is empty outside all ranges.
    pub fn path(&self) -> &str {
        let parts = self.title.rsplit_once(PATH_SEPARATOR);
        parts.map_or("", |(path, _)| path)
    }

    /// The program, with the title of each range around the call and then the call's own.
    pub fn ranges(&self) -> impl Iterator<Item = (&Text, &str)> {
        let ends = self.title.match_indices(PATH_SEPARATOR).map(|(at, _)| at);
        (ends.chain([self.title.len()])).map(|end| (&self.program, &self.title[..end]))
    }

    /// Those ranges and the process, whose sections speak of the call.
    pub fn scopes(&self) -> impl Iterator<Item = (&Text, &str)> {
        self.ranges().chain([(&self.program, NO_TEST)])
    }

    pub fn name(&self) -> &str {
        self.title.rsplit(PATH_SEPARATOR).next().unwrap_or_default()
    }

    pub fn is_call(&self) -> bool {
        self.topic.mode().is_some()
    }

    pub fn has_sizes(&self) -> bool {
        self.is_call() || (self.is_use() && !self.is_digest())
    }

    pub fn is_digest(&self) -> bool {
        self.topic == Topic::Kept && &*self.title == CALL_ORDER
    }

    pub fn is_use(&self) -> bool {
        matches!(self.topic, Topic::Uses | Topic::Kept)
    }

    /// Whether the section's sequences are counted where a snapshot holds counts.
    pub fn has_counts(&self) -> bool {
        self.has_sizes() || self.topic == Topic::FailedCalls
    }

    pub fn is_range(&self) -> bool {
        self.topic == Topic::Uses || self.topic.is_about_order()
    }

    pub fn about(&self, topic: Topic) -> Key {
        Key {
            topic,
            ..self.clone()
        }
    }

    /// The section's name in a report, without the program.
    pub fn label(&self) -> String {
        let title = &self.title;
        match self.topic {
            Topic::Direct => title.to_string(),
            Topic::Replay => format!("{title} (replay)"),
            Topic::WaitsAfter => format!("host waits after {title}"),
            Topic::FailedCalls => format!("failures in {title}"),
            Topic::Uses => format!("uses in {title}"),
            Topic::Kept if self.is_digest() => "the digest of calls for kept memory".to_owned(),
            Topic::Kept => format!("memory kept in {title}"),
            Topic::Order => format!("order in {title}"),
            Topic::Stream | Topic::Beside => format!("streams of {title}"),
            Topic::Handover => format!("handovers in {title}"),
            Topic::Weave => format!("the weave of {title}"),
            Topic::Mix => format!("the mix of sizes in {title}"),
            Topic::Findings => format!("findings in {title}"),
        }
    }
}

/// What is known about one sequence of a call.
#[derive(Clone, Default)]
pub struct Seen {
    /// How often the sequence occurs, if the snapshot holds counts.
    pub instances: Option<u64>,
    /// Some runs lack the sequence, which then has no count.
    pub is_optional: bool,
    /// The lines that made the call, which a failure names. They are never written or compared.
    pub sources: Vec<Source>,
}

impl PartialEq for Seen {
    fn eq(&self, other: &Self) -> bool {
        (self.instances, self.is_optional) == (other.instances, other.is_optional)
    }
}

/// A section of waits holds only `waits`, and any other only `sequences`.
#[derive(Clone, Default, PartialEq)]
pub struct Section {
    pub sequences: BTreeMap<Steps, Seen>,
    pub waits: Quotas,
    /// The facts that were seen to vary here, and are left out.
    pub free: Facts,
    /// The SMs of the GPU that the sizes are from, or 0 if they hold for any.
    pub sms: u32,
}

pub type Sections = BTreeMap<Key, Section>;

pub fn count_calls(sections: &Sections) -> u64 {
    sections.keys().filter(|key| key.is_call()).count() as u64
}

/// All that a snapshot says of one architecture. Only the file sets apart what several share.
#[derive(Clone, Default)]
pub struct Listing {
    /// The facts that the settings ask for, and that these sections do not hold.
    pub omitted: Facts,
    pub sections: Sections,
}

#[derive(Clone, Default)]
pub struct Contents {
    pub settings: Settings,
    /// The selection that the file was written with, if the file says.
    pub globs: Option<Globs>,
    pub architectures: BTreeMap<String, Listing>,
}

impl Contents {
    pub fn is_empty(&self) -> bool {
        (self.architectures.values()).all(|listing| listing.sections.is_empty())
    }

    pub fn selection_lines(&self) -> Vec<String> {
        self.globs.iter().flat_map(Globs::lines).collect()
    }
}
